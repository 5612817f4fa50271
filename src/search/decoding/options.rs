//! The caller's options for decoding records.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::{Arc, OnceLock};

use crate::decode::{self, Charset, Format, Framing, SchemaId, Setting, Side, Windowing};
use crate::search::encoding::Encoding;

/// How keys, values and headers are decoded. A side is the key or the value. A side with no
/// encoding here gets the one in the cluster's settings, and without that its format is detected
/// for each record. `Debug` shows nothing, since there may be secrets.
///
/// Schema files and registries need all three of the features `avro`, `protobuf` and `registry`.
#[derive(Clone, Default)]
#[must_use]
pub struct DecodingOptions {
    key: SideOptions,
    value: SideOptions,
    pub(super) headers: Vec<(String, Format)>,
    pub(crate) charset: Option<Charset>,
    pub(super) windowing: Option<Windowing>,
    pub(super) framing: Option<Framing>,
    pub(super) proto_paths: Vec<PathBuf>,
    pub(super) registry: RegistryOptions,
    pub(super) memory: Option<usize>,
    pub(super) keep_compressed: bool,
    pub(super) compare_json_keys: bool,
    pub(super) scalar_keys_by_value: bool,
    pub(super) local_time: bool,
    /// The front end's name for each setting, for error messages.
    pub(super) names: Option<fn(Side, Setting) -> Option<String>>,
}

/// The options that are set separately for keys and for values.
#[derive(Clone, Default)]
pub(super) struct SideOptions {
    pub(super) encoding: Option<Encoding>,
    pub(super) avro: Vec<PathBuf>,
    pub(super) proto: Vec<PathBuf>,
    pub(super) message: Option<String>,
    pub(super) schema_ids: Option<SchemaIds>,
}

/// The schema ids of the records that a schema file applies to. It parses from `any`, or from ids
/// with commas between them.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SchemaIds {
    /// Every record, whatever its schema id.
    Any,
    /// The records with one of these ids.
    Only(Vec<SchemaId>),
}

#[derive(Clone, Default)]
pub(super) struct RegistryOptions {
    pub(super) urls: Option<String>,
    pub(super) user: Option<String>,
    pub(super) token: Option<String>,
    pub(super) ca: Option<PathBuf>,
    pub(super) certificate: Option<PathBuf>,
    pub(super) key: Option<PathBuf>,
    /// The URLs of the first registry that got `user` or `token`. No other registry may get them,
    /// so all clones of the options share this.
    pub(super) recipient: Arc<OnceLock<String>>,
}

impl DecodingOptions {
    /// Starts with no option set.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the encoding of keys or of values.
    pub fn encoding(mut self, side: Side, encoding: Encoding) -> Self {
        self.side_mut(side).encoding = Some(encoding);
        self
    }

    /// Reads the values of the headers of this name in this format.
    pub fn header_format(mut self, name: impl Into<String>, format: Format) -> Self {
        self.headers.push((name.into(), format));
        self
    }

    /// The charset of keys and values that are not UTF-8.
    pub fn charset(mut self, charset: Charset) -> Self {
        self.charset = Some(charset);
        self
    }

    /// Declares that keys end in a Kafka Streams window of this kind.
    pub fn key_window(mut self, windowing: Windowing) -> Self {
        self.windowing = Some(windowing);
        self
    }

    /// Sets how a record carries the id of its schema.
    pub fn framing(mut self, framing: Framing) -> Self {
        self.framing = Some(framing);
        self
    }

    /// Adds an Avro schema file. A side's first file is its schema, and further files define the
    /// types that the first refers to.
    pub fn avro_schema(mut self, side: Side, path: impl Into<PathBuf>) -> Self {
        self.side_mut(side).avro.push(path.into());
        self
    }

    /// Adds a `.proto` file or a descriptor set.
    pub fn proto(mut self, side: Side, path: impl Into<PathBuf>) -> Self {
        self.side_mut(side).proto.push(path.into());
        self
    }

    /// Adds a folder in which to look for the imports of `.proto` files.
    pub fn proto_path(mut self, folder: impl Into<PathBuf>) -> Self {
        self.proto_paths.push(folder.into());
        self
    }

    /// Names the side's Protobuf message, where its files have several.
    pub fn message(mut self, side: Side, name: impl Into<String>) -> Self {
        self.side_mut(side).message = Some(name.into());
        self
    }

    /// Sets the schema ids that the side's schema file applies to. The default is the id of the
    /// newest record that the file can decode.
    pub fn schema_ids(mut self, side: Side, ids: SchemaIds) -> Self {
        self.side_mut(side).schema_ids = Some(ids);
        self
    }

    /// The Schema Registry's URLs, in place of the property `schema.registry.url`.
    pub fn registry(mut self, urls: impl Into<String>) -> Self {
        self.registry.urls = Some(urls.into());
        self
    }

    /// Logs in to the registry as `USER:PASSWORD`. These options and their clones send the login to
    /// one registry only. Using them with a second registry is an error.
    pub fn registry_user(mut self, login: impl Into<String>) -> Self {
        self.registry.user = Some(login.into());
        self
    }

    /// As [`registry_user`](Self::registry_user), with a bearer token.
    pub fn registry_token(mut self, token: impl Into<String>) -> Self {
        self.registry.token = Some(token.into());
        self
    }

    /// The certificates to trust for the registry, in place of the system's.
    pub fn registry_ca(mut self, path: impl Into<PathBuf>) -> Self {
        self.registry.ca = Some(path.into());
        self
    }

    /// A PEM client certificate for the registry.
    pub fn registry_certificate(mut self, path: impl Into<PathBuf>) -> Self {
        self.registry.certificate = Some(path.into());
        self
    }

    /// The client certificate's PEM key, if the certificate's file does not include it.
    pub fn registry_key(mut self, path: impl Into<PathBuf>) -> Self {
        self.registry.key = Some(path.into());
        self
    }

    /// See [`Decoders::memory`](crate::decode::Decoders::memory).
    pub fn memory(mut self, bytes: usize) -> Self {
        self.memory = Some(bytes);
        self
    }

    /// Compares keys that are JSON objects or arrays by meaning, even where keys are read as text.
    /// Such a search takes no partitioner, and uses no index of the stored keys.
    pub fn compare_json_keys(mut self) -> Self {
        self.compare_json_keys = true;
        self
    }

    /// Where keys have no format, finds a string or a number that a registry decodes only by its
    /// value, and not also as it is shown. Otherwise the key `"a"` stands both for the string `a` and
    /// for a string with those quotes in it, and `1.0` for both that text and the number 1.
    pub fn scalar_keys_by_value(mut self) -> Self {
        self.scalar_keys_by_value = true;
        self
    }

    /// Shows compressed values as the producer sent them, as the command does in JSON. Fields and
    /// filters still look inside them.
    pub fn keep_compressed(mut self) -> Self {
        self.keep_compressed = true;
        self
    }

    /// See [`Decoders::local_time`](crate::decode::Decoders::local_time).
    pub fn local_time(mut self) -> Self {
        self.local_time = true;
        self
    }

    /// Sets the names by which error messages refer to settings, such as a command's flags. See
    /// [`decode::Error::name_settings`](crate::decode::Error::name_settings).
    pub fn name_settings(mut self, name: fn(Side, Setting) -> Option<String>) -> Self {
        self.names = Some(name);
        self
    }

    /// Returns a function that gives the front end's name for each of this side's settings.
    pub(crate) fn setting_names(
        &self,
        side: Side,
    ) -> impl Fn(Setting) -> Option<String> + Copy + use<> {
        let names = self.names;
        move |setting| names?(side, setting)
    }

    pub(super) fn side(&self, side: Side) -> &SideOptions {
        if side == Side::Key { &self.key } else { &self.value }
    }

    fn side_mut(&mut self, side: Side) -> &mut SideOptions {
        if side == Side::Key { &mut self.key } else { &mut self.value }
    }
}

impl SideOptions {
    /// The encoding that was given, or else the encoding that the side's schema files imply.
    pub(super) fn chosen_encoding(&self) -> Option<Encoding> {
        let avro = (!self.avro.is_empty()).then_some(Encoding::Avro);
        let protobuf = (!self.proto.is_empty()).then_some(Encoding::Protobuf);
        self.encoding.or(avro).or(protobuf)
    }
}

impl FromStr for SchemaIds {
    type Err = decode::Error;

    fn from_str(text: &str) -> decode::Result<Self> {
        if text == "any" {
            return Ok(Self::Any);
        }
        text.split(',').map(|id| id.trim().parse()).collect::<Result<_, _>>().map(Self::Only)
    }
}

impl fmt::Debug for DecodingOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DecodingOptions").finish_non_exhaustive()
    }
}
