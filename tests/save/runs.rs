//! Adding to a copy.

use std::fs;
use std::task::Poll;
use std::time::Duration;

use kseek::DoubtKind::Omitted;
use kseek::{Filter, Query, Saved};
use tempfile::TempDir;

use crate::support::{answer, assert_fails, files, in_transaction, log, open, plain_log, record};

#[test]
fn a_second_run_reads_only_what_is_new() {
    let copy = TempDir::new().unwrap();
    open(plain_log(0..5).path()).save(&copy, Query::forward().since(2)).unwrap();
    // A relative time is later on each run, and must not leave a hole.
    let saved = open(plain_log(0..9).path()).save(&copy, Query::forward().since(7)).unwrap();
    assert_eq!((saved.added_records(), saved.summary().partitions()[0].range()), (4, 5..9));
    assert_eq!(answer(&copy, Query::forward().since(2)), (Vec::from_iter(2..9), vec![]));
}

#[test]
fn a_reader_that_follows_a_copy_sees_what_is_added() {
    let copy = TempDir::new().unwrap();
    open(plain_log(0..1).path()).save(&copy, Query::forward()).unwrap();
    let mut scan = open(&copy).scan(Query::forward().follow());
    assert_eq!(scan.next().unwrap().unwrap().offset(), 0);
    assert!(scan.next_within(Duration::ZERO).is_pending());
    open(plain_log(0..20).path()).save(&copy, Query::forward()).unwrap();
    let Poll::Ready(Some(next)) = scan.next_within(Duration::from_secs(120)) else { panic!() };
    assert_eq!(next.unwrap().offset(), 1);
}

#[test]
fn what_retention_took_between_two_runs_is_reported_and_remembered() {
    let copy = TempDir::new().unwrap();
    open(plain_log(0..3).path()).save(&copy, Query::forward()).unwrap();
    let later = plain_log(5..7);
    assert_fails(open(&later).save(&copy, Query::forward()), "may lack records at offsets 3..5");
    open(&later).save(&copy, Query::forward()).unwrap();
    assert_eq!(answer(&copy, Query::forward()), (vec![0, 1, 2, 5, 6], vec![Omitted]));
    assert_eq!(answer(&copy, Query::forward().start(5)), (vec![5, 6], vec![]));
}

#[test]
fn a_later_range_leaves_the_offsets_between_out() {
    let source = plain_log(0..10);
    let copy = TempDir::new().unwrap();
    open(&source).save(&copy, Query::forward().end(2)).unwrap();
    open(&source).save(&copy, Query::forward().start(8)).unwrap();
    assert_eq!(answer(&copy, Query::forward()), (vec![0, 1, 8, 9], vec![Omitted]));
}

#[test]
fn an_outcome_is_kept_although_the_log_has_lost_its_marker() {
    for is_first_aborted in [true, false] {
        let first = log(|log| {
            log.write(&[in_transaction(record(0), 7)])?;
            if is_first_aborted { log.abort("t", 0, 7) } else { log.commit("t", 0, 7) }
        });
        // The producer's next transaction has the other outcome.
        let later = log(|log| {
            log.write(&[in_transaction(record(2), 7)])?;
            if is_first_aborted { log.commit("t", 0, 7) } else { log.abort("t", 0, 7) }
        });
        let copy = TempDir::new().unwrap();
        open(&first).save(&copy, Query::forward().end(1)).unwrap();
        assert_eq!(answer(&copy, Query::forward()).0.is_empty(), is_first_aborted);
        open(&later).save(&copy, Query::forward().lenient()).unwrap();
        assert_eq!(answer(&copy, Query::forward()).0, [if is_first_aborted { 2 } else { 0 }]);
    }
}

#[test]
fn records_that_a_filter_could_not_judge_stay_in_doubt() {
    let unsure = Filter::judge(|record| match record.offset() {
        1 => Ok(kseek::Verdict::Unsure("it does not decode".into())),
        _ => Ok(true.into()),
    });
    let query = Query::forward().filter(unsure.named("unsure"));
    let copy = TempDir::new().unwrap();
    assert_fails(open(plain_log(0..3).path()).save(&copy, query.clone()), "cannot judge");
    let again = open(plain_log(0..3).path()).save(&copy, query.clone()).unwrap();
    let doubts = again.summary().doubts().map(|it| (it.kind(), it.offsets()));
    assert_eq!(Vec::from_iter(doubts), [(Omitted, 1..3)]);
    assert_eq!(answer(&copy, query), (vec![0, 2], vec![Omitted]));
}

#[test]
fn a_run_that_does_not_fit_the_copy_changes_nothing() {
    let source = plain_log(0..10);
    let identify = |log: &TempDir, cluster: &str, topic: &str| {
        fs::write(log.path().join("meta.properties"), format!("cluster.id={cluster}")).unwrap();
        let metadata = format!("topic_id: {}A", topic.repeat(21));
        fs::write(log.path().join("t-0/partition.metadata"), metadata).unwrap();
    };
    identify(&source, "east", "B");
    let copy = TempDir::new().unwrap();
    let saved = || Query::forward().start(2).since(3);
    open(&source).save(&copy, saved().end(6)).unwrap();
    let before = files(&copy);

    for (query, cause) in [
        (saved().filter(Filter::key("7")), "was saved with other filters (none)"),
        (saved().start(1), "starts at offset 2"),
        (saved().since(2), "starts at a later time"),
        (saved().until(9), "up to another time"),
        (saved().limit(1), "no limit"),
        (saved().filter(Filter::has_header("h")), "Filter::named"),
        (saved().partitions([4]), "no such partition"),
    ] {
        assert_fails(open(&source).save(&copy, query), cause);
    }
    identify(&source, "west", "B");
    assert_fails(open(&source).save(&copy, saved()), "is from the cluster east");
    identify(&source, "east", "C");
    assert_fails(open(&source).save(&copy, saved()), "is of another topic");
    // With no ids, the last batch that was saved shows that the log is another.
    let other = log(|log| (0..10).try_for_each(|it| log.write(&[record(it).value("w").build()])));
    assert_fails(open(&other).save(&copy, saved()), "truncated or made again");
    assert_fails(open(plain_log(0..4).path()).save(&copy, saved()), "truncated or made again");
    assert_eq!(files(&copy), before);
}

/// Saves keys 0 and 1, and then, after a gap that ends at `next`, key 1 again and key 5.
fn copy_with_later_gap(next: i64) -> (TempDir, Saved) {
    let first = || [0, 1].map(|it| record(it).build());
    let copy = TempDir::new().unwrap();
    open(log(|log| log.write(&first())).path()).save(&copy, Query::forward()).unwrap();
    let later = log(|log| {
        log.write(&first())?;
        log.write(&[record(next).key("1").build(), record(next + 1).key("5").build()])
    });
    let saved = open(&later).save(&copy, Query::forward()).unwrap();
    (copy, saved)
}

#[test]
fn a_gap_in_a_later_run_may_have_held_a_tombstone_for_an_earlier_record() {
    let latest = |key| Query::backward().key(key).limit(1);
    let (copy, saved) = copy_with_later_gap(2);
    assert_eq!(saved.summary().doubts().count(), 0);
    assert_eq!(answer(&copy, latest("0")), (vec![0], vec![]));

    let (copy, saved) = copy_with_later_gap(4);
    let doubts = saved.summary().doubts().map(|it| (it.kind(), it.offsets(), it.is_uncertain()));
    assert_eq!(Vec::from_iter(doubts), [(Omitted, 2..6, false)]);
    let second = TempDir::new().unwrap();
    open(&copy).save(&second, Query::forward()).unwrap();
    for copy in [&copy, &second] {
        assert_fails(open(copy).latest("0"), "save into a new directory");
        let each = |keys: [&str; 2]| Query::backward().keys(keys).limit_per_key(1);
        assert_eq!(answer(copy, each(["5", "0"])), (vec![5, 0], vec![Omitted]));
        assert_eq!(answer(copy, each(["5", "1"])), (vec![5, 4], vec![]));
        assert_eq!(answer(copy, latest("1").limit(2)), (vec![4, 1], vec![]));
        assert_eq!(answer(copy, latest("absent")), (vec![], vec![]));
        assert_eq!(answer(copy, Query::forward()), (vec![0, 1, 4, 5], vec![]));
        #[cfg(feature = "aggregate")]
        {
            let table = || Query::forward().latest_per_key();
            assert_eq!(answer(copy, table()), (vec![0, 4, 5], vec![Omitted]));
            assert_eq!(answer(copy, table().filter(Filter::key("1"))), (vec![4], vec![]));
        }
    }
}
