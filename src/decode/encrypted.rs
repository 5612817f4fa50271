//! Detects fields that producers encrypt because of a rule in the Schema Registry. Such a field
//! decodes as ciphertext, so a filter cannot tell whether it matches.

use super::content::Content;
use super::decoder::{Decoder, DecoderKind, with_scratch};
use super::error::{Error, Result};
use super::pointer::Pointer;
use crate::record::RecordView;

impl Decoder {
    /// The reason why a filter cannot test the record, if one of `fields` is encrypted or contains
    /// an encrypted field. That reason comes in `Ok(Some(_))`, and `Err` means that the check
    /// itself failed.
    #[inline]
    pub(super) fn encrypted_field_error(
        &self,
        record: &RecordView<'_>,
        fields: &[Pointer],
    ) -> Result<Option<Error>> {
        let has_schemas = self.fallback.is_some() || matches!(self.kind, DecoderKind::Schema(_));
        match self.side().of(record) {
            Some(stored) if has_schemas && !self.is_stored_text(record, stored) => {
                self.find_encrypted(record, stored, fields)
            }
            _ => Ok(None),
        }
    }

    /// Looks for the fields that the record's schema says are encrypted. They are matched by name
    /// alone, at any depth.
    fn find_encrypted(
        &self,
        record: &RecordView<'_>,
        stored: &[u8],
        fields: &[Pointer],
    ) -> Result<Option<Error>> {
        self.with_memory_limit(|tracker| {
            let Ok(Content { bytes, content_decoder }) = self.content(record, stored, tracker)
            else {
                return Ok(None);
            };
            let DecoderKind::Schema(source) = &content_decoder.kind else { return Ok(None) };
            for name in
                source.encrypted_fields(content_decoder.decode_input(record, &bytes, tracker))
            {
                let member = format!("\"{name}\":");
                let contains_encrypted = |field: &Pointer| {
                    with_scratch(|scratch| {
                        let json = self.locate(record, field, scratch, tracker);
                        json.is_ok_and(|json| json.is_some_and(|json| json.contains(&member)))
                    })
                };
                let is_encrypted =
                    |field: &Pointer| field.steps.iter().any(|step| step.name == *name);
                if fields.iter().any(|field| is_encrypted(field) || contains_encrypted(field)) {
                    return Ok(Some(Error::undecodable(format!("its field {name} is encrypted"))));
                }
            }
            Ok(None)
        })
    }
}
