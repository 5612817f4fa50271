//! Converts decoded values to the type of their column, and appends them to its arrays.
//!
//! A method that appends a cell returns an estimate of the memory that its strings, its parts or its
//! nulls take.

use arrow_array::ArrayRef;

use super::array::{self, ArrayBuilder, NULL_BYTES};
use super::column_type::ColumnType;
use super::plan::{Cell, Plan, Step};
use super::refusal::{Refusal, RowResult};
use crate::decode::Pointer;
use crate::decode::tape::{Kind, Reading, ShapeId, Value};
use crate::search::escape;

pub(super) struct ColumnBuilder {
    /// In the order of [`ColumnType::arrays`].
    pub(super) arrays: Vec<ArrayBuilder>,
    plan: Plan,
    /// The shape of the keys or values that `plan` is right for.
    planned_shape: Option<ShapeId>,
    scratch: Vec<u8>,
}

impl ColumnBuilder {
    pub(super) fn new(column_type: &ColumnType) -> Self {
        let (plan, planned_shape, scratch) = Default::default();
        Self { arrays: array::builders(column_type), plan, planned_shape, scratch }
    }

    /// Makes an array of the first `rows` cells, and starts the next.
    pub(super) fn finish(&mut self, rows: usize) -> ArrayRef {
        // These may be as large as the largest record.
        (self.plan, self.planned_shape, self.scratch) = Default::default();
        array::finish(&mut self.arrays.iter_mut(), rows)
    }

    pub(super) fn push_null(&mut self) -> usize {
        array::push_null(&mut self.arrays);
        NULL_BYTES * self.arrays.len()
    }

    #[inline(always)]
    pub(super) fn push_fixed<const N: usize>(&mut self, bytes: [u8; N]) -> usize {
        self.arrays[0].push_fixed(bytes);
        0
    }

    #[inline(always)]
    pub(super) fn push_integer(&mut self, integer: Option<i64>) -> usize {
        match integer {
            Some(integer) => self.push_fixed(integer.to_ne_bytes()),
            None => self.push_null(),
        }
    }

    #[inline(always)]
    pub(super) fn push_bytes(&mut self, bytes: Option<&[u8]>) -> usize {
        match bytes {
            Some(bytes) => self.arrays[0].push_bytes(bytes),
            None => self.push_null(),
        }
    }

    /// Appends the whole of a key or value, or else the field that `pointer` leads to. A column must
    /// always be given the same pointer, and values from the same tape. The memory of the nulls is
    /// taken from `null_bytes`.
    #[inline(always)]
    pub(super) fn push_decoded(
        &mut self,
        reading: Reading<'_>,
        pointer: Option<&Pointer>,
        null_bytes: &mut usize,
    ) -> RowResult<usize> {
        let Some(whole) = reading.value() else { return Ok(self.push_null()) };
        let shape = reading.shape();
        if shape.is_some() && shape == self.planned_shape {
            return self.run_plan(&whole, null_bytes);
        }
        self.planned_shape = None;
        let mut push = |value: Option<Value<'_>>| {
            self.plan.make(value, &self.arrays[0].column_type, *null_bytes)?;
            self.planned_shape = shape;
            self.run_plan(&value.unwrap_or(whole), null_bytes)
        };
        match pointer {
            Some(pointer) => {
                whole.with_field(pointer, |field| push(Some(field))).unwrap_or_else(|| push(None))
            }
            None => push(Some(whole)),
        }
    }

    /// `any_value` is one on the tape that the plan's indexes refer to.
    fn run_plan(&mut self, any_value: &Value<'_>, null_bytes: &mut usize) -> RowResult<usize> {
        let Self { arrays, plan, scratch, .. } = self;
        *null_bytes = null_bytes.checked_sub(plan.null_bytes).ok_or(Refusal::TooLarge)?;
        let arrays = &mut arrays[..];
        let mut size = plan.cell_bytes();
        for step @ &Step { array, cell } in &plan.steps {
            let builder = &mut arrays[array as usize];
            // The commonest steps are taken without a call.
            if let Cell::Value(index) = cell {
                let value = any_value.at(index as usize);
                match (&builder.column_type, value.kind()) {
                    (ColumnType::Text, Kind::String)
                        if let Some((text, length)) = value.plain_string() =>
                    {
                        size += builder.push_prefix(text, length);
                    }
                    (ColumnType::Int64, Kind::Integer | Kind::LongInteger) => {
                        builder.push_fixed(value.integer().to_ne_bytes());
                    }
                    _ => size += take_step(arrays, step, any_value, scratch)?,
                }
            } else if let Cell::Null = cell {
                array::push_null(&mut arrays[array as usize..]);
            } else {
                size += take_step(arrays, step, any_value, scratch)?;
            }
        }
        Ok(size)
    }
}

/// Takes any step, and returns the memory of its string if it has one.
#[inline(never)]
fn take_step(
    arrays: &mut [ArrayBuilder],
    &Step { array, cell }: &Step,
    any_value: &Value<'_>,
    scratch: &mut Vec<u8>,
) -> RowResult<usize> {
    let (array, value_at) = (array as usize, |index| any_value.at(index as usize));
    let builder = &mut arrays[array];
    match cell {
        Cell::Value(index) if value_at(index).kind() != Kind::Null => {
            return push_converted(builder, value_at(index), scratch)
                .ok_or_else(|| misfit(arrays, array, value_at(index)));
        }
        Cell::Name(index) => return Ok(builder.push_bytes(&value_at(index).name())),
        Cell::Value(_) | Cell::Null => array::push_null(&mut arrays[array..]),
        Cell::Struct => builder.push_struct(),
        Cell::Items(count) => builder.push_items(count),
    }
    Ok(0)
}

/// Returns `None` if the builder's type cannot hold the value exactly.
#[inline]
fn push_converted(
    builder: &mut ArrayBuilder,
    value: Value<'_>,
    scratch: &mut Vec<u8>,
) -> Option<usize> {
    use Kind::{BigInteger, Decimal, Double, Float, Integer, LongInteger};

    scratch.clear();
    match (&builder.column_type, value.kind()) {
        (ColumnType::Boolean, Kind::Boolean) => builder.push_fixed([value.boolean().into()]),
        (ColumnType::Float32, Float) => builder.push_fixed(value.float::<f32>()?.to_ne_bytes()),
        (ColumnType::Float64, Integer | Float | Double) => {
            builder.push_fixed(value.float::<f64>()?.to_ne_bytes());
        }
        (&ColumnType::Decimal { scale }, Integer | LongInteger | BigInteger | Decimal) => {
            builder.push_fixed(value.decimal()?.unscaled(scale)?.to_ne_bytes());
        }
        (ColumnType::Uuid, Kind::Uuid) => builder.push_fixed(value.uuid()?),
        (ColumnType::Date, Kind::Date) => {
            builder.push_fixed((value.since_epoch() as i32).to_ne_bytes());
        }
        (ColumnType::Timestamp, Kind::Timestamp)
        | (ColumnType::LocalTimestamp, Kind::LocalTimestamp) => {
            builder.push_fixed(value.since_epoch().to_ne_bytes());
        }
        (ColumnType::Text, kind) if kind.is_text() => {
            return Some(builder.push_bytes(&value.text()));
        }
        (ColumnType::Json, _) => {
            value.write_json(scratch);
            builder.push_bytes(scratch);
        }
        (ColumnType::Binary, Kind::Bytes) => {
            value.write_bytes(scratch);
            builder.push_bytes(scratch);
        }
        _ => return None,
    }
    Some(scratch.len())
}

#[cold]
fn misfit(arrays: &[ArrayBuilder], array: usize, value: Value<'_>) -> Box<Refusal> {
    let (kind, shown) = (value.kind().name(), escape::quoted(value.json()));
    let column = arrays[array].column_type.name();
    let path = arrays[0].column_type.path_to(array);
    Refusal::misfit(path, format!("is the {kind} {shown}, and its type is {column}"))
}
