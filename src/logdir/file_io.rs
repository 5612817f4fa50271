//! The I/O of one scan of a log directory.
//!
//! The engine, which plans the scan and does no I/O, states its *needs*: a partition's bounds (its
//! start and end offsets), an offset for a time, or a read. A read goes to a worker thread, which
//! then decodes its bytes. Other needs, and reads that follow the end of the log, are queued here
//! and answered on the thread that polls the scan. The engine names a partition by its slot,
//! which is its index within the scan.

use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use super::partition_reader::PartitionReader;
use super::saved_copy::WantedRecords;
use super::topic_files::TopicFiles;
use crate::engine::{Need, Read, Reply, Slot, TopicLayout};
use crate::error::Result;
use crate::mutex::lock;
use crate::query::{Isolation, Query};
use crate::source::{Event, Needs, ScanIo};
use crate::stats::Monitor;
use crate::system::{Buffers, ScanQueue, in_parallel};
use crate::trace::event;

/// How long a scan that follows the log waits before it looks for new records again. Nothing wakes
/// such a scan, so it must be polled this often.
pub(super) const IDLE_PAUSE: Duration = Duration::from_millis(200);

/// How often a scan that follows the log looks for new partitions.
const RELIST_PAUSE: Duration = Duration::from_secs(2);

/// What all scans of one `LogDir` share.
#[derive(Clone)]
pub(super) struct FileResources {
    /// The paths that the caller opened.
    pub(super) roots: Arc<[PathBuf]>,
    pub(super) buffers: Arc<Buffers>,
    /// For an operation that takes many scans, the partition readers that its finished scans have
    /// left. Reusing them avoids finding each partition's last stable offset from scratch, which
    /// can be slow.
    pub(super) reader_cache: Option<Arc<Mutex<HashMap<PartitionName, SharedReader>>>>,
}

type SharedReader = Arc<Mutex<PartitionReader>>;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct PartitionName {
    topic: Arc<str>,
    partition: i32,
}

/// Answers one scan's needs from files.
pub(super) struct FileIo {
    resources: FileResources,
    /// The scan's topics, sorted by name.
    topics: Vec<TopicFiles>,
    /// Whether readers must work out transactions: the query is `read_committed`, or shows each
    /// record's transaction state.
    tracks_transactions: bool,
    wanted: WantedRecords,
    threads: Option<usize>,
    monitor: Monitor,
    names: HashMap<Slot, PartitionName>,
    readers: HashMap<Slot, SharedReader>,
    /// Where the replies to reads go. It is set by the first `submit`.
    queue: Option<ScanQueue>,
    /// The partitions whose bounds the engine has asked for, and has not been given.
    awaiting_bounds: Vec<Slot>,
    /// All other needs that have not been answered.
    needs: VecDeque<Need>,
    idle_reads: Option<IdleReads>,
    /// When the wait for the next listing began, if the scan wants to hear of new partitions. A
    /// listing of the directories finds them.
    relist_timer: Option<Instant>,
}

/// Reads at the end of the log that found no new records. Their replies are held back for
/// [`IDLE_PAUSE`], so that the engine does not repeat them in a busy loop.
struct IdleReads {
    /// When the first of the reads was tried.
    since: Instant,
    replies: Vec<(Read, Reply)>,
}

impl ScanIo for FileIo {
    fn layouts(&self) -> Vec<TopicLayout> {
        self.topics.iter().map(TopicFiles::layout).collect()
    }

    /// Queues the needs, and returns whether there were any. `name` gives a slot's topic and
    /// partition.
    fn submit(&mut self, Needs { needs, name, queue, wants_new_partitions }: Needs<'_>) -> bool {
        self.queue.get_or_insert_with(|| queue.clone());
        if wants_new_partitions {
            self.relist_timer.get_or_insert_with(Instant::now);
        }
        let has_needs = !needs.is_empty();
        for need in needs {
            match need {
                Need::Bounds(slot) => {
                    let (topic, partition) = name(slot);
                    self.names.insert(slot, PartitionName { topic, partition });
                    self.awaiting_bounds.push(slot);
                }
                Need::Read(read) if !read.is_live() => {
                    let read_files = self.read_files(read.slot);
                    queue.answer_with(read, read_files);
                }
                _ => self.needs.push_back(need),
            }
        }
        has_needs
    }

    fn poll_event(&mut self, _: &mut Context<'_>) -> Poll<Result<Event>> {
        while let Some(need) = self.needs.pop_front() {
            if let Some(event) = self.answer(need)? {
                return Poll::Ready(Ok(event));
            }
        }
        if !self.awaiting_bounds.is_empty() {
            return Poll::Ready(self.find_bounds());
        }
        if let Some(idle) = self.idle_reads.take_if(|idle| idle.since.elapsed() >= IDLE_PAUSE) {
            return Poll::Ready(Ok(self.deliver(idle.replies)));
        }
        if self.relist_timer.take_if(|began| began.elapsed() >= RELIST_PAUSE).is_some() {
            let names: Vec<_> = self.topics.iter().map(|topic| topic.name.clone()).collect();
            self.topics = TopicFiles::find(&self.resources.roots, Some(&names))?;
            return Poll::Ready(Ok(Event::Layouts));
        }
        Poll::Pending
    }
}

impl FileIo {
    pub(super) fn new(
        resources: FileResources,
        topics: Vec<TopicFiles>,
        query: &Query,
        monitor: Monitor,
    ) -> Self {
        // A partition that does not exist fails the scan later.
        let selected = topics.iter().flat_map(|it| it.layout().selected_partitions(query));
        let partition_count = selected.map(|numbers| numbers.len()).sum();
        Self {
            resources,
            topics,
            tracks_transactions: query.isolation == Isolation::ReadCommitted
                || query.shows_transactions,
            wanted: WantedRecords::new(query, partition_count),
            threads: query.threads,
            monitor,
            names: HashMap::new(),
            readers: HashMap::new(),
            queue: None,
            awaiting_bounds: Vec::new(),
            needs: VecDeque::new(),
            idle_reads: None,
            relist_timer: None,
        }
    }

    /// Answers one need. Returns `None` for a read that found no new records, whose reply is held
    /// back in `idle_reads`.
    fn answer(&mut self, need: Need) -> Result<Option<Event>> {
        Ok(Some(match need {
            Need::Bounds(_) => unreachable!("`find_bounds` answers these"),
            Need::Offset(slot, time) => {
                let PartitionName { topic, partition } = &self.names[&slot];
                let offset = lock(&self.readers[&slot]).offset_before(time);
                let offset = offset.map_err(|error| error.at_partition(topic, *partition))?;
                Event::Offsets(vec![(slot, Some(offset))])
            }
            // `None` says that this backend cannot tell where a leader epoch ends.
            Need::EpochEnd(slot, _) => Event::EpochEnds(vec![(slot, None)]),
            Need::Read(read) => match self.read_files(read.slot)(&read)? {
                Reply::Again => {
                    let new = || IdleReads { since: Instant::now(), replies: Vec::new() };
                    self.idle_reads.get_or_insert_with(new).replies.push((read, Reply::Again));
                    return Ok(None);
                }
                reply => self.deliver(vec![(read, reply)]),
            },
        }))
    }

    /// A closure that answers one read of this partition, on any thread. The engine asks for a
    /// partition's bounds before anything else, so the partition has a reader.
    fn read_files(&self, slot: Slot) -> impl FnOnce(&Read) -> Result<Reply> + Send + use<> {
        let PartitionName { topic, partition } = self.names[&slot].clone();
        let reader = self.readers[&slot].clone();
        let buffers = self.resources.buffers.clone();
        let monitor = self.monitor.clone();
        move |read| {
            let reply = lock(&reader).read(read, &buffers, &monitor);
            if !matches!(reply, Ok(Reply::Again)) {
                event!(DEBUG, partition = ?(&topic, partition), offsets = ?read.window, "read");
            }
            reply.map_err(|error| error.at_partition(&topic, partition))
        }
    }

    fn deliver(&self, replies: Vec<(Read, Reply)>) -> Event {
        self.queue.as_ref().expect("the reads came from `submit`").deliver(replies);
        Event::RequestEnded
    }

    /// Opens or refreshes the reader of each partition in `awaiting_bounds`, and returns their
    /// bounds.
    ///
    /// To find open transactions, every batch header since a partition's last producer snapshot is
    /// read. Nothing else can start before that, so the partitions are shared among threads.
    fn find_bounds(&mut self) -> Result<Event> {
        let slots = std::mem::take(&mut self.awaiting_bounds);
        let old_readers: Vec<_> =
            slots.iter().map(|&slot| (slot, self.take_reader(slot))).collect();
        let readers = in_parallel(self.threads, old_readers, |(slot, old_reader)| {
            let PartitionName { topic, partition } = &self.names[&slot];
            let reader = match old_reader {
                Some(reader) => lock(&reader).refresh().map(|()| reader.clone()),
                None => {
                    let files = self.topics.iter().find(|it| it.name == *topic);
                    let files = files.expect("slots come from these topics");
                    PartitionReader::open(files.location(*partition)?, self.tracks_transactions)
                        .map(|reader| Arc::new(Mutex::new(reader)))
                }
            };
            reader.map_err(|error| error.at_partition(topic, *partition))
        });
        let mut bounds = Vec::new();
        for (slot, reader) in slots.into_iter().zip(readers) {
            let reader = reader?;
            bounds.push((slot, lock(&reader).bounds(self.names[&slot].partition, &self.wanted)));
            self.readers.insert(slot, reader);
        }
        Ok(Event::Bounds(bounds))
    }

    /// Takes the partition's reader from this scan, or else from the cache, if either has one.
    fn take_reader(&mut self, slot: Slot) -> Option<SharedReader> {
        let from_cache = || lock(self.resources.reader_cache.as_ref()?).remove(&self.names[&slot]);
        self.readers.remove(&slot).or_else(from_cache)
    }
}

impl Drop for FileIo {
    fn drop(&mut self) {
        if let Some(cache) = &self.resources.reader_cache {
            let mut cache = lock(cache);
            for (slot, reader) in self.readers.drain() {
                cache.insert(self.names[&slot].clone(), reader);
            }
        }
    }
}
