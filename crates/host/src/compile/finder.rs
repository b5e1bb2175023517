//! Recording's own way to shaders and pipelines, with no lock and no allocation for those that it has met.

use std::hash::BuildHasher;
use std::sync::Arc;

use operations::Cause;
use rustc_hash::FxBuildHasher;

use super::budget::Budgeted;
use super::key::PipelineKey;
use super::pipelines::{GuestPipeline, Occasion};
use super::variant::{Variant, Wanted};
use super::{Compiler, Shader};
use crate::acquire::{Obstacle, Result};

/// What recording did not find ready.
pub(crate) enum Missing {
    Shader(Variant),
    Pipeline(PipelineKey),
}

impl Missing {
    /// Has another thread make it, unless one has been asked to.
    pub(crate) fn start(self, compiler: &Arc<Compiler>) {
        match self {
            Self::Shader(variant) => compiler.start_shader(&variant),
            Self::Pipeline(key) => compiler.start(key),
        }
    }

    /// Makes it, or waits for the thread that does. It can be found for as long as the result is held.
    pub(crate) fn make(&self, compiler: &Arc<Compiler>) -> Result<Arc<dyn Send + Sync>, Cause> {
        Ok(match self {
            Self::Shader(variant) => compiler.shader(variant)?,
            Self::Pipeline(key) => compiler.pipeline(key, Occasion::Needed)?,
        })
    }
}

pub(crate) struct Shaders {
    compiler: Arc<Compiler>,
    /// The variant has the guest's own program, where the shader's may be the journal's copy.
    by_hash: Budgeted<u64, (Variant, Arc<Shader>)>,
    /// Whether the operation in hand has no effect until all its pipelines are found.
    pub can_start_again: bool,
    /// The last thing that was not ready, until the backend has seen to it.
    pub missing: Option<Missing>,
}

impl Shaders {
    pub(crate) fn new(compiler: Arc<Compiler>) -> Self {
        Self { by_hash: Budgeted::new(compiler.front_budget()), compiler, can_start_again: false, missing: None }
    }

    pub(crate) fn compiler(&self) -> &Arc<Compiler> {
        &self.compiler
    }

    #[inline]
    pub(crate) fn get(&mut self, wanted: Wanted<'_>) -> Result<Arc<Shader>> {
        let hash = FxBuildHasher.hash_one(wanted);
        match self.by_hash.get(&hash) {
            Some((variant, shader)) if wanted.is_served_by(variant) => Ok(shader.clone()),
            _ => self.find(wanted, hash),
        }
    }

    #[cold]
    fn find(&mut self, wanted: Wanted<'_>, hash: u64) -> Result<Arc<Shader>> {
        let variant = self.compiler.settle(&wanted.to_owned());
        if self.compiler.find_shader(&variant).is_none() {
            self.miss(Missing::Shader(variant.clone()))?;
        }
        let shader = self.compiler.shader(&variant)?;
        if shader.is_compute() && shader.compute.get().is_none() {
            let pipeline = self.pipeline(PipelineKey::Compute(variant.clone()))?;
            shader.compute.get_or_init(|| pipeline);
        }
        self.by_hash.insert(hash, (variant, shader.clone()), shader.bytes, |_| false);
        Ok(shader)
    }

    /// This hashes all of `key`, so it is no call for every draw.
    #[cold]
    pub(crate) fn pipeline(&mut self, key: PipelineKey) -> Result<Arc<GuestPipeline>> {
        if self.compiler.find_pipeline(&key).is_none() {
            self.miss(Missing::Pipeline(key.clone()))?;
        }
        Ok(self.compiler.pipeline(&key, Occasion::Needed)?)
    }

    /// Stops the operation if it can start again. Otherwise the caller goes on to compile.
    fn miss(&mut self, missing: Missing) -> Result<()> {
        self.missing = Some(missing);
        if self.can_start_again { Err(Obstacle::Uncompiled.into()) } else { Ok(()) }
    }
}
