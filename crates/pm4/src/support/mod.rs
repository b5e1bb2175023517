//! What Doorbell does with each field of each register, descriptor and packet.

mod descriptors;
pub mod refusals;

use crate::packet::{self, Kind};
use crate::registers::{self, Family, Field};
use std::sync::LazyLock;

/// What becomes of a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    /// It is a fault when it is set.
    Refused,
    /// It is ignored, though a guest might show the difference. The text says what is assumed.
    Unchecked(&'static str),
    /// It is taken to be set as drivers set it wherever it matters.
    TakenAsSet,
    /// Vulkan leaves it to the host, as the text says.
    LeftToHost(&'static str),
    /// It changes no result, for this reason.
    NoEffect(&'static str),
    /// It does what it does on the hardware.
    Honoured(Reader),
}

/// How the code reads a field that is honoured.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reader {
    /// By the field's own name, or in a descriptor by its place.
    Itself,
    /// As part of its whole register or packet.
    Whole,
    /// Through this piece of source, which serves it and its like.
    Through(&'static str),
}

/// Where a field is.
#[derive(Clone, Copy, Debug)]
pub enum Holder {
    /// In a register, or the first of several alike.
    Register(Field),
    /// In a dword of a descriptor.
    #[expect(missing_docs, reason = "the names say it")]
    Descriptor { dword: u8, mask: u32 },
    /// In a packet. With no field, it is the packet as a whole.
    Packet(Kind, Option<packet::Field>),
}

/// One field.
#[derive(Clone, Copy, Debug)]
pub struct Entry {
    /// Its register or packet, or `V#`, `T#` or `S#`.
    pub owner: &'static str,
    /// Its name, which is empty where the owner has no fields.
    pub name: &'static str,
    /// The family, if only one has it.
    pub family: Option<Family>,
    /// Where it is.
    pub place: Holder,
    /// What becomes of it.
    pub state: State,
}

/// The packets that no driver and no stream from a console has been seen to use. Other emulators are their only source.
pub const FROM_READING: &[Kind] = &[
    Kind::COND_INDIRECT_BUFFER,
    Kind::CONTEXT_POP,
    Kind::CONTEXT_PUSH,
    Kind::DRAW_INDEX_INDIRECT_COUNT_MULTI,
    Kind::DRAW_INDIRECT_COUNT_MULTI,
    Kind::DUMP_CONST_RAM,
    Kind::EVENT_WRITE_EOS,
    Kind::GET_LOD_STATS,
    Kind::INCREMENT_CE_COUNTER,
    Kind::INCREMENT_DE_COUNTER,
    Kind::INDIRECT_BUFFER_CONST,
    Kind::LOAD_CONST_RAM,
    Kind::MEM_SEMAPHORE,
    Kind::MEM_SEMAPHORE_GFX7,
    Kind::REWIND,
    Kind::SET_QUEUE_REG,
    Kind::WAIT_ON_CE_COUNTER,
    Kind::WAIT_ON_DE_COUNTER_DIFF,
    Kind::WRITE_CONST_RAM,
];

/// A line of `states.txt`.
struct Rule {
    owner: &'static str,
    /// Empty for all fields.
    names: Vec<&'static str>,
    state: State,
}

fn rules() -> Vec<Rule> {
    let (mut rules, mut state) = (Vec::new(), State::Refused);
    for line in include_str!("states.txt").lines().filter(|line| !line.is_empty() && !line.starts_with("//")) {
        if line.starts_with(' ') {
            let mut words = line.split_whitespace();
            rules.push(Rule { owner: words.next().unwrap_or_default(), names: words.collect(), state });
            continue;
        }
        state = match (line.split_once(": "), line.split_once(' ')) {
            (Some(("no effect", reason)), _) => State::NoEffect(reason),
            (Some(("host", reason)), _) => State::LeftToHost(reason),
            (Some(("unchecked", reason)), _) => State::Unchecked(reason),
            (_, Some(("through", source))) => State::Honoured(Reader::Through(source)),
            _ if line == "whole" => State::Honoured(Reader::Whole),
            _ if line == "refused" => State::Refused,
            _ if line == "taken as set" => State::TakenAsSet,
            _ => panic!("states.txt has no heading {line:?}"),
        };
    }
    rules
}

/// `*` in the pattern stands for any text, and `?` for one letter.
fn fits(pattern: &[u8], text: &[u8]) -> bool {
    match (pattern.split_first(), text.split_first()) {
        (Some((b'*', rest)), _) => (0..=text.len()).any(|skipped| fits(rest, &text[skipped..])),
        (Some((wanted, rest)), Some((letter, text))) => (*wanted == b'?' || wanted == letter) && fits(rest, text),
        (pattern, text) => pattern.is_none() && text.is_none(),
    }
}

impl Rule {
    fn covers(&self, owner: &str, name: &str) -> bool {
        fits(self.owner.as_bytes(), owner.as_bytes())
            && (self.names.is_empty() || self.names.iter().any(|own| fits(own.as_bytes(), name.as_bytes())))
    }
}

fn list() -> Vec<Entry> {
    let (rules, mut entries) = (rules(), Vec::new());
    let mut add = |owner, name, family, place| {
        let ruled = rules.iter().find(|rule| rule.covers(owner, name));
        let state = match place {
            Holder::Register(field) if refusals::is_refused(field) => State::Refused,
            _ => ruled.map_or(State::Honoured(Reader::Itself), |rule| rule.state),
        };
        entries.push(Entry { owner, name, family, place, state });
    };
    for register in registers::tables() {
        if register.fields.is_empty() {
            add(register.name, "", register.family, Holder::Register(Field::new(register.first, 0, 31)));
        }
        for info in register.fields {
            add(register.name, info.name, info.family.or(register.family), Holder::Register(info.field));
        }
    }
    for &(owner, family, dword, fields) in descriptors::WORDS {
        for field in fields.split(' ') {
            let parts: Vec<_> = field.split(':').collect();
            let [first, bits] = [1, 2].map(|n| parts[n].parse::<u32>().expect("a field has a place and a width"));
            add(owner, parts[0], family, Holder::Descriptor { dword, mask: u32::MAX >> (32 - bits) << first });
        }
    }
    for &kind in Kind::ALL {
        if kind.fields().is_empty() {
            add(kind.name(), "", None, Holder::Packet(kind, None));
        }
        for &field in kind.fields() {
            add(kind.name(), field.name(), None, Holder::Packet(kind, Some(field)));
        }
    }
    entries
}

/// Every field: of registers, then of descriptors, then of packets.
pub fn entries() -> &'static [Entry] {
    static ENTRIES: LazyLock<Vec<Entry>> = LazyLock::new(list);
    &ENTRIES
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_of_the_states_decides_some_field() {
        let decides = |rule: &Rule| {
            entries().iter().any(|entry| entry.state == rule.state && rule.covers(entry.owner, entry.name))
        };
        let idle: Vec<_> =
            rules().into_iter().filter(|rule| !decides(rule)).map(|rule| (rule.owner, rule.names)).collect();
        assert_eq!(idle, []);
    }
}
