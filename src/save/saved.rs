//! What one run has saved.

use std::sync::Arc;

use crate::summary::Summary;

/// What [saving](crate::blocking::Topic::save) a topic has added to its copy.
#[derive(Clone, Debug)]
pub struct Saved {
    pub(super) topic: Arc<str>,
    pub(super) added_records: u64,
    pub(super) added_bytes: u64,
    pub(super) bytes: u64,
    pub(super) schemas: usize,
    pub(super) summary: Summary,
}

impl Saved {
    /// The topic's name.
    pub fn topic(&self) -> &str {
        &self.topic
    }

    /// How many records were added. Markers and aborted records are saved, but not counted.
    pub fn added_records(&self) -> u64 {
        self.added_records
    }

    /// How many bytes of batches were added.
    pub fn added_bytes(&self) -> u64 {
        self.added_bytes
    }

    /// The size in bytes of all the copy's segments.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// How many schemas the copy has for its records. It is 0 if no registry was given.
    pub fn schemas(&self) -> usize {
        self.schemas
    }

    /// The offsets that were read, and any doubts about them.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }
}
