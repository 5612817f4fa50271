//! Fills in Kafka's `${provider:path:key}` placeholders, for the config providers that come with
//! Kafka: environment variables, files and directories (KIP-297, KIP-887).

use std::env;
use std::path::Path;

use super::property::{BROKERS, PROVIDERS, Property, REGISTRY, value_of};
use super::text;
use crate::cluster::security::read_file;

/// The keys that decide where and how kseek connects. If an empty placeholder could unset one,
/// requests or credentials would go somewhere else.
pub(super) const CONNECTION_KEYS: [&str; 5] =
    [BROKERS, REGISTRY, "security.protocol", "kseek.socks5", "kseek.map.broker"];

enum ConfigProvider {
    Environment,
    File,
    Directory,
}

/// Returns `value` with its placeholders replaced. `properties` may declare providers. The inserted
/// text is not searched for further placeholders, and an error never quotes a value.
pub(super) fn fill_in(value: &str, properties: &[Property]) -> Result<String, String> {
    let mut pieces = value.split("${");
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        if let Some((inside, after)) = piece.split_once('}')
            && let Some((name, reference)) = inside.split_once(':')
            && is_name(name)
            && !is_for_shell(reference)
        {
            filled.push_str(&ConfigProvider::named(name, properties)?.look_up(reference)?);
            filled.push_str(after);
        } else {
            filled.extend(["${", piece]);
        }
    }
    Ok(filled)
}

/// Stores `filled` as the property's value. Fails, and keeps the value as it was written, if
/// placeholders would leave one of the `CONNECTION_KEYS` blank.
pub(super) fn set_filled_value(property: &mut Property, filled: &str) -> Result<(), String> {
    let is_blank = filled.chars().all(|c| c == ',' || c.is_whitespace());
    if is_blank && property.value.contains("${") && CONNECTION_KEYS.contains(&property.key.as_str())
    {
        return Err(format!("{} is empty", first_placeholder(&property.value)));
    }
    property.value = filled.trim().to_owned();
    Ok(())
}

/// Returns the value's first placeholder for an error message. A Spring placeholder's default is
/// left out, since it may be a secret.
fn first_placeholder(value: &str) -> String {
    let open = value.split_once("${").map_or(value, |(_, open)| open);
    let inside = open.split_once('}').map_or(open, |(inside, _)| inside);
    match inside.split_once(':') {
        Some((name, _)) if !is_provider(name, &[]) => format!("${{{name}}}"),
        _ => format!("${{{inside}}}"),
    }
}

/// Whether `name` is a built-in config provider, or one that `properties` declare.
pub(super) fn is_provider(name: &str, properties: &[Property]) -> bool {
    value_of(properties, &class_key(name)).is_some()
        || ConfigProvider::named(name, properties).is_ok()
}

fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '.' | '-' | '_'))
}

/// Whether the text after a colon is shell syntax, such as `${NAME:-DEFAULT}` in a command that
/// prints a token. Such text is left for the shell.
fn is_for_shell(after_colon: &str) -> bool {
    after_colon.starts_with(|c: char| c.is_ascii_digit() || matches!(c, '-' | '=' | '?' | '+'))
}

/// Returns the key that declares the Java class of the provider `name`.
fn class_key(name: &str) -> String {
    format!("{PROVIDERS}.{name}.class")
}

impl ConfigProvider {
    /// Returns the provider that a placeholder names. The usual names need no declaration, since
    /// the declaration is often in another file, as it is for Kafka Connect.
    fn named(name: &str, properties: &[Property]) -> Result<Self, String> {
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

    /// Returns the value for `reference`, which is the `path:key` part of a placeholder.
    fn look_up(&self, reference: &str) -> Result<String, String> {
        // The last colon separates, since a path on Windows holds one too.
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
                    .and_then(|text| text::parse(&text))
                    .map_err(|cause| format!("{path}: {cause}"))?;
                let found = entries.into_iter().rfind(|property| property.key == key);
                found
                    .map(|property| property.value)
                    .ok_or_else(|| format!("{path} has no key {key}"))
            }
            Self::Directory => Ok(read_text(&Path::new(path).join(key))?.trim_end().to_owned()),
        }
    }
}

fn read_text(path: &Path) -> Result<String, String> {
    let bytes = read_file(path).map_err(|error| error.to_string())?;
    text::decode(&bytes).map(String::from).map_err(|cause| format!("{}: {cause}", path.display()))
}
