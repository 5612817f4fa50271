//! Parses paths with dots, such as `.value.items[0].sku`, which name fields as jq does.

/// The member names and array indexes of a path, of which there is at least one. The first dot is
/// optional. A name with unusual characters is a JSON string: `."a b"` or `["a b"]`.
pub(super) fn steps(path: &str) -> Option<Vec<String>> {
    let (first, mut rest) = step(path.strip_prefix('.').unwrap_or(path))?;
    let mut steps = vec![first];
    while !rest.is_empty() {
        let start = if rest.starts_with('[') { rest } else { rest.strip_prefix('.')? };
        let (next, after) = step(start)?;
        steps.push(next);
        rest = after;
    }
    Some(steps)
}

/// Splits a name, a string or a subscript off the start of `text`.
fn step(text: &str) -> Option<(String, &str)> {
    match text.strip_prefix('[') {
        Some(inner) => {
            let (step, rest) = string(inner).or_else(|| word(inner, |c| c.is_ascii_digit()))?;
            Some((step, rest.strip_prefix(']')?))
        }
        None => string(text).or_else(|| word(text, |c| c.is_alphanumeric() || "_-@$".contains(c))),
    }
}

fn string(text: &str) -> Option<(String, &str)> {
    let mut strings = serde_json::Deserializer::from_str(text).into_iter();
    let string = strings.next()?.ok()?;
    Some((string, &text[strings.byte_offset()..]))
}

fn word(text: &str, is_allowed: fn(char) -> bool) -> Option<(String, &str)> {
    let (word, rest) = text.split_at(text.find(|c| !is_allowed(c)).unwrap_or(text.len()));
    (!word.is_empty()).then(|| (word.into(), rest))
}
