//! A search's records as Arrow record batches.
//!
//! The scan's workers copy each record, and the scan merges the copies as it does lines of text, so
//! they come in the order of any other output. The caller's thread cuts them into inputs of a few
//! megabytes, and other threads decode each input straight into the arrays of a batch.
//!
//! | Module | Purpose |
//! |---|---|
//! | `options` | What the caller can choose |
//! | `column_type`, `names` | Chooses a type for each described field, and names that SQL can use |
//! | `layout` | The columns, and where each gets its values |
//! | `refusal` | Why a record cannot become a row |
//! | `array` | Builds Arrow's arrays |
//! | `plan`, `column` | Find the array for each part of a value, and convert it to that array's type |
//! | `row` | Appends a record to all the columns |
//! | `copies`, `prefetch`, `converters` | Bring the records to threads, and their batches back in order |
//! | `batches` | Runs the two passes |

mod array;
mod batches;
mod column;
mod column_type;
mod converters;
mod copies;
mod layout;
mod names;
mod options;
mod plan;
mod prefetch;
mod refusal;
mod row;
mod set_apart;

pub use self::batches::RecordBatches;
pub use self::options::ArrowOptions;
