//! Finds Confluent's `field_meta` options, which hold a field's tags, in the text of a `.proto` file.
//!
//! The tags say which fields are encrypted. They are not in the compiled schema, since the
//! `simplify` module removes options before compiling.

use std::sync::LazyLock;

use regex::Regex;

const STRING: &str = r#""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"#;
const COMMENT: &str = r"//[^\n]*|/\*.*?\*/";

/// Matches a field's declaration. It matches comments and strings too, with no `name` group, so
/// that text inside them is not taken for a field.
static FIELD: LazyLock<Regex> = LazyLock::new(|| {
    let options = format!(r"\[(?:{COMMENT}|{STRING}|.)*?\]");
    let field = format!(r"(?<name>\w+)\s*=\s*\d\w*\s*(?<options>{options})?\s*;");
    Regex::new(&format!("(?s){COMMENT}|{STRING}|{field}")).expect("valid")
});

/// Returns each field's name, with the text of its options after `field_meta`. That text is empty
/// for a field that lacks the option.
pub(in crate::decode::schema) fn field_metas(text: &str) -> impl Iterator<Item = (&str, &str)> {
    FIELD.captures_iter(text).filter_map(|field| {
        let name = field.name("name")?.as_str();
        let options = field.name("options").map_or("", |it| it.as_str());
        Some((name, options.split_once("field_meta").map_or("", |(_, meta)| meta)))
    })
}
