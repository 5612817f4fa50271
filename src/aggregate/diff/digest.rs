//! The hash that stands for a record in a comparison.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_128_with_secret;

use crate::error::BoxError;
use crate::query::{CanonicalForm, Canonicalizer, Query, WriteCanonical};
use crate::record::RecordView;

/// The headers in which Confluent's and Apicurio's serializers name a key's schema, and a value's.
const SCHEMA_HEADERS: [[&str; 3]; 2] = [
    ["__key_schema_id", "apicurio.key.globalId", "apicurio.key.contentId"],
    ["__value_schema_id", "apicurio.value.globalId", "apicurio.value.contentId"],
];

/// Hashes one side's records.
#[derive(Clone)]
pub(crate) struct Digester {
    secret: Arc<[u8]>,
    ignored_headers: Arc<[Box<[u8]>]>,
    meaning: Option<Arc<Canonicalizer>>,
}

pub(super) struct Digest {
    pub(super) record: u128,
    /// How many of the scratch buffer's first bytes are the key's.
    key_bytes: usize,
    has_failed_to_decode: bool,
}

impl Digester {
    /// One for each side, with a new secret.
    pub(crate) fn pair(queries: [&Query; 2], ignored_headers: &[Box<[u8]>]) -> [Self; 2] {
        let random = RandomState::new();
        let secret: Arc<[u8]> = (0..24).flat_map(|n| random.hash_one(n).to_ne_bytes()).collect();
        queries.map(|query| Self {
            secret: secret.clone(),
            ignored_headers: ignored_headers.into(),
            meaning: query.meaning.clone(),
        })
    }

    /// Whether a schema should have read the record, and could not.
    pub(crate) fn fails_to_decode(&self, record: &RecordView<'_>) -> bool {
        let digest = self.digest(record, &mut Vec::new());
        digest.ok().is_none_or(|digest| digest.has_failed_to_decode)
    }

    /// Hashes bytes that only records alike share: each part with its length, which null has none of.
    #[inline]
    pub(super) fn digest(
        &self,
        record: &RecordView<'_>,
        scratch: &mut Vec<u8>,
    ) -> Result<Digest, BoxError> {
        let meaning = self.meaning.as_deref();
        scratch.clear();
        let key = add_side(record, record.key, meaning.map(|it| &*it.key), scratch)?;
        let key_bytes = scratch.len();
        let value = add_side(record, record.value, meaning.map(|it| &*it.value), scratch)?;
        for header in record.headers() {
            if !self.ignores(header.key(), [key, value]) {
                add(Some(header.key()), scratch);
                add(header.value(), scratch);
            }
        }
        Ok(Digest {
            record: xxh3_128_with_secret(scratch, &self.secret),
            key_bytes,
            has_failed_to_decode: [key, value].contains(&CanonicalForm::Failed),
        })
    }

    /// The hash of the key alone, from the scratch buffer that made a digest.
    pub(super) fn key_digest(&self, digest: &Digest, scratch: &[u8]) -> u128 {
        xxh3_128_with_secret(&scratch[..digest.key_bytes], &self.secret)
    }

    #[inline]
    fn ignores(&self, header: &[u8], spellings: [CanonicalForm; 2]) -> bool {
        let names_schema = |(spelling, names): (CanonicalForm, [&str; 3])| {
            spelling == CanonicalForm::Decoded && names.iter().any(|name| name.as_bytes() == header)
        };
        self.ignored_headers.iter().any(|name| **name == *header)
            || spellings.into_iter().zip(SCHEMA_HEADERS).any(names_schema)
    }
}

#[inline]
fn add_side(
    record: &RecordView<'_>,
    stored: Option<&[u8]>,
    spell: Option<&WriteCanonical>,
    out: &mut Vec<u8>,
) -> Result<CanonicalForm, BoxError> {
    let Some(spell) = spell.filter(|_| stored.is_some()) else {
        add(stored, out);
        out.push(0);
        return Ok(CanonicalForm::Bytes);
    };
    let start = out.len();
    out.extend(0_u32.to_ne_bytes());
    let spelling = spell(record, out)?;
    let length = (out.len() - start - size_of::<u32>()) as u32;
    out[start..][..size_of::<u32>()].copy_from_slice(&length.to_ne_bytes());
    // Text that spells a decoded record is not that record.
    out.push((spelling == CanonicalForm::Decoded).into());
    Ok(spelling)
}

#[inline]
fn add(part: Option<&[u8]>, out: &mut Vec<u8>) {
    out.extend(part.map_or(u32::MAX, |part| part.len() as u32).to_ne_bytes());
    out.extend_from_slice(part.unwrap_or_default());
}
