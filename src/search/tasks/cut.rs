//! Shares ranges of offsets out among tasks, so that each gets about as many records.
//!
//! A *piece* is a run of one partition's offsets that stays together. It ends where the next piece
//! of its partition starts.

use std::ops::Range;

use super::task::{PartitionRange, Task};

/// A task is made of about this many pieces, so tasks differ by a few percent at most.
const PIECES_PER_TASK: u64 = 64;

#[derive(Clone, Copy, Debug)]
pub(in crate::search) struct Piece {
    pub(in crate::search) start: i64,
    pub(in crate::search) records: u64,
}

/// How many records to put in a piece, if there are `records` in all.
pub(in crate::search) fn piece_size(records: u64, tasks: usize) -> u64 {
    (records / PIECES_PER_TASK.saturating_mul(tasks as u64)).max(1)
}

/// The pieces of a range in which every offset is taken to have a record.
pub(in crate::search) fn uniform_pieces(Range { start, end }: Range<i64>, size: u64) -> Vec<Piece> {
    let starts = (start..end).step_by(size.try_into().unwrap_or(usize::MAX));
    starts.map(|start| Piece { start, records: end.abs_diff(start).min(size) }).collect()
}

/// Returns at least one task, each with its number of records. `max_tasks` says how many there may be
/// for a total of records. A range with no piece is left out.
pub(in crate::search) fn cut(
    ranges: &[(PartitionRange, Vec<Piece>)],
    max_tasks: impl FnOnce(u64) -> usize,
) -> Vec<Task> {
    let all_pieces = ranges.iter().flat_map(|(_, pieces)| pieces);
    let total: u128 = all_pieces.map(|piece| u128::from(piece.records)).sum();
    let count = max_tasks(total.try_into().unwrap_or(u64::MAX));
    let mut tasks = vec![Task { records: Some(0), ..Task::default() }];
    let mut records_before = 0;
    let mut last_index = None;
    for (range, pieces) in ranges {
        for (number, piece) in pieces.iter().enumerate() {
            // A piece goes to the task that its middle falls in.
            let index = (records_before + u128::from(piece.records / 2)) * count as u128 / total;
            records_before += u128::from(piece.records);
            let starts_task = last_index.replace(index).is_some_and(|last| last != index);
            if starts_task {
                tasks.push(Task { records: Some(0), ..Task::default() });
            }
            let Task { ranges, records, .. } = tasks.last_mut().expect("there is a first task");
            *records = records.map(|sum| sum.saturating_add(piece.records));
            let start = if number == 0 { range.offsets.start } else { piece.start };
            let end = pieces.get(number + 1).map_or(range.offsets.end, |next| next.start);
            match ranges.last_mut() {
                Some(last) if number > 0 => last.offsets.end = end,
                _ => ranges.push(PartitionRange { offsets: start..end, ..range.clone() }),
            }
        }
    }
    tasks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tasks_cover_each_offset_once_and_are_of_like_size() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let count = random.usize(1..40);
            let ranges = Vec::from_iter((0..random.i32(0..8)).map(|partition| {
                let start = random.i64(0..1000);
                let digits = random.u32(0..18);
                let offsets = start..start + random.i64(0..10_i64.pow(digits));
                PartitionRange { topic: "t".into(), partition, offsets }
            }));
            let total: u64 =
                ranges.iter().map(|it| it.offsets.end.abs_diff(it.offsets.start)).sum();
            let size = piece_size(total, count);
            let with_pieces =
                |it: &PartitionRange| (it.clone(), uniform_pieces(it.offsets.clone(), size));
            let tasks = cut(&Vec::from_iter(ranges.iter().map(with_pieces)), |_| count);

            assert_eq!(tasks.len() as u64, total.clamp(1, count as u64));
            let mut joined: Vec<PartitionRange> = Vec::new();
            for task in &tasks {
                let offsets: u64 = task.ranges().map(|(.., it)| it.end.abs_diff(it.start)).sum();
                assert_eq!(task.records, Some(offsets));
                assert!(offsets.abs_diff(total / tasks.len() as u64) <= size + 1, "{tasks:?}");
                for range in &task.ranges {
                    match joined.last_mut().filter(|last| last.partition == range.partition) {
                        Some(last) => {
                            assert_eq!(last.offsets.end, range.offsets.start);
                            last.offsets.end = range.offsets.end;
                        }
                        None => joined.push(range.clone()),
                    }
                }
            }
            assert!(joined.iter().eq(ranges.iter().filter(|it| !it.offsets.is_empty())));
        }
    }
}
