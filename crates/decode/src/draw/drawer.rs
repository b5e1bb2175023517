//! Prepares draw packets, keeping what the last one decoded.

use shader_translate::stage::{Expansion, VertexOutputs, Widening};
use shader_translate::trace::ArenaRange;

use crate::arena::push;
use crate::decoder::Decoder;
use crate::draw::adjustments::Adjustments;
use crate::draw::assembly::Assembly;
use crate::draw::dirty::Dirty;
use crate::draw::handover::Handover;
use crate::draw::indices::IndexState;
use crate::draw::packet::{DrawCount, DrawPacket, IndirectDraw};
use crate::draw::pass::Pass;
use crate::draw::programs::{KnownPrograms, PixelProgram, VertexProgram};
use crate::draw::targets::{Bound, Usage};
use crate::draw::{blend, dynamic, fixed, interface, passes, scissors, special, stencil, viewports};
use crate::geometry::direct;
use crate::geometry::list::Lists;
use memory::GuestAddress;
use operations::draw::{Count, Draw, IndirectArguments, MOST_VERTICES, Query, Raster, Shader, Shape, Vertices};
use operations::{Cause, Operation, Writer, WrittenSpan};
use pm4::registers::*;
use pm4::support::refusals;

/// The decoded state of one queue's draws. It is a cache: with every group dirty, none of it is used.
#[derive(Default)]
pub struct Drawer {
    /// The groups that have changed and that no draw has needed yet.
    dirty: Dirty,
    assembly: Option<Assembly>,
    indices: IndexState,
    bound: Bound,
    usage: Usage,
    widening: Widening,
    adjustments: Adjustments,
    pixel: Option<PixelProgram>,
    outputs: VertexOutputs,
    vertex: Option<VertexProgram>,
    lists: Lists,
    raster: Raster,
    known: KnownPrograms,
}

impl Drawer {
    /// Prepares a draw packet.
    pub fn draw(&mut self, cx: &mut Decoder<'_>, packet: &DrawPacket) -> Result<(), Cause> {
        let Some(count) = packet.amount(cx.registers) else { return Ok(()) };
        // No host tells a vertex shader its draw's first index.
        if let DrawCount::Indirect(IndirectDraw { start_index: Some(_), .. }) = packet.count {
            return self.draw_unrolled(cx, packet);
        }
        self.dirty |= cx.registers.take_dirty();
        if self.dirty.intersects(Dirty::ASSEMBLY | Dirty::SURFACES) {
            self.update_assembly(cx)?;
        }
        let Some(assembly) = self.assembly else { return Ok(()) };
        if assembly.has_passes {
            return self.draw_in_parts(cx, packet);
        } else if assembly.is_special {
            return special::prepare(cx, &mut self.bound, assembly.color_mode);
        } else if assembly.may_move_depth && special::move_depth(cx, &mut self.bound)? {
            return Ok(());
        }
        if (!self.dirty.is_empty() || cx.is_observed())
            && let Err(cause) = self.update_raster(cx, &assembly)
        {
            return self.draw_in_turns(cx, packet, assembly.shape, cause);
        }

        let vertices = self.indices.vertices(packet, count);
        check(cx, &vertices)?;
        if self.lists.are_likely()
            && direct::prepare_as_last(
                cx,
                &mut self.lists,
                &Handover::new(&assembly, packet, vertices, &self.outputs, self.raster),
            )?
        {
            return Ok(());
        }
        let mut for_host = vertices;
        if assembly.plain
            && self.outputs.corners == 0
            && let Some((topology, expansion)) = assembly.for_host(&mut for_host)
            && let Some(vertex) = self.vertex_shader(cx, packet, (assembly.shape, expansion), &for_host)?
        {
            cx.push(Operation::Draw(Draw { topology, vertices: for_host, vertex, mesh: None, raster: self.raster }));
            // Where a shader stands in for the bounds test, it sees what earlier draws wrote, and not earlier primitives.
            if self.usage.depth_bounds && self.usage.writes_depth && expansion == Expansion::None {
                passes::one_by_one(cx)?;
            }
            return Ok(());
        }
        let draw = Handover::new(&assembly, packet, vertices, &self.outputs, self.raster);
        direct::prepare(cx, (&mut self.known, &mut self.lists), &draw)
    }

    #[cold]
    fn draw_unrolled(&mut self, cx: &mut Decoder<'_>, packet: &DrawPacket) -> Result<(), Cause> {
        packet.unroll(cx, |cx, direct| self.draw(cx, direct))
    }

    /// Draws each piece that the clip rectangles leave, or else each face.
    #[cold]
    fn draw_in_parts(&mut self, cx: &mut Decoder<'_>, packet: &DrawPacket) -> Result<(), Cause> {
        use DB_DEPTH_CONTROL::*;
        if scissors::is_pieced(cx.registers) {
            return self.draw_passes(cx, packet, &passes::for_pieces(cx.registers));
        }
        let first = cx.operations().len();
        self.draw_passes(cx, packet, &passes::for_faces(cx.registers))?;
        // The nearest depth wins in any order.
        let keeps_nearest = matches!(cx.registers.field(ZFUNC), 1 | 3 | 4 | 6) && self.usage.writes_depth;
        if !keeps_nearest || self.usage.writes_stencil || self.usage.colors().next().is_some() {
            passes::take_turns(cx, first)?;
        }
        Ok(())
    }

    /// Draws with a blend or a stencil test that takes several passes. If it has none, `cause` stands.
    #[cold]
    fn draw_in_turns(
        &mut self,
        cx: &mut Decoder<'_>,
        packet: &DrawPacket,
        shape: Shape,
        cause: Cause,
    ) -> Result<(), Cause> {
        self.dirty = Dirty::ALL;
        let blends = self.usage.colors().filter_map(|(slot, color)| Some((slot, color.blend?)));
        let passes = match blend::passes(cx.registers, blends) {
            None if self.usage.writes_stencil => stencil::passes(cx.registers, shape == Shape::Triangle),
            passes => passes,
        };
        let Some(passes) = passes.filter(|_| !cx.registers.counts_statistics()) else { return Err(cause) };
        packet.unroll(cx, |cx, direct| {
            let first = cx.operations().len();
            self.draw_passes(cx, direct, &passes)?;
            if !passes::pixels_store(cx, first) && passes::take_turns(cx, first)? { Ok(()) } else { Err(cause.clone()) }
        })
    }

    fn draw_passes(&mut self, cx: &mut Decoder<'_>, packet: &DrawPacket, passes: &[Pass]) -> Result<(), Cause> {
        let first = cx.operations().len();
        for pass in passes {
            if cx.operations()[first..].last().is_some_and(|earlier| passes::stores_early(earlier, cx.arenas)) {
                return Err(Cause::unsupported("storing from the vertex programs of a draw that takes several passes"));
            }
            let restore = pass.apply(cx.registers);
            let drawn = self.draw(cx, packet);
            restore.apply(cx.registers);
            drawn?;
        }
        Ok(())
    }

    /// Prepares the event ZPASS_DONE.
    pub fn sample_counts(cx: &mut Decoder<'_>, address: GuestAddress) -> Result<(), Cause> {
        let (address, backends) = (GuestAddress::new(address.get() & !7), cx.guest.render_backends);
        let Some(last) = backends.checked_sub(1) else { return Ok(()) };
        let (all, packet) = (cx.mapped(address, 16 * u64::from(last) + 8)?, cx.output.packet.place);
        let counter = |backend| WrittenSpan { span: (address + 16 * backend).span(8), packet, writer: Writer::Packet };
        cx.output.writes.extend((0..u64::from(backends)).map(counter));
        cx.output.packet.writes.push((all, crate::Value::Counters { first: address }));
        cx.push(Operation::Query(Query::Samples { address, backends }));
        Ok(())
    }

    fn update_assembly(&mut self, cx: &mut Decoder<'_>) -> Result<(), Cause> {
        if self.dirty.contains(Dirty::SURFACES) {
            self.bound = Bound::default();
            self.dirty |= Dirty::USAGE;
        }
        if self.dirty.contains(Dirty::ASSEMBLY) {
            self.indices = IndexState::decode(cx.registers, cx.guest.family())?;
            let assembly = Assembly::decode(cx.registers, cx.guest.family())?;
            if std::mem::replace(&mut self.assembly, assembly) != assembly {
                self.dirty = Dirty::ALL;
            }
        }
        self.dirty -= Dirty::ASSEMBLY | Dirty::SURFACES;
        Ok(())
    }

    /// Each group is decoded after those that it depends on.
    fn update_raster(&mut self, cx: &mut Decoder<'_>, assembly: &Assembly) -> Result<(), Cause> {
        let mut dirty = std::mem::take(&mut self.dirty);
        if dirty.contains(Dirty::REFUSALS) {
            cx.registers.refuse(refusals::DRAW, 0)?;
            if cx.guest.family() == Family::Rdna {
                cx.registers.refuse(refusals::RDNA_DRAW, 0)?;
            }
        }
        if dirty.contains(Dirty::USAGE) {
            let old = std::mem::take(&mut self.usage);
            let (usage, targets) = self.bound.attach(cx, assembly)?;
            self.raster.targets = targets;
            if (usage.colors, usage.samples) != (old.colors, old.samples) {
                dirty |= Dirty::FIXED;
            }
            if usage.for_pixel_program() != old.for_pixel_program() {
                dirty |= Dirty::PIXEL_PROGRAM;
            }
            if usage.last_layer != old.last_layer {
                dirty |= Dirty::VERTEX_PROGRAM;
            }
            if (usage.size, usage.clears_depth) != (old.size, old.clears_depth) {
                dirty |= Dirty::VIEWPORTS;
            }
            self.usage = usage;
            dirty |= Dirty::DYNAMIC;
        }
        let all_viewports = &mut cx.arenas.draws.viewports;
        if dirty.contains(Dirty::VIEWPORTS) {
            let start = all_viewports.len() as u32;
            let widening = viewports::decode(cx.registers, assembly, &self.usage, all_viewports)?;
            self.raster.viewports = ArenaRange { start, end: all_viewports.len() as u32 };
            if std::mem::replace(&mut self.widening, widening) != widening {
                dirty |= Dirty::VERTEX_PROGRAM;
            }
        }
        if dirty.intersects(Dirty::VIEWPORTS | Dirty::DYNAMIC | Dirty::FIXED) {
            let adjustments =
                Adjustments::decode(cx.registers, assembly, &self.usage, self.raster.viewports.of(all_viewports))?;
            if std::mem::replace(&mut self.adjustments, adjustments) != adjustments {
                dirty |= Dirty::PIXEL_PROGRAM | Dirty::FIXED;
            }
        }
        if dirty.contains(Dirty::PIXEL_DATA) && self.pixel.as_ref().is_some_and(|pixel| !pixel.serves(cx)) {
            dirty |= Dirty::PIXEL_PROGRAM;
        }
        if dirty.contains(Dirty::PIXEL_PROGRAM) {
            self.pixel = PixelProgram::find(cx, &mut self.known, assembly, &self.usage, &self.adjustments)?;
            dirty |= Dirty::PIXEL_DATA;
        }
        if dirty.contains(Dirty::PIXEL_DATA) || cx.is_observed() {
            self.raster.pixel = self.pixel.as_mut().map_or(Ok(None), |pixel| pixel.trace(cx))?;
        }
        if dirty.intersects(Dirty::PIXEL_PROGRAM | Dirty::VERTEX_PROGRAM) {
            let varyings = self.pixel.as_ref().map(|pixel| pixel.varyings).unwrap_or_default();
            self.outputs = interface::vertex_outputs(cx.registers, assembly, &self.usage, self.widening, varyings);
            (self.vertex, self.lists) = (None, Lists::default());
        }
        let arenas = &mut cx.arenas.draws;
        if dirty.intersects(Dirty::FIXED | Dirty::VIEWPORTS) {
            let fixed = fixed::decode(cx.registers, assembly, &self.usage, &self.adjustments)?;
            if arenas.fixed.get(self.raster.fixed as usize) != Some(&fixed) {
                self.raster.fixed = push(&mut arenas.fixed, fixed);
            }
        }
        if dirty.contains(Dirty::DYNAMIC) {
            self.raster.dynamic = push(&mut arenas.dynamic, dynamic::decode(cx.registers, assembly, &self.usage)?);
        }
        Ok(())
    }

    #[inline]
    fn vertex_shader(
        &mut self,
        cx: &mut Decoder<'_>,
        packet: &DrawPacket,
        form: (Shape, Expansion),
        vertices: &Vertices,
    ) -> Result<Option<Shader>, Cause> {
        if !self.vertex.as_ref().is_some_and(|vertex| vertex.serves(cx, packet, form.1)) {
            self.vertex = VertexProgram::find(cx, packet, form, self.outputs);
        }
        match &mut self.vertex {
            Some(vertex) => vertex.trace(cx, &mut self.known, vertices),
            None => Ok(None),
        }
    }
}

#[inline]
fn check(cx: &Decoder<'_>, vertices: &Vertices) -> Result<(), Cause> {
    match vertices.count {
        Count::Direct { vertices, instances } if u64::from(vertices) * u64::from(instances) > MOST_VERTICES => {
            Err(Cause::limit("the number of vertices in a draw", MOST_VERTICES))
        }
        Count::Direct { .. } => Ok(()),
        // With a count in memory, the draws past it need not exist.
        Count::Indirect(IndirectArguments { count: Some(count), .. }) => Ok(cx.memory.require_mapped(count.span(4))?),
        Count::Indirect(arguments) => Ok(cx.memory.require_mapped(arguments.span(vertices.indices.is_some()))?),
    }
}
