//! PM4 packets. One table names them and their fields, for decoding, printing and building.
//!
//! A [`Kind`] and the module of its fields share a name: [`Kind::WRITE_DATA`] has [`WRITE_DATA::DST_SEL`].

mod print;
mod stream;
mod table;

pub use print::Described;
pub use stream::Stream;
pub use table::*;

use crate::registers::Bank;
use memory::GuestAddress;

/// The first dword of a packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header(pub u32);

impl Header {
    /// A whole NOP in one dword, which pads buffers.
    pub const PAD: Self = Self(0xffff_1000);
    /// The most dwords that can follow a header.
    pub const MAX_BODY: usize = 0x4000;

    /// The header of a packet with `body` more dwords, from 1 to [`MAX_BODY`](Self::MAX_BODY).
    pub const fn new(opcode: u8, body: usize) -> Self {
        Self(3 << 30 | (body as u32 - 1) << 16 | (opcode as u32) << 8)
    }

    /// Whether it is a dword of filler: a type-2 packet, or a NOP with the largest count.
    #[inline]
    pub const fn is_padding(self) -> bool {
        self.0 >> 30 == 2 || self.0 >> 8 == Self::PAD.0 >> 8
    }

    /// The opcode, if it begins a type-3 packet. User queues take no other type but padding.
    #[inline]
    pub const fn opcode(self) -> Option<u8> {
        if self.0 >> 30 == 3 { Some((self.0 >> 8) as u8) } else { None }
    }

    /// The packet's length, with the header. A dword that begins no packet counts as one.
    #[inline]
    pub const fn dwords(self) -> usize {
        if self.0 >> 30 != 3 || self.is_padding() { 1 } else { self.body() + 1 }
    }

    /// The length of the body, if it is known to begin a type-3 packet that is not padding.
    #[inline]
    pub const fn body(self) -> usize {
        (self.0 >> 16 & 0x3fff) as usize + 1
    }

    /// Whether SET_PREDICATION can skip the packet.
    #[inline]
    pub const fn is_predicated(self) -> bool {
        self.0 & 1 != 0
    }

    /// Whether it is marked as meant for the compute pipe.
    pub const fn is_compute(self) -> bool {
        self.0 & 2 != 0
    }

    /// What the packet is. The error says why it is nothing that is known.
    #[inline]
    pub fn kind(self) -> Result<Kind, &'static str> {
        if self.is_padding() {
            return Ok(Kind::NOP);
        }
        let opcode = self.opcode().ok_or("not a type-3 packet")?;
        match BY_OPCODE[usize::from(opcode)] {
            [None, _] => Err("unknown packet"),
            [_, Some(long)] if self.body() >= long.body() => Ok(long),
            [Some(short), _] if self.body() >= short.body() => Ok(short),
            _ => Err("the packet is too short"),
        }
    }
}

/// The kinds with each opcode. Where two share one, their lengths tell them apart, and the shorter is first.
const BY_OPCODE: [[Option<Kind>; 2]; 256] = {
    let mut kinds = [[None; 2]; 256];
    let mut index = 0;
    while index < Kind::ALL.len() {
        let kind = Kind::ALL[index];
        let forms = &mut kinds[kind.opcode() as usize];
        forms[forms[0].is_some() as usize] = Some(kind);
        index += 1;
    }
    kinds
};

impl Kind {
    /// The bank that its register offsets count from.
    #[inline]
    pub const fn bank(self) -> Option<Bank> {
        use Kind::*;
        match self {
            SET_CONFIG_REG | LOAD_CONFIG_REG => Some(Bank::Config),
            SET_SH_REG | SET_SH_REG_INDEX | LOAD_SH_REG | LOAD_SH_REG_INDEX => Some(Bank::Sh),
            SET_CONTEXT_REG | SET_CONTEXT_REG_INDEX | CONTEXT_REG_RMW | LOAD_CONTEXT_REG | LOAD_CONTEXT_REG_INDEX => {
                Some(Bank::Context)
            }
            SET_CONTEXT_REG_INDIRECT => Some(Bank::Context),
            SET_UCONFIG_REG | SET_UCONFIG_REG_INDEX | LOAD_UCONFIG_REG | LOAD_UCONFIG_REG_INDEX => Some(Bank::Uconfig),
            _ => None,
        }
    }

    /// Whether its body is a register's offset and then values for it and its neighbours.
    #[inline]
    pub const fn sets_registers(self) -> bool {
        use Kind::*;
        matches!(
            self,
            SET_CONFIG_REG
                | SET_SH_REG
                | SET_SH_REG_INDEX
                | SET_CONTEXT_REG
                | SET_CONTEXT_REG_INDEX
                | SET_CONTEXT_REG_INDIRECT
                | SET_UCONFIG_REG
                | SET_UCONFIG_REG_INDEX
        )
    }
}

/// Some bits of a packet's body. They may run on into the next dword.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    name: &'static str,
    dword: u8,
    shift: u8,
    width: u8,
}

impl Field {
    const fn new(name: &'static str, dword: u8, low: u8, high: u8) -> Self {
        Self { name, dword, shift: low, width: high - low + 1 }
    }

    /// Its name in the table.
    pub const fn name(self) -> &'static str {
        self.name
    }

    #[inline]
    const fn mask(self) -> u64 {
        u64::MAX >> (64 - self.width)
    }

    /// Its value in `body`. Dwords that a short form lacks count as zero.
    #[inline(always)]
    pub fn wide(self, body: &[u32]) -> u64 {
        let word = |n: u8| body.get(usize::from(self.dword + n)).map_or(0, |&word| u64::from(word));
        let high = if self.shift + self.width > 32 { word(1) << 32 } else { 0 };
        (word(0) | high) >> self.shift & self.mask()
    }

    /// The low 32 bits of its value.
    #[inline(always)]
    pub fn get(self, body: &[u32]) -> u32 {
        self.wide(body) as u32
    }

    /// Whether any of its bits is set.
    #[inline]
    pub fn is_set(self, body: &[u32]) -> bool {
        self.wide(body) != 0
    }

    /// Its value as the address of a dword: the low two bits mean something else, or nothing.
    #[inline(always)]
    pub fn address(self, body: &[u32]) -> GuestAddress {
        GuestAddress::new(self.wide(body) & !3)
    }

    /// How long a body must be to hold it.
    const fn end(self) -> usize {
        self.dword as usize + (self.shift + self.width).div_ceil(32) as usize
    }

    fn put(self, body: &mut [u32], value: u64) {
        let bits = (value & self.mask()) << self.shift;
        for (word, shift) in body[usize::from(self.dword)..self.end()].iter_mut().zip([0, 32]) {
            *word |= (bits >> shift) as u32;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_packet_that_is_built_decodes_to_its_own_kind_and_fields() {
        for &kind in Kind::ALL {
            for &field in kind.fields() {
                let value = 0xa5c3_96f0_1234_5679 & field.mask();
                let mut stream = Stream::new(crate::guest::Generation::Gfx10_3);
                let words = stream.packet(kind, &[(field, value)], &[]).words();
                assert_eq!(Header(words[0]).kind(), Ok(kind));
                assert_eq!(Header(words[0]).dwords(), words.len());
                assert_eq!(field.wide(&words[1..]), value, "{kind:?}.{}", field.name());
            }
        }
    }

    #[test]
    fn padding_is_one_dword_and_anything_else_unknown_says_why() {
        for padding in [0xffff_1000, 0x8000_0000] {
            assert_eq!((Header(padding).kind(), Header(padding).dwords()), (Ok(Kind::NOP), 1));
        }
        assert_eq!(Header(0).kind(), Err("not a type-3 packet"));
        assert_eq!(Header::new(0xee, 1).kind(), Err("unknown packet"));
        assert_eq!(Header::new(Kind::DMA_DATA.opcode(), 2).kind(), Err("the packet is too short"));
    }
}
