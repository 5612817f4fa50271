//! Kafka client properties, and loading them from a file.
//!
//! A file is often shared with an application, and holds properties that kseek never reads. So a
//! property that cannot be used, such as one with an unknown placeholder, is kept together with the
//! reason. Code that needs a property first calls `Properties::check` for it.

mod merged_lines;
mod misspelling;
mod placeholders;
mod property;
mod spring;
mod text;

use std::collections::HashSet;
use std::fmt;
use std::path::Path;

use self::property::{BROKERS, PROVIDERS, Property, PropertyError, REGISTRY, value_of};
use super::{config_error, read_file};
use crate::error::Result;

/// Kafka client properties, as the Java client, librdkafka (kcat) or Spring Boot spells them.
///
/// Pass them to [`ClientBuilder::properties`](crate::ClientBuilder::properties). Where two properties
/// give the same setting, such as `sasl.password` and the password in `sasl.jaas.config`, the one that
/// was set last wins. `Debug` shows nothing of the contents.
///
/// The placeholders `${env:NAME}`, `${file:PATH:KEY}` and `${directory:PATH:FILE}` are filled in
/// when a property is set. A placeholder that cannot be filled in is an error only when the
/// property is needed. Properties can read files and run commands, so accept them only from someone
/// whom you trust to do both.
///
/// ```
/// let mut properties = kseek::Properties::new();
/// properties.set("metadata.broker.list", "kafka-1:9093");
/// assert_eq!(properties.get("bootstrap.servers"), Some("kafka-1:9093"));
/// ```
#[derive(Clone, Default)]
pub struct Properties {
    /// The properties in the order in which they were set, with each key once.
    entries: Vec<Property>,
    /// The comma-separated URLs of the only schema registries that may be sent the file's
    /// credentials. `None` allows any registry, and an empty string allows none.
    allowed_registries: Option<String>,
}

impl Properties {
    /// Returns an empty set of properties.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads a Java properties file, a kcat configuration file, or the `spring.kafka.*` keys of a
    /// Spring Boot properties file.
    ///
    /// The text is UTF-8 unless a byte order mark says otherwise, and may have `\uXXXX` escapes. If
    /// the file names a Schema Registry, the file's credentials are sent to no other registry,
    /// whatever URL is set later.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, or is not such text. Also if one setting runs into the next, or
    /// a key such as `security.protocol` is misspelt.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::parse(&read_file(path)?)
            .map_err(|cause| config_error(format!("{}: {cause}", path.display())))
    }

    /// Sets one property, replacing any earlier value. Spaces around the key and the value are
    /// dropped, as the Java client and librdkafka drop them.
    pub fn set(&mut self, key: impl AsRef<str>, value: impl AsRef<str>) -> &mut Self {
        let property = Property::new(key.as_ref(), value.as_ref());
        for translated in spring::translate(std::slice::from_ref(&property), &self.entries) {
            self.push(translated);
        }
        self.push(property);
        self
    }

    /// The value of a property.
    pub fn get(&self, key: &str) -> Option<&str> {
        value_of(&self.entries, key)
    }

    /// The names of the properties, oldest first.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.iter().map(|(key, _)| key)
    }

    /// Withholds the file's Schema Registry credentials from every URL that the file does not name,
    /// even if the file names no registry. Use this if the registry's URL comes from elsewhere, and
    /// the file may not be meant for that registry.
    pub fn confine_registry_login(&mut self) -> &mut Self {
        self.allowed_registries.get_or_insert_default();
        self
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.entries.iter().map(|property| (property.key.as_str(), property.value.as_str()))
    }

    /// Returns the keys that are written in a Spring Boot file, as opposed to those translated from
    /// its `spring.kafka.*` keys. They may be the application's own, whatever their prefixes.
    pub(crate) fn application_keys(&self) -> impl Iterator<Item = &str> {
        let entries = self.entries.iter().filter(|property| property.is_in_spring_file);
        entries.map(|property| property.key.as_str())
    }

    /// Fails if a property whose key has one of these prefixes cannot be used, or if any is malformed.
    pub(crate) fn check(&self, prefixes: &[&str]) -> Result<()> {
        match self.first_error(prefixes) {
            Some(message) => Err(config_error(message)),
            None => Ok(()),
        }
    }

    /// Returns the URLs of the registries that may be sent the file's credentials, or `None` if any
    /// may.
    pub(crate) fn allowed_registries(&self) -> Option<&str> {
        self.allowed_registries.as_deref()
    }

    /// Removes each property that came from the file and whose key `is_chosen` accepts.
    pub(crate) fn remove_from_file(&mut self, is_chosen: impl Fn(&str) -> bool) {
        self.entries.retain(|property| !(property.is_from_file && is_chosen(&property.key)));
    }

    /// Returns the message for the first property that makes [`check`](Self::check) fail.
    fn first_error(&self, prefixes: &[&str]) -> Option<String> {
        self.entries.iter().find_map(|Property { key, error, .. }| {
            let is_needed = prefixes.iter().any(|prefix| key.starts_with(prefix));
            match error.as_ref()? {
                PropertyError::Placeholder(_) | PropertyError::Permanent(_) if !is_needed => None,
                PropertyError::Placeholder(why)
                | PropertyError::Permanent(why)
                | PropertyError::Malformed(why) => Some(format!("{key}: {why}")),
            }
        })
    }

    /// Parses a file's contents, and fails if a property is malformed.
    fn parse(bytes: &[u8]) -> Result<Self, String> {
        let text = text::decode_properties(bytes)?;
        let mut written = text::parse(&text)?;
        spring::refuse_profiles(&text, &written)?;
        let is_spring_file =
            written.iter().any(|property| property.key.starts_with(spring::PREFIX));
        for property in &mut written {
            property.is_in_spring_file = is_spring_file;
        }

        let mut properties = Self::resolve(written);
        for property in &properties.entries {
            // A key that a Spring placeholder refers to may have any name, so it is not a
            // misspelling.
            if let Some(why) = misspelling::find(property, &properties.entries)
                && !(is_spring_file && text.contains(&format!("${{{}", property.key)))
            {
                return Err(format!("{}: {why}", property.key));
            }
        }
        if properties.get(BROKERS).is_none() {
            let unread = properties.entries.iter().find_map(unsupported_brokers_key);
            properties.entries.extend(unread);
        }
        for property in &mut properties.entries {
            property.is_from_file = true;
            merged_lines::hide_if_merged(property);
        }
        // With no prefixes, only a malformed property is an error.
        if let Some(error) = properties.first_error(&[]) {
            return Err(error);
        }
        let registry = properties.get(REGISTRY).filter(|urls| !urls.is_empty());
        properties.allowed_registries = registry.map(String::from);
        Ok(properties)
    }

    /// Makes the properties from a file's lines: translates Spring's keys, keeps the last value of
    /// each key, and fills in placeholders.
    fn resolve(written: Vec<Property>) -> Self {
        // Providers are collected first, since a placeholder may come before its provider's
        // declaration.
        let mut providers = Self::new();
        for property in written.iter().filter(|property| property.key.starts_with(PROVIDERS)) {
            providers.push(property.clone());
        }
        // Going backwards keeps only the last value of each key.
        let mut properties = Self::new();
        let mut seen = HashSet::new();
        for mut property in
            spring::translate(&written, &providers.entries).into_iter().chain(written).rev()
        {
            if seen.insert(property.key.clone()) {
                providers.fill_in(&mut property);
                properties.entries.push(property);
            }
        }
        properties.entries.reverse();
        properties
    }

    /// Checks a property and adds it. If it declares a config provider, earlier placeholders that
    /// could not be filled in are tried again.
    fn push(&mut self, mut property: Property) {
        self.fill_in(&mut property);
        merged_lines::hide_if_merged(&mut property);
        if let Some(why) = misspelling::find(&property, &self.entries) {
            property.error = Some(PropertyError::Malformed(why));
        }
        let declares_provider = property.key.starts_with(PROVIDERS);
        self.entries.retain(|known| known.key != property.key);
        self.entries.push(property);
        if declares_provider {
            let mut entries = self.entries.clone();
            for property in &mut entries {
                if let Some(PropertyError::Placeholder(_)) = property.error {
                    self.fill_in(property);
                    merged_lines::hide_if_merged(property);
                }
            }
            self.entries = entries;
        }
    }

    /// Fills in the placeholders in a property's value, or records why that is not possible.
    fn fill_in(&self, property: &mut Property) {
        if let Some(PropertyError::Permanent(_)) = property.error {
            return;
        }
        let filled = placeholders::fill_in(&property.value, &self.entries);
        let outcome = filled.and_then(|filled| placeholders::set_filled_value(property, &filled));
        property.error = outcome.err().map(PropertyError::Placeholder);
    }
}

impl fmt::Debug for Properties {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A broken line can turn a secret into a key, so neither keys nor values are shown.
        f.debug_struct("Properties").field("len", &self.entries.len()).finish_non_exhaustive()
    }
}

/// If a key such as `KAFKA_BOOTSTRAP_SERVERS` names brokers in a way that kseek does not read,
/// returns an unusable `bootstrap.servers` that says so. Otherwise a file for another framework
/// would seem to name no brokers, and the default brokers would be queried in their place.
fn unsupported_brokers_key(Property { key, value, .. }: &Property) -> Option<Property> {
    let name = key.to_ascii_lowercase().replace(['.', '-', '_'], "");
    let endings = ["bootstrapservers", "bootstrapserver", "binderbrokers"];
    let names_brokers = !value.is_empty() && endings.iter().any(|end| name.ends_with(end));
    names_brokers.then(|| {
        let why = format!("it is not set, and kseek does not read {key} or the keys beside it");
        Property::new(BROKERS, value).with_error(why)
    })
}

#[cfg(test)]
mod tests;
