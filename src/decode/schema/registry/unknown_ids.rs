//! Limits the requests for schema ids that the registry does not know.
//!
//! Confluent's prefix is a zero byte and a schema id, so other data that begins with a zero, such
//! as a big-endian number, seems to have an id. So a topic in another format could cause a request
//! for every record. Many unknown ids mean that the format or the registry is wrong, and that is
//! reported as an error.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use crate::decode::error::{Error, ErrorKind, Result};
use crate::decode::schema::framing::SchemaId;

const MAX_UNKNOWN_IDS: usize = 1000;
/// The ids are forgotten once none has been added for this long, so that a long-running service
/// recovers.
const FORGET_AFTER: Duration = Duration::from_secs(60);

/// The different ids that the registry has recently said it does not know.
#[derive(Default)]
pub(super) struct UnknownIds {
    ids: HashSet<SchemaId>,
    last_added: Option<Instant>,
}

impl UnknownIds {
    /// Fails if there are so many unknown ids that no more schemas may be requested for now.
    pub(super) fn check(&mut self, now: Instant) -> Result<()> {
        if self.last_added.is_some_and(|at| now >= at + FORGET_AFTER) {
            *self = Self::default();
        }
        if self.ids.len() < MAX_UNKNOWN_IDS {
            return Ok(());
        }
        let reason = format!(
            "the schema registry knows none of {MAX_UNKNOWN_IDS} different schema ids; these \
             records are in another format, or belong to another registry"
        );
        Err(Error::new(ErrorKind::Registry, reason))
    }

    pub(super) fn add(&mut self, id: SchemaId, now: Instant) {
        if self.ids.insert(id) {
            self.last_added = Some(now);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_different_ids_count_and_only_for_a_while() {
        let mut unknown = UnknownIds::default();
        let now = Instant::now();
        for number in (1..1000).chain(1..1000) {
            unknown.add(SchemaId::Number(number), now);
        }
        assert!(unknown.check(now).is_ok());
        unknown.add(SchemaId::Number(1000), now);
        assert!(unknown.check(now).is_err());
        assert!(unknown.check(now + FORGET_AFTER).is_ok());
    }
}
