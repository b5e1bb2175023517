//! What chooses the SPIR-V of a program.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use operations::{Arenas, Arguments};
use shader_translate::{Capabilities, Options, Program, SOURCE_HASH};
use xxhash_rust::xxh3::Xxh3;

/// A program and its options, borrowed from a batch.
#[derive(Clone, Copy)]
pub(crate) struct Wanted<'a> {
    program: &'a Arc<Program>,
    specialisation: &'a [u32],
    images: &'a [u32],
    aligned_bindings: u64,
}

impl<'a> Wanted<'a> {
    /// The variant of `program` that `arguments` need. `images` are the words of its images.
    #[inline]
    pub(crate) fn new(program: &'a Arc<Program>, arguments: &Arguments, arenas: &'a Arenas, images: &'a [u32]) -> Self {
        let Options { specialisation, aligned_bindings, .. } = arguments.options(arenas, images);
        Self { program, specialisation, images, aligned_bindings }
    }

    pub(crate) fn to_owned(self) -> Variant {
        Variant {
            program: self.program.clone(),
            specialisation: self.specialisation.into(),
            images: self.images.into(),
            aligned_bindings: self.aligned_bindings,
        }
    }

    pub(super) fn options(self, capabilities: Capabilities) -> Options<'a> {
        let Self { specialisation, images, aligned_bindings, .. } = self;
        Options { capabilities, specialisation, images, aligned_bindings }
    }

    /// Programs are interned by content, so their addresses tell them apart.
    #[inline]
    fn identity(self) -> (*const Program, u64, &'a [u32], &'a [u32]) {
        (Arc::as_ptr(self.program), self.aligned_bindings, self.specialisation, self.images)
    }
}

impl PartialEq for Wanted<'_> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Hash for Wanted<'_> {
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.identity().hash(hasher);
    }
}

/// A [`Wanted`] that lasts.
#[derive(Clone)]
pub(crate) struct Variant {
    pub program: Arc<Program>,
    specialisation: Box<[u32]>,
    images: Box<[u32]>,
    pub aligned_bindings: u64,
}

impl Variant {
    /// A name that changes with everything that can change the SPIR-V, the translator included.
    pub(super) fn file_name(&self, capabilities: Capabilities) -> String {
        let Self { program, specialisation, images, aligned_bindings } = self;
        let mut hasher = Xxh3::new();
        (SOURCE_HASH, program.code(), program.config()).hash(&mut hasher);
        (capabilities, specialisation, images, aligned_bindings).hash(&mut hasher);
        format!("shader-{:032x}", hasher.digest128())
    }

    #[inline]
    pub(crate) fn wanted(&self) -> Wanted<'_> {
        let Self { program, specialisation, images, aligned_bindings } = self;
        Wanted { program, specialisation, images, aligned_bindings: *aligned_bindings }
    }
}

impl PartialEq for Variant {
    fn eq(&self, other: &Self) -> bool {
        self.wanted() == other.wanted()
    }
}

impl Eq for Variant {}

impl Hash for Variant {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.wanted().hash(hasher);
    }
}
