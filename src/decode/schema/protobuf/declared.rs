//! Made-up values that show a visitor all the types of a Protobuf message.

use super::plan::{Cardinality, Field, Kind, MessageType, Plan};
use super::scalar::ScalarType;
use super::well_known::WellKnown;
use crate::decode::time::Time;
use crate::decode::visit::{
    Composite, DeclaredTypes, Leaf, MAX_DECLARED_VALUES, MAX_DEPTH, Visitor,
};

pub(super) struct DeclaredMessage<'a>(pub(super) &'a Plan, pub(super) &'a MessageType);

struct TypeWalker<'a, V> {
    plan: &'a Plan,
    visitor: &'a mut V,
    /// The full names of the messages that enclose the current value.
    enclosing: Vec<&'a str>,
    values_left: usize,
}

impl DeclaredTypes for DeclaredMessage<'_> {
    fn visit_types(&self, visitor: &mut impl Visitor) -> Option<()> {
        visitor.begin(Composite::Array);
        visitor.element(0);
        let (enclosing, values_left) = (Vec::new(), MAX_DECLARED_VALUES);
        TypeWalker { plan: self.0, visitor, enclosing, values_left }.message(self.1)?;
        visitor.end(Composite::Array);
        Some(())
    }
}

impl<'a, V: Visitor> TypeWalker<'a, V> {
    fn message(&mut self, type_: &'a MessageType) -> Option<()> {
        let is_recursive =
            self.enclosing.contains(&&*type_.full_name) || self.enclosing.len() == MAX_DEPTH;
        match type_.well_known {
            Some(WellKnown::Timestamp) => {
                let time = Time::from_seconds(0, 0)?;
                self.visitor.leaf(Leaf::Time(&time, &time));
            }
            // A wrapper's value reaches a visitor as JSON text.
            Some(WellKnown::Wrapper) => match type_.fields.first().map(|field| leaf(field.kind))? {
                Leaf::Float(_) => self.visitor.leaf(Leaf::Double(0.0)),
                Leaf::Bytes(_) => self.visitor.leaf(Leaf::String("")),
                other => self.visitor.leaf(other),
            },
            None if type_.decimal_form().is_some() => self.visitor.leaf(Leaf::Decimal(&0)),
            None if !is_recursive => {
                self.enclosing.push(&type_.full_name);
                self.visitor.begin(Composite::Object);
                for field in type_.fields.iter().filter(|field| !field.is_extension) {
                    self.values_left = self.values_left.checked_sub(1)?;
                    self.visitor.member(&field.name);
                    self.field(field)?;
                }
                self.visitor.end(Composite::Object);
                self.enclosing.pop();
            }
            _ => self.visitor.leaf(Leaf::Null),
        }
        Some(())
    }

    fn field(&mut self, field: &Field) -> Option<()> {
        match (field.cardinality, field.kind) {
            (Cardinality::List, kind) => {
                self.visitor.begin(Composite::Array);
                self.visitor.element(0);
                self.value(kind)?;
                self.visitor.end(Composite::Array);
            }
            (Cardinality::Map, Kind::Message(entry)) => {
                let entry = &self.plan.messages[entry];
                self.visitor.expect_map();
                self.visitor.begin(Composite::Object);
                self.visitor.member("");
                self.value(entry.fields[entry.index_of(2)?].kind)?;
                self.visitor.end(Composite::Object);
            }
            (_, kind) => self.value(kind)?,
        }
        Some(())
    }

    fn value(&mut self, kind: Kind) -> Option<()> {
        match kind {
            Kind::Message(index) | Kind::Group(index) => {
                self.message(&self.plan.messages[index])?
            }
            Kind::Scalar(_) => self.visitor.leaf(leaf(kind)),
        }
        Some(())
    }
}

fn leaf(kind: Kind) -> Leaf<'static> {
    let Kind::Scalar(scalar) = kind else { return Leaf::Null };
    match scalar {
        ScalarType::Bool => Leaf::Boolean(false),
        ScalarType::Float => Leaf::Float(0.0),
        ScalarType::Double => Leaf::Double(0.0),
        ScalarType::String | ScalarType::Enum(_) => Leaf::String(""),
        ScalarType::Bytes => Leaf::Bytes(&[]),
        _ => Leaf::Integer(0),
    }
}
