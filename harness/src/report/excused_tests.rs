//! What becomes of the leaks that a rule excuses in a live run. The records are made by hand.

use rstest::rstest;

use super::fold::tests::{END, fold_with_rules};
use super::{Baseline, Report, github, html, junit, merge, migrate, sarif, terminal};
use crate::finding::{Block, DIRECT_LEAK, Excuse, Finding, Frame, MAX_PER_RUN, Reporter, Stack};
use crate::record::{TestDetails, TestRecord};
use crate::suppressions::{Catalog, RuleId, RuleSet};
use crate::verdict::{Judgement, Proof, Proofs, RuleUse, SavedLog, Standing, Status};

const RULE: RuleId = RuleId(0);
const PLAIN: &str = "leak:libhip.so";
const BY_OWNER: &str = "#: match=owner\nleak:libhip.so";

const HIPS_OWN: &str = "libhip.so:start app:main";
const IN_CALLBACK: &str = "libtool.so:on_event libhip.so:launch app:main";
const IN_DRIVER: &str = "libdrm.so.2:map libhip.so:start app:main";

/// A leak of 100 bytes, whose frames are words of the form `MODULE:FUNCTION`.
fn leak(stack: &str) -> Block {
    let mut frames = Vec::new();
    for word in stack.split(' ') {
        let (module, function) = word.split_once(':').unwrap();
        frames.push(Frame {
            function: function.into(),
            module: format!("/work/{module}"),
            ..Frame::default()
        });
    }
    Block {
        stacks: vec![Stack {
            title: String::new(),
            frames,
        }],
        bytes: 100,
        objects: 1,
        ..Block::new(Reporter::Lsan, DIRECT_LEAK, "")
    }
}

/// The judgement of a checked test, in which [`RULE`] excused some leaks and not others.
fn judged(excused: &[impl AsRef<str>], reported: &[&str]) -> Judgement {
    let owed = [Proof::RanToEnd, Proof::LeakCheck];
    let mut proofs = Proofs::owing(owed.clone());
    for proof in &owed {
        proofs.set(proof, Standing::Shown);
    }
    let used = RuleUse {
        hits: excused.len() as u64,
        bytes: 100 * excused.len() as u64,
        bytes_beyond_owner: 0,
    };
    let mut judgement = SavedLog::new(&RuleSet::default(), &Default::default()).conclude();
    let verdict = serde_json::json!({ "proofs": proofs, "problems": [] });
    judgement.verdict = serde_json::from_value(verdict).unwrap();
    judgement.rule_uses.insert(RULE, used);
    let excuse = Excuse {
        rule: PLAIN.into(),
        file: "a.supp".into(),
        line: 1,
        window: false,
    };
    for stack in excused {
        let finding = Finding::new(leak(stack.as_ref()), Some(excuse.clone()));
        let of_rule = judgement.rule_findings.entry(RULE).or_default();
        of_rule.insert(finding.fingerprint.clone());
        judgement.findings.push(finding);
    }
    for stack in reported {
        judgement.findings.push(Finding::new(leak(stack), None));
    }
    judgement
}

fn report_of(rules: &str, judgements: Vec<Judgement>, baseline: Option<&Baseline>) -> Report {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.supp");
    std::fs::write(&path, rules).unwrap();
    let mut catalog = Catalog::for_rocm(None);
    catalog.load(&[path]).unwrap();

    let names: Vec<String> = (0..judgements.len()).map(|n| format!("t{n}")).collect();
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    let mut fold = fold_with_rules(&names, &catalog);
    for (position, judgement) in judgements.into_iter().enumerate() {
        let details = TestDetails {
            command: "./app".into(),
            ..TestDetails::default()
        };
        fold.add(TestRecord {
            position,
            details,
            judgement,
        });
    }
    fold.finish(Some(END), baseline)
}

fn written(write: impl FnOnce(&mut Vec<u8>) -> std::io::Result<()>) -> String {
    let mut bytes = Vec::new();
    write(&mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

fn overreaching_run() -> Report {
    let mut judgement = judged(&[IN_CALLBACK], &[]);
    let used = judgement.rule_uses.get_mut(&RULE).unwrap();
    used.bytes_beyond_owner = 100;
    report_of(PLAIN, vec![judgement; 2], None)
}

#[test]
fn a_rule_that_hid_the_tools_leaks_is_named_once_with_all_its_bytes() {
    let run = overreaching_run();
    let merged = merge(vec![run.clone(), overreaching_run()], Vec::new(), None);
    let merged_again = merge(vec![merged.clone(), run.clone()], Vec::new(), None);
    for (report, bytes) in [(run, 200), (merged, 400), (merged_again, 600)] {
        assert_eq!(report.rules[0].bytes_beyond_owner, bytes);
        let [notice] = &report.run.notices[..] else {
            panic!("{:?}", report.run.notices);
        };
        assert!(notice.starts_with("`leak:libhip.so` ("), "{notice}");
        assert!(notice.contains(&format!("a.supp:1) hid {bytes} bytes")));
        assert!(terminal::conclusion(&report, "out", "/").contains(notice));
        assert!(github::summary(&report, 1 << 20).contains("v3 set"));
    }
    let modest = report_of(PLAIN, vec![judged(&[HIPS_OWN], &[])], None);
    assert_eq!(modest.run.notices, [""; 0]);
}

#[test]
fn a_rule_of_an_older_report_gets_the_findings_that_name_it() {
    let mut report = report_of(PLAIN, vec![judged(&[HIPS_OWN], &[IN_CALLBACK])], None);
    let listed = std::mem::take(&mut report.rules[0].findings);
    migrate::fill_in(&mut report);
    assert_eq!(listed.len(), 1);
    assert_eq!(report.rules[0].findings, listed);
}

#[test]
fn hundreds_of_excused_leaks_show_only_on_the_page_and_keep_that_small() {
    let callers = " libhip.so:one_of_the_many_layers_of_the_runtime".repeat(126);
    let stacks: Vec<String> = (0..300)
        .map(|number| format!("libhip.so:hoard_{number}{callers} app:main"))
        .collect();
    let report = report_of(PLAIN, vec![judged(&stacks, &[]); 2], None);
    for short in [
        terminal::conclusion(&report, "out", "/"),
        written(|out| junit::write(&report, out)),
        written(|out| sarif::write(&report, "/", out)),
        github::summary(&report, 1 << 20),
        github::annotations(&report, "/", "/"),
    ] {
        assert!(short.len() < 1500 && !short.contains("hoard"), "{short}");
    }

    let page = written(|out| html::write(&report, &html::Snippets::default(), "/", out));
    assert_eq!(page.matches("href=\"#finding-").count(), 300);
    assert_eq!(page.matches("href=\"#rule-0\"").count(), 300);
    assert_eq!(page.matches("value=\"127\">main").count(), 300);
    assert!(page.len() < 3 << 20, "{}", page.len());
}

#[test]
fn an_annotation_of_a_long_stack_still_reaches_main() {
    let callers = format!(" libhip.so:{}", "long".repeat(200)).repeat(100);
    let stack = format!("libtool.so:on_event{callers} app:main");
    let report = report_of(PLAIN, vec![judged(&[HIPS_OWN], &[&stack])], None);
    let annotation = github::annotations(&report, "/", "/");
    for frame in ["#0 on_event", "#1 long", "#101 main"] {
        assert!(annotation.contains(frame), "{annotation}");
    }
}

#[test]
fn excused_leaks_past_the_limit_cost_no_test_its_verdict() {
    let stacks: Vec<String> = (0..=MAX_PER_RUN)
        .map(|number| format!("libhip.so:hoard_{number}"))
        .collect();
    let judgements = vec![judged(&stacks, &[]), judged(&stacks[..1], &[IN_CALLBACK])];
    let report = report_of(PLAIN, judgements, None);
    assert_eq!(report.tests[0].status, Status::Passed);
    assert_eq!(report.tests[1].status, Status::Failed);
    assert_eq!(report.run.gaps, [""; 0]);
    assert_eq!(report.rules[0].findings.len(), MAX_PER_RUN);
    assert_eq!(report.rules[0].hits, Some(MAX_PER_RUN as u64 + 2));
}

fn baseline_with(stack: &str) -> Baseline {
    let old = report_of("", vec![judged(&[""; 0], &[stack])], None);
    let file = tempfile::NamedTempFile::new().unwrap();
    serde_json::to_writer(&file, &old).unwrap();
    Baseline::load(file.path()).unwrap()
}

#[rstest]
#[case::now_suppressed(PLAIN, IN_CALLBACK, IN_CALLBACK, false)]
#[case::now_suppressed_by_owner(BY_OWNER, IN_DRIVER, IN_DRIVER, false)]
#[case::a_plain_rule_reaches_any_callback(PLAIN, IN_CALLBACK, HIPS_OWN, false)]
#[case::a_callback_is_out_of_reach(BY_OWNER, IN_CALLBACK, IN_DRIVER, true)]
#[case::the_librarys_own(BY_OWNER, HIPS_OWN, "libhip.so:renamed app:main", false)]
#[case::upgraded_driver(BY_OWNER, IN_DRIVER, "libdrm.so.3:renamed libhip.so:start", false)]
fn a_leak_is_fixed_only_if_the_rule_cannot_have_hidden_it(
    #[case] rule: &str,
    #[case] old_leak: &str,
    #[case] excused_today: &str,
    #[case] is_fixed: bool,
) {
    let baseline = baseline_with(old_leak);
    let run = report_of(rule, vec![judged(&[excused_today], &[])], Some(&baseline));
    let merged = merge(vec![run.clone()], Vec::new(), None);
    for report in [run, merged] {
        assert_eq!(report.fixed.len(), usize::from(is_fixed));
        assert_eq!(report.unconfirmed.len(), usize::from(!is_fixed));
        for finding in report.unconfirmed {
            assert!(finding.reason.contains("may hide it"), "{finding:?}");
        }
    }
}

#[test]
fn a_rule_whose_findings_lack_some_of_its_bytes_may_have_hidden_any_callbacks_leak() {
    let mut judgement = judged(&[HIPS_OWN], &[]);
    judgement.rule_uses.get_mut(&RULE).unwrap().bytes += 100;
    let baseline = baseline_with(IN_CALLBACK);
    let report = report_of(BY_OWNER, vec![judgement], Some(&baseline));
    assert!(report.fixed.is_empty());
    assert_eq!(report.unconfirmed[0].reason, "`leak:libhip.so` may hide it");
}
