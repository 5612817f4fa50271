//! Starts a Kafka cluster for tests, and administers it through Apache's Java clients.

use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex};
use std::thread;

use serde_json::{Value, json};

use super::java_process::JavaProcess;
use super::node::{Node, PortLease};

/// The properties of every test broker.
const PROPERTIES: [&str; 8] = [
    "message.max.bytes=16777216",
    "log.message.timestamp.after.max.ms=9223372036854775807",
    // This is Kafka's default. Without it, the test that kseek creates no topic would prove
    // nothing.
    "auto.create.topics.enable=true",
    // By default these background tasks run only once in minutes.
    "log.flush.start.offset.checkpoint.interval.ms=500",
    "log.retention.check.interval.ms=500",
    // A broker also looks for deleted topics at this interval, so 0 would make it spin.
    "log.segment.delete.delay.ms=100",
    "quota.window.num=2",
    // An idle controller would write and replay two records a second.
    "metadata.max.idle.interval.ms=0",
];

/// Returns the one-broker cluster that most tests share, and starts it on first use. No test may
/// create a consumer group on it.
pub(crate) fn shared_cluster() -> &'static TestCluster {
    static SHARED: LazyLock<TestCluster> = LazyLock::new(|| TestCluster::start(1, &[]));
    &SHARED
}

/// Running brokers, and a Java process whose clients are connected to them.
pub(crate) struct TestCluster {
    nodes: Vec<Node>,
    log_dir: PathBuf,
    clients: Mutex<JavaProcess>,
}

impl TestCluster {
    /// Starts this many brokers, with extra `properties`. Their ids count from 1, and broker 1 is
    /// also the controller.
    pub(crate) fn start(brokers: usize, properties: &[&str]) -> Self {
        let ports: Vec<_> = (0..brokers).map(|_| PortLease::lease()).collect();
        let controller = ports[0].number + 1;
        let node = |(port, id): (PortLease, u32)| {
            let mut node_properties: Vec<_> =
                PROPERTIES.iter().chain(properties).map(|&p| p.into()).collect();
            if id > 1 {
                node_properties.extend([
                    format!("node.id={id}"),
                    format!("listeners=PLAINTEXT://{}", port.address()),
                    format!("controller.quorum.voters=1@127.0.0.1:{controller}"),
                    "process.roles=broker".to_owned(),
                ]);
            }
            Node::new(port, node_properties)
        };
        let nodes: Vec<_> = ports.into_iter().zip(1..).map(node).collect();
        let clients = Mutex::new(JavaProcess::start("Apache.java", &nodes[0].address()));
        thread::scope(|scope| {
            for node in &nodes {
                scope.spawn(|| node.start());
            }
        });
        Self { log_dir: nodes[0].log_dir(), nodes, clients }
    }

    /// Replaces this one-broker cluster with an empty one that has the same address and log
    /// directory but another cluster id.
    pub(crate) fn replace(&self) {
        *self.clients.lock().unwrap() = JavaProcess::start("Apache.java", &self.address());
        self.nodes[0].start_as_new_cluster();
    }

    /// Stops a cluster that no other test uses. The Java clients stop first, because they would
    /// otherwise retry for ever.
    pub(crate) fn end(&self) {
        self.clients.lock().unwrap().end();
        for node in &self.nodes {
            node.kill();
        }
    }

    pub(crate) fn node(&self, id: usize) -> &Node {
        &self.nodes[id - 1]
    }

    /// Returns the first broker's address.
    pub(crate) fn address(&self) -> String {
        self.nodes[0].address()
    }

    /// Returns the first broker's log directory.
    pub(crate) fn log_dir(&self) -> &Path {
        &self.log_dir
    }

    pub(crate) fn topics(&self) -> Vec<String> {
        serde_json::from_value(self.call(json!({"op": "topics"}))).unwrap()
    }

    /// Sets a fetch quota for the clients with this id.
    pub(crate) fn set_fetch_quota(&self, client_id: &str, bytes_per_second: u32) {
        self.call(json!({"op": "quota", "client": client_id, "rate": bytes_per_second}));
    }

    /// Runs one of Kafka's command-line tools, named by its class, and returns what it prints.
    pub(crate) fn tool(&self, class: &str, args: &[&str]) -> String {
        serde_json::from_value(self.call(json!({"op": "tool", "class": class, "args": args})))
            .unwrap()
    }

    #[track_caller]
    pub(crate) fn assert_no_consumer_groups(&self) {
        assert_eq!(self.call(json!({"op": "groups"})), json!([]));
        // The broker makes this topic as soon as anyone asks for a group's coordinator.
        assert!(!self.log_dir.join("__consumer_offsets-0").exists());
    }

    /// Sends a request to `tests/java/Apache.java` and returns the result. Panics on an error.
    pub(super) fn call(&self, request: Value) -> Value {
        let reply = self.clients.lock().unwrap().call(&request);
        reply
            .unwrap_or_else(|error| panic!("Apache's clients failed at {}: {error}", request["op"]))
    }
}
