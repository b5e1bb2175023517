//! What invocations see of each other's accesses: barriers, fences, and the marks on each access.
//!
//! A module whose invocations pass data through device memory uses Vulkan's memory model. There every access is
//! non-private, so that barriers and fences order it, and each of those makes stores available and visible at its
//! scope. A GLC access does so by itself, for the whole device. Other modules share only LDS, which the default model
//! keeps coherent.

use rspirv::spirv::{Capability, ImageOperands, MemoryAccess, MemorySemantics, Op, Scope};
use smallvec::{SmallVec, smallvec};

use super::arrays::Lds;
use super::emitter::Emitter;
use super::module::Id;
use crate::ir::{self, Effect, Memory, Space};
use crate::passes::Layout;
use crate::quirks::Quirks;

/// What a host may do with an access to device memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Caching {
    /// Others see it only through a barrier or a fence.
    Cached,
    /// It is made when and as often as the program says, in the memory that the whole device sees.
    Coherent,
    /// Other workgroups see it as they run. Vulkan promises that only of atomics.
    Atomic,
}

/// What a wave has done since its invocations were last in step.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Unordered {
    Loads,
    /// Also at the start of a block, where nothing is known.
    Stores,
}

impl Emitter<'_> {
    pub(super) fn uses_memory_model(&self) -> bool {
        (self.plan.shares_device_memory || self.lds == Lds::Spilled) && !self.has(Quirks::COHERENT_VECTORS)
    }

    pub(super) fn declare_memory_model(&mut self) {
        if self.uses_memory_model() {
            self.capability(Capability::VulkanMemoryModel);
            self.capability(Capability::VulkanMemoryModelDeviceScope);
        }
    }

    pub(super) fn load_caching(&self, memory: Memory) -> Caching {
        // Workgroups that wait for each other may pass data through any access, with fences around it.
        if self.plan.ordered && memory.space != Space::Lds && !self.has(Quirks::COHERENT_VECTORS) {
            Caching::Atomic
        } else if memory.space == Space::Lds || memory.coherent && memory.space != Space::Scratch {
            Caching::Coherent
        } else {
            Caching::Cached
        }
    }

    /// Compilers set GLC on stores that nothing reads back, to spare the cache. Those need nothing.
    pub(super) fn store_caching(&self, memory: Memory) -> Caching {
        self.load_caching(Memory { coherent: memory.coherent && self.plan.shares_device_memory, ..memory })
    }

    /// The memory operands of a load or a store of device memory.
    pub(super) fn device_operands(&mut self, op: Op, caching: Caching, alignment: u32) -> SmallVec<[u32; 5]> {
        let mut access = MemoryAccess::ALIGNED;
        access.set(MemoryAccess::VOLATILE, caching != Caching::Cached);
        access.set(MemoryAccess::NON_PRIVATE_POINTER, self.uses_memory_model());
        if caching == Caching::Cached || !self.uses_memory_model() {
            return smallvec![access.bits(), alignment];
        }
        access |=
            if op == Op::Load { MemoryAccess::MAKE_POINTER_VISIBLE } else { MemoryAccess::MAKE_POINTER_AVAILABLE };
        smallvec![access.bits(), alignment, self.u32(Scope::Device as u32)]
    }

    /// A load from a variable of the workgroup, or with `is_shared` false, of the invocation.
    pub(super) fn load_variable(&mut self, ty: Id, pointer: Id, is_shared: bool) -> Id {
        let operands = [pointer, MemoryAccess::NON_PRIVATE_POINTER.bits()];
        let count = 1 + usize::from(is_shared && self.uses_memory_model());
        self.op(Op::Load, ty, &operands[..count])
    }

    /// A store to such a variable.
    pub(super) fn store_variable(&mut self, pointer: Id, data: Id, is_shared: bool) {
        let operands = [pointer, data, MemoryAccess::NON_PRIVATE_POINTER.bits()];
        let count = 2 + usize::from(is_shared && self.uses_memory_model());
        self.statement(Op::Store, &operands[..count]);
    }

    /// Adds to the image operands of a storage image's read or write what makes it coherent for the whole device.
    /// The default model has the image's `Coherent` decoration for that.
    pub(super) fn make_texel_coherent(&mut self, op: Op, operands: &mut SmallVec<[Id; 8]>) {
        if !self.uses_memory_model() {
            return;
        }
        if operands.is_empty() {
            operands.push(ImageOperands::NONE.bits());
        }
        let direction =
            if op == Op::ImageRead { ImageOperands::MAKE_TEXEL_VISIBLE } else { ImageOperands::MAKE_TEXEL_AVAILABLE };
        operands[0] |= (direction | ImageOperands::NON_PRIVATE_TEXEL).bits();
        operands.push(self.u32(Scope::Device as u32));
    }

    /// Waits for the workgroup.
    pub(super) fn barrier(&mut self) {
        if self.program.is_compute() {
            let semantics = self.semantics(self.lds == Lds::Spilled || self.plan.barriers_order_stores);
            let workgroup = self.u32(Scope::Workgroup as u32);
            self.statement(Op::ControlBarrier, &[workgroup, workgroup, semantics]);
        }
    }

    pub(super) fn fence(&mut self) {
        let scope = if self.has(Quirks::FENCES_WAIT) { Scope::Subgroup } else { Scope::Device };
        let operands = [self.u32(scope as u32), self.semantics(true)];
        self.statement(Op::MemoryBarrier, &operands);
    }

    /// Before an operation of a wave that runs in step: makes each lane see what the others have done, and keeps it
    /// from overtaking them. A GPU may schedule each invocation of a subgroup by itself.
    pub(super) fn keep_in_step(&mut self, op: ir::Op) {
        if self.plan.layout != Layout::Subgroup || self.has(Quirks::COHERENT_VECTORS) {
            return;
        }
        let in_device_memory = self.plan.hazards.in_device_memory;
        let is_shared = match op {
            ir::Op::Load(memory) | ir::Op::Store(memory) => match memory.space {
                Space::Scratch => false,
                Space::Lds => true,
                _ => memory.coherent || in_device_memory,
            },
            ir::Op::Image(_) => in_device_memory,
            _ => matches!(op, ir::Op::Atomic(..) | ir::Op::Fence),
        };
        if !is_shared {
            return;
        }
        let own = if op.effect() == Effect::Writes { Unordered::Stores } else { Unordered::Loads };
        if self.unordered == Unordered::Stores || own == Unordered::Stores {
            let (subgroup, semantics) = (self.u32(Scope::Subgroup as u32), self.semantics(true));
            if self.has(Quirks::SUBGROUP_BARRIERS_WAIT) {
                self.statement(Op::MemoryBarrier, &[subgroup, semantics]);
            } else {
                self.statement(Op::ControlBarrier, &[subgroup, subgroup, semantics]);
            }
        }
        self.unordered = own;
    }

    fn semantics(&mut self, orders_device_memory: bool) -> Id {
        let mut semantics = MemorySemantics::ACQUIRE_RELEASE;
        semantics.set(MemorySemantics::WORKGROUP_MEMORY, self.program.is_compute());
        semantics.set(MemorySemantics::UNIFORM_MEMORY | MemorySemantics::IMAGE_MEMORY, orders_device_memory);
        semantics.set(MemorySemantics::MAKE_AVAILABLE | MemorySemantics::MAKE_VISIBLE, self.uses_memory_model());
        self.u32(semantics.bits())
    }
}
