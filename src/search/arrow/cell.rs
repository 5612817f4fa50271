//! Writes the cells of a row.
//!
//! A cell is a zero if it is null. Otherwise it is a one, followed by:
//!
//! | Type | Bytes |
//! |---|---|
//! | One of a fixed width | The value as Arrow stores it, or a byte for a boolean |
//! | Text, JSON or binary | A length of four bytes, and then that many bytes |
//! | A list or a map | A count of four bytes, and then a cell for each element, key and value |
//! | A struct | A cell for each field |

use super::column_type::{ColumnType, StructType};
use crate::decode::tape::{Kind, Value};
use crate::search::escape;

pub(super) const NULL: u8 = 0;
const SET: u8 = 1;

/// Appends cells to a row.
pub(super) struct CellWriter<'a> {
    pub(super) row: &'a mut Vec<u8>,
    /// For each field of the structs that are being written, the index of its value on the tape.
    /// That is 0 if it has none, since the first value is no member.
    pub(super) members: &'a mut Vec<usize>,
    /// How many arrays get a null from the row. A null takes as much memory there as a value.
    pub(super) nulls: usize,
    pub(super) max_nulls: usize,
}

/// Why a value cannot be written.
pub(super) enum Refusal {
    /// It does not fit its column. The path of the value within the column comes first.
    Misfit(String, String),
    TooLarge,
}

type Written = Result<(), Box<Refusal>>;

impl CellWriter<'_> {
    #[inline(always)]
    pub(super) fn null(&mut self, column_type: &ColumnType) {
        self.nulls += column_type.arrays();
        self.row.push(NULL);
    }

    /// Writes a value of a fixed width. With no bytes, this begins a struct.
    #[inline(always)]
    pub(super) fn fixed<const N: usize>(&mut self, bytes: [u8; N]) {
        self.row.push(SET);
        self.row.extend_from_slice(&bytes);
    }

    /// Begins a list or a map of this length.
    #[inline(always)]
    pub(super) fn length(&mut self, length: usize) {
        self.fixed((length as u32).to_ne_bytes());
    }

    #[inline(always)]
    pub(super) fn bytes(&mut self, bytes: &[u8]) {
        self.length(bytes.len());
        self.row.extend_from_slice(bytes);
    }

    /// Writes the bytes that `write` appends.
    pub(super) fn bytes_from(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        self.length(0);
        let start = self.row.len();
        write(self.row);
        let length = (self.row.len() - start) as u32;
        self.row[start - size_of::<u32>()..start].copy_from_slice(&length.to_ne_bytes());
    }

    #[inline(always)]
    pub(super) fn value(&mut self, value: Value<'_>, column_type: &ColumnType) -> Written {
        match (column_type, value.kind()) {
            (ColumnType::Text, Kind::String) => self.bytes(&value.text()),
            (ColumnType::Int64, Kind::Integer | Kind::LongInteger) => {
                self.fixed(value.integer().to_ne_bytes());
            }
            _ => return self.other_value(value, column_type),
        }
        Ok(())
    }

    fn other_value(&mut self, value: Value<'_>, column_type: &ColumnType) -> Written {
        use Kind::{BigInteger, Decimal, Double, Float, Integer, LongInteger};

        match (column_type, value.kind()) {
            (ColumnType::Struct(struct_type), Kind::Object) => {
                return self.members(value, struct_type);
            }
            (ColumnType::List(items), Kind::Array) => {
                self.length(value.items().count());
                for element in value.items() {
                    self.value(element, items).map_err(|it| it.within("[]"))?;
                    self.check_size()?;
                }
            }
            (ColumnType::Map(values), Kind::Object | Kind::Map) => {
                return self.entries(value, values);
            }
            (_, Kind::Null) => self.null(column_type),
            (ColumnType::Boolean, Kind::Boolean) => self.fixed([value.boolean().into()]),
            (ColumnType::Float32, Float) if let Some(float) = value.float::<f32>() => {
                self.fixed(float.to_ne_bytes());
            }
            (ColumnType::Float64, Integer | Float | Double)
                if let Some(double) = value.float::<f64>() =>
            {
                self.fixed(double.to_ne_bytes());
            }
            (&ColumnType::Decimal { scale }, Integer | LongInteger | BigInteger | Decimal)
                if let Some(unscaled) = value.decimal().and_then(|it| it.unscaled(scale)) =>
            {
                self.fixed(unscaled.to_ne_bytes());
            }
            (ColumnType::Text, kind) if kind.is_text() => self.bytes(&value.text()),
            (ColumnType::Json, _) => self.bytes_from(|row| value.write_json(row)),
            (ColumnType::Binary, Kind::Bytes) => self.bytes_from(|row| value.write_bytes(row)),
            (ColumnType::Uuid, Kind::Uuid) if let Some(uuid) = value.uuid() => self.fixed(uuid),
            (ColumnType::Date, Kind::Date) => {
                self.fixed((value.since_epoch() as i32).to_ne_bytes())
            }
            (ColumnType::Timestamp, Kind::Timestamp)
            | (ColumnType::LocalTimestamp, Kind::LocalTimestamp) => {
                self.fixed(value.since_epoch().to_ne_bytes());
            }
            (_, kind) => {
                let shown = escape::quoted(value.json());
                let (kind, column) = (kind.name(), column_type.name());
                return Err(misfit(format!("is the {kind} {shown}, and its type is {column}")));
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn members(&mut self, object: Value<'_>, struct_type: &StructType) -> Written {
        let StructType { fields, members, .. } = struct_type;
        let first = self.members.len();
        self.members.resize(first + fields.len(), 0);
        // Most objects have their members in the order of the description.
        let mut position = 0;
        for member in object.items() {
            if members.get_index(position).is_none_or(|(known, _)| !member.has_name(known)) {
                let name = member.name();
                position = members.get_index_of(&*name).ok_or_else(|| {
                    misfit(format!("has the new field {}", escape::quoted(&name)))
                })?;
            }
            if let Some(field) = members[position] {
                if self.members[first + field] != 0 {
                    return Err(repeated_names());
                }
                self.members[first + field] = member.index();
            }
            position += 1;
        }
        self.fixed([]);
        for (index, field) in fields.iter().enumerate() {
            match self.members[first + index] {
                0 => self.null(&field.column_type),
                member => self
                    .value(object.at(member), &field.column_type)
                    .map_err(|it| it.within(&format!(".{}", field.name)))?,
            }
        }
        self.members.truncate(first);
        Ok(())
    }

    fn entries(&mut self, object: Value<'_>, values: &ColumnType) -> Written {
        if object.has_repeated_names() {
            return Err(repeated_names());
        }
        self.length(object.items().count());
        object.items().try_for_each(|member| {
            self.bytes(&member.name());
            self.value(member, values).map_err(|it| it.within(".*"))?;
            self.check_size()
        })
    }

    /// A long list of nearly empty objects can stand for far more nulls than it has bytes.
    #[inline]
    fn check_size(&self) -> Written {
        if self.nulls > self.max_nulls { Err(Refusal::TooLarge.into()) } else { Ok(()) }
    }
}

impl Refusal {
    /// Adds a step to the front of the path.
    #[cold]
    pub(super) fn within(mut self: Box<Self>, step: &str) -> Box<Self> {
        if let Self::Misfit(path, _) = &mut *self {
            path.insert_str(0, step);
        }
        self
    }
}

/// `problem` continues a sentence that begins with the value's path.
#[cold]
pub(super) fn misfit(problem: String) -> Box<Refusal> {
    Refusal::Misfit(String::new(), problem).into()
}

fn repeated_names() -> Box<Refusal> {
    misfit("has two members of one name".into())
}
