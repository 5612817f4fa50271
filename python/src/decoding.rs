//! Turns the arguments that say how records are read into the library's `DecodingOptions`.

use kseek::decode::{Framing, Setting, Side, Windowing};
use kseek::search::{DecodingOptions, Encoding};

use crate::argument::Argument;
use crate::error::Result;

pub(crate) fn no_options() -> DecodingOptions {
    DecodingOptions::new().name_settings(argument_name)
}

pub(crate) fn apply(options: DecodingOptions, argument: &Argument) -> Result<DecodingOptions> {
    let (side, name) = match argument.name.strip_prefix("key_") {
        Some(name) => (Side::Key, name),
        None => (Side::Value, &*argument.name),
    };
    let text = argument.text()?;
    Ok(match name {
        "format" | "value_format" => {
            options.encoding(side, one_of(argument, Encoding::ALL, Encoding::name)?)
        }
        "header_format" => {
            let (header, format) = argument.pair()?;
            let format = Encoding::from_name(format).and_then(Encoding::text_format);
            let expected = "expected string, hex, base64, int32, int64, double or uuid";
            options.header_format(header, format.ok_or_else(|| argument.invalid(expected))?)
        }
        "charset" => options.charset(argument.parse()?),
        "window" => options.key_window(one_of(argument, Windowing::ALL, Windowing::name)?),
        "framing" => options.framing(one_of(argument, Framing::ALL, Framing::name)?),
        "avro_schema" => options.avro_schema(side, text),
        "proto" => options.proto(side, text),
        "proto_path" => options.proto_path(text),
        "message" => options.message(side, text),
        "schema_id" => options.schema_ids(side, argument.parse()?),
        "schema_registry" => options.registry(text),
        "schema_registry_user" => options.registry_user(text),
        "schema_registry_token" => options.registry_token(text),
        "schema_registry_ca" => options.registry_ca(text),
        "schema_registry_cert" => options.registry_certificate(text),
        "schema_registry_key" => options.registry_key(text),
        _ => return Err(argument.unknown()),
    })
}

/// The one of `all` that the argument names.
fn one_of<T: Copy>(argument: &Argument, all: &[T], name: fn(T) -> &'static str) -> Result<T> {
    argument.choice(&Vec::from_iter(all.iter().map(|&it| (name(it), it))))
}

/// The argument by which error messages refer to one of the library's decoding settings.
fn argument_name(side: Side, setting: Setting) -> Option<String> {
    let prefix = if side == Side::Key { "key_" } else { "" };
    Some(match setting {
        Setting::Format => format!("{side}_format="),
        Setting::Framing => "framing=".into(),
        Setting::References => format!("{prefix}avro_schema="),
        Setting::Message => format!("{prefix}message="),
        Setting::SchemaIds => format!("{prefix}schema_id="),
        Setting::ImportFolders => "proto_path=".into(),
        Setting::Registry => "schema_registry=".into(),
        Setting::Credentials => "schema_registry_user= or schema_registry_token=".into(),
        Setting::Trust => "schema_registry_ca=".into(),
        Setting::Identity => "schema_registry_cert=".into(),
        Setting::Memory => "memory=".into(),
        _ => return None,
    })
}
