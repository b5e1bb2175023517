//! The graphics pipeline.
