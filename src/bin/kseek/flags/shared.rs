//! Flags that several commands share.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgGroup, Args, ValueEnum};
use kseek::decode::{Field, Side};
use kseek::search::input::{FieldTest, OffsetBound, PartitionList, TypedTime};
use kseek::search::{DecodingOptions, IndexField};
use kseek::{Isolation, Partitioner};

use super::decoding::DecodingFlags;
use super::template::Template;
use super::time::{self, Lateness};
use super::values::{self, NamedField};

pub(super) const TOPIC: &str =
    "A topic, a list (orders,orders.dlq) or a glob ('orders*'); prod:orders means -c prod";

// The flags of all the commands that print records. This is no doc comment, since clap would show
// that as their help.
#[derive(Args)]
pub(crate) struct SearchFlags {
    /// Apply -n to each partition
    #[arg(long)]
    pub(crate) per_partition: bool,
    #[command(flatten)]
    pub(crate) source: SourceFlags,
    #[command(flatten, next_help_heading = "Range")]
    pub(crate) range: RangeFlags,
    #[command(flatten)]
    pub(crate) time: TimeFlags,
    #[command(flatten)]
    pub(crate) filters: FilterFlags,
    #[command(flatten)]
    pub(crate) output: OutputFlags,
    #[command(flatten)]
    pub(crate) report: ReportFlags,
    #[command(flatten)]
    pub(crate) decoding: DecodingFlags,
    #[command(flatten)]
    pub(crate) index: IndexFlags,
    #[command(flatten)]
    pub(crate) tuning: TuningFlags,
}

impl SearchFlags {
    pub(crate) fn decoding_options(&self) -> DecodingOptions {
        let mut options = self.decoding.options(self.tuning.memory);
        // `--format` and `--json` are for programs, which expect the bytes that the producer sent.
        if self.report.json || self.output.format.is_some() {
            options = options.keep_compressed();
        }
        if self.report.utc { options } else { options.local_time() }
    }
}

#[derive(Args, Clone, Default, PartialEq)]
#[command(next_help_heading = "Source")]
pub(crate) struct SourceFlags {
    /// Take all settings from the profile ~/.config/kseek/NAME.properties; see `kseek clusters`
    #[arg(short, long, value_name = "NAME", conflicts_with = "config")]
    pub(crate) cluster: Option<String>,
    /// Bootstrap brokers [env: KSEEK_BROKERS] [default: localhost:9092]
    #[arg(
        short,
        long,
        visible_alias = "bootstrap-server",
        value_name = "HOST:PORT,…",
        value_delimiter = ','
    )]
    pub(crate) brokers: Vec<String>,
    /// Read a broker's log directory in place of a cluster; repeatable
    #[arg(long, value_name = "DIR")]
    #[arg(conflicts_with_all = ["brokers", "map_broker", "via_bootstrap"])]
    pub(crate) log_dir: Vec<PathBuf>,
    /// Java client properties or a kcat file; a bare NAME is ~/.config/kseek/NAME.properties
    /// [env: KSEEK_CONFIG]
    #[arg(long, aliases = ["command-config", "consumer.config"], value_name = "FILE")]
    pub(crate) config: Option<PathBuf>,
    /// Set one client property; repeatable
    // Split later, since a parser's error would repeat the value, which may be a secret.
    #[arg(short = 'X', value_name = "KEY=VALUE")]
    pub(crate) properties: Vec<String>,
    /// Connect to TO where the cluster advertises FROM; repeatable
    #[arg(long, value_name = "FROM=TO", value_parser = values::mapping, hide_short_help = true)]
    pub(crate) map_broker: Vec<(String, String)>,
    /// Send everything to the bootstrap address, whatever the cluster advertises
    #[arg(long, hide_short_help = true)]
    pub(crate) via_bootstrap: bool,
    /// Reach the brokers and the Schema Registry through a SOCKS5 proxy, such as ssh -D
    #[arg(long, value_name = "[USER:PASSWORD@]HOST:PORT", hide_short_help = true)]
    pub(crate) socks5: Option<String>,
    /// Trust the broker's offset for a timestamp, even on Redpanda or a tiered topic
    #[arg(long, hide_short_help = true)]
    pub(crate) trust_time_lookup: bool,
    /// How long to wait with no progress before failing [default: 30s]
    #[arg(long, value_name = "DURATION", value_parser = time::timeout, hide_short_help = true)]
    pub(crate) timeout: Option<Duration>,
    /// The most bytes to read in a second: 20MB [property: kseek.max.rate]
    #[arg(long, value_name = "SIZE", value_parser = values::rate)]
    pub(crate) max_rate: Option<u64>,
    /// The largest reply to accept from a broker [default: 256MiB]
    #[arg(long, value_name = "SIZE", value_parser = values::size::<usize>, hide_short_help = true)]
    pub(crate) max_reply_size: Option<usize>,
}

impl SourceFlags {
    /// A copy with only the limits, and nothing that says where to read or as whom.
    pub(super) fn only_limits(&self) -> Self {
        let Self { timeout, max_rate, max_reply_size, .. } = *self;
        Self { timeout, max_rate, max_reply_size, ..Self::default() }
    }
}

#[derive(Args)]
pub(crate) struct PartitionFlags {
    /// Only these partitions: 0,2,5-7
    #[arg(
        short,
        long = "partition",
        alias = "partitions",
        value_name = "LIST",
        allow_negative_numbers = true
    )]
    pub(crate) partitions: Vec<PartitionList>,
}

#[derive(Args)]
pub(crate) struct RangeFlags {
    #[command(flatten)]
    pub(crate) partitions: PartitionFlags,
    /// The lowest offset: N, earliest, latest, group:NAME, what `offsets --time` prints, or
    /// 0=100,1=250, which also selects those partitions
    #[arg(long, visible_alias = "offset", value_name = "OFFSET", allow_negative_numbers = true)]
    #[arg(value_parser = values::offset_bound)]
    pub(crate) from: Option<OffsetBound>,
    /// The offset to stop before, written like --from
    #[arg(long, value_name = "OFFSET", allow_negative_numbers = true)]
    #[arg(value_parser = values::offset_bound)]
    pub(crate) to: Option<OffsetBound>,
    /// The same as --from earliest, which is the default
    #[arg(long, conflicts_with = "from", hide_short_help = true)]
    pub(crate) from_beginning: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Range")]
pub(crate) struct TimeFlags {
    /// Records at or after a time: 15m, 14:05, today, yesterday, '2026-03-01 14:05', RFC 3339, epoch
    /// seconds or ms
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    pub(crate) since: Option<TypedTime>,
    /// Records before a time, written like --since
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    pub(crate) until: Option<TypedTime>,
    /// Stop reading a partition after 1,000 records in a row that are this far past --until, as in 10s.
    /// Matches after those records are missed [default: any]
    #[arg(long, value_name = "DURATION", hide_short_help = true)]
    pub(crate) lateness: Option<Lateness>,
    /// Whether to see records of aborted and open transactions [property: isolation.level]
    /// [default: read_committed]
    #[arg(long, value_name = "LEVEL", hide_short_help = true)]
    pub(crate) isolation_level: Option<IsolationLevel>,
    /// Never ask a broker for the offset at a time: slower, but exact if its answer can be too high
    #[arg(long, hide_short_help = true)]
    pub(crate) no_time_lookup: bool,
    /// Where the answer is not certain, give a note in place of exit code 2
    #[arg(long, conflicts_with = "strict", hide_short_help = true)]
    pub(crate) lenient: bool,
    /// Also exit with 2 if an open transaction hides offsets, or an offset is outside the log
    #[arg(long, conflicts_with = "lateness", hide_short_help = true)]
    pub(crate) strict: bool,
    /// Read only the partition that this hash gives for the key: murmur2 is Java's, crc32
    /// librdkafka's and fnv1a Sarama's
    #[arg(long, value_name = "HASH", hide_short_help = true)]
    pub(crate) partitioner: Option<PartitionerName>,
}

#[derive(Clone, Copy, ValueEnum)]
#[value(rename_all = "snake_case")]
pub(crate) enum IsolationLevel {
    ReadCommitted,
    ReadUncommitted,
}

impl From<IsolationLevel> for Isolation {
    fn from(level: IsolationLevel) -> Self {
        match level {
            IsolationLevel::ReadCommitted => Self::ReadCommitted,
            IsolationLevel::ReadUncommitted => Self::ReadUncommitted,
        }
    }
}

#[derive(Clone, Copy, ValueEnum)]
#[value(rename_all = "lower")]
pub(crate) enum PartitionerName {
    Murmur2,
    Crc32,
    Fnv1a,
}

impl From<PartitionerName> for Partitioner {
    fn from(name: PartitionerName) -> Self {
        match name {
            PartitionerName::Murmur2 => Self::Murmur2,
            PartitionerName::Crc32 => Self::Crc32,
            PartitionerName::Fnv1a => Self::Fnv1a,
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Filters (all must hold; they apply before -n)")]
pub(crate) struct FilterFlags {
    /// The key equals this
    #[arg(long, allow_negative_numbers = true)]
    pub(crate) key: Option<OsString>,
    /// The key starts with this
    #[arg(long, value_name = "PREFIX", allow_negative_numbers = true)]
    pub(crate) key_prefix: Option<OsString>,
    /// There is a header with this name, and this value
    #[arg(long, value_name = "NAME[=VALUE]")]
    pub(crate) header: Vec<String>,
    /// The key, the value or a header has these whole words in a row, in any case: 10086 is in
    /// order_10086, but not in 110086
    #[arg(long, value_name = "TEXT", allow_negative_numbers = true)]
    pub(crate) word: Vec<String>,
    /// The value contains this text
    #[arg(long, value_name = "TEXT", allow_negative_numbers = true)]
    pub(crate) contains: Vec<OsString>,
    /// The value matches this regular expression
    #[arg(long, value_name = "PATTERN")]
    pub(crate) regex: Vec<String>,
    /// A field of the JSON or decoded value is this: status=failed, items[0].sku=A1, or with a JSON
    /// pointer, /items/0/sku=A1
    #[arg(long = "where", value_name = "FIELD=VALUE")]
    #[arg(value_parser = |text: &str| values::field_test(Side::Value, text))]
    pub(crate) value_where: Vec<FieldTest>,
    /// A field of the JSON or decoded key is this
    #[arg(long, value_name = "FIELD=VALUE")]
    #[arg(value_parser = |text: &str| values::field_test(Side::Key, text))]
    pub(crate) key_where: Vec<FieldTest>,
    /// This jq expression gives true for what --json prints: '.value.total > 500'
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true)]
    pub(crate) filter: Vec<String>,
    /// The key or the value does not decode
    #[arg(long)]
    pub(crate) undecodable: bool,
}

impl FilterFlags {
    /// Whether some records of a key may pass the filters while others of the same key fail.
    pub(crate) fn depend_on_version(&self) -> bool {
        !(self.header.is_empty()
            && self.word.is_empty()
            && self.contains.is_empty()
            && self.regex.is_empty()
            && self.value_where.is_empty()
            && self.filter.is_empty())
            || self.undecodable
    }

    /// Whether some filter searches values for text.
    pub(crate) fn search_text(&self) -> bool {
        !(self.word.is_empty() && self.contains.is_empty() && self.regex.is_empty())
    }

    /// The first field on which an index would serve one of the filters.
    pub(crate) fn index_field(&self) -> Option<IndexField> {
        let key = self.key.iter().map(|_| IndexField::Key);
        let words = self.word.iter().map(|_| IndexField::Words);
        let headers = self.header.iter().filter_map(|test| test.split_once('='));
        let headers = headers.map(|(name, _)| IndexField::Header(name.into()));
        let within =
            |side| move |test: &FieldTest| IndexField::Within(side, test.pointer().clone());
        let in_keys = self.key_where.iter().map(within(Side::Key));
        let in_values = self.value_where.iter().map(within(Side::Value));
        // A filter may have the empty pointer, which cannot be indexed.
        let mut all = key.chain(words).chain(headers).chain(in_keys).chain(in_values);
        all.find(|field| field.to_string().parse::<IndexField>().is_ok())
    }

    /// Whether some filter is on the key.
    pub(crate) fn filter_on_key(&self) -> bool {
        self.key.is_some() || self.key_prefix.is_some() || !self.key_where.is_empty()
    }
}

#[derive(Args, Default)]
#[command(next_help_heading = "Output")]
pub(crate) struct OutputFlags {
    /// Add a column of headers
    #[arg(long)]
    pub(crate) headers: bool,
    /// Read uncommitted, and add each record's transaction outcome and producer id
    #[arg(long, conflicts_with = "isolation_level")]
    pub(crate) show_transactions: bool,
    /// Only these columns, named as for --count-by: key,.value.total,header:source
    #[arg(long, value_name = "FIELD,…", value_delimiter = ',')]
    #[arg(conflicts_with_all = ["headers", "format", "count"])]
    pub(crate) fields: Vec<NamedField>,
    /// Each record as a block, with its headers and its value indented
    #[arg(long, conflicts_with_all = ["json", "csv", "bom", "format", "fields", "count"])]
    pub(crate) pretty: bool,
    /// Comma-separated values, with a heading row
    #[arg(long, conflicts_with_all = ["json", "format", "count"])]
    pub(crate) csv: bool,
    /// Begin --csv with a byte order mark, without which Excel misreads UTF-8
    #[arg(long, requires = "csv", conflicts_with_all = ["json", "format", "count"])]
    #[arg(hide_short_help = true)]
    pub(crate) bom: bool,
    /// Raw bytes, with kcat's tokens: %t %p %o %T %k %s %K %S %R %h, and \n
    #[arg(long, value_name = "STRING", allow_hyphen_values = true)]
    #[arg(conflicts_with_all = ["json", "count"])]
    pub(crate) format: Option<Template>,
    /// Print only how many records would be printed
    #[arg(long)]
    pub(crate) count: bool,
}

impl OutputFlags {
    /// The bytes to write before the heading of CSV: a byte order mark with `--bom`, and otherwise
    /// none.
    pub(crate) fn csv_prefix(&self) -> &'static [u8] {
        if self.bom { "\u{feff}".as_bytes() } else { b"" }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
#[group(id = "neighbours", conflicts_with = "count")]
pub(crate) struct ContextFlags {
    /// Add the N records before and after each, from its partition
    #[arg(short = 'C', long, value_name = "N")]
    context: Option<u64>,
    /// Add the N records before each
    #[arg(short = 'B', long, value_name = "N")]
    before_context: Option<u64>,
    /// Add the N records after each
    #[arg(short = 'A', long, value_name = "N")]
    after_context: Option<u64>,
}

/// How many records to show before and after each match.
#[derive(Clone, Copy)]
pub(crate) struct ContextSize {
    pub(crate) before: u64,
    pub(crate) after: u64,
}

impl ContextFlags {
    /// `None` if none of the flags is given.
    pub(crate) fn size(&self) -> Option<ContextSize> {
        let before = self.before_context.or(self.context);
        let after = self.after_context.or(self.context);
        before.or(after)?;
        Some(ContextSize { before: before.unwrap_or(0), after: after.unwrap_or(0) })
    }
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub(crate) struct CountByFlags {
    /// Count records by topic, partition, offset, time, time:1h, key, value, header:NAME,
    /// .value.PATH, .key.PATH, /json/pointer, key:/json/pointer, window:start, window:end,
    /// transaction or producer_id; repeatable
    #[arg(id = "count_by", long = "count-by", value_name = "FIELD")]
    #[arg(conflicts_with_all = ["count", "format", "fields", "pretty"])]
    pub(crate) fields: Vec<Field>,
    /// Only the N greatest counts
    #[arg(long, value_name = "N", requires = "count_by", value_parser = values::positive)]
    pub(crate) top: Option<u64>,
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
#[command(group = ArgGroup::new("columnar").args(["parquet", "arrow"]).conflicts_with_all(TEXT_OUTPUTS))]
pub(crate) struct ColumnarFlags {
    /// Write a Parquet file with typed columns, which appears whole or not at all
    #[arg(long, value_name = "FILE")]
    pub(crate) parquet: Option<PathBuf>,
    /// Write the same columns to stdout, as an Arrow IPC stream
    #[arg(long)]
    pub(crate) arrow: bool,
    /// Take the columns' types from what `describe --json` printed, and not from a first pass
    #[arg(long, value_name = "FILE", requires = "columnar", hide_short_help = true)]
    #[arg(conflicts_with_all = TEXT_OUTPUTS)]
    pub(crate) description: Option<PathBuf>,
    /// Leave keys, values and headers in those columns as the bytes that Kafka holds
    #[arg(long, requires = "columnar", conflicts_with = "description", hide_short_help = true)]
    #[arg(conflicts_with_all = TEXT_OUTPUTS)]
    pub(crate) raw: bool,
}

const TEXT_OUTPUTS: [&str; 8] =
    ["json", "csv", "bom", "format", "pretty", "count", "count_by", "top"];

impl ColumnarFlags {
    pub(crate) fn is_chosen(&self) -> bool {
        self.parquet.is_some() || self.arrow
    }
}

#[derive(Args, Clone, Copy, Default)]
#[command(next_help_heading = "Output")]
pub(crate) struct ReportFlags {
    /// One JSON object a line
    #[arg(long)]
    pub(crate) json: bool,
    /// Read and show times in UTC, not local time
    #[arg(long)]
    pub(crate) utc: bool,
    /// End with a line on stderr about the work done
    #[arg(long)]
    pub(crate) stats: bool,
    /// Log connections, requests and retries on stderr
    #[arg(short, long)]
    pub(crate) verbose: bool,
    /// No notes and no progress
    #[arg(short, long)]
    pub(crate) quiet: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Index")]
pub(crate) struct IndexFlags {
    #[command(flatten)]
    pub(crate) folder: IndexFolderFlags,
    /// Use no index; the answer is the same
    #[arg(long, hide_short_help = true)]
    pub(crate) no_index: bool,
}

#[derive(Args)]
pub(crate) struct IndexFolderFlags {
    /// The folder of indexes [env: KSEEK_INDEX_DIR] [default: ~/.cache/kseek/index]
    #[arg(long, value_name = "DIR", hide_short_help = true)]
    pub(crate) index_dir: Option<PathBuf>,
}

#[derive(Args)]
#[command(next_help_heading = "Limits and tuning")]
pub(crate) struct TuningFlags {
    /// Give up, as incomplete, after reading this much: 500MB, 2GiB
    #[arg(long, value_name = "SIZE", value_parser = values::size::<u64>, hide_short_help = true)]
    pub(crate) max_bytes: Option<u64>,
    /// The largest batch to decompress [default: 256MiB]
    #[arg(long, value_name = "SIZE", value_parser = values::size::<usize>, hide_short_help = true)]
    pub(crate) max_batch_size: Option<usize>,
    /// The most bytes to fetch from a partition in one read
    #[arg(long, value_name = "SIZE", value_parser = values::size::<usize>, hide_short_help = true)]
    pub(crate) fetch_size: Option<usize>,
    /// The memory limit. Above it, a table or counts use a temporary file, and a tail fails
    /// [default: 256MiB; tail: 1GiB]
    #[arg(long, value_name = "SIZE", value_parser = values::size::<usize>, hide_short_help = true)]
    pub(crate) memory: Option<usize>,
    /// Threads that decompress and filter; 0 does that on the main thread
    #[arg(long, value_name = "N", hide_short_help = true)]
    pub(crate) threads: Option<usize>,
}
