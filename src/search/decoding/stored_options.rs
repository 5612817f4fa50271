//! The decoding options that an index stores, so that it can be updated without giving them again.
//!
//! An index file holds them as a JSON array of `NAME=VALUE` items, such as `["--key-format=json"]`.
//! They are spelt as the command's flags and values, and are part of the file format. No secret is
//! stored.

use std::fmt::Display;

use super::options::DecodingOptions;
use crate::cluster::Properties;
use crate::decode::{Format, Framing, Side, Windowing};
use crate::search::encoding::Encoding;
use crate::search::error::{Error, Result};

/// The `NAME=VALUE` items. A name that starts with `-X` is a client property.
#[derive(Default)]
pub(crate) struct StoredOptions(pub(crate) Vec<String>);

impl StoredOptions {
    /// Parses an index's settings, which are a hash, a space and the JSON array. Returns `None` for
    /// an index that another program made.
    pub(crate) fn from_settings(settings: &str) -> Option<Self> {
        let (_hash, label) = settings.split_once(' ')?;
        serde_json::from_str(label).ok().map(Self)
    }

    pub(super) fn add(&mut self, name: impl Display, value: impl Display) {
        self.0.push(format!("{name}={value}"));
    }

    /// The options of the key's and the value's decoder together, and the formats of headers.
    pub(super) fn of_record(key: Self, value: Self, headers: &[(String, Format)]) -> Self {
        let mut all = key;
        all.0.retain(|item| !value.0.contains(item));
        all.0.extend(value.0);
        for (name, format) in headers {
            all.add("--header-format", format_args!("{name}={format}"));
        }
        all
    }

    /// The JSON array, to store in an index.
    pub(super) fn label(&self) -> String {
        serde_json::Value::from(&self.0[..]).to_string()
    }

    /// The URLs of the Schema Registry that the index was built with.
    pub(crate) fn registry(&self) -> Option<&str> {
        self.0.iter().find_map(|item| item.strip_prefix("-Xschema.registry.url="))
    }

    /// Returns the options and properties that make the index's decoder again. The memory limit and
    /// the names of settings are not stored, and are taken from `current`.
    pub(crate) fn parse(&self, current: &DecodingOptions) -> Result<(DecodingOptions, Properties)> {
        let unknown =
            || Error::new(format!("this kseek does not know the flags {}", self.0.join(" ")));
        let mut options = DecodingOptions::new();
        options.memory = current.memory;
        options.names = current.names;
        let mut properties = Properties::new();
        for item in &self.0 {
            let (name, value) = item.split_once('=').ok_or_else(unknown)?;
            match name.strip_prefix("-X") {
                Some(key) => _ = properties.set(key, value),
                None => options = with_item(options, name, value).ok_or_else(unknown)?,
            }
        }
        Ok((options, properties))
    }
}

/// Applies one item. Returns `None` if its name or its value is unknown.
fn with_item(options: DecodingOptions, name: &str, value: &str) -> Option<DecodingOptions> {
    let (side, name) = match name.strip_prefix("--key-") {
        Some(name) => (Side::Key, name),
        None => (Side::Value, name.strip_prefix("--")?),
    };
    Some(match (side, name) {
        (Side::Key, "format") | (Side::Value, "value-format") => {
            options.encoding(side, Encoding::from_name(value)?)
        }
        (Side::Key, "window") => {
            options.key_window(*Windowing::ALL.iter().find(|it| it.name() == value)?)
        }
        (Side::Value, "header-format") => {
            let (name, format) = value.rsplit_once('=')?;
            options.header_format(name, Encoding::from_name(format)?.plain()?)
        }
        (Side::Value, "charset") => options.charset(value.parse().ok()?),
        (Side::Value, "framing") => {
            options.framing(*Framing::ALL.iter().find(|it| it.name() == value)?)
        }
        (Side::Value, "proto-path") => options.proto_path(value),
        (_, "avro-schema") => options.avro_schema(side, value),
        (_, "proto") => options.proto(side, value),
        (_, "message") => options.message(side, value),
        (_, "schema-id") => options.schema_ids(side, value.parse().ok()?),
        _ => return None,
    })
}
