//! Brokers, topics on them, and the ways in which kseek reads those.

mod apache;
mod command;
mod index;
mod kafka;
mod link;
mod log;
mod node;
mod reader;
mod regular;
mod row;

use std::thread;
use std::time::{Duration, Instant};

pub(crate) use apache::Apache;
pub(crate) use command::{Output, Running, run};
pub(crate) use index::Indexes;
pub(crate) use kafka::{Kafka, kafka};
pub(crate) use link::slow_link;
pub(crate) use log::{COMPACTED, Log, Partition, Producer, Span, segment_bytes};
pub(crate) use node::{Port, is_kfake, java, kafka_jar, release_classpath, script, version};
pub(crate) use reader::{Reader, Scan};
pub(crate) use regular::Regular;
pub(crate) use row::{Draft, Row, assert_same, drafts};

/// Turns a hang into a failure. No test passes or fails by its speed.
pub(crate) const PATIENCE: Duration = Duration::from_secs(120);
const SHORTEST_PAUSE: Duration = Duration::from_millis(20);

#[track_caller]
pub(crate) fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        // Asking can be dear, and takes the cores from what is awaited.
        thread::sleep((start.elapsed() / 4).clamp(SHORTEST_PAUSE, 10 * SHORTEST_PAUSE));
    }
}
