//! Reads the few records that are needed before a search's decoders and filters can be made.
//!
//! A key's name is the form in which a query compares it: the stored bytes, or a canonical form if
//! keys are compared decoded.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::error::Result;
use super::settings::Settings;
use super::topic_source::TopicSource;
use crate::decode::Decoder;
use crate::limits::MEMORY_BYTES;
use crate::query::{Direction, Query};
use crate::summary::Strictness;

/// Reads records of a search's topics, newest first. It opens the source only when it has to.
pub(crate) struct Probe<'a> {
    settings: &'a Settings,
    source: Option<&'a TopicSource>,
    topics: &'a str,
    query: Query,
    has_sampled_schema_id: AtomicBool,
    has_missed_schema_id: AtomicBool,
}

impl<'a> Probe<'a> {
    /// Of `search`, only the range, the isolation level, the index and the largest batch size
    /// apply.
    pub(crate) fn new(
        settings: &'a Settings,
        source: Option<&'a TopicSource>,
        topics: &'a str,
        search: &Query,
    ) -> Self {
        let mut query = search.clone().any_lateness().isolation(search.isolation);
        query.direction = Direction::Backward;
        query.strictness = Strictness::Usual;
        query.looks_up_times = true;
        query.limit = None;
        query.limit_per_partition = None;
        query.max_bytes = None;
        query.fetch_size = None;
        query.memory = MEMORY_BYTES;
        query.threads = None;
        Self {
            settings,
            source,
            topics,
            query,
            has_sampled_schema_id: false.into(),
            has_missed_schema_id: false.into(),
        }
    }

    /// If a decoder has a schema file but does not know which schema id the file is for, gives it
    /// the id of the newest record that fits the file.
    pub(crate) fn with_schema_id(&self, decoder: Decoder) -> Result<Decoder> {
        if !decoder.lacks_schema_ids() {
            return Ok(decoder);
        }
        let source = self.settings.open_unless(self.source)?;
        let topics = source.topics(self.topics)?;
        let decoder = decoder.sample_schema_id(&source, &topics, self.query.clone())?;
        self.has_sampled_schema_id.store(true, Relaxed);
        self.has_missed_schema_id.fetch_or(decoder.lacks_schema_ids(), Relaxed);
        Ok(decoder)
    }

    /// Whether [`with_schema_id`](Self::with_schema_id) has searched for an id.
    pub(crate) fn has_sampled_schema_id(&self) -> bool {
        self.has_sampled_schema_id.load(Relaxed)
    }

    /// Whether [`with_schema_id`](Self::with_schema_id) has found no record that fits a file.
    pub(crate) fn has_missed_schema_id(&self) -> bool {
        self.has_missed_schema_id.load(Relaxed)
    }

    /// Adds to the names that the user gave for a key those that find it under every version of
    /// its schema. This may read the latest record of each name. The given names stay, since a text
    /// key such as `1.0` has no other.
    pub(crate) fn add_first_names(&self, keys: &Decoder, names: &mut Vec<Vec<u8>>) -> Result<()> {
        for name in names.clone() {
            if !keys.may_have_other_first_name(&name)? {
                continue;
            }
            let source = self.settings.open_unless(self.source)?;
            let query = self.query.clone().decode_keys(keys).key(name).limit(1).lenient();
            if let Some(record) = source.scan(&source.topics(self.topics)?, query).next()
                && let Some(first_name) = keys.first_key_name(&record?.view())?
                && !names.contains(&first_name)
            {
                names.push(first_name);
            }
        }
        Ok(())
    }
}
