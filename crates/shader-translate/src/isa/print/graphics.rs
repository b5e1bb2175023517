//! Image, interpolation and export instructions.

use std::fmt::{self, Display};

use super::memory::atomic_names;
use super::{Printer, when};
use crate::isa::{Dim, Export, ExportTarget, Image, ImageOp, Interp, InterpOp, LodMode, Packing, Sampling, Type};

/// A shape's name, and how many coordinates and derivatives along one screen axis it has.
fn shape(dim: Dim) -> (&'static str, u8, u8) {
    match dim {
        Dim::D1 => ("1D", 1, 1),
        Dim::D2 => ("2D", 2, 2),
        Dim::D3 => ("3D", 3, 3),
        Dim::Cube => ("CUBE", 3, 2),
        Dim::D1Array => ("1D_ARRAY", 2, 1),
        Dim::D2Array => ("2D_ARRAY", 3, 2),
        Dim::D2Msaa => ("2D_MSAA", 3, 2),
        Dim::D2MsaaArray => ("2D_MSAA_ARRAY", 4, 2),
    }
}

fn image_name(op: ImageOp) -> impl Display {
    let packed = |packing| match packing {
        Packing::Converted => "",
        Packing::Raw => "_pck",
        Packing::RawSigned => "_pck_sgn",
    };
    let variant = |Sampling { lod, compare, offset, clamp, g16 }| {
        let lod = match lod {
            LodMode::Implicit => "",
            LodMode::Bias => "_b",
            LodMode::Explicit => "_l",
            LodMode::Zero => "_lz",
            LodMode::Derivatives => "_d",
            LodMode::CoarseDerivatives => "_cd",
        };
        [when(compare, "_c"), lod, when(clamp, "_cl"), when(offset, "_o"), when(g16, "_g16")].concat()
    };
    fmt::from_fn(move |out| match op {
        ImageOp::Load { mip, packing } => write!(out, "load{}{}", when(mip, "_mip"), packed(packing)),
        ImageOp::Store { mip, packing } => write!(out, "store{}{}", when(mip, "_mip"), packed(packing)),
        ImageOp::MsaaLoad => out.write_str("msaa_load"),
        ImageOp::GetResInfo => out.write_str("get_resinfo"),
        ImageOp::GetLod => out.write_str("get_lod"),
        ImageOp::Atomic(atomic) => write!(out, "atomic_{}", atomic_names(atomic).0),
        ImageOp::Sample(sampling) => write!(out, "sample{}", variant(sampling)),
        ImageOp::Gather(sampling) => write!(out, "gather4{}", variant(sampling)),
        ImageOp::GatherHorizontal => out.write_str("gather4h"),
        ImageOp::IntersectRay { wide } => write!(out, "bvh{}_intersect_ray", when(wide, "64")),
    })
}

/// How many address dwords an instruction reads. On GCN only the T# says, so this gives the fewest.
fn address_dwords(image: &Image) -> u8 {
    let (_, coordinates, derivatives) = shape(image.dim.unwrap_or(Dim::D1));
    let packed = |count: u8, halves: bool| if halves { count.div_ceil(2) } else { count };
    match image.op {
        ImageOp::IntersectRay { wide } => u8::from(wide) + if image.a16 { 8 } else { 11 },
        ImageOp::GetResInfo => 1,
        ImageOp::Load { mip, .. } | ImageOp::Store { mip, .. } => packed(coordinates + u8::from(mip), image.a16),
        ImageOp::Sample(sampling) | ImageOp::Gather(sampling) => {
            let Sampling { lod, compare, offset, clamp, g16 } = sampling;
            let leading = match lod {
                LodMode::Derivatives | LodMode::CoarseDerivatives => 2 * packed(derivatives, g16),
                _ => u8::from(lod == LodMode::Bias),
            };
            let trailing = u8::from(clamp || lod == LodMode::Explicit);
            u8::from(offset) + u8::from(compare) + leading + packed(coordinates + trailing, image.a16)
        }
        _ => packed(coordinates, image.a16),
    }
}

impl Printer<'_, '_> {
    pub(super) fn image(&mut self, image: &Image) -> fmt::Result {
        self.text(format_args!("image_{}", image_name(image.op)))?;
        let ray = matches!(image.op, ImageOp::IntersectRay { .. });
        let gathers = matches!(image.op, ImageOp::Gather(_) | ImageOp::GatherHorizontal);
        let components = if gathers || ray { 4 } else { image.dmask.count_ones().max(1) as u8 };
        self.vgprs(image.data, if image.d16 { components.div_ceil(2) } else { components } + u8::from(image.tfe))?;
        let dwords = address_dwords(image);
        if image.addresses.count == 1 {
            self.vgprs(image.addresses.get(0), dwords)?;
        } else {
            let names: Vec<_> = (0..dwords).map(|n| format!("v{}", image.addresses.get(n).0)).collect();
            self.operand(format_args!("[{}]", names.join(", ")))?;
        }
        if ray {
            self.sgprs(image.resource, 4)?;
            return self.flag(image.a16, "a16");
        }
        self.sgprs(image.resource, 8)?;
        if image.op.has_sampler() {
            self.sgprs(image.sampler, 4)?;
        }
        self.flag(image.dmask != 0, format_args!("dmask:{:#x}", image.dmask))?;
        if let Some(dim) = image.dim {
            self.text(format_args!(" dim:SQ_RSRC_IMG_{}", shape(dim).0))?;
        }
        self.flag(image.unorm, "unorm")?;
        self.cache(image.cache)?;
        let Image { r128, a16, tfe, lwe, da, d16, .. } = *image;
        let flags = [(r128, "r128"), (a16, "a16"), (tfe, "tfe"), (lwe, "lwe"), (da, "da"), (d16, "d16")];
        flags.into_iter().try_for_each(|(present, name)| self.flag(present, name))
    }

    pub(super) fn interp(&mut self, interp: &Interp) -> fmt::Result {
        let suffix = when(!self.isa.is_gcn(), if interp.vop3 { "_e64" } else { "_e32" });
        let (name, suffix, addend) = match interp.op {
            InterpOp::P1 => ("p1_f32", suffix, false),
            InterpOp::P2 => ("p2_f32", suffix, false),
            InterpOp::Mov(_) => ("mov_f32", suffix, false),
            InterpOp::P1llF16 => ("p1ll_f16", "", false),
            InterpOp::P1lvF16 => ("p1lv_f16", "", true),
            InterpOp::P2F16 => ("p2_f16", "", true),
        };
        self.text(format_args!("v_interp_{name}{suffix}"))?;
        self.vgprs(interp.dst, 1)?;
        match interp.op {
            InterpOp::Mov(parameter) => self.operand(["p10", "p20", "p0"][usize::from(parameter)])?,
            _ => self.modified(interp.src, Type::F32, interp.modifiers, 1)?,
        }
        self.operand(format_args!("attr{}.{}", interp.attribute, ['x', 'y', 'z', 'w'][usize::from(interp.channel)]))?;
        if addend {
            self.modified(interp.src2, Type::F32, interp.modifiers, 2)?;
        }
        self.flag(interp.high, "high")?;
        self.output_modifiers(interp.modifiers)
    }

    pub(super) fn export(&mut self, export: &Export) -> fmt::Result {
        match export.target {
            ExportTarget::Mrt(n) => self.text(format_args!("exp mrt{n}")),
            ExportTarget::MrtZ => self.text("exp mrtz"),
            ExportTarget::Null => self.text("exp null"),
            ExportTarget::Position(n) => self.text(format_args!("exp pos{n}")),
            ExportTarget::Primitive => self.text("exp prim"),
            ExportTarget::Parameter(n) => self.text(format_args!("exp param{n}")),
        }?;
        for n in 0..4 {
            match export.enable >> n & 1 {
                0 => self.operand("off")?,
                _ => self.vgprs(export.sources[n >> u8::from(export.compressed)], 1)?,
            }
        }
        self.flag(export.done, "done")?;
        self.flag(export.compressed, "compr")?;
        self.flag(export.valid_mask, "vm")
    }
}
