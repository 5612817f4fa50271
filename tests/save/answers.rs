//! What an answer from a copy claims.

use std::fs;

use fastrand::Rng;
use kseek::DoubtKind::{Continued, Missing, MissingPartition, Omitted, OpenTransaction};
use kseek::blocking::Topic;
use kseek::logdir::LogDir;
use kseek::{Filter, Isolation, Query, Record, TransactionState};
use tempfile::TempDir;

use crate::support::{answer, assert_fails, in_transaction, log, open, plain_log, record};

/// The records with their transactions' states, or `None` if the answer is not certain.
fn certain(topic: &Topic, query: &Query) -> Option<Vec<(Record, Option<TransactionState>)>> {
    let mut scan = topic.scan(query.clone().lenient());
    let records = scan.by_ref().map(Result::unwrap).map(|it| (it.clone(), it.transaction()));
    Some(records.collect()).filter(|_| scan.summary().is_certain())
}

/// Two partitions with gaps, late timestamps, and the interleaved transactions of three producers.
fn random_log(rng: &mut Rng) -> TempDir {
    log(|log| {
        for partition in 0..2 {
            let mut offset = 0;
            while offset < 60 {
                let producer_id = rng.i64(0..4);
                if producer_id > 0 && rng.u8(..3) == 0 && offset > 0 {
                    match rng.bool() {
                        true => log.commit("t", partition, producer_id)?,
                        false => log.abort("t", partition, producer_id)?,
                    }
                    offset += 1;
                    continue;
                }
                let mut batch = Vec::new();
                for _ in 0..rng.u8(1..5) {
                    offset += i64::from(offset > 0 && rng.u8(..20) == 0);
                    let lateness = if rng.u8(..15) == 0 { rng.i64(0..30) } else { 0 };
                    let record = Record::builder("t", partition, offset)
                        .key([rng.u8(b'a'..b'f')])
                        .value([rng.u8(b'x'..=b'z')])
                        .header("n", offset.to_string())
                        .timestamp(100 + offset - lateness);
                    batch.push(match producer_id {
                        0 => record.build(),
                        _ => in_transaction(record, producer_id),
                    });
                    offset += 1;
                }
                log.write(&batch)?;
            }
            (1..4).try_for_each(|producer_id| log.commit("t", partition, producer_id))?;
        }
        Ok(())
    })
}

fn random_selection(rng: &mut Rng, mut query: Query) -> Query {
    for choice in 0..6 {
        query = match (choice, rng.u8(..4)) {
            (0, 0) => query.start(rng.i64(0..25)),
            (1, 0) => query.end(rng.i64(40..70)),
            (2, 0) => query.since(rng.i64(95..130)),
            (3, 0) => query.until(rng.i64(130..170)),
            (4, 0) => query.filter(Filter::value_contains("x").named("has x")),
            (5, 0) => query.partitions([1]),
            _ => query,
        };
    }
    query
}

#[test]
fn a_certain_answer_from_a_copy_is_that_of_its_source() {
    let mut certain_answers = 0;
    for seed in 0..80 {
        let rng = &mut Rng::with_seed(seed);
        let source_dir = random_log(rng);
        let source = open(&source_dir);
        let saved = random_selection(rng, Query::forward()).threads(0);
        let copy_dir = TempDir::new().unwrap();
        // The earlier runs end inside batches and transactions.
        for end in [rng.i64(25..33), rng.i64(33..40)].into_iter().take(rng.usize(..3)) {
            source.save(&copy_dir, saved.clone().end(end).fetch_size(200)).unwrap();
        }
        source.save(&copy_dir, saved.clone()).unwrap();
        let copy = open(&copy_dir);
        for query in [saved.clone(), saved.clone().show_transactions(), saved.fetch_size(1)] {
            assert_eq!(certain(&copy, &query), certain(&source, &query), "seed {seed}");
        }
        for _ in 0..12 {
            let query = match rng.u8(..5) {
                #[cfg(feature = "aggregate")]
                3 => Query::forward().latest_per_key(),
                2 => Query::backward().limit(rng.u64(1..60)),
                0 => Query::backward().key("a").partitions([1]).limit(1),
                1 => Query::backward().isolation(Isolation::ReadUncommitted),
                _ => Query::forward(),
            };
            let query = random_selection(rng, query).threads(0);
            if let Some(found) = certain(&copy, &query) {
                assert_eq!(Some(found), certain(&source, &query), "seed {seed}: {query:?}");
                certain_answers += 1;
            }
        }
    }
    assert!(certain_answers > 100, "{certain_answers}");
}

#[test]
fn every_clients_batches_are_copied_as_they_are_or_cut_at_any_offset() {
    for source in LogDir::open(["testdata/clients"]).unwrap().list_topics().unwrap() {
        let name = source.name();
        let [whole, pieces] = [(); 2].map(|()| TempDir::new().unwrap());
        let open = |directory| LogDir::open([directory]).unwrap().topic(name).unwrap();
        let stable_end = source.bounds([0]).unwrap()[0].stable_end();
        let batches = |topic: &Topic| {
            let all = topic.batches(Query::forward().end(stable_end));
            Vec::from_iter(all.map(|stored| stored.unwrap().batch().as_bytes().to_vec()))
        };
        source.save(&whole, Query::forward()).unwrap();
        assert_eq!(batches(&open(&whole)), batches(&source), "{name}");

        for end in [3, 4, stable_end] {
            let query = Query::forward().start(1).end(end);
            source.save(&pieces, query.clone()).unwrap();
            let query = query.show_transactions();
            assert_eq!(certain(&open(&pieces), &query), certain(&source, &query), "{name}");
        }
    }
}

#[test]
fn an_answer_that_needs_more_than_was_saved_has_a_doubt() {
    let source = plain_log(0..10);
    let doubts = |saved: Query, asked: Query| {
        let copy = TempDir::new().unwrap();
        open(&source).save(&copy, saved).unwrap();
        answer(&copy, asked).1
    };
    let all = Query::forward;
    let last = || Query::backward().limit(1);
    assert_eq!(doubts(all().start(3).end(6), all()), [Missing, Continued]);
    assert_eq!(doubts(all().start(3).end(6), all().start(4).end(6)), []);
    assert_eq!(doubts(all().since(3), all()), [Missing]);
    assert_eq!(doubts(all().since(3), all().since(4)), []);
    assert_eq!(doubts(all().since(3), last().limit_per_partition(1)), []);
    assert_eq!(doubts(all().until(6), last()), [Omitted]);
    assert_eq!(doubts(all().until(6), all().until(5)), []);
    assert_eq!(doubts(all().until(60), all()), []);
    assert_eq!(doubts(all().filter(Filter::key("4")), last().key("4")), []);
    assert_eq!(doubts(all().filter(Filter::key("4")), last().key("5")), [Omitted]);
    assert_eq!(doubts(all().filter(Filter::key("none")), all()), [Omitted]);
}

#[test]
fn partitions_that_were_left_out_or_left_behind_are_doubts() {
    let with_offsets = |count| {
        let records = (0..2).flat_map(|it| (0..count).map(move |at| Record::builder("t", it, at)));
        log(|log| records.into_iter().try_for_each(|record| log.write(&[record.build()])))
    };
    let copy = TempDir::new().unwrap();
    open(with_offsets(1).path()).save(&copy, Query::forward().partitions([0])).unwrap();
    assert_eq!(answer(&copy, Query::forward()), (vec![0], vec![MissingPartition]));
    open(with_offsets(2).path()).save(&copy, Query::forward().partitions([1])).unwrap();
    assert_eq!(answer(&copy, Query::forward()), (vec![0, 0, 1], vec![Continued]));
}

#[test]
fn a_copy_ends_at_an_open_transaction_and_says_so() {
    let source = log(|log| log.write(&[record(0).build(), in_transaction(record(1), 7)]));
    let copy = TempDir::new().unwrap();
    open(&source).save(&copy, Query::forward()).unwrap();
    assert_eq!(answer(&copy, Query::forward()), (vec![0], vec![OpenTransaction]));
    assert_eq!(answer(&copy, Query::forward().show_transactions()), (vec![0], vec![Continued]));
    assert_fails(open(&copy).open_transactions([0]), "the saved copy ends before it");
}

#[test]
fn a_version_that_compaction_may_have_removed_stays_in_doubt() {
    let source = log(|log| log.write(&[0, 2, 3].map(|it| record(it).key([it as u8 % 2]).build())));
    let as_of = Query::backward().key([1]).end(3).limit(1);
    assert!(certain(&open(&source), &as_of).is_none());
    let copy = TempDir::new().unwrap();
    open(&source).save(&copy, Query::forward().end(3)).unwrap();
    assert_eq!(answer(&copy, as_of).1, [Omitted]);
}

#[test]
fn a_filter_may_have_left_out_the_version_that_shows_compaction() {
    let version = |offset: i64, value| record(offset).key("k").value(value).build();
    let source = log(|log| log.write(&[version(0, "x"), version(2, "y")]));
    let has_x = || Filter::value_contains("x").named("has x");
    let copy = TempDir::new().unwrap();
    open(&source).save(&copy, Query::forward().filter(has_x())).unwrap();
    let as_of = Query::backward().key("k").filter(has_x()).end(2).limit(1);
    assert_eq!(answer(&copy, as_of), (vec![0], vec![Omitted]));
}

#[cfg(feature = "aggregate")]
#[test]
fn a_table_needs_the_versions_that_fail_its_filters() {
    let version = |offset: i64, value| record(offset).key("k").value(value).build();
    let source = log(|log| log.write(&[version(0, "x"), version(1, "y")]));
    for (filter, expected) in [
        (Filter::value_contains("x").named("has x"), (vec![0], vec![Omitted])),
        (Filter::key("k"), (vec![1], vec![])),
    ] {
        let query = Query::forward().filter(filter);
        let copy = TempDir::new().unwrap();
        open(&source).save(&copy, query.clone()).unwrap();
        assert_eq!(answer(&copy, query.latest_per_key()), expected);
    }
}

#[test]
fn the_newest_records_may_be_below_the_start_of_another_partition() {
    let at =
        |partition, offset, time| Record::builder("t", partition, offset).key("k").timestamp(time);
    let records = [at(0, 0, 1), at(0, 1, 2), at(1, 0, 3)];
    let source = log(|log| log.write(&records.map(|it| it.build())));
    let copy = TempDir::new().unwrap();
    open(&source).save(&copy, Query::forward().start(1)).unwrap();
    let last = || Query::backward().limit(1);
    assert!(certain(&open(&copy), &last()).is_none());
    for query in [last().start(1), last().partitions([0])] {
        assert_eq!(certain(&open(&copy), &query).unwrap()[0].0.offset(), 1);
    }
}

#[test]
fn a_copy_that_ends_early_cannot_tell_which_transactions_are_open() {
    let source =
        log(|log| log.write(&[record(0).build(), record(1).build(), in_transaction(record(2), 7)]));
    let [early, whole] = [(); 2].map(|()| TempDir::new().unwrap());
    open(&source).save(&early, Query::forward().end(1)).unwrap();
    assert_fails(open(&early).open_transactions([0]), "cannot tell which transactions are open");
    open(plain_log(0..2).path()).save(&whole, Query::forward()).unwrap();
    assert!(open(&whole).open_transactions([0]).unwrap().is_empty());
}

#[test]
fn a_copy_of_a_copy_lacks_what_that_lacks() {
    let [first, second] = [(); 2].map(|()| TempDir::new().unwrap());
    let part = Query::forward().start(2).end(8).filter(Filter::key("4"));
    open(plain_log(0..10).path()).save(&first, part).unwrap();
    assert_fails(open(&first).save(&second, Query::forward()), "incomplete");
    assert_eq!(answer(&second, Query::forward()), (vec![4], vec![Omitted, Missing, Continued]));
}

#[cfg(feature = "index")]
#[test]
fn the_index_of_a_filtered_copy_serves_no_other_log() {
    use kseek::index::{Index, Indexer};

    let source = plain_log(0..10);
    let [copy, folder] = [(); 2].map(|()| TempDir::new().unwrap());
    // Both logs end in the same batch, by which an index recognises its log.
    open(&source).save(&copy, Query::forward().filter(Filter::key("9"))).unwrap();
    let index = Index::new(folder.path());
    assert!(open(&copy).index(&index, &[Indexer::key()], Query::forward()).all(|it| it.is_ok()));
    assert_eq!(answer(&source, Query::backward().key("4").index(&index)).0, [4]);
}

#[test]
fn one_partition_or_segment_of_a_copy_keeps_its_doubts() {
    let copy = TempDir::new().unwrap();
    open(plain_log(0..10).path()).save(&copy, Query::forward().filter(Filter::key("0"))).unwrap();
    for path in ["t-0", "t-0/00000000000000000000.log"] {
        assert_eq!(answer(copy.path().join(path), Query::forward()), (vec![0], vec![Omitted]));
    }
    fs::remove_file(copy.path().join("t.manifest")).unwrap();
    assert_fails(LogDir::open([&copy]).unwrap().topic("t"), "needs the copy's t.manifest");
}
