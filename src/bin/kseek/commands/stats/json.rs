//! `kseek stats --json`: a topic's figures as one JSON object.

use kseek::aggregate::Figures;
use serde_json::{Value, json};

use super::topic_stats::{PERCENTILES, TopicStats};

pub(super) fn topic(stats: &TopicStats<'_>) -> Value {
    // A record is misplaced if its key hashes to another partition. Every partition is judged by
    // the one partitioner that fits the whole topic best.
    let with_figures = |head: Value, figures: &Figures| {
        let misplaced = stats.whole.partitioner().map(|it| figures.misplaced(it).unwrap_or(0));
        merge_objects([head, common_members(figures), json!({ "misplaced": misplaced })])
    };
    let partition = |(number, figures)| with_figures(json!({ "partition": number }), &figures);
    let tail = json!({
        "partitioner": stats.partitioner().map(|(name, _)| name),
        "partitions": Value::from_iter(stats.partitions().map(partition)),
    });
    merge_objects([with_figures(json!({ "topic": stats.topic }), &stats.whole), tail])
}

/// The members that the topic and each of its partitions have.
fn common_members(figures: &Figures) -> Value {
    let sizes = PERCENTILES.map(|(name, percent)| (name, figures.size_percentile(percent)));
    let largest = figures.largest().iter().map(
        |it| json!({ "partition": it.partition(), "offset": it.offset(), "bytes": it.bytes() }),
    );
    let codecs = figures.codecs().iter().map(|it| {
        let amounts = json!({ "batches": it.batches(), "stored_bytes": it.stored_bytes() });
        (it.codec().to_string(), amounts)
    });
    let most_late = figures
        .most_late()
        .map(|it| json!({ "partition": it.partition(), "offset": it.offset(), "ms": it.millis() }));
    json!({
        "records": figures.records(),
        "tombstones": figures.tombstones(),
        "null_keys": figures.null_keys(),
        "distinct_keys": figures.distinct_keys(),
        "distinct_keys_estimated": figures.is_distinct_keys_estimated(),
        "key_bytes": figures.key_bytes(),
        "value_bytes": figures.value_bytes(),
        "header_bytes": figures.header_bytes(),
        "min_timestamp": figures.min_timestamp(),
        "max_timestamp": figures.max_timestamp(),
        "sizes": Value::from_iter(sizes),
        "largest": Value::from_iter(largest),
        "stored_bytes": figures.stored_bytes(),
        "codecs": Value::from_iter(codecs),
        "out_of_order": figures.out_of_order(),
        "most_late": most_late,
    })
}

/// Merges the members of several objects into one, in order.
fn merge_objects<const N: usize>(objects: [Value; N]) -> Value {
    let members = |object| if let Value::Object(members) = object { Some(members) } else { None };
    objects.into_iter().filter_map(members).flatten().collect()
}
