//! The [`Decoder`] type, with its constructors and settings. Other modules add its operations.
//!
//! A record *names a schema* if it has a schema id in its first bytes or in a header. A *framing*
//! is one vendor's convention for storing that id, and a *bare* record has no id. A *local* schema
//! is one that the caller gave, and not a registry.

use std::cell::Cell;
use std::fmt;
use std::sync::Arc;

use super::charset::Charset;
use super::error::{Error, ErrorKind, Result, Setting};
use super::field::Side;
use super::format::Format;
use super::memory::{MemoryLimit, MemoryTracker};
use super::schema::{Framing, SchemaSource};
use super::window::Windowing;
use crate::limits::{MEMORY_BYTES, MIB};
use crate::record::RecordView;

/// The largest scratch buffer that a thread keeps from one record to the next.
pub(super) const MAX_SCRATCH_BYTES: usize = MIB;

/// Gives the name by which a program's users know a setting, such as a flag.
type SettingNamer = dyn Fn(Setting) -> Option<String> + Send + Sync;

/// Decodes keys, or values, from any number of threads. Clones share their schemas.
#[derive(Clone)]
pub struct Decoder {
    /// Whether this decoder reads keys or values.
    pub(super) side: Side,
    pub(super) kind: DecoderKind,
    /// How records name their schema, if the caller has said.
    pub(super) framing: Option<Framing>,
    /// The kind of Kafka Streams window at the end of each key, if there is one.
    pub(super) windowing: Option<Windowing>,
    /// The decoder for records that name a schema, or the error from trying to make it.
    pub(super) fallback: Option<Arc<Result<Decoder>>>,
    /// Whether no format was given, so that each record's format is detected from its bytes.
    pub(super) is_auto: bool,
    pub(super) charset: Option<Charset>,
    /// See [`keep_compressed`](Self::keep_compressed).
    pub(super) keeps_compressed: bool,
    /// Whether text keys that are JSON objects or arrays are compared by meaning with no fallback,
    /// as they always are with one.
    pub(super) compares_json_keys: bool,
    /// Whether a key that the fallback decodes to a string or a number is named only by its value,
    /// and not also as it is shown.
    pub(super) names_scalars_by_value: bool,
    pub(super) memory: Arc<MemoryLimit>,
    /// The caller's own description of this decoder, which is saved in the indexes that it builds.
    pub(super) label: Arc<str>,
    setting_names: Option<Arc<SettingNamer>>,
}

/// What tells a decoder how the bytes are encoded.
#[derive(Clone)]
pub(super) enum DecoderKind {
    /// A format that needs no schema.
    Format(Format),
    /// Local schemas, or those of a registry.
    Schema(SchemaSource),
    /// The layouts of Kafka's internal topics.
    Internal,
}

impl Decoder {
    /// Detects each record's format from its bytes. This is the default of the `kseek` command.
    ///
    /// - A value that is compressed with gzip, zlib or zstd is decompressed first.
    /// - A record that has a schema id is read by the [fallback](Self::fall_back_on). If there is
    ///   no fallback, the record does not decode.
    /// - Any other record is left as it is stored. If it is JSON, it has fields, and searches see
    ///   the characters that its escapes stand for.
    pub fn auto(side: Side) -> Self {
        Self { is_auto: true, ..Self::new(side, Format::String) }
    }

    /// Reads a format that needs no schema.
    pub fn new(side: Side, format: Format) -> Self {
        Self::with_kind(side, DecoderKind::Format(format))
    }

    /// Reads what Kafka keeps in `__consumer_offsets` and `__transaction_state`.
    ///
    /// A key has its record's `type`, such as `offset_commit`, and a group's key has `group`. Other
    /// fields are named as by Kafka's formatters. A value decodes only if its record's key does.
    pub fn internal(side: Side) -> Self {
        Self::with_kind(side, DecoderKind::Internal)
    }

    /// Reads Avro that was written with this schema: by itself, after a schema id, or in Avro's
    /// single-object encoding. It also reads an Avro container file, which has a schema of its own.
    #[cfg(feature = "avro")]
    pub fn avro(side: Side, schema: &super::AvroSchema) -> Self {
        Self::with_kind(side, DecoderKind::Schema(SchemaSource::Avro(schema.clone())))
    }

    /// Reads Protobuf that was written with this schema: by itself, or after a schema id.
    #[cfg(feature = "protobuf")]
    pub fn protobuf(side: Side, schema: &super::ProtobufSchema) -> Self {
        Self::with_kind(side, DecoderKind::Schema(SchemaSource::Protobuf(schema.clone())))
    }

    /// Reads each record by the schema that it names: JSON Schema, or with the features `avro` and
    /// `protobuf`, Avro or Protobuf. Decoding blocks while a schema is fetched.
    #[cfg(feature = "registry")]
    pub fn registry(side: Side, registry: &super::Registry) -> Self {
        Self::with_kind(side, DecoderKind::Schema(SchemaSource::Registry(registry.clone())))
    }

    fn with_kind(side: Side, kind: DecoderKind) -> Self {
        Self {
            side,
            kind,
            framing: None,
            windowing: None,
            fallback: None,
            is_auto: false,
            charset: None,
            keeps_compressed: false,
            compares_json_keys: false,
            names_scalars_by_value: false,
            memory: Arc::new(MemoryLimit::new(MEMORY_BYTES)),
            label: "".into(),
            setting_names: None,
        }
    }

    /// Sets where records have their schema id, if they have one.
    ///
    /// By default a registry's decoder expects Confluent's framing. A local schema's decoder tries
    /// every framing but Apicurio's, and a record that fits more than one does not decode.
    #[must_use]
    pub fn framing(self, framing: Framing) -> Self {
        Self { framing: Some(framing), ..self }
    }

    /// Sets the kind of Kafka Streams window that follows the bytes to be decoded.
    #[must_use]
    pub fn windowing(self, windowing: Windowing) -> Self {
        Self { windowing: Some(windowing), ..self }
    }

    /// Sets another decoder, such as a [registry's](Self::registry), for the records that name a
    /// schema. A decoder in [`Format::String`] becomes [automatic](Self::auto), and any other
    /// decoder ignores this.
    ///
    /// If `decoder` is an error, only the records that name a schema get that error.
    #[must_use]
    pub fn fall_back_on(self, decoder: Result<Self>) -> Self {
        if !matches!(self.kind, DecoderKind::Format(Format::String)) {
            return self;
        }
        Self { is_auto: true, fallback: Some(Arc::new(decoder)), ..self }
    }

    /// Sets the charset in which text and JSON are stored. They are converted to UTF-8 to be shown
    /// and searched, so a text or key to search for must be in UTF-8.
    #[must_use]
    pub fn charset(self, charset: Charset) -> Self {
        Self { charset: Some(charset), ..self }
    }

    /// Makes an [automatic](Self::auto) decoder's [`decode`](Self::decode) return compressed values
    /// as they are stored. Fields and filters still look inside them.
    #[must_use]
    pub fn keep_compressed(self) -> Self {
        Self { keeps_compressed: self.is_auto, ..self }
    }

    /// Sets the most memory for the text, and the trees of jq values, that are built from one
    /// record: 256 MiB by default, and never less than 1 MiB. A record that needs more is an
    /// [error](super::ErrorKind::Memory), so the limit never changes an answer.
    ///
    /// A record is large if it needs more than 1/32 of the limit and more than 1 MiB. This decoder
    /// and its clones decode large records one at a time, and build their trees on a separate
    /// thread. So each further decoding thread adds at most the memory of a record that is not
    /// large. What a call has returned, or left in its `scratch`, belongs to the caller and does
    /// not count.
    #[must_use]
    pub fn memory(self, bytes: usize) -> Self {
        Self { memory: Arc::new(MemoryLimit::new(bytes)), ..self }
    }

    /// Makes a decoder of text compare keys that are JSON objects or arrays by meaning.
    #[cfg(feature = "search")]
    pub(crate) fn compare_json_keys(self) -> Self {
        let is_text = matches!(self.kind, DecoderKind::Format(Format::String));
        Self { compares_json_keys: is_text && self.fallback.is_none(), ..self }
    }

    /// Makes an automatic decoder name a decoded string or number only by its value. That takes names
    /// away and adds none, so one [index](Self::key_indexer) serves with and without this.
    #[cfg(feature = "search")]
    pub(crate) fn scalar_keys_by_value(self) -> Self {
        Self { names_scalars_by_value: true, ..self }
    }

    /// Makes this decoder use the [memory limit](Self::memory) of `other`, as if it were a clone.
    pub(crate) fn sharing_memory_with(self, other: &Self) -> Self {
        Self { memory: other.memory.clone(), ..self }
    }

    /// Applies [`Error::name_settings`] to all of this decoder's errors, including those of its
    /// filters.
    #[must_use]
    pub fn name_settings(
        self,
        name: impl Fn(Setting) -> Option<String> + Send + Sync + 'static,
    ) -> Self {
        Self { setting_names: Some(Arc::new(name)), ..self }
    }

    /// Whether this decoder reads keys or values.
    #[inline]
    pub fn side(&self) -> Side {
        self.side
    }

    /// Runs `work`, which decodes one record, under the decoder's memory limit.
    #[inline]
    pub(super) fn with_memory_limit<T>(
        &self,
        work: impl FnOnce(&MemoryTracker<'_>) -> Result<T>,
    ) -> Result<T> {
        self.memory.with_memory_limit(work).map_err(|error| self.with_setting_names(error))
    }

    /// Applies the function that was given to [`name_settings`](Self::name_settings), if any.
    #[cold]
    pub(super) fn with_setting_names(&self, error: Error) -> Error {
        match &self.setting_names {
            Some(setting_names) => error.name_settings(&**setting_names),
            None => error,
        }
    }
}

impl fmt::Debug for Decoder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Decoder").field("side", &self.side).finish_non_exhaustive()
    }
}

/// Adds the record's topic, partition and offset to a memory error. This is for methods that are
/// called outside a scan, since a scan adds the position to its filter's errors itself.
#[cold]
pub(super) fn with_position(error: Error, record: &RecordView<'_>) -> Error {
    if error.kind() != ErrorKind::Memory {
        return error;
    }
    let topic = record.topic();
    let partition = record.partition();
    error.within(format_args!("topic {topic}, partition {partition}, offset {}", record.offset()))
}

/// Calls `work` with this thread's scratch buffer. This is for code such as a filter, which many
/// threads share and which therefore cannot own a buffer.
#[inline]
pub(super) fn with_scratch<T>(work: impl FnOnce(&mut Vec<u8>) -> T) -> T {
    thread_local!(static SCRATCH: Cell<Vec<u8>> = const { Cell::new(Vec::new()) });
    let mut scratch = SCRATCH.take();
    let result = work(&mut scratch);
    if scratch.capacity() <= MAX_SCRATCH_BYTES {
        SCRATCH.set(scratch);
    }
    result
}
