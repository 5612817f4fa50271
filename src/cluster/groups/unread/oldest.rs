//! Finding a consumer group's oldest unread record in each partition, with one scan of all its
//! topics.

use std::collections::BTreeSet;

use super::range::{UnreadRange, query_within};
use super::unreadable;
use crate::cluster::backend::Cluster;
use crate::error::{ErrorKind, Result};
use crate::query::Query;
use crate::source::Source;

/// Sets the oldest unread record of each of one group's ranges. A topic that the user may not read
/// gets a fault, and does not affect the others.
pub(super) async fn find(
    ranges: &mut [UnreadRange<'_>],
    cluster: &Cluster,
    source: &Source,
    query: &Query,
) -> Result<()> {
    let has_several_topics = ranges.iter().any(|it| !it.has_same_group_and_topic(&ranges[0]));
    // A table, which has each key's latest record, is made of one topic at a time.
    if has_several_topics && !query.is_table {
        let mut outcome = scan(ranges, source, query).await;
        if outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::Authorization) {
            unreadable::exclude(ranges, cluster, query.isolation).await?;
            outcome = scan(ranges, source, query).await;
        }
        match outcome {
            Err(error) if matches!(error.kind(), ErrorKind::Authorization | ErrorKind::Limit) => {}
            outcome => return outcome,
        }
    }
    for of_topic in ranges.chunk_by_mut(|a, b| a.has_same_group_and_topic(b)) {
        match scan(of_topic, source, query).await {
            Err(error) if error.kind() == ErrorKind::Authorization => {
                of_topic[0].fault = Some(error)
            }
            outcome => outcome?,
        }
    }
    Ok(())
}

/// Finds the first record of each range that is not done, with one scan.
async fn scan(ranges: &mut [UnreadRange<'_>], source: &Source, query: &Query) -> Result<()> {
    let mut topics = BTreeSet::new();
    let mut offsets = Vec::new();
    for range in ranges.iter() {
        if let Some(unread) = range.offsets_to_scan() {
            topics.insert(range.position.topic.clone());
            offsets.push((range.position.topic(), range.position.partition, unread));
        }
    }
    if topics.is_empty() {
        return Ok(());
    }
    let query = query_within(query, offsets.into_iter()).limit_per_partition(1);
    let mut scan = source.scan(Ok(topics), query);
    while let Some(record) = scan.try_next().await? {
        let index =
            ranges.binary_search_by(|it| it.name().cmp(&(record.topic(), record.partition())));
        let position = &mut ranges[index.expect("the scan reads only these ranges")].position;
        position.oldest_unread_offset = Some(record.offset());
        position.oldest_unread_timestamp = record.timestamp();
    }

    let summary = scan.summary();
    for range in ranges {
        if let Some(part) = range.part_of(&summary) {
            range.apply_summary(part);
        }
        // Where a record was found, no record that the scan missed could be older.
        if range.position.oldest_unread_offset.is_some() {
            range.doubts.clear();
        }
    }
    Ok(())
}
