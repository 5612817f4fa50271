//! Learning from a topic which schema id a schema file is for, where no flag says.

use kseek::Query;
use kseek::decode::Decoder;

use crate::failure::Result;
use crate::source::Source;
use crate::source::config::Config;

/// The records to learn it from.
pub(crate) struct IdSample<'a> {
    pub(crate) config: &'a Config,
    pub(crate) topics: &'a str,
    pub(crate) range: Query,
}

impl IdSample<'_> {
    /// Opens the source only for a decoder that needs it.
    pub(super) fn complete(&self, decoder: Decoder) -> Result<Decoder> {
        if !decoder.lacks_schema_ids() {
            return Ok(decoder);
        }
        let source = Source::open(self.config)?;
        let topics = source.topics(self.topics)?;
        Ok(decoder.sample_schema_id(&source, &topics, self.range.clone())?)
    }
}
