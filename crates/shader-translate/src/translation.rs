//! A program as a host runs it, and its stored form.

use serde::{Deserialize, Serialize};

use crate::abi::{ArgumentLayout, Workspace};
use crate::ir::image::Resource;

/// Differs between any two builds whose translations may differ.
pub const SOURCE_HASH: &str = env!("SOURCE_HASH");

/// A program as a host runs it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
        postcard::to_allocvec(self).expect("a vector has room for anything")
    }

    /// Reads what [`Self::to_bytes`] gave. The SPIR-V itself is not checked.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        postcard::from_bytes(bytes).ok()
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
