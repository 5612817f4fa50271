//! Works out which keys of a finished look-up are absent, and whether a key file may have misspelt
//! them.
//!
//! An ambiguous line of a key file has several spellings, all of which were looked up: the literal
//! line, cleaner forms without padding or quotes, and guesses. If only a guess is found, the key
//! counts as absent and the answer is not certain.

use std::sync::Arc;

use super::list::{AmbiguousLine, KeyList, KeyRole, LineSpelling};
use super::set::Key;
use super::spelling::{self, Guess};
use crate::search::error::{Error, Uncertainty};
use crate::search::escape;

/// What a finished look-up found out about its keys.
#[derive(Debug)]
pub struct KeyReport {
    keys: Arc<KeyList>,
    /// For each key of `keys`, whether it is reported as absent.
    is_absent: Vec<bool>,
    asked: usize,
    respelling: Option<String>,
    /// Why a line of the file that was not found may stand for a key that is there.
    pub(crate) uncertainty: Option<Error>,
    pub(super) any_deleted: bool,
}

impl KeyReport {
    /// For each key, `found` says whether it has a record, and `chosen` whether its records are
    /// part of the answer.
    pub(super) fn new(keys: &Arc<KeyList>, found: &[bool], chosen: &[bool]) -> Self {
        let indexes = 0..keys.len();
        let is_found = |index: &usize| found[*index];
        // If some key was found with its padding or quotes, an absent key probably has its own too,
        // so it is reported as its line spells it.
        let shows_literal = keys.ambiguous_lines.iter().any(|line| match keys.spellings_of(line) {
            [literal, other, ..] => other.guess.is_none() && found[literal.index as usize],
            _ => false,
        });
        let is_missed = |index: usize| keys.roles[index] == KeyRole::Asked && !found[index];
        let mut report = Self {
            keys: keys.clone(),
            is_absent: indexes.clone().map(is_missed).collect(),
            asked: indexes.clone().filter(is_found).filter(|&index| chosen[index]).count(),
            respelling: None,
            uncertainty: None,
            any_deleted: false,
        };
        for line in &keys.ambiguous_lines {
            let first_found = keys.spellings_of(line).iter().find(|it| found[it.index as usize]);
            report.add_line(line, first_found, shows_literal);
        }
        report.asked += report.absent().count();

        if report.uncertainty.is_none() {
            let rows_are_keys = keys.file.first_unsplit_row.is_some()
                && indexes.clone().filter(is_found).any(|it| spelling::is_row(keys.get(it).typed));
            let mut absent = indexes.filter(|&index| report.is_absent[index]);
            report.uncertainty =
                absent.find_map(|index| keys.suspect_misspelling(index, rows_are_keys));
        }
        report
    }

    /// How many distinct keys were asked for. Several spellings of one line count as one. Typed
    /// spellings of one key count as many as were found, or as one if none was.
    pub fn asked(&self) -> usize {
        self.asked
    }

    /// Whether some key's latest record in a topic is a tombstone.
    pub fn any_deleted(&self) -> bool {
        self.any_deleted
    }

    /// Describes the first line of the file that was found only in another spelling.
    pub fn respelling(&self) -> Option<&str> {
        self.respelling.as_deref()
    }

    /// The keys that were not found, in the order asked.
    pub fn absent(&self) -> impl Iterator<Item = Key<'_>> {
        self.keys
            .iter()
            .zip(&self.is_absent)
            .filter_map(|(key, is_absent)| is_absent.then_some(key))
    }

    /// Whether every absent key contains a comma, a semicolon or a tab, as a CSV row would.
    pub fn may_be_rows(&self) -> bool {
        self.absent().all(|key| spelling::is_row(key.typed))
    }

    /// Records the result of an ambiguous line. `found` is its first spelling that has a record.
    /// `shows_literal` reports an absent line as it is written, and not in its cleanest spelling.
    fn add_line(
        &mut self,
        line: &AmbiguousLine,
        found: Option<&LineSpelling>,
        shows_literal: bool,
    ) {
        let keys = &*self.keys;
        let spellings = keys.spellings_of(line);
        let quoted = |it: &LineSpelling| escape::quoted(keys.get(it.index as usize).typed);
        let literal = &spellings[0];
        let location = || keys.file_and_line(line.number);
        match found {
            Some(found @ LineSpelling { guess: None, index }) => {
                if *index != literal.index && line.number > 0 && self.respelling.is_none() {
                    let literal = quoted(literal);
                    let found = quoted(found);
                    self.respelling =
                        Some(format!("{}: {literal} was taken as {found}", location()));
                }
                return;
            }
            Some(found @ LineSpelling { guess: Some(guess), .. }) if self.uncertainty.is_none() => {
                let message =
                    format!("{} was not found, but {} was", quoted(literal), quoted(found));
                let error = Error::new(message)
                    .within(location())
                    .with_uncertainty(Uncertainty::KeyAltered);
                self.uncertainty = Some(match guess {
                    Guess::Number => error
                        .with_hint("if that is the key you meant, save the keys as plain digits"),
                    Guess::Unquoted => error
                        .with_hint("if that is the key you meant, save the keys without quotes"),
                    Guess::Cell => error.with_uncertainty(Uncertainty::KeyMayBeRow),
                });
            }
            _ => {}
        }
        if !line.is_optional {
            let cleanest = spellings.iter().rfind(|it| it.guess.is_none());
            let shown = if shows_literal { literal } else { cleanest.unwrap_or(literal) };
            self.is_absent[shown.index as usize] = true;
        }
    }
}

impl KeyList {
    /// Returns an error if an absent key seems to have been altered on its way into the file.
    /// `rows_are_keys` says that some key with separators in it was found, so that such lines are
    /// not suspect.
    fn suspect_misspelling(&self, index: usize, rows_are_keys: bool) -> Option<Error> {
        const AS_TEXT: &str = "format the column as text, fill it again, and save it";
        let line = self.lines[index];
        // The key is not from the file.
        if line == 0 {
            return None;
        }
        let typed = self.get(index).typed;
        let key = spelling::cleaned(typed);
        let file = &self.file;
        let is_unsplit = file.first_unsplit_row.is_some_and(|first| line >= first);
        let error = |cause: &str| {
            Error::new(format!("{} was not found, but {cause}", escape::quoted(typed)))
                .within(self.file_and_line(line))
                .with_uncertainty(Uncertainty::KeyAltered)
        };
        Some(if !file.is_utf8 && !typed.is_ascii() {
            error("the file is not UTF-8").with_uncertainty(Uncertainty::KeyInOtherCharset)
        } else if !key.is_ascii() && String::from_utf8_lossy(&key).contains('\u{fffd}') {
            error("one of its characters was lost in a change of encoding")
                .with_hint("save the list again from its source, as UTF-8")
        } else if file.has_integer_keys && spelling::is_scientific(&key) {
            error("a spreadsheet has rounded it").with_hint(AS_TEXT)
        } else if file.has_lost_digits && spelling::digits_at_risk(&key).is_some() {
            error("a spreadsheet seems to have kept only its first 15 digits").with_hint(AS_TEXT)
        } else if is_unsplit && !rows_are_keys && spelling::is_row(typed) {
            error("it may be a row").with_uncertainty(Uncertainty::KeyMayBeRow)
        } else {
            return None;
        })
    }

    fn file_and_line(&self, line: u32) -> String {
        format!("{}, line {line}", self.file.name)
    }
}
