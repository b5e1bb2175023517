//! Reads, writes and checks .pm4cap GPU captures.
