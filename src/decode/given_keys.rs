//! Matches records against the keys that a user gave, under every version of their schema.
//!
//! A *given name* is the name of a key as the user wrote it, such as `2.0`. It matches every key
//! that has this name. Under another version of the schema, the same key may have only its *first
//! name*, such as `2`. That name is learnt from a record, and matches only keys of that record's
//! kind: either *texts*, which are plain text and decoded strings, or other decoded *values*. So
//! the number 2 does not lead to the text `2`, nor that text to the number.

use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};

use super::decoder::Decoder;
use super::error::Result;
use super::json;
use crate::query::{Filter, KeyNamer, KeyNames, Query, Verdict};
use crate::record::RecordView;

/// Some given names, and the first names that have been learnt for them. A key's number is the
/// position of its given name.
#[derive(Clone)]
pub(crate) struct GivenKeys {
    decoder: Decoder,
    given: IndexSet<Vec<u8>>,
    /// The first names of texts, each with the number of its key.
    texts: IndexMap<Vec<u8>, usize>,
    /// The same for values.
    values: IndexMap<Vec<u8>, usize>,
}

impl GivenKeys {
    pub(crate) fn new(decoder: &Decoder, given: &[Vec<u8>]) -> Self {
        let given = given.iter().cloned().collect();
        Self { decoder: decoder.clone(), given, texts: IndexMap::new(), values: IndexMap::new() }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.given.is_empty()
    }

    /// Adds a given name if it is new, and returns its key's number.
    pub(crate) fn add(&mut self, given: &[u8]) -> usize {
        self.given.insert_full(given.into()).0
    }

    /// If a record that was found by the name `given` has another first name, adds both names.
    pub(crate) fn learn(&mut self, given: &[u8], record: &RecordView<'_>) -> Result<()> {
        if let Some((first, is_text)) = self.decoder.first_name(record)?
            && first != given
        {
            let number = self.add(given);
            let first_names = if is_text { &mut self.texts } else { &mut self.values };
            first_names.entry(first).or_insert(number);
        }
        Ok(())
    }

    /// The lowest number among the keys that the record matches.
    pub(crate) fn number_of(&self, record: &RecordView<'_>) -> Result<Option<usize>> {
        self.find(record, &mut KeyNames::default())
    }

    /// Like [`number_of`](Self::number_of), and leaves the record's names in `names`.
    fn find(&self, record: &RecordView<'_>, names: &mut KeyNames) -> Result<Option<usize>> {
        self.decoder.add_names(record, names)?;
        let first_names = if names.is_first_text { &self.texts } else { &self.values };
        let numbers = |name| [self.given.get_index_of(name), first_names.get(name).copied()];
        Ok(names.iter().flat_map(numbers).flatten().min())
    }

    fn first_names(&self) -> impl Iterator<Item = (Vec<u8>, usize)> {
        self.texts.iter().chain(&self.values).map(|(name, &number)| (name.clone(), number))
    }

    /// Makes the query look these keys up. The records of a first name count as those of its key,
    /// for the order and for the limits.
    pub(crate) fn look_up(&self, query: Query) -> Query {
        let keys = self.clone();
        let mut query = query.keys(&self.given);
        query.naming = Some(Arc::new(KeyNamer {
            index: self.decoder.key_index(),
            further_terms: self.first_names().collect(),
            rule: Box::new(move |record, names| match keys.find(record, names) {
                Err(error) if error.is_undecodable() => Ok(keys.decoder.unsure(&error)),
                number => {
                    names.clear();
                    if let Some(number) = number? {
                        names.add(|out| out.extend_from_slice(&keys.given[number]));
                    }
                    Ok(Verdict::Pass)
                }
            }),
        }));
        query
    }

    /// A filter that passes the records of these keys.
    pub(crate) fn filter(&self) -> Filter {
        if self.given.len() == 1 && self.first_names().next().is_none() {
            return self.decoder.key_is(&self.given[0]);
        }
        let keys = self.clone();
        let filter = Filter::judge(move |record| match keys.number_of(record) {
            Err(error) if error.is_undecodable() => Ok(keys.decoder.unsure(&error)),
            number => Ok(Verdict::from(number?.is_some())),
        });
        let terms = self.given.iter().chain(self.texts.keys()).chain(self.values.keys());
        filter.with_any_index_term(self.decoder.key_index(), terms).on_key(true)
    }

    /// Describes the [filter](Self::filter) for a saved copy. A way of comparing keys is mentioned
    /// only for the names whose matches it can change, so that the copy serves as many searches as
    /// it can.
    pub(crate) fn describe(&self) -> Result<String> {
        let decoder = &self.decoder;
        let has_fallback = decoder.fallback.is_some();
        let is_decoded = if decoder.is_auto { has_fallback } else { decoder.matches_decoded() };
        let kind = if is_decoded { "decoded key" } else { "key" };
        let mut tests = Vec::new();
        for name in &self.given {
            let is_by_value = has_fallback && decoder.names_scalars_by_value;
            let manner = match json::is_composite(name) {
                true if decoder.compares_json_keys => " as JSON",
                false if is_by_value && decoder.may_have_other_first_name(name)? => " by value",
                _ => "",
            };
            tests.push(format!("{kind} {}{manner}", name.escape_ascii()));
        }
        tests.extend(self.texts.keys().map(|name| format!("text key {}", name.escape_ascii())));
        tests.extend(self.values.keys().map(|name| format!("value key {}", name.escape_ascii())));
        Ok(tests.join(" or "))
    }
}
