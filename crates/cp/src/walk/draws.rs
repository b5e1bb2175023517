//! Draw and streamout packets, put in the one form that the code for draws takes.

use super::Walk;
use super::opcodes::Packet;
use decode::draw::{DrawCount, DrawPacket, IndexSource, IndirectDraw};
use decode::register_file::Internal;
use decode::{geometry, statistics};
use memory::GuestAddress;
use operations::draw::IndirectArguments;
use operations::{Cause, Queue};
use pm4::packet::*;
use pm4::registers::{Bank, Register, VGT_INDEX_TYPE, VGT_NUM_INSTANCES};

/// What stands in VGT_NUM_INSTANCES for the number that an indirect draw took from memory.
const LEFT_BY_INDIRECT_DRAW: u32 = 0xffff_fffe;

/// The SH register that a field names. Offset 0 is one that no draw may write, so drivers use it for "none".
fn sh_register(field: Field, body: &[u32]) -> Option<Register> {
    field.is_set(body).then(|| Bank::Sh.register(field.get(body) as u16))
}

impl Walk<'_> {
    #[inline]
    fn draw(&mut self, packet: Packet<'_>, draw: DrawPacket) -> Result<(), Cause> {
        if let Queue::Compute(_) = self.queue {
            return Err(packet.invalid("a compute queue cannot draw"));
        }
        self.drawer.draw(&mut self.cx.decoder(), &draw)?;
        // A packet that read too early is prepared again, and must count once.
        if self.cx.registers.counts_statistics() && self.cx.reads.unsettled.is_none() {
            statistics::count_draw(&mut self.cx.decoder(), &draw)?;
        }
        Ok(())
    }

    pub(super) fn load_index_buffer(&mut self, body: &[u32]) -> Result<(), Cause> {
        use INDEX_ATTRIBUTES_INDIRECT::*;
        let table = match FROM_BASE.is_set(body) {
            true => self.cx.registers.internal(Internal::DrawIndirectBase).wrapping_add(body[1].into()),
            false => ADDRESS.wide(body) & !15,
        };
        let [low, high, indices, kind] =
            self.cx.decoder().read_array(GuestAddress::new(table) + 16 * ENTRY.wide(body))?;
        self.cx.registers.set_internal(Internal::IndexBase, GuestAddress::from_words(low, high).get());
        self.cx.registers.set_internal(Internal::IndexBufferSize, indices.into());
        self.cx.registers.set(VGT_INDEX_TYPE, kind);
        Ok(())
    }

    /// An indirect draw leaves its number of instances in the register. That is read only if a direct draw needs it.
    fn leave_instances(&mut self, arguments: IndirectArguments) {
        let registers = &mut *self.cx.registers;
        registers.set(VGT_NUM_INSTANCES, LEFT_BY_INDIRECT_DRAW);
        registers.set_internal(Internal::LastArguments, arguments.address.get());
        registers.set_internal(Internal::LastDraws, u64::from(arguments.draws) << 32 | u64::from(arguments.stride));
        registers.set_internal(Internal::LastCount, arguments.count.map_or(0, GuestAddress::get));
    }

    #[cold]
    fn load_instances(&mut self) -> Result<(), Cause> {
        let [address, shape, count] = [Internal::LastArguments, Internal::LastDraws, Internal::LastCount]
            .map(|state| self.cx.registers.internal(state));
        let mut cx = self.cx.decoder();
        let [count] = if count == 0 { [u32::MAX] } else { cx.read_array(GuestAddress::new(count))? };
        let instances = match (shape >> 32).min(count.into()).checked_sub(1) {
            Some(last) => cx.read_array::<1>(GuestAddress::new(address) + last * u64::from(shape as u32) + 4)?[0],
            None => 1,
        };
        cx.registers.set(VGT_NUM_INSTANCES, instances);
        Ok(())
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
        if self.cx.registers.get(VGT_NUM_INSTANCES) == LEFT_BY_INDIRECT_DRAW {
            self.load_instances()?;
        }
        self.draw(packet, DrawPacket { indices, count: DrawCount::Direct(count), initiator })
    }

    #[inline(never)]
    pub(super) fn draw_indirect(&mut self, packet: Packet<'_>, indexed: bool) -> Result<(), Cause> {
        use DRAW_INDIRECT_MULTI::*;
        let body = packet.body();
        let register = |field| sh_register(field, body);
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
        let start_index = match packet.kind {
            // AMD's drivers set the higher of this field's two bits, and the PS5's library the lower.
            Kind::DRAW_INDEX_INDIRECT if DRAW_INDEX_INDIRECT::START_INDEX_ENABLE.is_set(body) => {
                register(DRAW_INDEX_INDIRECT::START_INDEX_REG)
            }
            Kind::DRAW_INDEX_INDIRECT_MULTI if DRAW_INDEX_INDIRECT_MULTI::START_INDEX_ENABLE.is_set(body) => {
                register(DRAW_INDEX_INDIRECT_MULTI::START_INDEX_REG)
            }
            _ => None,
        };
        let (base_vertex, base_instance) = (register(BASE_VERTEX_REG), register(BASE_INSTANCE_REG));
        let capacity = self.cx.registers.internal(Internal::IndexBufferSize) as u32;
        let draw = DrawPacket {
            indices: if indexed { self.index_buffer(0, capacity) } else { None },
            count: DrawCount::Indirect(IndirectDraw { arguments, base_vertex, base_instance, draw_index, start_index }),
            // It ends every form.
            initiator: body[packet.kind.body() - 1],
        };
        self.draw(packet, draw)?;
        if arguments.draws != 0 {
            self.leave_instances(arguments);
        }
        Ok(())
    }

    /// Each grid is a draw of one point for each workgroup.
    pub(super) fn draw_meshes(&mut self, packet: Packet<'_>) -> Result<(), Cause> {
        use DISPATCH_MESH_INDIRECT_MULTI::*;
        let body = packet.body();
        let arguments = IndirectArguments {
            address: GuestAddress::new(self.cx.registers.internal(Internal::DrawIndirectBase)) + OFFSET.wide(body),
            stride: STRIDE.get(body),
            draws: COUNT.get(body),
            count: COUNT_INDIRECT_ENABLE.is_set(body).then(|| COUNT_ADDRESS.address(body)),
        };
        let grids = arguments.read::<3, _>(3, |address, words| self.cx.decoder().load(address, words))?;
        for (number, grid) in (0..).zip(grids) {
            if let Some(first) = sh_register(GRID_REG, body) {
                (0..3).for_each(|axis| self.cx.registers.set(first.at(axis), grid[axis]));
            }
            if let Some(register) = sh_register(DRAW_INDEX_REG, body).filter(|_| DRAW_INDEX_ENABLE.is_set(body)) {
                self.cx.registers.set(register, number);
            }
            self.cx.registers.set(VGT_NUM_INSTANCES, 1);
            let count = DrawCount::Direct(grid.into_iter().fold(1, u32::saturating_mul));
            self.draw(packet, DrawPacket { indices: None, count, initiator: INITIATOR.get(body) })?;
        }
        Ok(())
    }

    pub(super) fn update_streamout(&mut self, packet: Packet<'_>) -> Result<(), Cause> {
        geometry::buffer_update(&mut self.cx.decoder(), std::array::from_fn(|n| packet.body()[n]))
    }
}
