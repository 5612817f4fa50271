//! A cache that only grows, so that reading it takes no lock.

use std::hash::{BuildHasher, Hash};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use foldhash::fast::RandomState;

use crate::decode::error::{Error, Result};
use crate::mutex::lock;

const CHAINS: usize = 256;

/// Long enough that the threads which waited for one attempt share its outcome.
const FAILURE_LIFE: Duration = Duration::from_secs(1);
/// A schema that is lacking may yet be registered, or reach the instance that was asked. It is
/// asked for half as often each time, so that a long scan makes few requests for it.
const LONGEST_FAILURE_LIFE: Duration = Duration::from_secs(300);

/// Values by a name and a number, each made once however many threads want it.
pub(super) struct Cache<N, V> {
    chains: Box<[Link<N, V>]>,
    hasher: RandomState,
}

type Link<N, V> = OnceLock<Box<Entry<N, V>>>;

struct Entry<N, V> {
    name: Box<str>,
    number: N,
    value: OnceLock<V>,
    /// Held while the value is made.
    failure: Mutex<Option<Failure>>,
    next: Link<N, V>,
}

struct Failure {
    error: Error,
    at: Instant,
    life: Duration,
}

impl<N: Copy + Eq + Hash, V> Cache<N, V> {
    pub(super) fn new() -> Self {
        Self { chains: (0..CHAINS).map(|_| OnceLock::new()).collect(), hasher: Default::default() }
    }

    /// While `make` runs, only the threads that want the same value wait.
    #[inline]
    pub(super) fn get(
        &self,
        name: &str,
        number: N,
        make: impl FnOnce() -> Result<V>,
    ) -> Result<&V> {
        let mut link = &self.chains[self.hasher.hash_one((name, number)) as usize % CHAINS];
        let entry = loop {
            let entry = link.get_or_init(|| {
                let (value, failure, next) = Default::default();
                Box::new(Entry { name: name.into(), number, value, failure, next })
            });
            if entry.number == number && *entry.name == *name {
                break entry;
            }
            link = &entry.next;
        };
        entry.value.get().map_or_else(|| entry.fill(make, Instant::now), Ok)
    }
}

impl<N, V> Entry<N, V> {
    #[cold]
    fn fill(&self, make: impl FnOnce() -> Result<V>, now: impl Fn() -> Instant) -> Result<&V> {
        let mut last = lock(&self.failure);
        if let Some(value) = self.value.get() {
            return Ok(value);
        }
        if let Some(failure) = last.as_ref().filter(|it| now() < it.at + it.life) {
            return Err(failure.error.clone());
        }
        let error = match make() {
            Ok(value) => return Ok(self.value.get_or_init(|| value)),
            Err(error) => error,
        };
        let life = match &*last {
            Some(last) if error.is_undecodable() => LONGEST_FAILURE_LIFE.min(2 * last.life),
            _ => FAILURE_LIFE,
        };
        *last = Some(Failure { error: error.clone(), at: now(), life });
        Err(error)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::decode::ErrorKind;

    #[test]
    fn each_value_is_made_once() {
        let cache = Cache::new();
        for round in 0..2 {
            for (name, number) in (0..2000).flat_map(|number| [("a", number), ("b", number)]) {
                let made = cache.get(name, number, || Ok((name, number, round)));
                assert_eq!(made, Ok(&(name, number, 0)));
            }
        }
    }

    /// The seconds at which a value that is wanted each second, and never made, is asked for.
    fn attempts(kind: ErrorKind, seconds: u64) -> Vec<u64> {
        let (value, failure, next) = Default::default();
        let entry = Entry { name: "".into(), number: (), value, failure, next };
        let start = Instant::now();
        let at = |second| move || start + Duration::from_secs(second);
        let mut attempts = Vec::new();
        for second in 0..seconds {
            let fail = || {
                attempts.push(second);
                Err(Error::new(kind, "no"))
            };
            assert!(entry.fill(fail, at(second)).is_err());
        }
        assert_eq!(entry.fill(|| Ok(7), at(seconds + 300)), Ok(&7));
        attempts
    }

    #[test]
    fn no_failure_is_remembered_for_ever() {
        assert_eq!(attempts(ErrorKind::Registry, 4), [0, 1, 2, 3]);
        let backing_off = [0, 1, 3, 7, 15, 31, 63, 127, 255, 511, 811, 1111];
        assert_eq!(attempts(ErrorKind::Undecodable, 1200), backing_off);
    }
}
