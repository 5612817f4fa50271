//! Running the engine against simulated logs. [`ModelBroker`] plays both the broker and the
//! engine's *driver*, which answers its requests and runs its jobs. A *chunk* is the bytes that one
//! read returns, and a *job* decodes and matches a chunk.
//!
//! With random behaviour turned on, it does everything that a real broker and driver may do. It
//! answers out of order, returns chunks that start early, stop short or overshoot, returns nothing
//! at all, and denies that a timestamp has an offset.

use std::ops::Range;
use std::sync::Arc;
use std::task::Poll;

use super::activity::LogActivity;
use super::choices::Choices;
use super::generate::some_offset;
use super::{ModelLog, RecordId};
#[cfg(feature = "aggregate")]
use crate::aggregate::table::{self, Table};
use crate::batch::BatchDecoder;
use crate::engine::sink::{self, Formatter, Reducer, SinkTask};
use crate::engine::skip_index::VerifiedBatches;
use crate::engine::{Chunk, Engine, Job, JobSetup, MakeSink, Need, Read, Reply, TopicLayout};
use crate::error::{Error, Result};
use crate::limits::IN_FLIGHT_BYTES;
use crate::query::{Isolation, Query};
use crate::record::{Page, Record, RecordView};
use crate::stats::Monitor;
use crate::summary::Summary;

/// A scan of simulated logs that takes this many steps is stuck in a loop.
const MAX_STEPS: usize = 200_000;

/// A record that the engine delivered.
pub(super) struct DeliveredRecord {
    topic: String,
    partition: i32,
    offset: i64,
}

type StepHook = dyn FnMut(&mut Vec<ModelLog>, &ScanOutcome);

pub(crate) struct ModelBroker {
    logs: Vec<ModelLog>,
    /// The source of random behaviour. Without it, all requests are answered at once, in order and
    /// in full.
    random: Option<Choices<'static>>,
    /// Set if the current query's records are taken in pages.
    formatter: Option<Formatter>,
    /// Copied from the current query.
    shows_transactions: bool,
    /// The current query's memory limit in bytes.
    memory: usize,
    /// Shared by this broker's scans, as it is by the scans of one client.
    verified_batches: Arc<VerifiedBatches>,
    /// How many more chunks may have a bit flipped in transit.
    pub(super) flips_left: usize,
    /// Whether every time look-up answers -1.
    pub(crate) denies_times: bool,
    /// A read that starts at one of these offsets gets [`Reply::Unserved`], although there are
    /// records.
    pub(crate) withholds: Range<i64>,
    /// The caller abandons the scan once it has at least this many records.
    pub(crate) stop_after: usize,
    /// Called before each plan, with the outcome so far. Tests use it to change the logs.
    pub(crate) between_steps: Box<StepHook>,
    /// Changes the logs at random before each reply.
    pub(super) activity: Option<LogActivity>,
    /// The table that the second scan of a table query reads in place of the logs.
    #[cfg(feature = "aggregate")]
    table: Option<Table>,
}

/// What a scan delivered, and what it cost.
#[derive(Debug, Default)]
pub(crate) struct ScanOutcome {
    pub(crate) found: Vec<RecordId>,
    /// Whether the scan delivered records. If not, it was a fold.
    pub(super) is_ordered: bool,
    pub(crate) error: Option<Error>,
    pub(crate) summary: Summary,
    pub(crate) monitor: Option<Monitor>,
    /// The number of plans after which the engine had to wait for replies or jobs.
    pub(crate) rounds: usize,
    /// The number of items that were delivered although `has_item` was false.
    pub(crate) pauses: usize,
    pub(crate) reads: usize,
    /// The total size of the chunks.
    pub(crate) bytes: usize,
    /// The most bytes that were in flight or waiting at one time.
    pub(crate) peak_bytes: usize,
}

/// Something that the engine is waiting for.
enum Work {
    /// A read comes with the setup of its job.
    Need(Need, Option<Box<JobSetup>>),
    Job(Box<Job>),
    Task(SinkTask),
}

impl ModelBroker {
    pub(crate) fn new(logs: Vec<ModelLog>) -> Self {
        Self {
            logs,
            random: None,
            formatter: None,
            shows_transactions: false,
            memory: 0,
            verified_batches: Arc::new(VerifiedBatches::new(Monitor::new())),
            flips_left: 0,
            denies_times: false,
            withholds: 0..0,
            stop_after: usize::MAX,
            between_steps: Box::new(|_, _| {}),
            activity: None,
            #[cfg(feature = "aggregate")]
            table: None,
        }
    }

    /// Turns on random behaviour.
    pub(crate) fn with_random_behaviour(self, seed: u64) -> Self {
        Self { random: Some(Choices::new(&[], seed)), ..self }
    }

    /// Permanently damages the batch at a random offset. Returns false if there is no batch there.
    pub(super) fn damage(&mut self, choices: &mut Choices<'_>) -> bool {
        let at = choices.below(self.logs.len());
        let log = &mut self.logs[at];
        let offset = some_offset(choices, log);
        let has_batch = log.size_from(offset) > 0;
        if has_batch {
            log.damage(offset, choices.below(256));
        }
        has_batch
    }

    /// Runs a query for records. With random behaviour, they may be taken in pages, with a formatter
    /// that declines some of them.
    pub(crate) fn run(&mut self, query: Query) -> ScanOutcome {
        let format = |record: &RecordView<'_>, out: &mut Vec<u8>| {
            let text = format!("{} {} {}", record.topic(), record.partition(), record.offset());
            out.extend(text.bytes());
            record.offset() % 11 != 0
        };
        self.formatter =
            (self.stop_after == usize::MAX && self.sometimes(2)).then(|| Formatter::new(format));
        let records_of = |record: Record| vec![delivered(&record.view())];
        let outcome = self.run_into(query, sink::records(), records_of);
        self.formatter = None;
        ScanOutcome { is_ordered: true, ..outcome }
    }

    /// Runs a query as a fold. The outcome lists the accumulators' records in the order in which
    /// the accumulators arrive.
    pub(crate) fn fold(&mut self, query: Query) -> ScanOutcome {
        let reducer =
            Reducer::new(Vec::new, |records_of, record| records_of.push(delivered(record)));
        self.run_into(query, sink::fold(reducer), sink::accumulator)
    }

    /// Runs a query with any sink. `records_of` lists the records in one of the sink's items.
    pub(super) fn run_into<T: 'static>(
        &mut self,
        query: Query,
        sink: MakeSink<T>,
        records_of: impl FnMut(T) -> Vec<DeliveredRecord>,
    ) -> ScanOutcome {
        #[cfg(feature = "aggregate")]
        if query.is_table {
            return self.run_table(query, sink, records_of);
        }
        self.run_scan(query, sink, records_of)
    }

    fn run_scan<T: 'static>(
        &mut self,
        query: Query,
        sink: MakeSink<T>,
        records_of: impl FnMut(T) -> Vec<DeliveredRecord>,
    ) -> ScanOutcome {
        let isolation = query.isolation;
        let monitor = Monitor::new();
        self.shows_transactions = query.shows_transactions;
        self.memory = query.memory;
        let mut run = ScanOutcome { monitor: Some(monitor.clone()), ..ScanOutcome::default() };
        let layouts = self.layouts();
        let mut engine =
            match Engine::new(query, sink, crate::source::MAKE_SKIP_INDEX, &layouts, monitor) {
                Ok(engine) => engine,
                Err(error) => return ScanOutcome { error: Some(error), ..run },
            };
        engine.share_verified_batches(self.verified_batches.clone());
        #[cfg(feature = "aggregate")]
        if let Some(table) = &self.table {
            engine.set_table_summary(table.summary.clone());
        }
        if let Err(error) = self.drive(&mut engine, isolation, records_of, &mut run) {
            engine.fail();
            run.error = Some(error);
        }
        run.summary = engine.summary();
        run
    }

    /// Runs a table query, as one scan that builds the table and one that reads it. The outcome has
    /// the costs of the first.
    #[cfg(feature = "aggregate")]
    fn run_table<T: 'static>(
        &mut self,
        query: Query,
        sink: MakeSink<T>,
        records_of: impl FnMut(T) -> Vec<DeliveredRecord>,
    ) -> ScanOutcome {
        let (collecting, collector) = table::collect(&query);
        let mut found = None;
        let formatter = self.formatter.take();
        let first = self.run_scan(collecting, collector, |item| {
            found = Some(sink::accumulator::<Table>(item));
            Vec::new()
        });
        let Some(mut table) = found else { return first };
        table.summary = first.summary.clone();
        self.table = Some(table);
        self.formatter = formatter;
        let ScanOutcome { found, error, summary, .. } =
            self.run_scan(query.reading_table(), sink, records_of);
        self.table = None;
        ScanOutcome { found, error, summary, ..first }
    }

    /// Takes items, plans and answers until the scan ends.
    fn drive<T>(
        &mut self,
        engine: &mut Engine<T>,
        isolation: Isolation,
        mut records_of: impl FnMut(T) -> Vec<DeliveredRecord>,
        run: &mut ScanOutcome,
    ) -> Result<()> {
        let mut pending = Vec::new();
        let mut decoder = BatchDecoder::new();
        for _ in 0..MAX_STEPS {
            // A real driver also plans while records are waiting.
            while !self.sometimes(50) {
                let promised = engine.has_item();
                let next = match &self.formatter {
                    Some(formatter) => {
                        engine.poll_page(formatter).map_ok(|it| it.map(records_of_page))
                    }
                    None => engine.poll().map_ok(|item| item.map(&mut records_of)),
                };
                let Poll::Ready(next) = next else {
                    assert!(!promised);
                    break;
                };
                let Some(records) = next? else { return Ok(()) };
                if !promised {
                    run.pauses += 1;
                }
                for DeliveredRecord { topic, partition, offset } in records {
                    run.found.push((self.log(&topic, partition).topic, partition, offset));
                }
                if run.found.len() >= self.stop_after {
                    return Ok(());
                }
            }
            (self.between_steps)(&mut self.logs, run);
            if engine.wants_new_partitions() {
                for topic in self.layouts() {
                    engine.add_partitions(&topic);
                }
            }
            if pending.is_empty() {
                engine.scanner.assert_nothing_is_outstanding();
            }
            // Simulate other scans of the same client, which take a share of the memory.
            if let Some(choices) = &mut self.random {
                let scans = [1, 1, 1, 50][choices.below(4)];
                engine.set_memory_limits(self.memory.div_ceil(scans), IN_FLIGHT_BYTES);
            }
            for need in engine.plan()? {
                let setup = match &need {
                    Need::Read(read) => Some(Box::new(engine.set_up_job(read))),
                    _ => None,
                };
                pending.push(Work::Need(need, setup));
            }
            pending.extend(engine.take_tasks().into_iter().map(Work::Task));
            assert_eq!(engine.is_waiting(), !pending.is_empty());
            if !pending.is_empty() {
                run.rounds += 1;
            }

            while !pending.is_empty() {
                let at = self.random.as_mut().map_or(0, |choices| choices.below(pending.len()));
                match pending.remove(at) {
                    Work::Need(need, setup) => {
                        if let Some((read, reply)) = self.answer(engine, need, isolation, run)? {
                            let (receipt, job) = setup.unwrap().receive(read, reply);
                            engine.handle_receipt(receipt)?;
                            pending.extend(job.map(Box::new).map(Work::Job));
                        }
                    }
                    Work::Job(job) => engine.handle_job_result(job.run(&mut decoder))?,
                    Work::Task(task) => engine.handle_task_result(task.run())?,
                }
                pending.extend(engine.take_tasks().into_iter().map(Work::Task));
                run.peak_bytes = run.peak_bytes.max(engine.scanner.held_bytes(&*engine.sink));
                if self.sometimes(2) {
                    break;
                }
            }
        }
        panic!("the scan does not end");
    }

    /// Answers one need. A read is returned with its reply, and any other answer goes to the engine.
    fn answer<T>(
        &mut self,
        engine: &mut Engine<T>,
        need: Need,
        isolation: Isolation,
        run: &mut ScanOutcome,
    ) -> Result<Option<(Read, Reply)>> {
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
                    Ok(Some((read, reply)))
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
                let mut end = self.logs[at].epoch_end(epoch);
                if end.is_some() && self.sometimes(4) {
                    end = None;
                }
                engine.handle_epoch_end(slot, end)?
            }
            Need::Read(read) => {
                let reply = self.read(at, &read);
                run.reads += 1;
                if let Reply::Chunk(chunk) = &reply {
                    run.bytes += chunk.bytes.len();
                }
                return Ok(Some((read, reply)));
            }
        }
        Ok(None)
    }

    /// Answers a time look-up in the log with index `at`.
    fn offset_at(&mut self, at: usize, time: i64, isolation: Isolation) -> Option<i64> {
        assert!(time >= 0, "a negative time has a special meaning in ListOffsets");
        let denies = self.denies_times || self.sometimes(6);
        let is_early = self.sometimes(6);
        let log = &self.logs[at];
        let range = log.start..log.visible_end(isolation);
        let mut records =
            log.batches.iter().flat_map(|batch| batch.records.iter().map(move |it| (batch, it)));
        let (batch, record) = records
            .find(|(_, record)| range.contains(&record.offset) && record.timestamp >= time)?;
        (!denies).then_some(if is_early { batch.offsets.start } else { record.offset })
    }

    /// Answers a read of the log with index `at`.
    fn read(&mut self, at: usize, read: &Read) -> Reply {
        let isolation = read.isolation;
        assert!(!read.window.is_empty() && read.max_bytes > 0, "{read:?}");
        let [is_starved, starts_early, stops_short, overshoots, flips] =
            [8, 8, 4, 8, 3].map(|times| self.sometimes(times));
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
        if let Some(choices) = &mut self.random
            && stops_short
        {
            size = choices.below(size.min(2000));
        }
        let mut bytes = Vec::new();
        for batch in &visible[from..] {
            let bytes_left = size.max(least) - bytes.len();
            bytes.extend_from_slice(&batch.bytes[..batch.bytes.len().min(bytes_left)]);
            if bytes_left <= batch.bytes.len() {
                break;
            }
        }
        if let Some(choices) = &mut self.random
            && flips
            && self.flips_left > 0
        {
            bytes[21 + choices.below(visible[from].bytes.len() - 21)] ^= 1 << choices.below(8);
            self.flips_left -= 1;
        }
        let aborted =
            log.aborted.iter().filter(|(_, marker)| *marker >= visible[from].offsets.start);
        // Past the last stable offset, the backend works out the transactions' outcomes itself, and
        // lists the aborted transactions as a `read_committed` fetch would.
        let is_past_stable_end =
            self.shows_transactions && read.window.start >= log.bounds().stable_end;
        let lists_aborted = is_past_stable_end || isolation == Isolation::ReadCommitted;
        let aborted = if lists_aborted { aborted.map(|it| it.0).collect() } else { Vec::new() };
        let open = if is_past_stable_end { log.open.clone() } else { Vec::new() };
        Reply::Chunk(Chunk { bytes: bytes.into(), aborted, open, leader: log.leader })
    }

    fn layouts(&self) -> Vec<TopicLayout> {
        #[cfg(feature = "aggregate")]
        if let Some(table) = &self.table {
            return table.layouts();
        }
        let layout = |logs: &[ModelLog]| {
            let partitions = logs.iter().map(|log| log.partition).collect();
            TopicLayout {
                id: logs[0].topic_id,
                ..TopicLayout::new(logs[0].topic.into(), partitions)
            }
        };
        self.logs.chunk_by(|a, b| a.topic == b.topic).map(layout).collect()
    }

    fn log(&self, topic: &str, partition: i32) -> &ModelLog {
        self.logs.iter().find(|log| (log.topic, log.partition) == (topic, partition)).unwrap()
    }

    /// With random behaviour, returns true once in `times` calls on average. Otherwise returns
    /// false.
    fn sometimes(&mut self, times: usize) -> bool {
        self.random.as_mut().is_some_and(|choices| choices.one_in(times))
    }
}

fn delivered(record: &RecordView<'_>) -> DeliveredRecord {
    DeliveredRecord {
        topic: record.topic().into(),
        partition: record.partition(),
        offset: record.offset(),
    }
}

/// The records of a page whose texts are `TOPIC PARTITION OFFSET`.
fn records_of_page(page: Page) -> Vec<DeliveredRecord> {
    let parse = |text| {
        let words = Vec::from_iter(str::from_utf8(text).unwrap().split(' '));
        let [topic, partition, offset] = words[..] else { panic!("{words:?}") };
        DeliveredRecord {
            topic: topic.into(),
            partition: partition.parse().unwrap(),
            offset: offset.parse().unwrap(),
        }
    };
    page.iter().map(|part| part.map_or_else(|record| delivered(&record.view()), parse)).collect()
}
