//! Builds a jq expression's input from a record: the object that `--json` prints, reduced to the
//! members that the expression reads.

use super::absence::Absence;
use super::key_or_value::KeyOrValue;
use super::usage::{InputUsage, Projection};
use super::value::{Map, Value};
use crate::decode::decoder::with_scratch;
use crate::decode::decoders::Decoders;
use crate::decode::error::{Error, Result};
use crate::decode::field::Side;
use crate::decode::find::no_fields;
use crate::decode::format::Format;
use crate::decode::memory::MemoryTracker;
use crate::decode::record_json::{self, Annotation, Annotations, Member, MemberWriter, Scalar};
use crate::record::RecordView;

/// The memory that a header's object takes, not counting the text of its name and its value.
const HEADER_BYTES: usize = 512;

/// Builds the input of one expression, for any number of records.
pub(super) struct InputBuilder {
    decoders: Decoders,
    usage: InputUsage,
    /// The members to build, as a set of [`bit`]s.
    wanted: u32,
    /// Whether the expression may catch a failure. This is true if `?`, `//` or `try` is anywhere
    /// in its text, even in a string.
    may_catch: bool,
}

/// What building the input showed about one record's key and value.
#[derive(Default)]
pub(super) struct DecodeReport {
    /// Why the key or the value did not decode, if the expression reads it.
    pub(super) error: Option<Error>,
    /// How much of the key is certainly absent. This is `None` for a key that was not parsed:
    /// telling plain text from damaged data takes time, so `absences` does that only when asked.
    key_absence: Option<Absence>,
    /// What is absent from the value, or `None` for a value that was not parsed.
    value_absence: Option<Absence>,
}

impl InputBuilder {
    pub(super) fn new(decoders: &Decoders, usage: InputUsage, expression: &str) -> Self {
        let mut wanted = 0;
        match &usage.input {
            Projection::All => wanted = u32::MAX,
            Projection::Members(members) => {
                for member in members.keys().filter_map(|name| Member::from_name(name)) {
                    wanted |= bit(member);
                }
            }
        }
        // `--json` prints these two only on request. Likewise an expression that reads the whole
        // object gets them only if it names them.
        for member in [Member::Transaction, Member::ProducerId] {
            if !expression.contains(member.name()) {
                wanted &= !bit(member);
            }
        }
        let may_catch = ["?", "//", "try"].iter().any(|it| expression.contains(it));
        Self { decoders: decoders.clone(), usage, wanted, may_catch }
    }

    /// A member that the expression names, and that no record has.
    pub(super) fn unknown_member(&self) -> Option<&str> {
        let Projection::Members(members) = &self.usage.input else { return None };
        let is_known = |name: &str| Member::from_name(name).is_some_and(|it| self.wants(it));
        members.keys().map(String::as_str).find(|name| !is_known(name))
    }

    /// Whether the expression names `key_error` or `value_error`, and so itself deals with records
    /// that do not decode.
    pub(super) fn reads_errors(&self) -> bool {
        self.usage.input != Projection::All
            && (self.wants(Member::KeyError) || self.wants(Member::ValueError))
    }

    #[inline]
    pub(super) fn wants(&self, member: Member) -> bool {
        self.wanted & bit(member) != 0
    }

    /// Builds the record's object, or null if the expression reads no member of it.
    pub(super) fn build(
        &self,
        record: &RecordView<'_>,
        report: &mut DecodeReport,
        tracker: &MemoryTracker<'_>,
    ) -> Result<Value> {
        if self.wanted == 0 {
            return Ok(Value::Null);
        }
        let mut writer = JqMembers { input: self, record, tracker, report, object: Map::default() };
        record_json::write_members(record, &mut writer)?;
        Ok(Value::object(writer.object))
    }

    /// How much is certainly absent from the key and from the value, in that order: nothing, all
    /// fields, or everything.
    #[cold]
    pub(super) fn absences(&self, record: &RecordView<'_>, report: &DecodeReport) -> [Absence; 2] {
        let resolve = |side, known| match known {
            Some(absence) => absence,
            None if self.decoders.side(side).is_plain_text(record) => Absence::Fields,
            None => Absence::None,
        };
        [resolve(Side::Key, report.key_absence), resolve(Side::Value, report.value_absence)]
    }

    /// The object in which the built-in `header(name)` looks up a header's value. It has only the
    /// headers that the expression asks for.
    pub(super) fn headers_by_name(
        &self,
        record: &RecordView<'_>,
        tracker: &MemoryTracker<'_>,
    ) -> Value {
        if self.usage.headers == Projection::nothing() {
            return Value::Null;
        }
        let headers = record.headers().filter_map(|header| {
            let name = str::from_utf8(header.key()).ok();
            let name = name.filter(|name| self.usage.headers.member(name).is_some())?;
            let format = self.decoders.header_format(header.key());
            // Over the memory limit the header is left out, and the caller's `tracker.check()`
            // fails.
            tracker.add(HEADER_BYTES + name.len()).ok()?;
            let value = header.value().map(|bytes| header_text(format, bytes, tracker).value);
            Some((name.to_owned(), value.into()))
        });
        Value::object(headers.collect())
    }
}

fn bit(member: Member) -> u32 {
    1 << member as u32
}

/// A header's name or value as a string.
fn header_text(format: Format, bytes: &[u8], tracker: &MemoryTracker<'_>) -> KeyOrValue {
    with_scratch(|scratch| {
        KeyOrValue::text(format.decode_with_limit(bytes, scratch, tracker), tracker)
    })
}

/// Collects the members of one record in a jq object.
struct JqMembers<'a> {
    input: &'a InputBuilder,
    record: &'a RecordView<'a>,
    tracker: &'a MemoryTracker<'a>,
    report: &'a mut DecodeReport,
    object: Map,
}

impl JqMembers<'_> {
    fn insert(&mut self, member: Member, value: Value) {
        self.object.insert(member.name().into(), value);
    }

    fn report_absence(&mut self, side: Side, absence: Absence) {
        match side {
            Side::Key => self.report.key_absence = Some(absence),
            Side::Value => self.report.value_absence = Some(absence),
        }
    }
}

impl MemberWriter for JqMembers<'_> {
    #[inline]
    fn wants(&self, member: Member) -> bool {
        self.input.wants(member)
    }

    fn scalar(&mut self, member: Member, value: Scalar<'_>) {
        let value = match value {
            Scalar::Null => Value::Null,
            Scalar::Integer(integer) => integer.into(),
            Scalar::Word(text) | Scalar::Text(text) => text.into(),
            Scalar::Display(text) => text.to_string().into(),
        };
        self.insert(member, value);
    }

    fn key_or_value(&mut self, side: Side) -> Result<Annotations<'static>> {
        let member = Member::from(side);
        let Some(stored) = side.of(self.record) else {
            self.insert(member, Value::Null);
            self.report_absence(side, Absence::Everything);
            return Ok(Annotations::default());
        };
        let input = self.input;
        let decoder = input.decoders.side(side);
        let nothing = Projection::nothing();
        let projection = input.usage.input.member(member.name()).unwrap_or(&nothing);
        let KeyOrValue { value, is_parsed, annotations } =
            KeyOrValue::decode(decoder, self.record, stored, projection, self.tracker)?;
        self.tracker.check()?;
        if is_parsed {
            self.report_absence(side, Absence::of(&value));
        }
        self.insert(member, value);

        // A key or value that was not parsed is a string, and reading a field of it fails. That
        // failure should make the filter unsure whether the record matches, but the expression may
        // catch it. So it is reported here, as a decoding error is. Plain text certainly has no
        // fields, so it is exempt.
        let may_hide_failure = input.may_catch && !is_parsed && projection.names_fields();
        if (may_hide_failure || annotations.error.is_some())
            && self.wants(member)
            && self.report.error.is_none()
            && !decoder.is_plain_text(self.record)
        {
            let error = annotations.error.clone().unwrap_or_else(no_fields);
            self.report.error = Some(decoder.with_setting_names(error).within(side));
        }
        Ok(annotations)
    }

    /// Adds the start and end of a Kafka Streams windowed key.
    fn window(&mut self) {
        if let Some(window) = self.input.decoders.side(Side::Key).window(self.record) {
            let times = [("start", window.start().into()), ("end", window.end().into())];
            self.insert(Member::KeyWindow, Value::from_members(times));
        }
    }

    fn headers(&mut self) -> Result<()> {
        self.tracker.add(self.record.headers().len().saturating_mul(HEADER_BYTES))?;
        let objects = self.record.headers().map(|header| {
            let mut object = Map::default();
            let mut add = |side: Side, format, bytes: Option<&[u8]>| {
                let text = bytes.map(|bytes| header_text(format, bytes, self.tracker));
                let encoding = text.as_ref().and_then(|text| text.annotations.encoding);
                object.insert(Member::from(side).name().into(), text.map(|it| it.value).into());
                if let Some(encoding) = encoding {
                    object.insert(Annotation::Encoding.member(side).name().into(), encoding.into());
                }
            };
            // A header's name and value are shown under the same member names as a record's key and
            // value.
            add(Side::Key, Format::String, Some(header.key()));
            add(Side::Value, self.input.decoders.header_format(header.key()), header.value());
            Value::object(object)
        });
        let headers = objects.collect();
        self.insert(Member::Headers, headers);
        Ok(())
    }
}
