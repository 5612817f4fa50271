//! Looks up keys by their decoded value.
//!
//! One logical key can be stored as different bytes: under another schema id, with its JSON members
//! in another order, or with a different Kafka Streams window after it. So keys are compared by
//! name. A key's name is a byte string that is the same for all such variants, and is usually its
//! canonical JSON, which has sorted members and one notation for each number. A key can have
//! several names, so that a user can write it in several ways.

use std::sync::Arc;

use super::decoder::{Decoder, DecoderKind, with_scratch};
use super::error::{Error, ErrorKind, Result};
use super::format::Format;
use super::json::node::Node;
use super::json::{self, canonical};
use super::memory::MemoryTracker;
use super::visit::{JsonWriter, Style};
use crate::query::{Filter, KeyNamer, KeyNames, Query, Verdict};
use crate::record::{Record, RecordView};

impl Decoder {
    /// Converts a key that a user entered to its *name*, the byte string by which keys are
    /// compared, and appends that to `out`. `typed` must be written as this decoder shows keys.
    /// Give the name to [`Query::keys`], together with [`Query::decode_keys`].
    ///
    /// Unless the decoder [decodes keys to match them](Self::matches_decoded), the name is the
    /// stored key.
    ///
    /// # Errors
    ///
    /// If `typed` is not valid for this decoder. Nothing is appended then.
    pub fn name_key(&self, typed: &[u8], out: &mut Vec<u8>) -> Result<()> {
        if let Some(format) = self.reversible_format() {
            return format.encode(typed, out);
        }
        let start = out.len();
        if self.reads_text() {
            if !self.write_canonical_text(typed, out)? {
                out.extend_from_slice(typed);
            }
            return Ok(());
        }
        let result = self.with_memory_limit(|tracker| {
            let result = json::check(typed).and_then(|()| write_json_name(typed, out, tracker));
            result.map_err(|why| Error::new(ErrorKind::Syntax, why))
        });
        if result.is_err() {
            out.truncate(start);
        }
        result
    }

    /// Whether keys have to be decoded to be compared. That is so with a schema or a registry,
    /// JSON, MessagePack, Kafka's internal records, a charset or a window.
    pub fn matches_decoded(&self) -> bool {
        self.reversible_format().is_none() || self.windowing.is_some()
    }

    /// Calls `take` with each name by which the record's key is found. A null key has no name.
    ///
    /// A key that decodes to JSON is named by that JSON, whatever the order of its members and the
    /// notation of its numbers, and with null members left out. It has up to three names. In the
    /// first, decimals are numbers, and Protobuf fields that are not stored are left out. The
    /// second adds those fields, with their defaults. The third also writes decimals as they are
    /// shown. With an [automatic](Self::auto) decoder, the first name of a decoded string is its
    /// text without quotes, and the first name of a text key is that text. A decoded number is then
    /// also named as it is shown, such as `1.0`.
    ///
    /// Only the name that [`first_key_name`](Self::first_key_name) gives is sure to find the key
    /// under every version of a schema.
    ///
    /// # Errors
    ///
    /// If the key does not decode or needs more [memory](Self::memory), or the registry gives no answer.
    pub fn key_names(&self, record: &RecordView<'_>, mut take: impl FnMut(&[u8])) -> Result<()> {
        let mut names = KeyNames::default();
        self.add_names(record, &mut names)?;
        for name in names.iter() {
            take(name);
        }
        Ok(())
    }

    /// The name that finds the record's key under every version of its schema, or `None` if the key
    /// is null or is not decoded. It is the first of the key's [names](Self::key_names), or the
    /// canonical form of that name if it is text that is compared as JSON.
    ///
    /// If a look-up has found the record by another name, look this name up too, since a record
    /// with the same key under another version of the schema may have only this one.
    ///
    /// # Errors
    ///
    /// As for [`key_names`](Self::key_names).
    pub fn first_key_name(&self, record: &RecordView<'_>) -> Result<Option<Vec<u8>>> {
        Ok(self.first_name(record)?.map(|(name, _)| name))
    }

    /// The [first name](Self::first_key_name), and whether the key is a decoded string.
    pub(super) fn first_name(&self, record: &RecordView<'_>) -> Result<Option<(Vec<u8>, bool)>> {
        if self.decode(record, &mut Vec::new())?.is_none_or(|key| key.encoding.is_none()) {
            return Ok(None);
        }
        let mut names = KeyNames::default();
        self.add_names(record, &mut names)?;
        let Some(first) = names.iter().next() else { return Ok(None) };
        // A decoded string may hold JSON. Only the canonical form finds its other notations.
        let mut canonical = Vec::new();
        let has_canonical_form = self.write_canonical_text(first, &mut canonical)?;
        Ok(Some((if has_canonical_form { canonical } else { first.into() }, names.is_first_text)))
    }

    /// Whether a key that has this name may have another [first name](Self::first_key_name). Only
    /// JSON can, and of numbers only those that are not in canonical form, such as `1.0`.
    #[cfg(feature = "search")]
    pub(crate) fn may_have_other_first_name(&self, name: &[u8]) -> Result<bool> {
        if matches!(name, [b'{' | b'[' | b'"', ..]) {
            return Ok(true);
        }
        let mut canonical = Vec::new();
        self.with_memory_limit(|tracker| {
            Ok(json::is_valid(name)
                && write_json_name(name, &mut canonical, tracker).is_ok()
                && canonical != name)
        })
    }

    /// A filter that passes a record whose key has this [name](Self::name_key).
    pub fn key_is(&self, name: &[u8]) -> Filter {
        if !self.matches_decoded() {
            return Filter::key(name);
        }
        let decoder = self.clone();
        let wanted = name.to_vec();
        let filter = Filter::judge(move |record| {
            let mut has_name = false;
            match decoder.key_names(record, |name| has_name |= name == wanted) {
                Err(error) if error.is_undecodable() => Ok(decoder.unsure(&error)),
                result => Ok(result.map(|()| Verdict::from(has_name))?),
            }
        });
        let filter = filter.with_index_term(self.key_index(), name);
        filter.on_key(true)
    }

    /// Adds the [names](Self::key_names) of the record's key to `names`.
    pub(super) fn add_names(&self, record: &RecordView<'_>, names: &mut KeyNames) -> Result<()> {
        let Some(stored) = self.side().of(record) else { return Ok(()) };
        let key_bytes = self.without_window(stored)?;
        // The window is in no name, but keys with different windows are different keys.
        names.qualifier = stored.len() - key_bytes.len();
        if self.reversible_format().is_some() {
            names.add(|out| out.extend_from_slice(key_bytes));
            return Ok(());
        }
        if self.is_stored_text(record, stored) {
            return self.add_text_names(stored, names);
        }
        self.with_memory_limit(|tracker| {
            let content = match self.content(record, stored, tracker) {
                Ok(content) => content,
                // With no registry, a key that seems to name a schema is named by its bytes.
                Err(_) if self.is_auto && self.fallback.is_none() => {
                    return self.add_text_names(key_bytes, names);
                }
                Err(error) => return Err(error),
            };
            if content.content_decoder.reads_text() {
                return self.add_text_names(&content.bytes, names);
            }
            with_scratch(|json| {
                // Each style gives one name, in the order that `key_names` documents.
                for style in [Style::ComparedWithoutDefaults, Style::Compared, Style::Display] {
                    let mut writer = JsonWriter::new(json, style, tracker);
                    content.content_decoder.visit(record, &content.bytes, tracker, &mut writer)?;
                    tracker.check()?;
                    let depends_on_style = writer.depends_on_style;
                    if self.is_auto {
                        self.add_auto_names(json, names, tracker)?;
                    } else {
                        add_json_name(json, names, tracker)?;
                    }
                    if !depends_on_style {
                        break;
                    }
                }
                Ok(())
            })
        })
    }

    /// Adds the names of a key that an automatic decoder has decoded to `json`. A typed string or
    /// number may as well be a text key, so [`name_key`](Self::name_key) leaves it as it is.
    fn add_auto_names(
        &self,
        json: &[u8],
        names: &mut KeyNames,
        tracker: &MemoryTracker<'_>,
    ) -> Result<()> {
        let node = str::from_utf8(json).ok().and_then(|json| Node::of(json).ok());
        if let Some(Node::String(text)) = &node {
            self.add_text_names(text.as_bytes(), names)?;
            if self.names_scalars_by_value {
                return Ok(());
            }
        }
        add_json_name(json, names, tracker)?;
        let is_number = matches!(node, Some(Node::Number(_)));
        if is_number && !self.names_scalars_by_value && names.iter().all(|name| name != json) {
            names.add(|out| out.extend_from_slice(json));
        }
        Ok(())
    }

    /// Adds the names of a key that is text.
    ///
    /// The text itself is a name. If the text is JSON, its canonical form is a name too, since
    /// [`name_key`](Self::name_key) may have converted the user's key to that form. In
    /// [`Format::Json`], valid JSON has only the canonical name.
    #[inline]
    fn add_text_names(&self, text: &[u8], names: &mut KeyNames) -> Result<()> {
        names.is_first_text |= names.is_empty();
        let mut canonical_text = Vec::new();
        let has_canonical_form = self.write_canonical_text(text, &mut canonical_text)?;
        if self.is_auto || !has_canonical_form {
            names.add(|out| out.extend_from_slice(text));
        }
        if has_canonical_form && !(self.is_auto && canonical_text == text) {
            names.add(|out| out.append(&mut canonical_text));
        }
        Ok(())
    }

    /// Appends the canonical form of the text, if this decoder compares it as JSON. Returns whether
    /// it appended anything.
    #[inline]
    fn write_canonical_text(&self, text: &[u8], out: &mut Vec<u8>) -> Result<bool> {
        let is_compared_as_json = match self.kind {
            DecoderKind::Format(Format::Json) => json::is_valid(text),
            _ => (self.fallback.is_some() || self.compares_json_keys) && json::is_composite(text),
        };
        if !is_compared_as_json {
            return Ok(false);
        }
        let start = out.len();
        let result =
            self.with_memory_limit(|tracker| Ok(write_json_name(text, out, tracker).is_ok()));
        if result != Ok(true) {
            out.truncate(start);
        }
        result
    }

    /// The decoder's format, if text in that format determines the stored bytes, as hex does and
    /// JSON does not.
    fn reversible_format(&self) -> Option<Format> {
        match self.kind {
            DecoderKind::Format(Format::String) if self.fallback.is_some() => None,
            DecoderKind::Format(Format::String) if self.charset.is_some() => None,
            DecoderKind::Format(Format::String) if self.compares_json_keys => None,
            DecoderKind::Format(format) if !format.decodes_to_json() => Some(format),
            _ => None,
        }
    }

    /// Whether these records' keys seem to be in a form that this decoder does not read. If so, a
    /// look-up of a text key that finds nothing in their topic does not prove that the key is
    /// absent.
    ///
    /// That is so if any key seems to name a schema, or if most keys are binary. A few binary keys
    /// among text keys do not count. The result is always false if [`Format::String`] was asked
    /// for.
    pub fn may_miss_text_keys(&self, sample: &[Record]) -> bool {
        if !(self.is_auto || matches!(self.kind, DecoderKind::Format(Format::Json))) {
            return false;
        }
        let mut keys = 0;
        let mut binary = 0;
        let mut scratch = Vec::new();
        for record in sample {
            let Ok(Some(key)) = self.decode(&record.view(), &mut scratch) else { continue };
            if key.encoding.is_none() && self.names_schema(&record.view(), key.bytes) {
                return true;
            }
            keys += 1;
            if is_binary(key.bytes) {
                binary += 1;
            }
        }
        2 * binary > keys
    }
}

fn is_binary(bytes: &[u8]) -> bool {
    let is_control = |character: char| character.is_control() && !character.is_whitespace();
    str::from_utf8(bytes).ok().is_none_or(|text| text.contains(is_control))
}

fn add_json_name(json: &[u8], names: &mut KeyNames, tracker: &MemoryTracker<'_>) -> Result<()> {
    names.add(|out| write_json_name(json, out, tracker)).map_err(Error::undecodable)
}

/// Appends the name of a key that is valid JSON: its canonical form without null members.
fn write_json_name(
    json: &[u8],
    out: &mut Vec<u8>,
    tracker: &MemoryTracker<'_>,
) -> Result<(), String> {
    let text = str::from_utf8(json::tokens::without_bom(json).trim_ascii()).ok();
    text.and_then(|text| canonical::write_without_nulls(text, out, tracker))
        .ok_or_else(|| canonical::NO_CANONICAL_FORM.into())
}

impl Query {
    /// Compares keys as a decoder reads them. The query's [keys](Self::keys) are then
    /// [names](Decoder::name_key). For each name, the query finds the latest record whose key has
    /// that name, however the key is encoded. It does so separately for each Kafka Streams window.
    ///
    /// A look-up is [unsure](Verdict::Unsure) of a key that does not decode. The query must have no
    /// [partitioner](Self::partitioner), since a partitioner hashes the stored bytes, which a name
    /// does not determine. Nothing changes unless the decoder [matches decoded
    /// keys](Decoder::matches_decoded).
    pub fn decode_keys(self, decoder: &Decoder) -> Self {
        let naming = decoder.matches_decoded().then(|| {
            let decoder = decoder.clone();
            Arc::new(KeyNamer {
                index: decoder.key_index(),
                further_terms: Vec::new(),
                rule: Box::new(move |record, names| match decoder.add_names(record, names) {
                    Err(error) if error.is_undecodable() => Ok(decoder.unsure(&error)),
                    result => Ok(result.map(|()| Verdict::Pass)?),
                }),
            })
        });
        let mut query = self;
        query.naming = naming;
        query
    }
}
