//! Clusters that have consumer groups, which the shared one must not.

use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use kseek::Client;
use kseek::blocking::{self, Source};
use kseek::logdir::LogDir;
use serde_json::{Value, json};

use crate::lab::{Apache, Kafka, Log, Output, PATIENCE, is_kfake, run, wait_until};

pub(super) struct Site {
    pub(super) kafka: Kafka,
    consumers: Mutex<Apache>,
}

/// One broker, of any release.
pub(super) fn site() -> &'static Site {
    static SITE: LazyLock<Site> = LazyLock::new(|| Site::start(1, &[]));
    &SITE
}

/// Three brokers on which all is allowed that has no ACL, for one test at a time.
pub(super) fn large_site() -> (&'static Site, MutexGuard<'static, ()>) {
    static TURN: Mutex<()> = Mutex::new(());
    static SITE: LazyLock<Site> = LazyLock::new(|| {
        let properties = [
            "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "allow.everyone.if.no.acl.found=true",
            "offsets.topic.num.partitions=3",
            "offsets.topic.replication.factor=2",
            "transaction.state.log.num.partitions=3",
            "broker.session.timeout.ms=4000",
            "broker.heartbeat.interval.ms=500",
        ];
        Site::start(3, &properties)
    });
    (&SITE, TURN.lock().unwrap_or_else(PoisonError::into_inner))
}

impl Site {
    fn start(brokers: usize, properties: &[&str]) -> Self {
        let quick = [
            "group.consumer.min.heartbeat.interval.ms=200",
            "group.consumer.heartbeat.interval.ms=200",
        ];
        let kafka = Kafka::start(brokers, &[properties, &quick].concat());
        Self { consumers: Mutex::new(Apache::start("Consumers.java", &kafka.address())), kafka }
    }

    pub(super) fn topic(&'static self, name: &str, partitions: i32) -> Log {
        let log = Log { kafka: &self.kafka, name: name.into() };
        log.create(partitions, &[]);
        log
    }

    pub(super) fn client(&self) -> blocking::Client {
        Client::builder([self.kafka.address()]).timeout(PATIENCE).connect_blocking().unwrap()
    }

    /// The cluster, and the first broker's files. kfake has none, and is given twice.
    pub(super) fn sources(&self) -> [Source; 2] {
        let files = || LogDir::open([self.kafka.log_dir()]).unwrap().into();
        [self.client().into(), if is_kfake() { self.client().into() } else { files() }]
    }

    pub(super) fn kseek(&self, line: &str) -> Output {
        run(line.split_whitespace().chain(["-b", &self.kafka.address()]))
    }

    /// Adds a member that commits each record, and stops at a value that is not a JSON object.
    pub(super) fn consume(&self, group: &str, protocol: &str, log: &Log) {
        let request =
            json!({"op": "consume", "group": group, "protocol": protocol, "topic": log.name});
        self.ask(&request).unwrap();
    }

    /// With no member. There is an offset for each partition.
    pub(super) fn commit(&self, groups: &[&str], log: &Log, offsets: &[Option<i64>]) {
        let request =
            json!({"op": "commit", "groups": groups, "topic": log.name, "offsets": offsets});
        self.ask(&request).unwrap();
    }

    /// What Apache's admin client says of the group, once it has these commits and each of so many
    /// members owns a partition.
    pub(super) fn settled(&self, group: &str, members: usize, commits: &[Option<i64>]) -> Value {
        let mut described = Value::Null;
        wait_until("the group has settled", || {
            described = self.ask(&json!({"op": "describe", "group": group})).unwrap_or_default();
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

    fn ask(&self, request: &Value) -> Result<Value, Box<dyn std::error::Error>> {
        self.consumers.lock().unwrap().ask(request)
    }
}

/// These members of each object that was printed, as rows.
pub(super) fn pick(output: &Output, members: &[&str]) -> Value {
    output.exits(0);
    output
        .objects()
        .map(|it| members.iter().map(|&name| it[name].clone()).collect::<Value>())
        .collect()
}
