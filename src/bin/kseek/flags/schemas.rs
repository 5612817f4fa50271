//! The flags that say where schemas come from.

use std::path::PathBuf;

use clap::{ArgGroup, Args, ValueEnum};
use kseek::decode::{self, Side};
use kseek::search::{DecodingOptions, SchemaIds};

#[derive(Args)]
#[command(group(ArgGroup::new("schema_file").args(["avro_schema", "proto"]).multiple(true)))]
#[command(group(ArgGroup::new("key_schema_file").args(["key_avro_schema", "key_proto"]).multiple(true)))]
pub(super) struct SchemaFlags {
    #[command(flatten)]
    registry: RegistryFlags,
    /// The Avro schema that values were written with; repeat for the schemas that it refers to
    #[arg(long, value_name = "FILE", conflicts_with = "proto")]
    avro_schema: Vec<PathBuf>,
    /// A .proto file or a descriptor set that values were written with; repeatable
    #[arg(long, value_name = "FILE")]
    proto: Vec<PathBuf>,
    /// The values' message, when --proto has several
    #[arg(long, value_name = "NAME", requires = "proto")]
    message: Option<String>,
    /// As --avro-schema, for keys
    #[arg(long, value_name = "FILE", conflicts_with = "key_proto", hide_short_help = true)]
    key_avro_schema: Vec<PathBuf>,
    /// As --proto, for keys
    #[arg(long, value_name = "FILE", hide_short_help = true)]
    key_proto: Vec<PathBuf>,
    /// As --message, for keys
    #[arg(long, value_name = "NAME", requires = "key_proto", hide_short_help = true)]
    key_message: Option<String>,
    /// The schema ids that the values' schema file is for, or any [default: that of the newest
    /// value that fits it]
    #[arg(long, value_name = "IDS", requires = "schema_file", hide_short_help = true)]
    schema_id: Option<SchemaIds>,
    /// As --schema-id, for keys
    #[arg(long, value_name = "IDS", requires = "key_schema_file", hide_short_help = true)]
    key_schema_id: Option<SchemaIds>,
    /// A folder in which to look for the imports of .proto files; repeatable
    #[arg(long, value_name = "DIR", hide_short_help = true)]
    proto_path: Vec<PathBuf>,
    /// How records carry their schema id [default: registry; with a schema file, whichever of bare,
    /// registry and glue fits]
    #[arg(long, value_name = "FRAMING", hide_short_help = true)]
    framing: Option<Framing>,
}

impl SchemaFlags {
    pub(super) fn apply(&self, mut options: DecodingOptions) -> DecodingOptions {
        let sides = [
            (
                Side::Key,
                &self.key_avro_schema,
                &self.key_proto,
                &self.key_message,
                &self.key_schema_id,
            ),
            (Side::Value, &self.avro_schema, &self.proto, &self.message, &self.schema_id),
        ];
        for (side, avro, proto, message, ids) in sides {
            for path in avro {
                options = options.avro_schema(side, path);
            }
            for path in proto {
                options = options.proto(side, path);
            }
            if let Some(name) = message {
                options = options.message(side, name);
            }
            if let Some(ids) = ids {
                options = options.schema_ids(side, ids.clone());
            }
        }
        for folder in &self.proto_path {
            options = options.proto_path(folder);
        }
        if let Some(framing) = self.framing {
            options = options.framing(framing.into());
        }
        self.registry.apply(options)
    }
}

#[derive(Clone, Copy, ValueEnum)]
enum Framing {
    /// No schema id
    Bare,
    /// As for Confluent's Schema Registry, or by Apicurio 3's content id
    Registry,
    /// By Apicurio's 8-byte global id, in front or in a header
    Apicurio,
    /// As for AWS Glue
    Glue,
    /// No schema id, and a length in front, as Protobuf's writeDelimitedTo writes it
    Delimited,
}

impl From<Framing> for decode::Framing {
    fn from(framing: Framing) -> Self {
        match framing {
            Framing::Bare => Self::Bare,
            Framing::Registry => Self::Registry,
            Framing::Apicurio => Self::Apicurio,
            Framing::Glue => Self::Glue,
            Framing::Delimited => Self::Delimited,
        }
    }
}

// The values are plain strings, checked later, because clap quotes a value that it rejects.
#[derive(Args, Clone)]
struct RegistryFlags {
    /// A Confluent-compatible Schema Registry [property: schema.registry.url]
    #[arg(long, value_name = "URL")]
    schema_registry: Option<String>,
    /// Basic authentication for the registry [property: basic.auth.user.info]
    #[arg(long, value_name = "USER:PASSWORD", hide_short_help = true)]
    #[arg(conflicts_with = "schema_registry_token")]
    schema_registry_user: Option<String>,
    /// A bearer token for the registry [property: bearer.auth.token]
    #[arg(long, value_name = "TOKEN", allow_hyphen_values = true, hide_short_help = true)]
    schema_registry_token: Option<String>,
    /// Certificates to trust for the registry, in place of the system's
    #[arg(long, value_name = "FILE", hide_short_help = true)]
    schema_registry_ca: Option<PathBuf>,
    /// A PEM client certificate for the registry
    #[arg(long, value_name = "FILE", hide_short_help = true)]
    schema_registry_cert: Option<PathBuf>,
    /// That certificate's PEM key, if it is not in the same file
    #[arg(long, value_name = "FILE", hide_short_help = true)]
    schema_registry_key: Option<PathBuf>,
}

impl RegistryFlags {
    fn apply(&self, mut options: DecodingOptions) -> DecodingOptions {
        if let Some(urls) = &self.schema_registry {
            options = options.registry(urls);
        }
        if let Some(login) = &self.schema_registry_user {
            options = options.registry_user(login);
        }
        if let Some(token) = &self.schema_registry_token {
            options = options.registry_token(token);
        }
        if let Some(path) = &self.schema_registry_ca {
            options = options.registry_ca(path);
        }
        if let Some(path) = &self.schema_registry_cert {
            options = options.registry_certificate(path);
        }
        if let Some(path) = &self.schema_registry_key {
            options = options.registry_key(path);
        }
        options
    }
}
