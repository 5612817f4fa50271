//! Made-up values that show a visitor all the types of an Avro schema.

use uuid::Uuid;

use super::logical::LogicalType;
use super::schema::{AvroType, Definition, SchemaTypes};
use crate::decode::visit::{
    Composite, DeclaredTypes, Leaf, MAX_DECLARED_VALUES, MAX_DEPTH, Visitor,
};

struct TypeWalker<'a, V> {
    types: &'a SchemaTypes,
    visitor: &'a mut V,
    /// The indexes of the records that enclose the current value.
    enclosing: Vec<usize>,
    depth: usize,
    values_left: usize,
}

impl DeclaredTypes for SchemaTypes {
    fn visit_types(&self, visitor: &mut impl Visitor) -> Option<()> {
        let (enclosing, values_left) = (Vec::new(), MAX_DECLARED_VALUES);
        TypeWalker { types: self, visitor, enclosing, depth: 0, values_left }.array(&self.root)
    }
}

impl<V: Visitor> TypeWalker<'_, V> {
    fn array(&mut self, items: &AvroType) -> Option<()> {
        self.visitor.begin(Composite::Array);
        self.branches(items, |visitor, index| visitor.element(index))?;
        self.visitor.end(Composite::Array);
        Some(())
    }

    /// Visits each branch of a union, or else the type itself, after a call of `announce`.
    fn branches(
        &mut self,
        avro_type: &AvroType,
        announce: impl Fn(&mut V, usize) -> bool,
    ) -> Option<()> {
        let branches = match avro_type {
            AvroType::Union(branches) => branches,
            other => std::slice::from_ref(other),
        };
        let has_type_name = branches.iter().filter_map(|it| self.types.record(it)).count() > 1;
        self.depth = Some(self.depth + 1).filter(|&depth| depth <= MAX_DEPTH)?;
        for (index, branch) in branches.iter().enumerate() {
            self.values_left = self.values_left.checked_sub(1)?;
            if announce(self.visitor, index) {
                self.value(branch, has_type_name)?;
            }
        }
        self.depth -= 1;
        Some(())
    }

    fn value(&mut self, avro_type: &AvroType, has_type_name: bool) -> Option<()> {
        let visitor = &mut *self.visitor;
        match avro_type {
            AvroType::Boolean => visitor.leaf(Leaf::Boolean(false)),
            AvroType::Int(logical) | AvroType::Long(logical) => logical.integer(0, visitor),
            AvroType::Float => visitor.leaf(Leaf::Float(0.0)),
            AvroType::Double => visitor.leaf(Leaf::Double(0.0)),
            AvroType::Bytes(LogicalType::BigDecimal) => visitor.leaf(Leaf::Decimal(&0)),
            AvroType::Bytes(logical) => _ = logical.bytes(&[0], visitor),
            // Only a value shows which kind of time such a string holds.
            AvroType::String(LogicalType::ConnectTime(_)) | AvroType::Null | AvroType::Union(_) => {
                visitor.leaf(Leaf::Null);
            }
            AvroType::String(logical) => _ = logical.string(&Uuid::nil().to_string(), visitor),
            AvroType::Array(items) => self.array(items)?,
            AvroType::Map(values) => {
                visitor.expect_map();
                visitor.begin(Composite::Object);
                self.branches(values, |visitor, _| visitor.member(""))?;
                self.visitor.end(Composite::Object);
            }
            &AvroType::Named(index) => self.named(index, has_type_name)?,
        }
        Some(())
    }

    fn named(&mut self, index: usize, has_type_name: bool) -> Option<()> {
        /// No logical type needs a longer value to be recognised or refused.
        const ZEROS: [u8; 17] = [0; _];
        match &self.types.named[index].definition {
            _ if self.enclosing.contains(&index) => self.visitor.leaf(Leaf::Null),
            Definition::Enum(_) => self.visitor.leaf(Leaf::String("")),
            &Definition::Fixed(size, logical) => {
                logical.bytes(&ZEROS[..size.min(ZEROS.len())], self.visitor);
            }
            Definition::VariableScaleDecimal(_) => self.visitor.leaf(Leaf::Decimal(&0)),
            Definition::Record(fields) => {
                self.enclosing.push(index);
                self.visitor.begin(Composite::Object);
                if has_type_name {
                    self.visitor.leaf_member("@type", Leaf::String(""));
                }
                for field in fields {
                    self.branches(&field.avro_type, |visitor, _| visitor.member(&field.name))?;
                }
                self.visitor.end(Composite::Object);
                self.enclosing.pop();
            }
        }
        Some(())
    }
}
