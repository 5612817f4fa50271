//! A cache in which each value is made once, however many threads want it.

use std::borrow::Borrow;
use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, OnceLock, PoisonError, RwLock};

pub(super) struct Memo<K, V>(RwLock<HashMap<K, Arc<OnceLock<V>>>>);

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    /// While `make` runs, only the threads that want the same key wait.
    pub(super) fn get<Q>(&self, key: &Q, make: impl FnOnce() -> V) -> V
    where
        K: Borrow<Q>,
        Q: Eq + Hash + ToOwned<Owned = K> + ?Sized,
    {
        let cells = self.0.read().unwrap_or_else(PoisonError::into_inner);
        if let Some(value) = cells.get(key).and_then(|cell| cell.get()) {
            return value.clone();
        }
        drop(cells);
        let mut cells = self.0.write().unwrap_or_else(PoisonError::into_inner);
        let cell = Arc::clone(cells.entry(key.to_owned()).or_default());
        drop(cells);
        cell.get_or_init(make).clone()
    }
}

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(RwLock::default())
    }
}
