//! Reads a record's value that is a whole Avro object container file.
//!
//! Such a file has a header, with the writer's schema, a codec and a 16-byte sync marker, and then
//! blocks of compressed datums. The file's own schema is used, and not the schema that the user
//! gave.

use std::cell::RefCell;
use std::io::{self, Read};

use flate2::read::DeflateDecoder;

use super::AvroSchema;
use super::reader::DatumReader;
use crate::decode::error::{Error, Reason};
use crate::decode::memory::{MemoryTracker, TrackedBuffer};
use crate::decode::schema::wire::ByteReader;
use crate::decode::visit::{Composite, MAX_RECORD_BYTES, Visitor, or_skip, too_large};

pub(super) const MAGIC: &[u8] = b"Obj\x01";

/// The most memory that parsing a schema as JSON takes, in bytes for each byte of its text.
const SCHEMA_BYTES_PER_BYTE: usize = 80;

/// Decodes the file, which must begin with `MAGIC`, into `visitor`. A file of exactly one datum
/// gives that datum, and any other file gives an array of its datums.
pub(super) fn read(
    file: &[u8],
    tracker: &MemoryTracker<'_>,
    visitor: &mut impl Visitor,
) -> Result<(), Reason> {
    let mut input = ByteReader(&file[MAGIC.len()..]);
    let ContainerMetadata { schema, codec } = read_metadata(&mut input)?;
    let _reservation = tracker.reserve(schema.len() * SCHEMA_BYTES_PER_BYTE)?;
    let schema = parse_cached(schema)?;
    let marker = input.array::<16>()?;
    let mut count = 0_usize;
    let mut data = Vec::new();
    let mut out = TrackedBuffer::new(&mut data, tracker);
    while !input.0.is_empty() {
        // A block is its number of datums, its compressed bytes and the sync marker.
        count = count.saturating_add(input.read_size()?);
        decompress(codec, input.read_sized_bytes()?, tracker, &mut out)?;
        tracker.check()?;
        if input.array()? != marker {
            return Err("a block does not end in the file's marker".into());
        }
    }

    let mut reader = DatumReader::new(&schema.0.types, &data);
    if count == 1 {
        reader.datum(visitor)?;
    } else {
        visitor.begin(Composite::Array);
        for index in 0..count {
            or_skip!(visitor.element(index), visitor => reader.datum(visitor))?;
        }
        visitor.end(Composite::Array);
    }
    reader.finish()
}

/// What decoding needs from the metadata map in a file's header.
struct ContainerMetadata<'a> {
    schema: &'a str,
    codec: &'a [u8],
}

fn read_metadata<'a>(input: &mut ByteReader<'a>) -> Result<ContainerMetadata<'a>, Reason> {
    let mut schema = None;
    let mut codec = &b"null"[..];
    // An Avro map is blocks of entries, ended by a count of zero. A negative count is followed by
    // the block's size in bytes, which is not needed.
    while let count @ (..=-1 | 1..) = input.read_long()? {
        if count < 0 {
            input.read_size()?;
        }
        for _ in 0..count.unsigned_abs() {
            match (input.read_sized_bytes()?, input.read_sized_bytes()?) {
                (b"avro.schema", text) => schema = str::from_utf8(text).ok(),
                (b"avro.codec", name) => codec = name,
                _ => {}
            }
        }
    }
    Ok(ContainerMetadata { schema: schema.ok_or("it holds no schema")?, codec })
}

/// Parses a schema. Each thread caches its last schema, since neighbouring records mostly hold the
/// same one.
fn parse_cached(text: &str) -> Result<AvroSchema, Reason> {
    thread_local!(static LAST: RefCell<Option<AvroSchema>> = const { RefCell::new(None) });
    LAST.with_borrow_mut(|last| match last {
        Some(schema) if schema.0.text == text => Ok(schema.clone()),
        _ => Ok(last.insert(AvroSchema::parse(text, []).map_err(Error::into_reason)?).clone()),
    })
}

fn decompress(
    codec: &[u8],
    block: &[u8],
    tracker: &MemoryTracker<'_>,
    out: &mut TrackedBuffer<'_, '_>,
) -> Result<(), Reason> {
    match (codec, tracker) {
        (b"null", _) => append_bounded(block, out),
        (b"deflate", _) => append_bounded(DeflateDecoder::new(block), out),
        #[cfg(feature = "snappy")]
        (b"snappy", tracker) => {
            const DAMAGED: &str = "a snappy block is damaged or too large";
            let size = snap::raw::decompress_len(block).ok();
            let size = size.filter(|&size| size <= crate::decode::visit::MAX_RECORD_BYTES);
            let _reservation = tracker.reserve(size.ok_or(DAMAGED)?)?;
            append_bounded(&decompress_snappy(block).ok_or(DAMAGED)?[..], out)
        }
        #[cfg(feature = "zstd")]
        (b"zstandard", _) => {
            append_bounded(zstd::Decoder::with_buffer(block).map_err(|it| it.to_string())?, out)
        }
        _ => Err(format!("this build lacks its codec, \"{}\"", codec.escape_ascii()).into()),
    }
}

/// Decompresses a Snappy block and checks the CRC-32 at its end. Returns `None` if the block is
/// damaged.
#[cfg(feature = "snappy")]
fn decompress_snappy(block: &[u8]) -> Option<Vec<u8>> {
    let (compressed, crc) = block.split_last_chunk()?;
    let plain = snap::raw::Decoder::new().decompress_vec(compressed).ok()?;
    (crate::checksum::ieee(&plain) == u32::from_be_bytes(*crc)).then_some(plain)
}

/// Appends a decompressor's output to `out`. Fails if `out` would exceed `MAX_RECORD_BYTES`.
pub(super) fn append_bounded(
    decompressor: impl Read,
    out: &mut TrackedBuffer<'_, '_>,
) -> Result<(), Reason> {
    // Reading one byte more than is allowed shows whether there is too much.
    let limit = (MAX_RECORD_BYTES + 1).saturating_sub(out.bytes.len());
    let copied = io::copy(&mut decompressor.take(limit as u64), out);
    let size = copied.map_err(|error| format!("it does not decompress: {error}"))?;
    if size == limit as u64 { Err(too_large()) } else { Ok(()) }
}
