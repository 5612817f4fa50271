//! One side's records by digest, in bounded memory.

use std::io::{self, Read, Write};

use super::Digested;
use crate::aggregate::runs::{Entries, Runs, Total};
use crate::error::Result;

/// Records in the order of [`Digested`].
pub(super) type Sorted = Box<dyn Iterator<Item = Result<Digested>> + Send + Sync>;

/// What outgrows the memory goes to temporary files.
pub(super) struct Places {
    held: Vec<Digested>,
    memory: usize,
    runs: Runs<()>,
}

impl Places {
    pub(super) fn new(memory: usize) -> Self {
        let memory = memory.max(1024 * size_of::<Digested>());
        Self { held: Vec::new(), memory, runs: Runs::new(memory) }
    }

    pub(super) fn push(&mut self, record: Digested) -> Result<()> {
        if size_of_val(&self.held[..]) >= self.memory {
            self.runs.push(as_keys(std::mem::take(&mut self.held)))?;
        }
        self.held.push(record);
        Ok(())
    }

    /// Takes all the records out.
    pub(super) fn take_sorted(&mut self) -> Result<Sorted> {
        let Self { mut held, mut runs, .. } = std::mem::replace(self, Self::new(self.memory));
        if runs.is_empty() {
            held.sort_unstable();
            return Ok(Box::new(held.into_iter().map(Ok)));
        }
        runs.push(as_keys(held))?;
        Ok(Box::new(runs.merge()?.map(|entry| entry.map(|(key, ())| parse(&key)))))
    }
}

/// As keys whose bytes are in the same order.
fn as_keys(mut all: Vec<Digested>) -> Entries<()> {
    all.sort_unstable();
    Box::new(all.into_iter().map(|record| {
        let fields: [&[u8]; 6] = [
            &record.key.to_be_bytes(),
            &record.digest.to_be_bytes(),
            &[record.is_added.into()],
            &record.partition.to_be_bytes(),
            &record.offset.to_be_bytes(),
            &[record.is_repeat.into()],
        ];
        Ok((fields.concat(), ()))
    }))
}

fn parse(mut key: &[u8]) -> Digested {
    fn field<const N: usize>(key: &mut &[u8]) -> [u8; N] {
        let field = key.split_off(..N).and_then(|field| field.try_into().ok());
        field.expect("it was written just now")
    }
    Digested {
        key: u128::from_be_bytes(field(&mut key)),
        digest: u128::from_be_bytes(field(&mut key)),
        is_added: field(&mut key) == [1],
        partition: i32::from_be_bytes(field(&mut key)),
        offset: i64::from_be_bytes(field(&mut key)),
        is_repeat: field(&mut key) == [1],
    }
}

/// A key says it all.
impl Total for () {
    fn add(&mut self, (): Self) -> usize {
        0
    }

    fn any_word(&self) -> u64 {
        0
    }

    fn write(&self, _: &mut impl Write) -> io::Result<()> {
        Ok(())
    }

    fn read(_: &mut impl Read) -> io::Result<Self> {
        Ok(())
    }
}
