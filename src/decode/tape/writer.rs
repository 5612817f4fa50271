//! The [`Visitor`] that fills a tape. The tape's text is written by the visitor that writes all
//! other JSON.

use std::fmt::Display;
use std::mem;

use uuid::Uuid;

use super::kind::{DecimalDigits, Kind};
use super::token::{MAX_DEPTH, MemberName, Token};
use super::tokenizer::{Placement, tokenize};
use crate::decode::connect::Envelope;
use crate::decode::json::{self, tokens::without_bom};
use crate::decode::memory::MemoryTracker;
use crate::decode::time::{DAY, MICRO, Time, TimeKind};
use crate::decode::visit::{Composite, JsonWriter, Leaf, Style, Visitor};

pub(super) struct TapeWriter<'a, 'm> {
    json: JsonWriter<'a, 'm>,
    tokens: &'a mut Vec<Token>,
    tracker: &'m MemoryTracker<'m>,
    /// The index of the token that is open at each depth.
    open: [u32; MAX_DEPTH + 1],
    depth: usize,
    /// The name of the next value.
    name: MemberName,
    /// The kind that the schema has announced for the next value.
    expected: Option<Kind>,
}

impl<'a, 'm> TapeWriter<'a, 'm> {
    /// Clears the text and the tokens, and writes to them.
    pub(super) fn new(
        text: &'a mut Vec<u8>,
        tokens: &'a mut Vec<Token>,
        tracker: &'m MemoryTracker<'m>,
    ) -> Self {
        tokens.clear();
        Self {
            json: JsonWriter::new(text, Style::Display, tracker),
            tokens,
            tracker,
            open: [0; MAX_DEPTH + 1],
            depth: 0,
            name: MemberName::default(),
            expected: None,
        }
    }

    fn position(&self) -> usize {
        self.json.out.bytes.len()
    }

    /// Adds a token for the value that is about to be written, unless it lies too deep.
    fn open(&mut self) -> Option<&mut Token> {
        let token = Token::open(mem::take(&mut self.name), self.position());
        *self.open.get_mut(self.depth)? = self.tokens.len() as u32;
        self.tracker.add(size_of::<Token>()).ok()?;
        self.tokens.push(token);
        self.tokens.last_mut()
    }

    /// Completes the token of the value that has just been written.
    fn close(&mut self) -> Option<&mut Token> {
        let (end, next) = (self.position() as u32, self.tokens.len() as u32);
        let token = self.tokens.get_mut(*self.open.get(self.depth)? as usize)?;
        (token.end, token.next) = (end, next);
        Some(token)
    }
}

impl Visitor for TapeWriter<'_, '_> {
    fn leaf(&mut self, leaf: Leaf<'_>) {
        // These two are shown as they are stored, but their columns hold times.
        let time = match leaf {
            Leaf::TimeCount { count, kind, unit } => Time::new(kind, count, unit),
            Leaf::TimeText(text) => Time::parse(text),
            _ => None,
        };
        let leaf = time.as_ref().map_or(leaf, |time| Leaf::Time(time, time));
        let start = self.position();
        self.open();
        self.json.leaf(leaf);

        let written = &self.json.out.bytes[start..];
        let quoted = written.get(1..written.len().saturating_sub(1)).unwrap_or_default();
        let is_uuid = self.expected.take() == Some(Kind::Uuid);
        let kind = match leaf {
            Leaf::Null => Kind::Null,
            Leaf::Boolean(_) => Kind::Boolean,
            Leaf::Integer(count) | Leaf::TimeCount { count, .. } => Kind::of_integer(count),
            Leaf::Unsigned(count) => count.try_into().map_or(Kind::BigInteger, Kind::of_integer),
            Leaf::Float(_) => Kind::Float,
            Leaf::Double(_) => Kind::Double,
            Leaf::Bytes(_) => Kind::Bytes,
            Leaf::Time(time, _) => kind_of_time(time),
            Leaf::Decimal(_) | Leaf::Base64Decimal { .. } => {
                DecimalDigits::parse(quoted).map_or(Kind::String, |_| Kind::Decimal)
            }
            _ if is_uuid && Uuid::try_parse_ascii(quoted).is_ok() => Kind::Uuid,
            Leaf::String(_) | Leaf::Text(_) | Leaf::TimeText(_) => Kind::String,
        };
        let Some(token) = self.close() else { return };
        token.kind = kind;
        if let Leaf::Time(time, _) = leaf {
            let unit = if kind == Kind::Date { DAY } else { MICRO };
            // A time has a year of at most four digits.
            token.since_epoch = (time.nanos().whole / i128::from(unit)) as i64;
        }
    }

    fn begin(&mut self, composite: Composite) {
        let kind = match (composite, self.expected.take()) {
            _ if self.depth == MAX_DEPTH => Kind::Json,
            (Composite::Object, Some(Kind::Map)) => Kind::Map,
            (Composite::Object, _) => Kind::Object,
            (Composite::Array, _) => Kind::Array,
        };
        if let Some(token) = self.open() {
            token.kind = kind;
        }
        self.json.begin(composite);
        self.depth += 1;
    }

    fn end(&mut self, composite: Composite) {
        self.depth -= 1;
        self.json.end(composite);
        self.close();
    }

    fn member(&mut self, name: &str) -> bool {
        let is_first = self.json.out.bytes.last() == Some(&b'{');
        let start = self.position() + usize::from(!is_first);
        self.json.member(name);
        // The colon follows the name.
        let quoted = start..self.position().saturating_sub(1);
        let has_escapes = quoted.len() != name.len() + 2;
        self.name = MemberName::new(quoted, has_escapes);
        true
    }

    fn element(&mut self, index: usize) -> bool {
        self.json.element(index)
    }

    fn decimal_object(&mut self, digits: &dyn Display) -> bool {
        self.leaf(Leaf::Decimal(digits));
        false
    }

    fn json(&mut self, text: &[u8]) -> Result<(), String> {
        if self.depth == 0
            && let Some(envelope) = Envelope::of(text, self.tracker).map_err(|it| it.to_string())?
        {
            return envelope.visit(self).map_err(|error| error.to_string());
        }
        if self.depth > MAX_DEPTH {
            return self.json.json(text);
        }
        let name = mem::take(&mut self.name);
        let placement = Placement { start: self.position(), depth: self.depth, name };
        self.json.out.extend(without_bom(text));
        tokenize(self.json.out.bytes, placement, self.tokens, self.tracker)
            .map_err(|_| json::error_message(text))
    }

    fn expect_map(&mut self) {
        self.expected = Some(Kind::Map);
    }

    fn expect_uuid(&mut self) {
        self.expected = Some(Kind::Uuid);
    }
}

fn kind_of_time(time: &Time) -> Kind {
    match time.kind() {
        TimeKind::Date => Kind::Date,
        TimeKind::OfDay => Kind::Time,
        _ if time.nanos().whole % i128::from(MICRO) != 0 => Kind::NanosecondTimestamp,
        TimeKind::Utc => Kind::Timestamp,
        TimeKind::Local => Kind::LocalTimestamp,
    }
}
