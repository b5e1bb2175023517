//! The HTML report: one page that needs no network and runs no script.

mod blame;
mod check;

use super::Outcome;
use super::table::verdict;
use super::timeline::{Lane, Slice};
use crate::backend::Host;
use crate::names::printable;
use anyhow::{Result, anyhow};
use blame::Case;
use doorbell::replay::{Checked, Replay};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use std::path::Path;
use std::time::{Duration, Instant};

/// How long the causes of one capture's failed checks are searched for.
const SEARCH_TIME: Duration = Duration::from_secs(60);

/// How many of a capture's failed checks are shown in full, and how many repeated preparations are listed.
pub const CHECKS_SHOWN: usize = 16;
const REPEATS_SHOWN: usize = 200;

const WIDTH: f64 = 1000.0;
const LABEL_WIDTH: f64 = 140.0;
const LANE_HEIGHT: usize = 26;

/// A failed check, with its place among the capture's checks.
pub struct Failed {
    pub index: usize,
    pub checked: Checked,
    pub summary: String,
}

fn timeline(slices: &[Slice]) -> Markup {
    let start = slices.iter().map(|slice| slice.start_us).fold(f64::INFINITY, f64::min);
    let length = slices.iter().map(|slice| slice.start_us + slice.length_us - start).fold(1.0, f64::max);
    let x = |microseconds: f64| LABEL_WIDTH + (microseconds - start) / length * WIDTH;
    let lanes: Vec<Lane> = Lane::ALL
        .into_iter()
        .filter(|&lane| lane != Lane::Gpu || slices.iter().any(|slice| slice.lane == lane))
        .collect();
    // Of the slices that would share a pixel, one is drawn; repeats go on top.
    let mut taken = std::collections::HashSet::new();
    let mut shown: Vec<_> = slices
        .iter()
        .filter(|slice| {
            taken.insert((
                slice.lane as usize,
                x(slice.start_us) as u32,
                x(slice.start_us + slice.length_us) as u32,
                slice.repeated.is_some(),
            ))
        })
        .collect();
    shown.sort_by_key(|slice| slice.repeated.is_some());
    let repeats: Vec<_> = slices.iter().filter_map(|slice| Some((slice, slice.repeated.as_ref()?))).collect();
    let bottom = lanes.len() * LANE_HEIGHT + 14;
    html! {
        svg viewBox=(format!("0 0 {} {}", LABEL_WIDTH + WIDTH + 2.0, bottom + 4)) role="img" aria-label="Timeline" {
            @for &lane in &lanes { text x="0" y=(lane as usize * LANE_HEIGHT + 16) { (lane.name()) } }
            text x=(LABEL_WIDTH) y=(bottom) { "0" }
            text x=(LABEL_WIDTH + WIDTH) y=(bottom) text-anchor="end" { (format!("{:.2} ms", length / 1e3)) }
            @for slice in shown {
                rect class=(if slice.repeated.is_some() { "again" } else if slice.name.starts_with("prepare") { "prepare" } else { "run" })
                    x=(format!("{:.1}", x(slice.start_us))) y=(slice.lane as usize * LANE_HEIGHT)
                    width=(format!("{:.1}", (slice.length_us / length * WIDTH).max(1.5))) height=(LANE_HEIGHT - 4) {
                    title { (slice.name) (format!(", {:.1} µs", slice.length_us)) @if let Some(why) = &slice.repeated { ": " (why) } }
                }
            }
        }
        p.quiet { span.key.prepare {} " preparing " span.key.again {} " prepared again " span.key.run {} " running" }
        @if !repeats.is_empty() {
            details { summary { (repeats.len()) " repeated preparations" } table {
                @for (slice, why) in repeats.iter().take(REPEATS_SHOWN) {
                    tr { td { (format!("{:.3} ms", (slice.start_us - start) / 1e3)) } td { (slice.name) } td { (why) } }
                }
            } }
        }
    }
}

/// What a replay adds to its capture's part of the page, as HTML.
pub fn section(capture: &Path, host: &Host, replay: &Replay, failed: &[Failed], slices: &[Slice]) -> Result<String> {
    let deadline = Instant::now() + SEARCH_TIME;
    let blame = |failed: &Failed| {
        if Instant::now() > deadline {
            return Err(anyhow!("the time for it was spent on earlier checks"));
        }
        Case::new(capture, host, replay, failed.index, &failed.checked)?.blame(deadline)
    };
    let page = html! {
        @for failed in failed { (check::section(&failed.checked, &failed.summary, &blame(failed), replay.gpu().guest().family())?) }
        @if !slices.is_empty() { h3 { "Timeline" } (timeline(slices)) }
    };
    Ok(page.into_string())
}

/// The whole page, from each capture's worst replay and its [`section`].
pub fn page(captures: &[(&Outcome, &str)]) -> String {
    let mut order: Vec<usize> = (0..captures.len()).collect();
    order.sort_by_key(|&index| std::cmp::Reverse(captures[index].0.status()));
    let passed = captures.iter().filter(|(outcome, _)| outcome.ok).count();
    let badge = |outcome: &Outcome| html! { span class=(if outcome.ok { "pass" } else { "fail" }) { (verdict(outcome.status())) } };
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'";
                title { "Doorbell replay" }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                h1 { (passed) " of " (captures.len()) " captures pass" }
                table {
                    tr { th { "result" } th { "capture" } th { "checks" } th { "draws" } th { "dispatches" } th { "prepared again" } th { "seconds" } }
                    @for &index in &order {
                        @let outcome = captures[index].0;
                        tr {
                            td { (badge(outcome)) }
                            td { a href=(format!("#capture-{index}")) { (printable(&outcome.capture)) } }
                            td { (outcome.checks.iter().filter(|check| check.ok).count()) "/" (outcome.checks.len()) }
                            td { (outcome.draws) } td { (outcome.dispatches) } td { (outcome.prepared_again) } td { (format!("{:.2}", outcome.seconds)) }
                        }
                    }
                }
                @for &index in &order {
                    @let (outcome, section) = captures[index];
                    section id=(format!("capture-{index}")) {
                        h2 { (badge(outcome)) " " (printable(&outcome.capture)) }
                        @if let Some(adapter) = &outcome.adapter { p.quiet { "On " (adapter) } }
                        @if let Some(error) = &outcome.error { p.culprit.code { (printable(error)) } }
                        (PreEscaped(section))
                        @for failure in outcome.failures().skip(CHECKS_SHOWN) { p { (failure) } }
                    }
                }
            }
        }
    };
    page.into_string()
}
