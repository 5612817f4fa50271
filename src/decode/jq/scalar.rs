//! The borrowed values that a [predicate](super::predicate) works on, and their comparison.
//!
//! These follow the rules of `value::compare` for the plain cases. Each function returns `None` for
//! any other case, which leaves the record to jaq.

use std::cmp::Ordering;

use jaq_core::ops::Cmp;

use super::value::{FIRST_INEXACT, Number, Value};
use crate::decode::json::tokens::has_backslash;

#[derive(Clone, Copy)]
pub(super) enum Scalar<'a> {
    Null,
    // With a `bool` among the fields, the compiler copies scalars in slow, unaligned pieces.
    False,
    True,
    Integer(i64),
    /// The double that is nearest to a number. It is never NaN.
    Float(f64),
    /// A string, in UTF-8.
    Text(&'a [u8]),
    /// An object or an array, of which nothing more is known.
    Composite,
}

/// A scalar that is written in an expression.
pub(super) enum Literal {
    Text(Box<[u8]>),
    Other(Scalar<'static>),
}

impl Literal {
    pub(super) fn of(value: &Value) -> Option<Self> {
        Some(Self::Other(match value {
            Value::Null => Scalar::Null,
            Value::Boolean(boolean) => Scalar::from(*boolean),
            Value::Number(Number::Integer(integer)) => Scalar::Integer(*integer),
            Value::Number(Number::Literal(digits)) => Scalar::Float(digits.parse().ok()?),
            Value::String(text) => return Some(Self::Text(text.as_bytes().into())),
            _ => return None,
        }))
    }

    #[inline]
    pub(super) fn scalar(&self) -> Scalar<'_> {
        match self {
            Self::Text(text) => Scalar::Text(text),
            Self::Other(scalar) => *scalar,
        }
    }
}

impl<'a> Scalar<'a> {
    /// Reads valid JSON, unless it is a string with escapes or a number that is not finite.
    #[inline(always)]
    pub(super) fn of_json(json: &'a [u8]) -> Option<Self> {
        match json {
            [b'"', text @ .., _] => (!has_backslash(text)).then_some(Self::Text(text)),
            [b'{' | b'[', ..] => Some(Self::Composite),
            [b'n', ..] => Some(Self::Null),
            [first @ (b't' | b'f'), ..] => Some(Self::from(*first == b't')),
            _ => Self::of_number(json),
        }
    }

    /// Reads stored bytes as a string, or null.
    #[inline]
    pub(super) fn of_text(bytes: Option<&'a [u8]>) -> Option<Self> {
        match bytes {
            Some(text) => str::from_utf8(text).is_ok().then_some(Self::Text(text)),
            None => Some(Self::Null),
        }
    }

    /// Reads a number in decimal notation.
    #[inline(always)]
    fn of_number(digits: &[u8]) -> Option<Self> {
        /// No number of this many digits overflows an `i64`.
        const SAFE_DIGITS: usize = 18;
        let add_digit =
            |sum: i64, byte: &u8| byte.is_ascii_digit().then(|| 10 * sum + i64::from(byte - b'0'));
        if (1..=SAFE_DIGITS).contains(&digits.len())
            && let Some(integer) = digits.iter().try_fold(0, add_digit)
        {
            return Some(Self::Integer(integer));
        }
        Self::parse_number(digits)
    }

    fn parse_number(digits: &[u8]) -> Option<Self> {
        // Rust's parser also accepts words such as `inf`.
        let text =
            str::from_utf8(digits).ok().filter(|it| it.ends_with(|c: char| c.is_ascii_digit()))?;
        text.parse().map(Self::Integer).or_else(|_| text.parse().map(Self::Float)).ok()
    }

    #[inline]
    pub(super) fn is_true(self) -> bool {
        !matches!(self, Self::Null | Self::False)
    }

    /// Evaluates a comparison operator, as [`Value::test`] does.
    #[inline(always)]
    pub(super) fn test(self, operator: Cmp, other: Self) -> Option<bool> {
        let order = match (self, other) {
            (Self::Integer(left), Self::Integer(right)) => left.cmp(&right),
            (Self::Text(left), Self::Text(right)) if matches!(operator, Cmp::Eq | Cmp::Ne) => {
                return Some((left == right) == (operator == Cmp::Eq));
            }
            _ if matches!(operator, Cmp::Eq | Cmp::Ne) => self.sort_order(other)?,
            (Self::Null, _) | (_, Self::Null) => return Some(false),
            (Self::Text(left), Self::Text(right)) if is_word(left) || is_word(right) => {
                left.cmp(right)
            }
            _ => self.as_number()?.sort_order(other.as_number()?)?,
        };
        Some(operator.run(&order, &Ordering::Equal))
    }

    /// Whether this equals one of the literals, which must be in jq's order for sorting.
    #[inline]
    pub(super) fn is_in_sorted(self, sorted: &[Literal]) -> Option<bool> {
        let mut is_certain = true;
        let found = sorted.binary_search_by(|literal| {
            literal.scalar().sort_order(self).unwrap_or_else(|| {
                is_certain = false;
                Ordering::Equal
            })
        });
        is_certain.then_some(found.is_ok())
    }

    /// The scalar as a number, if it is one or is a string that holds one.
    fn as_number(self) -> Option<Self> {
        match self {
            Self::Integer(_) | Self::Float(_) => Some(self),
            Self::Text(digits) => Self::of_number(digits),
            _ => None,
        }
    }

    /// jq's order for sorting, in which two values are equal only if `==` holds.
    fn sort_order(self, other: Self) -> Option<Ordering> {
        let floats = |left: f64, right: f64| {
            // Different numbers this large can round to the same double.
            left.partial_cmp(&right).filter(|order| order.is_ne() || left.abs() < FIRST_INEXACT)
        };
        match (self, other) {
            (Self::Integer(left), Self::Integer(right)) => Some(left.cmp(&right)),
            (Self::Integer(left), Self::Float(right)) => floats(left as f64, right),
            (Self::Float(left), Self::Integer(right)) => floats(left, right as f64),
            (Self::Float(left), Self::Float(right)) => floats(left, right),
            (Self::Text(left), Self::Text(right)) => Some(left.cmp(right)),
            (Self::Composite, Self::Composite) => None,
            _ => Some(self.rank().cmp(&other.rank())),
        }
    }

    fn rank(self) -> u8 {
        match self {
            Self::Null => 0,
            Self::False => 1,
            Self::True => 2,
            Self::Integer(_) | Self::Float(_) => 3,
            Self::Text(_) => 4,
            Self::Composite => 5,
        }
    }
}

impl From<bool> for Scalar<'_> {
    #[inline]
    fn from(boolean: bool) -> Self {
        if boolean { Self::True } else { Self::False }
    }
}

/// Whether the text certainly does not spell a number.
fn is_word(text: &[u8]) -> bool {
    str::from_utf8(text).is_ok_and(|text| text.parse::<f64>().is_err())
}
