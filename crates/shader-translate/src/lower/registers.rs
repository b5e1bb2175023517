//! Turns registers into SSA values.
//!
//! Each block keeps the registers as they were at its end. Where paths meet, a register that
//! differs is only marked, and gets its phi when something reads it. SCC and the bits of a
//! lane mask are likewise worked out only when something reads them, which is seldom.

use smallvec::SmallVec;

use crate::ir::{BlockId, Builder, Type, Value, WaveSize};
use crate::isa::{Sgpr, Vgpr};

const COUNT: usize = 128 + 256 + 8;

/// Any register that holds an SSA value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Register(u16);

impl Register {
    pub const EXEC: Self = Self(384);
    pub const SCC: Self = Self(385);
    /// Which entry of a loop with several the wave is on its way to.
    pub const ENTRY: Self = Self(386);
    /// How many entries the stack of forks has.
    pub const FORKS: Self = Self(387);
    /// How many of its ordered turns the wave has released.
    pub const TURN: Self = Self(388);
    /// The halves of the address that the last indirect jump was given.
    pub const JUMP_TARGET: [Self; 2] = [Self(389), Self(390)];

    /// The pixels that the last export with a valid mask left alive, if that was not the final export.
    pub const VALID: Self = Self(391);

    pub fn scalar(register: Sgpr) -> Self {
        Self(u16::from(register.0 & 127))
    }

    pub fn vector(register: Vgpr) -> Self {
        Self(128 + u16::from(register.0))
    }

    fn ty(self) -> Type {
        if matches!(self, Self::EXEC | Self::SCC | Self::VALID) { Type::Bool } else { Type::B32 }
    }

    fn is_uniform(self) -> bool {
        self.0 < 128 || self.0 > Self::EXEC.0 && self != Self::VALID
    }
}

/// What a register holds: a kind in the top bits, and a number below.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Slot(u32);

impl Slot {
    /// This value.
    const VALUE: u32 = 0;
    /// Whatever the register holds at this join.
    const JOIN: u32 = 1;
    /// The low or the high 32 lanes of this Bool.
    const LOW_LANES: u32 = 2;
    const HIGH_LANES: u32 = 3;
    /// The result of this of [`Registers::deferred`].
    const DEFERRED: u32 = 4;
    const NUMBER_BITS: u32 = 29;

    fn new(kind: u32, number: u32) -> Self {
        Self(kind << Self::NUMBER_BITS | number)
    }

    fn parts(self) -> (u32, u32) {
        (self.0 >> Self::NUMBER_BITS, self.0 & ((1 << Self::NUMBER_BITS) - 1))
    }
}

/// How to work out a value, and from what.
pub(crate) type Deferred = (fn(&mut Builder, [Value; 3]) -> Value, [Value; 3]);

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
    snapshots: Vec<(BlockId, State)>,
    deferred: Vec<Deferred>,
    joins: Vec<Join>,
    phis: rustc_hash::FxHashMap<u64, Value>,
    unfilled: Vec<(JoinId, Register, Value)>,
}

impl Registers {
    /// The registers at the start of a program of so many blocks.
    pub fn new(builder: &mut Builder, mode: u32, blocks: usize) -> Self {
        let mut registers = Self {
            state: State { slots: [Slot(builder.u32(0).0); COUNT], mode },
            snapshots: Vec::with_capacity(blocks),
            deferred: Vec::with_capacity(32),
            joins: Vec::with_capacity(blocks),
            phis: rustc_hash::FxHashMap::with_capacity_and_hasher(4 * blocks, Default::default()),
            unfilled: Vec::new(),
        };
        registers.write(Register::EXEC, builder.bool(true));
        registers.write(Register::VALID, builder.bool(true));
        registers.write(Register::SCC, builder.bool(false));
        registers
    }

    pub fn mode(&self) -> u32 {
        self.state.mode
    }

    pub fn set_mode(&mut self, mode: u32) {
        self.state.mode = mode;
    }

    #[inline(always)]
    pub fn read(&mut self, builder: &mut Builder, register: Register) -> Value {
        self.resolve(builder, self.state.slots[usize::from(register.0)], register)
    }

    /// The Bool whose lanes fill the registers from `first` on, if they were written with one.
    #[inline]
    pub fn mask(&self, first: Sgpr, wave: WaveSize) -> Option<Value> {
        let slot = |half: usize| self.state.slots[usize::from(Register::scalar(first).0) + half].parts();
        let (Slot::LOW_LANES, mask) = slot(0) else { return None };
        (wave == WaveSize::Wave32 || slot(1) == (Slot::HIGH_LANES, mask)).then_some(Value(mask))
    }

    /// Fills the general scalar registers from `first` on with the lanes of a Bool.
    #[inline]
    pub fn write_mask(&mut self, first: Sgpr, wave: WaveSize, mask: Value) {
        let first = usize::from(Register::scalar(first).0);
        self.state.slots[first] = Slot::new(Slot::LOW_LANES, mask.0);
        if wave == WaveSize::Wave64 {
            self.state.slots[first + 1] = Slot::new(Slot::HIGH_LANES, mask.0);
        }
    }

    #[inline]
    pub fn defer(&mut self, register: Register, value: Deferred) {
        self.state.slots[usize::from(register.0)] = Slot::new(Slot::DEFERRED, self.deferred.len() as u32);
        self.deferred.push(value);
    }

    #[inline]
    pub fn write(&mut self, register: Register, value: Value) {
        self.state.slots[usize::from(register.0)] = Slot(value.0);
    }

    pub fn snapshot(&mut self, block: BlockId) -> Snapshot {
        self.snapshots.push((block, self.state.clone()));
        Snapshot(self.snapshots.len() as u32 - 1)
    }

    /// Takes up the registers where the paths that end in `sources` meet, in `block`. At a loop's
    /// header, any register may yet come round changed.
    pub fn enter(&mut self, block: BlockId, sources: SmallVec<[Snapshot; 2]>, is_loop: bool) -> JoinId {
        let join = JoinId(self.joins.len() as u32);
        let mark = Slot::new(Slot::JOIN, join.0);
        self.state.clone_from(&self.snapshots[sources[0].0 as usize].1);
        if is_loop {
            self.state.slots.fill(mark);
        }
        for source in &sources[1..] {
            for (slot, other) in self.state.slots.iter_mut().zip(&self.snapshots[source.0 as usize].1.slots) {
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
        let mode = |source: &Snapshot| self.snapshots[source.0 as usize].1.mode;
        self.joins.iter().all(|join| join.sources.iter().all(|source| mode(source) == mode(&join.sources[0])))
    }

    /// Gives every phi its operands, once all edges are known.
    pub fn fill_phis(&mut self, builder: &mut Builder) {
        let mut args = Vec::new();
        while let Some((join, register, phi)) = self.unfilled.pop() {
            args.clear();
            for index in 0..self.joins[join.0 as usize].sources.len() {
                let source = self.joins[join.0 as usize].sources[index];
                let (block, state) = &self.snapshots[source.0 as usize];
                let slot = state.slots[usize::from(register.0)];
                args.push(builder.at_end_of(*block, |builder| self.resolve(builder, slot, register)));
            }
            builder.set_phi_args(phi, &args);
        }
    }

    #[inline(always)]
    fn resolve(&mut self, builder: &mut Builder, slot: Slot, register: Register) -> Value {
        if slot.parts().0 == Slot::VALUE { Value(slot.0) } else { self.work_out(builder, slot, register) }
    }

    #[inline(never)]
    fn work_out(&mut self, builder: &mut Builder, slot: Slot, register: Register) -> Value {
        match slot.parts() {
            (Slot::JOIN, join) => {
                *self.phis.entry(u64::from(join) << 16 | u64::from(register.0)).or_insert_with(|| {
                    let phi = builder.phi(self.joins[join as usize].block, register.ty(), register.is_uniform());
                    self.unfilled.push((JoinId(join), register, phi));
                    phi
                })
            }
            (Slot::DEFERRED, index) => {
                let (make, args) = self.deferred[index as usize];
                make(builder, args)
            }
            (half, mask) => {
                let bits = builder.ballot(Value(mask));
                match (builder.wave(), half) {
                    (WaveSize::Wave32, _) => bits,
                    (_, Slot::LOW_LANES) => builder.lo(bits),
                    _ => builder.hi(bits),
                }
            }
        }
    }
}
