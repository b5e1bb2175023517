//! `doorbell audit`.

use crate::backend::{Host, Prepare};
use crate::survey::{Surveyor, survey};
use anyhow::{Context, Result};
use doorbell::capture::Reader;
use doorbell::inspect::support::{self, Entry, Holder, State};
use doorbell::inspect::{Observer, PacketRan, image::Bound};
use doorbell::packet::{Described, Header};
use doorbell::registers::{Bank, Family, Register, named};
use doorbell::{Generation, SubmissionId};
use parking_lot::Mutex;
use serde_json::json;
use std::collections::{BTreeMap, HashSet};
use std::io::Write;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;

/// List what a capture uses that is unknown, refused, ignored, or checked only against other emulators
#[derive(clap::Args)]
#[command(after_help = "Example:\n  doorbell audit a.pm4cap --all")]
pub struct Command {
    /// The capture
    capture: PathBuf,
    /// Also list what is left to the host
    #[arg(long)]
    all: bool,
    /// Print one line of JSON for each finding
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    host: Host,
}

/// Why something is listed, the gravest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Class {
    Unknown,
    Refused,
    Unchecked,
    Reading,
    Host,
}

impl Class {
    fn word(self) -> &'static str {
        ["unknown", "refused", "unchecked", "reading", "host"][self as usize]
    }
}

struct Finding {
    note: &'static str,
    first: SubmissionId,
    packets: u64,
}

struct Auditor {
    generation: Generation,
    /// The fields of this family that are listed when they are set.
    unsure: Vec<(Entry, Class, &'static str)>,
    /// Each register with one of those, or with none because it has no name.
    watched: Vec<(Register, Option<usize>)>,
    findings: Mutex<BTreeMap<(Class, String), Finding>>,
}

fn label(entry: &Entry) -> String {
    if entry.name.is_empty() { entry.owner.to_owned() } else { format!("{}.{}", entry.owner, entry.name) }
}

impl Auditor {
    fn new(generation: Generation, with_host: bool) -> Self {
        let family = generation.family();
        let own = support::entries().iter().filter(|entry| entry.family.is_none_or(|only| only == family));
        let unsure: Vec<_> = own
            .filter_map(|&entry| match entry.state {
                State::Refused => Some((entry, Class::Refused, "")),
                State::Unchecked(note) => Some((entry, Class::Unchecked, note)),
                State::LeftToHost(note) if with_host => Some((entry, Class::Host, note)),
                _ => None,
            })
            .collect();
        let known: HashSet<_> = named(family).map(Register::index).collect();
        let mut watched = Vec::new();
        for register in Bank::ALL.into_iter().flat_map(Bank::range).map(|index| Register::new(index as u16)) {
            match known.contains(&register.index()).then(|| register.describe(family)).flatten() {
                None => watched.push((register, None)),
                Some(description) => watched.extend(
                    (0..unsure.len()).filter(|&n| unsure[n].0.owner == description.name()).map(|n| (register, Some(n))),
                ),
            }
        }
        Self { generation, unsure, watched, findings: Mutex::default() }
    }

    /// What one packet uses. Registers count when a draw or a dispatch runs with them.
    fn uses(&self, packet: &PacketRan<'_>) -> BTreeMap<(Class, String), &'static str> {
        let (mut found, kind) = (BTreeMap::new(), Header(packet.words[0]).kind().ok());
        if let Some(kind) = kind.filter(|kind| support::FROM_READING.contains(kind)) {
            found.insert((Class::Reading, kind.name().to_owned()), "");
        }
        let described = Described::new(packet.words, self.generation.family());
        for (entry, class, note) in &self.unsure {
            let is_used = match entry.place {
                Holder::Packet(own, _) => Some(own) == kind,
                Holder::Descriptor { dword, mask } if entry.owner == "T#" && !packet.programs.is_empty() => {
                    packet.arenas.images.bound.iter().any(|bound| {
                        matches!(*bound, Bound::Texture(index) if packet.arenas.images.texture(index).words[usize::from(dword)] & mask != 0)
                    })
                }
                _ => false,
            };
            if is_used {
                let name = if let Holder::Packet(..) = entry.place { entry.owner.to_owned() } else { label(entry) };
                found.insert((*class, name), *note);
            }
        }
        let is_work = described.fields().any(|(name, _)| name == "INITIATOR");
        let Some(registers) = packet.registers.filter(|_| is_work) else { return found };
        for &(register, entry) in self.watched.iter().filter(|&&(register, _)| registers.get(register) != 0) {
            match entry.map(|n| &self.unsure[n]) {
                None => _ = found.insert((Class::Unknown, format!("register {:#x}", register.index())), ""),
                Some((entry @ Entry { place: Holder::Register(field), .. }, class, note)) => {
                    if field.is_set(registers.get(register)) {
                        found.insert((*class, label(entry)), *note);
                    }
                }
                Some(_) => {}
            }
        }
        if self.generation.family() == Family::Gcn {
            found.insert((Class::Reading, "the console's tile modes and default state".to_owned()), "");
        }
        found
    }
}

impl Observer for Auditor {
    fn packet(&self, packet: &PacketRan<'_>) -> ControlFlow<()> {
        let mut findings = self.findings.lock();
        for (key, note) in self.uses(packet).into_iter().filter(|_| !packet.skipped) {
            findings.entry(key).or_insert(Finding { note, first: packet.submission, packets: 0 }).packets += 1;
        }
        ControlFlow::Continue(())
    }
}

impl Surveyor for Auditor {
    fn restart(&self) {
        self.findings.lock().clear();
    }
}

impl Command {
    pub fn run(self) -> Result<()> {
        let guest = || Ok::<_, anyhow::Error>(doorbell::replay::guest(Reader::open(&self.capture)?.info())?);
        let generation = guest().with_context(|| self.capture.display().to_string())?.generation;
        let auditor = Arc::new(Auditor::new(generation, self.all));
        let ended = survey(&self.capture, &self.host, Prepare::Serial, &auditor);
        let mut out = std::io::stdout().lock();
        for ((class, name), Finding { note, first, packets }) in &*auditor.findings.lock() {
            if self.json {
                let class = class.word();
                writeln!(
                    out,
                    "{}",
                    json!({"class": class, "name": name, "packets": packets, "first": first.0, "note": note})
                )?;
            } else {
                writeln!(
                    out,
                    "{}",
                    format!("{:9} {name:48} {packets:7} from {first}  {note}", class.word()).trim_end()
                )?;
            }
        }
        ended
    }
}
