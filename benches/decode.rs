//! Measures the batch decoder's speed for each codec, in uncompressed bytes a second, and that of
//! the `kafka-protocol` crate. Both check the CRC of 16 KiB batches of JSON orders, and look for a
//! key that is not there.
//!
//! The group `lz4-block` compares kseek's own LZ4 decoder with `lz4_flex`, on the same batches
//! without framing. `lz4_flex` is built with its unsafe code, which is faster. To measure its
//! default, safe build:
//!
//! ```sh
//! cargo bench --bench decode --features lz4_flex/safe-decode -- lz4-block
//! ```

#![allow(missing_docs, reason = "criterion's macros make public items")]

#[path = "../tests/support/compress.rs"]
mod compress;
#[path = "../tests/support/encode.rs"]
mod encode;
#[path = "../src/batch/codec/lz4/block.rs"]
#[allow(unused, reason = "its tests are left out, and their helpers are not")]
mod lz4_block;

use std::hint::black_box;
use std::io::Read;

use bytes::Bytes;
use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use encode::{Compression, Rec, UNCOMPRESSED, V2};
use kafka_protocol::records::{self, RecordBatchDecoder};
use kseek::batch::{BatchDecoder, batches};

const KEY: &[u8] = b"order_0000000";
const V2_HEADER_BYTES: usize = 61;

fn decode(criterion: &mut Criterion) {
    let codecs = [
        ("none", UNCOMPRESSED),
        ("gzip", compress::GZIP),
        ("snappy", compress::SNAPPY_RAW),
        ("lz4", compress::LZ4),
        ("zstd", compress::ZSTD),
    ];
    for (name, compression) in codecs {
        let chunk = chunk(compression);
        let mut decoder = BatchDecoder::new();
        let mut group = criterion.benchmark_group(name);
        group.throughput(Throughput::Bytes(self::chunk(UNCOMPRESSED).len() as u64));
        group.bench_function("kseek", |run| {
            run.iter(|| assert_eq!(search_with_kseek(black_box(&chunk), &mut decoder), 0))
        });
        group.bench_function("kafka-protocol", |run| {
            run.iter(|| assert_eq!(search_with_kafka_protocol(black_box(chunk.clone())), 0))
        });
        group.finish();
    }
}

fn lz4_blocks(criterion: &mut Criterion) {
    let chunk = chunk(UNCOMPRESSED);
    let plain =
        Vec::from_iter(batches(&chunk).map(|batch| &batch.unwrap().as_bytes()[V2_HEADER_BYTES..]));
    let blocks = Vec::from_iter(plain.iter().map(|records| lz4_flex::block::compress(records)));

    type Decompress = fn(&[u8], &mut [u8]) -> usize;
    let decoders: [(&str, Decompress); 2] = [
        ("kseek", |block, out| lz4_block::decompress(block, out, 0).unwrap()),
        ("lz4_flex", |block, out| lz4_flex::block::decompress_into(block, out).unwrap()),
    ];
    // One buffer serves every block. It has room to spare, so that neither decoder leaves its fast
    // path early.
    let mut out = vec![0; lz4_block::FAST_PATH_BYTES];
    let mut group = criterion.benchmark_group("lz4-block");
    group.throughput(Throughput::Bytes(plain.iter().map(|records| records.len() as u64).sum()));
    for (name, decompress) in decoders {
        for (block, records) in blocks.iter().zip(&plain) {
            let size = decompress(block, &mut out);
            assert!(out[..size] == **records, "{name} is wrong");
        }
        group.bench_function(name, |run| {
            run.iter(|| blocks.iter().map(|it| decompress(it, black_box(&mut out))).sum::<usize>())
        });
    }
    group.finish();
}

/// Counts the records that have [`KEY`], using kseek's decoder.
fn search_with_kseek(chunk: &[u8], decoder: &mut BatchDecoder) -> usize {
    let mut hits = 0;
    for batch in batches(chunk).map(Result::unwrap) {
        batch.check_crc().unwrap();
        let mut records = decoder.records(batch).unwrap();
        while records.find_key(black_box(KEY)).unwrap().is_some() {
            hits += 1;
        }
    }
    hits
}

/// Counts the records that have [`KEY`], using `kafka-protocol`. That crate's codec features would
/// build more C code, so this function decompresses for it with libraries that are already built.
fn search_with_kafka_protocol(mut chunk: Bytes) -> usize {
    let decompress = |input: &mut Bytes, codec| {
        let input = std::mem::take(input);
        let mut output = Vec::new();
        match codec {
            records::Compression::None => return Ok(input),
            records::Compression::Gzip => {
                _ = flate2::read::GzDecoder::new(&input[..]).read_to_end(&mut output)?
            }
            records::Compression::Snappy => {
                output = snap::raw::Decoder::new().decompress_vec(&input)?
            }
            records::Compression::Lz4 => {
                _ = lz4_flex::frame::FrameDecoder::new(&input[..]).read_to_end(&mut output)?
            }
            records::Compression::Zstd => output = zstd::decode_all(&input[..])?,
        }
        Ok(Bytes::from(output))
    };
    let mut hits = 0;
    while !chunk.is_empty() {
        let batch =
            RecordBatchDecoder::decode_with_custom_compression(&mut chunk, Some(decompress))
                .unwrap();
        hits += batch.records.iter().filter(|record| record.key.as_deref() == Some(KEY)).count();
    }
    hits
}

/// Encodes about 4 MiB of records, in 256 batches.
fn chunk(compression: Compression) -> Bytes {
    let mut random = fastrand::Rng::with_seed(1);
    let mut order = |offset: i64| {
        let key = format!("order_{}", 1_000_000 + offset / 4 + random.i64(0..5000));
        let value = format!(
            r#"{{"order_id":"{key}","status":"{}","customer":{},"amount":{},"currency":"EUR","city":"{}","items":[{{"sku":"SKU-{}","quantity":{}}}],"trace":"{:x}"}}"#,
            ["created", "paid", "packed", "shipped"][random.usize(..4)],
            random.u32(..900_000),
            f64::from(random.u32(..100_000)) / 100.0,
            ["Accra", "Bergen", "Cusco", "Dunedin", "Kochi"][random.usize(..5)],
            random.u32(..50_000),
            random.u32(1..6),
            random.u128(..),
        );
        Rec::new(offset, 1_767_225_600_000 + 160 * offset, key, value)
    };
    let batch = |first| {
        V2 { compression, ..V2::new((first..first + 73).map(&mut order).collect()) }.encode()
    };
    (0..256).map(|batch| 73 * batch).flat_map(batch).collect()
}

criterion_group!(benches, decode, lz4_blocks);
criterion_main!(benches);
