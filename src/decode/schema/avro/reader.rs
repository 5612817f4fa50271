//! Avro's binary encoding, read by the writer's schema.

use super::schema::{Named, Type, Types};
use crate::decode::decimal::Decimal;
use crate::decode::error::Reason;
use crate::decode::schema::wire::Input;
use crate::decode::visit::{Budget, Composite, Leaf, Visitor, or_skip};

/// A reason shows no more of the path than this, since a recursive schema's can be very long.
const MAX_PATH_SHOWN: usize = 8;

pub(super) struct Reader<'a> {
    types: &'a Types,
    input: Input<'a>,
    size: usize,
    budget: Budget,
    /// The fields that an error has come out of, innermost first.
    path: Vec<&'a str>,
}

impl<'a> Reader<'a> {
    #[inline]
    pub(super) fn new(types: &'a Types, bytes: &'a [u8]) -> Self {
        let (budget, path) = Default::default();
        Self { types, input: Input(bytes), size: bytes.len(), budget, path }
    }

    #[inline]
    pub(super) fn datum(&mut self, visitor: &mut impl Visitor) -> Result<(), Reason> {
        self.value(&self.types.root, visitor).map_err(|reason| {
            let path: Vec<_> = self.path.drain(..).rev().take(MAX_PATH_SHOWN).collect();
            if path.is_empty() { reason } else { reason.then(format!(", in {}", path.join("."))) }
        })
    }

    /// Bytes that are left over mean another schema.
    #[inline]
    pub(super) fn finish(self) -> Result<(), Reason> {
        match (self.input.0.len(), self.size) {
            (0, _) => Ok(()),
            (left, size) => {
                Err(format!("the schema covers only {} of {size} bytes", size - left).into())
            }
        }
    }

    fn value(&mut self, of: &'a Type, visitor: &mut impl Visitor) -> Result<(), Reason> {
        let mut text = 0;
        match of {
            Type::Null => visitor.leaf(Leaf::Null),
            Type::Boolean => match self.input.array()? {
                [byte @ (0 | 1)] => visitor.leaf(Leaf::Boolean(byte == 1)),
                [byte] => return Err(format!("{byte} is not a boolean").into()),
            },
            Type::Int(logical) => {
                let int = i32::try_from(self.input.long()?);
                logical.integer(int.map_err(|_| "an int has more than 32 bits")?.into(), visitor);
            }
            Type::Long(logical) => logical.integer(self.input.long()?, visitor),
            Type::Float => visitor.leaf(Leaf::Float(f32::from_le_bytes(self.input.array()?))),
            Type::Double => visitor.leaf(Leaf::Double(f64::from_le_bytes(self.input.array()?))),
            Type::Bytes(logical) => text = logical.bytes(self.input.sized()?, visitor),
            Type::String(logical) => text = logical.string(self.string()?, visitor),
            Type::Array(items) => self.blocks(Composite::Array, visitor, |reader, at, visitor| {
                or_skip!(visitor.element(at), visitor => reader.value(items, visitor))
            })?,
            Type::Map(values) => self.blocks(Composite::Object, visitor, |reader, _, visitor| {
                let key = reader.string()?;
                reader.budget.spend(key.len())?;
                or_skip!(visitor.member(key), visitor => reader.value(values, visitor))
            })?,
            Type::Union(branches) => return self.union(branches, visitor),
            Type::Named(index) => match &self.types.named[*index].1 {
                Named::Record(fields) => self.record(None, fields, visitor)?,
                Named::VariableScaleDecimal(fields) => text = self.decimal(fields, visitor)?,
                Named::Enum(symbols) => {
                    let symbol = self.choose::<String>(symbols, "enum symbol")?;
                    visitor.leaf(Leaf::String(symbol));
                    text = symbol.len();
                }
                Named::Fixed(size, logical) => {
                    text = logical.bytes(self.input.take(*size)?, visitor);
                }
            },
        }
        self.budget.spend(text)
    }

    /// Two records may have the same fields, so of several each says which it is.
    fn union(&mut self, branches: &'a [Type], visitor: &mut impl Visitor) -> Result<(), Reason> {
        let (branch, types) = (self.choose(branches, "union branch")?, self.types);
        match types.record(branch) {
            Some((name, fields))
                if branches.iter().filter_map(|it| types.record(it)).count() > 1 =>
            {
                self.budget.spend(name.len())?;
                self.record(Some(name), fields, visitor)
            }
            _ => self.value(branch, visitor),
        }
    }

    fn record(
        &mut self,
        name: Option<&str>,
        fields: &'a [(String, Type)],
        visitor: &mut impl Visitor,
    ) -> Result<(), Reason> {
        self.budget.enter()?;
        visitor.begin(Composite::Object);
        name.into_iter().for_each(|name| visitor.leaf_member("@type", Leaf::String(name)));
        for (name, of) in fields {
            let read = self
                .budget
                .spend(name.len())
                .and_then(|()| or_skip!(visitor.member(name), visitor => self.value(of, visitor)));
            read.inspect_err(|_| self.path.push(name))?;
        }
        visitor.end(Composite::Object);
        self.budget.leave();
        Ok(())
    }

    /// Gives the length of its text.
    fn decimal(
        &mut self,
        fields: &'a [(String, Type)],
        visitor: &mut impl Visitor,
    ) -> Result<usize, Reason> {
        let mut ahead = Input(self.input.0);
        let parts = ahead.long().ok().zip(ahead.sized().ok());
        let number = parts.and_then(|(scale, unscaled)| Decimal::new(unscaled, scale));
        let is_wanted = number.as_ref().is_none_or(|number| visitor.decimal_object(number));
        or_skip!(is_wanted, visitor => self.record(None, fields, visitor))?;
        Ok(number.as_ref().map_or(0, Decimal::max_length))
    }

    /// Calls `item` for each item of an array or map. Counts are not trusted to reserve memory.
    fn blocks<V: Visitor>(
        &mut self,
        composite: Composite,
        visitor: &mut V,
        mut item: impl FnMut(&mut Self, usize, &mut V) -> Result<(), Reason>,
    ) -> Result<(), Reason> {
        self.budget.enter()?;
        visitor.begin(composite);
        let mut indexes = 0..;
        while let count @ (..=-1 | 1..) = self.input.long()? {
            if count < 0 {
                // The block's size in bytes, for readers that skip.
                self.input.size()?;
            }
            for (_, index) in (0..count.unsigned_abs()).zip(&mut indexes) {
                item(self, index, visitor)?;
            }
        }
        visitor.end(composite);
        self.budget.leave();
        Ok(())
    }

    #[inline]
    fn choose<T>(&mut self, choices: &'a [T], what: &str) -> Result<&'a T, Reason> {
        let index = self.input.size()?;
        choices.get(index).ok_or_else(|| format!("there is no {what} {index}").into())
    }

    #[inline]
    fn string(&mut self) -> Result<&'a str, &'static str> {
        str::from_utf8(self.input.sized()?).map_err(|_| "a string is not UTF-8")
    }
}
