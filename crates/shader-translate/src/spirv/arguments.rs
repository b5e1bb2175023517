//! The argument block: a uniform buffer that holds only the words that the shader uses.

use rspirv::spirv::{Decoration, Op, StorageClass};

use super::emitter::Hoisted;
use super::{Emitter, Id, Module};
use crate::abi::{self, Argument, ArgumentLayout, Pointer};
use crate::{Error, Result, Stage};

/// Every Vulkan device allows a uniform buffer of 16 KiB.
const MAX_WORDS: u32 = 4096;

pub(super) struct ArgumentBlock {
    variable: Id,
    layout: ArgumentLayout,
}

impl ArgumentBlock {
    pub fn new(module: &mut Module) -> Self {
        Self { variable: module.id(), layout: ArgumentLayout::default() }
    }

    /// Declares the block, now that its size is known.
    pub fn declare(self, module: &mut Module, stage: &Stage) -> Result<ArgumentLayout> {
        let words = self.layout.dwords() as u32;
        if words > MAX_WORDS {
            return Err(Error::Limit { what: "words of arguments", limit: MAX_WORDS });
        }
        if words > 0 {
            let (row, rows) = (module.vector(module.types.u32, 4), module.u32(words / 4));
            let array = module.distinct_type(Op::TypeArray, &[row, rows]);
            let block = module.distinct_type(Op::TypeStruct, &[array]);
            module.decorate(array, Decoration::ArrayStride, &[16]);
            module.decorate(block, Decoration::Block, &[]);
            module.decorate_member(block, 0, Decoration::Offset, &[0]);
            module.name_global(self.variable, StorageClass::Uniform, block);
            let is_pixel = matches!(stage, Stage::Pixel(_));
            let binding = if is_pixel { abi::PIXEL_ARGUMENT_BINDING } else { abi::ARGUMENT_BINDING };
            module.decorate(self.variable, Decoration::DescriptorSet, &[abi::ARGUMENT_SET]);
            module.decorate(self.variable, Decoration::Binding, &[binding]);
        }
        Ok(self.layout)
    }
}

impl Emitter<'_> {
    /// A word of the argument block.
    pub(super) fn argument(&mut self, argument: Argument) -> Id {
        self.hoist(Hoisted::Argument(argument), |e| e.load_argument(argument))
    }

    /// An address in the argument block, as a `u64`.
    pub(super) fn address(&mut self, pointer: Pointer) -> Id {
        self.hoist(Hoisted::Pointer(pointer), |e| {
            let halves = [e.load_argument(Argument::Low(pointer)), e.load_argument(Argument::High(pointer))];
            e.pack(halves)
        })
    }

    /// Loads a word of the argument block here and now, in any function.
    pub(crate) fn load_argument(&mut self, argument: Argument) -> Id {
        let words = &mut self.arguments.layout.words;
        let index = words.iter().position(|&word| word == argument).unwrap_or_else(|| {
            words.push(argument);
            words.len() - 1
        }) as u32;
        let (word, variable) = (self.types.u32, self.arguments.variable);
        let path = [variable, self.u32(0), self.u32(index / 4), self.u32(index % 4)];
        let pointer = self.pointer(StorageClass::Uniform, word);
        let place = self.op(Op::AccessChain, pointer, &path);
        self.op(Op::Load, word, &[place])
    }
}
