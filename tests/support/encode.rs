//! An encoder of Kafka record batches, valid or deliberately invalid, for tests. It shares no code
//! with the decoder that it tests.

#![allow(dead_code, reason = "each user takes a part")]

pub(crate) const LOG_APPEND_TIME: u8 = 1 << 3;
pub(crate) const TRANSACTIONAL: u8 = 1 << 4;
pub(crate) const CONTROL: u8 = 1 << 5;
pub(crate) const DELETE_HORIZON: u8 = 1 << 6;

/// A codec's number in a batch's attributes, and a function that compresses with that codec.
pub(crate) type Compression = (u8, fn(&[u8]) -> Vec<u8>);

pub(crate) const UNCOMPRESSED: Compression = (0, <[u8]>::to_vec);

/// A record that owns its bytes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Rec {
    pub(crate) offset: i64,
    /// The timestamp in milliseconds, or -1 for none.
    pub(crate) timestamp: i64,
    pub(crate) key: Option<Vec<u8>>,
    pub(crate) value: Option<Vec<u8>>,
    pub(crate) headers: Vec<(Vec<u8>, Option<Vec<u8>>)>,
}

impl Rec {
    pub(crate) fn new(
        offset: i64,
        timestamp: i64,
        key: impl AsRef<[u8]>,
        value: impl AsRef<[u8]>,
    ) -> Self {
        let key = Some(key.as_ref().to_vec());
        let value = Some(value.as_ref().to_vec());
        Self { offset, timestamp, key, value, headers: Vec::new() }
    }

    fn encode(&self, base_offset: i64, base_timestamp: i64, out: &mut Vec<u8>) {
        let mut body = vec![0];
        varint(self.timestamp.wrapping_sub(base_timestamp), &mut body);
        varint(self.offset - base_offset, &mut body);
        nullable(self.key.as_deref(), &mut body);
        nullable(self.value.as_deref(), &mut body);
        varint(self.headers.len() as i64, &mut body);
        for (name, value) in &self.headers {
            nullable(Some(name), &mut body);
            nullable(value.as_deref(), &mut body);
        }
        nullable(Some(&body), out);
    }
}

/// A batch of format v2, whose fields can be set at will before it is encoded.
#[derive(Clone, Debug)]
pub(crate) struct V2 {
    pub(crate) base_offset: i64,
    pub(crate) last_offset: i64,
    pub(crate) base_timestamp: i64,
    pub(crate) max_timestamp: i64,
    /// The attributes, without the codec.
    pub(crate) flags: u8,
    pub(crate) producer_id: i64,
    pub(crate) records: Vec<Rec>,
    pub(crate) compression: Compression,
}

impl V2 {
    /// Returns an uncompressed batch that spans these records. Panics if there are none.
    pub(crate) fn new(records: Vec<Rec>) -> Self {
        Self {
            base_offset: records[0].offset,
            last_offset: records[records.len() - 1].offset,
            base_timestamp: records[0].timestamp,
            max_timestamp: records.iter().map(|record| record.timestamp).max().unwrap(),
            flags: 0,
            producer_id: -1,
            records,
            compression: UNCOMPRESSED,
        }
    }

    /// Returns a control batch that commits or aborts the producer's transaction.
    pub(crate) fn marker(offset: i64, timestamp: i64, producer_id: i64, commits: bool) -> Self {
        let record = Rec::new(offset, timestamp, [0, 0, 0, commits.into()], [0, 0, 0, 0, 0, 7]);
        Self { flags: TRANSACTIONAL | CONTROL, producer_id, ..Self::new(vec![record]) }
    }

    pub(crate) fn in_transaction(self, producer_id: i64) -> Self {
        Self { flags: self.flags | TRANSACTIONAL, producer_id, ..self }
    }

    pub(crate) fn encode(&self) -> Vec<u8> {
        let mut records = Vec::new();
        for record in &self.records {
            record.encode(self.base_offset, self.base_timestamp, &mut records);
        }
        self.encode_around(&(self.compression.1)(&records))
    }

    /// Encodes this batch's header, with a correct length and CRC, in front of an arbitrary `body`.
    pub(crate) fn encode_around(&self, body: &[u8]) -> Vec<u8> {
        let sequence = if self.producer_id < 0 { [0xff; 6] } else { [0; 6] };
        let mut batch = [
            &self.base_offset.to_be_bytes()[..],
            &(49 + body.len() as i32).to_be_bytes(),
            &[0, 0, 0, 0, 2, 0, 0, 0, 0, 0, self.flags | self.compression.0],
            &((self.last_offset - self.base_offset) as i32).to_be_bytes(),
            &self.base_timestamp.to_be_bytes(),
            &self.max_timestamp.to_be_bytes(),
            &self.producer_id.to_be_bytes(),
            &sequence,
            &(self.records.len() as i32).to_be_bytes(),
            body,
        ]
        .concat();
        seal(&mut batch);
        batch
    }
}

/// Encodes one message of format v0 or v1, as `magic` says.
pub(crate) fn message(magic: u8, attributes: u8, record: &Rec) -> Vec<u8> {
    let mut body = vec![0, 0, 0, 0, magic, attributes];
    if magic == 1 {
        body.extend(record.timestamp.to_be_bytes());
    }
    for part in [&record.key, &record.value] {
        body.extend(part.as_ref().map_or(-1, |bytes| bytes.len() as i32).to_be_bytes());
        body.extend(part.iter().flatten());
    }
    let mut message =
        [&record.offset.to_be_bytes()[..], &(body.len() as i32).to_be_bytes(), &body].concat();
    seal(&mut message);
    message
}

/// Encodes a wrapper message of format v0 or v1, whose value is the compressed `records`. Panics if
/// there are none.
pub(crate) fn wrapper(
    magic: u8,
    flags: u8,
    (codec, compress): Compression,
    records: &[Rec],
) -> Vec<u8> {
    let base = if magic == 0 { 0 } else { records[0].offset };
    let inner =
        |record: &Rec| message(magic, 0, &Rec { offset: record.offset - base, ..record.clone() });
    let wrapper = Rec {
        offset: records[records.len() - 1].offset,
        timestamp: records.iter().map(|record| record.timestamp).max().unwrap(),
        value: Some(compress(&records.iter().flat_map(inner).collect::<Vec<_>>())),
        ..Rec::default()
    };
    message(magic, flags | codec, &wrapper)
}

/// Recomputes the CRC of one whole batch of any format, in place.
pub(crate) fn seal(batch: &mut [u8]) {
    let (at, crc) = match batch[16] {
        2 => (17, crc_fast::crc32_iscsi(&batch[21..])),
        _ => (12, crc_fast::crc32_iso_hdlc(&batch[16..])),
    };
    batch[at..at + 4].copy_from_slice(&crc.to_be_bytes());
}

/// Appends the bytes with their length in front, or the length -1 for `None`.
fn nullable(bytes: Option<&[u8]>, out: &mut Vec<u8>) {
    varint(bytes.map_or(-1, |bytes| bytes.len() as i64), out);
    out.extend_from_slice(bytes.unwrap_or_default());
}

/// Appends a zigzag-encoded variable-length integer.
fn varint(value: i64, out: &mut Vec<u8>) {
    let mut zigzag = ((value << 1) ^ (value >> 63)) as u64;
    while zigzag >= 0x80 {
        out.push(zigzag as u8 | 0x80);
        zigzag >>= 7;
    }
    out.push(zigzag as u8);
}
