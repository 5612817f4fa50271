//! A set of keys that keeps their order. There may be millions, so all their bytes share one
//! buffer.

use std::hash::BuildHasher;

use hashbrown::HashTable;

use crate::search::error::{Error, Result};

/// One of a look-up's keys.
#[derive(Clone, Copy, Debug)]
pub struct Key<'a> {
    /// The key as a person wrote it, such as `42` for a key that is stored as eight bytes.
    pub(crate) typed: &'a [u8],
    /// A key's name is the form in which a query compares it: the stored bytes, or a canonical form
    /// if keys are compared decoded.
    pub(crate) name: &'a [u8],
}

impl<'a> Key<'a> {
    /// The key as it was typed, or as its file has it.
    pub fn typed(&self) -> &'a [u8] {
        self.typed
    }
}

/// Distinct keys. A key's index is its number in the order of insertion.
#[derive(Default)]
pub(super) struct KeySet {
    typed: ByteStrings,
    /// `None` while every key's name equals its typed form.
    names: Option<ByteStrings>,
    /// The keys' indexes, hashed by name.
    indexes: HashTable<u32>,
    hasher: foldhash::fast::RandomState,
}

/// Byte strings that are stored end to end. `ends` has the offset just past each.
#[derive(Clone, Default)]
struct ByteStrings {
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
        let has_name = |&index: &u32| self.get(index as usize).name == name;
        self.indexes.find(self.hasher.hash_one(name), has_name).map(|&index| index as usize)
    }

    /// Returns the key's index. If the set already has a key of that name, nothing is added.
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

    /// Frees the hash table, after which [`index_of`](Self::index_of) finds nothing.
    pub(super) fn drop_hash_table(&mut self) {
        self.indexes = HashTable::new();
    }
}

impl ByteStrings {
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
