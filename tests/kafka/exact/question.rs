//! A random question, in a form that the library, the command and the oracle can each be given.

use std::fmt;
use std::time::Duration;

use fastrand::Rng;
use kseek::{Filter, Isolation, Position, Query};

use super::oracle::Truth;
use crate::lab::Row;

#[derive(Clone, Debug)]
pub(super) struct Question {
    pub(super) backward: bool,
    pub(super) uncommitted: bool,
    pub(super) keys: Option<Vec<Vec<u8>>>,
    pub(super) partitions: Option<Vec<i32>>,
    pub(super) range: Range,
    /// Overrides `range` in one partition.
    pub(super) own_range: Option<(i32, i64, i64)>,
    pub(super) since: Option<i64>,
    pub(super) until: Option<i64>,
    /// None is any lateness.
    pub(super) lateness_ms: Option<i64>,
    pub(super) tests: Vec<Test>,
    pub(super) limit: Option<usize>,
    pub(super) per_partition: Option<usize>,
    pub(super) per_key: Option<usize>,
    pub(super) per_key_in_partition: Option<usize>,
    /// Ranks a key's records by their values.
    pub(super) by_value: bool,
    pub(super) fetch_size: Option<usize>,
    pub(super) memory: Option<usize>,
    pub(super) threads: Option<usize>,
}

type Range = (Option<Position>, Option<Position>);

impl Question {
    /// Its keys, offsets and times are at or beside those of real records, where the edges are.
    pub(super) fn random(rng: &mut Rng, topics: &[Truth]) -> Self {
        let mut dice = Dice::new(rng, topics);
        let keys = dice.maybe(50, Dice::keys);
        let per_key = |percent| if keys.is_some() { percent } else { 0 };
        let (since, until) = dice.pair(Dice::time);
        let (start, end) = dice.pair(Dice::offset);
        let partitions = dice.maybe(25, |dice| dice.several(1..4, Dice::partition));
        Self {
            backward: dice.rng.u8(..3) > 0,
            uncommitted: dice.rng.u8(..3) == 0,
            range: (dice.maybe(25, |d| d.position(start)), dice.maybe(25, |d| d.position(end))),
            own_range: dice.maybe(10, |dice| {
                let (start, end) = dice.pair(Dice::offset);
                (partitions.as_ref().map_or_else(|| dice.partition(), |all| all[0]), start, end)
            }),
            partitions,
            since: dice.maybe(30, |_| since),
            until: dice.maybe(35, |_| until),
            lateness_ms: dice.maybe(50, |dice| dice.pick(&[0, 1, 2000, 10_000, 10_000])),
            tests: dice.maybe(35, |dice| dice.several(1..3, Dice::test)).unwrap_or_default(),
            limit: dice.maybe(if keys.is_some() { 25 } else { 65 }, Dice::count),
            per_partition: dice.maybe(20, Dice::count),
            per_key: dice.maybe(per_key(65), |dice| dice.pick(&[1, 1, 1, 2, 5, 40])),
            per_key_in_partition: dice.maybe(per_key(20), |dice| dice.pick(&[1, 1, 3])),
            by_value: dice.rng.u8(..100) < per_key(10),
            keys,
            fetch_size: dice.maybe(70, |dice| dice.pick(&[1, 100, 700, 3000, 20_000, 200_000])),
            memory: dice.maybe(40, |dice| dice.pick(&[1, 2000, 50_000, 1 << 20])),
            threads: dice.maybe(60, |dice| dice.pick(&[0, 1, 3])),
        }
    }

    /// Whether it names a key, or a header's value.
    pub(super) fn suits_an_index(&self) -> bool {
        self.keys.is_some()
            || self.tests.iter().any(|it| matches!(it, Test::Key(_) | Test::Header(..)))
    }

    /// Below an upper bound, a key's latest record may have been compacted away. Such a question is
    /// asked leniently, so that what is left can be compared.
    pub(super) fn has_upper_bound(&self) -> bool {
        self.until.is_some() || self.range.1.is_some() || self.own_range.is_some()
    }

    pub(super) fn range_of(&self, partition: i32) -> Range {
        match self.own_range {
            Some((own, start, end)) if own == partition => (Some(start.into()), Some(end.into())),
            _ => self.range,
        }
    }

    pub(super) fn to_query(&self) -> Query {
        fn with<T>(query: Query, value: Option<T>, set: impl FnOnce(Query, T) -> Query) -> Query {
            if let Some(value) = value { set(query, value) } else { query }
        }
        let count = |count: Option<usize>| count.map(|count| count as u64);

        let mut query = if self.backward { Query::backward() } else { Query::forward() };
        query =
            with(query, self.uncommitted.then_some(Isolation::ReadUncommitted), Query::isolation);
        query = with(query, self.keys.as_ref(), Query::keys);
        query = with(query, self.partitions.clone(), Query::partitions);
        query = with(query, self.range.0, Query::start);
        query = with(query, self.range.1, Query::end);
        query =
            with(query, self.own_range, |q, (p, start, end)| q.start_in(p, start).end_in(p, end));
        query = with(query, self.since, Query::since);
        query = with(query, self.until, Query::until);
        query = match self.lateness_ms {
            Some(lateness) => query.lateness(Duration::from_millis(lateness.unsigned_abs())),
            None => query.any_lateness(),
        };
        query = self.tests.iter().map(Test::to_filter).fold(query, Query::filter);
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

/// The question as the library sees it, with its keys legible.
impl fmt::Display for Question {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let keys = self.keys.iter().flatten().map(|key| key.escape_ascii().to_string());
        write!(f, "keys {:?} in {:?}", Vec::from_iter(keys), Self { keys: None, ..self.clone() })
    }
}

#[derive(Clone, Debug)]
pub(super) enum Test {
    Key(String),
    KeyPrefix(&'static str),
    HasHeader(&'static str),
    Header(&'static str, &'static str),
    Contains(&'static str),
    OffsetDividesBy(i64),
}

impl Test {
    pub(super) fn passes(&self, row: &Row) -> bool {
        let values = |name: &'static str| {
            row.headers.iter().filter(|(key, _)| key == name.as_bytes()).map(|(_, value)| value)
        };
        let (key, value) = (row.key.as_deref(), row.value.as_deref());
        match *self {
            Self::Key(ref wanted) => key == Some(wanted.as_bytes()),
            Self::KeyPrefix(prefix) => key.is_some_and(|key| key.starts_with(prefix.as_bytes())),
            Self::HasHeader(name) => values(name).next().is_some(),
            Self::Header(name, wanted) => values(name).flatten().any(|v| v == wanted.as_bytes()),
            Self::Contains(text) => {
                value.is_some_and(|value| value.windows(text.len()).any(|w| w == text.as_bytes()))
            }
            Self::OffsetDividesBy(divisor) => row.offset % divisor == 0,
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

struct Dice<'a> {
    rng: &'a mut Rng,
    rows: Vec<&'a Row>,
    /// How many partitions every topic has.
    partitions: i32,
}

impl<'a> Dice<'a> {
    fn new(rng: &'a mut Rng, topics: &'a [Truth]) -> Self {
        let rows = topics.iter().flat_map(|topic| &topic.uncommitted).flat_map(|part| &part.rows);
        let partitions = topics.iter().map(|topic| topic.uncommitted.len()).min().unwrap();
        Self { rng, rows: rows.collect(), partitions: partitions as i32 }
    }

    fn keys(&mut self) -> Vec<Vec<u8>> {
        let count = self.pick(&[1, 1, 1, 1, 2, 5, 30]);
        self.several(count..count + 1, Self::key)
    }

    fn key(&mut self) -> Vec<u8> {
        let key = self.maybe(90, |dice| dice.row().key.clone());
        key.flatten().unwrap_or_else(|| "absent".into())
    }

    fn time(&mut self) -> i64 {
        let nudge = self.pick(&[0, 0, 0, 1, -1, 500, -500, -10_000, 1_000_000]);
        (self.row().timestamp.unwrap_or(0) + nudge).max(0)
    }

    fn offset(&mut self) -> i64 {
        let nudge = self.pick(&[0, 0, 0, 1, -1, 40, -40, -1000, 1000]);
        (self.row().offset + nudge).max(0)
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

    fn test(&mut self) -> Test {
        match self.rng.u8(..6) {
            0 => Test::Key(String::from_utf8_lossy(&self.key()).replace('\0', "")),
            1 => Test::KeyPrefix(self.pick(&["key-1", "k", "brief-", ""])),
            2 => Test::HasHeader(self.pick(&["source", "trace"])),
            3 => Test::Header("source", self.pick(&["web", ""])),
            4 => Test::Contains(self.pick(&["red", "e", "77"])),
            _ => Test::OffsetDividesBy(self.pick(&[2, 97])),
        }
    }

    fn row(&mut self) -> &'a Row {
        self.rows[self.rng.usize(..self.rows.len())]
    }

    /// Two values, the lower first.
    fn pair(&mut self, roll: fn(&mut Self) -> i64) -> (i64, i64) {
        let (a, b) = (roll(self), roll(self));
        (a.min(b), a.max(b))
    }

    fn several<T>(&mut self, count: std::ops::Range<usize>, roll: fn(&mut Self) -> T) -> Vec<T> {
        (0..self.rng.usize(count)).map(|_| roll(self)).collect()
    }

    fn maybe<T>(&mut self, percent: u8, roll: impl FnOnce(&mut Self) -> T) -> Option<T> {
        (self.rng.u8(..100) < percent).then(|| roll(self))
    }

    fn pick<T: Copy>(&mut self, values: &[T]) -> T {
        values[self.rng.usize(..values.len())]
    }
}
