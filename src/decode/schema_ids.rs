//! Restricts a local schema, which comes from a file and not from a registry, to the records that
//! have certain schema ids. A record *names* the id that is in its first bytes or in a header, and
//! a *bare* record names none.
//!
//! Nothing in a schema file says which id it has in a registry, and a record that was written with
//! another version of the schema can decode to wrong values. So the ids are fixed before a scan,
//! and records that name other ids do not decode. Whether a record decodes then depends on that
//! record alone, as a filter's verdict must.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::decoder::{Decoder, DecoderKind};
use super::error::Result;
use super::schema::protobuf::ProtobufSchema;
use super::schema::{DecodeInput, FramedPayload, Framing, SchemaId, SchemaSource, SchemaWithIds};
use crate::blocking;
use crate::error::{Error, ErrorKind};
use crate::query::{Direction, Filter, Query};
use crate::record::RecordView;

/// How many records at each end of a range are searched for an id.
const SAMPLE_RECORDS: u64 = 200;

impl Decoder {
    /// Sets the ids that a local schema is for. A record that names another id does not decode,
    /// since another version of a schema can give wrong values. Other decoders ignore this.
    #[must_use]
    pub fn schema_ids(self, ids: impl IntoIterator<Item = SchemaId>) -> Self {
        let mut ids = Vec::from_iter(ids);
        ids.sort_by_cached_key(SchemaId::to_string);
        ids.dedup();
        self.with_ids(Some(ids))
    }

    /// Declares that a local schema is for records of every id. That is also assumed until its
    /// [ids](Self::schema_ids) are given or [sampled](Self::sample_schema_id).
    #[must_use]
    pub fn any_schema_id(self) -> Self {
        self.with_ids(None)
    }

    /// Whether the decoder has a local schema whose [ids](Self::schema_ids) have not been set, and
    /// a [framing](Self::framing) that allows records to have an id.
    pub fn lacks_schema_ids(&self) -> bool {
        matches!(&self.kind, DecoderKind::Schema(source) if source.is_local())
            && !matches!(self.framing, Some(Framing::Bare | Framing::Delimited))
    }

    /// If the decoder [lacks ids](Self::lacks_schema_ids), sets its id to that of the first sampled
    /// record in `range` that names an id and fits the schema. For Protobuf it sets one id for each
    /// message type.
    ///
    /// The sample is up to 200 records from the newest end of the range and then, if those give no
    /// id, up to 200 from the oldest. If the range has an [`until`](Query::until), only the oldest
    /// end is read. If records fit the schema but none of them names an id, every record that does
    /// name an id will be refused. If no record fits, the decoder is returned unchanged.
    ///
    /// # Errors
    ///
    /// As for a scan, except that a corrupt batch only ends the sample.
    pub fn sample_schema_id(
        self,
        source: &blocking::Source,
        topics: &[blocking::Topic],
        range: Query,
    ) -> Result<Self, Error> {
        if !self.lacks_schema_ids() {
            return Ok(self);
        }
        // A backward scan would first have to read all the records after `until`.
        let directions = match range.until {
            Some(_) => &[Direction::Forward][..],
            None => &[Direction::Backward, Direction::Forward],
        };
        let side = self.side();
        let is_not_null = Filter::custom(move |record| side.of(record).is_some());
        let mut query = range.filter(is_not_null).limit(SAMPLE_RECORDS).lenient();
        let mut has_bare = false;
        let mut id_by_message_type = BTreeMap::new();
        let mut scratch = Vec::new();
        for &direction in directions {
            query.direction = direction;
            for record in source.scan(topics, query.clone()) {
                let record = match record {
                    Err(error) if error.kind() == ErrorKind::Corrupt => break,
                    record => record?,
                };
                let decoded = self.decode(&record.view(), &mut scratch).ok().flatten();
                let Some(decoded) = decoded.filter(|it| it.error().is_none()) else { continue };
                let Some(id) = decoded.schema_id() else {
                    has_bare = true;
                    continue;
                };
                match self.message_of(&record.view()) {
                    Some(message) => _ = id_by_message_type.entry(message).or_insert(id),
                    // Only Protobuf can need more than one id.
                    None => return Ok(self.schema_ids([id])),
                }
            }
            if !id_by_message_type.is_empty() {
                return Ok(self.schema_ids(id_by_message_type.into_values()));
            }
        }
        Ok(if has_bare { self.schema_ids([]) } else { self })
    }

    /// The Protobuf message type that a record names, or `None` if the schema is not Protobuf. A
    /// file is often registered once for each of its messages, and so has several ids.
    fn message_of(&self, record: &RecordView<'_>) -> Option<String> {
        if let DecoderKind::Schema(SchemaSource::Protobuf(_)) = self.kind {
            let side = self.side();
            let framing = self.framing;
            let stored = side.of(record)?;
            let message = self.with_memory_limit(|tracker| {
                let content = self.content(record, stored, tracker)?;
                let input = DecodeInput { record, side, framing, stored: &content.bytes, tracker };
                Ok(ProtobufSchema::message_named_by(&FramedPayload::of(input)?))
            });
            return message.ok();
        }
        None
    }

    /// Restricts a local schema to these ids. `None` accepts every id.
    fn with_ids(mut self, ids: Option<Vec<SchemaId>>) -> Self {
        let source = match &self.kind {
            DecoderKind::Schema(SchemaSource::WithIds(known)) => known.source.clone(),
            DecoderKind::Schema(source) if source.is_local() => source.clone(),
            _ => return self,
        };
        let known = SchemaWithIds::new(source, ids);
        self.kind = DecoderKind::Schema(SchemaSource::WithIds(Arc::new(known)));
        self
    }
}
