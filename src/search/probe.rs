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
use crate::decode::given_keys::GivenKeys;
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

    /// The keys with these names, and with the first names that find them under every version of
    /// their schema. This may read each name's latest record in each topic, as a look-up does.
    pub(crate) fn with_first_names(
        &self,
        decoder: &Decoder,
        names: &[Vec<u8>],
    ) -> Result<GivenKeys> {
        let mut keys = GivenKeys::new(decoder, names);
        for name in names {
            if !decoder.may_have_other_first_name(name)? {
                continue;
            }
            let source = self.settings.open_unless(self.source)?;
            let query = self.query.clone().decode_keys(decoder).key(name).lenient();
            for topic in source.topics(self.topics)? {
                if let Some(record) = source.scan(&[topic], query.clone().limit(1)).next() {
                    keys.learn(name, &record?.view())?;
                }
            }
        }
        Ok(keys)
    }
}
