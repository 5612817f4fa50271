//! From the schema flags to decoders: by files, or by one registry that both sides share.

use std::cell::OnceCell;
use std::path::{self, Path, PathBuf};
use std::sync::OnceLock;

use kseek::decode::{self, AvroSchema, Decoder, ProtobufSchema, Registry, RegistryBuilder, Side};
use kseek::{Properties, Sasl};

use super::decoding::{Given, flag_names};
use super::recipe::Recipe;
use crate::failure::{Failure, Result};
use crate::flags::schemas::{Framing, SchemaFlags, SchemaIds};
use crate::flags::{DecodingFlags, Format};

const URL: &str = "schema.registry.url";

/// With each side's own strategy, these choose the subject under which an id is sought.
const SUBJECT_KEYS: [&str; 3] = [
    "subject.name.strategy.type",
    "subject.name.strategy.fallback.type",
    "subject.name.strategy.kafka.cluster.id",
];

/// These say how a registry's address is reached, whichever registry it is.
const ROUTE_KEYS: [&str; 8] = [
    "kseek.socks5",
    "kseek.registry.direct",
    "proxy",
    "proxy.host",
    "proxy.port",
    "schema.registry.proxy",
    "schema.registry.proxy.host",
    "schema.registry.proxy.port",
];

pub(super) struct Schemas<'a> {
    given: Given<'a>,
    flags: &'a SchemaFlags,
    registry: OnceCell<decode::Result<Registry>>,
}

/// The schema files of one side.
struct Files<'a> {
    /// How this side's flags begin.
    prefix: &'static str,
    avro: &'a [PathBuf],
    proto: &'a [PathBuf],
    message: Option<&'a str>,
}

impl<'a> Schemas<'a> {
    pub(super) fn new(given: Given<'a>) -> Self {
        Self { given, flags: &given.flags.schemas, registry: OnceCell::new() }
    }

    /// The format that the flags ask for by naming a schema file.
    pub(super) fn implied_format(&self, side: Side) -> Option<Format> {
        match self.files(side) {
            Files { avro: [_, ..], .. } => Some(Format::Avro),
            Files { proto: [_, ..], .. } => Some(Format::Protobuf),
            _ => None,
        }
    }

    pub(super) fn has_framing(&self) -> bool {
        self.flags.framing.is_some()
    }

    /// Whether a flag or the properties name one.
    pub(super) fn has_registry(&self) -> bool {
        self.typed_urls().is_some()
    }

    /// Loads the schema files for `format`, or failing those prepares to ask the registry.
    pub(super) fn decoder(
        &self,
        side: Side,
        format: Format,
        recipe: &mut Recipe,
    ) -> Result<Decoder> {
        let Files { prefix, avro, proto, message } = self.files(side);
        let mut remember = |prefix, flag, paths: &[PathBuf]| {
            paths
                .iter()
                .for_each(|it| recipe.add(format!("{prefix}{flag}"), absolute(it).display()));
        };
        let decoder = match (format, avro, proto) {
            (Format::Avro, [main, references @ ..], _) => {
                remember(prefix, "avro-schema", avro);
                AvroSchema::load(main, references).map(|schema| Decoder::avro(side, &schema))
            }
            (Format::Protobuf, _, [_, ..]) => {
                remember(prefix, "proto", proto);
                remember("--", "proto-path", &self.flags.proto_path);
                message.iter().for_each(|name| recipe.add(format!("{prefix}message"), name));
                ProtobufSchema::load(proto, &self.flags.proto_path)
                    .and_then(|schema| {
                        message.into_iter().try_fold(schema, ProtobufSchema::message)
                    })
                    .map(|schema| Decoder::protobuf(side, &schema))
            }
            (_, [_, ..], _) => {
                return Err(format!("{prefix}avro-schema is for the format avro").into());
            }
            (_, _, [_, ..]) => {
                return Err(format!("{prefix}proto is for the format protobuf").into());
            }
            _ if self.typed_urls().is_some() => return Ok(self.by_registry(side, recipe)??),
            _ => {
                let or = match format {
                    Format::Avro => format!("{prefix}avro-schema FILE"),
                    Format::Protobuf => format!("{prefix}proto FILE"),
                    _ => format!("the property {URL}"),
                };
                let lack = format!("decoding needs a schema: give --schema-registry URL or {or}");
                return Err(lack.into());
            }
        };
        let decoder = decoder.map_err(|error| error.name_settings(flag_names(side)))?;
        let ids = if side == Side::Key { &self.flags.key_schema_id } else { &self.flags.schema_id };
        ids.iter().for_each(|ids| recipe.add(format!("{prefix}schema-id"), ids));
        let decoder = match ids {
            Some(SchemaIds::Only(ids)) => decoder.schema_ids(ids.iter().copied()),
            Some(SchemaIds::Any) => decoder.any_schema_id(),
            None => decoder,
        };
        Ok(framed(decoder, self.flags.framing, recipe))
    }

    /// The inner error is the registry's own, which need not end the run.
    pub(super) fn by_registry(
        &self,
        side: Side,
        recipe: &mut Recipe,
    ) -> Result<decode::Result<Decoder>> {
        // The others tell how records are read by a file, which may be the other side's.
        let framing =
            self.flags.framing.filter(|it| matches!(it, Framing::Apicurio | Framing::Glue));
        Ok(self.registry()?.map(|registry| {
            recipe.add(format!("-X{URL}"), public_urls(&registry));
            for key in [&*strategy(side)].into_iter().chain(SUBJECT_KEYS) {
                if let Some(value) = self.property(key) {
                    recipe.add(format!("-X{key}"), value);
                }
            }
            framed(Decoder::registry(side, &registry), framing, recipe)
        }))
    }

    /// Whether this run names a registry, and it is not the one at these URLs.
    pub(super) fn names_other_registry(&self, urls: &str) -> Result<bool> {
        Ok(self.typed_urls().is_some() && public_urls(&self.registry()??) != urls)
    }

    /// Gives remembered settings this run's route to their registry, and its login unless that is
    /// meant for another. A remembered URL was not typed with the file, so the file must name it.
    pub(super) fn lend_login(
        &self,
        flags: &mut DecodingFlags,
        config: &mut Properties,
    ) -> Result<()> {
        let Some(remembered) = config.get(URL) else { return Ok(()) };
        if self.names_other_registry(remembered)? {
            for key in ROUTE_KEYS {
                if let Some(value) = self.property(key) {
                    config.set(key, value);
                }
            }
            return Ok(());
        }
        // As it was typed, the URL may hold the password.
        flags.schemas.registry = self.flags.registry.clone();
        flags.schemas.registry.schema_registry = None;
        let mut merged = self.given.properties.clone();
        if self.typed_urls().is_none() {
            merged.confine_registry_login();
        }
        merged.set(URL, self.typed_urls().unwrap_or(remembered));
        let strategies = [Side::Key, Side::Value].map(strategy);
        for key in strategies.iter().map(String::as_str).chain(SUBJECT_KEYS) {
            merged.set(key, config.get(key).unwrap_or_default());
        }
        *config = merged;
        Ok(())
    }

    fn registry(&self) -> Result<decode::Result<Registry>> {
        if let Some(built) = self.registry.get() {
            return Ok(built.clone());
        }
        let built = self.builder()?.build().map_err(|it| it.name_settings(flag_names(Side::Value)));
        if let Ok(registry) = built.clone() {
            self.claim_typed_login(&registry)?;
            self.given.profile.cluster_id.when_known(move |id| registry.set_cluster_id(id));
        }
        Ok(self.registry.get_or_init(|| built).clone())
    }

    /// A login in the flags is for one registry, although `diff` and `index` can meet several.
    fn claim_typed_login(&self, registry: &Registry) -> Result<()> {
        static RECIPIENT: OnceLock<String> = OnceLock::new();
        let flags = &self.flags.registry;
        if flags.schema_registry_user.is_none() && flags.schema_registry_token.is_none() {
            return Ok(());
        }
        let urls = public_urls(registry);
        let first = RECIPIENT.get_or_init(|| urls.clone());
        if *first == urls {
            return Ok(());
        }
        Err(Failure::new(format!(
            "one login is given for two schema registries, {first} and {urls}"
        ))
        .hint("put each registry's login in its cluster's profile"))
    }

    fn builder(&self) -> Result<RegistryBuilder> {
        let flags = &self.flags.registry;
        // Each file that a flag names takes the place of its property, and of those that rival it.
        let files = [
            (
                &flags.schema_registry_ca,
                "ca.location ca.pem truststore.location truststore.certificates",
            ),
            (
                &flags.schema_registry_cert,
                "certificate.location certificate.pem keystore.location keystore.certificate.chain",
            ),
            (&flags.schema_registry_key, "key.location key.pem keystore.key"),
        ];
        let mut properties = self.given.properties.clone();
        for (path, names) in files {
            let Some(path) = path else { continue };
            let names: Vec<_> =
                names.split(' ').map(|name| format!("schema.registry.ssl.{name}")).collect();
            names.iter().for_each(|name| _ = properties.set(name, ""));
            // Among rivals, the last to be set counts.
            properties.set(&names[0], path.display().to_string());
        }
        let mut builder = Registry::builder().properties(&properties);
        builder = flags.schema_registry.iter().fold(builder, RegistryBuilder::url);
        builder = self.given.timeout.into_iter().fold(builder, RegistryBuilder::timeout);
        if let Some(login) = &flags.schema_registry_user {
            let form = || "the schema registry's user is not of the form USER:PASSWORD".to_owned();
            let (user, password) = login.split_once(':').ok_or_else(form)?;
            builder = builder.basic_auth(user, password);
        }
        let token = flags.schema_registry_token.iter().map(|token| Sasl::oauth_token(token.trim()));
        Ok(token.fold(builder, RegistryBuilder::bearer_auth))
    }

    fn typed_urls(&self) -> Option<&str> {
        self.flags.registry.schema_registry.as_deref().or(self.property(URL))
    }

    fn property(&self, name: &str) -> Option<&str> {
        self.given.properties.get(name).filter(|value| !value.is_empty())
    }

    fn files(&self, side: Side) -> Files<'a> {
        let flags = self.flags;
        let (prefix, avro, proto, message) = match side {
            Side::Key => ("--key-", &flags.key_avro_schema, &flags.key_proto, &flags.key_message),
            _ => ("--", &flags.avro_schema, &flags.proto, &flags.message),
        };
        Files { prefix, avro, proto, message: message.as_deref() }
    }
}

fn framed(decoder: Decoder, framing: Option<Framing>, recipe: &mut Recipe) -> Decoder {
    let Some(framing) = framing else { return decoder };
    recipe.add_choice("--framing", &framing);
    decoder.framing(framing.into())
}

fn public_urls(registry: &Registry) -> String {
    Vec::from_iter(registry.urls()).join(",")
}

fn strategy(side: Side) -> String {
    format!("{side}.subject.name.strategy")
}

fn absolute(path: &Path) -> PathBuf {
    path::absolute(path).unwrap_or_else(|_| path.into())
}
