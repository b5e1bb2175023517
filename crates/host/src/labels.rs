//! What a debugger shows of the guest's work: its markers, and inside them each operation with its number and programs.

use std::sync::Arc;

use operations::draw::{Raster, Shader, TargetWork};
use operations::geometry::Work;
use operations::{Arenas, Operation};
use shader_translate::Program;

use crate::vk::Label;

#[derive(Default)]
pub(crate) struct Labels {
    /// The guest's open markers, outermost first.
    pub markers: Vec<Label>,
    draws: u64,
    dispatches: u64,
    /// The number of the operation that was labelled last, and its label.
    last: Option<(u64, Label)>,
}

/// The hashes of some programs, as `doorbell shaders` prints them.
pub(crate) fn hashes<'a>(programs: impl IntoIterator<Item = &'a Arc<Program>>) -> String {
    programs.into_iter().map(|program| format!("{:016x}", program.code().hash())).collect::<Vec<_>>().join(" ")
}

impl Labels {
    /// The labels of an operation. Draws and dispatches are counted as `doorbell packets` counts them.
    pub fn around(&mut self, number: u64, operation: &Operation, arenas: &Arenas) -> Vec<Label> {
        let label = match self.last.take() {
            Some((last, label)) if last == number => label,
            _ => self.describe(operation, arenas).into(),
        };
        self.last = Some((number, label.clone()));
        self.markers.iter().cloned().chain([label]).collect()
    }

    fn describe(&mut self, operation: &Operation, arenas: &Arenas) -> String {
        let programs = |shaders: Vec<&Shader>, raster: Option<&Raster>| {
            let all = shaders.into_iter().chain(raster.and_then(|raster| raster.pixel.as_ref()));
            hashes(all.map(|shader| &arenas.draws.programs[shader.program as usize]))
        };
        let drawn = match *operation {
            Operation::Copy { to, from } => return format!("copy {from} to {to}"),
            Operation::Fill { to, value } => return format!("fill {to} with {value:#x}"),
            Operation::Query(_) => return "query".into(),
            Operation::Geometry(Work::Resume { .. }) => return "resume streamout".into(),
            Operation::Dispatch(ref dispatch) => {
                self.dispatches += 1;
                return format!("dispatch:{} {}", self.dispatches - 1, hashes([&dispatch.program]));
            }
            Operation::Draw(ref draw) => programs(vec![&draw.vertex], Some(&draw.raster)),
            Operation::Geometry(Work::List(index)) => {
                let draw = &arenas.geometry.lists[index as usize];
                programs(vec![&draw.program], Some(&draw.raster))
            }
            Operation::Geometry(Work::Draw(index)) => {
                let draw = &arenas.geometry.draws[index as usize];
                let last = draw.output.as_ref().filter(|_| draw.last.is_none()).map(|output| &output.vertex);
                let stages = draw.compute_stages().chain(last).map(|stage| &stage.shader);
                programs(stages.collect(), draw.output.as_ref().map(|output| &output.raster))
            }
            Operation::Targets(TargetWork::Resolve { .. }) => "resolve".into(),
            Operation::Targets(TargetWork::Expand { .. }) => "decompress".into(),
            Operation::Targets(TargetWork::CopyDepth { .. }) => "copy depth".into(),
        };
        self.draws += 1;
        format!("draw:{} {drawn}", self.draws - 1)
    }
}
