//! The `builds` list.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::Resolver;
use super::values::Place;
use crate::suite::format::BuildEntry;
use crate::suite::spanned::Spanned;
use crate::suite::{Build, Late, Recipe};

impl Resolver<'_> {
    pub fn builds(&self, entries: &[Spanned<BuildEntry>]) -> IndexMap<String, Build> {
        let mut builds = IndexMap::new();
        let mut above = HashSet::new();
        for entry in entries.iter().map(|entry| &entry.value) {
            let Some(build) = self.build(entry) else {
                above.insert(&entry.name.value);
                continue;
            };
            // Only looking upward rules out cycles.
            let is_below =
                |late: &&Late| matches!(late, Late::Build(name) if !above.contains(name));
            if let Some(Late::Build(name)) = build
                .templates()
                .flat_map(|template| template.late_variables())
                .find(is_below)
            {
                self.complain::<()>(
                    entry.name.referenced,
                    format!("this build uses `{name}`, which is not above it"),
                    "reorder the builds",
                );
            }
            if !above.insert(&entry.name.value) {
                self.complain::<()>(
                    entry.name.referenced,
                    format!("duplicate build name `{}`", build.name),
                    "rename one of them",
                );
            }
            builds.insert(build.name.clone(), build);
        }
        builds
    }

    fn build(&self, entry: &BuildEntry) -> Option<Build> {
        let (name, at) = (&entry.name.value, entry.name.referenced);
        let list = |words: &Option<_>| self.templates(words.as_ref(), Place::Build);
        let recipe = match (
            &entry.command,
            self.items(entry.sources.as_ref()).is_empty(),
        ) {
            (None, false) => Recipe::Compile {
                sources: list(&entry.sources),
                flags: list(&entry.flags),
                link: list(&entry.link),
            },
            (Some(command), true) if entry.flags.is_none() && entry.link.is_none() => {
                Recipe::Command(self.command(command, Place::BuildCommand)?)
            }
            _ => {
                let help = "give `sources` (with `flags` and `link`), or a `command` that writes `${output}` (with `inputs`)";
                return self.complain(
                    at,
                    format!("the build `{name}` needs either `sources` or `command`"),
                    help,
                );
            }
        };
        let default_output = || {
            if entry.library {
                format!("lib{name}.so")
            } else {
                name.clone()
            }
        };
        let output = entry
            .output
            .as_ref()
            .map_or_else(default_output, |output| output.value.clone());
        if output.is_empty() || output.contains(['/', '\0']) || output.starts_with('.') {
            return self.complain(
                entry.output.as_ref().map_or(at, |output| output.referenced),
                format!("`{output}` is not a file name"),
                "the product goes into the cache; set `output` to a plain name",
            );
        }
        Some(Build {
            name: name.clone(),
            recipe,
            output,
            inputs: list(&entry.inputs),
            library: entry.library,
            sanitize: entry.sanitize.unwrap_or(true),
            requires: self.requirements(entry.requires.as_ref()),
        })
    }
}
