//! Packets by the names of their opcodes, fields and registers.

use super::{Field, Header, Kind, SET_SH_REG};
use crate::registers::{Family, Register};
use std::fmt;

/// A packet that can be printed. It displays on one line; `{:#}` adds a line for each register that it sets.
#[derive(Clone, Copy, Debug)]
pub struct Described<'a> {
    header: Header,
    body: &'a [u32],
    family: Family,
}

impl<'a> Described<'a> {
    /// Describes the packet that begins `words`, as far as they go.
    pub fn new(words: &'a [u32], family: Family) -> Self {
        let header = Header(words.first().copied().unwrap_or_default());
        Self { header, body: words.get(1..header.dwords().min(words.len())).unwrap_or_default(), family }
    }

    /// Its header.
    pub fn header(&self) -> Header {
        self.header
    }

    /// The name and value of each field that its body is long enough to hold.
    pub fn fields(&self) -> impl Iterator<Item = (&'static str, u64)> + use<'a> {
        let body = self.body;
        self.present().map(move |field| (field.name(), field.wide(body)))
    }

    /// The registers that it sets from its own body, with their values.
    pub fn registers(&self) -> impl Iterator<Item = (Register, u32)> + use<'a> {
        let bank = self.header.kind().ok().filter(|kind| kind.sets_registers()).and_then(Kind::bank);
        let first = bank.map(|bank| bank.register(SET_SH_REG::OFFSET.get(self.body) as u16));
        let values = self.body.iter().skip(1).enumerate();
        values.filter_map(move |(n, &value)| Some((first?.at(n), value)))
    }

    /// The dwords after its fields, unless they are values of registers.
    pub fn data(&self) -> &'a [u32] {
        match self.header.kind() {
            Ok(kind) if kind.sets_registers() => &[],
            _ => &self.body[self.present().map(Field::end).max().unwrap_or(0)..],
        }
    }

    fn present(&self) -> impl Iterator<Item = Field> + use<> {
        let dwords = self.body.len();
        self.header.kind().map_or(&[][..], Kind::fields).iter().copied().filter(move |field| field.end() <= dwords)
    }

    fn register(&self, f: &mut fmt::Formatter<'_>, register: Register, value: u32) -> fmt::Result {
        f.write_str(if f.alternate() { "\n    " } else { " " })?;
        let Some(description) = register.describe(self.family) else {
            return write!(f, "{:#x}={value:#x}", register.index());
        };
        write!(f, "{description}={value:#x}")?;
        let detailed = f.alternate();
        let mut fields = description.fields(value).filter(|&(_, value)| detailed && value != 0);
        fields.try_for_each(|(name, value)| write!(f, " {name}={value:#x}"))
    }
}

impl fmt::Display for Described<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.header.kind() {
            Ok(kind) => write!(f, "{kind:?}")?,
            Err(problem) => write!(f, "{:#010x} ({problem})", self.header.0)?,
        }
        if self.header.is_predicated() && self.header.opcode().is_some() {
            f.write_str(" (predicated)")?;
        }
        if self.registers().next().is_none() {
            self.fields().try_for_each(|(name, value)| write!(f, " {name}={value:#x}"))?;
        }
        self.registers().try_for_each(|(register, value)| self.register(f, register, value))?;
        self.data().iter().try_for_each(|word| write!(f, " {word:#x}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_packet_prints_with_the_names_of_its_fields_and_registers() {
        let print = |words: &[u32]| format!("{:#}", Described::new(words, Family::Rdna));
        assert_eq!(print(&[0xc003_2201, 0x918, 2, 0, 10]), "COND_EXEC (predicated) ADDRESS=0x200000918 DWORDS=0xa");
        assert_eq!(
            print(&[0xc002_7600, 0x207, 64, 0]),
            "SET_SH_REG\n    COMPUTE_NUM_THREAD_X=0x40 NUM_THREAD_FULL=0x40\n    COMPUTE_NUM_THREAD_Y=0x0"
        );
        assert_eq!(print(&[0xc000_ee00, 7]), "0xc000ee00 (unknown packet) 0x7");
    }
}
