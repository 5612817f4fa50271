//! Lays tab-separated lines out for a terminal, in aligned and coloured columns.
//!
//! The columns that fit the screen share a row's first line. The remaining cells go on indented
//! lines below it, each after its heading.

use std::fmt::Write;
use std::io;

use anstyle::{AnsiColor, Style};
use terminal_size::terminal_size_of;
use unicode_width::UnicodeWidthStr;

use super::row::NULL;

/// The row that is drawn as `--` between runs of consecutive records. No record's row is empty.
pub(super) const BREAK: &str = "";

/// The spaces between two columns.
const GAP: usize = 2;

/// The spaces before the cells that do not fit a row's first line.
const INDENT: usize = 4;

/// A value or headers may start on the first line and wrap, if this many characters are left on it.
const MIN_WRAP_WIDTH: usize = 16;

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
    text: String,
}

impl TerminalTable {
    pub(super) fn for_stdout(columns: Vec<Column>) -> Self {
        Self {
            widths: columns.iter().map(|Column(heading, _)| heading.len()).collect(),
            columns,
            screen_width: terminal_size_of(io::stdout())
                .map_or(ASSUMED_WIDTH, |(width, _)| width.0.into()),
            coloured: anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never,
            has_heading: false,
            text: String::new(),
        }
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
                self.cell(index, inline, self.columns[index].0, Style::new().bold());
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
                    self.cell(index, inline, cell, style);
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
                ColumnKind::Value | ColumnKind::Headers => width_left >= width.min(MIN_WRAP_WIDTH),
                _ => width_left >= width || is_first,
            }
        };
        self.columns.iter().zip(&self.widths).take_while(fits).count()
    }

    /// Writes a padded cell on a row's first line, which has `inline` columns.
    fn cell(&mut self, index: usize, inline: usize, cell: &str, style: Style) {
        let padding = self.widths[index].saturating_sub(cell.width());
        let (before, after) = match self.columns[index].1 {
            ColumnKind::Number => (padding, GAP),
            _ => (0, padding + GAP),
        };
        self.pad(before);
        self.paint(cell, style);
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
        self.paint(cell, style);
        width_left.saturating_sub(needed)
    }

    fn paint(&mut self, cell: &str, style: Style) {
        let style = if self.coloured { style } else { Style::new() };
        let _ = write!(self.text, "{style}{cell}{style:#}");
    }

    fn pad(&mut self, spaces: usize) {
        self.text.extend(std::iter::repeat_n(' ', spaces));
    }
}

impl ColumnKind {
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
            (Self::Number | Self::Word | Self::Value, _) => Style::new(),
        };
        (cell, style)
    }
}
