//! What each operation of the IR computes.
