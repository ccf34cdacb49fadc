//! Writes `report.html`, one file that works offline and in which a workload's text stays text.
//!
//! `view`, `findings` and `stacks` turn the report into plain values, and `snippets` reads the
//! source lines that those show. The templates `page.html` and `parts.html` lay the values out.

mod capped;
mod findings;
mod plot;
mod snippets;
mod stacks;
mod view;

use std::io::{self, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use minijinja::value::{Serde, Value};
use minijinja::{Environment, HtmlEscape, UndefinedBehavior, context};
use serde::Serialize;
use sha2::{Digest, Sha256};

pub use capped::Capped;
pub use snippets::Snippets;

use super::Report;
use crate::text;

const STYLE: &str = include_str!("style.css");
const SCRIPT: &str = include_str!("filter.js");
/// Any text on the page is cut after this many characters, unless it passes the filter `whole`.
const MAX_TEXT_CHARACTERS: usize = 4000;
/// A list of tests, places or labels is cut after this many.
const MAX_NAMES: usize = 30;

/// Writes the whole page. Paths are shown relative to `here`.
pub fn write(
    report: &Report,
    snippets: &Snippets,
    here: &str,
    out: &mut dyn Write,
) -> io::Result<()> {
    let page = view::Page::of(report, snippets, here);
    let html = render(include_str!("page.html"), page).map_err(io::Error::other)?;
    out.write_all(html.as_bytes())
}

/// Fills a page's template, which also gets the style, the script and the policy that allows those.
pub fn render(template: &'static str, page: impl Serialize) -> Result<String, minijinja::Error> {
    templates(template)?
        .get_template("page.html")?
        .render(context! {
            page => Value::from(Serde(page)),
            policy => Value::from_safe_string(content_security_policy()),
            style => Value::from_safe_string(STYLE.into()),
            script => Value::from_safe_string(SCRIPT.into()),
        })
}

fn templates(page: &'static str) -> Result<Environment<'static>, minijinja::Error> {
    let mut templates = Environment::new();
    templates.set_undefined_behavior(UndefinedBehavior::Strict);
    // Text is made fit in the one place that all of it passes, so no field can be forgotten.
    templates.set_formatter(|out, state, value| match value.as_str() {
        Some(text) if !value.is_safe() => {
            minijinja::escape_formatter(out, state, &Value::from(fit_for_page(text)))
        }
        _ => minijinja::escape_formatter(out, state, value),
    });
    templates.add_filter("counted", counted);
    templates.add_filter("whole", whole);
    // The `.html` in the names turns on escaping.
    templates.add_template("page.html", page)?;
    templates.add_template("parts.html", include_str!("parts.html"))?;
    Ok(templates)
}

fn fit_for_page(text: &str) -> String {
    match text.char_indices().nth(MAX_TEXT_CHARACTERS) {
        Some((end, _)) => format!("{}…", text::printable(&text[..end])),
        None => text::printable(text).into_owned(),
    }
}

/// The filter behind `2|counted("test")`, which gives "2 tests".
fn counted(number: u64, noun: &str) -> String {
    text::count(number, noun)
}

/// The filter that escapes a text without cutting it, for a command that gets pasted into a shell.
fn whole(text: &str) -> Value {
    Value::from_safe_string(HtmlEscape(&text::printable(text)).to_string())
}

/// Allows the page's own style and script, and nothing else.
fn content_security_policy() -> String {
    format!(
        "default-src 'none'; style-src '{}'; script-src '{}'; base-uri 'none'; form-action 'none'",
        hash(STYLE),
        hash(SCRIPT)
    )
}

fn hash(source: &str) -> String {
    format!("sha256-{}", BASE64_STANDARD.encode(Sha256::digest(source)))
}
