//! Graphics pipelines, queries and the commands of a render pass.
