//! Making room on the device. Buffers and images share one budget, and whatever was used longest ago goes first.

use memory::Span;

use crate::acquire::{Obstacle, Result, Stop};
use crate::error::Error;
use crate::recorder::Recorder;
use crate::recording::Uses;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Victim {
    Block(Span),
    Image(u32),
}

impl Recorder {
    /// Frees at least `bytes`, and some more so that this is rare. If the current operation uses all that there is, it
    /// may go past the budget, and then only the device can refuse it.
    #[cold]
    pub(crate) fn make_room(&mut self, bytes: u64) -> Result<()> {
        let _span = tracing::debug_span!("evict", bytes).entered();
        self.cx.residency.budget.ask(self.cx.recording.device());
        let was_exceeded = std::mem::replace(&mut self.cx.residency.budget.is_exceeded, true);
        let freed = self.evict_oldest(bytes)?;
        // What has been dropped is freed when the next submission finishes.
        self.cx.begin(&Uses::new())?;
        self.cx.finish()?;
        if freed == 0 && (was_exceeded || !self.cx.residency.budget.may_be_exceeded()) {
            return Err(Error::OutOfMemory.into());
        }
        self.cx.residency.budget.is_exceeded = was_exceeded || freed == 0;
        Ok(())
    }

    fn evict_oldest(&mut self, bytes: u64) -> Result<u64> {
        let (residency, now) = (&mut self.cx.residency, self.cx.operation);
        residency.confirm_claims(&mut self.cx.recording, Span::EVERYTHING)?;
        let wanted = residency.shortfall(bytes).max(bytes) + residency.budget.bytes() / 8;
        let blocks = residency.ages().map(|(used, span)| (used, Victim::Block(span), span.len()));
        let images = self.images.ages().map(|(used, image, bytes)| (used, Victim::Image(image), bytes));
        let mut victims: Vec<_> = blocks.chain(images).filter(|&(used, ..)| used != now).collect();
        victims.sort_unstable();
        // The blocks that results pass through on their way out are not in use.
        residency.now = None;
        let mut freed = 0;
        let result = victims.into_iter().try_for_each(|(_, victim, bytes)| -> Result<()> {
            if freed < wanted {
                match self.evict(victim) {
                    Ok(()) => freed += bytes,
                    // Tiling an image back needs room too, which evicting the others may make.
                    Err(Stop::Retry(Obstacle::Full(_))) => {}
                    Err(stop) => return Err(stop),
                }
            }
            Ok(())
        });
        self.cx.residency.now = Some(now);
        result.map(|()| freed)
    }

    fn evict(&mut self, victim: Victim) -> Result<()> {
        let spans = match victim {
            Victim::Block(span) => vec![span],
            Victim::Image(image) => {
                let dirty = self.images.evict(&mut self.cx, image)?;
                dirty.into_iter().flat_map(|span| self.cx.residency.unused_blocks(span)).collect()
            }
        };
        for span in spans {
            self.write_back(&self.cx.memory().claimed(span))?;
            self.cx.residency.drop_blocks(span);
        }
        self.cx.statistics.evictions += 1;
        Ok(())
    }
}
