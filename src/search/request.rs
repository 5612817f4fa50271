//! What to look for, from typed keys and filters to a query.

use super::condition::Condition;
use super::decoding::{Decoding, DecodingOptions, Inputs};
use super::error::{Error, ErrorKind, Result};
use super::grep::Grep;
use super::probe::Probe;
use super::settings::Settings;
use crate::decode::{Pointer, Side};
use crate::index::Index;
use crate::query::{Filter, Partitioner, Query};

/// The decoders, filters and index of one search. It adds them to a [`Query`], which has the
/// direction, the range, the isolation level and the limit.
#[derive(Debug)]
pub struct Request {
    decoding: Decoding,
    /// The name of the one key that is wanted.
    key: Option<Vec<u8>>,
    filters: Vec<Filter>,
    index: Option<Index>,
    partitioner: Option<Partitioner>,
}

/// Says what a [`Request`] looks for. A record must pass all of its tests.
#[derive(Debug)]
#[must_use]
pub struct RequestBuilder<'a> {
    settings: &'a Settings,
    topics: &'a str,
    sample_range: Query,
    options: DecodingOptions,
    key: Option<Vec<u8>>,
    conditions: Vec<Condition>,
    index: Option<Index>,
    partitioner: Option<Partitioner>,
}

impl Request {
    /// Starts a request for a topic, a list or a glob.
    pub fn builder<'a>(settings: &'a Settings, topics: &'a str) -> RequestBuilder<'a> {
        RequestBuilder {
            settings,
            topics,
            sample_range: Query::backward(),
            options: DecodingOptions::new(),
            key: None,
            conditions: Vec::new(),
            index: None,
            partitioner: None,
        }
    }

    /// How its records are read.
    pub fn decoding(&self) -> &Decoding {
        &self.decoding
    }

    /// Adds the request to a query. To look keys up, use a [`KeyLookup`](super::KeyLookup).
    ///
    /// # Errors
    ///
    /// If it has a partitioner and no key.
    pub fn scan(&self, query: Query) -> Result<Query> {
        let query = self.narrow(query);
        match (self.partitioner, &self.key) {
            (None, _) => Ok(query),
            (Some(partitioner), Some(key)) => Ok(query.key(key).partitioner(partitioner)),
            (Some(_), None) => Err(Error::new("a partitioner needs a key to hash")
                .with_kind(ErrorKind::PartitionerWithoutKey)),
        }
    }

    /// Adds the request to a look-up of the keys with these names.
    pub(super) fn look_up<'k>(&self, query: Query, names: impl Iterator<Item = &'k [u8]>) -> Query {
        let query = self.narrow(query).keys(names);
        match self.partitioner {
            Some(partitioner) => query.partitioner(partitioner),
            None => query,
        }
    }

    fn narrow(&self, query: Query) -> Query {
        let keys = self.decoding.decoder(Side::Key);
        let mut query = query.decode_keys(keys);
        if let Some(index) = &self.index {
            query = query.index(index);
        }
        if let Some(name) = &self.key {
            query = query.filter(keys.key_is(name));
        }
        self.filters.iter().cloned().fold(query, Query::filter)
    }
}

impl RequestBuilder<'_> {
    /// Says how records are read.
    pub fn decoding(mut self, options: DecodingOptions) -> Self {
        self.options = options;
        self
    }

    /// The records that [`build`](Self::build) may read: a backward query with the search's range
    /// and isolation level. The default is all that is committed.
    pub fn sample_range(mut self, range: Query) -> Self {
        self.sample_range = range;
        self
    }

    /// Uses an index, such as the one from [`IndexFolder::for_search`](super::IndexFolder::for_search).
    pub fn index(mut self, index: Index) -> Self {
        self.index = Some(index);
        self
    }

    /// Reads only the partition that this gives for each key.
    pub fn partitioner(mut self, partitioner: Partitioner) -> Self {
        self.partitioner = Some(partitioner);
        self
    }

    /// The key is this, typed as keys are shown.
    pub fn key(mut self, typed: impl AsRef<[u8]>) -> Self {
        self.key = Some(typed.as_ref().into());
        self
    }

    /// The key starts with this.
    pub fn key_prefix(mut self, typed: impl AsRef<[u8]>) -> Self {
        self.conditions.push(Condition::KeyPrefix(typed.as_ref().into()));
        self
    }

    /// There is a header of this name.
    pub fn has_header(mut self, name: &str) -> Self {
        self.conditions.push(Condition::HasHeader(name.into()));
        self
    }

    /// There is a header of this name with this value, typed in its format.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.conditions.push(Condition::Header { name: name.into(), value: value.into() });
        self
    }

    /// See [`Decoder::field_equals`](crate::decode::Decoder::field_equals).
    pub fn field_equals(mut self, side: Side, pointer: &Pointer, expected: &str) -> Self {
        self.conditions.push(Condition::Field {
            side,
            pointer: pointer.clone(),
            expected: expected.into(),
        });
        self
    }

    /// The value contains this text.
    pub fn contains(mut self, text: impl AsRef<[u8]>) -> Self {
        self.conditions.push(Condition::Contains(text.as_ref().into()));
        self
    }

    /// The value matches this regular expression.
    pub fn regex(mut self, regex: &str) -> Self {
        self.conditions.push(Condition::Regex(regex.into()));
        self
    }

    /// The key or the value does not decode.
    pub fn undecodable(mut self) -> Self {
        self.conditions.push(Condition::Undecodable);
        self
    }

    /// See [`Decoders::jq`](crate::decode::Decoders::jq).
    pub fn jq(mut self, expression: &str) -> Self {
        self.conditions.push(Condition::Jq(expression.into()));
        self
    }

    /// The pattern matches.
    pub fn grep(mut self, grep: Grep) -> Self {
        self.conditions.push(Condition::Grep(grep));
        self
    }

    /// Makes the decoders and the filters.
    ///
    /// It opens the source only to learn which id a schema file is for, or the name that finds a
    /// typed key under every version of its schema.
    ///
    /// # Errors
    ///
    /// If a schema, a key or a test cannot be read, if the options contradict each other, or if
    /// reading those records fails.
    pub fn build(mut self) -> Result<Request> {
        let probe =
            Probe { settings: self.settings, topics: self.topics, range: self.sample_range };
        let inputs = Inputs::new(&self.options, self.settings);
        let mut decoding = Decoding::resolve(inputs, Some(&probe))?;
        if self.partitioner.is_some() {
            if self.options.charset.is_none() {
                decoding = decoding.with_stored_keys(&self.options);
            }
            if decoding.decoder(Side::Key).matches_decoded() {
                return Err(Error::new(
                    "a partitioner hashes bytes, and such a key has no one spelling",
                )
                .with_kind(ErrorKind::PartitionerWithDecodedKeys));
            }
        }
        let mut key = None;
        if let Some(typed) = &self.key {
            decoding.name_key(typed, key.insert(Vec::new()))?;
        }
        self.conditions.sort_by_key(Condition::cost);
        let filters = self.conditions.iter().map(|condition| condition.filter(&decoding));
        let filters = filters.collect::<Result<_>>()?;
        if let Some(name) = key.take_if(|_| decoding.may_have_schema(Side::Key)) {
            let keys = decoding.decoder(Side::Key);
            key = Some(probe.first_key_name(keys, name, self.index.as_ref())?);
        }
        Ok(Request { decoding, key, filters, index: self.index, partitioner: self.partitioner })
    }
}
