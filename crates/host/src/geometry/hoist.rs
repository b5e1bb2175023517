//! Recording the draws that follow one into the same pass, a step of each at a time.
//!
//! One after the other, each draw would cost a barrier for every step. In step, they all share those barriers.

use super::record::Placed;
use super::scratch::Scratch;
use super::step::Step;
use crate::Result;
use crate::draw::Draws;
use crate::image::ImageBindings;
use crate::recorder::Recorder;
use crate::recording::{Access, Uses};
use operations::Operation;
use operations::geometry::{StagedDraw, Work};

/// The most draws that go in step.
const MOST_FOLLOWERS: usize = 128;

/// A draw whose only effect is its last step.
pub(super) struct Follower<'a> {
    placed: Placed<'a>,
    compute: Vec<Step<'a>>,
    draw: Step<'a>,
}

/// The draws at the front of `operations` whose compute steps can all run before any of them draws.
///
/// `leader` has just been recorded. A draw that fails here is left to fail in its own turn.
pub(super) fn followers<'a>(
    recorder: &mut Recorder,
    scratch: &mut Scratch,
    leader: &Placed<'a>,
    operations: &[Operation],
) -> Vec<Follower<'a>> {
    let targets = |draw: &StagedDraw| draw.output.as_ref().map(|output| output.raster.targets);
    let follow = |(operation, number): (&Operation, u64)| {
        let &Operation::Geometry(Work::Draw(index)) = operation else { return None };
        let draw = &leader.arenas.geometry.draws[index as usize];
        let is_streamed = draw.streams.iter().any(|stream| stream.streamout.is_some());
        if targets(draw)? != targets(leader.draw)? || is_streamed || draw.source.indirect.is_some() {
            return None;
        }
        let (mut compute, bytes) = super::plan(recorder, draw).ok()?;
        let last = compute.pop().filter(|_| !compute.iter().any(|step| matches!(step, Step::Draw { .. })))?;
        let placed = Placed::new(draw, leader.arenas, number, scratch.take_beside(bytes)?);
        let is_safe = recorder.attempt(|recorder| goes_ahead_of_pass(recorder, &placed)).ok()?;
        is_safe.then_some(Follower { placed, compute, draw: last })
    };
    operations.iter().zip(leader.operation + 1..).take(MOST_FOLLOWERS).map_while(follow).collect()
}

/// Whether a draw writes nothing but the open pass's targets, and its compute steps read nothing that the pass writes.
fn goes_ahead_of_pass(recorder: &mut Recorder, Placed { draw, arenas, .. }: &Placed<'_>) -> Result<bool> {
    let mut bind = |shader: &operations::draw::Shader, uses: &mut Uses| {
        let program = &arenas.draws.programs[shader.program as usize];
        recorder.bind(program, &shader.arguments, arenas, uses, &mut ImageBindings::default()).map(drop)
    };
    let (mut computed, mut drawn) = (Uses::new(), Uses::new());
    draw.compute_stages().try_for_each(|stage| bind(&stage.shader, &mut computed))?;
    let mut rasterised =
        draw.output.iter().flat_map(|output| output.raster.pixel.iter().chain([&output.vertex.shader]));
    rasterised.try_for_each(|shader| bind(shader, &mut drawn))?;
    if computed.iter().chain(drawn.iter()).any(|used| used.access.writes()) {
        return Ok(false);
    }
    if let Some(indices) = draw.source.indices {
        computed.guest(indices.span, Access::Read);
    }
    // Beginning ends a pass that it conflicts with.
    recorder.begin(&computed)?;
    Ok(recorder.cx.pass_is_open())
}

/// Records the followers, and says how many of them were drawn.
pub(super) fn record(recorder: &mut Recorder, draws: &mut Draws, followers: &[Follower<'_>]) -> usize {
    let mut sound = followers.len();
    for level in 0..followers.iter().map(|follower| follower.compute.len()).max().unwrap_or_default() {
        let fails = |Follower { placed, compute, .. }: &Follower<'_>| {
            compute.get(level).is_some_and(|step| placed.record(recorder, draws, step).is_err())
        };
        sound = followers[..sound].iter().position(fails).unwrap_or(sound);
    }
    followers[..sound]
        .iter()
        .take_while(|follower| follower.placed.record(recorder, draws, &follower.draw).is_ok())
        .count()
}
