//! Lets the indexes of several topics share decoders.
//!
//! Each decoder has its own memory limit, and may have its own connection to a schema registry. One
//! scan builds the indexes of many topics, and must not have one of each for every topic.
//!
//! A decoder keeps the schemas that it has fetched. A registry that is reset can give an id to
//! another schema, so a follower starts a new *generation* of such decoders when a topic appears.

use std::collections::BTreeMap;
use std::sync::Mutex;

use crate::decode::{Decoder, Side};
use crate::index::Indexer;
use crate::mutex::lock;
use crate::search::decoding::StoredOptions;

#[derive(Debug, Default)]
pub(super) struct SharedDecoders(Mutex<State>);

#[derive(Debug, Default)]
struct State {
    by_index_name: BTreeMap<String, DecodersOfName>,
    generation: u64,
}

/// The decoders that have been planned for the indexes of one name.
#[derive(Debug)]
struct DecodersOfName {
    /// This only holds the memory limit, which all generations share.
    memory: Decoder,
    planned: BTreeMap<DecoderKey, Decoder>,
}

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
        let by_index_name = &mut lock(&self.0).by_index_name;
        let DecodersOfName { memory, planned } =
            by_index_name.entry(indexer.name().into()).or_insert_with(|| DecodersOfName {
                memory: Decoder::auto(decoder.side()).sharing_memory_with(decoder),
                planned: BTreeMap::new(),
            });
        let own = decoder.clone().sharing_memory_with(memory);
        let key = DecoderKey {
            is_for_keys: decoder.side() == Side::Key,
            index_settings: indexer.settings().into(),
            lacks_schema_ids: decoder.lacks_schema_ids(),
        };
        planned.entry(key).or_insert(own).clone()
    }

    /// Starts a generation: later plans share no fetched schema with earlier ones.
    pub(super) fn renew(&self) {
        let State { by_index_name, generation } = &mut *lock(&self.0);
        *generation += 1;
        for of_name in by_index_name.values_mut() {
            of_name.planned.retain(|key, _| !uses_registry(&key.index_settings));
        }
    }

    /// How often the decoders have been [renewed](Self::renew).
    pub(super) fn generation(&self) -> u64 {
        lock(&self.0).generation
    }
}

/// Whether the decoders of an index with these settings may ask a registry.
pub(super) fn uses_registry(index_settings: &str) -> bool {
    StoredOptions::from_settings(index_settings).is_some_and(|it| it.registry().is_some())
}
