//! Writes one row of tab-separated or CSV output, cell by cell.

use kseek::search::escape;

use crate::text::{TimestampWriter, write_number};

/// A null cell in tab-separated output.
pub(super) const NULL: &str = r"\N";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Dialect {
    Tabs,
    Csv,
}

/// Each method appends one escaped cell. `None` is written as `\N` between tabs, and as an empty
/// cell in CSV.
pub(crate) struct Row<'a> {
    out: &'a mut Vec<u8>,
    dialect: Dialect,
    /// Where the row begins in `out`.
    start: usize,
    /// True until the first cell is started.
    is_empty: bool,
}

impl Dialect {
    pub(crate) fn row(self, out: &mut Vec<u8>) -> Row<'_> {
        Row { start: out.len(), out, dialect: self, is_empty: true }
    }
}

impl<'a> Row<'a> {
    /// Starts a tab-separated row.
    pub(crate) fn new(out: &'a mut Vec<u8>) -> Self {
        Dialect::Tabs.row(out)
    }

    #[inline]
    pub(crate) fn text(&mut self, text: &str) {
        self.bytes(Some(text.as_bytes()));
    }

    #[inline]
    pub(crate) fn bytes(&mut self, bytes: Option<&[u8]>) {
        match self.dialect {
            Dialect::Tabs => self.or_null(bytes, escape::text),
            Dialect::Csv => self.or_null(bytes, escape::csv),
        }
    }

    #[inline]
    pub(crate) fn number<N: itoa::Integer>(&mut self, number: Option<N>) {
        self.or_null(number, write_number);
    }

    #[inline]
    pub(crate) fn time(&mut self, time_ms: Option<i64>, timestamps: &mut TimestampWriter) {
        self.or_null(time_ms, |out, time_ms| timestamps.write(out, time_ms));
    }

    /// Starts a cell for the caller to fill with escaped text.
    #[inline]
    pub(crate) fn cell(&mut self) -> &mut Vec<u8> {
        if !std::mem::take(&mut self.is_empty) {
            self.out.push(if self.dialect == Dialect::Tabs { b'\t' } else { b',' });
        }
        self.out
    }

    pub(crate) fn end(self) {
        // A row with a single null cell would be a blank line, which CSV readers skip.
        if self.dialect == Dialect::Csv && self.out.len() == self.start {
            self.out.extend(br#""""#);
        }
        self.out.push(b'\n');
    }

    #[inline]
    fn or_null<T>(&mut self, value: Option<T>, write: impl FnOnce(&mut Vec<u8>, T)) {
        match (value, self.dialect) {
            (Some(value), _) => write(self.cell(), value),
            (None, Dialect::Tabs) => self.cell().extend(NULL.as_bytes()),
            (None, Dialect::Csv) => _ = self.cell(),
        }
    }
}
