//! Tests that some devices lack, done by pixel shaders with the help of [`HostTests`].

use std::sync::Arc;

use super::call::{Amount, Call};
use crate::acquire::Result;
use crate::recorder::Recorder;
use crate::recording::{Access, Uses};
use operations::draw::Shape;
use operations::draw::{Arenas, Comparison, DynamicState, Raster, StencilFace, StencilOp};
use operations::{Arguments, Cause};
use shader_translate::stage::{HostTests, PixelStage};
use shader_translate::{Code, Config, Isa, Program, Stage, WaveSize};

/// What a draw's pixel shader does in the device's place.
#[derive(Clone, Copy, Default)]
pub(super) struct Emulated {
    pub tests: HostTests,
    /// The stencil reference is stored a bit at a time.
    pub stencil_export: bool,
}

/// The pixel program of a draw that has none, and whose depth bounds or trial need one.
#[derive(Default)]
pub(super) struct EmptyProgram([Option<Arc<Program>>; 2]);

impl EmptyProgram {
    pub fn get(&mut self, tests_depth_bounds: bool) -> Result<(&Arc<Program>, Arguments)> {
        let stage = Stage::Pixel(PixelStage { tests_depth_bounds, ..PixelStage::default() });
        let kept = &mut self.0[usize::from(tests_depth_bounds)];
        let program = match kept.take() {
            Some(program) => program,
            None => Arc::new(Program::new(Code::default(), Config::new(Isa::Gfx10_3, WaveSize::Wave64, stage))?),
        };
        Ok((kept.insert(program), Arguments::default()))
    }
}

impl Emulated {
    /// `None` if the device does all that the draw asks.
    #[inline]
    pub fn find(
        recorder: &mut Recorder,
        (raster, call): (&Raster, &Call),
        arenas: &Arenas,
        uses: &mut Uses,
    ) -> Result<Option<Self>> {
        let (has, dynamic) = (*recorder.shaders.compiler().capabilities(), &arenas.dynamic[raster.dynamic as usize]);
        let stencil_export = !has.stencil_export
            && raster.pixel.is_some_and(|pixel| {
                matches!(&arenas.programs[pixel.program as usize].config().stage, Stage::Pixel(stage) if stage.depth.stencil)
            });
        let bounds = dynamic.depth_bounds.filter(|_| !has.depth_bounds);
        if bounds.is_none() && !stencil_export {
            return Ok(None);
        }
        let fixed = &arenas.fixed[raster.fixed as usize];
        if stencil_export
            && !can_repeat(
                dynamic,
                fixed.blends.iter().any(|blend| blend.equations.is_some()) || fixed.logic_op.is_some(),
            )
        {
            return Err(Cause::unsupported(
                "a stencil reference from a pixel program that is not just stored, on this device,",
            )
            .into());
        }
        let mut tests = HostTests::default();
        if let Some((bounds, target)) = bounds.zip(arenas.targets[raster.targets as usize].depth.as_deref()) {
            if target.view().samples() > 1 || target.view().extent().depth > 1 {
                return Err(Cause::unsupported("depth bounds with several samples or layers, on this device,").into());
            }
            // The shader sees depth as it was before the draw, and the hardware as each primitive leaves it.
            if dynamic.depth_write && !is_one_primitive(call, dynamic) {
                return Err(
                    Cause::unsupported("depth bounds while several primitives write depth, on this device,").into()
                );
            }
            let (texels, row_texels, texel_bytes) = recorder.images.depth_texels(&mut recorder.cx, target)?;
            uses.buffer(texels, Access::Read);
            let last_texel = (texels.len() / u64::from(texel_bytes) - 1) as u32;
            tests = HostTests {
                depth_address: texels.address(),
                row_texels,
                last_texel,
                texel_bytes,
                bounds,
                stencil_bit: 0,
            };
        }
        Ok(Some(Self { tests, stencil_export }))
    }

    /// Each time that the draw is made, with its tests and state. A stencil reference is stored as
    /// zero first, and then each of its bits by the pixels that have it.
    pub fn rounds(self, dynamic: DynamicState) -> impl Iterator<Item = (HostTests, DynamicState)> {
        let bits: &[u8] = if self.stencil_export { &[0, 1, 2, 4, 8, 16, 32, 64, 128] } else { &[0] };
        bits.iter().map(move |&bit| {
            let narrow = |face: StencilFace| match bit {
                _ if !self.stencil_export => face,
                0 => StencilFace { reference: 0, ..face },
                _ => StencilFace { reference: bit, write_mask: face.write_mask & bit, ..face },
            };
            let stencil = dynamic.stencil.map(|faces| faces.map(narrow));
            (HostTests { stencil_bit: bit.into(), ..self.tests }, DynamicState { stencil, ..dynamic })
        })
    }
}

/// A rectangle counts as one.
fn is_one_primitive(call: &Call, dynamic: &DynamicState) -> bool {
    let most = match call.topology.shape() {
        Shape::Point => 1,
        Shape::Line => 2,
        _ if dynamic.pairs_triangles => 6,
        _ => 3,
    };
    matches!(call.amount, Amount::Direct { vertices, instances: 1, .. } if vertices <= most)
}

/// Whether making the draw again changes nothing but the stencil, which takes the reference.
fn can_repeat(dynamic: &DynamicState, reads_target: bool) -> bool {
    let stores = |face: &StencilFace| {
        face.test == Comparison::ALWAYS && matches!(face.pass, StencilOp::Replace | StencilOp::Keep)
    };
    !reads_target
        && !dynamic.counts.any()
        && dynamic.depth_test.is_none_or(|test| test == Comparison::ALWAYS)
        && dynamic.stencil.iter().flatten().all(stores)
}
