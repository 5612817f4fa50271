//! Tests of reading the records around an offset or a match. Neighbours are counted in the records
//! that Apache's consumer sees, and not in offsets.

use std::collections::BTreeSet;

use kseek::{Isolation, Query};

use super::site::group_cluster;
use crate::harness::{COMPACTED, TestTopic, parse_records, segment_bytes};

#[test]
#[ignore = "needs Kafka"]
fn neighbours_are_real_records() {
    let cluster = group_cluster();
    let topic = cluster.topic("neighbours", 2);
    let producer = topic.transactional_producer(&[]);
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..40 {
        producer.send(&parse_records(random.i32(0..2), &"k ".repeat(random.usize(1..8))));
        if random.u8(..3) == 0 {
            producer.abort();
        } else {
            producer.commit();
        }
    }
    topic.delete_records(1, 9);
    let partitions = topic.read(Isolation::ReadCommitted);

    for (source, round) in
        cluster.sources().iter().flat_map(|source| (0..100).map(move |round| (source, round)))
    {
        let before = random.usize(..5);
        let after = random.usize(..5);
        let centres =
            Vec::from_iter((0..=round % 12).map(|_| (random.usize(..2), random.i64(0..125))));
        let mut expected = BTreeSet::new();
        let mut marked = BTreeSet::new();
        for &(partition, offset) in &centres {
            let records = &partitions[partition].records;
            let at = records.partition_point(|record| record.offset < offset);
            let near = at.saturating_sub(before)..records.len().min(at + after + 1);
            expected.extend(near.map(|at| (partition, at)));
            if at < records.len() {
                marked.insert((partition, at));
            }
        }

        let positions =
            centres.iter().map(|&(partition, offset)| (&topic.name, partition as i32, offset));
        let case = format!("{centres:?}, -B {before} -A {after}");
        let mut found = Vec::new();
        for neighbour in source.around(positions, before as u64, after as u64, Query::forward()) {
            let neighbour = neighbour.unwrap();
            let last = found.last().copied();
            let partition = neighbour.record().partition() as usize;
            let offset = neighbour.record().offset();
            let at = partitions[partition]
                .records
                .iter()
                .position(|record| record.offset == offset)
                .unwrap();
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
    let topic = TestTopic::on(&group_cluster().kafka, 1, &[&segment_bytes(1024)]);
    let producer = topic.producer(&[]);
    producer.write("before k=old after");
    let query = Query::forward().key("k");
    let found =
        group_cluster().client().topic(&topic.name).unwrap().scan(query).next().unwrap().unwrap();
    for _ in 0..3 {
        producer.write(&format!("k={}", "new".repeat(200)));
    }
    topic.configure(&COMPACTED);
    topic.await_cleaner();
    assert_eq!(topic.records()[1].offset, 2);

    for source in group_cluster().sources() {
        let neighbours = source.around_records([found.clone()], 1, 1, Query::forward());
        let neighbours =
            neighbours.map(Result::unwrap).map(|it| (it.record().offset(), it.is_centre()));
        assert_eq!(Vec::from_iter(neighbours), [(0, false), (1, true), (2, false)]);
    }
}
