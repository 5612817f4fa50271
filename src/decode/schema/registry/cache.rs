//! A cache of what has been fetched from a registry.
//!
//! It is a hash table with a fixed number of linked lists. Entries are never removed and every link
//! is a `OnceLock`, so reading a cached value takes no lock. A failure to make a value is cached
//! too, but only for a time.

use std::hash::{BuildHasher, Hash};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use foldhash::fast::RandomState;

use crate::decode::error::{Error, Result};
use crate::mutex::lock;

/// The number of linked lists in the hash table.
const CHAINS: usize = 256;

/// How long a failure is cached at first: long enough that the threads which waited for one attempt
/// share its error.
const FIRST_ERROR_LIFETIME: Duration = Duration::from_secs(1);
/// A missing schema may yet be registered, or be replicated to the instance that was asked, so the
/// request is repeated. The failure is cached twice as long each time, up to this limit, so that a
/// long scan makes few such requests.
const LONGEST_ERROR_LIFETIME: Duration = Duration::from_secs(300);

/// Maps a name and a small `Copy` key to a value, which is made once however many threads want it.
/// The key is in two parts so that a look-up can borrow the name.
pub(super) struct FetchCache<K, V> {
    chains: Box<[Link<K, V>]>,
    hasher: RandomState,
}

type Link<K, V> = OnceLock<Box<CacheNode<K, V>>>;

struct CacheNode<K, V> {
    name: Box<str>,
    key: K,
    value: OnceLock<V>,
    /// The last failure to make the value. The mutex is also held while the value is being made.
    failure: Mutex<Option<CachedError>>,
    next: Link<K, V>,
}

/// An error that is returned without another attempt, until `lifetime` has passed since `at`.
struct CachedError {
    error: Error,
    at: Instant,
    lifetime: Duration,
}

impl<K: Copy + Eq + Hash, V> FetchCache<K, V> {
    pub(super) fn new() -> Self {
        Self { chains: (0..CHAINS).map(|_| OnceLock::new()).collect(), hasher: Default::default() }
    }

    /// Returns the cached value, or else makes it with `make`. While `make` runs, only the threads
    /// that want the same value wait.
    #[inline]
    pub(super) fn get(&self, name: &str, key: K, make: impl FnOnce() -> Result<V>) -> Result<&V> {
        let mut link = &self.chains[self.hasher.hash_one((name, key)) as usize % CHAINS];
        // Follow the list to the node for this key. `get_or_init` appends that node if the list
        // ends.
        let node = loop {
            let node = link.get_or_init(|| Box::new(CacheNode::new(name, key)));
            if node.key == key && *node.name == *name {
                break node;
            }
            link = &node.next;
        };
        node.value.get().map_or_else(|| node.fill(make, Instant::now), Ok)
    }
}

impl<K, V> CacheNode<K, V> {
    fn new(name: &str, key: K) -> Self {
        Self {
            name: name.into(),
            key,
            value: OnceLock::new(),
            failure: Mutex::new(None),
            next: OnceLock::new(),
        }
    }

    /// Makes the value, unless another thread has made it or a failure is still cached.
    #[cold]
    fn fill(&self, make: impl FnOnce() -> Result<V>, now: impl Fn() -> Instant) -> Result<&V> {
        let mut last = lock(&self.failure);
        if let Some(value) = self.value.get() {
            return Ok(value);
        }
        if let Some(failure) = last.as_ref().filter(|it| now() < it.at + it.lifetime) {
            return Err(failure.error.clone());
        }
        let error = match make() {
            Ok(value) => return Ok(self.value.get_or_init(|| value)),
            Err(error) => error,
        };
        // "Undecodable" means that the schema is missing or unusable. Any other failure, such as an
        // outage, is retried soon.
        let lifetime = match &*last {
            Some(last) if error.is_undecodable() => LONGEST_ERROR_LIFETIME.min(2 * last.lifetime),
            _ => FIRST_ERROR_LIFETIME,
        };
        *last = Some(CachedError { error: error.clone(), at: now(), lifetime });
        Err(error)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::decode::ErrorKind;

    #[test]
    fn each_value_is_made_once() {
        let cache = FetchCache::new();
        for round in 0..2 {
            for (name, key) in (0..2000).flat_map(|key| [("a", key), ("b", key)]) {
                let made = cache.get(name, key, || Ok((name, key, round)));
                assert_eq!(made, Ok(&(name, key, 0)));
            }
        }
    }

    /// Asks for a value once a second while making it always fails, and returns the seconds at
    /// which the cache tried to make it.
    fn attempts(kind: ErrorKind, seconds: u64) -> Vec<u64> {
        let node = CacheNode::new("", ());
        let start = Instant::now();
        let at = |second| move || start + Duration::from_secs(second);
        let mut attempts = Vec::new();
        for second in 0..seconds {
            let fail = || {
                attempts.push(second);
                Err(Error::new(kind, "no"))
            };
            assert!(node.fill(fail, at(second)).is_err());
        }
        assert_eq!(node.fill(|| Ok(7), at(seconds + 300)), Ok(&7));
        attempts
    }

    #[test]
    fn no_failure_is_remembered_for_ever() {
        assert_eq!(attempts(ErrorKind::Registry, 4), [0, 1, 2, 3]);
        let backing_off = [0, 1, 3, 7, 15, 31, 63, 127, 255, 511, 811, 1111];
        assert_eq!(attempts(ErrorKind::Undecodable, 1200), backing_off);
    }
}
