//! The PM4 command processor: packets, registers, written spans and settled reads.
