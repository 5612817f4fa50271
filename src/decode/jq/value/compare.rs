//! Compares values. There are three relations: equality, jq's total order for sorting, and a
//! stricter partial order for `<`, `<=`, `>` and `>=`.
//!
//! A *time* is a field that the record's schema declares to be a date or a time. It is shown as a
//! string or a number, but compares as a time with any value that can be read as one.

use std::borrow::Cow;
use std::cmp::Ordering;

use jaq_core::ops::Cmp;

use super::{JqError, JqResult, Map, Number, Value};
use crate::decode::time::{Time, TimeText};

impl Value {
    /// Evaluates a comparison operator.
    ///
    /// jq orders any two values, by type first, so that a missing total is below 20 and `"12.50"`
    /// is above 500. Here an ordering with null is false, a string that is a number compares as
    /// that number, and any other mix of types is an error.
    #[inline]
    pub(in crate::decode::jq) fn test(&self, operator: Cmp, other: &Self) -> JqResult<bool> {
        Ok(match operator {
            Cmp::Eq => self == other,
            Cmp::Ne => self != other,
            _ => self.order(other)?.is_some_and(|order| operator.run(&order, &Ordering::Equal)),
        })
    }

    /// The order for `<` and its like. `None` means that every such comparison is false, as with
    /// null and NaN.
    #[inline]
    fn order(&self, other: &Self) -> JqResult<Option<Ordering>> {
        match (self, other) {
            (Self::Null, _) | (_, Self::Null) => Ok(None),
            (Self::Number(left), Self::Number(right)) => Ok(order_numbers(left, right)),
            _ if let Some(time) = self.as_time() => self.order_time(time, other),
            _ if let Some(time) = other.as_time() => {
                Ok(other.order_time(time, self)?.map(Ordering::reverse))
            }
            _ if let Some(left) = self.parse_number()
                && let Some(right) = other.parse_number() =>
            {
                Ok(order_numbers(&left, &right))
            }
            _ if self.rank() == other.rank() => Ok(Some(self.cmp(other))),
            _ => Err(self.no_order(other)),
        }
    }

    /// Compares `self` with `other`, where `time` is what `self.as_time()` gave. It is an error if
    /// `other` cannot be read as a time.
    fn order_time(&self, time: &Time, other: &Self) -> JqResult<Option<Ordering>> {
        let order = match other {
            Self::Number(number) if number.is_nan() => return Ok(None),
            Self::String(text) => time.compare_text(text),
            _ => other.compare_time_with(time),
        };
        order.map(Some).ok_or_else(|| self.no_order(other))
    }

    #[cold]
    fn no_order(&self, other: &Self) -> JqError {
        JqError::str(format_args!("cannot order {} and {}", self.describe(), other.describe()))
    }

    fn as_time(&self) -> Option<&Time> {
        match self {
            Self::Time(shown) => Some(&shown.time),
            Self::Number(Number::Time(time_number)) => Some(&time_number.time),
            _ => None,
        }
    }

    /// The value as a number, if it is a number or a string that holds one.
    fn parse_number(&self) -> Option<Number> {
        match self {
            Self::Number(number) => Some(number.clone()),
            Self::String(text) => Number::parse(text),
            _ => None,
        }
    }

    /// A short description of the value, for an error message.
    fn describe(&self) -> String {
        const MAX_CHARS: usize = 40;
        match self {
            Self::Array(_) | Self::Object(_) => format!("an {}", self.type_name()),
            _ if let Some(time) = self.as_time() => format!("the time {time}"),
            _ => format!("the {} {:.MAX_CHARS$}", self.type_name(), self.to_string()),
        }
    }

    /// Compares two values as times. Returns `None` unless one is a time, and the other can be read
    /// as a time.
    fn order_as_times(&self, other: &Self) -> Option<Ordering> {
        match self.as_time() {
            Some(time) => other.compare_time_with(time),
            None => self.compare_time_with(other.as_time()?).map(Ordering::reverse),
        }
    }

    /// Compares `time`, on the left, with this value. Returns `None` if this value cannot be read
    /// as a time.
    fn compare_time_with(&self, time: &Time) -> Option<Ordering> {
        match self {
            _ if let Some(own) = self.as_time() => time.compare_time(own),
            Self::Number(Number::Integer(count)) => time.compare(&TimeText::Count(*count)),
            Self::Number(number) => time.compare(&TimeText::parse(&number.to_string())?),
            _ => time.compare(&TimeText::parse(self.as_str()?)?),
        }
    }

    /// Whether this value equals an element of `sorted`, which must be in jq's order for sorting.
    pub(in crate::decode::jq) fn is_in_sorted(&self, sorted: &[Self]) -> bool {
        match self {
            // The strings and numbers that equal a time are not adjacent in the sorted order.
            Self::Time(_) => sorted.contains(self),
            _ if sorted.binary_search(self).is_ok() => true,
            // A time or a decimal that is a number can also equal a string, which the binary search
            // misses. The strings begin where `""` would be.
            Self::Number(Number::Time(_)) => values_from(sorted, "").contains(self),
            Self::Number(Number::Decimal(decimal)) => decimal.starts().any(|start| {
                let texts = values_from(sorted, start).iter().map_while(Self::as_str);
                texts.take_while(|text| text.starts_with(start)).any(|it| decimal.is_shown_as(it))
            }),
            _ => false,
        }
    }

    /// The position of the value's type in jq's order for sorting.
    fn rank(&self) -> u8 {
        match self {
            Self::Null => 0,
            Self::Boolean(_) => 1,
            Self::Number(_) => 2,
            Self::String(_) | Self::Time(_) => 3,
            Self::Array(_) => 4,
            Self::Object(_) => 5,
        }
    }

    /// The text by which a string sorts. A time is written with nine decimals, so that its text
    /// sorts as the time does.
    fn sorted_text(&self) -> Option<Cow<'_, str>> {
        match self {
            Self::Time(shown) => Some(format!("{:.9}", shown.time).into()),
            _ => self.as_str().map(Cow::Borrowed),
        }
    }
}

/// The tail of the sorted values that begins where this string would be.
fn values_from<'a>(sorted: &'a [Value], start: &str) -> &'a [Value] {
    let start = Value::from(start);
    &sorted[sorted.partition_point(|value| *value < start)..]
}

#[inline]
fn order_numbers(left: &Number, right: &Number) -> Option<Ordering> {
    if let (Number::Time(left), Number::Time(right)) = (left, right)
        && let Some(order) = left.time.compare_time(&right.time)
    {
        return Some(order);
    }
    (!left.is_nan() && !right.is_nan()).then(|| left.compare(right))
}

impl PartialEq for Value {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Null, Self::Null) => true,
            (Self::Boolean(left), Self::Boolean(right)) => left == right,
            (Self::Number(left), Self::Number(right)) => {
                order_numbers(left, right) == Some(Ordering::Equal)
            }
            (Self::String(left), Self::String(right)) => left == right,
            (Self::Array(left), Self::Array(right)) => left.items == right.items,
            (Self::Object(left), Self::Object(right)) => left.items == right.items,
            (Self::Number(Number::Decimal(decimal)), Self::String(text))
            | (Self::String(text), Self::Number(Number::Decimal(decimal))) => {
                decimal.is_shown_as(text)
            }
            _ => self.order_as_times(other) == Some(Ordering::Equal),
        }
    }
}

impl Eq for Value {}

impl PartialOrd for Value {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// jq's order for sorting.
impl Ord for Value {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Boolean(left), Self::Boolean(right)) => left.cmp(right),
            (Self::Number(left), Self::Number(right)) => left.compare(right),
            (Self::String(left), Self::String(right)) => left.cmp(right),
            (Self::Array(left), Self::Array(right)) => left.items.cmp(&right.items),
            (Self::Object(left), Self::Object(right)) => order_objects(&left.items, &right.items),
            _ => {
                let by_type = self.rank().cmp(&other.rank());
                by_type.then_with(|| self.sorted_text().cmp(&other.sorted_text()))
            }
        }
    }
}

/// Orders objects as jq does: by their sorted names, and then by the values of those names.
fn order_objects(left: &Map, right: &Map) -> Ordering {
    let [left_names, right_names] = [left, right].map(|object| {
        let mut names = Vec::from_iter(object.keys());
        names.sort_unstable();
        names
    });
    left_names.cmp(&right_names).then_with(|| {
        let left_values = left_names.iter().map(|name| &left[*name]);
        left_values.cmp(right_names.iter().map(|name| &right[*name]))
    })
}
