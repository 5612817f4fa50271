//! The test harness: it starts brokers, creates topics on them, and runs kseek's library and
//! command on those topics.
//!
//! kseek can read a topic from two sources: the cluster, over the network, and the first broker's
//! log directory. Most helpers use both. The brokers are Apache Kafka's, or with
//! `KAFKA_VERSION=kfake` the fake broker from franz-go, which has no log directory.

mod cluster;
mod command;
mod index_folder;
mod index_pair;
mod java_process;
mod node;
mod reader;
mod record;
mod slow_proxy;
mod topic;
mod warm_client;

use std::thread;
use std::time::{Duration, Instant};

pub(crate) use cluster::{TestCluster, shared_cluster};
pub(crate) use command::{CommandOutput, RunningCommand, run_kseek};
pub(crate) use index_folder::{IndexFolder, SearchCost};
pub(crate) use index_pair::IndexPair;
pub(crate) use java_process::JavaProcess;
pub(crate) use node::{
    PortLease, is_kfake, kafka_jar, kafka_script, kafka_version, release_classpath, run_java,
};
pub(crate) use reader::{LibraryReader, LibraryScan};
pub(crate) use record::{ConsumedRecord, ProducerRecord, assert_same_records, parse_records};
pub(crate) use slow_proxy::start_slow_proxy;
pub(crate) use topic::{
    BatchLayout, COMPACTED, PartitionContents, Producer, TestTopic, segment_bytes,
};
pub(crate) use warm_client::WarmClient;

/// The timeout that turns a hang into a failure. It is long, so that no test depends on speed.
pub(crate) const HANG_TIMEOUT: Duration = Duration::from_secs(120);
const SHORTEST_PAUSE: Duration = Duration::from_millis(20);

/// Polls until `holds` returns true, and panics after [`HANG_TIMEOUT`]. `what` describes the
/// condition for the panic's message.
#[track_caller]
pub(crate) fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < HANG_TIMEOUT, "gave up waiting until {what}");
        // A poll can be expensive and take CPU time from the broker, so the pauses grow.
        thread::sleep((start.elapsed() / 4).clamp(SHORTEST_PAUSE, 10 * SHORTEST_PAUSE));
    }
}
