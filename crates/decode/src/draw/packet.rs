//! What a draw packet asks for.

use crate::decoder::Decoder;
use crate::register_file::RegisterFile;
use memory::GuestAddress;
use operations::Cause;
use operations::draw::{Count, IndirectArguments};
use pm4::registers::*;
use shader_translate::stage::IndirectWords;

/// The parameters of any draw packet, with its base addresses applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DrawPacket {
    /// The indices, unless they are counted from zero.
    pub indices: Option<IndexSource>,
    /// How much is drawn.
    pub count: DrawCount,
    /// The value for VGT_DRAW_INITIATOR.
    pub initiator: u32,
}

/// Where a draw's indices are. VGT_INDEX_TYPE gives their size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IndexSource {
    /// The index buffer.
    pub base: GuestAddress,
    /// How many indices are skipped.
    pub first: u32,
    /// How many the buffer holds after those. Any more read as zero.
    pub capacity: u32,
}

/// How much a draw packet draws.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DrawCount {
    /// So many vertices, VGT_NUM_INSTANCES times.
    Direct(u32),
    /// What memory says.
    Indirect(IndirectDraw),
}

/// Arguments in memory, and the registers that are told of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IndirectDraw {
    /// Where the arguments are.
    pub arguments: IndirectArguments,
    /// The register that takes each draw's base vertex.
    pub base_vertex: Option<Register>,
    /// The register that takes its first instance.
    pub base_instance: Option<Register>,
    /// The register that takes its place among the draws.
    pub draw_index: Option<Register>,
    /// The register that takes its first index.
    pub start_index: Option<Register>,
}

impl DrawPacket {
    /// How much the packet draws, unless that is nothing.
    #[inline]
    pub(crate) fn amount(&self, registers: &RegisterFile) -> Option<Count> {
        match self.count {
            DrawCount::Indirect(IndirectDraw { arguments, .. }) => {
                (arguments.draws != 0).then_some(Count::Indirect(arguments))
            }
            DrawCount::Direct(mut vertices) => {
                if VGT_DRAW_INITIATOR::USE_OPAQUE.is_set(self.initiator) {
                    let filled = registers.get(VGT_STRMOUT_DRAW_OPAQUE_BUFFER_FILLED_SIZE);
                    let size = filled.saturating_sub(registers.get(VGT_STRMOUT_DRAW_OPAQUE_OFFSET));
                    vertices =
                        size.checked_div(registers.field(VGT_STRMOUT_DRAW_OPAQUE_VERTEX_STRIDE::VERTEX_STRIDE))?;
                }
                // The hardware takes 0 instances for 1.
                let instances = registers.get(VGT_NUM_INSTANCES).max(1);
                (vertices != 0).then_some(Count::Direct { vertices, instances })
            }
        }
    }

    /// The words that an indirect draw overwrites, of the user data that starts at `first`.
    #[inline]
    pub(crate) fn indirect_words(&self, first: Register) -> Option<IndirectWords> {
        let DrawCount::Indirect(indirect) = self.count else { return None };
        let word = |register: Option<Register>| {
            register?.index().checked_sub(first.index()).filter(|&word| word < 32).map(|word| word as u8)
        };
        Some(IndirectWords {
            base_vertex: word(indirect.base_vertex),
            base_instance: word(indirect.base_instance),
            draw_index: word(indirect.draw_index),
        })
    }

    /// Gives `each` the direct draws that the packet stands for, with the registers set as the hardware sets them.
    ///
    /// It reads the arguments, and so waits for whatever writes them.
    #[cold]
    pub(crate) fn unroll(
        &self,
        cx: &mut Decoder<'_>,
        mut each: impl FnMut(&mut Decoder<'_>, &Self) -> Result<(), Cause>,
    ) -> Result<(), Cause> {
        let DrawCount::Indirect(indirect) = self.count else { return each(cx, self) };
        let size = IndirectArguments::size(self.indices.is_some()) as usize / 4;
        let draws = indirect.arguments.read::<5, _>(size, |address, words| cx.load(address, words))?;
        for (number, words) in (0..).zip(draws) {
            let [vertices, instances, first, ..] = words;
            let told = [
                (indirect.base_vertex, words[size - 2]),
                (indirect.base_instance, words[size - 1]),
                (indirect.draw_index, number),
                (indirect.start_index, first),
                (Some(VGT_NUM_INSTANCES), instances),
            ];
            for (register, value) in told {
                register.inspect(|&register| cx.registers.set(register, value));
            }
            let skip =
                |source: IndexSource| IndexSource { first, capacity: source.capacity.saturating_sub(first), ..source };
            if instances != 0 {
                each(cx, &Self { indices: self.indices.map(skip), count: DrawCount::Direct(vertices), ..*self })?;
            }
        }
        Ok(())
    }
}
