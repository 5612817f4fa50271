//! Decodes a properties file's bytes, and splits its text into keys and values.

use std::borrow::Cow;

use java_properties::PropertiesIter;

use super::property::Property;
use crate::text_file::Text;

/// Decodes text as UTF-8, unless a byte order mark says otherwise. An error names the first bad
/// line.
pub(super) fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, String> {
    let text = Text::decode(bytes, encoding_rs::UTF_8);
    let Some(line) = text.first_bad_line() else { return Ok(text.text) };
    Err(format!("line {line} is not {} text; save the file as UTF-8", text.encoding.name()))
}

/// As [`decode`], but a comment may hold any bytes: older tools write Latin-1 there.
pub(super) fn decode_properties(bytes: &[u8]) -> Result<Cow<'_, str>, String> {
    decode(bytes).or_else(|error| {
        let text = Text::decode(bytes, encoding_rs::UTF_8).text;
        let is_text = |text: &str| !text.contains(['\0', char::REPLACEMENT_CHARACTER]);
        let is_intact = |property: &Property| is_text(&property.key) && is_text(&property.value);
        if parse(&text).is_ok_and(|properties| properties.iter().all(is_intact)) {
            Ok(text)
        } else {
            Err(error)
        }
    })
}

/// Returns the properties in the order in which they are written, with no placeholder filled in.
pub(super) fn parse(text: &str) -> Result<Vec<Property>, String> {
    if let Some(file_format) = other_format(text) {
        return Err(format!(
            "it is {file_format}, and kseek reads properties; write lines of KEY=VALUE"
        ));
    }
    // The added empty line ends a last line that has a continuation backslash.
    let text: String =
        text.split_inclusive('\n').map(keep_backslashes).chain(["\n\n".into()]).collect();
    let mut properties = Vec::new();
    PropertiesIter::new_with_encoding(text.as_bytes(), encoding_rs::UTF_8)
        .read_into(|key, value| properties.push(Property::new(&key, &value)))
        .map_err(|error| {
            let line = error.line_number().unwrap_or_default();
            format!("line {line} has a bad \\uXXXX escape; write the character itself, and a backslash as \\\\")
        })?;
    Ok(properties)
}

/// Returns `JSON` or `YAML` if the text looks like that format. Any text parses as properties, so
/// such a file would otherwise load as keys that nothing reads.
fn other_format(text: &str) -> Option<&'static str> {
    let is_comment = |line: &str| line.trim_start().starts_with(['#', '!']);
    let lines: Vec<_> =
        text.lines().map(str::trim_end).filter(|it| !it.is_empty() && !is_comment(it)).collect();
    if lines.first()?.trim_start().starts_with('{') {
        return Some("JSON");
    }
    let indent = |line: &str| line.len() - line.trim_start().len();
    let is_nested = lines.array_windows().any(|&[line, next]| {
        let is_in_name = |c: char| c.is_alphanumeric() || matches!(c, '.' | '-' | '_');
        let name = line.trim_start().strip_suffix(':');
        name.is_some_and(|name| name.chars().all(is_in_name)) && indent(next) > indent(line)
    });
    is_nested.then_some("YAML")
}

/// Doubles the backslashes that the parser must not take for escapes. These are the backslash of
/// `\u` in a comment, and the backslashes in kcat's credentials, which kcat takes literally
/// (`DOMAIN\user`). A valid `\uXXXX` in those credentials stays an escape.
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
