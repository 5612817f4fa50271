//! Records, borrowed and owned.

mod builder;
mod bytes;
mod headers;
mod owned;
mod packed;
mod page;
mod producer;
mod view;

pub use builder::RecordBuilder;
pub(crate) use bytes::{ByteLiteral, same_key};
pub use headers::{Header, Headers};
pub use owned::Record;
pub(crate) use owned::RecordPacker;
pub(crate) use packed::take_array;
pub use page::Page;
pub(crate) use producer::ProducerInfo;
pub use producer::TransactionState;
pub(crate) use view::NO_TIMESTAMP;
pub use view::{RecordView, TimestampType};
