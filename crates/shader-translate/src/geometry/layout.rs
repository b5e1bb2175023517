//! The buffers and words that a host gives these programs.

/// How many primitives a group holds at most, and how many vertices unless it holds patches.
pub const GROUP_LANES: u32 = 64;

/// The size of a group's header, of a vertex, of a primitive and of one export.
pub const RECORD_BYTES: u32 = 16;

/// A primitive with this bit is not drawn.
pub const NULL_PRIMITIVE: u32 = 1 << 31;

/// The bits of a primitive for the edges that its three vertices begin. In [`Buffer::Primitives`] they say that an
/// edge is hidden, and in a primitive shader's registers and exports that it is drawn.
pub const EDGE_FLAGS: u32 = 1 << 9 | 1 << 19 | 1 << 29;

/// The system buffers, by their number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Buffer {
    /// For each group: its vertices, its primitives, the hull group of its patches and its stream.
    /// For a program that assembles indirect lists: their [`command`]s.
    Headers,
    /// For each vertex: its index, instance, 0 and primitive id; or u, v, its patch's place in the hull
    /// group and its patch's id; or its place in the GS ring. A hull group has one for each thread.
    /// For a program that assembles a list: the draw's indices.
    Vertices,
    /// For each primitive: its first three vertices as a primitive shader exports them, its other
    /// three in the same form, and its id. For a program that assembles indirect lists as compute: the number of
    /// each workgroup's [`command`].
    Primitives,
    /// For each thread: the vectors of [`Exports`](super::Exports).
    Exports,
    /// For each thread of a primitive shader: the dword of its primitive.
    ExportedPrimitives,
    /// For each hull group on GCN: the LDS that its stages share.
    Lds,
    /// The offsets of the four streamout buffers in dwords, then how many vertices they have room for.
    Reservation,
    /// The number of primitives, then for each group the number in those before it.
    Sums,
    /// The vertices of the primitives that are drawn, each with bit 31 if it begins a hidden edge.
    /// A program that assembles a list gives three for each thread that may have a triangle, all 0 if it has none.
    Indices,
    /// For each thread of a legacy geometry shader, [`log_dwords`] about stream 0: how many vertices
    /// it emitted, how many of those are in the open strip, and how many primitives it completed. From
    /// dword 4, each primitive's first vertex, and from bit 16 its place in its strip.
    Log0,
    /// The same for stream 1.
    Log1,
    /// The same for stream 2.
    Log2,
    /// The same for stream 3.
    Log3,
}

impl Buffer {
    /// How many there are.
    pub const COUNT: usize = Self::Log3 as usize + 1;
    /// The logs, by stream.
    pub const LOGS: [Self; 4] = [Self::Log0, Self::Log1, Self::Log2, Self::Log3];
}

/// The size of a thread's log of one stream.
pub const fn log_dwords(max_vertices: u32) -> u32 {
    4 + max_vertices.next_multiple_of(4)
}

/// Words of user data past those of [`state_word`](crate::stage::state_word).
pub mod word {
    /// RDNA's merged stages get this and the next in s0 and s1.
    pub const USER_DATA_ADDRESS: usize = crate::stage::state_word::END;
    /// The bytes that each group has of the ring that the stage writes for the next one.
    pub const RING_SLOT: usize = USER_DATA_ADDRESS + 2;
    /// The bytes that each hull group has of the factor ring.
    pub const FACTOR_SLOT: usize = RING_SLOT + 1;
    /// The bytes that each hull group has of the off-chip ring, for the stage that reads it.
    pub const PATCH_SLOT: usize = FACTOR_SLOT + 1;
    /// How many words there are, the registers included.
    pub const END: usize = PATCH_SLOT + 1;

    /// A program that assembles a list reads no state words, and has these in their place. This one is how many
    /// triangles an instance has.
    pub const INSTANCE_TRIANGLES: usize = 32;
    /// How many the draw has.
    pub const TRIANGLES: usize = 33;
    /// What is added to each index.
    pub const INDEX_OFFSET: usize = 34;
}

/// The dwords that tell workgroups which draw of an indirect packet is theirs. The first three are a mesh draw's grid.
pub mod command {
    /// What is added to a workgroup's id to give its number within the guest's draw.
    pub const FIRST_GROUP: u32 = 3;
    /// As [`word::INSTANCE_TRIANGLES`](super::word::INSTANCE_TRIANGLES).
    pub const INSTANCE_TRIANGLES: u32 = 4;
    /// As [`word::TRIANGLES`](super::word::TRIANGLES).
    pub const TRIANGLES: u32 = 5;
    /// The place of the draw's first index in their buffer.
    pub const FIRST_INDEX: u32 = 6;
    /// Its base vertex, its first instance and its place among the packet's draws.
    pub const BASES: u32 = 7;
    /// The size of a command.
    pub const BYTES: u32 = 40;
}
