//! Lists the keys that a line of a key file may stand for, by undoing what editors and spreadsheets
//! do.
//!
//! Padding, empty cells, quotes and decomposed accents are safe to undo: the line `"007" ,` also
//! stands for `007`. Other changes are only guesses: `1,001` may be the number 1001, or a row of
//! two cells.

use std::borrow::Cow;

use unicode_normalization::{UnicodeNormalization, is_nfc};

const SEPARATORS: [u8; 3] = *b",;\t";

/// Pairs of an opening and a closing mark. `="…"` and a leading `'` keep a spreadsheet from
/// treating a cell as a number or a formula.
const QUOTES: [(&str, &str); 6] =
    [("=\"", "\""), ("\"", "\""), ("'", "'"), ("“", "”"), ("‘", "’"), ("'", "")];

/// How many digits of a number a spreadsheet keeps.
const SPREADSHEET_DIGITS: usize = 15;

/// A key that a line may stand for. `guess` is `None` if it is safe to assume that it does.
pub(super) struct Spelling<'a> {
    pub(super) text: Cow<'a, [u8]>,
    pub(super) guess: Option<Guess>,
}

/// How a spelling that is only a guess was derived. Its records are never part of the answer.
#[derive(Clone, Copy)]
pub(super) enum Guess {
    /// It is the number without its thousands separators, or without a fraction of zero.
    Number,
    /// It is what a JSON string holds.
    Unquoted,
    /// It is one cell of a row.
    Cell,
}

/// Returns the other spellings of `text`, each cleaner than the last, and then the guesses. A clean
/// key has none.
///
/// `is_json` says that keys are typed as JSON, in which quotes have a meaning.
pub(super) fn others(mut text: &[u8], is_json: bool) -> Vec<Spelling<'_>> {
    let mut all = Vec::new();
    for step in [trim, trim_empty_cells] {
        if step(text).len() < text.len() {
            text = step(text);
            all.push(Spelling { text: text.into(), guess: None });
        }
    }
    let mut key = Cow::Borrowed(text);
    if let Some(inner) = unquote(text) {
        // The quotes may belong to the key, so removing them is only a guess.
        if is_json && serde_json::from_slice::<String>(text).is_ok() {
            all.push(Spelling { text: inner, guess: Some(Guess::Unquoted) });
            return all;
        }
        key = inner;
        all.push(Spelling { text: key.clone(), guess: None });
        if trim(&key).len() < key.len() {
            key = trim(&key).to_vec().into();
            all.push(Spelling { text: key.clone(), guess: None });
        }
    }
    let Ok(key) = str::from_utf8(&key) else { return all };
    let mut add =
        |text: String, guess| all.push(Spelling { text: text.into_bytes().into(), guess });
    if !key.is_ascii() && !is_nfc(key) {
        add(key.nfc().collect(), None);
    }
    // pandas turns a column of integers into floats if one of its cells is empty.
    let whole = [".0", ".00"].into_iter().find_map(|zero| key.strip_suffix(zero));
    if let Some(whole) = whole.filter(|it| is_digits(it.strip_prefix('-').unwrap_or(it))) {
        add(whole.into(), None);
    } else if let Some(digits) = formatted_integer(key) {
        add(digits, Some(Guess::Number));
    }
    all
}

/// The cleanest spelling that is not a guess.
pub(super) fn cleaned(text: &[u8]) -> Cow<'_, [u8]> {
    let last = others(text, false).into_iter().rfind(|it| it.guess.is_none());
    last.map_or(text.into(), |it| it.text)
}

/// Whether a line may be a row of several cells.
pub(super) fn is_row(line: &[u8]) -> bool {
    let [a, b, c] = SEPARATORS;
    if memchr::memchr3(a, b, c, line).is_none() {
        return false;
    }
    let line = trim_empty_cells(line);
    let is_json = matches!(line, [b'{', .., b'}'] | [b'[', .., b']']);
    !is_json && line.iter().any(|byte| SEPARATORS.contains(byte))
}

pub(super) fn cells(row: &[u8]) -> impl Iterator<Item = Spelling<'_>> {
    let cells = row.split(|byte| SEPARATORS.contains(byte)).map(cleaned);
    cells.filter(|text| !text.is_empty()).map(|text| Spelling { text, guess: Some(Guess::Cell) })
}

/// Whether the key is a long number as spreadsheets and scripts show it, such as `1.23457E+18`.
pub(super) fn is_scientific(key: &[u8]) -> bool {
    let parts = str::from_utf8(key).ok().and_then(|key| key.split_once(['e', 'E']));
    let Some((mantissa, exponent)) = parts else { return false };
    match (mantissa.split_once(['.', ',']), exponent.strip_prefix('+')) {
        (Some((whole, fraction)), unsigned) => {
            [whole, fraction, unsigned.unwrap_or(exponent)].into_iter().all(is_digits)
        }
        (None, Some(exponent)) => is_digits(mantissa) && is_digits(exponent),
        // Text such as `12e4` is more likely to be hexadecimal.
        (None, None) => false,
    }
}

/// The digits of a long number that a spreadsheet would have replaced by zeros.
pub(super) fn digits_at_risk(key: &[u8]) -> Option<&[u8]> {
    let is_long = key.len() > SPREADSHEET_DIGITS && key.iter().all(u8::is_ascii_digit);
    (is_long && key[0] != b'0').then(|| &key[SPREADSHEET_DIGITS..])
}

/// Removes white space, byte order marks and the other invisible characters of pasted text from
/// both ends.
pub(super) fn trim(bytes: &[u8]) -> &[u8] {
    if bytes.first().is_some_and(u8::is_ascii_graphic)
        && bytes.last().is_some_and(u8::is_ascii_graphic)
    {
        return bytes;
    }
    let is_padding = |c: char| {
        c.is_whitespace()
            || matches!(c, '\u{feff}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}')
    };
    match str::from_utf8(bytes) {
        Ok(text) => text.trim_matches(is_padding).as_bytes(),
        Err(_) => bytes.trim_ascii(),
    }
}

/// Removes separators from both ends. A sheet with one filled column is saved with the separators
/// of its empty columns.
fn trim_empty_cells(mut line: &[u8]) -> &[u8] {
    loop {
        line = match trim(line) {
            [first, rest @ ..] if SEPARATORS.contains(first) => rest,
            [rest @ .., last] if SEPARATORS.contains(last) => rest,
            trimmed => return trimmed,
        };
    }
}

/// Removes one pair of `QUOTES`. Returns `None` if there is none around the whole text.
fn unquote(text: &[u8]) -> Option<Cow<'_, [u8]>> {
    if text.first().is_none_or(u8::is_ascii_alphanumeric) {
        return None;
    }
    let (inner, close) = QUOTES.into_iter().find_map(|(open, close)| {
        Some((text.strip_prefix(open.as_bytes())?.strip_suffix(close.as_bytes())?, close))
    })?;
    match str::from_utf8(inner) {
        Ok(inner) if close == "\"" && inner.contains('"') => {
            // CSV doubles a quote inside a cell. A quote that is not doubled would end the first of
            // several cells.
            let is_one_cell = !inner.split("\"\"").any(|part| part.contains('"'));
            is_one_cell.then(|| inner.replace("\"\"", "\"").into_bytes().into())
        }
        _ => Some(inner.into()),
    }
}

/// The digits of an integer that is written as `1,001`, `1.001,00`, `1 001` or `1001,0`.
fn formatted_integer(key: &str) -> Option<String> {
    const MARKS: [char; 7] = [',', '.', ' ', '\'', '’', '\u{a0}', '\u{202f}'];
    if !key.ends_with(|c: char| c.is_ascii_digit()) {
        return None;
    }
    let unsigned = key.strip_prefix('-').unwrap_or(key);
    let mark = unsigned.chars().find(|c| !c.is_ascii_digit()).filter(|c| MARKS.contains(c))?;
    let is_grouped = |number: &str| {
        let mut groups = number.split(mark);
        groups.next().is_some_and(|first| first.len() <= 3 && is_digits(first))
            && groups.all(|group| group.len() == 3 && is_digits(group))
    };
    let whole = match unsigned.rsplit_once(['.', ',']) {
        _ if is_grouped(unsigned) => unsigned,
        Some((whole, fraction)) if fraction.bytes().all(|digit| digit == b'0') => whole,
        _ => return None,
    };
    let sign = &key[..key.len() - unsigned.len()];
    (is_digits(whole) || is_grouped(whole)).then(|| format!("{sign}{}", whole.replace(mark, "")))
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}
