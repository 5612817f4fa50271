//! Decodes records for output, and remembers what has to be said about those that do not decode.
//!
//! A note is a remark that the command later prints on stderr. `Side` is the key or the value.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use kseek::decode::{Decoded, Error, Side, Window};
use kseek::search::Decoding;
use kseek::{Header, RecordView};

use crate::failure::Result;

/// Decodes records for printing, and remembers the first failures. Its clones share what it
/// remembers.
pub(super) struct OutputDecoder {
    pub(super) decoding: Arc<Decoding>,
    findings: Arc<Findings>,
    /// Set if the records may never be printed, so that nothing may be remembered of them. It says
    /// whether a record would have added to `findings`.
    has_news: Option<AtomicBool>,
}

/// What the printed records have shown.
struct Findings {
    /// The note on the first key that did not decode, and the note on the first such value.
    notes: [OnceLock<String>; 2],
    /// The message about the first field that was shown as null because its record did not decode.
    null_field: OnceLock<String>,
    /// For each JSON pointer in `--fields`, by position: whether some record had that field.
    found: Box<[AtomicBool]>,
}

impl Clone for OutputDecoder {
    fn clone(&self) -> Self {
        let has_news = self.has_news.as_ref().map(|_| false.into());
        Self { decoding: self.decoding.clone(), findings: self.findings.clone(), has_news }
    }
}

/// A record with its key and value decoded. A null key or value is `None`.
pub(super) struct DecodedRecord<'a> {
    pub(super) record: &'a RecordView<'a>,
    pub(super) key: Option<&'a [u8]>,
    pub(super) value: Option<&'a [u8]>,
    /// Why the key did not decode, and why the value did not.
    pub(super) errors: [Option<Error>; 2],
    pub(super) decoding: &'a Decoding,
    /// A buffer for decoding one header's value at a time.
    header: &'a mut Vec<u8>,
}

impl OutputDecoder {
    /// `fields` is the number of items in `--fields`.
    pub(super) fn new(decoding: Decoding, fields: usize) -> Self {
        let found = (0..fields).map(|_| false.into()).collect();
        let findings = Findings { notes: Default::default(), null_field: OnceLock::new(), found };
        Self { decoding: decoding.into(), findings: findings.into(), has_news: None }
    }

    /// A clone for records that may never be printed.
    pub(super) fn for_reading_ahead(&self) -> Self {
        Self { has_news: Some(false.into()), ..self.clone() }
    }

    /// Whether a record since the last call had something that would have been remembered.
    #[inline]
    pub(super) fn take_has_news(&mut self) -> bool {
        self.has_news.as_mut().is_some_and(|has_news| std::mem::take(has_news.get_mut()))
    }

    /// Adds something new to the findings, unless the record may never be printed.
    #[cold]
    fn remember(&self, add: impl FnOnce()) {
        match &self.has_news {
            Some(has_news) => has_news.store(true, Ordering::Relaxed),
            None => add(),
        }
    }

    /// Keeps the first message of a kind.
    fn remember_first(&self, first: &OnceLock<String>, message: impl FnOnce() -> String) {
        if first.get().is_none() {
            self.remember(|| _ = first.get_or_init(message));
        }
    }

    #[inline]
    pub(super) fn mark_found(&self, field: usize) {
        if !self.has_found(field) {
            self.remember(|| self.findings.found[field].store(true, Ordering::Relaxed));
        }
    }

    #[inline]
    pub(super) fn has_found(&self, field: usize) -> bool {
        self.findings.found[field].load(Ordering::Relaxed)
    }

    /// Decodes the key and the value. `scratch` has the buffers for the key, the value and a
    /// header.
    #[inline(always)]
    pub(super) fn decode_record<'a>(
        &'a self,
        record: &'a RecordView<'a>,
        scratch: &'a mut [Vec<u8>; 3],
    ) -> Result<DecodedRecord<'a>> {
        let [key, value, header] = scratch;
        let parts = |decoded: Option<&Decoded<'a>>| {
            (decoded.map(Decoded::bytes), decoded.and_then(Decoded::error).cloned())
        };
        let (key, key_error) = self.with_side(Side::Key, record, key, parts)?;
        let (value, value_error) = self.with_side(Side::Value, record, value, parts)?;
        let errors = [key_error, value_error];
        Ok(DecodedRecord { record, key, value, errors, decoding: &self.decoding, header })
    }

    /// Calls `read` with the decoded key or value, or with `None` if it is null. Bytes that do not
    /// decode are given as stored, and the failure is remembered.
    #[inline(always)]
    pub(super) fn with_side<'a, T>(
        &self,
        side: Side,
        record: &RecordView<'a>,
        scratch: &'a mut Vec<u8>,
        read: impl FnOnce(Option<&Decoded<'a>>) -> T,
    ) -> Result<T> {
        // The result is read where it lies. Moving it out would take longer than making it.
        let decoded = self.decoding.decoder(side).decode(record, scratch);
        let decoded = decoded.as_ref().map_err(Error::clone)?.as_ref();
        if let Some(reason) = decoded.and_then(Decoded::error) {
            self.remember_undecodable(side, reason);
        }
        Ok(read(decoded))
    }

    #[cold]
    pub(super) fn remember_undecodable(&self, side: Side, reason: &Error) {
        self.remember_first(&self.findings.notes[usize::from(side == Side::Value)], || {
            format!("some {side}s do not decode, and are shown and searched as stored ({reason})")
        });
    }

    #[cold]
    pub(super) fn remember_null_field(&self, record: &RecordView<'_>, side: Side, reason: &Error) {
        self.remember_first(&self.findings.null_field, || {
            let topic = record.topic();
            let partition = record.partition();
            let offset = record.offset();
            format!(
                "some {side}s do not decode, and their fields are shown as null (one is in \
                 {topic}-{partition} at offset {offset}); {reason}"
            )
        });
    }

    pub(super) fn null_field(&self) -> Option<&str> {
        self.findings.null_field.get().map(String::as_str)
    }

    /// The note on keys that did not decode, and the note on values.
    pub(super) fn notes(&self) -> [Option<&str>; 2] {
        self.findings.notes.each_ref().map(|note| note.get().map(String::as_str))
    }
}

impl DecodedRecord<'_> {
    pub(super) fn window(&self) -> Option<Window> {
        self.decoding.decoder(Side::Key).window(self.record)
    }

    /// Decodes a header's value, and returns it with the name of its format.
    #[inline]
    pub(super) fn header<'a>(
        &'a mut self,
        header: &Header<'a>,
    ) -> (Option<Decoded<'a>>, &'static str) {
        let format = self.decoding.decoders().header_format(header.key());
        (header.value().map(|value| format.decode(value, self.header)), format.name())
    }

    /// Writes all headers as `a=1,b=2`. `write` appends a name or a value, and `null` stands for a
    /// null value.
    pub(super) fn join_headers(
        &mut self,
        out: &mut Vec<u8>,
        null: &[u8],
        write: impl Fn(&mut Vec<u8>, &[u8]),
    ) {
        for (index, header) in self.record.headers().enumerate() {
            if index > 0 {
                out.push(b',');
            }
            write(out, header.key());
            out.push(b'=');
            match self.header(&header) {
                (Some(value), _) => write(out, value.bytes()),
                (None, _) => out.extend(null),
            }
        }
    }
}
