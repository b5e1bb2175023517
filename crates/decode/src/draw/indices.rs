//! How a draw numbers its vertices.

use crate::draw::packet::DrawPacket;
use crate::register_file::RegisterFile;
use memory::Span;
use operations::Cause;
use operations::draw::{Count, Indices, Vertices};
use pm4::registers::*;

/// The registers that shape every index.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct IndexState {
    bytes: u8,
    restart: Option<u32>,
    offset: u32,
}

impl IndexState {
    pub fn decode(registers: &RegisterFile, family: Family) -> Result<Self, Cause> {
        let (control, offset, least, greatest) = match family {
            Family::Gcn => (VGT_MULTI_PRIM_IB_RESET_EN, VGT_INDX_OFFSET, VGT_MIN_VTX_INDX, VGT_MAX_VTX_INDX),
            Family::Rdna => (GE_MULTI_PRIM_IB_RESET_EN, GE_INDX_OFFSET, GE_MIN_VTX_INDX, GE_MAX_VTX_INDX),
        };
        if registers.get(least) != 0 || (1..0xff_ffff).contains(&registers.get(greatest)) {
            return Err(Cause::unsupported(format!("clamping indices with {least} and {greatest}")));
        }
        let bytes = [2, 4, 1, 1][registers.field(VGT_INDEX_TYPE::INDEX_TYPE) as usize];
        let all_ones = u32::MAX >> (32 - 8 * bytes);
        let control = registers.get(control);
        let mut restart = registers.get(VGT_MULTI_PRIM_IB_RESET_INDX);
        // GCN always compares all 32 bits.
        if family == Family::Rdna && !GE_MULTI_PRIM_IB_RESET_EN::MATCH_ALL_BITS.is_set(control) {
            restart &= all_ones;
        }
        let restarts = GE_MULTI_PRIM_IB_RESET_EN::RESET_EN.is_set(control) && restart <= all_ones;
        Ok(Self { bytes, restart: restarts.then_some(restart), offset: registers.get(offset) })
    }

    /// The vertices that a packet draws.
    #[inline]
    pub fn vertices(&self, packet: &DrawPacket, count: Count) -> Vertices {
        let indices = packet.indices.map(|source| {
            let bytes = u64::from(self.bytes);
            let used = match count {
                Count::Direct { vertices, .. } => source.capacity.min(vertices),
                Count::Indirect(_) => source.capacity,
            };
            // The hardware drops the address bits below the index's size.
            let start = (source.base.get() & !(bytes - 1)) + u64::from(source.first) * bytes;
            Indices { span: Span::new(start, u64::from(used) * bytes), bytes: self.bytes, restart: self.restart }
        });
        Vertices { indices, offset: self.offset, count }
    }
}
