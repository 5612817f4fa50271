//! Adds the values of JSON text to a tape, as the parser validates it.

use fearless_simd::Level;

use super::kind::Kind;
use super::token::{MAX_DEPTH, MemberName, Token};
use crate::decode::json::Name;
use crate::decode::json::parser::{Listener, parse, unescaped, value_start};
use crate::decode::json::tokens::NotJson;
use crate::decode::memory::MemoryTracker;
use crate::limits::KIB;

/// The tokens of a shorter text are not counted towards the memory limit.
const MIN_COUNTED_BYTES: usize = 16 * KIB;

/// Where a JSON text lies within a tape.
#[derive(Clone, Copy, Default)]
pub(super) struct Placement {
    /// Where it starts in the tape's text, which it ends.
    pub(super) start: usize,
    /// The number of objects and arrays around it, which is at most [`MAX_DEPTH`].
    pub(super) depth: usize,
    pub(super) name: MemberName,
}

struct Tokenizer<'a> {
    json: &'a [u8],
    placement: Placement,
    tokens: &'a mut Vec<Token>,
    /// The index of the token that is open at each depth.
    open: &'a mut [u32; MAX_DEPTH + 1],
}

/// Appends the tokens of the JSON that ends `text`. If the memory limit is exceeded, the tracker
/// remembers that, and the result is an error.
#[inline]
pub(super) fn tokenize(
    text: &[u8],
    placement: Placement,
    tokens: &mut Vec<Token>,
    tracker: &MemoryTracker<'_>,
) -> Result<(), NotJson> {
    let json = &text[placement.start..];
    if json.len() >= MIN_COUNTED_BYTES {
        let most_tokens = memchr::memchr3_iter(b',', b'[', b'{', json).count();
        tracker.add(most_tokens * size_of::<Token>()).map_err(|_| NotJson)?;
    }
    let first = tokens.len();
    let mut tokenizer = Tokenizer { json, placement, tokens, open: &mut [0; MAX_DEPTH + 1] };
    tokenizer.open(0, placement.name, value_start(json));
    if parse(Level::new(), json, tokenizer)?.is_unusual {
        mark_half_pairs(text, tokens, first);
    }
    Ok(())
}

impl Tokenizer<'_> {
    #[inline(always)]
    fn open(&mut self, depth: usize, name: MemberName, at: usize) {
        if let Some(open) = self.open.get_mut(self.placement.depth + depth) {
            *open = self.tokens.len() as u32;
            self.tokens.push(Token::open(name, self.placement.start + at));
        }
    }
}

impl<'a> Listener<'a> for Tokenizer<'a> {
    #[inline(always)]
    fn member(&mut self, depth: usize, name: Name<'a>, at: usize) {
        let start = self.placement.start;
        self.open(
            depth,
            MemberName::new(start + name.start..start + name.end, name.has_escapes),
            at,
        );
    }

    #[inline(always)]
    fn element(&mut self, depth: usize, _: bool, at: usize) {
        self.open(depth, MemberName::default(), at);
    }

    #[inline(always)]
    fn end(&mut self, depth: usize, at: usize) {
        let depth = self.placement.depth + depth;
        let Some(&index) = self.open.get(depth) else { return };
        let next = self.tokens.len() as u32;
        let token = &mut self.tokens[index as usize];
        let kind = Kind::of_json(&self.json[token.start as usize - self.placement.start..at]);
        let is_too_deep = depth == MAX_DEPTH && matches!(kind, Kind::Object | Kind::Array);
        token.kind = if is_too_deep { Kind::Json } else { kind };
        token.end = (self.placement.start + at) as u32;
        token.next = next;
    }
}

/// Half a surrogate pair has no UTF-8. So a string that has one, or an object with such a name,
/// can only be kept as JSON.
#[cold]
fn mark_half_pairs(text: &[u8], tokens: &mut [Token], first: usize) {
    for index in first..tokens.len() {
        let token = tokens[index];
        let mut has_half_pair =
            token.kind == Kind::String && unescaped(&text[token.span()]).is_none();
        let mut member = index + 1;
        while token.kind == Kind::Object && member < token.next as usize {
            has_half_pair |= unescaped(tokens[member].name().json(text)).is_none();
            member = tokens[member].next as usize;
        }
        if has_half_pair {
            tokens[index].kind = Kind::Json;
        }
    }
}
