//! The state that a queue carries from packet to packet, and from one submission to the next.

use crate::draw::dirty::{Dirty, GROUPS_OF_SLOTS};
use memory::GuestAddress;
use memory::bits::ones;
use pm4::Generation;
use pm4::registers::{Bank, Field, Register, defaults};

/// The slots of the config and SH banks, which are neighbours, then of the context and of uconfig.
const CONTEXT: usize = 0x1000;
const UCONFIG: usize = CONTEXT + 0x400;
/// Higher uconfig registers belong to performance counters and thread traces, and change no result.
pub(crate) const REGISTER_SLOTS: usize = UCONFIG + 0x800;
const INTERNAL: usize = REGISTER_SLOTS;
const CONSTANT_RAM: usize = INTERNAL + 0x40;
const SAVED_CONTEXT: usize = CONSTANT_RAM + CONSTANT_RAM_DWORDS;
const SLOTS: usize = SAVED_CONTEXT + (UCONFIG - CONTEXT);
const CONTEXT_WORDS: usize = (UCONFIG - CONTEXT) / 64;

/// The constant engine has 48 KiB of RAM.
pub const CONSTANT_RAM_DWORDS: usize = 0x3000;

/// State that packets set and no register shows. Each is 64 bits wide. Save states hold them by number, so a new
/// one goes at the end.
#[derive(Clone, Copy, Debug)]
pub enum Internal {
    /// What indirect draws take their offsets from.
    DrawIndirectBase,
    /// The same for indirect dispatches.
    DispatchIndirectBase,
    /// The same for packets that load registers.
    RegisterLoadBase,
    /// The index buffer.
    IndexBase,
    /// How many indices it holds.
    IndexBufferSize,
    /// 1 while predicated packets are skipped.
    Predicated,
    /// What a chain of SET_PREDICATION packets has found so far.
    PredicateFound,
    /// How many dwords of a ring have been consumed since it was mapped.
    RingPosition,
    /// The argument of the PS5's next flip.
    FlipArgument,
    /// 1 between the events PIPELINESTAT_STOP and PIPELINESTAT_START.
    StatisticsStopped,
    /// 1 once pipeline statistics have been sampled. Only differences count, so nothing is counted before that.
    StatisticsSampled,
    /// The pipeline statistic of vertices that were assembled.
    InputVertices,
    /// The same of primitives.
    InputPrimitives,
    /// The same of patches.
    Patches,
    /// The same of the geometry shader's runs.
    GeometryThreads,
    /// The same of compute threads.
    ComputeThreads,
    /// The bits of CONTEXT_CONTROL for the registers that LOAD packets leave alone.
    LoadsOff,
    /// The bits of CONTEXT_CONTROL for the registers whose writes also go to memory.
    Shadowed,
    /// Where config registers are shadowed.
    ConfigShadow,
    /// Where SH registers are.
    ShShadow,
    /// Where context registers are.
    ContextShadow,
    /// Where uconfig registers are.
    UconfigShadow,
    /// The arguments of the last indirect draw packet.
    LastArguments,
    /// Their stride, and in the high half how many there are.
    LastDraws,
    /// The dword that may lower that number, or 0.
    LastCount,
}

/// A new value for one slot.
#[derive(Clone, Copy, Debug)]
pub struct Change {
    slot: u16,
    value: u32,
}

/// One dword of a queue's state, by a name that does not depend on how that is laid out.
#[derive(Clone, Copy, Debug)]
pub enum Cell {
    /// A register.
    Register(Register),
    /// Half of an [`Internal`]: twice its number for the low one.
    Internal(u16),
    /// A dword of the constant engine's RAM.
    ConstantRam(u16),
    /// A context register that has been pushed, by its offset.
    PushedContext(u16),
}

impl Change {
    /// The change that gives `cell` this value, if there is such a cell.
    pub fn new(cell: Cell, value: u32) -> Option<Self> {
        let (first, offset, end) = match cell {
            Cell::Register(register) => (slot(register)?, 0, INTERNAL),
            Cell::Internal(dword) => (INTERNAL, dword, CONSTANT_RAM),
            Cell::ConstantRam(dword) => (CONSTANT_RAM, dword, SAVED_CONTEXT),
            Cell::PushedContext(offset) => (SAVED_CONTEXT, offset, SLOTS),
        };
        let slot = first + usize::from(offset);
        (slot < end).then_some(Self { slot: slot as u16, value })
    }

    /// What it changes.
    pub fn cell(self) -> Cell {
        let past = |first: usize| self.slot - first as u16;
        match usize::from(self.slot) {
            0..CONTEXT => Cell::Register(Register::new(0x2000 + self.slot)),
            CONTEXT..UCONFIG => Cell::Register(Register::new(0xa000 + past(CONTEXT))),
            UCONFIG..INTERNAL => Cell::Register(Register::new(0xc000 + past(UCONFIG))),
            INTERNAL..CONSTANT_RAM => Cell::Internal(past(INTERNAL)),
            CONSTANT_RAM..SAVED_CONTEXT => Cell::ConstantRam(past(CONSTANT_RAM)),
            _ => Cell::PushedContext(past(SAVED_CONTEXT)),
        }
    }

    /// The new value.
    pub fn value(self) -> u32 {
        self.value
    }
}

/// The values of all of a queue's state, at some point between two packets.
#[derive(Clone, PartialEq, Eq)]
pub struct Carried(Box<[u32; SLOTS]>);

impl Carried {
    fn with(values: impl IntoIterator<Item = (Register, u32)>) -> Self {
        let mut slots: Box<[u32; SLOTS]> = vec![0; SLOTS].try_into().expect("the length is right");
        for (register, value) in values {
            slots[slot(register).expect("a default names a register that is kept")] = value;
        }
        Self(slots)
    }

    /// The state of a queue that has run nothing.
    pub fn initial(generation: Generation) -> Self {
        Self::with(generation.initial_registers())
    }

    /// Advances past packets that made `changes`.
    pub fn apply(&mut self, changes: &[Change]) {
        for change in changes {
            self.0[usize::from(change.slot)] = change.value;
        }
    }

    /// The changes that lead here from `earlier`.
    pub fn changes_since(&self, earlier: &Self) -> Vec<Change> {
        let pairs = self.0.iter().zip(earlier.0.iter()).zip(0..);
        pairs.filter(|((new, old), _)| new != old).map(|((&value, _), slot)| Change { slot, value }).collect()
    }
}

#[inline]
pub(crate) const fn slot(register: Register) -> Option<usize> {
    match register.index() as usize {
        index @ 0x2000..0x3000 => Some(index - 0x2000),
        index @ 0xa000..0xa400 => Some(index - 0xa000 + CONTEXT),
        index @ 0xc000..0xc800 => Some(index - 0xc000 + UCONFIG),
        _ => None,
    }
}

/// A queue's registers as a preparation sees them, with a record of which have changed.
pub struct RegisterFile {
    values: Carried,
    /// A bit for each slot that has changed since [`take_changes`](Self::take_changes).
    changed: Box<[u64; SLOTS.div_ceil(64)]>,
    /// Whether any of those slots is past the registers, so that the rest of the bits need a look.
    changed_memory: bool,
    /// With `changed`: the context registers that may not hold what CLEAR_STATE gives them.
    /// Drivers clear the context in every submission, and set a few dozen of its 1,024 registers.
    uncleared: [u64; CONTEXT_WORDS],
    dirty: Dirty,
    cleared: Box<[u32]>,
    initial: Box<[u32]>,
}

impl RegisterFile {
    /// The registers of a queue that has run nothing.
    pub fn new(generation: Generation) -> Self {
        let values = Carried::initial(generation);
        let cleared = match generation {
            Generation::Ps5 => values.clone(),
            _ => Carried::with(defaults::clear_state()),
        };
        Self {
            changed: Box::new([0; _]),
            changed_memory: false,
            uncleared: [u64::MAX; _],
            dirty: Dirty::ALL,
            cleared: cleared.0[CONTEXT..UCONFIG].into(),
            initial: values.0[..CONSTANT_RAM].into(),
            values,
        }
    }

    /// A register's value. Registers that change no result are not kept, and read 0.
    #[inline]
    pub fn get(&self, register: Register) -> u32 {
        slot(register).map_or(0, |slot| self.values.0[slot])
    }

    /// A field's value.
    #[inline]
    pub fn field(&self, field: Field) -> u32 {
        field.get(self.get(field.register()))
    }

    /// Whether any bit of a field is set.
    #[inline]
    pub fn is_set(&self, field: Field) -> bool {
        self.field(field) != 0
    }

    /// A register that holds a float.
    #[inline]
    pub fn float(&self, register: Register) -> f32 {
        f32::from_bits(self.get(register))
    }

    /// `count` neighbouring registers of one bank, from a named register on.
    #[inline]
    pub fn values(&self, first: Register, count: usize) -> &[u32] {
        &self.values.0[slot(first).expect("a named register is kept")..][..count]
    }

    /// The address of a program or surface: `low` holds bits 8 to 39, and the low byte of `high` the rest.
    #[inline]
    pub fn address(&self, low: Register, high: Register) -> GuestAddress {
        GuestAddress::new(u64::from(self.get(low)) << 8 | u64::from(self.get(high) & 0xff) << 40)
    }

    /// Writes one register.
    #[inline]
    pub fn set(&mut self, register: Register, value: u32) {
        if let Some(slot) = slot(register)
            && self.set_slot(slot, value)
        {
            self.dirty |= GROUPS_OF_SLOTS[slot];
        }
    }

    /// The groups of draw state whose registers have changed since the last call.
    #[inline]
    pub fn take_dirty(&mut self) -> Dirty {
        std::mem::take(&mut self.dirty)
    }

    /// Whether writes to `register` are kept.
    pub fn is_kept(register: Register) -> bool {
        slot(register).is_some()
    }

    /// Makes the next draw decode all its state again.
    pub fn mark_all_dirty(&mut self) {
        self.dirty = Dirty::ALL;
    }

    /// Writes neighbouring registers of a bank, unless they run past its end.
    #[inline(always)]
    #[must_use]
    pub fn set_run(&mut self, bank: Bank, offset: u16, values: &[u32]) -> bool {
        let (first, end) = (bank.range().start as u16, usize::from(offset) + values.len());
        let Some(base) = slot(Register::new(first)).filter(|_| end <= bank.range().len()) else { return false };
        let start = base + usize::from(offset);
        let mut dirty = self.dirty;
        for (slot, &value) in (start..(start + values.len()).min(INTERNAL)).zip(values) {
            if self.set_slot(slot, value) {
                dirty |= GROUPS_OF_SLOTS[slot];
            }
        }
        self.dirty = dirty;
        true
    }

    #[inline]
    fn set_slot(&mut self, slot: usize, value: u32) -> bool {
        let differs = self.values.0[slot] != value;
        if differs {
            self.values.0[slot] = value;
            self.changed[slot / 64] |= 1 << (slot % 64);
        }
        differs
    }

    /// A value that no register shows.
    pub fn internal(&self, state: Internal) -> u64 {
        let slot = INTERNAL + 2 * state as usize;
        u64::from(self.values.0[slot]) | u64::from(self.values.0[slot + 1]) << 32
    }

    /// Whether draws and dispatches add to the pipeline statistics.
    #[inline]
    pub fn counts_statistics(&self) -> bool {
        self.internal(Internal::StatisticsSampled) != 0 && self.internal(Internal::StatisticsStopped) == 0
    }

    /// Changes such a value.
    pub fn set_internal(&mut self, state: Internal, value: u64) {
        let slot = INTERNAL + 2 * state as usize;
        self.set_slot(slot, value as u32);
        self.set_slot(slot + 1, (value >> 32) as u32);
    }

    /// The constant engine's RAM.
    pub fn constant_ram(&self) -> &[u32] {
        &self.values.0[CONSTANT_RAM..SAVED_CONTEXT]
    }

    /// Writes the constant engine's RAM. The caller has checked that the words fit.
    pub fn write_constant_ram(&mut self, dword: usize, words: &[u32]) {
        self.changed_memory = true;
        for (slot, &word) in (CONSTANT_RAM + dword..).zip(words) {
            self.set_slot(slot, word);
        }
    }

    /// CLEAR_STATE.
    pub fn clear_context(&mut self) {
        for index in 0..CONTEXT_WORDS {
            let touched = std::mem::take(&mut self.uncleared[index]) | self.changed[CONTEXT / 64 + index];
            for offset in ones(touched, index) {
                self.set_slot(CONTEXT + offset, self.cleared[offset]);
            }
        }
        self.dirty = Dirty::ALL;
    }

    /// Saves the context registers.
    pub fn push_context(&mut self) {
        self.copy_slots(CONTEXT, SAVED_CONTEXT);
        self.changed_memory = true;
    }

    /// Puts back what was last saved.
    pub fn pop_context(&mut self) {
        self.copy_slots(SAVED_CONTEXT, CONTEXT);
    }

    fn copy_slots(&mut self, from: usize, to: usize) {
        let words = self.values.0[from..][..Bank::Context.range().len()].to_vec();
        self.overwrite(to, &words);
    }

    /// Goes back to the state of a new queue, as a console does between frames. The constant RAM stays.
    pub fn reset(&mut self) {
        let initial = std::mem::take(&mut self.initial);
        self.overwrite(0, &initial);
        self.initial = initial;
    }

    fn overwrite(&mut self, first: usize, words: &[u32]) {
        for (slot, &word) in (first..).zip(words) {
            self.set_slot(slot, word);
        }
        self.dirty = Dirty::ALL;
    }

    /// Appends what has changed since the last call.
    pub fn take_changes(&mut self, changes: &mut Vec<Change>) {
        self.uncleared.iter_mut().zip(&self.changed[CONTEXT / 64..]).for_each(|(all, changed)| *all |= changed);
        let slots = if std::mem::take(&mut self.changed_memory) { SLOTS } else { CONSTANT_RAM };
        let blocks = self.changed[..slots.div_ceil(64)].chunks_mut(16).enumerate();
        for (block, words) in blocks.filter(|(_, words)| words.iter().fold(0, |any, word| any | word) != 0) {
            for (index, word) in (16 * block..).zip(words) {
                let change = |slot: usize| Change { slot: slot as u16, value: self.values.0[slot] };
                ones(std::mem::take(word), index).for_each(|slot| changes.push(change(slot)));
            }
        }
    }

    /// Takes back `changes`, which were made since the file last held `kept`.
    pub fn undo(&mut self, changes: &[Change], kept: &Carried) {
        self.uncleared = [u64::MAX; _];
        for change in changes {
            self.values.0[usize::from(change.slot)] = kept.0[usize::from(change.slot)];
        }
    }

    /// The values, which may be changed freely between preparations.
    pub fn carried(&mut self) -> &mut Carried {
        self.uncleared = [u64::MAX; _];
        &mut self.values
    }
}
