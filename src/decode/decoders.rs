//! How all the parts of a record are read.

use super::decoder::{Decoder, Reading, with_scratch};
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
    headers: Vec<(Box<[u8]>, Format)>,
    /// Whether time buckets follow the system's time zone, and not UTC.
    pub(super) is_local_time: bool,
}

impl Decoders {
    /// Reads each record as what it shows itself to be.
    pub fn new() -> Self {
        let [key, value] = [Side::Key, Side::Value].map(Decoder::auto);
        Self { key, value, headers: Vec::new(), is_local_time: false }
    }

    /// Reads this decoder's side with it.
    #[must_use]
    pub fn with(self, decoder: Decoder) -> Self {
        match decoder.side() {
            Side::Key => Self { key: decoder, ..self },
            Side::Value => Self { value: decoder, ..self },
        }
    }

    /// Has this registry decode the keys and values that name a schema, where no format is given.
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
        self.headers.push((name.as_ref().into(), format));
        self
    }

    /// Gives its present two decoders one [limit](Decoder::memory) to share. A jq filter keeps to that
    /// of the values' decoder.
    #[must_use]
    pub fn memory(mut self, bytes: usize) -> Self {
        self.value = self.value.memory(bytes);
        self.key.memory = self.value.memory.clone();
        self
    }

    /// The decoder of one side.
    #[inline]
    pub fn side(&self, side: Side) -> &Decoder {
        if side == Side::Key { &self.key } else { &self.value }
    }

    /// The format of the headers of this name.
    #[inline]
    pub fn header_format(&self, name: &[u8]) -> Format {
        let given = self.headers.iter().rfind(|(known, _)| **known == *name);
        given.map_or(Format::String, |&(_, format)| format)
    }

    pub(super) fn has_header_formats(&self) -> bool {
        !self.headers.is_empty()
    }

    /// Passes the records whose key or value does not decode. Null always does. A decoder with a
    /// [fallback](Decoder::fall_back_on) expects every value to name a schema.
    pub fn undecodable(&self) -> Filter {
        let [key, value] = [&self.key, &self.value].map(|decoder| {
            let decoder = decoder.clone();
            Filter::judge(move |record| Ok(is_undecodable(&decoder, record)?.into()))
        });
        key.or(value)
    }
}

fn is_undecodable(decoder: &Decoder, record: &RecordView<'_>) -> Result<bool> {
    let Some(stored) = decoder.side().of(record) else { return Ok(false) };
    let may_stay_stored = match decoder.reading {
        Reading::Format(Format::Uuid) => is_uuid_text(stored),
        Reading::Format(Format::String) => {
            decoder.fallback.is_none() || decoder.side() == Side::Key
        }
        _ => false,
    };
    decoder.metered(|meter| {
        with_scratch(|scratch| {
            let decoded = decoder.read(record, stored, Style::Shown, scratch, meter)?;
            Ok(decoded.error.is_some() || (decoded.encoding.is_none() && !may_stay_stored))
        })
    })
}

impl Default for Decoders {
    fn default() -> Self {
        Self::new()
    }
}
