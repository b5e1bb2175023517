//! The argument block, which holds only the words that the shader uses. It starts in push constants, which cost a draw
//! least, and goes on in a uniform buffer.

use std::ops::Range;

use rspirv::spirv::{Decoration, Op, StorageClass};

use super::emitter::{Emitter, Hoisted};
use super::module::{Id, Module};
use crate::abi::{self, Argument, ArgumentLayout, Pointer};
use crate::config::Stage;
use crate::error::{Error, Result};

/// Every Vulkan device allows a uniform buffer of 16 KiB.
const MAX_WORDS: u32 = 4096;

pub(super) struct ArgumentBlock {
    constants: Id,
    /// The dwords of push constants that are the block's.
    pushed: Range<u32>,
    /// The first that the shader may read, and whether it reads any.
    first_constant: u32,
    uses_constants: bool,
    buffer: Id,
    binding: u32,
    layout: ArgumentLayout,
}

impl ArgumentBlock {
    pub fn new(module: &mut Module, stage: &Stage, push_dwords: u32) -> Self {
        let (is_pixel, pushed) = (matches!(stage, Stage::Pixel(_)), abi::pushed_dwords(stage, push_dwords));
        Self {
            constants: module.id(),
            first_constant: if is_pixel { 0 } else { pushed.start },
            pushed,
            uses_constants: false,
            buffer: module.id(),
            binding: if is_pixel { abi::PIXEL_ARGUMENT_BINDING } else { abi::ARGUMENT_BINDING },
            layout: ArgumentLayout::default(),
        }
    }

    /// Declares the block, now that its size is known.
    pub fn declare(self, module: &mut Module) -> Result<ArgumentLayout> {
        let words = self.layout.dwords() as u32;
        if words > MAX_WORDS {
            return Err(Error::Limit { what: "words of arguments", limit: MAX_WORDS });
        }
        let (word, end) = (module.types.u32, self.pushed.start + words);
        if self.uses_constants {
            let count = end.min(self.pushed.end) - self.first_constant;
            let block = array_block(module, (word, 4), count, 4 * self.first_constant);
            module.name_global(self.constants, StorageClass::PushConstant, block);
        }
        if end > self.pushed.end {
            let row = module.vector(word, 4);
            let block = array_block(module, (row, 16), (end - self.pushed.end) / 4, 0);
            module.name_global(self.buffer, StorageClass::Uniform, block);
            module.decorate(self.buffer, Decoration::DescriptorSet, &[abi::ARGUMENT_SET]);
            module.decorate(self.buffer, Decoration::Binding, &[self.binding]);
        }
        Ok(self.layout)
    }
}

/// The type of a block that holds one array, `offset` bytes in.
fn array_block(module: &mut Module, (element, stride): (Id, u32), count: u32, offset: u32) -> Id {
    let count = module.u32(count);
    let array = module.distinct_type(Op::TypeArray, &[element, count]);
    let block = module.distinct_type(Op::TypeStruct, &[array]);
    module.decorate(array, Decoration::ArrayStride, &[stride]);
    module.decorate(block, Decoration::Block, &[]);
    module.decorate_member(block, 0, Decoration::Offset, &[offset]);
    block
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
        let ArgumentBlock { layout: ArgumentLayout { words }, pushed, buffer, .. } = &mut self.arguments;
        let index = words.iter().position(|&word| word == argument).unwrap_or_else(|| {
            words.push(argument);
            words.len() - 1
        });
        let (place, buffer) = (pushed.start + index as u32, *buffer);
        let Some(index) = place.checked_sub(pushed.end) else { return self.push_constant(place) };
        let path = [buffer, self.u32(0), self.u32(index / 4), self.u32(index % 4)];
        self.load_word(StorageClass::Uniform, &path)
    }

    /// Loads a dword of the push constants.
    pub(super) fn push_constant(&mut self, place: u32) -> Id {
        self.arguments.uses_constants = true;
        let ArgumentBlock { constants, first_constant, .. } = self.arguments;
        let path = [constants, self.u32(0), self.u32(place - first_constant)];
        self.load_word(StorageClass::PushConstant, &path)
    }

    fn load_word(&mut self, class: StorageClass, path: &[Id]) -> Id {
        let word = self.types.u32;
        let pointer = self.pointer(class, word);
        let place = self.op(Op::AccessChain, pointer, path);
        self.op(Op::Load, word, &[place])
    }
}
