//! Checking a reply's counts and lengths before it is decoded.
//!
//! `kafka-protocol` reserves as many elements as an array claims, so 14 bytes could abort the
//! process. Once a reply has been stepped over, every element that it claims is really there.

use crate::varint;

/// A few bytes on the wire decode to a few hundred, so their number needs a bound of its own.
const MAX_STRUCTS: usize = 1 << 20;

/// A place in a reply. Each method steps over one field, or gives `None` if that is malformed.
pub(crate) struct Shape<'a> {
    rest: &'a [u8],
    /// Whether lengths are varints, and structs end in tagged fields.
    is_flexible: bool,
    structs_left: usize,
}

impl<'a> Shape<'a> {
    pub(super) fn new(reply: &'a [u8], is_flexible: bool) -> Self {
        Self { rest: reply, is_flexible, structs_left: MAX_STRUCTS }
    }

    pub(super) fn rest(&self) -> &'a [u8] {
        self.rest
    }

    pub(super) fn fixed(&mut self, bytes: usize) -> Option<()> {
        self.rest.split_off(..bytes).map(drop)
    }

    pub(super) fn fixed_if(&mut self, is_present: bool, bytes: usize) -> Option<()> {
        self.fixed(if is_present { bytes } else { 0 })
    }

    pub(super) fn string(&mut self) -> Option<()> {
        let length = self.length(|bytes| i16::from_be_bytes(bytes).into())?;
        self.fixed(length)
    }

    pub(super) fn strings(&mut self, count: usize) -> Option<()> {
        (0..count).try_for_each(|_| self.string())
    }

    pub(super) fn bytes(&mut self) -> Option<()> {
        let length = self.length(i32::from_be_bytes)?;
        self.fixed(length)
    }

    pub(super) fn ints(&mut self) -> Option<()> {
        let count = self.length(i32::from_be_bytes)?;
        self.fixed(count.checked_mul(4)?)
    }

    pub(super) fn array(&mut self, mut element: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        let count = self.length(i32::from_be_bytes)?;
        self.structs_left = self.structs_left.checked_sub(count)?;
        (0..count).try_for_each(|_| element(self))
    }

    pub(super) fn tags(&mut self) -> Option<()> {
        self.tags_with(&[])
    }

    /// The decoder reads the tags that it knows as structs, whatever size they state. `known` has
    /// the size of each one's fields, by tag.
    pub(super) fn tags_with(&mut self, known: &[usize]) -> Option<()> {
        let count = if self.is_flexible { self.varint()? } else { 0 };
        self.structs_left = self.structs_left.checked_sub(count)?;
        (0..count).try_for_each(|_| {
            let (tag, size) = (self.varint()?, self.varint()?);
            match known.get(tag) {
                Some(&fields) => self.fixed(fields).and_then(|()| self.tags()),
                None => self.fixed(size),
            }
        })
    }

    /// Null counts as empty.
    fn length<const N: usize>(&mut self, classic: impl Fn([u8; N]) -> i32) -> Option<usize> {
        if self.is_flexible {
            return Some(self.varint()?.saturating_sub(1));
        }
        let bytes;
        (bytes, self.rest) = self.rest.split_first_chunk()?;
        match classic(*bytes) {
            -1 => Some(0),
            length => length.try_into().ok(),
        }
    }

    fn varint(&mut self) -> Option<usize> {
        u32::try_from(varint::unsigned::<5>(&mut self.rest)?).ok()?.try_into().ok()
    }
}
