//! Detects a value that has swallowed another setting, because of a stray backslash at the end of a
//! line or because several settings were written on one line.
//!
//! An example is `bootstrap.servers=a:9092 sasl.password=secret`. The second setting would be lost,
//! and since error messages quote addresses, paths and names, its password could be shown.

use super::property::{BROKERS, Property, PropertyError};

/// Keys whose valid values never contain `=`.
const KEYS_WITHOUT_EQUALS: [&str; 4] =
    [BROKERS, "security.protocol", "sasl.mechanism", "isolation.level"];

/// The prefixes of the other keys whose values are checked.
const CHECKED_PREFIXES: [&str; 14] = [
    "basic.auth.",
    "bearer.auth.",
    "client.id",
    "context.name.",
    "group.id",
    "https.ca.",
    "key.subject.name.",
    "kseek.",
    "proxy",
    "sasl.",
    "schema.registry.",
    "ssl.",
    "subject.name.",
    "value.subject.name.",
];

/// The endings of keys whose values are secret. Their own values are not checked, since a secret
/// may hold any text and is never shown.
const SECRET_SUFFIXES: [&str; 10] = [
    ".password",
    "-password",
    "_password",
    ".secret",
    "-secret",
    ".token",
    ".user.info",
    ".jaas.config",
    ".keystore.key",
    ".key.pem",
];

/// Besides the keys of secrets, these keys are sought within values, because losing one would
/// change where kseek connects or what it reads. The last two may hold credentials.
const CRITICAL_KEYS: [&str; 5] =
    [BROKERS, "security.protocol", "isolation.level", "schema.registry.url", "kseek.socks5"];

/// If the value holds another setting, replaces the value and marks the property as malformed.
pub(super) fn hide_if_merged(property: &mut Property) {
    if holds_another_setting(property) {
        let why = "its value runs into another setting; give each a line of its own, with no \
                       backslash at the end";
        property.value = "(hidden)".into();
        property.error = Some(PropertyError::Malformed(why.into()));
    }
}

fn holds_another_setting(Property { key, value, .. }: &Property) -> bool {
    let forbids_equals = KEYS_WITHOUT_EQUALS.contains(&key.as_str());
    let is_free_text =
        key.ends_with(".command") || SECRET_SUFFIXES.iter().any(|end| key.ends_with(end));
    if is_free_text
        || !(forbids_equals || CHECKED_PREFIXES.iter().any(|prefix| key.starts_with(prefix)))
    {
        return false;
    }
    let value = without_placeholders(value).to_ascii_lowercase();
    let is_separator = |c: char| matches!(c, '=' | ':') || c.is_whitespace();
    let has_key = |name| value.split(name).skip(1).any(|rest| rest.starts_with(is_separator));
    (forbids_equals && value.contains('='))
        // Such a key sets an HTTP header, which may hold credentials.
        || value.contains("request.header.")
        || SECRET_SUFFIXES.into_iter().chain(CRITICAL_KEYS).any(has_key)
}

/// Removes `${...}` from a value. A placeholder that could not be filled in, such as
/// `${file:kafka.secret:key}`, would otherwise look like a secret's key and its separator.
fn without_placeholders(value: &str) -> String {
    let mut pieces = value.split("${");
    let mut rest = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        rest.push_str(piece.split_once('}').map_or(piece, |(_, after)| after));
    }
    rest
}
