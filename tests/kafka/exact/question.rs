//! Generates random queries as plain data, from which a library `Query`, a command line and the
//! oracle's expected answer are each derived.

use std::fmt;
use std::time::Duration;

use fastrand::Rng;
use kseek::{Filter, Isolation, Position, Query};

use super::oracle::TopicContents;
use crate::harness::ConsumedRecord;

/// The options of one query. Timestamps are in milliseconds, and sizes in bytes.
#[derive(Clone, Debug)]
pub(super) struct QuerySpec {
    pub(super) backward: bool,
    pub(super) uncommitted: bool,
    pub(super) keys: Option<Vec<Vec<u8>>>,
    pub(super) partitions: Option<Vec<i32>>,
    pub(super) start: Option<Position>,
    pub(super) end: Option<Position>,
    /// An offset range that overrides `start` and `end` in one partition.
    pub(super) partition_range: Option<PartitionRange>,
    pub(super) since: Option<i64>,
    pub(super) until: Option<i64>,
    /// How far past `until` timestamps may run before the scan may stop. `None` is no bound.
    pub(super) lateness_ms: Option<i64>,
    pub(super) filters: Vec<FilterSpec>,
    pub(super) limit: Option<usize>,
    pub(super) per_partition: Option<usize>,
    pub(super) per_key: Option<usize>,
    pub(super) per_key_in_partition: Option<usize>,
    /// Whether a key's records are ranked by their values instead of their timestamps.
    pub(super) by_value: bool,
    pub(super) fetch_size: Option<usize>,
    pub(super) memory: Option<usize>,
    pub(super) threads: Option<usize>,
}

/// An offset range in one partition.
#[derive(Clone, Copy, Debug)]
pub(super) struct PartitionRange {
    pub(super) partition: i32,
    pub(super) start: i64,
    pub(super) end: i64,
}

impl QuerySpec {
    /// Generates a query whose keys, offsets and times are at or near those of real records, where
    /// off-by-one errors show.
    pub(super) fn random(rng: &mut Rng, topics: &[TopicContents]) -> Self {
        let mut picker = ValuePicker::new(rng, topics);
        let keys = picker.maybe(50, ValuePicker::keys);
        let per_key = |percent| if keys.is_some() { percent } else { 0 };
        let (since, until) = picker.pair(ValuePicker::time);
        let (start, end) = picker.pair(ValuePicker::offset);
        let partitions = picker.maybe(25, |picker| picker.several(1..4, ValuePicker::partition));
        Self {
            backward: picker.rng.u8(..3) > 0,
            uncommitted: picker.rng.u8(..3) == 0,
            start: picker.maybe(25, |picker| picker.position(start)),
            end: picker.maybe(25, |picker| picker.position(end)),
            partition_range: picker.maybe(10, |picker| {
                let (start, end) = picker.pair(ValuePicker::offset);
                let partition =
                    partitions.as_ref().map_or_else(|| picker.partition(), |all| all[0]);
                PartitionRange { partition, start, end }
            }),
            partitions,
            since: picker.maybe(30, |_| since),
            until: picker.maybe(35, |_| until),
            lateness_ms: picker.maybe(50, |picker| picker.pick(&[0, 1, 2000, 10_000, 10_000])),
            filters: picker
                .maybe(35, |picker| picker.several(1..3, ValuePicker::filter))
                .unwrap_or_default(),
            limit: picker.maybe(if keys.is_some() { 25 } else { 65 }, ValuePicker::count),
            per_partition: picker.maybe(20, ValuePicker::count),
            per_key: picker.maybe(per_key(65), |picker| picker.pick(&[1, 1, 1, 2, 5, 40])),
            per_key_in_partition: picker.maybe(per_key(20), |picker| picker.pick(&[1, 1, 3])),
            by_value: picker.rng.u8(..100) < per_key(10),
            keys,
            fetch_size: picker
                .maybe(70, |picker| picker.pick(&[1, 100, 700, 3000, 20_000, 200_000])),
            memory: picker.maybe(40, |picker| picker.pick(&[1, 2000, 50_000, 1 << 20])),
            threads: picker.maybe(60, |picker| picker.pick(&[0, 1, 3])),
        }
    }

    /// Whether the query names a key or a header's value, so that an index can serve it.
    pub(super) fn can_use_index(&self) -> bool {
        self.keys.is_some()
            || self
                .filters
                .iter()
                .any(|it| matches!(it, FilterSpec::Key(_) | FilterSpec::Header(..)))
    }

    /// Whether the query has an end offset or an end time. A key's latest record below such a
    /// bound may have been compacted away, so the query runs leniently and what is left is
    /// compared.
    pub(super) fn has_upper_bound(&self) -> bool {
        self.until.is_some() || self.end.is_some() || self.partition_range.is_some()
    }

    /// Returns the start and the end that apply to this partition.
    pub(super) fn range_of(&self, partition: i32) -> (Option<Position>, Option<Position>) {
        match self.partition_range {
            Some(range) if range.partition == partition => {
                (Some(range.start.into()), Some(range.end.into()))
            }
            _ => (self.start, self.end),
        }
    }

    pub(super) fn to_query(&self) -> Query {
        fn with<T>(query: Query, value: Option<T>, set: impl FnOnce(Query, T) -> Query) -> Query {
            if let Some(value) = value { set(query, value) } else { query }
        }
        let count = |count: Option<usize>| count.map(|count| count as u64);

        let mut query = if self.backward { Query::backward() } else { Query::forward() };
        if self.uncommitted {
            query = query.isolation(Isolation::ReadUncommitted);
        }
        query = with(query, self.keys.as_ref(), Query::keys);
        query = with(query, self.partitions.clone(), Query::partitions);
        query = with(query, self.start, Query::start);
        query = with(query, self.end, Query::end);
        if let Some(PartitionRange { partition, start, end }) = self.partition_range {
            query = query.start_in(partition, start).end_in(partition, end);
        }
        query = with(query, self.since, Query::since);
        query = with(query, self.until, Query::until);
        query = match self.lateness_ms {
            Some(lateness) => query.lateness(Duration::from_millis(lateness.unsigned_abs())),
            None => query.any_lateness(),
        };
        query = self.filters.iter().map(FilterSpec::to_filter).fold(query, Query::filter);
        query = with(query, count(self.limit), Query::limit);
        query = with(query, count(self.per_partition), Query::limit_per_partition);
        query = with(query, count(self.per_key), Query::limit_per_key);
        query = with(query, count(self.per_key_in_partition), Query::limit_per_key_in_partition);
        if self.by_value {
            query = query.order_by(|a, b| a.value().cmp(&b.value()));
        }
        if self.has_upper_bound() {
            query = query.lenient();
        }
        query = with(query, self.fetch_size, Query::fetch_size);
        query = with(query, self.memory, Query::memory);
        with(query, self.threads, Query::threads)
    }
}

/// Formats the query like `Debug`, but with its keys as escaped text.
impl fmt::Display for QuerySpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let keys = self.keys.iter().flatten().map(|key| key.escape_ascii().to_string());
        write!(f, "keys {:?} in {:?}", Vec::from_iter(keys), Self { keys: None, ..self.clone() })
    }
}

/// A record filter that both the oracle and the library can evaluate.
#[derive(Clone, Debug)]
pub(super) enum FilterSpec {
    Key(String),
    KeyPrefix(&'static str),
    HasHeader(&'static str),
    Header(&'static str, &'static str),
    Contains(&'static str),
    OffsetDividesBy(i64),
}

impl FilterSpec {
    /// Evaluates the filter without kseek.
    pub(super) fn passes(&self, record: &ConsumedRecord) -> bool {
        let values = |name: &'static str| {
            record.headers.iter().filter(|(key, _)| key == name.as_bytes()).map(|(_, value)| value)
        };
        let key = record.key.as_deref();
        let value = record.value.as_deref();
        match *self {
            Self::Key(ref wanted) => key == Some(wanted.as_bytes()),
            Self::KeyPrefix(prefix) => key.is_some_and(|key| key.starts_with(prefix.as_bytes())),
            Self::HasHeader(name) => values(name).next().is_some(),
            Self::Header(name, wanted) => values(name).flatten().any(|v| v == wanted.as_bytes()),
            Self::Contains(text) => {
                value.is_some_and(|value| value.windows(text.len()).any(|w| w == text.as_bytes()))
            }
            Self::OffsetDividesBy(divisor) => record.offset % divisor == 0,
        }
    }

    fn to_filter(&self) -> Filter {
        match *self {
            Self::Key(ref key) => Filter::key(key),
            Self::KeyPrefix(prefix) => Filter::key_prefix(prefix),
            Self::HasHeader(name) => Filter::has_header(name),
            Self::Header(name, value) => Filter::header(name, value),
            Self::Contains(text) => Filter::value_contains(text),
            Self::OffsetDividesBy(divisor) => Filter::custom(move |r| r.offset() % divisor == 0),
        }
    }
}

/// Picks random values for a query's options from the records of the topics under test.
struct ValuePicker<'a> {
    rng: &'a mut Rng,
    records: Vec<&'a ConsumedRecord>,
    /// The smallest partition count among the topics.
    partitions: i32,
}

impl<'a> ValuePicker<'a> {
    fn new(rng: &'a mut Rng, topics: &'a [TopicContents]) -> Self {
        let records =
            topics.iter().flat_map(|topic| &topic.uncommitted).flat_map(|part| &part.records);
        let partitions = topics.iter().map(|topic| topic.uncommitted.len()).min().unwrap();
        Self { rng, records: records.collect(), partitions: partitions as i32 }
    }

    fn keys(&mut self) -> Vec<Vec<u8>> {
        let count = self.pick(&[1, 1, 1, 1, 2, 5, 30]);
        self.several(count..count + 1, Self::key)
    }

    fn key(&mut self) -> Vec<u8> {
        let key = self.maybe(90, |picker| picker.record().key.clone());
        key.flatten().unwrap_or_else(|| "absent".into())
    }

    fn time(&mut self) -> i64 {
        let nudge = self.pick(&[0, 0, 0, 1, -1, 500, -500, -10_000, 1_000_000]);
        (self.record().timestamp.unwrap_or(0) + nudge).max(0)
    }

    fn offset(&mut self) -> i64 {
        let nudge = self.pick(&[0, 0, 0, 1, -1, 40, -40, -1000, 1000]);
        (self.record().offset + nudge).max(0)
    }

    fn position(&mut self, offset: i64) -> Position {
        match self.rng.u8(..20) {
            0 => Position::Earliest,
            1 => Position::Latest,
            _ => offset.into(),
        }
    }

    fn partition(&mut self) -> i32 {
        self.rng.i32(0..self.partitions)
    }

    fn count(&mut self) -> usize {
        self.pick(&[1, 1, 2, 3, 10, 10, 50, 400, 2500])
    }

    fn filter(&mut self) -> FilterSpec {
        match self.rng.u8(..6) {
            0 => FilterSpec::Key(String::from_utf8_lossy(&self.key()).replace('\0', "")),
            1 => FilterSpec::KeyPrefix(self.pick(&["key-1", "k", "brief-", ""])),
            2 => FilterSpec::HasHeader(self.pick(&["source", "trace"])),
            3 => FilterSpec::Header("source", self.pick(&["web", ""])),
            4 => FilterSpec::Contains(self.pick(&["red", "e", "77"])),
            _ => FilterSpec::OffsetDividesBy(self.pick(&[2, 97])),
        }
    }

    fn record(&mut self) -> &'a ConsumedRecord {
        self.records[self.rng.usize(..self.records.len())]
    }

    /// Generates two values and returns the lower first.
    fn pair(&mut self, generate: fn(&mut Self) -> i64) -> (i64, i64) {
        let a = generate(self);
        let b = generate(self);
        (a.min(b), a.max(b))
    }

    /// Generates a list whose length is a random number in `count`.
    fn several<T>(
        &mut self,
        count: std::ops::Range<usize>,
        generate: fn(&mut Self) -> T,
    ) -> Vec<T> {
        (0..self.rng.usize(count)).map(|_| generate(self)).collect()
    }

    /// Generates a value with a probability of `percent`, and otherwise returns `None`.
    fn maybe<T>(&mut self, percent: u8, generate: impl FnOnce(&mut Self) -> T) -> Option<T> {
        (self.rng.u8(..100) < percent).then(|| generate(self))
    }

    fn pick<T: Copy>(&mut self, values: &[T]) -> T {
        values[self.rng.usize(..values.len())]
    }
}
