//! Converts a record to a row, on any thread.
//!
//! A row begins with four bytes that estimate the memory that it takes in a batch. A
//! [cell](super::cell) for each column follows.

use std::io::Write;
use std::sync::Arc;

use super::cell::{CellWriter, Refusal, misfit};
use super::column_type::ColumnType;
use super::layout::{Column, Keeps, Layout, SideLayout, Source};
use crate::decode::tape::{Held, Kind, Reading, Tape, Value};
use crate::decode::{Decoders, Field, Side, last_header};
use crate::limits::MIB;
use crate::record::RecordView;
use crate::search::error::{Error, ErrorKind, Result};
use crate::search::escape;

/// The most memory that a null takes in an array.
const NULL_BYTES: usize = 16;

/// The limits on one row's memory. The offsets in an Arrow array have 31 bits.
const MIN_LIMIT_BYTES: usize = 16 * MIB;
const MAX_LIMIT_BYTES: usize = 1024 * MIB;

#[derive(Clone)]
pub(super) struct RowWriter {
    layout: Arc<Layout>,
    decoders: Decoders,
    /// The most memory for the nulls of one row.
    max_null_bytes: usize,
    /// For the key and for the value.
    tapes: [Tape; 2],
    members: Vec<usize>,
    header: Vec<u8>,
}

/// A record's key or value, as its columns see it.
#[derive(Clone, Copy)]
enum SideCell<'a> {
    /// It is null, or no column needs it.
    Null,
    Kept(&'a Reading<'a>, Option<Value<'a>>),
    /// If it has decoded, the columns of its fields still have their values.
    SetApart(&'a Reading<'a>, Option<Value<'a>>),
}

/// Writes the cells of one record.
struct Row<'a> {
    cells: CellWriter<'a>,
    record: &'a RecordView<'a>,
    sides: [SideCell<'a>; 2],
    layout: &'a Layout,
    decoders: &'a Decoders,
    header: &'a mut Vec<u8>,
}

impl RowWriter {
    /// `memory` is that of the query.
    pub(super) fn new(layout: Arc<Layout>, decoders: Decoders, memory: usize) -> Self {
        let max_null_bytes = memory.clamp(MIN_LIMIT_BYTES, MAX_LIMIT_BYTES);
        let (tapes, members, header) = Default::default();
        Self { layout, decoders, max_null_bytes, tapes, members, header }
    }

    /// Appends the record's row. After an error, what was appended is not a row.
    #[inline]
    pub(super) fn write(&mut self, record: &RecordView<'_>, out: &mut Vec<u8>) -> Result<()> {
        let Self { layout, decoders, tapes: [key_tape, value_tape], members, header, .. } = self;
        let [key_layout, value_layout] = layout.sides;
        let (mut key, mut value) = (None, None);
        if key_layout.is_decoded {
            key = key_tape.read(decoders.side(Side::Key), record)?;
        }
        if value_layout.is_decoded {
            value = value_tape.read(decoders.side(Side::Value), record)?;
        }
        let sides = [
            SideCell::new(key.as_ref(), key_tape, key_layout),
            SideCell::new(value.as_ref(), value_tape, value_layout),
        ];

        let start = out.len();
        out.extend([0; size_of::<u32>()]);
        members.clear();
        let max_nulls = self.max_null_bytes / NULL_BYTES;
        let cells = CellWriter { row: out, members, nulls: 0, max_nulls };
        let mut row = Row { cells, record, sides, layout, decoders, header };
        row.write().map_err(|refusal| explain(*refusal, record))?;
        let size = NULL_BYTES * row.cells.nulls + out.len() - start;
        if size > MAX_LIMIT_BYTES {
            return Err(explain(Refusal::TooLarge, record));
        }
        out[start..][..size_of::<u32>()].copy_from_slice(&(size as u32).to_ne_bytes());
        Ok(())
    }
}

impl<'a> SideCell<'a> {
    #[inline(always)]
    fn new(reading: Option<&'a Reading<'a>>, tape: &'a Tape, layout: SideLayout) -> Self {
        let Some(reading) = reading else { return Self::Null };
        let value = tape.value(reading);
        let is_kept = match (layout.keeps, &reading.held) {
            (Keeps::Typed, _) => value.is_some_and(|value| value.kind() != Kind::Null),
            (Keeps::Nothing, _) | (_, Held::Undecodable(_)) => false,
            (_, Held::Text | Held::Json) => true,
            (keeps, Held::Binary) => keeps == Keeps::Bytes,
            (_, Held::Decoded) => value.is_some_and(|value| value.kind().is_text()),
        };
        if is_kept { Self::Kept(reading, value) } else { Self::SetApart(reading, value) }
    }
}

impl Row<'_> {
    #[inline]
    fn write(&mut self) -> Result<(), Box<Refusal>> {
        for side in [Side::Key, Side::Value] {
            let SideLayout { keeps, may_be_set_apart, .. } = self.layout.sides[side as usize];
            if let SideCell::SetApart(reading, value) = self.sides[side as usize]
                && !may_be_set_apart
            {
                let problem = match keeps {
                    Keeps::Nothing => format!("has no type, since no {side} was described"),
                    _ => format!("needs the column {side}_bytes: {}", why_apart(reading, value)),
                };
                return Err(misfit(problem).within(&side.to_string()));
            }
        }
        if self.layout.hides_tombstones && self.record.is_tombstone() {
            return Err(misfit("is null, which needs the column tombstone".into()).within("value"));
        }
        for column in &self.layout.columns {
            self.cell(column).map_err(|refusal| refusal.within(&column.name))?;
        }
        Ok(())
    }

    #[inline(always)]
    fn cell(&mut self, Column { source, column_type, .. }: &Column) -> Result<(), Box<Refusal>> {
        let Self { cells, record, decoders, .. } = self;
        let field = match *source {
            Source::Field(ref field) => field,
            Source::Headers => return self.headers(column_type),
            Source::Tombstone => {
                cells.fixed([record.is_tombstone().into()]);
                return Ok(());
            }
            Source::Bytes(side) | Source::Error(side) => {
                match (self.sides[side as usize], source) {
                    (SideCell::SetApart(..), Source::Bytes(_)) => {
                        cells.bytes(side.of(record).unwrap_or_default());
                    }
                    (SideCell::SetApart(reading, value), _) => {
                        cells.bytes(why_apart(reading, value).as_bytes())
                    }
                    _ => cells.null(column_type),
                }
                return Ok(());
            }
        };
        let mut integer = |integer: Option<i64>| match integer {
            Some(integer) => cells.fixed(integer.to_ne_bytes()),
            None => cells.null(column_type),
        };
        let window = || decoders.side(Side::Key).window(record);
        match *field {
            Field::Offset => integer(Some(record.offset())),
            Field::Time => integer(record.timestamp()),
            Field::TimeBucket(length) => {
                integer(record.timestamp().map(|time| decoders.bucket_start(length, time)));
            }
            Field::WindowStart => integer(window().map(|window| window.start())),
            Field::WindowEnd => integer(window().and_then(|window| window.end())),
            Field::ProducerId => integer(record.producer_id()),
            Field::Topic => cells.bytes(record.topic().as_bytes()),
            Field::Partition => cells.fixed(record.partition().to_ne_bytes()),
            Field::Transaction => match record.transaction() {
                Some(state) => cells.bytes(state.name().as_bytes()),
                None => cells.null(column_type),
            },
            Field::Header(ref name) => {
                let value = last_header(record, name);
                return self.header_value(name.as_bytes(), value, column_type);
            }
            Field::Whole(side) => return self.whole(side, column_type),
            Field::Within(side, ref pointer) => {
                let written = match self.sides[side as usize] {
                    SideCell::Kept(_, Some(whole)) | SideCell::SetApart(_, Some(whole)) => {
                        whole.with_field(pointer, |value| cells.value(value, column_type))
                    }
                    _ => None,
                };
                if written.transpose()?.is_none() {
                    cells.null(column_type);
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn whole(&mut self, side: Side, column_type: &ColumnType) -> Result<(), Box<Refusal>> {
        let cells = &mut self.cells;
        match self.sides[side as usize] {
            _ if self.layout.is_raw
                && let Some(stored) = side.of(self.record) =>
            {
                cells.bytes(stored)
            }
            SideCell::Null | SideCell::SetApart(..) => cells.null(column_type),
            SideCell::Kept(_, Some(value))
                if self.layout.sides[side as usize].keeps == Keeps::Typed =>
            {
                return cells.value(value, column_type);
            }
            SideCell::Kept(Reading { held: Held::Decoded, .. }, Some(value)) => {
                cells.bytes(&value.text());
            }
            SideCell::Kept(reading, _) => cells.bytes(&reading.content),
        }
        Ok(())
    }

    #[inline(always)]
    fn headers(&mut self, column_type: &ColumnType) -> Result<(), Box<Refusal>> {
        self.cells.length(self.record.headers().len());
        for header in self.record.headers() {
            let ColumnType::List(list) = column_type else { unreachable!("headers are a list") };
            let ColumnType::Struct(entry) = &**list else { unreachable!("a header is a struct") };
            self.cells.fixed([]);
            self.cells.bytes_from(|row| write_name(row, header.key()));
            self.header_value(header.key(), header.value(), &entry.fields[1].column_type)?;
        }
        Ok(())
    }

    fn header_value(
        &mut self,
        name: &[u8],
        value: Option<&[u8]>,
        column_type: &ColumnType,
    ) -> Result<(), Box<Refusal>> {
        let Some(mut value) = value else {
            self.cells.null(column_type);
            return Ok(());
        };
        if !self.layout.is_raw {
            value = self.decoders.header_format(name).decode(value, self.header).bytes();
        }
        if matches!(column_type, ColumnType::Text) && str::from_utf8(value).is_err() {
            return Err(misfit("has binary data, and its type is Utf8".into()));
        }
        self.cells.bytes(value);
        Ok(())
    }
}

/// Appends a header's name. Kafka requires UTF-8 but does not check, so other bytes become `\xNN`.
fn write_name(out: &mut Vec<u8>, name: &[u8]) {
    for chunk in name.utf8_chunks() {
        out.extend(chunk.valid().as_bytes());
        _ = write!(out, "{}", chunk.invalid().escape_ascii());
    }
}

#[cold]
fn why_apart(reading: &Reading<'_>, value: Option<Value<'_>>) -> String {
    match value.map(Value::kind) {
        None | Some(Kind::Null) => reading.why_no_value(),
        Some(kind) => format!("it decodes to the type {}, and the column is untyped", kind.name()),
    }
}

#[cold]
fn explain(refusal: Refusal, record: &RecordView<'_>) -> Error {
    let error = match refusal {
        Refusal::Misfit(path, problem) => {
            let path = escape::quoted(path.as_bytes());
            Error::new(format!("the record does not fit the description: {path} {problem}"))
                .with_kind(ErrorKind::NotAsDescribed)
        }
        Refusal::TooLarge => Error::new("as a row, the record takes more than the memory limit"),
    };
    let (topic, partition, offset) = (record.topic(), record.partition(), record.offset());
    error.within(format_args!("topic {topic}, partition {partition}, offset {offset}"))
}
