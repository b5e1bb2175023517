//! Traces one stage of draw after draw, and only when its descriptors can have changed.

use std::sync::Arc;

use shader_translate::Program;
use shader_translate::trace::{Found, IdRange, TraceInput, Traced};
use smallvec::SmallVec;

use crate::arena::push;
use crate::decoder::Decoder;
use crate::draw::stage::StageRegisters;
use crate::traces::{TraceKey, Vacancy};
use memory::GuestAddress;
use memory::bits::ones;
use operations::draw::Shader;
use operations::{Arguments, Cause};
use pm4::registers::{Register, TA_BC_BASE_ADDR, TA_BC_BASE_ADDR_HI};

/// A buffer of up to this size is bound whole, so that later draws can share the binding.
const SHARED_BYTES: u32 = 64 << 20;

/// A program in use. It lasts for one epoch at most, within which what a trace read still holds.
pub(crate) struct Tracer {
    pub program: Arc<Program>,
    /// Its place in the arena of programs.
    index: u32,
    address: GuestAddress,
    key: TraceKey,
    /// The user data that led to its subroutine, and what that held.
    pointers: SmallVec<[(Register, u32); 2]>,
    /// The words of user data that only the backend knows.
    unknown: u64,
    /// Whether bounds that depend on nothing but its descriptors are worth trying.
    may_share: bool,
    /// The last run with such bounds, and the descriptors that it found.
    last: Arguments,
    found: Found,
}

/// The vertex and instance ids of a run.
#[derive(Clone, Copy)]
pub(crate) struct Ids {
    pub vertices: IdRange,
    pub instances: IdRange,
}

impl Ids {
    pub const ANY: Self = Self { vertices: IdRange::ANY, instances: IdRange::ANY };
}

impl Tracer {
    pub fn new(cx: &mut Decoder<'_>, program: Arc<Program>, registers: StageRegisters) -> Self {
        let address = registers.program_address(cx);
        let words = ones(program.user_data_of_jumps() & u64::from(u32::MAX), 0);
        let pointers = words.map(|word| registers.user_data().at(word)).map(|at| (at, cx.registers.get(at))).collect();
        let index = push(&mut cx.arenas.draws.programs, program.clone());
        let key = TraceKey::new(program.trace(), address, cx.registers.address(TA_BC_BASE_ADDR, TA_BC_BASE_ADDR_HI));
        let may_share = !cx.is_watched(&program);
        Self {
            program,
            index,
            address,
            key,
            pointers,
            unknown: 0,
            may_share,
            last: Arguments::default(),
            found: Found::default(),
        }
    }

    /// The same, where the backend fills in these words of user data.
    pub fn without(self, unknown: u64) -> Self {
        Self { unknown, ..self }
    }

    /// Whether the user data still leads to the same subroutine.
    #[inline]
    pub fn is_current(&self, cx: &Decoder<'_>) -> bool {
        self.pointers.iter().all(|&(register, value)| cx.registers.get(register) == value)
    }

    /// An earlier run's results with the user data at `first`, if any serve. Otherwise, where this run's may be kept.
    #[inline(always)]
    pub fn again(&self, cx: &mut Decoder<'_>, first: Register, words: usize) -> Result<Shader, Option<Vacancy>> {
        if !self.may_share {
            return Err(None);
        }
        Ok(Shader { program: self.index, arguments: cx.recall(&self.key, first, words).map_err(Some)? })
    }

    /// Traces a run, and binds it if `accepts` takes its specialisation.
    #[inline(never)]
    pub fn trace(
        &mut self,
        cx: &mut Decoder<'_>,
        (words, ids): (&[u32], Ids),
        vacancy: Option<Vacancy>,
        accepts: impl FnOnce(&Arc<Program>, &[u32]) -> bool,
    ) -> Result<Option<Shader>, Cause> {
        let (trace, mut input) = (self.program.trace(), Decoder::trace_input(words));
        (input.program_address, input.unknown_user_data) = (self.address.get(), self.unknown);
        trace.read(&input, &mut cx.reads, &mut cx.arenas.trace);
        // Where the vertices are known, as without indices, tight bounds save uploads.
        let is_loose = self.may_share && ids.vertices == IdRange::ANY;
        if !(is_loose && trace.repeats(&cx.arenas.trace, &mut self.found)) {
            let mut traced = None;
            if is_loose {
                let loose = TraceInput { unknown_user_data: !self.key.needed, ..input };
                traced =
                    Some(trace.finish(&loose, &mut cx.reads, &mut cx.arenas.trace)).filter(|it| costs_nothing(it, cx));
                self.may_share = traced.is_some();
            }
            (input.vertices, input.instances) = (ids.vertices, ids.instances);
            let traced = traced.unwrap_or_else(|| trace.finish(&input, &mut cx.reads, &mut cx.arenas.trace));
            if !accepts(&self.program, traced.specialisation.of(&cx.arenas.trace.specialisation)) {
                self.found = Found::default();
                return Ok(None);
            }
            let arguments = cx.bind(&self.program, &input, traced)?;
            if !(is_loose && self.may_share) {
                return Ok(Some(Shader { program: self.index, arguments }));
            }
            self.last = arguments;
        } else {
            self.last.user_data = cx.arenas.add_user_data(words);
        }
        vacancy.inspect(|&place| cx.remember(place, &self.key, self.last));
        Ok(Some(Shader { program: self.index, arguments: self.last }))
    }
}

/// Whether loose bounds lose nothing: written spans must be tight, and the page table is slow.
#[inline]
fn costs_nothing(traced: &Traced, cx: &Decoder<'_>) -> bool {
    let mut bindings = traced.bindings.of(&cx.arenas.trace.bindings).iter();
    traced.unbounded_reads.or(traced.unbounded_writes).is_none()
        && bindings.all(|binding| !binding.paged && binding.written.is_empty() && binding.size <= SHARED_BYTES)
}
