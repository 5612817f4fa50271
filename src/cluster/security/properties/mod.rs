//! Client properties, and the files that hold them.

mod entry;
mod joined;
mod near_miss;
mod placeholders;
mod spring;
mod text;

use std::collections::HashSet;
use std::fmt;
use std::path::Path;

use self::entry::{BROKERS, Entry, Fault, PROVIDERS, REGISTRY, value_of};
use super::{config_error, read_file};
use crate::error::Result;

/// Kafka client properties, as the Java client, librdkafka (kcat) or Spring Boot spells them.
///
/// Pass them to [`ClientBuilder::properties`](crate::ClientBuilder::properties). Where two properties
/// give the same setting, such as `sasl.password` and the password in `sasl.jaas.config`, the one that
/// was set last wins. `Debug` shows nothing of the contents.
///
/// The placeholders `${env:NAME}`, `${file:PATH:KEY}` and `${directory:PATH:FILE}` are filled in when a
/// property is set. One that cannot be is an error once the property is needed. Properties can read
/// files and run commands, so take no value from someone whom you would not let do that.
///
/// ```
/// let mut properties = kseek::Properties::new();
/// properties.set("metadata.broker.list", "kafka-1:9093");
/// assert_eq!(properties.get("bootstrap.servers"), Some("kafka-1:9093"));
/// ```
#[derive(Clone, Default)]
pub struct Properties {
    /// Oldest first, each key once.
    entries: Vec<Entry>,
    /// The only URLs that may get the file's registry login. With `None`, any may.
    own_registry: Option<String>,
}

impl Properties {
    /// No properties.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads a Java properties file, a kcat configuration file, or the `spring.kafka.*` keys of a
    /// Spring Boot properties file.
    ///
    /// The text is UTF-8, or what a byte order mark says, with `\uXXXX` escapes. If the file names a
    /// Schema Registry, its login is sent to no other, whatever URL is set later.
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

    /// Sets one property, replacing any earlier value. Spaces around the key and the value are dropped,
    /// as both clients drop them.
    pub fn set(&mut self, key: impl AsRef<str>, value: impl AsRef<str>) -> &mut Self {
        let entry = Entry::new(key.as_ref(), value.as_ref());
        for translated in spring::translate(std::slice::from_ref(&entry), &self.entries) {
            self.push(translated);
        }
        self.push(entry);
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

    /// Keeps the file's Schema Registry login from every URL that the file does not name, even if it
    /// names none. That suits a file which was not chosen together with the URL.
    pub fn confine_registry_login(&mut self) -> &mut Self {
        self.own_registry.get_or_insert_default();
        self
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.entries.iter().map(|entry| (entry.key.as_str(), entry.value.as_str()))
    }

    /// The keys of a Spring file that do not come from `spring.kafka.*`. They may be the
    /// application's own, however they begin.
    pub(crate) fn application_keys(&self) -> impl Iterator<Item = &str> {
        let entries = self.entries.iter().filter(|entry| entry.is_beside_spring);
        entries.map(|entry| entry.key.as_str())
    }

    /// Fails if a property whose key has one of these prefixes cannot be used, or if any is malformed.
    pub(crate) fn check(&self, prefixes: &[&str]) -> Result<()> {
        self.first_fault(prefixes).map_or(Ok(()), |fault| Err(config_error(fault)))
    }

    pub(crate) fn own_registry(&self) -> Option<&str> {
        self.own_registry.as_deref()
    }

    /// Drops the chosen properties, if it was the file that set them.
    pub(crate) fn remove_from_file(&mut self, is_chosen: impl Fn(&str) -> bool) {
        self.entries.retain(|entry| !(entry.is_from_file && is_chosen(&entry.key)));
    }

    fn first_fault(&self, prefixes: &[&str]) -> Option<String> {
        self.entries.iter().find_map(|Entry { key, fault, .. }| {
            let is_needed = prefixes.iter().any(|prefix| key.starts_with(prefix));
            match fault.as_ref()? {
                Fault::Placeholder(_) | Fault::Lasting(_) if !is_needed => None,
                Fault::Placeholder(why) | Fault::Lasting(why) | Fault::Malformed(why) => {
                    Some(format!("{key}: {why}"))
                }
            }
        })
    }

    fn parse(bytes: &[u8]) -> Result<Self, String> {
        let text = text::decode_properties(bytes)?;
        let mut written = text::entries(&text)?;
        spring::refuse_profiles(&text, &written)?;
        let is_spring_file = written.iter().any(|entry| entry.key.starts_with(spring::PREFIX));
        for entry in &mut written {
            entry.is_beside_spring = is_spring_file;
        }

        // Placeholders may come before their providers.
        let mut providers = Self::new();
        for entry in written.iter().filter(|entry| entry.key.starts_with(PROVIDERS)) {
            providers.push(entry.clone());
        }
        let (mut properties, mut seen) = (Self::new(), HashSet::new());
        for mut entry in
            spring::translate(&written, &providers.entries).into_iter().chain(written).rev()
        {
            if seen.insert(entry.key.clone()) {
                providers.fill_in(&mut entry);
                properties.entries.push(entry);
            }
        }
        properties.entries.reverse();
        for entry in &properties.entries {
            // Spring's placeholders may refer to a key of any name.
            if let Some(why) = near_miss::find(entry, &properties.entries)
                && !(is_spring_file && text.contains(&format!("${{{}", entry.key)))
            {
                return Err(format!("{}: {why}", entry.key));
            }
        }
        if properties.get(BROKERS).is_none() {
            let unread = properties.entries.iter().find_map(unread_brokers);
            properties.entries.extend(unread);
        }
        for entry in &mut properties.entries {
            entry.is_from_file = true;
            joined::hide_value(entry);
        }
        if let Some(fault) = properties.first_fault(&[]) {
            return Err(fault);
        }
        let registry = properties.get(REGISTRY).filter(|urls| !urls.is_empty());
        properties.own_registry = registry.map(String::from);
        Ok(properties)
    }

    fn push(&mut self, mut entry: Entry) {
        self.fill_in(&mut entry);
        joined::hide_value(&mut entry);
        if let Some(why) = near_miss::find(&entry, &self.entries) {
            entry.fault = Some(Fault::Malformed(why));
        }
        let declares_provider = entry.key.starts_with(PROVIDERS);
        self.entries.retain(|known| known.key != entry.key);
        self.entries.push(entry);
        if declares_provider {
            let mut entries = self.entries.clone();
            for entry in &mut entries {
                if let Some(Fault::Placeholder(_)) = entry.fault {
                    self.fill_in(entry);
                    joined::hide_value(entry);
                }
            }
            self.entries = entries;
        }
    }

    fn fill_in(&self, entry: &mut Entry) {
        if let Some(Fault::Lasting(_)) = entry.fault {
            return;
        }
        let filled = placeholders::fill_in(&entry.value, &self.entries);
        let outcome = filled.and_then(|filled| placeholders::set_filled_value(entry, &filled));
        entry.fault = outcome.err().map(Fault::Placeholder);
    }
}

impl fmt::Debug for Properties {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A broken line can turn a secret into a key, so keys stay hidden too.
        f.debug_struct("Properties").field("len", &self.entries.len()).finish_non_exhaustive()
    }
}

/// A file for another framework must not pass for one that names no brokers, or the question would
/// go to the default ones.
fn unread_brokers(Entry { key, value, .. }: &Entry) -> Option<Entry> {
    let name = key.to_ascii_lowercase().replace(['.', '-', '_'], "");
    let endings = ["bootstrapservers", "bootstrapserver", "binderbrokers"];
    let names_brokers = !value.is_empty() && endings.iter().any(|end| name.ends_with(end));
    names_brokers.then(|| {
        let why = format!("it is not set, and kseek does not read {key} or the keys beside it");
        Entry::new(BROKERS, value).with_fault(why)
    })
}

#[cfg(test)]
mod tests;
