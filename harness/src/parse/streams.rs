//! Hands each line to the open report of the writer that it came from.

use indexmap::IndexMap;

use super::frame::{FrameLine, InlinedFrameLine};
use super::open_block::OpenBlock;
use super::open_report::{LineRole, OpenReport};
use super::prefix::Writer;
use super::running::RunningCases;
use super::token::{self, Token, TokenLine};
use super::triggers::TriggerCount;
use super::{Diagnostic, DiagnosticKind, Item, Sink, Source, patterns, voice};
use crate::finding::{Block, CaseMark, DEVICE_LEAK, Reporter};

/// With this many reports open, those that have been silent the longest are closed.
const MAX_OPEN_REPORTS: usize = 4096;
/// The most text that all open reports may hold together.
const MAX_OPEN_BYTES: usize = 64 << 20;
/// A report that has had no frame or row for this many lines was cut off.
const MAX_SILENT_LINES: u64 = 20_000;
/// The limits on silence and on bytes are checked once in this many lines.
const LINES_BETWEEN_SWEEPS: u64 = 1024;
/// A line may join a report under another prefix only if that was active within this many lines.
const ADOPTION_LINES: u64 = 64;
/// A runtime goes on about a failure for up to this many lines, which add nothing to its cause.
const LINES_OF_A_FAILURE: u64 = 8;

/// The report that one writer is in the middle of.
struct Stream {
    report: OpenReport,
    /// The number of the line that opened the report, or that last added a frame or row to it.
    last_active_line: u64,
    /// The size of the text in the report's frames and rows.
    bytes: usize,
}

/// The unfinished reports of all the writers of one log.
pub struct Streams<'s> {
    source: Source,
    open: IndexMap<Writer, Stream, foldhash::fast::RandomState>,
    line_number: u64,
    /// A runtime announced a deadly signal, and the report of it has not begun.
    announced_signal: Option<Diagnostic>,
    /// A leak report's SUMMARY may come after the rule table that closed its last entry. Once a
    /// leak has been seen, such a line is therefore no sign of a lost report.
    has_seen_leak: bool,
    /// The leaks of all GPUs come first, and then a SUMMARY for each GPU.
    has_seen_device_leak: bool,
    /// True once a report has begun after which a runtime may say that it aborts.
    has_seen_error: bool,
    tsan_reports: u64,
    /// The number of the latest line in which a runtime said that it failed.
    line_of_failure: Option<u64>,
    /// The latest line of a runtime's own log, if it belongs to nothing that is known.
    last_words: Option<Diagnostic>,
    cases: RunningCases,
    sink: &'s mut dyn Sink,
}

impl<'s> Streams<'s> {
    pub fn new(source: Source, sink: &'s mut dyn Sink) -> Self {
        Self {
            source,
            open: IndexMap::default(),
            line_number: 0,
            announced_signal: None,
            has_seen_leak: false,
            has_seen_device_leak: false,
            has_seen_error: false,
            tsan_reports: 0,
            line_of_failure: None,
            last_words: None,
            cases: RunningCases::default(),
            sink,
        }
    }

    /// True if only a line with a trigger can matter.
    pub fn needs_only_triggers(&self) -> bool {
        self.is_idle() && self.source != Source::RuntimeLog
    }

    /// True if no report is open.
    pub fn is_idle(&self) -> bool {
        self.open.is_empty()
    }

    pub fn emit(&mut self, item: Item) {
        self.sink.add(item);
    }

    /// Takes the next line of the log.
    pub fn add_line(&mut self, line: &str, triggers: TriggerCount) {
        self.line_number += 1;
        let token_line = if triggers.all > 0 {
            token::recognize(line)
        } else {
            None
        };
        if hides_report(line, triggers, token_line.as_ref()) {
            self.emit(Item::fragment(line));
        }
        if triggers.all > 0 && token_line.is_none() {
            self.look_for_failure(line);
            if let Some(name) = self.cases.read(line) {
                self.emit(Item::Case(CaseMark::Started(name)));
            }
        }
        if let Some(TokenLine { prefix, token }) = token_line {
            self.last_words = None;
            self.add_token(Writer::of(prefix), token);
        } else if let Some(frame_line) = FrameLine::find(line) {
            self.add_frame(&frame_line);
        } else if let Some(frame_line) = InlinedFrameLine::find(line) {
            self.add_inlined_frame(&frame_line);
        } else {
            self.add_prose(line);
        }
        if self.line_number.is_multiple_of(LINES_BETWEEN_SWEEPS) {
            self.sweep();
        }
    }

    /// Ends the log, and emits whatever is still open.
    pub fn finish(mut self) {
        self.close_all();
        for name in self.cases.take_unfinished() {
            self.emit(Item::Case(CaseMark::Unfinished(name)));
        }
        if let Some(signal) = self.announced_signal.take() {
            self.emit(Item::Diagnostic(signal));
        }
        if self.line_of_failure.is_none()
            && let Some(words) = self.last_words.take()
        {
            self.emit(Item::Diagnostic(words));
        }
    }

    /// Takes a line that has a trigger and is no token.
    fn look_for_failure(&mut self, line: &str) {
        if self.source == Source::Saved
            && let Some(loss) = patterns::find_loss(line)
        {
            self.add_diagnostic(Diagnostic::quoting(loss.kind, loss.text));
            return;
        }
        let continues_failure = self
            .line_of_failure
            .is_some_and(|start| self.line_number - start <= LINES_OF_A_FAILURE);
        // A live run has the probe to show whether a process went on, and a newer runtime's
        // chatter must not fail it. There, any other message can only be last words.
        if !continues_failure
            && let Some(message) = voice::unknown_message(line, self.source)
            && (self.source == Source::Saved || voice::is_grave(message))
        {
            self.add_diagnostic(Diagnostic::quoting(DiagnosticKind::NotUnderstood, message));
        }
    }

    fn add_diagnostic(&mut self, diagnostic: Diagnostic) {
        if diagnostic.kind != DiagnosticKind::ThreadNotSuspended {
            self.line_of_failure = Some(self.line_number);
        }
        self.emit(Item::Diagnostic(diagnostic));
    }

    fn add_abort(&mut self, writer: &Writer) {
        self.close(writer);
        self.cases.abort(writer);
        if !self.has_seen_error && self.line_of_failure.is_none() {
            self.emit(Item::fragment("ABORTING"));
        }
    }

    fn add_token(&mut self, writer: Writer, token: Token<'_>) {
        match token {
            Token::Opens(block) => self.begin_block(writer, block),
            Token::Whole(mut block) => {
                block.running_case = self.cases.of(&writer);
                self.emit(Item::Block(block));
            }
            Token::LeakHeader { pid } => self.begin(writer, OpenReport::LeakHeader { pid }),
            Token::LeakRuleTable => self.begin(writer, OpenReport::LeakRuleTable(Vec::new())),
            Token::RaceRuleTable => self.begin(writer, OpenReport::RaceRuleTable(Vec::new())),
            Token::Summary(summary) => self.add_summary(&writer, summary),
            Token::Aborting => self.add_abort(&writer),
            Token::RaceCount(count) if count > self.tsan_reports => {
                let line = format!("ThreadSanitizer: reported {count} warnings");
                self.emit(Item::fragment(&line));
            }
            Token::RaceCount(_) => {}
            Token::Scanning => self.emit(Item::Scanning),
            Token::Diagnostic(diagnostic) if diagnostic.kind == DiagnosticKind::Fragment => {
                self.announced_signal = Some(diagnostic);
            }
            Token::Diagnostic(diagnostic) => self.add_diagnostic(diagnostic),
        }
    }

    fn begin_block(&mut self, writer: Writer, mut block: Box<Block>) {
        self.announced_signal = None;
        self.has_seen_error |= !block.is_leak() && block.position.is_none();
        self.tsan_reports += u64::from(block.reporter == Reporter::Tsan);
        self.has_seen_device_leak |= block.kind == DEVICE_LEAK;
        if block.is_leak() {
            self.has_seen_leak = true;
            block.pid = self.take_leak_pid(&writer);
        }
        // A leak is reported long after the case that allocated it.
        if !block.is_any_leak() {
            block.running_case = self.cases.of(&writer);
        }
        self.begin(writer, OpenReport::Block(OpenBlock::new(block)));
    }

    /// A leak entry has the pid of what it follows, which is its header or the entry before it.
    /// A header has done its job with that, and is dropped.
    fn take_leak_pid(&mut self, writer: &Writer) -> Option<u32> {
        let index = match self.open.get_index_of(writer) {
            Some(index) => index,
            None => self.latest(|_, report| report.is_leak_header())?,
        };
        let previous = &self.open[index].report;
        let pid = previous.leak_pid();
        if previous.is_leak_header() {
            self.open.swap_remove_index(index);
        }
        pid
    }

    /// Opens `report` in place of the one that its writer had open.
    fn begin(&mut self, writer: Writer, report: OpenReport) {
        self.close(&writer);
        if self.open.len() == MAX_OPEN_REPORTS {
            // Each line serves at most one report, so this closes about half of them or more.
            self.close_silent_since(self.line_number - MAX_OPEN_REPORTS as u64 / 2);
        }
        let stream = Stream {
            report,
            last_active_line: self.line_number,
            bytes: 0,
        };
        self.open.insert(writer, stream);
    }

    fn add_summary(&mut self, writer: &Writer, summary: &str) {
        if let Some(stream) = self.open.get_mut(writer) {
            stream.report.add_summary(summary);
            self.close(writer);
            return;
        }
        // The report of a similar writer may be another one, so it stays open.
        let similar = self.latest(|other, _| other.resembles(writer) || other.overlaps(writer));
        if let Some(index) = similar {
            self.open[index].report.add_summary(summary);
            return;
        }
        let has_seen_its_kind = if summary.contains(" on amdgpu device ") {
            self.has_seen_device_leak
        } else {
            self.has_seen_leak
        };
        let ends_leak_report = has_seen_its_kind && summary.contains(" leaked in ");
        if !ends_leak_report {
            self.emit(Item::fragment(&format!("SUMMARY: {summary}")));
        }
    }

    fn add_frame(&mut self, line: &FrameLine<'_>) {
        let Some(index) = self.stream_for_frame(line.prefix, Some(line.number)) else {
            return;
        };
        let stream = &mut self.open[index];
        if let OpenReport::Block(block) = &mut stream.report {
            stream.last_active_line = self.line_number;
            stream.bytes += block.add_frame(line.number, line.description);
        }
    }

    fn add_inlined_frame(&mut self, line: &InlinedFrameLine<'_>) {
        let Some(index) = self.stream_for_frame(line.prefix, None) else {
            return;
        };
        let stream = &mut self.open[index];
        if let OpenReport::Block(block) = &mut stream.report {
            stream.bytes += block.extend_stack(&line.description);
        }
    }

    /// Finds the report that a frame belongs to. If the frame's prefix is new, a recent report
    /// adopts it, and is filed under that prefix from then on.
    fn stream_for_frame(&mut self, prefix: &str, number: Option<u32>) -> Option<usize> {
        let writer = Writer::of(prefix);
        if let Some(index) = self.open.get_index_of(&writer) {
            return Some(index);
        }
        let index = self.likeliest_adopter(&writer, number)?;
        self.open.replace_index(index, writer).ok()?;
        Some(index)
    }

    fn likeliest_adopter(&self, writer: &Writer, number: Option<u32>) -> Option<usize> {
        let awaits_it = |report: &OpenReport| number == Some(0) && report.awaits_first_frame();
        self.latest(|other, report| awaits_it(report) && other.overlaps(writer))
            .or_else(|| self.latest(|other, report| report.is_block() && other.resembles(writer)))
            .or_else(|| self.latest(|_, report| awaits_it(report)))
    }

    /// Among the reports that were active lately and that `fits` accepts, finds the latest.
    fn latest(&self, fits: impl Fn(&Writer, &OpenReport) -> bool) -> Option<usize> {
        let mut latest_index = None;
        let mut latest_line = self.line_number.saturating_sub(ADOPTION_LINES);
        for (index, (writer, stream)) in self.open.iter().enumerate() {
            if stream.last_active_line >= latest_line && fits(writer, &stream.report) {
                latest_index = Some(index);
                latest_line = stream.last_active_line;
            }
        }
        latest_index
    }

    /// Takes a line that is neither a token nor a frame.
    fn add_prose(&mut self, line: &str) {
        let mut reports = self.open.values().map(|stream| &stream.report);
        if self.source != Source::RuntimeLog && !reports.any(|report| report.may_want(line)) {
            return;
        }
        let Some((index, content)) = self.stream_for_prose(line) else {
            if self.source == Source::RuntimeLog
                && line.contains(char::is_alphabetic)
                && !voice::is_harmless(line)
            {
                self.last_words = Some(Diagnostic::quoting(DiagnosticKind::LastWords, line));
            }
            return;
        };
        let stream = &mut self.open[index];
        match stream.report.add_line(content) {
            LineRole::Prose => {}
            LineRole::Row => {
                stream.last_active_line = self.line_number;
                stream.bytes += line.len();
            }
            LineRole::End => {
                if let Some((_, ended)) = self.open.swap_remove_index(index) {
                    ended.report.close(self.sink);
                }
            }
        }
    }

    /// Nothing in prose shows where its prefix ends, so the line goes to the writer with the
    /// longest name that it starts with. Returns that stream's index, and the rest of the line.
    fn stream_for_prose<'a>(&self, line: &'a str) -> Option<(usize, &'a str)> {
        let mut best = None;
        let mut best_length = 0;
        for (index, writer) in self.open.keys().enumerate() {
            if writer.name_length() >= best_length
                && let Some(content) = writer.strip(line)
            {
                best = Some((index, content));
                best_length = writer.name_length();
            }
        }
        best
    }

    /// Closes the reports that were cut off, and all of them if they hold too much memory.
    fn sweep(&mut self) {
        self.close_silent_since(self.line_number.saturating_sub(MAX_SILENT_LINES));
        let mut open_bytes = 0;
        for (writer, stream) in &self.open {
            open_bytes += writer.name_length() + stream.bytes;
        }
        if open_bytes > MAX_OPEN_BYTES {
            self.close_all();
            self.emit(Item::past_limit(format!(
                "the unfinished ones are larger than the limit of {} MiB",
                MAX_OPEN_BYTES >> 20
            )));
        }
    }

    fn close(&mut self, writer: &Writer) {
        if let Some(stream) = self.open.swap_remove(writer) {
            stream.report.close(self.sink);
        }
    }

    fn close_silent_since(&mut self, line_number: u64) {
        let silent = self
            .open
            .extract_if(.., |_, stream| stream.last_active_line < line_number);
        for (_, stream) in silent {
            stream.report.close(self.sink);
        }
    }

    fn close_all(&mut self) {
        for (_, stream) in self.open.drain(..) {
            stream.report.close(self.sink);
        }
    }
}

/// True if more reports begin in `line` than the one that was recognized, if any was.
fn hides_report(line: &str, triggers: TriggerCount, recognized: Option<&TokenLine<'_>>) -> bool {
    let has_read_one = recognized.is_some_and(|found| found.token.begins_report());
    let read = usize::from(has_read_one);
    triggers.all > 1 && triggers.words > read && patterns::count_report_starts(line) > read
}
