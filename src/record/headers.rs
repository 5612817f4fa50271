//! A record's headers, read in place.

use std::fmt;
use std::iter::FusedIterator;

use super::ByteLiteral;
use crate::varint;

/// One header of a record.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Header<'a> {
    key: &'a [u8],
    value: Option<&'a [u8]>,
}

impl<'a> Header<'a> {
    /// The header's name. It is meant to be UTF-8, but Kafka does not check.
    #[inline]
    pub fn key(&self) -> &'a [u8] {
        self.key
    }

    /// The header's value. Null is `None`, which differs from empty.
    #[inline]
    pub fn value(&self) -> Option<&'a [u8]> {
        self.value
    }

    /// Takes one header off the front of `bytes`, or gives `None` if it is malformed.
    #[inline]
    pub(crate) fn parse(bytes: &mut &'a [u8]) -> Option<Self> {
        Some(Self { key: varint::bytes(bytes)?, value: varint::nullable(bytes)? })
    }
}

impl fmt::Debug for Header<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (ByteLiteral(self.key), self.value.map(ByteLiteral)).fmt(f)
    }
}

/// The headers of a record, in order and with repeats.
#[derive(Clone)]
pub struct Headers<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) count: u32,
}

impl<'a> Iterator for Headers<'a> {
    type Item = Header<'a>;

    #[inline]
    fn next(&mut self) -> Option<Header<'a>> {
        self.count = self.count.checked_sub(1)?;
        Header::parse(&mut self.bytes)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.count as usize, Some(self.count as usize))
    }
}

impl ExactSizeIterator for Headers<'_> {}

impl FusedIterator for Headers<'_> {}

impl fmt::Debug for Headers<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.clone()).finish()
    }
}
