//! Values that another setting has run into, after a stray backslash or on a line of several keys.
//! Such a value may hold a password, and messages quote addresses, paths and names.

use super::entry::{BROKERS, Entry, Fault};

/// No value of these has a `=`.
const WORD_KEYS: [&str; 4] = [BROKERS, "security.protocol", "sasl.mechanism", "isolation.level"];

/// How the other keys begin whose values are examined.
const PREFIXES: [&str; 14] = [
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

/// How the keys of secrets end. A secret may hold any text, and is never shown.
const SECRETS: [&str; 10] = [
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

/// Other keys that must not be lost. The last two may hold a login.
const ROUTE_KEYS: [&str; 5] =
    [BROKERS, "security.protocol", "isolation.level", "schema.registry.url", "kseek.socks5"];

pub(super) fn hide_value(entry: &mut Entry) {
    if holds_another_setting(entry) {
        let why = "its value runs into another setting; give each a line of its own, with no \
                       backslash at the end";
        entry.value = "(hidden)".into();
        entry.fault = Some(Fault::Malformed(why.into()));
    }
}

fn holds_another_setting(Entry { key, value, .. }: &Entry) -> bool {
    let is_word = WORD_KEYS.contains(&key.as_str());
    let is_free_text = key.ends_with(".command") || SECRETS.iter().any(|end| key.ends_with(end));
    if is_free_text || !(is_word || PREFIXES.iter().any(|prefix| key.starts_with(prefix))) {
        return false;
    }
    let value = without_placeholders(value).to_ascii_lowercase();
    let is_separator = |c: char| matches!(c, '=' | ':') || c.is_whitespace();
    let has_key = |name| value.split(name).skip(1).any(|rest| rest.starts_with(is_separator));
    (is_word && value.contains('='))
        || value.contains("request.header.")
        || SECRETS.into_iter().chain(ROUTE_KEYS).any(has_key)
}

/// One that could not be filled in may name a file such as `kafka.secret`, before a colon.
fn without_placeholders(value: &str) -> String {
    let mut pieces = value.split("${");
    let mut rest = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        rest.push_str(piece.split_once('}').map_or(piece, |(_, after)| after));
    }
    rest
}
