//! From the flags that the searching commands share to a query.
//!
//! All but a group's position and what a [`Probe`] learns is resolved before the source is opened, so that
//! a mistake costs no connection.

pub(crate) mod decoding;
mod filters;
mod grep;
pub(crate) mod groups;
pub(crate) mod index;
pub(crate) mod keys;
pub(crate) mod operator;
pub(crate) mod order;
mod pattern;
pub(crate) mod probe;
pub(crate) mod range;
pub(crate) mod recipe;
#[cfg_attr(not(feature = "schemas"), path = "no_schemas.rs")]
mod schemas;

use std::sync::Arc;

use kseek::decode::{Field, Side};
use kseek::index::Index;
use kseek::{Filter, Isolation, Partitioner, Query};

use self::decoding::{Decoding, Given};
pub(crate) use self::grep::grep;
use self::operator::Suspect;
use self::probe::Probe;
use self::range::Range;
use crate::failure::{Failure, Result};
use crate::flags::time::{Clock, Lateness};
use crate::flags::{Hash, SearchFlags, SourceFlags, TuningFlags};
use crate::source::config::Config;
use crate::text::Calendar;

pub(crate) struct Search<'a> {
    pub(crate) flags: &'a SearchFlags,
    pub(crate) config: Config,
    pub(crate) decoding: Decoding,
    pub(crate) isolation: Isolation,
    pub(crate) suspects: Vec<Arc<Suspect>>,
    range: Range<'a>,
    since: Option<i64>,
    until: Option<i64>,
    key: Option<Vec<u8>>,
    filters: Vec<Filter>,
    index: Option<Index>,
}

impl<'a> Search<'a> {
    pub(crate) fn resolve(topics: &str, flags: &'a SearchFlags) -> Result<Self> {
        Self::resolve_with(topics, flags, &[])
    }

    /// For a command that reads fields of its own.
    pub(crate) fn resolve_with(
        topics: &str,
        flags: &'a SearchFlags,
        own: &[Field],
    ) -> Result<Self> {
        Self::resolve_at(topics, flags, &flags.source, own)
    }

    /// For a command that reads more than one source.
    pub(crate) fn resolve_at(
        topics: &str,
        flags: &'a SearchFlags,
        source: &SourceFlags,
        own: &[Field],
    ) -> Result<Self> {
        let clock = Clock::new(flags.report.utc);
        let since = flags.time.since.map(|when| clock.resolve(when)).transpose()?;
        let until = flags.time.until.map(|when| clock.resolve(when)).transpose()?;
        if until.is_some() && since > until {
            return Err(Failure::new("--since is later than --until")
                .hint("write the earlier time first, as in --since 2h --until 1h"));
        }
        let range = Range::resolve(&flags.range)?;
        let config = Config::load(source)?;
        let isolation = match flags.output.show_transactions {
            true => Isolation::ReadUncommitted,
            false => config.isolation(flags.time.isolation_level)?,
        };
        let mut fields = own.iter().chain(flags.output.fields.iter().map(|it| &it.field));
        let needs_window = fields.any(|it| matches!(it, Field::WindowStart | Field::WindowEnd));
        if needs_window && flags.decoding.key_window.is_none() {
            return Err(Failure::new("keys are not read as having a window")
                .hint("add --key-window time, session or changelog"));
        }
        let given = Given::new(&flags.decoding, &config, flags.tuning.memory);
        let mut sampled = range.apply(Query::backward()).isolation(isolation);
        sampled = since.into_iter().fold(sampled, Query::since);
        sampled = until.into_iter().fold(sampled, Query::until);
        sampled = flags.tuning.max_batch_size.into_iter().fold(sampled, Query::max_batch_size);
        let probe = Probe { config: &config, topics, range: sampled };
        let given = Given { probe: Some(&probe), ..given };
        let mut decoding = Decoding::resolve(given)?.for_output(flags);
        if flags.time.partitioner.is_some() && flags.decoding.charset.is_none() {
            decoding = decoding.with_stored_keys();
        }
        if flags.time.partitioner.is_some() && decoding.decoder(Side::Key).matches_decoded() {
            return Err(Failure::new(
                "--partitioner hashes bytes, and such a key has no one spelling",
            )
            .hint("leave it out; `kseek index` makes look-ups cheap"));
        }
        let key = flags.filters.key.as_ref().map(|typed| {
            let mut name = Vec::new();
            decoding.name_key(typed.as_encoded_bytes(), &mut name).map(|()| name)
        });
        let (mut key, mut suspects) = (key.transpose()?, Vec::new());
        let filters = filters::resolve(&flags.filters, &decoding, &mut suspects)?;
        // A suspect is borne out by records that do not match, which an index would keep from it.
        let index = index::to_search(&flags.index).filter(|_| suspects.is_empty());
        if let Some(name) = key.take_if(|_| decoding.key.may_have_schema()) {
            key = Some(probe.first_key_name(decoding.decoder(Side::Key), name, index.as_ref())?);
        }
        Ok(Self {
            flags,
            config,
            decoding,
            isolation,
            suspects,
            range,
            since,
            until,
            key,
            filters,
            index,
        })
    }

    /// A look-up of the keys with these names, newest first.
    pub(crate) fn look_up<'k>(&self, names: impl Iterator<Item = &'k [u8]>) -> Query {
        let query = self.narrow(Query::backward()).keys(names);
        self.partitioner().into_iter().fold(query, Query::partitioner)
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
        self.placed(self.limit(self.narrow(direction), limit))
    }

    /// A scan that goes on with new records.
    pub(crate) fn follow(&self, limit: Option<u64>) -> Result<Query> {
        self.placed(self.limit(self.narrow(Query::forward()), limit).follow())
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

    /// Keeps a query to the partition that `--partitioner` gives `--key`.
    fn placed(&self, query: Query) -> Result<Query> {
        match (self.partitioner(), &self.key) {
            (None, _) => Ok(query),
            (Some(partitioner), Some(key)) => Ok(query.key(key).partitioner(partitioner)),
            (Some(_), None) => {
                Err(Failure::new("--partitioner needs a key to hash").hint("add --key KEY"))
            }
        }
    }

    /// Adds the range, the filters and the tuning to a query that has only a direction.
    fn narrow(&self, query: Query) -> Query {
        let time = &self.flags.time;
        let mut query =
            self.index.iter().fold(self.unfiltered(self.range.apply(query)), Query::index);
        if time.no_time_lookup {
            query = query.no_time_lookup();
        }
        query = self.since.into_iter().fold(query, Query::since);
        query = self.until.into_iter().fold(query, Query::until);
        query = match time.lateness {
            Some(Lateness::Any) => query.any_lateness(),
            Some(Lateness::AtMost(lateness)) => query.lateness(lateness),
            None => query,
        };
        let keys = self.decoding.decoder(Side::Key);
        query = self
            .key
            .iter()
            .map(|name| keys.key_is(name))
            .fold(query.decode_keys(keys), Query::filter);
        self.filters.iter().cloned().fold(query, Query::filter)
    }

    fn limit(&self, query: Query, limit: Option<u64>) -> Query {
        let apply =
            if self.flags.per_partition { Query::limit_per_partition } else { Query::limit };
        limit.into_iter().fold(query, apply)
    }

    fn partitioner(&self) -> Option<Partitioner> {
        self.flags.time.partitioner.map(Partitioner::from)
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
