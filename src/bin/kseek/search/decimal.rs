//! Numbers compared exactly. As floats, neighbouring ids and nanosecond clocks would be equal.

use std::cmp::Ordering;

/// `sign × 0.digits × 10^exponent`, with no zero at either end of the digits.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Decimal {
    sign: i8,
    exponent: i64,
    digits: String,
}

impl Decimal {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let (sign, text) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, "0"));
        let exponent: i32 = exponent.parse().ok()?;
        if [whole, fraction]
            .iter()
            .any(|part| part.is_empty() || !part.bytes().all(|byte| byte.is_ascii_digit()))
        {
            return None;
        }
        let all = [whole, fraction].concat();
        let significant = all.trim_start_matches('0');
        if significant.is_empty() {
            return Some(Self { sign: 0, exponent: 0, digits: String::new() });
        }
        let exponent = i64::from(exponent) + significant.len() as i64 - fraction.len() as i64;
        Some(Self { sign, exponent, digits: significant.trim_end_matches('0').into() })
    }
}

impl Ord for Decimal {
    fn cmp(&self, other: &Self) -> Ordering {
        let by_size = (self.exponent, &self.digits).cmp(&(other.exponent, &other.digits));
        self.sign.cmp(&other.sign).then(if self.sign < 0 { by_size.reverse() } else { by_size })
    }
}

impl PartialOrd for Decimal {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_sort_by_value() {
        let rising = "-1e3 -10 -9.5 -0.01 0 0.009 0.01 1 1.05 1.5 9 10 9007199254740992 \
                      9007199254740993 1e400";
        let numbers: Vec<_> = rising.split(' ').map(|text| Decimal::parse(text).unwrap()).collect();
        assert!(numbers.is_sorted_by(|a, b| a < b));
    }

    #[test]
    fn spelling_does_not_matter() {
        for (a, b) in
            [("100", "1e2"), ("100", "100.00"), ("0", "-0.0"), ("0.05", "5E-2"), ("7", "007")]
        {
            assert_eq!(Decimal::parse(a).unwrap(), Decimal::parse(b).unwrap());
        }
        for text in ["", "-", "1.", ".5", "1e", "0x10", "1 ", "NaN", "1.2.3"] {
            assert_eq!(Decimal::parse(text), None, "{text}");
        }
    }
}
