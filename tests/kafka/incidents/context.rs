//! Neighbours are counted in the records that Apache's consumer reads.

use std::collections::BTreeSet;

use kseek::{Isolation, Query};

use super::site::site;
use crate::lab::{COMPACTED, Log, drafts, segment_bytes};

#[test]
#[ignore = "needs Kafka"]
fn neighbours_are_real_records() {
    let (site, log) = (site(), site().topic("neighbours", 2));
    let (producer, mut random) = (log.transactional_producer(&[]), fastrand::Rng::with_seed(3));
    for _ in 0..40 {
        producer.send(&drafts(random.i32(0..2), &"k ".repeat(random.usize(1..8))));
        let _ = if random.u8(..3) == 0 { producer.abort() } else { producer.commit() };
    }
    log.trim(1, 9);
    let partitions = log.read(Isolation::ReadCommitted);

    for (source, round) in
        site.sources().iter().flat_map(|it| (0..100).map(move |round| (it, round)))
    {
        let (before, after) = (random.usize(..5), random.usize(..5));
        let centres =
            Vec::from_iter((0..=round % 12).map(|_| (random.usize(..2), random.i64(0..125))));
        let (mut expected, mut marked) = (BTreeSet::new(), BTreeSet::new());
        for &(partition, offset) in &centres {
            let rows = &partitions[partition].rows;
            let at = rows.partition_point(|row| row.offset < offset);
            let near = at.saturating_sub(before)..rows.len().min(at + after + 1);
            expected.extend(near.map(|at| (partition, at)));
            marked.extend((at < rows.len()).then_some((partition, at)));
        }

        let places =
            centres.iter().map(|&(partition, offset)| (&log.name, partition as i32, offset));
        let (case, mut found) = (format!("{centres:?}, -B {before} -A {after}"), Vec::new());
        for neighbour in source.around(places, before as u64, after as u64, Query::forward()) {
            let (neighbour, last) = (neighbour.unwrap(), found.last().copied());
            let (partition, offset) =
                (neighbour.record().partition() as usize, neighbour.record().offset());
            let at =
                partitions[partition].rows.iter().position(|row| row.offset == offset).unwrap();
            assert_eq!(neighbour.is_centre(), marked.contains(&(partition, at)), "{case}");
            let follows = at > 0 && expected.contains(&(partition, at - 1));
            assert_eq!(neighbour.starts_stretch(), !follows, "{case}: {offset}");
            assert!(!follows || last == Some((partition, at - 1)), "{case}");
            found.push((partition, at));
        }
        found.sort();
        assert_eq!(found, Vec::from_iter(expected), "{case}");
    }
}

#[test]
#[ignore = "needs Kafka"]
fn a_match_that_is_compacted_before_its_neighbours_are_read_is_still_the_match() {
    let log = Log::on(&site().kafka, 1, &[&segment_bytes(1024)]);
    let producer = log.producer(&[]);
    producer.write("before k=old after");
    let query = Query::forward().key("k");
    let found = site().client().topic(&log.name).unwrap().scan(query).next().unwrap().unwrap();
    for _ in 0..3 {
        producer.write(&format!("k={}", "new".repeat(200)));
    }
    log.configure(&COMPACTED);
    log.await_cleaner();
    assert_eq!(log.rows()[1].offset, 2);

    for source in site().sources() {
        let stretch = source.around_records([found.clone()], 1, 1, Query::forward());
        let stretch = stretch.map(Result::unwrap).map(|it| (it.record().offset(), it.is_centre()));
        assert_eq!(Vec::from_iter(stretch), [(0, false), (1, true), (2, false)]);
    }
}
