//! Fuzzes kseek's decompression, and compares it with the stream readers of the codecs' own crates.

use std::cell::RefCell;
use std::io::Read;

use kseek::batch::{BatchDecoder, DecodeError};

use crate::encode::{Rec, V2};
use crate::{LIMIT_BYTES, decode, first_batch};

thread_local! {
    /// A decoder that has seen every earlier input, including invalid ones.
    static REUSED_DECODER: RefCell<BatchDecoder> = RefCell::new(BatchDecoder::with_limit(LIMIT_BYTES));
}

/// Checks arbitrary bytes as the compressed body of a batch with this codec number.
pub fn check(codec: u8, compressed: &[u8]) {
    if !(1..=4).contains(&codec) {
        return;
    }
    let ours = decode_body(&mut BatchDecoder::with_limit(LIMIT_BYTES), codec, compressed);
    let again = REUSED_DECODER.with_borrow_mut(|decoder| decode_body(decoder, codec, compressed));
    if let (_, Err(DecodeError::BadCompression(_) | DecodeError::TooLarge)) = ours {
        return assert_eq!(again.0, []);
    }
    assert_eq!(again, ours, "a decoder keeps nothing of one batch for the next");

    // The reference readers check more than Kafka does, such as LZ4's checksums, so their failures
    // prove nothing.
    if let Some(plain) = reference(codec, compressed) {
        assert!(plain.len() <= LIMIT_BYTES);
        assert_eq!(ours, decode_body(&mut BatchDecoder::new(), 0, &plain));
    }
}

/// Decodes `body` as the records of a batch. The batch claims more records than it can hold, so
/// that the whole body is read.
fn decode_body(
    decoder: &mut BatchDecoder,
    codec: u8,
    body: &[u8],
) -> (Vec<Rec>, Result<(), DecodeError>) {
    let mut batch = V2 { flags: codec, ..V2::new(vec![Rec::default()]) }.encode_around(body);
    batch[57..61].copy_from_slice(&i32::MAX.to_be_bytes());
    decode(decoder, first_batch(&batch))
}

/// Decompresses with the codec's own crate. Returns `None` if that crate refuses the bytes.
fn reference(codec: u8, compressed: &[u8]) -> Option<Vec<u8>> {
    match codec {
        1 => read(flate2::read::MultiGzDecoder::new(compressed)),
        2 => snappy(compressed),
        3 => lz4(compressed),
        _ => read(zstd::Decoder::with_buffer(compressed).ok()?),
    }
}

fn read(reader: impl Read) -> Option<Vec<u8>> {
    let mut plain = Vec::new();
    reader.take(2 * LIMIT_BYTES as u64).read_to_end(&mut plain).ok().map(|_| plain)
}

/// Returns `None` if input is left over, because `lz4_flex` takes an empty block for the end of the
/// frame, while Apache's reader and kseek continue.
fn lz4(mut compressed: &[u8]) -> Option<Vec<u8>> {
    read(lz4_flex::frame::FrameDecoder::new(&mut compressed)).filter(|_| compressed.is_empty())
}

fn snappy(compressed: &[u8]) -> Option<Vec<u8>> {
    let raw = |block| snap::raw::Decoder::new().decompress_vec(block).ok();
    let Some(framed) = compressed.strip_prefix(b"\x82SNAPPY\0") else { return raw(compressed) };
    let (mut rest, mut plain) = (framed.get(8..)?, Vec::new());
    while let Some((size, blocks)) = rest.split_first_chunk() {
        let block;
        (block, rest) = blocks.split_at_checked(u32::from_be_bytes(*size) as usize)?;
        plain.extend(raw(block)?);
    }
    Some(plain)
}
