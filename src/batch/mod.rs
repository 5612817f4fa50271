//! Kafka's record formats, decoded in place with no broker.
//!
//! [`batches`] splits the bytes of a segment file or a fetch reply into [`Batch`]es, whose headers
//! cost nothing to read. A [`BatchDecoder`] gives a batch's [`Records`], which borrow from the
//! input or, if it is compressed, from the decoder. Formats v0, v1 and v2 are read, in any mix.
//!
//! No input makes this module panic, and a decoder allocates nothing once its buffer has grown
//! to the size of the batches.
//!
//! ```
//! use kseek::batch::{BatchDecoder, batches};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let segment = std::fs::read("testdata/demo/orders-0/00000000000000000000.log")?;
//! let mut decoder = BatchDecoder::new();
//! for batch in batches(&segment) {
//!     let batch = batch?;
//!     batch.check_crc()?;
//!     if batch.is_control() {
//!         continue;
//!     }
//!     for record in decoder.records(batch)? {
//!         let record = record?;
//!         println!("{} {:?}", record.offset(), record.key());
//!     }
//! }
//! # Ok(())
//! # }
//! ```

mod codec;
mod compression_type;
mod control;
mod decoder;
mod error;
mod framing;
mod header;
mod legacy;
mod v2;
mod writer;

pub use compression_type::Codec;
pub use control::{Control, ControlKind};
pub use decoder::{BatchDecoder, Records};
pub use error::DecodeError;
pub(crate) use framing::BatchPrefix;
pub use framing::{Batches, batches};
pub use header::Batch;
pub(crate) use header::HEADER_BYTES;
pub(crate) use writer::{BatchWriter, copy_batch_filtered, copy_batch_with_records, marker};
