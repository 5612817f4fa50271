//! Describes a search, and opens it: makes its decoders and filters, and connects to its source.
//!
//! "Typed" means as a person writes it, such as `42` for a key that is stored as eight bytes. A
//! key's name is the form in which a query compares it: the stored bytes, or a canonical form if
//! keys are compared decoded.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::condition::{self, Condition};
use super::decoding::{DecoderInputs, Decoding, DecodingOptions};
use super::error::{Error, ErrorKind, Result};
use super::event::{Observer, SearchEvent};
use super::grep::Grep;
use super::index::IndexLocation;
use super::input::OffsetRange;
use super::keys::OrderField;
use super::probe::Probe;
use super::questions::Search;
use super::repeat::Repeat;
use super::runner::QueryRunner;
use super::sample::Sampler;
use super::settings::Settings;
use super::tasks::Task;
use super::topic_source::TopicSource;
use super::wait;
use crate::decode::given_keys::GivenKeys;
use crate::decode::{Pointer, Side};
use crate::query::{Filter, Isolation, Partitioner, Query};

const DEFAULT_TAIL_MEMORY_BYTES: usize = 1 << 30;

/// Describes a [`Search`]. A record matches if it passes all of the filters.
///
/// By default the search reads every record, oldest first, with the isolation level and the formats
/// that the settings give, and uses the indexes that `kseek index` has built.
#[derive(Debug)]
#[must_use]
pub struct SearchBuilder<'a> {
    settings: &'a Settings,
    source: Option<&'a TopicSource>,
    topics: &'a str,
    query: Query,
    range: OffsetRange,
    isolation: Option<Isolation>,
    options: DecodingOptions,
    /// The typed spellings of the key to filter on.
    key: Option<Vec<Vec<u8>>>,
    conditions: Vec<Condition>,
    /// Whether only each key's latest record is searched.
    is_table: bool,
    keeps_deleted_keys: bool,
    /// `None` if no index is to be used.
    indexes: Option<IndexLocation>,
    partitioner: Option<Partitioner>,
    order_field: Option<OrderField>,
    tail_memory: usize,
    wait: Option<Duration>,
    observer: Observer,
    task: Option<Task>,
}

impl Search {
    /// Starts to describe a search of a topic, a list (`orders,orders.dlq`) or a glob (`orders*`).
    pub fn builder<'a>(settings: &'a Settings, topics: &'a str) -> SearchBuilder<'a> {
        SearchBuilder {
            settings,
            source: None,
            topics,
            query: Query::forward(),
            range: OffsetRange::default(),
            isolation: None,
            options: DecodingOptions::new(),
            key: None,
            conditions: Vec::new(),
            is_table: false,
            keeps_deleted_keys: false,
            indexes: Some(IndexLocation::new(None)),
            partitioner: None,
            order_field: None,
            tail_memory: DEFAULT_TAIL_MEMORY_BYTES,
            wait: None,
            observer: Observer::default(),
            task: None,
        }
    }
}

impl<'a> SearchBuilder<'a> {
    /// Reads through a source that the same settings have [opened](Settings::open). Searches that
    /// share a source share its connections, threads and memory.
    pub fn source(mut self, source: &'a TopicSource) -> Self {
        self.source = Some(source);
        self
    }

    /// Takes the direction, partitions, offsets, times, limit, strictness and tuning from this
    /// query. Give the isolation level to the builder, and not to the query.
    ///
    /// [`open`](Self::open) refuses a query that has keys, a filter on the key, a limit per key, a
    /// partitioner or an order, or that follows or is a table. The builder and [`Search`] have their
    /// own methods for those, which take the keys' format into account.
    pub fn query(mut self, query: Query) -> Self {
        self.query = query;
        self
    }

    /// Overrides the property `isolation.level`. If the [query](Self::query) reads uncommitted
    /// records, as one that shows transactions does, it overrides this method and the property.
    pub fn isolation(mut self, isolation: Isolation) -> Self {
        self.isolation = Some(isolation);
        self
    }

    /// Reads these partitions and offsets, which take the place of the query's where both are given.
    pub fn range(mut self, range: &OffsetRange) -> Self {
        self.range = range.clone();
        self
    }

    /// Searches only the latest record of each key in the range, as `kseek table` does. A key whose
    /// latest record is a tombstone is left out.
    pub fn table(mut self) -> Self {
        self.is_table = true;
        self
    }

    /// Keeps the keys of a [`table`](Self::table) whose latest record is a tombstone.
    pub fn keep_deleted_keys(mut self) -> Self {
        self.keeps_deleted_keys = true;
        self
    }

    /// Sets how keys, values and headers are decoded.
    pub fn decoding(mut self, options: DecodingOptions) -> Self {
        self.options = options;
        self
    }

    /// Looks for indexes in this folder, in place of the [usual one](IndexLocation).
    pub fn index_folder(mut self, path: impl Into<PathBuf>) -> Self {
        self.indexes = Some(IndexLocation::new(Some(path.into())));
        self
    }

    /// Uses no index. The answer is the same.
    pub fn no_index(mut self) -> Self {
        self.indexes = None;
        self
    }

    /// Makes [`Search::get`] return one record for each key and topic. It compares the key's latest
    /// record in each partition, and takes the one with the greatest value in this field. The
    /// query's limit is then ignored.
    pub fn order_by(mut self, field: OrderField) -> Self {
        self.order_field = Some(field);
        self
    }

    /// Makes [`Search::get`] wait up to this long for its absent keys, and [`Search::read`] for a
    /// first match. A tombstone counts as a key's record.
    ///
    /// Nothing that is written meanwhile is missed, even in a new partition. The query can have no
    /// end and no `until`, and cannot show transactions.
    pub fn wait(mut self, limit: Duration) -> Self {
        self.wait = Some(limit);
        self
    }

    /// Sets how many bytes of records [`Search::tail`] may hold. The default is 1 GiB.
    pub fn tail_memory(mut self, bytes: usize) -> Self {
        self.tail_memory = bytes;
        self
    }

    /// Calls `callback` for each step of the search, on the thread that runs the search.
    pub fn on_event(mut self, callback: impl Fn(SearchEvent<'_>) + Send + Sync + 'static) -> Self {
        self.observer = Observer(Some(Arc::new(callback)));
        self
    }

    /// Reads only one of the tasks that [`Search::split`] has made. Describe the rest of the search
    /// as it was then, though it may have more filters. A task uses no index.
    ///
    /// Every read ends with an error of kind [`LogChanged`](crate::ErrorKind::LogChanged) if the
    /// task's offsets may have lost a record since it was made.
    pub fn task(mut self, task: Task) -> Self {
        self.task = Some(task);
        self
    }

    /// Reads only the partition that `partitioner` gives for each key.
    pub fn partitioner(mut self, partitioner: Partitioner) -> Self {
        self.partitioner = Some(partitioner);
        self
    }

    /// Keeps the records with this key. Write it as it is shown after decoding, such as `42` for an
    /// int64 key.
    pub fn key(self, typed: impl AsRef<[u8]>) -> Self {
        self.key_any_of([typed])
    }

    /// Like [`key`](Self::key), for a key that may be written in any of these ways, such as `"42"` or
    /// `42`. A partitioner can hash only one.
    pub fn key_any_of(mut self, spellings: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        self.key = Some(spellings.into_iter().map(|it| it.as_ref().into()).collect());
        self
    }

    /// Keeps the records whose key starts with this prefix.
    pub fn key_prefix(mut self, typed: impl AsRef<[u8]>) -> Self {
        self.conditions.push(Condition::KeyPrefix(typed.as_ref().into()));
        self
    }

    /// Keeps the records that have a header of this name.
    pub fn has_header(mut self, name: &str) -> Self {
        self.conditions.push(Condition::HasHeader(name.into()));
        self
    }

    /// Keeps the records that have a header of this name and value. The value is typed in the
    /// header's format.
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

    /// Keeps the records whose key, value or headers have these words next to each other. See
    /// [`Decoders::word`](crate::decode::Decoders::word).
    pub fn word(mut self, text: &str) -> Self {
        self.conditions.push(Condition::Word(text.into()));
        self
    }

    /// Keeps the records whose value contains this text.
    pub fn contains(mut self, text: impl AsRef<[u8]>) -> Self {
        self.conditions.push(Condition::Contains(text.as_ref().into()));
        self
    }

    /// Keeps the records whose value matches this regular expression.
    pub fn regex(mut self, regex: &str) -> Self {
        self.conditions.push(Condition::Regex(regex.into()));
        self
    }

    /// Keeps the records whose key or value does not decode.
    pub fn undecodable(mut self) -> Self {
        self.conditions.push(Condition::Undecodable);
        self
    }

    /// See [`Decoders::jq`](crate::decode::Decoders::jq).
    pub fn jq(mut self, expression: &str) -> Self {
        self.conditions.push(Condition::Jq(expression.into()));
        self
    }

    /// Keeps the records that `grep` passes.
    pub fn grep(mut self, grep: Grep) -> Self {
        self.conditions.push(Condition::Grep(grep));
        self
    }

    /// Makes the decoders and the filters, connects, and finds the topics and groups.
    ///
    /// # Errors
    ///
    /// If a schema, a key or a filter is not valid, if the options contradict each other, if the
    /// source cannot be reached, or if a topic or a group does not exist.
    pub fn open(mut self) -> Result<Search> {
        self.query = self.range.apply(self.query);
        check_query(&self.query)?;
        if self.wait.is_some() {
            wait::check(&self.query)?;
        }
        let mut query = self.query.clone();
        if query.isolation != Isolation::ReadUncommitted {
            query.isolation = self.isolation.map_or_else(|| self.settings.isolation(), Ok)?;
        }
        if let Some(index) = self.indexes.as_ref().and_then(IndexLocation::for_search) {
            query = query.index(&index);
        }
        let probe = Probe::new(self.settings, self.source, self.topics, &query);
        let decoding = self.resolve_decoding(&probe)?;
        let names_of = |spellings: &Vec<_>| decoding.name_spellings(spellings);
        let key_names = self.key.as_ref().map(names_of).transpose()?.unwrap_or_default();
        self.conditions.sort_by_key(Condition::cost);
        let filters = condition::filters(&self.conditions, &decoding, &self.options)?;

        if self.is_table {
            query = query.latest_per_key();
            if !self.keeps_deleted_keys {
                query = query.filter(Filter::custom(|record| !record.is_tombstone()));
            }
        }
        let key_decoder = decoding.decoder(Side::Key);
        query = query.decode_keys(key_decoder);
        if !key_names.is_empty() {
            let keys = match decoding.may_have_schema(Side::Key) {
                true => probe.with_first_names(key_decoder, &key_names)?,
                false => GivenKeys::new(key_decoder, &key_names),
            };
            let mut filter = keys.filter();
            if filter.only_key().is_none() {
                filter = filter.named(&decoding.filter_name(&keys.describe()?, &self.options));
            }
            query = query.filter(filter);
        }
        for filter in filters {
            query = query.filter(filter);
        }
        self.connect(query, decoding, key_names)
    }

    fn resolve_decoding(&self, probe: &Probe<'_>) -> Result<Decoding> {
        let inputs = DecoderInputs::new(&self.options, self.settings);
        let mut decoding = Decoding::resolve(inputs, Some(probe))?;
        if self.partitioner.is_some() {
            // A partitioner needs the key's stored bytes, so keys must not be decoded by a
            // registry.
            if self.options.charset.is_none() {
                decoding = decoding.with_stored_keys(&self.options);
            }
            if decoding.decoder(Side::Key).matches_decoded() {
                let message = "a partitioner hashes a key's bytes, but in this format a key can be \
                               stored as different bytes";
                return Err(Error::new(message).with_kind(ErrorKind::PartitionerWithDecodedKeys));
            }
        }
        Ok(decoding)
    }

    fn connect(
        self,
        mut query: Query,
        decoding: Decoding,
        key_names: Vec<Vec<u8>>,
    ) -> Result<Search> {
        for warning in self.settings.warnings() {
            self.observer.emit(SearchEvent::Warning(warning));
        }
        let source = self.settings.open_unless(self.source)?;
        self.observer.emit(SearchEvent::Opened(&source));
        let topics = source.topics(self.topics)?;

        let mut groups = Vec::new();
        let [start_group, end_group] = self.range.groups();
        if let Some(name) = start_group {
            let group = source.group(name, &topics)?;
            query = query.start_at_group(&group);
            groups.push(group);
        }
        if let Some(name) = end_group {
            let group = source.group(name, &topics)?;
            query = query.end_at_group(&group);
            groups.push(group);
        }

        let mut repeat = OnceLock::new();
        if let Some(task) = &self.task {
            let ends;
            (query, ends) = task.restrict(query);
            repeat = ends.map(Repeat::at).map_or(repeat, OnceLock::from);
        }

        let key_prefix = self.conditions.into_iter().find_map(|condition| match condition {
            Condition::KeyPrefix(prefix) => Some(prefix),
            _ => None,
        });
        let runner = QueryRunner {
            sampler: Sampler::new(&source, &topics, &query, &self.observer),
            source,
            topics,
            decoding,
            query,
            partitioner: self.partitioner,
            key_names,
            typed_key: self.key.into_iter().flatten().next().or(key_prefix),
            repeat: repeat.into(),
            task: self.task,
            observer: self.observer,
        };
        Ok(Search {
            runner: Arc::new(runner),
            topic_pattern: self.topics.into(),
            groups,
            order_field: self.order_field,
            tail_memory: self.tail_memory,
            wait: self.wait,
        })
    }
}

/// Refuses the parts of a query that a search must set itself, since its checks depend on them.
fn check_query(query: &Query) -> Result<()> {
    let refused = [
        (query.has_keys(), "keys", "Search::get, SearchBuilder::key or key_prefix"),
        (
            query.has_limit_per_key(),
            "a limit per key",
            "Query::limit, which Search::get applies to each key",
        ),
        (query.partitioner.is_some(), "a partitioner", "SearchBuilder::partitioner"),
        (query.ranking.is_some(), "an order", "SearchBuilder::order_by"),
        (query.is_table, "latest_per_key", "SearchBuilder::table"),
        (query.follow, "follow", "Search::follow"),
    ];
    match refused.into_iter().find(|&(is_set, ..)| is_set) {
        Some((_, part, instead)) => {
            Err(Error::new(format!("a search's query cannot have {part}; use {instead}")))
        }
        None => Ok(()),
    }
}
