//! Finding the bounds of partitions, and their offsets at a time.
//!
//! All the partitions share each request, whichever topics they belong to. So the number of round
//! trips does not grow with the number of topics. Every topic that is asked about is in the result.

use std::collections::{BTreeMap, BTreeSet};
use std::future::poll_fn;
use std::sync::Arc;

use super::backend::{ByTopic, Event, Needs, PartitionTimeOffset, TimeOffset};
use super::raw_scan::RawScan;
use super::shared::Shared;
use crate::bounds::Bounds;
use crate::engine::{Need, sink};
use crate::error::Result;
use crate::query::{Isolation, Query};
use crate::system::ScanWorkers;

/// The bounds of these partitions, sorted by partition within each topic.
pub(super) async fn bounds(
    shared: &Shared,
    partitions: &ByTopic<BTreeSet<i32>>,
) -> Result<ByTopic<Vec<Bounds>>> {
    bounds_at_level(shared, partitions, Isolation::ReadCommitted).await
}

/// Like [`bounds`]. Under `read_uncommitted`, a log directory is spared the search for open
/// transactions, and the stable ends mean nothing.
pub(super) async fn bounds_at_level(
    shared: &Shared,
    partitions: &ByTopic<BTreeSet<i32>>,
    isolation: Isolation,
) -> Result<ByTopic<Vec<Bounds>>> {
    let topics = Vec::from_iter(partitions.keys().cloned());
    let query = Query::forward().isolation(isolation);
    let mut io = shared.backend.open(&topics, &query, &shared.monitor).await?;
    // The backend knows a partition by its slot, which is here its index in this list.
    let mut names = Vec::new();
    for (layout, (topic, numbers)) in io.layouts().iter().zip(partitions) {
        layout.check(numbers.iter().copied())?;
        names.extend(numbers.iter().map(|&partition| (topic.clone(), partition)));
    }
    let workers = ScanWorkers::new(&shared.workers, &query);
    io.submit(Needs {
        needs: (0..names.len()).map(Need::Bounds).collect(),
        name: &|slot| names[slot].clone(),
        queue: &workers.queue,
        wants_new_partitions: false,
    });
    let mut by_slot = BTreeMap::new();
    while by_slot.len() < names.len() {
        if let Event::Bounds(answers) = poll_fn(|context| io.poll_event(context)).await? {
            by_slot.extend(answers);
        }
    }

    let mut in_slot_order = by_slot.into_values();
    let mut by_topic = ByTopic::new();
    for (topic, numbers) in partitions {
        by_topic.insert(topic.clone(), in_slot_order.by_ref().take(numbers.len()).collect());
    }
    Ok(by_topic)
}

/// Each partition's first offset at or after the time. With no time, the offset that has the
/// partition's greatest timestamp. A partition with no such offset is left out.
pub(super) async fn by_time(
    shared: &Arc<Shared>,
    partitions: &ByTopic<BTreeSet<i32>>,
    time_ms: Option<i64>,
) -> Result<ByTopic<BTreeMap<i32, i64>>> {
    let mut offsets: ByTopic<BTreeMap<i32, i64>> =
        partitions.keys().map(|topic| (topic.clone(), BTreeMap::new())).collect();
    let mut to_scan_by_time = BTreeMap::<i64, ByTopic<Vec<i32>>>::new();
    for answer in shared.backend.time_offsets(partitions, time_ms).await? {
        let PartitionTimeOffset { topic, partition, offset } = answer;
        match offset {
            TimeOffset::At(offset) => {
                offsets.entry(topic).or_default().insert(partition, offset);
            }
            TimeOffset::Since(time_ms) => {
                let to_scan = to_scan_by_time.entry(time_ms).or_default();
                to_scan.entry(topic).or_default().push(partition);
            }
        }
    }

    // Where the backend could not give the offset for certain, a scan finds it.
    for (time_ms, to_scan) in to_scan_by_time {
        let topics = to_scan.keys().cloned().collect();
        let mut query = Query::forward()
            .since(time_ms)
            .isolation(Isolation::ReadUncommitted)
            .limit_per_partition(1);
        for (topic, partitions) in to_scan {
            query = query.partitions_in_topic(&topic, partitions);
        }
        let sink = sink::records_and_markers();
        let mut scan = RawScan::new(shared, topics, query, sink, shared.monitor.child());
        while let Some(first) = scan.try_next().await? {
            let of_topic = offsets.entry(first.topic().into()).or_default();
            of_topic.insert(first.partition(), first.offset());
        }
    }
    Ok(offsets)
}
