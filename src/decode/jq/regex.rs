//! Regular expressions as jq reads them: Oniguruma's Perl syntax, over Unicode.

use std::cell::RefCell;
use std::rc::Rc;

use fancy_regex::{Captures, Regex, RegexBuilder};

use super::value::{Failure, Outcome, Value};

/// How many compiled expressions a thread keeps.
const MAX_CACHED: usize = 64;

/// With look-around, each place at which no match starts counts as one step back.
const MAX_BACKTRACKS: usize = 32_000_000;

/// Rust reads the POSIX classes as ASCII.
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

struct Cached {
    pattern: String,
    flags: String,
    /// Whether it is for text that ends in a line break.
    is_for_lines: bool,
    regex: Rc<Regex>,
}

/// Whether the text has a match.
pub(super) fn test(text: &Value, pattern: &Value, flags: &Value) -> Outcome {
    let (text, flags) = (text.try_str()?, flag_letters(flags)?);
    let regex = cached(pattern.try_str()?, flags, text.ends_with('\n'))?;
    regex.is_match(text).map(Value::from).map_err(Failure::str)
}

/// An array of the objects that `match` gives.
pub(super) fn matches(text: &Value, pattern: &Value, flags: &Value) -> Outcome {
    let (text, flags) = (text.try_str()?, flag_letters(flags)?);
    let regex = cached(pattern.try_str()?, flags, text.ends_with('\n'))?;
    let most = if flags.contains('g') { usize::MAX } else { 1 };
    let mut offsets = Offsets { text, byte: 0, character: 0 };
    let all = regex.captures_iter(text).take(most);
    all.map(|captures| Ok(describe(&regex, &captures.map_err(Failure::str)?, &mut offsets)))
        .collect()
}

/// `sub`: `replace` gives the replacements for an object of a match's named groups.
pub(super) fn substitute<E: From<Failure>>(
    text: &Value,
    pattern: &Value,
    flags: &Value,
    replace: impl Fn(Value) -> Result<Vec<Value>, E>,
) -> Result<Vec<Value>, E> {
    let (text, flags) = (text.try_str()?, flag_letters(flags)?);
    let regex = cached(pattern.try_str()?, flags, text.ends_with('\n'))?;
    let most = if flags.contains('g') { usize::MAX } else { 1 };
    // There is one result for each output of `replace`.
    let mut results: Vec<Value> = Vec::new();
    let mut end = 0;
    for captures in regex.captures_iter(text).take(most) {
        let captures = captures.map_err(Failure::str)?;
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
pub(super) fn split(text: &Value, pattern: &Value, flags: &Value) -> Outcome {
    let (text, flags) = (text.try_str()?, flag_letters(flags)?);
    let regex = cached(pattern.try_str()?, flags, text.ends_with('\n'))?;
    regex.split(text).map(|part| part.map(Value::from).map_err(Failure::str)).collect()
}

fn flag_letters(flags: &Value) -> Outcome<&str> {
    if matches!(flags, Value::Null) { Ok("") } else { flags.try_str() }
}

/// Turns offsets in bytes into offsets in characters, counting from the last one.
struct Offsets<'a> {
    text: &'a str,
    byte: usize,
    character: usize,
}

impl Offsets<'_> {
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

fn describe(regex: &Regex, captures: &Captures<'_, str>, offsets: &mut Offsets<'_>) -> Value {
    let mut place = |group: usize, name: &str, last: Value| {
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
    let groups = names.map(|(group, name)| place(group, "name", name.into())).collect();
    place(0, "captures", groups)
}

fn cached(pattern: &str, flags: &str, is_for_lines: bool) -> Outcome<Rc<Regex>> {
    thread_local!(static CACHE: RefCell<Vec<Cached>> = const { RefCell::new(Vec::new()) });
    CACHE.with_borrow_mut(|cache| {
        let is_same = |known: &&Cached| {
            known.pattern == pattern && known.flags == flags && known.is_for_lines == is_for_lines
        };
        if let Some(known) = cache.iter().find(is_same) {
            return Ok(known.regex.clone());
        }
        let regex = Rc::new(compile(pattern, flags, is_for_lines).map_err(Failure::str)?);
        // Patterns that come from records then take turns in the last place.
        cache.truncate(MAX_CACHED - 1);
        let (pattern, flags) = (pattern.into(), flags.into());
        cache.push(Cached { pattern, flags, is_for_lines, regex: regex.clone() });
        Ok(regex)
    })
}

pub(super) fn compile(pattern: &str, flags: &str, is_for_lines: bool) -> Result<Regex, String> {
    let mut builder = RegexBuilder::new(&translate(pattern, is_for_lines));
    builder.oniguruma_mode(true).backtrack_limit(MAX_BACKTRACKS);
    for flag in flags.chars() {
        match flag {
            'i' => _ = builder.case_insensitive(true),
            'x' => _ = builder.ignore_whitespace(true),
            'p' => _ = builder.dot_matches_new_line(true),
            'm' => _ = builder.multi_line(true),
            'n' => _ = builder.find_not_empty(true),
            // `s` asks that `^` and `$` ignore inner line breaks, as they do anyway.
            'g' | 's' => {}
            _ => return Err(format!("{flag} is no flag of a regex")),
        }
    }
    builder.build().map_err(|error| format!("invalid regex: {error}"))
}

/// Respells what Rust would read otherwise than Perl does.
///
/// Perl's `$` also matches before a final line break. That takes the slower engine, so it is spelt
/// out only for text that has one.
fn translate(mut rest: &str, is_for_lines: bool) -> String {
    let mut translated = String::new();
    let mut is_in_class = false;
    while let Some(first) = rest.chars().next() {
        let mut length = first.len_utf8();
        let mut respelt = None;
        match first {
            '\\' => length += rest[1..].chars().next().map_or(0, char::len_utf8),
            '[' if is_in_class && rest.starts_with("[:") && rest.contains(":]") => {
                length = rest.find(":]").unwrap_or(0) + ":]".len();
                let class = POSIX_CLASSES.iter().find(|(name, _)| *name == &rest[..length]);
                respelt = class.map(|(_, unicode)| *unicode);
            }
            // Rust has nested classes, and operators on them.
            '[' if is_in_class => respelt = Some(r"\["),
            '&' if is_in_class => respelt = Some(r"\&"),
            '~' if is_in_class => respelt = Some(r"\~"),
            '[' => {
                is_in_class = true;
                // A bracket that comes first is a member.
                let start = ["[^]", "[]"].into_iter().find(|start| rest.starts_with(start));
                length = start.map_or(1, str::len);
            }
            ']' => is_in_class = false,
            '$' if is_for_lines && !is_in_class => respelt = Some(r"(?:$|(?=\n\z))"),
            _ => {}
        }
        translated.push_str(respelt.unwrap_or(&rest[..length]));
        rest = &rest[length..];
    }
    translated
}
