//! Runs of draws that share their programs and pipeline.
//!
//! The first draw of a run finds the pipeline and the pass. Each that follows declares only what it reads and the one
//! before did not. If that takes any work, the run ends, and the draw leads the next.

use super::{Call, Draws, Ready, VertexWork};
use crate::acquire::{Result, unless_held_up};
use crate::recorder::Recorder;
use crate::recording::Uses;
use operations::Arenas;
use operations::draw::{Raster, Shader};

/// So many draws are recorded in one go, before the backend asks whether to submit.
const MOST_DRAWS: usize = 256;

/// The programs and state of a draw.
#[derive(Clone, Copy)]
pub(crate) struct Stages<'a> {
    pub vertex: &'a Shader,
    pub raster: &'a Raster,
}

/// The draws that come after a run's first.
pub(crate) trait Later<'a> {
    /// Goes on to the next, unless that is of another kind or has primitives of another shape.
    fn advance(&mut self) -> Option<Stages<'a>>;

    /// Records what it needs before its host draw, which must do no harm if it is recorded again, and gives that draw.
    fn call(&mut self, recorder: &mut Recorder, uses: &mut Uses) -> Result<Option<Call>>;
}

impl Stages<'_> {
    #[inline]
    fn may_follow(self, last: Self, arenas: &Arenas) -> bool {
        let key = |Self { vertex, raster }| {
            (vertex.program, raster.pixel.as_ref().map(|pixel| pixel.program), raster.targets, raster.fixed)
        };
        let [old, new] = [last, self].map(|stages| &arenas.draws.dynamic[stages.raster.dynamic as usize]);
        key(self) == key(last)
            && same_images(self.vertex, last.vertex, arenas)
            && old.counts == new.counts
            && new.depth_bounds.is_none()
    }
}

#[inline]
fn same_images(a: &Shader, b: &Shader, arenas: &Arenas) -> bool {
    let [a, b] = [a, b].map(|shader| shader.arguments.images);
    a == b || arenas.images.bound(a) == arenas.images.bound(b)
}

impl Draws {
    /// Records one host draw, and as many of the `later` ones as can follow it. It says how many that makes.
    #[inline]
    pub(crate) fn record_run<'a: 'b, 'b>(
        &mut self,
        recorder: &mut Recorder,
        mut work: VertexWork<'b, '_>,
        (call, mut last): (&Call, Stages<'a>),
        arenas: &'a Arenas,
        later: &mut impl Later<'a>,
    ) -> Result<usize> {
        let vertex_images = work.images.len();
        let mut ready = self.record(recorder, &mut work, call, last.raster, arenas)?;
        let mut recorded = 1;
        while let Some(next) = later.advance().filter(|next| recorded < MOST_DRAWS && next.may_follow(last, arenas)) {
            if recorded == 1 && (ready.emulated.is_some() || !self.attached.serves_again(work.uses)) {
                break;
            }
            recorder.cx.operation += 1;
            work.uses.clear();
            let Some(Some(call)) = unless_held_up(later.call(recorder, work.uses))? else { break };
            call.declare(work.uses);
            let pixels = next.raster.pixel.as_ref().zip(last.raster.pixel.as_ref());
            let new_images = pixels.is_some_and(|(new, old)| !same_images(new, old, arenas)).then_some(vertex_images);
            if unless_held_up(self.follow(recorder, (&mut work, &mut ready), next, new_images, arenas))? != Some(true) {
                break;
            }
            let images = new_images.map(|_| &*work.images);
            self.emit(recorder, (work.bound, &ready), images, (&call, next.raster), arenas)?;
            (last, recorded) = (next, recorded + 1);
        }
        Ok(recorded)
    }

    /// Makes a draw ready in the place of the last, and says whether it could. If its pixel program has other images
    /// than that one's, `new_images` says how many entries come before them.
    #[inline]
    fn follow<'a: 'b, 'b>(
        &mut self,
        recorder: &mut Recorder,
        (VertexWork { bound, uses, images }, ready): (&mut VertexWork<'b, '_>, &mut Ready<'a>),
        next: Stages<'a>,
        new_images: Option<usize>,
        arenas: &'a Arenas,
    ) -> Result<bool> {
        if !recorder.cx.follow(bound, &next.vertex.arguments, arenas, uses) {
            return Ok(false);
        }
        let has_same_shader = match (ready.pixel.as_mut().zip(next.raster.pixel.as_ref()), new_images) {
            (Some((pixel, shader)), None) => recorder.cx.follow(pixel, &shader.arguments, arenas, uses),
            (Some((pixel, shader)), Some(kept)) => {
                let id = pixel.shader.id;
                images.truncate(kept);
                *pixel = super::bind(recorder, shader, arenas, (uses, images))?;
                pixel.shader.id == id
            }
            (None, _) => true,
        };
        Ok(has_same_shader && self.attached.is_current(recorder) && recorder.join_reads(uses))
    }
}
