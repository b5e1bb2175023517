//! Tables of descriptors that a program indexes while it runs.
//!
//! A [`Table`] is the part of a trace that depends on the index, cut loose from the rest. It gives any entry from a
//! few *inputs*, so a backend can read a bindless heap when its turn comes, and keep what it found for as long as
//! the heap is unchanged.

use std::hash::Hash;

use rustc_hash::FxHashMap;

use super::exact::{Graph, Node, Reg, ZERO};
use super::run::gather;
use super::schedule::{Placement, Schedule};
use super::types::{TraceInput, TraceMemory};

/// How to work out the entries of one table.
#[derive(Debug, Hash)]
pub struct Table {
    schedule: Schedule,
    words: [Reg; 8],
    /// For S#s that are only ever used with the T# of the same index: that T#.
    image: Option<[Reg; 8]>,
    identity: u128,
}

/// One entry of a [`Table`].
#[derive(Clone, Copy, Debug)]
pub struct TableEntry {
    /// The descriptor.
    pub words: [u32; 8],
    /// If it is an S# that the program uses with one T# alone, that T#.
    pub image: Option<[u32; 8]>,
    /// Whether all that it was made from is mapped.
    pub is_mapped: bool,
}

/// Copies the nodes that depend on the index, in an order that does not depend on the rest of the program.
struct Cutter<'a> {
    graph: &'a Graph<'a>,
    nodes: Vec<Node>,
    copies: FxHashMap<Reg, Reg>,
    inputs: Vec<Reg>,
}

impl Cutter<'_> {
    fn copy(&mut self, old: Reg) -> Reg {
        if let Some(&copy) = self.copies.get(&old) {
            return copy;
        }
        let node = match self.graph.nodes[usize::from(old)] {
            constant @ Node::Const(_) => constant,
            Node::Entry(_) => Node::UserData(0),
            _ if self.graph.selectors[usize::from(old)].is_none() => {
                self.inputs.push(old);
                Node::UserData(self.inputs.len() as u8)
            }
            Node::Alu { op, operand, args, high } => {
                Node::Alu { op, operand, args: args.map(|arg| arg.map(|reg| self.copy(reg))), high }
            }
            Node::Load { base, offset } => Node::Load { base: base.map(|reg| self.copy(reg)), offset },
            Node::UserData(_) | Node::ProgramAddress { .. } => unreachable!("these do not depend on an index"),
        };
        self.nodes.push(node);
        self.copies.insert(old, self.nodes.len() as Reg - 1);
        self.nodes.len() as Reg - 1
    }
}

impl Table {
    /// The most inputs of one table.
    pub(super) const MOST_INPUTS: usize = 63;

    /// The table whose entries are `words`, and the nodes of `graph` that are its inputs.
    pub(super) fn new(graph: &Graph, words: [Reg; 8], image: Option<[Reg; 8]>) -> (Self, Vec<Reg>) {
        let mut cutter = Cutter { graph, nodes: Vec::new(), copies: FxHashMap::default(), inputs: Vec::new() };
        cutter.copy(ZERO);
        let words = words.map(|word| cutter.copy(word));
        let image = image.map(|image| image.map(|word| cutter.copy(word)));
        let mut placement = Placement::new(cutter.nodes.len());
        let schedule = placement.schedule(&cutter.nodes, &vec![true; cutter.nodes.len()]);
        let place = |words: [Reg; 8]| words.map(|word| placement.register(word));
        let mut table = Self { schedule, words: place(words), image: image.map(place), identity: 0 };
        let mut hasher = xxhash_rust::xxh3::Xxh3::new();
        table.hash(&mut hasher);
        table.identity = hasher.digest128();
        (table, cutter.inputs)
    }

    /// A hash of all that it does. Tables that share one give the same entries for the same inputs.
    pub fn identity(&self) -> u128 {
        self.identity
    }

    /// What reads its entries, for the inputs of one run.
    pub fn reader(&self, inputs: &[u32]) -> TableReader<'_> {
        TableReader { table: self, user_data: [&[0], inputs].concat(), registers: Vec::new() }
    }
}

/// A [`Table`] with its inputs.
pub struct TableReader<'a> {
    table: &'a Table,
    /// The index, and then the inputs.
    user_data: Vec<u32>,
    registers: Vec<u32>,
}

impl TableReader<'_> {
    /// The entry at `index`. One that lies past the end of the table's buffer is made without reading `memory`.
    pub fn entry(&mut self, index: u32, memory: &mut impl TraceMemory) -> TableEntry {
        let Self { table, user_data, registers } = self;
        user_data[0] = index;
        let is_mapped = table.schedule.run(&TraceInput::new(user_data, 0), memory, registers);
        let image = table.image.map(|image| gather(registers, image));
        TableEntry { words: gather(registers, table.words), image, is_mapped }
    }
}
