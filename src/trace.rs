//! Events for `tracing`, which cost nothing without that feature.
//!
//! They name brokers, topics, offsets and sizes, and never a record's contents or a secret.

/// As `tracing::event!`, with the level by its bare name.
macro_rules! event {
    ($level:ident, $($rest:tt)*) => {
        #[cfg(feature = "tracing")]
        tracing::event!(tracing::Level::$level, $($rest)*);
    };
}

pub(crate) use event;
