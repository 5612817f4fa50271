//! The schema ids that a local schema stands for.
//!
//! Nothing in a schema file says which id it has, and a record of another version can decode by it to
//! wrong values. So the ids are fixed before a scan, and other records do not decode. That depends on
//! the record alone, as a filter's verdict must.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::decoder::{Decoder, Reading};
use super::error::Result;
use super::schema::protobuf::ProtobufSchema;
use super::schema::{Frame, Framing, SchemaId, Source, Subject, WithIds};
use crate::blocking;
use crate::error::{Error, ErrorKind};
use crate::query::{Direction, Filter, Query};
use crate::record::RecordView;

/// How many records at each end of a range are searched for an id.
const SAMPLE_RECORDS: u64 = 200;

impl Decoder {
    /// Says which ids a local schema is for. A record that names another does not decode, since
    /// another version can give wrong values. Other decoders ignore this.
    #[must_use]
    pub fn schema_ids(self, ids: impl IntoIterator<Item = SchemaId>) -> Self {
        let mut ids = Vec::from_iter(ids);
        ids.sort_by_cached_key(SchemaId::to_string);
        ids.dedup();
        self.with_ids(Some(ids))
    }

    /// Says that a local schema is for records of every id, which it is also taken to be until its
    /// [ids](Self::schema_ids) are given or [sampled](Self::sample_schema_id).
    #[must_use]
    pub fn any_schema_id(self) -> Self {
        self.with_ids(None)
    }

    /// Whether it has a local schema, of whose [ids](Self::schema_ids) nothing has been said.
    pub fn lacks_schema_ids(&self) -> bool {
        matches!(&self.reading, Reading::Schema(source) if source.is_local())
            && !matches!(self.framing, Some(Framing::Bare | Framing::Delimited))
    }

    /// If it [lacks ids](Self::lacks_schema_ids), takes its schema to be for one: that of the newest
    /// record in `range` that names an id and fits the schema. In Protobuf it takes one for each message.
    ///
    /// It reads up to 200 records from the newest end and then from the oldest, or only from the
    /// oldest if the range has an [`until`](Query::until). If those that fit are all bare, the schema
    /// is for no id.
    ///
    /// # Errors
    ///
    /// As a scan. A corrupt batch only ends the sample.
    pub fn sample_schema_id(
        self,
        source: &blocking::Source,
        topics: &[blocking::Topic],
        range: Query,
    ) -> Result<Self, Error> {
        if !self.lacks_schema_ids() {
            return Ok(self);
        }
        // Going backward, a scan first reads all that is past `until`.
        let directions = match range.until {
            Some(_) => &[Direction::Forward][..],
            None => &[Direction::Backward, Direction::Forward],
        };
        let side = self.side();
        let is_not_null = Filter::custom(move |record| side.of(record).is_some());
        let mut query = range.filter(is_not_null).limit(SAMPLE_RECORDS).lenient();
        let mut has_bare = false;
        let mut by_message = BTreeMap::new();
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
                    Some(message) => _ = by_message.entry(message).or_insert(id),
                    None => return Ok(self.schema_ids([id])),
                }
            }
            if !by_message.is_empty() {
                return Ok(self.schema_ids(by_message.into_values()));
            }
        }
        Ok(if has_bare { self.schema_ids([]) } else { self })
    }

    /// Which Protobuf message a record says it is. A file is often registered once for each.
    fn message_of(&self, record: &RecordView<'_>) -> Option<String> {
        if let Reading::Schema(Source::Protobuf(_)) = self.reading {
            let (side, framing) = (self.side(), self.framing);
            let stored = side.of(record)?;
            let message = self.metered(|meter| {
                let content = self.content(record, stored, meter)?;
                let subject = Subject { record, side, framing, stored: &content.bytes, meter };
                Ok(ProtobufSchema::message_named_by(&Frame::of(subject)?))
            });
            return message.ok();
        }
        None
    }

    fn with_ids(mut self, ids: Option<Vec<SchemaId>>) -> Self {
        let source = match &self.reading {
            Reading::Schema(Source::WithIds(known)) => known.source.clone(),
            Reading::Schema(source) if source.is_local() => source.clone(),
            _ => return self,
        };
        let known = WithIds::new(source, ids);
        self.reading = Reading::Schema(Source::WithIds(Arc::new(known)));
        self
    }
}
