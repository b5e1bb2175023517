//! Lowers a whole program, block by block.

use smallvec::SmallVec;

use super::registers::{JoinId, Register, Registers, Snapshot};
use super::{Lowerer, alu, compute, image, memory};
use crate::abi::FaultKind;
use crate::cfg::{Exit, Graph, Listing, Node, Step};
use crate::code::CodeOffset;
use crate::config::{Config, Stage};
use crate::error::{Error, Result};
use crate::ir::{BlockId, Builder, Edge, Float, Function, Value};
use crate::isa::{DsOp, Flow, Kind};
use crate::link::Jump;
use crate::{geometry, stage};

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
    pub jumps: Vec<Jump>,
}

pub(crate) fn lower(listing: &Listing, config: &Config) -> Result<Lowered> {
    let graph = Graph::new(listing)?;
    let Stage::Pixel(pixels) = &config.stage else { return lower_graph(listing, &graph, config, false) };
    let reads_corners = stage::corners::are_read(listing, pixels);
    let lowered = lower_graph(listing, &graph, config, reads_corners)?;
    if !reads_corners && stage::barycentrics::are_numbers(&lowered.ir) {
        return lower_graph(listing, &graph, config, true);
    }
    Ok(lowered)
}

fn lower_graph(listing: &Listing, graph: &Graph, config: &Config, reads_corners: bool) -> Result<Lowered> {
    let mut builder = Builder::new(config.wave, 64 + VALUES_PER_INSTRUCTION * listing.nodes.len());
    let registers = Registers::new(&mut builder, config.mode, graph.blocks.len());
    let has_forks = !listing.resumptions.is_empty();
    let mut cx = Lowerer {
        config,
        reads_corners,
        builder,
        registers,
        code: listing.code,
        next: CodeOffset { part: 0, dwords: 0 },
        jumps: Vec::new(),
        has_forks,
        has_early_valid_mask: false,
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
            condition = cx.node(node).map_err(|cause| listing.blame(node.position, cause))?;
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
    let jumps = cx.jumps();
    Ok(Lowered { ir: cx.builder.finish(), keeps_denormals, jumps })
}

impl Lowerer<'_> {
    /// Passes an `s_sendmsg` to the stage. A compute wave's messages go nowhere.
    pub fn send_message(&mut self, message: u16) -> Result<()> {
        const ORDERED_PS_DONE: u16 = 7;
        match &self.config.stage {
            Stage::Compute(_) => Ok(()),
            // The host's critical section is the whole program.
            Stage::Pixel(_) if message == ORDERED_PS_DONE => Ok(()),
            Stage::Vertex(_) | Stage::Pixel(_) => stage::message(self, message),
            Stage::Geometry(abi) => geometry::message(self, abi, message),
        }
    }

    fn prologue(&mut self) -> Result<()> {
        if !self.isa().is_gcn() && matches!(self.config.stage, Stage::Vertex(_) | Stage::Geometry(_)) {
            self.offer_second_half();
        }
        match &self.config.stage {
            Stage::Compute(stage) => compute::prologue(self, stage),
            Stage::Vertex(_) | Stage::Pixel(_) => stage::prologue(self),
            Stage::Geometry(abi) => geometry::prologue(self, abi),
        }
    }

    /// Lowers one node, and gives its condition if it is a branch.
    #[inline]
    fn node(&mut self, node: &Node) -> Result<Option<Value>> {
        match node.step {
            Step::Instruction => {}
            Step::Jump { returns_to } => {
                if let Flow::Indirect { target, link } = node.instruction.flow() {
                    self.jump(node.position.at, target, link.is_some(), returns_to);
                }
            }
            Step::JumpsTo(target) => return Ok(Some(self.jumps_to(target))),
            Step::MustJumpTo(target) => {
                self.must_jump_to(target);
                return Ok(None);
            }
            Step::Resumes(side) => return Ok(self.resumption(side)),
        }
        self.instruction(node)
    }

    fn instruction(&mut self, node: &Node) -> Result<Option<Value>> {
        let at = node.position.at;
        self.next = CodeOffset { dwords: at.dwords + u32::from(node.instruction.dwords), ..at };
        match (&node.instruction.kind, &self.config.stage) {
            (Kind::Scalar(scalar), _) => match node.instruction.flow() {
                Flow::Next | Flow::Call(..) | Flow::Indirect { .. } => alu::scalar(self, scalar)?,
                Flow::Branch(..) => return Ok(Some(alu::branch_condition(self, scalar))),
                Flow::Fault(_) => {
                    let always = self.bool(true);
                    self.fault(FaultKind::Trap, always);
                }
                Flow::End | Flow::Jump(_) => {}
            },
            (Kind::Smem(smem), _) => memory::smem(self, smem)?,
            _ if node.position.skips => {}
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

    /// Whether a join goes on at `place`. One that has no place left to try is a fault.
    fn resumption(&mut self, place: Option<CodeOffset>) -> Option<Value> {
        let Some(place) = place else {
            let always = self.bool(true);
            self.fault(FaultKind::Unsupported, always);
            return None;
        };
        self.next = place;
        Some(alu::resumes_next(self))
    }

    fn leave(&mut self, exit: Exit, condition: Option<Value>, arrivals: &mut [Arrivals]) -> Result<()> {
        let (condition, targets) = match exit {
            Exit::End => {
                self.end();
                return Ok(());
            }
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
