//! Turns the nodes that a trace needs into steps over a small file of registers.

use rustc_hash::FxHashMap;

use super::exact::{Base, Graph, Known, Node, Reg, ZERO};
use crate::ir::{Alu, Type, Value};

#[derive(Clone, Copy, Debug, Hash)]
pub(super) enum Step {
    ProgramAddress {
        to: Reg,
        high: bool,
    },
    Alu {
        to: Reg,
        op: Alu,
        operand: Type,
        args: [Known; 3],
        high: bool,
    },
    /// Reads neighbouring dwords at once, whichever instructions load them.
    Load {
        to: Reg,
        count: u16,
        base: Base,
        offset: i32,
    },
}

/// The steps that make one entry of the tables that share a selector.
#[derive(Debug, Default, Hash)]
pub(super) struct Table {
    pub entry: Reg,
    pub steps: Vec<Step>,
}

#[derive(Debug, Default, Hash)]
pub(super) struct Schedule {
    /// The first registers.
    pub constants: Vec<u32>,
    /// Which word of user data goes to which register.
    pub user_data: Vec<(u8, Reg)>,
    pub steps: Vec<Step>,
    pub tables: Vec<Table>,
    pub registers: usize,
}

/// The registers of the nodes that are needed.
pub(super) struct Placement {
    registers: Vec<Reg>,
    tables: FxHashMap<Value, usize>,
}

impl Placement {
    pub fn new(graph: &Graph) -> Self {
        Self { registers: vec![ZERO; graph.nodes.len()], tables: FxHashMap::default() }
    }

    /// The register of a needed node, once scheduled.
    pub fn register(&self, node: Reg) -> Reg {
        self.registers[usize::from(node)]
    }

    /// The table of a selector, if any needed node depends on it.
    pub fn table(&self, selector: Value) -> Option<usize> {
        self.tables.get(&selector).copied()
    }

    pub fn schedule(&mut self, graph: &Graph) -> Schedule {
        let needed: Vec<Reg> = (0..graph.nodes.len() as Reg).filter(|&node| graph.needed[usize::from(node)]).collect();
        let mut schedule = Schedule::default();
        let mut loads: FxHashMap<Base, Vec<(i32, Reg)>> = FxHashMap::default();
        for &node in &needed {
            match graph.nodes[usize::from(node)] {
                Node::Const(bits) => {
                    self.assign(&mut schedule, node);
                    schedule.constants.push(bits);
                }
                Node::Load { base, offset } => loads.entry(base).or_default().push((offset, node)),
                _ => {}
            }
        }
        for &node in &needed {
            let table = graph.selectors[usize::from(node)].map(|selector| {
                let table = *self.tables.entry(selector).or_insert(schedule.tables.len());
                schedule.tables.resize_with(schedule.tables.len().max(table + 1), Table::default);
                table
            });
            match graph.nodes[usize::from(node)] {
                Node::Const(_) => {}
                Node::UserData(index) => {
                    let to = self.assign(&mut schedule, node);
                    schedule.user_data.push((index, to));
                }
                Node::Entry(selector) => {
                    let to = self.assign(&mut schedule, node);
                    schedule.tables[self.tables[&selector]].entry = to;
                }
                Node::ProgramAddress { high } => {
                    let to = self.assign(&mut schedule, node);
                    schedule.steps.push(Step::ProgramAddress { to, high });
                }
                Node::Alu { op, operand, args, high } => {
                    let (to, args) =
                        (self.assign(&mut schedule, node), args.map(|arg| arg.map(|reg| self.register(reg))));
                    schedule.steps_of(table).push(Step::Alu { to, op, operand, args, high });
                }
                Node::Load { base, .. } => {
                    let mut words = loads.remove(&base).unwrap_or_default();
                    words.sort_unstable();
                    let base = base.map(|reg| self.register(reg));
                    for run in words.chunk_by(|a, b| a.0.checked_add(4) == Some(b.0)) {
                        let to = schedule.registers as Reg;
                        run.iter().for_each(|&(_, node)| _ = self.assign(&mut schedule, node));
                        schedule.steps_of(table).push(Step::Load {
                            to,
                            count: run.len() as u16,
                            base,
                            offset: run[0].0,
                        });
                    }
                }
            }
        }
        schedule
    }

    fn assign(&mut self, schedule: &mut Schedule, node: Reg) -> Reg {
        let register = schedule.registers as Reg;
        schedule.registers += 1;
        self.registers[usize::from(node)] = register;
        register
    }
}

impl Schedule {
    fn steps_of(&mut self, table: Option<usize>) -> &mut Vec<Step> {
        table.map_or(&mut self.steps, |table| &mut self.tables[table].steps)
    }
}
