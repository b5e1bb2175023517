//! Names from a capture, made safe for files and terminals.

use doorbell::capture::Element;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use std::collections::HashSet;
use std::path::{Path, PathBuf};

/// What some file system gives a meaning to, and the escape character itself.
const UNSAFE: &AsciiSet =
    &CONTROLS.add(b'/').add(b'\\').add(b':').add(b'*').add(b'?').add(b'"').add(b'<').add(b'>').add(b'|').add(b'%');

/// File systems allow 255 bytes, and a suffix follows.
const LONGEST: usize = 200;

/// `name` as one component of a path. Other scripts stay as they are.
fn component(name: &str) -> String {
    let escape = |c: char| {
        if c.is_ascii() { utf8_percent_encode(c.encode_utf8(&mut [0; 4]), UNSAFE).to_string() } else { c.into() }
    };
    let mut safe: String = name.chars().map(escape).collect();
    if safe.is_empty() || safe.starts_with('.') {
        safe.replace_range(..safe.len().min(1), "%2E");
    }
    safe.truncate(safe.floor_char_boundary(LONGEST));
    safe
}

/// Gives each name a file name of its own, also where case is ignored.
#[derive(Default)]
pub struct FileNames(HashSet<String>);

impl FileNames {
    pub fn add(&mut self, name: &str) -> String {
        let safe = component(name);
        let mut candidates =
            std::iter::once(safe.clone()).chain((self.0.len() + 1..).map(|number| format!("{safe}~{number}")));
        candidates.find(|candidate| self.0.insert(candidate.to_lowercase())).expect("the numbers do not run out")
    }
}

/// The folder for each capture's files: its stem, after its own folder's name if an earlier capture has that stem.
pub fn folders(captures: &[PathBuf]) -> Vec<PathBuf> {
    let mut names = FileNames::default();
    let folder = |path: &PathBuf| {
        let stem = path.file_stem().unwrap_or_default();
        let text = stem.to_string_lossy();
        if !matches!(&*text, "" | "." | "..") && names.0.insert(text.to_lowercase()) {
            return stem.into();
        }
        let parent = path.parent().and_then(Path::file_name).unwrap_or_default();
        names.add(&format!("{}-{text}", parent.to_string_lossy())).into()
    };
    captures.iter().map(folder).collect()
}

/// `text` on one line, with nothing that a terminal or an XML parser would act on.
pub fn printable(text: &str) -> String {
    let plain = |c: char| !c.is_control() && !matches!(c, '\u{fffe}' | '\u{ffff}');
    text.chars().map(|c| if plain(c) { c.to_string() } else { c.escape_default().to_string() }).collect()
}

/// One element of a check, as people write such values.
pub fn value(element: Element, value: f64) -> String {
    match element {
        Element::U8 => value.to_string(),
        Element::U32 => format!("{:#010x}", value as u32),
        Element::F32 => format!("{:?}", value as f32),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_never_leaves_its_folder_or_meets_another() {
        let mut names = FileNames::default();
        let given = ["../../x", "/etc/x", "..", "", "sums", "Sums", "結果 1"].map(|name| names.add(name));
        assert_eq!(given, ["%2E.%2F..%2Fx", "%2Fetc%2Fx", "%2E.", "%2E", "sums", "Sums~6", "結果 1"]);
        assert_eq!(names.add(&"é".repeat(500)).len(), LONGEST);
    }

    #[test]
    fn captures_with_one_stem_get_folders_of_their_own() {
        let captures = ["a/x.pm4cap", "b/x.pm4cap", "b/5%.pm4cap", "b/...pm4cap"].map(PathBuf::from);
        assert_eq!(folders(&captures), ["x", "b-x", "5%", "b-.."].map(PathBuf::from));
    }
}
