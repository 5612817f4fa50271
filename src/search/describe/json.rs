//! A description as JSON, which is also the form in which it is saved. `docs/formats.md` defines it.

use std::fs::File;
use std::path::Path;

use encoding_rs::UTF_8;
use serde_json::{Value, json};
use uuid::Uuid;

use super::description::{Description, HeaderForm, SideDescription, StoredForm};
use super::field::FieldTypes;
use super::tally::{Example, Tallies, Tally};
use crate::decode::tape::{Kind, MAX_DEPTH};
use crate::decode::{RegisteredSchema, SchemaId};
use crate::search::error::{Error, Result};
use crate::search::escape;
use crate::text_file::{self, Text};

const VERSION: u64 = 1;

/// The member that marks a description, and holds its version.
const MARK: &str = "kseek_description";

/// Every name that a key, a value or a header can have for its format.
const FORMATS: &str = "avro base64 binary double hex int32 int64 internal json msgpack null \
                       protobuf registry text undecodable uuid";

impl Description {
    /// One line of JSON, as `kseek describe --json` prints it.
    pub fn to_json(&self) -> String {
        let header = |form: &HeaderForm| json!({ "name": form.name, "format": form.format });
        let json = json!({
            MARK: VERSION,
            "records": self.records,
            "key": write_side(&self.key),
            "value": write_side(&self.value),
            "headers": write_tallies(&self.headers, header),
            "other_headers": self.headers.others,
            "has_binary_headers": self.has_binary_headers,
        });
        let mut text = Vec::new();
        escape::json_document(&mut text, json.to_string().as_bytes());
        String::from_utf8_lossy(&text).into()
    }

    /// Parses what [`to_json`](Self::to_json) wrote, in this release or an earlier one.
    ///
    /// # Errors
    ///
    /// If the text is not a whole description.
    pub fn from_json(text: &str) -> Result<Self> {
        let json: Value = serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|cause| invalid(format!("it is not JSON: {cause}")))?;
        match json[MARK].as_u64() {
            Some(VERSION) => {}
            Some(version) => return Err(invalid(format!("version {version} needs a newer kseek"))),
            None => return Err(invalid(format!("it has no member `{MARK}`"))),
        }
        let header = |entry: &Value| {
            Ok(HeaderForm {
                name: member(entry, "name", Value::as_str)?.into(),
                format: format(entry)?,
            })
        };
        Ok(Self {
            records: member(&json, "records", Value::as_u64)?,
            key: read_side(&json["key"])?,
            value: read_side(&json["value"])?,
            headers: read_tallies(&json, "headers", "other_headers", header)?,
            has_binary_headers: member(&json, "has_binary_headers", Value::as_bool)?,
        })
    }

    /// Reads a file that holds [`to_json`](Self::to_json)'s text, in UTF-8 or in the encoding that
    /// its byte order mark names.
    ///
    /// # Errors
    ///
    /// If it cannot be read, or is not a whole description.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let name = path.as_ref().display().to_string();
        let bytes = text_file::read(File::open(path), &name).map_err(Error::new)?;
        let text = Text::decode(&bytes, UTF_8);
        text.check(&name).map_err(Error::new)?;
        Self::from_json(&text.text).map_err(|error| error.within(name))
    }
}

/// Two descriptions are equal if their JSON is.
impl PartialEq for Description {
    fn eq(&self, other: &Self) -> bool {
        self.to_json() == other.to_json()
    }
}

impl Eq for Description {}

fn write_side(side: &SideDescription) -> Value {
    let form = |form: &StoredForm| {
        let mut json = json!({ "format": form.format });
        let Some(id) = form.schema_id else { return json };
        json["schema_id"] = match id {
            SchemaId::Number(number) => number.into(),
            guid => guid.to_string().into(),
        };
        if let Some(RegisteredSchema { language, versions }) = side.schemas.get(&id) {
            json["schema_type"] = json!(language);
            let version =
                |(subject, version): &_| json!({ "subject": subject, "version": version });
            json["versions"] = versions.iter().map(version).collect();
        }
        json
    };
    json!({
        "null": side.nulls,
        "text": side.texts,
        "binary": side.binaries,
        "undecodable": side.undecodable,
        "formats": write_tallies(&side.formats, form),
        "other_formats": side.formats.others,
        "decoded": write_field(json!({}), &side.types),
    })
}

fn read_side(json: &Value) -> Result<SideDescription> {
    let mut side = SideDescription::default();
    side.formats = read_tallies(json, "formats", "other_formats", |entry| {
        let schema_id = optional(entry, "schema_id", |id| match id {
            Value::String(guid) => Some(SchemaId::Guid(Uuid::try_parse(guid).ok()?.into_bytes())),
            number => number.as_i64().map(SchemaId::Number),
        })?;
        if let Some((id, language)) = schema_id.zip(optional(entry, "schema_type", Value::as_str)?)
        {
            let version =
                |it: &Value| Some((it["subject"].as_str()?.into(), it["version"].as_i64()?));
            let versions =
                member(entry, "versions", |it| it.as_array()?.iter().map(version).collect())?;
            side.schemas.insert(id, RegisteredSchema { language: language.into(), versions });
        }
        Ok(StoredForm { schema_id, format: format(entry)? })
    })?;
    Ok(SideDescription {
        nulls: member(json, "null", Value::as_u64)?,
        texts: member(json, "text", Value::as_u64)?,
        binaries: member(json, "binary", Value::as_u64)?,
        undecodable: member(json, "undecodable", Value::as_u64)?,
        types: read_field(&json["decoded"], 0)?,
        ..side
    })
}

/// Adds a field's members to the object `json`.
fn write_field(mut json: Value, field: &FieldTypes) -> Value {
    let kind = |(kind, tally): &(Kind, Tally)| write_tally(json!({ "type": kind.name() }), tally);
    json["types"] = field.kinds.iter().map(kind).collect();
    if field.kinds().any(|kind| kind == Kind::Decimal) {
        json["whole_digits"] = field.whole_digits.into();
        json["scale"] = field.scale.into();
    }
    if field.has_repeated_names {
        json["has_repeated_names"] = true.into();
    }
    if !field.members.is_empty() {
        let named = |name| json!({ "name": String::from_utf8_lossy(name) });
        json["members"] =
            field.members.iter().map(|(name, it)| write_field(named(name), it)).collect();
    }
    for (name, items) in [("map_values", &field.map_values), ("elements", &field.elements)] {
        if let Some(items) = items {
            json[name] = write_field(json!({}), items);
        }
    }
    json
}

fn read_field(json: &Value, depth: usize) -> Result<FieldTypes> {
    if depth > MAX_DEPTH {
        return Err(invalid(format!("its fields nest deeper than {MAX_DEPTH} levels")));
    }
    let mut field = FieldTypes::default();
    for entry in member(json, "types", Value::as_array)? {
        let kind = member(entry, "type", |name| Kind::from_name(name.as_str()?))?;
        field.kinds.push((kind, read_tally(entry)?));
    }
    if field.kinds().any(|kind| kind == Kind::Decimal) {
        let digits = |name| member(json, name, |it| u32::try_from(it.as_u64()?).ok());
        (field.whole_digits, field.scale) = (digits("whole_digits")?, digits("scale")?);
    }
    field.has_repeated_names = optional(json, "has_repeated_names", Value::as_bool)? == Some(true);
    for entry in optional(json, "members", Value::as_array)?.into_iter().flatten() {
        let name = member(entry, "name", Value::as_str)?;
        if field.members.insert(name.as_bytes().into(), read_field(entry, depth + 1)?).is_some() {
            return Err(invalid(format!("it lists {} twice", escape::quoted(name.as_bytes()))));
        }
    }
    let items = |name| json.get(name).map(|it| read_field(it, depth + 1).map(Box::new)).transpose();
    (field.map_values, field.elements) = (items("map_values")?, items("elements")?);
    if field.map_values.is_some() && !field.members.is_empty() {
        return Err(invalid("a field has both `members` and `map_values`".into()));
    }
    Ok(field)
}

fn write_tallies<K>(tallies: &Tallies<K>, write_key: impl Fn(&K) -> Value) -> Value {
    tallies.entries.iter().map(|(key, tally)| write_tally(write_key(key), tally)).collect()
}

fn read_tallies<K>(
    json: &Value,
    name: &str,
    name_of_others: &str,
    mut read_key: impl FnMut(&Value) -> Result<K>,
) -> Result<Tallies<K>> {
    let entries = member(json, name, Value::as_array)?.iter();
    let entries = entries.map(|it| Ok((read_key(it)?, read_tally(it)?))).collect::<Result<_>>()?;
    Ok(Tallies { entries, others: member(json, name_of_others, Value::as_u64)? })
}

/// Adds a tally's members to the object `json`.
fn write_tally(mut json: Value, Tally { count, example, .. }: &Tally) -> Value {
    let Example { topic, partition, offset, text, .. } = &**example;
    json["count"] = json!(count);
    json["example"] =
        json!({ "topic": topic, "partition": partition, "offset": offset, "text": text });
    json
}

fn read_tally(json: &Value) -> Result<Tally> {
    let example = member(json, "example", |example| {
        Some(Example {
            topic: example["topic"].as_str()?.into(),
            partition: example["partition"].as_i64()?.try_into().ok()?,
            offset: example["offset"].as_i64()?,
            index: 0,
            text: example["text"].as_str()?.into(),
        })
    })?;
    Ok(Tally {
        count: member(json, "count", Value::as_u64)?,
        example: example.into(),
        record: None,
    })
}

fn format(json: &Value) -> Result<&'static str> {
    member(json, "format", |name| FORMATS.split(' ').find(|known| name == known))
}

fn member<'a, T>(
    json: &'a Value,
    name: &str,
    read: impl FnOnce(&'a Value) -> Option<T>,
) -> Result<T> {
    optional(json, name, read)?.ok_or_else(|| invalid(format!("a member `{name}` is missing")))
}

fn optional<'a, T>(
    json: &'a Value,
    name: &str,
    read: impl FnOnce(&'a Value) -> Option<T>,
) -> Result<Option<T>> {
    let bad = || invalid(format!("a member `{name}` has a value that is not valid"));
    json.get(name).map(|value| read(value).ok_or_else(bad)).transpose()
}

fn invalid(cause: String) -> Error {
    Error::new(format!("not a description: {cause}"))
}
