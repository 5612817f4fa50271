//! The JSON values that jq expressions work on.
//!
//! jaq, the library that runs expressions, has its own value type, which is not used. That type
//! differs from jq in indexing, arithmetic and printing, has no limit on its depth, and cannot mark
//! a string as a field that the record's schema declares to be a time.

mod arithmetic;
mod compare;
mod decimal;
mod index;
mod json;
mod number;

use std::sync::Arc;

use indexmap::IndexMap;

use self::decimal::Decimal;
pub(super) use self::json::parse;
use self::number::TimeNumber;
pub(super) use self::number::{FIRST_INEXACT, Number};
use super::limits::{Limit, MAX_ELEMENTS, MAX_NESTING};
use crate::decode::memory::{allocation, hash_table, vector};
use crate::decode::time::Time;

pub(super) type Map = IndexMap<String, Value, foldhash::fast::RandomState>;
/// An error of an expression at run time, which `try` can catch.
pub(super) type JqError = jaq_core::Error<Value>;

/// A value, or an error that an expression can catch.
pub(super) type JqResult<T = Value> = Result<T, JqError>;

#[derive(Clone, Default)]
pub(super) enum Value {
    #[default]
    Null,
    Boolean(bool),
    Number(Number),
    String(Arc<String>),
    /// A field that its schema declares to be a time. It is shown as a string, but compares as a
    /// time.
    Time(Arc<TimeString>),
    Array(Arc<Container<Vec<Value>>>),
    Object(Arc<Container<Map>>),
}

/// A time, and the string that it is shown as.
pub(super) struct TimeString {
    text: String,
    time: Time,
}

/// The contents of an array or an object.
#[derive(Clone, Default)]
pub(super) struct Container<T> {
    pub(super) items: T,
    /// An upper bound on how deeply arrays and objects nest among the items.
    levels: usize,
}

impl Value {
    pub(super) fn array(items: Vec<Self>) -> Self {
        let levels = items.iter().map(Self::levels).max().unwrap_or(0);
        Self::Array(Arc::new(Container { items, levels })).bounded()
    }

    pub(super) fn object(items: Map) -> Self {
        let levels = items.values().map(Self::levels).max().unwrap_or(0);
        Self::Object(Arc::new(Container { items, levels })).bounded()
    }

    pub(super) fn from_members<'a>(members: impl IntoIterator<Item = (&'a str, Self)>) -> Self {
        Self::object(members.into_iter().map(|(name, value)| (name.into(), value)).collect())
    }

    pub(super) fn time(time: Time, text: String) -> Self {
        Self::Time(Arc::new(TimeString { text, time }))
    }

    /// Makes the value of a field that its schema declares to be a decimal. If the record holds the
    /// decimal as text, `digits` might not be a number, and the value is then a string. `base64` is
    /// the decimal's form in Kafka Connect's JSON, if it came from there.
    pub(super) fn decimal(digits: String, base64: Option<String>) -> Self {
        match Number::parse(&digits) {
            Some(_) if crate::decode::json::is_valid(digits.as_bytes()) => {
                Self::Number(Number::Decimal(Arc::new(Decimal { digits, base64 })))
            }
            Some(number) => Self::Number(number),
            None => digits.into(),
        }
    }

    /// Returns the value, or if it is too deep or too long, records that [`Limit`] and returns
    /// null.
    #[inline]
    fn bounded(self) -> Self {
        match &self {
            _ if self.levels() > MAX_NESTING => Limit::Nesting.mark_exceeded(),
            Self::Array(array) if array.items.len() > MAX_ELEMENTS => Limit::Size.mark_exceeded(),
            _ => return self,
        }
        Self::Null
    }

    #[inline]
    fn levels(&self) -> usize {
        match self {
            Self::Array(array) => array.levels + 1,
            Self::Object(object) => object.levels + 1,
            _ => 0,
        }
    }

    /// The memory that the value itself allocates. This excludes its entry in its parent, and what
    /// its items and their names allocate.
    pub(super) fn own_bytes(&self) -> usize {
        /// The two reference counts of an `Arc`.
        const COUNTS_BYTES: usize = 2 * size_of::<usize>();
        let shared = |bytes| allocation(COUNTS_BYTES + bytes);
        let string = |length| shared(size_of::<String>()) + allocation(length);
        match self {
            Self::Number(Number::Literal(literal)) => string(literal.len()),
            Self::Number(Number::Decimal(decimal)) => {
                let base64 = decimal.base64.as_ref().map_or(0, |it| allocation(it.len()));
                shared(size_of::<Decimal>()) + allocation(decimal.digits.len()) + base64
            }
            Self::Number(Number::Time(_)) => shared(size_of::<TimeNumber>()),
            Self::Null | Self::Boolean(_) | Self::Number(_) => 0,
            Self::String(text) => string(text.len()),
            Self::Time(shown) => shared(size_of::<TimeString>()) + allocation(shown.text.len()),
            Self::Array(array) => {
                shared(size_of::<Container<Vec<Self>>>())
                    + vector(array.items.len(), size_of::<Self>())
            }
            Self::Object(object) => {
                let members = object.items.len();
                shared(size_of::<Container<Map>>())
                    + vector(members, size_of::<(u64, String, Self)>())
                    + hash_table(members, size_of::<usize>())
            }
        }
    }

    pub(super) fn type_name(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Boolean(_) => "boolean",
            Self::Number(_) => "number",
            Self::String(_) | Self::Time(_) => "string",
            Self::Array(_) => "array",
            Self::Object(_) => "object",
        }
    }

    #[inline]
    pub(super) fn is_true(&self) -> bool {
        !matches!(self, Self::Null | Self::Boolean(false))
    }

    #[inline]
    pub(super) fn as_str(&self) -> Option<&str> {
        match self {
            Self::String(text) => Some(text),
            Self::Time(shown) => Some(&shown.text),
            _ => None,
        }
    }

    /// The value as a number, for arithmetic. A time gives the number that encodes it in the
    /// record.
    pub(super) fn as_number(&self) -> Option<Number> {
        match self {
            Self::Number(Number::Time(time_number)) => Some(Number::Integer(time_number.count)),
            Self::Number(number) => Some(number.clone()),
            Self::Time(shown) => Number::parse(&shown.time.stored()),
            _ => None,
        }
    }

    pub(super) fn try_str(&self) -> JqResult<&str> {
        self.as_str().ok_or_else(|| JqError::typ(self.clone(), "string"))
    }

    pub(super) fn try_elements(&self) -> JqResult<&[Self]> {
        match self {
            Self::Array(array) => Ok(&array.items),
            _ => Err(JqError::typ(self.clone(), "array")),
        }
    }
}

impl jaq_std::ValT for Value {
    fn into_seq<S: FromIterator<Self>>(self) -> Result<S, Self> {
        match self {
            Self::Array(array) => Ok(Arc::unwrap_or_clone(array).items.into_iter().collect()),
            _ => Err(self),
        }
    }

    fn is_int(&self) -> bool {
        matches!(self, Self::Number(number) if number.as_integer().is_some())
    }

    fn as_isize(&self) -> Option<isize> {
        self.as_number()?.as_integer()?.try_into().ok()
    }

    fn as_f64(&self) -> Option<f64> {
        self.as_number().map(|number| number.as_float())
    }

    fn is_utf8_str(&self) -> bool {
        self.as_str().is_some()
    }

    fn as_bytes(&self) -> Option<&[u8]> {
        self.as_str().map(str::as_bytes)
    }

    fn as_sub_str(&self, part: &[u8]) -> Self {
        String::from_utf8_lossy(part).into_owned().into()
    }

    fn from_utf8_bytes(bytes: impl AsRef<[u8]> + Send + 'static) -> Self {
        String::from_utf8_lossy(bytes.as_ref()).into_owned().into()
    }
}

impl From<bool> for Value {
    fn from(boolean: bool) -> Self {
        Self::Boolean(boolean)
    }
}

impl From<i64> for Value {
    fn from(integer: i64) -> Self {
        Self::Number(Number::Integer(integer))
    }
}

impl From<isize> for Value {
    fn from(integer: isize) -> Self {
        Self::from(integer as i64)
    }
}

impl From<usize> for Value {
    fn from(integer: usize) -> Self {
        Self::Number(Number::from(integer as i128))
    }
}

impl From<f64> for Value {
    fn from(float: f64) -> Self {
        Self::Number(Number::Float(float))
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::String(Arc::new(text))
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl<T: Into<Self>> From<Option<T>> for Value {
    fn from(option: Option<T>) -> Self {
        option.map_or(Self::Null, Into::into)
    }
}

/// Represents a slice as a step of a path.
impl From<jaq_core::val::Range<Self>> for Value {
    fn from(range: jaq_core::val::Range<Self>) -> Self {
        Self::from_members([("start", range.start.into()), ("end", range.end.into())])
    }
}

impl FromIterator<Self> for Value {
    fn from_iter<I: IntoIterator<Item = Self>>(items: I) -> Self {
        // With `take` and `collect`, the vector would reserve the whole limit for an endless
        // iterator.
        let mut elements = Vec::new();
        for item in items {
            if elements.len() == MAX_ELEMENTS {
                Limit::Size.mark_exceeded();
                return Self::Null;
            }
            elements.push(item);
        }
        Self::array(elements)
    }
}

impl From<Limit> for JqError {
    fn from(limit: Limit) -> Self {
        limit.mark_exceeded();
        Self::str(limit)
    }
}
