//! A driver and a broker in one, which may take every liberty that a real one has.

use std::ops::Range;
use std::sync::Arc;
use std::task::Poll;

use super::generate::{Dice, some_offset};
use super::live::Activity;
use super::{Found, Log};
#[cfg(feature = "aggregate")]
use crate::aggregate::table::{self, Table};
use crate::batch::BatchDecoder;
use crate::engine::sink::{self, Reducer};
use crate::engine::skip_index::VerifiedBatches;
use crate::engine::{Chunk, Engine, Job, MakeSink, Need, Read, Reply, TopicLayout};
use crate::error::{Error, Result};
#[cfg(feature = "index")]
use crate::index::{Index, Indexer};
use crate::limits::IN_FLIGHT_BYTES;
use crate::query::{Isolation, Query};
use crate::record::{Record, RecordView};
use crate::stats::Monitor;
use crate::summary::Summary;

/// No scan of a model's logs comes near this many steps, unless it would never end.
const MAX_STEPS: usize = 200_000;

type Place = (String, i32, i64);
type Meddler = dyn FnMut(&mut Vec<Log>, &Run);

pub(crate) struct Broker {
    logs: Vec<Log>,
    /// Without whims it answers all that is asked at once, in order and in full.
    whims: Option<Dice<'static>>,
    shows_transactions: bool,
    memory: usize,
    /// Its scans share this, as those of one client do.
    compared: Arc<VerifiedBatches>,
    /// How many more chunks may have a bit flipped on their way.
    pub(super) flips_left: usize,
    /// Whether every time look-up answers -1.
    pub(crate) denies_times: bool,
    /// It has nothing for a read that starts at one of these offsets, though there are records.
    pub(crate) withholds: Range<i64>,
    /// The caller goes away once it has this many records, or more.
    pub(crate) patience: usize,
    /// Changes the logs between two steps.
    pub(crate) meddle: Box<Meddler>,
    /// Changes them before each answer.
    pub(super) activity: Option<Activity>,
    /// While a table's second scan runs, what that reads in place of the logs.
    #[cfg(feature = "aggregate")]
    table: Option<Table>,
}

/// What a scan gave, and what it cost.
#[derive(Debug, Default)]
pub(crate) struct Run {
    pub(crate) found: Vec<Found>,
    /// Whether it gave records one by one, and not accumulators.
    pub(super) is_ordered: bool,
    pub(crate) error: Option<Error>,
    pub(crate) summary: Summary,
    pub(crate) monitor: Option<Monitor>,
    /// The times that the engine had to wait for answers.
    pub(crate) rounds: usize,
    /// The items that the engine had not said were at hand.
    pub(crate) pauses: usize,
    pub(crate) reads: usize,
    pub(crate) bytes: usize,
    /// The most that was in flight or waiting at once.
    pub(crate) peak_bytes: usize,
}

enum Work {
    Need(Need),
    Job(Box<Job>),
}

impl Broker {
    pub(crate) fn new(logs: Vec<Log>) -> Self {
        Self {
            logs,
            whims: None,
            shows_transactions: false,
            memory: 0,
            compared: Arc::new(VerifiedBatches::new(Monitor::new())),
            flips_left: 0,
            denies_times: false,
            withholds: 0..0,
            patience: usize::MAX,
            meddle: Box::new(|_, _| {}),
            activity: None,
            #[cfg(feature = "aggregate")]
            table: None,
        }
    }

    pub(crate) fn with_whims(self, seed: u64) -> Self {
        Self { whims: Some(Dice::new(&[], seed)), ..self }
    }

    /// Damages one batch for good, and says whether there was one.
    pub(super) fn damage(&mut self, dice: &mut Dice<'_>) -> bool {
        let at = dice.below(self.logs.len());
        let log = &mut self.logs[at];
        let offset = some_offset(dice, log);
        let has_batch = log.size_from(offset) > 0;
        has_batch.then(|| log.damage(offset, dice.below(256))).is_some()
    }

    pub(crate) fn run(&mut self, query: Query) -> Run {
        let places = |record: Record| vec![place(&record.view())];
        Run { is_ordered: true, ..self.run_into(query, sink::records(), places) }
    }

    /// What is found is what the accumulators hold, in the order in which they come.
    pub(crate) fn fold(&mut self, query: Query) -> Run {
        let reducer = Reducer::new(Vec::new, |places, record| places.push(place(record)));
        self.run_into(query, sink::fold(reducer), sink::accumulator)
    }

    #[cfg(feature = "index")]
    pub(crate) fn index(&mut self, index: &Index, indexers: &[Indexer], query: Query) -> Run {
        let (query, sink) = crate::index::build(index, indexers, query);
        self.run_into(query, sink, |_| Vec::new())
    }

    fn run_into<T: 'static>(
        &mut self,
        query: Query,
        sink: MakeSink<T>,
        places: impl FnMut(T) -> Vec<Place>,
    ) -> Run {
        #[cfg(feature = "aggregate")]
        if query.is_table {
            return self.run_table(query, sink, places);
        }
        self.run_scan(query, sink, places)
    }

    fn run_scan<T: 'static>(
        &mut self,
        query: Query,
        sink: MakeSink<T>,
        places: impl FnMut(T) -> Vec<Place>,
    ) -> Run {
        let (isolation, monitor) = (query.isolation, Monitor::new());
        (self.shows_transactions, self.memory) = (query.shows_transactions, query.memory);
        let mut run = Run { monitor: Some(monitor.clone()), ..Run::default() };
        run.error = crate::engine::Engine::new(
            query,
            sink,
            crate::source::MAKE_SKIP_INDEX,
            &self.layouts(),
            monitor,
        )
        .and_then(|mut engine| {
            engine.share(self.compared.clone());
            #[cfg(feature = "aggregate")]
            if let Some(table) = &self.table {
                engine.set_collected(table.summary.clone());
            }
            let result = self.drive(&mut engine, isolation, places, &mut run);
            result.as_ref().err().inspect(|_| engine.fail());
            run.summary = engine.summary();
            result
        })
        .err();
        run
    }

    /// What it costs is what the first of its two scans does.
    #[cfg(feature = "aggregate")]
    fn run_table<T: 'static>(
        &mut self,
        query: Query,
        sink: MakeSink<T>,
        places: impl FnMut(T) -> Vec<Place>,
    ) -> Run {
        let (collecting, collector) = table::collect(&query);
        let mut found = None;
        let first = self.run_scan(collecting, collector, |item| {
            found = Some(sink::accumulator::<Table>(item));
            Vec::new()
        });
        let Some(mut table) = found else { return first };
        table.summary = first.summary.clone();
        self.table = Some(table);
        let Run { found, error, summary, .. } = self.run_scan(query.reading_table(), sink, places);
        self.table = None;
        Run { found, error, summary, ..first }
    }

    fn drive<T>(
        &mut self,
        engine: &mut Engine<T>,
        isolation: Isolation,
        mut places: impl FnMut(T) -> Vec<Place>,
        run: &mut Run,
    ) -> Result<()> {
        let (mut pending, mut decoder) = (Vec::new(), BatchDecoder::new());
        for _ in 0..MAX_STEPS {
            // A real driver also plans while records are waiting.
            while !self.whim(50) {
                let promised = engine.has_item();
                let Poll::Ready(next) = engine.poll() else {
                    assert!(!promised);
                    break;
                };
                let Some(item) = next? else { return Ok(()) };
                run.pauses += usize::from(!promised);
                for (topic, partition, offset) in places(item) {
                    run.found.push((self.log(&topic, partition).topic, partition, offset));
                }
                if run.found.len() >= self.patience {
                    return Ok(());
                }
            }
            (self.meddle)(&mut self.logs, run);
            if engine.wants_new_partitions() {
                self.layouts().iter().for_each(|topic| engine.add_partitions(topic));
            }
            if pending.is_empty() {
                engine.scanner.assert_nothing_is_under_way();
            }
            // Other scans come and go, and take their share.
            if let Some(dice) = &mut self.whims {
                let scans = [1, 1, 1, 50][dice.below(4)];
                engine.set_memory_limits(self.memory.div_ceil(scans), IN_FLIGHT_BYTES);
            }
            pending.extend(engine.plan()?.into_iter().map(Work::Need));
            assert_eq!(engine.is_waiting(), !pending.is_empty());
            run.rounds += usize::from(!pending.is_empty());

            while !pending.is_empty() {
                let at = self.whims.as_mut().map_or(0, |dice| dice.below(pending.len()));
                match pending.remove(at) {
                    Work::Need(need) => pending.extend(
                        self.answer(engine, need, isolation, run)?.map(Box::new).map(Work::Job),
                    ),
                    Work::Job(job) => engine.handle_job_result(job.run(&mut decoder))?,
                }
                run.peak_bytes = run.peak_bytes.max(engine.scanner.held(&*engine.sink));
                if self.whim(2) {
                    break;
                }
            }
        }
        panic!("the scan does not end");
    }

    fn answer<T>(
        &mut self,
        engine: &mut Engine<T>,
        need: Need,
        isolation: Isolation,
        run: &mut Run,
    ) -> Result<Option<Job>> {
        if let Some(activity) = &mut self.activity {
            activity.act(&mut self.logs);
            let is_bounds = matches!(need, Need::Bounds(_));
            activity.bounds_left = activity.bounds_left.saturating_sub(is_bounds.into());
        }
        let (topic, partition) = engine.name(need.slot());
        #[cfg(feature = "aggregate")]
        if let Some(table) = &self.table {
            return match need {
                Need::Read(read) => {
                    let reply = table.read(topic, partition, &read)?;
                    engine.handle_read(read, reply)
                }
                need => {
                    let bounds = table.bounds(topic, partition);
                    engine.handle_bounds(need.slot(), bounds).map(|()| None)
                }
            };
        }
        let at = self
            .logs
            .iter()
            .position(|log| (log.topic, log.partition) == (topic, partition))
            .unwrap();
        match need {
            Need::Bounds(slot) => engine.handle_bounds(slot, self.logs[at].bounds())?,
            Need::Offset(slot, time) => {
                engine.handle_offset(slot, self.offset_at(at, time, isolation))?
            }
            Need::EpochEnd(slot, epoch) => {
                let end = self.logs[at].epoch_end(epoch).filter(|_| !self.whim(4));
                engine.handle_epoch_end(slot, end)?
            }
            Need::Read(read) => {
                let reply = self.read(at, &read);
                run.reads += 1;
                run.bytes += if let Reply::Chunk(chunk) = &reply { chunk.bytes.len() } else { 0 };
                return engine.handle_read(read, reply);
            }
        }
        Ok(None)
    }

    fn offset_at(&mut self, at: usize, time: i64, isolation: Isolation) -> Option<i64> {
        assert!(time >= 0, "a negative time is another question");
        let (denies, is_early) = (self.denies_times || self.whim(6), self.whim(6));
        let log = &self.logs[at];
        let range = log.start..log.visible_end(isolation);
        let mut records =
            log.batches.iter().flat_map(|batch| batch.records.iter().map(move |it| (batch, it)));
        let (batch, record) = records
            .find(|(_, record)| range.contains(&record.offset) && record.timestamp >= time)?;
        (!denies).then_some(if is_early { batch.offsets.start } else { record.offset })
    }

    fn read(&mut self, at: usize, read: &Read) -> Reply {
        let isolation = read.isolation;
        assert!(!read.window.is_empty() && read.max_bytes > 0, "{read:?}");
        let [is_starved, starts_early, stops_short, overshoots, flips] =
            [8, 8, 4, 8, 3].map(|times| self.whim(times));
        let log = &self.logs[at];
        if read.window.start < log.start {
            return Reply::Trimmed(log.start);
        }
        if self.withholds.contains(&read.window.start) {
            return Reply::Unserved;
        }
        let end = log.visible_end(isolation);
        let visible = &log.batches[..log.batches.partition_point(|batch| batch.offsets.end <= end)];
        let first = visible.partition_point(|batch| batch.offsets.end <= read.window.start);
        if first == visible.len() || is_starved {
            return if is_starved || read.is_live() { Reply::Again } else { Reply::Empty };
        }

        let from = first.checked_sub(1).filter(|&from| starts_early && !visible[from].is_damaged());
        let from = from.unwrap_or(first);
        let least: usize = visible[from..=first].iter().map(|batch| batch.bytes.len()).sum();
        let mut size = if overshoots { 3 * read.max_bytes } else { read.max_bytes };
        if let Some(dice) = self.whims.as_mut().filter(|_| stops_short) {
            size = dice.below(size.min(2000));
        }
        let mut bytes = Vec::new();
        for batch in &visible[from..] {
            let room = size.max(least) - bytes.len();
            bytes.extend_from_slice(&batch.bytes[..batch.bytes.len().min(room)]);
            if room <= batch.bytes.len() {
                break;
            }
        }
        if let Some(dice) = self.whims.as_mut().filter(|_| flips && self.flips_left > 0) {
            bytes[21 + dice.below(visible[from].bytes.len() - 21)] ^= 1 << dice.below(8);
            self.flips_left -= 1;
        }
        let aborted =
            log.aborted.iter().filter(|(_, marker)| *marker >= visible[from].offsets.start);
        // Past the stable end, a ledger tells what a committed read would.
        let is_in_ledger = self.shows_transactions && read.window.start >= log.bounds().stable_end;
        let is_told = is_in_ledger || isolation == Isolation::ReadCommitted;
        let aborted = aborted.map(|it| it.0).filter(|_| is_told).collect();
        let open = log.open.iter().copied().filter(|_| is_in_ledger).collect();
        Reply::Chunk(Chunk { bytes: bytes.into(), aborted, open })
    }

    fn layouts(&self) -> Vec<TopicLayout> {
        #[cfg(feature = "aggregate")]
        if let Some(table) = &self.table {
            return table.layouts();
        }
        let layout = |logs: &[Log]| {
            let partitions = logs.iter().map(|log| log.partition).collect();
            TopicLayout {
                id: logs[0].topic_id,
                ..TopicLayout::new(logs[0].topic.into(), partitions)
            }
        };
        self.logs.chunk_by(|a, b| a.topic == b.topic).map(layout).collect()
    }

    fn log(&self, topic: &str, partition: i32) -> &Log {
        self.logs.iter().find(|log| (log.topic, log.partition) == (topic, partition)).unwrap()
    }

    fn whim(&mut self, times: usize) -> bool {
        self.whims.as_mut().is_some_and(|dice| dice.one_in(times))
    }
}

fn place(record: &RecordView<'_>) -> Place {
    (record.topic().into(), record.partition(), record.offset())
}
