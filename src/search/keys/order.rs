//! Chooses a key's latest record by a version or a time that the application wrote into it.

use crate::decode::{self, Clock, Decoders, Pointer};
use crate::record::Record;
use crate::search::error::{Error, ErrorKind, Result};
use crate::search::escape;

/// Where an application keeps its own version or time. See [`Clock`] for how the values are
/// compared.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OrderField {
    /// The last header of this name.
    Header(String),
    /// A field of the value.
    Value(Pointer),
}

/// Returns the candidate with the greatest value in `field`. Of equal ones, the first wins.
pub(crate) fn latest<'a>(
    candidates: &'a [Record],
    field: &OrderField,
    decoders: &Decoders,
) -> Result<&'a Record> {
    if let [only] = candidates {
        return Ok(only);
    }
    let clocks = candidates.iter().map(|record| {
        clock(record, field, decoders)?.ok_or_else(|| missing_field_error(record, field))
    });
    let clocks = clocks.collect::<Result<Vec<_>>>()?;
    let latest = Clock::latest(&clocks).ok_or_else(|| mixed_types_error(&candidates[0], field))?;
    Ok(&candidates[latest])
}

/// Reads the field. Returns `None` if the record lacks it, or does not decode.
fn clock(record: &Record, field: &OrderField, decoders: &Decoders) -> Result<Option<Clock>> {
    match field {
        OrderField::Header(name) => Ok(Clock::in_header(&record.view(), name, decoders)),
        OrderField::Value(pointer) => match Clock::in_value(&record.view(), pointer, decoders) {
            Err(error) if error.kind() == decode::ErrorKind::Undecodable => Ok(None),
            clock => Ok(clock?),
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
