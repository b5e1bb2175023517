//! Turns registers into SSA values.
//!
//! Each block keeps the registers as they were at its end. Where paths meet, a register that
//! differs is only marked, and gets its phi when something reads it.

use smallvec::SmallVec;

use crate::ir::{BlockId, Builder, Type, Value};
use crate::isa::{Sgpr, Vgpr};

const COUNT: usize = 128 + 256 + 3;

/// Any register that holds an SSA value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Register(u16);

impl Register {
    pub const EXEC: Self = Self(384);
    pub const SCC: Self = Self(385);
    /// Which entry of a loop with several the wave is on its way to.
    pub const ENTRY: Self = Self(386);

    pub fn scalar(register: Sgpr) -> Self {
        Self(u16::from(register.0 & 127))
    }

    pub fn vector(register: Vgpr) -> Self {
        Self(128 + u16::from(register.0))
    }

    fn ty(self) -> Type {
        if matches!(self, Self::EXEC | Self::SCC) { Type::Bool } else { Type::B32 }
    }

    fn is_uniform(self) -> bool {
        self.0 < 128 || self.0 > Self::EXEC.0
    }
}

/// A value, or with [`Slot::JOIN`] set, whatever the register holds at that join.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Slot(u32);

impl Slot {
    const JOIN: u32 = 1 << 31;
}

#[derive(Clone)]
struct State {
    slots: [Slot; COUNT],
    mode: u32,
}

/// Names the registers as they were at the end of a block.
#[derive(Clone, Copy)]
pub(super) struct Snapshot(u32);

/// Names a place where paths meet.
#[derive(Clone, Copy)]
pub(super) struct JoinId(u32);

struct Join {
    block: BlockId,
    sources: SmallVec<[Snapshot; 2]>,
}

pub(super) struct Registers {
    state: State,
    snapshots: Vec<State>,
    joins: Vec<Join>,
    phis: rustc_hash::FxHashMap<(u32, u16), Value>,
    unfilled: Vec<(JoinId, Register, Value)>,
}

impl Registers {
    pub fn new(builder: &mut Builder, mode: u32) -> Self {
        let state = State { slots: [Slot(builder.u32(0).0); COUNT], mode };
        let mut registers =
            Self { state, snapshots: Vec::new(), joins: Vec::new(), phis: Default::default(), unfilled: Vec::new() };
        registers.write(Register::EXEC, builder.bool(true));
        registers.write(Register::SCC, builder.bool(false));
        registers
    }

    pub fn mode(&self) -> u32 {
        self.state.mode
    }

    pub fn set_mode(&mut self, mode: u32) {
        self.state.mode = mode;
    }

    #[inline]
    pub fn read(&mut self, builder: &mut Builder, register: Register) -> Value {
        let value = self.resolve(builder, self.state.slots[usize::from(register.0)], register);
        self.write(register, value);
        value
    }

    #[inline]
    pub fn write(&mut self, register: Register, value: Value) {
        self.state.slots[usize::from(register.0)] = Slot(value.0);
    }

    pub fn snapshot(&mut self) -> Snapshot {
        self.snapshots.push(self.state.clone());
        Snapshot(self.snapshots.len() as u32 - 1)
    }

    /// Takes up the registers where the paths that end in `sources` meet, in `block`. At a loop's
    /// header, any register may yet come round changed.
    pub fn enter(&mut self, block: BlockId, sources: SmallVec<[Snapshot; 2]>, is_loop: bool) -> JoinId {
        let join = JoinId(self.joins.len() as u32);
        let mark = Slot(Slot::JOIN | join.0);
        self.state.clone_from(&self.snapshots[sources[0].0 as usize]);
        if is_loop {
            self.state.slots.fill(mark);
        }
        for source in &sources[1..] {
            for (slot, other) in self.state.slots.iter_mut().zip(&self.snapshots[source.0 as usize].slots) {
                *slot = if slot == other { *slot } else { mark };
            }
        }
        self.joins.push(Join { block, sources });
        join
    }

    /// Adds a back edge to a loop's header.
    pub fn come_round(&mut self, join: JoinId, source: Snapshot) {
        self.joins[join.0 as usize].sources.push(source);
    }

    /// Whether every path into each join has the same MODE.
    pub fn modes_agree(&self) -> bool {
        let mode = |source: &Snapshot| self.snapshots[source.0 as usize].mode;
        self.joins.iter().all(|join| join.sources.iter().all(|source| mode(source) == mode(&join.sources[0])))
    }

    /// Gives every phi its operands, once all edges are known.
    pub fn fill_phis(&mut self, builder: &mut Builder) {
        let mut args = Vec::new();
        while let Some((join, register, phi)) = self.unfilled.pop() {
            args.clear();
            for index in 0..self.joins[join.0 as usize].sources.len() {
                let source = self.joins[join.0 as usize].sources[index];
                let slot = self.snapshots[source.0 as usize].slots[usize::from(register.0)];
                args.push(self.resolve(builder, slot, register));
            }
            builder.set_phi_args(phi, &args);
        }
    }

    fn resolve(&mut self, builder: &mut Builder, slot: Slot, register: Register) -> Value {
        if slot.0 & Slot::JOIN == 0 {
            return Value(slot.0);
        }
        let join = JoinId(slot.0 & !Slot::JOIN);
        *self.phis.entry((join.0, register.0)).or_insert_with(|| {
            let phi = builder.phi(self.joins[join.0 as usize].block, register.ty(), register.is_uniform());
            self.unfilled.push((join, register, phi));
            phi
        })
    }
}
