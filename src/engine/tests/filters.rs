//! Filters that cannot judge a record, or that return an error.

use super::{ModelBroker, ModelLog, ScanOutcome, positions, topic};
use crate::doubt::DoubtKind;
use crate::error::ErrorKind;
use crate::query::{Filter, Query, Verdict};

fn unsure_of_x() -> Filter {
    Filter::judge(|record| match record.key() {
        Some(b"x") => Ok(Verdict::Unsure(format!("{} is unreadable", record.topic()))),
        _ => Ok(Verdict::Pass),
    })
}

fn failing_on_x() -> Filter {
    Filter::try_custom(
        |record| if record.key() == Some(b"x") { Err("403".into()) } else { Ok(true) },
    )
}

/// Runs a query at three fetch sizes.
fn runs(logs: &[ModelLog], query: Query) -> impl Iterator<Item = ScanOutcome> {
    [1, 300, 1 << 20]
        .map(|size| ModelBroker::new(logs.to_vec()).run(query.clone().fetch_size(size)))
        .into_iter()
}

/// The partition and offset of each doubt about a record that a filter could not judge.
fn unjudged(run: &ScanOutcome) -> Vec<(i32, i64)> {
    let doubts = run.summary.doubts().filter(|doubt| doubt.kind() == DoubtKind::Unjudged);
    doubts.map(|doubt| (doubt.partition(), doubt.offsets().start)).collect()
}

#[test]
fn an_unsure_record_is_a_doubt_only_if_the_answer_could_have_held_it() {
    let logs = topic(&["x@1 a@2 x@3 x@4 a@9", "x@5 a@6"]);
    let doubts: [&[_]; 4] = [&[], &[], &[(0, 3), (1, 0)], &[(0, 3), (1, 0)]];
    for (limit, doubts) in (1..).zip(doubts) {
        for run in runs(&logs, Query::backward().filter(unsure_of_x()).limit(limit)) {
            assert_eq!(unjudged(&run), doubts, "{limit}");
            assert_eq!(positions(&run.found), [(0, 4), (1, 1), (0, 1)][..3.min(limit as usize)]);
        }
    }
}

#[test]
fn a_strict_query_fails_on_an_unsure_record_and_names_it() {
    let logs = topic(&["a@1", "a@2 x@3"]);
    let query = Query::forward().filter(unsure_of_x()).strict();
    let mut broker = ModelBroker::new(logs);
    for run in [broker.run(query.clone()), broker.fold(query.clone()), broker.run(query.follow())] {
        let error = run.error.unwrap();
        assert_eq!((run.found.len(), error.doubt()), (2, Some(DoubtKind::Unjudged)));
        assert_eq!(
            error.to_string(),
            "topic t, partition 1, offset 1: the answer is incomplete: \
             a filter cannot judge the record at offset 1 (t is unreadable)"
        );
    }
}

#[test]
fn a_record_that_another_filter_fails_is_no_doubt() {
    let query = Query::forward().filter(unsure_of_x()).filter(Filter::key_prefix("a"));
    assert!(runs(&topic(&["x@1 a@2"]), query).all(|run| unjudged(&run).is_empty()));
}

#[test]
fn or_and_not_leave_a_record_unjudged_only_where_it_matters() {
    let logs = topic(&["a@1 x@2 b@3"]);
    let check = |filter: Filter, found: &[i64], is_doubted: bool| {
        for run in runs(&logs, Query::forward().filter(filter)) {
            assert_eq!(positions(&run.found), Vec::from_iter(found.iter().map(|&it| (0, it))));
            assert_eq!(unjudged(&run), Vec::from_iter(is_doubted.then_some((0, 1))));
        }
    };
    check(unsure_of_x().not(), &[], true);
    check(unsure_of_x().not().not(), &[0, 2], true);
    check(unsure_of_x().not().or(Filter::key("b")), &[2], true);
    check(Filter::key("b").or(unsure_of_x().not()), &[2], true);
    check(unsure_of_x().or(Filter::key("x")), &[0, 1, 2], false);
    check(Filter::key("x").or(unsure_of_x()).not(), &[], false);
    check(Filter::key("x").or(failing_on_x()), &[0, 1, 2], false);
    check(Filter::key("a").or(Filter::key("b")), &[0, 2], false);
    check(Filter::contains("nowhere").not(), &[0, 1, 2], false);
}

#[test]
fn a_failure_counts_only_if_the_answer_reaches_it_even_inside_a_batch() {
    let mut log = ModelLog::new("t", 0);
    log.write([("a", 1), ("x", 2), ("a", 3), ("x", 4), ("a", 5)]);
    for (query, delivered, failed) in [(Query::forward(), 0, 1), (Query::backward(), 4, 3)] {
        for (limit, failure) in [(1, None), (2, Some((ErrorKind::Filter, Some(failed))))] {
            for run in runs(&[log.clone()], query.clone().filter(failing_on_x()).limit(limit)) {
                assert_eq!(positions(&run.found), [(0, delivered)]);
                assert_eq!(run.error.map(|error| (error.kind(), error.offset())), failure);
            }
        }
    }
}

#[test]
fn following_ends_at_a_failure_or_at_damage_although_other_partitions_go_on() {
    for kind in [ErrorKind::Filter, ErrorKind::Corrupt] {
        let mut broker = ModelBroker::new(topic(&["a@1", "a@1"]));
        broker.between_steps = Box::new(move |logs, run| {
            if run.rounds == 5 {
                logs[1].write([("x", 2)]);
                if kind == ErrorKind::Corrupt {
                    logs[1].damage(1, 40);
                }
            }
        });
        let error = broker.run(Query::forward().filter(failing_on_x()).follow()).error.unwrap();
        assert_eq!((error.kind(), error.partition(), error.offset()), (kind, Some(1), Some(1)));
    }
}
