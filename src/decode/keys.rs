//! Keys that are looked up by what they mean, since one key can be stored as many different bytes.

use std::sync::Arc;

use super::decoder::{Decoder, Reading, with_scratch};
use super::error::{Error, ErrorKind, Result};
use super::format::Format;
use super::index_name::add_term;
use super::json::node::Node;
use super::json::{self, canonical};
use super::memory::Meter;
use super::visit::{Style, Writer};
use crate::query::{Filter, KeyNamer, KeyNames, Query, Verdict};
use crate::record::{Record, RecordView};

impl Decoder {
    /// Appends the name of a key that is typed as this decoder shows it, for [`Query::keys`] together
    /// with [`Query::decode_keys`].
    ///
    /// Unless it [decodes keys to match them](Self::matches_decoded), that is the stored key.
    ///
    /// # Errors
    ///
    /// If it is not of the decoder's form. Nothing is appended then.
    pub fn name_key(&self, typed: &[u8], out: &mut Vec<u8>) -> Result<()> {
        if let Some(format) = self.one_spelling() {
            return format.encode(typed, out);
        }
        let start = out.len();
        if self.reads_text() {
            if !self.name_text(typed, out)? {
                out.extend_from_slice(typed);
            }
            return Ok(());
        }
        let named = self.metered(|meter| {
            let named = json::check(typed).and_then(|()| name(typed, out, meter));
            named.map_err(|why| Error::new(ErrorKind::Syntax, why))
        });
        named.inspect_err(|_| out.truncate(start))
    }

    /// Whether keys have to be decoded to be compared: by a schema or a registry, as JSON, as
    /// MessagePack, as Kafka's own, from a charset, or less a window.
    pub fn matches_decoded(&self) -> bool {
        self.one_spelling().is_none() || self.windowing.is_some()
    }

    /// Gives `take` each name by which the record's key is found. A null key has none.
    ///
    /// A key with parts is named by its JSON, whatever the order of its members and the spelling of its
    /// numbers, and with null members left out. It has up to three names: with its decimals as numbers
    /// or as they are shown, and with or without the defaults of Protobuf fields that are not stored.
    /// An [automatic](Self::auto) decoder first names a decoded string by its text, and text by itself.
    ///
    /// Only the [first](Self::first_key_name) is the same under every version of a schema.
    ///
    /// # Errors
    ///
    /// If the key does not decode or needs more [memory](Self::memory), or the registry gives no answer.
    pub fn key_names(&self, record: &RecordView<'_>, take: impl FnMut(&[u8])) -> Result<()> {
        let mut names = KeyNames::default();
        self.add_names(record, &mut names).map(|()| names.iter().for_each(take))
    }

    /// The name that finds the record's key under every version of its schema, if the key is decoded.
    /// If a look-up has found the record by another name, look this one up too.
    ///
    /// # Errors
    ///
    /// As for [`key_names`](Self::key_names).
    pub fn first_key_name(&self, record: &RecordView<'_>) -> Result<Option<Vec<u8>>> {
        if self.decode(record, &mut Vec::new())?.is_none_or(|key| key.encoding.is_none()) {
            return Ok(None);
        }
        let mut names = KeyNames::default();
        self.add_names(record, &mut names)?;
        Ok(names.iter().next().map(Vec::from))
    }

    /// Passes a record whose key has this [name](Self::name_key).
    pub fn key_is(&self, name: &[u8]) -> Filter {
        if !self.matches_decoded() {
            return Filter::key(name);
        }
        let (decoder, wanted) = (self.clone(), name.to_vec());
        let filter = Filter::judge(move |record| {
            let mut is_it = false;
            match decoder.key_names(record, |name| is_it |= name == wanted) {
                Err(error) if error.is_undecodable() => Ok(decoder.unsure(&error)),
                named => Ok(named.map(|()| Verdict::from(is_it))?),
            }
        });
        let filter = add_term(filter, self.index_name("key"), name);
        filter.on_key(true)
    }

    pub(super) fn add_names(&self, record: &RecordView<'_>, names: &mut KeyNames) -> Result<()> {
        let Some(stored) = self.side().of(record) else { return Ok(()) };
        let inner = self.inner(stored)?;
        names.qualifier = stored.len() - inner.len();
        if self.one_spelling().is_some() {
            names.add(|out| out.extend_from_slice(inner));
            return Ok(());
        }
        if self.is_stored_text(record, stored) {
            return self.add_text_names(stored, names);
        }
        self.metered(|meter| {
            let content = match self.content(record, stored, meter) {
                Ok(content) => content,
                // With no registry a key is its bytes, as it is when there is no charset.
                Err(_) if self.is_auto && self.fallback.is_none() => {
                    return self.add_text_names(inner, names);
                }
                Err(error) => return Err(error),
            };
            if content.reader.reads_text() {
                return self.add_text_names(&content.bytes, names);
            }
            with_scratch(|json| {
                for style in [Style::Least, Style::Compared, Style::Shown] {
                    let mut writer = Writer::new(json, style, meter);
                    content.reader.visit(record, &content.bytes, meter, &mut writer)?;
                    meter.check()?;
                    let has_others = writer.has_styled;
                    if self.is_auto
                        && let Ok(Ok(Node::String(text))) = str::from_utf8(json).map(Node::of)
                    {
                        self.add_text_names(text.as_bytes(), names)?;
                    }
                    names.add(|out| name(json, out, meter)).map_err(Error::undecodable)?;
                    if !has_others {
                        break;
                    }
                }
                Ok(())
            })
        })
    }

    /// Text is known by itself. What was [typed](Self::name_key) as JSON may have been respelt, so it
    /// is also known in that spelling, which in [`Format::Json`] comes first.
    #[inline]
    fn add_text_names(&self, text: &[u8], names: &mut KeyNames) -> Result<()> {
        let mut respelt = Vec::new();
        let is_respelt = self.name_text(text, &mut respelt)?;
        if self.is_auto || !is_respelt {
            names.add(|out| out.extend_from_slice(text));
        }
        if is_respelt && !(self.is_auto && respelt == text) {
            names.add(|out| out.append(&mut respelt));
        }
        Ok(())
    }

    /// Appends text in its one spelling, if it is JSON that is compared by meaning.
    #[inline]
    fn name_text(&self, text: &[u8], out: &mut Vec<u8>) -> Result<bool> {
        let is_by_meaning = match self.reading {
            Reading::Format(Format::Json) => json::is_valid(text),
            _ => self.fallback.is_some() && json::is_composite(text),
        };
        if !is_by_meaning {
            return Ok(false);
        }
        let start = out.len();
        let named = self.metered(|meter| Ok(name(text, out, meter).is_ok()));
        if named != Ok(true) {
            out.truncate(start);
        }
        named
    }

    /// The format, if what is typed in it says what is stored.
    fn one_spelling(&self) -> Option<Format> {
        match self.reading {
            Reading::Format(Format::String) if self.fallback.is_some() => None,
            Reading::Format(Format::String) if self.charset.is_some() => None,
            Reading::Format(format) if !format.has_parts() => Some(format),
            _ => None,
        }
    }

    /// Whether a key that is typed as text may be among these records' keys in a form that this
    /// decoder does not read, so that a miss in their topic proves nothing.
    ///
    /// That is so if one seems to name a schema, or if most are binary. A few binary keys among text
    /// do not count, and nor do any in [`Format::String`].
    pub fn may_miss_text_keys(&self, sample: &[Record]) -> bool {
        if !(self.is_auto || matches!(self.reading, Reading::Format(Format::Json))) {
            return false;
        }
        let (mut keys, mut binary, mut scratch) = (0, 0, Vec::new());
        for record in sample {
            let Ok(Some(key)) = self.decode(&record.view(), &mut scratch) else { continue };
            if key.encoding.is_none() && self.names_schema(&record.view(), key.bytes) {
                return true;
            }
            keys += 1;
            binary += usize::from(is_binary(key.bytes));
        }
        2 * binary > keys
    }
}

fn is_binary(bytes: &[u8]) -> bool {
    let is_control = |character: char| character.is_control() && !character.is_whitespace();
    str::from_utf8(bytes).ok().is_none_or(|text| text.contains(is_control))
}

fn name(json: &[u8], out: &mut Vec<u8>, meter: &Meter<'_>) -> Result<(), String> {
    let text = str::from_utf8(json::tokens::without_bom(json).trim_ascii()).ok();
    text.and_then(|text| canonical::write_without_nulls(text, out, meter))
        .ok_or_else(|| canonical::NO_ONE_SPELLING.into())
}

impl Query {
    /// Compares keys as a decoder reads them: the query's [keys](Self::keys) are then
    /// [names](Decoder::name_key), and it takes each key's latest record from among all the bytes
    /// that mean it, window by window.
    ///
    /// A look-up is [unsure](Verdict::Unsure) of a key that does not decode. There can be no
    /// [partitioner](Self::partitioner), since that hashes bytes. Nothing changes unless the decoder
    /// [matches decoded keys](Decoder::matches_decoded).
    pub fn decode_keys(self, decoder: &Decoder) -> Self {
        let naming = decoder.matches_decoded().then(|| {
            let decoder = decoder.clone();
            Arc::new(KeyNamer {
                index: decoder.index_name("key"),
                rule: Box::new(move |record, names| match decoder.add_names(record, names) {
                    Err(error) if error.is_undecodable() => Ok(decoder.unsure(&error)),
                    named => Ok(named.map(|()| Verdict::Pass)?),
                }),
            })
        });
        let mut query = self;
        query.naming = naming;
        query
    }
}
