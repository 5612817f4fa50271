//! Names for columns and for the fields of structs.

use foldhash::HashSet;

use crate::decode::{Field, Side};

/// Makes names differ by more than their case, which DuckDB and Spark ignore. The second `id` becomes
/// `id_2`, unless that is one of the other names.
pub(super) fn make_distinct<'a>(names: impl IntoIterator<Item = &'a mut String>) {
    let names = Vec::from_iter(names);
    let mut taken = HashSet::default();
    let repeats =
        Vec::from_iter(names.into_iter().filter(|name| !taken.insert(name.to_lowercase())));
    let mut number = 2;
    let mut previous = String::new();
    for name in repeats {
        if name.to_lowercase() != previous {
            (number, previous) = (2, name.to_lowercase());
        }
        while !taken.insert(format!("{previous}_{number}")) {
            number += 1;
        }
        *name = format!("{name}_{number}");
    }
}

/// The name of a struct's field. Arrow's C interface ends a name at a NUL, and DuckDB takes a field
/// with an empty name for an unnamed one.
pub(super) fn of_member(name: &[u8]) -> String {
    if name.is_empty() {
        "_".into()
    } else {
        String::from_utf8_lossy(name).replace(char::is_control, "_")
    }
}

/// The name of a field's flat column, which has only letters, digits and underscores.
pub(super) fn of_field(field: &Field) -> String {
    let text = match field {
        Field::Time => return "timestamp".into(),
        Field::Within(side, pointer) => {
            let steps = pointer.steps.iter().map(|step| &*step.name);
            Vec::from_iter((*side == Side::Key).then_some("key").into_iter().chain(steps)).join("_")
        }
        _ => field.to_string(),
    };
    let name = text.replace(|c: char| !c.is_alphanumeric(), "_");
    if name.starts_with(|c: char| !c.is_numeric()) { name } else { format!("_{name}") }
}
