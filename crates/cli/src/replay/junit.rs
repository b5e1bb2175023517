//! The JUnit XML report.

use super::outcome::Outcome;
use crate::Status;
use crate::names::printable;
use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};
use std::io::Result;
use std::path::Path;

fn test_case(xml: &mut Writer<Vec<u8>>, replays: &[Outcome]) -> Result<()> {
    let worst = Outcome::worst(replays).expect("a capture was replayed");
    let path = Path::new(&worst.capture);
    let [name, folder] =
        [path.file_stem().map(Path::new), path.parent()].map(|part| printable(&part.unwrap_or(path).to_string_lossy()));
    let case = xml.create_element("testcase").with_attributes([
        ("name", name.as_str()),
        ("classname", if folder.is_empty() { "." } else { &folder }),
        ("file", &printable(&worst.capture)),
        ("time", &format!("{:.3}", replays.iter().map(|outcome| outcome.seconds).sum::<f64>())),
    ]);
    let lines: Vec<String> = worst.error.iter().map(|error| printable(error)).chain(worst.failures()).collect();
    let Some(message) = lines.first() else { return case.write_empty().map(drop) };
    case.write_inner_content(|xml| {
        let element = xml.create_element(if worst.error.is_some() { "error" } else { "failure" });
        element
            .with_attribute(("message", message.as_str()))
            .write_text_content(BytesText::new(&lines.join("\n")))
            .map(drop)
    })?;
    Ok(())
}

/// One test case for each capture. If it was replayed several times, its worst replay speaks for it.
pub fn render(captures: &[Vec<Outcome>]) -> Result<Vec<u8>> {
    let replayed: Vec<_> = captures.iter().filter(|replays| !replays.is_empty()).collect();
    let count = |status| {
        replayed.iter().filter(|replays| replays.iter().map(Outcome::status).max() == Some(status)).count().to_string()
    };
    let totals = [
        ("name", "doorbell replay".to_owned()),
        ("tests", replayed.len().to_string()),
        ("failures", count(Status::CheckFailed)),
        ("errors", count(Status::Error)),
        ("time", format!("{:.3}", captures.iter().flatten().map(|outcome| outcome.seconds).sum::<f64>())),
    ];
    let totals = || totals.iter().map(|(key, value)| (*key, value.as_str()));
    let mut xml = Writer::new_with_indent(Vec::new(), b' ', 2);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    xml.create_element("testsuites").with_attributes(totals()).write_inner_content(|xml| {
        let suite = xml.create_element("testsuite").with_attributes(totals());
        suite.write_inner_content(|xml| replayed.iter().try_for_each(|replays| test_case(xml, replays))).map(drop)
    })?;
    Ok(xml.into_inner())
}
