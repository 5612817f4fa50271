//! Kafka's zigzag varints, and the byte strings that they measure.
//!
//! Each function that reads takes its value off the front of `bytes`, and returns `None` if the
//! value is malformed. Like Apache Kafka's reader, these functions accept an encoding that is
//! longer than necessary, and drop bits that do not fit the type.

#[inline(always)]
pub(crate) fn int(bytes: &mut &[u8]) -> Option<i32> {
    let zigzag = unsigned::<5>(bytes)? as u32;
    Some((zigzag >> 1) as i32 ^ -((zigzag & 1) as i32))
}

#[inline(always)]
pub(crate) fn long(bytes: &mut &[u8]) -> Option<i64> {
    let zigzag = unsigned::<10>(bytes)?;
    Some((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
}

/// Reads a length and that many bytes. A null string counts as malformed.
#[inline(always)]
pub(crate) fn bytes<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    nullable(bytes)?
}

/// Reads a length and that many bytes. A negative length means null, which is `Some(None)`.
#[inline(always)]
pub(crate) fn nullable<'a>(bytes: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    let zigzag = unsigned::<5>(bytes)? as u32;
    // Zigzag encoding makes negative numbers odd.
    if zigzag & 1 == 1 {
        return Some(None);
    }
    bytes.split_off(..(zigzag >> 1) as usize).map(Some)
}

/// Appends a long, or an int.
#[inline]
pub(crate) fn write(value: i64, out: &mut Vec<u8>) {
    let mut rest = zigzag(value);
    while rest >= 0x80 {
        out.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    out.push(rest as u8);
}

/// How many bytes [`write`] appends for this value.
#[inline]
pub(crate) fn size(value: i64) -> usize {
    (zigzag(value) | 1).ilog2() as usize / 7 + 1
}

#[inline]
fn zigzag(value: i64) -> u64 {
    ((value << 1) ^ (value >> 63)).cast_unsigned()
}

/// Skips a long and an int, and returns the bytes after them.
///
/// Their sizes change from record to record, so a branch for each byte would often be mispredicted.
/// Instead, this finds the second byte without a continuation bit in one 8-byte word.
#[inline(always)]
pub(crate) fn after_two(mut bytes: &[u8]) -> Option<&[u8]> {
    if let Some(word) = bytes.first_chunk() {
        let last_bytes = !u64::from_le_bytes(*word) & 0x8080_8080_8080_8080;
        let from_second = last_bytes & last_bytes.wrapping_sub(1);
        if from_second != 0 {
            return bytes.get(from_second.trailing_zeros() as usize / 8 + 1..);
        }
    }
    long(&mut bytes).and(int(&mut bytes)).and(Some(bytes))
}

/// Reads a varint of at most `MAX_BYTES`, with no zigzag decoding.
#[inline(always)]
pub(crate) fn unsigned<const MAX_BYTES: usize>(bytes: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for at in 0..MAX_BYTES {
        let byte = *bytes.get(at)?;
        value |= u64::from(byte & 0x7f) << (7 * at);
        if byte < 0x80 {
            *bytes = &bytes[at + 1..];
            return Some(value);
        }
    }
    None
}

/// Writes what [`nullable`] reads.
pub(crate) fn write_nullable(out: &mut Vec<u8>, bytes: Option<&[u8]>) {
    // The zigzag encoding of -1, for null, is 1.
    let mut zigzag = bytes.map_or(1, |bytes| 2 * bytes.len());
    while zigzag >= 0x80 {
        out.push(zigzag as u8 | 0x80);
        zigzag >>= 7;
    }
    out.push(zigzag as u8);
    out.extend(bytes.unwrap_or_default());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_extremes() {
        assert_eq!(int(&mut &[0xff, 0xff, 0xff, 0xff, 0x0f][..]), Some(i32::MIN));
        assert_eq!(int(&mut &[0xfe, 0xff, 0xff, 0xff, 0x0f][..]), Some(i32::MAX));
        let least = [0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x01];
        assert_eq!(long(&mut &least[..]), Some(i64::MIN));
    }

    #[test]
    fn accepts_padding_and_surplus_bits_but_no_sixth_byte() {
        assert_eq!(int(&mut &[0x82, 0x80, 0x00][..]), Some(1));
        assert_eq!(int(&mut &[0x82, 0x80, 0x80, 0x80, 0x70][..]), Some(1));
        assert_eq!(int(&mut &[0x82, 0x80, 0x80, 0x80, 0x80, 0x00][..]), None);
        assert_eq!(int(&mut &[0x82][..]), None);
    }

    #[test]
    fn steps_over_two_of_any_sizes() {
        for (first, second, rest) in (0..10 * 5 * 9).map(|n| (n % 10, n / 10 % 5, n / 50)) {
            let bytes =
                [vec![0x80; first], vec![1], vec![0xff; second], vec![1], vec![3; rest]].concat();
            assert_eq!(after_two(&bytes), Some(&vec![3; rest][..]));
        }
        assert_eq!(after_two(&[1, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 1]), None);
    }

    #[test]
    fn null_and_empty_differ() {
        assert_eq!(nullable(&mut &[1][..]), Some(None));
        assert_eq!(nullable(&mut &[0][..]), Some(Some(&[][..])));
        assert_eq!(nullable(&mut &[4, b'a'][..]), None);
    }
}
