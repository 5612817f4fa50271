//! One entry of a tape.

use std::ops::Range;

use super::kind::Kind;

/// An object or an array that is inside this many others is only JSON text. Readers of Arrow and
/// Parquet stop at 64 levels, and count a list or a map as two.
pub(crate) const MAX_DEPTH: usize = 20;

/// A value. Its members or elements follow it on the tape.
#[derive(Clone, Copy)]
pub(super) struct Token {
    pub(super) kind: Kind,
    /// False if the value is known to have no escape.
    pub(super) may_have_escapes: bool,
    /// The member's name, with its positions counted back from `start`. They stay right when a
    /// [template](super::template) moves the value.
    name_before_start: MemberName,
    /// Where the value's JSON is in the text.
    pub(super) start: u32,
    pub(super) end: u32,
    /// The index of the first token after the value's members or elements.
    pub(super) next: u32,
    /// A date's days or a timestamp's microseconds since the epoch.
    pub(super) since_epoch: i64,
}

/// Where a member's name is in the text, without its quotes.
#[derive(Clone, Copy, Default)]
pub(super) struct MemberName {
    pub(super) start: u32,
    pub(super) end: u32,
    pub(super) has_escapes: bool,
}

impl Token {
    /// A value that starts at `start`, and whose kind and end are not known yet.
    #[inline(always)]
    pub(super) fn open(name: MemberName, start: usize) -> Self {
        let start = start as u32;
        Self {
            kind: Kind::Json,
            may_have_escapes: true,
            name_before_start: name.counted_back_from(start),
            start,
            end: 0,
            next: 0,
            since_epoch: 0,
        }
    }

    #[inline(always)]
    pub(super) fn name(&self) -> MemberName {
        self.name_before_start.counted_back_from(self.start)
    }

    #[inline(always)]
    pub(super) fn set_span(&mut self, span: Range<usize>) {
        (self.start, self.end) = (span.start as u32, span.end as u32);
    }

    #[inline(always)]
    pub(super) fn span(&self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

impl MemberName {
    /// `quoted` includes the quotes.
    #[inline(always)]
    pub(super) fn new(quoted: Range<usize>, has_escapes: bool) -> Self {
        Self {
            start: quoted.start as u32 + 1,
            end: (quoted.end as u32).wrapping_sub(1),
            has_escapes,
        }
    }

    #[inline(always)]
    fn counted_back_from(self, at: u32) -> Self {
        Self { start: at.wrapping_sub(self.start), end: at.wrapping_sub(self.end), ..self }
    }

    /// The name as a JSON string.
    pub(super) fn json(self, text: &[u8]) -> &[u8] {
        &text[self.start as usize - 1..self.end as usize + 1]
    }
}
