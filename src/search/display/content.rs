//! Writes one key, value or header into a block: on one line, as lines of text, or as indented JSON.
//!
//! The writer goes character by character, since a match may begin or end anywhere.

use std::ops::Range;

use super::block::{Block, Role};
use crate::decode::json::escapes;
use crate::search::escape;

/// JSON that is nested deeper than this stays on one line. Otherwise the indentation would grow as
/// the square of the document's length.
const MAX_LEVELS: usize = 24;

pub(super) struct ContentWriter<'a> {
    block: &'a mut Block,
    bytes: &'a [u8],
    /// How many of `bytes` have been written.
    position: usize,
    /// The ranges of `bytes` to mark as matches, in order. Those that have been passed are dropped.
    matches: &'a [Range<usize>],
    /// A buffer for one character's escape.
    escaped: Vec<u8>,
}

impl<'a> ContentWriter<'a> {
    pub(super) fn new(block: &'a mut Block, bytes: &'a [u8], matches: &'a [Range<usize>]) -> Self {
        Self { block, bytes, position: 0, matches, escaped: Vec::new() }
    }

    /// Writes any bytes as a column shows them.
    pub(super) fn one_line(mut self, role: Role) {
        while !self.rest().is_empty() {
            self.character(role, escape::text);
        }
    }

    /// Writes text with its line breaks and tabs, starting on a new line.
    pub(super) fn lines(mut self) {
        self.block.start_line(1);
        while let Some(byte) = self.rest().first() {
            match byte {
                b'\n' => self.line_break(1, 1),
                b'\t' => self.replace(1, "\t", Role::Plain),
                _ => self.character(Role::Plain, escape::text),
            }
        }
    }

    /// Writes valid JSON with an item on each line. Numbers keep their digits and members their order.
    pub(super) fn json(mut self) {
        if self.bytes.starts_with("\u{feff}".as_bytes()) {
            self.position = '\u{feff}'.len_utf8();
        }
        let mut depth = 0;
        let mut previous = b' ';
        while let Some(&byte) = self.rest().first() {
            if byte.is_ascii_whitespace() {
                self.position += 1;
                continue;
            }
            let is_first = matches!(previous, b'{' | b'[');
            let is_closing = matches!(byte, b'}' | b']');
            // An empty object or array has no line break between its brackets.
            let starts_line = previous == b',' || is_first != is_closing;
            let outer_depth = depth - usize::from(is_closing);
            if starts_line && depth <= MAX_LEVELS {
                self.block.start_line(outer_depth);
            } else if previous == b':' {
                self.block.push(" ", Role::Plain);
            }
            depth = outer_depth + usize::from(matches!(byte, b'{' | b'['));
            match byte {
                b'"' => self.json_string(depth.min(MAX_LEVELS) + 1),
                b'{' | b'[' | b'}' | b']' | b',' | b':' => self.json_word(1, Role::Punctuation),
                _ => {
                    let is_end = |byte: &u8| matches!(byte, b',' | b'}' | b']' | ..=b' ');
                    let length = self.rest().iter().skip(1).take_while(|it| !is_end(it)).count();
                    self.json_word(
                        1 + length,
                        if byte == b'n' { Role::Null } else { Role::Scalar },
                    );
                }
            }
            previous = byte;
        }
    }

    fn json_word(&mut self, length: usize, role: Role) {
        for _ in 0..length {
            self.character(role, escape::text);
        }
    }

    /// Writes a string with only the escapes that it needs. Its lines after the first are indented by
    /// `levels`. A member's name stays on one line.
    fn json_string(&mut self, levels: usize) {
        let mut is_escaped = false;
        let is_inside = |byte: &&u8| {
            let is_inside = is_escaped || **byte != b'"';
            is_escaped = !is_escaped && **byte == b'\\';
            is_inside
        };
        let end = self.position + 1 + self.rest()[1..].iter().take_while(is_inside).count();
        let is_name = self.bytes[end + 1..].trim_ascii_start().starts_with(b":");
        let role = if is_name { Role::Name } else { Role::String };

        self.replace(1, "\"", role);
        while self.position < end {
            match escapes::character(self.rest()) {
                Some(('\n', length)) if !is_name => self.line_break(length, levels),
                Some(('\t', length)) if !is_name => self.replace(length, "\t", role),
                Some((character, length)) => {
                    let mut buffer = [0; 4];
                    let bytes = character.encode_utf8(&mut buffer).as_bytes();
                    self.replace_escaped(length, bytes, role, json_contents);
                }
                // This escape is half a surrogate pair, which stands for no character.
                None if self.rest()[0] == b'\\' => self.replace(1, "\\", role),
                None => self.character(role, json_contents),
            }
        }
        self.replace(1, "\"", role);
    }

    /// Writes the next character, or the next byte if that is not UTF-8.
    fn character(&mut self, role: Role, escape: fn(&mut Vec<u8>, &[u8])) {
        let rest = self.rest();
        if let byte @ (b' '..=b'[' | b']'..=b'~') = rest[0] {
            return self.replace(1, char::from(byte).encode_utf8(&mut [0]), role);
        }
        let chunk = rest[..rest.len().min(4)].utf8_chunks().next();
        let length = chunk.and_then(|it| it.valid().chars().next()).map_or(1, char::len_utf8);
        self.replace_escaped(length, &rest[..length], role, escape);
    }

    fn replace_escaped(
        &mut self,
        length: usize,
        character: &[u8],
        role: Role,
        escape: fn(&mut Vec<u8>, &[u8]),
    ) {
        let mut escaped = std::mem::take(&mut self.escaped);
        escaped.clear();
        escape(&mut escaped, character);
        self.replace(length, &String::from_utf8_lossy(&escaped), role);
        self.escaped = escaped;
    }

    /// Writes `shown` for the next `length` bytes.
    fn replace(&mut self, length: usize, shown: &str, role: Role) {
        while self.matches.first().is_some_and(|first| first.end <= self.position) {
            self.matches = &self.matches[1..];
        }
        self.position += length;
        let is_match = self.matches.first().is_some_and(|first| first.start < self.position);
        self.block.push_marked(shown, role, is_match);
    }

    /// Starts a new line for the next `length` bytes.
    fn line_break(&mut self, length: usize, levels: usize) {
        self.position += length;
        self.block.start_line(levels);
    }

    fn rest(&self) -> &'a [u8] {
        &self.bytes[self.position..]
    }
}

/// Appends a character as it is written between the quotes of a JSON string.
fn json_contents(out: &mut Vec<u8>, character: &[u8]) {
    escape::json_contents(out, String::from_utf8_lossy(character).as_bytes());
}
