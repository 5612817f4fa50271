//! Lets the indexes of several topics share decoders.
//!
//! Each decoder has its own memory limit, and may have its own connection to a schema registry. One
//! scan builds the indexes of many topics, and must not have one of each for every topic.

use std::collections::BTreeMap;
use std::sync::Mutex;

use crate::decode::{Decoder, Side};
use crate::index::Indexer;
use crate::mutex::lock;

/// The decoders that have been planned, by their index's name.
#[derive(Debug, Default)]
pub(super) struct SharedDecoders(Mutex<BTreeMap<String, BTreeMap<DecoderKey, Decoder>>>);

/// Two decoders for indexes of one name are interchangeable if they have the same key.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct DecoderKey {
    /// An index of words has a decoder for each side.
    is_for_keys: bool,
    index_settings: String,
    /// A schema file that accepts every schema id, because sampling its topic found no record, has
    /// the same settings as one that accepts no id.
    lacks_schema_ids: bool,
}

impl SharedDecoders {
    /// Returns the decoder to use in place of `decoder`, from which `indexer` was made. That is an
    /// earlier decoder if one is interchangeable. Other decoders for indexes of the same name share
    /// only their memory limit.
    pub(super) fn share(&self, decoder: &Decoder, indexer: &Indexer) -> Decoder {
        let mut by_name = lock(&self.0);
        let planned = by_name.entry(indexer.name().into()).or_default();
        let own = decoder.clone().sharing_memory_with(planned.values().next().unwrap_or(decoder));
        let key = DecoderKey {
            is_for_keys: decoder.side() == Side::Key,
            index_settings: indexer.settings().into(),
            lacks_schema_ids: decoder.lacks_schema_ids(),
        };
        planned.entry(key).or_insert(own).clone()
    }
}
