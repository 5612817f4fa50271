//! Avro's binary encoding, read straight into JSON by the writer's schema.
//!
//! Registries hold schemas that Avro libraries refuse, most often for a default of the wrong type.
//! Reading by the writer's schema needs no defaults, so this takes only what shapes the bytes.

mod logical;
mod schema;

use serde_json::{Map, Value};

pub(super) use self::schema::Schema;
use self::schema::{Named, Type};
use super::budget::Budget;
use super::frame::Frame;
use super::wire::{self, Input};
use crate::decode::Decimals;

/// A reason shows no more of the path than this, since a recursive schema's can be very long.
const MAX_PATH_SHOWN: usize = 8;

impl Schema {
    pub(super) fn decode_framed(
        &self,
        frame: &Frame<'_>,
        decimals: Decimals,
    ) -> Result<Value, String> {
        match &self.root {
            // Confluent's serializers write these with no length in front.
            Type::Bytes(logical) => Ok(logical.bytes(frame.body, decimals)),
            _ => self.decode(frame.body, decimals),
        }
    }

    pub(super) fn decode(&self, bytes: &[u8], decimals: Decimals) -> Result<Value, String> {
        let mut reader = Reader {
            named: &self.named,
            input: Input(bytes),
            budget: Budget::default(),
            decimals,
            path: Vec::new(),
        };
        let value = reader.value(&self.root).map_err(|reason| match &reader.path[..] {
            [] => reason,
            path => format!("{reason}, in {}", path[..path.len().min(MAX_PATH_SHOWN)].join(".")),
        })?;
        match reader.input.0.len() {
            0 => Ok(value),
            left => Err(format!(
                "the schema covers only {} of {} bytes",
                bytes.len() - left,
                bytes.len()
            )),
        }
    }
}

struct Reader<'a> {
    named: &'a [Named],
    input: Input<'a>,
    budget: Budget,
    decimals: Decimals,
    /// The fields being read, outermost first. An error leaves it pointing at the fault.
    path: Vec<&'a str>,
}

impl<'a> Reader<'a> {
    fn value(&mut self, of: &'a Type) -> Result<Value, String> {
        let value = match of {
            Type::Null => Value::Null,
            Type::Boolean => match self.input.array()? {
                [byte @ (0 | 1)] => (byte == 1).into(),
                [byte] => return Err(format!("{byte} is not a boolean")),
            },
            Type::Int(logical) => {
                let int = i32::try_from(self.input.long()?);
                logical.integer(int.map_err(|_| "an int has more than 32 bits")?.into())
            }
            Type::Long(logical) => logical.integer(self.input.long()?),
            Type::Float => wire::float_to_json(f32::from_le_bytes(self.input.array()?)),
            Type::Double => wire::double_to_json(f64::from_le_bytes(self.input.array()?)),
            Type::Bytes(logical) => logical.bytes(self.input.sized()?, self.decimals),
            Type::String => self.string()?.into(),
            Type::Array(items) => self.array(items)?,
            Type::Map(values) => self.map(values)?,
            Type::Union(branches) => {
                let branch = self.choose(branches, "union branch")?;
                return self.value(branch);
            }
            Type::Named(index) => match &self.named[*index] {
                Named::Record(fields) => self.record(fields)?,
                Named::Enum(symbols) => self.choose(symbols, "enum symbol")?.as_str().into(),
                Named::Fixed(size, logical) => {
                    logical.bytes(self.input.take(*size)?, self.decimals)
                }
            },
        };
        self.budget.keep(value)
    }

    fn record(&mut self, fields: &'a [(String, Type)]) -> Result<Value, String> {
        let mut object = Map::with_capacity(fields.len());
        self.budget.enter()?;
        for (name, of) in fields {
            self.path.push(name);
            self.budget.spend(name.len())?;
            object.insert(name.clone(), self.value(of)?);
            self.path.pop();
        }
        self.budget.leave();
        Ok(object.into())
    }

    fn array(&mut self, items: &'a Type) -> Result<Value, String> {
        let mut array = Vec::new();
        self.blocks(|reader| reader.value(items).map(|item| array.push(item)))?;
        Ok(array.into())
    }

    fn map(&mut self, values: &'a Type) -> Result<Value, String> {
        let mut object = Map::new();
        self.blocks(|reader| {
            let key = reader.string()?;
            reader.budget.spend(key.len())?;
            object.insert(key.to_owned(), reader.value(values)?);
            Ok(())
        })?;
        Ok(object.into())
    }

    /// Calls `item` for each item of an array or map. Counts are not trusted to reserve memory.
    fn blocks(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Result<(), String>,
    ) -> Result<(), String> {
        self.budget.enter()?;
        loop {
            let count = self.input.long()?;
            if count == 0 {
                break;
            }
            if count < 0 {
                // The block's size in bytes, for readers that skip.
                self.input.size()?;
            }
            for _ in 0..count.unsigned_abs() {
                item(self)?;
            }
        }
        self.budget.leave();
        Ok(())
    }

    fn choose<T>(&mut self, choices: &'a [T], what: &str) -> Result<&'a T, String> {
        let index = self.input.size()?;
        choices.get(index).ok_or_else(|| format!("there is no {what} {index}"))
    }

    fn string(&mut self) -> Result<&'a str, &'static str> {
        str::from_utf8(self.input.sized()?).map_err(|_| "a string is not UTF-8")
    }
}
