//! Whether a finding is the same bug as the baseline's finding with its fingerprint.
//!
//! Each variant must have the origin of one in the baseline, and no more places than that one had.
//! Lines shift from one build to the next, so places are counted and not compared.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use crate::finding::{Disposition, Finding, Frame, Origin, Variant, leading_frame};
use crate::text::base_name;

/// A finding of the baseline, prepared for comparisons.
pub struct KnownFinding {
    finding: Finding,
    /// The index of each origin among the finding's variants.
    variants: HashMap<Origin, usize>,
    /// The most occurrences that any one test had of it.
    largest_share: u64,
}

/// Why a finding is new although the baseline has its fingerprint.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Novelty {
    OtherBug,
    OtherOffsets,
    MorePlaces,
}

impl Novelty {
    const ALL: [Self; 3] = [Self::OtherBug, Self::OtherOffsets, Self::MorePlaces];

    fn note(self) -> &'static str {
        match self {
            Self::OtherBug => {
                "the baseline has this fingerprint, but for another library, source file, call \
                 site or object"
            }
            Self::OtherOffsets => {
                "the baseline has this fingerprint, but at other offsets: code without names is \
                 known only until it is rebuilt, so keep its symbols"
            }
            Self::MorePlaces => "it is in the baseline, but has gained source locations",
        }
    }
}

impl KnownFinding {
    pub fn new(finding: Finding, largest_share: u64) -> Self {
        let origins = finding
            .variants
            .iter()
            .map(|variant| finding.origin_of(variant));
        let variants = origins.zip(0..).collect();
        Self {
            finding,
            variants,
            largest_share,
        }
    }

    pub fn finding(&self) -> &Finding {
        &self.finding
    }

    /// Marks `new` and its variants. If one of them is new, the finding shows that one's stack.
    pub fn mark(&self, new: &mut Finding, largest_share: u64) {
        let novelties = self.novelties(new, largest_share);
        for (variant, novelty) in new.variants.iter_mut().zip(&novelties) {
            variant.is_known = novelty.is_none();
        }
        new.details
            .retain(|line| !Novelty::ALL.iter().any(|novelty| novelty.note() == line));
        new.disposition = Disposition::Known;
        for (index, novelty) in novelties.into_iter().enumerate() {
            if let Some(novelty) = novelty {
                new.disposition = Disposition::Unsuppressed;
                new.lead_with(index);
                new.details.retain(|line| line != novelty.note());
                new.details.insert(0, novelty.note().into());
                return;
            }
        }
    }

    /// For each variant of `new`, why it is not known.
    fn novelties(&self, new: &Finding, largest_share: u64) -> Vec<Option<Novelty>> {
        let mut novelties: Vec<_> = new
            .variants
            .iter()
            .map(|variant| self.novelty(new, variant))
            .collect();
        let has_grown =
            new.occurrences > self.finding.occurrences || largest_share > self.largest_share;
        if !self.finding.has_all_variants {
            self.allow_for_unlisted_variants(new, has_grown, &mut novelties);
        }
        if novelties.iter().all(Option::is_none) && self.has_gained_places(new, has_grown) {
            novelties.fill(Some(Novelty::MorePlaces));
        }
        novelties
    }

    fn novelty(&self, new: &Finding, variant: &Variant) -> Option<Novelty> {
        let origin = new.origin_of(variant);
        // Most variants are found by their hash, which spares the search below.
        if let Some(&index) = self.variants.get(&origin)
            && !has_more_places(variant, &self.finding.variants[index])
        {
            return None;
        }

        let mut same_bug: Option<Variant> = None;
        for (old_origin, &index) in &self.variants {
            let old = &self.finding.variants[index];
            let is_same = origin.is_same_bug(old_origin, true)
                && (self.may_have_moved(old, new, variant)
                    || origin.is_same_bug(old_origin, false));
            if is_same {
                same_bug.get_or_insert_default().absorb(old.clone());
            }
        }
        match same_bug {
            // The places of a variant are not known unless the baseline lists all of them.
            Some(old) if self.finding.has_all_variants && has_more_places(variant, &old) => {
                Some(Novelty::MorePlaces)
            }
            Some(_) => None,
            None if origin.has_nameless_code() => Some(Novelty::OtherOffsets),
            None => Some(Novelty::OtherBug),
        }
    }

    /// True if source files of one name in different folders may be one file in a tree that moved.
    fn may_have_moved(&self, old: &Variant, new: &Finding, variant: &Variant) -> bool {
        let are_programs_known = !old.modules.is_empty() && !variant.modules.is_empty();
        if are_programs_known && old.modules.is_disjoint(&variant.modules) {
            return false;
        }
        match source_of_main(new.frames_of(variant)) {
            Some(path) => source_of_main(self.finding.frames_of(old)) != Some(path),
            None => true,
        }
    }

    /// A report without variants has the stack of a finding's first occurrence only. A variant may
    /// be one of the others if its source file is among theirs, or if nothing has been added.
    fn allow_for_unlisted_variants(
        &self,
        new: &Finding,
        has_grown: bool,
        novelties: &mut [Option<Novelty>],
    ) {
        let is_first_still_met = novelties.contains(&None);
        let mut other_files = file_names(&self.finding.locations);
        for listed in &self.finding.variants {
            other_files.retain(|file| !file_names(&listed.locations).contains(file));
        }
        for (variant, novelty) in new.variants.iter().zip(novelties) {
            let is_in_other_file = !file_names(&variant.locations).is_disjoint(&other_files);
            if is_in_other_file || (is_first_still_met && !has_grown) {
                *novelty = None;
            }
        }
    }

    /// Compares the findings as wholes, since shards from different folders may split a variant.
    fn has_gained_places(&self, new: &Finding, has_grown: bool) -> bool {
        let old = &self.finding;
        // A report without variants may have taken the project's code for the system's. Its places
        // are then those of other frames, and only its occurrences can be compared.
        let has_own_places = old.variants.iter().all(|variant| {
            variant.locations.is_subset(&old.locations)
                && variant.call_paths.is_subset(&old.call_paths)
        });
        if !old.has_all_variants && !has_own_places && !has_grown {
            return false;
        }
        has_more_lines(&new.locations, &old.locations) || has_more(&new.call_paths, &old.call_paths)
    }
}

fn has_more_places(new: &Variant, old: &Variant) -> bool {
    has_more_lines(&new.locations, &old.locations)
        || has_more(&new.call_paths, &old.call_paths)
        || has_more(&new.call_sites, &old.call_sites)
}

/// A finding has at least one place, also where the report does not say which.
fn has_more<T>(new: &BTreeSet<T>, old: &BTreeSet<T>) -> bool {
    new.len() > old.len().max(1)
}

fn has_more_lines(new: &BTreeSet<String>, old: &BTreeSet<String>) -> bool {
    has_more(&without_folders(new), &without_folders(old))
}

fn without_folders(locations: &BTreeSet<String>) -> BTreeSet<&str> {
    locations
        .iter()
        .map(|location| base_name(location))
        .collect()
}

/// The `a.c` of each `/src/a.c:12`.
fn file_names(locations: &BTreeSet<String>) -> BTreeSet<&str> {
    let mut names = BTreeSet::new();
    for location in without_folders(locations) {
        names.insert(location.rsplit_once(':').map_or(location, |(file, _)| file));
    }
    names
}

/// The source file of `main`, unless it lies in another tree than the bug, as a framework's does.
fn source_of_main(frames: &[Frame]) -> Option<&str> {
    let main = frames
        .iter()
        .find(|frame| frame.function == "main" && frame.file.starts_with('/'))?;
    let leader = leading_frame(frames)?;
    let is_in_same_tree =
        Path::new(&main.file).iter().nth(1) == Path::new(&leader.file).iter().nth(1);
    is_in_same_tree.then_some(main.file.as_str())
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::finding::{Block, DIRECT_LEAK, Findings, Reporter, Stack};

    /// Merges leaks from `grow`, each written `FILE:LINE MODULE+OFFSET MAIN_FILE`. Without a file,
    /// the function has no name either.
    fn finding(leaks: &str) -> Finding {
        let mut findings = Findings::default();
        for leak in leaks.split(", ") {
            let parts: Vec<&str> = leak.split([':', ' ', '+']).collect();
            let frame = Frame {
                function: if parts[0].is_empty() { "" } else { "grow" }.into(),
                file: parts[0].into(),
                line: parts[1].parse().unwrap(),
                column: 0,
                module: parts[2].into(),
                offset: parts[3].parse().unwrap(),
            };
            let main = Frame {
                function: "main".into(),
                file: parts[4].into(),
                line: 1,
                ..frame.clone()
            };
            let frames = if parts[4].is_empty() {
                vec![frame]
            } else {
                vec![frame, main]
            };
            let mut block = Block::new(Reporter::Lsan, DIRECT_LEAK, "");
            block.stacks.push(Stack {
                title: String::new(),
                frames,
            });
            findings.add(Finding::new(block, None));
        }
        let [finding] = findings.into_vec().try_into().unwrap();
        finding
    }

    fn novelties(old: Finding, new: &str) -> Vec<Option<Novelty>> {
        let new = finding(new);
        let occurrences = old.occurrences;
        KnownFinding::new(old, occurrences).novelties(&new, new.occurrences)
    }

    #[rstest]
    #[case::moved_tree("/p/1/a.c:5 /app+1 /p/1/m.c", "/p/2/a.c:9 /app+2 /p/2/m.c", None)]
    #[case::linked_into_another_test("/p/lib/a.c:5 /x+1 /p/x.c", "/p/lib/a.c:5 /y+1 /p/y.c", None)]
    #[case::same_stripped_program(":0 /app+1 ", ":0 /moved/app+1 ", None)]
    #[case::namesake_in_another_program(
        "/p/x/a.c:5 /x+1 /p/x/a.c",
        "/p/y/a.c:5 /y+1 /p/y/a.c",
        Some(Novelty::OtherBug)
    )]
    #[case::namesake_in_the_same_tree(
        "/p/x/a.c:5 /app+1 /p/m.c",
        "/p/y/a.c:5 /app+1 /p/m.c",
        Some(Novelty::OtherBug)
    )]
    #[case::other_call_site(":0 /app+1 ", ":0 /app+2 ", Some(Novelty::OtherOffsets))]
    #[case::second_line(
        "/a.c:5 /app+1 ",
        "/a.c:5 /app+1 , /a.c:6 /app+2 ",
        Some(Novelty::MorePlaces)
    )]
    #[case::second_line_where_another_bug_went(
        "/a.c:5 /app+1 , /b.c:5 /app+3 ",
        "/a.c:5 /app+1 , /a.c:6 /app+2 ",
        Some(Novelty::MorePlaces)
    )]
    fn known_needs_the_same_bug(
        #[case] old: &str,
        #[case] new: &str,
        #[case] novelty: Option<Novelty>,
    ) {
        assert_eq!(novelties(finding(old), new), [novelty]);
    }

    #[rstest]
    #[case::both_again(":0 /app+1 , :0 /app+2 ", ":0 /app+1 , :0 /app+2 ", true)]
    #[case::a_third(":0 /app+1 , :0 /app+2 ", ":0 /app+1 , :0 /app+2 , :0 /app+3 ", false)]
    #[case::only_one_was_there(":0 /app+1 ", ":0 /app+1 , :0 /app+2 ", false)]
    #[case::only_the_second_is_left("/a.c:1 /app+1 , /b.c:1 /app+2 ", "/b.c:7 /app+2 ", true)]
    #[case::another_library("/a.c:1 /liba.so+1 , /a.c:1 /liba.so+1 ", "/a.c:1 /libb.so+1 ", false)]
    fn a_report_without_variants_vouches_for_no_more_than_it_had(
        #[case] old: &str,
        #[case] new: &str,
        #[case] is_known: bool,
    ) {
        let mut old = finding(old);
        old.variants.clear();
        old.restore_first_variant();
        assert_eq!(novelties(old, new).iter().all(Option::is_none), is_known);
    }

    #[test]
    fn a_finding_shows_its_new_variant() {
        let mut new = finding("/a.c:1 /liba.so+1 , /b.c:1 /libb.so+1 ");
        KnownFinding::new(finding("/a.c:1 /liba.so+1 "), 1).mark(&mut new, 2);
        assert_eq!(new.disposition, Disposition::Unsuppressed);
        assert_eq!(new.headline(), "direct-leak in grow at b.c:1");
        assert_eq!(new.details, [Novelty::OtherBug.note()]);
    }
}
