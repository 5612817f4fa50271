//! Google's well-known types.

use prost_reflect::MessageDescriptor;

pub(super) fn well_known(message: &MessageDescriptor) -> Option<&str> {
    message.full_name().strip_prefix("google.protobuf.")
}

/// The name of a well-known type that has a JSON form of its own.
pub(super) fn own_form_name(message: &MessageDescriptor) -> Option<&str> {
    well_known(message).filter(|name| has_own_form(name))
}

pub(super) fn has_own_form(name: &str) -> bool {
    const WRAPPED: [&str; 9] =
        ["Bool", "Bytes", "Double", "Float", "Int32", "Int64", "String", "UInt32", "UInt64"];
    matches!(name, "Timestamp" | "Duration" | "FieldMask" | "Struct" | "Value" | "ListValue")
        || name.strip_suffix("Value").is_some_and(|name| WRAPPED.contains(&name))
}
