//! Examples of what `docs/promises.md` promises about a scan: order, limits, times, damage and
//! errors.

use std::time::Duration;

use super::model::encode::V2;
use super::{ModelBroker, ModelLog, answer, positions, run, topic};
use crate::batch::{BatchDecoder, Codec, DecodeError};
use crate::engine::Chunk;
use crate::engine::job::{TransactionMode, WindowBatches, batch_error};
use crate::error::{ErrorKind, Limit};
use crate::query::{Filter, Isolation, Partitioner, Query};

fn latest(key: &str) -> Query {
    Query::backward().key(key).limit(1)
}

/// One partition with a batch for each pair of record count and timestamp. Every key is `k`.
fn batches(batches: &[(usize, i64)]) -> Vec<ModelLog> {
    let mut log = ModelLog::new("t", 0);
    for &(count, time) in batches {
        log.write(vec![("k", time); count]);
    }
    vec![log]
}

#[test]
fn partitions_merge_by_their_next_record_and_then_by_number() {
    let logs = topic(&["a@5 a@9 a@1", "a@5 a@7", "a@-1"]);
    assert_eq!(answer(&logs, Query::forward()), [(2, 0), (0, 0), (1, 0), (1, 1), (0, 1), (0, 2)]);
    assert_eq!(answer(&logs, Query::backward()), [(1, 1), (1, 0), (0, 2), (0, 1), (0, 0), (2, 0)]);
}

#[test]
fn each_key_is_merged_as_if_it_were_asked_alone() {
    let logs = topic(&["A@100 B@10", "A@50"]);
    assert_eq!(
        answer(&logs, Query::backward().keys(["A", "B", "A"]).limit_per_key(1)),
        [(0, 0), (0, 1)]
    );
}

#[test]
fn the_threshold_for_n_records_is_the_least_of_their_timestamps() {
    let logs = topic(&["a@100 a@110 a@10", "a@50 a@55 a@60"]);
    assert_eq!(answer(&logs, Query::backward().limit(2)), [(1, 2), (1, 1)]);
}

#[test]
fn a_threshold_bounds_offsets_and_never_filters_by_time() {
    assert_eq!(answer(&topic(&["k@50", "k@100 k@10"]), latest("k")), [(0, 0)]);
}

#[test]
fn a_record_with_the_thresholds_own_timestamp_is_still_found() {
    let filler = "x@50 ".repeat(600);
    assert_eq!(answer(&topic(&["k@50", &format!("x@49 k@50 {filler}")]), latest("k")), [(1, 1)]);
}

#[test]
fn no_record_is_lost_if_time_look_ups_always_find_nothing() {
    let filler = "x@70 ".repeat(600);
    let mut broker = ModelBroker::new(topic(&["k@50", &format!("k@60 {filler}")]));
    broker.denies_times = true;
    assert_eq!(positions(&broker.run(latest("k")).found), [(1, 0)]);
    assert_eq!(broker.run(Query::forward().since(55)).found.len(), 601);
}

#[test]
fn limits_apply_per_key_then_per_partition_then_overall() {
    let logs = topic(&["a@1 b@2 a@7 a@8", "b@3 a@4 b@5"]);
    let query = Query::backward().keys(["a", "b"]).limit_per_key(2);
    assert_eq!(answer(&logs, query.clone()), [(0, 3), (0, 2), (1, 2), (1, 0)]);
    assert_eq!(answer(&logs, query.clone().limit_per_partition(1)), [(0, 3), (1, 2)]);
    assert_eq!(answer(&logs, query.limit_per_partition(1).limit(1)), [(0, 3)]);
}

#[test]
fn counts_leave_out_markers_and_aborted_records() {
    let mut log = ModelLog::new("t", 0);
    for time in 0..40 {
        log.append(log.batch([("k", time)], 0).in_transaction(7));
        log.end_transaction(7, time < 6, time);
    }
    assert_eq!(answer(&[log.clone()], Query::backward().limit(3)), [(0, 10), (0, 8), (0, 6)]);
    assert_eq!(answer(&[log], latest("k").isolation(Isolation::ReadUncommitted)), [(0, 78)]);
}

#[test]
fn an_open_transaction_hides_what_follows_and_the_summary_says_so() {
    let mut logs = topic(&["k@1"]);
    let open = logs[0].batch([("x", 2)], 0).in_transaction(7);
    logs[0].append(open);
    logs[0].write([("k", 3)]);
    let hidden = |query| {
        let summary = run(&logs, query).summary;
        summary.partitions.iter().map(|part| part.hidden_offsets).sum::<u64>()
    };

    assert_eq!(answer(&logs, latest("k")), [(0, 0)]);
    assert_eq!(
        [hidden(latest("k")), hidden(latest("absent")), hidden(latest("k").end(2))],
        [2, 2, 1]
    );
    assert_eq!([hidden(latest("k").end(1)), hidden(Query::forward().start(2))], [0, 1]);
    assert_eq!(hidden(latest("k").isolation(Isolation::ReadUncommitted)), 0);

    let strict = run(&logs, latest("k").strict());
    assert_eq!((strict.found.len(), strict.error.unwrap().kind()), (1, ErrorKind::Incomplete));
    assert!(run(&logs, latest("k").strict().end(1)).error.is_none());
}

#[test]
fn reaching_max_bytes_is_an_error_and_not_a_miss() {
    let logs = batches(&[(10, 1); 500]);
    let spent = run(&logs, latest("absent").max_bytes(5000));
    assert_eq!(spent.error.unwrap().limit(), Some(Limit::MaxBytes));
    assert!((5000..6000).contains(&spent.bytes));
}

#[test]
fn damage_fails_a_scan_only_if_the_answer_could_depend_on_it() {
    let mut logs = topic(&["old@1 x@2 x@3 x@4 k@5 x@6", "x@1 x@2 x@3 x@7"]);
    logs[0].damage(3, 40);
    logs[1].damage(1, 40);
    for seed in 0..20 {
        let mut broker = ModelBroker::new(logs.clone()).with_random_behaviour(seed);
        let forward = broker.run(Query::forward().partitions([0]));
        let error = forward.error.unwrap();
        assert_eq!(positions(&forward.found), [(0, 0), (0, 1), (0, 2)]);
        assert_eq!(
            (error.kind(), error.partition(), error.offset()),
            (ErrorKind::Corrupt, Some(0), Some(3))
        );
        assert_eq!(broker.run(latest("old")).error.unwrap().kind(), ErrorKind::Corrupt);
        for start in [0, 3] {
            let above = broker.run(latest("k").partitions([0]).start(start));
            assert_eq!(positions(&above.found), [(0, 4)]);
        }
    }
    let above = run(&logs, latest("k"));
    assert_eq!((positions(&above.found), above.error.is_none()), (vec![(0, 4)], true));
    let newest_first = run(&logs, Query::backward());
    assert_eq!(positions(&newest_first.found), [(1, 3), (0, 5), (0, 4)]);
}

#[test]
fn damage_past_the_end_of_the_range_does_not_count() {
    let mut logs = topic(&["a@1"]);
    logs[0].end = 10;
    logs[0].write([("b", 2)]);
    logs[0].damage(10, 40);
    for query in [Query::forward(), Query::backward()] {
        assert_eq!(answer(&logs, query.end(5)), [(0, 0)]);
    }

    let mut logs = batches(&[(1, 50), (1000, 10_100), (1, 10_100)]);
    logs[0].damage(1001, 40);
    let cut = run(&logs, Query::forward().until(100).lateness(Duration::from_secs(10)));
    assert_eq!((positions(&cut.found), cut.error.is_none()), (vec![(0, 0)], true));
}

#[test]
fn a_missing_codec_or_a_limit_is_not_called_corruption() {
    let causes = [DecodeError::CodecDisabled(Codec::Zstd), DecodeError::TooLarge];
    assert_eq!(causes.map(|it| batch_error(it).kind()), [ErrorKind::Unsupported, ErrorKind::Limit]);
}

#[test]
fn batches_that_share_an_offset_are_damage() {
    let mut logs = topic(&["a@1 a@2"]);
    logs[0].end = 1;
    logs[0].write([("a", 3), ("a", 4)]);
    assert_eq!(run(&logs, Query::forward()).error.unwrap().kind(), ErrorKind::Corrupt);
}

#[test]
fn a_malformed_record_discards_its_whole_batch() {
    let mut logs = topic(&["k@1"]);
    let mut batch = logs[0].batch([("k", 2), ("k", 3)], 0);
    batch.compression.1 = |records| records[..records.len() - 1].to_vec();
    logs[0].append(batch);
    logs[0].write([("k", 4)]);
    for (query, intact) in [(Query::forward(), (0, 0)), (Query::backward(), (0, 3))] {
        let run = run(&logs, query);
        assert_eq!((positions(&run.found), run.error.unwrap().offset()), (vec![intact], Some(1)));
    }
}

#[test]
fn a_batch_whose_offset_is_damaged_is_not_taken_for_a_gap() {
    let mut logs = topic(&["a@1"]);
    logs[0].append(V2 {
        base_offset: 1 << 20,
        last_offset: 1 << 20,
        ..ModelLog::new("t", 0).batch([("k", 2)], 0)
    });
    logs[0].end = 2;
    logs[0].write([("b", 3)]);
    let chunk = Chunk { bytes: logs[0].bytes().into(), ..Chunk::default() };
    let mut window = WindowBatches::new(&chunk, 0..3, true, TransactionMode::Hide);
    while window.next(&mut BatchDecoder::new()).is_some() {}
    let (info, _) = window.finish();
    assert_eq!((info.covered, info.fault.unwrap().error.kind()), (0..1, ErrorKind::Corrupt));
}

#[test]
fn bounds_are_fixed_at_the_start_although_a_producer_never_pauses() {
    let mut broker = ModelBroker::new(topic(&["a@1 a@2"]));
    broker.between_steps = Box::new(|logs, run| {
        if run.rounds > 0 {
            logs[0].write([("a", 3)]);
        }
    });
    assert_eq!(positions(&broker.run(Query::forward().fetch_size(1)).found), [(0, 0), (0, 1)]);
}

#[test]
fn following_has_no_gap_or_repeat_and_picks_up_partitions() {
    for seed in 0..20 {
        let logs = topic(&["a@1 a@2", ""]);
        let backlog = run(&logs, Query::backward().limit(0)).summary;
        let mut broker = ModelBroker::new(logs).with_random_behaviour(seed);
        broker.between_steps = Box::new(|logs, run| {
            if logs.len() == 2 && run.found.len() >= 10 {
                logs.push(ModelLog::new("t", 2));
            }
            for log in logs.iter_mut().filter(|log| log.end < 20) {
                log.write([("a", 3), ("a", 3)]);
            }
        });
        let mut found = positions(
            &broker
                .run(Query::forward().resume(&backlog.checkpoint().unwrap()).follow().limit(58))
                .found,
        );
        found.sort_by_key(|&(partition, _)| partition);
        let all = [2..20, 0..20, 0..20]
            .into_iter()
            .zip(0..)
            .flat_map(|(offsets, partition)| offsets.map(move |it| (partition, it)));
        assert_eq!(found, Vec::from_iter(all));
    }
}

#[test]
fn a_scan_cannot_resume_where_the_log_no_longer_is() {
    let mut logs = topic(&["a@1"]);
    let earlier = run(&logs, Query::backward()).summary;
    logs[0].write([("a", 2), ("a", 3)]);
    logs[0].start = 2;
    for (logs, cause) in [(logs, "now starts at 2"), (topic(&[""]), "now ends at 0")] {
        let error =
            run(&logs, Query::forward().resume(&earlier.checkpoint().unwrap())).error.unwrap();
        assert!(
            error.kind() == ErrorKind::LogChanged && error.to_string().contains(cause),
            "{error}"
        );
    }
}

#[test]
fn every_partition_is_searched_unless_the_caller_says_otherwise() {
    let mut partitions = [""; 15];
    partitions[10] = "TT0124@1";
    partitions[9] = "TT0124@2";
    partitions[2] = "TT0124@3";
    partitions[0] = "TT0124@4";
    let logs = topic(&partitions);
    let query = latest("TT0124");
    assert_eq!(answer(&logs, query.clone()), [(0, 0)]);
    assert_eq!(answer(&logs, query.clone().partitions([9, 10])), [(9, 0)]);
    for (partitioner, partition) in Partitioner::ALL.into_iter().zip([10, 9, 2]) {
        assert_eq!(answer(&logs, query.clone().partitioner(partitioner)), [(partition, 0)]);
        assert_eq!(
            run(&logs, query.clone().partitioner(partitioner)).summary.partitions().len(),
            1
        );
    }
    let error = run(&logs, query.partitions([15])).error.unwrap();
    assert_eq!(
        error.to_string(),
        "topic t, partition 15: no such partition; the topic has partitions 0-14"
    );
}

#[test]
fn a_custom_order_rules_nothing_out_by_time() {
    let logs = topic(&["k@100", &format!("x@1 k@2 {}", "x@3 ".repeat(600))]);
    assert_eq!(answer(&logs, latest("k").order_by(|a, b| a.offset().cmp(&b.offset()))), [(1, 1)]);
}

#[test]
fn times_are_exact_although_they_are_out_of_order() {
    let window = Query::forward().since(100).until(250);
    assert_eq!(answer(&topic(&["a@100 a@300 a@200"]), window.clone()), [(0, 0), (0, 2)]);
    assert_eq!(
        answer(&topic(&["a@150 a@99999999 a@99 a@250 a@-1 a@249"]), window),
        [(0, 0), (0, 5)]
    );
    assert_eq!(answer(&topic(&["a@-1 a@0"]), Query::backward().since(-5)), [(0, 1)]);
}

#[test]
fn a_lateness_ends_a_partition_at_a_thousand_late_records_in_a_row() {
    let late = |count| batches(&[(1, 50), (count, 10_100), (1, 60)]);
    for query in [Query::forward().until(100), Query::backward().until(100)] {
        assert_eq!(answer(&late(1000), query.clone()).len(), 2);
        let query = query.lateness(Duration::from_secs(10));
        assert_eq!(answer(&late(999), query.clone()).len(), 2);
        assert_eq!(answer(&late(1000), query.clone()), [(0, 0)]);
        assert_eq!(answer(&late(1000), query.clone().filter(Filter::key("k"))), [(0, 0)]);
        assert_eq!(
            answer(&late(1000), query.clone().lateness(Duration::from_millis(10_001))).len(),
            2
        );
        assert_eq!(answer(&late(1000), query.clone().any_lateness()).len(), 2);
        assert_eq!(answer(&late(1000), query.clone().strict()).len(), 2);
        assert_eq!(
            answer(&batches(&[(600, 10_100), (1, 10_099), (600, 10_100), (1, 60)]), query.clone())
                .len(),
            1
        );

        let cut = run(&late(1000), query.clone()).summary;
        assert_eq!(
            (
                Vec::from_iter(cut.doubts().map(|doubt| (doubt.kind(), doubt.offsets().start))),
                cut.partitions()[0].range()
            ),
            (vec![(crate::DoubtKind::UntilCut, 1)], 0..1)
        );
        assert_eq!(run(&late(999), query).summary.doubts().count(), 0);
    }
}

#[test]
fn a_run_of_late_records_ignores_batch_boundaries() {
    let mut ends_inside_one = batches(&[(1, 50)]);
    ends_inside_one[0].write([vec![("k", 10_100); 1000], vec![("k", 60)]].concat());

    let mut spans_an_empty_one = batches(&[(1, 50), (500, 10_100)]);
    let log = &mut spans_an_empty_one[0];
    log.append(V2 { records: Vec::new(), ..log.batch([("k", 55)], 0) });
    log.write(vec![("k", 10_100); 500]);
    log.write([("k", 60)]);

    for logs in [ends_inside_one, spans_an_empty_one] {
        let query = Query::forward().until(100).lateness(Duration::from_secs(10));
        assert_eq!(answer(&logs, query), [(0, 0)]);
    }
}

#[test]
fn a_time_range_is_delivered_before_the_rest_is_searched_for_late_records() {
    let mut logs = topic(&["a@10", "b@20 b@30", ""]);
    for log in &mut logs {
        for _ in 0..200 {
            log.append(log.batch(vec![("x", 20_000); 100], 100));
        }
    }
    logs[0].write([("late", 15)]);
    let window = Query::forward().until(100);
    assert_eq!(answer(&logs, window.clone()), [(0, 0), (1, 0), (1, 1), (0, 20_001)]);

    let first = run(&logs, window.clone().limit(3));
    let whole: usize = logs.iter().map(|log| log.size_from(0)).sum();
    assert!(first.found.len() == 3 && first.bytes < whole / 4, "{} of {whole}", first.bytes);
    let rest = run(&logs, window.resume(&first.summary.checkpoint().unwrap()));
    assert_eq!(positions(&rest.found), [(0, 20_001)]);
}

#[test]
fn offsets_outside_the_log_are_clamped_and_the_summary_says_so() {
    let mut logs = batches(&[(10, 1)]);
    logs[0].start = 4;
    let part = |query| run(&logs, query).summary.partitions()[0].clone();
    for (start, end, range, is_clamped) in
        [(4, 10, 4..10, false), (3, 6, 4..6, true), (5, 11, 5..10, true)]
    {
        let part = part(Query::forward().start(start).end(end));
        assert_eq!((part.range(), part.is_clamped()), (range, is_clamped));
        let strict = run(&logs, Query::forward().start(start).end(end).strict());
        assert_eq!(strict.error.map(|it| it.kind()), is_clamped.then_some(ErrorKind::Incomplete));
    }
}

#[test]
fn a_query_that_contradicts_itself_is_refused() {
    let queries = [
        Query::backward().follow(),
        Query::forward().follow().until(1),
        Query::forward().follow().end_in(0, 1),
        Query::forward().follow().key("k").limit_per_key(1),
        Query::forward().limit_per_key(1),
        Query::forward().partitioner(Partitioner::Crc32),
        Query::forward().start(-1),
        Query::forward().start(5).end(4),
        Query::forward().start(5).end_in(0, 4),
    ];
    for query in queries {
        assert_eq!(run(&topic(&["a@1"]), query).error.unwrap().kind(), ErrorKind::InvalidQuery);
    }
}

#[test]
fn each_filter_tests_only_its_own_part_of_a_record() {
    let mut log = ModelLog::new("t", 0);
    let mut batch = log.batch([("id-7", 1), ("b", 2), ("c", 3), ("d", 4), ("id", 5)], 0);
    batch.records[1].value = Some("id-7".into());
    batch.records[2].headers = vec![("x".into(), None), ("id-7".into(), None)];
    batch.records[3].headers = vec![("x".into(), Some("id-7".into()))];
    batch.records[4].value = Some("-7".into());
    log.append(batch);
    let offsets = |filter| {
        run(&[log.clone()], Query::forward().filter(filter))
            .found
            .iter()
            .map(|it| it.2)
            .collect::<Vec<_>>()
    };
    assert_eq!(offsets(Filter::contains("id-7")), [0, 1, 2, 3]);
    assert!(offsets(Filter::contains("id-8")).is_empty());
    assert_eq!(offsets(Filter::value_contains("id-7")), [1]);
    assert_eq!(offsets(Filter::key("id")), [4]);
    assert_eq!(offsets(Filter::key_prefix("id")), [0, 4]);
    assert_eq!(offsets(Filter::has_header("x")), [2, 3]);
    assert_eq!(offsets(Filter::header("x", "id-7")), [3]);
    assert!(offsets(Filter::header("x", "")).is_empty());
}

#[test]
fn a_filter_that_fails_or_panics_ends_the_scan_with_its_message() {
    for filter in [
        Filter::try_custom(|_| Err("no registry".into())),
        Filter::custom(|_| panic!("no registry")),
    ] {
        let error = run(&topic(&["a@1"]), Query::forward().filter(filter)).error.unwrap();
        assert!(error.kind() == ErrorKind::Filter && error.to_string().ends_with("no registry"));
    }
}
