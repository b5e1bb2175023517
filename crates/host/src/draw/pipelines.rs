//! Graphics pipelines, by their shaders and state.

use std::sync::Arc;

use crate::Result;
use crate::compile::GuestPipeline;
use crate::recorder::Recorder;
use crate::shaders::Shader;
use crate::vk::PipelineLayout;
use crate::vk::graphics::{Formats, GraphicsState};
use operations::draw::{FixedState, Shape};
use rustc_hash::FxHashMap;

/// Stands for a [`GraphicsState`], which is too large to hash for each draw.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct StateId(u32);

pub(super) struct GraphicsPipeline {
    /// No other pipeline has it.
    pub number: u32,
    pub guest: Arc<GuestPipeline>,
}

/// The ids of the vertex and the pixel shader, and the state.
type Key = (u64, Option<u64>, StateId);

#[derive(Default)]
pub(super) struct Pipelines {
    states: Vec<GraphicsState>,
    state_ids: FxHashMap<GraphicsState, StateId>,
    made: Vec<GraphicsPipeline>,
    numbers: FxHashMap<Key, u32>,
    last: Option<(Key, u32)>,
}

impl Pipelines {
    /// Forgets everything if there is much, for a guest that never stops making programs, and says whether it did.
    pub fn trim(&mut self) -> bool {
        const MOST: usize = 1 << 15;
        let is_full = self.made.len().max(self.states.len()) > MOST;
        if is_full {
            *self = Self::default();
        }
        is_full
    }

    pub fn state_id(&mut self, shape: Shape, fixed: &FixedState, formats: Formats) -> StateId {
        *self.state_ids.entry(GraphicsState { shape, fixed: *fixed, formats }).or_insert_with_key(|state| {
            self.states.push(*state);
            StateId(self.states.len() as u32 - 1)
        })
    }

    #[inline]
    pub fn layout(&self, number: u32) -> &PipelineLayout {
        &self.made[number as usize].guest.layout
    }

    #[inline]
    pub fn get(
        &mut self,
        recorder: &mut Recorder,
        shaders: (&Shader, Option<&Shader>),
        state: StateId,
    ) -> Result<&GraphicsPipeline> {
        let key = (shaders.0.id, shaders.1.map(|pixel| pixel.id), state);
        let known = self.last.filter(|&(last, _)| last == key).map(|(_, number)| number);
        let number = match known.or_else(|| self.numbers.get(&key).copied()) {
            Some(number) => number,
            None => self.compile(recorder, shaders, key)?,
        };
        self.last = Some((key, number));
        Ok(&self.made[number as usize])
    }

    #[cold]
    fn compile(
        &mut self,
        recorder: &mut Recorder,
        (vertex, pixel): (&Shader, Option<&Shader>),
        key: Key,
    ) -> Result<u32> {
        let guest = recorder.shaders.compiler().graphics_pipeline(vertex, pixel, &self.states[key.2.0 as usize])?;
        let number = self.made.len() as u32;
        self.made.push(GraphicsPipeline { number, guest });
        self.numbers.insert(key, number);
        Ok(number)
    }
}
