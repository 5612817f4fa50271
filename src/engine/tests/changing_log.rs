//! Examples of scans during which a producer, the log cleaner or retention changes the log.

use super::{ModelBroker, ModelLog, ScanOutcome, positions, run, topic};
use crate::doubt::DoubtKind;
use crate::error::{Error, ErrorKind};
use crate::limits::CATCH_UP_ROUNDS;
use crate::query::{Filter, Position, Query};

fn latest(key: &str) -> Query {
    Query::backward().key(key).limit(1)
}

/// Runs a query. Once the scan has its bounds, `added` is written to the first partition, which is
/// then compacted.
fn rewritten(partitions: &[&str], added: &'static [(&str, i64)], query: Query) -> ScanOutcome {
    let mut broker = ModelBroker::new(topic(partitions));
    let mut added = Some(added);
    broker.between_steps = Box::new(move |logs, run| {
        if let Some(added) = added.take_if(|_| run.rounds == 1) {
            logs[0].write(added.iter().copied());
            let batches = logs[0].end as usize - added.len() + 1;
            logs[0].clean(batches, batches);
        }
    });
    broker.run(query)
}

/// A broker with fifty batches of a hundred records. Retention deletes the first thirty batches
/// after this many reads.
fn overtaken(reads: usize) -> ModelBroker {
    let mut log = ModelLog::new("t", 0);
    for _ in 0..50 {
        log.write(vec![("k", 1); 100]);
    }
    let mut broker = ModelBroker::new(vec![log]);
    broker.between_steps = Box::new(move |logs, run| {
        if run.rounds > 0 && run.reads >= reads {
            logs[0].start = 3000;
        }
    });
    broker
}

fn offsets(run: &ScanOutcome) -> Vec<i64> {
    run.found.iter().map(|found| found.2).collect()
}

#[test]
fn a_key_that_moves_past_the_end_is_found_there() {
    let found = |query| offsets(&rewritten(&["a@1 b@2"], &[("a", 3)], query));
    assert_eq!(found(latest("a")), [2]);
    assert_eq!(found(Query::backward().keys(["b", "a"]).limit_per_key(1)), [1, 2]);
    assert_eq!(found(Query::forward().keys(["a", "b"])), [2, 1]);
    assert_eq!(found(Query::forward()), [1, 2]);
    assert_eq!(found(Query::backward()), [1, 2]);
    assert_eq!(found(Query::backward().filter(Filter::contains("a"))), [2]);
    assert_eq!(found(Query::forward().end(Position::Latest)), [1]);
    assert_eq!(found(Query::backward().limit(5)), [1, 2]);
    assert_eq!(found(Query::backward().limit(1)), [1]);
}

#[test]
fn an_old_version_in_another_partition_does_not_replace_a_key_that_moved() {
    let run = rewritten(&["a@5 b@6", "a@1"], &[("a", 7)], latest("a"));
    assert_eq!(positions(&run.found), [(0, 2)]);
}

#[test]
fn a_log_with_no_gap_is_read_once() {
    for query in [latest("absent"), Query::forward(), Query::backward()] {
        let run = rewritten(&["a@1 b@2"], &[("c", 3)], query);
        assert_eq!((run.rounds, run.summary.partitions()[0].range()), (2, 0..2));
    }
}

#[test]
fn a_cleaner_that_stays_ahead_of_the_scan_is_an_error_and_not_a_miss() {
    let outrun = |query| {
        let mut broker = ModelBroker::new(topic(&["k@1"]));
        broker.between_steps = Box::new(|logs, _| {
            let last = logs[0].end - 1;
            logs[0].write([("k", 1)]);
            logs[0].compact_away(last);
        });
        broker.run(query)
    };
    let run = outrun(latest("k"));
    assert_eq!(run.error.and_then(|error| error.doubt()), Some(DoubtKind::Outrun));
    assert_eq!((run.found.len(), run.reads), (0, 1 + CATCH_UP_ROUNDS as usize));
    let lenient = outrun(latest("k").lenient());
    assert!(lenient.error.is_none() && !lenient.summary.is_certain());
}

#[test]
fn a_version_that_may_have_been_compacted_away_is_no_miss() {
    let mut logs = topic(&["old@1 gone@2 kept@3 gone@8 kept@9 new@9", "gone@0"]);
    logs[0].compact_away(1);
    let doubt = |query: Query| run(&logs, query).error.as_ref().and_then(Error::doubt);
    for bound in [|query: Query| query.until(5), |query: Query| query.end(3)] {
        assert_eq!(doubt(bound(latest("gone"))), Some(DoubtKind::Superseded));
        assert_eq!(doubt(bound(latest("new"))), Some(DoubtKind::Superseded));
        for key in ["old", "kept", "never"] {
            assert_eq!(doubt(bound(latest(key))), None, "{key}");
        }
        let by_prefix = Query::backward().filter(Filter::key_prefix("go")).limit(1);
        assert_eq!(doubt(bound(by_prefix)), Some(DoubtKind::Superseded));
        assert_eq!(doubt(bound(Query::forward())), None);
        #[cfg(feature = "aggregate")]
        {
            let table = bound(Query::forward().latest_per_key());
            assert_eq!(doubt(table.clone()), Some(DoubtKind::Superseded));
            assert_eq!(doubt(table.filter(Filter::key("kept"))), None);
        }
    }
    let whole = topic(&["a@1 a@8 b@9"]);
    assert!(run(&whole, latest("b").until(5)).error.is_none());
}

#[test]
fn a_log_that_shrinks_under_a_look_up_is_an_error() {
    let mut logs = topic(&["a@1 a@2 a@3"]);
    logs[0].compact_away(0);
    let mut broker = ModelBroker::new(logs);
    broker.between_steps = Box::new(|logs, run| {
        if run.rounds == 2 {
            *logs = topic(&["a@1"]);
        }
    });
    assert_eq!(broker.run(latest("absent")).error.unwrap().kind(), ErrorKind::LogChanged);
}

#[test]
fn a_scan_starts_where_the_log_now_starts() {
    let backward = overtaken(1).run(Query::backward().fetch_size(1).strict());
    let forward = overtaken(0).run(Query::forward().strict());
    assert_eq!(offsets(&backward), Vec::from_iter((3000..5000).rev()));
    assert_eq!(offsets(&forward), Vec::from_iter(3000..5000));
    for run in [backward, forward] {
        let part = &run.summary.partitions()[0];
        assert_eq!(
            (part.range(), part.overtaken.is_some(), run.error.is_none()),
            (3000..5000, true, true)
        );
    }
    let from_offset = overtaken(0).run(Query::forward().start(5).strict());
    assert_eq!(from_offset.error.unwrap().kind(), ErrorKind::Incomplete);
}

#[test]
fn retention_is_an_error_after_delivered_records_or_a_checkpoint() {
    let failure =
        |run: &ScanOutcome| run.error.as_ref().map(|error| (error.kind(), error.offset()));
    let given = overtaken(1).run(Query::forward().fetch_size(1));
    assert_eq!(offsets(&given), Vec::from_iter(0..100));
    assert_eq!(failure(&given), Some((ErrorKind::LogChanged, Some(100))));

    let counted = overtaken(1).fold(Query::forward().fetch_size(1));
    assert_eq!((counted.found.len(), failure(&counted)), (2100, None));

    let resumed = overtaken(0).fold(Query::forward().resume(&given.summary.checkpoint().unwrap()));
    assert_eq!(failure(&resumed), Some((ErrorKind::LogChanged, Some(100))));
}
