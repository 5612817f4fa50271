//! Scanning groups' unread records, which lie between their commits and the partitions' ends.
//!
//! A position is a group's commit and the log's bounds in one partition. A doubt is a reason why a
//! scan may have missed records, and a fault is an error that left part of a description out.
//!
//! Scans are shared among topics and groups, but each group gets the result that it would get from
//! a scan of its own for each topic. A query's `max_bytes` applies to each such scan, so if a
//! shared scan reaches a limit, the work is done again in that way.
//!
//! | Module | Purpose |
//! |---|---|
//! | `range` | One position's unread offsets, and what the scans have found there |
//! | `oldest` | Finds a group's oldest unread records |
//! | `unreadable` | Finds the topics that the user may not read |
//! | `count` | Counts all groups' unread records |

mod count;
mod oldest;
mod range;
mod unreadable;

use range::UnreadRange;

use crate::cluster::backend::Cluster;
use crate::error::Result;
use crate::group::{Group, GroupQuery};
use crate::source::Source;

/// Finds each position's oldest unread record and counts its unread records, if `query` asks to.
pub(super) async fn scan(
    groups: &mut [Group],
    cluster: &Cluster,
    source: &Source,
    query: &GroupQuery,
) -> Result<()> {
    let mut ranges = Vec::new();
    for (index, group) in groups.iter_mut().enumerate() {
        for position in &mut group.positions {
            ranges.push(UnreadRange::new(index, position));
        }
    }
    if let Some(find_query) = &query.find_query {
        for of_group in ranges.chunk_by_mut(|a, b| a.group == b.group) {
            oldest::find(of_group, cluster, source, find_query).await?;
        }
    }
    if let Some(count_query) = &query.count_query {
        count::count(&mut ranges, source, count_query).await?;
    }

    // The ranges borrow the groups, so their results are moved out first.
    let results = Vec::from_iter(ranges.into_iter().map(|it| (it.group, it.doubts, it.fault)));
    for (index, doubts, fault) in results {
        groups[index].doubts.extend(doubts);
        groups[index].faults.extend(fault);
    }
    Ok(())
}
