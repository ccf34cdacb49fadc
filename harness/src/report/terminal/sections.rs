//! Shows the parts of the conclusion that are not findings. An empty part is left out.

use super::{BOLD, DIM, MAX_ENTRIES, MAX_NAMES, Page, hangs, paint, style_of};
use crate::coverage::shown_name;
use crate::report::{Report, RuleResult, describe, problems};
use crate::text::{self, one_line};
use crate::verdict::Status;

/// Shows why tests are broken or unchecked, once for all those that went wrong in the same way.
pub fn problems(page: &mut Page<'_>, report: &Report, here: &str) {
    for group in problems::grouped(report).iter().take(MAX_ENTRIES) {
        let problem = group.problem;
        let heading = format!("{}: {}", problem.status.name(), problem.cause);
        page.heading(style_of(problem.status), &heading);
        if let Some(cure) = &problem.cure {
            page.field("cure", cure);
        }
        if problem.status == Status::Broken {
            for line in describe::end_of_output(group.first_test) {
                page.indented(&format!("{} {line}", paint(DIM, "|")));
            }
        }
        if let Some(hang) = group.hang {
            hangs::stacks(page, hang, here);
        }
        page.field("tests", &group.list_tests(MAX_NAMES));
        page.next_steps(group.first_test);
    }
}

/// Shows what the `window=shutdown` rules excused, and in which tests that grows.
pub fn shutdown_window(page: &mut Page<'_>, report: &Report) {
    let heading = "Shutdown window (left to the OS at detach or exit)";
    let rules = report.rules.iter().filter(|rule| rule.window);
    used_rules(page, heading, rules);
    for test in &report.tests {
        if let Some(growth) = describe::growth(test) {
            page.indented(&format!("{}: {growth}", one_line(&test.name, 200)));
        }
    }
}

/// Shows what the rules without a window excused.
pub fn suppressed(page: &mut Page<'_>, report: &Report) {
    let rules = report.rules.iter().filter(|rule| !rule.window);
    used_rules(page, "Suppressed", rules);
}

fn used_rules<'a>(page: &mut Page<'_>, heading: &str, rules: impl Iterator<Item = &'a RuleResult>) {
    let mut rows = Vec::new();
    let mut width = 0;
    for rule in rules {
        if let Some(amount) = describe::rule_use_in_run(rule) {
            width = width.max(amount.len());
            rows.push((amount, rule));
        }
    }
    if rows.is_empty() {
        return;
    }
    page.heading(BOLD, heading);
    for (amount, rule) in rows {
        let written = one_line(&rule.rule, 200);
        let place = paint(DIM, &one_line(&format!("{}:{}", rule.file, rule.line), 300));
        page.indented(&format!("{amount:>width$}  {written}  {place}"));
    }
}

pub fn coverage(page: &mut Page<'_>, report: &Report) {
    let Some(coverage) = &report.coverage else {
        return;
    };
    page.heading(BOLD, &format!("Coverage: {}", coverage.summary));
    for function in coverage.hot_unexercised.iter().take(MAX_NAMES) {
        let name = shown_name(&function.name);
        let samples = text::count(function.samples, "sample");
        page.field("never ran", &format!("{name} ({samples})"));
    }
    for reason in coverage.missing.iter().take(MAX_NAMES) {
        page.field("missing", reason);
    }
    if !coverage.never_ran.is_empty() && !page.out.is_empty() {
        let command = text::shell_line(["harness", "coverage", page.out]);
        page.field("details", &command);
    }
}

pub fn notices(page: &mut Page<'_>, report: &Report) {
    let notices = describe::tests_by_notice(report);
    if notices.is_empty() {
        return;
    }
    page.heading(BOLD, "Notices");
    let has_one_test = describe::tests_by_name(report).len() == 1;
    for (notice, tests) in notices.iter().take(MAX_ENTRIES) {
        let names = if tests.is_empty() || has_one_test {
            String::new()
        } else {
            one_line(&format!(" [{}]", text::listing(tests, 3)), 300)
        };
        page.indented(&format!("{}{}", one_line(notice, 600), paint(DIM, &names)));
    }
    if notices.len() > MAX_ENTRIES {
        let more = notices.len() - MAX_ENTRIES;
        page.indented(&format!("… and {more} more in the report"));
    }
}

/// Shows the tally, and where the report files are.
pub fn totals(page: &mut Page<'_>, report: &Report) {
    let mut line = format!(
        "{}{} in {:.1}s",
        text::count(report.summary.tests, "test"),
        describe::under_sanitizers(&report.run),
        report.run.seconds
    );
    let tally: Vec<String> = describe::tally(&report.summary)
        .iter()
        .map(|part| paint(style_of(part.status), &part.words))
        .collect();
    if !tally.is_empty() {
        line += &format!(": {}", tally.join(", "));
    }
    page.line("");
    if let Some(calls) = describe::tracked_calls(&report.summary) {
        page.line(&calls);
    }
    page.line(&line);
    if page.out.is_empty() {
        return;
    }
    let out = one_line(page.out, 1000);
    page.line(&format!(
        "Reports in {out}: report.html, junit.xml, report.json, report.sarif"
    ));
}
