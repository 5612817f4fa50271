//! Entry points to private code, for the targets in `fuzz/`. This is no part of the API.

#[cfg(feature = "cluster")]
pub use crate::cluster::reply;
#[cfg(feature = "index")]
pub use crate::index::fuzz as index;

/// Runs the engine on a log, a query and a broker's behaviour that are all drawn from `bytes`, and
/// panics unless it agrees with the oracle.
pub fn engine(bytes: &[u8]) {
    crate::engine::model::check(bytes, 0);
}
