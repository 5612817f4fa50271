//! What a registry says about a schema, apart from its text.

#[derive(Clone, Debug, Default)]
pub(crate) struct RegisteredSchema {
    /// The schema's language in lower case, such as `avro`.
    pub(crate) language: String,
    /// Each subject that the schema is registered under, with its version there.
    pub(crate) versions: Vec<(String, i64)>,
}
