//! Translates Spring Boot's `spring.kafka.*` keys into the Kafka properties that its consumer would
//! get.

use std::collections::{BTreeMap, HashMap};
use std::env;

use super::placeholders;
use super::property::{BROKERS, Property};

pub(super) const PREFIX: &str = "spring.kafka.";
pub(super) const CONSUMER: &str = "spring.kafka.consumer.";

/// The most placeholders that are expanded for one value. This stops a cycle, and a chain of values
/// that each refer to the next twice.
const MAX_PLACEHOLDERS: usize = 100;

/// The Kafka keys that Spring accepts directly under its prefix, with any case and separators.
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

/// Returns the Kafka properties for the Spring keys in `written`, which holds a file's properties
/// as they were written. The result is in rising order of precedence: `properties.*` override
/// Spring's own names, and the consumer's keys override the common ones.
///
/// Spring's placeholders are filled in. Kafka's `${provider:...}` placeholders are left as they
/// are. `providers` holds the properties that declare config providers.
pub(super) fn translate(written: &[Property], providers: &[Property]) -> Vec<Property> {
    let file =
        written.iter().map(|property| (property.key.as_str(), property.value.as_str())).collect();
    let scope = PlaceholderScope { file, providers };
    let mut translated = Vec::new();
    for prefix in [PREFIX, CONSUMER] {
        let mut own = Vec::new();
        let mut passthrough = Vec::new();
        let mut brokers = BTreeMap::new();
        for Property { key, value, .. } in written {
            let Some(name) = key.strip_prefix(prefix) else { continue };
            if let Some(kafka_key) = passthrough_key(name) {
                passthrough.push(scope.property(kafka_key, value));
            } else if let Some(index) = broker_index(name) {
                brokers.insert(index, value.as_str());
            } else {
                own.extend(own_setting(key, name, value, &scope));
            }
        }
        if !brokers.is_empty() {
            own.push(scope.property(BROKERS, &Vec::from_iter(brokers.into_values()).join(",")));
        }
        translated.extend(own.into_iter().chain(passthrough));
    }
    translated
}

/// Fails for a file that has documents for several Spring profiles. Read as plain properties, the
/// last document would win, whichever profile it is for.
pub(super) fn refuse_profiles(text: &str, written: &[Property]) -> Result<(), String> {
    let has_key = |prefix| written.iter().any(|property| property.key.starts_with(prefix));
    let has_documents = text.lines().any(|line| matches!(line.trim_end(), "#---" | "!---"));
    if has_documents && has_key(PREFIX) && has_key("spring.config.activate.") {
        return Err("it has settings for several Spring profiles; copy one's to a file".into());
    }
    Ok(())
}

/// Returns the `KEY` in `properties.KEY` or `properties[KEY]`, which Spring passes to Kafka
/// unchanged.
fn passthrough_key(name: &str) -> Option<&str> {
    let key = name.strip_prefix("properties").filter(|key| key.starts_with(['.', '[']))?;
    Some(key.trim_start_matches(['.', '[']).trim_end_matches(']'))
}

/// Returns the `N` in `bootstrap-servers[N]`.
fn broker_index(name: &str) -> Option<usize> {
    let (list, index) = name.strip_suffix(']')?.split_once('[')?;
    if relaxed(list) == relaxed(BROKERS) { index.parse().ok() } else { None }
}

/// Translates one of Spring's own settings, or returns `None` if kseek has no use for it. `name` is
/// `written_key` without its prefix. A setting that kseek cannot honour gives a property that
/// carries an error, which is reported if the property is needed.
fn own_setting(
    written_key: &str,
    name: &str,
    value: &str,
    scope: &PlaceholderScope<'_>,
) -> Option<Property> {
    let unsupported = |key, instead: &str| {
        let why = format!("kseek cannot honour {written_key}; give {instead}");
        Some(Property::new(key, value).with_error(why))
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
    let mut property = scope.property(key, value);
    if key == "isolation.level" {
        property.value = property.value.replace('-', "_");
    } else if key.ends_with(".location") {
        if property.value.starts_with("classpath:") {
            return unsupported(key, "a file's path, since kseek has no classpath");
        }
        if let Some(path) = property.value.strip_prefix("file:") {
            property.value = path.strip_prefix("//").unwrap_or(path).to_owned();
        }
    }
    Some(property)
}

/// Returns a name in lower case and without separators, for comparing names as Spring's relaxed
/// binding does.
pub(super) fn relaxed(name: &str) -> String {
    name.to_ascii_lowercase().replace(['.', '-', '_'], "")
}

/// Fills in Spring's `${NAME}` and `${NAME:DEFAULT}` from the environment and the file.
struct PlaceholderScope<'a> {
    file: HashMap<&'a str, &'a str>,
    providers: &'a [Property],
}

impl PlaceholderScope<'_> {
    /// Makes a property with Spring's placeholders filled in, or an unusable one if that fails.
    fn property(&self, key: &str, value: &str) -> Property {
        let mut property = Property::new(key, value);
        match self
            .fill_in(value, &mut 0)
            .and_then(|filled| placeholders::set_filled_value(&mut property, &filled))
        {
            Ok(()) => property,
            Err(why) => property.with_error(why),
        }
    }

    /// Replaces the placeholders in `rest`. `count` is the number expanded so far for this value.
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

    /// Returns the value of the placeholder whose text between the braces is `inside`. As in
    /// Spring, the environment overrides the file, and may have `a.b-c` as `A_BC` or `A_B_C`.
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

/// Returns the position of the `}` that closes a placeholder. Its default may hold nested
/// placeholders.
fn closing_brace(text: &str) -> Option<usize> {
    let mut depth = 0;
    text.find(|c| {
        match c {
            '{' => depth += 1,
            '}' => depth -= 1,
            _ => {}
        }
        depth < 0
    })
}
