//! Lets a comparison of two topics compare records by their decoded values, whatever schema ids or
//! compression they are stored with.

use std::sync::Arc;

use super::decoder::{Decoder, DecoderKind, with_scratch};
use super::decoders::Decoders;
use super::error::Result;
use super::field::Side;
use super::format::Form;
use super::json::canonical;
use super::visit::Style;
use crate::query::{CanonicalForm, Canonicalizer, KeyNames, Query};
use crate::record::RecordView;

/// The length of Confluent's prefix: a zero and a schema id of four bytes.
const ID_BYTES: usize = 5;

impl Query {
    /// Makes a [comparison](crate::Topic::diff) use this query's keys and values as these decoders
    /// read them. The other query of the comparison needs its own call.
    ///
    /// A key or value that decodes to JSON is compared whatever the order of its members and the
    /// notation of its numbers, and the header that names its schema is ignored. Any other is
    /// compared as it is shown. A record that needs a schema and does not decode is compared by its
    /// bytes. If those differ, the values may still be equal, so the answer is not certain.
    pub fn compare_decoded(mut self, decoders: &Decoders) -> Self {
        let [key, value] = [Side::Key, Side::Value].map(|side| {
            let decoder = decoders.side(side).clone();
            Box::new(move |record: &RecordView<'_>, out: &mut Vec<u8>| {
                Ok(decoder.write_canonical(record, out)?)
            })
        });
        self.meaning = Some(Arc::new(Canonicalizer { key, value }));
        self
    }
}

impl Decoder {
    /// Appends the canonical form of the record's key or value: bytes that two records share only
    /// if their decoded values are equal. Appends nothing for null. The result says whether those
    /// bytes came from decoding.
    #[inline]
    fn write_canonical(&self, record: &RecordView<'_>, out: &mut Vec<u8>) -> Result<CanonicalForm> {
        let Some(stored) = self.side().of(record) else { return Ok(CanonicalForm::Bytes) };
        if self.is_stored_text(record, stored) {
            out.extend_from_slice(stored);
            return Ok(CanonicalForm::Bytes);
        }
        self.with_memory_limit(|tracker| {
            with_scratch(|scratch| {
                let decoded =
                    self.decode_in_style(record, stored, Style::Compared, scratch, tracker)?;
                tracker.check()?;
                if decoded.error.is_some() {
                    out.extend_from_slice(stored);
                    return Ok(self.form_of_undecodable(record, stored));
                }
                let unwindowed = self.without_window(stored)?;
                if self.side() == Side::Key && decoded.form == Form::Json {
                    // Use the key's first name (see `key_names`), which is the same under every
                    // version of its schema. The Kafka Streams window, if any, follows it.
                    let mut names = KeyNames::default();
                    if self.add_names(record, &mut names).is_ok() {
                        out.extend(names.iter().next().unwrap_or_default());
                        out.extend_from_slice(&stored[unwindowed.len()..]);
                        return Ok(CanonicalForm::Decoded);
                    }
                }
                let start = out.len();
                let json = if decoded.form == Form::Json {
                    str::from_utf8(decoded.bytes).ok()
                } else {
                    None
                };
                if json.and_then(|json| canonical::write(json, out, tracker)).is_none() {
                    out.truncate(start);
                    out.extend_from_slice(decoded.bytes);
                }
                // For a Protobuf field that the schema lacks, the JSON has the field number but not
                // the value. So append the encoded message, without its schema id.
                if json.is_some_and(|json| json.contains("\"@unknown_fields\"")) {
                    let has_id = decoded.schema_id.is_some() && unwindowed.starts_with(&[0]);
                    let message = if has_id { unwindowed.get(ID_BYTES..) } else { None };
                    out.extend_from_slice(message.unwrap_or(unwindowed));
                }
                // Append the Kafka Streams window, if there is one.
                out.extend_from_slice(&stored[unwindowed.len()..]);
                Ok(if decoded.encoding.is_some() {
                    CanonicalForm::Decoded
                } else {
                    CanonicalForm::Bytes
                })
            })
        })
    }

    /// How to compare a key or value that did not decode. With no schema, comparing its bytes gives
    /// a certain answer. With a schema it does not, since different bytes may encode the same
    /// value.
    fn form_of_undecodable(&self, record: &RecordView<'_>, stored: &[u8]) -> CanonicalForm {
        let has_schema = matches!(self.kind, DecoderKind::Schema(_))
            || (self.is_auto && (self.fallback.is_some() || self.names_schema(record, stored)));
        if has_schema { CanonicalForm::Failed } else { CanonicalForm::Bytes }
    }
}
