//! Parses the window that Kafka Streams appends to the key of a windowed aggregation.

use super::error::{Error, Result};

/// The start of the year 3000. A later time is refused, which catches most keys that do not end in
/// a window.
const MAX_TIME_MS: i64 = 32_503_680_000_000;

/// Which of Kafka Streams' windowed serializers wrote a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Windowing {
    /// Tumbling, hopping and sliding windows. The key ends in the window's start, in eight bytes.
    Time,
    /// Session windows. The key ends in the session's end and then its start, in eight bytes each.
    Session,
    /// A window store's changelog. The key ends in the window's start, in eight bytes, and a
    /// sequence number, in four.
    Changelog,
}

/// A key's window, in milliseconds since the epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Window {
    start: i64,
    end: Option<i64>,
}

impl Windowing {
    /// Every kind of window.
    pub const ALL: &[Self] = &[Self::Time, Self::Session, Self::Changelog];

    /// Its name in lower case.
    pub fn name(self) -> &'static str {
        match self {
            Self::Time => "time",
            Self::Session => "session",
            Self::Changelog => "changelog",
        }
    }

    /// Splits a stored key into the application's own key and its window.
    pub(super) fn split(self, key: &[u8]) -> Result<(&[u8], Window)> {
        const SEQUENCE_BYTES: usize = 4;
        let key = match self {
            Self::Changelog => &key[..key.len().saturating_sub(SEQUENCE_BYTES)],
            Self::Time | Self::Session => key,
        };
        let (rest, start) = split_time(key)?;
        if self != Self::Session {
            return Ok((rest, Window { start, end: None }));
        }
        let (rest, end) = split_time(rest)?;
        Ok((rest, Window { start, end: Some(end) }))
    }
}

/// Splits off the last eight bytes, as milliseconds since the epoch.
fn split_time(bytes: &[u8]) -> Result<(&[u8], i64)> {
    let Some((rest, time)) = bytes.split_last_chunk() else {
        return Err(Error::undecodable("it is too short to end in a window"));
    };
    let time = i64::from_be_bytes(*time);
    if !(0..MAX_TIME_MS).contains(&time) {
        return Err(Error::undecodable(
            "its window is no plausible time, and may be of another kind",
        ));
    }
    Ok((rest, time))
}

impl Window {
    /// When the window starts.
    pub fn start(&self) -> i64 {
        self.start
    }

    /// When a session window ends. This is `None` for a time window, whose key has only the start.
    pub fn end(&self) -> Option<i64> {
        self.end
    }
}
