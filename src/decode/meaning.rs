//! Comparing records by what they mean, whichever schema ids or compression they are stored with.

use std::sync::Arc;

use super::decoder::{Decoder, Reading, with_scratch};
use super::decoders::Decoders;
use super::error::Result;
use super::field::Side;
use super::format::Form;
use super::json::canonical;
use super::visit::Style;
use crate::query::{CanonicalForm, Canonicalizer, KeyNames, Query};
use crate::record::RecordView;

/// The length of Confluent's schema id, with its zero in front.
const ID_BYTES: usize = 5;

impl Query {
    /// Has a [comparison](crate::Topic::diff) take this query's keys and values as these decoders
    /// read them. Give the other query its own.
    ///
    /// What decodes is compared as JSON, whatever the order of its members and the spelling of its
    /// numbers, and without the header that names its schema. The rest is compared as it is shown.
    /// If a difference does not decode, and may be the like of one on the other side, the answer is
    /// not certain.
    pub fn compare_decoded(mut self, decoders: &Decoders) -> Self {
        let [key, value] = [Side::Key, Side::Value].map(|side| {
            let decoder = decoders.side(side).clone();
            Box::new(move |record: &RecordView<'_>, out: &mut Vec<u8>| {
                Ok(decoder.spell(record, out)?)
            })
        });
        self.meaning = Some(Arc::new(Canonicalizer { key, value }));
        self
    }
}

impl Decoder {
    /// Appends bytes that only keys or values of one meaning share. Null appends none.
    #[inline]
    fn spell(&self, record: &RecordView<'_>, out: &mut Vec<u8>) -> Result<CanonicalForm> {
        let Some(stored) = self.side().of(record) else { return Ok(CanonicalForm::Bytes) };
        if self.is_stored_text(record, stored) {
            out.extend_from_slice(stored);
            return Ok(CanonicalForm::Bytes);
        }
        self.metered(|meter| {
            with_scratch(|scratch| {
                let decoded = self.read(record, stored, Style::Compared, scratch, meter)?;
                meter.check()?;
                if decoded.error.is_some() {
                    out.extend_from_slice(stored);
                    return Ok(self.undecoded(record, stored));
                }
                let inner = self.inner(stored)?;
                if self.side() == Side::Key && decoded.form == Form::Json {
                    // As in a table, so that one key under two versions of its schema is one key.
                    let mut names = KeyNames::default();
                    if self.add_names(record, &mut names).is_ok() {
                        out.extend(names.iter().next().unwrap_or_default());
                        out.extend_from_slice(&stored[inner.len()..]);
                        return Ok(CanonicalForm::Decoded);
                    }
                }
                let start = out.len();
                let json =
                    str::from_utf8(decoded.bytes).ok().filter(|_| decoded.form == Form::Json);
                if json.and_then(|json| canonical::write(json, out, meter)).is_none() {
                    out.truncate(start);
                    out.extend_from_slice(decoded.bytes);
                }
                // Of the fields that a Protobuf schema lacks, the JSON has only the numbers.
                if json.is_some_and(|json| json.contains("\"@unknown_fields\"")) {
                    let has_id = decoded.schema_id.is_some() && inner.starts_with(&[0]);
                    out.extend_from_slice(
                        inner.get(ID_BYTES..).filter(|_| has_id).unwrap_or(inner),
                    );
                }
                out.extend_from_slice(&stored[inner.len()..]);
                Ok(if decoded.encoding.is_some() {
                    CanonicalForm::Decoded
                } else {
                    CanonicalForm::Bytes
                })
            })
        })
    }

    /// Only a schema can give other bytes the same meaning.
    fn undecoded(&self, record: &RecordView<'_>, stored: &[u8]) -> CanonicalForm {
        let has_schema = matches!(self.reading, Reading::Schema(_))
            || (self.is_auto && (self.fallback.is_some() || self.names_schema(record, stored)));
        if has_schema { CanonicalForm::Failed } else { CanonicalForm::Bytes }
    }
}
