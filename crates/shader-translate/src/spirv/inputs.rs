//! What a wave starts with, and how a guest's workgroup maps onto a host's.

use rspirv::spirv::{BuiltIn, Capability, Op, Scope, StorageClass};

use super::arrays::Lds;
use super::buffers::Element;
use super::emitter::{Emitter, Hoisted};
use super::module::Id;
use crate::abi::{Argument, Pointer, Workspace};
use crate::config::Stage;
use crate::error::{Error, Result};
use crate::ir::Input;
use crate::passes::Layout;

/// Every Vulkan device allows a workgroup of this many invocations on each axis.
const SAFE_EXTENTS: [u32; 3] = [128, 128, 64];
/// The size of the workspace's start, which holds the count of workgroups that have begun.
pub(super) const TICKET_BYTES: u32 = 16;

impl Emitter<'_> {
    /// The size of the host's workgroup, for a stage that runs as compute.
    pub(super) fn host_workgroup(&self) -> Option<[u32; 3]> {
        let size = self.config.workgroup()?;
        let threads: u32 = size.iter().product();
        Some(match self.plan.layout {
            Layout::Subgroup => [threads.div_ceil(self.lane_count()) * self.subgroup_size(), 1, 1],
            _ if size.iter().zip(SAFE_EXTENTS).all(|(&extent, most)| extent <= most) => size,
            _ => [threads, 1, 1],
        })
    }

    pub(super) fn workspace(&self) -> Workspace {
        let bytes_per_group = if self.lds == Lds::Spilled { self.config.lds_bytes.next_multiple_of(16) } else { 0 };
        let is_used = self.plan.ordered || self.lds == Lds::Spilled;
        Workspace { zeroed_bytes: if is_used { TICKET_BYTES } else { 0 }, bytes_per_group }
    }

    /// What comes before the program.
    pub(super) fn launch(&mut self) {
        if self.plan.ordered {
            let ticket = self.take_ticket();
            self.ticket = Some(ticket);
        }
    }

    pub(super) fn subgroup_size(&self) -> u32 {
        self.options.capabilities.subgroup_size(self.function.wave())
    }

    /// Refuses a workgroup that the host cannot hold, even with several lanes in each invocation.
    pub(super) fn check_workgroup(&self) -> Result<()> {
        let limit = self.options.capabilities.workgroup_invocations;
        match self.host_workgroup() {
            Some(size) if size.iter().product::<u32>() > limit => {
                Err(Error::Limit { what: "invocations in a workgroup of this host's subgroups", limit })
            }
            _ => Ok(()),
        }
    }

    /// Whether the invocation has a lane, if some have none: a wave32 fills half of a subgroup of 64.
    ///
    /// The other half cannot return, since it must meet every barrier. It runs the same lanes again, without their
    /// effects, and no exchange reads from it.
    pub(super) fn invocation_has_lane(&mut self) -> Option<Id> {
        self.has_spare_invocations().then(|| {
            let (invocation, lanes) = (self.subgroup_input(BuiltIn::SubgroupLocalInvocationId), self.lane_count());
            self.with_constant(Op::ULessThan, invocation, lanes)
        })
    }

    pub(super) fn has_spare_invocations(&self) -> bool {
        self.plan.layout == Layout::Subgroup && self.subgroup_size() > self.lane_count()
    }

    pub(super) fn input(&mut self, input: Input) -> Id {
        let (word, lanes) = (self.types.u32, self.lane_count());
        match input {
            Input::UserData(index) => self.argument(Argument::UserData(index)),
            Input::TracedWord(index) => self.argument(Argument::TracedWord(index)),
            Input::ProgramAddress => self.address(Pointer::Program),
            Input::ScratchOffset => self.u32(0),
            Input::LaneId => self.lane_id(),
            Input::WaveId if self.plan.layout == Layout::Subgroup => self.subgroup_input(BuiltIn::SubgroupId),
            Input::WaveId => {
                let thread = self.thread();
                self.with_constant(Op::UDiv, thread, lanes)
            }
            Input::GroupId(axis) => {
                let operands = [self.host_group(axis.into()), self.argument(Argument::BaseGroup(axis))];
                self.op(Op::IAdd, word, &operands)
            }
            Input::LocalId(axis) => self.local_id(axis.into()),
            Input::Launched => {
                let (thread, threads) =
                    (self.thread(), self.config.workgroup().map_or(1, |size| size.iter().product()));
                self.with_constant(Op::ULessThan, thread, threads)
            }
        }
    }

    pub(super) fn lane_count(&self) -> u32 {
        self.function.wave().lanes()
    }

    /// How many invocations share a wave.
    pub(super) fn width(&self) -> u32 {
        if self.plan.layout == Layout::Quad { 4 } else { self.lane_count() / self.slots }
    }

    /// The current lane's number. An invocation runs the lanes that are [`Self::width`] apart.
    pub(super) fn lane_id(&mut self) -> Id {
        let first = self.slot * self.width();
        self.hoist(Hoisted::Lane(self.slot), |e| {
            let invocation = e.invocation();
            e.with_constant(Op::BitwiseOr, invocation, first)
        })
    }

    /// The invocation's number among those that share its wave.
    pub(super) fn invocation(&mut self) -> Id {
        let width = self.width();
        self.hoist(Hoisted::Invocation, |e| {
            let invocation = match (e.plan.layout, &e.config.stage) {
                (Layout::Alone, Stage::Vertex(_) | Stage::Pixel(_)) => e.u32(0),
                (Layout::Alone, _) => e.integer_input(BuiltIn::LocalInvocationIndex, 1),
                _ => e.subgroup_input(BuiltIn::SubgroupLocalInvocationId),
            };
            e.with_constant(Op::BitwiseAnd, invocation, width - 1)
        })
    }

    /// The workgroup's number within the host's dispatch, in the order of the host's ids.
    pub(super) fn group_number(&mut self) -> Id {
        self.hoist(Hoisted::Group, |e| {
            let (word, zero) = (e.types.u32, e.u32(0));
            (0..3).rev().fold(zero, |outer, axis| {
                let (count, id) = (e.axis_of(BuiltIn::NumWorkgroups, axis), e.axis_of(BuiltIn::WorkgroupId, axis));
                let before = e.op(Op::IMul, word, &[outer, count]);
                e.op(Op::IAdd, word, &[before, id])
            })
        })
    }

    pub(super) fn subgroup_input(&mut self, built_in: BuiltIn) -> Id {
        self.capability(Capability::GroupNonUniform);
        self.integer_input(built_in, 1)
    }

    fn axis_of(&mut self, built_in: BuiltIn, axis: u32) -> Id {
        let (word, vector) = (self.types.u32, self.integer_input(built_in, 3));
        self.op(Op::CompositeExtract, word, &[vector, axis])
    }

    /// The current lane's number within its workgroup.
    fn thread(&mut self) -> Id {
        if self.plan.layout != Layout::Subgroup {
            return self.integer_input(BuiltIn::LocalInvocationIndex, 1);
        }
        let (word, wave, lanes) = (self.types.u32, self.subgroup_input(BuiltIn::SubgroupId), self.lane_count());
        let operands = [self.with_constant(Op::IMul, wave, lanes), self.lane_id()];
        self.op(Op::IAdd, word, &operands)
    }

    fn local_id(&mut self, axis: usize) -> Id {
        let size = self.config.workgroup().unwrap_or([1; 3]);
        if self.plan.layout == Layout::Alone && self.host_workgroup() == Some(size) {
            return self.axis_of(BuiltIn::LocalInvocationId, axis as u32);
        }
        let thread = self.thread();
        let along = self.with_constant(Op::UDiv, thread, size[..axis].iter().product());
        self.with_constant(Op::UMod, along, size[axis])
    }

    fn host_group(&mut self, axis: u32) -> Id {
        let Some(ticket) = self.ticket else { return self.axis_of(BuiltIn::WorkgroupId, axis) };
        let word = self.types.u32;
        (0..=axis).fold(ticket, |rest, inner| {
            let count = self.axis_of(BuiltIn::NumWorkgroups, inner);
            self.op(if inner == axis { Op::UMod } else { Op::UDiv }, word, &[rest, count])
        })
    }

    /// A host may start workgroups in any order. So each takes the next id as it starts, and those
    /// that it waits for have always started.
    fn take_ticket(&mut self) -> Id {
        let word = self.types.u32;
        let (shared, index) =
            (self.global(StorageClass::Workgroup, word), self.integer_input(BuiltIn::LocalInvocationIndex, 1));
        let is_first = self.with_constant(Op::IEqual, index, 0);
        self.when(Some(is_first), |e| {
            let address = e.address(Pointer::Workspace);
            let operands = [e.pointer_to(address, Element::WORD), e.u32(Scope::Device as u32), e.u32(0), e.u32(1)];
            let ticket = e.op(Op::AtomicIAdd, word, &operands);
            e.store_variable(shared, ticket, true);
        });
        self.barrier();
        self.load_variable(word, shared, true)
    }
}
