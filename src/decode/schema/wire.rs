//! Reads the primitives that the binary encodings share: zigzag varints and runs of bytes.

pub(in crate::decode) const ENDS_EARLY: &str = "the record ends too soon";

/// The bytes of a record that are still to be read. Every method consumes what it returns.
pub(in crate::decode) struct ByteReader<'a>(pub(in crate::decode) &'a [u8]);

impl<'a> ByteReader<'a> {
    /// Reads a zigzag varint.
    #[inline]
    pub(super) fn read_long(&mut self) -> Result<i64, &'static str> {
        let mut bits = 0_u64;
        for shift in (0..64).step_by(7) {
            let [byte] = self.array()?;
            if shift == 63 && byte > 1 {
                break;
            }
            bits |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok((bits >> 1).cast_signed() ^ -(bits & 1).cast_signed());
            }
        }
        Err("a number has more than 64 bits")
    }

    /// Reads a zigzag varint that is a count, a length or an index, and so must not be negative.
    #[inline]
    pub(super) fn read_size(&mut self) -> Result<usize, &'static str> {
        usize::try_from(self.read_long()?).map_err(|_| "a length or index is negative")
    }

    /// Reads a length as a zigzag varint, and then that many bytes.
    #[inline]
    pub(super) fn read_sized_bytes(&mut self) -> Result<&'a [u8], &'static str> {
        let length = self.read_size()?;
        self.take(length)
    }

    #[inline]
    pub(in crate::decode) fn take(&mut self, length: usize) -> Result<&'a [u8], &'static str> {
        self.0.split_off(..length).ok_or(ENDS_EARLY)
    }

    #[inline]
    pub(in crate::decode) fn array<const N: usize>(&mut self) -> Result<[u8; N], &'static str> {
        let (array, rest) = self.0.split_first_chunk().ok_or(ENDS_EARLY)?;
        self.0 = rest;
        Ok(*array)
    }
}
