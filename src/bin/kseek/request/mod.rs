//! Turns the flags that the searching commands share into the library's `SearchBuilder`.

pub(crate) mod range;

use kseek::Query;
use kseek::decode::{Field, Side};
use kseek::search::input::OffsetRange;
use kseek::search::{DecodingOptions, Search, SearchBuilder, Settings};

use crate::failure::{Failure, Result};
use crate::flags::time::{self, Lateness};
use crate::flags::{FilterFlags, SearchFlags, SourceFlags, TuningFlags};
use crate::source;
use crate::text::TimestampWriter;

/// A searching command's flags, with its times resolved and its settings loaded.
pub(crate) struct Request<'a> {
    /// The topic, list or glob as it was typed.
    pub(crate) topics: &'a str,
    pub(crate) flags: &'a SearchFlags,
    settings: Settings,
    options: DecodingOptions,
    range: OffsetRange,
    since_ms: Option<i64>,
    until_ms: Option<i64>,
}

impl<'a> Request<'a> {
    /// `counted` are the fields of `--count-by`.
    pub(crate) fn new(topics: &'a str, flags: &'a SearchFlags, counted: &[Field]) -> Result<Self> {
        Self::with_source(topics, flags, counted, &flags.source, flags.decoding_options())
    }

    /// Like [`new`](Self::new), for a command that reads more than one source.
    pub(crate) fn with_source(
        topics: &'a str,
        flags: &'a SearchFlags,
        counted: &[Field],
        source: &SourceFlags,
        options: DecodingOptions,
    ) -> Result<Self> {
        let resolver = time::resolver(flags.report.utc);
        let since_ms = flags.time.since.map(|time| resolver.resolve(time)).transpose()?;
        let until_ms = flags.time.until.map(|time| resolver.resolve(time)).transpose()?;
        if until_ms.is_some() && since_ms > until_ms {
            return Err(Failure::new("--since is later than --until")
                .hint("write the earlier time first, as in --since 2h --until 1h"));
        }
        let range = range::resolve(&flags.range)?;
        let settings = source::settings(source)?;
        let mut fields = counted.iter().chain(flags.output.fields.iter().map(|it| &it.field));
        let needs_window = fields.any(|it| matches!(it, Field::WindowStart | Field::WindowEnd));
        if needs_window && flags.decoding.key_window.is_none() {
            return Err(Failure::new(
                "window:start and window:end need to know the keys' kind of window",
            )
            .hint("add --key-window time, session or changelog"));
        }
        Ok(Self { topics, flags, settings, options, range, since_ms, until_ms })
    }

    /// Makes two requests keep to one `--max-rate` together.
    pub(crate) fn share_max_rate(&mut self, other: &mut Self) {
        self.settings.share_max_rate(&mut other.settings);
    }

    /// `direction` is `Query::forward()` or `Query::backward()`, and `limit` is the value of `-n`.
    pub(crate) fn builder(
        &self,
        direction: Query,
        limit: Option<u64>,
    ) -> Result<SearchBuilder<'_>> {
        let flags = self.flags;
        let mut builder = Search::builder(&self.settings, self.topics)
            .query(self.query(direction, limit)?)
            .range(&self.range)
            .decoding(self.options.clone());
        if let Some(level) = flags.time.isolation_level {
            builder = builder.isolation(level.into());
        }
        if let Some(name) = flags.time.partitioner {
            builder = builder.partitioner(name.into());
        }
        if flags.index.no_index {
            builder = builder.no_index();
        } else if let Some(path) = &flags.index.folder.index_dir {
            builder = builder.index_folder(path);
        }
        if let Some(bytes) = flags.tuning.memory {
            builder = builder.tail_memory(bytes);
        }
        Ok(add_filters(builder, &flags.filters))
    }

    fn query(&self, direction: Query, limit: Option<u64>) -> Result<Query> {
        let SearchFlags { time, output, tuning, per_partition, .. } = self.flags;
        let mut query = tune(direction, tuning);
        if let Some(time_ms) = self.since_ms {
            query = query.since(time_ms);
        }
        if let Some(time_ms) = self.until_ms {
            query = query.until(time_ms);
        }
        if let Some(Lateness::AtMost(lateness)) = time.lateness {
            query = query.lateness(lateness);
        }
        if time.no_time_lookup {
            query = query.no_time_lookup();
        }
        if time.strict {
            query = query.strict();
        } else if time.lenient {
            query = query.lenient();
        }
        if output.show_transactions {
            query = query.show_transactions();
        }
        match limit {
            Some(limit) if *per_partition => Ok(query.limit_per_partition(limit)),
            Some(limit) => Ok(query.limit(limit)),
            None if !per_partition => Ok(query),
            None if output.count => {
                Err(Failure::new("--count gives one total, not one for each partition")
                    .hint("use --count-by partition"))
            }
            None => Err(Failure::new("--per-partition needs a limit").hint("add -n N")),
        }
    }

    /// Advice for the progress line on how to finish sooner.
    pub(crate) fn progress_advice(&self) -> Option<&'static str> {
        let reads_past_until = self.until_ms.is_some() && self.flags.time.lateness.is_none();
        reads_past_until.then_some("--lateness 10s stops soon after --until")
    }

    /// The range as it was understood, to append to "not found". A wrong time zone shows here.
    pub(crate) fn describe_range(&self) -> String {
        let mut text = Vec::from(if self.range.is_bounded() { " at those offsets" } else { "" });
        for (word, time_ms) in [(" since ", self.since_ms), (" until ", self.until_ms)] {
            if let Some(time_ms) = time_ms {
                text.extend(word.as_bytes());
                TimestampWriter::new(!self.flags.report.utc).write(&mut text, time_ms);
            }
        }
        String::from_utf8_lossy(&text).into()
    }
}

fn add_filters<'a>(mut builder: SearchBuilder<'a>, flags: &FilterFlags) -> SearchBuilder<'a> {
    if let Some(key) = &flags.key {
        builder = builder.key(key.as_encoded_bytes());
    }
    if let Some(prefix) = &flags.key_prefix {
        builder = builder.key_prefix(prefix.as_encoded_bytes());
    }
    for test in &flags.header {
        builder = match test.split_once('=') {
            Some((name, value)) => builder.header(name, value),
            None => builder.has_header(test),
        };
    }
    for (side, tests) in [(Side::Key, &flags.key_where), (Side::Value, &flags.value_where)] {
        for test in tests {
            builder = builder.field_equals(side, test.pointer(), test.expected());
        }
    }
    for text in &flags.word {
        builder = builder.word(text);
    }
    for text in &flags.contains {
        builder = builder.contains(text.as_encoded_bytes());
    }
    for regex in &flags.regex {
        builder = builder.regex(regex);
    }
    for expression in &flags.filter {
        builder = builder.jq(expression);
    }
    if flags.undecodable { builder.undecodable() } else { builder }
}

/// Applies the flags under "Limits and tuning".
pub(crate) fn tune(mut query: Query, flags: &TuningFlags) -> Query {
    if let Some(bytes) = flags.max_bytes {
        query = query.max_bytes(bytes);
    }
    if let Some(bytes) = flags.max_batch_size {
        query = query.max_batch_size(bytes);
    }
    if let Some(bytes) = flags.fetch_size {
        query = query.fetch_size(bytes);
    }
    if let Some(bytes) = flags.memory {
        query = query.memory(bytes);
    }
    if let Some(threads) = flags.threads {
        query = query.threads(threads);
    }
    query
}
