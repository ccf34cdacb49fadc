//! Follows each finding from night to night.
//!
//! A finding is gone once every test that had it has been seen without it, by a run that could have
//! met it. Those tests may be spread over shards and nights, so each is followed as a `Witness`.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use indexmap::IndexMap;
use jiff::Timestamp;
use serde::Serialize;

use super::night::{Lane, Moment, Tonight};
use super::{Run, TestsByName};
use crate::finding::{Finding, Fingerprint};
use crate::id::TestId;
use crate::report::TestResult;
use crate::report::fixed::{Doubt, Earlier, Sight};
use crate::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum State {
    /// The latest run that could have met it did.
    Open,
    /// It was gone from a run that could have met it, and then came back.
    Intermittent,
    Fixed,
}

/// What one night shows about a finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Presence {
    Met,
    /// It was met, and a rule excused it.
    Excused,
    Gone,
}

/// Consecutive nights that show the same. A night that shows nothing is in no span.
#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Span {
    pub from: usize,
    pub to: usize,
    pub presence: Presence,
}

/// One finding over all the nights. `history --json` prints these fields.
#[derive(Debug, Serialize)]
pub struct FindingHistory {
    pub fingerprint: Fingerprint,
    pub state: State,
    pub kind: String,
    pub headline: String,
    /// The bytes on its last night.
    pub bytes: u64,
    pub tests: BTreeSet<String>,
    pub first: Moment,
    pub last: Moment,
    /// The last run before `first` that could have met it.
    pub last_without: Option<Moment>,
    /// The commits in which it came, as `git log` takes them.
    pub commit_range: Option<String>,
    /// The run that showed it to be gone, unless it has come back since.
    pub gone_since: Option<Moment>,
    /// The rule that excused it on its last night.
    pub suppressed_by: Option<String>,
    /// Why the nights after its last do not show that it is gone.
    pub unconfirmed: Option<String>,
    pub spans: Vec<Span>,
}

/// A test that had a finding, and has not been seen without it since.
struct Witness {
    finding: Rc<Finding>,
    test: Rc<TestResult>,
    /// The test's leaks, which may hold the finding.
    leaks: Rc<[Rc<Finding>]>,
    /// `None` for a saved log, which no later run repeats.
    lane: Option<Lane>,
    started: Timestamp,
}

impl Witness {
    /// Succeeds if `test`, of a run with that `sight`, would have met the finding.
    fn check(&self, sight: &Sight, test: &TestResult) -> Result<(), Doubt> {
        let earlier = Earlier {
            finding: &self.finding,
            test: &self.test,
        };
        sight.would_have_met(earlier, self.leaks.iter().map(Rc::as_ref), test)
    }
}

/// What the runs of the current night have shown about a finding.
#[derive(Default)]
struct News {
    presence: Option<Presence>,
    /// The witnesses that have been seen without it, and by which run.
    cleared: Vec<(TestId, Rc<Moment>)>,
    stand_ins: Vec<StandIn>,
    doubt: Option<String>,
}

/// A witness's namesake under other sanitizers, which had the proof to meet the finding and did not.
struct StandIn {
    witness: TestId,
    variant: String,
    moment: Rc<Moment>,
}

struct Followed {
    history: FindingHistory,
    witnesses: IndexMap<TestId, Witness>,
    /// The lists of sanitizers that did not meet it on a night on which it was there.
    blind_variants: HashSet<String>,
    /// Those that have met it in some test, and so are not blind to it.
    seeing_variants: HashSet<String>,
    news: News,
}

/// A test's latest result that is checked, which may bound the range of a finding yet to come.
struct LastCheck {
    test: Rc<TestResult>,
    sight: Rc<Sight>,
    moment: Rc<Moment>,
}

#[derive(Default)]
pub(super) struct Findings {
    followed: IndexMap<Fingerprint, Followed>,
    last_checks: HashMap<TestId, LastCheck>,
}

impl Findings {
    pub fn add(&mut self, run: &Run) {
        let by_name: HashMap<&str, &Rc<TestResult>> = run
            .tests
            .iter()
            .map(|test| (test.name.as_str(), test))
            .collect();
        let leaks = leaks_by_test(&run.findings);
        let mut met = HashMap::new();
        for finding in &run.findings {
            let fingerprint = Fingerprint::of_stored(finding);
            // What a rule has always excused is the rule's history.
            if finding.is_suppressed() && !self.followed.contains_key(&fingerprint) {
                continue;
            }
            let mut witnesses = Vec::new();
            for name in &finding.tests {
                let Some(&test) = by_name.get(name.as_str()) else {
                    continue;
                };
                witnesses.push(Witness {
                    finding: Rc::clone(finding),
                    test: Rc::clone(test),
                    leaks: leaks.get(name.as_str()).cloned().unwrap_or_default(),
                    lane: (!run.info.from_saved_logs).then(|| Lane::of(&run.info, &test.id)),
                    started: run.moment.started,
                });
            }
            let ids: &mut HashSet<TestId> = met.entry(fingerprint.clone()).or_default();
            ids.extend(witnesses.iter().map(|witness| witness.test.id.clone()));
            self.meet(fingerprint, finding, witnesses, &run.moment);
        }

        let tests = run.tests_by_name();
        let nowhere = HashSet::new();
        for (fingerprint, followed) in &mut self.followed {
            followed.look_for_absence(run, &tests, met.get(fingerprint).unwrap_or(&nowhere));
        }
        for test in run.tests.iter().filter(|test| test.checked) {
            let check = LastCheck {
                test: Rc::clone(test),
                sight: Rc::clone(&run.sight),
                moment: Rc::clone(&run.moment),
            };
            self.last_checks.insert(test.id.clone(), check);
        }
    }

    fn meet(
        &mut self,
        fingerprint: Fingerprint,
        finding: &Finding,
        witnesses: Vec<Witness>,
        moment: &Moment,
    ) {
        let entry = self.followed.entry(fingerprint.clone());
        let followed = entry.or_insert_with(|| {
            let last_without = last_run_without(&self.last_checks, &witnesses, moment);
            Followed::new(fingerprint, finding, moment, last_without)
        });
        followed.meet(finding, witnesses, moment);
    }

    /// Draws the night's conclusions, and returns how many findings it reported.
    pub fn end_night(&mut self, index: usize, night: &Tonight) -> usize {
        let mut reported = 0;
        for followed in self.followed.values_mut() {
            reported += usize::from(followed.news.presence == Some(Presence::Met));
            followed.end_night(index, night);
        }
        reported
    }

    /// Those that need work come first, and among them the newest.
    pub fn into_histories(self) -> Vec<FindingHistory> {
        let followed = self.followed.into_values();
        let mut all: Vec<FindingHistory> = followed.map(|followed| followed.history).collect();
        all.sort_by_key(|history| {
            let newest_first = std::cmp::Reverse(history.first.night);
            (history.state, history.suppressed_by.is_some(), newest_first)
        });
        all
    }
}

fn leaks_by_test(findings: &[Rc<Finding>]) -> HashMap<&str, Rc<[Rc<Finding>]>> {
    let mut leaks: HashMap<&str, Vec<Rc<Finding>>> = HashMap::new();
    for finding in findings {
        if finding.is_leak() && !finding.is_suppressed() {
            for test in &finding.tests {
                leaks.entry(test).or_default().push(Rc::clone(finding));
            }
        }
    }
    let shared = leaks.into_iter().map(|(test, leaks)| (test, leaks.into()));
    shared.collect()
}

/// The latest run before `now` in which one of the witnesses would have met their finding.
fn last_run_without(
    last_checks: &HashMap<TestId, LastCheck>,
    witnesses: &[Witness],
    now: &Moment,
) -> Option<Moment> {
    let mut moments = Vec::new();
    for witness in witnesses {
        if let Some(check) = last_checks.get(&witness.test.id)
            && check.moment.started < now.started
            && witness.check(&check.sight, &check.test).is_ok()
        {
            moments.push(&*check.moment);
        }
    }
    moments.into_iter().max_by_key(|run| run.started).cloned()
}

fn commit_range(before: &Moment, first: &Moment) -> Option<String> {
    let (before, first) = (before.commit.as_ref()?, first.commit.as_ref()?);
    Some(format!("{}..{}", before.id, first.id))
}

impl Followed {
    fn new(
        fingerprint: Fingerprint,
        finding: &Finding,
        moment: &Moment,
        last_without: Option<Moment>,
    ) -> Self {
        let before = last_without.as_ref();
        Self {
            history: FindingHistory {
                fingerprint,
                state: State::Open,
                kind: finding.kind.clone(),
                headline: String::new(),
                bytes: 0,
                tests: BTreeSet::new(),
                first: moment.clone(),
                last: moment.clone(),
                commit_range: before.and_then(|before| commit_range(before, moment)),
                last_without,
                gone_since: None,
                suppressed_by: None,
                unconfirmed: None,
                spans: Vec::new(),
            },
            witnesses: IndexMap::new(),
            blind_variants: HashSet::new(),
            seeing_variants: HashSet::new(),
            news: News::default(),
        }
    }

    fn meet(&mut self, finding: &Finding, witnesses: Vec<Witness>, moment: &Moment) {
        let history = &mut self.history;
        if let Some(gone) = history.gone_since.take() {
            // The order of older runs of one second is not known, so they show no return.
            if gone.started < moment.started {
                history.state = State::Intermittent;
            } else if history.state == State::Fixed {
                history.state = State::Open;
            }
        }
        if self.news.presence.is_none() {
            history.bytes = 0;
            self.witnesses.retain(|_, witness| witness.lane.is_some());
        }
        history.last = moment.clone();
        history.bytes = history.bytes.saturating_add(finding.bytes);
        if !finding.is_suppressed() {
            self.news.presence = Some(Presence::Met);
            history.headline = finding.headline();
            history.suppressed_by = None;
        } else if self.news.presence != Some(Presence::Met) {
            self.news.presence = Some(Presence::Excused);
            let excuse = finding.suppressed_by.as_ref();
            history.suppressed_by = Some(excuse.map_or("a rule", |excuse| &excuse.rule).into());
        }
        for witness in witnesses {
            self.seeing_variants.insert(witness.test.id.variant.clone());
            history.tests.insert(witness.test.id.name.clone());
            self.witnesses.insert(witness.test.id.clone(), witness);
        }
    }

    /// Asks the run about each witness. `met_in` are the tests in which the run met the finding.
    fn look_for_absence(&mut self, run: &Run, tests: &TestsByName<'_>, met_in: &HashSet<TestId>) {
        for (id, witness) in &self.witnesses {
            let namesakes = tests.get(id.name.as_str()).map_or(&[][..], Vec::as_slice);
            let mut has_run = false;
            let mut doubt = None;
            for test in namesakes {
                if test.id.arguments != id.arguments || met_in.contains(&test.id) {
                    continue;
                }
                let answer = witness.check(&run.sight, test);
                if test.id == *id {
                    // A merged report may hold a test twice, and then both must agree.
                    has_run = true;
                    doubt = doubt.or(answer.err());
                } else if let Err(doubt) = answer {
                    self.news.doubt.get_or_insert_with(|| doubt.to_string());
                } else {
                    self.news.stand_ins.push(StandIn {
                        witness: id.clone(),
                        variant: test.id.variant.clone(),
                        moment: Rc::clone(&run.moment),
                    });
                }
            }
            if let Some(doubt) = doubt {
                self.news.doubt = Some(doubt.to_string());
            } else if has_run && witness.started < run.moment.started {
                self.news.cleared.push((id.clone(), Rc::clone(&run.moment)));
            }
        }
    }

    fn end_night(&mut self, index: usize, night: &Tonight) {
        let mut news = std::mem::take(&mut self.news);
        for stand_in in news.stand_ins {
            if news.presence.is_some() {
                self.blind_variants.insert(stand_in.variant);
            } else if !night.has(&stand_in.witness)
                && (self.seeing_variants.contains(&stand_in.variant)
                    || !self.blind_variants.contains(&stand_in.variant))
            {
                news.cleared.push((stand_in.witness, stand_in.moment));
            }
        }
        for (id, _) in &news.cleared {
            self.witnesses.swap_remove(id);
        }

        self.history.unconfirmed = None;
        if let Some(presence) = news.presence {
            // A test that has left the suite cannot be asked again, and others have the finding.
            self.witnesses.retain(|id, witness| {
                !witness
                    .lane
                    .as_ref()
                    .is_some_and(|lane| night.misses(lane, id))
            });
            self.mark(index, presence);
        } else if let Some((_, witness)) = self.witnesses.first() {
            let not_run = || Doubt::NotRun(witness.test.name.clone()).to_string();
            let doubt = news.doubt.unwrap_or_else(not_run);
            self.history.unconfirmed = Some(text::one_line(&doubt, 300));
        } else if let Some((_, moment)) = news.cleared.into_iter().max_by_key(|(_, at)| at.started)
        {
            self.history.gone_since = Some(Rc::unwrap_or_clone(moment));
            self.history.suppressed_by = None;
            if self.history.state == State::Open {
                self.history.state = State::Fixed;
            }
            self.mark(index, Presence::Gone);
        } else if self.history.gone_since.is_some() {
            self.mark(index, Presence::Gone);
        }
    }

    fn mark(&mut self, night: usize, presence: Presence) {
        match self.history.spans.last_mut() {
            Some(span) if span.presence == presence && span.to + 1 == night => span.to = night,
            _ => self.history.spans.push(Span {
                from: night,
                to: night,
                presence,
            }),
        }
    }
}
