//! Clusters for the tests that need consumer groups. Other tests assert that the shared cluster has
//! none.

use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use kseek::Client;
use kseek::blocking::{self, Source};
use kseek::logdir::LogDir;
use serde_json::{Value, json};

use crate::harness::{
    CommandOutput, HANG_TIMEOUT, JavaProcess, TestCluster, TestTopic, is_kfake, run_kseek,
    wait_until,
};

/// A test cluster, and a Java process that runs consumers on it.
pub(super) struct GroupCluster {
    pub(super) kafka: TestCluster,
    consumers: Mutex<JavaProcess>,
}

/// Returns the one-broker cluster for group tests, which works with any Kafka release.
pub(super) fn group_cluster() -> &'static GroupCluster {
    static CLUSTER: LazyLock<GroupCluster> = LazyLock::new(|| GroupCluster::start(1, &[]));
    &CLUSTER
}

/// Returns a cluster of three brokers, and a lock that reserves it for the calling test. It
/// enforces ACLs, and allows everything on a resource that has none.
pub(super) fn large_group_cluster() -> (&'static GroupCluster, MutexGuard<'static, ()>) {
    static LOCK: Mutex<()> = Mutex::new(());
    static CLUSTER: LazyLock<GroupCluster> = LazyLock::new(|| {
        let properties = [
            "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "allow.everyone.if.no.acl.found=true",
            "offsets.topic.num.partitions=3",
            "offsets.topic.replication.factor=2",
            "transaction.state.log.num.partitions=3",
            "broker.session.timeout.ms=4000",
            "broker.heartbeat.interval.ms=500",
        ];
        GroupCluster::start(3, &properties)
    });
    (&CLUSTER, LOCK.lock().unwrap_or_else(PoisonError::into_inner))
}

impl GroupCluster {
    fn start(brokers: usize, properties: &[&str]) -> Self {
        let quick = [
            "group.consumer.min.heartbeat.interval.ms=200",
            "group.consumer.heartbeat.interval.ms=200",
        ];
        let kafka = TestCluster::start(brokers, &[properties, &quick].concat());
        Self {
            consumers: Mutex::new(JavaProcess::start("Consumers.java", &kafka.address())),
            kafka,
        }
    }

    /// Creates an empty topic with exactly this name.
    pub(super) fn topic(&'static self, name: &str, partitions: i32) -> TestTopic {
        let topic = TestTopic { kafka: &self.kafka, name: name.into() };
        topic.create(partitions, &[]);
        topic
    }

    pub(super) fn client(&self) -> blocking::Client {
        Client::builder([self.kafka.address()]).timeout(HANG_TIMEOUT).connect_blocking().unwrap()
    }

    /// Opens the cluster and the first broker's log directory. kfake has no log directory, so for
    /// kfake both sources are the cluster.
    pub(super) fn sources(&self) -> [Source; 2] {
        let files = || LogDir::open([self.kafka.log_dir()]).unwrap().into();
        [self.client().into(), if is_kfake() { self.client().into() } else { files() }]
    }

    /// Runs a kseek command line on this cluster.
    pub(super) fn kseek(&self, line: &str) -> CommandOutput {
        run_kseek(line.split_whitespace().chain(["-b", &self.kafka.address()]))
    }

    /// Adds a member to the group. It commits each record, and gets stuck at the first value that
    /// is not a JSON object.
    pub(super) fn consume(&self, group: &str, protocol: &str, topic: &TestTopic) {
        let request =
            json!({"op": "consume", "group": group, "protocol": protocol, "topic": topic.name});
        self.call(&request).unwrap();
    }

    /// Commits offsets for groups that have no members. `offsets` has one entry for each partition,
    /// and `None` leaves that partition without a commit.
    pub(super) fn commit(&self, groups: &[&str], topic: &TestTopic, offsets: &[Option<i64>]) {
        let request =
            json!({"op": "commit", "groups": groups, "topic": topic.name, "offsets": offsets});
        self.call(&request).unwrap();
    }

    /// Waits until the group has these committed offsets and this many members that own partitions.
    /// Returns the description of the group by Apache's admin client.
    pub(super) fn await_settled(
        &self,
        group: &str,
        members: usize,
        commits: &[Option<i64>],
    ) -> Value {
        let mut described = Value::Null;
        wait_until("the group has settled", || {
            described = self.call(&json!({"op": "describe", "group": group})).unwrap_or_default();
            let positions = described["positions"].as_array().into_iter().flatten();
            let mut owners = Vec::from_iter(positions.clone().map(|it| it["member"].as_str()));
            owners.sort();
            owners.dedup();
            let is_owned = members == 0 || (owners.len() == members && !owners.contains(&None));
            let is_stable = described["state"] == if members == 0 { "Empty" } else { "Stable" };
            is_stable
                && is_owned
                && positions.map(|it| it["committed"].as_i64()).eq(commits.iter().copied())
        });
        described
    }

    /// Sends a request to `tests/java/Consumers.java`.
    fn call(&self, request: &Value) -> Result<Value, Box<dyn std::error::Error>> {
        self.consumers.lock().unwrap().call(request)
    }
}

/// Asserts that the command succeeded. Returns a JSON array that holds, for each printed object, an
/// array of the values of `members`.
pub(super) fn select_fields(output: &CommandOutput, members: &[&str]) -> Value {
    output.expect_exit(0);
    output
        .json_lines()
        .map(|it| members.iter().map(|&name| it[name].clone()).collect::<Value>())
        .collect()
}
