//! Kafka's `${provider:path:key}`, for the providers that Kafka itself has (KIP-297, KIP-887).

use std::env;
use std::path::Path;

use super::entry::{BROKERS, Entry, PROVIDERS, REGISTRY, value_of};
use super::text;
use crate::cluster::security::read_file;

/// If a placeholder could unset one of these, the question or the login would go elsewhere.
pub(super) const ROUTE_KEYS: [&str; 5] =
    [BROKERS, REGISTRY, "security.protocol", "kseek.socks5", "kseek.map.broker"];

enum Provider {
    Environment,
    File,
    Directory,
}

/// What a placeholder stands for is not searched for others. An error quotes no value.
pub(super) fn fill_in(value: &str, properties: &[Entry]) -> Result<String, String> {
    let mut pieces = value.split("${");
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        if let Some((inside, after)) = piece.split_once('}')
            && let Some((name, reference)) = inside.split_once(':')
            && is_name(name)
            && !is_for_shell(reference)
        {
            filled.push_str(&Provider::named(name, properties)?.look_up(reference)?);
            filled.push_str(after);
        } else {
            filled.extend(["${", piece]);
        }
    }
    Ok(filled)
}

/// Keeps the value as it was written if it is all placeholders, and they leave a route unset.
pub(super) fn set_filled_value(entry: &mut Entry, filled: &str) -> Result<(), String> {
    let is_blank = filled.chars().all(|c| c == ',' || c.is_whitespace());
    if is_blank && entry.value.contains("${") && ROUTE_KEYS.contains(&entry.key.as_str()) {
        return Err(format!("{} is empty", first_name(&entry.value)));
    }
    entry.value = filled.trim().to_owned();
    Ok(())
}

/// The value's first placeholder, without the default that one of Spring's may have.
fn first_name(value: &str) -> String {
    let open = value.split_once("${").map_or(value, |(_, open)| open);
    let inside = open.split_once('}').map_or(open, |(inside, _)| inside);
    match inside.split_once(':') {
        Some((name, _)) if !is_provider(name, &[]) => format!("${{{name}}}"),
        _ => format!("${{{inside}}}"),
    }
}

pub(super) fn is_provider(name: &str, properties: &[Entry]) -> bool {
    value_of(properties, &class_key(name)).is_some() || Provider::named(name, properties).is_ok()
}

fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '.' | '-' | '_'))
}

/// A command that prints a token may hold `${NAME:-DEFAULT}` and its kin.
fn is_for_shell(after_colon: &str) -> bool {
    after_colon.starts_with(|c: char| c.is_ascii_digit() || matches!(c, '-' | '=' | '?' | '+'))
}

fn class_key(name: &str) -> String {
    format!("{PROVIDERS}.{name}.class")
}

impl Provider {
    /// The usual names need no declaration, which is often in another file, as for Connect.
    fn named(name: &str, properties: &[Entry]) -> Result<Self, String> {
        let key = class_key(name);
        let class = value_of(properties, &key).and_then(|class| class.rsplit('.').next());
        match (class, name) {
            (Some("EnvVarConfigProvider"), _) | (None, "env") => Ok(Self::Environment),
            (Some("FileConfigProvider"), _) | (None, "file") => Ok(Self::File),
            (Some("DirectoryConfigProvider"), _) | (None, "directory" | "dir") => {
                Ok(Self::Directory)
            }
            (Some(_), _) => {
                Err(format!("kseek cannot run the Java class in {key}; give the value"))
            }
            (None, _) => Err(format!(
                "kseek has no config provider {name}, only env, file and directory; give the value"
            )),
        }
    }

    fn look_up(&self, reference: &str) -> Result<String, String> {
        // A path on Windows holds a colon.
        let (path, key) = reference.rsplit_once(':').unwrap_or(("", reference));
        match self {
            Self::Environment => env::var(key)
                .map_err(|_| format!("the environment variable {key} is not set, or is not text")),
            Self::File | Self::Directory if path.is_empty() => {
                Err("write the placeholder as ${file:PATH:KEY} or ${directory:PATH:FILE}".into())
            }
            Self::File => {
                let bytes = read_file(path.as_ref()).map_err(|error| error.to_string())?;
                let entries = text::decode_properties(&bytes)
                    .and_then(|text| text::entries(&text))
                    .map_err(|cause| format!("{path}: {cause}"))?;
                let found = entries.into_iter().rfind(|entry| entry.key == key);
                found.map(|entry| entry.value).ok_or_else(|| format!("{path} has no key {key}"))
            }
            Self::Directory => Ok(read_text(&Path::new(path).join(key))?.trim_end().to_owned()),
        }
    }
}

fn read_text(path: &Path) -> Result<String, String> {
    let bytes = read_file(path).map_err(|error| error.to_string())?;
    text::decode(&bytes).map(String::from).map_err(|cause| format!("{}: {cause}", path.display()))
}
