//! Traces one stage of draw after draw, and only when its descriptors can have changed.

use std::sync::Arc;

use shader_translate::Program;
use shader_translate::trace::{ArenaRange, IdRange, TraceInput, Traced};

use super::{Shader, push};
use crate::memory::GuestAddress;
use crate::prepare::Context;
use crate::{Arguments, Cause};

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
    /// The last run, if its results serve any run with the same `needed` words.
    shared: Option<Arguments>,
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
        Self { program, index, address, needed, may_share: cx.used.is_none(), shared: None }
    }

    /// The last run's results with new user data, if they serve.
    #[inline]
    pub fn again(&self, user_data: &mut Vec<u32>, words: &[u32]) -> Option<Shader> {
        let last = self.shared.as_ref()?;
        let (old, mut needed) = (last.user_data.of(user_data), self.needed);
        while needed != 0 {
            let word = needed.trailing_zeros() as usize;
            if old.get(word) != words.get(word) {
                return None;
            }
            needed &= needed - 1;
        }
        let start = user_data.len() as u32;
        user_data.extend_from_slice(words);
        let user_data = ArenaRange { start, end: user_data.len() as u32 };
        Some(Shader { program: self.index, arguments: Arguments { user_data, ..*last } })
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
        self.shared = loose.map(|_| arguments);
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
