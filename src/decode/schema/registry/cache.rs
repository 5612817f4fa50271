//! A cache that only grows, so that reading it takes no lock.

use std::hash::{BuildHasher, Hash};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use foldhash::fast::RandomState;

use crate::decode::error::{Error, Result};
use crate::stats::lock;

const CHAINS: usize = 256;

/// Long enough that the threads which waited for one attempt share its outcome.
const FAILURE_LIFE: Duration = Duration::from_secs(1);

/// Values by a name and a number, each made once however many threads want it.
pub(super) struct Cache<N, V> {
    chains: Box<[Link<N, V>]>,
    hasher: RandomState,
}

type Link<N, V> = OnceLock<Box<Entry<N, V>>>;

struct Entry<N, V> {
    name: Box<str>,
    number: N,
    /// What is wrong with a schema stays wrong.
    value: OnceLock<Result<V>>,
    /// Held while the value is made. A registry that gave no answer may give one later.
    failure: Mutex<Option<(Error, Instant)>>,
    next: Link<N, V>,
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
        entry.value.get().map_or_else(|| entry.fill(make), Ok)?.as_ref().map_err(Error::clone)
    }
}

impl<N, V> Entry<N, V> {
    #[cold]
    fn fill(&self, make: impl FnOnce() -> Result<V>) -> Result<&Result<V>> {
        let mut failure = lock(&self.failure);
        match (self.value.get(), &*failure) {
            (Some(value), _) => Ok(value),
            (None, Some((error, at))) if at.elapsed() < FAILURE_LIFE => Err(error.clone()),
            (None, _) => match make() {
                Err(error) if !error.is_undecodable() => {
                    Err(failure.insert((error, Instant::now())).0.clone())
                }
                made => Ok(self.value.get_or_init(|| made)),
            },
        }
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

    #[test]
    fn only_a_registry_that_was_down_is_asked_again() {
        let cache = Cache::new();
        for (number, kind) in [(1, ErrorKind::Registry), (2, ErrorKind::Undecodable)] {
            assert!(cache.get("", number, || Err(Error::new(kind, "no"))).is_err());
        }
        std::thread::sleep(FAILURE_LIFE);
        assert_eq!([1, 2].map(|number| cache.get("", number, || Ok(())).is_ok()), [true, false]);
    }
}
