//! Turns the nodes that a trace needs into steps over a small file of registers.

use rustc_hash::FxHashMap;

use super::exact::{Base, Known, Node, Reg, ZERO};
use crate::ir::{Alu, Type};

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

#[derive(Debug, Default, Hash)]
pub(super) struct Schedule {
    /// The first registers.
    pub constants: Vec<u32>,
    /// Which word of user data goes to which register.
    pub user_data: Vec<(u8, Reg)>,
    pub steps: Vec<Step>,
    pub registers: usize,
}

/// The registers of the nodes that are needed.
pub(super) struct Placement {
    registers: Vec<Reg>,
}

impl Placement {
    pub fn new(nodes: usize) -> Self {
        Self { registers: vec![ZERO; nodes] }
    }

    /// The register of a needed node, once scheduled.
    pub fn register(&self, node: Reg) -> Reg {
        self.registers[usize::from(node)]
    }

    pub fn schedule(&mut self, nodes: &[Node], needed: &[bool]) -> Schedule {
        let needed: Vec<Reg> = (0..nodes.len() as Reg).filter(|&node| needed[usize::from(node)]).collect();
        let mut schedule = Schedule::default();
        let mut loads: FxHashMap<Base, Vec<(i32, Reg)>> = FxHashMap::default();
        for &node in &needed {
            match nodes[usize::from(node)] {
                Node::Const(bits) => {
                    self.assign(&mut schedule, node);
                    schedule.constants.push(bits);
                }
                Node::Load { base, offset } => loads.entry(base).or_default().push((offset, node)),
                _ => {}
            }
        }
        for &node in &needed {
            match nodes[usize::from(node)] {
                Node::Const(_) => {}
                Node::UserData(index) => {
                    let to = self.assign(&mut schedule, node);
                    schedule.user_data.push((index, to));
                }
                Node::Entry(_) => unreachable!("what depends on an index is cut out as a table"),
                Node::ProgramAddress { high } => {
                    let to = self.assign(&mut schedule, node);
                    schedule.steps.push(Step::ProgramAddress { to, high });
                }
                Node::Alu { op, operand, args, high } => {
                    let (to, args) =
                        (self.assign(&mut schedule, node), args.map(|arg| arg.map(|reg| self.register(reg))));
                    schedule.steps.push(Step::Alu { to, op, operand, args, high });
                }
                Node::Load { base, .. } => {
                    let mut words = loads.remove(&base).unwrap_or_default();
                    words.sort_unstable();
                    let base = base.map(|reg| self.register(reg));
                    for run in words.chunk_by(|a, b| a.0.checked_add(4) == Some(b.0)) {
                        let to = schedule.registers as Reg;
                        run.iter().for_each(|&(_, node)| _ = self.assign(&mut schedule, node));
                        schedule.steps.push(Step::Load { to, count: run.len() as u16, base, offset: run[0].0 });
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
