//! What a DRM sync object holds.

use crate::fence::{Fence, Jobs};
use parking_lot::Mutex;
use std::collections::{HashMap, VecDeque};
use std::io::PipeWriter;
use std::sync::Arc;

/// Points in rising order. Each one's fence includes those before it. A binary object has only point 0.
#[derive(Default)]
pub(crate) struct Timeline(pub VecDeque<(u64, Fence)>);

impl Timeline {
    pub fn fence(&self, point: u64) -> Option<&Fence> {
        let found = if point == 0 { self.0.back() } else { self.0.iter().find(|(reached, _)| *reached >= point) };
        found.map(|(_, fence)| fence)
    }

    pub fn set(&mut self, point: u64, fence: &Fence, jobs: &Jobs) {
        if point == 0 {
            self.0.clear();
        }
        let last = self.0.back();
        let next = (
            point.max(last.map_or(0, |(point, _)| *point)),
            jobs.merge(last.map(|(_, fence)| fence).into_iter().chain([fence])),
        );
        self.0.push_back(next);
        while self.0.get(1).is_some_and(|(_, fence)| jobs.signalled(fence)) {
            self.0.pop_front();
        }
    }
}

#[derive(Clone, Default)]
pub(crate) struct Syncobj(pub Arc<Mutex<Timeline>>);

#[derive(Default)]
pub(crate) struct Syncobjs {
    pub by_handle: HashMap<u32, Syncobj>,
    /// Sync files that have yet to signal, by inode. Each is a pipe, which becomes readable when it does.
    pub files: HashMap<u64, (Fence, PipeWriter)>,
}
