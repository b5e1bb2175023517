//! Traces one stage of draw after draw, and only when its descriptors can have changed.

use std::sync::Arc;

use shader_translate::Program;
use shader_translate::trace::{IdRange, TraceInput, Traced};

use super::{Shader, push};
use crate::Cause;
use crate::memory::GuestAddress;
use crate::prepare::{Context, TraceKey};
use crate::registers::{Register, TA_BC_BASE_ADDR, TA_BC_BASE_ADDR_HI};

/// A buffer of up to this size is bound whole, so that later draws can share the binding.
const SHARED_BYTES: u32 = 64 << 20;

/// A program in use. It lasts for one epoch at most, within which what a trace read still holds.
pub(super) struct Tracer {
    program: Arc<Program>,
    /// Its place in the arena of programs.
    index: u32,
    address: GuestAddress,
    /// The words of user data that its descriptors depend on.
    needed: u64,
    /// Whether bounds that depend on nothing else are worth trying.
    may_share: bool,
}

/// The vertex and instance ids of a run.
#[derive(Clone, Copy)]
pub(super) struct Ids {
    pub vertices: IdRange,
    pub instances: IdRange,
}

impl Ids {
    pub const ANY: Self = Self { vertices: IdRange::ANY, instances: IdRange::ANY };
}

impl Tracer {
    pub fn new(cx: &mut Context<'_>, program: Arc<Program>, address: GuestAddress) -> Self {
        let (index, needed) =
            (push(&mut cx.arenas.draws.programs, program.clone()), program.trace().needed_user_data());
        // An observer is shown each run by itself.
        Self { program, index, address, needed, may_share: cx.used.is_none() }
    }

    #[inline]
    fn key(&self, cx: &Context<'_>) -> TraceKey {
        let border_colours = cx.registers.address(TA_BC_BASE_ADDR, TA_BC_BASE_ADDR_HI);
        TraceKey {
            program: Arc::as_ptr(&self.program).addr(),
            address: self.address,
            needed: self.needed,
            border_colours,
        }
    }

    /// An earlier run's results with the user data at `first`, if any serve.
    #[inline]
    pub fn again(&self, cx: &mut Context<'_>, first: Register, words: usize) -> Option<Shader> {
        Some(Shader { program: self.index, arguments: cx.recall(self.key(cx), first, words)? })
    }

    /// Traces a run, and binds it if `accepts` takes its specialisation.
    #[inline]
    pub fn trace(
        &mut self,
        cx: &mut Context<'_>,
        (words, ids): (&[u32], Ids),
        accepts: impl FnOnce(&Arc<Program>, &[u32]) -> bool,
    ) -> Result<Option<Shader>, Cause> {
        let input = TraceInput { program_address: self.address.get(), ..Context::trace_input(words) };
        // Where the vertices are known, as without indices, tight bounds save uploads.
        let loose = (self.may_share && ids.vertices == IdRange::ANY)
            .then(|| cx.run_trace(&self.program, &TraceInput { unknown_user_data: !self.needed, ..input }))
            .filter(|traced| {
                self.may_share = costs_nothing(traced, cx);
                self.may_share
            });
        let tight = TraceInput { vertices: ids.vertices, instances: ids.instances, ..input };
        let traced = loose.unwrap_or_else(|| cx.run_trace(&self.program, &tight));
        if !accepts(&self.program, traced.specialisation.of(&cx.arenas.trace.specialisation)) {
            return Ok(None);
        }
        let arguments = cx.bind(&self.program, &input, traced)?;
        if loose.is_some() {
            cx.remember(self.key(cx), arguments);
        }
        Ok(Some(Shader { program: self.index, arguments }))
    }
}

/// Whether loose bounds lose nothing: written spans must be tight, and the page table is slow.
#[inline]
fn costs_nothing(traced: &Traced, cx: &Context<'_>) -> bool {
    let mut bindings = traced.bindings.of(&cx.arenas.trace.bindings).iter();
    traced.unbounded_reads.or(traced.unbounded_writes).is_none()
        && bindings.all(|binding| !binding.paged && binding.written.is_empty() && binding.size <= SHARED_BYTES)
}
