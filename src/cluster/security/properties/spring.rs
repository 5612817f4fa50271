//! Spring Boot's `spring.kafka.*` keys, as the properties that its consumer would get.

use std::collections::{BTreeMap, HashMap};
use std::env;

use super::entry::{BROKERS, Entry};
use super::placeholders;

pub(super) const PREFIX: &str = "spring.kafka.";
pub(super) const CONSUMER: &str = "spring.kafka.consumer.";

/// For one value. It ends a circle, and keys that double in size at each step.
const MAX_PLACEHOLDERS: usize = 100;

/// Spring's name for each is the same, but for case and separators.
const KEYS: [&str; 15] = [
    BROKERS,
    "client.id",
    "isolation.level",
    "security.protocol",
    "ssl.key.password",
    "ssl.keystore.certificate.chain",
    "ssl.keystore.key",
    "ssl.keystore.location",
    "ssl.keystore.password",
    "ssl.keystore.type",
    "ssl.protocol",
    "ssl.truststore.certificates",
    "ssl.truststore.location",
    "ssl.truststore.password",
    "ssl.truststore.type",
];

/// Later entries beat earlier ones: `properties.*` beat Spring's own names, and the consumer's keys
/// beat the common ones. `providers` declares Kafka's placeholders, which are left as they are.
pub(super) fn translate(written: &[Entry], providers: &[Entry]) -> Vec<Entry> {
    let file = written.iter().map(|entry| (entry.key.as_str(), entry.value.as_str())).collect();
    let scope = Scope { file, providers };
    let mut translated = Vec::new();
    for prefix in [PREFIX, CONSUMER] {
        let (mut own, mut passed_on) = (Vec::new(), Vec::new());
        let mut brokers = BTreeMap::new();
        for Entry { key, value, .. } in written {
            let Some(name) = key.strip_prefix(prefix) else { continue };
            if let Some(property) = passed_on_as(name) {
                passed_on.push(scope.entry(property, value));
            } else if let Some(index) = broker_index(name) {
                brokers.insert(index, value.as_str());
            } else {
                own.extend(own_setting(key, name, value, &scope));
            }
        }
        if !brokers.is_empty() {
            own.push(scope.entry(BROKERS, &Vec::from_iter(brokers.into_values()).join(",")));
        }
        translated.extend(own.into_iter().chain(passed_on));
    }
    translated
}

/// Read as plain properties, the last of a file's documents would win, whichever profile it is for.
pub(super) fn refuse_profiles(text: &str, written: &[Entry]) -> Result<(), String> {
    let has_key = |prefix| written.iter().any(|entry| entry.key.starts_with(prefix));
    let has_documents = text.lines().any(|line| matches!(line.trim_end(), "#---" | "!---"));
    if has_documents && has_key(PREFIX) && has_key("spring.config.activate.") {
        return Err("it has settings for several Spring profiles; copy one's to a file".into());
    }
    Ok(())
}

/// `properties.KEY` or `properties[KEY]`.
fn passed_on_as(name: &str) -> Option<&str> {
    let key = name.strip_prefix("properties").filter(|key| key.starts_with(['.', '[']))?;
    Some(key.trim_start_matches(['.', '[']).trim_end_matches(']'))
}

/// `bootstrap-servers[N]`.
fn broker_index(name: &str) -> Option<usize> {
    let (list, index) = name.strip_suffix(']')?.split_once('[')?;
    index.parse().ok().filter(|_| relaxed(list) == relaxed(BROKERS))
}

fn own_setting(written_key: &str, name: &str, value: &str, scope: &Scope<'_>) -> Option<Entry> {
    let unsupported = |key, instead: &str| {
        let why = format!("kseek cannot honour {written_key}; give {instead}");
        Some(Entry::new(key, value).with_fault(why))
    };
    let name = relaxed(name);
    let Some(key) = KEYS.into_iter().find(|key| relaxed(key) == name) else {
        return match name.as_str() {
            "sslbundle" => unsupported("ssl.truststore.location", "the stores' own paths"),
            "jaasenabled" if value.eq_ignore_ascii_case("true") => {
                unsupported("sasl.jaas.config", "this property")
            }
            _ => None,
        };
    };
    let mut entry = scope.entry(key, value);
    if key == "isolation.level" {
        entry.value = entry.value.replace('-', "_");
    } else if key.ends_with(".location") {
        if entry.value.starts_with("classpath:") {
            return unsupported(key, "a file's path, since kseek has no classpath");
        }
        if let Some(path) = entry.value.strip_prefix("file:") {
            entry.value = path.strip_prefix("//").unwrap_or(path).to_owned();
        }
    }
    Some(entry)
}

/// Without case and separators.
pub(super) fn relaxed(name: &str) -> String {
    name.to_ascii_lowercase().replace(['.', '-', '_'], "")
}

/// Where Spring's own `${NAME}` and `${NAME:DEFAULT}` are looked up.
struct Scope<'a> {
    file: HashMap<&'a str, &'a str>,
    providers: &'a [Entry],
}

impl Scope<'_> {
    fn entry(&self, key: &str, value: &str) -> Entry {
        let mut entry = Entry::new(key, value);
        match self
            .fill_in(value, &mut 0)
            .and_then(|filled| placeholders::set_filled_value(&mut entry, &filled))
        {
            Ok(()) => entry,
            Err(why) => entry.with_fault(why),
        }
    }

    fn fill_in(&self, mut rest: &str, count: &mut usize) -> Result<String, String> {
        let mut filled = String::new();
        while let Some((before, open)) = rest.split_once("${")
            && let Some(end) = closing_brace(open)
        {
            *count += 1;
            if *count > MAX_PLACEHOLDERS {
                return Err(format!("it leads to more than {MAX_PLACEHOLDERS} placeholders"));
            }
            filled.push_str(before);
            filled.push_str(&self.look_up(&open[..end], count)?);
            rest = &open[end + 1..];
        }
        Ok(filled + rest)
    }

    /// As in Spring, the environment beats the file, and may have `a.b-c` as `A_BC` or `A_B_C`.
    fn look_up(&self, inside: &str, count: &mut usize) -> Result<String, String> {
        let (name, default) = match inside.split_once(':') {
            Some((name, _)) if placeholders::is_provider(name, self.providers) => {
                return Ok(format!("${{{inside}}}"));
            }
            Some((name, default)) => (name, Some(default)),
            None => (inside, None),
        };
        let upper = name.to_ascii_uppercase().replace('.', "_");
        let variables = [name.to_owned(), upper.replace('-', ""), upper.replace('-', "_")];
        if let Some(value) = variables.iter().find_map(|variable| env::var(variable).ok()) {
            return Ok(value);
        }
        match self.file.get(name).copied().or(default) {
            Some(value) => self.fill_in(value, count),
            None => Err(format!("${{{name}}} is not set, in the environment or in the file")),
        }
    }
}

/// A default may hold placeholders of its own.
fn closing_brace(text: &str) -> Option<usize> {
    let mut depth = 0;
    text.find(|c| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        depth < 0
    })
}
