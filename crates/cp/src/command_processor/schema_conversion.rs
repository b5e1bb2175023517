//! Between the scheduler's types and a save state's.

use super::schema::{self, slots};
use crate::prepare::prepared::Gate;
use crate::submit::{Flip, Ring};
use crate::walk::atomic::{Atomic, Op};
use crate::walk::cursor::{Cursor, Frame, Origin, Rung, Stack, Work};
use decode::register_file::Cell;
use memory::{GuestAddress, Span};
use operations::{Condition, Place, Queue};
use pm4::registers::Register;
use pm4::{Compare, Generation, Guest, TileTables};

/// A value that a save state holds as a `Schema`.
pub(super) trait Saved: Sized {
    type Schema;

    fn save(&self) -> Self::Schema;

    /// `None` if the scheduler cannot have such a value.
    fn load(saved: Self::Schema) -> Option<Self>;
}

/// Types that are the same in both.
macro_rules! numbers {
    ($($type:ty),*) => {$(
        impl Saved for $type {
            type Schema = Self;

            fn save(&self) -> Self {
                *self
            }

            fn load(saved: Self) -> Option<Self> {
                Some(saved)
            }
        }
    )*};
}

/// Structs that have the same fields in both, for now.
macro_rules! structs {
    ($($name:ident { $($field:ident),* })*) => {$(
        impl Saved for $name {
            type Schema = schema::$name;

            fn save(&self) -> schema::$name {
                schema::$name { $($field: self.$field.save()),* }
            }

            fn load(saved: schema::$name) -> Option<Self> {
                Some(Self { $($field: Saved::load(saved.$field)?),* })
            }
        }
    )*};
}

/// Enums that have the same variants in both, for now.
macro_rules! enums {
    ($($name:ident as $saved:ident { $($variant:ident $(($value:ident))?),* })*) => {$(
        impl Saved for $name {
            type Schema = schema::$saved;

            fn save(&self) -> schema::$saved {
                match self {
                    $(Self::$variant $(($value))? => schema::$saved::$variant $(($value.save()))?,)*
                }
            }

            fn load(saved: schema::$saved) -> Option<Self> {
                Some(match saved {
                    $(schema::$saved::$variant $(($value))? => Self::$variant $((Saved::load($value)?))?,)*
                })
            }
        }
    )*};
}

numbers!(u32, u64, [u32; 16], [u32; 32]);

structs! {
    Guest { generation, gb_addr_config, render_backends, clock_khz, mc_arb_ramcfg, tile_tables }
    TileTables { tile_modes, macro_tile_modes }
    Rung { ring, start, end }
    Ring { base, dwords, read_pointer }
    Flip { port, buffer, mode, argument, label }
    Frame { origin, position, left }
    Span { start, end }
    Condition { span, mask, compare, reference }
}

enums! {
    Generation as Generation { Gfx7, Neo, Gfx10_1, Gfx10_3, Ps5 }
    Queue as QueueName { Graphics(index), Compute(index) }
    Origin as Origin { Guest, Host, Ring }
    Place as Place { Guest(address), Host(index) }
    Gate as Gate { Memory(condition), Semaphore(address), Swap(atomic) }
    Compare as Compare { Always, Less, LessOrEqual, Equal, NotEqual, GreaterOrEqual, Greater }
}

impl<T: Saved> Saved for Option<T> {
    type Schema = Option<T::Schema>;

    fn save(&self) -> Self::Schema {
        self.as_ref().map(T::save)
    }

    fn load(saved: Self::Schema) -> Option<Self> {
        saved.map_or(Some(None), |saved| T::load(saved).map(Some))
    }
}

impl<A: Saved, B: Saved> Saved for (A, B) {
    type Schema = (A::Schema, B::Schema);

    fn save(&self) -> Self::Schema {
        (self.0.save(), self.1.save())
    }

    fn load((first, second): Self::Schema) -> Option<Self> {
        Some((A::load(first)?, B::load(second)?))
    }
}

impl Saved for GuestAddress {
    type Schema = u64;

    fn save(&self) -> u64 {
        self.get()
    }

    fn load(saved: u64) -> Option<Self> {
        (saved <= Span::EVERYTHING.end.get()).then_some(Self::from_raw(saved))
    }
}

/// Only a compare-and-swap ever holds a queue.
impl Saved for Atomic {
    type Schema = schema::Swap;

    fn save(&self) -> schema::Swap {
        let op = schema::SwapOp::CompareSwap;
        schema::Swap { span: self.span.save(), op, source: self.source, compare: self.compare }
    }

    fn load(schema::Swap { span, source, compare, .. }: schema::Swap) -> Option<Self> {
        Some(Self { span: Span::load(span)?, op: Op::CompareSwap, source, compare })
    }
}

impl Saved for Work {
    type Schema = schema::Work;

    fn save(&self) -> schema::Work {
        let mut flips = self.flips.iter().map(Flip::save);
        schema::Work {
            buffers: self.buffers.iter().map(Saved::save).collect(),
            host: self.host.to_vec(),
            ring: self.ring.save(),
            flip: flips.next(),
            later_flips: flips.collect(),
            resets: self.resets,
        }
    }

    fn load(saved: schema::Work) -> Option<Self> {
        Some(Self {
            buffers: saved.buffers.into_iter().map(Saved::load).collect::<Option<_>>()?,
            host: saved.host.into(),
            ring: Saved::load(saved.ring)?,
            flips: saved.flip.into_iter().chain(saved.later_flips).map(Flip::load).collect::<Option<_>>()?,
            resets: saved.resets,
        })
    }
}

impl Saved for Stack {
    type Schema = schema::Stack;

    fn save(&self) -> schema::Stack {
        schema::Stack { frames: self.frames.iter().map(Frame::save).collect(), depth: self.depth }
    }

    fn load(saved: schema::Stack) -> Option<Self> {
        let mut stack = Self { depth: saved.depth, ..Self::default() };
        for (index, frame) in saved.frames.into_iter().enumerate() {
            *stack.frames.get_mut(index)? = Frame::load(frame)?;
        }
        Some(stack)
    }
}

impl Saved for Cursor {
    type Schema = schema::Cursor;

    fn save(&self) -> schema::Cursor {
        let Self { started, ref draw, ref constant, constant_turn, lead, dwords, dma_bytes, chains, faults, flips } =
            *self;
        let (draw, constant, flipped, later_flips) = (draw.save(), constant.save(), flips > 0, flips.saturating_sub(1));
        schema::Cursor {
            started,
            draw,
            constant,
            constant_turn,
            lead,
            dwords,
            dma_bytes,
            chains,
            faults,
            flipped,
            later_flips,
        }
    }

    fn load(saved: schema::Cursor) -> Option<Self> {
        let schema::Cursor { started, constant_turn, lead, dwords, dma_bytes, chains, faults, .. } = saved;
        let flips = saved.later_flips.checked_add(saved.flipped.into())?;
        let (draw, constant) = (Stack::load(saved.draw)?, Stack::load(saved.constant)?);
        Some(Self { started, draw, constant, constant_turn, lead, dwords, dma_bytes, chains, faults, flips })
            .filter(Self::is_sound)
    }
}

impl Saved for Cell {
    type Schema = u16;

    fn save(&self) -> u16 {
        match *self {
            Self::Register(register) => {
                let bank = slots::REGISTERS.iter().rfind(|(_, first)| *first <= register.index());
                let (slots, first) = bank.expect("a register that is kept has a slot");
                slots.start + (register.index() - first)
            }
            Self::Internal(dword) => slots::INTERNAL.start + dword,
            Self::ConstantRam(dword) => slots::CONSTANT_RAM.start + dword,
            Self::PushedContext(offset) => slots::PUSHED_CONTEXT.start + offset,
        }
    }

    fn load(slot: u16) -> Option<Self> {
        let within = |slots: &std::ops::Range<u16>| slots.contains(&slot).then(|| slot - slots.start);
        let register = slots::REGISTERS.iter().find_map(|(slots, first)| Some(first + within(slots)?));
        (register.map(|index| Self::Register(Register::new(index))))
            .or_else(|| within(&slots::INTERNAL).map(Self::Internal))
            .or_else(|| within(&slots::CONSTANT_RAM).map(Self::ConstantRam))
            .or_else(|| within(&slots::PUSHED_CONTEXT).map(Self::PushedContext))
    }
}
