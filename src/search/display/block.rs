//! A record's block: lines of text, in which each piece has a role.

use std::fmt;
use std::ops::Range;

use crate::decode::{self, Side};

/// A record as lines of text. [`BlockLayout`](super::BlockLayout) makes one.
///
/// The first line is the title, with the record's place and time. `Display` writes the lines without
/// colour, each after its [margin](Line::margin).
#[derive(Clone, Debug)]
pub struct Block {
    text: String,
    spans: Vec<SpanEntry>,
    lines: Vec<LineEntry>,
    /// The record's partition and offset.
    pub(super) place: (i32, i64),
    pub(super) errors: Vec<(Side, decode::Error)>,
}

#[derive(Clone, Debug)]
struct SpanEntry {
    /// A range of the block's text.
    text: Range<usize>,
    role: Role,
    is_match: bool,
}

#[derive(Clone, Debug)]
struct LineEntry {
    /// A range of the block's spans.
    spans: Range<usize>,
    change: Option<Change>,
}

/// One line of a [`Block`].
#[derive(Clone, Copy, Debug)]
pub struct Line<'a> {
    /// The whole block's text.
    text: &'a str,
    spans: &'a [SpanEntry],
    change: Option<Change>,
    is_title: bool,
}

/// A piece of a [`Line`] that is shown in one style.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span<'a> {
    text: &'a str,
    role: Role,
    is_match: bool,
}

/// What the text of a [`Span`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Role {
    /// Indentation, or a value that is not JSON.
    Plain,
    /// A word of the layout's own, such as `offset` or `key:`.
    Label,
    /// The topic's name.
    Topic,
    /// The partition or the offset.
    Place,
    /// The record's time, or a window's.
    Time,
    /// The record's key.
    Key,
    /// A header's name.
    Header,
    /// The name of a JSON object's member.
    Name,
    /// A JSON string.
    String,
    /// A JSON number, `true` or `false`.
    Scalar,
    /// JSON's brackets, colons and commas.
    Punctuation,
    /// A null key or header, or JSON's `null`.
    Null,
    /// A null value.
    Tombstone,
    /// Why the key or the value does not decode.
    Error,
}

/// How a line differs between two versions of a key. See [`Block::changes_since`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Change {
    /// Only the later version has the line.
    Added,
    /// Only the earlier version has the line.
    Removed,
}

impl Block {
    /// The title, and then the other lines.
    pub fn lines(&self) -> impl ExactSizeIterator<Item = Line<'_>> {
        self.lines.iter().enumerate().map(|(index, line)| Line {
            text: &self.text,
            spans: &self.spans[line.spans.clone()],
            change: line.change,
            is_title: index == 0,
        })
    }

    /// Why the key or the value did not decode. The block shows it as stored, with this reason.
    pub fn errors(&self) -> impl Iterator<Item = (Side, &decode::Error)> {
        self.errors.iter().map(|(side, error)| (*side, error))
    }

    /// A block with no lines.
    pub(super) fn new(place: (i32, i64)) -> Self {
        Self {
            text: String::new(),
            spans: Vec::new(),
            lines: Vec::new(),
            place,
            errors: Vec::new(),
        }
    }

    /// Starts a line that is indented by this many levels.
    pub(super) fn start_line(&mut self, levels: usize) {
        self.lines.push(LineEntry { spans: self.spans.len()..self.spans.len(), change: None });
        for _ in 0..levels {
            self.push("  ", Role::Plain);
        }
    }

    /// Appends a line of another block.
    pub(super) fn copy_line(&mut self, line: Line<'_>, change: Option<Change>) {
        self.lines.push(LineEntry { spans: self.spans.len()..self.spans.len(), change });
        for span in line.spans() {
            self.push_marked(span.text, span.role, span.is_match);
        }
    }

    /// Appends text, which must be escaped already, to the last line.
    pub(super) fn push(&mut self, text: &str, role: Role) {
        self.push_marked(text, role, false);
    }

    pub(super) fn push_marked(&mut self, text: &str, role: Role, is_match: bool) {
        let line = self.lines.last_mut().expect("a line has been started");
        let start = self.text.len();
        self.text.push_str(text);
        match self.spans[line.spans.start..].last_mut() {
            Some(last) if (last.role, last.is_match) == (role, is_match) => {
                last.text.end = self.text.len();
            }
            _ => {
                self.spans.push(SpanEntry { text: start..self.text.len(), role, is_match });
                line.spans.end += 1;
            }
        }
    }
}

impl fmt::Display for Block {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.lines().try_for_each(|line| writeln!(f, "{}{}", line.margin(), line.text()))
    }
}

impl<'a> Line<'a> {
    /// What goes before the line: nothing for the title, `+ ` or `- ` for a [change](Self::change),
    /// and otherwise two spaces. A record's contents can therefore forge neither a title nor a change.
    pub fn margin(self) -> &'static str {
        match self.change {
            Some(Change::Added) => "+ ",
            Some(Change::Removed) => "- ",
            None if self.is_title => "",
            None => "  ",
        }
    }

    /// The text of all the spans, with no margin and no line break.
    pub fn text(self) -> &'a str {
        match self.spans.first().zip(self.spans.last()) {
            Some((first, last)) => &self.text[first.text.start..last.text.end],
            None => "",
        }
    }

    /// The pieces of the text, in order.
    pub fn spans(self) -> impl DoubleEndedIterator<Item = Span<'a>> {
        self.spans.iter().map(move |span| Span {
            text: &self.text[span.text.clone()],
            role: span.role,
            is_match: span.is_match,
        })
    }

    /// `None` if both versions have the line, or if no versions were compared.
    pub fn change(self) -> Option<Change> {
        self.change
    }
}

impl<'a> Span<'a> {
    /// The text, in which control characters other than the tab are escaped.
    pub fn text(self) -> &'a str {
        self.text
    }

    /// What the text is.
    pub fn role(self) -> Role {
        self.role
    }

    /// Whether the layout's [highlighter](super::BlockLayout::highlight) matched the text.
    pub fn is_match(self) -> bool {
        self.is_match
    }
}
