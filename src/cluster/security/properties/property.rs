//! One client property, with its origin and the reason, if any, why it cannot be used.

pub(super) const BROKERS: &str = "bootstrap.servers";
pub(super) const REGISTRY: &str = "schema.registry.url";
pub(super) const PROVIDERS: &str = "config.providers";

/// A key and its value.
#[derive(Clone)]
pub(super) struct Property {
    pub(super) key: String,
    /// The value. If a placeholder in it could not be filled in, this is the text as it was
    /// written.
    pub(super) value: String,
    /// Why the property cannot be used, or `None` if it can.
    pub(super) error: Option<PropertyError>,
    /// Whether the property was read from a file, and not set afterwards.
    pub(super) is_from_file: bool,
    /// Whether the property is a line of a Spring Boot file, as opposed to a Kafka property that
    /// was translated from such a line. Such a key may be the application's own, and not meant for
    /// Kafka.
    pub(super) is_in_spring_file: bool,
}

/// Why a property cannot be used. `Malformed` is always an error. The others are errors only when
/// the property is needed.
#[derive(Clone)]
pub(super) enum PropertyError {
    /// A placeholder cannot be filled in. A config provider that is declared later may still fill
    /// it in.
    Placeholder(String),
    /// No later property can make the value usable.
    Permanent(String),
    /// The key is misspelt, or the value has swallowed the next setting. Another property may have
    /// been lost, so this is an error whichever properties are needed.
    Malformed(String),
}

impl Property {
    /// Trims the key and the value, and replaces a librdkafka alias by the standard key.
    pub(super) fn new(key: &str, value: &str) -> Self {
        let key = canonical(key.trim()).to_owned();
        Self {
            key,
            value: value.trim().to_owned(),
            error: None,
            is_from_file: false,
            is_in_spring_file: false,
        }
    }

    /// Marks the property as permanently unusable, for this reason.
    pub(super) fn with_error(self, why: String) -> Self {
        Self { error: Some(PropertyError::Permanent(why)), ..self }
    }
}

/// Returns the value of `key`, which may be an alias.
pub(super) fn value_of<'a>(entries: &'a [Property], key: &str) -> Option<&'a str> {
    entries
        .iter()
        .find(|property| property.key == canonical(key))
        .map(|property| property.value.as_str())
}

fn canonical(key: &str) -> &str {
    match key {
        "metadata.broker.list" => BROKERS,
        "sasl.mechanisms" => "sasl.mechanism",
        key => key,
    }
}
