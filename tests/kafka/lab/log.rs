//! A topic of one test's own: how it is written, and what Apache's consumer reads from it.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};
use std::{fs, thread};

use kseek::Isolation;
use serde_json::{Value, json};

use super::{Draft, Kafka, Row, drafts, is_kfake, kafka, version, wait_until};

#[derive(Clone)]
pub(crate) struct Log {
    pub(crate) kafka: &'static Kafka,
    pub(crate) name: String,
}

/// A partition as the consumer sees it at one isolation level.
pub(crate) struct Partition {
    pub(crate) start: i64,
    pub(crate) end: i64,
    pub(crate) rows: Vec<Row>,
}

/// A batch's first and last offsets, and those at which it holds a record.
pub(crate) type Span = (i64, i64, Vec<i64>);

/// The cleaner then takes on every closed segment.
pub(crate) const COMPACTED: [&str; 2] = ["cleanup.policy=compact", "min.cleanable.dirty.ratio=0"];

/// Making a topic. Settings are written `name=value`.
impl Log {
    pub(crate) fn new(partitions: i32, settings: &[&str]) -> Self {
        Self::on(kafka(), partitions, settings)
    }

    pub(crate) fn on(kafka: &'static Kafka, partitions: i32, settings: &[&str]) -> Self {
        let log = Self { kafka, name: unique_name() };
        log.create(partitions, settings);
        log
    }

    /// A partition for each list of records, in the notation of [`drafts`].
    pub(crate) fn of(partitions: &[&str]) -> Self {
        let log = Self::new(partitions.len() as i32, &[]);
        let records = (0..).zip(partitions).flat_map(|(number, records)| drafts(number, records));
        log.producer(&[]).send(&Vec::from_iter(records));
        log
    }

    /// The broker takes over copies of these segments, a list for each partition.
    pub(crate) fn of_segments(partitions: &[Vec<PathBuf>]) -> Self {
        Self::adopting(partitions.len(), |partition, directory| {
            for segment in &partitions[partition] {
                fs::copy(segment, directory.join(segment.file_name().unwrap())).unwrap();
            }
        })
    }

    /// As long years of compaction would leave it. Each record's key and time are its offset.
    pub(crate) fn of_spans(partitions: &[Vec<Span>]) -> Self {
        Self::adopting(partitions.len(), |partition, directory| {
            let span = |(a, b, offsets): &Span| json!({"first": a, "last": b, "offsets": offsets});
            let batches = Vec::from_iter(partitions[partition].iter().map(span));
            let path = directory.join("00000000000000000000.log");
            kafka().ask(json!({"op": "segment", "path": path, "batches": batches}));
        })
    }

    /// A broker that creates a partition loads whatever its directory already holds.
    fn adopting(partitions: usize, fill: impl Fn(usize, &Path)) -> Self {
        let log = Self { kafka: kafka(), name: unique_name() };
        for partition in 0..partitions {
            let directory = log.directory(partition as i32);
            fs::create_dir(&directory).unwrap();
            fill(partition, &directory);
        }
        log.create(partitions as i32, &[]);
        log
    }

    pub(crate) fn create(&self, partitions: i32, settings: &[&str]) {
        self.ask("create", json!({"partitions": partitions, "settings": object(settings)}));
    }
}

/// Changing it.
impl Log {
    pub(crate) fn producer(&self, settings: &[&str]) -> Producer {
        let id = self.ask("producer", json!({"settings": object(settings)}));
        Producer { log: self.clone(), id }
    }

    pub(crate) fn transactional_producer(&self, settings: &[&str]) -> Producer {
        self.producer(&[settings, &[&format!("transactional.id={}", unique_name())]].concat())
    }

    pub(crate) fn grow(&self, partitions: i32) {
        self.ask("grow", json!({"partitions": partitions}));
    }

    /// Takes effect a moment later.
    pub(crate) fn configure(&self, settings: &[&str]) {
        self.ask("configure", json!({"settings": object(settings)}));
    }

    pub(crate) fn delete(&self) {
        self.ask("delete", json!({}));
        wait_until("the topic's files are gone", || !self.directory(0).exists());
    }

    /// DeleteRecords. It returns when the broker's files show the new start, and hold no segment
    /// wholly below it.
    pub(crate) fn trim(&self, partition: i32, offset: i64) {
        self.ask("trim", json!({"partition": partition, "offset": offset}));
        if is_kfake() {
            return;
        }
        wait_until("the start offset is on disk", || {
            let start = self.checkpoint("log-start-offset-checkpoint", partition);
            let segments = self.segment_offsets(partition);
            segments.first().is_some_and(|&first| start.max(first) >= offset)
                && segments.get(1).is_none_or(|&second| second > offset)
        });
    }

    /// Waits until the cleaner has done all that it can.
    pub(crate) fn await_cleaner(&self) {
        if is_kfake() {
            return self.kafka.node(1).run_kfakes_cleaner();
        }
        for (number, partition) in (0..).zip(self.read(Isolation::ReadCommitted)) {
            wait_until("the cleaner is done", || {
                let cleaned = self.checkpoint("cleaner-offset-checkpoint", number);
                let is_closed = |&next: &i64| next <= partition.end;
                self.segment_offsets(number).into_iter().filter(is_closed).all(|s| s <= cleaned)
            });
        }
    }

    /// Returns once the partition is on these brokers alone, and one of them leads it.
    pub(crate) fn move_to(&self, partition: i32, brokers: &[usize]) {
        self.ask("move", json!({"partition": partition, "replicas": brokers}));
    }
}

/// Looking at it without kseek.
impl Log {
    pub(crate) fn read(&self, isolation: Isolation) -> Vec<Partition> {
        let committed = isolation == Isolation::ReadCommitted;
        let isolation = if committed { "read_committed" } else { "read_uncommitted" };
        let partition = |(number, read): (i32, &Value)| Partition {
            start: read["start"].as_i64().unwrap(),
            end: read["end"].as_i64().unwrap(),
            rows: (read["records"].as_array().unwrap().iter())
                .map(|record| Row::from_consumer(&self.name, number, record))
                .collect(),
        };
        let partitions = self.ask("read", json!({"isolation": isolation}));
        (0..).zip(partitions.as_array().unwrap()).map(partition).collect()
    }

    /// The committed records, one partition after another.
    pub(crate) fn rows(&self) -> Vec<Row> {
        self.read(Isolation::ReadCommitted).into_iter().flat_map(|part| part.rows).collect()
    }

    pub(crate) fn leader(&self, partition: i32) -> usize {
        serde_json::from_value(self.ask("leader", json!({"partition": partition}))).unwrap()
    }

    /// What GetOffsetShell prints for `--time`.
    pub(crate) fn apache_offsets(&self, time: &str) -> String {
        let (broker, topic) = (self.kafka.address(), &self.name);
        let args = ["--bootstrap-server", &broker, "--topic", topic, "--time", time];
        self.kafka.tool("GetOffsetShell", &args)
    }

    pub(crate) fn segments(&self, partition: i32) -> Vec<PathBuf> {
        let files = fs::read_dir(self.directory(partition)).unwrap().map(|f| f.unwrap().path());
        let mut segments = Vec::from_iter(files.filter(|f| f.extension() == Some("log".as_ref())));
        segments.sort();
        segments
    }

    fn segment_offsets(&self, partition: i32) -> Vec<i64> {
        let offset = |path: PathBuf| path.file_stem()?.to_str()?.parse().ok();
        self.segments(partition).into_iter().filter_map(offset).collect()
    }

    fn checkpoint(&self, file: &str, partition: i32) -> i64 {
        let text = fs::read_to_string(self.kafka.log_dir().join(file)).unwrap_or_default();
        let prefix = format!("{} {partition} ", self.name);
        text.lines().find_map(|line| line.strip_prefix(&prefix)?.parse().ok()).unwrap_or(0)
    }

    fn directory(&self, partition: i32) -> PathBuf {
        self.kafka.log_dir().join(format!("{}-{partition}", self.name))
    }

    fn ask(&self, op: &str, mut request: Value) -> Value {
        request["op"] = op.into();
        request["topic"] = self.name.as_str().into();
        self.kafka.ask(request)
    }
}

/// Apache's Java producer. A transactional one begins a transaction whenever it needs one.
#[derive(Clone)]
pub(crate) struct Producer {
    log: Log,
    id: Value,
}

impl Producer {
    /// Writes one batch to each partition that the records name, if they fit in one.
    pub(crate) fn send(&self, records: &[Draft]) -> &Self {
        let records = Vec::from_iter(records.iter().map(Draft::to_json));
        self.log.ask("send", json!({"producer": self.id, "records": records}));
        self
    }

    /// One batch for the first partition, in the notation of [`drafts`].
    pub(crate) fn write(&self, records: &str) -> &Self {
        self.send(&drafts(0, records))
    }

    pub(crate) fn commit(&self) -> &Self {
        self.log.ask("commit", json!({"producer": self.id}));
        self
    }

    pub(crate) fn abort(&self) -> &Self {
        self.log.ask("abort", json!({"producer": self.id}));
        self
    }
}

/// The setting for segments of this size, which no batch may exceed.
pub(crate) fn segment_bytes(bytes: u32) -> String {
    // The public setting has had a least value of 1 MiB since Kafka 4.1.
    format!("{}segment.bytes={bytes}", if version() >= (4, 1) { "internal." } else { "" })
}

fn object(settings: &[&str]) -> Value {
    settings.iter().map(|setting| setting.split_once('=').expect("name=value")).collect()
}

/// Named for the test, and sorting in the order of creation.
fn unique_name() -> String {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    let test = thread::current().name().unwrap_or_default().replace("::", "-");
    format!("{test}-{:04}", COUNT.fetch_add(1, Ordering::Relaxed))
}
