//! Decides how each access of a program reaches memory, and builds the trace that serves them.

use rustc_hash::FxHashMap;

use super::exact::{Graph, Reg, scalar_load, split_constant};
use super::fetch::Fetch;
use super::interval::{Interval, Rule};
use super::pointers::{self, Holder, LoadedPointer};
use super::range::{Range, Ranges};
use super::rewrite::Plan;
use super::schedule::Placement;
use super::slots::{Slots, Source};
use super::window::{Length, NARROW_BYTES, Origin, Site, Window};
use super::{SlotOrigin, Trace, Unbounded, address, branches, stores};
use crate::config::{Config, Stage};
use crate::ir::access::{AccessOp, Action, DescriptorUse, Transfer};
use crate::ir::image::ImageOp;
use crate::ir::{Alu, Effect, Function, Input, Op, Terminator, Type, Value, Width};
use crate::lower::memory::format;
use crate::lower::memory::resource::{self, check};

/// The most bindings of a trace. Further buffers go through the page table.
const MAX_BINDINGS: usize = 256;
/// The most loaded dwords that a program takes as arguments. It loads further ones itself.
const MAX_WORDS: usize = 256;
/// The most branches that a program is specialised on.
const MAX_CONDITIONS: usize = 16;

struct Compiler<'a> {
    function: &'a Function,
    graph: Graph<'a>,
    ranges: Ranges<'a>,
    trace: Trace,
    origins: FxHashMap<Origin, u16>,
    /// Each binding's sites, by all but their constants.
    sites: FxHashMap<(u16, Site), usize>,
    slots: Slots,
    /// The accesses that go through the page table with no bounds.
    untraced: Vec<(Value, Transfer)>,
}

impl Trace {
    /// The trace of a program's unspecialised IR.
    pub(crate) fn compile(function: &Function, config: &Config) -> Self {
        let plans = vec![Plan::Keep; function.value_count()];
        let mut compiler = Compiler {
            function,
            graph: Graph::new(function),
            ranges: Ranges::new(function, config),
            trace: Self { gcn: config.isa.is_gcn(), plans, ..Self::default() },
            origins: FxHashMap::default(),
            sites: FxHashMap::default(),
            slots: Slots::default(),
            untraced: Vec::new(),
        };
        if matches!(config.stage, Stage::Vertex(_)) {
            compiler.specialise_guards();
        }
        compiler.plan();
        let bindings = &compiler.trace.bindings;
        let writes = bindings.iter().flat_map(|window| &window.sites).any(|site| site.writes);
        compiler.trace.notes_overlaps = matches!(config.stage, Stage::Compute(_)) && writes && bindings.len() > 1;
        compiler.finish()
    }
}

impl Compiler<'_> {
    fn specialise_guards(&mut self) {
        for condition in branches::guards(self.function).into_iter().rev() {
            let condition = self.function.operands_of(condition, Alu::Not).map_or(condition, |[negated]| negated);
            let Some([known, _]) = self.graph.exact(condition) else { continue };
            let conditions = &mut self.trace.conditions;
            if conditions.len() < MAX_CONDITIONS && !conditions.contains(&known) && !self.graph.reads_memory(known) {
                self.trace.plans[condition.index()] = Plan::Condition(conditions.len() as u16);
                conditions.push(known);
                self.graph.need(&[known]);
            }
        }
    }

    /// Walks from each effect to what it uses. A traced descriptor is no use, so the loads that
    /// fetch it are never reached and need no binding. Loaded dwords wait for their turn, since
    /// those that the trace reads anyway are handed over as words.
    fn plan(&mut self) {
        let function = self.function;
        let mut pending: Vec<Value> = Vec::with_capacity(256);
        for (id, block) in function.block_ids().zip(function.blocks()) {
            if let Terminator::Branch { condition, .. } = block.terminator {
                pending.push(condition);
            }
            for &value in function.body(id) {
                match function.op(value) {
                    Op::Alu(_) | Op::Const(_) => {}
                    op if op.effect() == Effect::Writes => pending.push(value),
                    Op::Access(_) => self.trace.plans[value.index()] = Plan::Unused,
                    _ => {}
                }
            }
        }
        pending.reverse();
        let mut seen = vec![false; function.value_count()];
        let mut loaded = Vec::new();
        while !pending.is_empty() {
            while let Some(value) = pending.pop() {
                if std::mem::replace(&mut seen[value.index()], true) {
                    continue;
                }
                let args = function.args(value);
                let is_loaded = |load| function.ty(value) == Type::B32 && scalar_load(function.op(load)).is_some();
                match function.op(value) {
                    Op::Extract(_) if is_loaded(args[0]) => loaded.push((value, args[0])),
                    Op::Access(_) if is_loaded(value) => loaded.push((value, value)),
                    Op::Access(op) => self.plan_access(value, op, &mut pending),
                    Op::Input(Input::ProgramAddress) => self.hand_over(value, &Graph::PROGRAM_ADDRESS),
                    _ if matches!(self.trace.plans[value.index()], Plan::Condition(_)) => {}
                    _ => args.iter().filter(|arg| !seen[arg.index()]).for_each(|&arg| pending.push(arg)),
                }
            }
            self.plan_loaded(&mut loaded, &mut pending);
        }
    }

    fn plan_loaded(&mut self, loaded: &mut Vec<(Value, Value)>, pending: &mut Vec<Value>) {
        for (value, load) in loaded.drain(..) {
            let word = self.graph.recall(value).filter(|&[word, _]| self.graph.needed[usize::from(word)]);
            match (word, self.function.op(value)) {
                (Some([word, _]), _) if self.trace.words.len() < MAX_WORDS => self.hand_over(value, &[word]),
                (_, Op::Access(op)) => self.plan_access(value, op, pending),
                _ => pending.push(load),
            }
        }
    }

    /// Makes a value's dwords arguments of the program.
    fn hand_over(&mut self, value: Value, words: &[Reg]) {
        self.trace.plans[value.index()] = Plan::Word(self.trace.words.len() as u16);
        self.trace.words.extend(words);
        self.graph.need(words);
    }

    /// Plans an access, and adds the operands that its expansion uses to `used`.
    fn plan_access(&mut self, value: Value, op: AccessOp, used: &mut Vec<Value>) {
        let args = self.function.args(value);
        let (plan, unused) = match op {
            AccessOp::Descriptor(usage) => (self.descriptor(args, usage), 0..args.len()),
            AccessOp::Buffer(transfer) if self.is_scratch(args) => {
                (Some(Plan::Scratch), if transfer.action.conversion().is_some() { 1..4 } else { 1..5 })
            }
            // Only the page table knows the holes.
            AccessOp::Buffer(Transfer { action: Action::Load(Width::Probe), .. }) => (None, 0..0),
            AccessOp::Buffer(transfer) => (self.buffer(args, transfer), 1..5),
            AccessOp::Pointer(transfer) => match self.pointer(args, transfer) {
                Some((plan, fixed)) => (Some(plan), if fixed { 1..2 } else { 0..0 }),
                None => (None, 0..0),
            },
            AccessOp::OnChip(part, transfer) => {
                let site = self.site(transfer, args[1], args[0]);
                (self.bind(Origin::OnChip(part), site).map(|binding| Plan::Bound { binding, offset: 0 }), 0..0)
            }
        };
        self.trace.plans[value.index()] = plan.unwrap_or_default();
        match (plan, op.transfer()) {
            (Some(Plan::Slot { selector: Some(selector), .. }), _) => {
                used.extend(selector.mask.into_iter().chain([selector.value]))
            }
            (Some(Plan::UntracedSlot(_)), _) => used.extend(args),
            (Some(_), _) => used.extend(args[..unused.start].iter().chain(&args[unused.end..])),
            (None, Some(transfer)) => {
                let reason = if matches!(op, AccessOp::Buffer(_)) { Unbounded::Descriptor } else { Unbounded::Pointer };
                let trace = &mut self.trace;
                trace.unbounded_reads = trace.unbounded_reads.or(transfer.action.reads().then_some(reason));
                trace.unbounded_writes = trace.unbounded_writes.or(transfer.action.writes().then_some(reason));
                used.extend(args);
                self.untraced.push((value, transfer));
            }
            (None, None) => {}
        }
    }

    /// Compilers add the wave's place in the scratch ring to the base or to the scalar offset.
    fn is_scratch(&self, args: &[Value]) -> bool {
        fn has_offset(function: &Function, value: Value, depth: u8) -> bool {
            match function.op(value) {
                Op::Input(Input::ScratchOffset) => true,
                Op::Alu(Alu::Add) | Op::Phi if depth > 0 => {
                    function.args(value).iter().take(2).any(|&arg| has_offset(function, arg, depth - 1))
                }
                _ => false,
            }
        }
        has_offset(self.function, args[1], 3) || has_offset(self.function, args[7], 3)
    }

    fn site(&mut self, transfer: Transfer, offset: Value, mask: Value) -> Site {
        let (varying, constant) = split_constant(self.function, offset);
        let offset = self.ranges.of(varying, mask);
        self.site_at(transfer, offset, Interval::exactly(constant), Type::B32)
    }

    fn site_at(&self, transfer: Transfer, offset: Range, constants: Interval, ty: Type) -> Site {
        let (offset, constants) = match offset {
            Range::Fixed(fixed) => (Range::ZERO, fixed.plus(constants, ty)),
            Range::Step(_) => (offset, constants),
        };
        let format = transfer.action.conversion().and_then(|conversion| conversion.format);
        let typed = format.map(|format| format::element_bytes(format, self.trace.gcn));
        Site {
            index: Range::ZERO,
            offset,
            soffset: Range::ZERO,
            constants,
            length: transfer.action.bytes().or(typed).map_or(Length::Element, Length::Bytes),
            structured: check::INDEX,
            reads: transfer.action.reads(),
            writes: transfer.action.writes(),
        }
    }

    fn buffer(&mut self, args: &[Value], transfer: Transfer) -> Option<Plan> {
        let (mask, index, offset) = (args[0], args[5], args[6]);
        let origin = if transfer.scalar {
            Origin::ScalarBuffer(self.graph.words(&args[1..4], None)?)
        } else {
            Origin::Buffer(self.graph.words(&args[1..5], None)?)
        };
        let site = Site {
            index: self.ranges.of(index, mask),
            soffset: self.ranges.of(args[7], mask),
            structured: check::gcn_structured(transfer.checks_offset),
            ..self.site(transfer, offset, mask)
        };
        let binding = self.bind(origin, site)?;
        if site.length == Length::Element {
            self.trace.bindings[usize::from(binding)].word3_mask |= resource::FORMAT.mask() | resource::SELECTS.mask();
        }
        Some(Plan::Bound { binding, offset: 0 })
    }

    /// The plan, and whether its offset is a constant.
    fn pointer(&mut self, args: &[Value], transfer: Transfer) -> Option<(Plan, bool)> {
        let (varying, constant) = split_constant(self.function, args[1]);
        let (pointer, offset) = address::split(self.function, &mut self.graph, &mut self.ranges, varying, args[0])?;
        let site = self.site_at(transfer, offset, Interval::exactly(constant), Type::B64);
        let fixed = transfer.scalar && offset == Range::ZERO && constant < NARROW_BYTES && constant.is_multiple_of(4);
        let binding = self.bind(if fixed { Origin::FixedPointer(pointer) } else { Origin::Pointer(pointer) }, site)?;
        Some((Plan::Bound { binding, offset: constant as u32 }, fixed))
    }

    fn bind(&mut self, origin: Origin, site: Site) -> Option<u16> {
        let windows = &mut self.trace.bindings;
        let binding = match self.origins.get(&origin) {
            Some(&binding) => binding,
            None if windows.len() >= MAX_BINDINGS && !matches!(origin, Origin::OnChip(_)) => return None,
            None => {
                windows.push(Window::new(origin, self.trace.gcn));
                self.graph.need(windows.last_mut()?.origin.registers());
                self.origins.insert(origin, windows.len() as u16 - 1);
                windows.len() as u16 - 1
            }
        };
        let window = &mut windows[usize::from(binding)];
        let small = site.offset == Range::ZERO && site.constants.bounds(Type::B64).1 < NARROW_BYTES;
        window.narrow &= small || matches!(origin, Origin::OnChip(_));
        let key = (binding, Site { constants: Interval::default(), ..site });
        let at = *self.sites.entry(key).or_insert(window.sites.len());
        let ty = if matches!(origin, Origin::Pointer(_)) { Type::B64 } else { Type::B32 };
        match window.sites.get_mut(at) {
            Some(old) => old.constants = Rule::Union.apply(ty, old.constants, site.constants),
            None => window.sites.push(site),
        }
        Some(binding)
    }

    fn descriptor(&mut self, args: &[Value], usage: DescriptorUse) -> Option<Plan> {
        let (number, selector) = self.slots.add((self.function, &mut self.graph, &mut self.ranges), args, usage)?;
        let (slot, windows) = (self.slots.get_mut(number), &mut self.trace.bindings);
        if slot.origin != SlotOrigin::Traced {
            slot.map = *self.origins.entry(Origin::Map(number)).or_insert_with(|| {
                windows.push(Window::new(Origin::Map(number), self.trace.gcn));
                windows.len() as u16 - 1
            });
        }
        if slot.origin == SlotOrigin::Untraced {
            return Some(Plan::UntracedSlot(number));
        }
        // Loaded dwords are handed over only if the trace is known to read them.
        if let Some(words) = self.slots.traced_words(number) {
            self.graph.need(&words);
        }
        Some(Plan::Slot { slot: number, selector })
    }

    /// The slots of each T# and S# that are used together.
    fn sampled_pairs(&self) -> Vec<[u16; 2]> {
        let slot = |handle: Value| match self.trace.plans[handle.index()] {
            Plan::Slot { slot, .. } | Plan::UntracedSlot(slot) => Some(slot),
            _ => None,
        };
        let pair = |value| match self.function.op(value) {
            Op::Image(ImageOp::Guest(access)) if access.op.has_sampler() => {
                Some([slot(self.function.args(value)[1])?, slot(self.function.args(value)[2])?])
            }
            _ => None,
        };
        self.function.values().filter_map(pair).collect()
    }

    fn loaded_pointers(&mut self) -> Option<Vec<LoadedPointer>> {
        let (mut found, mut places) = (Vec::new(), FxHashMap::default());
        self.untraced.sort_unstable_by_key(|&(access, _)| access);
        for &(access, transfer) in &self.untraced {
            let (load, pointee) = pointers::source(self.function, &mut self.ranges, access, transfer)?;
            let holder = match self.trace.plans[load.index()] {
                Plan::Bound { binding, .. } => Holder::Binding(binding),
                _ => Holder::Pointer(*places.get(&load)?),
            };
            places.insert(
                access,
                pointers::add(&mut found, LoadedPointer { holder, pointee, writes: transfer.action.writes() }),
            );
        }
        Some(found)
    }

    /// Schedules the nodes, and puts registers in their place.
    fn finish(mut self) -> Trace {
        let pairs = if self.slots.has_tables() { self.sampled_pairs() } else { Vec::new() };
        self.trace.loaded_pointers = self.loaded_pointers();
        let mut trace = self.trace;
        trace.stores = stores::find(self.function, &mut self.graph, &trace.plans, trace.bindings.len());
        (trace.slots, trace.sources) = self.slots.finish(&mut self.graph, &mut trace.words, &pairs);
        let mut placement = Placement::new(self.graph.nodes.len());
        trace.exact = placement.schedule(&self.graph.nodes, &self.graph.needed);
        trace.ranges = self.ranges.program;
        let (mut words, mut specialisation) = (trace.words.len() as u16, trace.conditions.len() as u16);
        let mut registers: Vec<&mut Reg> = trace.words.iter_mut().chain(&mut trace.conditions).collect();
        registers.extend(trace.stores.iter_mut().flat_map(stores::Stores::conditions));
        let mut ranges = Vec::new();
        for window in &mut trace.bindings {
            (window.first_word, window.first_specialisation) = (words, specialisation);
            let extra = u16::from(matches!(window.origin, Origin::Buffer(_)));
            if !window.narrow {
                (words, specialisation) = (words + 3 + extra, specialisation + 1 + extra);
            }
            registers.extend(window.origin.registers());
            ranges.extend(
                window.sites.iter_mut().flat_map(|site| [&mut site.index, &mut site.offset, &mut site.soffset]),
            );
        }
        for source in &mut trace.sources {
            match source {
                Source::Words(words) => registers.extend(words),
                Source::Table { entries, .. } => ranges.push(entries),
                Source::Untraced => {}
            }
        }
        let place = |register: &mut Reg| {
            *register = placement.register(*register);
            *register
        };
        let mut deciding: Vec<Reg> = registers.into_iter().map(place).collect();
        deciding.retain(|&register| usize::from(register) >= trace.exact.constants.len());
        trace.ranges.keep(ranges);
        trace.deciding = (trace.slots.iter().all(|slot| slot.origin != SlotOrigin::Table)
            && trace.ranges.is_fixed_without_ids())
        .then_some(deciding);
        trace.bindings.iter_mut().for_each(|window| window.fetch = Fetch::of(&window.sites));
        trace.specialisation_words = usize::from(specialisation) + usize::from(trace.notes_overlaps);
        trace
    }
}
