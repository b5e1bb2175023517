//! What image instructions mean.
