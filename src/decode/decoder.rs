//! A decoder and its settings.

use std::cell::Cell;
use std::fmt;
use std::sync::Arc;

use super::charset::Charset;
use super::error::{Error, ErrorKind, Result, Setting};
use super::field::Side;
use super::format::Format;
use super::memory::{Memory, Meter};
use super::schema::{Framing, Source};
use super::window::Windowing;
use crate::limits::{MEMORY_BYTES, MIB};
use crate::record::RecordView;

/// A thread keeps no larger buffer between records.
const MAX_SCRATCH_BYTES: usize = MIB;

type Names = dyn Fn(Setting) -> Option<String> + Send + Sync;

/// Decodes keys, or values, from any number of threads. Clones share their schemas.
#[derive(Clone)]
pub struct Decoder {
    pub(super) side: Side,
    pub(super) reading: Reading,
    pub(super) framing: Option<Framing>,
    pub(super) windowing: Option<Windowing>,
    pub(super) fallback: Option<Arc<Result<Decoder>>>,
    /// Whether no format was given, so that each record says what it is.
    pub(super) is_auto: bool,
    pub(super) charset: Option<Charset>,
    pub(super) keeps_compressed: bool,
    pub(super) memory: Arc<Memory>,
    pub(super) label: Arc<str>,
    names: Option<Arc<Names>>,
}

#[derive(Clone)]
pub(super) enum Reading {
    Format(Format),
    Schema(Source),
    Internal,
}

impl Decoder {
    /// Reads each record as what it shows itself to be. This is the command's default.
    ///
    /// - A value that is compressed with gzip, zlib or zstd is decompressed first.
    /// - What names a schema is read by the [fallback](Self::fall_back_on). With none, it does not decode.
    /// - The rest is left as it is stored. If it is JSON, it has fields and is searched through its escapes.
    pub fn auto(side: Side) -> Self {
        Self { is_auto: true, ..Self::new(side, Format::String) }
    }

    /// Reads a format that needs no schema.
    pub fn new(side: Side, format: Format) -> Self {
        Self::reading(side, Reading::Format(format))
    }

    /// Reads what Kafka keeps in `__consumer_offsets` and `__transaction_state`.
    ///
    /// A key has its record's `type`, such as `offset_commit`, and a group's key has `group`. Other
    /// fields are named as by Kafka's formatters. A value decodes only if its record's key does.
    pub fn internal(side: Side) -> Self {
        Self::reading(side, Reading::Internal)
    }

    /// Reads Avro that was written with this schema: bare, after a schema id, as a single object, or
    /// in a container file, which has a schema of its own.
    #[cfg(feature = "avro")]
    pub fn avro(side: Side, schema: &super::AvroSchema) -> Self {
        Self::reading(side, Reading::Schema(Source::Avro(schema.clone())))
    }

    /// Reads Protobuf that was written with this schema: bare, or after a schema id.
    #[cfg(feature = "protobuf")]
    pub fn protobuf(side: Side, schema: &super::ProtobufSchema) -> Self {
        Self::reading(side, Reading::Schema(Source::Protobuf(schema.clone())))
    }

    /// Reads each record by the schema that it names: JSON Schema, and with those features Avro and
    /// Protobuf. Decoding blocks while a schema is fetched.
    #[cfg(feature = "registry")]
    pub fn registry(side: Side, registry: &super::Registry) -> Self {
        Self::reading(side, Reading::Schema(Source::Registry(registry.clone())))
    }

    fn reading(side: Side, reading: Reading) -> Self {
        Self {
            side,
            reading,
            framing: None,
            windowing: None,
            fallback: None,
            is_auto: false,
            charset: None,
            keeps_compressed: false,
            memory: Arc::new(Memory::new(MEMORY_BYTES)),
            label: "".into(),
            names: None,
        }
    }

    /// Says how records name their schema. Without this a registry's are taken to be framed as
    /// Confluent's. A local schema's are read in each way but Apicurio's, and one that fits two does
    /// not decode.
    #[must_use]
    pub fn framing(self, framing: Framing) -> Self {
        Self { framing: Some(framing), ..self }
    }

    /// Says that a Kafka Streams window follows what is to be decoded.
    #[must_use]
    pub fn windowing(self, windowing: Windowing) -> Self {
        Self { windowing: Some(windowing), ..self }
    }

    /// Has another decoder, such as a [registry's](Self::registry), read the records that name a
    /// schema. One in [`Format::String`] becomes [automatic](Self::auto), and others ignore this.
    ///
    /// If that decoder could not be made, its error concerns only such records.
    #[must_use]
    pub fn fall_back_on(self, decoder: Result<Self>) -> Self {
        if !matches!(self.reading, Reading::Format(Format::String)) {
            return self;
        }
        Self { is_auto: true, fallback: Some(Arc::new(decoder)), ..self }
    }

    /// Says that text and JSON are stored in this charset. They are shown, searched and typed in UTF-8.
    #[must_use]
    pub fn charset(self, charset: Charset) -> Self {
        Self { charset: Some(charset), ..self }
    }

    /// Has an [automatic](Self::auto) decoder's [`decode`](Self::decode) give compressed values as
    /// they are stored. Fields and filters still look inside them.
    #[must_use]
    pub fn keep_compressed(self) -> Self {
        Self { keeps_compressed: self.is_auto, ..self }
    }

    /// Sets the most memory for the text and the trees that are built from one record: 256 MiB by
    /// default, and never less than 1 MiB. A record that needs more is an
    /// [error](super::ErrorKind::Memory), so the limit never changes an answer.
    ///
    /// Among this decoder and its clones, records that need more than 1/32 of it, and more than 1 MiB,
    /// are decoded one at a time, and their trees are built on a thread of their own. So each further
    /// thread adds at most that much. What a call has returned, or left in its `scratch`, is the
    /// caller's and no longer counts.
    #[must_use]
    pub fn memory(self, bytes: usize) -> Self {
        Self { memory: Arc::new(Memory::new(bytes)), ..self }
    }

    /// Applies [`Error::name_settings`] to all its errors, those of its filters included.
    #[must_use]
    pub fn name_settings(
        self,
        name: impl Fn(Setting) -> Option<String> + Send + Sync + 'static,
    ) -> Self {
        Self { names: Some(Arc::new(name)), ..self }
    }

    /// The side that it reads.
    #[inline]
    pub fn side(&self) -> Side {
        self.side
    }

    /// Runs the work on one record within the decoder's memory.
    #[inline]
    pub(super) fn metered<T>(&self, work: impl FnOnce(&Meter<'_>) -> Result<T>) -> Result<T> {
        self.memory.metered(work).map_err(|error| self.named(error))
    }

    #[cold]
    pub(super) fn named(&self, error: Error) -> Error {
        self.names.iter().fold(error, |error, names| error.name_settings(&**names))
    }
}

impl fmt::Debug for Decoder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Decoder").field("side", &self.side).finish_non_exhaustive()
    }
}

/// A scan says where a filter failed, but nothing would say which record could not be shown.
#[cold]
pub(super) fn with_position(error: Error, record: &RecordView<'_>) -> Error {
    if error.kind() != ErrorKind::Memory {
        return error;
    }
    let topic = record.topic();
    let partition = record.partition();
    error.within(format_args!("topic {topic}, partition {partition}, offset {}", record.offset()))
}

/// Lends this thread's buffer, for what runs inside a scan and so has no place to keep one.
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
