//! Copies a topic between clusters with Apache's MirrorMaker 2.

use std::fs;
use std::process::{Child, Stdio};

use tempfile::TempDir;

use crate::harness::{TestCluster, TestTopic, kafka_jar, kafka_script, wait_until};

/// A running MirrorMaker process, which is killed on drop.
struct MirrorMaker(Child);

/// Copies the topic to `target` under the same name, stops MirrorMaker, and returns the copy.
pub(super) fn mirror(topic: &TestTopic, target: &'static TestCluster) -> TestTopic {
    let copy = TestTopic { kafka: target, name: topic.name.clone() };
    let temp_dir = TempDir::new().unwrap();
    let records = topic.records().len();
    let mut settings = format!(
        "clusters=old,new\nold.bootstrap.servers={}\nnew.bootstrap.servers={}\n\
         old->new.enabled=true\nold->new.topics={}\n\
         replication.policy.class=org.apache.kafka.connect.mirror.IdentityReplicationPolicy\n\
         offset.storage.partitions=1\nstatus.storage.partitions=1\nplugin.discovery=service_load\n",
        topic.kafka.address(),
        target.address(),
        topic.name
    );
    for kind in ["emit.heartbeats", "emit.checkpoints", "emit.offset-syncs", "sync.topic.acls"] {
        settings += &format!("{kind}.enabled=false\n");
    }
    for owner in ["", "offset.storage.", "status.storage.", "config.storage."] {
        settings += &format!("{owner}replication.factor=1\n");
    }
    let file = temp_dir.path().join("mirror.properties");
    fs::write(&file, settings).unwrap();

    let jars = ["connect-mirror", "connect-mirror-client"].map(|name| kafka_jar(name, None) + "/*");
    let mut command = kafka_script();
    command.env("CLASSPATH", jars.join(":")).stdin(Stdio::null()).stdout(Stdio::null());
    let command = command.args(["run", "org.apache.kafka.connect.mirror.MirrorMaker"]).arg(file);
    let mut running = MirrorMaker(command.spawn().unwrap());
    wait_until("the topic has been copied", || {
        assert!(running.0.try_wait().unwrap().is_none(), "MirrorMaker has ended");
        target.topics().contains(&copy.name) && copy.records().len() == records
    });
    copy
}

impl Drop for MirrorMaker {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
