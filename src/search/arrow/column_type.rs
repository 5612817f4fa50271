//! The types of columns, and which of them holds all the values of a described field exactly.
//!
//! There are only types that DuckDB, Polars, pandas and Spark all read. That rules out unsigned
//! integers, times of day, nanoseconds, unions, empty structs and the null type.

use std::collections::HashMap;
use std::mem;
use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Fields, TimeUnit};
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::names;
use crate::decode::tape::{Kind, MAX_DECIMAL_DIGITS};
use crate::search::describe::FieldTypes;

/// The key of a field's metadata under which Arrow names an extension type.
const EXTENSION_NAME: &str = "ARROW:extension:name";
const EXTENSION_METADATA: &str = "ARROW:extension:metadata";

#[derive(Clone, Debug)]
pub(super) enum ColumnType {
    Boolean,
    Int32,
    Int64,
    Float32,
    Float64,
    Decimal {
        scale: u32,
    },
    Text,
    Json,
    Binary,
    Uuid,
    Date,
    /// A record's own timestamp, in milliseconds.
    RecordTime,
    /// In microseconds, as are local ones.
    Timestamp,
    LocalTimestamp,
    List(Arc<ColumnType>),
    /// A map from text to this type.
    Map(Arc<ColumnType>),
    Struct(Arc<StructType>),
}

#[derive(Clone, Debug)]
pub(super) struct StructType {
    pub(super) fields: Vec<StructField>,
    /// The index in `fields` for the name of each member, or `None` if the member is not wanted.
    pub(super) members: IndexMap<Box<[u8]>, Option<usize>, RandomState>,
    /// See [`ColumnType::arrays`].
    arrays: usize,
}

#[derive(Clone, Debug)]
pub(super) struct StructField {
    pub(super) name: String,
    pub(super) column_type: ColumnType,
}

impl ColumnType {
    pub(super) fn of(field: &FieldTypes) -> Self {
        use Kind::{BigInteger, Decimal, Double, Float, Integer, LongInteger};

        let kinds = || field.kinds().filter(|&kind| kind != Kind::Null);
        let are_all = |allowed: &[Kind]| kinds().all(|kind| allowed.contains(&kind));
        let whole_digits = kinds().map(|kind| match kind {
            Decimal => field.whole_digits,
            Integer | LongInteger => i64::MAX.ilog10() + 1,
            _ => MAX_DECIMAL_DIGITS,
        });
        let digits = whole_digits.max().unwrap_or(0).saturating_add(field.scale);
        match () {
            // This includes a field that is always null.
            () if are_all(&[Kind::String]) => Self::Text,
            () if are_all(&[Kind::Boolean]) => Self::Boolean,
            () if are_all(&[Integer, LongInteger]) => Self::Int64,
            () if are_all(&[Float]) => Self::Float32,
            () if are_all(&[Integer, Float, Double]) => Self::Float64,
            () if are_all(&[Integer, LongInteger, BigInteger, Decimal])
                && digits <= MAX_DECIMAL_DIGITS =>
            {
                Self::Decimal { scale: field.scale }
            }
            () if are_all(&[Kind::Bytes]) => Self::Binary,
            () if are_all(&[Kind::Uuid]) => Self::Uuid,
            () if are_all(&[Kind::Date]) => Self::Date,
            () if are_all(&[Kind::Timestamp]) => Self::Timestamp,
            () if are_all(&[Kind::LocalTimestamp]) => Self::LocalTimestamp,
            () if kinds().all(Kind::is_text) => Self::Text,
            () if are_all(&[Kind::Array]) => {
                Self::List(field.elements.as_deref().map_or(Self::Text, Self::of).into())
            }
            () if kinds().all(Kind::is_object) && !field.has_repeated_names => {
                Self::of_objects(field)
            }
            () => Self::Json,
        }
    }

    fn of_objects(field: &FieldTypes) -> Self {
        if let Some(values) = &field.map_values {
            return Self::Map(Self::of(values).into());
        }
        let members = field.members.iter().map(|(name, member)| (&**name, Self::of(member)));
        let struct_type = StructType::new(members);
        if struct_type.fields.is_empty() { Self::Json } else { Self::Struct(struct_type.into()) }
    }

    /// How many Arrow arrays make up a column of this type. They are numbered depth first, so a
    /// list's elements, a map's keys or a struct's first field come right after it.
    #[inline]
    pub(super) fn arrays(&self) -> usize {
        match self {
            Self::Struct(struct_type) => struct_type.arrays,
            Self::List(items) => 1 + items.arrays(),
            Self::Map(values) => 2 + values.arrays(),
            _ => 1,
        }
    }

    /// The path to one of the [arrays](Self::arrays), such as `.lines[].sku`.
    pub(super) fn path_to(&self, array: usize) -> String {
        match self {
            Self::List(items) if array >= 1 => format!("[]{}", items.path_to(array - 1)),
            Self::Map(values) if array >= 2 => format!(".*{}", values.path_to(array - 2)),
            Self::Struct(struct_type)
                if let Some((first, field)) = struct_type
                    .numbered_fields()
                    .take_while(|&(first, _)| first <= array)
                    .last() =>
            {
                format!(".{}{}", field.name, field.column_type.path_to(array - first))
            }
            _ => String::new(),
        }
    }

    pub(super) fn field(&self, name: &str) -> Field {
        let field = Field::new(name, self.data_type(), true);
        let extension = match self {
            Self::Json => "arrow.json",
            Self::Uuid => "arrow.uuid",
            _ => return field,
        };
        let metadata = [(EXTENSION_NAME, extension), (EXTENSION_METADATA, "")];
        field.with_metadata(HashMap::from(metadata.map(|(key, it)| (key.into(), it.into()))))
    }

    pub(super) fn data_type(&self) -> DataType {
        let utc = Some("UTC".into());
        match self {
            Self::Boolean => DataType::Boolean,
            Self::Int32 => DataType::Int32,
            Self::Int64 => DataType::Int64,
            Self::Float32 => DataType::Float32,
            Self::Float64 => DataType::Float64,
            &Self::Decimal { scale } => DataType::Decimal128(MAX_DECIMAL_DIGITS as u8, scale as i8),
            Self::Text | Self::Json => DataType::Utf8,
            Self::Binary => DataType::Binary,
            Self::Uuid => DataType::FixedSizeBinary(16),
            Self::Date => DataType::Date32,
            Self::RecordTime => DataType::Timestamp(TimeUnit::Millisecond, utc),
            Self::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, utc),
            Self::LocalTimestamp => DataType::Timestamp(TimeUnit::Microsecond, None),
            Self::List(items) => DataType::List(items.list_element()),
            Self::Map(values) => DataType::Map(values.map_entry(), false),
            Self::Struct(struct_type) => DataType::Struct(struct_type.arrow_fields()),
        }
    }

    /// The field inside a list of this type. Its name is the one that Parquet prescribes.
    pub(super) fn list_element(&self) -> FieldRef {
        Arc::new(self.field("element"))
    }

    /// The field inside a map to this type. Its names are those that Parquet prescribes.
    pub(super) fn map_entry(&self) -> FieldRef {
        Arc::new(Field::new_struct("key_value", self.map_entry_fields(), false))
    }

    pub(super) fn map_entry_fields(&self) -> Fields {
        vec![Field::new("key", DataType::Utf8, false), self.field("value")].into()
    }

    /// The type's name in an error.
    pub(super) fn name(&self) -> String {
        match self {
            Self::Text => "string".into(),
            Self::Json => "JSON".into(),
            Self::Uuid => "UUID".into(),
            Self::Decimal { scale } => format!("decimal({MAX_DECIMAL_DIGITS}, {scale})"),
            Self::RecordTime | Self::Timestamp => "timestamp".into(),
            Self::LocalTimestamp => "local timestamp".into(),
            Self::List(_) => "list".into(),
            Self::Map(_) => "map".into(),
            Self::Struct(_) => "struct".into(),
            _ => self.data_type().to_string().to_lowercase(),
        }
    }
}

impl StructType {
    /// Takes the name and the type of each member.
    pub(super) fn new<'a>(members: impl IntoIterator<Item = (&'a [u8], ColumnType)>) -> Self {
        let mut new = Self { fields: Vec::new(), members: IndexMap::default(), arrays: 1 };
        for (name, column_type) in members {
            new.members.insert(name.into(), Some(new.fields.len()));
            new.arrays += column_type.arrays();
            new.fields.push(StructField { name: names::of_member(name), column_type });
        }
        names::make_distinct(new.fields.iter_mut().map(|field| &mut field.name));
        new
    }

    /// Keeps only the fields with these indexes, which must differ, in this order.
    pub(super) fn keep(&mut self, indexes: &[usize]) {
        self.fields = indexes.iter().map(|&index| self.fields[index].clone()).collect();
        for index in self.members.values_mut() {
            *index = indexes.iter().position(|&kept| Some(kept) == *index);
        }
        self.arrays = 1 + self.fields.iter().map(|it| it.column_type.arrays()).sum::<usize>();
    }

    /// Each field with the number of its first [array](ColumnType::arrays), where the struct's is 0.
    #[inline]
    pub(super) fn numbered_fields(&self) -> impl Iterator<Item = (usize, &StructField)> {
        self.fields.iter().scan(1, |next, field| {
            Some((mem::replace(next, *next + field.column_type.arrays()), field))
        })
    }

    pub(super) fn arrow_fields(&self) -> Fields {
        self.fields.iter().map(|field| field.column_type.field(&field.name)).collect()
    }
}
