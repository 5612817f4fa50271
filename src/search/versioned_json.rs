//! Parses a JSON object that has its format's version in one of its members.

use serde_json::Value;

use super::error::{Error, Result};

/// `mark` is the name of that member, and `what` names the format in errors. `from_json` reads an
/// object of this `version`, and returns `None` if it is damaged.
pub(super) fn parse<T>(
    text: &str,
    what: &str,
    mark: &str,
    version: u64,
    from_json: impl FnOnce(&Value) -> Option<T>,
) -> Result<T> {
    let json: Value = serde_json::from_str(text).unwrap_or_default();
    match json[mark].as_u64() {
        Some(found) if found != version => {
            Err(Error::new(format!("a {what} of version {found} needs a newer kseek")))
        }
        found => found
            .and_then(|_| from_json(&json))
            .ok_or_else(|| Error::new(format!("the text is not a whole {what}"))),
    }
}
