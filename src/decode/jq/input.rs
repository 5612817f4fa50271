//! A record as an expression's input.

use base64::prelude::{BASE64_STANDARD, Engine};
use jaq_json::{Map, Num, Val};

use super::demand::{Demand, Need};
use super::lacking::Lack;
use super::size::{self, MAX_NESTING};
use crate::decode::decoder::{Decoder, Reading, no_fields, with_scratch};
use crate::decode::error::{Error, Result};
use crate::decode::format::{Decoded, Form, Format};
use crate::decode::json::{self, walk};
use crate::decode::memory::Meter;
use crate::decode::schema::SchemaId;
use crate::decode::visit::{Style, computed, too_deep};
use crate::decode::{Decoders, Side};
use crate::record::{RecordView, TimestampType};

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

#[derive(Clone, Copy)]
enum Member {
    Plain(&'static str, fn(&RecordView<'_>) -> Val),
    /// With whether each of its members is needed.
    Side(Side, [bool; 4]),
    Window,
    Headers,
}

impl Input {
    pub(super) fn new(decoders: &Decoders, demand: Demand, expression: &str) -> Self {
        let needs = |name| demand.input.member(name).is_some();
        let all = [
            Member::Plain("topic", |record| record.topic().to_owned().into()),
            Member::Plain("partition", |record| integer(record.partition().into())),
            Member::Plain("offset", |record| integer(record.offset())),
            Member::Plain("timestamp", |record| record.timestamp().map_or(Val::Null, integer)),
            Member::Plain("timestamp_type", |record| match record.timestamp_type() {
                None => Val::Null,
                Some(TimestampType::Append) => word("append"),
                Some(_) => word("create"),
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
            Member::Plain("transaction", |it| {
                it.transaction().map_or(Val::Null, |it| word(it.name()))
            }),
            Member::Plain("producer_id", |record| record.producer_id().map_or(Val::Null, integer)),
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
    ) -> Result<Val> {
        if self.members.is_empty() {
            return Ok(Val::Null);
        }
        let mut object = Map::default();
        for member in &self.members {
            let (name, value) = match *member {
                Member::Plain(name, of) => (name, of(record)),
                Member::Side(side, needed) => {
                    let (lack, error) =
                        with_scratch(|it| self.side(side, needed, record, it, &mut object, meter))?;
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
                    let (start, end) =
                        (integer(window.start()), window.end().map_or(Val::Null, integer));
                    (
                        "key_window",
                        Val::obj(Map::from_iter([(word("start"), start), (word("end"), end)])),
                    )
                }
                Member::Headers => ("headers", self.headers(record, meter)?),
            };
            object.insert(word(name), value);
        }
        Ok(Val::obj(object))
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

    /// Lends `read` the value, if it is to be embedded. Why another is not, `object` tells.
    pub(super) fn with_value<T>(
        &self,
        record: &RecordView<'_>,
        meter: &Meter<'_>,
        read: impl FnOnce(&[u8]) -> Option<T>,
    ) -> Option<T> {
        let (decoder, stored) = (self.decoders.side(Side::Value), record.value()?);
        if decoder.is_stored_text(record, stored) {
            return read(stored);
        }
        with_scratch(|scratch| {
            let decoded = decoder.read(record, stored, Style::Computed, scratch, meter).ok()?;
            meter.check().ok()?;
            (decoded.form == Form::Json || is_text(decoder, &decoded))
                .then(|| read(decoded.bytes))?
        })
    }

    /// What `header` looks in.
    pub(super) fn headers_by_name(&self, record: &RecordView<'_>, meter: &Meter<'_>) -> Val {
        if self.demand.headers == Need::nothing() {
            return Val::Null;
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
            Some((name.to_owned().into(), header.value().map_or(Val::Null, text)))
        });
        Val::obj(headers.collect())
    }

    fn headers(&self, record: &RecordView<'_>, meter: &Meter<'_>) -> Result<Val> {
        meter.add(record.headers().len().saturating_mul(HEADER_BYTES))?;
        let objects = record.headers().map(|header| {
            let mut object = Map::default();
            let format = self.decoders.header_format(header.key());
            for (names, format, bytes) in
                [(KEY, Format::String, Some(header.key())), (VALUE, format, header.value())]
            {
                let (value, encoding) = bytes.map_or((Val::Null, None), |bytes| {
                    with_scratch(|scratch| {
                        as_text(&format.decode_metered(bytes, scratch, meter), meter)
                    })
                });
                object.insert(word(names[0]), value);
                object.extend(encoding.map(|encoding| (word(names[1]), word(encoding))));
            }
            Val::obj(object)
        });
        Ok(objects.collect())
    }

    /// Adds a side's members. Gives what it lacks, and why it did not decode if that matters.
    fn side(
        &self,
        side: Side,
        needed: [bool; 4],
        record: &RecordView<'_>,
        scratch: &mut Vec<u8>,
        object: &mut Map,
        meter: &Meter<'_>,
    ) -> Result<(Option<Lack>, Option<Error>)> {
        let names = if side == Side::Key { KEY } else { VALUE };
        let decoder = self.decoders.side(side);
        let Some(stored) = side.of(record) else {
            object.insert(word(names[0]), Val::Null);
            return Ok((Some(Lack::Everything), None));
        };
        let mut decoded = decoder.read(record, stored, Style::Computed, scratch, meter)?;
        meter.check()?;
        if matches!(decoder.reading, Reading::Format(Format::Double))
            && let Ok(bytes) = decoder.inner(stored).unwrap_or_default().try_into()
            && let Some(spelt) = computed(f64::from_be_bytes(bytes))
        {
            decoded.bytes = spelt.as_bytes();
        }
        let nothing = Need::nothing();
        let need = self.demand.input.member(names[0]).unwrap_or(&nothing);
        let built = match is_embedded(decoder, &decoded).then(|| build(decoded.bytes, need, meter))
        {
            Some(Ok(value)) => Some(value),
            Some(Err(Some(error))) => {
                decoded.error = Some(error);
                None
            }
            None | Some(Err(None)) => None,
        };
        // Asking text for a field fails, which is a doubt by itself unless the failure is caught.
        let hides_fields = self.may_catch && built.is_none() && need.names_fields();
        let is_plain_text = (hides_fields || decoded.error.is_some())
            && self.decoders.side(side).is_plain_text(record);
        let lack = match built {
            Some(Val::Null) => Some(Lack::Everything),
            Some(Val::Obj(_)) => Some(Lack::Nothing),
            Some(_) => Some(Lack::Fields),
            None => None,
        };
        let (value, encoding) = match built {
            Some(value) => (value, decoded.encoding),
            None => as_text(&decoded, meter),
        };

        let error = decoded.error.as_ref().filter(|_| needed[2]).map(|it| it.to_string().into());
        let id = decoded.schema_id.filter(|_| needed[3]).map(|id| match id {
            SchemaId::Number(number) => integer(number),
            SchemaId::Guid(_) => id.to_string().into(),
        });
        let members = [Some(value), encoding.filter(|_| needed[1]).map(word), error, id];
        for (name, member) in names.into_iter().zip(members) {
            object.extend(member.map(|member| (word(name), member)));
        }
        let hidden = || (hides_fields && !is_plain_text).then(|| decoder.named(no_fields()));
        let error = decoded.error.or_else(hidden);
        Ok((lack, error.filter(|_| needed[0] && !is_plain_text)))
    }
}

/// Whether it is taken as the JSON that it is, if it is any. A stored key stays the text that is typed.
fn is_embedded(decoder: &Decoder, decoded: &Decoded<'_>) -> bool {
    match (decoded.form, &decoder.reading) {
        _ if is_text(decoder, decoded) => decoder.side() == Side::Value,
        (Form::Text, Reading::Format(Format::Int32 | Format::Int64 | Format::Double)) => true,
        (form, _) => form == Form::Json,
    }
}

/// Whether no format or schema applies to it.
fn is_text(decoder: &Decoder, decoded: &Decoded<'_>) -> bool {
    matches!(decoder.reading, Reading::Format(Format::String))
        && decoded.encoding.is_none()
        && decoded.error.is_none()
}

/// The needed parts of a document. The error is `None` if it is not JSON.
fn build(json: &[u8], need: &Need, meter: &Meter<'_>) -> Result<Val, Option<Error>> {
    let json = json::without_bom(json);
    let Need::Members(needs) = need else {
        walk::find(json, &[]).map_err(|_| None)?;
        return parse(json, meter);
    };
    let (mut object, mut fault) = (Map::default(), Ok(()));
    let is_object = walk::members(json, |name, value| {
        if let Some((name, need)) = needs.iter().find(|(wanted, _)| name.is(wanted)) {
            let value =
                if *need == Need::All { parse(value, meter) } else { build(value, need, meter) };
            match value {
                Ok(value) => _ = object.insert(name.clone().into(), value),
                Err(error) => fault = Err(error),
            }
        }
    });
    if is_object.map_err(|_| None)? { fault.map(|()| Val::obj(object)) } else { parse(json, meter) }
}

/// Valid JSON.
pub(super) fn parse(json: &[u8], meter: &Meter<'_>) -> Result<Val, Option<Error>> {
    let count = |bytes| meter.add(bytes).map_err(|exceeded| Some(exceeded.into()));
    // Most fields are of these two kinds, for which jaq's parser takes several times as long.
    match json {
        [b'"', text @ .., b'"'] if !text.contains(&b'\\') => {
            count(text.len())?;
            return Ok(Val::utf8_str(text.to_vec()));
        }
        [b'1'..=b'9', ..] if let Ok(Ok(number)) = str::from_utf8(json).map(str::parse) => {
            return Ok(integer(number));
        }
        _ => {}
    }
    // Shorter text can neither nest too deep nor take much memory.
    if json.len() > MAX_NESTING {
        count(size::parsed_bytes(json).ok_or_else(|| Some(too_deep().into()))?)?;
    }
    jaq_json::read::parse_single(json).map_err(|error| Some(Error::undecodable(error.to_string())))
}

/// With its encoding.
fn as_text(decoded: &Decoded<'_>, meter: &Meter<'_>) -> (Val, Option<&'static str>) {
    let (text, base64) = string(decoded.bytes, meter);
    (text, decoded.encoding.or(base64))
}

fn string(bytes: &[u8], meter: &Meter<'_>) -> (Val, Option<&'static str>) {
    let text = str::from_utf8(bytes);
    let length = if text.is_ok() { bytes.len() } else { bytes.len().div_ceil(3) * 4 };
    match text {
        _ if meter.add(size::string_bytes(length)).is_err() => (Val::Null, None),
        Ok(text) => (text.to_owned().into(), None),
        Err(_) => (BASE64_STANDARD.encode(bytes).into(), Some("base64")),
    }
}

fn word(text: &'static str) -> Val {
    Val::utf8_str(text)
}

fn integer(number: i64) -> Val {
    Val::Num(Num::from_integral(number))
}
