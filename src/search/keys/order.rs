//! Chooses a key's latest record by a version or a time that the application wrote into it.

use std::str::FromStr;

use crate::decode::{self, Decoders, Field, OrderValue, Pointer, Side};
use crate::record::Record;
use crate::search::error::{Error, ErrorKind, Result};
use crate::search::escape;

/// Where an application keeps its own version or time. See [`OrderValue`] for how the values are
/// compared.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OrderField {
    /// The last header of this name.
    Header(String),
    /// A field of the value.
    Value(Pointer),
}

/// Parses `header:NAME`, a JSON pointer, or a path such as `.value.version`.
impl FromStr for OrderField {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match (text.parse(), text.parse()) {
            (Ok(pointer), _) | (_, Ok(Field::Within(Side::Value, pointer))) => {
                Ok(Self::Value(pointer))
            }
            (_, Ok(Field::Header(name))) => Ok(Self::Header(name)),
            _ => Err(Error::new(
                "expected header:NAME or a JSON pointer, such as header:version or /updated_at",
            )),
        }
    }
}

/// Returns the candidate with the greatest value in `field`. Of equal ones, the first wins. The
/// candidates are records of one key, and there must be at least one. If there are several, it is
/// an error for one to lack the field.
pub(crate) fn latest<'a>(
    candidates: &'a [Record],
    field: &OrderField,
    decoders: &Decoders,
) -> Result<&'a Record> {
    if let [only] = candidates {
        return Ok(only);
    }
    let values = candidates.iter().map(|record| {
        order_value(record, field, decoders)?.ok_or_else(|| missing_field_error(record, field))
    });
    let values = values.collect::<Result<Vec<_>>>()?;
    let latest =
        OrderValue::latest(&values).ok_or_else(|| mixed_types_error(&candidates[0], field))?;
    Ok(&candidates[latest])
}

/// Reads the field. Returns `None` if the record lacks it, or does not decode.
fn order_value(
    record: &Record,
    field: &OrderField,
    decoders: &Decoders,
) -> Result<Option<OrderValue>> {
    match field {
        OrderField::Header(name) => Ok(OrderValue::in_header(&record.view(), name, decoders)),
        OrderField::Value(pointer) => match OrderValue::in_value(&record.view(), pointer, decoders)
        {
            Err(error) if error.kind() == decode::ErrorKind::Undecodable => Ok(None),
            order_value => Ok(order_value?),
        },
    }
}

fn missing_field_error(record: &Record, field: &OrderField) -> Error {
    Error::new(format!(
        "cannot order the versions of {}: the {} in topic {}, partition {}, offset {} \
         has no {}",
        escape::quoted(record.key().unwrap_or_default()),
        if record.is_tombstone() { "tombstone" } else { "record" },
        record.topic(),
        record.partition(),
        record.offset(),
        describe(field),
    ))
    .with_kind(ErrorKind::Unordered)
}

fn mixed_types_error(record: &Record, field: &OrderField) -> Error {
    Error::new(format!(
        "cannot order the versions of {}: the {} is a number or a time in some, and something \
         else in others",
        escape::quoted(record.key().unwrap_or_default()),
        describe(field),
    ))
    .with_kind(ErrorKind::Unordered)
}

fn describe(field: &OrderField) -> String {
    match field {
        OrderField::Header(name) => format!("header {name}"),
        OrderField::Value(pointer) => format!("field {pointer}"),
    }
}
