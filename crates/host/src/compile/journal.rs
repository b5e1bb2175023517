//! The journal: the programs and pipelines that a title has used, in terms that outlast a driver and a release.
//!
//! It holds machine code and register state, never SPIR-V or a driver's binary. An entry only ever leads to
//! translating and compiling, as a guest's own program does, and its pipeline runs only if a guest asks for the same.
//!
//! Each save is one sealed file of compressed JSON lines. A line that this release cannot read costs only itself.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::sync::{Arc, OnceLock};

use ash::vk::Format;
use operations::draw::{FixedState, Shape};
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use shader_translate::{Code, Config, Program, Stage};
use xxhash_rust::xxh3::xxh3_128;

use super::disk::Disk;
use super::key::{DrawKey, PipelineKey};
use super::variant::{Choices, Digest, Variant};
use crate::vk::graphics::{Formats, GraphicsState};

/// The most that one title's journal takes on disk, and the most of its text that is read.
const DISK_BYTES: u64 = 256 << 20;
const TEXT_BYTES: u64 = 1 << 30;

/// A variant, with its program's place among those of the file.
type Shader = (usize, Choices);

#[derive(Serialize, Deserialize)]
enum Line {
    Program {
        code: Code,
        config: Config,
    },
    Compute(Shader),
    /// The formats are Vulkan's numbers: eight colours, depth and stencil.
    Draw {
        vertex: Shader,
        pixel: Option<Shader>,
        shape: Shape,
        fixed: FixedState,
        formats: [i32; 10],
    },
}

/// A program of the journal's. It is lowered when its first pipeline's turn comes.
struct Source {
    code: Code,
    config: Config,
    digest: Digest,
    lowered: OnceLock<Option<Arc<Program>>>,
}

/// One pipeline of the journal's.
pub(super) struct Entry {
    shaders: Vec<(Arc<Source>, Choices)>,
    /// `None` for compute.
    state: Option<GraphicsState>,
}

impl Entry {
    fn read(line: Line, sources: &[Option<Arc<Source>>]) -> Option<Self> {
        let find = |(index, choices): Shader, fits: fn(&Stage) -> bool| {
            let source = sources.get(index)?.clone()?;
            fits(&source.config.stage).then_some((source, choices))
        };
        match line {
            Line::Program { .. } => None,
            Line::Compute(shader) => {
                let shader = find(shader, |stage| !matches!(stage, Stage::Vertex(_) | Stage::Pixel(_)))?;
                Some(Self { shaders: vec![shader], state: None })
            }
            Line::Draw { vertex, pixel, shape, fixed, formats } => {
                let mut shaders = vec![find(vertex, |stage| !matches!(stage, Stage::Compute(_) | Stage::Pixel(_)))?];
                if let Some(pixel) = pixel {
                    shaders.push(find(pixel, |stage| matches!(stage, Stage::Pixel(_)))?);
                }
                let [colors @ .., depth, stencil] = formats.map(Format::from_raw);
                let formats = Formats { colors, depth, stencil };
                formats.are_known().then_some(Self { shaders, state: Some(GraphicsState { shape, fixed, formats }) })
            }
        }
    }

    fn digest(&self) -> Digest {
        let digest = |(source, choices): &(Arc<Source>, Choices)| choices.digest(source.digest);
        let first = digest(&self.shaders[0]);
        self.state.map_or(first, |state| DrawKey::digest_of(first, self.shaders.get(1).map(digest), &state))
    }

    /// Lowers its programs. `None` if this release refuses one.
    pub(super) fn key(self) -> Option<PipelineKey> {
        let mut variants = Vec::new();
        for (source, choices) in self.shaders {
            let lower = || Program::new(source.code.clone(), source.config.clone()).ok().map(Arc::new);
            variants.push(Variant::new(source.lowered.get_or_init(lower).clone()?, choices));
        }
        let (first, pixel) = (variants.remove(0), variants.pop());
        Some(match self.state {
            None => PipelineKey::Compute(first),
            Some(state) => DrawKey::new(first, pixel, state.shape, &state.fixed, state.formats).into(),
        })
    }
}

/// The text of one save, as it is being written.
#[derive(Default)]
struct Page {
    text: Vec<u8>,
    programs: FxHashMap<Digest, usize>,
}

impl Page {
    fn write(&mut self, line: &Line) {
        serde_json::to_writer(&mut self.text, line).expect("a line has only plain fields");
        self.text.push(b'\n');
    }

    fn shader(&mut self, Variant { program, choices, program_digest, .. }: &Variant) -> Shader {
        let count = self.programs.len();
        let index = *self.programs.entry(*program_digest).or_insert(count);
        if index == count {
            self.write(&Line::Program { code: program.code().clone(), config: program.config().clone() });
        }
        (index, choices.clone())
    }

    fn add(&mut self, key: &PipelineKey) {
        let line = match key {
            PipelineKey::Compute(variant) => Line::Compute(self.shader(variant)),
            PipelineKey::Draw(draw) => {
                let GraphicsState { shape, fixed, formats: Formats { colors, depth, stencil } } = draw.state;
                let mut formats = [depth; 10];
                formats[..8].copy_from_slice(&colors);
                formats[9] = stencil;
                let (vertex, pixel) = (self.shader(&draw.vertex), draw.pixel.as_ref().map(|pixel| self.shader(pixel)));
                Line::Draw { vertex, pixel, shape, fixed, formats: formats.map(Format::as_raw) }
            }
        };
        self.write(&line);
    }
}

pub(super) struct Journal {
    disk: Disk,
    /// What each of its files' names starts with. The seal covers the name, so another title's file is not whole here.
    prefix: String,
    /// The pipelines that are on disk.
    saved: Mutex<FxHashSet<Digest>>,
    unsaved: Mutex<Vec<PipelineKey>>,
}

impl Journal {
    pub(super) fn new(cache_folder: &Path, title: &str) -> Self {
        let prefix = format!("{:032x}", xxh3_128(title.as_bytes()));
        let (saved, unsaved) = Default::default();
        Self { disk: Disk::new(cache_folder.join("journals").join(&prefix)), prefix, saved, unsaved }
    }

    /// Its pipelines, in the order in which the title first used them. Call it once, before the first save.
    pub(super) fn read(&self) -> Vec<Entry> {
        let (mut entries, mut saved, mut room) = (Vec::new(), self.saved.lock(), TEXT_BYTES);
        for name in self.disk.names().iter().filter(|name| name.starts_with(&self.prefix)) {
            let Some(file) = self.disk.load(name) else { continue };
            let Ok(text) = zstd::Decoder::new(&file[..]) else { continue };
            let (mut text, mut sources) = (BufReader::new(text.take(room)), Vec::new());
            for line in (&mut text).lines().map_while(Result::ok) {
                match serde_json::from_str(&line) {
                    Ok(Line::Program { code, config }) => {
                        let digest = Digest::of_program(&code, &config);
                        sources.push(Some(Arc::new(Source { code, config, digest, lowered: OnceLock::new() })));
                    }
                    Ok(line) => {
                        entries.extend(Entry::read(line, &sources).filter(|entry| saved.insert(entry.digest())))
                    }
                    // The programs after it keep their places.
                    Err(_) if line.starts_with(r#"{"Program""#) => sources.push(None),
                    Err(_) => {}
                }
            }
            room = text.into_inner().limit();
        }
        entries
    }

    pub(super) fn note(&self, key: &PipelineKey) {
        self.unsaved.lock().push(key.clone());
    }

    /// Writes the pipelines that it does not have yet.
    pub(super) fn save(&self) {
        let (mut saved, mut page) = (self.saved.lock(), Page::default());
        let keys = std::mem::take(&mut *self.unsaved.lock());
        for key in keys.iter().filter(|key| saved.insert(key.digest())) {
            page.add(key);
        }
        if !page.text.is_empty() {
            let file = zstd::encode_all(&page.text[..], 3).expect("compressing in memory cannot fail");
            self.disk.store(&format!("{}-{:032x}", self.prefix, xxh3_128(&file)), &file);
            self.disk.trim(DISK_BYTES);
        }
    }
}
