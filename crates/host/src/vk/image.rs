//! Images, views and samplers, and the commands that copy and clear them.
