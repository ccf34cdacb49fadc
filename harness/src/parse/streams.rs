//! Hands each line to the open report of the writer that it came from.

use indexmap::IndexMap;

use super::frame::{self, FrameLine};
use super::open_report::{Line, OpenReport};
use super::prefix::Writer;
use super::token::{self, Token};
use super::{Diagnostic, DiagnosticKind, Item};
use crate::finding::Frame;
use crate::text;

const MAX_OPEN_REPORTS: usize = 4096;
const MAX_OPEN_BYTES: usize = 64 << 20;
/// A report that has had no frame or row for this many lines was cut off.
const MAX_IDLE_LINES: u64 = 20_000;
/// How far back a frame may look for a report under another prefix.
const ADOPTION_LINES: u64 = 64;

struct Stream {
    report: OpenReport,
    last_active: u64,
    /// Of its frames and rows.
    bytes: usize,
}

pub struct Streams<F> {
    open: IndexMap<Writer, Stream>,
    line_number: u64,
    /// A signal was announced, and its report has not begun.
    announced: Option<Diagnostic>,
    /// A leak report's SUMMARY may come after the rule table that closed its last entry.
    has_seen_leak: bool,
    emit: F,
}

impl<F: FnMut(Item)> Streams<F> {
    pub fn new(emit: F) -> Self {
        Self {
            open: IndexMap::new(),
            line_number: 0,
            announced: None,
            has_seen_leak: false,
            emit,
        }
    }

    pub fn is_idle(&self) -> bool {
        self.open.is_empty()
    }

    /// `triggers` is how many of `TRIGGERS` the line holds.
    pub fn add_line(&mut self, line: &str, triggers: usize) {
        self.line_number += 1;
        let token = if triggers > 0 {
            token::recognize(line)
        } else {
            None
        };
        let reports_read = usize::from(
            token
                .as_ref()
                .is_some_and(|(_, token)| token.begins_report()),
        );
        if triggers > 1 && token::reports_begun(line) > reports_read {
            (self.emit)(Item::Diagnostic(Diagnostic {
                kind: DiagnosticKind::Fragment,
                line: text::one_line(line, 400),
            }));
        }
        if let Some((prefix, token)) = token {
            self.add_token(Writer::of(prefix), token);
        } else if let Some(frame) = FrameLine::find(line) {
            self.add_frame(&frame);
        } else if let Some((prefix, frame)) = frame::inlined_by(line) {
            self.add_inlined_frame(Writer::of(prefix), frame);
        } else {
            self.add_prose(line);
        }
        if self.line_number.is_multiple_of(1024) {
            let oldest_alive = self.line_number.saturating_sub(MAX_IDLE_LINES);
            self.close_where(|stream| stream.last_active < oldest_alive);
            if self
                .open
                .iter()
                .map(|(writer, stream)| writer.len() + stream.bytes)
                .sum::<usize>()
                > MAX_OPEN_BYTES
            {
                self.close_where(|_| true);
                self.pass_limit(format!(
                    "the unfinished ones are larger than the limit of {} MiB",
                    MAX_OPEN_BYTES >> 20
                ));
            }
        }
    }

    /// Says that a limit has lost part of a report, so that the rest cannot pass for the whole.
    pub fn pass_limit(&mut self, what: String) {
        (self.emit)(Item::Diagnostic(Diagnostic {
            kind: DiagnosticKind::PastLimit,
            line: what,
        }));
    }

    pub fn finish(mut self) {
        self.close_where(|_| true);
        self.announced
            .map(Item::Diagnostic)
            .into_iter()
            .for_each(self.emit);
    }

    fn close_where(&mut self, is_over: impl Fn(&Stream) -> bool) {
        for (_, stream) in self.open.extract_if(.., |_, stream| is_over(stream)) {
            (self.emit)(stream.report.close());
        }
    }

    fn close(&mut self, writer: &Writer) {
        if let Some(stream) = self.open.swap_remove(writer) {
            (self.emit)(stream.report.close());
        }
    }

    fn begin(&mut self, writer: Writer, report: OpenReport) {
        self.close(&writer);
        if self.open.len() == MAX_OPEN_REPORTS {
            let median = self.line_number - MAX_OPEN_REPORTS as u64 / 2;
            self.close_where(|stream| stream.last_active < median);
        }
        self.open.insert(
            writer,
            Stream {
                report,
                last_active: self.line_number,
                bytes: 0,
            },
        );
    }

    /// The most recently active stream that `fits`.
    fn latest(&self, fits: impl Fn(&Writer, &Stream) -> bool) -> Option<usize> {
        let recent = self
            .open
            .iter()
            .enumerate()
            .filter(|(_, (_, stream))| stream.last_active + ADOPTION_LINES >= self.line_number);
        recent
            .filter(|(_, (writer, stream))| fits(writer, stream))
            .max_by_key(|(_, (_, stream))| stream.last_active)
            .map(|(at, _)| at)
    }

    fn add_token(&mut self, writer: Writer, token: Token<'_>) {
        match token {
            Token::Opens(mut block) => {
                self.announced = None;
                if block.is_leak() {
                    self.has_seen_leak = true;
                    block.pid = self.take_leak_header(&writer);
                }
                self.begin(writer, OpenReport::block(block));
            }
            Token::Whole(block) => (self.emit)(Item::Block(block)),
            Token::LeaksFollow { pid } => self.begin(writer, OpenReport::Leaks { pid }),
            Token::LeakRuleTable => self.begin(writer, OpenReport::LeakRuleTable(Vec::new())),
            Token::RaceRuleTable => self.begin(writer, OpenReport::RaceRuleTable(Vec::new())),
            Token::Summary(summary) => self.add_summary(&writer, summary),
            Token::Aborting => self.close(&writer),
            Token::Scanning => (self.emit)(Item::Scanning),
            Token::Diagnostic(diagnostic) if diagnostic.kind == DiagnosticKind::Fragment => {
                self.announced = Some(diagnostic)
            }
            Token::Diagnostic(diagnostic) => (self.emit)(Item::Diagnostic(diagnostic)),
        }
    }

    /// A leak entry follows its header or the entry before it, and has their pid.
    fn take_leak_header(&mut self, writer: &Writer) -> Option<u32> {
        let is_header = |stream: &Stream| matches!(stream.report, OpenReport::Leaks { .. });
        let at = self
            .open
            .get_index_of(writer)
            .or_else(|| self.latest(|_, stream| is_header(stream)))?;
        let pid = self.open[at].report.leak_pid();
        if is_header(&self.open[at]) {
            self.open.swap_remove_index(at);
        }
        pid
    }

    fn add_summary(&mut self, writer: &Writer, summary: &str) {
        if let Some(stream) = self.open.get_mut(writer) {
            if let OpenReport::Block(block) = &mut stream.report {
                block.add_summary(summary);
            }
            self.close(writer);
        } else if let Some(at) =
            self.latest(|other, _| other.resembles(writer) || other.overlaps(writer))
        {
            if let OpenReport::Block(block) = &mut self.open[at].report {
                block.add_summary(summary);
            }
        } else if !(self.has_seen_leak && summary.contains(" leaked in ")) {
            let line = text::one_line(&format!("SUMMARY: {summary}"), 400);
            (self.emit)(Item::Diagnostic(Diagnostic {
                kind: DiagnosticKind::Fragment,
                line,
            }));
        }
    }

    fn add_frame(&mut self, line: &FrameLine<'_>) {
        let writer = Writer::of(line.prefix);
        let Some(at) = self
            .open
            .get_index_of(&writer)
            .or_else(|| self.adopt(writer, line.number))
        else {
            return;
        };
        let stream = &mut self.open[at];
        if let OpenReport::Block(block) = &mut stream.report {
            stream.last_active = self.line_number;
            stream.bytes += block.add_frame(line.number, line.parse());
        }
    }

    fn add_inlined_frame(&mut self, writer: Writer, frame: Frame) {
        if let Some(at) = self
            .open
            .get_index_of(&writer)
            .or_else(|| self.adopt(writer, 1))
            && let Stream {
                report: OpenReport::Block(block),
                bytes,
                ..
            } = &mut self.open[at]
        {
            *bytes += block.push_frame(frame);
        }
    }

    /// Finds the report for a frame whose prefix is new, and files the report under that prefix.
    fn adopt(&mut self, writer: Writer, number: u32) -> Option<usize> {
        let is_first = |stream: &Stream| number == 0 && stream.report.awaits_first_frame();
        let at = (self.latest(|other, stream| is_first(stream) && other.overlaps(&writer)))
            .or_else(|| {
                self.latest(|other, stream| {
                    other.resembles(&writer) && matches!(stream.report, OpenReport::Block(_))
                })
            })
            .or_else(|| self.latest(|_, stream| is_first(stream)))?;
        self.open.replace_index(at, writer).ok().map(|_| at)
    }

    fn add_prose(&mut self, line: &str) {
        let stripped = self
            .open
            .keys()
            .enumerate()
            .filter_map(|(at, writer)| Some((writer.len(), at, writer.strip(line)?)));
        let Some((_, at, rest)) = stripped.max() else {
            return;
        };
        let stream = &mut self.open[at];
        match stream.report.add_line(rest) {
            Line::Prose => {}
            Line::Row => {
                (stream.last_active, stream.bytes) = (self.line_number, stream.bytes + line.len())
            }
            Line::End => {
                if let Some((_, stream)) = self.open.swap_remove_index(at) {
                    (self.emit)(stream.report.close());
                }
            }
        }
    }
}
