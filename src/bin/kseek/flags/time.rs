//! Parses the values of flags that are times or durations.

use std::str::FromStr;
use std::time::Duration;

use kseek::search::input::{TimeResolver, TypedTime, duration};

/// `utc` is the flag `--utc`.
pub(crate) fn resolver(utc: bool) -> TimeResolver {
    if utc { TimeResolver::utc() } else { TimeResolver::local() }
}

/// The value of `offsets --time`.
#[derive(Clone, Copy)]
pub(crate) enum OffsetTime {
    Earliest,
    Latest,
    MaxTimestamp,
    At(TypedTime),
}

impl FromStr for OffsetTime {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "latest" | "-1" => Ok(Self::Latest),
            "earliest" | "-2" => Ok(Self::Earliest),
            "max-timestamp" | "-3" => Ok(Self::MaxTimestamp),
            _ => text
                .parse()
                .map(Self::At)
                .map_err(|forms| format!("{forms}; or earliest, latest or max-timestamp")),
        }
    }
}

/// The value of `--lateness`.
#[derive(Clone, Copy)]
pub(crate) enum Lateness {
    Any,
    AtMost(Duration),
}

impl FromStr for Lateness {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "any" => Ok(Self::Any),
            "0" => Ok(Self::AtMost(Duration::ZERO)),
            _ => duration(text)
                .map(Self::AtMost)
                .map_err(|_| "expected `any` or a duration, such as 500ms, 10s or 2h"),
        }
    }
}

pub(super) fn timeout(text: &str) -> Result<Duration, &'static str> {
    duration(text)
        .ok()
        .filter(|length| !length.is_zero())
        .ok_or("expected a duration above zero, such as 500ms, 30s or 2m")
}

pub(super) fn longest_wait(text: &str) -> Result<Duration, &'static str> {
    duration(text).map_err(|_| "expected a duration, such as 0s, 30s or 5m")
}
