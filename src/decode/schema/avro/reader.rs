//! Decodes Avro's binary encoding with the writer's schema, and passes each value to a visitor.
//!
//! `or_skip!` decodes a value that the visitor does not want without showing it to the visitor. The
//! value must be decoded, since Avro has no tags or lengths by which to jump over it.

use super::schema::{AvroField, AvroType, Definition, SchemaTypes};
use crate::decode::decimal::Decimal;
use crate::decode::error::Reason;
use crate::decode::schema::wire::ByteReader;
use crate::decode::visit::{Composite, DecodeLimits, Leaf, Visitor, or_skip};

/// The most field names that an error shows. A recursive schema's path can be very long.
const MAX_PATH_SHOWN: usize = 8;

/// Decodes the datums in one slice of bytes.
pub(super) struct DatumReader<'a> {
    types: &'a SchemaTypes,
    input: ByteReader<'a>,
    /// The length of the whole input, in bytes.
    size: usize,
    /// Limits the depth and the size of the decoded value.
    limits: DecodeLimits,
    /// The names of the fields that enclose the place of an error, innermost first.
    path: Vec<&'a str>,
}

impl<'a> DatumReader<'a> {
    #[inline]
    pub(super) fn new(types: &'a SchemaTypes, bytes: &'a [u8]) -> Self {
        Self {
            types,
            input: ByteReader(bytes),
            size: bytes.len(),
            limits: DecodeLimits::default(),
            path: Vec::new(),
        }
    }

    /// Decodes one value of the schema's root type. An error says in which field it arose.
    #[inline]
    pub(super) fn datum(&mut self, visitor: &mut impl Visitor) -> Result<(), Reason> {
        self.value(&self.types.root, visitor).map_err(|reason| {
            let path: Vec<_> = self.path.drain(..).rev().take(MAX_PATH_SHOWN).collect();
            if path.is_empty() { reason } else { reason.then(format!(", in {}", path.join("."))) }
        })
    }

    /// Fails if bytes are left over, which means that they were written with another schema.
    #[inline]
    pub(super) fn finish(self) -> Result<(), Reason> {
        match (self.input.0.len(), self.size) {
            (0, _) => Ok(()),
            (left, size) => {
                Err(format!("the schema covers only {} of {size} bytes", size - left).into())
            }
        }
    }

    fn value(&mut self, avro_type: &'a AvroType, visitor: &mut impl Visitor) -> Result<(), Reason> {
        // The length of the value's text, which counts towards the limit on the decoded size.
        let mut text_bytes = 0;
        match avro_type {
            AvroType::Null => visitor.leaf(Leaf::Null),
            AvroType::Boolean => match self.input.array()? {
                [byte @ (0 | 1)] => visitor.leaf(Leaf::Boolean(byte == 1)),
                [byte] => return Err(format!("{byte} is not a boolean").into()),
            },
            AvroType::Int(logical) => {
                let int = i32::try_from(self.input.read_long()?);
                logical.integer(int.map_err(|_| "an int has more than 32 bits")?.into(), visitor);
            }
            AvroType::Long(logical) => logical.integer(self.input.read_long()?, visitor),
            AvroType::Float => visitor.leaf(Leaf::Float(f32::from_le_bytes(self.input.array()?))),
            AvroType::Double => visitor.leaf(Leaf::Double(f64::from_le_bytes(self.input.array()?))),
            AvroType::Bytes(logical) => {
                text_bytes = logical.bytes(self.input.read_sized_bytes()?, visitor);
            }
            AvroType::String(logical) => text_bytes = logical.string(self.string()?, visitor),
            AvroType::Array(items) => self.blocks(Composite::Array, visitor, |reader, index, visitor| {
                or_skip!(visitor.element(index), visitor => reader.value(items, visitor))
            })?,
            AvroType::Map(values) => {
                visitor.expect_map();
                self.blocks(Composite::Object, visitor, |reader, _, visitor| {
                    let key = reader.string()?;
                    reader.limits.add_value(key.len())?;
                    or_skip!(visitor.member(key), visitor => reader.value(values, visitor))
                })?;
            }
            AvroType::Union(branches) => return self.union(branches, visitor),
            AvroType::Named(index) => match &self.types.named[*index].definition {
                Definition::Record(fields) => self.record(None, fields, visitor)?,
                Definition::VariableScaleDecimal(fields) => text_bytes = self.decimal(fields, visitor)?,
                Definition::Enum(symbols) => {
                    let symbol = self.read_choice::<String>(symbols, "enum symbol")?;
                    visitor.leaf(Leaf::String(symbol));
                    text_bytes = symbol.len();
                }
                Definition::Fixed(size, logical) => {
                    text_bytes = logical.bytes(self.input.take(*size)?, visitor);
                }
            },
        }
        self.limits.add_value(text_bytes)
    }

    /// Decodes a union. If it has several record branches, which may have the same fields, the
    /// object gets an `@type` member with the name of the branch that was written.
    fn union(
        &mut self,
        branches: &'a [AvroType],
        visitor: &mut impl Visitor,
    ) -> Result<(), Reason> {
        let branch = self.read_choice(branches, "union branch")?;
        let types = self.types;
        match types.record(branch) {
            Some((name, fields))
                if branches.iter().filter_map(|it| types.record(it)).count() > 1 =>
            {
                self.limits.add_value(name.len())?;
                self.record(Some(name), fields, visitor)
            }
            _ => self.value(branch, visitor),
        }
    }

    /// Decodes a record as an object. `type_name`, if given, becomes its `@type` member.
    fn record(
        &mut self,
        type_name: Option<&str>,
        fields: &'a [AvroField],
        visitor: &mut impl Visitor,
    ) -> Result<(), Reason> {
        self.limits.enter()?;
        visitor.begin(Composite::Object);
        if let Some(name) = type_name {
            visitor.leaf_member("@type", Leaf::String(name));
        }
        for AvroField { name, avro_type } in fields {
            let read = self.limits.add_value(name.len()).and_then(
                |()| or_skip!(visitor.member(name), visitor => self.value(avro_type, visitor)),
            );
            if let Err(reason) = read {
                self.path.push(name);
                return Err(reason);
            }
        }
        visitor.end(Composite::Object);
        self.limits.leave();
        Ok(())
    }

    /// Decodes Debezium's `VariableScaleDecimal`. The visitor is offered the number first, and gets
    /// the record's fields if it asks for them. Returns the most bytes that the number's text
    /// takes.
    fn decimal(
        &mut self,
        fields: &'a [AvroField],
        visitor: &mut impl Visitor,
    ) -> Result<usize, Reason> {
        // Read ahead in a copy of the input, since `record` below consumes the same bytes.
        let mut ahead = ByteReader(self.input.0);
        let parts = ahead.read_long().ok().zip(ahead.read_sized_bytes().ok());
        let number = parts.and_then(|(scale, unscaled)| Decimal::new(unscaled, scale));
        let is_wanted = number.as_ref().is_none_or(|number| visitor.decimal_object(number));
        or_skip!(is_wanted, visitor => self.record(None, fields, visitor))?;
        Ok(number.as_ref().map_or(0, Decimal::max_length))
    }

    /// Calls `item` for each item of an array or map, which Avro stores in counted blocks. The
    /// counts are untrusted, so no memory is reserved for them.
    fn blocks<V: Visitor>(
        &mut self,
        composite: Composite,
        visitor: &mut V,
        mut item: impl FnMut(&mut Self, usize, &mut V) -> Result<(), Reason>,
    ) -> Result<(), Reason> {
        self.limits.enter()?;
        visitor.begin(composite);
        let mut indexes = 0..;
        // A count of zero ends the blocks.
        while let count @ (..=-1 | 1..) = self.input.read_long()? {
            if count < 0 {
                // A negative count is followed by the block's size in bytes, which is not needed
                // here.
                self.input.read_size()?;
            }
            for (_, index) in (0..count.unsigned_abs()).zip(&mut indexes) {
                item(self, index, visitor)?;
            }
        }
        visitor.end(composite);
        self.limits.leave();
        Ok(())
    }

    /// Reads an index, and returns that element of `choices`. `what` names an element in errors.
    #[inline]
    fn read_choice<T>(&mut self, choices: &'a [T], what: &str) -> Result<&'a T, Reason> {
        let index = self.input.read_size()?;
        choices.get(index).ok_or_else(|| format!("there is no {what} {index}").into())
    }

    #[inline]
    fn string(&mut self) -> Result<&'a str, &'static str> {
        str::from_utf8(self.input.read_sized_bytes()?).map_err(|_| "a string is not UTF-8")
    }
}
