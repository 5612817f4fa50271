//! Detects misspelt keys.
//!
//! Other programs' keys share a file with kseek's, so an unknown key is normally ignored. It is an
//! error only if it is within an edit or two of a *guarded* key: one that decides where or how
//! kseek connects, or which records it returns.

use std::sync::LazyLock;

use super::property::{BROKERS, Property, REGISTRY, value_of};
use super::spring;

/// The guarded keys that Spring also accepts directly under `spring.kafka.`.
const SPRING_KEYS: [&str; 3] = [BROKERS, "security.protocol", "isolation.level"];
/// The guarded keys that Spring accepts only under its `properties.` prefixes.
const OTHER_KEYS: [&str; 4] = [REGISTRY, "kseek.socks5", "kseek.map.broker", "kseek.via.bootstrap"];

/// One correct way to write a guarded key.
struct GuardedKey {
    key: &'static str,
    /// The key, with one of Spring's prefixes or with none.
    written: String,
    /// `written` in lower case and without separators.
    relaxed: String,
}

static GUARDED_KEYS: LazyLock<Vec<GuardedKey>> = LazyLock::new(|| {
    let mut guarded_keys = Vec::new();
    for key in SPRING_KEYS.into_iter().chain(OTHER_KEYS) {
        let mut prefixes =
            vec!["", "spring.kafka.properties.", "spring.kafka.consumer.properties."];
        if SPRING_KEYS.contains(&key) {
            prefixes.extend([spring::PREFIX, spring::CONSUMER]);
        }
        for prefix in prefixes {
            let written = format!("{prefix}{key}");
            guarded_keys.push(GuardedKey { key, relaxed: spring::relaxed(&written), written });
        }
    }
    guarded_keys
});

/// Returns an error message that suggests the right key, if the property's key looks like a
/// misspelling. Returns `None` if `properties` give the right key the same value anyway.
pub(super) fn find(property: &Property, properties: &[Property]) -> Option<String> {
    // `ClientBuilder` refuses every `kseek.*` key that it does not know.
    if property.value.is_empty() || property.key.starts_with("kseek.") {
        return None;
    }
    let relaxed = spring::relaxed(&property.key);
    let meant = GUARDED_KEYS.iter().find(|guarded| guarded.is_near(&relaxed))?;
    // The key is no mistake if it is exact, if the right key has the same value, or if it is a
    // spelling that Spring accepts.
    let is_honoured = property.key == meant.key
        || value_of(properties, meant.key) == Some(&property.value)
        || !spring::translate(std::slice::from_ref(property), properties).is_empty();
    (!is_honoured).then(|| format!("there is no such setting; did you mean {}?", meant.written))
}

impl GuardedKey {
    /// Whether a key, in lower case and without separators, is within the allowed edits of this
    /// one.
    fn is_near(&self, relaxed: &str) -> bool {
        // Two edits of `schema.registry.url` give other words, such as `schema.registry.ssl`.
        let max_edits = if self.key == REGISTRY { 1 } else { 2 };
        self.relaxed.len().abs_diff(relaxed.len()) <= max_edits
            && strsim::osa_distance(&self.relaxed, relaxed) <= max_edits
    }
}
