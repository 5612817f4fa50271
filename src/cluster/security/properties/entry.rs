//! One property, and the keys that are treated specially.

pub(super) const BROKERS: &str = "bootstrap.servers";
pub(super) const REGISTRY: &str = "schema.registry.url";
pub(super) const PROVIDERS: &str = "config.providers";

#[derive(Clone)]
pub(super) struct Entry {
    pub(super) key: String,
    /// As it was written, if there is a fault.
    pub(super) value: String,
    pub(super) fault: Option<Fault>,
    pub(super) is_from_file: bool,
    pub(super) is_beside_spring: bool,
}

/// Why a property cannot be used.
#[derive(Clone)]
pub(super) enum Fault {
    /// A provider that is declared later may yet fill it in.
    Placeholder(String),
    Lasting(String),
    /// It hides another property, so it is an error whichever properties are needed.
    Malformed(String),
}

impl Entry {
    pub(super) fn new(key: &str, value: &str) -> Self {
        let key = canonical(key.trim()).to_owned();
        Self {
            key,
            value: value.trim().to_owned(),
            fault: None,
            is_from_file: false,
            is_beside_spring: false,
        }
    }

    pub(super) fn with_fault(self, why: String) -> Self {
        Self { fault: Some(Fault::Lasting(why)), ..self }
    }
}

pub(super) fn value_of<'a>(entries: &'a [Entry], key: &str) -> Option<&'a str> {
    entries.iter().find(|entry| entry.key == canonical(key)).map(|entry| entry.value.as_str())
}

fn canonical(key: &str) -> &str {
    match key {
        "metadata.broker.list" => BROKERS,
        "sasl.mechanisms" => "sasl.mechanism",
        key => key,
    }
}
