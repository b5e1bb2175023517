//! Which of the bound targets a draw uses, and how.

use std::sync::Arc;

use shader_translate::stage::ColorType;
use surface::NumberFormat;

use crate::arena::push;
use crate::decoder::Decoder;
use crate::draw::assembly::{Assembly, ColorMode};
use crate::draw::blend::{Blend, alpha_to_coverage, is_dual_source, reads_constant_color};
use crate::image::target::{color_writes, depth_writes, written_elsewhere};
use crate::register_file::RegisterFile;
use operations::Cause;
use operations::draw::Targets;
use operations::image::{ColorTarget, DepthTarget};
use pm4::registers::*;

/// How a draw uses its targets. Blending and the pixel program's outputs follow from it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Usage {
    pub colors: [Option<ColorUse>; 8],
    pub depth: bool,
    pub depth_bounds: bool,
    pub stencil: bool,
    pub writes_depth: bool,
    pub writes_stencil: bool,
    /// What it writes is DB_DEPTH_CLEAR.
    pub clears_depth: bool,
    /// A blend needs the pixel program's help.
    pub adjusts_source: bool,
    pub samples: u8,
    /// The pixels that all its targets have, if it has any.
    pub size: Option<[u32; 2]>,
    pub last_layer: u16,
}

/// A colour target that a draw writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct ColorUse {
    pub ty: ColorType,
    /// For each channel of the host's, the program's component that it takes.
    pub components: [u8; 4],
    /// A bit for each channel of the host's that is written.
    pub write_mask: u8,
    pub blend: Option<Blend>,
    /// If it holds fractions, the least: 0 or -1.
    pub least: Option<i8>,
}

impl Usage {
    /// All of it that the pixel program depends on.
    pub fn for_pixel_program(&self) -> impl PartialEq + use<> {
        (self.colors.map(|color| color.map(|color| (color.ty, color.components))), self.samples, self.depth_bounds)
    }
    pub fn colors(&self) -> impl Iterator<Item = (usize, &ColorUse)> {
        self.colors.iter().enumerate().filter_map(|(slot, color)| Some((slot, color.as_ref()?)))
    }
}

impl ColorUse {
    fn new(registers: &RegisterFile, slot: usize, target: &ColorTarget, mask: u32) -> Result<Option<Self>, Cause> {
        let format = target.view.format;
        let stored = target.outputs();
        let channels_where =
            |test: &dyn Fn(Option<u8>) -> bool| (0..4).filter(|&n| test(stored[n])).fold(0, |all, n| all | 1 << n);
        let write_mask: u8 = channels_where(&|component| component.is_some_and(|component| mask >> component & 1 != 0));
        let absent = channels_where(&|component| component.is_none());
        if write_mask == 0 {
            return Ok(None);
        }
        let is_opaque = stored[3].is_none() || registers.is_set(CB_COLOR_ATTRIB::FORCE_DST_ALPHA_1.at(slot));
        Ok(Some(Self {
            ty: match format.number {
                NumberFormat::Uint => ColorType::Uint,
                NumberFormat::Sint => ColorType::Sint,
                _ => ColorType::Float,
            },
            components: std::array::from_fn(|channel| stored[channel].unwrap_or(channel as u8)),
            // Hosts are quicker when they may write the channels that a format lacks.
            write_mask: write_mask | absent,
            blend: blends(registers, slot, target).then(|| Blend::decode(registers, slot, is_opaque)).transpose()?,
            least: match format.number {
                NumberFormat::Unorm | NumberFormat::Srgb => Some(0),
                NumberFormat::Snorm => Some(-1),
                _ => None,
            },
        }))
    }
}

fn blends(registers: &RegisterFile, slot: usize, target: &ColorTarget) -> bool {
    registers.is_set(CB_BLEND_CONTROL::ENABLE.at(slot))
        && !target.view.format.number.is_integer()
        && !registers.is_set(CB_COLOR_INFO::BLEND_BYPASS.at(slot))
}

/// Whether a draw needs the target's outputs in the host's channels of the same names, and they are not.
///
/// Hosts take their fourth channel for alpha, and have one constant colour for the targets of a draw.
fn is_out_of_order(registers: &RegisterFile, slot: usize, target: &ColorTarget, is_alone: bool) -> bool {
    let stored = target.outputs();
    let is_moved = |channel: usize| stored[channel].is_some_and(|output| usize::from(output) != channel);
    if stored[..3].contains(&Some(3)) || is_moved(3) {
        return blends(registers, slot, target) || slot == 0 && alpha_to_coverage(registers);
    }
    !is_alone && (0..3).any(is_moved) && blends(registers, slot, target) && reads_constant_color(registers, slot)
}

/// Each colour export with its target: the nth that has a format goes to the nth that CB_SHADER_MASK names.
pub(super) fn exported_slots(registers: &RegisterFile) -> impl Iterator<Item = (usize, usize)> + use<> {
    let used = |word: u32| (0..8).filter(move |n| word >> (4 * n) & 0xf != 0);
    used(registers.get(SPI_SHADER_COL_FORMAT)).zip(used(registers.get(CB_SHADER_MASK)))
}

/// The targets that the registers name, decoded when a draw first uses them. The others may be garbage.
#[derive(Default)]
pub(super) struct Bound {
    colors: [Option<Option<Arc<ColorTarget>>>; 8],
    depth: Option<Option<Arc<DepthTarget>>>,
    /// The set that the last draw had. It grows while the registers stay, so that hosts keep one pass open.
    set: Option<u32>,
}

impl Bound {
    pub fn color(&mut self, cx: &Decoder<'_>, slot: usize) -> Result<Option<&mut Arc<ColorTarget>>, Cause> {
        let known = &mut self.colors[slot];
        if known.is_none() {
            *known = Some(cx.registers.color_target(slot, cx.guest)?.map(Arc::new));
        }
        Ok(known.iter_mut().flatten().next())
    }

    pub fn depth(&mut self, cx: &Decoder<'_>) -> Result<Option<&Arc<DepthTarget>>, Cause> {
        if self.depth.is_none() {
            self.depth = Some(cx.registers.depth_target(cx.guest)?.map(Arc::new));
        }
        Ok(self.depth.iter().flatten().next())
    }

    /// Works out what a draw uses, and gives a set of attachments that holds it.
    pub fn attach(&mut self, cx: &mut Decoder<'_>, assembly: &Assembly) -> Result<(Usage, u32), Cause> {
        use DB_DEPTH_CONTROL::*;
        let (mut usage, mut needed) = (Usage::default(), Targets::default());
        let registers = &*cx.registers;
        let mut masks = registers.get(CB_TARGET_MASK) & registers.get(CB_SHADER_MASK);
        masks &= exported_slots(registers).fold(0, |exported, (_, slot)| exported | 0xf << (4 * slot));
        if assembly.color_mode != ColorMode::Normal || !assembly.rasterises {
            masks = 0;
        } else if is_dual_source(registers) {
            masks &= 0xf;
        }
        for (slot, mask) in (0..8).map(|slot| (slot, masks >> (4 * slot) & 0xf)).filter(|&(_, mask)| mask != 0) {
            let Some(target) = self.color(cx, slot)? else { continue };
            let is_reordered = is_out_of_order(registers, slot, target, masks == mask << (4 * slot));
            if is_reordered {
                let impossible = || {
                    Cause::unsupported(format!("blending into {:?} in the order {:?}", target.view.format, target.swap))
                };
                *target = Arc::new(target.in_output_order().ok_or_else(impossible)?);
            }
            usage.colors[slot] = ColorUse::new(registers, slot, target, mask)?;
            if let Some(blend) = usage.colors[slot].and_then(|color| color.blend) {
                usage.adjusts_source |= blend.source_terms()?.is_some();
            }
            needed.colors[slot] = usage.colors[slot].map(|_| target.clone());
            self.set = self.set.filter(|_| !is_reordered);
        }
        let depth = registers.is_set(Z_ENABLE) || registers.is_set(DEPTH_BOUNDS_ENABLE);
        let stencil = registers.is_set(STENCIL_ENABLE);
        // With compression off, the hardware writes out what HTILE stands for in each tile that it visits.
        let expands = registers.is_set(DB_RENDER_CONTROL::DEPTH_COMPRESS_DISABLE)
            || registers.is_set(DB_RENDER_CONTROL::STENCIL_COMPRESS_DISABLE);
        if (depth || stencil || expands)
            && assembly.rasterises
            && let Some(target) = self.depth(cx)?
        {
            usage.depth = depth && target.depth.is_some();
            usage.depth_bounds = usage.depth && registers.is_set(DEPTH_BOUNDS_ENABLE);
            usage.stencil = stencil && target.stencil.is_some();
            usage.writes_depth = usage.depth
                && registers.is_set(Z_ENABLE)
                && registers.is_set(Z_WRITE_ENABLE)
                && !registers.is_set(DB_DEPTH_VIEW::Z_READ_ONLY);
            // The bit only changes what a write stores.
            usage.clears_depth = usage.writes_depth && registers.is_set(DB_RENDER_CONTROL::DEPTH_CLEAR_ENABLE);
            usage.writes_stencil = usage.stencil
                && registers.get(DB_STENCIL_CONTROL) != 0
                && !registers.is_set(DB_DEPTH_VIEW::STENCIL_READ_ONLY);
            let elsewhere = written_elsewhere(target, registers, cx.guest).map(|plane| plane.is_some());
            if (usage.writes_depth && elsewhere[0]) || (usage.writes_stencil && elsewhere[1]) {
                return Err(Cause::unsupported(format!(
                    "drawing with {DB_Z_WRITE_BASE} or {DB_STENCIL_WRITE_BASE} apart from its read base"
                )));
            }
            let expands = expands && target.view().metadata.is_some();
            needed.depth = (usage.depth || usage.stencil || expands).then(|| target.clone());
            (needed.writes_depth, needed.writes_stencil) =
                (usage.writes_depth || expands, usage.writes_stencil || expands);
        }

        let exposed = if assembly.rasterises { registers.field(PA_SC_AA_CONFIG::MSAA_EXPOSED_SAMPLES) } else { 0 };
        let samples = needed.views().map(|view| view.samples()).max().unwrap_or(1 << exposed);
        if needed.views().any(|view| view.samples() != samples) {
            even_out(&mut needed, samples);
        }
        usage.samples = samples as u8;
        if let Some([width, height, layers]) = needed.extent() {
            (usage.size, usage.last_layer) = (Some([width, height]), layers as u16 - 1);
        }
        Ok((usage, self.join(cx, needed, samples)))
    }

    fn join(&mut self, cx: &mut Decoder<'_>, needed: Targets, samples: u32) -> u32 {
        let fits = |set: &Targets| set.extent() == needed.extent() && set.views().all(|view| view.samples() == samples);
        let Some(index) = self.set.filter(|&index| fits(&cx.arenas.draws.targets[index as usize])) else {
            return *self.set.insert(add(cx, needed));
        };
        let set = &mut cx.arenas.draws.targets[index as usize];
        if !set.holds(&needed) {
            set.extend(&needed);
            note_writes(cx, &needed);
        }
        index
    }

    /// A set of its own for the colour targets in `slots`.
    pub fn colors_alone(&mut self, cx: &mut Decoder<'_>, slots: impl Iterator<Item = usize>) -> Result<u32, Cause> {
        let mut set = Targets::default();
        for slot in slots {
            set.colors[slot] = self.color(cx, slot)?.cloned();
        }
        Ok(add(cx, set))
    }
}

/// A host draws to one number of samples, so a target that has fewer keeps each of its own several times.
#[cold]
fn even_out(set: &mut Targets, samples: u32) {
    let colors = set.colors.iter_mut().flatten().map(|target| &mut Arc::make_mut(target).view);
    let depth =
        set.depth.iter_mut().map(Arc::make_mut).flat_map(|target| target.depth.iter_mut().chain(&mut target.stencil));
    for view in colors.chain(depth) {
        view.image.surface.copies = samples as u8 / view.image.surface.samples;
    }
}

pub(super) fn add(cx: &mut Decoder<'_>, set: Targets) -> u32 {
    note_writes(cx, &set);
    push(&mut cx.arenas.draws.targets, set)
}

fn note_writes(cx: &mut Decoder<'_>, set: &Targets) {
    let colors = set.colors.iter().flatten().flat_map(|target| color_writes(target));
    let depth = set.depth.iter().flat_map(|target| depth_writes(target, set.writes_depth, set.writes_stencil));
    for (span, writer) in colors.chain(depth) {
        cx.may_write(span, writer);
    }
}
