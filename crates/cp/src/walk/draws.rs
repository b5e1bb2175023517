//! Draw and streamout packets, put in the one form that the code for draws takes.

use super::Walk;
use super::opcodes::Packet;
use decode::draw::{DrawCount, DrawPacket, IndexSource};
use decode::geometry;
use decode::register_file::Internal;
use memory::GuestAddress;
use operations::draw::IndirectArguments;
use operations::{Cause, Queue};
use pm4::packet::*;
use pm4::registers::{Bank, VGT_NUM_INSTANCES};

impl Walk<'_> {
    #[inline]
    fn draw(&mut self, packet: Packet<'_>, draw: DrawPacket) -> Result<(), Cause> {
        match self.queue {
            Queue::Graphics(_) => self.drawer.draw(&mut self.cx.decoder(), &draw),
            Queue::Compute(_) => Err(packet.invalid("a compute queue cannot draw")),
        }
    }

    fn index_buffer(&self, first: u32, capacity: u32) -> Option<IndexSource> {
        Some(IndexSource { base: GuestAddress::new(self.cx.registers.internal(Internal::IndexBase)), first, capacity })
    }

    #[inline]
    pub(super) fn draw_direct(&mut self, packet: Packet<'_>) -> Result<(), Cause> {
        let body = packet.body();
        let (indices, count, initiator) = match packet.kind {
            Kind::DRAW_INDEX_AUTO => (None, DRAW_INDEX_AUTO::VERTICES.get(body), DRAW_INDEX_AUTO::INITIATOR.get(body)),
            Kind::DRAW_INDEX_OFFSET_2 => {
                use DRAW_INDEX_OFFSET_2::*;
                (self.index_buffer(FIRST.get(body), MAX_SIZE.get(body)), INDICES.get(body), INITIATOR.get(body))
            }
            Kind::DRAW_INDEX_2 => {
                use DRAW_INDEX_2::*;
                // The address goes to the register that INDEX_BASE sets.
                self.cx.registers.set_internal(Internal::IndexBase, ADDRESS.wide(body));
                (self.index_buffer(0, MAX_SIZE.get(body)), INDICES.get(body), INITIATOR.get(body))
            }
            _ => {
                use DRAW_INDEX_MULTI_INSTANCED::*;
                self.cx.registers.set_internal(Internal::IndexBase, ADDRESS.wide(body));
                self.cx.registers.set(VGT_NUM_INSTANCES, INSTANCES.get(body));
                (self.index_buffer(0, INDICES.get(body)), INDICES.get(body), INITIATOR.get(body))
            }
        };
        self.draw(packet, DrawPacket { indices, count: DrawCount::Direct(count), initiator })
    }

    #[inline(never)]
    pub(super) fn draw_indirect(&mut self, packet: Packet<'_>, indexed: bool) -> Result<(), Cause> {
        use DRAW_INDIRECT_MULTI::*;
        let body = packet.body();
        // Offset 0 is a register that no draw may write, so drivers use it for "none".
        let register = |field: Field| field.is_set(body).then(|| Bank::Sh.register(field.get(body) as u16));
        let address = GuestAddress::new(self.cx.registers.internal(Internal::DrawIndirectBase)) + OFFSET.wide(body);
        let mut arguments =
            IndirectArguments { address, stride: IndirectArguments::size(indexed), draws: 1, count: None };
        let mut draw_index = None;
        match packet.kind {
            Kind::DRAW_INDIRECT | Kind::DRAW_INDEX_INDIRECT => {}
            Kind::DRAW_INDIRECT_MULTI_SHORT | Kind::DRAW_INDEX_INDIRECT_MULTI_SHORT => {
                arguments.draws = DRAW_INDIRECT_MULTI_SHORT::COUNT.get(body);
                arguments.stride = DRAW_INDIRECT_MULTI_SHORT::STRIDE.get(body);
            }
            _ => {
                (arguments.draws, arguments.stride) = (COUNT.get(body), STRIDE.get(body));
                arguments.count = COUNT_INDIRECT_ENABLE.is_set(body).then(|| COUNT_ADDRESS.address(body));
                draw_index = register(DRAW_INDEX_REG).filter(|_| DRAW_INDEX_ENABLE.is_set(body));
            }
        }
        let (base_vertex, base_instance) = (register(BASE_VERTEX_REG), register(BASE_INSTANCE_REG));
        let capacity = self.cx.registers.internal(Internal::IndexBufferSize) as u32;
        let draw = DrawPacket {
            indices: self.index_buffer(0, capacity).filter(|_| indexed),
            count: DrawCount::Indirect { arguments, base_vertex, base_instance, draw_index },
            // It ends every form.
            initiator: body[packet.kind.body() - 1],
        };
        self.draw(packet, draw)
    }

    pub(super) fn update_streamout(&mut self, packet: Packet<'_>) -> Result<(), Cause> {
        geometry::buffer_update(&mut self.cx.decoder(), std::array::from_fn(|n| packet.body()[n]))
    }
}
