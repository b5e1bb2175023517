//! Graphics pipelines, by their shaders and state.

use std::sync::Arc;

use hashlink::LruCache;
use operations::draw::{FixedState, Shape};
use rustc_hash::FxBuildHasher;

use crate::acquire::Result;
use crate::compile::{Budgeted, Compiler, DrawKey, GuestPipeline, Shader};
use crate::recorder::Recorder;
use crate::vk::PipelineLayout;
use crate::vk::graphics::Formats;

const KEPT_STATES: usize = 1 << 15;

/// Stands for the state of a pipeline, which is too large to hash for each draw.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct StateId(u64);

#[derive(Clone)]
pub(super) struct GraphicsPipeline {
    /// It differs from that of any other pipeline in the same pass.
    pub number: u32,
    pub guest: Arc<GuestPipeline>,
}

/// The ids of the vertex and the pixel shader, and the state.
type Ids = (u64, Option<u64>, StateId);

pub(super) struct Pipelines {
    states: LruCache<(Shape, FixedState, Formats), StateId, FxBuildHasher>,
    known: Budgeted<Ids, GraphicsPipeline>,
    last: Option<(Ids, GraphicsPipeline)>,
    states_made: u64,
    pipelines_made: u32,
}

impl Pipelines {
    pub fn new(compiler: &Compiler) -> Self {
        Self {
            states: LruCache::with_hasher(KEPT_STATES, FxBuildHasher),
            known: Budgeted::new(compiler.front_budget()),
            last: None,
            states_made: 0,
            pipelines_made: 0,
        }
    }

    pub fn state_id(&mut self, shape: Shape, fixed: &FixedState, formats: Formats) -> StateId {
        let state = (shape, *fixed, formats);
        if let Some(&id) = self.states.get(&state) {
            return id;
        }
        self.states_made += 1;
        self.states.insert(state, StateId(self.states_made));
        StateId(self.states_made)
    }

    /// The layout of the pipeline that [`get`](Self::get) gave last, which has this `number`.
    #[inline]
    pub fn layout(&self, number: u32) -> &PipelineLayout {
        let (_, last) = self.last.as_ref().expect("a draw has found its pipeline");
        debug_assert_eq!(last.number, number);
        &last.guest.layout
    }

    /// `state` must be among the latest that [`state_id`](Self::state_id) gave.
    #[inline]
    pub fn get(
        &mut self,
        recorder: &mut Recorder,
        shaders: (&Shader, Option<&Shader>),
        state: StateId,
    ) -> Result<&GraphicsPipeline> {
        let ids = (shaders.0.id, shaders.1.map(|pixel| pixel.id), state);
        if self.last.as_ref().is_none_or(|&(last, _)| last != ids) {
            let pipeline = match self.known.get(&ids) {
                Some(pipeline) => pipeline.clone(),
                None => self.find(recorder, shaders, ids)?,
            };
            self.last = Some((ids, pipeline));
        }
        Ok(&self.last.as_ref().expect("it has just been set").1)
    }

    #[cold]
    fn find(
        &mut self,
        recorder: &mut Recorder,
        (vertex, pixel): (&Shader, Option<&Shader>),
        ids: Ids,
    ) -> Result<GraphicsPipeline> {
        let ((shape, fixed, formats), _) = self.states.iter().rfind(|&(_, &id)| id == ids.2).expect("it is recent");
        let (vertex, pixel) = (vertex.variant.clone(), pixel.map(|pixel| pixel.variant.clone()));
        let key = DrawKey::new(vertex, pixel, *shape, fixed, *formats);
        let guest = recorder.shaders.pipeline(key.into())?;
        self.pipelines_made = self.pipelines_made.wrapping_add(1);
        let pipeline = GraphicsPipeline { number: self.pipelines_made, guest };
        self.known.insert(ids, pipeline.clone(), pipeline.guest.bytes, |_| false);
        Ok(pipeline)
    }
}
