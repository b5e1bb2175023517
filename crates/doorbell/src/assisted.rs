//! A software adapter, with the interpreter beside it for programs that its driver takes minutes to compile.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use cp::memory::{Memory, Span};
use cp::{Arenas, Backend, Batch, Cause, Failed, Fence, Lookahead, Operation};
use cpu::CpuBackend;
use host::HostBackend;
use parking_lot::Mutex;
use shader_translate::Program;

/// How many verdicts are kept before those of dropped programs are swept out.
const MAX_VERDICTS: usize = 1024;

pub(crate) struct Assisted {
    device: HostBackend,
    interpreter: CpuBackend,
    memory: Arc<Memory>,
    verdicts: Arc<Verdicts>,
}

/// Whether each program is interpreted, by its address. The weak pointer keeps that address its own.
#[derive(Default)]
struct Verdicts(Mutex<HashMap<usize, (Weak<Program>, bool)>>);

impl Verdicts {
    fn is_interpreted(&self, operation: &Operation, arenas: &Arenas) -> bool {
        let Operation::Dispatch(cp::Dispatch { program, arguments, .. }) = operation else { return false };
        let mut verdicts = self.0.lock();
        if verdicts.len() >= MAX_VERDICTS {
            verdicts.retain(|_, (program, _)| program.strong_count() > 0);
        }
        let judge = || (Arc::downgrade(program), program.overwhelms_software(&arguments.options(arenas, &[])));
        verdicts.entry(Arc::as_ptr(program).addr()).or_insert_with(judge).1
    }
}

impl Assisted {
    pub fn new(device: HostBackend, memory: &Arc<Memory>) -> Self {
        Self { device, interpreter: CpuBackend::new(memory.clone()), memory: memory.clone(), verdicts: Arc::default() }
    }
}

impl Backend for Assisted {
    fn run(&mut self, batch: &Batch<'_>) -> Result<(), Failed> {
        let mut done = 0;
        while let rest @ [first, ..] = &batch.operations[done..] {
            let is_interpreted = |operation| self.verdicts.is_interpreted(operation, batch.arenas);
            let interprets = is_interpreted(first);
            let count = rest.iter().take_while(|&operation| is_interpreted(operation) == interprets).count();
            let part = Batch { operations: &rest[..count], first: batch.first + done as u64, ..*batch };
            let outcome = if interprets {
                // The interpreter works in the guest's own bytes.
                let fetched =
                    self.memory.fetch(Span::EVERYTHING).map_err(|error| Failed { index: 0, cause: error.into() });
                fetched.and_then(|()| self.interpreter.run(&part))
            } else {
                self.device.run(&part)
            };
            outcome.map_err(|failed| Failed { index: done + failed.index, ..failed })?;
            done += count;
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<Option<Box<dyn Fence>>, Cause> {
        self.device.flush()
    }

    fn lookahead(&self) -> Option<Lookahead> {
        let (compile, verdicts) = (self.device.lookahead()?, self.verdicts.clone());
        Some(Box::new(move |operations, arenas| {
            operations
                .split(|operation| verdicts.is_interpreted(operation, arenas))
                .for_each(|part| compile(part, arenas));
        }))
    }
}
