//! jq's regex built-ins. jq uses Oniguruma's Perl syntax over Unicode, which is translated here for
//! `fancy_regex`.

use std::cell::RefCell;
use std::rc::Rc;

use fancy_regex::{Captures, Regex, RegexBuilder};

use super::value::{JqError, JqResult, Value};

/// How many compiled regexes each thread keeps.
const MAX_CACHED: usize = 64;

/// The limit on backtracking. It is high because, for a pattern with look-around, `fancy_regex`
/// counts a step for every position in the text at which no match starts.
const MAX_BACKTRACKS: usize = 32_000_000;

/// Unicode equivalents of the POSIX classes, which Rust's regex crates restrict to ASCII.
const POSIX_CLASSES: [(&str, &str); 10] = [
    ("[:alpha:]", r"\p{Alphabetic}"),
    ("[:alnum:]", r"\p{Alphabetic}\d"),
    ("[:upper:]", r"\p{Uppercase}"),
    ("[:lower:]", r"\p{Lowercase}"),
    ("[:digit:]", r"\d"),
    ("[:space:]", r"\s"),
    ("[:word:]", r"\w"),
    ("[:punct:]", r"\p{P}[:punct:]"),
    ("[:graph:]", r"[^\s\p{Cc}\p{Cn}]"),
    ("[:print:]", r"[^\p{Cc}\p{Cn}]"),
];

struct CachedRegex {
    pattern: String,
    flags: String,
    /// Whether the regex is compiled for text that ends in a line break. See [`translate`].
    has_final_newline: bool,
    regex: Rc<Regex>,
}

/// `test`: whether the text has a match.
pub(super) fn test(text: &Value, pattern: &Value, flags: &Value) -> JqResult {
    let text = text.try_str()?;
    let flags = flag_letters(flags)?;
    let regex = cached(pattern.try_str()?, flags, text.ends_with('\n'))?;
    regex.is_match(text).map(Value::from).map_err(JqError::str)
}

/// `match`: an array with an object for each match, or for the first match without the flag `g`.
pub(super) fn matches(text: &Value, pattern: &Value, flags: &Value) -> JqResult {
    let text = text.try_str()?;
    let flags = flag_letters(flags)?;
    let regex = cached(pattern.try_str()?, flags, text.ends_with('\n'))?;
    let max_matches = if flags.contains('g') { usize::MAX } else { 1 };
    let mut offsets = CharOffsets { text, byte: 0, character: 0 };
    let all = regex.captures_iter(text).take(max_matches);
    all.map(|captures| Ok(match_object(&regex, &captures.map_err(JqError::str)?, &mut offsets)))
        .collect()
}

/// `sub` and `gsub`. `replace` gets an object of a match's named groups, and returns the
/// replacements for that match.
pub(super) fn substitute<E: From<JqError>>(
    text: &Value,
    pattern: &Value,
    flags: &Value,
    replace: impl Fn(Value) -> Result<Vec<Value>, E>,
) -> Result<Vec<Value>, E> {
    let text = text.try_str()?;
    let flags = flag_letters(flags)?;
    let regex = cached(pattern.try_str()?, flags, text.ends_with('\n'))?;
    let max_matches = if flags.contains('g') { usize::MAX } else { 1 };
    // `replace` may give several replacements for a match. Result number `n` uses the `n`th
    // replacement of each match.
    let mut results: Vec<Value> = Vec::new();
    // The byte offset at which the previous match ended.
    let mut end = 0;
    for captures in regex.captures_iter(text).take(max_matches) {
        let captures = captures.map_err(JqError::str)?;
        let Some(whole) = captures.get(0) else { continue };
        let names = regex.capture_names().flatten();
        let groups = names.map(|name| (name, captures.name(name).map(|it| it.as_str()).into()));
        let replacements = replace(Value::from_members(groups))?;
        results.resize(results.len().max(replacements.len()), Value::Null);
        for (result, replacement) in results.iter_mut().zip(replacements) {
            let piece = (Value::from(&text[end..whole.start().max(end)]) + replacement)?;
            *result = (std::mem::take(result) + piece)?;
        }
        end = whole.end();
    }
    if results.is_empty() {
        return Ok(vec![text.into()]);
    }
    results.into_iter().map(|result| Ok((result + text[end..].into())?)).collect()
}

/// `split` with flags: the text between the matches.
pub(super) fn split(text: &Value, pattern: &Value, flags: &Value) -> JqResult {
    let text = text.try_str()?;
    let flags = flag_letters(flags)?;
    let regex = cached(pattern.try_str()?, flags, text.ends_with('\n'))?;
    regex.split(text).map(|part| part.map(Value::from).map_err(JqError::str)).collect()
}

fn flag_letters(flags: &Value) -> JqResult<&str> {
    if matches!(flags, Value::Null) { Ok("") } else { flags.try_str() }
}

/// Converts byte offsets to character offsets, by counting from the previous offset that it
/// converted.
struct CharOffsets<'a> {
    text: &'a str,
    byte: usize,
    character: usize,
}

impl CharOffsets<'_> {
    fn of(&mut self, byte: usize) -> usize {
        if byte >= self.byte {
            self.character += self.text[self.byte..byte].chars().count();
        } else {
            self.character -= self.text[byte..self.byte].chars().count();
        }
        self.byte = byte;
        self.character
    }
}

/// The object that jq's `match` outputs for one match.
fn match_object(
    regex: &Regex,
    captures: &Captures<'_, str>,
    offsets: &mut CharOffsets<'_>,
) -> Value {
    // A group's object and the whole match's differ only in their last member, `name: last`.
    let mut group_object = |group: usize, name: &str, last: Value| {
        let found = captures.get(group);
        let text = found.map(|it| it.as_str());
        Value::from_members([
            ("offset", found.map_or(Value::from(-1_i64), |it| offsets.of(it.start()).into())),
            ("length", text.map_or(0, |it| it.chars().count()).into()),
            ("string", text.into()),
            (name, last),
        ])
    };
    let names = regex.capture_names().enumerate().skip(1);
    let groups = names.map(|(group, name)| group_object(group, "name", name.into())).collect();
    group_object(0, "captures", groups)
}

fn cached(pattern: &str, flags: &str, has_final_newline: bool) -> JqResult<Rc<Regex>> {
    thread_local!(static CACHE: RefCell<Vec<CachedRegex>> = const { RefCell::new(Vec::new()) });
    CACHE.with_borrow_mut(|cache| {
        let is_same = |entry: &&CachedRegex| {
            entry.pattern == pattern
                && entry.flags == flags
                && entry.has_final_newline == has_final_newline
        };
        if let Some(entry) = cache.iter().find(is_same) {
            return Ok(entry.regex.clone());
        }
        let regex = Rc::new(compile(pattern, flags, has_final_newline).map_err(JqError::str)?);
        // Once the cache is full only its last entry is replaced, so that patterns which come from
        // records do not evict the rest.
        cache.truncate(MAX_CACHED - 1);
        let pattern = pattern.into();
        let flags = flags.into();
        cache.push(CachedRegex { pattern, flags, has_final_newline, regex: regex.clone() });
        Ok(regex)
    })
}

pub(super) fn compile(
    pattern: &str,
    flags: &str,
    has_final_newline: bool,
) -> Result<Regex, String> {
    let mut builder = RegexBuilder::new(&translate(pattern, has_final_newline));
    builder.oniguruma_mode(true).backtrack_limit(MAX_BACKTRACKS);
    for flag in flags.chars() {
        match flag {
            'i' => _ = builder.case_insensitive(true),
            'x' => _ = builder.ignore_whitespace(true),
            'p' => _ = builder.dot_matches_new_line(true),
            'm' => _ = builder.multi_line(true),
            'n' => _ = builder.find_not_empty(true),
            // The callers handle `g`. `s` makes `^` and `$` ignore inner line breaks, which is the
            // default.
            'g' | 's' => {}
            _ => return Err(format!("{flag} is no flag of a regex")),
        }
    }
    builder.build().map_err(|error| format!("invalid regex: {error}"))
}

/// Rewrites the parts of a pattern that Rust's regex crates would read differently from Perl.
///
/// Perl's `$` also matches before a final line break. Imitating that needs the slower backtracking
/// engine, so it is done only if `has_final_newline` says that the text has one.
fn translate(mut rest: &str, has_final_newline: bool) -> String {
    let mut translated = String::new();
    let mut is_in_class = false;
    while let Some(first) = rest.chars().next() {
        let mut length = first.len_utf8();
        let mut replacement = None;
        match first {
            '\\' => length += rest[1..].chars().next().map_or(0, char::len_utf8),
            '[' if is_in_class && rest.starts_with("[:") && rest.contains(":]") => {
                length = rest.find(":]").unwrap_or(0) + ":]".len();
                let class = POSIX_CLASSES.iter().find(|(name, _)| *name == &rest[..length]);
                replacement = class.map(|(_, unicode)| *unicode);
            }
            // Rust has nested classes and set operators, so these characters need escapes.
            '[' if is_in_class => replacement = Some(r"\["),
            '&' if is_in_class => replacement = Some(r"\&"),
            '~' if is_in_class => replacement = Some(r"\~"),
            '[' => {
                is_in_class = true;
                // A `]` that comes first in a class is a member of the class.
                let start = ["[^]", "[]"].into_iter().find(|start| rest.starts_with(start));
                length = start.map_or(1, str::len);
            }
            ']' => is_in_class = false,
            '$' if has_final_newline && !is_in_class => replacement = Some(r"(?:$|(?=\n\z))"),
            _ => {}
        }
        translated.push_str(replacement.unwrap_or(&rest[..length]));
        rest = &rest[length..];
    }
    translated
}
