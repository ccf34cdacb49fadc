//! The journal: a line of JSON for a run's start, one for each finished test, and one for its end.
//!
//! Each line is written as soon as it is known, so the journal outlives a harness that is killed.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::out_dir::{JOURNAL, RESULTS};
use super::shared_stacks::{ReadStacks, StackNumbers, WrittenStacks};
use super::{Inputs, OutDir, PlannedTest, RuleResult, RunInfo, RunRequest, TestRecord};
use crate::error::{Error, FileContext, Result};
use crate::suppressions::{Catalog, RuleFile};
use crate::sys::files::{self, Limit};

/// A change that an older harness would misread needs a new version, and a migration.
const JOURNAL_VERSION: u32 = 1;

/// What is known before the first test runs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunStart {
    journal_version: u32,
    pub request: RunRequest,
    pub run: RunInfo,
    pub tests: Vec<PlannedTest>,
    pub rules: Vec<RuleResult>,
    pub rule_files: Vec<RuleFile>,
    /// Only a live run has these.
    #[serde(default)]
    pub inputs: Option<Inputs>,
    /// The tests that this run repeats because they went wrong. To skip one shows no fix.
    #[serde(default)]
    pub must_not_skip: Vec<String>,
}

impl RunStart {
    pub fn new(
        request: RunRequest,
        run: RunInfo,
        tests: Vec<PlannedTest>,
        catalog: &Catalog,
    ) -> Self {
        Self {
            journal_version: JOURNAL_VERSION,
            request,
            run,
            tests,
            rules: RuleResult::all_of(catalog),
            rule_files: catalog.files().to_vec(),
            inputs: None,
            must_not_skip: Vec::new(),
        }
    }
}

/// What is known only after the last test.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct RunEnd {
    pub seconds: f64,
    /// The signal that stopped the run.
    pub interrupted_by: Option<i32>,
}

/// One line. It is written from references and read into owned values.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Entry<Start = Box<RunStart>, Record = Box<TestRecord>> {
    Start(Start),
    /// It belongs to the record on the next line.
    SharedStacks(StackNumbers),
    Test(Record),
    /// A signal has arrived, which may have cut short any test that is recorded after this line.
    Signal,
    End(RunEnd),
}

/// The open journal of a run, and its `results.jsonl`.
pub struct Journal {
    folder: PathBuf,
    entries: BufWriter<File>,
    results: BufWriter<File>,
    stacks: WrittenStacks,
    has_signal: bool,
}

impl Journal {
    pub fn begin(out: &OutDir, start: &RunStart) -> Result<Self> {
        let mut journal = Self::open(out, WrittenStacks::default())?;
        journal.add_entry(&Entry::Start(start))?;
        Ok(journal)
    }

    /// Replaces the journal of a stopped run by one with only these records, and empties its
    /// results. A kill at any moment leaves one of the two journals whole.
    pub fn begin_again(out: &OutDir, start: &RunStart, records: &mut [TestRecord]) -> Result<Self> {
        let mut stacks = WrittenStacks::default();
        files::write_atomically(&out.path().join(JOURNAL), |file| {
            write_line(file, &Entry::<_, ()>::Start(start))?;
            for record in records {
                write_record(file, &mut stacks, record)?;
            }
            Ok(())
        })?;
        let journal = Self::open(out, stacks)?;
        let emptied = journal.results.get_ref().set_len(0);
        emptied.cannot("write to", out.path())?;
        Ok(journal)
    }

    fn open(out: &OutDir, stacks: WrittenStacks) -> Result<Self> {
        Ok(Self {
            folder: out.path().into(),
            entries: BufWriter::new(out.open_for_appending(JOURNAL)?),
            results: BufWriter::new(out.open_for_appending(RESULTS)?),
            stacks,
            has_signal: false,
        })
    }

    /// The record is as before when this succeeds.
    pub fn add(&mut self, record: &mut TestRecord) -> Result<()> {
        write_record(&mut self.entries, &mut self.stacks, record).cannot("write to", &self.folder)
    }

    /// Notes, once, that the records from here on come after a signal.
    pub fn add_signal(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.has_signal, true) {
            return Ok(());
        }
        self.add_entry(&Entry::Signal)
    }

    /// Adds to `results.jsonl` a test as the report shows it, for scripts that follow a run.
    pub fn add_result(&mut self, result: &impl Serialize) -> Result<()> {
        write_line(&mut self.results, result).cannot("write to", &self.folder)
    }

    pub fn end(mut self, end: RunEnd) -> Result<()> {
        self.add_entry(&Entry::End(end))
    }

    fn add_entry(&mut self, entry: &Entry<&RunStart, &TestRecord>) -> Result<()> {
        write_line(&mut self.entries, entry).cannot("write to", &self.folder)
    }
}

fn write_record(
    file: &mut dyn Write,
    stacks: &mut WrittenStacks,
    record: &mut TestRecord,
) -> io::Result<()> {
    let numbers = stacks.take_repeats(&mut record.judgement.findings);
    if !numbers.is_empty() {
        write_line(file, &Entry::<(), ()>::SharedStacks(numbers.clone()))?;
    }
    write_line(file, &Entry::<(), _>::Test(&*record))?;
    stacks.put_back(&mut record.judgement.findings, &numbers);
    Ok(())
}

fn write_line(file: &mut dyn Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *file, value)?;
    file.write_all(b"\n")?;
    file.flush()
}

/// A run as its journal has it.
pub struct StoredRun {
    pub start: RunStart,
    pub records: Vec<TestRecord>,
    /// How many of the records were made before any signal arrived.
    pub records_before_signal: usize,
    /// `None` if the run was killed, is still going, or has a damaged journal.
    pub end: Option<RunEnd>,
}

/// The start of a journal, as far as every version agrees on it.
#[derive(Deserialize)]
struct Versioned {
    journal_version: u32,
}

impl StoredRun {
    /// Reads the journal in an output folder. Returns `None` if no run got as far as its start.
    pub fn read(folder: &Path) -> Result<Option<Self>> {
        let path = folder.join(JOURNAL);
        if !path.is_file() {
            return Ok(None);
        }
        let mut lines =
            BufReader::new(Limit::REPORT.open(&path).cannot("read", &path)?).split(b'\n');
        let first = lines
            .next()
            .transpose()
            .cannot("read", &path)?
            .unwrap_or_default();
        if let Ok(Entry::<Versioned>::Start(Versioned { journal_version })) =
            serde_json::from_slice(&first)
            && journal_version != JOURNAL_VERSION
        {
            return Err(Error::Usage(format!(
                "{} has journal_version {journal_version}, which this harness does not know: upgrade it",
                path.display()
            )));
        }
        let Ok(Entry::Start(start)) = serde_json::from_slice::<Entry>(&first) else {
            return Ok(None);
        };

        let mut run = Self {
            start: *start,
            records: Vec::new(),
            records_before_signal: 0,
            end: None,
        };
        let mut is_damaged = false;
        let mut has_signal = false;
        let mut stacks = ReadStacks::default();
        let mut next_numbers = StackNumbers::new();
        for line in lines {
            let numbers = std::mem::take(&mut next_numbers);
            match serde_json::from_slice::<Entry>(&line.cannot("read", &path)?) {
                Ok(Entry::SharedStacks(numbers)) => next_numbers = numbers,
                Ok(Entry::Test(mut record)) => {
                    stacks.complete(&mut record.judgement.findings, &numbers);
                    run.records.push(*record);
                    run.records_before_signal += usize::from(!has_signal);
                }
                Ok(Entry::Signal) => has_signal = true,
                Ok(Entry::End(end)) if !is_damaged => run.end = Some(end),
                // A kill or a full disk cuts the last line short.
                _ => is_damaged = true,
            }
        }
        Ok(Some(run))
    }
}
