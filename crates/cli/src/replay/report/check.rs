//! A failed check's part of the page.

use super::blame::{Blame, LastWriter, Link};
use crate::stepping::Detailed;
use crate::{names, pictures};
use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use doorbell::registers::Family;
use doorbell::replay::Checked;
use maud::{Markup, html};

const WRONG_ELEMENTS_SHOWN: usize = 16;

fn figure(caption: &str, size: (u32, u32), rgba: &[u8]) -> Result<Markup> {
    let source = format!("data:image/png;base64,{}", BASE64_STANDARD.encode(pictures::png(size, rgba)?));
    Ok(html! { figure { img src=(source) alt=(caption); figcaption { (caption) } } })
}

fn evidence(Checked { check, found, .. }: &Checked) -> Result<Markup> {
    if let Some(size) = check.picture() {
        return Ok(html! { .pictures {
            (figure("expected", size, &check.rgba(&check.expected))?)
            (figure("found", size, &check.rgba(found))?)
            (figure("difference", size, &pictures::difference(check, found))?)
        } });
    }
    let element = check.rule.element;
    Ok(html! { table {
        tr { th { "element" } th { "address" } th { "expected" } th { "found" } }
        @for wrong in check.mismatches(found).take(WRONG_ELEMENTS_SHOWN) {
            tr.code {
                td { (wrong.offset / element.bytes()) }
                td { (format!("{:#x}", check.address + wrong.offset as u64)) }
                td { (names::value(element, wrong.expected)) }
                td { (names::value(element, wrong.found)) }
            }
        }
    } })
}

fn packet(Detailed { named, writes, registers, programs }: &Detailed, family: Family) -> Markup {
    html! {
        p.code { (named.queue.to_string()) ", " (named.submission.to_string()) ", packet at " (named.place.to_string()) br; (named.text) }
        @for written in writes {
            p.code.quiet { (if written.is_exact() { "writes " } else { "may write " }) (written.span.to_string()) ": " (written.writer.to_string()) }
        }
        @if !registers.is_empty() {
            details { summary { "State: the " (registers.len()) " registers that are not zero" } table {
                @for &(register, value) in registers {
                    @if let Some(description) = register.describe(family) {
                        tr.code {
                            td { (description.to_string()) }
                            td { (format!("{value:#010x}")) }
                            td.quiet { @for (name, value) in description.fields(value).filter(|&(_, value)| value != 0) { (format!("{name}={value:#x} ")) } }
                        }
                    }
                }
            } }
        }
        @for (title, listing) in programs { details { summary { "Shader: " (title) } pre { (listing) } } }
    }
}

fn title(detailed: &Detailed) -> String {
    let kind = detailed.named.text.split(' ').next().unwrap_or_default();
    detailed.named.work.map_or(format!("{kind} at {}", detailed.named.place), |work| work.to_string())
}

fn causes(blame: &Blame, wrong_count: u64, family: Family) -> Markup {
    let reach = |link: &Link| {
        format!("without it, {} of the {wrong_count} wrong elements change, and {} right ones", link.wrong, link.right)
    };
    html! {
        @if let Some(link) = blame.culprit.map(|index| &blame.links[index]) {
            .culprit {
                h4 { "Most likely cause: " (title(&link.packet)) }
                p { "It fits the wrong elements best: " (reach(link)) "." }
                (packet(&link.packet, family))
                @if let Some(work) = link.packet.named.work { p.quiet { "To stop there: " code { "doorbell replay CAPTURE --until " (work.to_string()) " --dump …" } } }
            }
        }
        @match &blame.last_writer {
            LastWriter::Nothing => h4 { "No packet's spans cover the first wrong element, and the CPU never wrote it" },
            LastWriter::Cpu => h4 { "The guest's CPU last wrote the first wrong element" },
            LastWriter::Packet(detailed) => details { summary { "Last wrote the first wrong element: " b { (title(detailed)) } } (packet(detailed, family)) },
        }
        @if !blame.links.is_empty() { h4 { "What the wrong elements depend on, latest first" } }
        @for link in &blame.links { details { summary { b { (title(&link.packet)) } ": " (reach(link)) } (packet(&link.packet, family)) } }
        @if blame.out_of_time { p.quiet { "The search for earlier causes ran out of time. " code { "doorbell trim" } " makes a capture shorter." } }
    }
}

pub fn section(checked: &Checked, summary: &str, blame: &Result<Blame>, family: Family) -> Result<Markup> {
    Ok(html! {
        h3 { "Check " (names::printable(&checked.check.rule.name)) " failed" }
        p { (summary) "." }
        (evidence(checked)?)
        @match blame {
            Ok(blame) => (causes(blame, checked.outliers, family)),
            Err(error) => p.quiet { "Its cause was not searched for: " (format!("{error:#}")) },
        }
    })
}
