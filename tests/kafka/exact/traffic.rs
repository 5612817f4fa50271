//! Random records, written in every codec by several producers at once.

use fastrand::Rng;

use crate::lab::{Draft, Log, Producer, version};

pub(super) const EPOCH: i64 = 1_700_000_000_000;
pub(super) const YEAR: i64 = 365 * 86_400_000;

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

#[derive(Clone, Copy)]
pub(super) enum Clock {
    Steady,
    /// Hundreds of records share each millisecond.
    Coarse,
    /// Seconds of jitter, and now and then a record from another year.
    Wrong,
    /// As in a backfill that goes from the newest to the oldest.
    Falling,
}

pub(super) struct Traffic {
    pub(super) rng: Rng,
    pub(super) partitions: i32,
    pub(super) clock: Clock,
    pub(super) now: i64,
    /// The most records that one producer sends at a time.
    pub(super) burst: usize,
    pub(super) keys: u32,
    /// A compacted topic refuses these.
    pub(super) null_keys: bool,
    /// The old formats have none.
    pub(super) headers: bool,
    /// One value in a hundred is up to this long.
    pub(super) largest: usize,
    pub(super) codecs: &'static [&'static str],
    pub(super) idempotent: bool,
}

impl Default for Traffic {
    fn default() -> Self {
        let codecs = &["none", "gzip", "snappy", "lz4", "zstd"];
        Self {
            rng: super::rng(),
            partitions: 3,
            clock: Clock::Steady,
            now: EPOCH,
            burst: 60,
            keys: 200,
            null_keys: true,
            headers: true,
            largest: 2000,
            codecs: if version() >= (2, 1) { codecs } else { &codecs[..4] },
            idempotent: true,
        }
    }
}

impl Traffic {
    pub(super) fn write(&mut self, log: &Log, bursts: usize) {
        let idempotence = format!("enable.idempotence={}", self.idempotent);
        let producers = self.in_each_codec(|codec| log.producer(&[codec, &idempotence]));
        for _ in 0..bursts {
            self.rng.choice(&producers).unwrap().send(&self.next_burst());
        }
    }

    /// Overlapping transactions, a third of them aborted, with plain records among them.
    pub(super) fn write_transactions(&mut self, log: &Log, bursts: usize) {
        let plain = log.producer(&[]);
        let producers = self.in_each_codec(|codec| log.transactional_producer(&[codec]));
        // This one stays open over many segments.
        let slow = log.transactional_producer(&[]);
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
                producer.commit()
            } else {
                producer.abort()
            };
        }
    }

    pub(super) fn next_burst(&mut self) -> Vec<Draft> {
        (0..self.rng.usize(1..=self.burst)).map(|_| self.next_record()).collect()
    }

    pub(super) fn next_record(&mut self) -> Draft {
        // Keys come and go, so that some are found only far from the end.
        let generation = (self.now - EPOCH).unsigned_abs() / 5000 % 1000;
        let key = match self.rng.u8(..40) {
            0 if self.null_keys => None,
            1 | 2 => self.rng.choice(ODD_KEYS).map(Vec::from),
            3..12 => Some(format!("brief-{generation}-{}", self.rng.u8(..20)).into()),
            _ => Some(format!("key-{}", self.rng.u32(..self.keys)).into()),
        };
        // Most go where the producer's hash puts them, and the rest anywhere.
        let is_stray = key.is_none() || self.rng.u8(..8) == 0;
        Draft {
            partition: is_stray.then(|| self.rng.i32(0..self.partitions)),
            timestamp: Some(self.next_time()),
            key,
            value: self.next_value(),
            headers: if self.headers { self.next_headers() } else { Vec::new() },
        }
    }

    fn next_time(&mut self) -> i64 {
        self.now += match self.clock {
            Clock::Steady | Clock::Wrong => self.rng.i64(0..40),
            Clock::Coarse => (self.rng.u16(..300) == 0).into(),
            Clock::Falling => -self.rng.i64(0..40),
        };
        match (self.clock, self.rng.u16(..400)) {
            (Clock::Wrong, 0) => self.now + YEAR,
            (Clock::Wrong, 1) => self.now - YEAR,
            (Clock::Wrong, 2) => 0,
            (Clock::Wrong, _) => self.now + self.rng.i64(-15_000..15_000),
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
                // Half of it compresses, and half does not.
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

    fn in_each_codec(&self, producer: impl Fn(&str) -> Producer) -> Vec<Producer> {
        self.codecs.iter().map(|codec| producer(&format!("compression.type={codec}"))).collect()
    }
}
