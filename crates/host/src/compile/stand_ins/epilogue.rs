//! Adding code that runs after a module's entry point, and changes its outputs.

use operations::Cause;
use rspirv::binary::Assemble;
use rspirv::dr::{Builder, Instruction, Module, Operand};
use rspirv::spirv::{Decoration, FunctionControl, Op, StorageClass, Word};

pub(super) type Built<T> = Result<T, rspirv::dr::Error>;

/// A module whose new entry point has called the old one. `code` adds to it.
pub(super) struct Epilogue {
    pub code: Builder,
}

pub(super) fn broken(error: impl std::fmt::Display) -> Cause {
    Cause::Shader(format!("a stand-in cannot be added to the shader: {error}"))
}

impl Epilogue {
    pub fn new(spirv: &[u32]) -> Result<Self, Cause> {
        let mut module = rspirv::dr::load_words(spirv).map_err(broken)?;
        // An entry point's function cannot be called, so the new one takes its place in every declaration.
        let old = module.entry_points[0].operands[1].unwrap_id_ref();
        let header = module.header.as_mut().expect("a loaded module has a header");
        let new = header.bound;
        header.bound += 1;
        module.entry_points[0].operands[1] = Operand::IdRef(new);
        module.execution_modes.iter_mut().for_each(|mode| mode.operands[0] = Operand::IdRef(new));

        let mut code = Builder::new_from_module(module);
        let void = code.type_void();
        let signature = code.type_function(void, []);
        code.begin_function(void, Some(new), FunctionControl::NONE, signature).map_err(broken)?;
        code.begin_block(None).map_err(broken)?;
        code.function_call(void, None, old, []).map_err(broken)?;
        Ok(Self { code })
    }

    pub fn finish(mut self) -> Result<Vec<u32>, Cause> {
        self.code.ret().and_then(|()| self.code.end_function()).map_err(broken)?;
        Ok(self.code.module().assemble())
    }

    pub fn module(&mut self) -> &mut Module {
        self.code.module_mut()
    }

    /// The declaration of a type, a constant or a global variable.
    pub fn declaration(&self, id: Word) -> &Instruction {
        let mut all = self.code.module_ref().types_global_values.iter();
        all.find(|declaration| declaration.result_id == Some(id)).expect("the module is valid")
    }

    /// The type of what a global variable holds.
    pub fn pointee(&self, variable: Word) -> Word {
        let pointer = self.declaration(variable).result_type.expect("a variable has a type");
        self.declaration(pointer).operands[1].unwrap_id_ref()
    }

    /// The output variable that has `decoration`, with `value`.
    pub fn output(&self, decoration: Decoration, value: Operand) -> Option<Word> {
        let wanted = [Operand::Decoration(decoration), value];
        let decorated = self.code.module_ref().annotations.iter().filter(|each| each.operands[1..] == wanted);
        let is_output = |id: &Word| self.declaration(*id).operands[0] == Operand::StorageClass(StorageClass::Output);
        decorated.map(|each| each.operands[0].unwrap_id_ref()).find(is_output)
    }

    /// Makes an output, which the shader stores whole, a private variable.
    pub fn make_private(&mut self, variable: Word) {
        let pointee = self.pointee(variable);
        self.module().annotations.retain(|each| each.operands[0] != Operand::IdRef(variable));
        self.module().types_global_values.retain(|each| each.result_id != Some(variable));
        self.declare(variable, StorageClass::Private, pointee);
    }

    /// A new global variable.
    pub fn variable(&mut self, class: StorageClass, pointee: Word) -> Word {
        let variable = self.code.id();
        self.declare(variable, class, pointee);
        // Before SPIR-V 1.4, an entry point lists only its inputs and outputs.
        if self.code.version() >= Some((1, 4)) || matches!(class, StorageClass::Input | StorageClass::Output) {
            self.module().entry_points[0].operands.push(Operand::IdRef(variable));
        }
        variable
    }

    fn declare(&mut self, variable: Word, class: StorageClass, pointee: Word) {
        let pointer = self.code.type_pointer(None, class, pointee);
        let declaration = Instruction::new(Op::Variable, Some(pointer), Some(variable), vec![class.into()]);
        self.module().types_global_values.push(declaration);
    }

    pub fn load(&mut self, variable: Word) -> Built<Word> {
        let ty = self.pointee(variable);
        self.code.load(ty, None, variable, None, [])
    }

    pub fn float(&mut self, value: f32) -> Word {
        let float = self.code.type_float(32, None);
        self.code.constant_bit32(float, value.to_bits())
    }

    pub fn unsigned(&mut self, value: u32) -> Word {
        let unsigned = self.code.type_int(32, 0);
        self.code.constant_bit32(unsigned, value)
    }
}
