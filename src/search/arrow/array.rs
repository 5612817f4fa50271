//! Builds Arrow arrays, a cell at a time.
//!
//! A column's builders lie in one slice, in the order of [`ColumnType::arrays`]. So the builders for
//! the parts of a struct, a list or a map come right after its own.

use std::sync::Arc;
use std::{mem, slice};

use arrow_array::types::{
    Date32Type, Decimal128Type, Float32Type, Float64Type, Int32Type, Int64Type,
    TimestampMicrosecondType, TimestampMillisecondType,
};
use arrow_array::{
    ArrayRef, ArrowPrimitiveType, BinaryArray, BooleanArray, FixedSizeBinaryArray, ListArray,
    MapArray, PrimitiveArray, StringArray, StructArray,
};
use arrow_buffer::{
    BooleanBuffer, MutableBuffer, NullBuffer, NullBufferBuilder, OffsetBuffer, ScalarBuffer,
};

use super::column_type::ColumnType;
use super::prefetch::prefetch;
use crate::limits::CACHE_LINE_BYTES;

/// The memory that a cell is taken to need, without the bytes of a string.
pub(super) const CELL_BYTES: usize = 8;

/// The same for a null, which has a place in each array of its column's type.
pub(super) const NULL_BYTES: usize = 16;

pub(super) struct ArrayBuilder {
    pub(super) column_type: ColumnType,
    /// The number of cells that the buffers have.
    length: usize,
    /// The number of nulls after those. A run of nulls is written at once, since in a wide table most
    /// cells are null.
    unwritten_nulls: usize,
    /// Which cells are null, up to the last that is.
    nulls: NullBufferBuilder,
    /// The values of a fixed width, with a byte for a boolean, or the bytes of all the strings.
    bytes: MutableBuffer,
    /// Where the first string, list or map starts, and where each ends.
    offsets: Vec<i32>,
    /// The lengths of those two in the last array that was finished.
    last_lengths: (usize, usize),
}

/// The builders for a column of this type.
pub(super) fn builders(column_type: &ColumnType) -> Vec<ArrayBuilder> {
    let mut all = vec![ArrayBuilder {
        column_type: column_type.clone(),
        length: 0,
        unwritten_nulls: 0,
        nulls: NullBufferBuilder::new(0),
        bytes: MutableBuffer::new(0),
        offsets: vec![0],
        last_lengths: (0, 0),
    }];
    let parts = match column_type {
        ColumnType::List(items) => vec![&**items],
        ColumnType::Map(values) => vec![&ColumnType::Text, values],
        ColumnType::Struct(it) => it.fields.iter().map(|field| &field.column_type).collect(),
        _ => vec![],
    };
    all.extend(parts.into_iter().flat_map(builders));
    all
}

/// Appends a null to the first builder. For a struct, each field gets one too.
#[inline]
pub(super) fn push_null(builders: &mut [ArrayBuilder]) {
    builders[0].unwritten_nulls += 1;
    if let ColumnType::Struct(_) = builders[0].column_type {
        push_null_fields(builders);
    }
}

fn push_null_fields(builders: &mut [ArrayBuilder]) {
    let (mut index, end) = (1, builders[0].column_type.arrays());
    while index < end {
        builders[index].unwritten_nulls += 1;
        // The parts of a list or a map get no cell.
        index += match &builders[index].column_type {
            ColumnType::Struct(_) => 1,
            other => other.arrays(),
        };
    }
}

/// Takes the builders of one type from the iterator, and makes an array of their first `length`
/// cells. Any further cells are those of an unfinished row, and are dropped.
pub(super) fn finish(builders: &mut slice::IterMut<'_, ArrayBuilder>, length: usize) -> ArrayRef {
    let builder = builders.next().expect("each array has a builder");
    let (nulls, bytes, offsets) = builder.take(length);
    let (column_type, items) = (&builder.column_type, offsets[offsets.len() - 1] as usize);
    let primitive = match column_type {
        ColumnType::Int32 => primitive::<Int32Type>,
        ColumnType::Int64 => primitive::<Int64Type>,
        ColumnType::Float32 => primitive::<Float32Type>,
        ColumnType::Float64 => primitive::<Float64Type>,
        ColumnType::Decimal { .. } => primitive::<Decimal128Type>,
        ColumnType::Date => primitive::<Date32Type>,
        ColumnType::RecordTime => primitive::<TimestampMillisecondType>,
        ColumnType::Timestamp | ColumnType::LocalTimestamp => primitive::<TimestampMicrosecondType>,
        ColumnType::Boolean => {
            let bits = BooleanBuffer::collect_bool(length, |index| bytes[index] != 0);
            return Arc::new(BooleanArray::new(bits, nulls));
        }
        ColumnType::Text | ColumnType::Json => {
            return Arc::new(StringArray::new(offsets, bytes.into(), nulls));
        }
        ColumnType::Binary => return Arc::new(BinaryArray::new(offsets, bytes.into(), nulls)),
        ColumnType::Uuid => return Arc::new(FixedSizeBinaryArray::new(16, bytes.into(), nulls)),
        ColumnType::List(element_type) => {
            let elements = finish(builders, items);
            return Arc::new(ListArray::new(element_type.list_element(), offsets, elements, nulls));
        }
        ColumnType::Map(value_type) => {
            let arrays = vec![finish(builders, items), finish(builders, items)];
            let entries = StructArray::new(value_type.map_entry_fields(), arrays, None);
            return Arc::new(MapArray::new(value_type.map_entry(), offsets, entries, nulls, false));
        }
        ColumnType::Struct(struct_type) => {
            let arrays = struct_type.fields.iter().map(|_| finish(builders, length)).collect();
            let fields = struct_type.arrow_fields();
            let array = StructArray::try_new_with_length(fields, arrays, nulls, length);
            return Arc::new(array.expect("each field has a cell for each row"));
        }
    };
    primitive(bytes, nulls, column_type)
}

impl ArrayBuilder {
    /// Appends a value of a fixed width, as Arrow stores it.
    #[inline(always)]
    pub(super) fn push_fixed<const N: usize>(&mut self, bytes: [u8; N]) {
        self.begin_cell();
        self.bytes.extend_from_slice(&bytes);
        prefetch_after(&self.bytes);
    }

    /// Appends text, JSON or binary data, and returns its length.
    #[inline(always)]
    pub(super) fn push_bytes(&mut self, bytes: &[u8]) -> usize {
        self.begin_cell();
        self.bytes.extend_from_slice(bytes);
        self.end_string();
        bytes.len()
    }

    /// The same for the first `length` of these bytes. For a short string it copies a fixed number of
    /// bytes, which needs no call and no branch on the length.
    #[inline(always)]
    pub(super) fn push_prefix(&mut self, bytes: &[u8], length: usize) -> usize {
        let Some(chunk) = bytes.first_chunk::<32>().filter(|chunk| length <= chunk.len()) else {
            return self.push_bytes(&bytes[..length]);
        };
        self.begin_cell();
        let end = self.bytes.len() + length;
        self.bytes.extend_from_slice(chunk);
        self.bytes.truncate(end);
        self.end_string();
        length
    }

    /// Appends a struct. The builder of each field needs a cell too.
    #[inline(always)]
    pub(super) fn push_struct(&mut self) {
        self.begin_cell();
    }

    /// Appends a list or a map. The builders of its parts need `count` cells each.
    #[inline(always)]
    pub(super) fn push_items(&mut self, count: u32) {
        self.begin_cell();
        self.offsets.push(self.offsets[self.offsets.len() - 1].wrapping_add_unsigned(count));
        prefetch_after(&self.offsets);
    }

    /// Counts a cell that is not null.
    #[inline(always)]
    fn begin_cell(&mut self) {
        if self.unwritten_nulls > 0 {
            self.write_nulls();
        }
        self.length += 1;
    }

    #[inline(never)]
    fn write_nulls(&mut self) {
        let count = mem::take(&mut self.unwritten_nulls);
        self.nulls.append_n_non_nulls(self.length - self.nulls.len());
        if count > 0 {
            self.nulls.append_n_nulls(count);
        }
        self.length += count;
        match width(&self.column_type) {
            Some(width) => self.bytes.extend_zeros(count * width),
            None => self.offsets.resize(self.length + 1, self.offsets[self.offsets.len() - 1]),
        }
    }

    #[inline(always)]
    fn end_string(&mut self) {
        self.offsets.push(self.bytes.len() as i32);
        prefetch_after(&self.bytes);
        prefetch_after(&self.offsets);
    }

    /// Makes room for a little more than the last array had.
    pub(super) fn reserve(&mut self, max_bytes: usize) {
        let (bytes, offsets) = self.last_lengths;
        self.bytes.reserve(max_bytes.min(bytes + bytes / 16));
        self.offsets.reserve((max_bytes / size_of::<i32>()).min(offsets + offsets / 16));
    }

    /// Takes the buffers of the first `length` cells.
    fn take(&mut self, length: usize) -> (Option<NullBuffer>, MutableBuffer, OffsetBuffer<i32>) {
        self.write_nulls();
        self.length = 0;
        self.nulls.truncate(length);
        let nulls = self.nulls.finish();
        self.offsets.truncate(length + 1);
        let fixed_bytes = width(&self.column_type).map(|width| width * length);
        self.bytes.truncate(fixed_bytes.unwrap_or_else(|| self.offsets[length] as usize));

        self.last_lengths = (self.bytes.len(), self.offsets.len());
        let offsets = ScalarBuffer::from(mem::replace(&mut self.offsets, vec![0]));
        (nulls, mem::take(&mut self.bytes), OffsetBuffer::new(offsets))
    }
}

/// A batch has too many buffers for the CPU to notice that each is written in order. Without this,
/// typed batches take a tenth longer.
#[inline(always)]
fn prefetch_after<T>(buffer: &[T]) {
    prefetch(buffer, size_of_val(buffer) + 4 * CACHE_LINE_BYTES);
}

/// How many of a builder's bytes each cell has, or `None` if its offsets say where a cell ends.
#[inline]
fn width(column_type: &ColumnType) -> Option<usize> {
    use ColumnType as Type;

    match column_type {
        Type::Struct(_) => Some(0),
        Type::Boolean => Some(1),
        Type::Int32 | Type::Float32 | Type::Date => Some(4),
        Type::Int64 | Type::Float64 | Type::RecordTime | Type::Timestamp | Type::LocalTimestamp => {
            Some(8)
        }
        Type::Decimal { .. } | Type::Uuid => Some(16),
        Type::Text | Type::Json | Type::Binary | Type::List(_) | Type::Map(_) => None,
    }
}

fn primitive<T: ArrowPrimitiveType>(
    bytes: MutableBuffer,
    nulls: Option<NullBuffer>,
    column_type: &ColumnType,
) -> ArrayRef {
    Arc::new(PrimitiveArray::<T>::new(bytes.into(), nulls).with_data_type(column_type.data_type()))
}
