//! The cache's own shaders, which are made for each size of element.

use std::sync::Arc;

use super::Images;
use super::cached::aspects;
use crate::Result;
use crate::encoder::Encoder;
use crate::kernel::{Kernel, compile_wgsl};
use crate::vk::graphics::{Attachments, Formats, GraphicsState};
use crate::vk::image::ViewHandle;
use crate::vk::{Commands, Descriptor, Pipeline, PipelineLayout, SetLayout, ShaderModule};
use ash::vk;
use naga::ShaderStage;
use operations::draw::{
    Comparison, DynamicState, FixedState, Rectangle, Shape, StencilFace, StencilOp, Topology, Viewport,
};
use operations::image::{Move, StandIn};
use rustc_hash::FxHashMap;
use surface::{Addressing, NumberFormat};
use surface::{DataFormat, Format};

/// The elements that a shader moves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Elements {
    pub tiled_bytes: u8,
    pub packed_bytes: u8,
    /// For depth that the host keeps as a float, the guest's integer for 1. Otherwise 0.
    pub unorm_one: u32,
    pub stand_in: Option<StandIn>,
}

/// A WGSL module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Source {
    Tiling(Elements),
    SamplesIn(Elements),
    SamplesOut(Elements),
    DepthCopy(Elements),
    Holes(Elements),
    Resample(Elements),
    Clear,
    Present,
}

impl Source {
    /// The module, with `entry` named as pipelines want it.
    fn text(self, entry: &str) -> String {
        const PACKED: &str = include_str!("wgsl/packed.wgsl");
        const TILING: &str = concat!(include_str!("wgsl/stand_in.wgsl"), include_str!("wgsl/tiling.wgsl"));
        const COVER: &str = include_str!("wgsl/cover.wgsl");
        let (Elements { tiled_bytes, packed_bytes, unorm_one, stand_in }, files) = match self {
            Self::Tiling(elements) => (elements, [PACKED, Addressing::WGSL, TILING]),
            Self::SamplesIn(elements) => (elements, [PACKED, COVER, include_str!("wgsl/samples_in.wgsl")]),
            Self::SamplesOut(elements) => (elements, [PACKED, include_str!("wgsl/samples_out.wgsl"), ""]),
            Self::Present => (Elements::default(), [COVER, include_str!("wgsl/present.wgsl"), ""]),
            Self::DepthCopy(elements) => (elements, [PACKED, include_str!("wgsl/depth_copy.wgsl"), ""]),
            Self::Resample(elements) => (elements, [PACKED, include_str!("wgsl/resample.wgsl"), ""]),
            Self::Holes(elements) => (elements, [PACKED, Addressing::WGSL, include_str!("wgsl/holes.wgsl")]),
            Self::Clear => (Elements::default(), [COVER, Addressing::WGSL, include_str!("wgsl/clear.wgsl")]),
        };
        let bits = ["r8", "r16", "r32", "rg32", "rgba32"][packed_bytes.max(1).ilog2() as usize];
        let image = format!("alias BitsImage = texture_storage_2d_array<{bits}uint, write>;");
        let moves = if matches!(self, Self::Tiling(_)) { stand_in_constants(stand_in) } else { String::new() };
        let body = files.concat().replace(&format!("fn {entry}("), "fn main(");
        format!(
            "const TILED_BYTES = {tiled_bytes}u; const PACKED_BYTES = {packed_bytes}u; const UNORM_ONE = {unorm_one}u; {image} {moves}\n{body}"
        )
    }
}

/// What `stand_in.wgsl` wants in front of it.
fn stand_in_constants(stand_in: Option<StandIn>) -> String {
    let moves = stand_in.map(StandIn::moves).unwrap_or_default();
    let listed: String = moves
        .iter()
        .map(|Move { from, to, bits, kept_bits }| format!("vec4u({from}, {to}, {bits}, {kept_bits}), "))
        .collect();
    let kind = |format: Format| match format.number.unbiased() {
        _ if format.data == DataFormat::D5_9_9_9 => "SHARED_EXPONENT",
        NumberFormat::Unorm => "UNORM",
        NumberFormat::Snorm => "SNORM",
        NumberFormat::SnormNoZero => "SNORM_NO_ZERO",
        NumberFormat::Uint | NumberFormat::Uscaled => "UNSIGNED",
        NumberFormat::Sint | NumberFormat::Sscaled => "SIGNED",
        _ => "FLOAT",
    };
    let converting = stand_in.filter(|stand_in| stand_in.converts());
    let [guest, host] = converting.map_or(["BITS"; 2], |stand_in| [stand_in.guest, stand_in.host].map(kind));
    let biased = converting.is_some_and(|stand_in| stand_in.guest.number != stand_in.guest.number.unbiased());
    format!(
        "const MOVES = array({listed}vec4u()); const MOVE_COUNT = {}u;
        const GUEST_NUMBERS = {guest}; const HOST_NUMBERS = {host}; const BIASED = {biased};",
        moves.len()
    )
}

/// What a [`Cover`] draws, and to what.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct CoverKey {
    pub source: Source,
    pub format: vk::Format,
    /// The one aspect that it writes.
    pub aspect: vk::ImageAspectFlags,
    pub samples: u8,
}

impl CoverKey {
    /// A pass over an area of one layer.
    pub fn attachments(self, (view, area): (ViewHandle, Rectangle)) -> Attachments {
        let mut attachments = Attachments { formats: formats(self.format), area, layers: 1, ..Attachments::default() };
        (attachments.writes_depth, attachments.writes_stencil) = (true, true);
        match self.aspect {
            vk::ImageAspectFlags::COLOR => attachments.colors[0] = Some(view),
            _ => attachments.depth_stencil = Some(view),
        }
        attachments
    }
}

/// A pipeline that draws one triangle over a whole attachment. Its shaders read up to four buffers, or one image.
pub(super) struct Cover {
    key: CoverKey,
    pipeline: Pipeline,
    layout: PipelineLayout,
    _set: SetLayout,
}

#[derive(Default)]
pub(super) struct Kernels {
    compute: FxHashMap<(Source, &'static str), Arc<Kernel>>,
    covers: FxHashMap<CoverKey, Arc<Cover>>,
}

impl Images {
    pub(super) fn kernel(&mut self, cx: &Encoder, source: Source, entry: &'static str) -> Result<Arc<Kernel>> {
        if let Some(kernel) = self.kernels.compute.get(&(source, entry)) {
            return Ok(kernel.clone());
        }
        let kernel = Kernel::new(&cx.pipeline_cache, &source.text(entry), "main")?;
        Ok(self.kernels.compute.entry((source, entry)).or_insert(Arc::new(kernel)).clone())
    }

    pub(super) fn cover(&mut self, cx: &Encoder, key: CoverKey) -> Result<Arc<Cover>> {
        if let Some(cover) = self.kernels.covers.get(&key) {
            return Ok(cover.clone());
        }
        Ok(self.kernels.covers.entry(key).or_insert(Arc::new(Cover::new(cx, key)?)).clone())
    }
}

/// The formats of a pass with one attachment.
pub(super) fn formats(format: vk::Format) -> Formats {
    let of = |aspect| if aspects(format).contains(aspect) { format } else { vk::Format::UNDEFINED };
    let mut formats = Formats {
        depth: of(vk::ImageAspectFlags::DEPTH),
        stencil: of(vk::ImageAspectFlags::STENCIL),
        ..Formats::default()
    };
    formats.colors[0] = of(vk::ImageAspectFlags::COLOR);
    formats
}

impl Cover {
    fn new(cx: &Encoder, key: CoverKey) -> Result<Self> {
        let module = |stage, entry| -> Result<_> {
            let (words, _) = compile_wgsl(&key.source.text(entry), stage, "main")?;
            Ok(ShaderModule::new(cx.device(), &words)?)
        };
        let pixel_entry = match key.aspect {
            vk::ImageAspectFlags::COLOR => "put_colour",
            vk::ImageAspectFlags::DEPTH => "put_depth",
            _ => "put_stencil",
        };
        let (vertex, pixel) = (module(ShaderStage::Vertex, "cover")?, module(ShaderStage::Fragment, pixel_entry)?);
        let set = match key.source {
            Source::Present => SetLayout::pushed(cx.device(), &[(0, vk::DescriptorType::SAMPLED_IMAGE)])?,
            _ => SetLayout::pushed(
                cx.device(),
                &[0, 1, 2, 3].map(|binding| (binding, vk::DescriptorType::STORAGE_BUFFER)),
            )?,
        };
        let layout = PipelineLayout::for_kernel(cx.device(), &set)?;
        let mut fixed =
            FixedState { samples: key.samples, sample_mask: u16::MAX, depth_clip: true, ..FixedState::default() };
        fixed.blends[0].write_mask = 0xf;
        let state = GraphicsState { shape: Shape::Triangle, fixed, formats: formats(key.format) };
        let pipeline = Pipeline::graphics(&cx.pipeline_cache, &layout, (&vertex, Some(&pixel)), &state)?;
        Ok(Self { key, pipeline, layout, _set: set })
    }

    /// Makes a pass over `area` of one layer, and [draws](Self::draw) in it.
    pub fn pass<'a>(
        &self,
        commands: Commands<'_>,
        (view, area): (ViewHandle, Rectangle),
        buffers: &[Descriptor],
        draws: impl IntoIterator<Item = (&'a [u8], [u8; 2])>,
    ) {
        commands.begin_pass(&self.key.attachments((view, area)));
        self.draw(commands, area, buffers, draws);
        commands.end_rendering();
    }

    /// Covers `area` of the open pass. Each of `draws` gives its immediates, and for stencil
    /// the value that it writes and the mask of bits that it writes.
    pub fn draw<'a>(
        &self,
        commands: Commands<'_>,
        area: Rectangle,
        buffers: &[Descriptor],
        draws: impl IntoIterator<Item = (&'a [u8], [u8; 2])>,
    ) {
        let half = area.end.map(|end| end as f32 / 2.0);
        commands.bind_pipeline(&self.pipeline);
        commands.push_descriptors(
            vk::PipelineBindPoint::GRAPHICS,
            &self.layout,
            0,
            &(0..).zip(buffers.iter().copied()).collect::<Vec<_>>(),
        );
        commands.set_topology(Topology::Triangles, false);
        commands.set_viewports(&[Viewport { scale: half, offset: half, depth: [0.0, 1.0], scissor: area }], area);
        for (immediates, [reference, write_mask]) in draws {
            let depth = self.key.aspect == vk::ImageAspectFlags::DEPTH;
            let face = StencilFace {
                test: Comparison::ALWAYS,
                pass: StencilOp::Replace,
                reference,
                write_mask,
                ..Default::default()
            };
            let state = DynamicState {
                line_width: 1.0,
                depth_test: depth.then_some(Comparison::ALWAYS),
                depth_write: depth,
                stencil: (self.key.aspect == vk::ImageAspectFlags::STENCIL).then_some([face; 2]),
                ..DynamicState::default()
            };
            commands.set_dynamic_state(&state, None);
            commands.push_constants(&self.layout, 0, immediates);
            commands.draw(3, 1, None, 0);
        }
    }
}
