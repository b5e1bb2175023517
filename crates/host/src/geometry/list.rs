//! Short lists of triangles, which their primitive shader assembles itself.
//!
//! Each is one dispatch and one host draw, both direct, and so are many of one indirect packet together. The dispatches go ahead of the open pass with no barrier
//! between them, and the draws follow each other as ordinary ones do.

use super::scratch::Scratch;
use crate::acquire::Result;
use crate::draw::{self, Amount, Call, Draws, Later, Stages, VertexWork};
use crate::image::ImageBindings;
use crate::recorder::Recorder;
use crate::recording::{Access, Uses};
use crate::vk::{self, Slice};
use memory::Span;
use operations::Arenas;
use operations::draw::Topology;
use operations::geometry::{ListDraw, Source};
use shader_translate::abi::DeviceBuffer;
use shader_translate::geometry::layout::{Buffer, GROUP_LANES, command, word};

/// The most workgroups that the draws of an indirect packet share a dispatch for.
const BATCH_GROUPS: u32 = 1 << 13;
/// The most bytes that their indices may be spread over.
const BATCH_INDEX_BYTES: u64 = 1 << 30;

/// A direct draw, or some that follow each other in an indirect packet.
#[derive(Clone, Copy)]
pub(super) struct List<'a> {
    pub draw: &'a ListDraw,
    pub sources: &'a [Source],
    /// The number of its operation.
    pub operation: u64,
}

/// A draw's scratch memory: three indices for each primitive, and then a vertex for each thread.
#[derive(Clone, Copy)]
struct Room {
    all: Slice,
    groups: u32,
    indices: u32,
    /// Vertices are numbered from the start of the scratch buffer, so that every draw reads them in the same way.
    first_vertex: u32,
}

impl From<Slice> for DeviceBuffer {
    fn from(slice: Slice) -> Self {
        Self { address: slice.address(), size: slice.len() as u32 }
    }
}

fn groups_of(draw: &ListDraw, source: &Source) -> u32 {
    (source.primitives * source.instances).div_ceil(draw.list.triangles.into())
}

/// The least span that holds `span` and the indices of `source`.
fn with_indices(span: Span, source: &Source) -> Span {
    source.indices.map_or(span, |own| if span.is_empty() { own.span } else { span.hull(own.span) })
}

impl<'a> List<'a> {
    fn stages(self) -> Stages<'a> {
        Stages { vertex: &self.draw.replay, raster: &self.draw.raster }
    }

    /// As many of an indirect packet's `sources`, from the first, as can go together.
    pub fn batch(draw: &'a ListDraw, sources: &'a [Source], operation: u64) -> Option<Self> {
        let (mut groups, mut indices) = (0, Span::EMPTY);
        let fits = |source: &&Source| {
            (groups, indices) = (groups + groups_of(draw, source), with_indices(indices, source));
            source.is_short_list() && groups <= BATCH_GROUPS && indices.len() <= BATCH_INDEX_BYTES
        };
        let count = sources.iter().take_while(fits).count();
        (count != 0).then(|| Self { draw, sources: &sources[..count], operation })
    }

    fn groups(self) -> u32 {
        self.sources.iter().map(|source| groups_of(self.draw, source)).sum()
    }

    /// It has room to spare for one vertex, by which they may have to be moved.
    fn scratch_bytes(self) -> u64 {
        let vertex = u64::from(self.draw.exports.bytes());
        let group = 12 * u64::from(self.draw.list.primitives) + u64::from(GROUP_LANES) * vertex;
        (u64::from(self.groups()) * group + vertex).next_multiple_of(vk::Buffer::ALIGNMENT)
    }

    fn room(self, all: Slice) -> Room {
        let groups = self.groups();
        let indices = 3 * groups * u32::from(self.draw.list.primitives);
        let first_vertex = (all.offset() as u32 + 4 * indices).div_ceil(self.draw.exports.bytes());
        Room { all, groups, indices, first_vertex }
    }

    /// A [`command`] for each draw, and for each workgroup the number of its own. `indices` hold those of all.
    fn commands(self, indices: Span) -> [Vec<u32>; 2] {
        let (mut commands, mut numbers) = (Vec::new(), Vec::new());
        for (number, source) in (0..).zip(self.sources) {
            let mut words = [0; command::BYTES as usize / 4];
            words[command::FIRST_GROUP as usize] = (numbers.len() as u32).wrapping_neg();
            words[command::INSTANCE_TRIANGLES as usize] = source.primitives;
            words[command::TRIANGLES as usize] = source.primitives * source.instances;
            words[command::FIRST_INDEX as usize] =
                source.indices.map_or(0, |own| (own.span.start - indices.start) as u32 / u32::from(own.bytes));
            words[command::BASES as usize..].copy_from_slice(&source.bases);
            commands.extend(words);
            numbers.extend(std::iter::repeat_n(number, groups_of(self.draw, source) as usize));
        }
        [commands, numbers]
    }

    /// Records the primitive shader, unless it stores to guest memory and `may_store` is false. It says whether it did.
    fn dispatch(self, recorder: &mut Recorder, room: Room, arenas: &Arenas, may_store: bool) -> Result<bool> {
        let (Self { draw, sources, operation }, source) = (self, &self.sources[0]);
        recorder.cx.operation = operation;
        let (mut words, mut buffers) = ([0; word::END], [DeviceBuffer::default(); Buffer::COUNT]);
        let (uses, images) = (&mut Uses::new(), &mut ImageBindings::default());
        let mut bound = draw::bind(recorder, &draw.program, arenas, (uses, images))?;
        if !may_store && uses.iter().any(|used| used.access.writes()) {
            return Ok(false);
        }
        let all_indices = sources.iter().fold(Span::EMPTY, with_indices);
        let indices = if all_indices.is_empty() { all_indices } else { recorder.cx.residency.home(all_indices) };
        recorder.make_resident(uses.guest(indices, Access::Read).buffer(room.all, Access::Overwrite))?;
        if !indices.is_empty() {
            buffers[Buffer::Vertices as usize] = DeviceBuffer::from(recorder.cx.slice(indices));
        }
        let vertices = u64::from(room.first_vertex) * u64::from(draw.exports.bytes()) - room.all.offset();
        buffers[Buffer::Exports as usize] = DeviceBuffer::from(room.all.part(vertices, room.all.len() - vertices));
        buffers[Buffer::Indices as usize] = DeviceBuffer::from(room.indices());
        words[..bound.user_data.len()].copy_from_slice(bound.user_data);
        if draw.list.indirect.is_some() {
            for (buffer, words) in [Buffer::Headers, Buffer::Primitives].into_iter().zip(self.commands(all_indices)) {
                buffers[buffer as usize] = recorder.cx.stage(bytemuck::cast_slice(&words))?.into();
            }
        }
        words[word::USER_DATA_ADDRESS..][..2].copy_from_slice(&draw.user_data_address);
        words[word::INSTANCE_TRIANGLES] = source.primitives;
        words[word::TRIANGLES] = source.primitives * source.instances;
        words[word::INDEX_OFFSET] = source.offset;
        (bound.user_data, bound.system_buffers) = (&words, &buffers);
        recorder.run_grid(&mut bound, uses, images, [room.groups, 1, 1]).map(|()| true)
    }
}

impl Room {
    fn indices(self) -> Slice {
        self.all.part(0, 4 * u64::from(self.indices))
    }

    fn call(self, uses: &mut Uses) -> Call {
        uses.buffer(self.all, Access::Read);
        Call {
            topology: Topology::Triangles,
            indices: Some((draw::Source::Host(self.indices()), 4)),
            restarts: false,
            mesh: None,
            amount: Amount::Direct { vertices: self.indices, instances: 1, offset: self.first_vertex },
        }
    }
}

struct Followers<'a, 'b, I> {
    current: List<'a>,
    rest: I,
    scratch: &'b mut Scratch,
    arenas: &'a Arenas,
}

impl<'a, I: Iterator<Item = List<'a>>> Later<'a> for Followers<'a, '_, I> {
    fn advance(&mut self) -> Option<Stages<'a>> {
        self.current = self.rest.next()?;
        Some(self.current.stages())
    }

    fn call(&mut self, recorder: &mut Recorder, uses: &mut Uses) -> Result<Option<Call>> {
        let Some((_, all)) = self.scratch.take_beside(self.current.scratch_bytes()) else { return Ok(None) };
        let room = self.current.room(all);
        Ok(self.current.dispatch(recorder, room, self.arenas, false)?.then(|| room.call(uses)))
    }
}

/// Records `first`, and as many of `rest` as can follow it. It says how many that makes.
pub(super) fn record<'a>(
    (recorder, draws, scratch): (&mut Recorder, &mut Draws, &mut Scratch),
    first: List<'a>,
    rest: impl Iterator<Item = List<'a>> + Clone,
    arenas: &'a Arenas,
) -> Result<usize> {
    let ListDraw { program, replay, raster, .. } = first.draw;
    super::rehearse(recorder, raster.pixel.iter().chain([program, replay]), arenas)?;
    let (buffer, all) = recorder.attempt(|recorder| scratch.take(&mut recorder.cx, first.scratch_bytes()))?;
    let (room, mut buffers) = (first.room(all), [DeviceBuffer::default(); Buffer::COUNT]);
    buffers[Buffer::Exports as usize] = DeviceBuffer::from(buffer);
    // The dispatch may have effects, so it is not tried again with the draw.
    recorder.attempt(|recorder| first.dispatch(recorder, room, arenas, true))?;
    recorder.attempt(|recorder| {
        let (uses, images) = (&mut Uses::new(), &mut ImageBindings::default());
        let bound = &mut draw::bind(recorder, &first.draw.replay, arenas, (uses, images))?;
        bound.system_buffers = &buffers;
        let (call, mut later) = (room.call(uses), Followers { current: first, rest: rest.clone(), scratch, arenas });
        draws.record_run(recorder, VertexWork { bound, uses, images }, (&call, first.stages()), arenas, &mut later)
    })
}
