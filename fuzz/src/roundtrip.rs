//! Checks that the batch decoder returns exactly the records that the test encoder wrote.

use arbitrary::Arbitrary;
use kseek::batch::{BatchDecoder, DecodeError, batches};

use crate::encode::{self, LOG_APPEND_TIME, Rec, V2};
use crate::{compress, decode, first_batch};

/// One fuzz input: at least one record, and the format and codec in which to encode the records.
#[derive(Arbitrary, Debug)]
pub struct Case {
    magic: u8,
    compression: u8,
    is_append_time: bool,
    base_offset: u32,
    /// Lengthens the first value to about a multiple of 32 KiB, so that it crosses the boundaries
    /// of the codecs' blocks and of the decoder's buffer.
    stretch: Option<(u8, u8)>,
    /// Selects where the encoded bytes are truncated, to check that an incomplete batch is not an
    /// error.
    cut: u16,
    first: RecordSpec,
    rest: Vec<RecordSpec>,
}

/// A record whose offset is given as the number of offsets skipped before it.
#[derive(Arbitrary, Debug)]
struct RecordSpec {
    gap: u8,
    timestamp: i64,
    key: Option<Vec<u8>>,
    value: Option<Vec<u8>>,
    headers: Vec<(Vec<u8>, Option<Vec<u8>>)>,
}

impl Case {
    pub fn check(&self) {
        let (mut records, magic) = (self.records(), self.magic % 3);
        let log = self.encode(magic, &records);
        let is_wrapped = batches(&log).count() == 1;
        let greatest = records.iter().map(|record| record.timestamp).max().unwrap();
        for record in &mut records {
            match magic {
                0 => record.timestamp = -1,
                _ if self.is_append_time && is_wrapped => record.timestamp = greatest,
                _ => {}
            }
            if magic < 2 {
                record.headers.clear();
            }
        }

        let (mut decoder, mut decoded) = (BatchDecoder::new(), Vec::new());
        for batch in batches(&log).map(Result::unwrap) {
            let (records, end) = decode(&mut decoder, batch);
            assert_eq!((batch.check_crc(), end), (Ok(()), Ok(())));
            assert_eq!(batch.last_offset(), records.last().unwrap().offset);
            decoded.extend(records);
        }
        assert_eq!(decoded, records);

        let unfinished = &log[..usize::from(self.cut) % log.len()];
        assert!(batches(unfinished).all(|batch| batch.is_ok()), "a cut is not an error");
        if first_batch(&log).codec() != kseek::batch::Codec::None {
            let refused = decode(&mut BatchDecoder::with_limit(6), first_batch(&log));
            assert_eq!(refused, (Vec::new(), Err(DecodeError::TooLarge)));
        }
    }

    fn records(&self) -> Vec<Rec> {
        let mut next = i64::from(self.base_offset);
        let record = |RecordSpec { gap, timestamp, key, value, headers }: &RecordSpec| {
            let offset = next + i64::from(*gap);
            next = offset + 1;
            let (key, value, headers) = (key.clone(), value.clone(), headers.clone());
            Rec { offset, timestamp: *timestamp, key, value, headers }
        };
        let mut records: Vec<_> = [&self.first].into_iter().chain(&self.rest).map(record).collect();
        if let (Some((blocks, short)), Some(value)) = (self.stretch, &mut records[0].value) {
            let size = (usize::from(blocks % 3) << 15) + 64;
            *value =
                value.iter().copied().cycle().take(size.saturating_sub(short.into())).collect();
        }
        records
    }

    fn encode(&self, magic: u8, records: &[Rec]) -> Vec<u8> {
        let flags = if self.is_append_time { LOG_APPEND_TIME } else { 0 };
        // Zstandard comes last, and is for v2 only.
        let choices = compress::ALL.len() - usize::from(magic < 2);
        let compression = compress::ALL[usize::from(self.compression) % choices];
        match (magic, compression.0) {
            (2, _) => V2 { flags, compression, ..V2::new(records.to_vec()) }.encode(),
            (_, 0) => records.iter().flat_map(|it| encode::message(magic, flags, it)).collect(),
            _ => encode::wrapper(magic, flags, compression, records),
        }
    }
}
