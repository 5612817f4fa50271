//! What is in a topic: its formats, its fields with their types, and its headers.
//!
//! A description depends only on the set of records, and never on the order in which threads met
//! them. So every part of it is a sum, a maximum, or the first of something by its place in the log.
//!
//! | Module | Purpose |
//! |---|---|
//! | `description` | The public type, and what it adds for one record |
//! | `field`, `tally` | The tree of fields, and the counts and examples in it |
//! | `pass` | Reads the records |
//! | `json`, `text` | Its saved form, and its form for people |

mod description;
mod field;
mod json;
mod pass;
mod shape_counts;
mod tally;
mod text;

pub use self::description::Description;
#[cfg(feature = "arrow")]
pub(super) use self::{description::SideDescription, field::FieldTypes, pass::describe};
