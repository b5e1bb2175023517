//! Building streams of packets.

use super::*;
use crate::compare::Compare;
use crate::guest::Generation;
use crate::registers::{self, COMPUTE_DISPATCH_INITIATOR, Family, Register};

/// The selector of memory in WRITE_DATA and COPY_DATA.
const TO_MEMORY: u64 = 5;
/// BOTTOM_OF_PIPE_TS, and the index of events that carry a label.
const END_OF_PIPE: (u64, u64) = (0x28, 5);

/// A stream of packets, built from the table that decodes them.
///
/// The named methods write the common packets as a driver for the generation would.
/// [`packet`](Self::packet) writes any other.
///
/// ```
/// use pm4::{Generation, packet::Stream};
///
/// let mut stream = Stream::new(Generation::Ps5);
/// stream.fill(0x10_0000, 7, 1024).label(0x10_2000, 1);
/// assert_eq!(stream.words()[0] >> 30, 3, "it starts with a packet of type 3");
/// ```
#[derive(Clone, Debug)]
pub struct Stream {
    generation: Generation,
    words: Vec<u32>,
    last_header: usize,
}

impl Stream {
    /// An empty stream.
    pub fn new(generation: Generation) -> Self {
        Self { generation, words: Vec::new(), last_header: 0 }
    }

    /// The stream so far.
    pub fn words(&self) -> &[u32] {
        &self.words
    }

    /// The same, as it lies in memory.
    pub fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(&self.words)
    }

    /// Empties it.
    pub fn clear(&mut self) -> &mut Self {
        self.words.clear();
        self.last_header = 0;
        self
    }

    /// Appends dwords as they are.
    pub fn raw(&mut self, words: &[u32]) -> &mut Self {
        self.words.extend_from_slice(words);
        self
    }

    /// Appends a packet with these fields, zeros in the rest, and then `data`.
    ///
    /// # Panics
    /// If the body is longer than a header can say.
    pub fn packet(&mut self, kind: Kind, fields: &[(Field, u64)], data: &[u32]) -> &mut Self {
        let mut body = vec![0; fields.iter().map(|(field, _)| field.end()).fold(kind.body(), usize::max)];
        fields.iter().for_each(|&(field, value)| field.put(&mut body, value));
        body.extend_from_slice(data);
        assert!(body.len() <= Header::MAX_BODY, "a packet's body has at most {} dwords", Header::MAX_BODY);
        self.last_header = self.words.len();
        self.raw(&[Header::new(kind.opcode(), body.len()).0]).raw(&body)
    }

    /// A NOP with this body, and with `code` in bits 2 to 7 of its header.
    ///
    /// # Panics
    /// If the code has more than six bits, or the body is empty or longer than a NOP's can be.
    pub fn nop(&mut self, code: u8, body: &[u32]) -> &mut Self {
        assert!(code < 64 && (1..Header::MAX_BODY).contains(&body.len()), "no NOP has this code and length");
        self.packet(Kind::NOP, &[(NOP::MARKER, body[0].into())], &body[1..]);
        self.words[self.last_header] |= u32::from(code) << 2;
        self
    }

    /// Marks the last packet as one that [`predicate`](Self::predicate) can skip.
    pub fn predicated(&mut self) -> &mut Self {
        if let Some(header) = self.words.get_mut(self.last_header) {
            *header |= 1;
        }
        self
    }

    /// Sets `first` and the registers after it.
    ///
    /// # Panics
    /// If it is in no bank that a packet can set.
    pub fn set(&mut self, first: Register, values: &[u32]) -> &mut Self {
        let (kind, offset) = in_bank(first, Kind::sets_registers);
        self.packet(kind, &[(SET_SH_REG::OFFSET, offset)], values)
    }

    /// Loads `count` registers, from `first` on, from memory.
    ///
    /// # Panics
    /// If `first` is not a context, SH or uconfig register.
    pub fn load(&mut self, first: Register, count: u32, address: u64) -> &mut Self {
        use LOAD_SH_REG_INDEX::*;
        let (kind, offset) = in_bank(first, |kind| kind.fields().contains(&LIST));
        self.packet(kind, &[(ADDRESS, address), (OFFSET, offset), (COUNT, count.into())], &[])
    }

    /// WRITE_DATA to memory.
    pub fn write(&mut self, address: u64, words: &[u32]) -> &mut Self {
        use WRITE_DATA::*;
        self.packet(Kind::WRITE_DATA, &[(DST_SEL, TO_MEMORY), (WR_CONFIRM, 1), (ADDRESS, address)], words)
    }

    /// DMA_DATA from memory to memory.
    pub fn copy(&mut self, to: u64, from: u64, bytes: u32) -> &mut Self {
        use DMA_DATA::*;
        self.packet(Kind::DMA_DATA, &[(SOURCE, from), (DESTINATION, to), (BYTES, bytes.into())], &[])
    }

    /// DMA_DATA that repeats a dword.
    pub fn fill(&mut self, to: u64, value: u32, bytes: u32) -> &mut Self {
        use DMA_DATA::*;
        let fields = [(SRC_SEL, 2), (SOURCE, value.into()), (DESTINATION, to), (BYTES, bytes.into())];
        self.packet(Kind::DMA_DATA, &fields, &[])
    }

    /// Stores a dword once all earlier work has finished.
    pub fn label(&mut self, address: u64, value: u32) -> &mut Self {
        self.release(address, 1, value.into(), 0)
    }

    /// Stores the 64-bit clock once all earlier work has finished.
    pub fn timestamp(&mut self, address: u64) -> &mut Self {
        self.release(address, 3, 0, 0)
    }

    /// Stores a qword and then interrupts, once all earlier work has finished.
    pub fn interrupt(&mut self, address: u64, value: u64) -> &mut Self {
        self.release(address, 2, value, 2)
    }

    fn release(&mut self, address: u64, data_sel: u64, data: u64, int_sel: u64) -> &mut Self {
        let (event, index) = END_OF_PIPE;
        let values = [event, index, address, data_sel, data, int_sel, 0];
        let with_values = |fields: &[Field]| fields.iter().copied().zip(values).collect::<Vec<_>>();
        match self.generation.family() {
            Family::Gcn => {
                use EVENT_WRITE_EOP::*;
                self.packet(Kind::EVENT_WRITE_EOP, &with_values(&[EVENT, INDEX, ADDRESS, DATA_SEL, DATA, INT_SEL]), &[])
            }
            Family::Rdna => {
                use RELEASE_MEM::*;
                let fields = with_values(&[EVENT, INDEX, ADDRESS, DATA_SEL, DATA, INT_SEL, CONTEXT_ID]);
                self.packet(Kind::RELEASE_MEM, &fields, &[])
            }
        }
    }

    /// Holds the queue until the dword at `address` compares so with `reference`.
    pub fn wait(&mut self, address: u64, compare: Compare, reference: u32) -> &mut Self {
        use WAIT_REG_MEM::*;
        let test = [(FUNCTION, compare as u64), (REFERENCE, reference.into()), (MASK, u32::MAX.into())];
        self.packet(Kind::WAIT_REG_MEM, &[&test[..], &[(MEMORY, 1), (ADDRESS, address), (INTERVAL, 4)]].concat(), &[])
    }

    /// Runs the buffer at `address`, and comes back.
    pub fn call(&mut self, address: u64, dwords: u32) -> &mut Self {
        self.jump(address, dwords, false)
    }

    /// Goes on in the buffer at `address`, in place of the rest of this one.
    pub fn chain(&mut self, address: u64, dwords: u32) -> &mut Self {
        self.jump(address, dwords, true)
    }

    fn jump(&mut self, address: u64, dwords: u32, chain: bool) -> &mut Self {
        use INDIRECT_BUFFER::*;
        let fields = [(ADDRESS, address), (DWORDS, dwords.into()), (CHAIN, chain.into()), (VALID, 1)];
        self.packet(Kind::INDIRECT_BUFFER, &fields, &[])
    }

    /// Appends `then`, to run only if the dword at `address` is not zero.
    pub fn only_if(&mut self, address: u64, then: &Self) -> &mut Self {
        use COND_EXEC::*;
        self.packet(Kind::COND_EXEC, &[(ADDRESS, address), (DWORDS, then.words.len() as u64)], &[]).raw(&then.words)
    }

    /// From here on, predicated packets run only if the qword at `address` is not zero. `None` lets them all run.
    pub fn predicate(&mut self, address: Option<u64>) -> &mut Self {
        let (kind, [visible, operation, at]) = match self.generation.family() {
            Family::Gcn => {
                use SET_PREDICATION_GFX7::*;
                (Kind::SET_PREDICATION_GFX7, [DRAW_IF_VISIBLE, OPERATION, ADDRESS])
            }
            Family::Rdna => {
                use SET_PREDICATION::*;
                (Kind::SET_PREDICATION, [DRAW_IF_VISIBLE, OPERATION, ADDRESS])
            }
        };
        match address {
            Some(address) => self.packet(kind, &[(visible, 1), (operation, 3), (at, address)], &[]),
            None => self.packet(kind, &[], &[]),
        }
    }

    /// Binds the wave64 compute program at `address`, a multiple of 256, with its user data.
    ///
    /// The program has every VGPR and no LDS. It finds the three ids of its group after the user
    /// data, and those of its thread in v0 to v2.
    pub fn compute_program(&mut self, address: u64, group_size: [u32; 3], user_data: &[u32]) -> &mut Self {
        use registers::{COMPUTE_PGM_RSRC1 as RSRC1, COMPUTE_PGM_RSRC2 as RSRC2};
        let first = RSRC1::VGPRS.mask() | RSRC1::SGPRS.of(12) | RSRC1::FLOAT_MODE.of(0xc0) | RSRC1::DX10_CLAMP.mask();
        let group_ids = RSRC2::TGID_X_EN.mask() | RSRC2::TGID_Y_EN.mask() | RSRC2::TGID_Z_EN.mask();
        let second = RSRC2::USER_SGPR.of(user_data.len() as u32) | group_ids | RSRC2::TIDIG_COMP_CNT.of(2);
        self.set(registers::COMPUTE_PGM_LO, &[(address >> 8) as u32, (address >> 40) as u32])
            .set(RSRC1, &[first, second])
            .set(registers::COMPUTE_NUM_THREAD_X, &group_size)
            .set(registers::COMPUTE_USER_DATA, user_data)
    }

    /// Runs the compute program on so many groups.
    pub fn dispatch(&mut self, [x, y, z]: [u32; 3]) -> &mut Self {
        use DISPATCH_DIRECT::*;
        let fields = [(DIM_X, x.into()), (DIM_Y, y.into()), (DIM_Z, z.into()), (INITIATOR, DISPATCH_FROM_ZERO.into())];
        self.packet(Kind::DISPATCH_DIRECT, &fields, &[])
    }

    /// Runs the compute program on as many groups as the three dwords at `address` say.
    pub fn dispatch_indirect(&mut self, address: u64) -> &mut Self {
        self.packet(Kind::SET_BASE, &[(SET_BASE::BASE_INDEX, 1), (SET_BASE::ADDRESS, address)], &[]);
        self.words[self.last_header] |= 2;
        self.packet(Kind::DISPATCH_INDIRECT, &[(DISPATCH_INDIRECT::INITIATOR, DISPATCH_FROM_ZERO.into())], &[])
    }

    /// Draws so many vertices, counted from zero.
    pub fn draw(&mut self, vertices: u32) -> &mut Self {
        use DRAW_INDEX_AUTO::*;
        const AUTO_INDEX: u64 = 2;
        self.packet(Kind::DRAW_INDEX_AUTO, &[(VERTICES, vertices.into()), (INITIATOR, AUTO_INDEX)], &[])
    }

    /// Draws so many of the indices at `address`.
    pub fn draw_indexed(&mut self, address: u64, indices: u32) -> &mut Self {
        use DRAW_INDEX_2::*;
        let fields = [(MAX_SIZE, indices.into()), (ADDRESS, address), (INDICES, indices.into())];
        self.packet(Kind::DRAW_INDEX_2, &fields, &[])
    }
}

const DISPATCH_FROM_ZERO: u32 =
    COMPUTE_DISPATCH_INITIATOR::COMPUTE_SHADER_EN.mask() | COMPUTE_DISPATCH_INITIATOR::FORCE_START_AT_000.mask();

/// The first packet of a sort that reaches `register`, and the register's offset in its bank.
fn in_bank(register: Register, sort: impl Fn(Kind) -> bool) -> (Kind, u64) {
    let found = register.bank().and_then(|(bank, offset)| {
        let kind = Kind::ALL.iter().copied().find(|&kind| kind.bank() == Some(bank) && sort(kind))?;
        Some((kind, offset.into()))
    });
    found.unwrap_or_else(|| panic!("no such packet reaches {register}"))
}
