//! Finds the whole words in what a literal or a regular expression matches.
//!
//! An *outline* is a string that stands for the text around one kind of match. It has the letters
//! that are known, a [`SEPARATOR`] for whatever is known to end a word, a [`BOUNDARY`] for an
//! assertion such as `\b`, and [`UNKNOWN`] for any other text, which may be empty. A word of an
//! outline is whole if its two ends are known. `"id":\s*42\b` has the outlines `? id 42|?` and
//! `? id ? 42|?`, both of which have the whole words `id` and `42`.

use regex_syntax::hir::{Class, Hir, HirKind, Look, Repetition};

use super::term::ASCII_LOOKALIKES;
use super::tokenizer::{Kind, Word, fold, kind, words};

const SEPARATOR: char = ' ';
const BOUNDARY: char = '|';
const UNKNOWN: char = '?';

/// A part of a pattern that would give more outlines than this counts as unknown.
const MAX_OUTLINES: usize = 1024;

/// A longer outline is not copied for a repetition, since nested repetitions would double it again
/// and again.
const MAX_REPEATED_BYTES: usize = 64;

/// A class of more characters than this counts as unknown.
const MAX_CLASS_CHARACTERS: usize = 256;

/// Each match of a pattern fits at least one of its outlines.
pub(super) struct Outlines {
    outlines: Vec<String>,
    /// Whether one of the [`ASCII_LOOKALIKES`] may match in place of an outline's letter.
    pub(super) allows_lookalikes: bool,
}

impl Outlines {
    /// The outline of a whole text.
    pub(super) fn of_text(text: &[u8]) -> Self {
        Self::between(SEPARATOR, vec![literal(text, SEPARATOR)], false)
    }

    /// The outline of a text that has these bytes anywhere.
    pub(super) fn of_substring(bytes: &[u8]) -> Self {
        Self::between(UNKNOWN, vec![literal(bytes, UNKNOWN)], false)
    }

    pub(super) fn of_regex(regex: &Hir) -> Self {
        let mut allows_lookalikes = false;
        let outlines = outline(regex, &mut allows_lookalikes);
        Self::between(UNKNOWN, outlines, allows_lookalikes)
    }

    fn between(edge: char, inner: Vec<String>, allows_lookalikes: bool) -> Self {
        let outlines = inner.iter().map(|inner| format!("{edge}{inner}{edge}")).collect();
        Self { outlines, allows_lookalikes }
    }

    /// For each outline, the words whose terms a text that fits it has.
    pub(super) fn whole_words(&self) -> impl Iterator<Item = impl Iterator<Item = Word<'_>>> {
        let outlines = self.outlines.iter();
        outlines.map(|outline| words(outline.as_bytes()).filter(|word| is_whole(word, outline)))
    }
}

fn is_whole(word: &Word<'_>, outline: &str) -> bool {
    // The marks before a word would continue one that began before them.
    let before = outline[..word.start].chars().rfind(|&it| kind(it) != Kind::Mark);
    let after = outline[word.range().end..].chars().next();
    let is_end = |neighbour| match neighbour {
        Some(UNKNOWN) | None => false,
        // A regular expression has its own idea of a letter. But where it finds a boundary, a run
        // of ASCII letters and digits certainly ends, and every such run has a term.
        Some(BOUNDARY) => word.text.is_ascii(),
        Some(_) => true,
    };
    word.is_cjk || (is_end(before) && is_end(after))
}

/// The parser limits how deep a regular expression nests, and so how deep this recurses.
fn outline(regex: &Hir, allows_lookalikes: &mut bool) -> Vec<String> {
    let one = |character| vec![String::from(character)];
    match regex.kind() {
        HirKind::Empty => vec![String::new()],
        HirKind::Literal(bytes) => vec![literal(&bytes.0, UNKNOWN)],
        HirKind::Class(members) => one(class(members, allows_lookalikes).unwrap_or(UNKNOWN)),
        HirKind::Look(look) => one(assertion(*look)),
        HirKind::Capture(capture) => outline(&capture.sub, allows_lookalikes),
        HirKind::Repetition(Repetition { min, max, sub, .. }) => {
            let once = outline(sub, allows_lookalikes);
            // Only the first and the last of several repetitions are kept. They may be the same.
            let mut all = match max {
                Some(..=1) => once,
                _ if once.iter().any(|it| it.len() > MAX_REPEATED_BYTES) => {
                    concatenate(once, &one(UNKNOWN))
                }
                _ => concatenate(concatenate(once.clone(), &one(UNKNOWN)), &once),
            };
            all.extend((*min == 0).then(String::new));
            simplify(all)
        }
        HirKind::Concat(parts) => parts.iter().fold(vec![String::new()], |all, part| {
            concatenate(all, &outline(part, allows_lookalikes))
        }),
        HirKind::Alternation(choices) => {
            simplify(choices.iter().flat_map(|it| outline(it, allows_lookalikes)).collect())
        }
    }
}

/// `invalid` stands for bytes that are not UTF-8, which within a text may be a part of a letter.
fn literal(bytes: &[u8], invalid: char) -> String {
    let chunks = bytes.utf8_chunks().flat_map(|chunk| {
        let valid = chunk.valid().chars();
        let valid = valid.map(|it| if kind(it) == Kind::Separator { SEPARATOR } else { it });
        valid.chain(chunk.invalid().first().map(|_| invalid))
    });
    chunks.collect()
}

/// What a class stands for, if its members are all separators, or all one letter in some case.
fn class(class: &Class, allows_lookalikes: &mut bool) -> Option<char> {
    let class = match class {
        Class::Unicode(class) => class,
        Class::Bytes(class) => &class.to_unicode_class()?,
    };
    let mut members = class.iter().flat_map(|range| range.start()..=range.end());
    let first = members.next()?;
    let is_separator = kind(first) == Kind::Separator;
    for (index, other) in members.enumerate() {
        let is_alike = kind(other) == kind(first) && (is_separator || fold(other).eq(fold(first)));
        if !is_alike || index == MAX_CLASS_CHARACTERS {
            return None;
        }
        if !is_separator && first.is_ascii() && !other.is_ascii() {
            if !ASCII_LOOKALIKES.contains(&other) {
                return None;
            }
            *allows_lookalikes = true;
        }
    }
    Some(if is_separator { SEPARATOR } else { first })
}

fn assertion(look: Look) -> char {
    match look {
        Look::Start | Look::End => SEPARATOR,
        Look::StartLF | Look::EndLF | Look::StartCRLF | Look::EndCRLF => SEPARATOR,
        Look::WordAsciiNegate | Look::WordUnicodeNegate => UNKNOWN,
        // Next to an ASCII letter or digit, each of the others either asserts that there is none on
        // the other side, or never holds.
        _ => BOUNDARY,
    }
}

fn concatenate(mut starts: Vec<String>, ends: &[String]) -> Vec<String> {
    match ends {
        [end] => starts.iter_mut().for_each(|start| start.push_str(end)),
        _ if starts.len() * ends.len() > MAX_OUTLINES => {
            starts.iter_mut().for_each(|start| start.push(UNKNOWN));
        }
        _ => {
            let pairs = starts.iter().flat_map(|start| ends.iter().map(|end| start.clone() + end));
            return pairs.collect();
        }
    }
    starts
}

fn simplify(mut outlines: Vec<String>) -> Vec<String> {
    // An outline that is only unknown text fits all that the others do.
    let says_nothing = |it: &String| !it.is_empty() && it.chars().all(|it| it == UNKNOWN);
    if outlines.len() > MAX_OUTLINES || outlines.iter().any(says_nothing) {
        return vec![UNKNOWN.into()];
    }
    outlines.sort_unstable();
    outlines.dedup();
    outlines
}
