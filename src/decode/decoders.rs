//! The set of decoders for a whole record: its key, its value and its headers.

use std::sync::Arc;

use super::decoder::{Decoder, DecoderKind, with_scratch};
use super::error::Result;
use super::field::Side;
use super::format::{Format, is_uuid_text};
use super::visit::Style;
use crate::query::Filter;
use crate::record::RecordView;

/// A decoder for keys, one for values, and a format for each header. By default keys and
/// values are read [automatically](Decoder::auto), and headers as they are stored.
#[derive(Clone, Debug)]
pub struct Decoders {
    key: Decoder,
    value: Decoder,
    headers: Vec<HeaderFormat>,
    /// Whether time buckets follow the system's time zone, and not UTC.
    pub(super) is_local_time: bool,
    /// The caller's own description of these decoders, which is saved in their index of words.
    pub(super) label: Arc<str>,
}

/// The format of the values of the headers that have one name.
#[derive(Clone, Debug)]
struct HeaderFormat {
    name: Box<[u8]>,
    format: Format,
}

impl Decoders {
    /// Detects each record's format from its bytes, as [`Decoder::auto`] does.
    pub fn new() -> Self {
        let key = Decoder::auto(Side::Key);
        let value = Decoder::auto(Side::Value);
        Self { key, value, headers: Vec::new(), is_local_time: false, label: "".into() }
    }

    /// Replaces the decoder of keys or of values, according to [`Decoder::side`].
    #[must_use]
    pub fn with(self, decoder: Decoder) -> Self {
        match decoder.side() {
            Side::Key => Self { key: decoder, ..self },
            Side::Value => Self { value: decoder, ..self },
        }
    }

    /// Uses this registry for keys and values that have a schema id. Only a decoder that is
    /// automatic or in [`Format::String`] is affected.
    #[cfg(feature = "registry")]
    #[must_use]
    pub fn with_registry(self, registry: &super::Registry) -> Self {
        let key = self.key.fall_back_on(Ok(Decoder::registry(Side::Key, registry)));
        let value = self.value.fall_back_on(Ok(Decoder::registry(Side::Value, registry)));
        Self { key, value, ..self }
    }

    /// Reads the values of the headers of this name in this format.
    #[must_use]
    pub fn with_header(mut self, name: impl AsRef<[u8]>, format: Format) -> Self {
        self.headers.push(HeaderFormat { name: name.as_ref().into(), format });
        self
    }

    /// Gives the key and value decoders one [memory limit](Decoder::memory) to share. A decoder
    /// that is [set](Self::with) afterwards keeps its own limit. A jq filter uses the limit of the
    /// value decoder.
    #[must_use]
    pub fn memory(mut self, bytes: usize) -> Self {
        self.value = self.value.memory(bytes);
        self.key.memory = self.value.memory.clone();
        self
    }

    /// The decoder of keys, or of values.
    #[inline]
    pub fn side(&self, side: Side) -> &Decoder {
        if side == Side::Key { &self.key } else { &self.value }
    }

    /// The format that was last given for the headers of this name, or else [`Format::String`].
    #[inline]
    pub fn header_format(&self, name: &[u8]) -> Format {
        let given = self.headers.iter().rfind(|header| *header.name == *name);
        given.map_or(Format::String, |header| header.format)
    }

    /// The names of headers with the formats that were given for them, in the order given.
    pub(super) fn header_formats(&self) -> impl ExactSizeIterator<Item = (&[u8], Format)> {
        self.headers.iter().map(|header| (&*header.name, header.format))
    }

    /// A filter that passes the records whose key or value does not decode. A null key or value
    /// counts as decoded. If the value decoder has a [fallback](Decoder::fall_back_on), a value
    /// that has no schema id counts as not decoded.
    pub fn undecodable(&self) -> Filter {
        let [key, value] = [&self.key, &self.value].map(|decoder| {
            let decoder = decoder.clone();
            Filter::judge(move |record| Ok(is_undecodable(&decoder, record)?.into()))
        });
        key.or(value)
    }
}

/// Whether the record's key or value fails to decode, or is left undecoded without an error
/// although the decoder expects an encoding. An example is a key of three bytes in `Format::Int64`.
fn is_undecodable(decoder: &Decoder, record: &RecordView<'_>) -> Result<bool> {
    let Some(stored) = decoder.side().of(record) else { return Ok(false) };
    let may_stay_undecoded = match decoder.kind {
        DecoderKind::Format(Format::Uuid) => is_uuid_text(stored),
        DecoderKind::Format(Format::String) => {
            decoder.fallback.is_none() || decoder.side() == Side::Key
        }
        _ => false,
    };
    decoder.with_memory_limit(|tracker| {
        with_scratch(|scratch| {
            let decoded =
                decoder.decode_in_style(record, stored, Style::Display, scratch, tracker)?;
            Ok(decoded.error.is_some() || (decoded.encoding.is_none() && !may_stay_undecoded))
        })
    })
}

impl Default for Decoders {
    fn default() -> Self {
        Self::new()
    }
}
