//! Validates a message's bytes, and lists the values in them, in one pass.
//!
//! A visitor cannot be told of a value as it is read. Fields may be stored in any order, and a later
//! value may replace an earlier one, or add to it. The `message` module applies those rules to the
//! list.

use prost_reflect::prost::encoding::{WireType, check_wire_type, decode_key};
use smallvec::SmallVec;

use super::plan::{Cardinality, Field, Kind, MessageType, Plan};
use super::scalar::{Malformed, Scalar, ScalarType, take_delimited};
use crate::decode::error::Reason;
use crate::decode::memory::{MemoryTracker, Reservation};
use crate::decode::visit::MAX_DEPTH;

/// The numbers of the two fields of a map's entry.
pub(super) const KEY: u32 = 1;
pub(super) const VALUE: u32 = 2;

/// Added to the number of a field that the schema lacks. Field numbers have 29 bits.
pub(super) const UNKNOWN: u32 = 1 << 31;

/// A message with no more values than this takes no allocation.
const INLINE_TOKENS: usize = 64;

/// The memory that is counted for a token: its own, and that of its position in a message's list of
/// fields, which grows by doubling.
const TOKEN_BYTES: usize = size_of::<Token<'_>>() + 2 * size_of::<u32>();

const TOO_DEEP: Malformed = Malformed::Because("recursion limit reached");
const STRAY_END: Malformed = Malformed::Because("unexpected end group tag");

/// One stored value of a field.
#[derive(Clone, Copy)]
pub(super) struct Token<'a> {
    /// The field's index in its message type, or else its number plus [`UNKNOWN`].
    pub(super) field: u32,
    pub(super) content: Content<'a>,
}

#[derive(Clone, Copy)]
pub(super) enum Content<'a> {
    Scalar(Scalar<'a>),
    /// Any number of valid scalars, with no tags between them.
    Packed(&'a [u8]),
    /// The tokens of the message's fields follow, up to the position `end`.
    Message {
        end: u32,
    },
    Unknown,
}

/// Parses one message.
pub(super) struct Parser<'a> {
    plan: &'a Plan,
    /// The bytes that are still to be read.
    rest: &'a [u8],
    tokens: SmallVec<[Token<'a>; INLINE_TOKENS]>,
    tracker: &'a MemoryTracker<'a>,
    /// The memory of the tokens, once they are on the heap.
    reservation: Reservation<'a>,
}

impl<'a> Parser<'a> {
    #[inline]
    pub(super) fn new(
        plan: &'a Plan,
        bytes: &'a [u8],
        tracker: &'a MemoryTracker<'_>,
    ) -> Result<Self, Reason> {
        let reservation = tracker.reserve(0)?;
        Ok(Self { plan, rest: bytes, tokens: SmallVec::new(), tracker, reservation })
    }

    /// Returns the tokens in stored order. The first is that of the whole message.
    pub(super) fn parse(&mut self, type_: &MessageType) -> Result<&[Token<'a>], Reason> {
        let parsed = self.nest(0, |parser| {
            while !parser.rest.is_empty() {
                let (number, wire_type) = decode_key(&mut parser.rest)?;
                parser.field(type_, number, wire_type, 0)?;
            }
            Ok(())
        });
        match parsed {
            Ok(()) => Ok(&self.tokens),
            Err(why) => Err(format!("not a {}: {why}", type_.full_name).into()),
        }
    }

    /// Reads the value after a tag, in a message that is inside `depth` others.
    #[inline]
    fn field(
        &mut self,
        type_: &MessageType,
        number: u32,
        wire_type: WireType,
        depth: usize,
    ) -> Result<(), Malformed> {
        let Some(index) = type_.index_of(number) else {
            self.skip(number, wire_type, depth, MAX_DEPTH)?;
            return self.push(UNKNOWN + number, Content::Unknown);
        };
        let field = &type_.fields[index];
        let content = match field.kind {
            Kind::Message(nested) | Kind::Group(nested) => {
                let nested = &self.plan.messages[nested];
                return self.nest(index as u32, |it| it.message(field, nested, wire_type, depth));
            }
            Kind::Scalar(scalar) if wire_type == scalar.wire_type() => {
                Content::Scalar(scalar.read(&mut self.rest)?)
            }
            Kind::Scalar(scalar) => self.packed(field, scalar, wire_type)?,
        };
        self.push(index as u32, content)
    }

    /// Reads a value that does not have its scalar's wire type, which only a packed list may do.
    fn packed(
        &mut self,
        field: &Field,
        scalar: ScalarType,
        wire_type: WireType,
    ) -> Result<Content<'a>, Malformed> {
        if field.cardinality != Cardinality::List || wire_type != WireType::LengthDelimited {
            check_wire_type(scalar.wire_type(), wire_type)?;
        }
        self.delimited(|parser| scalar.read(&mut parser.rest).map(drop)).map(Content::Packed)
    }

    /// Reads the fields of a message, a group or a map's entry.
    fn message(
        &mut self,
        field: &Field,
        type_: &MessageType,
        wire_type: WireType,
        depth: usize,
    ) -> Result<(), Malformed> {
        if field.cardinality == Cardinality::Map {
            return self.map_entry(type_, depth);
        }
        let is_group = matches!(field.kind, Kind::Group(_));
        let expected = if is_group { WireType::StartGroup } else { WireType::LengthDelimited };
        check_wire_type(expected, wire_type)?;
        if depth == MAX_DEPTH {
            return Err(TOO_DEEP);
        }
        let read = |parser: &mut Self, number, wire_type| {
            parser.field(type_, number, wire_type, depth + 1)
        };
        if is_group { self.group(field.number, read) } else { self.tagged(read) }
    }

    /// An entry does not count as a level of nesting, and its unknown fields are not kept.
    fn map_entry(&mut self, type_: &MessageType, depth: usize) -> Result<(), Malformed> {
        self.tagged(|parser, number, wire_type| match (number, wire_type) {
            (KEY | VALUE, _) => parser.field(type_, number, wire_type, depth),
            (_, WireType::EndGroup) if depth < MAX_DEPTH => Err(STRAY_END),
            _ => parser.skip(number, wire_type, depth, MAX_DEPTH - 1),
        })
    }

    /// Steps over the value of a field that the schema lacks. No value in it may be deeper than
    /// `max_depth`.
    fn skip(
        &mut self,
        number: u32,
        wire_type: WireType,
        depth: usize,
        max_depth: usize,
    ) -> Result<(), Malformed> {
        let scalar = match wire_type {
            _ if depth > max_depth => return Err(TOO_DEEP),
            WireType::Varint => ScalarType::Uint64,
            WireType::ThirtyTwoBit => ScalarType::Fixed32,
            WireType::SixtyFourBit => ScalarType::Fixed64,
            WireType::LengthDelimited => ScalarType::Bytes,
            WireType::StartGroup | WireType::EndGroup => {
                check_wire_type(WireType::StartGroup, wire_type)?;
                if depth == MAX_DEPTH {
                    return Err(TOO_DEEP);
                }
                return self.group(number, |parser, number, wire_type| {
                    parser.skip(number, wire_type, depth + 1, max_depth)
                });
            }
        };
        scalar.read(&mut self.rest).map(drop)
    }

    /// Calls `read` after each tag, up to the one that ends the group `number`.
    fn group(
        &mut self,
        number: u32,
        mut read: impl FnMut(&mut Self, u32, WireType) -> Result<(), Malformed>,
    ) -> Result<(), Malformed> {
        loop {
            match decode_key(&mut self.rest)? {
                (ended, WireType::EndGroup) if ended == number => return Ok(()),
                (_, WireType::EndGroup) => return Err(STRAY_END),
                (number, wire_type) => read(self, number, wire_type)?,
            }
        }
    }

    /// Reads a length, and calls `read` after each tag in that many bytes.
    #[inline]
    fn tagged(
        &mut self,
        mut read: impl FnMut(&mut Self, u32, WireType) -> Result<(), Malformed>,
    ) -> Result<(), Malformed> {
        self.delimited(|parser| {
            let (number, wire_type) = decode_key(&mut parser.rest)?;
            read(parser, number, wire_type)
        })?;
        Ok(())
    }

    /// Reads a length, and calls `read` until it has used that many bytes, which are returned.
    #[inline]
    fn delimited(
        &mut self,
        mut read: impl FnMut(&mut Self) -> Result<(), Malformed>,
    ) -> Result<&'a [u8], Malformed> {
        let mut after = self.rest;
        let bytes = take_delimited(&mut after)?;
        self.rest = &self.rest[self.rest.len() - after.len() - bytes.len()..];
        while self.rest.len() > after.len() {
            read(self)?;
        }
        if self.rest.len() < after.len() {
            return Err(Malformed::Because("delimited length exceeded"));
        }
        Ok(bytes)
    }

    /// Adds the token of a message, whose fields `read` adds.
    #[inline]
    fn nest(
        &mut self,
        field: u32,
        read: impl FnOnce(&mut Self) -> Result<(), Malformed>,
    ) -> Result<(), Malformed> {
        let position = self.tokens.len();
        self.push(field, Content::Message { end: 0 })?;
        read(self)?;
        // A record is far shorter than 4 GiB, and each token takes at least two of its bytes.
        self.tokens[position].content = Content::Message { end: self.tokens.len() as u32 };
        Ok(())
    }

    #[inline(always)]
    fn push(&mut self, field: u32, content: Content<'a>) -> Result<(), Malformed> {
        if self.tokens.len() == self.tokens.capacity() {
            self.grow()?;
        }
        self.tokens.push(Token { field, content });
        Ok(())
    }

    #[cold]
    fn grow(&mut self) -> Result<(), Malformed> {
        let more = self.tokens.len() / 2;
        // The tracker remembers a refusal, and its owner reports that in place of this error.
        let refused = |_| Malformed::Because("it takes too much memory");
        self.reservation.add(more * TOKEN_BYTES).map_err(refused)?;
        let _old_copy = self.tracker.reserve(size_of_val(&self.tokens[..])).map_err(refused)?;
        self.tokens.reserve_exact(more);
        Ok(())
    }
}
