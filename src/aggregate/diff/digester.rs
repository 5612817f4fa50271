//! Computes a record's digest: the 128-bit hash that stands for it in a comparison of two topics.
//!
//! The digest covers the key, the value and the headers. If the query has decoders, a key or value
//! is hashed in its *canonical form*: bytes that depend only on what it decodes to, and not on how
//! it was encoded. A *part* is a key or a value.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_128_with_secret;

use crate::error::BoxError;
use crate::query::{CanonicalForm, Canonicalizer, Query, WriteCanonical};
use crate::record::RecordView;

/// The headers in which Confluent's and Apicurio's serializers name a key's schema, and a value's.
/// They are left out where the part was decoded, since its canonical form is what is compared.
const SCHEMA_HEADERS: [[&str; 3]; 2] = [
    ["__key_schema_id", "apicurio.key.globalId", "apicurio.key.contentId"],
    ["__value_schema_id", "apicurio.value.globalId", "apicurio.value.contentId"],
];

/// Hashes the records of one of the two topics.
#[derive(Clone)]
pub(crate) struct Digester {
    /// The hash's random secret, which both topics share.
    secret: Arc<[u8]>,
    ignored_headers: Arc<[Box<[u8]>]>,
    /// Writes keys and values in their canonical form. If this is `None`, they are hashed as the
    /// log has them.
    canonicalizer: Option<Arc<Canonicalizer>>,
}

pub(super) struct Digest {
    /// The hash of the whole record.
    pub(super) record: u128,
    /// How many bytes the key takes at the start of the buffer that was hashed.
    key_bytes: usize,
    has_failed_to_decode: bool,
}

impl Digester {
    /// Makes a digester for each of the two queries, with a new secret.
    pub(crate) fn pair(queries: [&Query; 2], ignored_headers: &[Box<[u8]>]) -> [Self; 2] {
        let random = RandomState::new();
        // These are 192 bytes, the size of XXH3's default secret.
        let secret: Arc<[u8]> = (0..24).flat_map(|n| random.hash_one(n).to_ne_bytes()).collect();
        queries.map(|query| Self {
            secret: secret.clone(),
            ignored_headers: ignored_headers.into(),
            canonicalizer: query.meaning.clone(),
        })
    }

    /// Whether the record's key or value should have been decoded with a schema, and could not be.
    pub(crate) fn fails_to_decode(&self, record: &RecordView<'_>) -> bool {
        let digest = self.digest(record, &mut Vec::new());
        digest.ok().is_none_or(|digest| digest.has_failed_to_decode)
    }

    /// Writes the record's key, value and headers to `scratch`, each after its length, and hashes
    /// those bytes. Only equal records give the same bytes.
    #[inline]
    pub(super) fn digest(
        &self,
        record: &RecordView<'_>,
        scratch: &mut Vec<u8>,
    ) -> Result<Digest, BoxError> {
        let canonicalizer = self.canonicalizer.as_deref();
        scratch.clear();
        let key_form =
            append_key_or_value(record, record.key, canonicalizer.map(|it| &*it.key), scratch)?;
        let key_bytes = scratch.len();
        let value_form =
            append_key_or_value(record, record.value, canonicalizer.map(|it| &*it.value), scratch)?;
        for header in record.headers() {
            if !self.ignores_header(header.key(), [key_form, value_form]) {
                append_with_length(Some(header.key()), scratch);
                append_with_length(header.value(), scratch);
            }
        }
        Ok(Digest {
            record: xxh3_128_with_secret(scratch, &self.secret),
            key_bytes,
            has_failed_to_decode: [key_form, value_form].contains(&CanonicalForm::Failed),
        })
    }

    /// The hash of the key alone. `scratch` must be as the call that made `digest` left it.
    pub(super) fn key_digest(&self, digest: &Digest, scratch: &[u8]) -> u128 {
        xxh3_128_with_secret(&scratch[..digest.key_bytes], &self.secret)
    }

    /// Whether a header of this name is left out. `forms` are those of the key and the value.
    #[inline]
    fn ignores_header(&self, header: &[u8], forms: [CanonicalForm; 2]) -> bool {
        let names_schema = |(form, names): (CanonicalForm, [&str; 3])| {
            form == CanonicalForm::Decoded && names.iter().any(|name| name.as_bytes() == header)
        };
        self.ignored_headers.iter().any(|name| **name == *header)
            || forms.into_iter().zip(SCHEMA_HEADERS).any(names_schema)
    }
}

/// Appends a key or a value as a length, its bytes, and a byte that says whether it was decoded.
/// Returns the form in which it was written. `stored` is the part as the log has it.
#[inline]
fn append_key_or_value(
    record: &RecordView<'_>,
    stored: Option<&[u8]>,
    write_canonical: Option<&WriteCanonical>,
    out: &mut Vec<u8>,
) -> Result<CanonicalForm, BoxError> {
    let (Some(write_canonical), Some(_)) = (write_canonical, stored) else {
        append_with_length(stored, out);
        out.push(0);
        return Ok(CanonicalForm::Bytes);
    };
    let start = out.len();
    // The length is filled in once it is known.
    out.extend(0_u32.to_ne_bytes());
    let form = write_canonical(record, out)?;
    let length = (out.len() - start - size_of::<u32>()) as u32;
    out[start..][..size_of::<u32>()].copy_from_slice(&length.to_ne_bytes());
    // This byte keeps a decoded part from equalling plain text that happens to be its canonical
    // form.
    out.push((form == CanonicalForm::Decoded).into());
    Ok(form)
}

/// Appends a length and the bytes. Null has the length `u32::MAX`.
#[inline]
fn append_with_length(part: Option<&[u8]>, out: &mut Vec<u8>) {
    out.extend(part.map_or(u32::MAX, |part| part.len() as u32).to_ne_bytes());
    out.extend_from_slice(part.unwrap_or_default());
}
