//! Keeps the schemas that the records of one topic name, while the topic is saved.

use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use super::cache::FetchCache;
use super::document::{Api, ResolvedSchema};
use super::saved::SavedSchemas;
use crate::decode::error::{Error, ErrorKind, Result};
use crate::decode::field::Side;
use crate::decode::schema::framing::SchemaId;
use crate::mutex::lock;

pub(in crate::decode) struct SchemaRecorder {
    topic: String,
    /// The ids that have been dealt with. Looking one up here takes no lock.
    seen: FetchCache<(Side, Api, SchemaId), ()>,
    schemas: Mutex<SavedSchemas>,
    has_changed: AtomicBool,
}

impl SchemaRecorder {
    pub(in crate::decode) fn new(topic: &str) -> Self {
        Self {
            topic: topic.into(),
            seen: FetchCache::new(),
            schemas: Mutex::default(),
            has_changed: AtomicBool::new(false),
        }
    }

    pub(in crate::decode) fn load(&self, path: &Path) -> Result<()> {
        lock(&self.schemas).load(path).map_err(|reason| Error::new(ErrorKind::Config, reason))
    }

    /// The contents of the topic's file, if a schema has been added since the last call.
    pub(in crate::decode) fn take_changed(&self) -> Option<String> {
        let has_changed = self.has_changed.swap(false, Ordering::AcqRel);
        has_changed.then(|| lock(&self.schemas).to_text(&self.topic))
    }

    pub(in crate::decode) fn count(&self) -> usize {
        lock(&self.schemas).count()
    }

    /// Adds a schema, unless it is there. `resolve` fetches it, given the topic. An id that the
    /// registry does not know is skipped, since its records do not decode with the registry either.
    #[inline]
    pub(super) fn add(
        &self,
        side: Side,
        api: Api,
        id: SchemaId,
        resolve: impl FnOnce(&str) -> Result<ResolvedSchema>,
    ) -> Result<()> {
        let fetch = || {
            if lock(&self.schemas).get(&self.topic, side, api, id).is_some() {
                return Ok(());
            }
            match resolve(&self.topic) {
                Ok(schema) => lock(&self.schemas).insert(&self.topic, (side, api, id), schema),
                Err(error) if error.is_undecodable() => return Ok(()),
                Err(error) => return Err(error),
            }
            self.has_changed.store(true, Ordering::Release);
            Ok(())
        };
        self.seen.get("", (side, api, id), fetch).copied()
    }
}
