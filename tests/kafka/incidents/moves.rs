//! Many groups on three brokers, whose coordinators move.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use kseek::{Group, GroupQuery, blocking};
use serde_json::json;

use super::site::{large_site, pick};
use crate::lab::{Log, drafts};

#[test]
#[ignore = "needs Kafka"]
fn a_thousand_groups_cost_what_ten_do_and_outlast_their_coordinators() {
    let (site, _turn) = large_site();
    let log = site.topic("popular", 3);
    log.producer(&[]).send(&Vec::from_iter((0..3).flat_map(|it| drafts(it, "a b c"))));
    let names = Vec::from_iter((0..1000).map(|number| format!("many-{number:04}")));
    let names = Vec::from_iter(names.iter().map(String::as_str));
    let client = site.client();
    let list = |client: &blocking::Client| {
        let groups = client.groups(GroupQuery::all().topics(["popular"])).unwrap();
        assert!(groups.iter().all(|group| group.lag() == Some(6)));
        Vec::from_iter(groups.iter().map(Group::name).map(String::from))
    };
    let cost = |count| {
        site.commit(&names[..count], &log, &[Some(0), Some(1), Some(2)]);
        list(&client);
        let before = client.stats().requests();
        assert_eq!(list(&client), names[..count]);
        client.stats().requests() - before
    };
    assert_eq!(cost(10), cost(1000));

    let offsets = Log { kafka: &site.kafka, name: "__consumer_offsets".into() };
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
            offsets.move_to(partition, &[offsets.leader(partition) % 3 + 1]);
        }
        // Broker 2 then leads them all, and broker 3 has a copy.
        for replicas in [&[2][..], &[2, 3]] {
            (0..3).for_each(|partition| offsets.move_to(partition, replicas));
        }
        is_moving.store(false, Relaxed);
    });

    (0..3).for_each(|partition| log.move_to(partition, &[1]));
    let lone = site.topic("lone", 2);
    lone.move_to(0, &[1]);
    lone.move_to(1, &[2]);
    site.commit(&["stranded"], &lone, &[Some(0), Some(0)]);
    site.kafka.node(2).kill();
    assert_eq!(client.group(names[7]).unwrap().lag(), Some(6));
    assert_eq!(list(&client), names);
    assert!(client.stats().retries() > 0, "the coordinator was never missed");
    let stranded = site.kseek("groups stranded --json --lenient");
    assert_eq!(pick(&stranded, &["lag", "status"]), json!([[0, "ok"], [null, "no_log"]]));
    assert!(stranded.stderr.contains("partition 1: it has no leader"), "{}", stranded.stderr);
    assert!(site.kseek("groups --topic lone").exits(2).ends_with("\t0\t1 no_log\n"));
    site.kafka.node(2).start();
}
