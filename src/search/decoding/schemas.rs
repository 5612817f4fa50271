//! Makes the decoders that need a schema, from schema files or from a Schema Registry.
//!
//! A side is the key or the value. A framing is the way in which a record carries its schema id.
//! `StoredOptions` lists, as command-line flags, the options that an index must remember to make
//! the same decoder again.

use std::cell::OnceCell;
use std::path::{self, Path, PathBuf};
use std::sync::Arc;

use super::options::{DecodingOptions, SchemaIds, SideOptions};
use crate::cluster::{Properties, Sasl};
use crate::decode::{
    self, AvroSchema, Decoder, Decoders, Framing, ProtobufSchema, Registry, RegistryBuilder,
    SchemaId, Side,
};
use crate::save::SchemaCollector;
use crate::search::encoding::Encoding;

use super::inputs::DecoderInputs;
use super::stored_options::StoredOptions;
use crate::search::error::{Error, ErrorKind, Result};

const URL: &str = "schema.registry.url";

/// The properties that choose the subject under which a schema id is looked up, together with each
/// side's `*.subject.name.strategy`.
const SUBJECT_KEYS: [&str; 3] = [
    "subject.name.strategy.type",
    "subject.name.strategy.fallback.type",
    "subject.name.strategy.kafka.cluster.id",
];

/// The properties for proxies and tunnels. They apply to any registry, and hold no registry's
/// login.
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

pub(crate) struct SchemaDecoders<'a> {
    inputs: DecoderInputs<'a>,
    options: &'a DecodingOptions,
    /// The registry client, made on first use. Keys and values share it.
    registry: OnceCell<decode::Result<Registry>>,
}

impl<'a> SchemaDecoders<'a> {
    pub(crate) fn new(inputs: DecoderInputs<'a>) -> Self {
        Self { inputs, options: inputs.options, registry: OnceCell::new() }
    }

    /// Whether the options or the properties name a registry, or a saved copy has schemas.
    pub(super) fn has_registry(&self) -> bool {
        self.configured_urls().is_some() || !self.inputs.saved_schemas.is_empty()
    }

    /// Makes a decoder from the side's schema files, or if it has none from the registry. The
    /// options that it uses are added to `stored_options`.
    pub(super) fn decoder(
        &self,
        side: Side,
        format: Encoding,
        stored_options: &mut StoredOptions,
    ) -> Result<Decoder> {
        let SideOptions { avro, proto, message, schema_ids: ids, .. } = self.options.side(side);
        let message = message.as_deref();
        let prefix = if side == Side::Key { "--key-" } else { "--" };
        let mut store_paths = |prefix, name, paths: &[PathBuf]| {
            for path in paths {
                stored_options.add(format!("{prefix}{name}"), absolute(path).display());
            }
        };
        let decoder = match (format, &avro[..], &proto[..]) {
            (Encoding::Avro, [main, references @ ..], _) => {
                store_paths(prefix, "avro-schema", avro);
                AvroSchema::load(main, references).map(|schema| Decoder::avro(side, &schema))
            }
            (Encoding::Protobuf, _, [_, ..]) => {
                store_paths(prefix, "proto", proto);
                store_paths("--", "proto-path", &self.options.proto_paths);
                let mut schema = ProtobufSchema::load(proto, &self.options.proto_paths);
                if let Some(name) = message {
                    stored_options.add(format!("{prefix}message"), name);
                    schema = schema.and_then(|schema| schema.message(name));
                }
                schema.map(|schema| Decoder::protobuf(side, &schema))
            }
            (_, [_, ..], _) => return Err(other_encoding(side, Encoding::Avro)),
            (_, _, [_, ..]) => return Err(other_encoding(side, Encoding::Protobuf)),
            _ if self.has_registry() => {
                return Ok(self.by_registry(side, stored_options)??);
            }
            _ => {
                let message = format!("decoding {side}s needs a schema file or a registry");
                return Err(Error::new(message).with_kind(ErrorKind::NoSchema(side, format)));
            }
        };
        let decoder =
            decoder.map_err(|error| error.name_settings(self.options.setting_names(side)))?;
        let decoder = match ids {
            Some(SchemaIds::Only(ids)) => {
                let list = Vec::from_iter(ids.iter().map(SchemaId::to_string)).join(",");
                stored_options.add(format!("{prefix}schema-id"), list);
                decoder.schema_ids(ids.iter().copied())
            }
            Some(SchemaIds::Any) => {
                stored_options.add(format!("{prefix}schema-id"), "any");
                decoder.any_schema_id()
            }
            None => decoder,
        };
        Ok(with_framing(decoder, self.options.framing, stored_options))
    }

    /// Makes a decoder that asks the registry. The inner error says that the registry client could
    /// not be made, which a caller can ignore until some record needs it.
    pub(super) fn by_registry(
        &self,
        side: Side,
        stored_options: &mut StoredOptions,
    ) -> Result<decode::Result<Decoder>> {
        // Only Apicurio's and Glue's framings change how a registry is used. Any other is the
        // default, or is meant for a schema file, which may be for the other side.
        let framing =
            self.options.framing.filter(|it| matches!(it, Framing::Apicurio | Framing::Glue));
        Ok(self.registry()?.map(|registry| {
            if registry.urls().next().is_some() {
                stored_options.add(format!("-X{URL}"), public_urls(&registry));
            }
            for key in [&*strategy(side)].into_iter().chain(SUBJECT_KEYS) {
                if let Some(value) = self.property(key) {
                    stored_options.add(format!("-X{key}"), value);
                }
            }
            with_framing(Decoder::registry(side, &registry), framing, stored_options)
        }))
    }

    /// Whether the current options or properties name a registry, and it is not the one at `urls`.
    pub(crate) fn names_other_registry(&self, urls: &str) -> Result<bool> {
        Ok(self.configured_urls().is_some() && public_urls(&self.registry()??) != urls)
    }

    /// Adds what is needed to reach a registry to the options and properties that an index has
    /// stored.
    ///
    /// They always get the current proxy settings. They also get the current login, unless it is
    /// for another registry. If no registry is named at present, the URL comes from the index
    /// alone, so a login from a config file is sent only if that file names the same registry.
    pub(crate) fn apply_registry_login(
        &self,
        options: &mut DecodingOptions,
        config: &mut Properties,
    ) -> Result<()> {
        let Some(stored_urls) = config.get(URL) else { return Ok(()) };
        if self.names_other_registry(stored_urls)? {
            for key in ROUTE_KEYS {
                if let Some(value) = self.property(key) {
                    config.set(key, value);
                }
            }
            return Ok(());
        }
        // The configured URL is preferred to the stored one, since it may hold the password.
        options.registry = self.options.registry.clone();
        options.registry.urls = None;
        let mut merged = self.inputs.properties.clone();
        if self.configured_urls().is_none() {
            merged.confine_registry_login();
        }
        merged.set(URL, self.configured_urls().unwrap_or(stored_urls));
        let strategies = [Side::Key, Side::Value].map(strategy);
        for key in strategies.iter().map(String::as_str).chain(SUBJECT_KEYS) {
            merged.set(key, config.get(key).unwrap_or_default());
        }
        *config = merged;
        Ok(())
    }

    /// Returns the shared client. The outer error is a mistake in the login options, and the inner
    /// one says that the client could not be built.
    fn registry(&self) -> Result<decode::Result<Registry>> {
        if let Some(built) = self.registry.get() {
            return Ok(built.clone());
        }
        let built = self
            .builder()?
            .build()
            .map_err(|it| it.name_settings(self.options.setting_names(Side::Value)));
        if let Ok(registry) = &built {
            self.claim_login(registry)?;
            self.inputs.cluster_id.when_known(registry.cluster_id_setter());
        }
        Ok(self.registry.get_or_init(|| built).clone())
    }

    /// Reserves the login in the options for this registry, and fails if another registry already
    /// has it. A comparison or an index update can involve several registries.
    fn claim_login(&self, registry: &Registry) -> Result<()> {
        let options = &self.options.registry;
        if options.user.is_none() && options.token.is_none() {
            return Ok(());
        }
        let urls = public_urls(registry);
        let first = options.recipient.get_or_init(|| urls.clone());
        if *first == urls {
            return Ok(());
        }
        Err(Error::new(format!("one login is given for two schema registries, {first} and {urls}"))
            .with_hint("put each registry's login in its cluster's profile"))
    }

    fn builder(&self) -> Result<RegistryBuilder> {
        let options = &self.options.registry;
        // A file in the options replaces the first property in its list, and clears the others,
        // which are alternative ways to give the same thing.
        let files = [
            (&options.ca, "ca.location ca.pem truststore.location truststore.certificates"),
            (
                &options.certificate,
                "certificate.location certificate.pem keystore.location keystore.certificate.chain",
            ),
            (&options.key, "key.location key.pem keystore.key"),
        ];
        let mut properties = self.inputs.properties.clone();
        for (path, names) in files {
            let Some(path) = path else { continue };
            let names: Vec<_> =
                names.split(' ').map(|name| format!("schema.registry.ssl.{name}")).collect();
            for name in &names {
                properties.set(name, "");
            }
            // Of several alternatives, the one that is set last is used.
            properties.set(&names[0], path.display().to_string());
        }
        let mut builder = Registry::builder().properties(&properties);
        for path in self.inputs.saved_schemas {
            builder = builder.saved_schemas(path);
        }
        if let Some(urls) = &options.urls {
            builder = builder.url(urls);
        }
        if let Some(timeout) = self.inputs.timeout {
            builder = builder.timeout(timeout);
        }
        if let Some(login) = &options.user {
            let form = || Error::new("the schema registry's user is not of the form USER:PASSWORD");
            let (user, password) = login.split_once(':').ok_or_else(form)?;
            builder = builder.basic_auth(user, password);
        }
        if let Some(token) = &options.token {
            builder = builder.bearer_auth(Sasl::oauth_token(token.trim()));
        }
        Ok(builder)
    }

    /// The registry's URLs as the options or the properties give them, with any password.
    fn configured_urls(&self) -> Option<&str> {
        self.options.registry.urls.as_deref().or(self.property(URL))
    }

    fn property(&self, name: &str) -> Option<&str> {
        self.inputs.properties.get(name).filter(|value| !value.is_empty())
    }
}

/// What gathers the schemas for a saved copy of the topic, if a registry is in use.
pub(crate) fn schema_collector(
    decoders: &Decoders,
    topic: &str,
) -> Option<Arc<dyn SchemaCollector>> {
    decoders.schema_collector(topic)
}

fn other_encoding(side: Side, of_files: Encoding) -> Error {
    Error::new(format!("the {side}s' schema file is for the format {of_files}"))
        .with_kind(ErrorKind::SchemaForOtherEncoding(side, of_files))
}

fn with_framing(
    decoder: Decoder,
    framing: Option<Framing>,
    stored_options: &mut StoredOptions,
) -> Decoder {
    let Some(framing) = framing else { return decoder };
    stored_options.add("--framing", framing.name());
    decoder.framing(framing)
}

/// The registry's URLs without any login.
fn public_urls(registry: &Registry) -> String {
    Vec::from_iter(registry.urls()).join(",")
}

fn strategy(side: Side) -> String {
    format!("{side}.subject.name.strategy")
}

fn absolute(path: &Path) -> PathBuf {
    path::absolute(path).unwrap_or_else(|_| path.into())
}
