//! A search's records as Arrow record batches.
//!
//! The worker that decodes a record also converts it to a *row*: the bytes of each cell, in the
//! column's type and in the order of the columns. The scan merges rows as it does lines of text, so
//! they come in the order of any other output. The caller's thread then only copies each cell to the
//! end of its column.
//!
//! | Module | Purpose |
//! |---|---|
//! | `options` | What the caller can choose |
//! | `column_type`, `names` | Chooses a type for each described field, and names that SQL can use |
//! | `layout` | The columns, and where each gets its values |
//! | `cell`, `row` | Write a value, and a record, as bytes |
//! | `column` | Gathers those bytes into arrays |
//! | `batches` | Runs the two passes |

mod batches;
mod cell;
mod column;
mod column_type;
mod layout;
mod names;
mod options;
mod row;
mod set_apart;

pub use self::batches::RecordBatches;
pub use self::options::ArrowOptions;
