//! Disassembly, in LLVM's syntax.

mod graphics;
mod memory;
mod scalar;
mod vector;

use std::fmt::{self, Display, Formatter, Write};

use super::{InlineFloat, Instruction, Isa, Kind, Operand, Sgpr, Special, Type, Vgpr, decode};

impl Instruction {
    /// The instruction as text. `lanes`, the wave's size, decides how many registers a mask has.
    pub fn display(self, isa: Isa, lanes: u32) -> impl Display {
        fmt::from_fn(move |out| {
            let mut printer = Printer { isa, lanes, out, operands: 0 };
            match &self.kind {
                Kind::Scalar(scalar) => printer.scalar(scalar),
                Kind::Vector(vector) => printer.vector(vector),
                Kind::Smem(smem) => printer.smem(smem),
                Kind::Ds(ds) => printer.ds(ds),
                Kind::Buffer(buffer) => printer.buffer(buffer),
                Kind::Flat(flat) => printer.flat(flat),
                Kind::Image(image) => printer.image(image),
                Kind::Interp(interp) => printer.interp(interp),
                Kind::Export(export) => printer.export(export),
            }
        })
    }
}

/// A listing of `code`, which lies at `address`: a line for each instruction, with its address and words.
///
/// A word that starts no instruction is listed as `.long`, so that the listing assembles.
pub fn disassemble(isa: Isa, lanes: u32, mut code: &[u32], mut address: u64) -> String {
    let mut listing = String::new();
    while let [first, ..] = code {
        let (text, dwords) = match decode(isa, code) {
            Ok(instruction) => (instruction.display(isa, lanes).to_string(), instruction.dwords),
            Err(_) => (format!(".long {first:#010x}"), 1),
        };
        let (words, rest) = code.split_at(dwords.into());
        let words = fmt::from_fn(|out| words.iter().try_for_each(|word| write!(out, " {word:08x}")));
        writeln!(listing, "{text:<63} ; {address:012x}:{words}").expect("a string takes any text");
        (code, address) = (rest, address.wrapping_add(u64::from(dwords) * 4));
    }
    listing
}

struct Printer<'a, 'f> {
    isa: Isa,
    lanes: u32,
    out: &'a mut Formatter<'f>,
    /// How many operands have been printed.
    operands: u32,
}

impl Printer<'_, '_> {
    fn text(&mut self, text: impl Display) -> fmt::Result {
        write!(self.out, "{text}")
    }

    /// Prints the next operand, after a space or comma.
    fn operand(&mut self, text: impl Display) -> fmt::Result {
        self.operands += 1;
        write!(self.out, "{}{text}", if self.operands == 1 { " " } else { ", " })
    }

    /// Prints a modifier, if it is present.
    fn flag(&mut self, present: bool, text: impl Display) -> fmt::Result {
        if present { write!(self.out, " {text}") } else { Ok(()) }
    }

    fn sgprs(&mut self, first: Sgpr, count: u8) -> fmt::Result {
        self.operand(sgpr_names(self.isa, first, count))
    }

    /// Prints a run of vector registers, unless it is empty.
    fn vgprs(&mut self, first: Vgpr, count: u8) -> fmt::Result {
        if count == 0 { Ok(()) } else { self.operand(range("v", first.0, count)) }
    }

    /// Prints an operand, unless its type says that there is none.
    fn typed(&mut self, operand: Operand, ty: Type) -> fmt::Result {
        if ty == Type::None { Ok(()) } else { self.operand(self.name(operand, ty)) }
    }

    fn name(&self, operand: Operand, ty: Type) -> impl Display + use<> {
        let isa = self.isa;
        let count = if ty == Type::Mask { self.lanes / 32 } else { ty.bits().div_ceil(32) } as u8;
        fmt::from_fn(move |out| match operand {
            Operand::Sgpr(first) => sgpr_names(isa, first, count).fmt(out),
            Operand::Vgpr(first) => range("v", first.0, count).fmt(out),
            Operand::Int(value) => value.fmt(out),
            Operand::Float(InlineFloat(8)) if ty.bits() == 64 => out.write_str("0.15915494309189532"),
            Operand::Float(InlineFloat(n)) => out.write_str(InlineFloat::TABLE[usize::from(n)].0),
            Operand::Literal(bits) => literal(out, bits, ty),
            Operand::Special(special) => out.write_str(special_name(special)),
        })
    }
}

/// LLVM prints a literal that equals an inline constant as that constant.
fn literal(out: &mut Formatter, bits: u32, ty: Type) -> fmt::Result {
    let integer = if ty.bits() == 64 { i64::from(bits) } else { i64::from(bits as i32) };
    match InlineFloat::TABLE.iter().find(|&&(_, _, single, _)| single == bits) {
        Some((text, ..)) if ty.bits() == 32 => out.write_str(text),
        _ if (-16..=64).contains(&integer) && ty != Type::F64 => integer.fmt(out),
        _ => write!(out, "{bits:#x}"),
    }
}

fn range(prefix: &'static str, first: u8, count: u8) -> impl Display {
    fmt::from_fn(move |out| match count {
        0 | 1 => write!(out, "{prefix}{first}"),
        _ => write!(out, "{prefix}[{first}:{}]", u32::from(first) + u32::from(count) - 1),
    })
}

fn sgpr_names(isa: Isa, first: Sgpr, count: u8) -> impl Display {
    let trap_temporaries = if isa.is_gcn() { 112 } else { 108 };
    fmt::from_fn(move |out| {
        let pair = match first.0 {
            104 | 105 if isa.is_gcn() => "flat_scratch",
            0..=105 => return range("s", first.0, count).fmt(out),
            106 | 107 => "vcc",
            108 | 109 if isa.is_gcn() => "tba",
            110 | 111 if isa.is_gcn() => "tma",
            108..=123 => return range("ttmp", first.0 - trap_temporaries, count).fmt(out),
            124 => return out.write_str("m0"),
            125 => return out.write_str("null"),
            _ => "exec",
        };
        write!(out, "{pair}{}", if count > 1 { "" } else { ["_lo", "_hi"][usize::from(first.0 & 1)] })
    })
}

fn special_name(special: Special) -> &'static str {
    match special {
        Special::SharedBase => "src_shared_base",
        Special::SharedLimit => "src_shared_limit",
        Special::PrivateBase => "src_private_base",
        Special::PrivateLimit => "src_private_limit",
        Special::PopsExitingWaveId => "src_pops_exiting_wave_id",
        Special::Vccz => "src_vccz",
        Special::Execz => "src_execz",
        Special::Scc => "src_scc",
        Special::LdsDirect => "src_lds_direct",
    }
}

/// `text` if `present`, and otherwise nothing.
fn when(present: bool, text: &str) -> &str {
    if present { text } else { "" }
}

/// Items between commas.
fn list<T: Display>(items: impl Iterator<Item = T> + Clone) -> impl Display {
    fmt::from_fn(move |out| {
        items.clone().enumerate().try_for_each(|(n, item)| write!(out, "{}{item}", when(n > 0, ",")))
    })
}
