//! One line of tab-separated cells.

use super::calendar::Calendar;
use super::escape;

pub(super) const NULL: &str = r"\N";

pub(crate) struct Row<'a> {
    out: &'a mut Vec<u8>,
    is_empty: bool,
}

impl<'a> Row<'a> {
    pub(crate) fn new(out: &'a mut Vec<u8>) -> Self {
        Self { out, is_empty: true }
    }

    #[inline]
    pub(crate) fn text(&mut self, text: &str) {
        self.bytes(Some(text.as_bytes()));
    }

    #[inline]
    pub(crate) fn bytes(&mut self, bytes: Option<&[u8]>) {
        self.or_null(bytes, escape::text);
    }

    #[inline]
    pub(crate) fn number<N: itoa::Integer>(&mut self, number: Option<N>) {
        self.or_null(number, escape::number);
    }

    #[inline]
    pub(crate) fn time(&mut self, time_ms: Option<i64>, calendar: &mut Calendar) {
        self.or_null(time_ms, |out, time_ms| calendar.write(out, time_ms));
    }

    /// Starts a cell for the caller to fill with escaped text.
    #[inline]
    pub(crate) fn cell(&mut self) -> &mut Vec<u8> {
        if !std::mem::take(&mut self.is_empty) {
            self.out.push(b'\t');
        }
        self.out
    }

    pub(crate) fn end(self) {
        self.out.push(b'\n');
    }

    #[inline]
    fn or_null<T>(&mut self, value: Option<T>, write: impl FnOnce(&mut Vec<u8>, T)) {
        match value {
            Some(value) => write(self.cell(), value),
            None => self.cell().extend(NULL.as_bytes()),
        }
    }
}
