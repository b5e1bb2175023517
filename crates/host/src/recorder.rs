//! The buffers and the images together: whichever holds a span's newest bytes, an operation that begins here sees them.

use memory::Span;
use operations::image::Cases;

use crate::acquire::{Obstacle, Result, Stop};
use crate::bindless::Bindless;
use crate::encoder::Encoder;
use crate::image::Images;
use crate::pointers::Pointers;
use crate::readback::EarlyReadback;
use crate::recording::{Route, Use, Uses};
use crate::shaders::Shaders;
use crate::trial::{History, Trial};

/// An operation that needs more readbacks than this is undoing its own claims.
const MOST_READBACKS: u32 = 4096;
/// Each eviction frees an eighth of the budget, so one that needs more is evicting what it has just made.
const MOST_EVICTIONS: u32 = 64;

pub(crate) struct Recorder {
    pub cx: Encoder,
    pub images: Images,
    pub shaders: Shaders,
    pub bindless: Bindless,
    /// Room for the cases of a program that chooses its descriptors.
    pub cases: Option<Box<Cases>>,
    pub pointers: Pointers,
    /// The trial that the current operation is on.
    pub trial: Option<Trial>,
    pub history: History,
    pub early: EarlyReadback,
}

impl Recorder {
    pub(crate) fn new(cx: Encoder, images: Images, shaders: Shaders) -> Self {
        let (bindless, pointers, history, early) = Default::default();
        Self { cx, images, shaders, bindless, cases: None, pointers, trial: None, history, early }
    }

    /// [`Encoder::begin`] for an operation of the guest's, which also claims what it may write. It is the last of
    /// acquiring, so an operation begins with all of its guest memory at once.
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
        if let Some(trial) = self.trial.as_mut().filter(|trial| !trial.is_final) {
            uses.of_guest()
                .filter(|used| used.access.writes())
                .try_for_each(|used| trial.save(&mut self.cx, used.span))?;
            self.images.save_stored_to(&mut self.cx)?;
        }
        // Once bytes are claimed, they cannot be uploaded under another address.
        if self.cx.residency.has_aliases() {
            self.cx.residency.prepare(&mut self.cx.recording, uses)?;
        }
        for used in uses.of_guest().filter(|used| used.access.writes()) {
            if used.route == Route::Paged && (used.span == Span::GUEST || self.trial.is_some()) {
                self.cx.residency.claim_unconfirmed(used.span)?;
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
            |used: Use| !used.access.writes() && (used.route == Route::Host || !self.images.may_be_newer(used.span));
        uses.iter().all(&mut is_plain) && self.cx.residency.is_ready(uses) && self.cx.join_open_pass(uses)
    }

    /// Runs `acquire` on up-to-date copies, and again each time that it stops for an [`Obstacle`] that can be cleared.
    #[inline]
    pub(crate) fn attempt<T>(&mut self, mut acquire: impl FnMut(&mut Self) -> Result<T>) -> Result<T> {
        match self.absorb_changes().and_then(|()| acquire(self)) {
            Err(Stop::Retry(obstacle)) => self.attempt_again(obstacle, &mut acquire),
            result => result,
        }
    }

    #[cold]
    fn attempt_again<T>(
        &mut self,
        mut obstacle: Obstacle,
        acquire: &mut dyn FnMut(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let (mut readbacks, mut evictions) = (0, 0);
        let result = loop {
            let cleared = match obstacle {
                Obstacle::Changed => Ok(()),
                Obstacle::Congested => self.cx.submit().map_err(Stop::from),
                Obstacle::OnDevice(span) if readbacks < MOST_READBACKS => {
                    readbacks += 1;
                    self.fetch_every_view(span)
                }
                Obstacle::Full(bytes) if evictions < MOST_EVICTIONS => {
                    evictions += 1;
                    self.make_room(bytes)
                }
                Obstacle::OnDevice(_) | Obstacle::Full(_) | Obstacle::NeedsTrial | Obstacle::Uncompiled => {
                    break Err(obstacle.into());
                }
            };
            // A guest that keeps writing would spoil every try.
            let memory = self.cx.residency.memory().clone();
            let _held = (obstacle == Obstacle::Changed).then(|| memory.hold_guest());
            match cleared.and_then(|()| self.absorb_changes()).and_then(|()| acquire(self)) {
                Err(Stop::Retry(next)) => obstacle = next,
                result => break result,
            }
        };
        self.cx.residency.budget.is_exceeded = false;
        result
    }

    /// Drops the copies of what the guest has written or remapped.
    #[inline]
    pub(crate) fn absorb_changes(&mut self) -> Result<()> {
        if !self.cx.memory().has_changes() {
            return Ok(());
        }
        let changes = self.cx.memory().take_changes();
        if let Some(trial) = &mut self.trial {
            changes.written.iter().chain(changes.remapped.iter()).for_each(|span| trial.guest_wrote(span));
        }
        // An image gives up its bytes first, since they are older than the guest's. That cannot be tried again.
        let was_exceeded = std::mem::replace(&mut self.cx.residency.budget.is_exceeded, true);
        let result = (changes.remapped.iter().try_for_each(|span| self.images.before_remap(&mut self.cx, span)))
            .and_then(|()| changes.written.iter().try_for_each(|span| self.images.before_write(&mut self.cx, span)));
        self.cx.residency.budget.is_exceeded = was_exceeded;
        self.cx.residency.absorb(changes);
        Ok(result.map_err(Stop::into_cause)?)
    }

    /// Whether the current operation is a draw whose pixels must not count.
    pub(crate) fn is_dry(&self) -> bool {
        self.trial.as_ref().is_some_and(|trial| !trial.is_final)
    }

    /// Tells those who have read guest memory on the CPU what of it has been overwritten.
    pub(crate) fn take_overwritten(&mut self) {
        let spans = self.cx.residency.take_overwritten();
        if !spans.is_empty() {
            self.bindless.overwritten(&spans);
            self.pointers.overwritten(&spans);
        }
    }

    /// Reads a few bytes that shape an operation. If the device has newer
    /// ones, the operation is tried again once they have been fetched.
    pub(crate) fn read_now(&mut self, span: Span, bytes: &mut [u8]) -> Result<()> {
        if self.cx.memory().is_on_device([span]) {
            return Err(Obstacle::OnDevice(span).into());
        }
        // Only this thread claims, so the read finds nothing to fetch.
        Ok(self.cx.memory().read(span.start, bytes)?)
    }
}
