//! Converts a record's key or value to a jq value.
//!
//! The *stored* bytes are those in the record. The *content* is what remains once any Kafka Streams
//! window, compression and charset have been undone. The result depends on the content:
//!
//! - JSON, or an encoding that decodes to JSON, becomes a tree of the parts that the expression
//!   reads. The exception is a key with no format, which stays a string even if it is JSON.
//! - Content in the format `int32`, `int64` or `double` becomes a number.
//! - Anything else becomes a string, and so do bytes that fail to decode.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::builder::{self, ValueBuilder};
use super::usage::Projection;
use super::value::Value;
use crate::decode::connect::Envelope;
use crate::decode::content::Content;
use crate::decode::decoder::{Decoder, DecoderKind, with_scratch};
use crate::decode::error::Result;
use crate::decode::field::Side;
use crate::decode::format::{Decoded, Form, Format};
use crate::decode::internal;
use crate::decode::memory::MemoryTracker;
use crate::decode::pointer::PAYLOAD;
use crate::decode::record_json::Annotations;
use crate::decode::schema::SchemaId;
use crate::decode::visit::Style;
use crate::record::RecordView;

/// A key or a value as a jq value, with how it was decoded.
pub(super) struct KeyOrValue {
    pub(super) value: Value,
    /// True if `value` was parsed or decoded, and false if it is a string that shows the bytes.
    pub(super) is_parsed: bool,
    /// The encoding, schema id and error that are reported beside the value.
    pub(super) annotations: Annotations<'static>,
}

impl KeyOrValue {
    /// Decodes the parts of a key or a value that `projection` selects. Bytes that do not decode
    /// give a string with the error in `annotations`. `Err` is for other failures, such as the
    /// memory limit.
    pub(super) fn decode(
        decoder: &Decoder,
        record: &RecordView<'_>,
        stored: &[u8],
        projection: &Projection,
        tracker: &MemoryTracker<'_>,
    ) -> Result<Self> {
        // `content_decoder` is `decoder` itself, or its fallback if the record names a schema.
        let Content { bytes, content_decoder } = match decoder.content(record, stored, tracker) {
            Ok(content) => content,
            Err(error) if error.is_undecodable() => {
                let bytes = decoder.without_window(stored).unwrap_or(stored);
                return Ok(Self::text(
                    Decoded::failed(bytes, decoder.with_setting_names(error)),
                    tracker,
                ));
            }
            Err(error) => return Err(error),
        };
        let built = build_tree(content_decoder, record, &bytes, projection, tracker);
        tracker.check()?;
        let parse_error = match built {
            Ok(Some(tree)) => return Ok(tree),
            Ok(None) => None,
            Err(error) if error.is_undecodable() => Some(error),
            Err(error) => return Err(error),
        };
        // There is no tree, so decode the content to the text that output would show.
        with_scratch(|scratch| {
            let mut decoded =
                content_decoder.decode_content(record, &bytes, Style::Display, scratch, tracker)?;
            // The numeric formats decode to digits, which are then parsed as a JSON number.
            let is_number = matches!(
                content_decoder.kind,
                DecoderKind::Format(Format::Int32 | Format::Int64 | Format::Double)
            );
            if is_number
                && decoded.form == Form::Text
                && let Some(number) = builder::from_json(decoded.bytes, projection, tracker)?
            {
                return Ok(Self::parsed(number, decoded.encoding, None));
            }
            decoded.error =
                decoded.error.or(parse_error).map(|error| decoder.with_setting_names(error));
            Ok(Self::text(decoded, tracker))
        })
    }

    fn parsed(value: Value, encoding: Option<&'static str>, schema_id: Option<SchemaId>) -> Self {
        Self {
            value,
            is_parsed: true,
            annotations: Annotations { encoding, schema_id, error: None },
        }
    }

    /// Makes a string of the decoded bytes, or of their base64 if they are not UTF-8. If the string
    /// would exceed the memory limit, the value is null, and the caller's next `tracker.check()`
    /// fails.
    pub(super) fn text(decoded: Decoded<'_>, tracker: &MemoryTracker<'_>) -> Self {
        let Decoded { bytes, mut encoding, error, schema_id, .. } = decoded;
        let text = str::from_utf8(bytes);
        // Base64 takes four characters for every three bytes.
        let length = if text.is_ok() { bytes.len() } else { bytes.len().div_ceil(3) * 4 };
        let is_over_limit = tracker.add(length).is_err();
        let value = match text {
            _ if is_over_limit => Value::Null,
            Ok(text) => text.into(),
            Err(_) => {
                encoding = encoding.or(Some("base64"));
                BASE64_STANDARD.encode(bytes).into()
            }
        };
        Self { value, is_parsed: false, annotations: Annotations { encoding, schema_id, error } }
    }
}

/// Builds a tree of the parts of `content` that `projection` selects. Returns `None` if the content
/// is not JSON and has no encoding that decodes to JSON, or is a key with no format.
fn build_tree(
    content_decoder: &Decoder,
    record: &RecordView<'_>,
    content: &[u8],
    projection: &Projection,
    tracker: &MemoryTracker<'_>,
) -> Result<Option<KeyOrValue>> {
    let encoding = match &content_decoder.kind {
        // A key with no format stays a string, so that it equals the text that a user types.
        DecoderKind::Format(Format::String) if content_decoder.side() == Side::Key => {
            return Ok(None);
        }
        DecoderKind::Format(Format::String) => None,
        DecoderKind::Format(format) if !format.decodes_to_json() => return Ok(None),
        DecoderKind::Format(format) => Some(format.name()),
        DecoderKind::Schema(source) => Some(source.name()),
        DecoderKind::Internal => Some(internal::NAME),
    };
    let mut builder = ValueBuilder::new(projection, tracker);
    let mut schema_id = None;
    if !content_decoder.reads_text() {
        schema_id = content_decoder.visit(record, content, tracker, &mut builder)?;
    } else if projection.member(PAYLOAD).is_some()
        && let Some(envelope) = Envelope::of(content, tracker)?
    {
        // The expression reads `payload` in Kafka Connect's `{"schema":…,"payload":…}`. That schema
        // says which fields are decimals and times, which plain parsing would miss.
        envelope.visit(&mut builder)?;
    } else {
        let value = builder::from_json(content, projection, tracker)?;
        return Ok(value.map(|value| KeyOrValue::parsed(value, encoding, None)));
    }
    Ok(Some(KeyOrValue::parsed(builder.finish(), encoding, schema_id)))
}
