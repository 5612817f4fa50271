//! Recognizes Protobuf's well-known types, which are those in the package `google.protobuf`.

use prost_reflect::MessageDescriptor;

/// Returns a well-known type's name without its package, or `None` for any other type.
pub(super) fn well_known(message: &MessageDescriptor) -> Option<&str> {
    message.full_name().strip_prefix("google.protobuf.")
}

/// Like [`well_known`], but only for a type that has a special JSON form.
pub(super) fn special_json_name(message: &MessageDescriptor) -> Option<&str> {
    well_known(message).filter(|name| has_special_json(name))
}

/// Whether Protobuf's JSON mapping shows this well-known type as something other than an object of
/// its fields. `Any` is left out, since kseek maps it itself.
pub(super) fn has_special_json(name: &str) -> bool {
    const WRAPPED: [&str; 9] =
        ["Bool", "Bytes", "Double", "Float", "Int32", "Int64", "String", "UInt32", "UInt64"];
    matches!(name, "Timestamp" | "Duration" | "FieldMask" | "Struct" | "Value" | "ListValue")
        || name.strip_suffix("Value").is_some_and(|name| WRAPPED.contains(&name))
}
