//! Checking a reply's counts and lengths before it is decoded.
//!
//! `kafka-protocol` reserves as many elements as an array claims, so a reply of 14 bytes could
//! exhaust memory and abort the process. A reply's fields are therefore first stepped over with a
//! [`ReplyValidator`], which allocates nothing. If that succeeds, every element that the reply
//! claims is really there.

use crate::varint;

/// The most array elements and tagged fields in one reply. A few bytes on the wire can decode to a
/// struct of a few hundred bytes, so the size of the reply does not bound the memory well enough.
const MAX_STRUCTS: usize = 1 << 20;

/// A cursor in a reply. Each method steps over a field, and returns `None` if it is malformed.
pub(crate) struct ReplyValidator<'a> {
    rest: &'a [u8],
    /// Whether the reply has a flexible version: lengths are varints, and structs end in tagged
    /// fields.
    is_flexible: bool,
    structs_left: usize,
}

impl<'a> ReplyValidator<'a> {
    pub(super) fn new(reply: &'a [u8], is_flexible: bool) -> Self {
        Self { rest: reply, is_flexible, structs_left: MAX_STRUCTS }
    }

    /// The bytes that have not been stepped over.
    pub(super) fn rest(&self) -> &'a [u8] {
        self.rest
    }

    /// Steps over fixed-size fields that take this many bytes in all.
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

    pub(super) fn int32_array(&mut self) -> Option<()> {
        let count = self.length(i32::from_be_bytes)?;
        self.fixed(count.checked_mul(4)?)
    }

    /// Steps over an array, and calls `element` to step over each of its elements.
    pub(super) fn array(&mut self, mut element: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        let count = self.length(i32::from_be_bytes)?;
        self.structs_left = self.structs_left.checked_sub(count)?;
        (0..count).try_for_each(|_| element(self))
    }

    /// Steps over an array of structs. `fields` steps over all of a struct but its tagged fields.
    pub(super) fn structs(&mut self, fields: impl Fn(&mut Self) -> Option<()>) -> Option<()> {
        self.array(|element| fields(element).and_then(|()| element.tagged_fields()))
    }

    pub(super) fn tagged_fields(&mut self) -> Option<()> {
        self.tagged_fields_with(&[])
    }

    /// Steps over tagged fields, some of which `kafka-protocol` knows. It decodes those as structs,
    /// whatever size they state. `struct_sizes[tag]` is the size of such a struct's fixed fields.
    pub(super) fn tagged_fields_with(&mut self, struct_sizes: &[usize]) -> Option<()> {
        let count = if self.is_flexible { self.varint()? } else { 0 };
        self.structs_left = self.structs_left.checked_sub(count)?;
        (0..count).try_for_each(|_| {
            let tag = self.varint()?;
            let size = self.varint()?;
            match struct_sizes.get(tag) {
                Some(&fields) => self.fixed(fields).and_then(|()| self.tagged_fields()),
                None => self.fixed(size),
            }
        })
    }

    /// Reads the length of a string or an array, where null counts as 0. In a version that is not
    /// flexible, `parse_fixed` converts the `N` bytes of the length.
    fn length<const N: usize>(&mut self, parse_fixed: impl Fn([u8; N]) -> i32) -> Option<usize> {
        if self.is_flexible {
            // The varint is the length plus 1, or 0 for null.
            return Some(self.varint()?.saturating_sub(1));
        }
        let (bytes, rest) = self.rest.split_first_chunk()?;
        self.rest = rest;
        match parse_fixed(*bytes) {
            -1 => Some(0),
            length => length.try_into().ok(),
        }
    }

    fn varint(&mut self) -> Option<usize> {
        u32::try_from(varint::unsigned::<5>(&mut self.rest)?).ok()?.try_into().ok()
    }
}
