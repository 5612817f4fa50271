//! Reduces a `.proto` file to what shapes the bytes.
//!
//! A registry checks little more than the grammar, and Confluent reads records with Java's
//! descriptors, so both take much that `protoc` refuses: options that nothing defines, an import
//! that nobody has, two enums that share a symbol. None of that changes what a record means.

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

pub(super) fn parse(name: &str, source: &str) -> Result<File, Error> {
    let source = without_compound_options(source);
    if source.trim_start().starts_with("edition") {
        return Err(Error::new("Protobuf editions are not supported, only proto2 and proto3"));
    }
    let mut file = File::from_source(name, &source)?.into();
    reduce_file(&mut file);
    Ok(file.into())
}

/// The name of a field or symbol as its file gives it. It is empty for a symbol that was added.
pub(super) fn declared(name: &str) -> &str {
    name.rsplit_once('.').map_or(name, |(_, name)| name)
}

/// Blanks comments, `[lists]` and the `{values}` of options, whose grammar is wider in a registry.
/// Everything else keeps its line and column.
fn without_compound_options(source: &str) -> String {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?s)//[^\n]*|/\*.*?\*/|"(\\.|[^"\\])*"|'(\\.|[^'\\])*'|."#).expect("valid")
    });
    let mut kept = String::with_capacity(source.len());
    let (mut depth, mut wants_value) = (0_usize, false);
    for token in TOKEN.find_iter(source).map(|token| token.as_str()) {
        let is_comment = token.starts_with("//") || token.starts_with("/*");
        match token {
            "[" | "{" if depth == 0 && wants_value => {
                depth = 1;
                kept.push('0');
            }
            _ if depth > 0 || token == "[" || is_comment => {
                depth += usize::from(matches!(token, "[" | "{"));
                depth -= usize::from(matches!(token, "]" | "}"));
                kept.extend(token.chars().map(|c| if c == '\n' { c } else { ' ' }));
            }
            _ => kept.push_str(token),
        }
        if !is_comment && !token.trim().is_empty() {
            wants_value = token == "=";
        }
    }
    kept
}

fn reduce_file(file: &mut FileDescriptorProto) {
    file.options = None;
    file.service.clear();
    merge_repeated_imports(file);
    file.message_type.iter_mut().for_each(reduce_message);
    file.enum_type.iter_mut().for_each(reduce_enum);
    file.extension.retain(extends_records);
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

/// The parser's limit on nesting bounds the recursion.
fn reduce_message(message: &mut DescriptorProto) {
    let is_entry = message.options.take().is_some_and(|options| says_map_entry(&options));
    message.options =
        is_entry.then(|| MessageOptions { map_entry: Some(true), ..MessageOptions::default() });
    message.reserved_range.clear();
    message.reserved_name.clear();
    message.extension_range = free_numbers(&message.field);
    message.oneof_decl.iter_mut().for_each(|oneof| oneof.options = None);
    for field in &mut message.field {
        // Numbered, `id`, `ID` and `i_d` no longer clash.
        field.name = Some(format!("{}.{}", field.number(), field.name()));
        field.json_name.clone_from(&field.name);
    }
    message.nested_type.iter_mut().for_each(reduce_message);
    message.enum_type.iter_mut().for_each(reduce_enum);
    message.extension.retain(extends_records);
}

/// A registry lets an extension take any number that no field has.
fn free_numbers(fields: &[FieldDescriptorProto]) -> Vec<ExtensionRange> {
    const END: i32 = 1 << 29;
    let mut taken: Vec<_> = fields.iter().map(|field| field.number()).chain([0, END]).collect();
    taken.sort_unstable();
    let gaps = taken.array_windows().filter(|&&[below, above]| below + 1 < above);
    gaps.map(|&[below, above]| ExtensionRange {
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

fn reduce_enum(of: &mut EnumDescriptorProto) {
    of.options = None;
    of.reserved_range.clear();
    of.reserved_name.clear();
    // Of aliases the first is the name, and zero must exist and lead, since it is the default.
    of.value.push(EnumValueDescriptorProto { number: Some(0), ..Default::default() });
    of.value.sort_by_key(|value| (value.number() != 0, value.number()));
    of.value.dedup_by_key(|value| value.number());
    let scope = of.name().to_owned();
    for value in &mut of.value {
        // In Java a symbol belongs to its enum, not to what holds the enum.
        value.name = Some(format!("{scope}.{}", value.name()));
    }
}

/// Most extensions only define options.
fn extends_records(field: &FieldDescriptorProto) -> bool {
    !field.extendee().trim_start_matches('.').starts_with("google.protobuf.")
}
