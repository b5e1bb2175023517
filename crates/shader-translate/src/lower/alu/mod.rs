//! What scalar and vector arithmetic means.
