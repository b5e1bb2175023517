//! The fixed parts of payloads, as they lie in a file.

use zerocopy::little_endian::{U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes};

macro_rules! layouts {
    ($($name:ident { $($field:ident: $type:ty),* })*) => {$(
        #[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
        #[repr(C)]
        pub(crate) struct $name { $(pub $field: $type),* }
    )*};
}

layouts! {
    Range { address: U64, size: U64 }
    Alias { address: U64, size: U64, original: U64 }
    Submit { queue_kind: U32, queue_index: U32, after: U32, buffers: U32 }
    GuestBuffer { address: U64, dwords: U32 }
    Check { address: U64, rule_bytes: U32 }
    Ring { queue: U32, address: U64, dwords: U32, read_pointer: U64 }
    Doorbell { queue: U32, write_offset: U32 }
    Flip { port: U32, buffer: U32, mode: U32, argument: U64, label: U64 }
    Override { hash: U64, action: U32 }
    Timestamp { submission: U32, value: U64 }
}
