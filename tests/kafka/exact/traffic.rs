//! Generates random records, and writes them in every codec through several producers.

use fastrand::Rng;

use crate::harness::{Producer, ProducerRecord, TestTopic, kafka_version};

/// The default first timestamp, in milliseconds.
pub(super) const START_MS: i64 = 1_700_000_000_000;
pub(super) const YEAR_MS: i64 = 365 * 86_400_000;

/// Keys that a careless comparison, hash or printer would confuse.
const ODD_KEYS: [&[u8]; 8] = [
    b"",
    b"k",
    b"k ",
    b"K",
    b"\xff\xfe\x00",
    b"a-long-key-0-same-tail",
    b"a-long-key-1-same-tail",
    b"\0",
];

/// How the timestamps of successive records change.
#[derive(Clone, Copy)]
pub(super) enum TimestampPattern {
    /// Timestamps never decrease.
    Steady,
    /// Hundreds of records share each millisecond.
    Coarse,
    /// Timestamps have seconds of jitter, and now and then one is from another year.
    Wrong,
    /// Timestamps decrease, as in a backfill from the newest record to the oldest.
    Falling,
}

/// A generator of random records, and its settings.
pub(super) struct TrafficGenerator {
    pub(super) rng: Rng,
    pub(super) partitions: i32,
    pub(super) timestamps: TimestampPattern,
    /// The simulated clock, in milliseconds.
    pub(super) now: i64,
    /// The most records that one producer sends at a time.
    pub(super) burst: usize,
    /// The number of distinct keys that recur throughout the topic.
    pub(super) keys: u32,
    /// Whether some records have no key. A compacted topic refuses such records.
    pub(super) null_keys: bool,
    /// Whether records have headers, which formats v0 and v1 cannot hold.
    pub(super) headers: bool,
    /// The most bytes in a large value. One value in a hundred is large.
    pub(super) largest: usize,
    pub(super) codecs: &'static [&'static str],
    pub(super) idempotent: bool,
}

impl Default for TrafficGenerator {
    fn default() -> Self {
        let codecs = &["none", "gzip", "snappy", "lz4", "zstd"];
        Self {
            rng: super::rng(),
            partitions: 3,
            timestamps: TimestampPattern::Steady,
            now: START_MS,
            burst: 60,
            keys: 200,
            null_keys: true,
            headers: true,
            largest: 2000,
            codecs: if kafka_version() >= (2, 1) { codecs } else { &codecs[..4] },
            idempotent: true,
        }
    }
}

impl TrafficGenerator {
    /// Sends this many bursts of records, each through a producer with a random codec.
    pub(super) fn write(&mut self, topic: &TestTopic, bursts: usize) {
        let idempotence = format!("enable.idempotence={}", self.idempotent);
        let producers = self.in_each_codec(|codec| topic.producer(&[codec, &idempotence]));
        for _ in 0..bursts {
            self.rng.choice(&producers).unwrap().send(&self.next_burst());
        }
    }

    /// Sends this many bursts in overlapping transactions, about a third of them aborted, with
    /// non-transactional records among them. No transaction is left open.
    pub(super) fn write_transactions(&mut self, topic: &TestTopic, bursts: usize) {
        let plain = topic.producer(&[]);
        let producers = self.in_each_codec(|codec| topic.transactional_producer(&[codec]));
        // This producer's transaction stays open over many segments.
        let slow = topic.transactional_producer(&[]);
        for n in 0..bursts {
            let burst = self.next_burst();
            let producer = self.rng.choice(&producers).unwrap();
            match self.rng.u8(..20) {
                0 => slow.send(&burst),
                1..4 => plain.send(&burst),
                4..6 => producer.send(&burst).abort(),
                6..10 => producer.send(&burst).commit(),
                _ => producer.send(&burst),
            };
            if n == bursts / 2 {
                slow.abort();
            }
        }
        for producer in producers.iter().chain([&slow]) {
            if self.rng.bool() {
                producer.commit();
            } else {
                producer.abort();
            }
        }
    }

    pub(super) fn next_burst(&mut self) -> Vec<ProducerRecord> {
        (0..self.rng.usize(1..=self.burst)).map(|_| self.next_record()).collect()
    }

    pub(super) fn next_record(&mut self) -> ProducerRecord {
        // Keys come and go, so that some are found only far from the end.
        let generation = (self.now - START_MS).unsigned_abs() / 5000 % 1000;
        let key = match self.rng.u8(..40) {
            0 if self.null_keys => None,
            1 | 2 => self.rng.choice(ODD_KEYS).map(Vec::from),
            3..12 => Some(format!("brief-{generation}-{}", self.rng.u8(..20)).into()),
            _ => Some(format!("key-{}", self.rng.u32(..self.keys)).into()),
        };
        // The producer's partitioner places most records, and the rest go to a random partition.
        let is_random_partition = key.is_none() || self.rng.u8(..8) == 0;
        ProducerRecord {
            partition: is_random_partition.then(|| self.rng.i32(0..self.partitions)),
            timestamp: Some(self.next_time()),
            key,
            value: self.next_value(),
            headers: if self.headers { self.next_headers() } else { Vec::new() },
        }
    }

    fn next_time(&mut self) -> i64 {
        self.now += match self.timestamps {
            TimestampPattern::Steady | TimestampPattern::Wrong => self.rng.i64(0..40),
            TimestampPattern::Coarse => (self.rng.u16(..300) == 0).into(),
            TimestampPattern::Falling => -self.rng.i64(0..40),
        };
        match (self.timestamps, self.rng.u16(..400)) {
            (TimestampPattern::Wrong, 0) => self.now + YEAR_MS,
            (TimestampPattern::Wrong, 1) => self.now - YEAR_MS,
            (TimestampPattern::Wrong, 2) => 0,
            (TimestampPattern::Wrong, _) => self.now + self.rng.i64(-15_000..15_000),
            _ => self.now,
        }
    }

    fn next_value(&mut self) -> Option<Vec<u8>> {
        let color = self.rng.choice(["red", "green", "blue"]).unwrap();
        let mut value = format!("{color} {}", self.rng.u32(..)).into_bytes();
        match self.rng.u8(..100) {
            0..8 => return None,
            8..10 => value.clear(),
            10 => {
                // Half of a large value is compressible, and half is not.
                let half = self.rng.usize(..self.largest) / 2;
                value.resize(half, b'.');
                value.extend((0..half).map(|_| self.rng.u8(..)));
            }
            _ => {}
        }
        Some(value)
    }

    fn next_headers(&mut self) -> Vec<(String, Option<Vec<u8>>)> {
        let values: [Option<&[u8]>; 5] =
            [Some(b"web"), Some(b"app"), Some(b""), Some(b"\xff"), None];
        let count = self.rng.usize(..3);
        let mut header = || {
            let name = self.rng.choice(["source", "source", "trace", ""]).unwrap();
            (name.to_owned(), self.rng.choice(values).unwrap().map(Vec::from))
        };
        (0..count).map(|_| header()).collect()
    }

    /// Creates one producer for each codec, by passing its `compression.type` setting to
    /// `producer`.
    fn in_each_codec(&self, producer: impl Fn(&str) -> Producer) -> Vec<Producer> {
        self.codecs.iter().map(|codec| producer(&format!("compression.type={codec}"))).collect()
    }
}
