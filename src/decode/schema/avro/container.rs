//! An object container file as one record's value. It is read by the schema that it holds.

use std::cell::RefCell;
use std::io::{self, Read};

use flate2::read::DeflateDecoder;

use super::AvroSchema;
use super::reader::Reader;
use crate::decode::error::{Error, Reason};
use crate::decode::memory::{Meter, Output};
use crate::decode::schema::wire::Input;
use crate::decode::visit::{Composite, MAX_RECORD_BYTES, Visitor, or_skip, too_large};

pub(super) const MAGIC: &[u8] = b"Obj\x01";

/// The most that a schema takes for each byte of its text, while it is parsed as JSON.
const SCHEMA_BYTES_PER_BYTE: usize = 80;

/// One datum is told as itself, and any other number of them as an array.
pub(super) fn read(
    file: &[u8],
    meter: &Meter<'_>,
    visitor: &mut impl Visitor,
) -> Result<(), Reason> {
    let mut input = Input(&file[MAGIC.len()..]);
    let (schema, codec) = metadata(&mut input)?;
    let _schema = meter.hold(schema.len() * SCHEMA_BYTES_PER_BYTE)?;
    let (schema, marker) = (parse(schema)?, input.array::<16>()?);
    let (mut count, mut data) = (0_usize, Vec::new());
    let mut out = Output::new(&mut data, meter);
    while !input.0.is_empty() {
        count = count.saturating_add(input.size()?);
        decompress(codec, input.sized()?, meter, &mut out)?;
        meter.check()?;
        if input.array()? != marker {
            return Err("a block does not end in the file's marker".into());
        }
    }

    let mut reader = Reader::new(&schema.0.types, &data);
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

/// The schema and the codec.
fn metadata<'a>(input: &mut Input<'a>) -> Result<(&'a str, &'a [u8]), Reason> {
    let (mut schema, mut codec) = (None, &b"null"[..]);
    while let count @ (..=-1 | 1..) = input.long()? {
        if count < 0 {
            input.size()?;
        }
        for _ in 0..count.unsigned_abs() {
            match (input.sized()?, input.sized()?) {
                (b"avro.schema", text) => schema = str::from_utf8(text).ok(),
                (b"avro.codec", name) => codec = name,
                _ => {}
            }
        }
    }
    Ok((schema.ok_or("it holds no schema")?, codec))
}

/// Neighbouring records mostly hold the same schema.
fn parse(text: &str) -> Result<AvroSchema, Reason> {
    thread_local!(static LAST: RefCell<Option<AvroSchema>> = const { RefCell::new(None) });
    LAST.with_borrow_mut(|last| match last {
        Some(schema) if schema.0.source == text => Ok(schema.clone()),
        _ => Ok(last.insert(AvroSchema::parse(text, []).map_err(Error::into_reason)?).clone()),
    })
}

fn decompress(
    codec: &[u8],
    block: &[u8],
    meter: &Meter<'_>,
    out: &mut Output<'_, '_>,
) -> Result<(), Reason> {
    match (codec, meter) {
        (b"null", _) => inflate(block, out),
        (b"deflate", _) => inflate(DeflateDecoder::new(block), out),
        #[cfg(feature = "snappy")]
        (b"snappy", meter) => {
            const DAMAGED: &str = "a snappy block is damaged or too large";
            let size = snap::raw::decompress_len(block).ok();
            let size = size.filter(|&size| size <= crate::decode::visit::MAX_RECORD_BYTES);
            let _plain = meter.hold(size.ok_or(DAMAGED)?)?;
            inflate(&unsnap(block).ok_or(DAMAGED)?[..], out)
        }
        #[cfg(feature = "zstd")]
        (b"zstandard", _) => {
            inflate(zstd::Decoder::with_buffer(block).map_err(|it| it.to_string())?, out)
        }
        _ => Err(format!("this build lacks its codec, \"{}\"", codec.escape_ascii()).into()),
    }
}

#[cfg(feature = "snappy")]
fn unsnap(block: &[u8]) -> Option<Vec<u8>> {
    let (packed, crc) = block.split_last_chunk()?;
    let plain = snap::raw::Decoder::new().decompress_vec(packed).ok()?;
    (crate::checksum::ieee(&plain) == u32::from_be_bytes(*crc)).then_some(plain)
}

/// Appends all that a decompressor gives, unless that makes more than a record may hold.
pub(super) fn inflate(decompressor: impl Read, out: &mut Output<'_, '_>) -> Result<(), Reason> {
    let room = (MAX_RECORD_BYTES + 1).saturating_sub(out.bytes.len());
    let copied = io::copy(&mut decompressor.take(room as u64), out);
    let size = copied.map_err(|error| format!("it does not decompress: {error}"))?;
    if size == room as u64 { Err(too_large()) } else { Ok(()) }
}
