//! Running guest programs as compute work.

mod grid;

use crate::acquire::Result;
use crate::image::ImageBindings;
use crate::recorder::Recorder;
use crate::recording::{Access, GRID_TOO_LARGE, Uses};
use crate::shaders::Bound;
use crate::vk::{Descriptor, Slice};
use ash::vk::PipelineBindPoint;
use memory::Span;
use operations::{Arenas, Dispatch, Groups};
use shader_translate::abi::Workspace;

/// A dispatch is cut into pieces whose workspaces stay under this size.
const WORKSPACE_BYTES: u64 = 32 << 20;
/// A grid that only the device knows may be at least this wide.
const INDIRECT_WIDTH: u32 = 1 << 20;

impl Recorder {
    /// Records one of the guest's dispatches.
    pub(crate) fn dispatch(&mut self, dispatch: &Dispatch, arenas: &Arenas) -> Result<()> {
        let (mut uses, mut images) = (Uses::new(), ImageBindings::default());
        let mut bound = self.bind(&dispatch.program, &dispatch.arguments, arenas, &mut uses, &mut images)?;
        bound.base_group = dispatch.first_group;
        let grid = match dispatch.groups {
            Groups::Direct(grid) => grid,
            Groups::Indirect(address) => {
                let counts = address.span(12);
                self.cx.memory().require_mapped(counts)?;
                let sized_by_grid = bound.shader.translation.workspace != Workspace::default();
                if !sized_by_grid && address.get().is_multiple_of(4) && self.cx.memory().is_on_device([counts]) {
                    return self.dispatch_from_device(&mut bound, &uses, &images, counts);
                }
                let mut grid = [0; 3];
                self.read_now(counts, bytemuck::cast_slice_mut(&mut grid))?;
                Groups::check(grid)?;
                grid
            }
        };
        self.run_grid(&mut bound, &uses, &images, grid)
    }

    /// Begins an operation with `uses`, and runs `bound` over a grid of any size.
    pub(crate) fn run_grid(
        &mut self,
        bound: &mut Bound<'_>,
        uses: &Uses,
        images: &ImageBindings,
        grid: [u32; 3],
    ) -> Result<()> {
        if grid.contains(&0) {
            return Ok(());
        }

        let load = grid.into_iter().map(u64::from).fold(bound.shader.words, u64::saturating_mul);
        self.cx.recording.load = self.cx.recording.load.saturating_add(load);
        let needs = bound.shader.translation.workspace;
        let most = self.cx.device().limits().max_compute_work_group_count;
        if needs == Workspace::default() && grid.iter().zip(most).all(|(&count, most)| count <= most) {
            self.begin(uses)?;
            self.bind_compute(bound, images)?;
            self.cx.commands().dispatch(grid);
            return Ok(());
        }
        let most_in_all = WORKSPACE_BYTES.checked_div(needs.bytes_per_group.into()).unwrap_or(u64::MAX);
        let size = grid::piece_size(grid, most, most_in_all);
        let workspace = self.workspace(bound, size.iter().map(|&count| u64::from(count)).product())?;
        self.begin(uses)?;
        let origin = bound.base_group;
        for (index, piece) in grid::pieces(grid, size).enumerate() {
            if let Some(workspace) = workspace {
                self.clear_workspace(workspace, needs, index > 0, uses)?;
            }
            bound.base_group = std::array::from_fn(|axis| origin[axis].wrapping_add(piece.first[axis]));
            self.bind_compute(bound, images)?;
            self.cx.commands().dispatch(piece.count);
        }
        bound.base_group = origin;
        Ok(())
    }

    /// Begins an operation with `uses`, and runs `bound` over the grid in `counts`, which is no
    /// guest memory. That grid must be within the host's limits, and `most_groups` in all.
    pub(crate) fn run_indirect(
        &mut self,
        bound: &mut Bound<'_>,
        uses: &Uses,
        images: &ImageBindings,
        counts: Slice,
        most_groups: u64,
    ) -> Result<()> {
        let workspace = self.workspace(bound, most_groups)?;
        let mut uses = uses.clone();
        self.begin(uses.buffer(counts, Access::Read))?;
        if let Some(workspace) = workspace {
            self.clear_workspace(workspace, bound.shader.translation.workspace, false, &uses)?;
        }
        self.bind_compute(bound, images)?;
        self.cx.commands().dispatch_indirect(counts);
        Ok(())
    }

    /// Runs a grid whose size earlier work has written, with no round trip.
    fn dispatch_from_device(
        &mut self,
        bound: &mut Bound<'_>,
        uses: &Uses,
        images: &ImageBindings,
        counts: Span,
    ) -> Result<()> {
        let kernel = self.cx.kernel(include_str!("indirect.wgsl"), "split")?;
        let most = self.cx.device().limits().max_compute_work_group_count;
        let count = INDIRECT_WIDTH.div_ceil(most[0]);
        let pieces = self.cx.scratch(12 * u64::from(count))?;
        let (fault, fault_lead) = self.cx.recording.fault_word(self.cx.operation)?.bindable();
        self.begin(Uses::new().guest(counts, Access::Read).buffer(pieces, Access::Overwrite))?;
        let (source, lead) = self.cx.slice(counts).bindable();
        let most_in_all = operations::MOST_GROUPS.min(u32::MAX.into()) as u32;
        let limits = [most[0], most[1], most[2], count, lead / 4, fault_lead / 4, most_in_all, GRID_TOO_LARGE];
        let descriptors = [(0, source), (1, pieces), (2, fault)].map(|(at, slice)| (at, Descriptor::storage(slice)));
        kernel.bind(self.cx.commands(), &descriptors, bytemuck::cast_slice(&limits));
        self.cx.commands().dispatch([1; 3]);

        self.begin(uses.clone().buffer(pieces, Access::Read))?;
        for piece in 0..count {
            bound.base_group[0] = piece * most[0];
            self.bind_compute(bound, images)?;
            self.cx.commands().dispatch_indirect(pieces.part(12 * u64::from(piece), 12));
        }
        Ok(())
    }

    fn workspace(&mut self, bound: &mut Bound<'_>, groups: u64) -> Result<Option<Slice>> {
        let needs = bound.shader.translation.workspace;
        if needs == Workspace::default() {
            return Ok(None);
        }
        let workspace = self.cx.scratch(u64::from(needs.zeroed_bytes) + u64::from(needs.bytes_per_group) * groups)?;
        bound.workspace = workspace.address();
        Ok(Some(workspace))
    }

    /// Readies the workspace for one host dispatch of an operation that has begun with `uses`.
    fn clear_workspace(&mut self, workspace: Slice, needs: Workspace, reused: bool, uses: &Uses) -> Result<()> {
        if reused {
            self.cx.barrier();
        }
        if needs.zeroed_bytes > 0 {
            self.cx.commands().fill(workspace.part(0, needs.zeroed_bytes.into()), 0);
            self.cx.barrier();
        }
        // A barrier takes the operation's uses for ordered, but the dispatch is yet to come.
        if reused || needs.zeroed_bytes > 0 { self.cx.begin(uses) } else { Ok(()) }
    }

    #[inline]
    fn bind_compute(&mut self, bound: &Bound<'_>, images: &ImageBindings) -> crate::Result<()> {
        let pipeline = bound.shader.compute_pipeline();
        self.cx.commands().bind_pipeline(&pipeline.pipeline);
        images.bind(self.cx.commands(), PipelineBindPoint::COMPUTE, &pipeline.layout);
        self.cx.bind_arguments(PipelineBindPoint::COMPUTE, &pipeline.layout, &[bound])
    }
}
