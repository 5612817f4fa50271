//! Reading one side of records: whole, or one field at a time.

use std::cell::Cell;
use std::fmt;
use std::sync::Arc;

use super::error::{Error, ErrorKind, Reason, Result, Setting};
use super::field::Side;
use super::format::{Decoded, Form, Format};
use super::internal;
use super::json::{self, NotJson};
use super::memory::{Memory, Meter};
use super::pointer::{Node, Pointer};
use super::schema::{self, Framing, SchemaId, Source, Subject};
use super::visit::{Finder, Style, Visitor, Writer};
use super::window::{Window, Windowing};
use crate::limits::{MEMORY_BYTES, MIB};
use crate::record::{RecordRef, RecordView};

/// A thread keeps no larger buffer between records.
const MAX_SCRATCH_BYTES: usize = MIB;

type Names = dyn Fn(Setting) -> Option<String> + Send + Sync;

/// Decodes keys, or values, from any number of threads. Clones share their schemas.
#[derive(Clone)]
pub struct Decoder {
    side: Side,
    pub(super) reading: Reading,
    pub(super) framing: Option<Framing>,
    pub(super) windowing: Option<Windowing>,
    pub(super) fallback: Option<Arc<Result<Decoder>>>,
    shows_fallback: bool,
    pub(super) memory: Arc<Memory>,
    #[cfg(feature = "index")]
    pub(super) label: Arc<str>,
    names: Option<Arc<Names>>,
}

#[derive(Clone)]
pub(super) enum Reading {
    Format(Format),
    #[cfg_attr(
        not(any(feature = "avro", feature = "protobuf", feature = "registry")),
        expect(dead_code)
    )]
    Schema(Source),
    Internal,
}

impl Decoder {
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
            shows_fallback: false,
            memory: Arc::new(Memory::new(MEMORY_BYTES)),
            #[cfg(feature = "index")]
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
        let Some(fallback) = self.fallback.as_deref().cloned() else {
            return Self { windowing: Some(windowing), ..self };
        };
        Self { windowing: Some(windowing), ..self }.fall_back_on(fallback)
    }

    /// Has another decoder read the fields of what is plainly not JSON. What is shown does not change.
    ///
    /// If that decoder could not be made, its error concerns only such records.
    #[must_use]
    pub fn fall_back_on(self, decoder: Result<Self>) -> Self {
        let decoder = decoder.map(|decoder| Self { windowing: self.windowing, ..decoder });
        Self { fallback: Some(Arc::new(decoder)), ..self }
    }

    /// Has that other decoder also read whole what [looks framed](Self::looks_framed), to be shown
    /// or searched. That suits a cluster on which only some topics have schemas.
    #[must_use]
    pub fn show_fallback(self) -> Self {
        Self { shows_fallback: true, ..self }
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

    /// Whether the record seems to name a registry's schema, whose id is seldom large.
    pub fn looks_framed(&self, record: &RecordRef<'_>) -> bool {
        match self.side.of(record) {
            Some([0, 0, a, b, c, _, ..]) if a | b | c != 0 => true,
            stored => stored.is_some() && schema::id_header(self.side, record).is_some(),
        }
    }

    /// The record's window, if the decoder has a [windowing](Self::windowing) and there is room for one.
    #[inline]
    pub fn window(&self, record: &RecordRef<'_>) -> Option<Window> {
        Some(self.windowing?.split(self.side.of(record)?).ok()?.1)
    }

    /// Decodes the record's side, or gives `None` if that is null. The result may lie in `scratch`.
    ///
    /// What does not decode comes as it is stored, with its [reason](Decoded::error).
    ///
    /// # Errors
    ///
    /// If the registry gives no answer, or the record needs more [memory](Self::memory).
    #[inline]
    pub fn decode<'a>(
        &self,
        record: &RecordView<'a>,
        scratch: &'a mut Vec<u8>,
    ) -> Result<Option<Decoded<'a>>> {
        let Some(stored) = self.side.of(record) else { return Ok(None) };
        if self.is_as_stored() {
            return Ok(Some(Decoded::new(stored, Form::Stored)));
        }
        self.metered(|meter| self.read(record, stored, Style::Shown, scratch, meter).map(Some))
            .map_err(|error| with_position(error, record))
    }

    /// One field of the record's side, if it has it. The result may lie in `scratch`.
    ///
    /// The rest is checked but not converted, so a record decodes for every field or for none. One
    /// that does not is searched as it is stored, in case that is JSON. In
    /// [`Format::String`] and [`Format::Json`], plain text such as `<html>` has no fields, which is
    /// no error.
    ///
    /// # Errors
    ///
    /// If the record may have the field but does not decode, if it needs more
    /// [memory](Self::memory), or if the registry gives no answer.
    pub fn find<'a>(
        &self,
        record: &RecordView<'a>,
        pointer: &Pointer,
        scratch: &'a mut Vec<u8>,
    ) -> Result<Option<Node<'a>>> {
        self.metered(|meter| self.node(record, pointer, scratch, meter)).or_else(|error| {
            let stored = self.as_stored(record, pointer, &error);
            stored.map(Some).ok_or_else(|| with_position(error, record))
        })
    }

    /// Runs the work on one record within the decoder's memory.
    #[inline]
    pub(super) fn metered<T>(&self, work: impl FnOnce(&Meter<'_>) -> Result<T>) -> Result<T> {
        self.memory.metered(work).map_err(|error| self.named(error))
    }

    /// As [`decode`](Self::decode), in any style.
    pub(super) fn read<'a>(
        &self,
        record: &RecordView<'a>,
        stored: &'a [u8],
        style: Style,
        scratch: &'a mut Vec<u8>,
        meter: &Meter<'_>,
    ) -> Result<Decoded<'a>> {
        let inner = match self.inner(stored) {
            Ok(inner) => inner,
            Err(error) => return Ok(Decoded::failed(stored, error)),
        };
        if self.shows_fallback && self.looks_framed(record) {
            match self.fallback.as_deref() {
                Some(Ok(fallback)) => return fallback.read(record, stored, style, scratch, meter),
                Some(Err(error)) => return Ok(Decoded::failed(stored, self.unusable(error))),
                None => {}
            }
        }
        let source = match &self.reading {
            Reading::Format(format) => {
                return Ok(format.decode_side(self.side, inner, scratch, meter));
            }
            Reading::Schema(source) => Some(source),
            Reading::Internal => None,
        };
        match self.visit(record, inner, meter, &mut Writer::new(scratch, style, meter)) {
            Ok(schema_id) => Ok(Decoded { schema_id, ..Decoded::new(scratch, Form::Json) }),
            Err(error) if error.is_undecodable() => {
                let schema_id =
                    source.and_then(|it| it.named_id(self.subject(record, inner, meter)));
                Ok(Decoded { schema_id, ..Decoded::failed(inner, error) })
            }
            Err(error) => Err(error),
        }
    }

    /// Tells a visitor of a key or value that has parts.
    #[inline]
    pub(super) fn visit(
        &self,
        record: &RecordView<'_>,
        inner: &[u8],
        meter: &Meter<'_>,
        visitor: &mut impl Visitor,
    ) -> Result<Option<SchemaId>> {
        let visited = match &self.reading {
            Reading::Schema(source) => source.visit(self.subject(record, inner, meter), visitor),
            Reading::Format(format) => format.visit(inner, meter, visitor).map(|()| None),
            Reading::Internal => {
                let visited = internal::visit(self.side, record.key(), inner, visitor);
                visited.map(|()| None).map_err(Error::undecodable)
            }
        };
        visited.map_err(|error| self.named(error))
    }

    /// As [`find`](Self::find), for a record that decodes.
    #[inline]
    pub(super) fn node<'a>(
        &self,
        record: &RecordView<'a>,
        pointer: &Pointer,
        scratch: &'a mut Vec<u8>,
        meter: &Meter<'_>,
    ) -> Result<Option<Node<'a>>> {
        let json = self.locate(record, pointer, scratch, meter)?;
        meter.add(json.map_or(0, Node::copied_bytes))?;
        json.map(Node::of).transpose().map_err(|NotJson| self.named(no_fields()))
    }

    /// The field in the stored bytes of a record that failed to decode.
    #[cold]
    pub(super) fn as_stored<'a>(
        &self,
        record: &RecordRef<'a>,
        pointer: &Pointer,
        failure: &Error,
    ) -> Option<Node<'a>> {
        let stored = self.side.of(record).filter(|_| failure.is_undecodable())?;
        Node::of(pointer.find(stored).ok()??).ok()
    }

    /// The JSON of a field, with decimals as numbers.
    #[inline]
    pub(super) fn locate<'a>(
        &self,
        record: &RecordView<'a>,
        pointer: &Pointer,
        scratch: &'a mut Vec<u8>,
        meter: &Meter<'_>,
    ) -> Result<Option<&'a str>> {
        let Some(stored) = self.side.of(record) else { return Ok(None) };
        let in_text = |text: &'a [u8]| match text {
            [] => Ok(None),
            _ => pointer.find(text).map_err(|NotJson| no_fields()),
        };
        let inner = self.inner(stored)?;
        let found = self.for_fields(inner).and_then(|decoder| match decoder.reading {
            Reading::Format(Format::String) => in_text(inner),
            Reading::Format(format) if !format.has_parts() => {
                let decoded = format.decode_side(self.side, inner, scratch, meter);
                decoded.error.map_or_else(|| in_text(decoded.bytes), Err)
            }
            Reading::Format(Format::Json) => {
                pointer.find(inner).map_err(|NotJson| Error::undecodable(json::fault(inner)))
            }
            _ => {
                let mut finder = Finder::new(&pointer.steps, scratch, meter);
                decoder.visit(record, inner, meter, &mut finder).map(|_| finder.found())
            }
        });
        // Text that was cut off at the limit is not valid JSON.
        meter.check()?;
        found.or_else(|error| {
            let is_field = !pointer.steps.is_empty();
            if is_field && error.is_undecodable() && self.is_plain_text(record) {
                return Ok(None);
            }
            Err(self.named(error))
        })
    }

    /// Whether the record's side is plain text where JSON is expected, and so certainly has no fields.
    #[cold]
    pub(super) fn is_plain_text(&self, record: &RecordRef<'_>) -> bool {
        let inner = self.side.of(record).and_then(|stored| self.inner(stored).ok());
        matches!(self.reading, Reading::Format(Format::String | Format::Json))
            && inner.is_some_and(json::is_plain_text)
            && !schema::has_id_header(self.side, record)
    }

    /// What is left without the window.
    #[inline]
    pub(super) fn inner<'a>(&self, stored: &'a [u8]) -> Result<&'a [u8]> {
        self.windowing.map_or(Ok(stored), |windowing| Ok(windowing.split(stored)?.0))
    }

    /// The decoder that reads the fields of these bytes.
    #[inline]
    pub(super) fn for_fields(&self, inner: &[u8]) -> Result<&Self> {
        match self.fallback.as_deref().filter(|_| !json::looks_like(inner)) {
            None => Ok(self),
            Some(Ok(fallback)) => Ok(fallback),
            Some(Err(error)) => Err(self.unusable(error)),
        }
    }

    /// Why a record that needs the fallback does not decode, if that could not be made.
    #[cold]
    fn unusable(&self, cause: &Error) -> Error {
        self.named(Error::undecodable(cause.clone().into_reason()))
    }

    #[inline]
    pub(super) fn is_as_stored(&self) -> bool {
        matches!((&self.reading, self.windowing), (Reading::Format(Format::String), None))
            && !self.shows_fallback
    }

    #[inline]
    fn subject<'r, 'a>(
        &self,
        record: &'r RecordView<'a>,
        stored: &'a [u8],
        meter: &'r Meter<'r>,
    ) -> Subject<'r, 'a> {
        Subject { record, side: self.side, framing: self.framing, stored, meter }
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

#[cold]
pub(super) fn no_fields() -> Error {
    Error::undecodable(Reason::from("not JSON, so it has no fields; see ").then(Setting::Format))
}

/// A scan says where a filter failed, but nothing would say which record could not be shown.
#[cold]
fn with_position(error: Error, record: &RecordView<'_>) -> Error {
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
