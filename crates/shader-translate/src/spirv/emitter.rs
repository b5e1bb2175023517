//! The state of one translation: which SPIR-V result holds each value of the IR.

use std::cell::OnceCell;
use std::ops::{Deref, DerefMut};

use rspirv::spirv::{BuiltIn, Capability, Op, StorageClass};
use rustc_hash::FxHashMap;

use super::arguments::ArgumentBlock;
use super::arrays::Lds;
use super::coherence::Unordered;
use super::controls::Denormals;
use super::loops;
use super::module::{Id, Module};
use crate::config::{Config, Options, Stage};
use crate::ir::image::{self, Resource};
use crate::ir::{Function, Type, Value};
use crate::passes::{Layout, Plan};
use crate::program::Program;
use crate::quirks::Quirks;

/// A result, and the construct that it was made in. It serves until that construct ends.
#[derive(Clone, Copy, Default)]
struct Scoped {
    id: Id,
    scope: u32,
}

impl Scoped {
    const OUTERMOST: u32 = 1;

    fn everywhere(id: Id) -> Self {
        Self { id, scope: Self::OUTERMOST }
    }
}

/// One value in one of an invocation's lanes.
#[derive(Clone, Copy, Default)]
struct Held {
    bits: Scoped,
    float: Scoped,
    /// The variable that carries it out of its construct, or 0.
    variable: Id,
    /// The variable that gives a phi its value, or 0.
    incoming: Id,
}

/// Something that is worked out once, at the start of the program.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Hoisted {
    Argument(crate::abi::Argument),
    Pointer(crate::abi::Pointer),
    /// A buffer's address, rounded down to a multiple of this many bytes.
    Base(crate::ir::Space, u32),
    /// The first offset in a buffer at which this many bytes do not fit.
    Limit(crate::ir::Space, u32),
    BuiltIn(BuiltIn),
    Invocation,
    Lane(u32),
    Scratch(u32),
    Lds,
    Group,
    Next,
}

/// Writes the SPIR-V of a function. It reads as the [`Module`] written so far.
pub(crate) struct Emitter<'a> {
    /// The program, with its IR before specialisation.
    pub program: &'a Program,
    /// The IR that is being written.
    pub function: &'a Function,
    pub config: &'a Config,
    pub options: &'a Options<'a>,
    /// The images and samplers, in the order of their bindings.
    pub images: Vec<Resource>,
    pub(super) plan: Plan,
    pub(super) lds: Lds,
    pub(super) unordered: Unordered,
    pub(super) denormals: Denormals,
    /// Whether doubles have been used to keep denormal singles.
    pub(super) stands_in_with_doubles: bool,
    /// For each block, whether its accesses loop over the invocation's lanes; empty if none do.
    pub(super) rolled: Vec<bool>,
    pub(super) has_loops: bool,
    /// The variable that says whether a misaligned access has met two pages that lie apart.
    pub(super) straddled: Option<Id>,
    /// The workgroup's number in the order of starting, where that stands for its id.
    pub(super) ticket: Option<Id>,
    /// For each value, whether anything but floating-point arithmetic uses it.
    pub(super) bits_matter: OnceCell<Vec<bool>>,
    /// For each value, whether the bits of a NaN in it can be seen.
    pub(super) nans_show: OnceCell<Vec<bool>>,
    /// While an effect is written for a subgroup that is larger than its wave: whether the invocation has a lane.
    pub(super) has_lane: Option<Id>,
    /// The value that is being written.
    pub(super) current: Value,
    /// How many guest lanes each invocation runs.
    pub(super) slots: u32,
    /// The one that instructions are being written for.
    pub(super) slot: u32,
    pub(super) arguments: ArgumentBlock,
    module: Module,
    held: Vec<Held>,
    hoisted: FxHashMap<Hoisted, Id>,
    at_start: bool,
    scope: u32,
    /// Whether each construct is still open. The first stands for no result at all.
    open: Vec<bool>,
}

impl Deref for Emitter<'_> {
    type Target = Module;

    #[inline]
    fn deref(&self) -> &Module {
        &self.module
    }
}

impl DerefMut for Emitter<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Module {
        &mut self.module
    }
}

impl<'a> Emitter<'a> {
    pub(super) fn new(program: &'a Program, function: &'a Function, plan: Plan, options: &'a Options) -> Self {
        let slots = match plan.layout {
            Layout::Alone | Layout::Quad => 1,
            Layout::WaveInQuad => function.wave().lanes() / 4,
            Layout::Subgroup => function.wave().lanes().div_ceil(options.capabilities.subgroup_size(function.wave())),
        };
        let mut module = Module::new(8 * function.values().len() * slots.min(4) as usize);
        Self {
            program,
            function,
            config: program.config(),
            options,
            images: image::resources(function),
            plan,
            lds: Lds::choose(function, program.config(), &options.capabilities),
            denormals: Denormals::of(program, &options.capabilities),
            unordered: Unordered::Stores,
            stands_in_with_doubles: false,
            nans_show: OnceCell::new(),
            has_lane: None,
            rolled: if options.capabilities.quirks.contains(Quirks::SERIAL_ACCESSES) && slots > 1 {
                loops::rolled_blocks(function)
            } else {
                Vec::new()
            },
            has_loops: false,
            straddled: None,
            ticket: None,
            bits_matter: OnceCell::new(),
            current: Value(0),
            slots,
            slot: 0,
            arguments: ArgumentBlock::new(&mut module, &program.config().stage, options.capabilities.push_dwords),
            module,
            held: vec![Held::default(); function.value_count() * slots as usize],
            hoisted: FxHashMap::with_capacity_and_hasher(56, Default::default()),
            at_start: false,
            scope: Scoped::OUTERMOST,
            open: vec![false, true],
        }
    }

    /// Whether the host's driver has a quirk.
    #[inline]
    pub(super) fn has(&self, quirk: Quirks) -> bool {
        self.options.capabilities.quirks.contains(quirk)
    }

    pub(super) fn into_parts(self) -> (Module, ArgumentBlock) {
        (self.module, self.arguments)
    }

    /// The SPIR-V type of a value's bits: `bool`, `u32`, `u64` or a vector of `u32`.
    #[inline]
    pub fn type_of(&mut self, ty: Type) -> Id {
        let types = self.types;
        match ty {
            Type::Void => types.void,
            Type::Bool => types.bool,
            Type::B32 => types.u32,
            Type::B64 => types.u64,
            Type::Words(count) => self.vector(types.u32, count.into()),
        }
    }

    /// A value in the current lane, with the type of its bits.
    #[inline(always)]
    pub fn bits(&mut self, value: Value) -> Id {
        self.bits_in(value, self.slot)
    }

    /// A B32 as an `f32`, or a B64 as an `f64`.
    pub fn float(&mut self, value: Value) -> Id {
        let place = self.place(value, self.slot);
        if let Some(id) = self.usable(self.held[place].float) {
            return id;
        }
        let (ty, wide) = (self.float_type(self.function.ty(value)), self.function.ty(value) == Type::B64);
        self.held[place].float = match self.function.constant(value) {
            Some(bits) => {
                let words = &[bits as u32, (bits >> 32) as u32][..1 + usize::from(wide)];
                Scoped::everywhere(self.constant(Op::Constant, ty, words))
            }
            None => {
                let bits = self.bits(value);
                let id = self.op(Op::Bitcast, ty, &[bits]);
                self.scoped(id)
            }
        };
        self.held[place].float.id
    }

    pub(super) fn float_type(&mut self, ty: Type) -> Id {
        if ty != Type::B64 {
            return self.types.f32;
        }
        self.capability(Capability::Float64);
        self.ty(Op::TypeFloat, &[64])
    }

    /// A value in any of the invocation's lanes.
    #[inline(always)]
    pub(super) fn bits_in(&mut self, value: Value, slot: u32) -> Id {
        let place = self.place(value, slot);
        self.usable(self.held[place].bits).unwrap_or_else(|| self.make_bits(value, place))
    }

    #[inline(never)]
    fn make_bits(&mut self, value: Value, place: usize) -> Id {
        let (held, ty) = (self.held[place], self.function.ty(value));
        self.held[place].bits = if let Some(bits) = self.function.constant(value) {
            Scoped::everywhere(match ty {
                Type::Bool => self.bool(bits != 0),
                Type::B64 => self.u64(bits),
                _ => self.u32(bits as u32),
            })
        } else {
            let ty = self.type_of(ty);
            let (op, source) = self.usable(held.float).map_or((Op::Load, held.variable), |float| (Op::Bitcast, float));
            let id = self.op(op, ty, &[source]);
            self.scoped(id)
        };
        self.held[place].bits.id
    }

    /// The variable that gives a phi its value in the current lane.
    pub(super) fn phi_variable(&mut self, phi: Value) -> Id {
        let place = self.place(phi, self.slot);
        if self.held[place].incoming == 0 {
            let ty = self.type_of(self.function.ty(phi));
            self.held[place].incoming = self.variable(ty);
        }
        self.held[place].incoming
    }

    /// How many of the invocation's lanes hold copies of a value.
    #[inline]
    pub(super) fn copies(&self, value: Value) -> u32 {
        if self.function.is_uniform(value) { 1 } else { self.slots }
    }

    /// Notes the result that holds a value in the current lane.
    #[inline]
    pub(super) fn define(&mut self, value: Value, result: Made) {
        let place = self.place(value, self.slot);
        match result {
            Made::Bits(id) => self.held[place].bits = self.scoped(id),
            Made::Float(id) => self.held[place].float = self.scoped(id),
        }
    }

    /// Whether a value has been written already.
    pub(super) fn is_defined(&self, value: Value) -> bool {
        self.held[self.place(value, 0)].bits.id != 0
    }

    /// Keeps a value in a variable, for uses outside the current construct.
    pub(super) fn keep(&mut self, value: Value) {
        let (ty, bits) = (self.type_of(self.function.ty(value)), self.bits(value));
        let (place, variable) = (self.place(value, self.slot), self.variable(ty));
        self.held[place].variable = variable;
        self.statement(Op::Store, &[variable, bits]);
    }

    /// A variable that carries a value of the program. A host that cuts loops runs on after one that did
    /// not finish, so there it starts as zero, which every bounds check allows for.
    pub(super) fn variable(&mut self, ty: Id) -> Id {
        let initial = self.has(Quirks::CUTS_LOOPS).then(|| self.constant(Op::ConstantNull, ty, &[]));
        self.local_with(ty, initial)
    }

    /// Runs `body` with these results standing in for `values` in the current lane.
    pub(super) fn standing_in<T>(&mut self, values: &[Value], results: &[Id], body: impl FnOnce(&mut Self) -> T) -> T {
        let replace = |(&value, &id): (&Value, &Id)| {
            let (place, bits) = (self.place(value, self.slot), self.scoped(id));
            (place, std::mem::replace(&mut self.held[place], Held { bits, ..Held::default() }))
        };
        let originals: Vec<_> = values.iter().zip(results).map(replace).collect();
        let result = body(self);
        originals.into_iter().for_each(|(place, held)| self.held[place] = held);
        result
    }

    /// Writes the inside of a construct.
    pub(super) fn nested<T>(&mut self, body: impl FnOnce(&mut Self) -> T) -> T {
        let (outer, inner) = (self.scope, self.open.len());
        self.open.push(true);
        self.scope = inner as u32;
        let result = body(self);
        self.open[inner] = false;
        self.scope = outer;
        result
    }

    /// What `make` gives, worked out once at the start of the program. It may use no IR value.
    pub(super) fn hoist(&mut self, what: Hoisted, make: impl FnOnce(&mut Self) -> Id) -> Id {
        if let Some(&id) = self.hoisted.get(&what) {
            return id;
        }
        let was_at_start = std::mem::replace(&mut self.at_start, true);
        if !was_at_start {
            self.swap_start();
        }
        let id = make(self);
        if !was_at_start {
            self.swap_start();
        }
        self.at_start = was_at_start;
        self.hoisted.insert(what, id);
        id
    }

    /// The value of a built-in input of `count` integers.
    pub(super) fn integer_input(&mut self, built_in: BuiltIn, count: u32) -> Id {
        self.hoist(Hoisted::BuiltIn(built_in), |e| {
            let (ty, flat) = (e.type_of(Type::Words(count as u8)), matches!(e.config.stage, Stage::Pixel(_)));
            let variable = e.built_in(built_in, StorageClass::Input, ty, flat);
            e.op(Op::Load, ty, &[variable])
        })
    }

    #[inline]
    fn place(&self, value: Value, slot: u32) -> usize {
        value.index() * self.slots as usize + if self.function.is_uniform(value) { 0 } else { slot as usize }
    }

    #[inline]
    fn scoped(&self, id: Id) -> Scoped {
        Scoped { id, scope: self.scope }
    }

    #[inline]
    fn usable(&self, result: Scoped) -> Option<Id> {
        self.open[result.scope as usize].then_some(result.id)
    }
}

/// A result, in whichever type its instruction gave.
#[derive(Clone, Copy)]
pub(super) enum Made {
    Bits(Id),
    Float(Id),
}
