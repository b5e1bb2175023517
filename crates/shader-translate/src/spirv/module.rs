//! A SPIR-V module, written straight into words.

use rspirv::spirv::{
    self, BuiltIn, Capability, Decoration, ExecutionMode, ExecutionModel, GlslStd450Op, Op, StorageClass,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// The name of a result in a module.
pub(crate) type Id = u32;

/// SPIR-V 1.5, which is what Vulkan 1.2 takes.
const VERSION: u32 = 0x0001_0500;
/// The id of the GLSL.std.450 instruction set.
const GLSL: Id = 1;

/// The types that every module declares.
#[derive(Clone, Copy, Default)]
pub(crate) struct Types {
    pub void: Id,
    pub bool: Id,
    pub u32: Id,
    pub i32: Id,
    pub u64: Id,
    pub f32: Id,
}

/// What something that is declared once is known by: an opcode and a length, then that many words.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Name(u64, u64, u64, u64);

impl Name {
    #[inline(always)]
    fn new(op: Op, first: &[u32], rest: &[u32]) -> Self {
        let mut words = [0; 8];
        words[0] = ((first.len() + rest.len()) as u32) << 16 | op as u32;
        words[1..][..first.len()].copy_from_slice(first);
        words[1 + first.len()..][..rest.len()].copy_from_slice(rest);
        let [a, b, c, d] = bytemuck::cast(words);
        Self(a, b, c, d)
    }
}

/// The sections of a module, and the function that is being written.
#[derive(Default)]
pub(crate) struct Module {
    pub types: Types,
    bound: Id,
    capabilities: Vec<Capability>,
    extensions: Vec<&'static str>,
    entry: Option<(ExecutionModel, Id)>,
    modes: Vec<(ExecutionMode, SmallVec<[u32; 3]>)>,
    decorations: Vec<u32>,
    globals: Vec<u32>,
    interface: Vec<Id>,
    functions: Vec<u32>,
    /// The current function's header and variables.
    head: Vec<u32>,
    /// What it does first, so that the results serve all of it.
    start: Vec<u32>,
    code: Vec<u32>,
    label: Id,
    declared: FxHashMap<Name, Id>,
    words: FxHashMap<u32, Id>,
}

#[inline(always)]
fn push<const N: usize>(section: &mut Vec<u32>, op: Op, first: [u32; N], rest: &[u32]) {
    let mut head = [((1 + N + rest.len()) as u32) << 16 | op as u32; 8];
    head[1..=N].copy_from_slice(&first);
    // Operands are so few that a call to copy them would cost more than the copying.
    let end = section.len() + 1 + N + rest.len();
    match *rest {
        [] => {}
        [a] => head[N + 1] = a,
        [a, b] => head[N + 1..N + 3].copy_from_slice(&[a, b]),
        [a, b, c] => head[N + 1..N + 4].copy_from_slice(&[a, b, c]),
        _ => return [&head[..=N], rest].into_iter().for_each(|words| section.extend_from_slice(words)),
    }
    section.extend_from_slice(&head);
    section.truncate(end);
}

fn string(text: &str) -> Vec<u32> {
    let mut bytes = text.as_bytes().to_vec();
    bytes.resize((bytes.len() + 1).next_multiple_of(4), 0);
    bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
}

impl Module {
    /// An empty module, with room for about `words` of code.
    pub fn new(words: usize) -> Self {
        let mut module = Self {
            bound: GLSL + 1,
            decorations: Vec::with_capacity(128),
            globals: Vec::with_capacity(512),
            head: Vec::with_capacity(128),
            start: Vec::with_capacity(512),
            code: Vec::with_capacity(256 + words),
            declared: FxHashMap::with_capacity_and_hasher(56, Default::default()),
            words: FxHashMap::with_capacity_and_hasher(56, Default::default()),
            ..Self::default()
        };
        module.capabilities = vec![Capability::Shader, Capability::Int64, Capability::PhysicalStorageBufferAddresses];
        module.types = Types {
            void: module.ty(Op::TypeVoid, &[]),
            bool: module.ty(Op::TypeBool, &[]),
            u32: module.ty(Op::TypeInt, &[32, 0]),
            i32: module.ty(Op::TypeInt, &[32, 1]),
            u64: module.ty(Op::TypeInt, &[64, 0]),
            f32: module.ty(Op::TypeFloat, &[32]),
        };
        module
    }

    pub fn id(&mut self) -> Id {
        self.bound += 1;
        self.bound - 1
    }

    pub fn capability(&mut self, capability: Capability) {
        if !self.has_capability(capability) {
            self.capabilities.push(capability);
        }
    }

    pub fn has_capability(&self, capability: Capability) -> bool {
        self.capabilities.contains(&capability)
    }

    pub fn extension(&mut self, name: &'static str) {
        if !self.extensions.contains(&name) {
            self.extensions.push(name);
        }
    }

    /// Makes `function` the entry point, `main`. Every global variable is in its interface.
    pub fn set_entry_point(&mut self, model: ExecutionModel, function: Id) {
        self.entry = Some((model, function));
    }

    pub fn execution_mode(&mut self, mode: ExecutionMode, operands: &[u32]) {
        let mode = (mode, operands.into());
        if !self.modes.contains(&mode) {
            self.modes.push(mode);
        }
    }

    pub fn decorate(&mut self, target: Id, decoration: Decoration, operands: &[u32]) {
        push(&mut self.decorations, Op::Decorate, [target, decoration as u32], operands);
    }

    pub fn decorate_member(&mut self, structure: Id, member: u32, decoration: Decoration, operands: &[u32]) {
        push(&mut self.decorations, Op::MemberDecorate, [structure, member, decoration as u32], operands);
    }

    /// A type, declared once.
    #[inline(always)]
    pub fn ty(&mut self, op: Op, operands: &[u32]) -> Id {
        self.once(op, operands, |module| module.distinct_type(op, operands))
    }

    /// A new array or structure type, which may be given a layout of its own.
    pub fn distinct_type(&mut self, op: Op, operands: &[u32]) -> Id {
        let id = self.id();
        push(&mut self.globals, op, [id], operands);
        id
    }

    /// A vector type, or `component` itself for a count of one.
    pub fn vector(&mut self, component: Id, count: u32) -> Id {
        if count == 1 { component } else { self.ty(Op::TypeVector, &[component, count]) }
    }

    pub fn array(&mut self, element: Id, count: u32) -> Id {
        let count = self.u32(count);
        self.ty(Op::TypeArray, &[element, count])
    }

    pub fn pointer(&mut self, class: StorageClass, pointee: Id) -> Id {
        self.ty(Op::TypePointer, &[class as u32, pointee])
    }

    /// A constant, declared once. `op` is `Constant`, `ConstantComposite`, `ConstantNull` or the like.
    #[inline(always)]
    pub fn constant(&mut self, op: Op, ty: Id, operands: &[u32]) -> Id {
        self.named(Name::new(op, &[ty], operands), |module| {
            let id = module.id();
            push(&mut module.globals, op, [ty, id], operands);
            id
        })
    }

    pub fn bool(&mut self, truth: bool) -> Id {
        self.constant(if truth { Op::ConstantTrue } else { Op::ConstantFalse }, self.types.bool, &[])
    }

    pub fn u32(&mut self, number: u32) -> Id {
        *self.words.entry(number).or_insert_with(|| {
            push(&mut self.globals, Op::Constant, [self.types.u32, self.bound], &[number]);
            self.bound += 1;
            self.bound - 1
        })
    }

    pub fn u64(&mut self, number: u64) -> Id {
        self.constant(Op::Constant, self.types.u64, &[number as u32, (number >> 32) as u32])
    }

    pub fn f32(&mut self, number: f32) -> Id {
        self.constant(Op::Constant, self.types.f32, &[number.to_bits()])
    }

    /// A new global variable that holds a `ty`.
    pub fn global(&mut self, class: StorageClass, ty: Id) -> Id {
        let id = self.id();
        self.name_global(id, class, ty);
        id
    }

    /// A new variable of the invocation, which starts as the constant `initial`.
    pub fn private(&mut self, ty: Id, initial: Id) -> Id {
        let (pointer, id) = (self.pointer(StorageClass::Private, ty), self.id());
        push(&mut self.globals, Op::Variable, [pointer, id], &[StorageClass::Private as u32, initial]);
        self.interface.push(id);
        id
    }

    /// Declares a global variable under an id that code already uses.
    pub fn name_global(&mut self, id: Id, class: StorageClass, ty: Id) {
        let pointer = self.pointer(class, ty);
        push(&mut self.globals, Op::Variable, [pointer, id], &[class as u32]);
        self.interface.push(id);
    }

    /// The variable of a built-in input or output, declared once. `flat` suits a pixel's integers.
    pub fn built_in(&mut self, built_in: BuiltIn, class: StorageClass, ty: Id, flat: bool) -> Id {
        self.once(Op::Variable, &[built_in as u32, class as u32], |module| {
            let variable = module.global(class, ty);
            module.decorate(variable, Decoration::BuiltIn, &[built_in as u32]);
            if flat {
                module.decorate(variable, Decoration::Flat, &[]);
            }
            variable
        })
    }

    /// What `make` gave the first time that it was asked for under this `op` and `key`, of up to seven words.
    #[inline(always)]
    pub fn once(&mut self, op: Op, key: &[u32], make: impl FnOnce(&mut Self) -> Id) -> Id {
        self.named(Name::new(op, &[], key), make)
    }

    #[inline(always)]
    fn named(&mut self, name: Name, make: impl FnOnce(&mut Self) -> Id) -> Id {
        self.look_up(&name).unwrap_or_else(|| {
            let id = make(self);
            self.declare(name, id);
            id
        })
    }

    #[inline(never)]
    fn look_up(&self, name: &Name) -> Option<Id> {
        self.declared.get(name).copied()
    }

    #[inline(never)]
    fn declare(&mut self, name: Name, id: Id) {
        self.declared.insert(name, id);
    }

    /// Starts a function that takes and returns nothing.
    pub fn begin_function(&mut self) -> Id {
        let (ty, id, label) = (self.ty(Op::TypeFunction, &[self.types.void]), self.id(), self.id());
        push(&mut self.head, Op::Function, [self.types.void, id], &[0, ty]);
        push(&mut self.head, Op::Label, [label], &[]);
        self.label = label;
        id
    }

    /// Returns from the function, and ends it.
    pub fn end_function(&mut self) {
        self.statement(Op::Return, &[]);
        self.statement(Op::FunctionEnd, &[]);
        self.functions.reserve(self.head.len() + self.start.len() + self.code.len());
        for part in [&mut self.head, &mut self.start, &mut self.code] {
            self.functions.append(part);
        }
    }

    /// A new variable of the function.
    pub fn local(&mut self, ty: Id) -> Id {
        self.local_with(ty, None)
    }

    /// The same, with the constant that it starts as.
    pub fn local_with(&mut self, ty: Id, initial: Option<Id>) -> Id {
        let (pointer, id) = (self.pointer(StorageClass::Function, ty), self.id());
        push(&mut self.head, Op::Variable, [pointer, id, StorageClass::Function as u32], initial.as_slice());
        id
    }

    /// Changes whether instructions go to the function's start, where there may be no branch.
    pub(super) fn swap_start(&mut self) {
        std::mem::swap(&mut self.start, &mut self.code);
    }

    /// An instruction with a result.
    pub fn op(&mut self, op: Op, ty: Id, operands: &[u32]) -> Id {
        let id = self.id();
        push(&mut self.code, op, [ty, id], operands);
        id
    }

    /// An instruction without one.
    pub fn statement(&mut self, op: Op, operands: &[u32]) {
        push(&mut self.code, op, [], operands);
    }

    pub fn glsl(&mut self, op: GlslStd450Op, ty: Id, operands: &[Id]) -> Id {
        let id = self.id();
        push(&mut self.code, Op::ExtInst, [ty, id, GLSL, op as u32], operands);
        id
    }

    /// An operation on 32-bit integers whose second operand is a constant.
    pub fn with_constant(&mut self, op: Op, a: Id, constant: u32) -> Id {
        let compares = matches!(op, Op::IEqual | Op::INotEqual | Op::ULessThan | Op::UGreaterThanEqual);
        let b = self.u32(constant);
        self.op(op, if compares { self.types.bool } else { self.types.u32 }, &[a, b])
    }

    /// Starts a block.
    pub fn label(&mut self, label: Id) {
        self.statement(Op::Label, &[label]);
        self.label = label;
    }

    /// The block that is being written.
    pub fn current_label(&self) -> Id {
        self.label
    }

    pub fn finish(self) -> Vec<u32> {
        let size = 128 + self.interface.len() + self.decorations.len() + self.globals.len() + self.functions.len();
        let mut words = Vec::with_capacity(size);
        words.extend([spirv::MAGIC_NUMBER, VERSION, 0, self.bound, 0]);
        for &capability in &self.capabilities {
            push(&mut words, Op::Capability, [capability as u32], &[]);
        }
        for name in &self.extensions {
            push(&mut words, Op::Extension, [], &string(name));
        }
        push(&mut words, Op::ExtInstImport, [GLSL], &string("GLSL.std.450"));
        let model = if self.has_capability(Capability::VulkanMemoryModel) {
            spirv::MemoryModel::Vulkan
        } else {
            spirv::MemoryModel::GLSL450
        };
        let models = [spirv::AddressingModel::PhysicalStorageBuffer64 as u32, model as u32];
        push(&mut words, Op::MemoryModel, models, &[]);
        if let Some((model, function)) = self.entry {
            push(&mut words, Op::EntryPoint, [model as u32, function], &[string("main"), self.interface].concat());
            for (mode, operands) in &self.modes {
                push(&mut words, Op::ExecutionMode, [function, *mode as u32], operands);
            }
        }
        for section in [self.decorations, self.globals, self.functions] {
            words.extend(section);
        }
        words
    }
}
