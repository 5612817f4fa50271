//! Finds out what a key or value holds, and puts its values on a tape.

use std::borrow::Cow;

use super::kind::Kind;
use super::template::{ShapeId, Template};
use super::token::Token;
use super::tokenizer::{Placement, tokenize};
use super::value::Value;
use super::writer::TapeWriter;
use crate::decode::connect::Envelope;
use crate::decode::content::Content;
use crate::decode::decoder::{Decoder, DecoderKind, MAX_SCRATCH_BYTES, with_scratch};
use crate::decode::error::{Error, Result};
use crate::decode::format::{Form, Format};
use crate::decode::internal;
use crate::decode::json::{self, tokens::without_bom};
use crate::decode::memory::MemoryTracker;
use crate::decode::pointer::PAYLOAD;
use crate::decode::schema::{FramedPayload, SchemaId};
use crate::decode::visit::{Leaf, Visitor};
use crate::limits::MIB;
use crate::record::RecordView;

/// The largest content that is put on a tape, whose positions have 32 bits.
const MAX_CONTENT_BYTES: usize = 1024 * MIB;

/// The key or value that was read last. Its buffers serve for one record after another.
#[derive(Default)]
pub(crate) struct Tape {
    /// The JSON that the tokens refer to. It is empty if that is the content itself.
    pub(super) text: Vec<u8>,
    pub(super) tokens: Vec<Token>,
    template: Template,
    /// Whether the template's tokens stand in for `tokens`.
    uses_template: bool,
    /// The content, if it is not a part of the stored bytes.
    content: Vec<u8>,
    finding: Finding,
}

/// A key or value that has been read. It is small, since one is passed on for each record.
#[derive(Clone, Copy)]
pub(crate) struct Reading<'a> {
    /// The bytes without a window, decompressed, and in UTF-8 if they are text.
    pub(crate) content: &'a [u8],
    tape: &'a Tape,
}

/// What a key or value has proved to be.
#[derive(Default)]
pub(crate) struct Finding {
    pub(crate) held: Held,
    /// The name of the encoding, such as `json`, `text` or `avro`.
    pub(crate) format: &'static str,
    pub(crate) schema_id: Option<SchemaId>,
}

/// What a key or value holds.
#[derive(Default)]
pub(crate) enum Held {
    /// A JSON object or array that was found where any text is expected. It is on the tape.
    Json,
    /// What a format or a schema has decoded. It is on the tape.
    Decoded,
    /// Any other UTF-8.
    #[default]
    Text,
    Binary,
    Undecodable(Error),
}

impl Tape {
    #[inline]
    pub(super) fn root<'a>(&'a self, content: &'a [u8]) -> Value<'a> {
        let text = if self.text.is_empty() { content } else { &self.text };
        let tokens = if self.uses_template { &self.template.tokens } else { &self.tokens };
        Value { text, tokens, index: 0 }
    }

    /// Reads the record's key or value, or returns `None` if that is null.
    ///
    /// Fails as [`Decoder::decode`] does, but the error does not name the record.
    #[inline(always)]
    pub(crate) fn read<'a>(
        &'a mut self,
        decoder: &Decoder,
        record: &RecordView<'a>,
    ) -> Result<Option<Reading<'a>>> {
        let Some(stored) = decoder.side.of(record) else { return Ok(None) };
        let is_stored_text = decoder.is_stored_text(record, stored);
        self.clear();
        if is_stored_text && !starts_composite(stored) {
            self.finding = Finding::plain(stored);
            return Ok(Some(Reading { content: stored, tape: self }));
        }
        if is_stored_text && self.fill_template(stored) {
            self.finding = Finding::json();
            return Ok(Some(Reading { content: stored, tape: self }));
        }
        self.read_in_full(decoder, record, stored, is_stored_text).map(Some)
    }

    #[inline(never)]
    fn read_in_full<'a>(
        &'a mut self,
        decoder: &Decoder,
        record: &RecordView<'a>,
        stored: &'a [u8],
        is_stored_text: bool,
    ) -> Result<Reading<'a>> {
        let found = decoder.with_memory_limit(|tracker| {
            if !is_stored_text {
                return self.read_encoded(decoder, record, stored, tracker);
            }
            let is_json = self.parse_json(stored, tracker)?;
            Ok((stored.into(), if is_json { Finding::json() } else { Finding::plain(stored) }))
        });
        let (content, finding) = found?;
        self.finding = finding;
        match content {
            Cow::Borrowed(content) => Ok(Reading { content, tape: self }),
            Cow::Owned(content) => {
                self.content = content;
                Ok(Reading { content: &self.content, tape: self })
            }
        }
    }

    /// Frees the buffers if some record has made them large.
    #[inline]
    pub(crate) fn shrink(&mut self) {
        if self.text.capacity().max(self.tokens.capacity()).max(self.content.len())
            > MAX_SCRATCH_BYTES
        {
            (self.text, self.tokens, self.content) = Default::default();
        }
    }

    #[inline]
    fn clear(&mut self) {
        self.text.clear();
        self.tokens.clear();
        self.uses_template = false;
    }

    #[inline]
    fn fill_template(&mut self, content: &[u8]) -> bool {
        self.uses_template = self.template.fill(content);
        self.uses_template
    }

    /// Returns the content, and what it is.
    fn read_encoded<'a>(
        &mut self,
        decoder: &Decoder,
        record: &RecordView<'a>,
        stored: &'a [u8],
        tracker: &MemoryTracker<'_>,
    ) -> Result<(Cow<'a, [u8]>, Finding)> {
        let failed = |error: Error, content: Cow<'a, [u8]>, reader: &Decoder| {
            if !error.is_undecodable() {
                return Err(error);
            }
            let schema_id = named_id(reader, record, &content, tracker);
            let held = Held::Undecodable(decoder.with_setting_names(error));
            Ok((content, Finding { held, format: "undecodable", schema_id }))
        };
        let Content { bytes: content, content_decoder } =
            match decoder.content(record, stored, tracker) {
                Ok(content) => content,
                Err(error) => return failed(error, stored.into(), decoder),
            };
        let (format, decoded) = match &content_decoder.kind {
            DecoderKind::Format(Format::String) => {
                return self.read_text(&content, tracker).map(|finding| (content, finding));
            }
            DecoderKind::Format(Format::Json) => {
                let is_valid = self.read_json(&content, tracker)?;
                let error = || Error::undecodable(json::error_message(&content));
                (Format::Json.name(), is_valid.then_some(None).ok_or_else(error))
            }
            &DecoderKind::Format(format) if !format.decodes_to_json() => {
                match self.read_scalar(format, content_decoder, &content, tracker) {
                    Ok(false) => {
                        let finding = Finding::plain(&content);
                        return Ok((content, finding));
                    }
                    result => (format.name(), result.map(|_| None)),
                }
            }
            kind => {
                let mut writer = TapeWriter::new(&mut self.text, &mut self.tokens, tracker);
                let decoded = content_decoder.visit(record, &content, tracker, &mut writer);
                tracker.check()?;
                if decoded.is_ok() {
                    self.mark_envelope(&content);
                }
                let format = match kind {
                    DecoderKind::Format(format) => format.name(),
                    DecoderKind::Schema(source) => source.name(),
                    DecoderKind::Internal => internal::NAME,
                };
                (format, decoded)
            }
        };
        match decoded {
            Ok(schema_id) => Ok((content, Finding { held: Held::Decoded, format, schema_id })),
            Err(error) => failed(error, content, content_decoder),
        }
    }

    /// Reads content that has no format. Only an object or an array is taken for JSON, since a key
    /// such as `42` or a line such as `true` is as likely to be text.
    #[inline]
    fn read_text(&mut self, content: &[u8], tracker: &MemoryTracker<'_>) -> Result<Finding> {
        let is_json = starts_composite(content) && self.read_json(content, tracker)?;
        Ok(if is_json { Finding::json() } else { Finding::plain(content) })
    }

    /// Returns whether the content is JSON.
    #[inline]
    fn read_json(&mut self, content: &[u8], tracker: &MemoryTracker<'_>) -> Result<bool> {
        Ok(self.fill_template(content) || self.parse_json(content, tracker)?)
    }

    /// The same without the template.
    fn parse_json(&mut self, content: &[u8], tracker: &MemoryTracker<'_>) -> Result<bool> {
        if content.len() > MAX_CONTENT_BYTES {
            return Err(Error::undecodable("it is larger than 1 GiB"));
        }
        if tokenize(content, Placement::default(), &mut self.tokens, tracker).is_err() {
            return Ok(false);
        }
        if self.mark_envelope(content) {
            self.read_envelope(content, tracker)?;
        } else {
            self.template.count_miss(content, &self.tokens);
        }
        Ok(true)
    }

    /// Reads a Kafka Connect envelope again, if its schema says that some of its fields are decimals
    /// or times. If the schema cannot be used, the payload stays plain JSON.
    fn read_envelope(&mut self, content: &[u8], tracker: &MemoryTracker<'_>) -> Result<()> {
        let Ok(Some(envelope)) = Envelope::of(content, tracker) else { return Ok(()) };
        if envelope.visit(&mut TapeWriter::new(&mut self.text, &mut self.tokens, tracker)).is_err()
        {
            self.clear();
            _ = tokenize(content, Placement::default(), &mut self.tokens, tracker);
        }
        tracker.check()?;
        self.mark_envelope(content);
        Ok(())
    }

    /// Returns whether the tape has a Kafka Connect envelope. Its `schema` is then left as JSON
    /// text, since a column for each part of a schema would help no one.
    #[inline]
    fn mark_envelope(&mut self, content: &[u8]) -> bool {
        let root = self.root(content);
        let member = |name: &str| root.items().filter(|it| it.has_name(name.as_bytes())).last();
        if root.kind() != Kind::Object || member(PAYLOAD).is_none() {
            return false;
        }
        let is_schema = |value: &Value<'_>| {
            value.kind() == Kind::Object && value.items().any(|it| it.has_name(b"type"))
        };
        let Some(index) = member("schema").filter(is_schema).map(Value::index) else {
            return false;
        };
        self.tokens[index].kind = Kind::Json;
        true
    }

    /// Reads a format such as int64. Returns false for a key whose length does not suit the format.
    fn read_scalar(
        &mut self,
        format: Format,
        decoder: &Decoder,
        content: &[u8],
        tracker: &MemoryTracker<'_>,
    ) -> Result<bool> {
        with_scratch(|scratch| {
            let decoded = format.decode_key_or_value(decoder.side, content, scratch, tracker);
            if decoded.form != Form::Text {
                return decoded.error.map_or(Ok(false), Err);
            }
            let mut writer = TapeWriter::new(&mut self.text, &mut self.tokens, tracker);
            let text = str::from_utf8(decoded.bytes).unwrap_or_default();
            match format {
                Format::Int32 | Format::Int64 | Format::Double => {
                    writer.json(decoded.bytes).map_err(Error::undecodable)?;
                }
                Format::Uuid => {
                    writer.expect_uuid();
                    writer.leaf(Leaf::String(text));
                }
                _ => writer.leaf(Leaf::String(text)),
            }
            Ok(true)
        })
    }
}

impl Finding {
    #[inline(always)]
    fn json() -> Self {
        Self { held: Held::Json, format: Format::Json.name(), schema_id: None }
    }

    #[inline(always)]
    fn plain(content: &[u8]) -> Self {
        let is_text = content.is_ascii() || simdutf8::basic::from_utf8(content).is_ok();
        let (held, format) = if is_text { (Held::Text, "text") } else { (Held::Binary, "binary") };
        Self { held, format, schema_id: None }
    }
}

impl<'a> Reading<'a> {
    #[inline(always)]
    pub(crate) fn finding(self) -> &'a Finding {
        &self.tape.finding
    }

    /// The size of the content, or of the JSON that it decodes to if that is larger.
    #[cfg(feature = "arrow")]
    #[inline(always)]
    pub(crate) fn size(self) -> usize {
        self.content.len().max(self.tape.text.len())
    }

    /// The whole key or value, if it is on the tape.
    #[inline(always)]
    pub(crate) fn value(self) -> Option<Value<'a>> {
        matches!(self.finding().held, Held::Json | Held::Decoded)
            .then(|| self.tape.root(self.content))
    }

    /// The shape of the [value](Self::value), if other values are likely to have it too.
    #[inline(always)]
    pub(crate) fn shape(self) -> Option<ShapeId> {
        self.tape.uses_template.then_some(self.tape.template.id)
    }

    /// Whether the content certainly has no fields, unlike damaged JSON or a binary encoding.
    pub(crate) fn is_plain_text(self) -> bool {
        json::is_plain_text(self.content)
    }

    /// Why there is no value for a column whose other rows have fields or a format.
    pub(crate) fn why_no_value(self) -> String {
        match &self.finding().held {
            Held::Undecodable(error) => error.to_string(),
            Held::Json | Held::Decoded => "it decodes to null".into(),
            Held::Text if starts_composite(self.content) || !self.is_plain_text() => {
                json::error_message(self.content)
            }
            Held::Text => "it is plain text".into(),
            Held::Binary => "it is binary data".into(),
        }
    }
}

#[inline]
fn starts_composite(bytes: &[u8]) -> bool {
    matches!(without_bom(bytes).trim_ascii_start(), [b'{' | b'[', ..])
}

/// The schema id of a record that does not decode, if it is known to have one.
#[cold]
fn named_id(
    decoder: &Decoder,
    record: &RecordView<'_>,
    content: &[u8],
    tracker: &MemoryTracker<'_>,
) -> Option<SchemaId> {
    let input = decoder.decode_input(record, content, tracker);
    match &decoder.kind {
        DecoderKind::Schema(source) => source.named_id(input),
        _ if decoder.is_auto && decoder.names_schema(record, content) => {
            Some(FramedPayload::of(input).ok()?.id)
        }
        _ => None,
    }
}
