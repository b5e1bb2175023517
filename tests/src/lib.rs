//! Tests of Doorbell as a whole.
