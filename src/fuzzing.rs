//! Entry points to private code, for the targets in `fuzz/`. This is no part of the API.

#[cfg(feature = "cluster")]
pub use crate::cluster::reply;
#[cfg(feature = "words")]
pub use crate::decode::words::properties::fuzz as words;
#[cfg(feature = "index")]
pub use crate::index::fuzz as index;
pub use crate::logdir::manifest::fuzz as manifest;

/// Generates a log, a query and a broker's behaviour from `bytes`, and runs the engine on them.
/// Panics unless the answer equals that of a simple reference implementation.
pub fn engine(bytes: &[u8]) {
    crate::engine::model::check(bytes, 0);
}
