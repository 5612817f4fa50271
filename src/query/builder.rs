//! A query, and the methods that build one.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, SystemTime};

use super::cancel_flag::CancelFlag;
use super::canonical::Canonicalizer;
use super::direction::Direction;
use super::filter::Filter;
use super::fixed_ends::{FixedEnds, KeptTable};
use super::index::IndexRoot;
use super::key_names::KeyNamer;
use super::partitioner::Partitioner;
use super::position::{Position, RangeEnd};
use crate::byte_set::ByteSet;
use crate::checkpoint::Checkpoint;
use crate::hash_index::PREFETCH_STRINGS;
use crate::limits::{BATCH_BYTES, MEMORY_BYTES};
use crate::record::Record;
use crate::summary::Strictness;
use crate::timestamp::milliseconds;

/// Which records to find in one or more topics, and in what order.
///
/// Within a partition, records come in offset order, ascending or descending. A scan merges
/// partitions by comparing the next match of each: it takes the greatest timestamp going backward,
/// and the least going forward. Ties are settled by topic name and then by partition. Tuning
/// options, such as [`threads`](Self::threads) and [`memory`](Self::memory), never change an
/// answer.
///
/// Building a query never fails. If its settings contradict each other, running it gives an error.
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
    /// Set if `keys` holds the text that keys decode to, and not their bytes as they are in the
    /// log.
    pub(crate) naming: Option<Arc<KeyNamer>>,
    /// Set if a comparison of two topics is to compare decoded keys and values, and not their
    /// bytes.
    pub(crate) meaning: Option<Arc<Canonicalizer>>,
    pub(crate) partitions: Option<BTreeSet<i32>>,
    /// For the topics that it has, this replaces `partitions`.
    pub(crate) partitions_by_topic: BTreeMap<Arc<str>, BTreeSet<i32>>,
    pub(crate) partitioner: Option<Partitioner>,
    pub(super) start: RangeEnd,
    pub(super) end: RangeEnd,
    pub(crate) fixed_ends: Option<FixedEnds>,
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
    /// Set if all the scans of a table are to share the records that the first one collects.
    pub(crate) kept_table: Option<KeptTable>,
    pub(crate) index: Option<IndexRoot>,
    pub(crate) max_bytes: Option<u64>,
    /// How much of `max_bytes` has been used by earlier scans, in an operation that takes several.
    pub(crate) spent_bytes: u64,
    pub(crate) cancel_flag: CancelFlag,
    pub(crate) max_batch_size: usize,
    pub(crate) fetch_size: Option<usize>,
    pub(crate) memory: usize,
    pub(crate) threads: Option<usize>,
    /// Whether the scan's sink, which makes the answer from the matches, runs a caller's code or
    /// writes files.
    pub(super) has_blocking_sink: bool,
    /// Whether even a short scan leaves its work to a worker, because the thread that polls it has
    /// other scans to poll.
    pub(crate) starts_with_worker: bool,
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

/// What a query is for. An operation that takes several scans derives its own queries from the
/// caller's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum QueryRole {
    /// It is the caller's own query.
    Question,
    /// It reads the records at certain offsets. If compaction removes one, it does not look for the
    /// newer record of that key.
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
            partitions_by_topic: BTreeMap::new(),
            partitioner: None,
            start: RangeEnd::default(),
            end: RangeEnd::default(),
            fixed_ends: None,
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
            kept_table: None,
            index: None,
            max_bytes: None,
            spent_bytes: 0,
            cancel_flag: CancelFlag::default(),
            max_batch_size: BATCH_BYTES,
            fetch_size: None,
            memory: MEMORY_BYTES,
            threads: None,
            has_blocking_sink: false,
            starts_with_worker: false,
        }
    }

    /// Looks up this key, as well as any given before. See [`keys`](Self::keys).
    pub fn key(self, key: impl AsRef<[u8]>) -> Self {
        self.keys([key])
    }

    /// Looks up these keys, as well as any given before, all in one read of the topic. If the list
    /// of keys is empty, no record matches.
    ///
    /// Records come key by key, in the order that the keys were given. Each key's records are in
    /// the order that a query for that key alone would give. A repeated key counts once.
    ///
    /// Compaction can remove a key's record before the scan reaches it, if the key is written
    /// again. So if the scan meets offsets whose records have been removed, it also searches what
    /// was written since it began.
    pub fn keys(mut self, keys: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        let known = Arc::make_mut(self.keys.get_or_insert_default());
        let mut keys = keys.into_iter().peekable();
        // Keys are inserted in groups, so that the set's memory can be prefetched for each group.
        let mut group = Vec::new();
        while keys.peek().is_some() {
            group.extend(keys.by_ref().take(PREFETCH_STRINGS));
            known.prefetch_for(group.iter().map(AsRef::as_ref));
            for key in group.drain(..) {
                known.insert(key.as_ref());
            }
        }
        self
    }

    /// Reads only these partitions, and any given before. If a topic lacks one of them, running the
    /// query gives an error.
    pub fn partitions(mut self, partitions: impl IntoIterator<Item = i32>) -> Self {
        self.partitions.get_or_insert_default().extend(partitions);
        self
    }

    /// Overrides [`partitions`](Self::partitions) for one topic. Repeated calls for a topic add to
    /// its list.
    pub fn partitions_in_topic(
        mut self,
        topic: &str,
        partitions: impl IntoIterator<Item = i32>,
    ) -> Self {
        self.partitions_by_topic.entry(topic.into()).or_default().extend(partitions);
        self
    }

    /// Looks for each key only in the partition that `partitioner` gives it.
    ///
    /// This misses records that were written with another partitioner, or before the topic gained
    /// partitions. If the topic gains partitions while a scan [follows](Self::follow) it, the scan
    /// looks for each key in the key's new partition.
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

    /// Starts each partition where a checkpoint says, so that no record is missed or repeated. A
    /// partition that the checkpoint does not name starts as usual. If the checkpoint names
    /// partitions that this scan does not read, their offsets are carried over to this scan's own
    /// checkpoint.
    ///
    /// The scan gives an error of kind [`LogChanged`](crate::ErrorKind::LogChanged) if a log no
    /// longer holds the checkpoint's offset, has been truncated below it, or has been recreated.
    pub fn resume(self, checkpoint: &Checkpoint) -> Self {
        Self { checkpoint: checkpoint.clone(), ..self }
    }

    /// Keeps only records whose timestamp is at or after this time, in milliseconds since the
    /// epoch.
    ///
    /// The result is exact even if timestamps are out of order. A record with no timestamp does not
    /// match.
    pub fn since(self, time_ms: i64) -> Self {
        Self { since: Some(time_ms), ..self }
    }

    /// The same as [`since`](Self::since), for a `SystemTime` or a date library's instant.
    pub fn since_time(self, time: impl Into<SystemTime>) -> Self {
        self.since(milliseconds(time.into()))
    }

    /// Keeps only records whose timestamp is before this time, in milliseconds since the epoch.
    ///
    /// A record with an old timestamp can be at any offset, and Kafka cannot say where the last one
    /// is. So each partition is read to its end, unless the query has a
    /// [`lateness`](Self::lateness). A record with no timestamp does not match.
    ///
    /// So that its output need not wait for that, a forward scan merges in two stages. The first
    /// stage takes each partition up to its first run of 1,000 records that are all at least 10 s
    /// past this time. The second stage gives any matches that follow those runs.
    ///
    /// A look-up or a `latest_per_key` query with an upper bound fails if a record that it would
    /// have given may have been [compacted away](crate::DoubtKind::Superseded).
    pub fn until(self, time_ms: i64) -> Self {
        Self { until: Some(time_ms), ..self }
    }

    /// The same as [`until`](Self::until), for a `SystemTime` or a date library's instant.
    pub fn until_time(self, time: impl Into<SystemTime>) -> Self {
        self.until(milliseconds(time.into()))
    }

    /// Stops reading a partition at its first run of 1,000 records whose timestamps are all at
    /// least `lateness` past [`until`](Self::until). Any matches after that run are missed. The
    /// [`Summary`](crate::Summary) reports each partition that was cut short.
    pub fn lateness(self, lateness: Duration) -> Self {
        Self { lateness_ms: lateness.as_millis().try_into().ok(), ..self }
    }

    /// Removes a [`lateness`](Self::lateness). This is the default.
    pub fn any_lateness(self) -> Self {
        Self { lateness_ms: None, ..self }
    }

    /// Never asks a broker for the first offset at a time. Use this with a broker that can answer
    /// with too high an offset.
    ///
    /// No offsets are then skipped because of their time: [`since`](Self::since) and
    /// [`until`](Self::until) read from the start of the log, and a look-up reads all of each
    /// partition that lacks the key.
    pub fn no_time_lookup(self) -> Self {
        Self { looks_up_times: false, ..self }
    }

    /// Lets an answer that is not [certain](crate::Summary::is_certain) end with no error. Its
    /// [doubts](crate::Summary::doubts) then say what it may lack.
    ///
    /// By default, such an answer ends with an error of kind
    /// [`Incomplete`](crate::ErrorKind::Incomplete), after its records.
    pub fn lenient(self) -> Self {
        Self { strictness: Strictness::Lenient, ..self }
    }

    /// Ends the scan with an error of kind [`Incomplete`](crate::ErrorKind::Incomplete) in three
    /// more cases than the default: if an open transaction hides offsets of the range, if an offset
    /// of the query is outside the log, or if a log directory lacks old records that could have
    /// been in the answer.
    ///
    /// It implies [`any_lateness`](Self::any_lateness), and replaces [`lenient`](Self::lenient).
    pub fn strict(self) -> Self {
        Self { strictness: Strictness::Strict, ..self }
    }

    /// Keeps only records that pass this filter and all filters given before. Filters are applied
    /// in the order given.
    pub fn filter(mut self, filter: Filter) -> Self {
        self.filters.extend(filter.into_parts());
        self
    }

    /// At most this many records in all.
    ///
    /// Limits count the records that pass the filters, and never offsets or transaction markers.
    /// The limits per key apply first, then the limit per partition, and then this one.
    pub fn limit(self, records: u64) -> Self {
        Self { limit: Some(records), ..self }
    }

    /// At most this many records from each partition.
    pub fn limit_per_partition(self, records: u64) -> Self {
        Self { limit_per_partition: Some(records), ..self }
    }

    /// At most this many records for each of the [`keys`](Self::keys), in each topic.
    ///
    /// A key's records then come topic by topic, in the order of the topics' names.
    pub fn limit_per_key(self, records: u64) -> Self {
        Self { limit_per_key: Some(records), ..self }
    }

    /// At most this many records for each of the [`keys`](Self::keys), in each partition.
    pub fn limit_per_key_in_partition(self, records: u64) -> Self {
        Self { limit_per_key_in_partition: Some(records), ..self }
    }

    /// Chooses among partitions with `compare`, in place of timestamps. The scan takes each
    /// partition's first match for a key, and orders those records by `compare`. A backward scan
    /// gives the greatest first. Ties keep the usual order.
    ///
    /// Timestamps then cannot end the search early, so a partition that lacks the key is read in
    /// full.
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
    /// The new records are in order only within each partition. Partitions that a topic gains are
    /// read too, unless the query names its [`partitions`](Self::partitions). The records of
    /// several [`keys`](Self::keys) come interleaved and not key by key, since any key may get
    /// more.
    pub fn follow(self) -> Self {
        Self { follow: true, ..self }
    }

    /// Gives up with an error, if the answer is not known after reading this many bytes.
    pub fn max_bytes(self, bytes: u64) -> Self {
        Self { max_bytes: Some(bytes), ..self }
    }

    /// Gives up with an error of kind [`Cancelled`](crate::ErrorKind::Cancelled) once any thread has
    /// set this flag. That stops a blocking call, which cannot be dropped as a future can.
    ///
    /// A scan looks at the flag whenever it has received or decoded something. So one that waits
    /// for a broker ends only with that broker's reply, or with the time-out.
    pub fn cancel_on(self, flag: Arc<AtomicBool>) -> Self {
        Self { cancel_flag: CancelFlag(Some(flag)), ..self }
    }

    /// Refuses a batch that decompresses to more than this. The default is 256 MiB.
    pub fn max_batch_size(self, bytes: usize) -> Self {
        Self { max_batch_size: bytes, ..self }
    }

    /// The most bytes that one read asks of one partition. A larger batch is still read whole. The
    /// default is 1 MiB, which grows up to 4 MiB in a long scan or where batches are large.
    pub fn fetch_size(self, bytes: usize) -> Self {
        Self { fetch_size: Some(bytes.max(1)), ..self }
    }

    /// The memory, in bytes, for reads in progress and for matches that have not been returned yet.
    /// The matches of one read for each partition may be held on top of this. The default is 256
    /// MiB, and most scans use under 40 MiB.
    ///
    /// Less makes a scan slower, and never makes it fail.
    pub fn memory(self, bytes: usize) -> Self {
        Self { memory: bytes.max(1), ..self }
    }

    /// The most threads to decode on. With 0, decoding and filters run on the caller's thread,
    /// even if that is an async executor's.
    ///
    /// The default is one thread for each core. A short scan starts none. Arrow batches are built on
    /// up to this many further threads.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads: Some(threads), ..self }
    }
}

impl fmt::Debug for Ranking {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Ranking")
    }
}
