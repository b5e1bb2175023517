//! Stopping after a draw or dispatch, and dumping memory as it is then.

use crate::numbers::number;
use crate::stepping::{Counter, Work};
use crate::{output, pictures};
use anyhow::{Context, Result, bail};
use doorbell::inspect::image::{Bound, ColorTarget, Content, DepthTarget, View};
use doorbell::inspect::{ComponentSwap, Observer, PacketRan};
use doorbell::{Gpu, Guest};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use std::ops::ControlFlow;
use std::path::Path;
use std::str::FromStr;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
enum Source {
    Range { address: u64, bytes: u64 },
    Target(usize),
    Depth,
    Stencil,
    Texture(usize),
}

/// What to write, and where.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Dump {
    source: Source,
    path: String,
}

impl FromStr for Dump {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = |(what, path): (&str, &str)| {
            let source = match what.split_once([':', '+']) {
                None if what == "depth" => Source::Depth,
                None if what == "stencil" => Source::Stencil,
                Some(("target", slot)) => Source::Target(number(slot).filter(|&slot| slot < 8)? as usize),
                Some(("texture", index)) => Source::Texture(number(index)? as usize),
                Some((address, bytes)) => Source::Range { address: number(address)?, bytes: number(bytes)? },
                None => return None,
            };
            (!path.is_empty()).then(|| Self { source, path: path.into() })
        };
        text.split_once('=')
            .and_then(parse)
            .ok_or("expected WHAT=FILE, where WHAT is ADDRESS+BYTES, target:0 to 7, depth, stencil or texture:N")
    }
}

/// The images of the packet at which the replay stopped.
#[derive(Default)]
struct Images {
    targets: [Option<ColorTarget>; 8],
    depth: Option<DepthTarget>,
    /// In the order of its programs and their descriptors.
    textures: Vec<View>,
}

pub struct Stop {
    at: Work,
    guest: Guest,
    progress: Mutex<(Counter, Option<Images>)>,
}

impl Stop {
    /// The replay must prepare serially, so that the packet comes with its registers.
    pub fn new(at: Work, guest: Guest) -> Self {
        Self { at, guest, progress: Mutex::default() }
    }

    pub fn is_reached(&self) -> bool {
        self.progress.lock().1.is_some()
    }

    pub fn require_reached(&self) -> Result<()> {
        match &*self.progress.lock() {
            (Counter { draws, dispatches }, None) => {
                bail!("there is no {}: the capture has {draws} draws and {dispatches} dispatches", self.at)
            }
            _ => Ok(()),
        }
    }

    fn view(&self, source: Source) -> Result<(View, ComponentSwap)> {
        let progress = self.progress.lock();
        let Images { targets, depth, textures } = progress.1.as_ref().context("the replay did not stop")?;
        let plain = |view: Option<View>| view.map(|view| (view, ComponentSwap::Standard));
        let found = match source {
            Source::Target(slot) => targets[slot].map(|target| (target.view, target.swap)),
            Source::Depth => plain(depth.and_then(|target| target.depth)),
            Source::Stencil => plain(depth.and_then(|target| target.stencil)),
            Source::Texture(index) => plain(textures.get(index).copied()),
            Source::Range { .. } => None,
        };
        let slots: Vec<_> = (0..8).filter(|&slot| targets[slot].is_some()).collect();
        found.with_context(|| {
            format!("{} has no such image: it has the targets {slots:?} and {} textures", self.at, textures.len())
        })
    }
}

impl Observer for Stop {
    fn packet(&self, packet: &PacketRan<'_>) -> ControlFlow<()> {
        let (counter, images) = &mut *self.progress.lock();
        if counter.count(packet) != Some(self.at) {
            return ControlFlow::Continue(());
        }
        let registers = packet.registers.filter(|_| matches!(self.at, Work::Draw(_)));
        let texture = |bound: &Bound| match *bound {
            Bound::Texture(index) => {
                if let Content::Texels(texels) = &packet.arenas.images.texture(index).content {
                    Some(texels.view)
                } else {
                    None
                }
            }
            Bound::Sampler(_) | Bound::Deferred(_) | Bound::Kind(_) => None,
        };
        // A slot that the draw does not use may hold garbage.
        *images = Some(Images {
            targets: std::array::from_fn(|slot| registers?.color_target(slot, &self.guest).ok()?),
            depth: registers.and_then(|registers| registers.depth_target(&self.guest).ok()?),
            textures: packet
                .programs
                .iter()
                .flat_map(|used| packet.arenas.images.bound(used.arguments.images))
                .filter_map(texture)
                .collect(),
        });
        ControlFlow::Break(())
    }
}

impl Dump {
    /// A file whose name ends in `.png` gets a picture; any other gets bytes, in tightly packed rows for an image.
    fn bytes(&self, gpu: &Gpu, stop: Option<&Stop>) -> Result<Vec<u8>> {
        let as_picture =
            Path::new(&self.path).extension().is_some_and(|extension| extension.eq_ignore_ascii_case("png"));
        if let Source::Range { address, bytes } = self.source {
            anyhow::ensure!(!as_picture, "a range is no picture");
            let span = doorbell::Span::new(address, bytes);
            gpu.memory().require_mapped(span)?;
            let mut found = vec![0; span.len() as usize];
            return Ok(gpu.read(address, &mut found).map(|()| found)?);
        }
        let (view, swap) =
            stop.context("an image belongs to a draw or a dispatch: name it with --until")?.view(self.source)?;
        if as_picture {
            pictures::png((view.extent().width, view.extent().height), &view.read_rgba8(&gpu.memory(), swap)?)
        } else {
            Ok(view.read_elements(&gpu.memory())?)
        }
    }

    pub fn write(&self, gpu: &Gpu, stop: Option<&Stop>) -> Result<()> {
        output::write(
            Path::new(&self.path),
            self.bytes(gpu, stop).with_context(|| format!("cannot dump to {}", self.path))?,
        )
    }
}
