//! Holds the manual against the product: its links lead somewhere, and its tutorial is true.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

use crate::support::{HARNESS, Sandbox, repository};

/// A Markdown file, split into its fenced blocks and the rest.
struct Page {
    prose: String,
    blocks: Vec<FencedBlock>,
}

struct FencedBlock {
    language: String,
    text: String,
}

impl Page {
    fn read(path: &Path) -> Self {
        let mut prose = String::new();
        let mut blocks = Vec::new();
        let mut open_block: Option<FencedBlock> = None;
        for line in fs::read_to_string(path).unwrap().split_inclusive('\n') {
            match (line.trim().strip_prefix("```"), &mut open_block) {
                (Some(_), Some(_)) => blocks.extend(open_block.take()),
                (Some(language), None) => {
                    open_block = Some(FencedBlock {
                        language: language.into(),
                        text: String::new(),
                    });
                }
                (None, Some(block)) => block.text.push_str(line),
                (None, None) => prose.push_str(line),
            }
        }
        assert!(open_block.is_none(), "{path:?} leaves a block open");
        Self { prose, blocks }
    }

    /// The anchors that GitHub makes of the headings.
    fn anchors(&self) -> HashSet<String> {
        let mut anchors = HashSet::new();
        for heading in self.prose.lines().filter(|line| line.starts_with('#')) {
            let mut anchor = heading.trim_start_matches('#').trim().to_lowercase();
            anchor.retain(|letter| letter.is_alphanumeric() || " -_".contains(letter));
            anchors.insert(anchor.replace(' ', "-"));
        }
        anchors
    }

    /// The targets of its links and pictures, without those on other sites.
    fn relative_links(&self) -> Vec<String> {
        let code_or_link = Regex::new(r"`[^`]*`|\]\(([^)]*)\)").unwrap();
        let mut links = Vec::new();
        for found in code_or_link.captures_iter(&self.prose) {
            if let Some(target) = found.get(1)
                && !target.as_str().contains("://")
            {
                links.push(target.as_str().to_owned());
            }
        }
        links
    }
}

fn pages_in(folder: &str) -> Vec<PathBuf> {
    let mut pages = Vec::new();
    for entry in fs::read_dir(repository(folder)).unwrap() {
        let path = entry.unwrap().path();
        if path.extension().is_some_and(|extension| extension == "md") {
            pages.push(path);
        }
    }
    pages
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let mut link_count = 0;
    let mut broken = Vec::new();
    for path in [pages_in(""), pages_in("docs")].concat() {
        for link in Page::read(&path).relative_links() {
            link_count += 1;
            let (file, anchor) = link.split_once('#').unwrap_or((&link, ""));
            let target = match file {
                "" => path.clone(),
                _ => path.with_file_name(file),
            };
            let resolves = target.exists()
                && (anchor.is_empty() || Page::read(&target).anchors().contains(anchor));
            if !resolves {
                broken.push(format!("{}: {link}", path.display()));
            }
        }
    }
    assert!(link_count > 0);
    assert!(broken.is_empty(), "broken links:\n{}", broken.join("\n"));
}

#[test]
fn the_readme_links_to_every_page() {
    let links = Page::read(Path::new(&repository("README.md"))).relative_links();
    for path in pages_in("docs") {
        let link = format!("docs/{}", path.file_name().unwrap().display());
        assert!(links.contains(&link), "README.md has no link to {link}");
    }
}

/// The exit code that a comment at the end of the commands promises, or else 0.
fn promised_exit_code(commands: &str) -> i32 {
    match commands.trim_end().rsplit_once("# exits ") {
        Some((_, code)) => code.parse().unwrap(),
        None => 0,
    }
}

/// Whether `shown` is `printed`, but for durations and for the lines that a lone `…` stands for.
fn is_excerpt(shown: &str, printed: &str) -> bool {
    let duration = Regex::new(r" +\d+\.\d+s\b").unwrap();
    let mut pattern = String::from(r"\A");
    for line in duration.replace_all(shown, " TIME").split_inclusive('\n') {
        match line.trim() {
            "…" => pattern.push_str(r"(.*\n)*"),
            _ => pattern.push_str(&regex::escape(line)),
        }
    }
    pattern.push_str(r"\z");
    let printed = duration.replace_all(printed, " TIME");
    Regex::new(&pattern).unwrap().is_match(&printed)
}

/// Runs each `sh` block in one folder, and holds a `text` block against the output before it.
#[test]
fn the_tutorial_does_what_it_says() {
    let sandbox = Sandbox::new();
    sandbox.prepare("mkdir home tutorial");
    let home = sandbox.path("home");
    let installed = Path::new(HARNESS).parent().unwrap();
    let path = format!("{}:{}", installed.display(), std::env::var("PATH").unwrap());

    let mut printed = String::new();
    let mut excerpt_count = 0;
    for block in Page::read(Path::new(&repository("docs/tutorial.md"))).blocks {
        match block.language.as_str() {
            "sh" => {
                let output = duct::cmd!("sh", "-ec", &block.text)
                    .dir(sandbox.path("tutorial"))
                    .full_env([("PATH", path.as_ref()), ("HOME", home.as_os_str())])
                    .stdin_null()
                    .stderr_to_stdout()
                    .stdout_capture()
                    .unchecked()
                    .run()
                    .unwrap();
                printed = String::from_utf8(output.stdout).unwrap();
                assert_eq!(
                    output.status.code(),
                    Some(promised_exit_code(&block.text)),
                    "{}\n{printed}",
                    block.text
                );
            }
            "text" => {
                excerpt_count += 1;
                assert!(
                    is_excerpt(&block.text, &printed),
                    "the page shows:\n{}\nbut harness printed:\n{printed}",
                    block.text
                );
            }
            _ => {}
        }
    }
    assert!(excerpt_count > 0);
}
