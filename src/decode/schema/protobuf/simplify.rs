//! Parses a `.proto` file, and removes everything that does not affect how records are decoded.
//!
//! A registry checks little more than the grammar, and Confluent reads records with Java's
//! descriptors. So the registry and Confluent's clients accept much that `protoc` and protox
//! refuse: options that nothing defines, an import that nobody has, two enums that share a symbol.
//! None of that changes what a record means.
//!
//! To avoid clashes, field 3 named `id` is renamed `3.id`, and the symbol `ON` of the enum `State`
//! is renamed `State.ON`. `declared_name` undoes this.

use std::collections::HashSet;
use std::sync::LazyLock;

use prost_reflect::prost_types::descriptor_proto::ExtensionRange;
use prost_reflect::prost_types::{
    DescriptorProto, EnumDescriptorProto, EnumValueDescriptorProto, FieldDescriptorProto,
    FileDescriptorProto, MessageOptions,
};
use protox::Error;
use protox::file::File;
use regex::Regex;

pub(super) fn parse(name: &str, text: &str) -> Result<File, Error> {
    let text = without_compound_options(text);
    if text.trim_start().starts_with("edition") {
        return Err(Error::new("Protobuf editions are not supported, only proto2 and proto3"));
    }
    let mut file = File::from_source(name, &text)?.into();
    simplify_file(&mut file);
    Ok(file.into())
}

/// Returns the name of a field or enum symbol as its file declares it. The name is empty for a zero
/// symbol that `simplify_enum` added.
pub(super) fn declared_name(name: &str) -> &str {
    name.rsplit_once('.').map_or(name, |(_, name)| name)
}

/// Replaces comments, `[option lists]` and the `{values}` of options by spaces, since a registry
/// accepts a wider grammar in them than protox does. A list or `{…}` after an `=` becomes `0`.
/// Everything else keeps its line and column.
fn without_compound_options(text: &str) -> String {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?s)//[^\n]*|/\*.*?\*/|"(\\.|[^"\\])*"|'(\\.|[^'\\])*'|."#).expect("valid")
    });
    let mut kept = String::with_capacity(text.len());
    // The number of brackets and braces that are open in the text that is being blanked.
    let mut depth = 0_usize;
    let mut follows_equals = false;
    for token in TOKEN.find_iter(text).map(|token| token.as_str()) {
        let is_comment = token.starts_with("//") || token.starts_with("/*");
        match token {
            "[" | "{" if depth == 0 && follows_equals => {
                depth = 1;
                kept.push('0');
            }
            _ if depth > 0 || token == "[" || is_comment => {
                match token {
                    "[" | "{" => depth += 1,
                    "]" | "}" => depth -= 1,
                    _ => {}
                }
                kept.extend(token.chars().map(|c| if c == '\n' { c } else { ' ' }));
            }
            _ => kept.push_str(token),
        }
        if !is_comment && !token.trim().is_empty() {
            follows_equals = token == "=";
        }
    }
    kept
}

fn simplify_file(file: &mut FileDescriptorProto) {
    file.options = None;
    file.service.clear();
    merge_repeated_imports(file);
    for nested in &mut file.message_type {
        simplify_message(nested);
    }
    for enumeration in &mut file.enum_type {
        simplify_enum(enumeration);
    }
    file.extension.retain(extends_user_message);
}

fn merge_repeated_imports(file: &mut FileDescriptorProto) {
    let public = file.public_dependency.iter().map(|&index| &file.dependency[index as usize]);
    let public: HashSet<_> = public.cloned().collect();
    let mut seen = HashSet::new();
    file.dependency.retain(|name| seen.insert(name.clone()));
    let indexed = (0..).zip(&file.dependency);
    file.public_dependency =
        indexed.filter_map(|(index, name)| public.contains(name).then_some(index)).collect();
    file.weak_dependency.clear();
}

/// Simplifies a message and its nested types. The parser's limit on nesting bounds the recursion.
fn simplify_message(message: &mut DescriptorProto) {
    let is_entry = message.options.take().is_some_and(|options| says_map_entry(&options));
    message.options =
        is_entry.then(|| MessageOptions { map_entry: Some(true), ..MessageOptions::default() });
    message.reserved_range.clear();
    message.reserved_name.clear();
    message.extension_range = free_numbers(&message.field);
    for oneof in &mut message.oneof_decl {
        oneof.options = None;
    }
    for field in &mut message.field {
        // With their numbers in front, `id`, `ID` and `i_d` cannot clash.
        field.name = Some(format!("{}.{}", field.number(), field.name()));
        field.json_name.clone_from(&field.name);
    }
    for nested in &mut message.nested_type {
        simplify_message(nested);
    }
    for enumeration in &mut message.enum_type {
        simplify_enum(enumeration);
    }
    message.extension.retain(extends_user_message);
}

/// Returns the ranges of numbers that no field has. A registry lets an extension take any such
/// number.
fn free_numbers(fields: &[FieldDescriptorProto]) -> Vec<ExtensionRange> {
    /// One more than the highest field number.
    const END: i32 = 1 << 29;
    let mut taken: Vec<_> = fields.iter().map(|field| field.number()).chain([0, END]).collect();
    taken.sort_unstable();
    let unused = taken.array_windows().filter(|&&[below, above]| below + 1 < above);
    unused
        .map(|&[below, above]| ExtensionRange {
            start: Some(below + 1),
            end: Some(above),
            options: None,
        })
        .collect()
}

fn says_map_entry(options: &MessageOptions) -> bool {
    options.map_entry()
        || options.uninterpreted_option.iter().any(|option| {
            matches!(&option.name[..], [name] if name.name_part == "map_entry")
                && option.identifier_value() == "true"
        })
}

fn simplify_enum(descriptor: &mut EnumDescriptorProto) {
    descriptor.options = None;
    descriptor.reserved_range.clear();
    descriptor.reserved_name.clear();
    // A symbol for zero must exist and come first, since it is the default, so a nameless one is
    // added. Of several symbols with one number the first is kept, so a declared zero wins.
    descriptor.value.push(EnumValueDescriptorProto { number: Some(0), ..Default::default() });
    descriptor.value.sort_by_key(|value| (value.number() != 0, value.number()));
    descriptor.value.dedup_by_key(|value| value.number());
    let scope = descriptor.name().to_owned();
    for value in &mut descriptor.value {
        // In Java a symbol's scope is its enum. In `protoc` it is the enclosing message or file.
        value.name = Some(format!("{scope}.{}", value.name()));
    }
}

/// Whether an extension adds a field to a user's message. Most extend `google.protobuf.*`, and so
/// only define options.
fn extends_user_message(field: &FieldDescriptorProto) -> bool {
    !field.extendee().trim_start_matches('.').starts_with("google.protobuf.")
}
