//! Lays tab-separated lines out for a terminal, in aligned and coloured columns.
//!
//! The columns that fit the screen share a row's first line. The remaining cells go on indented
//! lines below it, each after its heading. Under `grep`, the matches are marked, and a value that is wider
//! than the screen is cut to the part around its first match.

use std::fmt::Write;
use std::io;

use anstyle::{AnsiColor, Style};
use kseek::search::display::{self, Highlighter, Part};
use terminal_size::terminal_size_of;
use unicode_width::UnicodeWidthStr;

use super::colour;
use super::row::NULL;

/// The row that is drawn as `--` between runs of consecutive records. No record's row is empty.
pub(super) const BREAK: &str = "";

/// The spaces between two columns.
const GAP: usize = 2;

/// The spaces before the cells that do not fit a row's first line.
const INDENT: usize = 4;

/// A value or headers may start on the first line and wrap, if this many characters are left on it.
const MIN_WRAP_WIDTH: usize = 16;

/// The same for a value that is cut to fit.
const MIN_EXCERPT_WIDTH: usize = 40;

/// Stands for the part of a value that is left out.
const ELLIPSIS: &str = "…";

/// The width of a terminal that does not report its size.
const ASSUMED_WIDTH: usize = 200;

/// Shown for a null value. Backslashes in data are doubled, so no other value can look like this.
const TOMBSTONE: &str = r"\N (tombstone)";

/// A column's heading and kind.
#[derive(Clone, Copy)]
pub(crate) struct Column(pub(crate) &'static str, pub(crate) ColumnKind);

/// Decides a column's colour and alignment.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ColumnKind {
    /// A label in front of a record, such as the `>` of a match.
    Mark,
    Topic,
    Number,
    Time,
    /// Any other short text, with no colour.
    Word,
    Key,
    Value,
    /// The value or a part of it that `--fields` names. It is never cut.
    Field,
    Headers,
    /// A decoding error. Most rows lack the cell, it includes its own label, and it is never on the
    /// first line.
    Error,
}

/// Rows arrive a few at a time, so each column starts as wide as the first rows need, and only
/// grows.
pub(super) struct TerminalTable {
    columns: Vec<Column>,
    widths: Vec<usize>,
    screen_width: usize,
    coloured: bool,
    /// Whether the heading has been written.
    has_heading: bool,
    highlighter: Option<Highlighter>,
    has_cut_values: bool,
    text: String,
}

impl TerminalTable {
    pub(super) fn for_stdout(columns: Vec<Column>) -> Self {
        Self {
            widths: columns.iter().map(|Column(heading, _)| heading.len()).collect(),
            columns,
            screen_width: terminal_size_of(io::stdout())
                .map_or(ASSUMED_WIDTH, |(width, _)| width.0.into()),
            coloured: colour::is_wanted(),
            has_heading: false,
            highlighter: None,
            has_cut_values: false,
            text: String::new(),
        }
    }

    pub(super) fn highlight(&mut self, highlighter: Highlighter) {
        self.highlighter = Some(highlighter);
    }

    pub(super) fn has_cut_values(&self) -> bool {
        self.has_cut_values
    }

    /// Widens the columns for this row, if it then fits one line of the screen. Returns whether it
    /// does.
    pub(super) fn make_room_for(&mut self, row: &str) -> bool {
        let cells = row.trim_end_matches('\n').split('\t').zip(&self.columns).zip(&self.widths);
        let widths = cells.map(|((cell, &Column(_, kind)), &width)| {
            (kind != ColumnKind::Error).then(|| kind.styled(cell).0.width().max(width))
        });
        let Some(widths) = widths.collect::<Option<Vec<_>>>() else { return false };
        let fits = widths.iter().map(|width| width + GAP).sum::<usize>() <= self.screen_width + GAP;
        if fits {
            self.widths[..widths.len()].copy_from_slice(&widths);
        }
        fits
    }

    /// Ends the table, so that the next rows get a heading. Returns whether it had any row.
    pub(super) fn end(&mut self) -> bool {
        std::mem::take(&mut self.has_heading)
    }

    /// Returns the text for these whole rows. The first call puts the heading before them.
    pub(super) fn lay_out(&mut self, rows: &str) -> &str {
        for row in rows.lines() {
            for ((cell, Column(_, kind)), width) in
                row.split('\t').zip(&self.columns).zip(&mut self.widths)
            {
                *width = kind.styled(cell).0.width().max(*width);
            }
        }
        let inline = self.inline_columns();
        self.text.clear();
        if !std::mem::replace(&mut self.has_heading, true) {
            for index in 0..inline {
                let heading = self.columns[index].0;
                self.padded(index, inline, heading, |it| it.paint(heading, Style::new().bold()));
            }
            self.text.push('\n');
        }
        for row in rows.lines() {
            if row == BREAK && self.columns[0].1 == ColumnKind::Mark {
                self.paint("--", Style::new().dimmed());
                self.text.push('\n');
                continue;
            }
            let mut width_left = 0;
            for (index, cell) in row.split('\t').enumerate() {
                let (cell, style) = self.columns[index].1.styled(cell);
                if index < inline {
                    self.padded(index, inline, cell, |it| {
                        let start: usize = it.widths[..index].iter().map(|it| it + GAP).sum();
                        it.cell(index, cell, style, start);
                    });
                } else {
                    width_left = self.overflow(index, width_left, cell, style);
                }
            }
            self.text.push('\n');
        }
        &self.text
    }

    /// How many columns share the first line of a row.
    fn inline_columns(&self) -> usize {
        let mut start = 0;
        let fits = |&(&Column(_, kind), &width): &(&Column, &usize)| {
            let is_first = start == 0;
            let width_left = self.screen_width.saturating_sub(start);
            start += width + GAP;
            match kind {
                ColumnKind::Error => false,
                _ if self.is_cut(kind, width) => width_left >= MIN_EXCERPT_WIDTH,
                ColumnKind::Value | ColumnKind::Headers => width_left >= width.min(MIN_WRAP_WIDTH),
                _ => width_left >= width || is_first,
            }
        };
        self.columns.iter().zip(&self.widths).take_while(fits).count()
    }

    /// Whether only a part is shown of a cell that is this wide.
    fn is_cut(&self, kind: ColumnKind, width: usize) -> bool {
        kind == ColumnKind::Value && self.highlighter.is_some() && width > self.screen_width
    }

    /// Calls `write` between the paddings of a cell on a row's first line, which has `inline` columns.
    fn padded(&mut self, index: usize, inline: usize, cell: &str, write: impl FnOnce(&mut Self)) {
        let padding = self.widths[index].saturating_sub(cell.width());
        let (before, after) = match self.columns[index].1 {
            ColumnKind::Number => (padding, GAP),
            _ => (0, padding + GAP),
        };
        self.pad(before);
        write(self);
        self.pad(if index + 1 < inline { after } else { 0 });
    }

    /// Writes a cell that does not fit the first line, after its heading. `width_left` is how many
    /// characters are left on the current line, and the result is how many are left afterwards.
    fn overflow(&mut self, index: usize, mut width_left: usize, cell: &str, style: Style) -> usize {
        let Column(heading, kind) = self.columns[index];
        if kind == ColumnKind::Headers && cell.is_empty() {
            return width_left;
        }
        let needed = GAP + heading.len() + 1 + cell.width();
        if needed > width_left {
            self.text.push('\n');
            self.pad(INDENT - GAP);
            width_left = self.screen_width.saturating_sub(INDENT - GAP);
        }
        self.pad(GAP);
        if !heading.is_empty() {
            self.paint(heading, Style::new().dimmed());
            self.pad(1);
        }
        self.cell(index, cell, style, INDENT + heading.len() + 1);
        width_left.saturating_sub(needed)
    }

    /// Writes a cell with its matches marked. If it is cut, it fills the line from the column `start`.
    fn cell(&mut self, index: usize, cell: &str, style: Style, start: usize) {
        let kind = self.columns[index].1;
        let (Some(highlighter), Some(part)) = (&self.highlighter, kind.part()) else {
            return self.paint(cell, style);
        };
        if matches!(cell, NULL | TOMBSTONE) {
            return self.paint(cell, style);
        }
        let matches = highlighter.find_in_escaped(part, cell);
        let mut shown = 0..cell.len();
        if self.is_cut(kind, cell.width()) {
            let width = self.screen_width.saturating_sub(start + 2 * ELLIPSIS.width());
            shown = display::excerpt(cell, matches.first().cloned().unwrap_or(0..0), width);
            self.has_cut_values = true;
        }
        let ellipsis = |is_needed| if is_needed { ELLIPSIS } else { "" };
        self.paint(ellipsis(shown.start > 0), Style::new().dimmed());
        let mut written = shown.start;
        for range in matches {
            let [start, end] = [range.start, range.end].map(|at| at.clamp(written, shown.end));
            self.paint(&cell[written..start], style);
            self.paint(&cell[start..end], colour::MATCH);
            written = end;
        }
        self.paint(&cell[written..shown.end], style);
        self.paint(ellipsis(shown.end < cell.len()), Style::new().dimmed());
    }

    fn paint(&mut self, cell: &str, style: Style) {
        let style = if self.coloured && !cell.is_empty() { style } else { Style::new() };
        let _ = write!(self.text, "{style}{cell}{style:#}");
    }

    fn pad(&mut self, spaces: usize) {
        self.text.extend(std::iter::repeat_n(' ', spaces));
    }
}

impl ColumnKind {
    /// The part of a record that the column shows, if it is one that `grep` searches.
    fn part(self) -> Option<Part> {
        match self {
            Self::Key => Some(Part::Key),
            Self::Value | Self::Field => Some(Part::Value),
            Self::Headers => Some(Part::Headers),
            _ => None,
        }
    }

    /// Returns the text to show for a cell, and its style.
    fn styled(self, cell: &str) -> (&str, Style) {
        let style = match (self, cell) {
            (Self::Value, NULL) => return (TOMBSTONE, AnsiColor::Red.on_default().bold()),
            (_, NULL) => Style::new().dimmed(),
            (Self::Mark, _) => AnsiColor::Yellow.on_default().bold(),
            (Self::Topic, _) => AnsiColor::Magenta.on_default(),
            (Self::Time, _) => AnsiColor::Green.on_default(),
            (Self::Key, _) => AnsiColor::Cyan.on_default(),
            (Self::Headers, _) => AnsiColor::Yellow.on_default(),
            (Self::Error, _) => AnsiColor::Red.on_default(),
            (Self::Number | Self::Word | Self::Value | Self::Field, _) => Style::new(),
        };
        (cell, style)
    }
}
