//! Misspelt keys. Other programs' keys share a file with kseek's, so an unknown one is ignored unless
//! it is nearly one that changes the route or the answer.

use std::sync::LazyLock;

use super::entry::{BROKERS, Entry, REGISTRY, value_of};
use super::spring;

/// Spring has names of its own for these.
const SPRING_KEYS: [&str; 3] = [BROKERS, "security.protocol", "isolation.level"];
const OTHER_KEYS: [&str; 4] = [REGISTRY, "kseek.socks5", "kseek.map.broker", "kseek.via.bootstrap"];

struct Spelling {
    key: &'static str,
    /// The key, perhaps under one of Spring's prefixes.
    written: String,
    relaxed: String,
}

static SPELLINGS: LazyLock<Vec<Spelling>> = LazyLock::new(|| {
    let mut spellings = Vec::new();
    for key in SPRING_KEYS.into_iter().chain(OTHER_KEYS) {
        let mut prefixes =
            vec!["", "spring.kafka.properties.", "spring.kafka.consumer.properties."];
        if SPRING_KEYS.contains(&key) {
            prefixes.extend([spring::PREFIX, spring::CONSUMER]);
        }
        for prefix in prefixes {
            let written = format!("{prefix}{key}");
            spellings.push(Spelling { key, relaxed: spring::relaxed(&written), written });
        }
    }
    spellings
});

/// Says which key was probably meant, unless `properties` give that key the same value.
pub(super) fn find(entry: &Entry, properties: &[Entry]) -> Option<String> {
    // `ClientBuilder` refuses every `kseek.*` key that it does not know.
    if entry.value.is_empty() || entry.key.starts_with("kseek.") {
        return None;
    }
    let relaxed = spring::relaxed(&entry.key);
    let meant = SPELLINGS.iter().find(|spelling| spelling.is_near(&relaxed))?;
    let is_honoured = entry.key == meant.key
        || value_of(properties, meant.key) == Some(&entry.value)
        || !spring::translate(std::slice::from_ref(entry), properties).is_empty();
    (!is_honoured).then(|| format!("there is no such setting; did you mean {}?", meant.written))
}

impl Spelling {
    fn is_near(&self, relaxed: &str) -> bool {
        // Two edits of `schema.registry.url` give other words, such as `schema.registry.ssl`.
        let max_edits = if self.key == REGISTRY { 1 } else { 2 };
        self.relaxed.len().abs_diff(relaxed.len()) <= max_edits
            && strsim::osa_distance(&self.relaxed, relaxed) <= max_edits
    }
}
