//! Keys in the order in which they were first added. There may be millions, so they share buffers.

use std::hash::BuildHasher;

use hashbrown::HashTable;

use crate::search::error::{Error, Result};

/// One of a look-up's keys.
#[derive(Clone, Copy, Debug)]
pub struct Key<'a> {
    pub(crate) typed: &'a [u8],
    /// What a query knows it by: the stored key, unless keys are matched decoded.
    pub(crate) name: &'a [u8],
}

impl<'a> Key<'a> {
    /// The key as it was typed, or as its file has it.
    pub fn typed(&self) -> &'a [u8] {
        self.typed
    }
}

/// A key's place is its number in that order.
#[derive(Default)]
pub(super) struct KeySet {
    typed: Strings,
    /// `None` for as long as each key is named as it is typed.
    names: Option<Strings>,
    indexes: HashTable<u32>,
    hasher: foldhash::fast::RandomState,
}

#[derive(Clone, Default)]
struct Strings {
    bytes: Vec<u8>,
    ends: Vec<u32>,
}

impl KeySet {
    pub(super) fn with_capacity(keys: usize) -> Self {
        Self { indexes: HashTable::with_capacity(keys), ..Self::default() }
    }

    pub(super) fn len(&self) -> usize {
        self.typed.ends.len()
    }

    pub(super) fn get(&self, index: usize) -> Key<'_> {
        let typed = self.typed.get(index);
        Key { typed, name: self.names.as_ref().map_or(typed, |names| names.get(index)) }
    }

    pub(super) fn index_of(&self, name: &[u8]) -> Option<usize> {
        let is_it = |&index: &u32| self.get(index as usize).name == name;
        self.indexes.find(self.hasher.hash_one(name), is_it).map(|&index| index as usize)
    }

    /// Gives the key's place, which is an old one if the set has that name already.
    pub(super) fn insert(&mut self, Key { typed, name }: Key<'_>) -> Result<usize> {
        if let Some(index) = self.index_of(name) {
            return Ok(index);
        }
        let index = self.len();
        if self.names.is_some() || name != typed {
            self.names.get_or_insert_with(|| self.typed.clone()).push(name)?;
        }
        self.typed.push(typed)?;
        let names = self.names.as_ref().unwrap_or(&self.typed);
        let rehash = |&index: &u32| self.hasher.hash_one(names.get(index as usize));
        self.indexes.insert_unique(self.hasher.hash_one(name), index as u32, rehash);
        Ok(index)
    }

    /// Frees the table, after which [`index_of`](Self::index_of) finds nothing.
    pub(super) fn drop_hash_table(&mut self) {
        self.indexes = HashTable::new();
    }
}

impl Strings {
    fn get(&self, index: usize) -> &[u8] {
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.bytes[start as usize..self.ends[index] as usize]
    }

    fn push(&mut self, string: &[u8]) -> Result<()> {
        let end = u32::try_from(self.bytes.len() + string.len());
        self.ends.push(end.map_err(|_| Error::new("the keys take more than 4 GiB"))?);
        self.bytes.extend_from_slice(string);
        Ok(())
    }
}
