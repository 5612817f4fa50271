//! From the flags that the searching commands share to a query.
//!
//! The library's `Request` has the decoders and the filters. This adds the range and the limits.

pub(crate) mod groups;
pub(crate) mod range;

use kseek::decode::{Field, Side};
use kseek::search::{
    Decoding, DecodingOptions, Grep, IndexFolder, Request, RequestBuilder, Settings,
};
use kseek::{Isolation, Partitioner, Query};

use self::range::Range;
use crate::failure::{Failure, Result};
use crate::flags::time::{Clock, Lateness};
use crate::flags::{FilterFlags, Hash, SearchFlags, SourceFlags, TuningFlags};
use crate::source;
use crate::text::Calendar;

pub(crate) struct Search<'a> {
    pub(crate) flags: &'a SearchFlags,
    pub(crate) settings: Settings,
    pub(crate) request: Request,
    isolation: Isolation,
    range: Range<'a>,
    since: Option<i64>,
    until: Option<i64>,
}

impl<'a> Search<'a> {
    pub(crate) fn resolve(topics: &str, flags: &'a SearchFlags) -> Result<Self> {
        Self::resolve_with(topics, flags, &[], None)
    }

    /// For a command that reads fields of its own, or has a pattern.
    pub(crate) fn resolve_with(
        topics: &str,
        flags: &'a SearchFlags,
        own: &[Field],
        grep: Option<Grep>,
    ) -> Result<Self> {
        Self::resolve_at(topics, flags, &flags.source, flags.decoding_options(), own, grep)
    }

    /// For a command that reads more than one source.
    pub(crate) fn resolve_at(
        topics: &str,
        flags: &'a SearchFlags,
        source: &SourceFlags,
        options: DecodingOptions,
        own: &[Field],
        grep: Option<Grep>,
    ) -> Result<Self> {
        let clock = Clock::new(flags.report.utc);
        let since = flags.time.since.map(|when| clock.resolve(when)).transpose()?;
        let until = flags.time.until.map(|when| clock.resolve(when)).transpose()?;
        if until.is_some() && since > until {
            return Err(Failure::new("--since is later than --until")
                .hint("write the earlier time first, as in --since 2h --until 1h"));
        }
        let range = Range::resolve(&flags.range)?;
        let settings = source::settings(source)?;
        let isolation = match flags.output.show_transactions {
            true => Isolation::ReadUncommitted,
            false => source::isolation(flags.time.isolation_level, &settings)?,
        };
        let mut fields = own.iter().chain(flags.output.fields.iter().map(|it| &it.field));
        let needs_window = fields.any(|it| matches!(it, Field::WindowStart | Field::WindowEnd));
        if needs_window && flags.decoding.key_window.is_none() {
            return Err(Failure::new("keys are not read as having a window")
                .hint("add --key-window time, session or changelog"));
        }
        let mut sampled = sample_query(&flags.tuning).isolation(isolation);
        sampled = within_times(range.apply(sampled), since, until);

        let mut builder =
            Request::builder(&settings, topics).decoding(options).sample_range(sampled);
        builder = add_filters(builder, &flags.filters);
        if let Some(grep) = grep {
            builder = builder.grep(grep);
        }
        if let Some(hash) = flags.time.partitioner {
            builder = builder.partitioner(hash.into());
        }
        if !flags.index.no_index
            && let Some(index) = IndexFolder::new(flags.index.folder.index_dir.clone()).for_search()
        {
            builder = builder.index(index);
        }
        let request = builder.build()?;
        Ok(Self { flags, settings, request, isolation, range, since, until })
    }

    pub(crate) fn decoding(&self) -> &Decoding {
        self.request.decoding()
    }

    /// What a sample of the whole topic starts from.
    pub(crate) fn sample_query(&self) -> Query {
        sample_query(&self.flags.tuning).isolation(self.isolation)
    }

    /// A scan in a query's direction, with `-n` applied.
    pub(crate) fn scan(&self, direction: Query, limit: Option<u64>) -> Result<Query> {
        if self.flags.per_partition && limit.is_none() {
            return Err(match self.flags.output.count {
                true => Failure::new("--count gives one total, not one for each partition")
                    .hint("use --count-by partition"),
                false => Failure::new("--per-partition needs a limit").hint("add -n N"),
            });
        }
        Ok(self.request.scan(self.limit(self.narrow(direction), limit))?)
    }

    /// A scan that goes on with new records.
    pub(crate) fn follow(&self, limit: Option<u64>) -> Result<Query> {
        Ok(self.request.scan(self.limit(self.narrow(Query::forward()), limit).follow())?)
    }

    /// Adds only the isolation level, the strictness and the tuning, as a match's neighbours need.
    pub(crate) fn unfiltered(&self, query: Query) -> Query {
        let query = tune(query, &self.flags.tuning).isolation(self.isolation);
        let query = match &self.flags.time {
            time if time.strict => query.strict(),
            time if time.lenient => query.lenient(),
            _ => query,
        };
        if self.flags.output.show_transactions { query.show_transactions() } else { query }
    }

    /// Adds the range and the tuning to a query that has only a direction.
    pub(crate) fn narrow(&self, query: Query) -> Query {
        let time = &self.flags.time;
        let mut query =
            within_times(self.unfiltered(self.range.apply(query)), self.since, self.until);
        if time.no_time_lookup {
            query = query.no_time_lookup();
        }
        match time.lateness {
            Some(Lateness::Any) => query.any_lateness(),
            Some(Lateness::AtMost(lateness)) => query.lateness(lateness),
            None => query,
        }
    }

    fn limit(&self, query: Query, limit: Option<u64>) -> Query {
        match limit {
            Some(limit) if self.flags.per_partition => query.limit_per_partition(limit),
            Some(limit) => query.limit(limit),
            None => query,
        }
    }

    /// What the progress line says of how to finish sooner.
    pub(crate) fn shortcut(&self) -> Option<&'static str> {
        let reads_on = self.until.is_some() && self.flags.time.lateness.is_none();
        reads_on.then_some("--lateness 10s skips what is past --until")
    }

    /// The bounds as they were understood, to follow "not found": a wrong time zone shows here.
    pub(crate) fn describe_range(&self) -> String {
        let mut text = Vec::from(if self.range.is_bounded() { " at those offsets" } else { "" });
        for (word, time_ms) in [(" since ", self.since), (" until ", self.until)] {
            if let Some(time_ms) = time_ms {
                text.extend(word.as_bytes());
                Calendar::new(!self.flags.report.utc).write(&mut text, time_ms);
            }
        }
        String::from_utf8_lossy(&text).into()
    }
}

fn add_filters<'a>(mut builder: RequestBuilder<'a>, flags: &FilterFlags) -> RequestBuilder<'a> {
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
            builder = builder.field_equals(side, &test.pointer, &test.expected);
        }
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

fn within_times(mut query: Query, since: Option<i64>, until: Option<i64>) -> Query {
    if let Some(time) = since {
        query = query.since(time);
    }
    if let Some(time) = until {
        query = query.until(time);
    }
    query
}

/// A sample has its own limits, so of the tuning it takes only the largest batch.
pub(crate) fn sample_query(flags: &TuningFlags) -> Query {
    match flags.max_batch_size {
        Some(bytes) => Query::backward().max_batch_size(bytes),
        None => Query::backward(),
    }
}

pub(crate) fn tune(mut query: Query, flags: &TuningFlags) -> Query {
    query = flags.max_bytes.into_iter().fold(query, Query::max_bytes);
    query = flags.max_batch_size.into_iter().fold(query, Query::max_batch_size);
    query = flags.fetch_size.into_iter().fold(query, Query::fetch_size);
    query = flags.memory.into_iter().fold(query, Query::memory);
    flags.threads.into_iter().fold(query, Query::threads)
}

impl From<Hash> for Partitioner {
    fn from(hash: Hash) -> Self {
        match hash {
            Hash::Murmur2 => Self::Murmur2,
            Hash::Crc32 => Self::Crc32,
            Hash::Fnv1a => Self::Fnv1a,
        }
    }
}
