//! Gives each T# and S# that a program uses a slot, and decides where the slot's descriptors come from.

use rustc_hash::FxHashMap;

use super::exact::{Graph, Reg, Selector};
use super::interval::{Interval, Rule};
use super::range::{Range, Ranges};
use super::table::Table;
use super::types::{Slot, SlotKind, SlotOrigin};
use crate::ir::access::DescriptorUse;
use crate::ir::{Alu, Function, Type, Value};

/// The most slots of a program. Using another descriptor is a fault.
const MAX_SLOTS: usize = 1024;

/// The bits of an S#'s last word that mean something. Sony's compiler leaves a mask of quads in the others.
const LAST_SAMPLER_BITS: u32 = 0xc000_0fff;

/// Where a slot's descriptors come from.
#[derive(Debug, Hash)]
pub(super) enum Source {
    Words([Reg; 8]),
    Table {
        table: Table,
        /// Where its inputs lie among the traced words.
        inputs: std::ops::Range<usize>,
        /// The indices that the program may use.
        entries: Range,
    },
    Untraced,
}

/// A slot, before the trace is scheduled.
struct Found {
    slot: Slot,
    words: [Reg; 8],
    index: Option<(Selector, Range)>,
}

#[derive(Default)]
pub(super) struct Slots {
    found: Vec<Found>,
    numbers: FxHashMap<(SlotKind, bool, [Reg; 8]), u16>,
}

/// An S#'s last word, without what has been put into its unused bits.
fn without_unused_bits(function: &Function, word: Value) -> Value {
    let is_unused = |value| function.possible_bits(value) as u32 & LAST_SAMPLER_BITS == 0;
    match function.operands_of(word, Alu::Or) {
        Some([kept, unused] | [unused, kept]) if is_unused(unused) => without_unused_bits(function, kept),
        _ => word,
    }
}

/// The nodes of a descriptor's words, with the index that they depend on, if they can be followed.
fn follow(graph: &mut Graph, args: &[Value]) -> Option<([Reg; 8], Option<Selector>)> {
    let Some(&unknown) = args.iter().find(|&&word| graph.exact(word).is_none()) else {
        return Some((graph.words(args, None)?, None));
    };
    let selector = graph.selector(unknown)?;
    let words = graph.words(args, Some(selector))?;
    // A table of S#s may have to take in the T#s beside them too.
    (Table::new(graph, words, None).1.len() <= Table::MOST_INPUTS / 2).then_some((words, Some(selector)))
}

impl Slots {
    /// The slot of the descriptor whose words are `args`, and what indexes it. `None` if there are too many.
    pub fn add(
        &mut self,
        (function, graph, ranges): (&Function, &mut Graph, &mut Ranges),
        args: &[Value],
        DescriptorUse { kind, written, compares, asks_status, loads }: DescriptorUse,
    ) -> Option<(u16, Option<Selector>)> {
        let mut args = args.to_vec();
        if kind == SlotKind::Sampler {
            args[3] = without_unused_bits(function, args[3]);
        }
        let (origin, words, selector) = match follow(graph, &args) {
            Some((words, None)) => (SlotOrigin::Traced, words, None),
            Some((words, selector)) => (SlotOrigin::Table, words, selector),
            None => (SlotOrigin::Untraced, [0; 8], None),
        };
        // A heap has other views for comparing than for sampling.
        let compares = compares && origin != SlotOrigin::Traced;
        let index = selector.map(|selector| {
            let indices = ranges.of(selector.value, selector.mask.unwrap_or(selector.value));
            let shift = Range::Fixed(Interval::exactly(selector.shift.into()));
            (selector, ranges.apply(Rule::Alu(Alu::Shr), Type::B32, indices, shift))
        });
        if let Some(&number) = self.numbers.get(&(kind, compares, words)).filter(|_| origin != SlotOrigin::Untraced) {
            let found = &mut self.found[usize::from(number)];
            found.slot.written |= written;
            found.slot.asks_status |= asks_status;
            found.slot.loads |= loads;
            if let (Some((_, old)), Some((_, new))) = (&mut found.index, index) {
                *old = ranges.apply(Rule::Union, Type::B32, *old, new);
            }
            return Some((number, selector));
        }
        if self.found.len() == MAX_SLOTS {
            return None;
        }
        let number = self.found.len() as u16;
        if origin != SlotOrigin::Untraced {
            self.numbers.insert((kind, compares, words), number);
        }
        self.found.push(Found {
            slot: Slot { kind, origin, written, compares, asks_status, loads, map: 0 },
            words,
            index,
        });
        Some((number, selector))
    }

    pub fn get_mut(&mut self, slot: u16) -> &mut Slot {
        &mut self.found[usize::from(slot)].slot
    }

    /// The nodes of a slot's one descriptor, if it has one.
    pub fn traced_words(&self, slot: u16) -> Option<[Reg; 8]> {
        let found = &self.found[usize::from(slot)];
        (found.slot.origin == SlotOrigin::Traced).then_some(found.words)
    }

    pub fn has_tables(&self) -> bool {
        self.found.iter().any(|found| found.slot.origin == SlotOrigin::Table)
    }

    /// The words of the one table of T#s that the S#s of `sampler` are used with, index for index.
    fn only_image(&self, sampler: u16, pairs: &[[u16; 2]]) -> Option<[Reg; 8]> {
        let mut images = pairs.iter().filter(|&&[_, other]| other == sampler).map(|&[image, _]| image);
        let first = images.next()?;
        let [image, sampler] = [first, sampler].map(|slot| &self.found[usize::from(slot)]);
        (images.all(|other| other == first) && image.index?.0 == sampler.index?.0).then_some(image.words)
    }

    /// Adds the tables' inputs to `traced_words`. `pairs` are the slots of each T# and S# that are used together.
    pub fn finish(
        self,
        graph: &mut Graph,
        traced_words: &mut Vec<Reg>,
        pairs: &[[u16; 2]],
    ) -> (Vec<Slot>, Vec<Source>) {
        let mut sources = Vec::with_capacity(self.found.len());
        for (number, found) in (0..).zip(&self.found) {
            sources.push(match (found.slot.origin, found.index) {
                (_, Some((_, entries))) => {
                    let (table, inputs) = Table::new(graph, found.words, self.only_image(number, pairs));
                    graph.need(&inputs);
                    traced_words.extend(&inputs);
                    Source::Table { table, inputs: traced_words.len() - inputs.len()..traced_words.len(), entries }
                }
                (SlotOrigin::Untraced, _) => Source::Untraced,
                _ => Source::Words(found.words),
            });
        }
        (self.found.into_iter().map(|found| found.slot).collect(), sources)
    }
}
