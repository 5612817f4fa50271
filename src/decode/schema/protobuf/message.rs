//! Views of a parsed message, which apply Protobuf's rules for a field that is stored several times.
//!
//! - Of a single scalar, the last value counts.
//! - The parts of a single message are merged, as if their bytes were joined.
//! - A list has all the values, and a map the last entry for each key.
//! - A value of a oneof discards all the earlier values of its other fields.

use std::cmp::Ordering;
use std::{iter, slice};

use smallvec::{SmallVec, smallvec};

use super::parser::{Content, KEY, Token, UNKNOWN, VALUE};
use super::plan::{Cardinality, Field, Kind, MessageType, Plan};
use super::scalar::Scalar;
use crate::decode::memory::{LimitExceeded, MemoryTracker};

/// Positions in a list of tokens.
type Positions = SmallVec<[u32; 32]>;

/// A message, which may be stored in any number of parts.
#[derive(Clone, Copy)]
pub(super) struct Message<'a> {
    plan: &'a Plan,
    tokens: &'a [Token<'a>],
    pub(super) type_: &'a MessageType,
    /// The position of each part's token.
    parts: &'a [u32],
}

/// The fields of a [`Message`].
pub(super) struct Fields<'a> {
    message: Message<'a>,
    /// The tokens that count, ordered by field and then as stored.
    positions: Positions,
}

/// All that is stored for one field, which may be nothing.
#[derive(Clone, Copy)]
pub(super) struct Values<'a> {
    plan: &'a Plan,
    tokens: &'a [Token<'a>],
    pub(super) field: &'a Field,
    positions: &'a [u32],
}

/// The value of a single field, or an element of a list.
#[derive(Clone, Copy)]
pub(super) enum Value<'a> {
    Scalar(Scalar<'a>),
    Message(Message<'a>),
}

impl<'a> Message<'a> {
    /// The message that `tokens` were parsed from.
    pub(super) fn new(plan: &'a Plan, tokens: &'a [Token<'a>], type_: &'a MessageType) -> Self {
        Self { plan, tokens, type_, parts: &[0] }
    }

    #[inline]
    pub(super) fn fields(self) -> Fields<'a> {
        let mut fields = Fields { message: self, positions: Positions::new() };
        fields.find();
        fields
    }

    /// The positions of the tokens of one part's own fields.
    #[inline]
    fn children(self, part: u32) -> impl Iterator<Item = u32> {
        let (mut next, end) = (part + 1, self.end_of(part));
        iter::from_fn(move || {
            let position = Some(next).filter(|&next| next < end)?;
            next = self.end_of(position);
            Some(position)
        })
    }

    /// Returns the position after a token, and after the tokens of its fields if it has any.
    #[inline]
    fn end_of(self, position: u32) -> u32 {
        match self.tokens[position as usize].content {
            Content::Message { end } => end,
            _ => position + 1,
        }
    }

    #[inline]
    fn field_at(self, position: u32) -> u32 {
        self.tokens[position as usize].field
    }
}

impl Fields<'_> {
    fn find(&mut self) {
        let message = self.message;
        for &part in message.parts {
            self.positions.extend(message.children(part));
        }
        if message.type_.oneofs > 0 {
            self.resolve_oneofs();
        }
        if !self.positions.is_sorted_by_key(|&position| message.field_at(position)) {
            self.positions.sort_unstable_by_key(|&position| (message.field_at(position), position));
        }
    }

    /// Keeps, of each oneof, only the values since its field last changed.
    fn resolve_oneofs(&mut self) {
        let message = self.message;
        let oneof_at =
            |position| message.type_.fields.get(message.field_at(position) as usize)?.oneof;
        // The first token that counts, for each oneof. No field's token is at position 0.
        let mut firsts: Positions = smallvec![0; message.type_.oneofs];
        for &position in &self.positions {
            if let Some(first) = oneof_at(position).map(|oneof| &mut firsts[oneof])
                && (*first == 0 || message.field_at(*first) != message.field_at(position))
            {
                *first = position;
            }
        }
        self.positions.retain(|&mut at| oneof_at(at).is_none_or(|oneof| at >= firsts[oneof]));
    }

    /// Every field of the message's type, stored or not, in the order in which they are shown.
    #[inline]
    pub(super) fn iter(&self) -> impl Iterator<Item = Values<'_>> {
        let message @ Message { plan, tokens, type_, .. } = self.message;
        let mut rest = &self.positions[..];
        type_.fields.iter().zip(0..).map(move |(field, index)| {
            let count = rest.iter().take_while(|&&at| message.field_at(at) == index).count();
            let positions;
            (positions, rest) = rest.split_at(count);
            Values { plan, tokens, field, positions }
        })
    }

    /// Returns the field with this number, unless it is an extension or the type lacks it.
    pub(super) fn get(&self, number: u32) -> Option<Values<'_>> {
        self.iter().find(|values| values.field.number == number && !values.field.is_extension)
    }

    /// Returns the value of the field with this number, if that is a single scalar.
    pub(super) fn scalar(&self, number: u32) -> Option<Scalar<'_>> {
        self.get(number)?.scalar()
    }

    #[inline]
    pub(super) fn has_unknown(&self) -> bool {
        self.positions.last().is_some_and(|&last| self.message.field_at(last) >= UNKNOWN)
    }

    /// The numbers of the stored fields that the type lacks, in order and each once.
    pub(super) fn unknown(&self) -> impl Iterator<Item = u32> {
        let message = self.message;
        let runs =
            self.positions.chunk_by(move |&a, &b| message.field_at(a) == message.field_at(b));
        runs.filter_map(move |run| message.field_at(run[0]).checked_sub(UNKNOWN))
    }
}

impl<'a> Values<'a> {
    /// Whether the field counts as present. One that has no presence does unless it has its default.
    #[inline]
    pub(super) fn is_set(self) -> bool {
        match self.field.cardinality {
            _ if self.positions.is_empty() => false,
            _ if self.field.has_presence => true,
            Cardinality::Single => self.scalar() != self.field.default(),
            Cardinality::List | Cardinality::Map => self.elements().next().is_some(),
        }
    }

    /// The value of a single field, which is its default if none is stored.
    #[inline]
    pub(super) fn single(self) -> Value<'a> {
        match self.scalar() {
            Some(scalar) => Value::Scalar(scalar),
            None => Value::Message(self.message(self.positions)),
        }
    }

    /// The elements of a list.
    #[inline]
    pub(super) fn elements(self) -> impl Iterator<Item = Value<'a>> {
        let (mut positions, mut packed) = (self.positions.iter(), &[][..]);
        iter::from_fn(move || {
            while packed.is_empty() {
                let position = positions.next()?;
                match self.tokens[*position as usize].content {
                    Content::Packed(bytes) => packed = bytes,
                    Content::Scalar(scalar) => return Some(Value::Scalar(scalar)),
                    _ => return Some(Value::Message(self.message(slice::from_ref(position)))),
                }
            }
            let Kind::Scalar(scalar) = self.field.kind else { return None };
            scalar.read(&mut packed).ok().map(Value::Scalar)
        })
    }

    /// Calls `visit` with each key of a map, in order, and with that key's value.
    pub(super) fn try_for_each_entry<E: From<LimitExceeded>>(
        self,
        tracker: &MemoryTracker<'_>,
        mut visit: impl FnMut(&str, Values<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let _held = tracker.reserve(self.positions.len() * size_of::<(Scalar<'_>, &u32)>())?;
        let mut keys = SmallVec::<[_; 16]>::with_capacity(self.positions.len());
        keys.extend(self.positions.iter().map(|position| (self.key_at(*position), position)));
        // No key is a float, so all can be compared.
        keys.sort_unstable_by(|a, b| a.partial_cmp(b).unwrap_or(Ordering::Equal));
        for entries in keys.chunk_by(|(a, _), (b, _)| a == b) {
            let (key, position) = entries[entries.len() - 1];
            let fields = self.message(slice::from_ref(position)).fields();
            let value = fields.get(VALUE).expect("an entry type has a value");
            visit(key.key_text(&mut itoa::Buffer::new()), value)?;
        }
        Ok(())
    }

    /// Returns the key of the map entry whose token is at `position`.
    fn key_at(self, position: u32) -> Scalar<'a> {
        let entry = self.message(&[]);
        // The key has the lowest number, so it is the type's first field.
        let field = &entry.type_.fields[0];
        debug_assert_eq!(field.number, KEY);
        let last = entry.children(position).filter(|&child| entry.field_at(child) == 0).last();
        self.scalar_at(last, field).expect("a key is a scalar")
    }

    /// Returns `None` unless the field is a single scalar.
    #[inline]
    fn scalar(self) -> Option<Scalar<'a>> {
        let is_single = self.field.cardinality == Cardinality::Single;
        self.scalar_at(self.positions.last().copied(), self.field).filter(|_| is_single)
    }

    /// Returns the scalar at a position, or with no position the field's default.
    #[inline]
    fn scalar_at(self, position: Option<u32>, field: &'a Field) -> Option<Scalar<'a>> {
        match position.map(|position| self.tokens[position as usize].content) {
            Some(Content::Scalar(scalar)) => Some(scalar),
            Some(_) => None,
            None => field.default(),
        }
    }

    #[inline]
    fn message(self, parts: &'a [u32]) -> Message<'a> {
        let (Kind::Message(index) | Kind::Group(index)) = self.field.kind else {
            unreachable!("a scalar field has only scalars")
        };
        Message { plan: self.plan, tokens: self.tokens, type_: &self.plan.messages[index], parts }
    }
}
