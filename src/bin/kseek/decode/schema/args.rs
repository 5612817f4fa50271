//! The flags that say where schemas come from.

mod recipe;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use kseek::Properties;

use super::frame::Framing;
use super::registry::{self, Registry};
use super::{Side, Source, avro, protobuf};
use crate::flags::Format;

#[derive(clap::Args)]
#[group(id = "schemas")]
pub(crate) struct Args {
    #[command(flatten)]
    registry: registry::Flags,

    /// The Avro schema that values were written with; repeat for the schemas that it refers to
    #[arg(long, value_name = "FILE", conflicts_with = "proto")]
    avro_schema: Vec<PathBuf>,

    /// The .proto file that values were written with
    #[arg(long, value_name = "FILE")]
    proto: Option<PathBuf>,

    /// The values' message, when the .proto file has several
    #[arg(long, value_name = "NAME", requires = "proto")]
    message: Option<String>,

    /// As --avro-schema, for keys
    #[arg(long, value_name = "FILE", conflicts_with = "key_proto", hide_short_help = true)]
    key_avro_schema: Vec<PathBuf>,

    /// As --proto, for keys
    #[arg(long, value_name = "FILE", hide_short_help = true)]
    key_proto: Option<PathBuf>,

    /// As --message, for keys
    #[arg(long, value_name = "NAME", requires = "key_proto", hide_short_help = true)]
    key_message: Option<String>,

    /// A folder in which to look for the imports of .proto files; repeatable
    #[arg(long, value_name = "DIR", hide_short_help = true)]
    proto_path: Vec<PathBuf>,

    /// Whether records read by a schema file carry a registry's schema id [default: whichever fits]
    #[arg(long, value_name = "FRAMING", hide_short_help = true)]
    framing: Option<Framing>,

    /// Keys and values share one registry, and so its connections and what it has fetched.
    #[arg(skip)]
    shared: OnceLock<Result<Option<Arc<Registry>>, String>>,
}

impl Args {
    /// The format that the flags ask for by naming a schema's source.
    pub(super) fn implied_format(&self, side: Side) -> Option<Format> {
        let files = self.files(side);
        if !files.avro.is_empty() {
            Some(Format::Avro)
        } else if files.proto.is_some() {
            Some(Format::Protobuf)
        } else {
            (side == Side::Value && self.registry.has_url()).then_some(Format::Registry)
        }
    }

    /// Loads the schema files for `format`, or failing those prepares to ask the registry.
    pub(super) fn source(
        &self,
        side: Side,
        format: Format,
        config: &Properties,
    ) -> Result<Source, String> {
        let Files { prefix, avro, proto, message } = self.files(side);
        Ok(match (format, avro, proto) {
            (Format::Avro, [main, references @ ..], _) => {
                Source::Avro(avro::Schema::load(main, references)?, self.framing)
            }
            (Format::Protobuf, _, Some(file)) => {
                let schema = protobuf::Schema::load(file, &self.proto_path, message, prefix)?;
                Source::Protobuf(schema, self.framing)
            }
            (_, [_, ..], _) => return Err(format!("{prefix}avro-schema is for the format avro")),
            (_, _, Some(_)) => return Err(format!("{prefix}proto is for the format protobuf")),
            (_, [], None) => Source::Registry(self.registry(config)?.ok_or_else(|| {
                let or = match format {
                    Format::Avro => format!(" or {prefix}avro-schema FILE"),
                    Format::Protobuf => format!(" or {prefix}proto FILE"),
                    _ => " or the property schema.registry.url".to_owned(),
                };
                format!("decoding needs a schema: give --schema-registry URL{or}")
            })?),
        })
    }

    fn registry(&self, config: &Properties) -> Result<Option<Arc<Registry>>, String> {
        let open = || Ok(Registry::new(&self.registry, config)?.map(Arc::new));
        self.shared.get_or_init(open).clone()
    }

    fn files(&self, side: Side) -> Files<'_> {
        let (prefix, avro, proto, message) = match side {
            Side::Key => ("--key-", &self.key_avro_schema, &self.key_proto, &self.key_message),
            Side::Value => ("--", &self.avro_schema, &self.proto, &self.message),
        };
        Files { prefix, avro, proto: proto.as_ref(), message: message.as_deref() }
    }
}

/// The schema files of one side.
struct Files<'a> {
    /// How this side's flags begin.
    prefix: &'static str,
    avro: &'a [PathBuf],
    proto: Option<&'a PathBuf>,
    message: Option<&'a str>,
}
