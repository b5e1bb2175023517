//! Recording's own way to shaders and pipelines, with no lock and no allocation for those that it has met.

use std::hash::BuildHasher;
use std::sync::Arc;

use rustc_hash::FxBuildHasher;

use super::budget::Budgeted;
use super::key::PipelineKey;
use super::pipelines::{GuestPipeline, Occasion};
use super::variant::{Variant, Wanted};
use super::{Compiler, Shader};
use crate::Result;

pub(crate) struct Shaders {
    compiler: Arc<Compiler>,
    /// The variant has the guest's own program, where the shader's may be the journal's copy.
    by_hash: Budgeted<u64, (Variant, Arc<Shader>)>,
    pub misses: u64,
}

impl Shaders {
    pub(crate) fn new(compiler: Arc<Compiler>) -> Self {
        Self { by_hash: Budgeted::new(compiler.front_budget()), compiler, misses: 0 }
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
        self.misses += u64::from(self.compiler.find_shader(&variant).is_none());
        let shader = self.compiler.shader(&variant)?;
        self.by_hash.insert(hash, (variant, shader.clone()), shader.bytes, |_| false);
        Ok(shader)
    }

    /// This hashes all of `key`, so it is no call for every draw.
    #[cold]
    pub(crate) fn pipeline(&mut self, key: PipelineKey) -> Result<Arc<GuestPipeline>> {
        self.misses += u64::from(self.compiler.find_pipeline(&key).is_none());
        self.compiler.pipeline(&key, Occasion::Needed)
    }
}
