//! Tests listing a thousand consumer groups on three brokers, while the groups' coordinators move
//! and die.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use kseek::{Group, GroupQuery, blocking};
use serde_json::json;

use super::site::{large_group_cluster, select_fields};
use crate::harness::{TestTopic, parse_records};

#[test]
#[ignore = "needs Kafka"]
fn a_thousand_groups_cost_what_ten_do_and_outlast_their_coordinators() {
    let (cluster, _lock) = large_group_cluster();
    let topic = cluster.topic("popular", 3);
    topic.producer(&[]).send(&Vec::from_iter((0..3).flat_map(|it| parse_records(it, "a b c"))));
    let names = Vec::from_iter((0..1000).map(|number| format!("many-{number:04}")));
    let names = Vec::from_iter(names.iter().map(String::as_str));
    let client = cluster.client();
    let list = |client: &blocking::Client| {
        let groups = client.groups(GroupQuery::all().topics(["popular"])).unwrap();
        assert!(groups.iter().all(|group| group.lag() == Some(6)));
        Vec::from_iter(groups.iter().map(Group::name).map(String::from))
    };
    let cost = |count| {
        cluster.commit(&names[..count], &topic, &[Some(0), Some(1), Some(2)]);
        list(&client);
        let before = client.stats().requests();
        assert_eq!(list(&client), names[..count]);
        client.stats().requests() - before
    };
    assert_eq!(cost(10), cost(1000));

    let offsets = TestTopic { kafka: &cluster.kafka, name: "__consumer_offsets".into() };
    let is_moving = AtomicBool::new(true);
    thread::scope(|scope| {
        scope.spawn(|| {
            while is_moving.load(Relaxed) {
                assert_eq!(list(&client), names);
            }
        });
        scope.spawn(|| {
            while is_moving.load(Relaxed) {
                assert_eq!(client.group(names[7]).unwrap().lag(), Some(6));
            }
        });
        for partition in 0..3 {
            offsets.reassign(partition, &[offsets.leader(partition) % 3 + 1]);
        }
        // Afterwards broker 2 leads every partition, and broker 3 has a replica.
        for replicas in [&[2][..], &[2, 3]] {
            for partition in 0..3 {
                offsets.reassign(partition, replicas);
            }
        }
        is_moving.store(false, Relaxed);
    });

    for partition in 0..3 {
        topic.reassign(partition, &[1]);
    }
    let lone = cluster.topic("lone", 2);
    lone.reassign(0, &[1]);
    lone.reassign(1, &[2]);
    cluster.commit(&["stranded"], &lone, &[Some(0), Some(0)]);
    cluster.kafka.node(2).kill();
    assert_eq!(client.group(names[7]).unwrap().lag(), Some(6));
    assert_eq!(list(&client), names);
    assert!(client.stats().retries() > 0, "the coordinator was never missed");
    let stranded = cluster.kseek("groups stranded --json --lenient");
    assert_eq!(select_fields(&stranded, &["lag", "status"]), json!([[0, "ok"], [null, "no_log"]]));
    assert!(stranded.stderr.contains("partition 1: it has no leader"), "{}", stranded.stderr);
    assert!(cluster.kseek("groups --topic lone").expect_exit(2).ends_with("\t0\t1 no_log\n"));
    cluster.kafka.node(2).start();
}
