//! A program as a host runs it, and its stored form.

use crate::abi::{Argument, ArgumentLayout, Pointer, Workspace};
use crate::ir::image::{HostImage, HostSampler, Resource, Texel, ViewKind};

/// Differs between any two builds whose translations may differ.
pub const SOURCE_HASH: &str = env!("SOURCE_HASH");

/// A program as a host runs it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Translation {
    /// The SPIR-V module, whose entry point is `main`.
    pub spirv: Vec<u32>,
    /// What its argument block holds.
    pub arguments: ArgumentLayout,
    /// What it needs bound in the image set, in the order of the bindings.
    pub images: Vec<Resource>,
    /// The device memory that each of its dispatches needs.
    pub workspace: Workspace,
    /// If its lanes run in step: the size of the full subgroups that its pipeline needs.
    pub subgroup_size: Option<u32>,
}

impl Translation {
    /// Its stored form, which only a build with the same [`SOURCE_HASH`] reads.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut words = Vec::with_capacity(self.spirv.len() + 64);
        self.write(&mut words);
        bytemuck::cast_slice(&words).to_vec()
    }

    /// Reads what [`Self::to_bytes`] gave. The SPIR-V itself is not checked.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (words, []) = bytes.as_chunks() else { return None };
        let mut words = words.iter().map(|&word| u32::from_ne_bytes(word));
        Self::read(&mut words).filter(|_| words.next().is_none())
    }

    /// The module in the Metal Shading Language.
    #[cfg(feature = "msl")]
    pub fn msl(&self) -> crate::Result<String> {
        use spirv_cross2::compile::CompilableTarget;
        use spirv_cross2::compile::msl::MslVersion;
        use spirv_cross2::targets::Msl;

        let mut options = Msl::options();
        options.version = MslVersion::new(3, 1, 0);
        spirv_cross2::Compiler::<Msl>::new(spirv_cross2::Module::from_words(&self.spirv))
            .and_then(|compiler| compiler.compile(&options))
            .map(|source| source.to_string())
            .map_err(|error| crate::Error::unsupported(format!("a shader that Metal cannot express: {error}")))
    }
}

/// Something that is stored as words.
trait Stored: Sized {
    fn write(&self, words: &mut Vec<u32>);
    fn read(words: &mut impl Iterator<Item = u32>) -> Option<Self>;
}

impl<T: Stored> Stored for Vec<T> {
    fn write(&self, words: &mut Vec<u32>) {
        words.push(self.len() as u32);
        self.iter().for_each(|item| item.write(words));
    }

    fn read(words: &mut impl Iterator<Item = u32>) -> Option<Self> {
        (0..words.next()?).map(|_| T::read(words)).collect()
    }
}

impl<T: Stored> Stored for Option<T> {
    fn write(&self, words: &mut Vec<u32>) {
        self.is_some().write(words);
        self.iter().for_each(|item| item.write(words));
    }

    fn read(words: &mut impl Iterator<Item = u32>) -> Option<Self> {
        if bool::read(words)? { T::read(words).map(Some) } else { Some(None) }
    }
}

macro_rules! stored_numbers {
    ($($ty:ty),*) => {$(
        impl Stored for $ty {
            fn write(&self, words: &mut Vec<u32>) {
                words.push((*self).into());
            }

            fn read(words: &mut impl Iterator<Item = u32>) -> Option<Self> {
                words.next()?.try_into().ok()
            }
        }
    )*};
}

stored_numbers!(bool, u8, u16, u32);

/// Stores each form of a type as its number and then its fields.
macro_rules! stored {
    ($($ty:ty { $($tag:literal => $($form:ident)::+ { $($field:tt: $name:ident),* },)* })*) => {$(
        impl Stored for $ty {
            fn write(&self, words: &mut Vec<u32>) {
                match self {
                    $($($form)::+ { $($field: $name),* } => {
                        words.push($tag);
                        $(Stored::write($name, words);)*
                    })*
                }
            }

            fn read(words: &mut impl Iterator<Item = u32>) -> Option<Self> {
                match words.next()? {
                    $($tag => Some($($form)::+ { $($field: Stored::read(words)?),* }),)*
                    _ => None,
                }
            }
        }
    )*};
}

stored! {
    Translation { 0 => Self { spirv: a, arguments: b, images: c, workspace: d, subgroup_size: e }, }
    Workspace { 0 => Self { zeroed_bytes: a, bytes_per_group: b }, }
    ArgumentLayout { 0 => Self { words: a }, }
    Argument {
        0 => Self::UserData { 0: a },
        1 => Self::TracedWord { 0: a },
        2 => Self::BindingSize { 0: a },
        3 => Self::SystemSize { 0: a },
        4 => Self::BaseGroup { 0: a },
        5 => Self::Low { 0: a },
        6 => Self::High { 0: a },
    }
    Pointer {
        0 => Self::Binding { 0: a },
        1 => Self::System { 0: a },
        2 => Self::PageTable {},
        3 => Self::Zeros {},
        4 => Self::FaultWord {},
        5 => Self::Workspace {},
        6 => Self::Program {},
    }
    Resource {
        0 => Self::Image { 0: a },
        1 => Self::Sampler { 0: a },
        2 => Self::Heap {},
    }
    HostImage { 0 => Self { descriptor: a, kind: b, texel: c }, }
    HostSampler { 0 => Self { descriptor: a, image: b, texel: c }, }
    ViewKind {
        0 => Self::Layers {},
        1 => Self::Samples {},
        2 => Self::Volume {},
        3 => Self::Cubes {},
    }
    Texel {
        0 => Self::Float {},
        1 => Self::Uint {},
        2 => Self::Sint {},
        3 => Self::Depth {},
        4 => Self::Raw { bytes: a, level: b, whole: c },
        5 => Self::Srgb {},
        6 => Self::Unorm {},
    }
}
