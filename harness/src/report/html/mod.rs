//! `report.html`: one file that works offline, and in which workload text stays text.

mod findings;
mod snippets;
mod view;

use std::io::{self, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use minijinja::value::{Serde, Value};
use minijinja::{Environment, UndefinedBehavior, context};
use serde::Serialize;
use sha2::{Digest, Sha256};

pub use snippets::Snippets;

use super::Report;
use crate::text;

/// The `.html` in their names turns on escaping.
const TEMPLATES: [(&str, &str); 2] = [
    ("page.html", include_str!("page.html")),
    ("parts.html", include_str!("parts.html")),
];
const STYLE: &str = include_str!("style.css");
const SCRIPT: &str = include_str!("filter.js");
const MAX_TEXT_CHARACTERS: usize = 4000;

/// `here` is the folder that paths are shown relative to.
pub fn write(
    report: &Report,
    snippets: &Snippets,
    here: &str,
    out: &mut dyn Write,
) -> io::Result<()> {
    out.write_all(
        render(report, snippets, here)
            .map_err(io::Error::other)?
            .as_bytes(),
    )
}

fn render(report: &Report, snippets: &Snippets, here: &str) -> Result<String, minijinja::Error> {
    let mut templates = Environment::new();
    templates.set_undefined_behavior(UndefinedBehavior::Strict);
    // Here, so that no field can be forgotten.
    templates.set_formatter(|out, state, value| {
        match value.as_str().filter(|_| !value.is_safe()) {
            Some(text) => minijinja::escape_formatter(out, state, &Value::from(fit(text))),
            None => minijinja::escape_formatter(out, state, value),
        }
    });
    templates.add_filter("counted", |number: u64, noun: &str| {
        text::count(number, noun)
    });
    TEMPLATES
        .iter()
        .try_for_each(|(name, source)| templates.add_template(name, source))?;
    let policy = format!(
        "default-src 'none'; style-src '{}'; script-src '{}'; base-uri 'none'; form-action 'none'",
        hash(STYLE),
        hash(SCRIPT)
    );
    templates.get_template("page.html")?.render(context! {
        page => Value::from(Serde(view::Page::of(report, snippets, here))),
        policy => Value::from_safe_string(policy),
        style => Value::from_safe_string(STYLE.into()),
        script => Value::from_safe_string(SCRIPT.into()),
    })
}

fn hash(source: &str) -> String {
    format!("sha256-{}", BASE64_STANDARD.encode(Sha256::digest(source)))
}

fn fit(text: &str) -> String {
    match text.char_indices().nth(MAX_TEXT_CHARACTERS) {
        Some((end, _)) => format!("{}…", text::printable(&text[..end])),
        None => text::printable(text).into_owned(),
    }
}

/// The start of a list that could be too long for a browser.
#[derive(Serialize)]
struct Capped<T> {
    shown: Vec<T>,
    more: usize,
    total: usize,
}

impl<T> Capped<T> {
    /// `show` is called only for the items that make it.
    fn of<I>(items: impl IntoIterator<Item = I>, limit: usize, show: impl FnMut(I) -> T) -> Self {
        let mut items = items.into_iter().fuse();
        let shown: Vec<T> = items.by_ref().take(limit).map(show).collect();
        let more = items.count();
        Self {
            total: shown.len() + more,
            shown,
            more,
        }
    }
}
