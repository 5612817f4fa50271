//! Keys that are known by names of their own, and not by their bytes.

use std::fmt;

use super::Verdict;
use crate::error::{BoxError, guarded};
use crate::record::RecordView;

type Rule = dyn Fn(&RecordView<'_>, &mut KeyNames) -> Result<Verdict, BoxError> + Send + Sync;

pub(crate) struct KeyNamer {
    /// Passes, unless it is unsure what the key is.
    pub(crate) rule: Box<Rule>,
    /// The index whose terms are these names.
    #[cfg(feature = "index")]
    pub(crate) index: super::IndexName,
}

/// The names of one record's key. The first is the same for all records of that key.
#[derive(Default)]
pub(crate) struct KeyNames {
    bytes: Vec<u8>,
    ends: Vec<usize>,
    /// How many of the stored key's last bytes tell apart keys of one name, as a window does.
    pub(crate) qualifier: usize,
}

impl KeyNamer {
    pub(crate) fn name(
        &self,
        record: &RecordView<'_>,
        names: &mut KeyNames,
    ) -> Result<Verdict, BoxError> {
        names.bytes.clear();
        names.ends.clear();
        guarded("a key's decoder", || (self.rule)(record, names))
    }
}

impl fmt::Debug for KeyNamer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Naming").finish_non_exhaustive()
    }
}

impl KeyNames {
    pub(crate) fn add<T>(&mut self, write: impl FnOnce(&mut Vec<u8>) -> T) -> T {
        let written = write(&mut self.bytes);
        self.ends.push(self.bytes.len());
        written
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &[u8]> {
        self.ends
            .iter()
            .scan(0, |start, &end| Some(&self.bytes[std::mem::replace(start, end)..end]))
    }
}
