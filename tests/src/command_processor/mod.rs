//! Packets, queues and settled reads.
