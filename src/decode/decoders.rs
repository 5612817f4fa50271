//! How all the parts of a record are read.

use super::decoder::{Decoder, Reading, with_scratch};
use super::field::Side;
use super::format::{Form, Format, is_uuid_text};
use super::visit::Style;
use crate::query::Filter;

/// A decoder for keys, one for values, and a format for each header. By default all are read as they
/// are stored.
#[derive(Clone, Debug)]
pub struct Decoders {
    key: Decoder,
    value: Decoder,
    headers: Vec<(Box<[u8]>, Format)>,
}

impl Decoders {
    /// Reads everything as it is stored.
    pub fn new() -> Self {
        let [key, value] = [Side::Key, Side::Value].map(|side| Decoder::new(side, Format::String));
        Self { key, value, headers: Vec::new() }
    }

    /// Reads this decoder's side with it.
    #[must_use]
    pub fn with(self, decoder: Decoder) -> Self {
        match decoder.side() {
            Side::Key => Self { key: decoder, ..self },
            Side::Value => Self { value: decoder, ..self },
        }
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

    /// Passes the records whose key or value does not decode. Null always does.
    pub fn undecodable(&self) -> Filter {
        let [key, value] = [&self.key, &self.value].map(|decoder| {
            let decoder = decoder.clone();
            Filter::judge(move |record| {
                let Some(stored) = decoder.side().of(record) else { return Ok(false.into()) };
                let reader = decoder.inner(stored).and_then(|inner| decoder.for_fields(inner));
                let Ok(reader) = reader else { return Ok(true.into()) };
                let is_plain = match reader.reading {
                    Reading::Format(Format::Uuid) => is_uuid_text(stored),
                    Reading::Format(format) => format == Format::String,
                    Reading::Schema(_) | Reading::Internal => false,
                };
                let form = decoder.metered(|meter| {
                    with_scratch(|scratch| {
                        Ok(reader.read(record, stored, Style::Shown, scratch, meter)?.form)
                    })
                })?;
                Ok((form == Form::Stored && !is_plain).into())
            })
        });
        key.or(value)
    }
}

impl Default for Decoders {
    fn default() -> Self {
        Self::new()
    }
}
