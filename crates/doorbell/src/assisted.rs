//! A software adapter, with the interpreter beside it for programs that its driver takes minutes to compile, or
//! gets wrong.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use cp::memory::{Memory, Span};
use cp::{Arenas, Backend, Batch, Cause, Failed, Fence, Lookahead, Operation};
use cpu::CpuBackend;
use hashlink::LruCache;
use host::{HostBackend, HostDevice};
use parking_lot::Mutex;
use shader_translate::Program;
use shader_translate::ir::{Alu, Float, Op};

const KEPT_VERDICTS: usize = 1 << 15;

pub(crate) struct Assisted {
    device: HostBackend,
    interpreter: CpuBackend,
    memory: Arc<Memory>,
    verdicts: Arc<Verdicts>,
    /// Counts the dispatches that are interpreted.
    interpreted: Arc<AtomicU64>,
}

struct Verdicts {
    /// Whether each program is interpreted, by its address. The weak pointer keeps that address its own.
    known: Mutex<LruCache<usize, (Weak<Program>, bool)>>,
    flushes_doubles: bool,
}

impl Verdicts {
    fn is_interpreted(&self, operation: &Operation, arenas: &Arenas) -> bool {
        let Operation::Dispatch(cp::Dispatch { program, arguments, .. }) = operation else { return false };
        let (address, mut known) = (Arc::as_ptr(program).addr(), self.known.lock());
        if let Some(&(_, verdict)) = known.get(&address) {
            return verdict;
        }
        let verdict = program.overwhelms_software(&arguments.options(arenas, &[]))
            || (self.flushes_doubles && computes_with_doubles(program));
        known.insert(address, (Arc::downgrade(program), verdict));
        verdict
    }
}

/// Whether it does so, and the interpreter can run it, which has no sampler.
fn computes_with_doubles(program: &Program) -> bool {
    let function = program.ir();
    let is_double = |value| {
        matches!(function.op(value), Op::Alu(Alu::Float(_, Float::F64) | Alu::Convert { from: Float::F64, .. }))
    };
    program.trace().slots().is_empty() && function.values().any(is_double)
}

impl Assisted {
    pub fn new(host: &HostDevice, device: HostBackend, memory: &Arc<Memory>, interpreted: Arc<AtomicU64>) -> Self {
        let flushes_doubles = host.report().has_quirk("FLUSHES_DOUBLES");
        let verdicts = Arc::new(Verdicts { known: Mutex::new(LruCache::new(KEPT_VERDICTS)), flushes_doubles });
        Self { device, interpreter: CpuBackend::new(memory.clone()), memory: memory.clone(), verdicts, interpreted }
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
                self.interpreted.fetch_add(count as u64, Ordering::Relaxed);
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

    fn has_clock(&self) -> bool {
        self.device.has_clock()
    }

    fn shows_markers(&self) -> bool {
        self.device.shows_markers()
    }

    fn set_markers(&mut self, open: &[Arc<str>]) {
        self.device.set_markers(open);
    }

    fn mesh_limits(&self) -> Option<shader_translate::geometry::MeshLimits> {
        self.device.mesh_limits()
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
