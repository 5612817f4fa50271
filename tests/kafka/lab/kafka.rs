//! A cluster, with Apache's clients attached.

use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex};
use std::thread;

use serde_json::{Value, json};

use super::apache::Apache;
use super::node::{Node, Port};

const PROPERTIES: [&str; 8] = [
    "message.max.bytes=16777216",
    "log.message.timestamp.after.max.ms=9223372036854775807",
    // The default, and what gives "no new topic" its meaning.
    "auto.create.topics.enable=true",
    // Housekeeping that would otherwise take minutes to come round.
    "log.flush.start.offset.checkpoint.interval.ms=500",
    "log.retention.check.interval.ms=500",
    // A broker also looks for deleted topics this often, so at 0 it never rests.
    "log.segment.delete.delay.ms=100",
    "quota.window.num=2",
    // An idle controller would write and replay two records a second.
    "metadata.max.idle.interval.ms=0",
];

/// The broker that most tests share.
pub(crate) fn kafka() -> &'static Kafka {
    static SHARED: LazyLock<Kafka> = LazyLock::new(|| Kafka::start(1, &[]));
    &SHARED
}

pub(crate) struct Kafka {
    nodes: Vec<Node>,
    log_dir: PathBuf,
    apache: Mutex<Apache>,
}

impl Kafka {
    /// The brokers have the ids from 1 up. The first is also the controller.
    pub(crate) fn start(brokers: usize, properties: &[&str]) -> Self {
        let ports: Vec<_> = (0..brokers).map(|_| Port::lease()).collect();
        let controller = ports[0].number + 1;
        let node = |(port, id): (Port, u32)| {
            let mut own: Vec<_> = PROPERTIES.iter().chain(properties).map(|&p| p.into()).collect();
            if id > 1 {
                own.extend([
                    format!("node.id={id}"),
                    format!("listeners=PLAINTEXT://{}", port.address()),
                    format!("controller.quorum.voters=1@127.0.0.1:{controller}"),
                    "process.roles=broker".to_owned(),
                ]);
            }
            Node::new(port, own)
        };
        let nodes: Vec<_> = ports.into_iter().zip(1..).map(node).collect();
        let apache = Mutex::new(Apache::start("Apache.java", &nodes[0].address()));
        thread::scope(|scope| {
            for node in &nodes {
                scope.spawn(|| node.start());
            }
        });
        Self { log_dir: nodes[0].log_dir(), nodes, apache }
    }

    /// Puts another cluster at the address and in the directory of this one, which has one broker.
    pub(crate) fn replace(&self) {
        *self.apache.lock().unwrap() = Apache::start("Apache.java", &self.address());
        self.nodes[0].start_afresh();
    }

    /// For a cluster that no other test uses. Clients that outlive their brokers never rest.
    pub(crate) fn end(&self) {
        self.apache.lock().unwrap().end();
        self.nodes.iter().for_each(Node::kill);
    }

    pub(crate) fn node(&self, id: usize) -> &Node {
        &self.nodes[id - 1]
    }

    /// The first broker's address.
    pub(crate) fn address(&self) -> String {
        self.nodes[0].address()
    }

    /// The first broker's files.
    pub(crate) fn log_dir(&self) -> &Path {
        &self.log_dir
    }

    pub(crate) fn topics(&self) -> Vec<String> {
        serde_json::from_value(self.ask(json!({"op": "topics"}))).unwrap()
    }

    pub(crate) fn limit_rate(&self, client_id: &str, bytes_per_second: u32) {
        self.ask(json!({"op": "quota", "client": client_id, "rate": bytes_per_second}));
    }

    /// What a class of `org.apache.kafka.tools` prints.
    pub(crate) fn tool(&self, class: &str, args: &[&str]) -> String {
        serde_json::from_value(self.ask(json!({"op": "tool", "class": class, "args": args})))
            .unwrap()
    }

    #[track_caller]
    pub(crate) fn assert_no_consumer_groups(&self) {
        assert_eq!(self.ask(json!({"op": "groups"})), json!([]));
        // The broker makes this topic as soon as anyone asks for a group's coordinator.
        assert!(!self.log_dir.join("__consumer_offsets-0").exists());
    }

    pub(super) fn ask(&self, request: Value) -> Value {
        let reply = self.apache.lock().unwrap().ask(&request);
        reply
            .unwrap_or_else(|error| panic!("Apache's clients failed at {}: {error}", request["op"]))
    }
}
