//! From a function to segments of steps.

use std::sync::atomic::{Ordering, fence};

use rustc_hash::FxHashSet;

use super::access::{self, Target};
use super::arithmetic::{self, Slots};
use super::frame::{Step, step};
use super::image;
use super::layout::{Layout, dwords, in_rows, owner};
use super::{Executable, Exit, Segment, lanes};
use crate::config::{Config, Stage};
use crate::error::{Error, Result};
use crate::ir::image::{HostImage, ImageOp, Texel};
use crate::ir::{Alu, BlockId, Function, Op, Space, Terminator, Type, Value, Width};

struct Compiler<'a> {
    function: &'a Function,
    threads: [u32; 3],
    layout: Layout<'a>,
    /// Each block's first segment has the block's number.
    segments: Vec<Segment>,
    steps: Vec<Step>,
}

impl Executable {
    /// Compiles the [specialised](crate::Program::specialise) IR of a compute program.
    pub fn new(function: &Function, config: &Config) -> Result<Self> {
        let Stage::Compute(stage) = &config.stage else { return Err(Error::unsupported("drawing on the CPU")) };
        let threads = stage.threads.map(u32::from);
        let segments = function.block_ids().map(|_| Segment { steps: Vec::new(), exit: Exit::Return }).collect();
        let layout = Layout::new(function, config.scratch_bytes);
        let mut compiler = Compiler { function, threads, layout, segments, steps: Vec::new() };
        function.block_ids().try_for_each(|block| compiler.block(block))?;
        Ok(Self {
            setup: compiler.layout.setup,
            segments: compiler.segments,
            shape: compiler.layout.shape,
            waves: threads.iter().product::<u32>().div_ceil(function.wave().lanes()),
            lds_bytes: config.lds_bytes,
        })
    }
}

impl Compiler<'_> {
    fn block(&mut self, id: BlockId) -> Result<()> {
        let (block, mut segment) = (self.function.block(id), id.index());
        for &value in self.function.body(id) {
            if self.function.op(value) == Op::Barrier {
                let next = self.new_segment();
                self.close(segment, Exit::Barrier(next));
                segment = next;
            } else if owner(self.function, value).is_none() {
                self.value(value)?;
            }
            self.layout.passed(value);
        }
        match block.terminator {
            Terminator::Return => self.close(segment, Exit::Return),
            Terminator::Jump(target) => self.edge(segment, id, target),
            Terminator::Branch { condition, then, otherwise } => {
                let steps = std::mem::take(&mut self.steps);
                let [then, otherwise] = [then, otherwise].map(|target| {
                    if target > id && self.function.phis(target).is_empty() {
                        return target.index();
                    }
                    let edge = self.new_segment();
                    self.edge(edge, id, target);
                    edge
                });
                let condition = self.layout.slots(condition)[0];
                self.segments[segment] = Segment { steps, exit: Exit::Branch { condition, then, otherwise } };
            }
        }
        self.layout.end_block();
        Ok(())
    }

    fn new_segment(&mut self) -> usize {
        self.segments.push(Segment { steps: Vec::new(), exit: Exit::Return });
        self.segments.len() - 1
    }

    fn close(&mut self, segment: usize, exit: Exit) {
        self.segments[segment] = Segment { steps: std::mem::take(&mut self.steps), exit };
    }

    /// Gives the target's phis their values, all at once, and ends `segment` with the jump.
    fn edge(&mut self, segment: usize, from: BlockId, to: BlockId) {
        let function = self.function;
        let (mut rows, mut scalars) = (Vec::new(), Vec::new());
        for &phi in function.phis(to) {
            let (source, target) = (function.args(phi)[function.predecessor_index(from, to)], self.layout.slots(phi));
            if in_rows(function, phi) {
                rows.extend(target.into_iter().zip(self.rows(source)).take(dwords(function.ty(phi))));
            } else {
                scalars.push((target[0], self.layout.slots(source)[0]));
            }
        }
        let mut temporary = Vec::new();
        let rows = in_sequence(rows, || *temporary.push_mut(self.layout.spare_rows()));
        let scalars = in_sequence(scalars, || self.layout.fresh_scalar());
        temporary.into_iter().for_each(|rows| self.layout.release_rows(rows));
        if !rows.is_empty() || !scalars.is_empty() {
            self.steps.push(arithmetic::moves(rows, scalars));
        }
        self.layout.end_block();
        self.close(segment, if to <= from { Exit::Repeat(to.index()) } else { Exit::Jump(to.index()) });
    }

    fn rows(&mut self, value: Value) -> Slots {
        self.layout.rows(value, &mut self.steps)
    }

    fn scalar(&self, args: &[Value], n: usize) -> usize {
        args.get(n).map_or(0, |&arg| self.layout.slots(arg)[0])
    }

    fn value(&mut self, value: Value) -> Result<()> {
        let function = self.function;
        let (args, ty) = (function.args(value), function.ty(value));
        let to = self.layout.define(value);
        let step = match function.op(value) {
            Op::Const(bits) => {
                let bits = if ty == Type::Bool { bits.wrapping_neg() } else { bits };
                self.layout.setup.push(step(move |frame, _| frame.scalars[to[0]] = bits));
                return Ok(());
            }
            Op::Input(input) => {
                let step = lanes::input(input, to[0], function.wave(), self.threads);
                let step = step.ok_or_else(|| Error::unsupported("running a program that is not specialised"))?;
                if lanes::lasts_a_dispatch(input) { &mut self.layout.setup } else { &mut self.steps }.push(step);
                return Ok(());
            }
            Op::Alu(op) => self.alu(value, op, [to[0], to[1]]),
            Op::Lanes(op) => {
                let from = [0, 1].map(|n| match args.get(n) {
                    Some(&arg) if lanes::takes_rows(op)[n] => self.rows(arg)[0],
                    _ => self.scalar(args, n),
                });
                lanes::exchange(op, function.is_uniform(value), to[0], from)
            }
            Op::Load(memory) if function.is_uniform(value) => {
                let target = Target {
                    space: memory.space,
                    address: self.layout.slots(args[0]),
                    mask: self.scalar(args, 1),
                    unaligned: memory.unaligned,
                    probes: memory.width == Width::Probe,
                };
                access::load_scalar(target, memory.width, to)
            }
            Op::Load(memory) => {
                let target = self.target(memory.space, memory.unaligned, args)?;
                access::load(Target { probes: memory.width == Width::Probe, ..target }, memory.width, to)
            }
            Op::Store(memory) => {
                let data = [2, 3, 4, 5].map(|n| args.get(n).map_or(0, |&word| self.rows(word)[0]));
                access::store(self.target(memory.space, memory.unaligned, args)?, memory.width, data)
            }
            Op::Atomic(space, op) => {
                let operands = [args[2], args[args.len() - 1]].map(|operand| self.rows(operand));
                access::atomic(self.target(space, false, args)?, op, ty, [to[0], to[1]], operands)
            }
            Op::Fence => step(|_, _| fence(Ordering::SeqCst)),
            Op::Fault(kind) => {
                let mask = self.scalar(args, 0);
                step(move |frame, around| around.fault = around.fault.or((frame.mask(mask) != 0).then_some(kind)))
            }
            Op::Image(ImageOp::Locate(view)) => image::locate(view, [1, 2, 3, 4].map(|n| self.rows(args[n])[0]), to),
            Op::Image(ImageOp::Size(view @ HostImage { texel: Texel::Raw { .. }, .. })) => image::size(view, to),
            Op::Image(_) => return Err(Error::unsupported("sampling, or reading sRGB or blocks, on the CPU")),
            op => return Err(Error::unsupported(format!("{op:?} on the CPU"))),
        };
        self.steps.push(step);
        Ok(())
    }

    fn alu(&mut self, value: Value, op: Alu, to: Slots) -> Step {
        let function = self.function;
        let args = function.args(value);
        let (operand, scalars) = (function.ty(args[0]), [0, 1, 2].map(|n| self.scalar(args, n)));
        if operand == Type::Bool && function.ty(value) == Type::Bool {
            return arithmetic::logic(op, to[0], scalars);
        }
        if function.is_uniform(value) {
            return arithmetic::scalar(op, operand, to[0], scalars);
        }
        if op == Alu::Select {
            let (then, otherwise) = (self.rows(args[1]), self.rows(args[2]));
            let select = |dword: usize| arithmetic::select(to[dword], scalars[0], then[dword], otherwise[dword]);
            self.steps.extend((function.ty(value) == Type::B64).then(|| select(1)));
            return select(0);
        }
        let from = [0, 1, 2].map(|n| args.get(n).map_or([0; 2], |&arg| self.rows(arg)));
        arithmetic::vector(op, operand, to, from)
    }

    fn target(&mut self, space: Space, unaligned: bool, args: &[Value]) -> Result<Target> {
        if let Space::System(_) = space {
            return Err(Error::unsupported("a stage's own buffers on the CPU"));
        }
        Ok(Target { space, unaligned, probes: false, address: self.rows(args[0]), mask: self.scalar(args, 1) })
    }
}

/// Orders moves (to, from) that happen at once. A source that is also a target is saved first.
fn in_sequence(mut moves: Vec<(usize, usize)>, mut temporary: impl FnMut() -> usize) -> Vec<(usize, usize)> {
    moves.retain(|(to, from)| to != from);
    let targets: FxHashSet<usize> = moves.iter().map(|&(to, _)| to).collect();
    let mut sequence = Vec::with_capacity(moves.len());
    for (_, from) in moves.iter_mut().filter(|(_, from)| targets.contains(from)) {
        let saved = temporary();
        sequence.push((saved, std::mem::replace(from, saved)));
    }
    sequence.extend(moves);
    sequence
}
