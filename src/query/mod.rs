//! What to look for.

#[cfg(feature = "aggregate")]
mod canonical;
mod check;
mod derive;
mod filter;
#[cfg(feature = "index")]
mod index;
mod key_names;
mod partitioner;
mod position;

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

#[cfg(feature = "aggregate")]
pub(crate) use canonical::{CanonicalForm, Canonicalizer, WriteCanonical};
pub use filter::{Filter, Verdict};
#[cfg(feature = "index")]
pub(crate) use index::{IndexFolder, IndexName, Term};
pub(crate) use key_names::{KeyNamer, KeyNames};
pub use partitioner::Partitioner;
use position::Edge;
pub use position::Position;

use crate::byte_set::{ByteSet, WARM_STRINGS};
use crate::checkpoint::{Checkpoint, ResumePoint};
use crate::limits::{BATCH_BYTES, LATENESS_MS, MEMORY_BYTES};
use crate::record::Record;
use crate::summary::Strictness;
use crate::timestamp::milliseconds;

/// A question about the records of one or more topics.
///
/// Inside a partition, records come in offset order. Across partitions, a scan merges each
/// partition's next match: going backward it takes the greatest timestamp, going forward the least,
/// with ties settled by topic name and then partition. Tuning never changes an answer.
///
/// A query that contradicts itself is an error when it is run.
///
/// ```
/// use kseek::{Filter, Query};
///
/// let history = Query::backward().key("order_10086").limit(5);
/// let last_from_web = Query::backward().filter(Filter::header("source", "web")).limit(20);
/// let two_minutes = Query::forward().since(1_767_225_600_000).until(1_767_225_720_000);
/// let some_offsets = Query::forward().partitions([3]).start(100).end(250);
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Query {
    pub(crate) direction: Direction,
    pub(crate) keys: Option<Arc<ByteSet>>,
    pub(crate) naming: Option<Arc<KeyNamer>>,
    #[cfg(feature = "aggregate")]
    pub(crate) meaning: Option<Arc<Canonicalizer>>,
    pub(crate) partitions: Option<BTreeSet<i32>>,
    pub(crate) partitioner: Option<Partitioner>,
    start: Edge,
    end: Edge,
    checkpoint: Checkpoint,
    pub(crate) since: Option<i64>,
    pub(crate) until: Option<i64>,
    lateness_ms: Option<i64>,
    pub(crate) strictness: Strictness,
    pub(crate) role: QueryRole,
    pub(crate) looks_up_times: bool,
    pub(crate) filters: Vec<Filter>,
    pub(crate) limit: Option<u64>,
    pub(crate) limit_per_partition: Option<u64>,
    pub(crate) limit_per_key: Option<u64>,
    pub(crate) limit_per_key_in_partition: Option<u64>,
    pub(crate) ranking: Option<Ranking>,
    pub(crate) isolation: Isolation,
    pub(crate) shows_transactions: bool,
    pub(crate) follow: bool,
    pub(crate) is_table: bool,
    #[cfg(feature = "index")]
    pub(crate) index: Option<IndexFolder>,
    pub(crate) max_bytes: Option<u64>,
    /// What earlier scans for the same question have taken of those.
    pub(crate) spent_bytes: u64,
    pub(crate) max_batch_size: usize,
    pub(crate) fetch_size: Option<usize>,
    pub(crate) memory: usize,
    pub(crate) threads: Option<usize>,
}

/// Which records of transactions are visible.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Isolation {
    /// No aborted records, and nothing from the first open transaction on.
    #[default]
    ReadCommitted,
    /// Every record.
    ReadUncommitted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direction {
    Backward,
    Forward,
}

impl Direction {
    /// Whether a scan comes to the first offset before the second.
    pub(crate) fn is_ahead(self, offset: i64, other: i64) -> bool {
        if self == Self::Forward { offset < other } else { offset > other }
    }
}

/// Whose query it is. A question that takes several scans makes queries of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum QueryRole {
    /// The caller's.
    Question,
    /// It wants the records at some offsets, whatever their keys.
    ByOffset,
    /// The same, and has no use for those that retention has taken.
    IfStillThere,
    /// It collects every key's latest record.
    Table,
}

type Compare = dyn Fn(&Record, &Record) -> Ordering + Send + Sync;

#[derive(Clone)]
pub(crate) struct Ranking(pub(crate) Arc<Compare>);

impl Query {
    /// Every record, newest first.
    pub fn backward() -> Self {
        Self { direction: Direction::Backward, ..Self::forward() }
    }

    /// Every record, oldest first.
    pub fn forward() -> Self {
        Self {
            direction: Direction::Forward,
            keys: None,
            naming: None,
            #[cfg(feature = "aggregate")]
            meaning: None,
            partitions: None,
            partitioner: None,
            start: Edge::default(),
            end: Edge::default(),
            checkpoint: Checkpoint::default(),
            since: None,
            until: None,
            lateness_ms: None,
            strictness: Strictness::Usual,
            role: QueryRole::Question,
            looks_up_times: true,
            filters: Vec::new(),
            limit: None,
            limit_per_partition: None,
            limit_per_key: None,
            limit_per_key_in_partition: None,
            ranking: None,
            isolation: Isolation::default(),
            shows_transactions: false,
            follow: false,
            is_table: false,
            #[cfg(feature = "index")]
            index: None,
            max_bytes: None,
            spent_bytes: 0,
            max_batch_size: BATCH_BYTES,
            fetch_size: None,
            memory: MEMORY_BYTES,
            threads: None,
        }
    }

    /// Looks up this key, as well as any given before. See [`keys`](Self::keys).
    pub fn key(self, key: impl AsRef<[u8]>) -> Self {
        self.keys([key])
    }

    /// Looks up these keys in one pass, as well as any given before. No keys match no record.
    ///
    /// Each key is merged as if it were asked alone. Records come key by key, in the order given;
    /// a repeated key counts once.
    ///
    /// Compaction can remove a key's record ahead of a scan. So where the scan meets a gap in the
    /// offsets, what was written since it began is searched as well.
    pub fn keys(mut self, keys: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        let known = Arc::make_mut(self.keys.get_or_insert_default());
        let (mut keys, mut some) = (keys.into_iter().peekable(), Vec::new());
        while keys.peek().is_some() {
            some.extend(keys.by_ref().take(WARM_STRINGS));
            known.warm_for(some.iter().map(AsRef::as_ref), |_| 0);
            some.drain(..).for_each(|key| _ = known.insert(key.as_ref()));
        }
        self
    }

    /// Reads only these partitions, and any given before. One that a topic lacks is an error.
    pub fn partitions(mut self, partitions: impl IntoIterator<Item = i32>) -> Self {
        self.partitions.get_or_insert_default().extend(partitions);
        self
    }

    /// Looks for each key only in the partition that `partitioner` gives it.
    ///
    /// That misses records written by another rule, or before the topic gained partitions. A scan
    /// that [follows](Self::follow) goes with each key to its new partition when that happens.
    pub fn partitioner(self, partitioner: Partitioner) -> Self {
        Self { partitioner: Some(partitioner), ..self }
    }

    /// The lowest offset to read in each partition, whichever the direction.
    pub fn start(mut self, position: impl Into<Position>) -> Self {
        self.start.everywhere = Some(position.into());
        self
    }

    /// The offset before which each partition ends, whichever the direction.
    pub fn end(mut self, position: impl Into<Position>) -> Self {
        self.end.everywhere = Some(position.into());
        self
    }

    /// Overrides [`start`](Self::start) for one partition. The others are still read.
    pub fn start_in(mut self, partition: i32, position: impl Into<Position>) -> Self {
        self.start.by_partition.insert(partition, position.into());
        self
    }

    /// Overrides [`end`](Self::end) for one partition. The others are still read.
    pub fn end_in(mut self, partition: i32, position: impl Into<Position>) -> Self {
        self.end.by_partition.insert(partition, position.into());
        self
    }

    /// Overrides [`start`](Self::start) and [`start_in`](Self::start_in) for one partition of one
    /// topic. If the partition then starts above its end, it gives nothing.
    pub fn start_in_topic(
        mut self,
        topic: &str,
        partition: i32,
        position: impl Into<Position>,
    ) -> Self {
        self.start.by_topic.entry(topic.into()).or_default().insert(partition, position.into());
        self
    }

    /// Overrides [`end`](Self::end) and [`end_in`](Self::end_in) for one partition of one topic.
    pub fn end_in_topic(
        mut self,
        topic: &str,
        partition: i32,
        position: impl Into<Position>,
    ) -> Self {
        self.end.by_topic.entry(topic.into()).or_default().insert(partition, position.into());
        self
    }

    /// Starts each partition where a checkpoint says, with no gap and no repeat. One that it does
    /// not name starts as it would without. The scan's own checkpoint keeps the places of the topics
    /// and partitions that it does not read.
    ///
    /// The scan is an error of kind [`LogChanged`](crate::ErrorKind::LogChanged) if a log no longer
    /// holds that offset, has been truncated below it, or has been made again.
    pub fn resume(self, checkpoint: &Checkpoint) -> Self {
        Self { checkpoint: checkpoint.clone(), ..self }
    }

    /// Only records stamped at or after this many milliseconds since the epoch.
    ///
    /// This is exact, however disordered the timestamps. A record with none does not match.
    pub fn since(self, time_ms: i64) -> Self {
        Self { since: Some(time_ms), ..self }
    }

    /// The same as [`since`](Self::since), for a `SystemTime` or a date library's instant.
    pub fn since_time(self, time: impl Into<SystemTime>) -> Self {
        self.since(milliseconds(time.into()))
    }

    /// Only records stamped before this many milliseconds since the epoch.
    ///
    /// Kafka cannot bound timestamps from above, so each partition is read to its end, unless the
    /// query has a [`lateness`](Self::lateness). A record with no timestamp does not match.
    ///
    /// A forward scan does not make its records wait for that. It first merges each partition as far
    /// as its first 1,000 records in a row that are all 10 s or more past this time, and then the
    /// matches that follow those.
    ///
    /// A look-up or a table with an upper bound fails if a version that it would have given may
    /// have been [compacted away](crate::DoubtKind::Superseded).
    pub fn until(self, time_ms: i64) -> Self {
        Self { until: Some(time_ms), ..self }
    }

    /// The same as [`until`](Self::until), for a `SystemTime` or a date library's instant.
    pub fn until_time(self, time: impl Into<SystemTime>) -> Self {
        self.until(milliseconds(time.into()))
    }

    /// Lets [`until`](Self::until) end a partition at its first 1,000 records in a row that are all
    /// this much later or more. Matches that follow those are missed, and the [`Summary`](crate::Summary) reports
    /// each such cut.
    pub fn lateness(self, lateness: Duration) -> Self {
        Self { lateness_ms: lateness.as_millis().try_into().ok(), ..self }
    }

    /// Takes back a [`lateness`](Self::lateness). This is the default.
    pub fn any_lateness(self) -> Self {
        Self { lateness_ms: None, ..self }
    }

    /// Never asks a broker where a time begins, for one whose answer can be too late.
    ///
    /// Nothing is then ruled out by time: [`since`](Self::since) and [`until`](Self::until) read
    /// from the start of the log, and a look-up reads whole each partition that lacks the key.
    pub fn no_time_lookup(self) -> Self {
        Self { looks_up_times: false, ..self }
    }

    /// Lets an answer that is not [certain](crate::Summary::is_certain) end with no error. Its
    /// [doubts](crate::Summary::doubts) then say what it may lack.
    ///
    /// By default an error of kind [`Incomplete`](crate::ErrorKind::Incomplete) follows its records.
    pub fn lenient(self) -> Self {
        Self { strictness: Strictness::Lenient, ..self }
    }

    /// Also ends with that error if an open transaction hides offsets of the range, if an offset of
    /// the query is outside the log, or if a log directory lacks records that could be a better hit.
    ///
    /// It implies [`any_lateness`](Self::any_lateness), and replaces [`lenient`](Self::lenient).
    pub fn strict(self) -> Self {
        Self { strictness: Strictness::Strict, ..self }
    }

    /// Only records that pass this filter, and all given before. They are tested in that order.
    pub fn filter(mut self, filter: Filter) -> Self {
        self.filters.push(filter);
        self
    }

    /// At most this many records in all.
    ///
    /// Limits count real records, after filters. They apply per key, then per partition, then
    /// overall.
    pub fn limit(self, records: u64) -> Self {
        Self { limit: Some(records), ..self }
    }

    /// At most this many records from each partition.
    pub fn limit_per_partition(self, records: u64) -> Self {
        Self { limit_per_partition: Some(records), ..self }
    }

    /// At most this many records for each of the [`keys`](Self::keys), in each topic.
    ///
    /// A key's records then come topic by topic, in the order of their names.
    pub fn limit_per_key(self, records: u64) -> Self {
        Self { limit_per_key: Some(records), ..self }
    }

    /// At most this many records for each of the [`keys`](Self::keys), in each partition.
    pub fn limit_per_key_in_partition(self, records: u64) -> Self {
        Self { limit_per_key_in_partition: Some(records), ..self }
    }

    /// Takes each partition's first match for a key, and orders those by `compare` in place of
    /// their timestamps: greatest first going backward, and ties in the usual order.
    ///
    /// Timestamps then rule nothing out, so a partition that lacks the key is read whole.
    ///
    /// ```
    /// # use kseek::{Query, Record};
    /// fn version(record: &Record) -> Option<&[u8]> {
    ///     record.headers().find(|header| header.key() == b"version")?.value()
    /// }
    /// let query = Query::backward().key("k").order_by(|a, b| version(a).cmp(&version(b))).limit(1);
    /// ```
    pub fn order_by(
        self,
        compare: impl Fn(&Record, &Record) -> Ordering + Send + Sync + 'static,
    ) -> Self {
        Self { ranking: Some(Ranking(Arc::new(compare))), ..self }
    }

    /// Only each key's latest record in each topic: the one that a look-up would give, which may be
    /// a tombstone. Records with no key are left out, and the [`Summary`](crate::Summary) counts them.
    ///
    /// Offsets and times choose which versions count. Filters and limits apply afterwards, to the
    /// latest alone. The scan or fold goes forward. It reads the range once, before it gives anything,
    /// and keeps the latest records: past its [`memory`](Self::memory), in a temporary file.
    ///
    /// ```
    /// # use kseek::{Filter, Query};
    /// let state = Query::forward().latest_per_key().filter(Filter::custom(|it| !it.is_tombstone()));
    /// ```
    #[cfg(feature = "aggregate")]
    pub fn latest_per_key(self) -> Self {
        Self { is_table: true, ..self }
    }

    /// Which records of transactions are visible. The default is [`Isolation::ReadCommitted`].
    pub fn isolation(self, isolation: Isolation) -> Self {
        Self { isolation, shows_transactions: false, ..self }
    }

    /// Reads uncommitted, and works out [what became](Record::transaction) of each transaction.
    /// Filters see that too. It replaces the [`isolation`](Self::isolation) level, and cannot
    /// [follow](Self::follow).
    ///
    /// If the scan goes past the first open transaction, all from there on is read once more.
    #[cfg(feature = "transactions")]
    pub fn show_transactions(self) -> Self {
        Self { isolation: Isolation::ReadUncommitted, shows_transactions: true, ..self }
    }

    /// Goes on with new records once a forward scan reaches the end, until a limit is met.
    ///
    /// From there on, order is kept only inside a partition. Partitions that a topic gains are
    /// picked up, unless the query names its [`partitions`](Self::partitions). Any
    /// [`keys`](Self::keys) share one merge, since none of them is ever finished.
    pub fn follow(self) -> Self {
        Self { follow: true, ..self }
    }

    /// Gives up with an error, if the answer is not known after reading this many bytes.
    pub fn max_bytes(self, bytes: u64) -> Self {
        Self { max_bytes: Some(bytes), ..self }
    }

    /// Refuses a batch that decompresses to more than this. The default is 256 MiB.
    pub fn max_batch_size(self, bytes: usize) -> Self {
        Self { max_batch_size: bytes, ..self }
    }

    /// The most that one read asks of one partition; a larger batch is still read whole. The
    /// default is 1 MiB, and up to 4 in a long scan or where batches are large.
    pub fn fetch_size(self, bytes: usize) -> Self {
        Self { fetch_size: Some(bytes.max(1)), ..self }
    }

    /// The memory for reads under way and matches that wait their turn, beyond one read's matches
    /// for each partition. The default is 256 MiB, of which most scans use under 40.
    ///
    /// Less makes a scan slower, and never makes it fail.
    pub fn memory(self, bytes: usize) -> Self {
        Self { memory: bytes.max(1), ..self }
    }

    /// The most threads to decode on. With 0, decoding and filters run on the caller's.
    ///
    /// The default is one for each core, up to 8. They start only when a scan proves long.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads: Some(threads), ..self }
    }
}

/// What the engine asks of a query.
impl Query {
    /// The partitions that have a start or an end of their own.
    pub(crate) fn named_edges(&self, topic: &str) -> impl Iterator<Item = i32> {
        let overrides = self.start.overrides(topic).chain(self.end.overrides(topic));
        overrides.flat_map(|positions| positions.keys().copied())
    }

    pub(crate) fn start_of(&self, topic: &str, partition: i32) -> Option<Position> {
        self.start.position(topic, partition)
    }

    pub(crate) fn end_of(&self, topic: &str, partition: i32) -> Option<Position> {
        self.end.position(topic, partition)
    }

    pub(crate) fn resumes_at(&self, topic: &Arc<str>, partition: i32) -> Option<ResumePoint> {
        self.checkpoint.marks.get(&(topic.clone(), partition)).copied()
    }

    /// The only key that can match, if there is one.
    pub(crate) fn only_key(&self) -> Option<&[u8]> {
        match &self.keys {
            Some(keys) => (keys.len() == 1 && self.naming.is_none()).then(|| keys.get(0)),
            None => self.filters.iter().find_map(Filter::only_key),
        }
    }

    /// Whether a limit or a ranking may leave matches out.
    pub(crate) fn has_limit(&self) -> bool {
        let per_key = self.limit_per_key.or(self.limit_per_key_in_partition);
        self.limit.or(self.limit_per_partition).or(per_key).is_some() || self.ranking.is_some()
    }

    /// Whether the scan goes on into partitions that its topics gain.
    pub(crate) fn follows_growth(&self) -> bool {
        self.follow && self.partitions.is_none()
    }

    /// Whether the answer is made of some keys' latest records, so that an older version in place of
    /// one would be wrong.
    pub(crate) fn seeks_latest(&self) -> bool {
        let has_keys = self.keys.is_some() || self.filters.iter().any(|filter| filter.is_on_key);
        match self.role {
            QueryRole::Question => {
                self.direction == Direction::Backward && has_keys && self.has_limit()
            }
            QueryRole::Table => true,
            QueryRole::ByOffset | QueryRole::IfStillThere => false,
        }
    }

    /// Whether it seeks the latest records as of an upper bound.
    pub(crate) fn is_as_of_bound(&self) -> bool {
        self.seeks_latest() && (self.until.is_some() || self.end.is_set())
    }

    /// The time from which a long run of records ends a partition.
    pub(crate) fn cut_time(&self) -> Option<i64> {
        let lateness = self.lateness_ms.filter(|_| self.strictness != Strictness::Strict)?;
        self.until?.checked_add(lateness)
    }

    /// The time from which such a run only puts the rest of the partition last in a merge.
    pub(crate) fn late_time(&self) -> Option<i64> {
        let is_one_merge = self.direction == Direction::Forward && self.keys.is_none();
        self.until.filter(|_| is_one_merge && self.cut_time().is_none())?.checked_add(LATENESS_MS)
    }

    /// The places that the query resumes at.
    pub(crate) fn checkpoint(&self) -> Checkpoint {
        self.checkpoint.clone()
    }
}

impl fmt::Debug for Ranking {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Ranking")
    }
}
