//! The operators `+`, `-`, `*`, `/` and `%` as jq defines them, for numbers, strings, arrays and
//! objects.

use std::ops::{Add, Div, Mul, Neg, Rem, Sub};
use std::sync::Arc;

use jaq_core::ops::Math;

use super::{Container, JqError, JqResult, Value};
use crate::decode::jq::limits::{Limit, MAX_STRING_BYTES};

impl Value {
    /// Applies an operator to two numbers, and fails for any other operands or for a division by
    /// zero. A time counts as the number that encodes it.
    fn calculate(self, operator: Math, other: Self) -> JqResult {
        let operands = self.as_number().zip(other.as_number());
        let result = operands.and_then(|(left, right)| left.apply(operator, &right));
        result.map(Self::Number).ok_or_else(|| JqError::math(self, operator, other))
    }
}

impl Add for Value {
    type Output = JqResult;

    fn add(self, other: Self) -> JqResult {
        match (self, other) {
            (Self::Null, value) | (value, Self::Null) => Ok(value),
            (Self::Time(shown), right) if right.as_str().is_some() => {
                Self::from(shown.text.as_str()).add(right)
            }
            (Self::String(mut left), right) if right.as_str().is_some() => {
                let right = right.try_str()?;
                if left.len() + right.len() > MAX_STRING_BYTES {
                    return Err(Limit::Size.into());
                }
                Arc::make_mut(&mut left).push_str(right);
                Ok(Self::String(left))
            }
            (Self::Array(mut left), Self::Array(right)) => {
                let Container { items, levels } = Arc::make_mut(&mut left);
                items.extend_from_slice(&right.items);
                *levels = right.levels.max(*levels);
                Ok(Self::Array(left).bounded())
            }
            (Self::Object(mut left), Self::Object(right)) => {
                let Container { items, levels } = Arc::make_mut(&mut left);
                *levels = right.levels.max(*levels);
                items.extend(Arc::unwrap_or_clone(right).items);
                Ok(Self::Object(left))
            }
            (left, right) => left.calculate(Math::Add, right),
        }
    }
}

impl Sub for Value {
    type Output = JqResult;

    fn sub(self, other: Self) -> JqResult {
        let (Self::Array(left), Self::Array(right)) = (&self, &other) else {
            return self.calculate(Math::Sub, other);
        };
        // Subtracting arrays removes every element that the right one has.
        let mut removed = right.items.clone();
        removed.sort();
        Ok(left.items.iter().filter(|item| !item.is_in_sorted(&removed)).cloned().collect())
    }
}

impl Mul for Value {
    type Output = JqResult;

    fn mul(self, other: Self) -> JqResult {
        match (self, other) {
            (Self::String(text), Self::Number(times))
            | (Self::Number(times), Self::String(text)) => {
                // A string times a number repeats the string.
                let times = times.as_float();
                if times < 0.0 || times.is_nan() {
                    return Ok(Self::Null);
                }
                if text.len().saturating_mul(times as usize) > MAX_STRING_BYTES {
                    return Err(Limit::Size.into());
                }
                Ok(text.repeat(times as usize).into())
            }
            (left @ Self::Object(_), right @ Self::Object(_)) => Ok(merge(left, right)),
            (left, right) => left.calculate(Math::Mul, right),
        }
    }
}

/// jq's `*` on objects: objects are merged recursively, and for anything else `new` replaces `old`.
fn merge(old: Value, new: Value) -> Value {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            let mut members = Arc::unwrap_or_clone(old).items;
            for (name, value) in Arc::unwrap_or_clone(new).items {
                let member = members.entry(name).or_default();
                *member = merge(std::mem::take(member), value);
            }
            Value::object(members)
        }
        (_, new) => new,
    }
}

impl Div for Value {
    type Output = JqResult;

    fn div(self, other: Self) -> JqResult {
        // Dividing a string by a string splits it.
        match self.as_str().zip(other.as_str()) {
            Some(("", _)) => Ok(Self::array(Vec::new())),
            Some((text, "")) => Ok(text.chars().map(|it| String::from(it).into()).collect()),
            Some((text, separator)) => Ok(text.split(separator).map(Self::from).collect()),
            None => self.calculate(Math::Div, other),
        }
    }
}

impl Rem for Value {
    type Output = JqResult;

    fn rem(self, other: Self) -> JqResult {
        self.calculate(Math::Rem, other)
    }
}

impl Neg for Value {
    type Output = JqResult;

    fn neg(self) -> JqResult {
        match self.as_number() {
            Some(number) => Ok(Self::Number(number.negated())),
            None => Err(JqError::typ(self, "number")),
        }
    }
}
