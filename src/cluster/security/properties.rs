//! Client properties, and the files that hold them.

use std::borrow::Cow;
use std::fmt;
use std::path::Path;

use java_properties::PropertiesIter;

use super::{config_error, read_file};
use crate::error::Result;

/// Kafka client properties, as the Java client or librdkafka (kcat) spells them.
///
/// Pass them to [`ClientBuilder::properties`](crate::ClientBuilder::properties). Where two properties
/// give the same setting, such as `sasl.password` and the password in `sasl.jaas.config`, the one that
/// was set last wins. `Debug` shows nothing of the contents.
///
/// ```
/// let mut properties = kseek::Properties::new();
/// properties.set("metadata.broker.list", "kafka-1:9093");
/// assert_eq!(properties.get("bootstrap.servers"), Some("kafka-1:9093"));
/// ```
#[derive(Clone, Default)]
pub struct Properties {
    /// Oldest first, each key once.
    entries: Vec<(String, String)>,
}

impl Properties {
    /// No properties.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads a Java properties file or a kcat configuration file.
    ///
    /// The text is UTF-8, or what a byte order mark says, with `\uXXXX` escapes.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, or is not such text.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::parse(&read_file(path)?)
            .map_err(|cause| config_error(format!("{}: {cause}", path.display())))
    }

    /// Sets one property, replacing any earlier value. Spaces around the key and the value are dropped,
    /// as both clients drop them.
    pub fn set(&mut self, key: impl AsRef<str>, value: impl AsRef<str>) -> &mut Self {
        let key = canonical(key.as_ref().trim());
        self.entries.retain(|(known, _)| known != key);
        self.entries.push((key.to_owned(), value.as_ref().trim().to_owned()));
        self
    }

    /// The value of a property.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.iter().find(|&(known, _)| known == canonical(key)).map(|(_, value)| value)
    }

    /// The names of the properties, oldest first.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.iter().map(|(key, _)| key)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.entries.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    fn parse(bytes: &[u8]) -> Result<Self, String> {
        let (text, encoding, malformed) = encoding_rs::UTF_8.decode(bytes);
        if malformed || text.contains('\0') {
            let line = text
                .split(['\0', char::REPLACEMENT_CHARACTER])
                .next()
                .unwrap_or_default()
                .split('\n')
                .count();
            return Err(format!(
                "line {line} is not {} text; save the file as UTF-8",
                encoding.name()
            ));
        }
        // The empty line at the end finishes a last line that asks to be continued.
        let text: String =
            text.split_inclusive('\n').map(keep_backslashes).chain(["\n\n".into()]).collect();
        let mut properties = Self::new();
        PropertiesIter::new_with_encoding(text.as_bytes(), encoding_rs::UTF_8)
            .read_into(|key, value| _ = properties.set(key, value))
            .map_err(|error| {
                let line = error.line_number().unwrap_or_default();
                format!("line {line} has a bad \\uXXXX escape; write the character itself, and a backslash as \\\\")
            })?;
        Ok(properties)
    }
}

impl fmt::Debug for Properties {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A broken line can turn a secret into a key, so keys stay hidden too.
        f.debug_struct("Properties").field("len", &self.entries.len()).finish_non_exhaustive()
    }
}

fn canonical(key: &str) -> &str {
    match key {
        "metadata.broker.list" => "bootstrap.servers",
        "sasl.mechanisms" => "sasl.mechanism",
        key => key,
    }
}

/// Doubles the backslashes that are not escapes: those in a comment, and those in the credentials that
/// only kcat reads, since kcat takes them as they stand (`DOMAIN\user`).
fn keep_backslashes(line: &str) -> Cow<'_, str> {
    const KCAT_CREDENTIALS: [&str; 3] =
        ["sasl.username", "sasl.password", "sasl.oauthbearer.client.secret"];

    if line.trim_start().starts_with(['#', '!']) {
        return line.replace("\\u", "\\\\u").into();
    }
    if !line.split_once('=').is_some_and(|(key, _)| KCAT_CREDENTIALS.contains(&key.trim())) {
        return line.into();
    }
    let mut pieces = line.split('\\');
    let mut kept = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let digits = piece.strip_prefix('u').and_then(|rest| rest.get(..4));
        let is_escape =
            digits.is_some_and(|digits| digits.bytes().all(|digit| digit.is_ascii_hexdigit()));
        kept.extend([if is_escape { "\\" } else { "\\\\" }, piece]);
    }
    kept.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entries(bytes: impl AsRef<[u8]>) -> Vec<String> {
        Properties::parse(bytes.as_ref())
            .unwrap()
            .iter()
            .map(|(key, value)| format!("{key}={value}"))
            .collect()
    }

    #[test]
    fn a_file_reads_the_same_however_it_was_saved() {
        let clean = "a=pässword\nb=one \\\n  two\n";
        let utf16 = |order: fn(u16) -> [u8; 2]| {
            format!("\u{feff}{clean}").encode_utf16().flat_map(order).collect()
        };
        let variants: [Vec<u8>; 9] = [
            clean.into(),
            format!("\u{feff}{clean}").into(),
            clean.replace('\n', "\r\n").into(),
            clean.replace('\n', "\r").into(),
            clean.replace('ä', "\\u00e4").into(),
            "# C:\\users\\me\\\n\n  a : pässword  \n! no\nb one \\\n\ttwo".into(),
            "a=pässword\nb=one \\\n two\\".into(),
            utf16(u16::to_le_bytes),
            utf16(u16::to_be_bytes),
        ];
        for variant in variants {
            assert_eq!(
                entries(&variant),
                ["a=pässword", "b=one two"],
                "{}",
                variant.escape_ascii()
            );
        }
    }

    #[test]
    fn kcat_credentials_keep_their_backslashes() {
        let file =
            "sasl.username=CORP\\user\nsasl.password=a\\\\b\\u00e4\\\r\nssl.key.password=a\\\\b\n";
        assert_eq!(
            entries(file),
            [r"sasl.username=CORP\user", r"sasl.password=a\\bä\", r"ssl.key.password=a\b"]
        );
    }

    #[test]
    fn bad_text_is_refused_by_line() {
        let error = |bytes: &[u8]| Properties::parse(bytes).unwrap_err();
        assert_eq!(error(b"a=1\nb=p\xe4ss\n"), "line 2 is not UTF-8 text; save the file as UTF-8");
        assert_eq!(error(b"a\0=\x001\0"), "line 1 is not UTF-8 text; save the file as UTF-8");
        assert!(error(b"a=1\n\nb=C:\\users\n").starts_with("line 3 has a bad \\uXXXX escape"));
    }

    #[test]
    fn the_last_spelling_wins() {
        assert_eq!(
            entries("sasl.mechanism=PLAIN\nsasl.mechanisms=GSSAPI"),
            ["sasl.mechanism=GSSAPI"]
        );
    }
}
