//! Writes `history.html`, with the style, the filter and the escaping of a run's page.

use std::io::{self, Write};

use serde::Serialize;

use super::History;
use super::findings::{FindingHistory, Presence, State};
use super::night::Night;
use crate::report::html::{self, Capped};
use crate::text;

const MAX_ROWS: usize = 1000;
const MAX_RULE_PLOTS: usize = 60;
const MAX_NAMES: usize = 12;

#[derive(Serialize)]
struct Page<'a> {
    extent: String,
    first_night: &'a str,
    last_night: &'a str,
    night_count: usize,
    tally: Vec<Tally>,
    overview: Vec<Chart>,
    findings: Capped<FindingRow<'a>>,
    tests: Capped<TestRow<'a>>,
    rules: Capped<Chart>,
    nights: Capped<&'a Night>,
    notices: &'a [String],
}

#[derive(Serialize)]
struct Tally {
    state: State,
    count: usize,
}

#[derive(Serialize)]
struct FindingRow<'a> {
    state: State,
    headline: &'a str,
    fingerprint: String,
    first: &'a str,
    last: &'a str,
    last_run: &'a str,
    tests: String,
    remarks: Vec<String>,
    strip: Vec<Stretch>,
}

/// A part of the strip of a finding's nights.
#[derive(Serialize)]
struct Stretch {
    from: usize,
    nights: usize,
    presence: Presence,
    words: String,
}

#[derive(Serialize)]
struct TestRow<'a> {
    state: String,
    title: String,
    since: &'a str,
    reason: &'a str,
}

/// A bar for each night that has a value.
#[derive(Serialize)]
struct Chart {
    title: String,
    remark: String,
    /// The value of a bar of full height.
    most: u64,
    unit: &'static str,
    bars: Vec<Bar>,
}

#[derive(Serialize)]
struct Bar {
    night: usize,
    /// The height in hundredths of the chart's.
    height: u64,
    is_partial: bool,
    words: String,
}

pub fn write(history: &History, out: &mut dyn Write) -> io::Result<()> {
    let html = html::render(include_str!("page.html"), page(history)).map_err(io::Error::other)?;
    out.write_all(html.as_bytes())
}

fn page(history: &History) -> Page<'_> {
    let nights = &history.nights;
    let mut tally = Vec::new();
    for of_one_state in history.findings.chunk_by(|a, b| a.state == b.state) {
        tally.push(Tally {
            state: of_one_state[0].state,
            count: of_one_state.len(),
        });
    }
    Page {
        extent: history.extent(),
        first_night: nights.first().map_or("", |night| &night.name),
        last_night: nights.last().map_or("", |night| &night.name),
        night_count: nights.len(),
        tally,
        overview: vec![
            count_chart(history, "Findings", "finding", |night| night.findings),
            count_chart(history, "Red tests", "test", |night| night.red),
            count_chart(history, "Checked tests", "test", |night| night.checked),
        ],
        findings: Capped::of(&history.findings, MAX_ROWS, |finding| {
            finding_row(history, finding)
        }),
        tests: Capped::of(&history.tests, MAX_ROWS, |test| TestRow {
            state: test.state.to_string(),
            title: test.title(),
            since: history.night_name(test.since),
            reason: &test.reason,
        }),
        rules: Capped::of(history.rules_that_hid_bytes(), MAX_RULE_PLOTS, |rule| {
            let values: Vec<_> = rule.counted_bytes().collect();
            Chart {
                remark: format!("{}:{} · {}", rule.file, rule.line, history.course_of(rule)),
                ..chart(history, &rule.rule, "byte", &values)
            }
        }),
        nights: Capped::of(nights.iter().rev(), MAX_ROWS, |night| night),
        notices: &history.notices,
    }
}

fn finding_row<'a>(history: &'a History, finding: &'a FindingHistory) -> FindingRow<'a> {
    let mut strip = Vec::new();
    for span in &finding.spans {
        let (from, to) = (history.night_name(span.from), history.night_name(span.to));
        strip.push(Stretch {
            from: span.from,
            nights: span.to - span.from + 1,
            presence: span.presence,
            words: if span.from == span.to {
                format!("on {from}")
            } else {
                format!("from {from} to {to}")
            },
        });
    }
    FindingRow {
        state: finding.state,
        headline: &finding.headline,
        fingerprint: finding.fingerprint.to_string(),
        first: history.night_name(finding.first.night),
        last: history.night_name(finding.last.night),
        last_run: &finding.last.run,
        tests: text::listing(&finding.tests, MAX_NAMES),
        remarks: history.remarks_on(finding),
        strip,
    }
}

fn count_chart(
    history: &History,
    title: &str,
    unit: &'static str,
    count: fn(&Night) -> usize,
) -> Chart {
    let counts = history.nights.iter().map(|night| count(night) as u64);
    chart(history, title, unit, &Vec::from_iter(counts.enumerate()))
}

/// Each of the `values` has the index of its night.
fn chart(history: &History, title: &str, unit: &'static str, values: &[(usize, u64)]) -> Chart {
    let most = values.iter().map(|&(_, value)| value).max().unwrap_or(0);
    let mut bars = Vec::new();
    for &(index, value) in values {
        let night = &history.nights[index];
        let share = 100.0 * value as f64 / most.max(1) as f64;
        bars.push(Bar {
            night: index,
            // A zero gets a sliver, which tells it from a night that counted nothing.
            height: (share.round() as u64).max(1),
            is_partial: night.is_partial,
            words: format!("{} on {}", text::count(value, unit), night.name),
        });
    }
    Chart {
        title: title.into(),
        remark: String::new(),
        most,
        unit,
        bars,
    }
}
