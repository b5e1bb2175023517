//! The frontend's mappings, and the page faults in them.

use super::storage::Shared;
use super::traps::{Access, Protection};
use cp::memory::{GuestAddress, Memory, MemoryError, Span};
use crossbeam_channel::{Sender, bounded, unbounded};
use parking_lot::RwLock;
use std::collections::BTreeMap;
use std::sync::Arc;

/// What is still mapped of one storage.
#[derive(Clone)]
struct Piece {
    span: Span,
    storage: Arc<Shared>,
}

impl Piece {
    fn offset(&self, address: GuestAddress) -> usize {
        (address - self.storage.address) as usize
    }

    /// Where it starts in the guest's view, if that is protected.
    fn view(&self) -> Option<usize> {
        Some(self.storage.traps()?.view + self.offset(self.span.start))
    }
}

#[derive(Default)]
struct Pieces {
    by_end: BTreeMap<GuestAddress, Piece>,
    by_view: BTreeMap<usize, Piece>,
}

impl Pieces {
    fn insert(&mut self, piece: Piece) {
        self.by_view.extend(piece.view().map(|view| (view, piece.clone())));
        self.by_end.insert(piece.span.end, piece);
    }

    fn within(&self, span: Span) -> impl Iterator<Item = &Piece> {
        self.by_end
            .range(span.start..)
            .map(|(_, piece)| piece)
            .skip_while(move |piece| piece.span.end == span.start)
            .take_while(move |piece| piece.span.overlaps(span))
    }
}

type Fetched = Result<(), MemoryError>;

pub(crate) struct Views {
    memory: Arc<Memory>,
    pieces: RwLock<Pieces>,
    /// Fetching calls into the host's driver, which needs more stack than a signal handler has.
    fetcher: std::sync::OnceLock<Sender<(Span, Sender<Fetched>)>>,
}

impl Views {
    pub fn new(memory: Arc<Memory>) -> Self {
        Self { memory, pieces: RwLock::default(), fetcher: std::sync::OnceLock::new() }
    }

    /// Starts the thread that fetches for faults, unless it runs already. It ends with `self`.
    pub fn start_fetcher(&self) -> std::io::Result<()> {
        if self.fetcher.get().is_none() {
            let (sender, requests) = unbounded::<(Span, Sender<Fetched>)>();
            let memory = self.memory.clone();
            let fetch = move || requests.iter().for_each(|(pages, answer)| drop(answer.send(memory.fetch(pages))));
            std::thread::Builder::new().name("doorbell-fetch".into()).spawn(fetch)?;
            self.fetcher.get_or_init(|| sender);
        }
        Ok(())
    }

    pub fn has_traps(&self) -> bool {
        self.fetcher.get().is_some()
    }

    /// `span` now holds `storage`, or none of the frontend's memory.
    pub(super) fn replace(&self, span: Span, storage: Option<Arc<Shared>>) {
        let pieces = &mut *self.pieces.write();
        for old in pieces.within(span).cloned().collect::<Vec<_>>() {
            pieces.by_end.remove(&old.span.end);
            old.view().map(|view| pieces.by_view.remove(&view));
            old.span.without(span).for_each(|span| pieces.insert(Piece { span, storage: old.storage.clone() }));
        }
        if let Some(storage) = storage {
            pieces.insert(Piece { span, storage });
        }
    }

    pub fn remove(&self, span: Span) {
        self.replace(span, None);
    }

    /// Where the frontend's memory is mapped.
    pub fn spans(&self) -> Vec<Span> {
        self.pieces.read().by_end.values().map(|piece| piece.span).collect()
    }

    /// Has every twin forget what it holds.
    pub fn forget_twins(&self) -> std::io::Result<()> {
        self.pieces.read().by_end.values().try_for_each(|piece| piece.storage.twin.forget())
    }

    pub fn set_guest_protection(&self, span: Span, protection: Protection) {
        for piece in self.pieces.read().within(span) {
            if let (Some(traps), Some(part)) = (piece.storage.traps(), piece.span.intersection(span)) {
                traps.set_guests(piece.offset(part.start)..piece.offset(part.end), protection);
            }
        }
    }

    /// Lets the guest's code use the host pages of `span` as `access` says.
    fn open(&self, span: Span, access: Access) -> Fetched {
        let pages = span.aligned(region::page::size() as u64);
        while !self.memory.open(pages, access == Access::Write) {
            let (answer, fetched) = bounded(1);
            let asked = self.fetcher.get().is_some_and(|fetcher| fetcher.send((pages, answer)).is_ok());
            if asked {
                fetched.recv().unwrap_or_else(|_| Err(MemoryError::Device("fetching failed".into())))?
            } else {
                self.memory.fetch(pages)?
            }
        }
        Ok(())
    }

    /// Whether the access at this host address was trapped by Doorbell alone, and may now be tried again.
    pub fn handle_fault(&self, host: usize, access: Access) -> bool {
        let find = || {
            let pieces = self.pieces.read();
            let (view, piece) = pieces.by_view.range(..=host).next_back()?;
            let address = Some((host - view) as u64)
                .filter(|&offset| offset < piece.span.len())
                .map(|offset| piece.span.start + offset)?;
            piece.storage.traps()?.guests(piece.offset(address)).allows(access).then_some(address)
        };
        find().is_some_and(|address| self.open(address.span(1), access).is_ok())
    }
}
