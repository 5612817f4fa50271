//! Builds a `KeyList` from typed keys and a file, adding the other spellings of each line.
//!
//! A typed key is one that the caller gave directly. A line's other spellings are the line without
//! its padding, quotes and the like, and guesses such as the cells of a CSV row. A key's name is
//! the form in which a query compares it: the stored bytes, or a canonical form if keys are
//! compared decoded.

use super::column;
use super::file::{KeyFile, lines};
use super::list::{AmbiguousLine, KeyList, KeyRole, LineSpelling};
use super::set::{Key, KeySet};
use super::spelling::{self, Guess, Spelling};
use crate::decode::Side;
use crate::search::decoding::Decoding;
use crate::search::encoding::Encoding;
use crate::search::error::{Error, Result};

const MAX_LINES: usize = 5_000_000;

/// A line with separators may be a CSV row, so its cells are looked up too, up to this many in all.
const MAX_CELLS: usize = 100_000;

/// A spreadsheet turns all digits after the fifteenth into zeros. If a file has at least this many
/// such digits, and all are zeros, a spreadsheet is assumed to have done so.
const LOST_DIGITS: usize = 3;

impl KeyList {
    /// Reads keys that are written as `decoding` shows them. A key in `typed` is taken exactly. A
    /// line of the file also stands for its spellings without padding, quotes and the like.
    ///
    /// # Errors
    ///
    /// If a key is not of the encoding's form, or the file has no keys, too many, or no such
    /// column.
    pub(crate) fn new(
        typed: &[impl AsRef<[u8]>],
        file: Option<KeyFile>,
        decoding: &Decoding,
    ) -> Result<Self> {
        let mut builder = KeyListBuilder::new(decoding);
        let has_file = file.is_some();
        let no_file = || KeyFile { name: String::new(), text: Vec::new(), column: None };
        let KeyFile { name, text, column } = file.unwrap_or_else(no_file);
        let line_count = lines(&text).take(MAX_LINES + 1).count();
        if line_count > MAX_LINES {
            return Err(Error::new(format!("{name} has more than {MAX_LINES} lines"))
                .with_hint("split the list, and look up each part"));
        }
        builder.keys.set = KeySet::with_capacity(typed.len() + line_count);

        // Line number 0 marks a key that is not from the file.
        for key in typed {
            builder.add_exact(key.as_ref(), 0)?;
        }
        match &column {
            Some(column) => builder.add_column(&text, column).map_err(|it| it.within(&name))?,
            None => builder.add_lines(&text, &name)?,
        }

        let KeyListBuilder { mut keys, digits_at_risk, zeros, .. } = builder;
        let has_keys = keys.roles.contains(&KeyRole::Asked)
            || keys.ambiguous_lines.iter().any(|it| !it.is_optional);
        if !has_keys && has_file {
            return Err(Error::new(format!("{name} holds no keys")));
        }
        // Records then come in the order of the list, so no key has to be found by its name.
        if !decoding.decoder(Side::Key).matches_decoded() {
            keys.set.drop_hash_table();
        }
        keys.file.name = name;
        keys.file.is_utf8 = str::from_utf8(&text).is_ok();
        keys.file.has_integer_keys = decoding.key.format != Encoding::Double;
        keys.file.has_lost_digits = zeros == digits_at_risk && zeros >= LOST_DIGITS;
        Ok(keys)
    }

    /// Reads typed keys that each come with their spellings. All of those are part of the answer.
    pub(crate) fn of_spellings<S: AsRef<[u8]>>(
        keys: impl IntoIterator<Item = impl AsRef<[S]>>,
        decoding: &Decoding,
    ) -> Result<Self> {
        let mut builder = KeyListBuilder::new(decoding);
        for key in keys {
            match key.as_ref() {
                [only] => builder.add_exact(only.as_ref(), 0)?,
                spellings => builder.add_spellings(spellings)?,
            }
        }
        Ok(builder.keys)
    }
}

struct KeyListBuilder<'a> {
    keys: KeyList,
    decoding: &'a Decoding,
    /// Whether keys are typed as JSON, in which quotes have a meaning.
    is_json: bool,
    /// How many cells of rows have been added.
    cells: usize,
    /// How many digits of long numbers come after the fifteenth.
    digits_at_risk: usize,
    /// How many of `digits_at_risk` are zeros.
    zeros: usize,
    /// A buffer for the current key's name.
    name: Vec<u8>,
}

impl<'a> KeyListBuilder<'a> {
    fn new(decoding: &'a Decoding) -> Self {
        let format = decoding.key.format;
        Self {
            keys: KeyList::default(),
            decoding,
            is_json: format == Encoding::Json || format.text_format().is_none(),
            cells: 0,
            digits_at_risk: 0,
            zeros: 0,
            name: Vec::new(),
        }
    }

    fn add_lines(&mut self, text: &[u8], file: &str) -> Result<()> {
        for (span, line) in lines(text).zip(1..) {
            let typed = &text[span];
            if spelling::trim(typed).is_empty() {
                continue;
            }
            let mut others = spelling::others(typed, self.is_json);
            let is_number = others.iter().any(|it| matches!(it.guess, Some(Guess::Number)));
            if !is_number && spelling::is_row(typed) {
                if self.cells < MAX_CELLS {
                    let before = others.len();
                    others.extend(spelling::cells(typed).take(MAX_CELLS));
                    self.cells += others.len() - before;
                } else {
                    self.keys.file.first_unsplit_row.get_or_insert(line);
                }
            }
            self.add(typed, &others, line, false)
                .map_err(|failure| failure.within(format!("{file}, line {line}")))?;
        }
        Ok(())
    }

    fn add_column(&mut self, text: &[u8], name: &str) -> Result<()> {
        column::read(text, name, |cell| {
            if spelling::trim(cell.text).is_empty() {
                self.keys.blank_cells += 1;
                return Ok(());
            }
            let others = spelling::others(cell.text, self.is_json);
            self.add(cell.text, &others, cell.line, cell.repeats_heading)
        })
    }

    /// Adds a line or a cell, `typed`, and its other spellings. If `is_optional` is set, the line
    /// is never reported as absent.
    fn add(
        &mut self,
        typed: &[u8],
        others: &[Spelling<'_>],
        line: u32,
        is_optional: bool,
    ) -> Result<()> {
        let cleaned = others.iter().rfind(|it| it.guess.is_none()).map_or(typed, |it| &it.text);
        if let Some(digits) = spelling::digits_at_risk(cleaned) {
            self.digits_at_risk += digits.len();
            self.zeros += digits.iter().filter(|&&digit| digit == b'0').count();
        }
        let is_optional = is_optional || cleaned.is_empty();
        if others.is_empty() && !is_optional {
            return self.add_exact(typed, line);
        }

        let literal = Spelling { text: typed.into(), guess: None };
        let mut named: Vec<(&Spelling<'_>, Vec<u8>)> = Vec::new();
        let mut first_error = None;
        for spelling in [&literal].into_iter().chain(others).filter(|it| !it.text.is_empty()) {
            let mut name = Vec::new();
            match self.decoding.name_key(&spelling.text, &mut name) {
                // In a format such as int64, a spelling with and without padding has the same name,
                // so only the cleaner one is kept.
                Ok(()) => match named.last_mut() {
                    Some(last) if last.1 == name && spelling.guess.is_none() => last.0 = spelling,
                    _ => named.push((spelling, name)),
                },
                Err(failure) => _ = first_error.get_or_insert(failure),
            }
        }
        // No spelling but a guess fits the keys' format.
        if named.iter().all(|(spelling, _)| spelling.guess.is_some()) {
            return match first_error {
                Some(error) if !is_optional => Err(error),
                _ => Ok(()),
            };
        }

        let position = self.keys.len();
        let mut spellings = Vec::new();
        for (spelling, name) in &named {
            let role = match spelling.guess {
                Some(_) => KeyRole::Guess,
                None if spellings.is_empty() => KeyRole::Literal,
                None => KeyRole::Fallback,
            };
            let index = self.keys.insert(Key { typed: &spelling.text, name }, role, line)?;
            spellings.push(LineSpelling { index: index as u32, guess: spelling.guess });
        }
        self.keys.add_ambiguous_line(line, position, &spellings, is_optional);
        Ok(())
    }

    /// Adds a typed key with several spellings, as an ambiguous line whose number is 0.
    fn add_spellings(&mut self, typed: &[impl AsRef<[u8]>]) -> Result<()> {
        let position = self.keys.len();
        let mut spellings = Vec::new();
        for (typed, name) in typed.iter().zip(&self.decoding.name_spellings(typed)?) {
            let index =
                self.keys.insert(Key { typed: typed.as_ref(), name }, KeyRole::Literal, 0)?;
            spellings.push(LineSpelling { index: index as u32, guess: None });
        }
        self.keys.add_ambiguous_line(0, position, &spellings, false);
        Ok(())
    }

    /// Adds a key that has no other spelling.
    fn add_exact(&mut self, typed: &[u8], line: u32) -> Result<()> {
        self.name.clear();
        self.decoding.name_key(typed, &mut self.name)?;
        let index = self.keys.insert(Key { typed, name: &self.name }, KeyRole::Asked, line)?;
        // An earlier line has this key as one of several spellings, and may not choose it. This
        // line is recorded too, so that the key is still reported.
        if self.keys.roles[index] != KeyRole::Asked {
            let only = LineSpelling { index: index as u32, guess: None };
            self.keys.add_ambiguous_line(line, self.keys.len(), &[only], false);
        }
        Ok(())
    }
}

impl KeyList {
    /// Adds a key and returns its index. A key that is already there keeps its role, except that a
    /// guess can become a fallback.
    fn insert(&mut self, key: Key<'_>, role: KeyRole, line: u32) -> Result<usize> {
        let index = self.set.insert(key)?;
        if index == self.roles.len() {
            self.roles.push(role);
            self.lines.push(line);
        } else if self.roles[index] == KeyRole::Guess && role != KeyRole::Guess {
            self.roles[index] = KeyRole::Fallback;
            self.lines[index] = line;
        }
        Ok(index)
    }

    fn add_ambiguous_line(
        &mut self,
        line: u32,
        position: usize,
        spellings: &[LineSpelling],
        is_optional: bool,
    ) {
        let start = self.spellings.len() as u32;
        self.spellings.extend(spellings);
        let spellings = start..self.spellings.len() as u32;
        self.ambiguous_lines.push(AmbiguousLine {
            number: line,
            position: position as u32,
            spellings,
            is_optional,
        });
    }
}
