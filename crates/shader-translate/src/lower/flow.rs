//! Lowers a whole program, block by block.

use smallvec::SmallVec;

use super::registers::{JoinId, Register, Registers, Snapshot};
use super::{Context, alu, compute, image, memory};
use crate::abi::FaultKind;
use crate::cfg::{Exit, Graph, Listing, Node, Place};
use crate::ir::{BlockId, Builder, Edge, Float, Function, Value};
use crate::isa::{DsOp, Flow, Kind, Operand, Sgpr};
use crate::trace::ADDRESS_MASK;
use crate::{Callee, Config, Error, Result, Stage, geometry, stage};

/// About how many values an instruction makes.
const VALUES_PER_INSTRUCTION: usize = 3;

/// The most values that a program may be lowered to. One relative access can make hundreds.
const MAX_VALUES: u32 = 1 << 21;

/// What is known of a block of machine code.
#[derive(Default)]
struct Arrivals {
    edges: SmallVec<[Edge; 2]>,
    registers: SmallVec<[Snapshot; 2]>,
    /// Where it was lowered, if it heads a loop.
    header: Option<(BlockId, JoinId)>,
}

pub(crate) struct Lowered {
    pub ir: Function,
    /// Whether MODE ever asks for single-precision denormals.
    pub keeps_denormals: bool,
    pub callee: Option<Callee>,
}

pub(crate) fn lower(listing: &Listing, config: &Config) -> Result<Lowered> {
    let graph = Graph::new(listing)?;
    let mut builder = Builder::new(config.wave, 64 + VALUES_PER_INSTRUCTION * listing.nodes.len());
    let registers = Registers::new(&mut builder, config.mode, graph.blocks.len());
    let has_forks = !listing.resumptions.is_empty();
    let mut cx = Context {
        config,
        reads_corners: matches!(&config.stage, Stage::Pixel(stage) if stage::corners::are_read(listing, stage)),
        builder,
        registers,
        next_offset: 0,
        calls_out: Vec::new(),
        in_subroutine: false,
        has_forks,
    };
    cx.prologue()?;

    let mut keeps_denormals = false;
    let mut arrivals: Vec<_> = graph.blocks.iter().map(|_| Arrivals::default()).collect();
    for &index in &graph.order {
        let block = &graph.blocks[index];
        let Arrivals { edges, registers, .. } = std::mem::take(&mut arrivals[index]);
        if index != 0 {
            if edges.is_empty() {
                continue;
            }
            let lowered = cx.begin_block(&edges);
            let join = cx.registers.enter(lowered, registers, block.is_header);
            arrivals[index].header = block.is_header.then_some((lowered, join));
        }
        let mut condition = None;
        for node in &listing.nodes[block.nodes.clone()] {
            keeps_denormals |= cx.single() == Float::F32;
            condition = match node.place.choice {
                None => cx.instruction(listing, node).map_err(|cause| listing.blame(node.place, cause))?,
                Some(choice) => cx.resumption(listing.resumptions.get(usize::from(choice))),
            };
            if cx.value_count() > MAX_VALUES as usize {
                return Err(Error::Limit { what: "operations once it is lowered", limit: MAX_VALUES });
            }
        }
        cx.leave(block.exit, condition, &mut arrivals)?;
    }
    if !cx.registers.modes_agree() {
        return Err(Error::unsupported("a float mode that depends on the path taken"));
    }
    cx.registers.fill_phis(&mut cx.builder);
    let callee = Callee::from_values(&cx.builder, &cx.calls_out)?;
    Ok(Lowered { ir: cx.builder.finish(), keeps_denormals, callee })
}

impl Context<'_> {
    /// Passes an `s_sendmsg` to the stage. A compute wave's messages go nowhere.
    pub fn send_message(&mut self, message: u16) -> Result<()> {
        match &self.config.stage {
            Stage::Compute(_) => Ok(()),
            Stage::Vertex(_) | Stage::Pixel(_) => stage::message(self, message),
            Stage::Geometry(abi) => geometry::message(self, abi, message),
        }
    }

    fn prologue(&mut self) -> Result<()> {
        match &self.config.stage {
            Stage::Compute(stage) => compute::prologue(self, stage),
            Stage::Vertex(_) | Stage::Pixel(_) => stage::prologue(self),
            Stage::Geometry(abi) => geometry::prologue(self, abi),
        }
    }

    /// Lowers one instruction, and gives its condition if it is a branch.
    fn instruction(&mut self, listing: &Listing, node: &Node) -> Result<Option<Value>> {
        self.in_subroutine = node.place.in_subroutine;
        self.next_offset = 4 * (node.place.offset + u32::from(node.instruction.dwords));
        match (&node.instruction.kind, &self.config.stage) {
            (Kind::Scalar(scalar), _) => match node.instruction.flow() {
                Flow::Indirect { target: Operand::Sgpr(pointer), .. } if listing.calls_out.contains(&node.place) => {
                    self.call_out(pointer);
                }
                Flow::Next | Flow::Call(..) | Flow::Indirect { .. } => alu::scalar(self, scalar)?,
                Flow::Branch(..) => return Ok(Some(alu::branch_condition(self, scalar))),
                Flow::Fault(_) => {
                    let always = self.bool(true);
                    self.fault(FaultKind::Trap, always);
                }
                Flow::End | Flow::Jump(_) => {}
            },
            (Kind::Smem(smem), _) => memory::smem(self, smem)?,
            _ if node.place.skips => {}
            (Kind::Vector(vector), _) => alu::vector(self, vector)?,
            (Kind::Ds(ds), _) => match ds.op {
                DsOp::Shuffle(shuffle) => alu::shuffle(self, ds, shuffle)?,
                _ => memory::ds(self, ds)?,
            },
            (Kind::Buffer(buffer), _) => memory::buffer(self, buffer)?,
            (Kind::Flat(flat), _) => memory::flat(self, flat)?,
            (Kind::Image(access), _) => image::lower(self, access)?,
            (Kind::Interp(interp), Stage::Pixel(_)) => stage::interpolate(self, interp)?,
            (Kind::Interp(_), _) => return Err(Error::unsupported("interpolation outside a pixel shader")),
            (Kind::Export(_), Stage::Compute(_)) => return Err(Error::unsupported("an export in a compute shader")),
            (Kind::Export(export), Stage::Geometry(abi)) => geometry::export(self, abi, export)?,
            (Kind::Export(export), _) => stage::export(self, export)?,
        }
        Ok(None)
    }

    fn call_out(&mut self, pointer: Sgpr) {
        let [low, high] = [0, 1].map(|half| self.sgpr(pointer.offset(half)));
        let halves = [self.and_imm(low, !3), self.and_imm(high, (ADDRESS_MASK >> 32) as u32)];
        Register::SUBROUTINE.into_iter().zip(halves).for_each(|(register, half)| self.registers.write(register, half));
        let address = self.pack(halves[0], halves[1]);
        self.calls_out.push(address);
    }

    /// Whether a join goes on at `place`. One that has no place left to try is a fault.
    fn resumption(&mut self, place: Option<&Place>) -> Option<Value> {
        let Some(place) = place else {
            let always = self.bool(true);
            self.fault(FaultKind::Unsupported, always);
            return None;
        };
        (self.in_subroutine, self.next_offset) = (place.in_subroutine, 4 * place.offset);
        Some(alu::resumes_next(self))
    }

    fn leave(&mut self, exit: Exit, condition: Option<Value>, arrivals: &mut [Arrivals]) -> Result<()> {
        let (condition, targets) = match exit {
            Exit::End => return Ok(()),
            Exit::Jump(target) => (None, [target; 2]),
            Exit::Branch(targets) => (condition, targets),
            Exit::Enter { entry, chooser } => {
                let entry = self.u32(entry);
                self.registers.write(Register::ENTRY, entry);
                (None, [chooser; 2])
            }
            Exit::Choose { entry, targets } => {
                let meant = self.read(Register::ENTRY);
                (Some(self.eq_imm(meant, entry)), targets)
            }
        };
        let registers = self.registers.snapshot(self.builder.current_block());
        for (edge, target) in self.builder.fork(condition, targets) {
            let arrivals = &mut arrivals[target];
            if let Some((header, join)) = arrivals.header {
                self.link(edge, header);
                self.registers.come_round(join, registers);
            } else {
                arrivals.edges.push(edge);
                arrivals.registers.push(registers);
            }
        }
        Ok(())
    }
}
