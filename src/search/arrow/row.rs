//! Appends records to the columns of a batch, a row for each.

use std::io::Write;
use std::mem;
use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchOptions};
use arrow_schema::SchemaRef;

use super::array::{self, ArrayBuilder, CELL_BYTES};
use super::column::ColumnBuilder;
use super::column_type::ColumnType;
use super::layout::{Keeps, Layout, SideLayout, Source};
use super::refusal::{Refusal, RowResult};
use crate::decode::tape::{Held, Kind, Reading, Tape, Value};
use crate::decode::{Decoder, Decoders, Field, Side, last_header};
use crate::record::RecordView;

/// The rows of the next batch.
pub(super) struct BatchBuilder {
    layout: Arc<Layout>,
    decoders: Decoders,
    columns: Vec<ColumnBuilder>,
    rows: usize,
    /// An estimate of the memory that the rows take.
    pub(super) memory_size: usize,
    /// For the key and for the value.
    tapes: [Tape; 2],
    scratch: Vec<u8>,
}

/// The most memory for one row.
#[derive(Clone, Copy)]
pub(super) struct RowLimits {
    /// For all its nulls.
    pub(super) null_bytes: usize,
    /// For all its cells. It also applies to the record, and to what its key or value decodes to.
    pub(super) bytes: usize,
}

/// A record's key or value, as its columns see it.
#[derive(Clone, Copy)]
enum SideCell<'a> {
    /// It is null, or no column needs it decoded.
    Null,
    Kept(Reading<'a>),
    /// If it has decoded, the columns of its fields still have their values.
    SetApart(Reading<'a>),
}

/// Appends the cells of one record. Like a [`ColumnBuilder`], each method returns the memory of
/// their strings, parts and nulls.
struct Row<'a> {
    record: &'a RecordView<'a>,
    sides: [SideCell<'a>; 2],
    layout: &'a Layout,
    decoders: &'a Decoders,
    /// The memory that is left for nulls.
    null_bytes: usize,
    scratch: &'a mut Vec<u8>,
}

impl BatchBuilder {
    pub(super) fn new(layout: Arc<Layout>, decoders: Decoders) -> Self {
        let columns = layout.columns.iter().map(|it| ColumnBuilder::new(&it.column_type)).collect();
        let (tapes, scratch) = Default::default();
        Self { layout, decoders, columns, rows: 0, memory_size: 0, tapes, scratch }
    }

    /// Makes room for a batch like the last, but for at most `max_bytes` in one buffer.
    pub(super) fn reserve(&mut self, max_bytes: usize) {
        self.columns
            .iter_mut()
            .flat_map(|column| &mut column.arrays)
            .for_each(|array| array.reserve(max_bytes));
    }

    /// Appends the record's row. After a refusal, only [`finish`](Self::finish) may be called.
    #[inline(always)]
    pub(super) fn push(&mut self, record: &RecordView<'_>, limits: RowLimits) -> RowResult {
        let Self { layout, decoders, tapes: [key_tape, value_tape], scratch, .. } = self;
        let [key_layout, value_layout] = layout.sides;
        let sides = [
            SideCell::read(key_tape, decoders.side(Side::Key), record, key_layout)?,
            SideCell::read(value_tape, decoders.side(Side::Value), record, value_layout)?,
        ];
        if sides.iter().fold(record.size(), |most, side| most.max(side.size())) > limits.bytes {
            return Err(Refusal::TooLarge.into());
        }
        let null_bytes = limits.null_bytes;
        let mut row = Row { record, sides, layout, decoders, null_bytes, scratch };
        row.check_sides()?;

        let mut size = CELL_BYTES * self.columns.len();
        for (column, builder) in layout.columns.iter().zip(&mut self.columns) {
            size += row.cell(&column.source, builder).map_err(|it| it.in_column(&column.name))?;
            if size > limits.bytes {
                return Err(Refusal::TooLarge.into());
            }
        }
        self.rows += 1;
        self.memory_size += size;
        Ok(())
    }

    /// Takes the rows so far.
    pub(super) fn finish(&mut self, schema: SchemaRef) -> RecordBatch {
        let rows = mem::take(&mut self.rows);
        self.memory_size = 0;
        self.tapes.iter_mut().for_each(Tape::shrink);
        let arrays = self.columns.iter_mut().map(|column| column.finish(rows)).collect();
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        RecordBatch::try_new_with_options(schema, arrays, &options)
            .expect("the arrays and the schema are made from one layout")
    }
}

impl<'a> SideCell<'a> {
    #[inline(always)]
    fn read(
        tape: &'a mut Tape,
        decoder: &Decoder,
        record: &RecordView<'a>,
        layout: SideLayout,
    ) -> RowResult<Self> {
        if !layout.is_decoded {
            return Ok(Self::Null);
        }
        let reading = tape.read(decoder, record).map_err(|error| Refusal::Decoder(error.into()))?;
        let Some(reading) = reading else { return Ok(Self::Null) };
        let kind = || reading.value().map(Value::kind);
        let is_kept = match (layout.keeps, &reading.finding().held) {
            (Keeps::Typed, _) => kind().is_some_and(|kind| kind != Kind::Null),
            (Keeps::Nothing, _) | (_, Held::Undecodable(_)) => false,
            (Keeps::Readable, Held::Text) => reading.is_plain_text(),
            (_, Held::Text | Held::Json) => true,
            (keeps, Held::Binary) => keeps == Keeps::Bytes,
            (_, Held::Decoded) => kind().is_some_and(Kind::is_text),
        };
        Ok(if is_kept { Self::Kept(reading) } else { Self::SetApart(reading) })
    }

    /// The size of what the side decodes to.
    #[inline(always)]
    fn size(self) -> usize {
        match self {
            Self::Null => 0,
            Self::Kept(reading) | Self::SetApart(reading) => reading.size(),
        }
    }
}

impl Row<'_> {
    /// Refuses a record that needs a column which the layout lacks.
    #[inline(always)]
    fn check_sides(&self) -> RowResult {
        for side in [Side::Key, Side::Value] {
            let SideLayout { keeps, may_be_set_apart, .. } = self.layout.sides[side as usize];
            if let SideCell::SetApart(reading) = self.sides[side as usize]
                && !may_be_set_apart
            {
                let problem = match keeps {
                    Keeps::Nothing => format!("has no type, since no {side} was described"),
                    _ => format!("needs the column {side}_bytes: {}", why_apart(reading)),
                };
                return Err(Refusal::misfit(side.to_string(), problem));
            }
        }
        if self.layout.hides_tombstones && self.record.is_tombstone() {
            return Err(Refusal::misfit("value", "is null, which needs the column tombstone"));
        }
        Ok(())
    }

    #[inline(always)]
    fn cell(&mut self, source: &Source, column: &mut ColumnBuilder) -> RowResult<usize> {
        let Self { record, decoders, .. } = *self;
        let field = match *source {
            Source::Field(ref field) => field,
            Source::Headers => return self.headers(&mut column.arrays),
            Source::Tombstone => return Ok(column.push_fixed([record.is_tombstone().into()])),
            Source::Bytes(side) | Source::Error(side) => {
                return Ok(match (self.sides[side as usize], source) {
                    (SideCell::SetApart(_), Source::Bytes(_)) => column.push_bytes(side.of(record)),
                    (SideCell::SetApart(reading), _) => {
                        column.push_bytes(Some(why_apart(reading).as_bytes()))
                    }
                    _ => column.push_null(),
                });
            }
        };
        let window = || decoders.side(Side::Key).window(record);
        Ok(match *field {
            Field::Topic => column.push_bytes(Some(record.topic().as_bytes())),
            Field::Partition => column.push_fixed(record.partition().to_ne_bytes()),
            Field::Offset => column.push_integer(Some(record.offset())),
            Field::Time => column.push_integer(record.timestamp()),
            Field::TimeBucket(length) => {
                column.push_integer(record.timestamp().map(|it| decoders.bucket_start(length, it)))
            }
            Field::WindowStart => column.push_integer(window().map(|window| window.start())),
            Field::WindowEnd => column.push_integer(window().and_then(|window| window.end())),
            Field::ProducerId => column.push_integer(record.producer_id()),
            Field::Transaction => {
                column.push_bytes(record.transaction().map(|state| state.name().as_bytes()))
            }
            Field::Header(ref name) => {
                self.header_value(name.as_bytes(), last_header(record, name), &mut column.arrays)?
            }
            Field::Whole(side) => self.whole(side, column)?,
            Field::Within(side, ref pointer) => match self.sides[side as usize] {
                SideCell::Kept(reading) | SideCell::SetApart(reading) => {
                    column.push_decoded(reading, Some(pointer), &mut self.null_bytes)?
                }
                SideCell::Null => column.push_null(),
            },
        })
    }

    #[inline(always)]
    fn whole(&mut self, side: Side, column: &mut ColumnBuilder) -> RowResult<usize> {
        Ok(match self.sides[side as usize] {
            _ if self.layout.is_raw => column.push_bytes(side.of(self.record)),
            SideCell::Null | SideCell::SetApart(_) => column.push_null(),
            SideCell::Kept(reading) if self.layout.sides[side as usize].keeps == Keeps::Typed => {
                column.push_decoded(reading, None, &mut self.null_bytes)?
            }
            SideCell::Kept(reading) => match (&reading.finding().held, reading.value()) {
                (Held::Decoded, Some(value)) => column.push_bytes(Some(&value.text())),
                _ => column.push_bytes(Some(reading.content)),
            },
        })
    }

    #[inline(always)]
    fn headers(&mut self, arrays: &mut [ArrayBuilder]) -> RowResult<usize> {
        let [list, entries, names, values @ ..] = arrays else {
            unreachable!("headers are a list of structs")
        };
        list.push_items(self.record.header_count);
        let mut size = 0;
        for header in self.record.headers() {
            entries.push_struct();
            self.scratch.clear();
            write_name(self.scratch, header.key());
            size += 2 * CELL_BYTES + names.push_bytes(self.scratch);
            size += self.header_value(header.key(), header.value(), values)?;
        }
        Ok(size)
    }

    fn header_value(
        &mut self,
        name: &[u8],
        value: Option<&[u8]>,
        arrays: &mut [ArrayBuilder],
    ) -> RowResult<usize> {
        let Some(mut value) = value else {
            array::push_null(arrays);
            return Ok(0);
        };
        if !self.layout.is_raw {
            value = self.decoders.header_format(name).decode(value, self.scratch).bytes();
        }
        if matches!(arrays[0].column_type, ColumnType::Text) && str::from_utf8(value).is_err() {
            return Err(Refusal::misfit("", "has binary data, and its type is string"));
        }
        Ok(arrays[0].push_bytes(value))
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
fn why_apart(reading: Reading<'_>) -> String {
    match reading.value().map(Value::kind) {
        None | Some(Kind::Null) => reading.why_no_value(),
        Some(kind) => format!("it decodes to the type {}, and the column is untyped", kind.name()),
    }
}
