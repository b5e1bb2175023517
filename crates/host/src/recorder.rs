//! The context and the image cache together: whichever holds a span's newest bytes, an operation
//! that begins here sees them.

use crate::context::Context;
use crate::image::Images;
use crate::recording::{Reach, Use, Uses};
use crate::residency::Obstacle;
use crate::shaders::Shaders;
use crate::{Error, Result};
use memory::Span;
use operations::Cause;

/// A fetch also brings the results that lie this near, which the guest is likely to read next.
const FETCHED_TOGETHER: u64 = 256 << 10;

/// An operation that needs more fetches than this is undoing its own claims.
const MOST_FETCHES: u32 = 256;

pub(crate) struct Recorder {
    pub cx: Context,
    pub images: Images,
    pub shaders: Shaders,
}

impl Recorder {
    /// [`Context::begin`] for an operation of the guest's, which also claims what it may write.
    ///
    /// An error can mean that the operation will be tried again, so begin with all of its guest
    /// memory before recording anything that must not run twice.
    pub(crate) fn begin(&mut self, uses: &Uses) -> Result<()> {
        self.take_over(uses)?;
        self.cx.begin(uses)
    }

    /// Lets an operation ask for the slices of `uses` before it begins with them.
    pub(crate) fn make_resident(&mut self, uses: &Uses) -> Result<()> {
        self.take_over(uses)?;
        self.cx.residency.prepare(&mut self.cx.recording, uses)
    }

    /// Makes buffers, and not images, the holders of what `uses` reaches in guest memory.
    #[inline]
    pub(crate) fn take_over(&mut self, uses: &Uses) -> Result<()> {
        for used in uses.of_guest() {
            if used.access.writes() {
                self.images.before_write(&mut self.cx, used.span)?;
            } else {
                self.images.before_read(&mut self.cx, used.span)?;
            }
        }
        // Once bytes are claimed, they cannot be uploaded under another address.
        if self.cx.residency.has_aliases() {
            self.cx.residency.prepare(&mut self.cx.recording, uses)?;
        }
        for used in uses.of_guest().filter(|used| used.access.writes()) {
            if used.reach == Reach::Paged && used.span == Span::GUEST {
                self.cx.residency.claim_everything()?;
            } else {
                self.cx.claim(used.span)?;
            }
        }
        self.images.commit(&mut self.cx)
    }

    /// Adds `uses` to those of the open pass, and says so, if they only read what is ready and conflict with nothing in it.
    #[inline]
    pub(crate) fn join_reads(&mut self, uses: &Uses) -> bool {
        let mut is_plain =
            |used: Use| !used.access.writes() && (used.reach == Reach::Host || !self.images.may_be_newer(used.span));
        uses.iter().all(&mut is_plain) && self.cx.residency.is_ready(uses) && self.cx.join_open_pass(uses)
    }

    /// Runs `record` on up-to-date copies, and again each time that it stops for an [`Obstacle`].
    #[inline]
    pub(crate) fn attempt<T>(&mut self, mut record: impl FnMut(&mut Self) -> Result<T>) -> Result<T> {
        let (mut fetches, mut evictions) = (0..MOST_FETCHES, 0..1);
        loop {
            self.absorb_changes()?;
            // A draw that was tried out of its turn may have left one.
            self.cx.residency.take_obstacle();
            let cause = match record(self) {
                Ok(result) => return Ok(result),
                Err(cause) => cause,
            };
            match self.cx.residency.take_obstacle() {
                Some(Obstacle::Changed) => {}
                Some(Obstacle::OnDevice(span)) if fetches.next().is_some() => self.fetch(span)?,
                Some(Obstacle::OnDevice(_)) => {
                    return Err(Cause::unsupported("writing two copies of aliased memory in one operation"));
                }
                Some(Obstacle::Full) if evictions.next().is_some() => self.evict()?,
                Some(Obstacle::Full) => return Err(Error::OutOfMemory.into()),
                None => return Err(cause),
            }
        }
    }

    /// Gives all results in buffers back to the guest, and frees the buffers.
    #[cold]
    fn evict(&mut self) -> Result<()> {
        let _span = tracing::debug_span!("evict").entered();
        self.cx.residency.resolve_doubts(&mut self.cx.recording, Span::EVERYTHING)?;
        let resident = self.cx.residency.resident();
        self.write_back(&resident.iter().flat_map(|&span| self.cx.memory().claimed(span)).collect::<Vec<_>>())?;
        self.cx.residency.evict();
        // Dropped buffers are freed when the next submission finishes.
        self.cx.begin(&Uses::new())?;
        self.cx.finish()
    }

    /// Drops the copies of what the guest has written or remapped.
    #[inline]
    fn absorb_changes(&mut self) -> Result<()> {
        if !self.cx.memory().has_changes() {
            return Ok(());
        }
        let changes = self.cx.memory().take_changes();
        // An image gives up its bytes first, since they are older than the guest's.
        let result = (changes.remapped.iter().try_for_each(|span| self.images.before_remap(&mut self.cx, span)))
            .and_then(|()| changes.written.iter().try_for_each(|span| self.images.before_write(&mut self.cx, span)));
        self.cx.residency.absorb(changes);
        result
    }

    /// Waits for all work so far, and writes the device's newer bytes in and around `span` back.
    pub(crate) fn fetch(&mut self, span: Span) -> Result<()> {
        let _span = tracing::debug_span!("fetch", %span).entered();
        self.absorb_changes()?;
        let around = span.aligned(FETCHED_TOGETHER);
        self.cx.residency.resolve_doubts(&mut self.cx.recording, around)?;
        if self.cx.memory().claimed(span).is_empty() {
            return Ok(());
        }
        self.write_back(&self.cx.memory().claimed(around))
    }

    fn write_back(&mut self, claimed: &[Span]) -> Result<()> {
        claimed.iter().try_for_each(|&span| self.images.before_read(&mut self.cx, span))?;
        self.cx.residency.fetch(&mut self.cx.recording, claimed)
    }

    /// Reads a few bytes that shape an operation. If the device has newer
    /// ones, the operation is tried again once they have been fetched.
    pub(crate) fn read_now(&mut self, span: Span, bytes: &mut [u8]) -> Result<()> {
        if self.cx.memory().is_on_device([span]) {
            let views = self.cx.memory().aliases(span).into_iter().chain([span]);
            let newer = { views }.find(|&view| !self.cx.memory().claimed(view).is_empty());
            return Err(self.cx.residency.stop_for(Obstacle::OnDevice(newer.unwrap_or(span))));
        }
        // Only this thread claims, so the read finds nothing to fetch.
        Ok(self.cx.memory().read(span.start, bytes)?)
    }
}
