//! Compares decimal numbers exactly. As floats, neighbouring 64-bit ids and nanosecond timestamps
//! would be equal.

use std::io::Write;
use std::iter;

/// A number that would need more padding zeros than this is written with an exponent.
const MAX_ZEROS: i64 = 20;

/// The first byte of an [encoded](encode) number, in the order in which numbers sort.
const NEGATIVE: u8 = 0;
const ZERO: u8 = 1;
const POSITIVE: u8 = 2;

/// A number that compares by its exact value, however many digits it has and whatever its notation.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Number(Vec<u8>);

impl Number {
    /// Parses a number in JSON's notation, in which leading zeros are also allowed.
    pub fn parse(text: &str) -> Option<Self> {
        let mut bytes = Vec::new();
        encode(text, &mut bytes).map(|()| Self(bytes))
    }

    /// The number's significant digits in ASCII, with no zero at either end.
    pub(super) fn digits(&self) -> Vec<u8> {
        unpack(&self.0).map_or_else(Vec::new, |(_, digits)| digits)
    }
}

/// Appends bytes that are the same for every notation of a number, and that sort as numbers do.
/// Returns `None` if the text is not a number.
///
/// The number is taken as `0.digits × 10^exponent`, with no zero at either end of the digits. The
/// bytes are a sign, the exponent, the digits and a zero byte. For a negative number, all but the
/// sign are inverted. Zero is only a sign byte.
pub(super) fn encode(text: &str, out: &mut Vec<u8>) -> Option<()> {
    let (sign, text) = text.strip_prefix('-').map_or((POSITIVE, text), |rest| (NEGATIVE, rest));
    let (whole, rest) = split_digits(text)?;
    let (fraction, rest) = rest.strip_prefix('.').map_or(Some(("", rest)), split_digits)?;
    let exponent: i32 = match rest {
        "" => 0,
        _ => rest.strip_prefix(['e', 'E'])?.parse().ok()?,
    };
    let digits = whole.bytes().chain(fraction.bytes());
    let Some(zeros) = digits.clone().position(|digit| digit != b'0') else {
        out.push(ZERO);
        return Some(());
    };
    let exponent = i64::from(exponent) + whole.len() as i64 - zeros as i64;

    out.push(sign);
    let start = out.len();
    // Flipping the sign bit makes the big-endian bytes sort as signed numbers do.
    out.extend((exponent ^ i64::MIN).to_be_bytes());
    out.extend(digits.skip(zeros));
    while out.pop_if(|digit| *digit == b'0').is_some() {}
    // Once inverted, this terminator makes -0.1 sort after -0.12, whose digits it is a prefix of.
    out.push(0);
    if sign == NEGATIVE {
        for byte in &mut out[start..] {
            *byte = !*byte;
        }
    }
    Some(())
}

/// Appends the canonical notation of a number that [`encode`] wrote, such as `1.5` for `15e-1`.
pub(super) fn write_canonical(encoded: &[u8], out: &mut Vec<u8>) {
    let Some((exponent, digits)) = unpack(encoded) else { return out.push(b'0') };
    let digits = &digits[..];
    let length = digits.len() as i64;
    let zeros = |count: i64| iter::repeat_n(&b'0', count as usize);
    let with_point = |out: &mut Vec<u8>, point: usize| {
        let (whole, fraction) = digits.split_at(point.min(digits.len()));
        out.extend_from_slice(whole);
        if !fraction.is_empty() {
            out.push(b'.');
            out.extend_from_slice(fraction);
        }
    };

    if encoded[0] == NEGATIVE {
        out.push(b'-');
    }
    if !(-MAX_ZEROS..=length + MAX_ZEROS).contains(&exponent) {
        with_point(out, 1);
        let _ = write!(out, "e{}", exponent.saturating_sub(1));
    } else if exponent <= 0 {
        out.extend(b"0.".iter().chain(zeros(-exponent)).chain(digits));
    } else {
        with_point(out, exponent.min(length) as usize);
        out.extend(zeros((exponent - length).max(0)));
    }
}

/// The exponent and the digits of a number that [`encode`] wrote, or `None` for zero.
fn unpack(encoded: &[u8]) -> Option<(i64, Vec<u8>)> {
    let mask = if encoded[0] == NEGATIVE { u8::MAX } else { 0 };
    let (exponent, [digits @ .., _]) = encoded[1..].split_first_chunk()? else { return None };
    let exponent = i64::from_be_bytes(exponent.map(|byte| byte ^ mask)) ^ i64::MIN;
    Some((exponent, digits.iter().map(|byte| byte ^ mask).collect()))
}

/// Splits the text after its leading digits. Returns `None` if it does not begin with a digit.
fn split_digits(text: &str) -> Option<(&str, &str)> {
    let count = text.bytes().take_while(u8::is_ascii_digit).count();
    (count > 0).then(|| text.split_at(count))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_sort_by_value() {
        let rising = "-1e3 -10 -9.5 -0.01 0 0.009 0.01 1 1.05 1.5 9 10 9007199254740992 \
                      9007199254740993 1e400";
        let numbers: Vec<_> = rising.split(' ').map(|text| Number::parse(text).unwrap()).collect();
        assert!(numbers.is_sorted_by(|a, b| a < b));
    }

    #[test]
    fn notation_does_not_matter() {
        for (a, b) in
            [("100", "1e2"), ("100", "100.00"), ("0", "-0.0"), ("0.05", "5E-2"), ("7", "007")]
        {
            assert_eq!(Number::parse(a).unwrap(), Number::parse(b).unwrap());
        }
        for text in ["", "-", "1.", ".5", "1e", "0x10", "1 ", "NaN", "1.2.3"] {
            assert_eq!(Number::parse(text), None, "{text}");
        }
    }

    #[test]
    fn numbers_are_written_in_canonical_notation() {
        let pairs = "1.50=1.5 -15e-1=-1.5 1e2=100 -0.0=0 5E-2=0.05 0.10=0.1 120=120 1e400=1e400 \
                     -1.25e-30=-1.25e-30 9007199254740993=9007199254740993";
        for (text, plain) in pairs.split(' ').map(|pair| pair.split_once('=').unwrap()) {
            let mut written = Vec::new();
            write_canonical(&Number::parse(text).unwrap().0, &mut written);
            assert_eq!(str::from_utf8(&written), Ok(plain));
        }
    }
}
