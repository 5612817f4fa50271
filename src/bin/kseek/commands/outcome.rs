//! How a command came out, which decides its exit code.

/// How a command that ran to its end came out.
pub(crate) enum Outcome {
    Done,
    NotFound,
    Deleted,
    Different,
}
