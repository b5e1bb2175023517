//! What chooses the SPIR-V of a program.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use operations::{Arenas, Arguments};
use serde::{Deserialize, Serialize};
use shader_translate::{Capabilities, Code, Config, Options, Program, Resolution, Trial};
use xxhash_rust::xxh3::Xxh3Default;

use super::stand_ins::StandIn;

/// Stands for a value by its contents. It is long enough never to be shared by chance, and holds for one build.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Digest(pub u128);

impl Digest {
    pub(super) fn of(value: &impl Hash) -> Self {
        let mut hasher = Xxh3Default::new();
        value.hash(&mut hasher);
        Self(hasher.digest128())
    }

    /// Unlike the variant's own digest, which names its translation, this tells stand-ins apart.
    pub(super) fn of_shader(variant: &Variant) -> Self {
        Self::of(&(variant.digest(), variant.stand_in))
    }

    pub(super) fn of_program(code: &Code, config: &Config) -> Self {
        Self::of(&(code, config))
    }
}

/// A program and its options, borrowed from a batch.
#[derive(Clone, Copy)]
pub(crate) struct Wanted<'a> {
    program: &'a Arc<Program>,
    specialisation: &'a [u32],
    images: &'a [u32],
    aligned_bindings: u64,
    trial: Trial,
    resolution: Resolution,
}

impl<'a> Wanted<'a> {
    /// The variant of `program` that `arguments` need. `images` are the words of its images.
    #[inline]
    pub(crate) fn new(program: &'a Arc<Program>, arguments: &Arguments, arenas: &'a Arenas, images: &'a [u32]) -> Self {
        let Options { specialisation, aligned_bindings, .. } = arguments.options(arenas, images);
        Self { program, specialisation, images, aligned_bindings, trial: Trial::None, resolution: Resolution::GUEST }
    }

    /// The same, with a part in a trial.
    #[inline]
    pub(crate) fn on(self, trial: Trial) -> Self {
        Self { trial, ..self }
    }

    /// The same, for targets at `resolution`.
    #[inline]
    pub(crate) fn at(self, resolution: Resolution) -> Self {
        if resolution.is_scaled() && self.program.config().stage.depends_on_resolution() {
            Self { resolution, ..self }
        } else {
            self
        }
    }

    pub(crate) fn to_owned(self) -> Variant {
        let Self { program, specialisation, images, aligned_bindings, trial, resolution } = self;
        let choices = Choices {
            specialisation: specialisation.into(),
            images: images.into(),
            aligned_bindings,
            trial,
            resolution,
        };
        Variant::new(program.clone(), choices)
    }

    /// Whether `variant` will do. It may rely on less alignment than there is.
    #[inline]
    pub(crate) fn is_served_by(self, variant: &Variant) -> bool {
        let Choices { specialisation, images, aligned_bindings, trial, resolution } = &variant.choices;
        // A guest's programs are interned by content, so their addresses tell them apart.
        Arc::ptr_eq(self.program, &variant.program)
            && aligned_bindings & !self.aligned_bindings == 0
            && (self.specialisation, self.images, self.trial, self.resolution)
                == (specialisation, images, *trial, *resolution)
    }
}

impl Hash for Wanted<'_> {
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (
            Arc::as_ptr(self.program),
            self.aligned_bindings,
            self.specialisation,
            self.images,
            self.trial,
            self.resolution,
        )
            .hash(hasher);
    }
}

/// What tells the variants of one program apart.
#[derive(Clone, Default, Hash, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Choices {
    specialisation: Box<[u32]>,
    images: Box<[u32]>,
    pub aligned_bindings: u64,
    trial: Trial,
    resolution: Resolution,
}

/// A [`Wanted`] that lasts.
#[derive(Clone)]
pub(crate) struct Variant {
    pub program: Arc<Program>,
    pub choices: Choices,
    pub(super) program_digest: Digest,
    /// Only the shaders that a pipeline makes for itself have one.
    pub(super) stand_in: Option<StandIn>,
}

impl Choices {
    pub(super) fn digest(&self, program: Digest) -> Digest {
        Digest::of(&(program, self))
    }
}

impl Variant {
    pub(super) fn new(program: Arc<Program>, choices: Choices) -> Self {
        Self { program_digest: Digest::of_program(program.code(), program.config()), program, choices, stand_in: None }
    }

    pub(super) fn digest(&self) -> Digest {
        self.choices.digest(self.program_digest)
    }

    /// The same, relying on the alignment of these bindings only.
    pub(super) fn aligned(&self, aligned_bindings: u64) -> Self {
        Self { choices: Choices { aligned_bindings, ..self.choices.clone() }, ..self.clone() }
    }

    pub(super) fn options(&self, capabilities: Capabilities) -> Options<'_> {
        let Choices { specialisation, images, aligned_bindings, trial, resolution } = &self.choices;
        Options {
            capabilities,
            specialisation,
            images,
            aligned_bindings: *aligned_bindings,
            trial: *trial,
            resolution: *resolution,
        }
    }
}
