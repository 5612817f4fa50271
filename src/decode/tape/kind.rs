//! The type of one decoded value. Two values have different kinds if some column holds only one of
//! them exactly.

/// The most digits of a decimal that Arrow's readers all take.
pub(crate) const MAX_DECIMAL_DIGITS: u32 = 38;

/// A double holds every integer up to this one.
const MAX_DOUBLE_INTEGER: u64 = 1 << f64::MANTISSA_DIGITS;

/// Defines [`Kind`] and its names from one list.
macro_rules! kinds {
    ($($(#[$doc:meta])* $variant:ident = $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub(crate) enum Kind {
            $($(#[$doc])* $variant,)*
        }

        impl Kind {
            /// Every kind, at the index that it converts to.
            pub(crate) const ALL: &[Self] = &[$(Self::$variant,)*];

            pub(crate) fn from_name(name: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|kind| kind.name() == name)
            }

            /// The name in a description.
            pub(crate) fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

kinds! {
    Null = "null",
    Boolean = "boolean",
    /// An integer from -2^53 to 2^53.
    Integer = "integer",
    /// Any other signed integer of 64 bits.
    LongInteger = "long integer",
    /// Any other integer of up to 38 digits.
    BigInteger = "big integer",
    /// A schema's float of 32 bits.
    Float = "float",
    Double = "double",
    /// A JSON number that none of the kinds above holds.
    LongNumber = "long number",
    Decimal = "decimal",
    String = "string",
    Bytes = "bytes",
    Uuid = "uuid",
    Date = "date",
    /// A time of day.
    Time = "time",
    /// An instant that is a whole number of microseconds.
    Timestamp = "timestamp",
    /// The same with no time zone.
    LocalTimestamp = "local timestamp",
    /// Either of those with a finer fraction.
    NanosecondTimestamp = "nanosecond timestamp",
    Array = "array",
    Object = "object",
    /// An object that a schema calls a map.
    Map = "map",
    /// JSON that is not taken apart: it nests too deeply, has half a surrogate pair, or is the
    /// schema in a Kafka Connect envelope.
    Json = "json",
}

impl Kind {
    /// The kind of a valid JSON value.
    #[inline(always)]
    pub(super) fn of_json(json: &[u8]) -> Self {
        match json[0] {
            b'"' => Self::String,
            b'{' => Self::Object,
            b'[' => Self::Array,
            b'n' => Self::Null,
            b't' | b'f' => Self::Boolean,
            _ if is_few_digits(json) => Self::Integer,
            _ => Self::of_number(json),
        }
    }

    #[inline(never)]
    fn of_number(json: &[u8]) -> Self {
        let is_short = json.len() <= f64::DIGITS as usize;
        if is_short && !json.iter().any(|byte| matches!(byte, b'e' | b'E')) {
            return if is_integer(json) { Self::Integer } else { Self::Double };
        }
        let text = str::from_utf8(json).unwrap_or_default();
        if !is_integer(json) {
            return if double_holds(text) { Self::Double } else { Self::LongNumber };
        }
        match text.parse() {
            Ok(integer) => Self::of_integer(integer),
            _ if text.trim_start_matches('-').len() <= MAX_DECIMAL_DIGITS as usize => {
                Self::BigInteger
            }
            _ => Self::LongNumber,
        }
    }

    #[inline]
    pub(super) fn of_integer(integer: i64) -> Self {
        if integer.unsigned_abs() <= MAX_DOUBLE_INTEGER { Self::Integer } else { Self::LongInteger }
    }

    /// Whether the value's JSON is a string that shows it as people write it.
    #[inline]
    pub(crate) fn is_text(self) -> bool {
        (Self::Decimal..=Self::NanosecondTimestamp).contains(&self) && self != Self::Bytes
    }

    /// Whether the value has members.
    #[inline]
    pub(crate) fn is_object(self) -> bool {
        matches!(self, Self::Object | Self::Map)
    }
}

/// Whether a valid JSON number is 1 to 15 digits and nothing else. Overlapping loads test that with
/// few branches on its length.
#[inline(always)]
fn is_few_digits(json: &[u8]) -> bool {
    // Every digit has this bit. A sign, a point, an `e`, an `N` and an `I` do not.
    const BITS: u64 = u64::from_ne_bytes([0x10; 8]);
    if let Some((&first, &last)) = json.first_chunk().zip(json.last_chunk()) {
        let both = u64::from_ne_bytes(first) & u64::from_ne_bytes(last);
        json.len() <= f64::DIGITS as usize && both & BITS == BITS
    } else if let Some((&first, &last)) = json.first_chunk().zip(json.last_chunk()) {
        u32::from_ne_bytes(first) & u32::from_ne_bytes(last) & BITS as u32 == BITS as u32
    } else {
        json[0] & json[json.len() / 2] & json[json.len() - 1] & BITS as u8 != 0
    }
}

/// Whether a valid JSON number has neither a fraction nor an exponent.
fn is_integer(json: &[u8]) -> bool {
    json.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'-'))
}

/// Whether a number's digits can be had back from the nearest double: as its shortest notation, or
/// by rounding it to as many digits as the number has, which is what C's `%.17g` writes.
fn double_holds(number: &str) -> bool {
    let Ok(double) = number.parse::<f64>() else { return false };
    let digits = || significant_digits(number);
    let count = digits().count();
    let is_same = |written: String| significant_digits(&written).eq(digits());
    match count {
        // This is zero, NaN or an infinity.
        0 => true,
        _ if double.is_normal() && count <= f64::DIGITS as usize => true,
        // No double has more digits than this.
        768.. => false,
        _ => is_same(format!("{double:e}")) || is_same(format!("{double:.*e}", count - 1)),
    }
}

/// A number's digits from the first to the last that is not zero.
fn significant_digits(number: &str) -> impl Iterator<Item = u8> {
    let mantissa = number.split(['e', 'E']).next().unwrap_or_default();
    mantissa.trim_matches(['-', '0', '.']).bytes().filter(u8::is_ascii_digit)
}

/// A number in plain decimal notation, such as `-12.50`.
pub(crate) struct DecimalDigits<'a> {
    is_negative: bool,
    /// The digits before the point, without leading zeros.
    whole: &'a [u8],
    fraction: &'a [u8],
}

impl<'a> DecimalDigits<'a> {
    pub(super) fn parse(text: &'a [u8]) -> Option<Self> {
        let unsigned = text.strip_prefix(b"-").or(text.strip_prefix(b"+")).unwrap_or(text);
        let mut parts = unsigned.splitn(2, |&byte| byte == b'.');
        let (whole, fraction) = (parts.next()?, parts.next().unwrap_or_default());
        let zeros = whole.iter().take_while(|&&digit| digit == b'0').count();
        let is_valid = whole.len() + fraction.len() > 0
            && whole.iter().chain(fraction).all(u8::is_ascii_digit);
        is_valid.then(|| Self { is_negative: text[0] == b'-', whole: &whole[zeros..], fraction })
    }

    pub(crate) fn whole_digits(&self) -> u32 {
        self.whole.len() as u32
    }

    pub(crate) fn scale(&self) -> u32 {
        self.fraction.len() as u32
    }

    /// The number times 10 to the power of `scale`, if that is an integer of up to 38 digits.
    pub(crate) fn unscaled(&self, scale: u32) -> Option<i128> {
        let (fraction, rest) = self.fraction.split_at(self.fraction.len().min(scale as usize));
        if self.whole_digits() + scale > MAX_DECIMAL_DIGITS || rest.iter().any(|&it| it != b'0') {
            return None;
        }
        let digits = self.whole.iter().chain(fraction);
        let number = digits.fold(0, |number, digit| 10 * number + i128::from(digit - b'0'));
        let number = number * 10_i128.pow(scale - fraction.len() as u32);
        Some(if self.is_negative { -number } else { number })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_has_the_narrowest_kind_that_holds_it() {
        for (kind, numbers) in [
            (Kind::Integer, "0 -0 -7 12 1234 -1234 123456789 9007199254740992 -9007199254740992"),
            (Kind::LongInteger, "9007199254740993 -9223372036854775808 9223372036854775807"),
            (Kind::BigInteger, "9223372036854775808 -99999999999999999999999999999999999999"),
            (
                Kind::Double,
                "1.0 0.1 12.25 1234.56789 1E3 1e3 0e999 0.30000000000000004 0.10000000000000001 5e-324",
            ),
            (Kind::Double, "NaN Infinity -Infinity 1.7976931348623157E308 1.5000000000000000000"),
            (Kind::LongNumber, "1e999 1e-999 3e-324 0.10000000000000003333 9007199254740993.0"),
            (Kind::LongNumber, "100000000000000000000000000000000000000 12345678901234567.89"),
        ] {
            for number in numbers.split(' ') {
                assert_eq!(Kind::of_json(number.as_bytes()), kind, "{number}");
            }
        }
    }

    #[test]
    fn a_decimal_is_rescaled_only_if_that_is_exact() {
        let unscaled = |text: &str, scale| DecimalDigits::parse(text.as_bytes())?.unscaled(scale);
        assert_eq!(unscaled("-12.5", 3), Some(-12_500));
        assert_eq!(unscaled("000.50", 1), Some(5));
        assert_eq!(unscaled("0.1", 38), Some(10_i128.pow(37)));
        for (text, scale) in [("0.55", 1), ("1", 38), ("", 0), (".", 0), ("1e3", 0), ("1.2.3", 5)] {
            assert_eq!(unscaled(text, scale), None, "{text}");
        }
    }
}
