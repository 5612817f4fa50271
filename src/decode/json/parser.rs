//! Validates a JSON document in one pass, and tells a [`Listener`] where its items lie.
//!
//! Most bytes of a document are in strings. Vector instructions, which are chosen at run time, find
//! the quotes of 64 bytes at once, and the next few strings are then measured from that one result.
//! The parser does not recurse, and its functions are inlined, so that its state stays in registers
//! and all of it is compiled for the chosen instructions.

use std::hint::cold_path;
use std::mem::take;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, i8x64, u8x64};

use super::tokens::{NotJson, escape_length, number_end, skip_space, without_bom, word_length};

const WINDOW_BYTES: usize = 64;

/// Receives the positions of a document's items. `depth` is the number of objects and arrays around
/// the item. It may be called before an error is found.
pub(in crate::decode) trait Listener<'a> {
    /// A member's value starts at `at`.
    fn member(&mut self, depth: usize, name: Name<'a>, at: usize);

    /// An element starts at `at`.
    fn element(&mut self, depth: usize, is_first: bool, at: usize);

    /// A valid value ends at `at`. This is also called for the whole document.
    fn end(&mut self, depth: usize, at: usize);
}

/// The listener with which a document is only validated.
pub(super) struct Ignore;

impl Listener<'_> for Ignore {
    #[inline(always)]
    fn member(&mut self, _: usize, _: Name<'_>, _: usize) {}

    #[inline(always)]
    fn element(&mut self, _: usize, _: bool, _: usize) {}

    #[inline(always)]
    fn end(&mut self, _: usize, _: usize) {}
}

/// The name of an object's member, as it is written.
#[derive(Clone, Copy)]
pub(in crate::decode) struct Name<'a> {
    document: &'a [u8],
    /// The position of the opening quote.
    pub(in crate::decode) start: usize,
    /// The position after the closing quote.
    pub(in crate::decode) end: usize,
    pub(in crate::decode) has_escapes: bool,
}

/// What a pass has learnt about a valid document as a whole.
pub(in crate::decode) struct Valid {
    /// Whether the document has the escape of a surrogate, or may nest more than 128 levels deep.
    /// Code that builds values from such a document may fail.
    pub(in crate::decode) is_unusual: bool,
}

/// Where a document's value starts, after any byte order mark and white space.
#[inline(always)]
pub(in crate::decode) fn value_start(document: &[u8]) -> usize {
    skip_space(document, document.len() - without_bom(document).len())
}

/// Parses a whole document. `level` is the set of vector instructions to use.
#[inline]
pub(in crate::decode) fn parse<'a>(
    level: Level,
    document: &'a [u8],
    listener: impl Listener<'a>,
) -> Result<Valid, NotJson> {
    match parse_value(level, document, value_start(document), listener) {
        Some((end, valid)) if skip_space(document, end) == document.len() => Ok(valid),
        _ => Err(NotJson),
    }
}

/// Parses the value that starts at `at`, and returns the position after it.
#[inline(never)]
pub(super) fn parse_value<'a>(
    level: Level,
    document: &'a [u8],
    at: usize,
    listener: impl Listener<'a>,
) -> Option<(usize, Valid)> {
    dispatch!(level, simd => {
        let mut parser = Parser::new(simd, document);
        Some((parser.value(at, listener)?, Valid { is_unusual: parser.is_unusual }))
    })
}

/// Unless it says otherwise, each method takes the position `at` where something starts, and
/// returns the position after it, or `None` if it is malformed.
pub(super) struct Parser<'a, S> {
    simd: S,
    document: &'a [u8],
    /// The position of the 64 bytes that were last loaded.
    window: usize,
    /// A bit for each of those bytes, the first lowest. It is set for a quote, a backslash, a
    /// control character, and any byte that is not ASCII.
    stops: u64,
    /// Whether the rest of the document is known to be UTF-8.
    is_utf8: bool,
    /// See [`Valid`].
    pub(super) is_unusual: bool,
    /// Whether some string so far has had an escape.
    pub(super) has_escapes: bool,
}

impl<'a, S: Simd> Parser<'a, S> {
    #[inline(always)]
    pub(super) fn new(simd: S, document: &'a [u8]) -> Self {
        Self {
            simd,
            document,
            window: 0,
            stops: 0,
            is_utf8: false,
            is_unusual: false,
            has_escapes: false,
        }
    }

    #[inline(always)]
    fn value(&mut self, mut at: usize, mut listener: impl Listener<'a>) -> Option<usize> {
        let mut open = OpenBrackets::default();
        'value: loop {
            let first = self.byte(at);
            if matches!(first, b'{' | b'[') {
                at = skip_space(self.document, at + 1);
                if self.byte(at) != closing(first == b'{') {
                    self.is_unusual |= open.depth >= OpenBrackets::INLINE;
                    open.push(first == b'{');
                    if first == b'{' {
                        at = self.name(at, open.depth, &mut listener)?;
                    } else {
                        listener.element(open.depth, true, at);
                    }
                    continue;
                }
                at += 1;
            } else {
                at = self.scalar(at, first)?;
            }

            while open.depth > 0 {
                listener.end(open.depth, at);
                if let Some(next) = self.punctuation(at, b',') {
                    at = next;
                    if open.is_object() {
                        at = self.name(at, open.depth, &mut listener)?;
                    } else {
                        listener.element(open.depth, false, at);
                    }
                    continue 'value;
                }
                at = skip_space(self.document, at);
                if self.byte(at) != closing(open.is_object()) {
                    return None;
                }
                open.pop();
                at += 1;
            }
            listener.end(0, at);
            return Some(at);
        }
    }

    /// Scans a string, a number or a word, whose first byte is `first`.
    #[inline(always)]
    pub(super) fn scalar(&mut self, at: usize, first: u8) -> Option<usize> {
        if first == b'"' {
            Some(self.string(at)?.0)
        } else if first.is_ascii_digit() {
            number_end(self.document, at)
        } else if first == b'-' && self.byte(at + 1) != b'I' {
            number_end(self.document, at + 1)
        } else {
            Some(at + word_length(&self.document[at..])?)
        }
    }

    /// Scans a member up to its value.
    #[inline(always)]
    fn name(&mut self, at: usize, depth: usize, listener: &mut impl Listener<'a>) -> Option<usize> {
        if self.byte(at) != b'"' {
            return None;
        }
        let (end, has_escapes) = self.string(at)?;
        let value = self.punctuation(end, b':')?;
        listener.member(
            depth,
            Name { document: self.document, start: at, end, has_escapes },
            value,
        );
        Some(value)
    }

    /// Scans a string from its opening quote, and also returns whether it has escapes.
    #[inline(always)]
    fn string(&mut self, mut at: usize) -> Option<(usize, bool)> {
        let mut has_escapes = false;
        at += 1;
        loop {
            at = self.next_stop(at)?;
            let stop = self.byte(at);
            if stop == b'"' {
                return Some((at + 1, has_escapes));
            }
            cold_path();
            let rest = &self.document[at..];
            if stop == b'\\' {
                (has_escapes, self.has_escapes) = (true, true);
                self.is_unusual |= matches!(rest, [_, b'u', b'd' | b'D', b'8'..=b'f', ..]);
                at += escape_length(rest)?;
            } else if stop.is_ascii() || self.is_utf8 {
                return None;
            } else {
                // What comes before this byte has been checked.
                simdutf8::basic::from_utf8(rest).ok()?;
                self.is_utf8 = true;
                self.stops = 0;
            }
        }
    }

    /// The position of the first of the [`stops`](Self::stops) from `at` on.
    #[inline(always)]
    fn next_stop(&mut self, mut at: usize) -> Option<usize> {
        let skipped = at - self.window;
        if skipped < WINDOW_BYTES && self.stops >> skipped != 0 {
            return Some(at + (self.stops >> skipped).trailing_zeros() as usize);
        }
        while at < self.document.len() {
            self.load(at);
            if self.stops != 0 {
                return Some(at + self.stops.trailing_zeros() as usize);
            }
            at += WINDOW_BYTES;
        }
        None
    }

    /// Moves the window to `at`, which must be inside the document.
    // Without optimisation this takes kilobytes of stack, and some listeners recurse.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn load(&mut self, at: usize) {
        // Near the end, the last 64 bytes are loaded, and those before `at` are shifted out.
        let start = at.min(self.document.len().saturating_sub(WINDOW_BYTES));
        let bytes = match self.document[start..].first_chunk::<WINDOW_BYTES>() {
            Some(bytes) => u8x64::from_slice(self.simd, bytes),
            None => u8x64::from_slice(self.simd, &padded(self.document)),
        };
        let unprintable = if self.is_utf8 {
            bytes.simd_lt(b' ')
        } else {
            // As signed numbers, the bytes that are not ASCII are negative.
            bytes.bitcast::<i8x64<S>>().simd_lt(b' ' as i8)
        };
        let stops = bytes.simd_eq(b'"') | bytes.simd_eq(b'\\') | unprintable;
        self.window = at;
        self.stops = stops.to_bitmask() >> (at - start);
    }

    /// Skips this comma or colon, and any white space around it.
    #[inline(always)]
    fn punctuation(&self, mut at: usize, punctuation: u8) -> Option<usize> {
        if self.byte(at) != punctuation {
            at = skip_space(self.document, at);
            if self.byte(at) != punctuation {
                return None;
            }
        }
        Some(skip_space(self.document, at + 1))
    }

    /// The byte at `at`. Past the end this is zero, which is valid nowhere in JSON.
    #[inline(always)]
    fn byte(&self, at: usize) -> u8 {
        self.document.get(at).copied().unwrap_or(0)
    }
}

#[inline(always)]
fn closing(is_object: bool) -> u8 {
    if is_object { b'}' } else { b']' }
}

/// A document that is shorter than a window, followed by spaces.
#[inline(never)]
fn padded(document: &[u8]) -> [u8; WINDOW_BYTES] {
    let mut window = [b' '; WINDOW_BYTES];
    window[..document.len()].copy_from_slice(document);
    window
}

/// A stack with a bit for each open object or array, which is set for an object.
#[derive(Default)]
struct OpenBrackets {
    depth: usize,
    /// The innermost levels, the last in the lowest bit.
    inner: u64,
    /// The earlier values of `inner`, one for each time that it was full.
    outer: Vec<u64>,
}

impl OpenBrackets {
    const INLINE: usize = u64::BITS as usize;

    #[inline(always)]
    fn push(&mut self, is_object: bool) {
        if self.is_full() {
            cold_path();
            // With the vector moved out, nothing takes the address of `self`, which can then stay
            // in registers.
            let mut outer = take(&mut self.outer);
            outer.push(self.inner);
            self.outer = outer;
        }
        self.inner = self.inner << 1 | u64::from(is_object);
        self.depth += 1;
    }

    #[inline(always)]
    fn pop(&mut self) {
        self.depth -= 1;
        self.inner >>= 1;
        if self.is_full() {
            cold_path();
            self.inner = self.outer.pop().unwrap_or_default();
        }
    }

    #[inline(always)]
    fn is_full(&self) -> bool {
        self.depth >= Self::INLINE && self.depth.is_multiple_of(Self::INLINE)
    }

    #[inline(always)]
    fn is_object(&self) -> bool {
        self.inner & 1 != 0
    }
}

impl<'a> Name<'a> {
    /// The name with its quotes and escapes.
    #[inline(always)]
    pub(in crate::decode) fn json(self) -> &'a [u8] {
        &self.document[self.start..self.end]
    }

    /// What lies between the quotes.
    #[inline(always)]
    pub(super) fn contents(self) -> &'a [u8] {
        &self.document[self.start + 1..self.end - 1]
    }

    /// Whether this name equals `name` once it is unescaped.
    #[inline]
    pub(in crate::decode) fn is(self, name: &str) -> bool {
        if self.has_escapes {
            unescaped(self.json()).is_some_and(|text| text == name)
        } else {
            self.contents() == name.as_bytes()
        }
    }
}

/// The text of a valid JSON string, or `None` if it has half a surrogate pair.
#[cold]
pub(in crate::decode) fn unescaped(json: &[u8]) -> Option<String> {
    serde_json::from_slice(json).ok()
}
