//! The steps that a staged draw is made of, before any is recorded.

use super::kernel::Kernel;
use super::scratch::Region;
use operations::geometry::{Output, Ring, Stage};
use shader_translate::geometry::layout::Buffer;
use smallvec::SmallVec;

/// One command. Each must be ordered after the one before.
#[derive(Clone, Debug)]
pub(super) enum Step<'a> {
    Kernel(KernelStep),
    /// A guest program, whose grid has no more than so many workgroups.
    Program {
        stage: &'a Stage,
        buffers: Buffers,
        grid: Region,
        most_groups: u32,
    },
    /// The draw's output.
    Draw {
        output: &'a Output,
        buffers: Buffers,
        round: Round,
    },
}

#[derive(Clone, Debug)]
pub(super) struct KernelStep {
    pub kernel: Kernel,
    pub parameters: SmallVec<[u32; 16]>,
    /// By binding number.
    pub bindings: SmallVec<[KernelBuffer; 12]>,
    pub grid: Grid,
}

/// What a kernel binds.
#[derive(Clone, Copy, Debug)]
pub(super) enum KernelBuffer {
    Scratch(Region),
    /// The draw's index buffer.
    Indices,
    /// Streamout's offsets and counters.
    Streamout,
}

/// How many workgroups a kernel has.
#[derive(Clone, Copy, Debug)]
pub(super) enum Grid {
    Fixed(u32),
    Indirect(Region),
}

impl From<Region> for Grid {
    fn from(counts: Region) -> Self {
        Self::Indirect(counts)
    }
}

/// The sizes of one round of a step, which the device works out. It is `Round` in the kernels.
#[derive(Clone, Copy, Debug)]
pub(super) struct Round {
    pub region: Region,
    /// How many runs it can have.
    pub most_runs: u32,
}

impl Round {
    pub const BYTES: u64 = 256;

    /// A workgroup for each group.
    pub fn groups(self) -> Region {
        self.region.part(0, 12)
    }

    /// A workgroup for each run.
    pub fn runs(self) -> Region {
        self.region.part(16, 12)
    }

    /// An invocation for each run.
    pub fn run_threads(self) -> Region {
        self.region.part(32, 12)
    }

    /// The arguments of the draw, with or without indices.
    pub fn draw(self) -> Region {
        self.region.part(48, 20)
    }
}

/// The scratch memory that a guest program reaches. What it does not use is empty.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Buffers {
    pub system: [Region; Buffer::COUNT],
    rings: [Region; 4],
}

impl std::ops::Index<Buffer> for Buffers {
    type Output = Region;

    fn index(&self, buffer: Buffer) -> &Region {
        &self.system[buffer as usize]
    }
}

impl std::ops::IndexMut<Buffer> for Buffers {
    fn index_mut(&mut self, buffer: Buffer) -> &mut Region {
        &mut self.system[buffer as usize]
    }
}

impl std::ops::Index<Ring> for Buffers {
    type Output = Region;

    fn index(&self, ring: Ring) -> &Region {
        &self.rings[ring as usize]
    }
}

impl std::ops::IndexMut<Ring> for Buffers {
    fn index_mut(&mut self, ring: Ring) -> &mut Region {
        &mut self.rings[ring as usize]
    }
}
