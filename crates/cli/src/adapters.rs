//! `doorbell adapters`.

use anyhow::{Result, ensure};
use doorbell::{AdapterInfo, AdapterReport, HostError};
use std::fmt::Write as _;
use std::io::Write;
use tabwriter::TabWriter;

/// List the host's Vulkan adapters, best first
#[derive(clap::Args)]
pub struct Command {
    /// Also say what each lacks, what is slower or refused for that, and which quirks apply
    #[arg(long, short)]
    verbose: bool,
}

fn summary(adapter: &AdapterInfo) -> String {
    format!("{}\t{}\t{}\n", adapter.name, if adapter.is_software { "software" } else { "GPU" }, adapter.driver)
}

fn aligned(text: &str) -> Result<String> {
    let mut out = TabWriter::new(Vec::new());
    out.write_all(text.as_bytes())?;
    Ok(String::from_utf8(out.into_inner()?)?)
}

/// All that is known of an adapter.
pub fn describe(adapter: &AdapterInfo, report: &Result<AdapterReport, HostError>) -> Result<String> {
    let heading = aligned(&summary(adapter))?;
    let report = match report {
        Ok(report) => report,
        Err(reason) => return Ok(format!("{heading}  It cannot be used: {reason}\n")),
    };
    let ([major, minor, patch], [least, greatest]) = (report.version, report.subgroup_sizes);
    let subgroups = if least == greatest { least.to_string() } else { format!("{least} to {greatest}") };
    let kibibytes = report.workgroup_memory_bytes >> 10;
    let mut text =
        format!("  Vulkan {major}.{minor}.{patch}, subgroups of {subgroups}, {kibibytes} KiB of workgroup memory\n");

    let (mut refused, mut replaced, mut quirks) = (String::new(), String::new(), String::new());
    for lack in &report.lacks {
        match lack.stand_in {
            None => writeln!(refused, "    {}\t{}", lack.feature, lack.purpose)?,
            Some(stand_in) => writeln!(replaced, "    {}\t{}: {stand_in}", lack.feature, lack.purpose)?,
        }
    }
    for quirk in &report.quirks {
        writeln!(quirks, "    {}\t{}", quirk.name, quirk.evidence)?;
    }
    let sections = [("Lacks, and refuses", refused), ("Lacks, and uses a stand-in", replaced), ("Quirks", quirks)];
    for (title, rows) in sections {
        write!(text, "  {title}:{}\n{rows}", if rows.is_empty() { " nothing" } else { "" })?;
    }
    Ok(heading + &aligned(&text)?)
}

impl Command {
    pub fn run(self) -> Result<()> {
        let adapters = doorbell::adapter_reports();
        ensure!(!adapters.is_empty(), HostError::NoAdapter);
        let text = if self.verbose {
            let described = adapters.iter().map(|(adapter, report)| describe(adapter, report));
            described.collect::<Result<Vec<_>>>()?.join("\n")
        } else {
            aligned(&String::from_iter(adapters.iter().map(|(adapter, _)| summary(adapter))))?
        };
        Ok(std::io::stdout().write_all(text.as_bytes())?)
    }
}
