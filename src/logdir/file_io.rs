//! Serving the engine's needs from files, on the caller's thread.

use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use super::reader::Reader;
use super::topic::TopicFiles;
use crate::engine::{Need, Read, Reply, Slot, TopicLayout};
use crate::error::Result;
use crate::mutex::lock;
use crate::query::{Isolation, Query};
use crate::source::{Event, Needs, ScanIo};
use crate::stats::Monitor;
use crate::system::{Buffers, in_parallel};
use crate::trace::event;

/// How long a scan that follows leaves idle files alone. Nothing wakes it, so it must be polled
/// this often.
pub(super) const IDLE_PAUSE: Duration = Duration::from_millis(200);

/// How often it looks for new partitions.
const RELIST_PAUSE: Duration = Duration::from_secs(2);

const BOUNDS_FIRST: &str = "the engine asks for a partition's bounds before anything else";

/// A topic and a partition.
type Place = (Arc<str>, i32);

/// What the scans of some directories have in common.
#[derive(Clone)]
pub(super) struct Common {
    pub(super) roots: Arc<[PathBuf]>,
    pub(super) buffers: Arc<Buffers>,
    /// The readers of one question's earlier scans, since finding a stable end anew can be long.
    pub(super) kept: Option<Arc<Mutex<HashMap<Place, Reader>>>>,
}

pub(super) struct FileIo {
    common: Common,
    /// By name.
    topics: Vec<TopicFiles>,
    reads_committed: bool,
    threads: Option<usize>,
    monitor: Monitor,
    names: HashMap<Slot, Place>,
    readers: HashMap<Slot, Reader>,
    unbounded: Vec<Slot>,
    needs: VecDeque<Need>,
    /// Reads that found no news, and when the first of them did.
    idle: Option<(Instant, Vec<(Read, Reply)>)>,
    /// When the partitions were listed, if new ones are wanted.
    listed: Option<Instant>,
}

impl ScanIo for FileIo {
    fn layouts(&self) -> Vec<TopicLayout> {
        self.topics.iter().map(TopicFiles::layout).collect()
    }

    fn submit(&mut self, Needs { needs, name, wants_new_partitions }: Needs<'_>) -> bool {
        if wants_new_partitions {
            self.listed.get_or_insert_with(Instant::now);
        }
        let has_needs = !needs.is_empty();
        for need in needs {
            if let Need::Bounds(slot) = need {
                self.names.insert(slot, name(slot));
                self.unbounded.push(slot);
            } else {
                self.needs.push_back(need);
            }
        }
        has_needs
    }

    /// One need at a time, so that a chunk is sifted while the next is read.
    fn poll_event(&mut self, _: &mut Context<'_>) -> Poll<Result<Event>> {
        while let Some(need) = self.needs.pop_front() {
            let slot = need.slot();
            let (topic, partition) = self.names[&slot].clone();
            if let Some(event) =
                self.answer(need).map_err(|it| it.at_partition(&topic, partition))?
            {
                return Poll::Ready(Ok(event));
            }
        }
        if !self.unbounded.is_empty() {
            return Poll::Ready(self.find_bounds());
        }
        if let Some((_, reads)) = self.idle.take_if(|(since, _)| since.elapsed() >= IDLE_PAUSE) {
            return Poll::Ready(Ok(Event::Chunks(reads)));
        }
        if self.listed.take_if(|listed| listed.elapsed() >= RELIST_PAUSE).is_some() {
            let names: Vec<_> = self.topics.iter().map(|topic| topic.name.clone()).collect();
            self.topics = TopicFiles::find(&self.common.roots, Some(&names))?;
            return Poll::Ready(Ok(Event::Layouts));
        }
        Poll::Pending
    }
}

impl FileIo {
    pub(super) fn new(
        common: Common,
        topics: Vec<TopicFiles>,
        query: &Query,
        monitor: Monitor,
    ) -> Self {
        let (names, readers, unbounded, needs, idle, listed) = Default::default();
        Self {
            common,
            topics,
            reads_committed: query.isolation == Isolation::ReadCommitted
                || query.shows_transactions,
            threads: query.threads,
            monitor,
            names,
            readers,
            unbounded,
            needs,
            idle,
            listed,
        }
    }

    fn answer(&mut self, need: Need) -> Result<Option<Event>> {
        let reader = self.readers.get_mut(&need.slot()).expect(BOUNDS_FIRST);
        Ok(Some(match need {
            Need::Bounds(_) => unreachable!("bounds are found together"),
            Need::Offset(slot, time) => {
                Event::Offsets(vec![(slot, Some(reader.offset_before(time)?))])
            }
            Need::EpochEnd(slot, _) => Event::EpochEnds(vec![(slot, None)]),
            Need::Read(read) => match reader.read(&read, &self.common.buffers, &self.monitor)? {
                Reply::Again => {
                    let (_, idle) = self.idle.get_or_insert_with(|| (Instant::now(), Vec::new()));
                    idle.push((read, Reply::Again));
                    return Ok(None);
                }
                reply => {
                    event!(DEBUG, partition = ?self.names[&read.slot], offsets = ?read.window, "read");
                    Event::Chunks(vec![(read, reply)])
                }
            },
        }))
    }

    /// To find open transactions, every batch header since a partition's last snapshot is read.
    /// Nothing else can start before that, so it is shared among threads.
    fn find_bounds(&mut self) -> Result<Event> {
        let slots = std::mem::take(&mut self.unbounded);
        let places = slots.iter().map(|slot| {
            let place = &self.names[slot];
            let kept = || lock(self.common.kept.as_ref()?).remove(place);
            (self.readers.remove(slot).or_else(kept), place)
        });
        let readers = in_parallel(self.threads, places.collect(), |(known, (topic, partition))| {
            let reader = match known {
                Some(mut reader) => reader.refresh().map(|()| reader),
                None => {
                    let files = self.topics.iter().find(|it| it.name == *topic);
                    let path = files.expect("slots come from these topics").path(*partition)?;
                    Reader::open(path, self.reads_committed)
                }
            };
            reader.map_err(|error| error.at_partition(topic, *partition))
        });
        let mut bounds = Vec::new();
        for (slot, reader) in slots.into_iter().zip(readers) {
            let reader = reader?;
            bounds.push((slot, reader.bounds(self.names[&slot].1)));
            self.readers.insert(slot, reader);
        }
        Ok(Event::Bounds(bounds))
    }
}

impl Drop for FileIo {
    fn drop(&mut self) {
        if let Some(kept) = &self.common.kept {
            lock(kept)
                .extend(self.readers.drain().map(|(slot, it)| (self.names[&slot].clone(), it)));
        }
    }
}
