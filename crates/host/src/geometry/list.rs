//! Short lists of triangles, which their primitive shader assembles itself.
//!
//! Each is one dispatch and one host draw, both direct. The dispatches go ahead of the open pass with no barrier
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
use shader_translate::geometry::layout::{Buffer, GROUP_LANES, word};

/// One draw. The draws of an indirect packet differ only in their source.
#[derive(Clone, Copy)]
pub(super) struct List<'a> {
    pub draw: &'a ListDraw,
    pub source: &'a Source,
    /// The number of its operation.
    pub operation: u64,
}

/// A draw's scratch memory: three indices for each thread, and then a vertex for each.
#[derive(Clone, Copy)]
struct Room {
    all: Slice,
    threads: u32,
    /// Vertices are numbered from the start of the scratch buffer, so that every draw reads them in the same way.
    first_vertex: u32,
}

impl From<Slice> for DeviceBuffer {
    fn from(slice: Slice) -> Self {
        Self { address: slice.address(), size: slice.len() as u32 }
    }
}

impl<'a> List<'a> {
    fn stages(self) -> Stages<'a> {
        Stages { vertex: &self.draw.replay, raster: &self.draw.raster }
    }

    fn threads(self) -> u32 {
        (self.source.primitives * self.source.instances).div_ceil(self.draw.group_triangles) * GROUP_LANES
    }

    /// It has room to spare for one vertex, by which they may have to be moved.
    fn scratch_bytes(self) -> u64 {
        let vertex = u64::from(self.draw.exports.bytes());
        (u64::from(self.threads()) * (12 + vertex) + vertex).next_multiple_of(vk::Buffer::ALIGNMENT)
    }

    fn room(self, all: Slice) -> Room {
        let indices_end = all.offset() as u32 + 12 * self.threads();
        Room { all, threads: self.threads(), first_vertex: indices_end.div_ceil(self.draw.exports.bytes()) }
    }

    /// Records the primitive shader, unless it stores to guest memory and `may_store` is false. It says whether it did.
    fn dispatch(self, recorder: &mut Recorder, room: Room, arenas: &Arenas, may_store: bool) -> Result<bool> {
        let Self { draw, source, operation } = self;
        recorder.cx.operation = operation;
        let (mut words, mut buffers) = ([0; word::END], [DeviceBuffer::default(); Buffer::COUNT]);
        let (uses, images) = (&mut Uses::new(), &mut ImageBindings::default());
        let mut bound = draw::bind(recorder, &draw.program, arenas, (uses, images))?;
        if !may_store && uses.iter().any(|used| used.access.writes()) {
            return Ok(false);
        }
        let indices = source.indices.map_or(Span::EMPTY, |indices| recorder.cx.residency.home(indices.span));
        recorder.make_resident(uses.guest(indices, Access::Read).buffer(room.all, Access::Overwrite))?;
        if !indices.is_empty() {
            buffers[Buffer::Vertices as usize] = DeviceBuffer::from(recorder.cx.slice(indices));
        }
        let vertices = u64::from(room.first_vertex) * u64::from(draw.exports.bytes()) - room.all.offset();
        buffers[Buffer::Exports as usize] = DeviceBuffer::from(room.all.part(vertices, room.all.len() - vertices));
        buffers[Buffer::Indices as usize] = DeviceBuffer::from(room.indices());
        words[..bound.user_data.len()].copy_from_slice(bound.user_data);
        for (word, base) in draw.bases.into_iter().zip(source.bases) {
            word.inspect(|&word| words[usize::from(word)] = base);
        }
        words[word::USER_DATA_ADDRESS..][..2].copy_from_slice(&draw.user_data_address);
        words[word::INSTANCE_TRIANGLES] = source.primitives;
        words[word::TRIANGLES] = source.primitives * source.instances;
        words[word::INDEX_OFFSET] = source.offset;
        (bound.user_data, bound.system_buffers) = (&words, &buffers);
        recorder.run_grid(&mut bound, uses, images, [room.threads / GROUP_LANES, 1, 1]).map(|()| true)
    }
}

impl Room {
    fn indices(self) -> Slice {
        self.all.part(0, 12 * u64::from(self.threads))
    }

    fn call(self, uses: &mut Uses) -> Call {
        uses.buffer(self.all, Access::Read);
        Call {
            topology: Topology::Triangles,
            indices: Some((draw::Source::Host(self.indices()), 4)),
            restarts: false,
            mesh: None,
            amount: Amount::Direct { vertices: 3 * self.threads, instances: 1, offset: self.first_vertex },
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
    let (buffer, all) = scratch.take(&mut recorder.cx, first.scratch_bytes())?;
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
