//! Works out which of a column's [arrays](ColumnType::arrays) each part of a value goes to.
//!
//! A plan does not depend on the value's scalars. So it serves for all values of one shape, and their
//! members are not looked up by name again.

use super::array::{CELL_BYTES, NULL_BYTES};
use super::column_type::{ColumnType, StructType};
use super::refusal::{Refusal, RowResult};
use crate::decode::tape::{Kind, Value};
use crate::search::escape;

#[derive(Default)]
pub(super) struct Plan {
    pub(super) steps: Vec<Step>,
    /// The most memory that the steps' nulls take.
    pub(super) null_bytes: usize,
    /// For each field of the structs that are being planned, the index of its value on the tape.
    /// That is 0 if it has none, since the first value is no member.
    members: Vec<usize>,
}

/// Appends one cell to an array.
#[derive(Clone, Copy)]
pub(super) struct Step {
    pub(super) array: u32,
    pub(super) cell: Cell,
}

#[derive(Clone, Copy)]
pub(super) enum Cell {
    /// The value at this index of the tape, as a whole. It may prove not to fit.
    Value(u32),
    /// The name of the member at this index.
    Name(u32),
    Null,
    Struct,
    /// A list or a map of this length.
    Items(u32),
}

struct Planner<'a> {
    plan: &'a mut Plan,
    column_type: &'a ColumnType,
    max_null_bytes: usize,
}

impl Plan {
    /// Replaces the plan by that for a value, or for one that is missing.
    pub(super) fn make(
        &mut self,
        value: Option<Value<'_>>,
        column_type: &ColumnType,
        max_null_bytes: usize,
    ) -> RowResult {
        self.steps.clear();
        self.members.clear();
        self.null_bytes = 0;
        let mut planner = Planner { plan: self, column_type, max_null_bytes };
        match value {
            Some(value) => planner.value(value, column_type, 0),
            None => {
                planner.null(column_type, 0);
                Ok(())
            }
        }
    }

    /// The memory that the steps' cells take, without the bytes of strings.
    #[inline]
    pub(super) fn cell_bytes(&self) -> usize {
        CELL_BYTES * self.steps.len() + self.null_bytes
    }
}

impl Planner<'_> {
    #[inline(always)]
    fn step(&mut self, array: usize, cell: Cell) {
        self.plan.steps.push(Step { array: array as u32, cell });
    }

    #[inline(always)]
    fn null(&mut self, column_type: &ColumnType, array: usize) {
        self.plan.null_bytes += NULL_BYTES * column_type.arrays();
        self.step(array, Cell::Null);
    }

    #[inline(always)]
    fn value(&mut self, value: Value<'_>, column_type: &ColumnType, array: usize) -> RowResult {
        if let ColumnType::Struct(_) | ColumnType::List(_) | ColumnType::Map(_) = column_type {
            return self.composite(value, column_type, array);
        }
        self.step(array, Cell::Value(value.index() as u32));
        Ok(())
    }

    fn composite(&mut self, value: Value<'_>, column_type: &ColumnType, array: usize) -> RowResult {
        match (column_type, value.kind()) {
            (ColumnType::Struct(struct_type), Kind::Object) => {
                self.members(value, struct_type, array)?;
            }
            (ColumnType::List(items), Kind::Array) => {
                self.step(array, Cell::Items(value.items().count() as u32));
                value.items().try_for_each(|element| self.value(element, items, array + 1))?;
            }
            (ColumnType::Map(values), Kind::Object | Kind::Map) => {
                if value.has_repeated_names() {
                    return Err(self.misfit(array, REPEATED_NAMES));
                }
                self.step(array, Cell::Items(value.items().count() as u32));
                for member in value.items() {
                    self.step(array + 1, Cell::Name(member.index() as u32));
                    self.value(member, values, array + 2)?;
                }
            }
            // This is a null, or else it does not fit.
            _ => {
                self.plan.null_bytes += NULL_BYTES * column_type.arrays();
                self.step(array, Cell::Value(value.index() as u32));
            }
        }
        // A long list of nearly empty objects can stand for far more nulls than it has bytes.
        if self.plan.null_bytes > self.max_null_bytes {
            Err(Refusal::TooLarge.into())
        } else {
            Ok(())
        }
    }

    #[inline(always)]
    fn members(&mut self, object: Value<'_>, struct_type: &StructType, array: usize) -> RowResult {
        let StructType { fields, members, .. } = struct_type;
        let first = self.plan.members.len();
        self.plan.members.resize(first + fields.len(), 0);
        // Most objects have their members in the order of the description.
        let mut position = 0;
        for member in object.items() {
            if members.get_index(position).is_none_or(|(known, _)| !member.has_name(known)) {
                let name = member.name();
                position = members.get_index_of(&*name).ok_or_else(|| {
                    self.misfit(array, &format!("has the new field {}", escape::quoted(&name)))
                })?;
            }
            if let Some(field) = members[position] {
                if self.plan.members[first + field] != 0 {
                    return Err(self.misfit(array, REPEATED_NAMES));
                }
                self.plan.members[first + field] = member.index();
            }
            position += 1;
        }
        self.step(array, Cell::Struct);
        for (index, (number, field)) in struct_type.numbered_fields().enumerate() {
            match self.plan.members[first + index] {
                0 => self.null(&field.column_type, array + number),
                member => self.value(object.at(member), &field.column_type, array + number)?,
            }
        }
        self.plan.members.truncate(first);
        Ok(())
    }

    #[cold]
    fn misfit(&self, array: usize, problem: &str) -> Box<Refusal> {
        Refusal::misfit(self.column_type.path_to(array), problem)
    }
}

const REPEATED_NAMES: &str = "has two members of one name";
