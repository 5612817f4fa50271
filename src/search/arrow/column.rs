//! Gathers the [cells](super::cell) of rows into Arrow arrays.

use std::mem;
use std::sync::Arc;

use arrow_array::types::{
    Date32Type, Decimal128Type, Float32Type, Float64Type, Int32Type, Int64Type,
    TimestampMicrosecondType, TimestampMillisecondType,
};
use arrow_array::{
    ArrayRef, ArrowPrimitiveType, BinaryArray, BooleanArray, FixedSizeBinaryArray, ListArray,
    MapArray, PrimitiveArray, RecordBatch, RecordBatchOptions, StringArray, StructArray,
};
use arrow_buffer::{BooleanBuffer, MutableBuffer, NullBuffer, NullBufferBuilder, OffsetBuffer};
use arrow_schema::SchemaRef;

use super::cell::NULL;
use super::column_type::ColumnType;
use super::layout::Layout;

/// The rows of the next batch.
pub(super) struct BatchBuilder {
    layout: Arc<Layout>,
    pub(super) schema: SchemaRef,
    columns: Vec<ArrayBuilder>,
    pub(super) rows: usize,
    /// An estimate of the memory that the rows take.
    pub(super) memory_size: usize,
}

struct ArrayBuilder {
    form: CellForm,
    nulls: NullBufferBuilder,
    /// The values of a fixed width, or the bytes of all the strings.
    bytes: MutableBuffer,
    /// Where the first string, list or map starts, and where each ends.
    offsets: Vec<i32>,
    /// The fields of a struct, the elements of a list, or the keys and the values of a map.
    children: Vec<ArrayBuilder>,
}

/// How a cell that is not null is written.
#[derive(Clone, Copy)]
enum CellForm {
    Width1,
    Width4,
    Width8,
    Width16,
    Bytes,
    Repeated,
    Struct,
}

impl BatchBuilder {
    pub(super) fn new(layout: Arc<Layout>) -> Self {
        let columns = layout.columns.iter().map(|it| ArrayBuilder::new(&it.column_type)).collect();
        Self { schema: layout.schema(), layout, columns, rows: 0, memory_size: 0 }
    }

    #[inline]
    pub(super) fn push(&mut self, mut row: &[u8]) {
        self.rows += 1;
        self.memory_size += take_length(&mut row);
        for column in &mut self.columns {
            column.push(&mut row);
        }
    }

    /// Takes the rows so far.
    pub(super) fn finish(&mut self) -> RecordBatch {
        let columns = self.columns.iter_mut().zip(&self.layout.columns);
        let arrays = columns.map(|(array, column)| array.finish(&column.column_type)).collect();
        let options = RecordBatchOptions::new().with_row_count(Some(mem::take(&mut self.rows)));
        self.memory_size = 0;
        RecordBatch::try_new_with_options(self.schema.clone(), arrays, &options)
            .expect("the arrays and the schema are made from one layout")
    }
}

impl ArrayBuilder {
    fn new(column_type: &ColumnType) -> Self {
        use ColumnType as Type;

        let (form, children) = match column_type {
            Type::Boolean => (CellForm::Width1, vec![]),
            Type::Int32 | Type::Float32 | Type::Date => (CellForm::Width4, vec![]),
            Type::Int64
            | Type::Float64
            | Type::RecordTime
            | Type::Timestamp
            | Type::LocalTimestamp => (CellForm::Width8, vec![]),
            Type::Decimal { .. } | Type::Uuid => (CellForm::Width16, vec![]),
            Type::Text | Type::Json | Type::Binary => (CellForm::Bytes, vec![]),
            Type::List(items) => (CellForm::Repeated, vec![Self::new(items)]),
            Type::Map(values) => {
                (CellForm::Repeated, vec![Self::new(&Type::Text), Self::new(values)])
            }
            Type::Struct(struct_type) => {
                let fields = struct_type.fields.iter().map(|it| Self::new(&it.column_type));
                (CellForm::Struct, fields.collect())
            }
        };
        let (nulls, bytes) = (NullBufferBuilder::new(0), MutableBuffer::new(0));
        Self { form, nulls, bytes, offsets: vec![0], children }
    }

    /// Takes one cell from the front of `row`.
    #[inline(always)]
    fn push(&mut self, row: &mut &[u8]) {
        if take(row) == [NULL] {
            return self.push_null();
        }
        self.nulls.append_non_null();
        match self.form {
            CellForm::Width1 => self.bytes.extend_from_slice(&take::<1>(row)),
            CellForm::Width4 => self.bytes.extend_from_slice(&take::<4>(row)),
            CellForm::Width8 => self.bytes.extend_from_slice(&take::<8>(row)),
            CellForm::Width16 => self.bytes.extend_from_slice(&take::<16>(row)),
            CellForm::Bytes => {
                let length = take_length(row);
                self.bytes.extend_from_slice(&row[..length]);
                self.offsets.push(self.bytes.len() as i32);
                *row = &row[length..];
            }
            CellForm::Repeated => {
                let length = take_length(row);
                (0..length).for_each(|_| self.push_children(row));
                self.offsets.push(self.children[0].nulls.len() as i32);
            }
            CellForm::Struct => self.push_children(row),
        }
    }

    fn push_children(&mut self, row: &mut &[u8]) {
        // A local slice can stay in registers.
        let mut rest = *row;
        for child in &mut self.children {
            child.push(&mut rest);
        }
        *row = rest;
    }

    fn push_null(&mut self) {
        self.nulls.append_null();
        match self.form {
            CellForm::Width1 => self.bytes.push(0_u8),
            CellForm::Width4 => self.bytes.push(0_u32),
            CellForm::Width8 => self.bytes.push(0_u64),
            CellForm::Width16 => self.bytes.push(0_i128),
            CellForm::Bytes | CellForm::Repeated => {
                self.offsets.push(self.offsets[self.offsets.len() - 1])
            }
            CellForm::Struct => self.children.iter_mut().for_each(Self::push_null),
        }
    }

    /// Takes the values so far, and makes room for a few more than that.
    fn finish(&mut self, column_type: &ColumnType) -> ArrayRef {
        let (length, nulls) = (self.nulls.len(), self.nulls.finish());
        let with_room = |length: usize| length + length / 16;
        let next_bytes = MutableBuffer::new(with_room(self.bytes.len()));
        let bytes = mem::replace(&mut self.bytes, next_bytes);
        let next_offsets = Vec::with_capacity(with_room(self.offsets.len()));
        let offsets = OffsetBuffer::new(mem::replace(&mut self.offsets, next_offsets).into());
        self.offsets.push(0);

        let primitive = match column_type {
            ColumnType::Int32 => primitive::<Int32Type>,
            ColumnType::Int64 => primitive::<Int64Type>,
            ColumnType::Float32 => primitive::<Float32Type>,
            ColumnType::Float64 => primitive::<Float64Type>,
            ColumnType::Decimal { .. } => primitive::<Decimal128Type>,
            ColumnType::Date => primitive::<Date32Type>,
            ColumnType::RecordTime => primitive::<TimestampMillisecondType>,
            ColumnType::Timestamp | ColumnType::LocalTimestamp => {
                primitive::<TimestampMicrosecondType>
            }
            ColumnType::Boolean => {
                let bits = BooleanBuffer::collect_bool(length, |index| bytes[index] != 0);
                return Arc::new(BooleanArray::new(bits, nulls));
            }
            ColumnType::Text | ColumnType::Json => {
                return Arc::new(StringArray::new(offsets, bytes.into(), nulls));
            }
            ColumnType::Binary => return Arc::new(BinaryArray::new(offsets, bytes.into(), nulls)),
            ColumnType::Uuid => {
                return Arc::new(FixedSizeBinaryArray::new(16, bytes.into(), nulls));
            }
            ColumnType::List(items) => {
                let elements = self.children[0].finish(items);
                return Arc::new(ListArray::new(items.list_element(), offsets, elements, nulls));
            }
            ColumnType::Map(values) => {
                let arrays = vec![
                    self.children[0].finish(&ColumnType::Text),
                    self.children[1].finish(values),
                ];
                let entries = StructArray::new(values.map_entry_fields(), arrays, None);
                return Arc::new(MapArray::new(values.map_entry(), offsets, entries, nulls, false));
            }
            ColumnType::Struct(struct_type) => {
                let fields = self.children.iter_mut().zip(&struct_type.fields);
                let arrays =
                    fields.map(|(array, field)| array.finish(&field.column_type)).collect();
                let array = StructArray::try_new_with_length(
                    struct_type.arrow_fields(),
                    arrays,
                    nulls,
                    length,
                );
                return Arc::new(array.expect("each field has a cell for each row"));
            }
        };
        primitive(bytes, nulls, column_type)
    }
}

fn primitive<T: ArrowPrimitiveType>(
    bytes: MutableBuffer,
    nulls: Option<NullBuffer>,
    column_type: &ColumnType,
) -> ArrayRef {
    Arc::new(PrimitiveArray::<T>::new(bytes.into(), nulls).with_data_type(column_type.data_type()))
}

#[inline(always)]
fn take<const N: usize>(row: &mut &[u8]) -> [u8; N] {
    let (bytes, rest) = row.split_first_chunk().expect("a row has a cell for each column");
    *row = rest;
    *bytes
}

#[inline(always)]
fn take_length(row: &mut &[u8]) -> usize {
    u32::from_ne_bytes(take(row)) as usize
}
