//! Resuming a scan from the checkpoint of an earlier one.

use std::num::NonZeroU32;

use super::{ModelBroker, ModelLog, positions, run, topic};
use crate::error::ErrorKind;
use crate::query::{Partitioner, Query};
use crate::record::Record;

#[test]
fn a_limited_scan_goes_on_after_its_last_record() {
    let logs = topic(&["a@1 a@3 a@5", "a@2 a@4"]);
    let first = run(&logs, Query::forward().limit(2));
    let rest = run(&logs, Query::forward().resume(&first.summary.checkpoint().unwrap()));
    assert_eq!(positions(&rest.found), [(0, 1), (1, 1), (0, 2)]);
}

#[test]
fn a_scan_that_followed_does_not_repeat_what_came_live() {
    let mut broker = ModelBroker::new(topic(&["a@1"]));
    broker.between_steps = Box::new(|logs, run| {
        if run.rounds == 4 {
            logs[0].write([("a", 2), ("a", 3)]);
        }
    });
    let first = broker.run(Query::forward().follow().limit(2));
    broker.between_steps = Box::new(|_, _| {});
    assert_eq!(
        positions(&broker.run(Query::forward().resume(&first.summary.checkpoint().unwrap())).found),
        [(0, 2)]
    );
}

#[test]
fn a_scan_whose_progress_no_offsets_describe_has_no_checkpoint() {
    let mut logs = topic(&["a@1 b@2 a@3 b@4"]);
    let scattered = run(&logs, Query::forward().keys(["a", "b"]).limit_per_key(1));
    logs[0].damage(1, 40);
    for earlier in [scattered, run(&logs, Query::backward())] {
        let error = earlier.summary.checkpoint().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidQuery);
    }
}

#[test]
fn a_log_that_was_truncated_and_has_grown_again_is_noticed() {
    let mut logs = topic(&["a@1 a@2 a@3"]);
    let checkpoint = run(&logs, Query::forward().limit(2)).summary.checkpoint().unwrap();
    let resume = |logs: &[ModelLog]| run(logs, Query::forward().resume(&checkpoint));

    logs[0].truncate(2);
    logs[0].write([("b", 4), ("b", 5)]);
    assert_eq!(positions(&resume(&logs).found), [(0, 2), (0, 3)]);

    logs[0].truncate(1);
    logs[0].write([("c", 6), ("c", 7), ("c", 8)]);
    let error = resume(&logs).error.unwrap();
    assert_eq!((error.kind(), error.offset()), (ErrorKind::LogChanged, Some(1)));
}

#[test]
fn a_checkpoint_keeps_its_epoch_through_a_scan_that_finds_nothing_new() {
    let logs = topic(&["a@1"]);
    let first = run(&logs, Query::forward()).summary.checkpoint().unwrap();
    assert_eq!(run(&logs, Query::forward().resume(&first)).summary.checkpoint().unwrap(), first);
    let crc = crate::batch::batches(&logs[0].bytes()).next().unwrap().unwrap().crc();
    assert_eq!(
        first.to_string(),
        format!("kseek checkpoint 2\n0 1 0 - 0:0:1:{crc:08x} t\nend 1\n")
    );
}

#[test]
fn a_log_that_was_restored_from_a_copy_is_noticed_although_its_epoch_is_the_same() {
    let with_leader = |records| {
        let mut logs = topic(&[records]);
        logs[0].topic_id = Some([1; 16]);
        logs[0].leader = Some(1);
        logs
    };
    for first in [Query::forward(), Query::forward().limit(2), Query::backward()] {
        let earlier = run(&with_leader("a@1 b@2 c@3"), first).summary;
        let resume = |logs: &[ModelLog]| {
            run(logs, Query::forward().resume(&earlier.checkpoint().unwrap())).error
        };
        assert!(resume(&with_leader("a@1 b@2 c@3 d@4")).is_none());
        assert_eq!(resume(&with_leader("a@1 x@2 y@3 z@4")).unwrap().kind(), ErrorKind::LogChanged);

        let mut compacted = with_leader("a@1 b@2 c@3 b@4 c@5");
        compacted[0].clean(5, 5);
        assert!(resume(&compacted).is_none());
    }
}

#[test]
fn a_checkpoint_keeps_the_partitions_that_its_scan_did_not_read() {
    let mut logs = topic(&["a@1", "b@2"]);
    let first = run(&logs, Query::forward()).summary;
    for log in &mut logs {
        log.write([("c", 3)]);
    }
    let second =
        run(&logs, Query::forward().partitions([1]).resume(&first.checkpoint().unwrap())).summary;
    let third =
        run(&[ModelLog::new("other", 0)], Query::forward().resume(&second.checkpoint().unwrap()))
            .summary;
    assert_eq!(
        positions(&run(&logs, Query::forward().resume(&third.checkpoint().unwrap())).found),
        [(0, 1)]
    );
}

#[test]
fn a_record_that_could_not_be_handled_comes_again() {
    let logs = topic(&["a@1 a@3 a@5", "a@2 a@4"]);
    let mut checkpoint = run(&logs, Query::forward().limit(3)).summary.checkpoint().unwrap();
    checkpoint.rewind_to(&Record::builder("t", 0, 1).build());
    let rest = run(&logs, Query::forward().resume(&checkpoint.to_string().parse().unwrap()));
    assert_eq!(positions(&rest.found), [(0, 1), (1, 1), (0, 2)]);
}

#[test]
fn a_topic_that_was_made_again_is_noticed_however_long_it_is() {
    let mut logs = topic(&["a@1 a@2"]);
    logs[0].topic_id = Some([1; 16]);
    let earlier = run(&logs, Query::forward().limit(1)).summary;
    logs[0].topic_id = Some([2; 16]);
    let error = run(&logs, Query::forward().resume(&earlier.checkpoint().unwrap())).error.unwrap();
    assert_eq!(error.kind(), ErrorKind::LogChanged);
}

#[test]
fn a_followed_key_goes_to_its_new_partition_and_brings_no_old_record() {
    let partition_of =
        |key: &str, count| Partitioner::Murmur2.partition(key, NonZeroU32::new(count).unwrap());
    for (old, new) in [(0, 1), (0, 2)] {
        let mut keys = (0..).map(|number| format!("k{number}"));
        let key =
            keys.find(|key| (partition_of(key, 2), partition_of(key, 3)) == (old, new)).unwrap();
        let logs = topic(&[&format!("{key}@1"), &format!("{key}@1")]);
        let keyed = |query: Query| query.key(&key).partitioner(Partitioner::Murmur2);
        let tail = run(&logs, keyed(Query::backward()).limit(1)).summary;

        let mut broker = ModelBroker::new(logs);
        let written = key.clone();
        broker.between_steps = Box::new(move |logs, run| match run.rounds {
            5 if logs[0].end == 1 => logs[0].write([(&written, 2)]),
            10 if logs.len() == 2 => {
                logs.push(ModelLog::new("t", 2));
                logs[new as usize].write([(&written, 3)]);
            }
            _ => {}
        });
        let run = broker
            .run(keyed(Query::forward()).follow().resume(&tail.checkpoint().unwrap()).limit(2));
        assert_eq!(positions(&run.found), [(0, 1), (new, i64::from(new == 1))]);
    }
}
