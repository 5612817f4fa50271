//! `kseek stats` without `--json`: a topic's figures as text, with a table of its partitions.

use std::cmp::Reverse;
use std::io::{self, IsTerminal};

use jiff::SignedDuration;
use kseek::aggregate::{CodecUse, Figures, LargeRecord};
use kseek::search::escape;

use super::topic_stats::{PERCENTILES, TopicStats};
use crate::print::bar::bar;
use crate::text::TimestampWriter;
use crate::text::words::{self, count, size};

/// With more partitions than this, the table shows only the fullest and the emptiest.
const MOST_ROWS: usize = 32;
const ROWS_AT_EACH_END: usize = 8;
const LARGEST_SHOWN: usize = 3;

const HEADINGS: [&str; 5] = ["PARTITION", "RECORDS", "KEYS", "TOMBSTONES", "BYTES"];

struct PartitionRow {
    records: u64,
    cells: [String; HEADINGS.len()],
}

pub(super) fn write(out: &mut Vec<u8>, stats: &TopicStats<'_>, utc: bool) {
    let whole = &stats.whole;
    let records = count(whole.records(), "record", "records");
    let partitions = count(stats.searched.len() as u64, "partition", "partitions");
    let mut lines = vec![format!("{}: {records} in {partitions}", stats.topic)];
    if whole.records() > 0 {
        let rows: Vec<_> =
            stats.partitions().map(|(number, it)| PartitionRow::new(number, &it)).collect();
        let facts = [
            ("keys", Some(keys(whole))),
            ("bytes", Some(bytes(whole))),
            ("stored", Some(stored(whole))),
            ("sizes", Some(sizes(whole))),
            ("largest", Some(largest(whole))),
            ("times", times(whole, utc)),
            ("late", whole.min_timestamp().map(|_| lateness(whole))),
            ("partitioner", partitioner(stats)),
            ("skew", skew(&rows, whole)),
        ];
        lines.extend(
            facts.into_iter().filter_map(|(name, fact)| Some(format!("  {name:13}{}", fact?))),
        );
        lines.push(String::new());
        lines.extend(table(rows));
    }
    for line in lines {
        escape::controls(out, line.trim_end().as_bytes());
        out.push(b'\n');
    }
}

fn distinct_keys(figures: &Figures) -> String {
    let mark = if figures.is_distinct_keys_estimated() { "~" } else { "" };
    format!("{mark}{}", figures.distinct_keys())
}

fn keys(figures: &Figures) -> String {
    let tombstones = count(figures.tombstones(), "tombstone", "tombstones");
    format!("{} distinct, {} null, {tombstones}", distinct_keys(figures), figures.null_keys())
}

fn bytes(figures: &Figures) -> String {
    let [keys, values, headers] = parts(figures).map(size);
    format!("{keys} of keys, {values} of values, {headers} of headers")
}

/// The total bytes of keys, of values and of headers.
fn parts(figures: &Figures) -> [u64; 3] {
    [figures.key_bytes(), figures.value_bytes(), figures.header_bytes()]
}

/// The size of the batches as the broker stores them, after compression.
fn stored(figures: &Figures) -> String {
    let batches = count(figures.codecs().iter().map(CodecUse::batches).sum(), "batch", "batches");
    let codecs = match figures.codecs() {
        [only] => only.codec().to_string(),
        all => words::list_as(all, |it| format!("{} {}", it.codec(), size(it.stored_bytes()))),
    };
    format!("{} in {batches}; compression: {codecs}", size(figures.stored_bytes()))
}

fn sizes(figures: &Figures) -> String {
    words::list_as(PERCENTILES, |(name, percent)| {
        format!("{name} {}", size(figures.size_percentile(percent).unwrap_or(0)))
    })
}

fn largest(figures: &Figures) -> String {
    let show =
        |it: &LargeRecord| format!("{} at {}@{}", size(it.bytes()), it.partition(), it.offset());
    words::list_as(figures.largest().iter().take(LARGEST_SHOWN), show)
}

fn times(figures: &Figures, utc: bool) -> Option<String> {
    let mut timestamps = TimestampWriter::new(io::stdout().is_terminal() && !utc);
    let mut text = Vec::new();
    timestamps.write(&mut text, figures.min_timestamp()?);
    text.extend(b" to ");
    timestamps.write(&mut text, figures.max_timestamp()?);
    String::from_utf8(text).ok()
}

/// How far and how often timestamps go back as offsets rise.
fn lateness(figures: &Figures) -> String {
    let Some(late) = figures.most_late() else { return "none: timestamps never go back".into() };
    let length = SignedDuration::from_millis(late.millis().try_into().unwrap_or(i64::MAX));
    let steps = count(figures.out_of_order(), "time", "times");
    format!(
        "by up to {length:#}, at {}@{}; timestamps go back {steps}",
        late.partition(),
        late.offset()
    )
}

/// Which partitioner placed the keys. Returns `None` if there are no keys, or not several
/// partitions.
fn partitioner(stats: &TopicStats<'_>) -> Option<String> {
    let has_keys = stats.whole.records() > stats.whole.null_keys();
    let partitions = stats.hashed_to.filter(|it| it.get() > 1 && has_keys)?;
    let finding = match stats.partitioner() {
        Some((name, 0)) => return Some(format!("{name} explains every key")),
        Some((name, rest)) => {
            format!("{name} explains all but {}", count(rest, "record", "records"))
        }
        None => "not murmur2, crc32 or fnv1a".into(),
    };
    // A log directory may hold only some of the topic's partitions.
    let condition = stats.is_log_dir.then(|| format!(", if the topic has {partitions} partitions"));
    Some(finding + &condition.unwrap_or_default())
}

/// Compares the partition that has the most records with the mean. Needs two partitions or more.
fn skew(rows: &[PartitionRow], whole: &Figures) -> Option<String> {
    if rows.len() < 2 {
        return None;
    }
    let fullest = rows.iter().min_by_key(|row| Reverse(row.records))?;
    let ratio = fullest.records as f64 * rows.len() as f64 / whole.records() as f64;
    Some(format!("partition {} has {ratio:.2} times the mean of records", fullest.cells[0]))
}

impl PartitionRow {
    fn new(partition: i32, figures: &Figures) -> Self {
        let cells = [
            partition.to_string(),
            figures.records().to_string(),
            distinct_keys(figures),
            figures.tombstones().to_string(),
            size(parts(figures).iter().sum()),
        ];
        Self { records: figures.records(), cells }
    }
}

fn table(mut rows: Vec<PartitionRow>) -> Vec<String> {
    let mut left_out = 0;
    if rows.len() > MOST_ROWS {
        rows.sort_by_key(|row| Reverse(row.records));
        left_out = rows.drain(ROWS_AT_EACH_END..rows.len() - ROWS_AT_EACH_END).len();
    }
    rows.insert(0, PartitionRow { records: 0, cells: HEADINGS.map(String::from) });
    let greatest = rows.iter().map(|row| row.records).max().unwrap_or(0);
    let width = |column: usize| rows.iter().map(|row| row.cells[column].len()).max().unwrap_or(0);
    let line = |row: &PartitionRow| {
        let pad = |(column, cell)| format!("{cell:>0$}  ", width(column));
        row.cells.iter().enumerate().map(pad).chain([bar(row.records, greatest)]).collect()
    };
    let mut lines: Vec<String> = rows.iter().map(line).collect();
    if left_out > 0 {
        let gap = format!("  and {left_out} between these and the emptiest; --json has them all");
        lines.insert(1 + ROWS_AT_EACH_END, gap);
    }
    lines
}
