//! Recording the draws that follow one into the same pass, a step of each at a time.
//!
//! One after the other, each draw would cost a barrier for every step. In step, they all share those barriers.

use super::record::Placed;
use super::scratch::Scratch;
use super::step::Step;
use crate::acquire::{Result, unless_held_up};
use crate::draw::Draws;
use crate::image::ImageBindings;
use crate::recorder::Recorder;
use crate::recording::{Access, Uses};
use operations::Operation;
use operations::geometry::{StagedDraw, Work};

/// The most draws that go in step.
const MOST_FOLLOWERS: usize = 128;

/// A draw whose only effect is its last step.
struct Follower<'a> {
    placed: Placed<'a>,
    compute: Vec<Step<'a>>,
    draw: Step<'a>,
}

/// The draw of `operation`, if its compute steps can run before any that follow `leader` has drawn.
fn follower<'a>(
    (recorder, scratch): (&mut Recorder, &mut Scratch),
    leader: &Placed<'a>,
    (operation, number): (&Operation, u64),
) -> Result<Option<Follower<'a>>> {
    let &Operation::Geometry(Work::Draw(index)) = operation else { return Ok(None) };
    let targets = |draw: &StagedDraw| draw.output.as_ref().map(|output| output.raster.targets);
    let draw = &leader.arenas.geometry.draws[index as usize];
    let is_streamed = draw.streams.iter().any(|stream| stream.streamout.is_some());
    if targets(draw).is_none() || targets(draw) != targets(leader.draw) || is_streamed || draw.source.indirect.is_some()
    {
        return Ok(None);
    }
    recorder.cx.operation = number;
    let (mut compute, bytes) = super::plan(recorder, draw)?;
    let last = compute.pop().filter(|_| !compute.iter().any(|step| matches!(step, Step::Draw { .. })));
    let Some((last, room)) = last.and_then(|last| Some((last, scratch.take_beside(bytes)?))) else { return Ok(None) };
    let placed = Placed::new(draw, leader.arenas, number, room);
    let is_safe = recorder.attempt(|recorder| goes_ahead_of_pass(recorder, &placed))?;
    Ok(is_safe.then_some(Follower { placed, compute, draw: last }))
}

/// Whether a draw writes nothing but the open pass's targets, and its compute steps read nothing that the pass writes.
fn goes_ahead_of_pass(recorder: &mut Recorder, Placed { draw, arenas, .. }: &Placed<'_>) -> Result<bool> {
    let mut bind = |shader: &operations::draw::Shader, uses: &mut Uses| {
        let program = &arenas.draws.programs[shader.program as usize];
        recorder.bind(program, &shader.arguments, arenas, uses, &mut ImageBindings::default()).map(drop)
    };
    let (mut computed, mut drawn) = (Uses::new(), Uses::new());
    draw.compute_stages().try_for_each(|stage| bind(&stage.shader, &mut computed))?;
    super::rasterised(draw).try_for_each(|shader| bind(shader, &mut drawn))?;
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

/// Records those at the front of `operations` that can follow `leader`, which has just been recorded, and says how many.
///
/// If one of them fails, those before it are still drawn.
pub(super) fn record(
    (recorder, draws, scratch): (&mut Recorder, &mut Draws, &mut Scratch),
    leader: &Placed<'_>,
    operations: &[Operation],
) -> crate::Result<usize> {
    let (mut followers, mut fault) = (Vec::new(), None);
    for next in operations.iter().zip(leader.operation + 1..).take(MOST_FOLLOWERS) {
        match unless_held_up(follower((recorder, scratch), leader, next)) {
            Ok(Some(Some(follower))) => followers.push(follower),
            result => {
                fault = result.err();
                break;
            }
        }
    }
    for level in 0..followers.iter().map(|follower| follower.compute.len()).max().unwrap_or_default() {
        for (index, Follower { placed, compute, .. }) in followers.iter().enumerate() {
            let Some(step) = compute.get(level) else { continue };
            if let result @ (Ok(None) | Err(_)) = unless_held_up(placed.record(recorder, draws, step)) {
                fault = result.err();
                followers.truncate(index);
                break;
            }
        }
    }
    for (index, follower) in followers.iter().enumerate() {
        if unless_held_up(follower.placed.record(recorder, draws, &follower.draw))?.is_none() {
            return Ok(index);
        }
    }
    recorder.cx.operation = leader.operation + 1 + followers.len() as u64;
    fault.map_or(Ok(followers.len()), Err)
}
