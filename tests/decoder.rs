//! Tests of the public batch decoder, on valid, unusual and corrupt batches from the test encoder.

#![cfg(feature = "codecs")]

#[path = "support/compress.rs"]
mod compress;
#[path = "support/encode.rs"]
mod encode;

use std::io::Write;

use compress::{GZIP, LZ4, SNAPPY_FRAMED, SNAPPY_RAW, ZSTD};
use encode::{
    Compression, DELETE_HORIZON, LOG_APPEND_TIME, Rec, UNCOMPRESSED, V2, message, seal, wrapper,
};
use kseek::batch::{Batch, BatchDecoder, Codec, ControlKind, DecodeError, batches};
use kseek::{RecordView, TimestampType};
use lz4_flex::frame::{BlockMode, FrameInfo};

/// Checks the CRC of every batch in `bytes`, and returns all their records.
fn decode(bytes: &[u8]) -> Result<Vec<Rec>, DecodeError> {
    decode_with(bytes, &mut BatchDecoder::new())
}

fn decode_with(bytes: &[u8], decoder: &mut BatchDecoder) -> Result<Vec<Rec>, DecodeError> {
    let mut all = Vec::new();
    for batch in batches(bytes) {
        batch?.check_crc()?;
        for record in decoder.records(batch?)? {
            all.push(to_rec(record?));
        }
    }
    Ok(all)
}

/// Copies a record, and asserts that its accessors agree with one another.
fn to_rec(record: RecordView<'_>) -> Rec {
    assert_eq!(record.headers().len(), record.headers().count());
    assert_eq!(record.is_tombstone(), record.value().is_none());
    Rec {
        offset: record.offset(),
        timestamp: record.timestamp().unwrap_or(-1),
        key: record.key().map(Vec::from),
        value: record.value().map(Vec::from),
        headers: record
            .headers()
            .map(|header| (header.key().into(), header.value().map(Vec::from)))
            .collect(),
    }
}

fn first_batch(bytes: &[u8]) -> Batch<'_> {
    batches(bytes).next().unwrap().unwrap()
}

fn two_records() -> Vec<Rec> {
    vec![Rec::new(10, 1000, "a", "1"), Rec::new(12, 900, "b", "2")]
}

/// Returns two records whose values span several blocks of any codec.
fn large_records() -> Vec<Rec> {
    let mut random = fastrand::Rng::with_seed(1);
    let noise: Vec<_> = (0..70_000).map(|_| random.u8(..)).collect();
    vec![Rec::new(0, 1, "noise", noise), Rec::new(1, 2, "text", "order ".repeat(60_000))]
}

#[test]
fn what_is_written_comes_back_in_every_format_and_codec() {
    let mut random = fastrand::Rng::with_seed(7);
    let mut decoder = BatchDecoder::new();
    for round in 0..=u8::MAX {
        let magic = round % 3;
        let compression = compress::ALL[random.usize(..if round % 3 == 2 { 6 } else { 5 })];
        let mut offset = random.i64(1..1 << 40);
        let mut record = |_| {
            let mut bytes = || {
                random.bool().then(|| vec![random.u8(..3); random.usize(..3) * random.usize(..90)])
            };
            let key = bytes();
            let value = bytes();
            let headers =
                (0..3).filter(|_| magic == 2).filter_map(|_| Some((bytes()?, bytes()))).collect();
            offset += random.i64(1..4);
            Rec {
                offset,
                timestamp: if magic == 0 { -1 } else { random.i64(-1..1 << 41) },
                key,
                value,
                headers,
            }
        };
        let records: Vec<_> = (0..=round % 17).map(&mut record).collect();
        let bytes = match (magic, compression.0) {
            (2, _) => V2 { compression, ..V2::new(records.clone()) }.encode(),
            (_, 0) => records.iter().flat_map(|record| message(magic, 0, record)).collect(),
            _ => wrapper(magic, 0, compression, &records),
        };
        assert_eq!(decode_with(&bytes, &mut decoder).unwrap(), records);

        for key in records.iter().filter_map(|record| record.key.as_deref()) {
            let mut found = Vec::new();
            for batch in batches(&bytes) {
                let mut rest = decoder.records(batch.unwrap()).unwrap();
                found.extend(std::iter::from_fn(|| rest.find_key(key).unwrap().map(to_rec)));
            }
            assert!(
                found.iter().eq(records.iter().filter(|record| record.key.as_deref() == Some(key)))
            );
        }
    }
}

#[test]
fn keys_that_differ_only_at_one_end_are_told_apart() {
    let keys = ["order_10086", "Order_10086", "order_10087", "order_1008", "order_100866"];
    let bytes =
        V2::new((keys.iter().zip(0..)).map(|(key, offset)| Rec::new(offset, 0, key, "")).collect())
            .encode();
    for (key, offset) in keys.iter().zip(0..) {
        let mut decoder = BatchDecoder::new();
        let mut records = decoder.records(first_batch(&bytes)).unwrap();
        assert_eq!(records.find_key(key.as_bytes()).unwrap().unwrap().offset(), offset);
        assert_eq!(records.find_key(key.as_bytes()), Ok(None));
    }
}

#[test]
fn every_header_field_is_read() {
    let flags = DELETE_HORIZON | encode::TRANSACTIONAL;
    let written = V2 {
        base_offset: 8,
        last_offset: 15,
        base_timestamp: 5000,
        flags,
        producer_id: 0,
        compression: LZ4,
        ..V2::new(two_records())
    };
    let bytes = written.encode();
    let batch = first_batch(&bytes);
    assert_eq!((batch.magic(), batch.codec(), batch.as_bytes()), (2, Codec::Lz4, &bytes[..]));
    assert_eq!(
        (batch.base_offset(), batch.last_offset(), batch.record_count()),
        (Some(8), 15, Some(2))
    );
    assert_eq!(
        [batch.base_timestamp(), batch.delete_horizon(), batch.max_timestamp()],
        [5000, 5000, 1000].map(Some)
    );
    assert_eq!(
        (batch.producer_id(), batch.producer_epoch(), batch.base_sequence()),
        (Some(0), Some(0), Some(0))
    );
    assert_eq!(
        (batch.leader_epoch(), batch.is_transactional(), batch.is_control()),
        (Some(0), true, false)
    );
    assert_eq!(batch.crc().to_be_bytes(), bytes[17..21]);
    assert_eq!(decode(&bytes).unwrap(), two_records());

    let plain = V2 { max_timestamp: -1, ..V2::new(two_records()) }.encode();
    let plain = first_batch(&plain);
    assert_eq!(
        (plain.producer_id(), plain.producer_epoch(), plain.base_sequence()),
        (None, None, None)
    );
    assert_eq!(
        (plain.delete_horizon(), plain.max_timestamp(), plain.is_transactional()),
        (None, None, false)
    );
}

#[test]
fn a_legacy_header_lacks_the_fields_of_v2() {
    let single = message(0, 0xf0, &two_records()[0]);
    let wrapped = wrapper(1, 0, GZIP, &two_records());
    let single = first_batch(&single);
    let wrapped = first_batch(&wrapped);
    assert_eq!(
        (single.base_offset(), single.last_offset(), single.record_count()),
        (Some(10), 10, Some(1))
    );
    assert_eq!(
        (single.timestamp_type(), single.max_timestamp(), single.is_control()),
        (None, None, false)
    );
    assert_eq!(
        (wrapped.base_offset(), wrapped.last_offset(), wrapped.record_count()),
        (None, 12, None)
    );
    assert_eq!(
        (wrapped.max_timestamp(), wrapped.producer_id(), wrapped.leader_epoch()),
        (Some(1000), None, None)
    );
}

#[test]
fn under_log_append_time_every_record_has_the_batchs_time() {
    let v2 = V2 { flags: LOG_APPEND_TIME, ..V2::new(two_records()) }.encode();
    for bytes in [v2, wrapper(1, LOG_APPEND_TIME, GZIP, &two_records())] {
        let mut decoder = BatchDecoder::new();
        let times = decoder
            .records(first_batch(&bytes))
            .unwrap()
            .map(|it| it.map(|it| (it.timestamp(), it.timestamp_type())));
        assert!(times.eq([Ok((Some(1000), Some(TimestampType::Append))); 2]));
    }
}

#[test]
fn markers_are_read_and_may_be_empty_or_of_unknown_types() {
    let control = |batch: V2| {
        BatchDecoder::new()
            .control(first_batch(&batch.encode()))
            .map(|it| it.map(|it| (it.kind(), it.coordinator_epoch())))
    };
    let marker = V2::marker(5, 0, 1, true);
    let keyed = |key: &[u8]| V2 { records: vec![Rec::new(5, 0, key, [0; 6])], ..marker.clone() };
    assert_eq!(control(marker.clone()), Ok(Some((ControlKind::Commit, Some(7)))));
    assert_eq!(control(V2::marker(5, 0, 1, false)), Ok(Some((ControlKind::Abort, Some(7)))));
    assert_eq!(control(keyed(&[0, 9, 0, 6, 1])), Ok(Some((ControlKind::Other(6), None))));
    assert_eq!(control(keyed(&[0, 0, 0])), Err(DecodeError::BadRecord));
    assert_eq!(control(V2 { records: Vec::new(), ..marker }), Ok(None));
    assert_eq!(control(V2::new(two_records())), Ok(None));
}

#[test]
fn an_unfinished_tail_is_a_status_wherever_it_is_cut() {
    for whole in [
        V2::new(two_records()).encode(),
        message(0, 0, &Rec::default()),
        message(1, 0, &Rec::default()),
    ] {
        for cut in 0..whole.len() {
            let bytes = [&whole[..], &whole[..cut]].concat();
            let mut batches = batches(&bytes);
            assert_eq!(batches.by_ref().map(Result::unwrap).count(), 1);
            assert_eq!(batches.remainder(), &whole[..cut]);
        }
    }
}

#[test]
fn every_flipped_bit_under_the_crc_is_noticed() {
    for (valid, first) in
        [(V2::new(two_records()).encode(), 17), (wrapper(1, 0, GZIP, &two_records()), 17)]
    {
        for bit in 8 * first..8 * valid.len() {
            let mut bytes = valid.clone();
            bytes[bit / 8] ^= 1 << (bit % 8);
            assert!(matches!(decode(&bytes), Err(DecodeError::BadCrc | DecodeError::BadCodec)));
        }
    }
}

#[test]
fn bad_framing_is_named_and_ends_the_batches() {
    let v2 = V2::new(two_records()).encode();
    let v1 = message(1, 0, &two_records()[0]);
    let v0 = message(0, 0, &two_records()[0]);
    let cases = [
        (&v2, 8, 0x80, DecodeError::BadLength),
        (&v2, 11, 48, DecodeError::BadLength),
        (&v1, 11, 21, DecodeError::BadLength),
        (&v0, 11, 13, DecodeError::BadLength),
        (&v2, 16, 3, DecodeError::BadMagic),
        (&v2, 22, 5, DecodeError::BadCodec),
        (&v1, 17, 4, DecodeError::BadCodec),
    ];
    for (valid, at, byte, error) in cases {
        let mut bytes = valid.clone();
        bytes[at] = byte;
        assert_eq!(batches(&bytes).map(|batch| batch.err()).collect::<Vec<_>>(), [Some(error)]);
    }
}

#[test]
fn records_must_fill_their_batch_exactly() {
    let one = V2::new(vec![Rec::default()]);
    let cases: [(&[u8], _); 8] = [
        (&[12, 0, 0, 0, 1, 1, 0], None),
        (&[], Some(DecodeError::BadCount)),
        (&[12, 0, 0, 0, 1, 1, 0, 12, 0, 0, 0, 1, 1, 0], Some(DecodeError::BadCount)),
        (&[14, 0, 0, 0, 1, 1, 0], Some(DecodeError::BadRecord)),
        (&[14, 0, 0, 0, 1, 1, 0, 0], Some(DecodeError::BadRecord)),
        (&[12, 0, 0, 0, 1, 1, 1], Some(DecodeError::BadRecord)),
        (&[12, 0, 0, 0, 1, 1, 2], Some(DecodeError::BadRecord)),
        (&[16, 0, 0, 0, 1, 1, 2, 1, 1], Some(DecodeError::BadRecord)),
    ];
    for (body, error) in cases {
        let bytes = one.encode_around(body);
        assert_eq!(decode(&bytes).err(), error, "{body:?}");
        assert!(
            BatchDecoder::new()
                .records(first_batch(&bytes))
                .unwrap()
                .filter(Result::is_err)
                .count()
                <= 1
        );
    }
    let mut negative = one.encode();
    negative[57] = 0xff;
    seal(&mut negative);
    assert_eq!(decode(&negative), Err(DecodeError::BadCount));
}

#[test]
fn a_legacy_wrapper_must_hold_whole_plain_messages_of_its_own_format() {
    let decode_wrapped = |offset, inner: Option<Vec<u8>>| {
        decode(&message(
            1,
            GZIP.0,
            &Rec { offset, value: inner.map(|inner| GZIP.1(&inner)), ..Rec::default() },
        ))
    };
    let plain = message(1, 0, &two_records()[0]);
    let mut padded = [&plain[..], &[0]].concat();
    padded[11] += 1;
    let torn = [&plain[..], &plain[..20]].concat();
    for inner in [
        None,
        Some(vec![]),
        Some(torn),
        Some(padded),
        Some(message(0, 0, &two_records()[0])),
        Some(wrapper(1, 0, GZIP, &two_records())),
    ] {
        assert_eq!(decode_wrapped(50, inner), Err(DecodeError::BadRecord));
    }
    assert_eq!(decode_wrapped(9, Some(plain.clone())), Err(DecodeError::BadRecord));
    for (wrapper_offset, offset) in [(0, 10), (10, 10), (50, 50)] {
        assert_eq!(decode_wrapped(wrapper_offset, Some(plain.clone())).unwrap()[0].offset, offset);
    }
}

#[test]
fn every_framing_of_a_codec_is_read() {
    fn halves(bytes: &[u8], compress: fn(&[u8]) -> Vec<u8>) -> Vec<u8> {
        bytes.chunks(bytes.len().div_ceil(2)).flat_map(compress).collect()
    }
    let framings: [Compression; 10] = [
        (GZIP.0, |bytes| halves(bytes, GZIP.1)),
        (GZIP.0, |bytes| {
            let builder =
                flate2::GzBuilder::new().extra([1, 0, 3]).filename("name").comment("comment");
            let mut encoder = builder.write(Vec::new(), flate2::Compression::fast());
            encoder.write_all(bytes).and_then(|()| encoder.finish()).unwrap()
        }),
        (GZIP.0, |bytes| {
            let mut with_header_crc = GZIP.1(bytes);
            with_header_crc[3] |= 2;
            with_header_crc.splice(10..10, [0, 0]);
            with_header_crc
        }),
        (ZSTD.0, |bytes| halves(bytes, ZSTD.1)),
        (SNAPPY_FRAMED.0, |bytes| halves(bytes, SNAPPY_FRAMED.1)),
        (SNAPPY_FRAMED.0, |bytes| {
            let mut little_endian_versions = SNAPPY_FRAMED.1(bytes);
            little_endian_versions[8..16].reverse();
            little_endian_versions
        }),
        (LZ4.0, |bytes| compress::lz4(bytes, FrameInfo::new().block_mode(BlockMode::Linked))),
        (LZ4.0, |bytes| {
            let info = FrameInfo::new().content_size(Some(bytes.len() as u64));
            compress::lz4(bytes, info.block_checksums(true).content_checksum(true))
        }),
        (LZ4.0, |bytes| {
            let mut with_empty_block = LZ4.1(bytes);
            with_empty_block.splice(7..7, [1, 0, 0, 0, 0]);
            with_empty_block
        }),
        (LZ4.0, |bytes| {
            let mut wrong_header_checksum = LZ4.1(bytes);
            wrong_header_checksum[6] ^= 0xff;
            wrong_header_checksum
        }),
    ];
    for compression in framings.into_iter().chain(compress::ALL) {
        assert!(
            decode(&V2 { compression, ..V2::new(large_records()) }.encode()).unwrap()
                == large_records()
        );
    }
}

#[test]
fn compressed_bytes_that_are_cut_short_or_foreign_are_an_error() {
    let batch = V2::new(two_records());
    for (id, compress) in [GZIP, SNAPPY_RAW, SNAPPY_FRAMED, LZ4, ZSTD] {
        let batch = V2 { compression: (id, compress), ..batch.clone() };
        let body = batch.encode().split_off(61);
        for cut in 0..body.len() {
            let error = decode(&batch.encode_around(&body[..cut])).unwrap_err();
            assert_ne!(error, DecodeError::TooLarge, "more room would not help");
        }
        let foreign = batch.encode_around(&[0xff; 40]);
        assert_eq!(
            decode(&foreign),
            Err(DecodeError::BadCompression(first_batch(&foreign).codec()))
        );
    }
    for (compression, at, bits) in [(LZ4, 4, 0x01), (LZ4, 4, 0xc0), (GZIP, 2, 0x01)] {
        let batch = V2 { compression, ..batch.clone() };
        let mut body = batch.encode().split_off(61);
        body[at] ^= bits;
        assert!(matches!(decode(&batch.encode_around(&body)), Err(DecodeError::BadCompression(_))));
    }
    let claims_a_gigabyte =
        V2 { compression: SNAPPY_RAW, ..batch }.encode_around(&[0x80, 0x80, 0x80, 0x80, 0x04, 0]);
    assert_eq!(decode(&claims_a_gigabyte), Err(DecodeError::BadCompression(Codec::Snappy)));
}

#[test]
fn the_limit_is_exact_in_every_codec() {
    let size = V2 { compression: UNCOMPRESSED, ..V2::new(large_records()) }.encode().len() - 61;
    for compression in [GZIP, SNAPPY_RAW, SNAPPY_FRAMED, LZ4, ZSTD] {
        let bytes = V2 { compression, ..V2::new(large_records()) }.encode();
        assert!(decode_with(&bytes, &mut BatchDecoder::with_limit(size)).is_ok());
        assert_eq!(
            decode_with(&bytes, &mut BatchDecoder::with_limit(size - 1)).err(),
            Some(DecodeError::TooLarge)
        );
    }
}
