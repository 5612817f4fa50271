//! The keys that a scan looks for.

use foldhash::HashMap;

use crate::query::Query;

/// The keys that can match, numbered in the order given.
pub(super) enum Keys {
    Any,
    One(Box<[u8]>),
    Many(HashMap<Box<[u8]>, usize>),
}

impl Keys {
    pub(super) fn of(query: &Query) -> Self {
        let Some(keys) = &query.keys else {
            let only = query.filters.iter().find_map(|filter| filter.only_key());
            return only.map_or(Self::Any, |key| Self::One(key.into()));
        };
        let mut numbers = HashMap::default();
        for key in keys {
            let next = numbers.len();
            numbers.entry(key.clone()).or_insert(next);
        }
        if numbers.len() == 1 { Self::One(keys[0].clone()) } else { Self::Many(numbers) }
    }

    /// Each key once, in order.
    pub(super) fn list(&self) -> Vec<&[u8]> {
        match self {
            Self::Any => Vec::new(),
            Self::One(key) => vec![key],
            Self::Many(numbers) => {
                let mut list = vec![&[][..]; numbers.len()];
                numbers.iter().for_each(|(key, &number)| list[number] = key);
                list
            }
        }
    }

    /// The number of a key that matched.
    pub(super) fn number(&self, key: Option<&[u8]>) -> usize {
        match (self, key) {
            (Self::Many(numbers), Some(key)) => numbers[key],
            _ => 0,
        }
    }
}
