//! A draw, as backends get it.

use std::num::NonZeroU8;
use std::sync::Arc;

use shader_translate::Program;
use shader_translate::trace::ArenaRange;

use crate::backend::Arguments;
use crate::draw::state::{DynamicState, FixedState, Rectangle, Topology, Viewport};
use crate::draw::vertices::Vertices;
use crate::image::target::{ColorTarget, DepthTarget};
use crate::image::view::View;
use memory::{GuestAddress, Span};

/// A draw that a host runs with a vertex or mesh shader and a pixel shader.
#[derive(Clone, Copy, Debug)]
pub struct Draw {
    /// How the host joins the vertices.
    pub topology: Topology,
    /// The host's vertices. A direct draw's indices are all in their buffer, and a restart index is all ones.
    pub vertices: Vertices,
    /// The vertex program.
    pub vertex: Shader,
    /// Set if that is a mesh shader, which assembles a list of triangles for itself: how many each workgroup takes.
    /// An indirect draw's indices past their buffer are then 0.
    pub mesh: Option<NonZeroU8>,
    /// Everything after it.
    pub raster: Raster,
}

/// A program of a draw, with what it is given.
#[derive(Clone, Copy, Debug)]
pub struct Shader {
    /// Its place in [`Arenas::programs`].
    pub program: u32,
    /// Its arguments.
    pub arguments: Arguments,
}

/// The half of a draw from the rasteriser on. Draws that share a block of state have the same index for it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Raster {
    /// The pixel program, unless nothing depends on it.
    pub pixel: Option<Shader>,
    /// A place in [`Arenas::targets`].
    pub targets: u32,
    /// A place in [`Arenas::fixed`].
    pub fixed: u32,
    /// A place in [`Arenas::dynamic`].
    pub dynamic: u32,
    /// One viewport or 16, in [`Arenas::viewports`].
    pub viewports: ArenaRange,
}

/// The attachments of a run of draws: every target that any of them uses.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Targets {
    /// The colour targets, by slot. They are written.
    pub colors: [Option<Arc<ColorTarget>>; 8],
    /// The depth and stencil target.
    pub depth: Option<Arc<DepthTarget>>,
    /// Depth is written.
    pub writes_depth: bool,
    /// Stencil is written.
    pub writes_stencil: bool,
}

impl Targets {
    /// Each colour target's view, and then that of depth or stencil.
    pub fn views(&self) -> impl Iterator<Item = &View> {
        let colors = self.colors.iter().flatten().map(|target| &target.view);
        colors.chain(self.depth.iter().map(|target| target.view()))
    }

    /// The width, height and layers that all of them have; `None` if there are none.
    pub fn extent(&self) -> Option<[u32; 3]> {
        let extents = self.views().map(|view| view.extent()).map(|extent| [extent.width, extent.height, extent.depth]);
        extents.reduce(|a, b| [0, 1, 2].map(|axis| a[axis].min(b[axis])))
    }

    /// Whether every target of `other` is here, and is written if it is there.
    pub fn holds(&self, other: &Self) -> bool {
        self.colors.iter().zip(&other.colors).all(|(mine, theirs)| theirs.is_none() || mine == theirs)
            && (other.depth.is_none() || self.depth == other.depth)
            && self.writes_depth >= other.writes_depth
            && self.writes_stencil >= other.writes_stencil
    }

    /// Adds the targets of `other`, and what it writes.
    pub fn extend(&mut self, other: &Self) {
        for (mine, theirs) in self.colors.iter_mut().zip(&other.colors) {
            *mine = mine.take().or_else(|| theirs.clone());
        }
        self.depth = self.depth.take().or_else(|| other.depth.clone());
        self.writes_depth |= other.writes_depth;
        self.writes_stencil |= other.writes_stencil;
    }
}

/// What a draw does in one of the colour or depth block's special modes, in which no program matters.
#[derive(Clone, Copy, Debug)]
pub enum TargetWork {
    /// Averages the samples of colour target 0 into colour target 1.
    Resolve {
        /// A place in [`Arenas::targets`].
        targets: u32,
        /// The pixels.
        area: Rectangle,
    },
    /// Makes the targets' memory hold what their metadata stands for.
    Expand {
        /// A place in [`Arenas::targets`].
        targets: u32,
    },
    /// Copies from the depth target into colour target 0, if both exist.
    CopyDepth {
        /// A place in [`Arenas::targets`].
        targets: u32,
        /// What is copied.
        copy: DepthCopy,
    },
}

/// What a draw copies from the depth target into a colour target.
#[derive(Clone, Copy, Debug)]
pub struct DepthCopy {
    /// The pixels.
    pub area: Rectangle,
    /// Whether depth is copied, and whether stencil is.
    pub planes: [bool; 2],
    /// The sample that is read, unless each goes to its like.
    pub sample: Option<u8>,
    /// A bit for each sample that is written.
    pub written: u16,
}

/// A sample of the counters of draws.
#[derive(Clone, Copy, Debug)]
pub enum Query {
    /// Stores how many samples have passed the depth and stencil tests, with bit 63 set.
    ///
    /// Each render backend stores its own count, 16 bytes after the one before.
    Samples {
        /// The first render backend's 8 bytes.
        address: GuestAddress,
        /// How many render backends there are.
        backends: u32,
    },
    /// Stores the eleven pipeline statistics, of 64 bits each: what is `known`, plus what the backend has counted.
    Statistics {
        /// Where they go.
        address: GuestAddress,
        /// What packets and registers alone tell, by [`Statistic`](super::state::Statistic).
        known: [u64; 11],
    },
    /// Stores the time. Only a backend that [has a clock](crate::Backend::has_clock) is given it.
    Timestamp(Timestamp),
}

/// The time at which all the work before has finished, on the guest's clock. It is later than any before it.
#[derive(Clone, Copy, Debug)]
pub struct Timestamp {
    /// One or two mapped and aligned dwords, which take its low bits.
    pub to: Span,
    /// What the guest's clock read when the packet was reached.
    pub earliest: u64,
    /// That clock's rate.
    pub khz: u32,
}

/// The state that the draws of one preparation share.
#[derive(Debug, Default)]
pub struct Arenas {
    /// Vertex and pixel programs.
    pub programs: Vec<Arc<Program>>,
    /// Sets of attachments.
    pub targets: Vec<Targets>,
    /// Pipeline state.
    pub fixed: Vec<FixedState>,
    /// State that is set between draws.
    pub dynamic: Vec<DynamicState>,
    /// Viewports.
    pub viewports: Vec<Viewport>,
}

impl Arenas {
    /// Empties them, and keeps their storage.
    pub fn clear(&mut self) {
        self.programs.clear();
        self.targets.clear();
        self.fixed.clear();
        self.dynamic.clear();
        self.viewports.clear();
    }
}
