//! Fields that a registry's rule encrypts. They decode as ciphertext, so a test of one says nothing.

use super::content::Content;
use super::decoder::{Decoder, Reading, with_scratch};
use super::error::{Error, Result};
use super::pointer::Pointer;
use crate::record::RecordView;

impl Decoder {
    /// Why the record cannot be tested, if one of these fields is encrypted or holds one that is.
    #[inline]
    pub(super) fn encrypted(
        &self,
        record: &RecordView<'_>,
        fields: &[Pointer],
    ) -> Result<Option<Error>> {
        let has_schemas = self.fallback.is_some() || matches!(self.reading, Reading::Schema(_));
        match self.side().of(record) {
            Some(stored) if has_schemas && !self.is_stored_text(record, stored) => {
                self.find_encrypted(record, stored, fields)
            }
            _ => Ok(None),
        }
    }

    fn find_encrypted(
        &self,
        record: &RecordView<'_>,
        stored: &[u8],
        fields: &[Pointer],
    ) -> Result<Option<Error>> {
        self.metered(|meter| {
            let Ok(Content { bytes, reader }) = self.content(record, stored, meter) else {
                return Ok(None);
            };
            let Reading::Schema(source) = &reader.reading else { return Ok(None) };
            for name in source.encrypted_fields(reader.subject(record, &bytes, meter)) {
                let member = format!("\"{name}\":");
                let holds_it = |field: &Pointer| {
                    with_scratch(|scratch| {
                        let json = self.locate(record, field, scratch, meter);
                        json.is_ok_and(|json| json.is_some_and(|json| json.contains(&member)))
                    })
                };
                let is_it = |field: &Pointer| field.steps.iter().any(|step| step.name == *name);
                if fields.iter().any(|field| is_it(field) || holds_it(field)) {
                    return Ok(Some(Error::undecodable(format!("its field {name} is encrypted"))));
                }
            }
            Ok(None)
        })
    }
}
