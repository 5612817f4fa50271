//! The special JSON forms that some of Protobuf's well-known types have.

use std::ops::RangeInclusive;

use prost_reflect::prost_types::{Duration, Timestamp};

use super::message::{Fields, Message, Value, Values};
use super::plan::Cardinality;
use super::scalar::Scalar;
use super::well_known::WellKnown;
use crate::decode::memory::{LimitExceeded, MemoryTracker};
use crate::decode::visit::{Composite, Leaf, MAX_DEPTH, Visitor};

/// The limits that `timestamp.proto` and `duration.proto` give: the years 1 to 9999, and 10,000
/// years.
const TIMESTAMP_SECONDS: RangeInclusive<i64> = -62_135_596_800..=253_402_300_799;
const MAX_DURATION_SECONDS: u64 = 315_576_000_000;
const MAX_NANOS: u32 = 999_999_999;

/// A value has no special form, though its type has one. Its fields can still be shown.
pub(super) struct NoSpecialForm;

/// Returns the time in a `Timestamp`, unless it is out of range.
pub(super) fn timestamp(fields: &Fields<'_>) -> Option<Timestamp> {
    let (seconds, nanos) = seconds_and_nanos(fields)?;
    TIMESTAMP_SECONDS.contains(&seconds).then_some(Timestamp { seconds, nanos })
}

/// Gives a visitor the special form of a message that is `depth` levels inside the outermost
/// well-known one. After an error, the events so far must be discarded.
pub(super) fn visit_form(
    message: Message<'_>,
    depth: usize,
    tracker: &MemoryTracker<'_>,
    visitor: &mut impl Visitor,
) -> Result<(), NoSpecialForm> {
    let fields = message.fields();
    let first = |cardinality| {
        fields.get(1).filter(|values| values.field.cardinality == cardinality).ok_or(NoSpecialForm)
    };
    let visit = |value: Value<'_>, depth, visitor: &mut _| match value {
        Value::Message(message) => visit_form(message, depth, tracker, visitor),
        Value::Scalar(_) => Err(NoSpecialForm),
    };
    match message.type_.well_known.filter(|_| depth <= MAX_DEPTH).ok_or(NoSpecialForm)? {
        WellKnown::Any => return Err(NoSpecialForm),
        WellKnown::Timestamp => visitor.leaf(Leaf::Text(&timestamp(&fields).ok_or(NoSpecialForm)?)),
        WellKnown::Duration => visitor.leaf(Leaf::Text(&duration(&fields).ok_or(NoSpecialForm)?)),
        WellKnown::Wrapper => visitor.leaf(wrapped(fields.scalar(1).ok_or(NoSpecialForm)?)),
        WellKnown::FieldMask => {
            let paths = field_mask(first(Cardinality::List)?).ok_or(NoSpecialForm)?;
            visitor.leaf(Leaf::String(&paths));
        }
        WellKnown::Struct => {
            visitor.begin(Composite::Object);
            first(Cardinality::Map)?.try_for_each_entry(tracker, |name, values| {
                visitor.member(name);
                // The entry is one level, and its value is another.
                visit(values.single(), depth + 2, visitor)
            })?;
            visitor.end(Composite::Object);
        }
        WellKnown::ListValue => {
            visitor.begin(Composite::Array);
            for (index, value) in first(Cardinality::List)?.elements().enumerate() {
                visitor.element(index);
                visit(value, depth + 1, visitor)?;
            }
            visitor.end(Composite::Array);
        }
        WellKnown::Value => {
            let is_single = |values: &Values<'_>| values.field.cardinality == Cardinality::Single;
            match fields.iter().filter(is_single).find(|it| it.is_set()).map(Values::single) {
                None | Some(Value::Scalar(Scalar::Enum(_))) => visitor.leaf(Leaf::Null),
                Some(Value::Scalar(Scalar::Double(number))) if !number.is_finite() => {
                    return Err(NoSpecialForm);
                }
                Some(Value::Scalar(scalar)) => visitor.leaf(scalar.leaf()),
                Some(nested) => visit(nested, depth + 1, visitor)?,
            }
        }
    }
    Ok(())
}

fn duration(fields: &Fields<'_>) -> Option<Duration> {
    let (seconds, nanos) = seconds_and_nanos(fields)?;
    (seconds.unsigned_abs() <= MAX_DURATION_SECONDS && nanos.unsigned_abs() <= MAX_NANOS)
        .then_some(Duration { seconds, nanos })
}

fn seconds_and_nanos(fields: &Fields<'_>) -> Option<(i64, i32)> {
    match (fields.scalar(1)?, fields.scalar(2)?) {
        (Scalar::I64(seconds), Scalar::I32(nanos)) => Some((seconds, nanos)),
        _ => None,
    }
}

/// In a wrapper, a negative zero is shown as zero.
fn wrapped(scalar: Scalar<'_>) -> Leaf<'_> {
    match scalar {
        Scalar::Float(number) => Leaf::Float(number + 0.0),
        Scalar::Double(number) => Leaf::Double(number + 0.0),
        _ => scalar.leaf(),
    }
}

/// Joins a `FieldMask`'s paths with commas, in camel case. Returns `None` if that would lose a path's
/// spelling.
fn field_mask(paths: Values<'_>) -> Option<String> {
    let mut text = String::new();
    for path in paths.elements() {
        let Value::Scalar(Scalar::String(path)) = path else { return None };
        if !text.is_empty() {
            text.push(',');
        }
        let mut follows_underscore = false;
        for character in path.chars() {
            match character {
                'a'..='z' if follows_underscore => text.push(character.to_ascii_uppercase()),
                '.' => text.push('.'),
                _ if follows_underscore || character.is_ascii_uppercase() => return None,
                '_' => {}
                _ => text.push(character),
            }
            follows_underscore = character == '_';
        }
    }
    Some(text)
}

/// The tracker remembers the refusal, so the record still fails.
impl From<LimitExceeded> for NoSpecialForm {
    fn from(LimitExceeded: LimitExceeded) -> Self {
        Self
    }
}
