//! A query, and the methods that build one.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::canonical::Canonicalizer;
use super::direction::Direction;
use super::filter::Filter;
use super::index::IndexRoot;
use super::key_names::KeyNamer;
use super::partitioner::Partitioner;
use super::position::{Position, RangeEnd};
use crate::byte_set::{ByteSet, PREFETCH_STRINGS};
use crate::checkpoint::Checkpoint;
use crate::limits::{BATCH_BYTES, MEMORY_BYTES};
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
    /// Set if `keys` holds decoded names of keys, and not their stored bytes.
    pub(crate) naming: Option<Arc<KeyNamer>>,
    /// Set if a comparison is to go by decoded keys and values.
    pub(crate) meaning: Option<Arc<Canonicalizer>>,
    pub(crate) partitions: Option<BTreeSet<i32>>,
    pub(crate) partitioner: Option<Partitioner>,
    pub(super) start: RangeEnd,
    pub(super) end: RangeEnd,
    pub(super) checkpoint: Checkpoint,
    pub(crate) since: Option<i64>,
    pub(crate) until: Option<i64>,
    pub(super) lateness_ms: Option<i64>,
    pub(crate) strictness: Strictness,
    pub(crate) role: QueryRole,
    /// Whether ListOffsets may be asked where a time begins.
    pub(crate) looks_up_times: bool,
    pub(crate) filters: Vec<Filter>,
    pub(crate) limit: Option<u64>,
    pub(crate) limit_per_partition: Option<u64>,
    pub(crate) limit_per_key: Option<u64>,
    pub(crate) limit_per_key_in_partition: Option<u64>,
    /// Set by `order_by`.
    pub(crate) ranking: Option<Ranking>,
    pub(crate) isolation: Isolation,
    pub(crate) shows_transactions: bool,
    pub(crate) follow: bool,
    /// Set by `latest_per_key`.
    pub(crate) is_table: bool,
    pub(crate) index: Option<IndexRoot>,
    pub(crate) max_bytes: Option<u64>,
    /// How much of `max_bytes` earlier scans for the same question have read.
    pub(crate) spent_bytes: u64,
    pub(crate) max_batch_size: usize,
    pub(crate) fetch_size: Option<usize>,
    pub(crate) memory: usize,
    pub(crate) threads: Option<usize>,
    /// Whether the scan's sink runs a caller's code or writes files.
    pub(super) has_blocking_sink: bool,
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

/// What a query is for. A question that takes several scans derives queries of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum QueryRole {
    /// It is the caller's own query.
    Question,
    /// It reads the records at certain offsets, so it does not follow keys that compaction moves.
    ByOffset,
    /// Like `ByOffset`, but records that retention has removed are skipped with no error.
    IfStillThere,
    /// It collects every key's latest record.
    Table,
}

type CompareRecords = dyn Fn(&Record, &Record) -> Ordering + Send + Sync;

#[derive(Clone)]
pub(crate) struct Ranking(pub(crate) Arc<CompareRecords>);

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
            meaning: None,
            partitions: None,
            partitioner: None,
            start: RangeEnd::default(),
            end: RangeEnd::default(),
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
            index: None,
            max_bytes: None,
            spent_bytes: 0,
            max_batch_size: BATCH_BYTES,
            fetch_size: None,
            memory: MEMORY_BYTES,
            threads: None,
            has_blocking_sink: false,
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
        let mut keys = keys.into_iter().peekable();
        let mut group = Vec::new();
        while keys.peek().is_some() {
            group.extend(keys.by_ref().take(PREFETCH_STRINGS));
            known.prefetch_for(group.iter().map(AsRef::as_ref), |_| 0);
            for key in group.drain(..) {
                known.insert(key.as_ref());
            }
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

    /// Starts each partition where a checkpoint says, with no gap and no repeat. A partition
    /// that the checkpoint does not name starts as usual. The scan's own checkpoint keeps the
    /// offsets of the topics and partitions that it does not read.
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

    /// Removes a [`lateness`](Self::lateness). This is the default.
    pub fn any_lateness(self) -> Self {
        Self { lateness_ms: None, ..self }
    }

    /// Never asks a broker for the first offset at a time. Use it with a broker whose answer can be
    /// too late.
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
        self.filters.extend(filter.into_parts());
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

    /// Which records of transactions are visible. The default is [`Isolation::ReadCommitted`].
    pub fn isolation(self, isolation: Isolation) -> Self {
        Self { isolation, shows_transactions: false, ..self }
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

    /// The most threads to decode on. With 0, decoding and filters run on the caller's thread,
    /// even if that is an async executor's.
    ///
    /// The default is one for each core, up to 8. They start only when a scan proves long.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads: Some(threads), ..self }
    }
}

impl fmt::Debug for Ranking {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Ranking")
    }
}
