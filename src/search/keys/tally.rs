//! Which spelling stands for each line, and which keys are absent, given those that were found.

use std::collections::HashMap;

use crate::record::Record;

use super::list::{Candidate, Entry, Keys, Role};
use super::set::Key;
use super::spelling::{self, Guess};
use crate::search::error::{Error, ErrorKind};
use crate::search::escape;

/// Takes a look-up's records, which come key by key, and passes on those that are the answer.
pub(crate) struct Tally<'a> {
    keys: &'a Keys,
    found: Vec<bool>,
    /// By place: whether its records are part of the answer.
    chosen: Vec<bool>,
    /// The records of fallbacks that no entry has chosen yet.
    held: HashMap<usize, Vec<Record>>,
    /// The first entry that has not chosen.
    next_entry: usize,
}

/// What a finished look-up says of the keys.
#[derive(Debug)]
pub struct Findings<'a> {
    keys: &'a Keys,
    /// By place.
    is_absent: Vec<bool>,
    /// How many different keys the list turned out to have.
    asked: usize,
    /// The first line that was found only in another spelling, in words.
    respelling: Option<String>,
    /// Why some key that was not found may be there after all.
    doubt: Option<Error>,
    pub(crate) any_deleted: bool,
}

impl<'a> Tally<'a> {
    pub(crate) fn new(keys: &'a Keys) -> Self {
        let chosen = keys.roles.iter().map(|role| matches!(role, Role::Asked | Role::Literal));
        Self {
            keys,
            found: vec![false; keys.len()],
            chosen: chosen.collect(),
            held: HashMap::new(),
            next_entry: 0,
        }
    }

    pub(crate) fn mark_found(&mut self, place: usize) {
        self.found[place] = true;
    }

    /// Of the places of one record's key, the least by this is the one to take it under.
    pub(crate) fn rank(&self, place: usize) -> impl Ord + use<> {
        (!self.chosen[place], self.keys.roles[place] == Role::Guess, place)
    }

    /// Takes a record whose key has been marked, and gives `keep` all that is now known to be part
    /// of the answer.
    pub(crate) fn take(
        &mut self,
        place: usize,
        record: Record,
        keep: &mut impl FnMut(usize, Record),
    ) {
        self.choose(place, keep);
        if self.chosen[place] {
            return keep(place, record);
        }
        if self.keys.roles[place] == Role::Fallback {
            self.held.entry(place).or_default().push(record);
        }
    }

    /// Has each entry choose that needs to know of no key past `reached`.
    fn choose(&mut self, reached: usize, keep: &mut impl FnMut(usize, Record)) {
        while let Some(entry) = self.keys.entries.get(self.next_entry)
            && entry.position as usize <= reached
        {
            for candidate in self.keys.candidates_of(entry) {
                let place = candidate.place as usize;
                if candidate.guess.is_some() {
                    break;
                }
                if self.found[place] {
                    self.chosen[place] = true;
                    for record in self.held.remove(&place).unwrap_or_default() {
                        keep(place, record);
                    }
                    break;
                }
                if place > reached {
                    return;
                }
            }
            self.next_entry += 1;
        }
    }

    pub(crate) fn finish(mut self, keep: &mut impl FnMut(usize, Record)) -> Findings<'a> {
        // A decoded key with several names can come later than its place says.
        self.next_entry = 0;
        self.choose(usize::MAX, keep);

        let keys = self.keys;
        let places = 0..keys.len();
        let is_found = |place: &usize| self.found[*place];
        // Where keys do have padding or quotes, those of an absent one are likely its own too.
        let shows_literal = keys.entries.iter().any(|entry| match keys.candidates_of(entry) {
            [literal, other, ..] => other.guess.is_none() && self.found[literal.place as usize],
            _ => false,
        });
        let is_missed = |place: usize| keys.roles[place] == Role::Asked && !self.found[place];
        let mut findings = Findings {
            keys,
            is_absent: places.clone().map(is_missed).collect(),
            asked: places.clone().filter(is_found).filter(|&place| self.chosen[place]).count(),
            respelling: None,
            doubt: None,
            any_deleted: false,
        };
        for entry in &keys.entries {
            let found = keys.candidates_of(entry).iter().find(|it| self.found[it.place as usize]);
            findings.enter(entry, found, shows_literal);
        }
        findings.asked += findings.absent().count();

        if findings.doubt.is_none() {
            let rows_are_keys = keys.file.first_unsplit_row.is_some()
                && places.clone().filter(is_found).any(|it| spelling::is_row(keys.get(it).typed));
            let mut absent = places.filter(|&place| findings.is_absent[place]);
            findings.doubt = absent.find_map(|place| keys.damage(place, rows_are_keys));
        }
        findings
    }
}

impl<'a> Findings<'a> {
    /// How many different keys the list turned out to have.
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

    /// Why some line of the file that was not found may be there after all. With a doubt, the
    /// [absent](Self::absent) keys are not certain.
    pub fn doubt(&self) -> Option<&Error> {
        self.doubt.as_ref()
    }

    /// The keys that were not found, in the order asked. Before calling one absent, ask
    /// [`Sampler::may_miss_key`](crate::search::Sampler::may_miss_key) of the first.
    pub fn absent(&self) -> impl Iterator<Item = Key<'a>> {
        self.keys
            .iter()
            .zip(&self.is_absent)
            .filter_map(|(key, is_absent)| is_absent.then_some(key))
    }

    /// Whether each key that is absent has a separator of cells in it.
    pub fn may_be_rows(&self) -> bool {
        self.absent().all(|key| spelling::is_row(key.typed))
    }

    fn enter(&mut self, entry: &Entry, found: Option<&Candidate>, shows_literal: bool) {
        let keys = self.keys;
        let candidates = keys.candidates_of(entry);
        let quoted = |it: &Candidate| escape::quoted(keys.get(it.place as usize).typed);
        let literal = &candidates[0];
        let line = || keys.file_and_line(entry.line);
        match found {
            Some(found @ Candidate { guess: None, place }) => {
                if *place != literal.place && self.respelling.is_none() {
                    let (literal, found) = (quoted(literal), quoted(found));
                    self.respelling = Some(format!("{}: {literal} was taken as {found}", line()));
                }
                return;
            }
            Some(found @ Candidate { guess: Some(guess), .. }) if self.doubt.is_none() => {
                let message =
                    format!("{} was not found, but {} was", quoted(literal), quoted(found));
                let doubt = Error::new(message).within(line());
                self.doubt = Some(match guess {
                    Guess::Number => {
                        doubt.with_hint("if that is meant, save the keys as plain digits")
                    }
                    Guess::Unquoted => {
                        doubt.with_hint("if that is meant, save the keys without quotes")
                    }
                    Guess::Cell => doubt.with_kind(ErrorKind::KeyMayBeRow),
                });
            }
            _ => {}
        }
        if !entry.is_optional {
            let cleanest = candidates.iter().rfind(|it| it.guess.is_none());
            let shown = cleanest.filter(|_| !shows_literal).unwrap_or(literal);
            self.is_absent[shown.place as usize] = true;
        }
    }
}

impl Keys {
    /// Why a key that was not found may not be the one that the list's author meant.
    fn damage(&self, place: usize, rows_are_keys: bool) -> Option<Error> {
        const AS_TEXT: &str = "format the column as text, fill it again, and save it";
        let line = self.lines[place];
        if line == 0 {
            return None;
        }
        let typed = self.get(place).typed;
        let key = spelling::cleaned(typed);
        let file = &self.file;
        let is_unsplit = file.first_unsplit_row.is_some_and(|first| line >= first);
        let doubt = |cause: &str| {
            Error::new(format!("{} was not found, but {cause}", escape::quoted(typed)))
                .within(self.file_and_line(line))
        };
        Some(if !file.is_utf8 && !typed.is_ascii() {
            doubt("the file is not UTF-8").with_kind(ErrorKind::KeyInOtherCharset)
        } else if !key.is_ascii() && String::from_utf8_lossy(&key).contains('\u{fffd}') {
            doubt("one of its characters has been lost")
                .with_hint("save the list again from its source, as UTF-8")
        } else if file.has_integer_keys && spelling::is_scientific(&key) {
            doubt("a spreadsheet has rounded it").with_hint(AS_TEXT)
        } else if file.has_lost_digits && spelling::digits_at_risk(&key).is_some() {
            doubt("a spreadsheet seems to have kept only its first 15 digits").with_hint(AS_TEXT)
        } else if is_unsplit && !rows_are_keys && spelling::is_row(typed) {
            doubt("it may be a row").with_kind(ErrorKind::KeyMayBeRow)
        } else {
            return None;
        })
    }

    fn file_and_line(&self, line: u32) -> String {
        format!("{}, line {line}", self.file.name)
    }
}
