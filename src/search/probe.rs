//! What has to be learnt from a topic's records before a query can be made for it.

use super::settings::Settings;
use crate::decode::Decoder;
use crate::index::Index;
use crate::query::Query;

use crate::search::error::Result;

/// The records to learn from. Their source is opened only if something has to be learnt.
pub(crate) struct Probe<'a> {
    pub(crate) settings: &'a Settings,
    pub(crate) topics: &'a str,
    /// It goes backward.
    pub(crate) range: Query,
}

impl Probe<'_> {
    /// Tells a decoder which schema id its schema file is for, where the caller has not said.
    pub(crate) fn with_schema_id(&self, decoder: Decoder) -> Result<Decoder> {
        if !decoder.lacks_schema_ids() {
            return Ok(decoder);
        }
        let source = self.settings.open()?;
        let topics = source.topics(self.topics)?;
        Ok(decoder.sample_schema_id(&source, &topics, self.range.clone())?)
    }

    /// The name that finds a typed key under every version of its schema. Only JSON with parts or
    /// quotes can have been typed as just one version shows it.
    pub(crate) fn first_key_name(
        &self,
        keys: &Decoder,
        name: Vec<u8>,
        index: Option<&Index>,
    ) -> Result<Vec<u8>> {
        if !matches!(name[..], [b'{' | b'[' | b'"', ..]) {
            return Ok(name);
        }
        let source = self.settings.open()?;
        let mut query = self.range.clone().decode_keys(keys).key(&name).limit(1).lenient();
        if let Some(index) = index {
            query = query.index(index);
        }
        let Some(record) = source.scan(&source.topics(self.topics)?, query).next() else {
            return Ok(name);
        };
        Ok(keys.first_key_name(&record?.view())?.unwrap_or(name))
    }
}
