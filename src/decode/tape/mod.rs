//! A decoded key or value as a *tape*: its JSON text, and a flat list of its values with their types.
//!
//! A description counts what is on the tape, and Arrow's cells are copied from it, so the two cannot
//! disagree. A tape is complete before it is read, so a record that fails to decode half way leaves
//! no trace in either.
//!
//! | Module | Purpose |
//! |---|---|
//! | `read` | Finds out what a key or value holds, and fills the tape |
//! | `tokenizer`, `writer` | Fill it from JSON text, and from the events of any other encoding |
//! | `template` | Fills it more quickly from JSON that is shaped like an earlier record's |
//! | `schema` | Fills it with the types that a schema declares |
//! | `kind` | The types of values, and which numbers a double holds |
//! | `value` | Reads it |

mod kind;
mod read;
mod schema;
mod template;
mod token;
mod tokenizer;
mod value;
mod writer;

pub(crate) use self::kind::{Kind, MAX_DECIMAL_DIGITS};
pub(crate) use self::read::{Finding, Held, Reading, Tape};
pub(crate) use self::template::ShapeId;
pub(crate) use self::token::MAX_DEPTH;
pub(crate) use self::value::{OwnedValue, Value};
