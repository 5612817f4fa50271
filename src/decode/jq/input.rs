//! A record as an expression's input.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::builder::{self, Builder};
use super::demand::{Demand, Need};
use super::lacking::Lack;
use super::value::{Map, Value};
use crate::decode::connect::Envelope;
use crate::decode::content::Content;
use crate::decode::decoder::{Decoder, Reading, with_scratch};
use crate::decode::decoders::Decoders;
use crate::decode::error::{Error, Result};
use crate::decode::field::{Side, timestamp_type_name};
use crate::decode::find::no_fields;
use crate::decode::format::{Decoded, Form, Format};
use crate::decode::internal;
use crate::decode::memory::Meter;
use crate::decode::pointer::PAYLOAD;
use crate::decode::schema::SchemaId;
use crate::decode::visit::Style;
use crate::record::RecordView;

/// What a header's object takes, beside the text of its name and its value.
const HEADER_BYTES: usize = 512;

/// What a side's members are called: itself, its encoding, its error and its schema's id.
type SideNames = [&'static str; 4];
const KEY: SideNames = ["key", "key_encoding", "key_error", "key_schema_id"];
const VALUE: SideNames = ["value", "value_encoding", "value_error", "value_schema_id"];

pub(super) struct Input {
    decoders: Decoders,
    demand: Demand,
    /// The members that are needed, in the order in which they are printed.
    members: Vec<Member>,
    /// Whether the expression may go on after a failure.
    may_catch: bool,
}

/// What was learnt of a record's key and value while they were built.
#[derive(Default)]
pub(super) struct Sides {
    /// Why one that is needed did not decode.
    pub(super) undecoded: Option<Error>,
    /// The key's, and the value's. It is `None` for text, which is looked into only on request.
    lacks: [Option<Lack>; 2],
}

/// A key or a value, and what the record's other members say of it.
struct Read {
    value: Value,
    /// Whether it is JSON or decodes, and so is not just text.
    is_embedded: bool,
    encoding: Option<&'static str>,
    error: Option<Error>,
    schema_id: Option<SchemaId>,
}

#[derive(Clone, Copy)]
enum Member {
    Plain(&'static str, fn(&RecordView<'_>) -> Value),
    /// With whether each of its members is needed.
    Side(Side, [bool; 4]),
    Window,
    Headers,
}

impl Input {
    pub(super) fn new(decoders: &Decoders, demand: Demand, expression: &str) -> Self {
        let needs = |name| demand.input.member(name).is_some();
        let all = [
            Member::Plain("topic", |record| record.topic().into()),
            Member::Plain("partition", |record| i64::from(record.partition()).into()),
            Member::Plain("offset", |record| record.offset().into()),
            Member::Plain("timestamp", |record| record.timestamp().into()),
            Member::Plain("timestamp_type", |record| {
                record.timestamp_type().map(timestamp_type_name).into()
            }),
            Member::Side(Side::Key, KEY.map(needs)),
            Member::Window,
            Member::Side(Side::Value, VALUE.map(needs)),
            Member::Headers,
        ];
        let members = all.into_iter().filter(|member| match member {
            Member::Plain(name, _) => needs(name),
            Member::Side(_, needed) => needed.contains(&true),
            Member::Window => needs("key_window"),
            Member::Headers => needs("headers"),
        });
        // These are printed only on request, so the whole object has them only if they are named.
        let on_request = [
            Member::Plain("transaction", |it| it.transaction().map(|it| it.name()).into()),
            Member::Plain("producer_id", |record| record.producer_id().into()),
        ];
        let is_requested = |member: &Member| matches!(member, Member::Plain(name, _) if needs(name) && expression.contains(name));
        let members = members.chain(on_request.into_iter().filter(is_requested)).collect();
        let may_catch = ["?", "//", "try"].iter().any(|it| expression.contains(it));
        Self { decoders: decoders.clone(), members, demand, may_catch }
    }

    /// A member that the expression names, and that no record has.
    pub(super) fn unknown_member(&self) -> Option<&str> {
        let Need::Members(members) = &self.demand.input else { return None };
        let is_known = |name: &str| {
            self.members.iter().any(|member| match *member {
                Member::Plain(own, _) => own == name,
                Member::Side(..) => KEY.contains(&name) || VALUE.contains(&name),
                Member::Window => name == "key_window",
                Member::Headers => name == "headers",
            })
        };
        members.keys().map(String::as_str).find(|name| !is_known(name))
    }

    /// Whether the expression names why a record does not decode, and so has taken that into account.
    pub(super) fn asks_for_errors(&self) -> bool {
        let Need::Members(members) = &self.demand.input else { return false };
        [KEY[2], VALUE[2]].iter().any(|name| members.contains_key(*name))
    }

    pub(super) fn object(
        &self,
        record: &RecordView<'_>,
        sides: &mut Sides,
        meter: &Meter<'_>,
    ) -> Result<Value> {
        if self.members.is_empty() {
            return Ok(Value::Null);
        }
        let mut object = Map::default();
        for member in &self.members {
            let (name, value) = match *member {
                Member::Plain(name, of) => (name, of(record)),
                Member::Side(side, needed) => {
                    let (lack, error) = self.side(side, needed, record, &mut object, meter)?;
                    sides.lacks[usize::from(side == Side::Value)] = lack;
                    if let Some(error) = error {
                        sides.undecoded.get_or_insert(error.within(side));
                    }
                    continue;
                }
                Member::Window => {
                    let Some(window) = self.decoders.side(Side::Key).window(record) else {
                        continue;
                    };
                    let times = [("start", window.start().into()), ("end", window.end().into())];
                    ("key_window", Value::from_members(times))
                }
                Member::Headers => ("headers", self.headers(record, meter)?),
            };
            object.insert(name.into(), value);
        }
        Ok(Value::object(object))
    }

    /// What the key and the value plainly lack.
    #[cold]
    pub(super) fn lacks(&self, record: &RecordView<'_>, sides: &Sides) -> [Lack; 2] {
        [Side::Key, Side::Value].map(|side| match sides.lacks[usize::from(side == Side::Value)] {
            Some(lack) => lack,
            None if self.decoders.side(side).is_plain_text(record) => Lack::Fields,
            None => Lack::Nothing,
        })
    }

    pub(super) fn needs_value(&self) -> bool {
        self.demand.input.member(VALUE[0]).is_some()
    }

    /// Lends `read` the value, if it is text where JSON is expected.
    pub(super) fn with_json<T>(
        &self,
        record: &RecordView<'_>,
        meter: &Meter<'_>,
        read: impl FnOnce(&[u8]) -> Option<T>,
    ) -> Option<T> {
        let (decoder, stored) = (self.decoders.side(Side::Value), record.value()?);
        if decoder.is_stored_text(record, stored) {
            return read(stored);
        }
        let Content { bytes, reader } = decoder.content(record, stored, meter).ok()?;
        reader.reads_text().then(|| read(&bytes))?
    }

    /// What `header` looks in.
    pub(super) fn headers_by_name(&self, record: &RecordView<'_>, meter: &Meter<'_>) -> Value {
        if self.demand.headers == Need::nothing() {
            return Value::Null;
        }
        let headers = record.headers().filter_map(|header| {
            let name = str::from_utf8(header.key()).ok();
            let name = name.filter(|name| self.demand.headers.member(name).is_some())?;
            let format = self.decoders.header_format(header.key());
            let text = |it| {
                with_scratch(|scratch| {
                    string(format.decode_metered(it, scratch, meter).bytes, meter).0
                })
            };
            meter.add(HEADER_BYTES + name.len()).ok()?;
            Some((name.to_owned(), header.value().map_or(Value::Null, text)))
        });
        Value::object(headers.collect())
    }

    fn headers(&self, record: &RecordView<'_>, meter: &Meter<'_>) -> Result<Value> {
        meter.add(record.headers().len().saturating_mul(HEADER_BYTES))?;
        let objects = record.headers().map(|header| {
            let mut object = Map::default();
            let format = self.decoders.header_format(header.key());
            for (names, format, bytes) in
                [(KEY, Format::String, Some(header.key())), (VALUE, format, header.value())]
            {
                let (value, encoding) = bytes.map_or((Value::Null, None), |bytes| {
                    with_scratch(|scratch| {
                        as_text(&format.decode_metered(bytes, scratch, meter), meter)
                    })
                });
                object.insert(names[0].into(), value);
                object.extend(encoding.map(|encoding| (names[1].into(), encoding.into())));
            }
            Value::object(object)
        });
        Ok(objects.collect())
    }

    /// Adds a side's members. Gives what it lacks, and why it did not decode if that matters.
    fn side(
        &self,
        side: Side,
        needed: [bool; 4],
        record: &RecordView<'_>,
        object: &mut Map,
        meter: &Meter<'_>,
    ) -> Result<(Option<Lack>, Option<Error>)> {
        let names = if side == Side::Key { KEY } else { VALUE };
        let decoder = self.decoders.side(side);
        let Some(stored) = side.of(record) else {
            object.insert(names[0].into(), Value::Null);
            return Ok((Some(Lack::Everything), None));
        };
        let nothing = Need::nothing();
        let need = self.demand.input.member(names[0]).unwrap_or(&nothing);
        let Read { value, is_embedded, encoding, error, schema_id } =
            read(decoder, record, stored, need, meter)?;
        meter.check()?;
        // Asking text for a field fails, which is a doubt by itself unless the failure is caught.
        let hides_fields = self.may_catch && !is_embedded && need.names_fields();
        let is_plain_text = (hides_fields || error.is_some()) && decoder.is_plain_text(record);
        let lack = is_embedded.then_some(match value {
            Value::Null => Lack::Everything,
            Value::Object(_) => Lack::Nothing,
            _ => Lack::Fields,
        });

        let reason = error.as_ref().filter(|_| needed[2]).map(|it| it.to_string().into());
        let id = schema_id.filter(|_| needed[3]).map(|id| match id {
            SchemaId::Number(number) => number.into(),
            SchemaId::Guid(_) => id.to_string().into(),
        });
        let members = [Some(value), encoding.filter(|_| needed[1]).map(Value::from), reason, id];
        for (name, member) in names.into_iter().zip(members) {
            object.extend(member.map(|member| (name.into(), member)));
        }
        let hidden = || (hides_fields && !is_plain_text).then(no_fields);
        let error = error.or_else(hidden).map(|error| decoder.named(error));
        Ok((lack, error.filter(|_| needed[0] && !is_plain_text)))
    }
}

/// The needed parts of a key or a value.
fn read(
    decoder: &Decoder,
    record: &RecordView<'_>,
    stored: &[u8],
    need: &Need,
    meter: &Meter<'_>,
) -> Result<Read> {
    let Content { bytes, reader } = match decoder.content(record, stored, meter) {
        Ok(content) => content,
        Err(error) if error.is_undecodable() => {
            let inner = decoder.inner(stored).unwrap_or(stored);
            return Ok(Read::text(Decoded::failed(inner, decoder.named(error)), meter));
        }
        Err(error) => return Err(error),
    };
    let built = build(reader, record, &bytes, need, meter);
    meter.check()?;
    let fault = match built {
        Ok(Some(read)) => return Ok(read),
        Ok(None) => None,
        Err(error) if error.is_undecodable() => Some(error),
        Err(error) => return Err(error),
    };
    with_scratch(|scratch| {
        let mut decoded = reader.read_bytes(record, &bytes, Style::Shown, scratch, meter)?;
        let is_number = matches!(
            reader.reading,
            Reading::Format(Format::Int32 | Format::Int64 | Format::Double)
        );
        if is_number
            && decoded.form == Form::Text
            && let Some(number) = builder::from_json(decoded.bytes, need, meter)?
        {
            return Ok(Read::embedded(number, decoded.encoding, None));
        }
        decoded.error = decoded.error.or(fault).map(|error| decoder.named(error));
        Ok(Read::text(decoded, meter))
    })
}

/// Builds content that has parts. Gives `None` for any other.
fn build(
    reader: &Decoder,
    record: &RecordView<'_>,
    content: &[u8],
    need: &Need,
    meter: &Meter<'_>,
) -> Result<Option<Read>> {
    let encoding = match &reader.reading {
        // A stored key stays the text that is typed.
        Reading::Format(Format::String) if reader.side() == Side::Key => return Ok(None),
        Reading::Format(Format::String) => None,
        Reading::Format(format) if !format.has_parts() => return Ok(None),
        Reading::Format(format) => Some(format.name()),
        Reading::Schema(source) => Some(source.name()),
        Reading::Internal => Some(internal::NAME),
    };
    let mut builder = Builder::new(need, meter);
    let mut schema_id = None;
    if !reader.reads_text() {
        schema_id = reader.visit(record, content, meter, &mut builder)?;
    } else if need.member(PAYLOAD).is_some()
        && let Some(envelope) = Envelope::of(content, meter)?
    {
        envelope.visit(&mut builder)?;
    } else {
        let value = builder::from_json(content, need, meter)?;
        return Ok(value.map(|value| Read::embedded(value, encoding, None)));
    }
    Ok(Some(Read::embedded(builder.finish(), encoding, schema_id)))
}

impl Read {
    fn embedded(value: Value, encoding: Option<&'static str>, schema_id: Option<SchemaId>) -> Self {
        Self { value, is_embedded: true, encoding, error: None, schema_id }
    }

    fn text(decoded: Decoded<'_>, meter: &Meter<'_>) -> Self {
        let (value, encoding) = as_text(&decoded, meter);
        let Decoded { error, schema_id, .. } = decoded;
        Self { value, is_embedded: false, encoding, error, schema_id }
    }
}

/// With its encoding.
fn as_text(decoded: &Decoded<'_>, meter: &Meter<'_>) -> (Value, Option<&'static str>) {
    let (text, base64) = string(decoded.bytes, meter);
    (text, decoded.encoding.or(base64))
}

fn string(bytes: &[u8], meter: &Meter<'_>) -> (Value, Option<&'static str>) {
    let text = str::from_utf8(bytes);
    let length = if text.is_ok() { bytes.len() } else { bytes.len().div_ceil(3) * 4 };
    match text {
        _ if meter.add(length).is_err() => (Value::Null, None),
        Ok(text) => (text.into(), None),
        Err(_) => (BASE64_STANDARD.encode(bytes).into(), Some("base64")),
    }
}
