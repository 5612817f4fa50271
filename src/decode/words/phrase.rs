//! Finds consecutive words in a text.
//!
//! Splitting every text into words would be slow. So a few of the words, the *anchors*, are first
//! searched for in the bytes, in all of their spellings. That rules out most batches and records.

use std::cmp::Reverse;
use std::iter;
use std::ops::Range;

use regex::bytes::Regex;
use regex_syntax::hir::{ClassUnicode, ClassUnicodeRange};
use thread_local::ThreadLocal;

use super::tokenizer::{Word, words};
use crate::decode::error::{Error, ErrorKind, Result};
use crate::decode::json::escapes::SoughtCharacters;
use crate::decode::search::SearchPattern;

const MAX_ANCHORS: usize = 4;

pub(crate) struct Phrase {
    /// This is never empty.
    words: Vec<SoughtWord>,
    /// The one that is likely to be rarest comes first.
    anchors: Vec<Anchor>,
    /// The characters of all the anchors' spellings.
    characters: SoughtCharacters,
}

struct SoughtWord {
    folded: String,
    is_cjk: bool,
    /// Whether this CJK character must come just after the one before, as it was typed.
    is_joined: bool,
}

/// Finds one word, or one run of CJK characters, in every spelling and perhaps in a few more.
struct Anchor {
    regex: Regex,
    /// Threads that share a regex contend for its cache, so each thread gets a clone.
    clones: ThreadLocal<Regex>,
    is_cjk: bool,
}

impl Phrase {
    pub(crate) fn new(text: &str) -> Result<Self> {
        let words = Vec::from_iter(words(text.as_bytes()).map(|word| SoughtWord {
            folded: word.folded().collect(),
            is_cjk: word.is_cjk,
            is_joined: word.joined_to.is_some(),
        }));
        if words.is_empty() {
            let reason = format!("{text:?} has no word, which is a run of letters and digits");
            return Err(Error::new(ErrorKind::Syntax, reason));
        }
        let mut runs = Vec::from_iter(words.chunk_by(|_, next| next.is_joined).map(|run| {
            (String::from_iter(run.iter().map(|word| word.folded.as_str())), run[0].is_cjk)
        }));
        runs.sort_by_key(|(folded, _)| Reverse(rarity(folded)));
        runs.truncate(MAX_ANCHORS);

        let mut characters = String::new();
        let mut anchors = Vec::new();
        for (folded, is_cjk) in runs {
            let regex = Regex::new(&pattern(&folded, &mut characters))
                .map_err(|_| Error::new(ErrorKind::Syntax, "a word is too long to search for"))?;
            anchors.push(Anchor { regex, clones: ThreadLocal::new(), is_cjk });
        }
        Ok(Self { words, anchors, characters: SoughtCharacters::of(characters.as_bytes()) })
    }

    /// Where the phrase is in the text, from left to right and with no overlap.
    pub(crate) fn find_iter(&self, text: &[u8]) -> impl Iterator<Item = Range<usize>> {
        let mut words = words(text);
        iter::from_fn(move || {
            loop {
                let first = words.find(|word| self.words[0].matches(word))?;
                let mut after = words.clone();
                let last = self.words[1..]
                    .iter()
                    .try_fold(first, |_, sought| after.next().filter(|word| sought.matches(word)));
                if let Some(last) = last {
                    words = after;
                    return Some(first.start..last.range().end);
                }
            }
        })
    }
}

impl SearchPattern for Phrase {
    const IS_FOR_DECODED_TEXT: bool = true;

    fn is_in(&self, text: &[u8]) -> bool {
        self.anchors.iter().all(|anchor| anchor.may_be_word_of(text))
            && self.find_iter(text).next().is_some()
    }

    /// An escape may stand for a character of a word, or for a separator as in `\n10086`.
    fn may_be_escaped_in(&self, text: &[u8]) -> bool {
        memchr::memchr(b'\\', text).is_some() && !self.is_absent_from(text)
    }

    fn is_absent_from(&self, bytes: &[u8]) -> bool {
        self.anchors.iter().any(|anchor| !anchor.regex().is_match(bytes))
            && !self.characters.are_escaped_in(bytes)
    }
}

impl SoughtWord {
    fn matches(&self, word: &Word<'_>) -> bool {
        let is_equal = if word.text.is_ascii() {
            word.text.eq_ignore_ascii_case(&self.folded)
        } else {
            word.folded().eq(self.folded.chars())
        };
        is_equal && (!self.is_joined || word.joined_to.is_some())
    }
}

impl Anchor {
    fn regex(&self) -> &Regex {
        self.clones.get_or(|| self.regex.clone())
    }

    /// Whether the anchor occurs other than next to an ASCII letter or digit, which would make it a
    /// part of a longer word.
    fn may_be_word_of(&self, text: &[u8]) -> bool {
        self.regex().find_iter(text).any(|found| {
            let neighbours = [text[..found.start()].last(), text.get(found.end())];
            self.is_cjk || !neighbours.into_iter().flatten().any(u8::is_ascii_alphanumeric)
        })
    }
}

/// A guess of how few records have a word, by which words can be sorted. Ids are long, and have
/// digits.
pub(super) fn rarity(word: &str) -> usize {
    word.len() + 2 * word.bytes().filter(u8::is_ascii_digit).count()
}

/// A regular expression for the spellings of a folded word. Their characters are appended to
/// `characters`.
fn pattern(folded: &str, characters: &mut String) -> String {
    let mut pattern = String::new();
    for run in Vec::from_iter(folded.chars()).chunk_by(|a, b| [*a, *b] == ['s'; 2]) {
        let mut class = spellings(run[0]);
        let mut repetition = String::new();
        // Any two of several `s` may be written as one `ß`.
        if run.len() > 1 {
            class.push_str("ßẞ");
            repetition = format!("{{{},{}}}", run.len().div_ceil(2), run.len());
        }
        pattern += &format!("[{class}]{repetition}");
        characters.push_str(&class);
    }
    pattern
}

/// The characters that fold to this one.
pub(super) fn spellings(folded: char) -> String {
    let turkish = ['İ', 'ı'].into_iter().filter(|_| folded == 'i');
    // The upper case is added in case the standard library has a newer version of Unicode.
    let upper = Some(folded.to_uppercase()).filter(|upper| upper.len() == 1).into_iter().flatten();
    let known = iter::once(folded).chain(upper).chain(turkish);
    let mut class = ClassUnicode::new(known.map(|it| ClassUnicodeRange::new(it, it)));
    class.case_fold_simple();
    class.iter().flat_map(|range| range.start()..=range.end()).collect()
}
