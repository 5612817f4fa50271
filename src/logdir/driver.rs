//! Serving the engine's needs from files.

use std::collections::HashMap;
use std::sync::{Mutex, mpsc};
use std::task::Poll;
use std::time::{Duration, Instant};

use super::reader::Reader;
use super::{LogDir, Topic};
use crate::assemble;
use crate::driver::{Buffers, Workers, in_parallel};
use crate::engine::{Engine, MakeSink, Need, Read, Reply, Sifted, Slot};
use crate::error::{Error, ErrorKind, Result};
use crate::query::{Isolation, Query};
use crate::stats::{Monitor, lock};

/// How long a scan that follows waits before it looks at idle files again, and for new partitions.
const IDLE_PAUSE: Duration = Duration::from_millis(200);
const RELIST_PAUSE: Duration = Duration::from_secs(2);

const BOUNDS_FIRST: &str = "the engine asks for a partition's bounds before anything else";

pub(super) struct Driver<T> {
    pub(super) engine: Engine<T>,
    dir: LogDir,
    topics: Vec<Topic>,
    isolation: Isolation,
    threads: Option<usize>,
    readers: HashMap<Slot, Reader>,
    buffers: Buffers,
    workers: Workers,
    /// In a mutex only so that a scan is `Sync`.
    sifted: Mutex<mpsc::Receiver<Sifted>>,
    jobs: usize,
    listed: Instant,
    monitor: Monitor,
}

impl<T: 'static> Driver<T> {
    /// The topics are sorted by name, with none twice.
    pub(super) fn new(
        dir: &LogDir,
        topics: Vec<Topic>,
        query: Query,
        sink: MakeSink<T>,
        monitor: Monitor,
    ) -> Result<Self> {
        if query.partitioner.is_some() {
            let message =
                "a partitioner needs the number of partitions, which a log directory does not tell";
            return Err(Error::new(ErrorKind::InvalidQuery, message));
        }
        let (sender, sifted) = mpsc::channel();
        let layouts: Vec<_> = topics.iter().map(Topic::layout).collect();
        Ok(Self {
            isolation: query.isolation,
            threads: query.threads,
            workers: Workers::new(&query, move |sifted| drop(sender.send(sifted))),
            engine: assemble::engine(query, sink, &layouts, monitor.clone())?,
            dir: dir.clone(),
            topics,
            readers: HashMap::new(),
            buffers: Buffers::default(),
            sifted: Mutex::new(sifted),
            jobs: 0,
            listed: Instant::now(),
            monitor,
        })
    }

    #[inline]
    pub(super) fn next(&mut self) -> Result<Option<T>> {
        if self.engine.take_top_up() {
            self.collect()?;
            self.serve()?;
        }
        loop {
            if let Poll::Ready(next) = self.engine.poll() {
                return next;
            }
            self.advance()?;
        }
    }

    /// Does one round of work, or waits for it.
    fn advance(&mut self) -> Result<()> {
        if self.collect()? {
            return Ok(());
        }
        let is_idle = self.serve()?;
        if self.jobs > 0 {
            let sifted = lock(&self.sifted).recv().expect("the workers hold a sender");
            self.jobs -= 1;
            self.engine.handle_sifted(sifted)?;
            self.collect()?;
        } else if is_idle {
            std::thread::sleep(IDLE_PAUSE);
        }
        if self.engine.wants_new_partitions() && self.listed.elapsed() > RELIST_PAUSE {
            (self.topics, self.listed) =
                (self.dir.topics(self.topics.iter().map(Topic::name))?, Instant::now());
            self.topics.iter().for_each(|topic| self.engine.add_partitions(&topic.layout()));
        }
        Ok(())
    }

    /// Hands finished jobs back, and says whether there were any.
    fn collect(&mut self) -> Result<bool> {
        let before = self.jobs;
        for sifted in lock(&self.sifted).try_iter() {
            self.jobs -= 1;
            self.engine.handle_sifted(sifted)?;
        }
        Ok(self.jobs < before)
    }

    /// Answers all that the engine needs, and says whether that was only to wait for new records.
    fn serve(&mut self) -> Result<bool> {
        let needs = self.engine.plan()?;
        let (mut unbounded, mut is_idle) = (Vec::new(), !needs.is_empty());
        for need in needs {
            let slot = need.slot();
            let has_news = match need {
                Need::Bounds(_) => {
                    unbounded.push(slot);
                    Ok(true)
                }
                Need::Offset(_, time) => self.find_offset(slot, time).map(|()| true),
                Need::EpochEnd(..) => self.engine.handle_epoch_end(slot, None).map(|()| true),
                Need::Read(read) => self.read(read),
            };
            is_idle &= !has_news.map_err(|error| self.blame(slot, error))?;
        }
        self.find_bounds(unbounded).map(|()| is_idle)
    }

    /// To find open transactions, every batch header since a partition's last snapshot is read.
    /// Nothing else can start before that, so it is shared among threads.
    fn find_bounds(&mut self, slots: Vec<Slot>) -> Result<()> {
        let places = slots.iter().map(|&slot| (self.readers.remove(&slot), self.engine.name(slot)));
        let readers = in_parallel(self.threads, places.collect(), |(known, (topic, partition))| {
            if let Some(mut reader) = known {
                return reader.refresh().map(|()| reader);
            }
            let topic = self.topics.iter().find(|it| it.name() == &**topic);
            let directory = topic.expect("slots come from these topics").directory(partition)?;
            Reader::open(directory, self.isolation)
        });
        for (slot, reader) in slots.into_iter().zip(readers) {
            let reader = reader.map_err(|error| self.blame(slot, error))?;
            self.engine.handle_bounds(slot, reader.bounds(self.engine.name(slot).1))?;
            self.readers.insert(slot, reader);
        }
        Ok(())
    }

    fn find_offset(&mut self, slot: Slot, time: i64) -> Result<()> {
        let offset = self.readers.get_mut(&slot).expect(BOUNDS_FIRST).offset_before(time)?;
        self.engine.handle_offset(slot, Some(offset))
    }

    /// Says whether there was any news.
    fn read(&mut self, read: Read) -> Result<bool> {
        let reader = self.readers.get_mut(&read.slot).expect(BOUNDS_FIRST);
        let reply = reader.read(&read, &self.buffers, &self.monitor)?;
        let has_news = !matches!(reply, Reply::Again);
        let jobs = Vec::from_iter(self.engine.handle_read(read, reply)?);
        self.jobs += jobs.len();
        self.workers.sift(jobs);
        Ok(has_news)
    }

    fn blame(&self, slot: Slot, error: Error) -> Error {
        let (topic, partition) = self.engine.name(slot);
        error.at_partition(topic, partition)
    }
}
