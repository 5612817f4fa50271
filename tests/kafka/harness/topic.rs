//! A topic that belongs to one test. Apache's Java clients create, write and read it, so that the
//! expected records never come from kseek.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};
use std::{fs, thread};

use kseek::Isolation;
use serde_json::{Value, json};

use super::{
    ConsumedRecord, ProducerRecord, TestCluster, is_kfake, kafka_version, parse_records,
    shared_cluster, wait_until,
};

/// A handle to a topic on a test cluster.
#[derive(Clone)]
pub(crate) struct TestTopic {
    pub(crate) kafka: &'static TestCluster,
    pub(crate) name: String,
}

/// A partition's offset range and records, as Apache's consumer sees them at one isolation level.
pub(crate) struct PartitionContents {
    pub(crate) start: i64,
    pub(crate) end: i64,
    pub(crate) records: Vec<ConsumedRecord>,
}

/// The offsets of a batch from which compaction has removed some or all of the records.
pub(crate) struct BatchLayout {
    pub(crate) first: i64,
    pub(crate) last: i64,
    /// The offsets in `first..=last` that still hold a record.
    pub(crate) offsets: Vec<i64>,
}

/// The topic settings that make the log cleaner compact every closed segment.
pub(crate) const COMPACTED: [&str; 2] = ["cleanup.policy=compact", "min.cleanable.dirty.ratio=0"];

/// Creating a topic. Settings are written `name=value`.
impl TestTopic {
    /// Creates an empty topic with a unique name on the shared cluster.
    pub(crate) fn new(partitions: i32, settings: &[&str]) -> Self {
        Self::on(shared_cluster(), partitions, settings)
    }

    /// Creates an empty topic with a unique name on the given cluster.
    pub(crate) fn on(kafka: &'static TestCluster, partitions: i32, settings: &[&str]) -> Self {
        let topic = Self { kafka, name: unique_name() };
        topic.create(partitions, settings);
        topic
    }

    /// Creates a topic with one partition for each string, which lists that partition's records in
    /// the notation of [`parse_records`].
    pub(crate) fn of(partitions: &[&str]) -> Self {
        let topic = Self::new(partitions.len() as i32, &[]);
        let records =
            (0..).zip(partitions).flat_map(|(number, records)| parse_records(number, records));
        topic.producer(&[]).send(&Vec::from_iter(records));
        topic
    }

    /// Creates a topic from copies of segment files, given as one list for each partition.
    pub(crate) fn of_segments(partitions: &[Vec<PathBuf>]) -> Self {
        Self::from_directories(partitions.len(), |partition, directory| {
            for segment in &partitions[partition] {
                fs::copy(segment, directory.join(segment.file_name().unwrap())).unwrap();
            }
        })
    }

    /// Creates a topic whose batches have the given offsets, with gaps such as years of compaction
    /// would leave. Each record's key and timestamp are its offset.
    pub(crate) fn of_batch_layouts(partitions: &[Vec<BatchLayout>]) -> Self {
        Self::from_directories(partitions.len(), |partition, directory| {
            let to_json = |BatchLayout { first, last, offsets }: &BatchLayout| json!({"first": first, "last": last, "offsets": offsets});
            let batches = Vec::from_iter(partitions[partition].iter().map(to_json));
            let path = directory.join("00000000000000000000.log");
            shared_cluster().call(json!({"op": "segment", "path": path, "batches": batches}));
        })
    }

    /// Has `fill` write each partition's directory, and then creates the topic. A broker that
    /// creates a partition loads whatever its directory already holds.
    fn from_directories(partitions: usize, fill: impl Fn(usize, &Path)) -> Self {
        let topic = Self { kafka: shared_cluster(), name: unique_name() };
        for partition in 0..partitions {
            let directory = topic.directory(partition as i32);
            fs::create_dir(&directory).unwrap();
            fill(partition, &directory);
        }
        topic.create(partitions as i32, &[]);
        topic
    }

    pub(crate) fn create(&self, partitions: i32, settings: &[&str]) {
        self.call(
            "create",
            json!({"partitions": partitions, "settings": settings_to_json(settings)}),
        );
    }
}

/// Changing the topic.
impl TestTopic {
    pub(crate) fn producer(&self, settings: &[&str]) -> Producer {
        let id = self.call("producer", json!({"settings": settings_to_json(settings)}));
        Producer { topic: self.clone(), id }
    }

    pub(crate) fn transactional_producer(&self, settings: &[&str]) -> Producer {
        self.producer(&[settings, &[&format!("transactional.id={}", unique_name())]].concat())
    }

    /// Adds partitions until the topic has this many.
    pub(crate) fn grow_to_partitions(&self, partitions: i32) {
        self.call("grow", json!({"partitions": partitions}));
    }

    /// Changes the topic's settings. The broker applies them a moment after this returns.
    pub(crate) fn configure(&self, settings: &[&str]) {
        self.call("configure", json!({"settings": settings_to_json(settings)}));
    }

    pub(crate) fn delete(&self) {
        self.call("delete", json!({}));
        wait_until("the topic's files are gone", || !self.directory(0).exists());
    }

    /// Sends DeleteRecords for the offsets below `offset`. Returns when the broker's files show the
    /// new start offset, and no segment lies wholly below it.
    pub(crate) fn delete_records(&self, partition: i32, offset: i64) {
        self.call("trim", json!({"partition": partition, "offset": offset}));
        if is_kfake() {
            return;
        }
        wait_until("the start offset is on disk", || {
            let start = self.checkpointed_offset("log-start-offset-checkpoint", partition);
            let segments = self.segment_offsets(partition);
            segments.first().is_some_and(|&first| start.max(first) >= offset)
                && segments.get(1).is_none_or(|&second| second > offset)
        });
    }

    /// Waits until the log cleaner has compacted every segment that it can.
    pub(crate) fn await_cleaner(&self) {
        if is_kfake() {
            return self.kafka.node(1).run_kfakes_cleaner();
        }
        for (number, partition) in (0..).zip(self.read(Isolation::ReadCommitted)) {
            wait_until("the cleaner is done", || {
                let cleaned = self.checkpointed_offset("cleaner-offset-checkpoint", number);
                let is_closed = |&next: &i64| next <= partition.end;
                self.segment_offsets(number).into_iter().filter(is_closed).all(|s| s <= cleaned)
            });
        }
    }

    /// Reassigns the partition, and returns once it is on these brokers alone and one of them leads
    /// it.
    pub(crate) fn reassign(&self, partition: i32, brokers: &[usize]) {
        self.call("move", json!({"partition": partition, "replicas": brokers}));
    }

    /// Puts the partition on these brokers, and returns once the first of them leads it.
    pub(crate) fn elect(&self, partition: i32, brokers: &[usize]) {
        self.reassign(partition, brokers);
        self.call("elect", json!({"partition": partition, "broker": brokers[0]}));
    }
}

/// Inspecting the topic without kseek.
impl TestTopic {
    /// Reads every partition with Apache's consumer.
    pub(crate) fn read(&self, isolation: Isolation) -> Vec<PartitionContents> {
        let committed = isolation == Isolation::ReadCommitted;
        let isolation = if committed { "read_committed" } else { "read_uncommitted" };
        let partition = |(number, read): (i32, &Value)| PartitionContents {
            start: read["start"].as_i64().unwrap(),
            end: read["end"].as_i64().unwrap(),
            records: (read["records"].as_array().unwrap().iter())
                .map(|record| ConsumedRecord::from_consumer(&self.name, number, record))
                .collect(),
        };
        let partitions = self.call("read", json!({"isolation": isolation}));
        (0..).zip(partitions.as_array().unwrap()).map(partition).collect()
    }

    /// Returns the committed records, one partition after another.
    pub(crate) fn records(&self) -> Vec<ConsumedRecord> {
        self.read(Isolation::ReadCommitted).into_iter().flat_map(|part| part.records).collect()
    }

    /// Returns the id of the broker that leads the partition.
    pub(crate) fn leader(&self, partition: i32) -> usize {
        serde_json::from_value(self.call("leader", json!({"partition": partition}))).unwrap()
    }

    /// Returns what Kafka's GetOffsetShell prints for `--time`.
    pub(crate) fn get_offset_shell(&self, time: &str) -> String {
        let broker = self.kafka.address();
        let name = &self.name;
        let args = ["--bootstrap-server", &broker, "--topic", name, "--time", time];
        self.kafka.tool("GetOffsetShell", &args)
    }

    /// Returns the partition's segment files, in offset order.
    pub(crate) fn segments(&self, partition: i32) -> Vec<PathBuf> {
        let files = fs::read_dir(self.directory(partition)).unwrap().map(|f| f.unwrap().path());
        let mut segments = Vec::from_iter(files.filter(|f| f.extension() == Some("log".as_ref())));
        segments.sort();
        segments
    }

    /// Returns the base offset of each of the partition's segments.
    fn segment_offsets(&self, partition: i32) -> Vec<i64> {
        let offset = |path: PathBuf| path.file_stem()?.to_str()?.parse().ok();
        self.segments(partition).into_iter().filter_map(offset).collect()
    }

    /// Returns the partition's offset in one of the broker's checkpoint files, or 0 if the file has
    /// none.
    fn checkpointed_offset(&self, file: &str, partition: i32) -> i64 {
        let text = fs::read_to_string(self.kafka.log_dir().join(file)).unwrap_or_default();
        let prefix = format!("{} {partition} ", self.name);
        text.lines().find_map(|line| line.strip_prefix(&prefix)?.parse().ok()).unwrap_or(0)
    }

    fn directory(&self, partition: i32) -> PathBuf {
        self.kafka.log_dir().join(format!("{}-{partition}", self.name))
    }

    /// Sends the Java clients a request about this topic.
    fn call(&self, op: &str, mut request: Value) -> Value {
        request["op"] = op.into();
        request["topic"] = self.name.as_str().into();
        self.kafka.call(request)
    }
}

/// A handle to an Apache Java producer for one topic. A transactional producer begins a transaction
/// whenever it sends with none open.
#[derive(Clone)]
pub(crate) struct Producer {
    topic: TestTopic,
    id: Value,
}

impl Producer {
    /// Writes one batch to each partition that the records name, if they fit in one.
    pub(crate) fn send(&self, records: &[ProducerRecord]) -> &Self {
        let records = Vec::from_iter(records.iter().map(ProducerRecord::to_json));
        self.topic.call("send", json!({"producer": self.id, "records": records}));
        self
    }

    /// Sends one batch to partition 0. `records` is in the notation of [`parse_records`].
    pub(crate) fn write(&self, records: &str) -> &Self {
        self.send(&parse_records(0, records))
    }

    pub(crate) fn commit(&self) -> &Self {
        self.topic.call("commit", json!({"producer": self.id}));
        self
    }

    pub(crate) fn abort(&self) -> &Self {
        self.topic.call("abort", json!({"producer": self.id}));
        self
    }
}

/// Returns the topic setting for segments of this size. No batch may be larger than a segment.
pub(crate) fn segment_bytes(bytes: u32) -> String {
    // The public setting has had a least value of 1 MiB since Kafka 4.1.
    format!("{}segment.bytes={bytes}", if kafka_version() >= (4, 1) { "internal." } else { "" })
}

/// Converts `name=value` settings to a JSON object.
fn settings_to_json(settings: &[&str]) -> Value {
    settings.iter().map(|setting| setting.split_once('=').expect("name=value")).collect()
}

/// Returns a new name made of the current test's name and a counter, so that one test's names sort
/// in the order of creation.
fn unique_name() -> String {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    let test = thread::current().name().unwrap_or_default().replace("::", "-");
    format!("{test}-{:04}", COUNT.fetch_add(1, Ordering::Relaxed))
}
