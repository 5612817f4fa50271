//! The numbers of jq expressions. Arithmetic is in doubles as in jq, but integers stay exact, since
//! ids often need all 64 bits.

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use jaq_core::ops::Math;

use super::decimal::Decimal;
use crate::decode::number::Number as Exact;
use crate::decode::time::Time;

/// 2^53, above which a double cannot represent every integer.
pub(in crate::decode::jq) const FIRST_INEXACT: f64 = (1_u64 << 53) as f64;

#[derive(Clone)]
pub(in crate::decode::jq) enum Number {
    Integer(i64),
    Float(f64),
    /// A number that is not an `i64`, kept as text so that none of its digits are lost.
    Literal(Arc<String>),
    /// A field that its schema declares to be a decimal.
    Decimal(Arc<Decimal>),
    /// A field that its schema declares to be a time, but that is shown as the integer in the
    /// record. It compares with text and with other times as a time.
    Time(Arc<TimeNumber>),
}

/// A time, and the integer that it is stored and shown as.
pub(in crate::decode::jq) struct TimeNumber {
    pub(super) count: i64,
    pub(super) time: Time,
}

impl Number {
    pub(in crate::decode::jq) fn time(count: i64, time: Time) -> Self {
        Self::Time(Arc::new(TimeNumber { count, time }))
    }

    /// Parses decimal notation, which may have a sign or leading zeros.
    pub(in crate::decode::jq) fn parse(text: &str) -> Option<Self> {
        if let Ok(integer) = text.parse::<i128>() {
            return Some(integer.into());
        }
        // Rust's parser also accepts words such as `inf`, which jq's does not.
        let is_decimal = text.ends_with(|last: char| last.is_ascii_digit() || last == '.');
        if !is_decimal {
            return None;
        }
        let float = text.parse().ok()?;
        let is_json = crate::decode::json::is_valid(text.as_bytes());
        Some(if is_json { Self::Literal(Arc::new(text.into())) } else { Self::Float(float) })
    }

    /// Parses a number from valid JSON, in which `NaN` and `Infinity` are allowed.
    #[inline]
    pub(in crate::decode::jq) fn from_json(json: &str) -> Self {
        match json {
            "NaN" => Self::Float(f64::NAN),
            "Infinity" => Self::Float(f64::INFINITY),
            "-Infinity" => Self::Float(f64::NEG_INFINITY),
            _ => json.parse().map_or_else(|_| Self::Literal(Arc::new(json.into())), Self::Integer),
        }
    }

    #[inline]
    pub(in crate::decode::jq) fn as_float(&self) -> f64 {
        match self {
            Self::Integer(integer) => *integer as f64,
            Self::Float(float) => *float,
            Self::Literal(text) => text.parse().unwrap_or(f64::NAN),
            Self::Decimal(decimal) => decimal.digits.parse().unwrap_or(f64::NAN),
            Self::Time(time_number) => time_number.count as f64,
        }
    }

    /// The number as an integer, if it is whole and is known exactly.
    pub(in crate::decode::jq) fn as_integer(&self) -> Option<i128> {
        match self {
            Self::Integer(integer) => Some((*integer).into()),
            Self::Literal(text) if let Ok(integer) = text.parse() => Some(integer),
            Self::Decimal(decimal) if let Ok(integer) = decimal.digits.parse() => Some(integer),
            Self::Time(time_number) => Some(time_number.count.into()),
            _ => {
                let float = self.as_float();
                (float.fract() == 0.0 && float.abs() < FIRST_INEXACT).then_some(float as i128)
            }
        }
    }

    #[inline]
    pub(in crate::decode::jq) fn is_nan(&self) -> bool {
        matches!(self, Self::Float(float) if float.is_nan())
    }

    /// A total order, in which NaN is least.
    #[inline]
    pub(super) fn compare(&self, other: &Self) -> Ordering {
        if let (Self::Integer(left), Self::Integer(right)) = (self, other) {
            return left.cmp(right);
        }
        let left = self.as_float();
        let right = other.as_float();
        match left.partial_cmp(&right) {
            None => right.is_nan().cmp(&left.is_nan()),
            // Different numbers this large can round to the same double, so compare their digits.
            Some(Ordering::Equal) if left.is_finite() && left.abs() >= FIRST_INEXACT => {
                Exact::parse(&self.to_string()).cmp(&Exact::parse(&other.to_string()))
            }
            Some(order) => order,
        }
    }

    /// Applies an arithmetic operator, exactly if the operands and the result are integers. Returns
    /// `None` for a division by zero.
    pub(super) fn apply(&self, operator: Math, other: &Self) -> Option<Self> {
        let left = self.as_float();
        let right = other.as_float();
        let exact = self.as_integer().zip(other.as_integer());
        let exact = exact.and_then(|(left, right)| match operator {
            Math::Add => left.checked_add(right),
            Math::Sub => left.checked_sub(right),
            Math::Mul => left.checked_mul(right),
            Math::Div => (left.checked_rem(right)? == 0).then(|| left / right),
            Math::Rem => left.checked_rem(right),
        });
        match operator {
            _ if let Some(integer) = exact => Some(integer.into()),
            Math::Div if right == 0.0 => None,
            Math::Rem if left.is_nan() || right.is_nan() => Some(Self::Float(f64::NAN)),
            // jq truncates both operands to integers first.
            Math::Rem => i128::from(left as i64).checked_rem((right as i64).into()).map(Self::from),
            _ => Some(Self::Float(operator.run(left, right))),
        }
    }

    pub(in crate::decode::jq) fn negated(&self) -> Self {
        match self {
            Self::Integer(integer) => Self::from(-i128::from(*integer)),
            Self::Float(float) => Self::Float(-float),
            Self::Literal(text) => match text.strip_prefix('-') {
                Some(positive) => Self::from_json(positive),
                None => Self::from_json(&format!("-{text}")),
            },
            Self::Decimal(decimal) => Self::from_json(&decimal.digits).negated(),
            Self::Time(time_number) => Self::Integer(time_number.count).negated(),
        }
    }
}

impl From<i128> for Number {
    fn from(integer: i128) -> Self {
        match integer.try_into() {
            Ok(small) => Self::Integer(small),
            Err(_) => Self::Literal(Arc::new(integer.to_string())),
        }
    }
}

/// Formats the number as jq prints it.
impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let float = match self {
            Self::Integer(integer) => return integer.fmt(f),
            Self::Literal(text) => return f.write_str(text),
            Self::Decimal(decimal) => return f.write_str(&decimal.digits),
            Self::Time(time_number) => return time_number.count.fmt(f),
            Self::Float(float) if float.is_nan() => return f.write_str("null"),
            Self::Float(float) => float.clamp(f64::MIN, f64::MAX),
        };
        let scientific = format!("{float:e}");
        let (mantissa, exponent) = scientific.split_once('e').ok_or(fmt::Error)?;
        let exponent: i32 = exponent.parse().map_err(|_| fmt::Error)?;
        let digits = mantissa.bytes().filter(u8::is_ascii_digit).count() as i32;
        // Plain notation, unless that needs more than three zeros between the point and the digits,
        // or more than 15 zeros after the digits.
        if (-4..digits + 15).contains(&exponent) {
            write!(f, "{float}")
        } else {
            write!(f, "{mantissa}e{exponent:+03}")
        }
    }
}
