//! Reads the `builds` list.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::Resolver;
use super::variables::Place;
use crate::suite::format::BuildEntry;
use crate::suite::spanned::Spanned;
use crate::suite::suite_error::SuiteError;
use crate::suite::{Build, Late, Recipe, Template};

impl Resolver<'_> {
    pub fn builds(&mut self, entries: &[Spanned<BuildEntry>]) -> IndexMap<String, Build> {
        let mut builds = IndexMap::new();
        let mut above = HashSet::new();
        for entry in entries {
            let name = &entry.value.name;
            if let Some(build) = self.build(&entry.value) {
                if let Some(used) = first_use_not_above(&build, &above) {
                    self.report(name.referenced, SuiteError::BuildNotAbove(used.into()));
                }
                if above.contains(build.name.as_str()) {
                    let error = SuiteError::DuplicateBuild(build.name.clone());
                    self.report(name.referenced, error);
                }
                builds.insert(build.name.clone(), build);
            }
            above.insert(name.value.as_str());
        }
        builds
    }

    fn build(&mut self, entry: &BuildEntry) -> Option<Build> {
        Some(Build {
            name: entry.name.value.clone(),
            recipe: self.recipe(entry)?,
            output: self.output_name(entry)?,
            inputs: self.templates(entry.inputs.as_ref(), Place::Build),
            library: entry.library,
            sanitize: entry.sanitize.unwrap_or(true),
            requires: self.requirements(entry.requires.as_ref()),
        })
    }

    fn recipe(&mut self, entry: &BuildEntry) -> Option<Recipe> {
        let has_sources = !self.items(entry.sources.as_ref()).is_empty();
        let has_flags = entry.flags.is_some() || entry.link.is_some();
        match &entry.command {
            None if has_sources => Some(Recipe::Compile {
                sources: self.templates(entry.sources.as_ref(), Place::Build),
                flags: self.templates(entry.flags.as_ref(), Place::Build),
                link: self.templates(entry.link.as_ref(), Place::Build),
            }),
            Some(command) if !has_sources && !has_flags => {
                Some(Recipe::Command(self.command(command, Place::BuildCommand)?))
            }
            _ => {
                let error = SuiteError::NoRecipe(entry.name.value.clone());
                self.refuse(entry.name.referenced, error)
            }
        }
    }

    /// The product's file name, which must not lead out of its folder in the cache.
    fn output_name(&mut self, entry: &BuildEntry) -> Option<String> {
        let name = &entry.name;
        let output = match &entry.output {
            Some(output) => output.clone(),
            None if entry.library => name.with_value(format!("lib{}.so", name.value)),
            None => name.clone(),
        };
        let location = output.referenced;
        let file_name = output.into_value();
        if file_name.is_empty() || file_name.contains(['/', '\0']) || file_name.starts_with('.') {
            return self.refuse(location, SuiteError::OutputName(file_name));
        }
        Some(file_name)
    }
}

/// A build may use only those above it, which rules out cycles.
fn first_use_not_above<'a>(build: &'a Build, above: &HashSet<&str>) -> Option<&'a str> {
    for late in build.templates().flat_map(Template::late_variables) {
        if let Late::Build(name) = late
            && !above.contains(name.as_str())
        {
            return Some(name);
        }
    }
    None
}
