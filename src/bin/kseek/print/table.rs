//! Tab-separated lines, laid out for a terminal.

use std::fmt::Write;
use std::io;

use anstyle::{AnsiColor, Style};
use terminal_size::terminal_size_of;
use unicode_width::UnicodeWidthStr;

use super::row::NULL;

/// A row that a table draws as a break between stretches. No record's row is empty.
pub(super) const BREAK: &str = "";

const GAP: usize = 2;

const INDENT: usize = 4;

/// Text may wrap, if it can start with this much room left on the line.
const LEAST_ROOM: usize = 16;

/// For a terminal that does not tell its size.
const ASSUMED_WIDTH: usize = 200;

/// Backslashes in data are doubled, so no value can look like this.
const TOMBSTONE: &str = r"\N (tombstone)";

#[derive(Clone, Copy)]
pub(crate) struct Column(pub(crate) &'static str, pub(crate) ColumnKind);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ColumnKind {
    /// Sets its row apart.
    Mark,
    Topic,
    Number,
    Time,
    Word,
    Key,
    Value,
    Headers,
    /// Names itself, is missing from most rows and is never on the first line.
    Error,
}

/// Rows come a few at a time, so columns start as wide as the first need, and only ever grow.
pub(super) struct TerminalTable {
    columns: Vec<Column>,
    widths: Vec<usize>,
    screen_width: usize,
    coloured: bool,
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

    pub(super) fn lay_out(&mut self, rows: &str) -> &str {
        for row in rows.lines() {
            for ((cell, Column(_, kind)), width) in
                row.split('\t').zip(&self.columns).zip(&mut self.widths)
            {
                *width = kind.dress(cell).0.width().max(*width);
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
            let mut room = 0;
            for (index, cell) in row.split('\t').enumerate() {
                let (cell, style) = self.columns[index].1.dress(cell);
                if index < inline {
                    self.cell(index, inline, cell, style);
                } else {
                    room = self.overflow(index, room, cell, style);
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
            let (is_first, room) = (start == 0, self.screen_width.saturating_sub(start));
            start += width + GAP;
            match kind {
                ColumnKind::Error => false,
                ColumnKind::Value | ColumnKind::Headers => room >= width.min(LEAST_ROOM),
                _ => room >= width || is_first,
            }
        };
        self.columns.iter().zip(&self.widths).take_while(fits).count()
    }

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

    /// Writes a cell that the first line has no room for, after its heading. Gives the room left.
    fn overflow(&mut self, index: usize, mut room: usize, cell: &str, style: Style) -> usize {
        let Column(heading, kind) = self.columns[index];
        if kind == ColumnKind::Headers && cell.is_empty() {
            return room;
        }
        let needed = GAP + heading.len() + 1 + cell.width();
        if needed > room {
            self.text.push('\n');
            self.pad(INDENT - GAP);
            room = self.screen_width.saturating_sub(INDENT - GAP);
        }
        self.pad(GAP);
        if !heading.is_empty() {
            self.paint(heading, Style::new().dimmed());
            self.pad(1);
        }
        self.paint(cell, style);
        room.saturating_sub(needed)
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
    fn dress(self, cell: &str) -> (&str, Style) {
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
