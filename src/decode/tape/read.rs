//! Finds out what a key or value holds, and puts its values on a tape.

use std::borrow::Cow;

use super::kind::Kind;
use super::template::Template;
use super::token::Token;
use super::tokenizer::{Placement, tokenize};
use super::value::Value;
use super::writer::TapeWriter;
use crate::decode::connect::Envelope;
use crate::decode::content::Content;
use crate::decode::decoder::{
    Decoder, DecoderKind, MAX_SCRATCH_BYTES, with_position, with_scratch,
};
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

/// The values of the key or value that was read last. Its buffers serve for one record after another.
#[derive(Clone, Default)]
pub(crate) struct Tape {
    /// The JSON that the tokens refer to. It is empty if that is the content itself.
    pub(super) text: Vec<u8>,
    pub(super) tokens: Vec<Token>,
    template: Template,
}

/// A key or value that has been read.
pub(crate) struct Reading<'a> {
    /// The bytes without a window, decompressed, and in UTF-8 if they are text.
    pub(crate) content: Cow<'a, [u8]>,
    pub(crate) held: Held,
    /// The name of the encoding, such as `json`, `text` or `avro`.
    pub(crate) format: &'static str,
    pub(crate) schema_id: Option<SchemaId>,
}

/// What a key or value holds.
pub(crate) enum Held {
    /// A JSON object or array that was found where any text is expected. It is on the tape.
    Json,
    /// What a format or a schema has decoded. It is on the tape.
    Decoded,
    /// Any other UTF-8.
    Text,
    Binary,
    Undecodable(Error),
}

impl Tape {
    /// The whole of what has been read, if it is on the tape.
    #[inline]
    pub(crate) fn value<'a>(&'a self, reading: &'a Reading<'_>) -> Option<Value<'a>> {
        matches!(reading.held, Held::Json | Held::Decoded).then(|| self.root(&reading.content))
    }

    #[inline]
    pub(super) fn root<'a>(&'a self, content: &'a [u8]) -> Value<'a> {
        let text = if self.text.is_empty() { content } else { &self.text };
        Value { text, tokens: &self.tokens, index: 0 }
    }

    /// Reads the record's key or value, or returns `None` if that is null.
    ///
    /// Fails as [`Decoder::decode`] does.
    #[inline(always)]
    pub(crate) fn read<'a>(
        &mut self,
        decoder: &Decoder,
        record: &RecordView<'a>,
    ) -> Result<Option<Reading<'a>>> {
        let Some(stored) = decoder.side.of(record) else { return Ok(None) };
        let is_stored_text = decoder.is_stored_text(record, stored);
        if is_stored_text && !starts_composite(stored) {
            return Ok(Some(Reading::plain(stored.into())));
        }
        self.clear();
        if is_stored_text && self.template.fill(stored, &mut self.tokens) {
            return Ok(Some(Reading::json(stored.into())));
        }
        self.read_in_full(decoder, record, stored, is_stored_text).map(Some)
    }

    #[inline(never)]
    fn read_in_full<'a>(
        &mut self,
        decoder: &Decoder,
        record: &RecordView<'a>,
        stored: &'a [u8],
        is_stored_text: bool,
    ) -> Result<Reading<'a>> {
        let reading = decoder.with_memory_limit(|tracker| {
            if !is_stored_text {
                return self.read_encoded(decoder, record, stored, tracker);
            }
            let is_json = self.parse_json(stored, tracker)?;
            Ok(if is_json { Reading::json(stored.into()) } else { Reading::plain(stored.into()) })
        });
        reading.map_err(|error| with_position(error, record))
    }

    #[inline]
    fn clear(&mut self) {
        if self.text.capacity().max(self.tokens.capacity()) > MAX_SCRATCH_BYTES {
            *self = Self::default();
        }
        self.text.clear();
        self.tokens.clear();
    }

    fn read_encoded<'a>(
        &mut self,
        decoder: &Decoder,
        record: &RecordView<'a>,
        stored: &'a [u8],
        tracker: &MemoryTracker<'_>,
    ) -> Result<Reading<'a>> {
        let failed = |error: Error, content: Cow<'a, [u8]>, reader: &Decoder| {
            if !error.is_undecodable() {
                return Err(error);
            }
            let schema_id = named_id(reader, record, &content, tracker);
            let held = Held::Undecodable(decoder.with_setting_names(error));
            Ok(Reading { content, held, format: "undecodable", schema_id })
        };
        let Content { bytes: content, content_decoder } =
            match decoder.content(record, stored, tracker) {
                Ok(content) => content,
                Err(error) => return failed(error, stored.into(), decoder),
            };
        let (format, decoded) = match &content_decoder.kind {
            DecoderKind::Format(Format::String) => return self.read_text(content, tracker),
            DecoderKind::Format(Format::Json) => {
                let is_valid = self.read_json(&content, tracker)?;
                let error = || Error::undecodable(json::error_message(&content));
                (Format::Json.name(), is_valid.then_some(None).ok_or_else(error))
            }
            &DecoderKind::Format(format) if !format.decodes_to_json() => {
                match self.read_scalar(format, content_decoder, &content, tracker) {
                    Ok(false) => return Ok(Reading::plain(content)),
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
            Ok(schema_id) => Ok(Reading { content, held: Held::Decoded, format, schema_id }),
            Err(error) => failed(error, content, content_decoder),
        }
    }

    /// Reads content that has no format. Only an object or an array is taken for JSON, since a key
    /// such as `42` or a line such as `true` is as likely to be text.
    #[inline]
    fn read_text<'a>(
        &mut self,
        content: Cow<'a, [u8]>,
        tracker: &MemoryTracker<'_>,
    ) -> Result<Reading<'a>> {
        if !(starts_composite(&content) && self.read_json(&content, tracker)?) {
            return Ok(Reading::plain(content));
        }
        Ok(Reading::json(content))
    }

    /// Returns whether the content is JSON.
    #[inline]
    fn read_json(&mut self, content: &[u8], tracker: &MemoryTracker<'_>) -> Result<bool> {
        Ok(self.template.fill(content, &mut self.tokens) || self.parse_json(content, tracker)?)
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

impl<'a> Reading<'a> {
    #[inline(always)]
    fn json(content: Cow<'a, [u8]>) -> Self {
        Self { content, held: Held::Json, format: Format::Json.name(), schema_id: None }
    }

    #[inline(always)]
    fn plain(content: Cow<'a, [u8]>) -> Self {
        let is_text = content.is_ascii() || simdutf8::basic::from_utf8(&content).is_ok();
        let (held, format) = if is_text { (Held::Text, "text") } else { (Held::Binary, "binary") };
        Self { content, held, format, schema_id: None }
    }

    /// Why there is no value for a column whose other rows have fields or a format.
    pub(crate) fn why_no_value(&self) -> String {
        match &self.held {
            Held::Undecodable(error) => error.to_string(),
            Held::Json | Held::Decoded => "it decodes to null".into(),
            Held::Text if starts_composite(&self.content) => json::error_message(&self.content),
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
