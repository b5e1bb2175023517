//! Packets of the frontend's own, which its emulated driver hides in NOPs.

use operations::{Place, Queue, SubmissionId};
use parking_lot::RwLock;
use rustc_hash::FxHashMap;
use std::sync::atomic::{AtomicBool, Ordering};

/// What marks a NOP as a private packet. Where both kinds match, the first dword counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tag {
    /// The first dword of its body, as the PS4's markers have.
    FirstDword(u32),
    /// Bits 2 to 7 of its header, which the hardware ignores.
    HeaderCode(u8),
}

/// When the frontend hears of a private packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PipeStage {
    /// As its queue reaches it, on the command processor's thread. No queue runs until the callback returns, and
    /// the packets that follow see what it writes. Earlier work may not have finished.
    Top,
    /// Once all the work before it has finished, in order with the other events.
    Bottom,
}

/// A NOP with a tag that the frontend listens for.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PrivatePacket {
    /// Its queue.
    pub queue: Queue,
    /// Its submission.
    pub submission: SubmissionId,
    /// Where it is.
    pub place: Place,
    /// The tag that it matched.
    pub tag: Tag,
    /// Its dwords, from the header on.
    pub words: Box<[u32]>,
}

#[derive(Default)]
pub(crate) struct PrivateTags {
    is_any: AtomicBool,
    stages: RwLock<FxHashMap<Tag, PipeStage>>,
}

impl PrivateTags {
    #[inline]
    pub fn is_any(&self) -> bool {
        self.is_any.load(Ordering::Acquire)
    }

    pub fn set(&self, tag: Tag, stage: Option<PipeStage>) {
        let mut stages = self.stages.write();
        match stage {
            Some(stage) => stages.insert(tag, stage),
            None => stages.remove(&tag),
        };
        self.is_any.store(!stages.is_empty(), Ordering::Release);
    }

    /// The first of `tags` that is listened for.
    #[inline]
    pub fn find(&self, mut tags: impl Iterator<Item = Tag>) -> Option<(Tag, PipeStage)> {
        let stages = self.is_any().then(|| self.stages.read())?;
        tags.find_map(|tag| Some((tag, *stages.get(&tag)?)))
    }
}
