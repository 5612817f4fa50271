use std::num::NonZeroU32;

use super::*;
use crate::query::Partitioner;
use crate::record::{ProducerInfo, RecordView, TimestampType};

struct Row {
    key: Option<Vec<u8>>,
    value: Option<Vec<u8>>,
    time: i64,
}

fn figures(partition: i32, first_offset: usize, rows: &[Row]) -> Figures {
    let mut figures = Figures::default();
    figures.partitions = NonZeroU32::new(4);
    for (row, offset) in rows.iter().zip(first_offset as i64..) {
        let record = RecordView {
            topic: "t",
            partition,
            offset,
            timestamp: row.time,
            timestamp_type: TimestampType::Create,
            key: row.key.as_deref(),
            value: row.value.as_deref(),
            headers: &[],
            header_count: 0,
            producer: ProducerInfo::NONE,
        };
        figures.add_record(&record);
    }
    figures
}

fn add(profile: &mut Profile, partition: i32, first_offset: usize, rows: &[Row]) {
    let figures = figures(partition, first_offset, rows);
    profile.add(Profiled { place: Some(("t".into(), partition)), figures });
}

#[test]
fn figures_are_those_of_the_records_wherever_the_scan_cut_them() {
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let rows: Vec<_> = (0..random.i64(1..80))
            .map(|number| Row {
                key: (random.u8(..8) > 0).then(|| vec![random.u8(..20)]),
                value: (random.u8(..8) > 0).then(|| vec![0; random.usize(..12) * 10]),
                time: number / 4 + random.i64(-1..6),
            })
            .collect();
        let (mut profile, mut start) = (Profile::new(), 0);
        while start < rows.len() {
            let end = random.usize(start + 1..=rows.len().min(start + 20));
            add(&mut profile, 0, start, &rows[start..end]);
            start = end;
        }
        let got = profile.topic("t");

        let timed: Vec<_> = rows.iter().map(|it| it.time).zip(0..).filter(|it| it.0 >= 0).collect();
        let behind = |at: usize| timed[..=at].iter().map(|it| it.0 - timed[at].0).max().unwrap();
        let most_late = (0..timed.len()).map(|at| (-behind(at), timed[at].1)).min();
        let got_late = got.most_late().map(|it| (-(it.millis() as i64), it.offset()));
        assert_eq!(got_late, most_late.filter(|it| it.0 < 0), "seed {seed}");
        let steps_back = timed.windows(2).filter(|pair| pair[1].0 < pair[0].0).count();
        assert_eq!(got.out_of_order(), steps_back as u64);
        assert_eq!(got.min_timestamp(), timed.iter().map(|it| it.0).min());

        let size = |row: &Row| [&row.key, &row.value].into_iter().flatten().map(Vec::len).sum();
        let mut sizes: Vec<(usize, i64)> = rows.iter().map(size).zip(0..).collect();
        sizes.sort_by_key(|&(size, offset)| (std::cmp::Reverse(size), offset));
        let largest = got.largest().iter().map(|it| (it.bytes() as usize, it.offset()));
        assert!(largest.eq(sizes.iter().copied().take(5)), "seed {seed}");
        for percent in [0, 50, 90, 100] {
            let (size, _) = sizes[sizes.len() - (sizes.len() * percent).div_ceil(100).max(1)];
            assert_eq!(got.size_percentile(percent as f64), Some(size as u64), "seed {seed}");
        }

        let keys: std::collections::HashSet<_> = rows.iter().flat_map(|it| &it.key).collect();
        assert_eq!(got.distinct_keys(), keys.len() as u64);
    }
}

#[test]
fn one_partition_is_not_late_by_anothers_clock() {
    let mut profile = Profile::new();
    for (partition, time) in [(0, 900), (1, 100)] {
        add(&mut profile, partition, 0, &[Row { key: Some(vec![1]), value: None, time }]);
    }
    let got = profile.topic("t");
    assert_eq!((got.most_late(), got.out_of_order(), got.distinct_keys()), (None, 0, 1));
    assert_eq!((got.min_timestamp(), got.max_timestamp()), (Some(100), Some(900)));
    assert_eq!(profile.partition("t", 2).records(), 0);
}

#[test]
fn a_partitioner_is_named_only_if_it_beats_chance() {
    let placed_by = |place: &dyn Fn(&[u8], usize) -> i32| {
        let mut profile = Profile::new();
        for number in 0..200 {
            let key = format!("key {number}").into_bytes();
            let partition = place(&key, number);
            add(&mut profile, partition, number, &[Row { key: Some(key), value: None, time: 0 }]);
        }
        profile.topic("t")
    };
    for partitioner in Partitioner::ALL {
        let home = |key: &[u8]| partitioner.partition(key, NonZeroU32::new(4).unwrap());
        let got = placed_by(&|key, number| (home(key) + i32::from(number < 3)) % 4);
        assert_eq!((got.partitioner(), got.misplaced(partitioner)), (Some(partitioner), Some(3)));
    }
    assert_eq!(placed_by(&|_, number| number as i32 % 4).partitioner(), None);
}
