//! Compares a profile's figures with those worked out directly from the records.

use std::num::NonZeroU32;

use super::*;
use crate::query::Partitioner;
use crate::record::{ProducerInfo, RecordView, TimestampType};

struct TestRecord {
    key: Option<Vec<u8>>,
    value: Option<Vec<u8>>,
    time: i64,
}

/// The figures of consecutive records, in a topic of four partitions.
fn figures(partition: i32, first_offset: usize, records: &[TestRecord]) -> Figures {
    let mut figures = Figures::default();
    figures.partitions = NonZeroU32::new(4);
    for (input, offset) in records.iter().zip(first_offset as i64..) {
        let record = RecordView {
            topic: "t",
            partition,
            offset,
            timestamp: input.time,
            timestamp_type: TimestampType::Create,
            key: input.key.as_deref(),
            value: input.value.as_deref(),
            headers: &[],
            header_count: 0,
            producer: ProducerInfo::NONE,
        };
        figures.add_record(&record);
    }
    figures
}

fn add(profile: &mut Profile, partition: i32, first_offset: usize, records: &[TestRecord]) {
    let figures = figures(partition, first_offset, records);
    profile
        .add(Profiled { origin: Some(PartitionOfTopic { topic: "t".into(), partition }), figures });
}

#[test]
fn figures_are_right_however_the_scan_splits_the_records() {
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let records: Vec<_> = (0..random.i64(1..80))
            .map(|number| TestRecord {
                key: (random.u8(..8) > 0).then(|| vec![random.u8(..20)]),
                value: (random.u8(..8) > 0).then(|| vec![0; random.usize(..12) * 10]),
                time: number / 4 + random.i64(-1..6),
            })
            .collect();
        let mut profile = Profile::new();
        let mut start = 0;
        while start < records.len() {
            let end = random.usize(start + 1..=records.len().min(start + 20));
            add(&mut profile, 0, start, &records[start..end]);
            start = end;
        }
        let actual = profile.topic("t");

        // The timestamp and the offset of each record that has a timestamp.
        let timed: Vec<_> =
            records.iter().map(|it| it.time).zip(0..).filter(|it| it.0 >= 0).collect();
        let lateness = |at: usize| timed[..=at].iter().map(|it| it.0 - timed[at].0).max().unwrap();
        let most_late = (0..timed.len()).map(|at| (-lateness(at), timed[at].1)).min();
        let actual_late = actual.most_late().map(|it| (-(it.millis() as i64), it.offset()));
        assert_eq!(actual_late, most_late.filter(|it| it.0 < 0), "seed {seed}");
        let steps_back = timed.windows(2).filter(|pair| pair[1].0 < pair[0].0).count();
        assert_eq!(actual.out_of_order(), steps_back as u64);
        assert_eq!(actual.min_timestamp(), timed.iter().map(|it| it.0).min());

        let size = |input: &TestRecord| {
            [&input.key, &input.value].into_iter().flatten().map(Vec::len).sum()
        };
        let mut sizes: Vec<(usize, i64)> = records.iter().map(size).zip(0..).collect();
        sizes.sort_by_key(|&(size, offset)| (std::cmp::Reverse(size), offset));
        let largest = actual.largest().iter().map(|it| (it.bytes() as usize, it.offset()));
        assert!(largest.eq(sizes.iter().copied().take(5)), "seed {seed}");
        for percent in [0, 50, 90, 100] {
            let (size, _) = sizes[sizes.len() - (sizes.len() * percent).div_ceil(100).max(1)];
            assert_eq!(actual.size_percentile(percent as f64), Some(size as u64), "seed {seed}");
        }

        let keys: std::collections::HashSet<_> = records.iter().flat_map(|it| &it.key).collect();
        assert_eq!(actual.distinct_keys(), keys.len() as u64);
    }
}

#[test]
fn timestamps_are_not_compared_across_partitions() {
    let mut profile = Profile::new();
    for (partition, time) in [(0, 900), (1, 100)] {
        add(&mut profile, partition, 0, &[TestRecord { key: Some(vec![1]), value: None, time }]);
    }
    let actual = profile.topic("t");
    assert_eq!((actual.most_late(), actual.out_of_order(), actual.distinct_keys()), (None, 0, 1));
    assert_eq!((actual.min_timestamp(), actual.max_timestamp()), (Some(100), Some(900)));
    assert_eq!(profile.partition("t", 2).records(), 0);
}

#[test]
fn a_partitioner_is_named_only_if_it_beats_chance() {
    let placed_by = |choose_partition: &dyn Fn(&[u8], usize) -> i32| {
        let mut profile = Profile::new();
        for number in 0..200 {
            let key = format!("key {number}").into_bytes();
            let partition = choose_partition(&key, number);
            add(
                &mut profile,
                partition,
                number,
                &[TestRecord { key: Some(key), value: None, time: 0 }],
            );
        }
        profile.topic("t")
    };
    for partitioner in Partitioner::ALL {
        let partition_of = |key: &[u8]| partitioner.partition(key, NonZeroU32::new(4).unwrap());
        let actual = placed_by(&|key, number| (partition_of(key) + i32::from(number < 3)) % 4);
        assert_eq!(
            (actual.partitioner(), actual.misplaced(partitioner)),
            (Some(partitioner), Some(3))
        );
    }
    assert_eq!(placed_by(&|_, number| number as i32 % 4).partitioner(), None);
}
