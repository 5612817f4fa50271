//! Serving the engine's needs from files.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Mutex, mpsc};
use std::task::Poll;
use std::time::{Duration, Instant};

use super::log::Log;
use super::transactions::Transactions;
use super::{LogDir, Topic};
use crate::batch;
use crate::driver::{Buffers, TOP_UP_RECORDS, Workers};
use crate::engine::{Chunk, Engine, Need, Read, Reply, Sifted, Slot, Yield};
use crate::error::{Error, ErrorKind, Result};
use crate::query::{Isolation, Query};
use crate::record::Record;
use crate::stats::{Counter, Monitor, lock};
use crate::summary::Bounds;

/// How long a scan that follows waits before it looks at idle files again, and for new partitions.
const IDLE_PAUSE: Duration = Duration::from_millis(200);
const RELIST_PAUSE: Duration = Duration::from_secs(2);

pub(super) struct Driver {
    pub(super) engine: Engine,
    dir: LogDir,
    topics: Vec<Topic>,
    isolation: Isolation,
    readers: HashMap<Slot, Reader>,
    buffers: Buffers,
    workers: Workers,
    /// In a mutex only so that a scan is `Sync`.
    sifted: Mutex<mpsc::Receiver<Sifted>>,
    jobs: usize,
    records_since_top_up: u32,
    listed: Instant,
    monitor: Monitor,
}

/// One partition, as a broker would serve it.
pub(super) struct Reader {
    pub(super) log: Log,
    /// Only under `read_committed`.
    transactions: Option<Transactions>,
    visible_end: i64,
}

impl Driver {
    /// The topics are sorted by name, with none twice.
    pub(super) fn new(
        dir: &LogDir,
        topics: Vec<Topic>,
        query: Query,
        yields: Yield,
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
            workers: Workers::new(&query, move |sifted| drop(sender.send(sifted))),
            engine: Engine::new(query, yields, &layouts, monitor.clone())?,
            dir: dir.clone(),
            topics,
            readers: HashMap::new(),
            buffers: Buffers::default(),
            sifted: Mutex::new(sifted),
            jobs: 0,
            records_since_top_up: 0,
            listed: Instant::now(),
            monitor,
        })
    }

    #[inline]
    pub(super) fn next(&mut self) -> Result<Option<Record>> {
        self.records_since_top_up += 1;
        if self.records_since_top_up > TOP_UP_RECORDS {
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
        self.records_since_top_up = 0;
        let needs = self.engine.plan()?;
        let mut is_idle = !needs.is_empty();
        for need in needs {
            let slot = need.slot();
            is_idle &= self.answer(need).map_err(|error| {
                let (topic, partition) = self.engine.name(slot);
                error.at_partition(topic, partition)
            })?;
        }
        Ok(is_idle)
    }

    fn answer(&mut self, need: Need) -> Result<bool> {
        let slot = need.slot();
        let (topic, partition) = self.engine.name(slot);
        let (reader, is_fresh) = match self.readers.get_mut(&slot) {
            Some(reader) => (reader, false),
            None => {
                let topic = self
                    .topics
                    .iter()
                    .find(|it| it.name() == &**topic)
                    .expect("slots come from these topics");
                let reader = Reader::open(topic.directory(partition)?, self.isolation)?;
                (self.readers.entry(slot).or_insert(reader), true)
            }
        };
        match need {
            Need::Bounds(_) => {
                if !is_fresh {
                    reader.log.refresh()?;
                }
                self.engine.handle_bounds(slot, reader.bounds(partition)?)?;
            }
            Need::Offset(_, time) => {
                let offset = reader.log.steadily(|log| log.offset_before(time))?;
                self.engine.handle_offset(slot, time, Some(offset));
            }
            Need::Read(read) => {
                let reply = reader.read(&read, &self.buffers, &self.monitor)?;
                let is_idle = matches!(reply, Reply::Again);
                let jobs = Vec::from_iter(self.engine.handle_read(read, reply)?);
                self.jobs += jobs.len();
                self.workers.sift(jobs);
                return Ok(is_idle);
            }
        }
        Ok(false)
    }
}

impl Reader {
    pub(super) fn open(directory: PathBuf, isolation: Isolation) -> Result<Self> {
        let transactions = (isolation == Isolation::ReadCommitted).then(Transactions::default);
        Ok(Self { log: Log::open(directory)?, transactions, visible_end: 0 })
    }

    pub(super) fn bounds(&mut self, partition: i32) -> Result<Bounds> {
        self.visible_end = match &mut self.transactions {
            Some(transactions) => self.log.steadily(|log| transactions.stable_end(log))?,
            None => self.log.end,
        };
        Ok(Bounds::new(partition, self.log.start, self.visible_end, self.log.end))
    }

    fn read(&mut self, read: &Read, buffers: &Buffers, monitor: &Monitor) -> Result<Reply> {
        let nothing = if read.is_live() { Reply::Again } else { Reply::Empty };
        if read.window.start >= self.visible_end {
            self.log.refresh()?;
            if self.bounds(0)?.stable_end <= read.window.start {
                return Ok(nothing);
            }
        }
        let (offset, end) = (read.window.start, read.window.end.min(self.visible_end));
        let reply = self.log.steadily(|log| {
            if offset < log.start {
                return Ok(Some(Reply::Trimmed(log.start)));
            }
            let Some(mut bytes) = log.read(offset, read.max_bytes, buffers)? else {
                return Ok(None);
            };
            monitor.count(Counter::Requests, 1);
            monitor.count(Counter::BytesRead, bytes.len() as u64);

            // What lies past the end may be half written, or part of an open transaction.
            let (mut size, mut is_transactional) = (0, false);
            for batch in batch::batches(&bytes).map_while(Result::ok) {
                if read.is_live() && batch.is_v2() && batch.offset() >= end {
                    bytes = bytes.slice(..size);
                    break;
                }
                size += batch.as_bytes().len();
                is_transactional |= batch.is_transactional();
                if batch.last_offset() >= end - 1 {
                    bytes = bytes.slice(..size);
                    break;
                }
            }
            let aborted = match self.transactions.as_mut().filter(|_| is_transactional) {
                Some(transactions) => {
                    transactions.aborted(log, batch::batches(&bytes).map_while(Result::ok))?
                }
                None => Vec::new(),
            };
            Ok((!bytes.is_empty()).then_some(Reply::Chunk(Chunk { bytes, aborted })))
        })?;
        if reply.is_none() && read.is_live() {
            self.log.refresh()?;
            self.bounds(0)?;
        }
        Ok(reply.unwrap_or(nothing))
    }
}
