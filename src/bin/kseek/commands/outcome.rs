//! How a command came out, which decides its exit code.

/// The result of a command that did not fail.
pub(crate) enum Outcome {
    /// Exit code 0.
    Done,
    /// Exit code 1: `get` or `grep` found nothing, or some key is absent. For completion, the
    /// cursor is not on a name.
    NotFound,
    /// Exit code 3: `get` found every key, and some key's latest record is a tombstone.
    Deleted,
    /// Exit code 1: `diff` found a difference.
    Different,
    /// A signal ended the run early. The exit code is 128 plus the signal's number.
    Interrupted(u8),
}
