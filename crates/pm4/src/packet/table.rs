//! The packets. Names are AMD's; where two forms share an opcode, the rarer one has a suffix.

use super::Field;

/// Declares `NAME = opcode [fewest dwords of body] { FIELD: dword (low..=high), ... }`.
/// A field with no bits given is a whole dword. Bits past 31 are in the next dword.
macro_rules! packets {
    ($(
        $(#[$doc:meta])+
        $name:ident = $opcode:literal [$body:literal]
        $({ $($field:ident: $dword:literal $(($low:literal $(..=$high:literal)?))?),* $(,)? })?
    )*) => {
        /// A kind of packet.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[expect(non_camel_case_types, reason = "these are the hardware's names")]
        pub enum Kind {
            $($(#[$doc])+ $name,)*
        }

        impl Kind {
            /// Every kind.
            pub const ALL: &[Self] = &[$(Self::$name),*];

            /// AMD's name for it.
            pub const fn name(self) -> &'static str {
                [$(stringify!($name)),*][self as usize]
            }

/// Bits 8 to 15 of its header.
            pub const fn opcode(self) -> u8 {
                [$($opcode),*][self as usize]
            }

            /// The fewest dwords that follow its header.
            #[inline]
            pub const fn body(self) -> usize {
                const BODIES: &[u8] = &[$($body),*];
                BODIES[self as usize] as usize
            }

            /// The fields of its body.
            pub const fn fields(self) -> &'static [Field] {
                match self {
                    $(Self::$name => &[$($($name::$field),*)?],)*
                }
            }
        }

        $($(
            #[doc = concat!("The fields of [`Kind::", stringify!($name), "`].")]
            #[expect(non_snake_case, reason = "the module is named after its packet")]
            pub mod $name {
                $(
                    #[doc = concat!("In dword ", stringify!($dword), " of the body.")]
                    pub const $field: super::Field = field!($field, $dword $(, $low $(, $high)?)?);
                )*
            }
        )?)*
    };
}

macro_rules! field {
    ($name:ident, $dword:literal) => {
        field!($name, $dword, 0, 31)
    };
    ($name:ident, $dword:literal, $bit:literal) => {
        field!($name, $dword, $bit, $bit)
    };
    ($name:ident, $dword:literal, $low:literal, $high:literal) => {
        super::Field::new(stringify!($name), $dword, $low, $high)
    };
}

packets! {
    /// Does nothing. The PS4 marks a flip with one.
    NOP = 0x10 [1] { MARKER: 0, ADDRESS: 1(0..=63), DATA: 3 }
    /// Sets the address that indirect arguments count from.
    SET_BASE = 0x11 [3] { BASE_INDEX: 0(0..=3), ADDRESS: 1(0..=63) }
    /// Clears the context registers (0), pushes (1) or pops them (2), or pushes and clears (3).
    CLEAR_STATE = 0x12 [1] { COMMAND: 0(0..=3) }
    /// Says how many indices the index buffer holds.
    INDEX_BUFFER_SIZE = 0x13 [1] { INDICES: 0 }
    /// Runs a compute program.
    DISPATCH_DIRECT = 0x15 [4] { DIM_X: 0, DIM_Y: 1, DIM_Z: 2, INITIATOR: 3 }
    /// Runs a compute program on a grid that memory gives, at an offset from SET_BASE.
    DISPATCH_INDIRECT = 0x16 [2] { OFFSET: 0, INITIATOR: 1 }
    /// The compute queues' form, with a whole address.
    DISPATCH_INDIRECT_ADDRESS = 0x16 [3] { ADDRESS: 0(0..=63), INITIATOR: 2 }
    /// Ends an indirect buffer, which its length does too.
    INDIRECT_BUFFER_END = 0x17 [1]
    /// An atomic operation on GDS.
    ATOMIC_GDS = 0x1d [10]
    /// An atomic operation on memory. COMMAND 1 repeats a compare-and-swap until it succeeds.
    ATOMIC_MEM = 0x1e [7] {
        OPERATION: 0(0..=6), COMMAND: 0(8..=11), ADDRESS: 1(0..=63), SOURCE: 3(0..=63), COMPARE: 5(0..=63),
    }
    /// Adds what an occlusion query counted, over all render backends, to a qword.
    OCCLUSION_QUERY = 0x1f [4] { QUERY: 0(0..=47), SUM: 2(0..=47) }
    /// gfx7's form, with a 40-bit address.
    SET_PREDICATION_GFX7 = 0x20 [2] {
        ADDRESS: 0(0..=39), DRAW_IF_VISIBLE: 1(8), NO_WAIT: 1(12), OPERATION: 1(16..=18), CONTINUE: 1(31),
    }
    /// Decides from memory whether the packets that are marked as predicated run.
    SET_PREDICATION = 0x20 [3] {
        DRAW_IF_VISIBLE: 0(8), NO_WAIT: 0(12), OPERATION: 0(16..=18), CONTINUE: 0(31), ADDRESS: 1(0..=63),
    }
    /// Changes some bits of any register. Each mask is a value, or the register that holds it.
    REG_RMW = 0x21 [3] { REGISTER: 0(0..=17), OR_FROM_REGISTER: 0(30), AND_FROM_REGISTER: 0(31), AND: 1, OR: 2 }
    /// Skips dwords if a dword of memory is zero.
    COND_EXEC = 0x22 [4] { ADDRESS: 0(0..=63), DWORDS: 3(0..=13) }
    /// Skips dwords on the GPUs that are not selected.
    PRED_EXEC = 0x23 [1] { DWORDS: 0(0..=13), DEVICE_SELECT: 0(24..=31) }
    /// Draws from arguments in memory.
    DRAW_INDIRECT = 0x24 [4] { OFFSET: 0, BASE_VERTEX_REG: 1(0..=15), BASE_INSTANCE_REG: 2(0..=15), INITIATOR: 3 }
    /// Draws indices, from arguments in memory.
    DRAW_INDEX_INDIRECT = 0x25 [4] {
        OFFSET: 0, BASE_VERTEX_REG: 1(0..=15), START_INDEX_REG: 1(16..=31), BASE_INSTANCE_REG: 2(0..=15),
        START_INDEX_ENABLE: 2(27..=28), INITIATOR: 3,
    }
    /// Sets the index buffer's address.
    INDEX_BASE = 0x26 [2] { ADDRESS: 0(0..=63) }
    /// Draws the indices at an address.
    DRAW_INDEX_2 = 0x27 [5] { MAX_SIZE: 0, ADDRESS: 1(0..=63), INDICES: 3, INITIATOR: 4 }
    /// Says which registers are loaded from memory and shadowed there.
    CONTEXT_CONTROL = 0x28 [2] { LOAD: 0(0..=30), UPDATE_LOAD: 0(31), SHADOW: 1(0..=30), UPDATE_SHADOW: 1(31) }
    /// Sets the size of indices.
    INDEX_TYPE = 0x2a [1] { VALUE: 0 }
    /// The PS4's form, with no draw index and no count in memory.
    DRAW_INDIRECT_MULTI_SHORT = 0x2c [6] {
        OFFSET: 0, BASE_VERTEX_REG: 1(0..=15), BASE_INSTANCE_REG: 2(0..=15), COUNT: 3, STRIDE: 4, INITIATOR: 5,
    }
    /// Draws several times, from arguments in memory.
    DRAW_INDIRECT_MULTI = 0x2c [9] {
        OFFSET: 0, BASE_VERTEX_REG: 1(0..=15), BASE_INSTANCE_REG: 2(0..=15), DRAW_INDEX_REG: 3(0..=15),
        COUNT_INDIRECT_ENABLE: 3(30), DRAW_INDEX_ENABLE: 3(31), COUNT: 4, COUNT_ADDRESS: 5(0..=63), STRIDE: 7,
        INITIATOR: 8,
    }
    /// Draws vertices that count from zero.
    DRAW_INDEX_AUTO = 0x2d [2] { VERTICES: 0, INITIATOR: 1 }
    /// Sets how many instances are drawn.
    NUM_INSTANCES = 0x2f [1] { INSTANCES: 0 }
    /// Draws several primitives that each count their vertices from one offset.
    DRAW_INDEX_MULTI_AUTO = 0x30 [3]
    /// INDIRECT_BUFFER for the constant engine.
    INDIRECT_BUFFER_CONST = 0x33 [3] { ADDRESS: 0(0..=63), DWORDS: 2(0..=19), CHAIN: 2(20) }
    /// Stores or sets how full a streamout buffer is.
    STRMOUT_BUFFER_UPDATE = 0x34 [5] {
        STORE_FILLED_SIZE: 0(0), SOURCE_SELECT: 0(1..=2), IN_BYTES: 0(7), BUFFER: 0(8..=9),
        DESTINATION: 1(0..=63), SOURCE: 3(0..=63),
    }
    /// Draws indices at an offset from INDEX_BASE.
    DRAW_INDEX_OFFSET_2 = 0x35 [4] { MAX_SIZE: 0, FIRST: 1, INDICES: 2, INITIATOR: 3 }
    /// Sets three registers that gfx7 changes between draws.
    DRAW_PREAMBLE = 0x36 [3] { PRIMITIVE_TYPE: 0, MULTI_VGT_PARAM: 1, LS_HS_CONFIG: 2 }
    /// Writes the rest of its body to memory or registers.
    WRITE_DATA = 0x37 [3] {
        DST_SEL: 0(8..=11), ONE_ADDRESS: 0(16), WR_CONFIRM: 0(20), ENGINE: 0(30..=31), ADDRESS: 1(0..=63),
    }
    /// The PS4's form, with no draw index and no count in memory.
    DRAW_INDEX_INDIRECT_MULTI_SHORT = 0x38 [6] {
        OFFSET: 0, BASE_VERTEX_REG: 1(0..=15), BASE_INSTANCE_REG: 2(0..=15), COUNT: 3, STRIDE: 4, INITIATOR: 5,
    }
    /// Draws indices several times, from arguments in memory.
    DRAW_INDEX_INDIRECT_MULTI = 0x38 [9] {
        OFFSET: 0, BASE_VERTEX_REG: 1(0..=15), START_INDEX_REG: 1(16..=31), BASE_INSTANCE_REG: 2(0..=15),
        DRAW_INDEX_REG: 3(0..=15), START_INDEX_ENABLE: 3(28), COUNT_INDIRECT_ENABLE: 3(30), DRAW_INDEX_ENABLE: 3(31),
        COUNT: 4, COUNT_ADDRESS: 5(0..=63), STRIDE: 7, INITIATOR: 8,
    }
    /// gfx7's form, in two dwords.
    MEM_SEMAPHORE_GFX7 = 0x39 [2] { ADDRESS: 0(0..=47), SET_TO_ONE: 1(20), SELECT: 1(29..=31) }
    /// Signals (6) or waits for (7) a 64-bit counter.
    MEM_SEMAPHORE = 0x39 [3] { ADDRESS: 0(0..=63), SET_TO_ONE: 2(20), SELECT: 2(29..=31) }
    /// The PS5's indexed draw that brings its own number of instances.
    DRAW_INDEX_MULTI_INSTANCED = 0x3a [8] {
        INDICES: 0, ADDRESS: 1(0..=63), INSTANCES: 3, OBJECT_IDS: 4(0..=63), INITIATOR: 7,
    }
    /// Waits for a dword of memory, or a register, to pass a test.
    WAIT_REG_MEM = 0x3c [5] {
        FUNCTION: 0(0..=2), MEMORY: 0(4), OPERATION: 0(6..=7), ENGINE: 0(8..=9), ADDRESS: 1(0..=63),
        REFERENCE: 3, MASK: 4, INTERVAL: 5(0..=15),
    }
    /// Calls another buffer, or chains to it and does not return.
    INDIRECT_BUFFER = 0x3f [3] { ADDRESS: 0(0..=63), DWORDS: 2(0..=19), CHAIN: 2(20), VALID: 2(23) }
    /// Calls a buffer if a qword passes a test, and in mode 2 another if it does not.
    COND_INDIRECT_BUFFER = 0x3f [13] {
        MODE: 0(0..=1), FUNCTION: 0(8..=10), ADDRESS: 1(0..=63), MASK: 3(0..=63), REFERENCE: 5(0..=63),
        THEN: 7(0..=63), THEN_DWORDS: 9(0..=19), ELSE: 10(0..=63), ELSE_DWORDS: 12(0..=19),
    }
    /// Copies a dword or qword between memory, registers and the clock.
    COPY_DATA = 0x40 [5] {
        SRC_SEL: 0(0..=3), DST_SEL: 0(8..=11), QWORD: 0(16), WR_CONFIRM: 0(20), ENGINE: 0(30..=31),
        SOURCE: 1(0..=63), DESTINATION: 3(0..=63),
    }
    /// The older form of DMA_DATA.
    CP_DMA = 0x41 [5] {
        SOURCE: 0(0..=47), DST_SEL: 1(20..=21), SRC_SEL: 1(29..=30), DESTINATION: 2(0..=47), BYTES: 4(0..=20),
        ADDRESSING: 4(26..=29),
    }
    /// Holds the prefetcher until the engine has caught up.
    PFP_SYNC_ME = 0x42 [1]
    /// Flushes and invalidates caches.
    SURFACE_SYNC = 0x43 [4] { COHER_CNTL: 0, SIZE: 1, BASE: 2 }
    /// Writes a dword if another passes a test.
    COND_WRITE = 0x45 [8] {
        FUNCTION: 0(0..=2), POLL_MEMORY: 0(4), WRITE_SPACE: 0(8..=9), POLL_ADDRESS: 1(0..=63), REFERENCE: 3,
        MASK: 4, WRITE_ADDRESS: 5(0..=63), DATA: 7,
    }
    /// Sends an event down the pipeline. Some events store counters.
    EVENT_WRITE = 0x46 [1] { EVENT: 0(0..=5), INDEX: 0(8..=11), ADDRESS: 1(0..=47) }
    /// gfx7's label or interrupt at the end of the pipeline.
    EVENT_WRITE_EOP = 0x47 [5] {
        EVENT: 0(0..=5), INDEX: 0(8..=11), ADDRESS: 1(0..=47), INT_SEL: 2(24..=25), DATA_SEL: 2(29..=31),
        DATA: 3(0..=63),
    }
    /// gfx7's label, or copy of GDS, at the end of a shader stage.
    EVENT_WRITE_EOS = 0x48 [4] {
        EVENT: 0(0..=5), INDEX: 0(8..=11), ADDRESS: 1(0..=47), COMMAND: 2(29..=31), DATA: 3,
    }
    /// A label or interrupt once earlier work has finished.
    RELEASE_MEM = 0x49 [6] {
        EVENT: 0(0..=5), INDEX: 0(8..=11), CACHES: 0(12..=23), DST_SEL: 1(16..=17), INT_SEL: 1(24..=26),
        DATA_SEL: 1(29..=31), ADDRESS: 2(0..=63), DATA: 4(0..=63), CONTEXT_ID: 6(0..=27),
    }
    /// Brackets a preamble.
    PREAMBLE_CNTL = 0x4a [1]
    /// Launches mesh shaders on grids that memory gives.
    DISPATCH_MESH_INDIRECT_MULTI = 0x4c [8] {
        OFFSET: 0, GRID_REG: 1(0..=15), DRAW_INDEX_REG: 1(16..=31), COUNT_INDIRECT_ENABLE: 2(30),
        DRAW_INDEX_ENABLE: 2(31), COUNT: 3, COUNT_ADDRESS: 4(0..=63), STRIDE: 6, INITIATOR: 7,
    }
    /// Launches the mesh shaders that another queue's task shaders ask for.
    DISPATCH_TASKMESH_GFX = 0x4d [3]
    /// Copies or fills memory or GDS.
    DMA_DATA = 0x50 [6] {
        ENGINE: 0(0), DST_SEL: 0(20..=21), SRC_SEL: 0(29..=30), CP_SYNC: 0(31), SOURCE: 1(0..=63),
        DESTINATION: 3(0..=63), BYTES: 5(0..=25), ADDRESSING: 5(26..=29),
    }
    /// Changes some bits of a context register.
    CONTEXT_REG_RMW = 0x51 [3] { OFFSET: 0(0..=15), MASK: 1, DATA: 2 }
    /// Starts or stops performance counters.
    PERFMON_CONTROL = 0x54 [1]
    /// Flushes and invalidates caches.
    ACQUIRE_MEM = 0x58 [6] { COHER_CNTL: 0, SIZE: 1(0..=63), BASE: 3(0..=63), GCR_CNTL: 6 }
    /// Waits until the guest marks this very packet valid, then reads what follows afresh.
    REWIND = 0x59 [1] { OFFLOAD: 0(24), VALID: 0(31) }
    /// Warms the address translation cache.
    PRIME_UTCL2 = 0x5d [1]
    /// Loads ranges of uconfig registers from an image of the bank. Pairs of offset and count follow.
    LOAD_UCONFIG_REG = 0x5e [4] { ADDRESS: 0(0..=63) }
    /// As LOAD_UCONFIG_REG, for SH registers.
    LOAD_SH_REG = 0x5f [4] { ADDRESS: 0(0..=63) }
    /// As LOAD_UCONFIG_REG, for config registers.
    LOAD_CONFIG_REG = 0x60 [4] { ADDRESS: 0(0..=63) }
    /// As LOAD_UCONFIG_REG, for context registers.
    LOAD_CONTEXT_REG = 0x61 [4] { ADDRESS: 0(0..=63) }
    /// Loads neighbouring SH registers, or with LIST pairs of offset and value, from an address.
    LOAD_SH_REG_INDEX = 0x63 [4] {
        FROM_BASE: 0(0), ADDRESS: 0(0..=63), OFFSET: 2(0..=15), LIST: 2(31), COUNT: 3(0..=13),
    }
    /// As LOAD_SH_REG_INDEX, for uconfig registers.
    LOAD_UCONFIG_REG_INDEX = 0x64 [4] {
        FROM_BASE: 0(0), ADDRESS: 0(0..=63), OFFSET: 2(0..=15), LIST: 2(31), COUNT: 3(0..=13),
    }
    /// Sets config registers.
    SET_CONFIG_REG = 0x68 [1] { OFFSET: 0(0..=15) }
    /// Sets context registers.
    SET_CONTEXT_REG = 0x69 [1] { OFFSET: 0(0..=15), INDEX: 0(28..=31) }
    /// Sets context registers, by a route that the index chooses.
    SET_CONTEXT_REG_INDEX = 0x6a [1] { OFFSET: 0(0..=15), INDEX: 0(28..=31) }
    /// Sets context registers. The kernel's driver may patch it.
    SET_CONTEXT_REG_INDIRECT = 0x73 [1] { OFFSET: 0(0..=15) }
    /// Sets SH registers.
    SET_SH_REG = 0x76 [1] { OFFSET: 0(0..=15), INDEX: 0(28..=31) }
    /// Sets SH registers to an address within the command buffer.
    SET_SH_REG_OFFSET = 0x77 [3]
    /// Sets a compute queue's own registers, which say how it is scheduled.
    SET_QUEUE_REG = 0x78 [1] { OFFSET: 0(0..=7), DEFER: 0(15), QUEUE: 0(16..=25) }
    /// Sets uconfig registers.
    SET_UCONFIG_REG = 0x79 [1] { OFFSET: 0(0..=15), INDEX: 0(28..=31) }
    /// Sets uconfig registers, by a route that the index chooses.
    SET_UCONFIG_REG_INDEX = 0x7a [1] { OFFSET: 0(0..=15), INDEX: 0(28..=31) }
    /// Loads the constant RAM from memory.
    LOAD_CONST_RAM = 0x80 [4] { ADDRESS: 0(0..=63), DWORDS: 2(0..=14), OFFSET: 3(0..=15) }
    /// Writes the rest of its body to the constant RAM.
    WRITE_CONST_RAM = 0x81 [1] { OFFSET: 0(0..=15) }
    /// Stores part of the constant RAM in memory.
    DUMP_CONST_RAM = 0x83 [4] { OFFSET: 0(0..=15), INCREMENT_CE: 0(31), DWORDS: 1(0..=14), ADDRESS: 2(0..=63) }
    /// Adds one to the constant engine's counter.
    INCREMENT_CE_COUNTER = 0x84 [1]
    /// Adds one to the draw engine's counter.
    INCREMENT_DE_COUNTER = 0x85 [1]
    /// Holds the draw engine until the constant engine is ahead, or has ended.
    WAIT_ON_CE_COUNTER = 0x86 [1]
    /// Holds the constant engine until it is less than so far ahead.
    WAIT_ON_DE_COUNTER_DIFF = 0x88 [1] { DIFFERENCE: 0 }
    /// Sets both counters.
    SET_CE_DE_COUNTERS = 0x89 [2] { VALUE: 0(0..=63) }
    /// Ends a frame for the constant engine.
    SWITCH_BUFFER = 0x8b [1]
    /// Sets up the ring through which a compute program hands indices to a draw.
    DISPATCH_DRAW_PREAMBLE = 0x8c [1]
    /// Draws the indices of that ring.
    DISPATCH_DRAW = 0x8d [1]
    /// Stores statistics of the mip levels that were sampled.
    GET_LOD_STATS = 0x8e [4] { BYTES: 0, ADDRESS: 1(0..=63), CONTROL: 3 }
    /// Brackets a frame.
    FRAME_CONTROL = 0x90 [1]
    /// Takes the index buffer's address, size and type from an entry of 16 bytes.
    INDEX_ATTRIBUTES_INDIRECT = 0x91 [3] { FROM_BASE: 0(0), ADDRESS: 0(0..=63), ENTRY: 2(0..=15) }
    /// Holds the engine until its writes have landed.
    WAIT_FOR_WRITE_CONFIRM = 0x92 [1]
    /// Waits for a qword of memory to pass a test.
    WAIT_REG_MEM64 = 0x93 [7] {
        FUNCTION: 0(0..=2), MEMORY: 0(4), OPERATION: 0(6..=7), ENGINE: 0(8..=9), ADDRESS: 1(0..=63),
        REFERENCE: 3(0..=63), MASK: 5(0..=63), INTERVAL: 7(0..=15),
    }
    /// Flushes the CPU's path to video memory.
    HDP_FLUSH = 0x95 [1]
    /// Empties the address translation caches.
    INVALIDATE_TLBS = 0x98 [1]
    /// Sets SH registers, by a route that the index chooses.
    SET_SH_REG_INDEX = 0x9b [1] { OFFSET: 0(0..=15), INDEX: 0(28..=31) }
    /// The PS4's opcode for the long form of DRAW_INDIRECT_MULTI.
    DRAW_INDIRECT_COUNT_MULTI = 0x9c [9] {
        OFFSET: 0, BASE_VERTEX_REG: 1(0..=15), BASE_INSTANCE_REG: 2(0..=15), DRAW_INDEX_REG: 3(0..=15),
        COUNT_INDIRECT_ENABLE: 3(30), DRAW_INDEX_ENABLE: 3(31), COUNT: 4, COUNT_ADDRESS: 5(0..=63), STRIDE: 7,
        INITIATOR: 8,
    }
    /// The PS4's opcode for the long form of DRAW_INDEX_INDIRECT_MULTI.
    DRAW_INDEX_INDIRECT_COUNT_MULTI = 0x9d [9] {
        OFFSET: 0, BASE_VERTEX_REG: 1(0..=15), BASE_INSTANCE_REG: 2(0..=15), DRAW_INDEX_REG: 3(0..=15),
        COUNT_INDIRECT_ENABLE: 3(30), DRAW_INDEX_ENABLE: 3(31), COUNT: 4, COUNT_ADDRESS: 5(0..=63), STRIDE: 7,
        INITIATOR: 8,
    }
    /// As LOAD_SH_REG_INDEX, for context registers.
    LOAD_CONTEXT_REG_INDEX = 0x9f [4] {
        FROM_BASE: 0(0), ADDRESS: 0(0..=63), OFFSET: 2(0..=15), LIST: 2(31), COUNT: 3(0..=13),
    }
    /// Saves the context registers, as CLEAR_STATE can.
    CONTEXT_PUSH = 0xab [1]
    /// Puts them back.
    CONTEXT_POP = 0xac [1]
}
