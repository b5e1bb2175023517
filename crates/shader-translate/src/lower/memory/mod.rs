//! What memory instructions mean.
