//! Every field of every register, descriptor and packet has a state, and the manual lists them.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Write;
use std::path::{Path, PathBuf};

use cp::image::{Sampler, Texture};
use cp::registers::Family;
use cp::support::{self, Entry, Holder, Reader, State};
use cp::{Generation, Guest};

fn root() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
}

fn files(folder: &Path) -> Vec<PathBuf> {
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

/// A file's code, without its tests and comments, and the words in that.
struct Source(String, HashSet<String>);

/// The code that decodes a guest's state. Naming a register only to watch it change is not reading it.
fn sources() -> Vec<Source> {
    let crates = ["cp", "decode", "operations", "shader-translate"];
    let paths = crates.into_iter().flat_map(|name| files(&root().join("crates").join(name).join("src")));
    let is_reader = |path: &PathBuf| {
        path.extension().is_some_and(|extension| extension == "rs")
            && !path
                .iter()
                .rev()
                .take(2)
                .any(|part| ["tests", "tests.rs", "dirty.rs", "rig.rs"].map(Some).contains(&part.to_str()))
    };
    let read = |path| {
        let text = std::fs::read_to_string(path).unwrap();
        let lines = text.lines().take_while(|line| !line.starts_with("mod tests {"));
        let code: String = lines.flat_map(|line| [line.split("//").next().unwrap(), "\n"]).collect();
        let words = code.split(|letter: char| !letter.is_alphanumeric() && letter != '_').map(str::to_owned).collect();
        Source(code, words)
    };
    paths.filter(is_reader).map(read).collect()
}

/// Whether changing these bits of a T# or an S# can change what it decodes to.
fn is_decoded(entry: &Entry, dword: usize, mask: u32) -> bool {
    let flipped = |mut words: [u32; 8]| {
        words[dword] ^= 1 << mask.trailing_zeros();
        words
    };
    if entry.owner == "S#" {
        let decode = |words: [u32; 8]| Sampler::decode(*words.first_chunk().unwrap(), |index| [index; 4]);
        let words = [6, 0, 3 << 20, 3 << 30, 0, 0, 0, 0];
        return decode(words) != decode(flipped(words));
    }
    let examples = [
        (Generation::Neo, [0x100, 0x00a0_0000, 0x3f_c0ff, 0xd0e1_0fac, 0x1f_e003, 0x6000, 0x20_0000, 0x200]),
        (Generation::Gfx10_3, [0x100, 0x0380_0000, 0x3f_c03f, 0xa1b1_1fac, 3, 0x10, 0x20_0000, 0x200]),
        (Generation::Gfx10_3, [0x100, 0x0380_0000, 0x3f_c03f, 0x9000_0fac, 0, 0, 0, 0]),
    ];
    let own =
        examples.into_iter().filter(|(generation, _)| entry.family.is_none_or(|only| only == generation.family()));
    own.into_iter().any(|(generation, words)| {
        let decode = |words| Texture::decode(words, &Guest::new(generation)).content;
        decode(words) != decode(flipped(words))
    })
}

#[test]
fn every_field_is_read_or_has_another_state() {
    let sources = sources();
    let is_read = |entry: &Entry, reader| {
        let Entry { owner, name, .. } = *entry;
        let mut naming = sources.iter().filter(|Source(_, words)| words.contains(owner));
        match (reader, entry.place) {
            (Reader::Through(text), _) => sources.iter().any(|Source(code, _)| code.contains(text)),
            (_, Holder::Descriptor { dword, mask }) => is_decoded(entry, dword.into(), mask),
            (Reader::Itself, _) if !name.is_empty() => naming.any(|Source(code, words)| {
                words.contains(name) && [name, "*", "{"].iter().any(|rest| code.contains(&format!("{owner}::{rest}")))
            }),
            _ => naming.next().is_some(),
        }
    };
    let unread: Vec<_> = (support::entries().iter())
        .filter(|entry| matches!(entry.state, State::Honoured(reader) if !is_read(entry, reader)))
        .map(|entry| format!("{} {}", entry.owner, entry.name))
        .collect();
    assert!(unread.is_empty(), "read these, or give them a state in crates/pm4/src/support: {unread:#?}");
}

const INTRODUCTION: &str = "# Fields

What Doorbell does with each field of each register, descriptor (V#, T#, S#) and packet. A name with no fields stands for
all of its fields. `doorbell audit CAPTURE` lists those that a capture uses and that are not honoured.

A change to a register that is not here is counted in `Statistics::unknown_registers`, and logged once.

This page is made from `crates/pm4/src/support` by `DOORBELL_BLESS=1 cargo test -p doorbell-tests fields`.
";

fn page() -> String {
    let mut groups: BTreeMap<State, BTreeMap<&str, Vec<&Entry>>> = BTreeMap::new();
    for entry in support::entries() {
        let state = if let State::Honoured(_) = entry.state { State::Honoured(Reader::Itself) } else { entry.state };
        groups.entry(state).or_default().entry(entry.owner).or_default().push(entry);
    }
    let (mut page, mut last_heading) = (INTRODUCTION.to_owned(), "");
    for (state, owners) in groups {
        let (heading, reason) = match state {
            State::Refused => ("A fault when set", ""),
            State::Unchecked(reason) => ("Ignored, and not known to be without effect", reason),
            State::TakenAsSet => ("Taken to be set as drivers set it", ""),
            State::LeftToHost(reason) => ("Left to the host", reason),
            State::NoEffect(reason) => ("Without effect on results", reason),
            State::Honoured(_) => ("Honoured", ""),
        };
        if std::mem::replace(&mut last_heading, heading) != heading {
            write!(page, "\n## {heading}\n").unwrap();
        }
        let name = |entry: &&Entry| match entry.family {
            Some(Family::Gcn) if entry.owner.ends_with('#') => format!("{} (GCN)", entry.name),
            Some(Family::Rdna) if entry.owner.ends_with('#') => format!("{} (RDNA)", entry.name),
            _ => entry.name.to_owned(),
        };
        let all_fields = |owner| support::entries().iter().filter(|entry| entry.owner == owner).count();
        let (whole, parts): (Vec<_>, Vec<_>) =
            owners.into_iter().partition(|(owner, own)| own.len() == all_fields(*owner));
        write!(page, "\n{}", if reason.is_empty() { String::new() } else { format!("{reason}\n\n") }).unwrap();
        for (owner, own) in parts {
            writeln!(page, "- `{owner}`: {}", own.iter().map(name).collect::<Vec<_>>().join(", ")).unwrap();
        }
        for line in whole.chunks(4) {
            let names: Vec<_> = line.iter().map(|(owner, _)| format!("`{owner}`")).collect();
            writeln!(page, "- {}", names.join(", ")).unwrap();
        }
    }
    let read: Vec<_> = support::FROM_READING.iter().map(|kind| format!("- `{}`\n", kind.name())).collect();
    page + "\n## Checked only against other emulators\n\n" + &read.concat()
}

#[test]
fn the_manual_lists_every_field() {
    let path = root().join("docs/fields.md");
    if std::env::var_os("DOORBELL_BLESS").is_some() {
        std::fs::write(&path, page()).unwrap();
    }
    let listed = std::fs::read_to_string(path).unwrap();
    assert!(listed.lines().eq(page().lines()), "docs/fields.md is out of date; run this test with DOORBELL_BLESS=1");
}
