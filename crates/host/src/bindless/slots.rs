//! Filling the slots that a run's preparation left open.

use std::sync::Arc;

use operations::image::{Bound, Cases, ProgramRun};
use shader_translate::Program;
use shader_translate::abi::DeviceBuffer;
use smallvec::SmallVec;

use crate::acquire::{Obstacle, Result};
use crate::recorder::Recorder;
use crate::recording::{Access, Uses};

/// The map of each slot that was open, with the number of the binding that it stands in.
pub(crate) type Maps = SmallVec<[(u16, DeviceBuffer); 2]>;

impl Recorder {
    /// Gives `cases` those of all the slots of `run`, and adds their maps to `uses`.
    pub(crate) fn fill_open_slots(
        &mut self,
        program: &Arc<Program>,
        run: ProgramRun<'_>,
        cases: &mut Cases,
        uses: &mut Uses,
    ) -> Result<Maps> {
        self.take_overwritten();
        cases.clear();
        let Self { cx, images, bindless, trial, .. } = self;
        let mut maps = Maps::new();
        for (place, bound) in run.bound().iter().enumerate() {
            let Bound::Deferred(deferred) = bound else {
                cases.add_listed(run, place);
                continue;
            };
            let map = match (bindless.fill_from_table((cx, images), run, deferred, cases)?, trial.as_mut()) {
                (Some(map), _) => {
                    uses.buffer(map, Access::Read);
                    map
                }
                (None, Some(trial)) => {
                    let keys = trial.keys(program, deferred.slot);
                    let words = bindless.fill_from_keys((cx, images), run, (deferred, keys), cases)?;
                    let map = trial.add_map(cx, program, deferred.slot, &words)?;
                    uses.buffer(map, Access::Write);
                    map
                }
                (None, None) => return Err(Obstacle::NeedsTrial.into()),
            };
            maps.push((program.trace().slots()[usize::from(deferred.slot)].map, map.into()));
        }
        Ok(maps)
    }
}
