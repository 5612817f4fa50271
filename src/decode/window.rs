//! The times that Kafka Streams writes after a windowed key.

use super::error::{Error, Result};

/// Which of Kafka Streams' windowed serializers wrote a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Windowing {
    /// Tumbling, hopping and sliding windows: eight bytes, of the start.
    Time,
    /// Session windows: sixteen bytes, of the end and then the start.
    Session,
}

/// A key's window, in milliseconds since the epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Window {
    start: i64,
    end: Option<i64>,
}

impl Windowing {
    /// The inner key, and its window.
    pub(super) fn split(self, key: &[u8]) -> Result<(&[u8], Window)> {
        fn time(bytes: &[u8]) -> Result<(&[u8], i64)> {
            let split = bytes.split_last_chunk().map(|(rest, it)| (rest, i64::from_be_bytes(*it)));
            split.ok_or_else(|| Error::undecodable("it is too short to end in a window"))
        }
        let (rest, start) = time(key)?;
        Ok(match self {
            Self::Time => (rest, Window { start, end: None }),
            Self::Session => {
                time(rest).map(|(rest, end)| (rest, Window { start, end: Some(end) }))?
            }
        })
    }
}

impl Window {
    /// When it starts.
    pub fn start(&self) -> i64 {
        self.start
    }

    /// When a session ends. A time window's key does not say.
    pub fn end(&self) -> Option<i64> {
        self.end
    }
}
