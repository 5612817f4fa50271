//! Writes random messages in every form that Protobuf allows, and damages some of them.

use fastrand::Rng;
use prost_reflect::prost::encoding::{WireType, encode_key, encode_varint};
use prost_reflect::{Kind, MessageDescriptor};

const NUMBERS: [i64; 12] = [
    0,
    0,
    1,
    2,
    5,
    -1,
    999_999_999,
    1_000_000_000,
    1 << 32,
    253_402_300_799,
    -62_135_596_801,
    i64::MIN,
];
const FLOATS: [f64; 7] = [0.0, -0.0, 0.1, -2.0, 1e30, f64::NAN, f64::INFINITY];
const TEXTS: [&str; 10] = ["", "", "a", "b", "1.50", "a_b.c_", "a_.b", "a_1", "aB", "é\"\n{"];

pub(super) struct Generator<'a> {
    rng: Rng,
    /// The types that an `Any` may hold.
    types: &'a [MessageDescriptor],
}

impl<'a> Generator<'a> {
    pub(super) fn new(seed: u64, types: &'a [MessageDescriptor]) -> Self {
        Self { rng: Rng::with_seed(seed), types }
    }

    pub(super) fn record(&mut self, type_: &MessageDescriptor) -> Vec<u8> {
        let mut bytes = self.message(type_, 0);
        if !bytes.is_empty() && self.rng.u8(..3) == 0 {
            let at = self.rng.usize(..bytes.len());
            match self.rng.u8(..4) {
                0 => bytes.truncate(at),
                1 => bytes[at] ^= 1 << self.rng.u8(..8),
                2 => bytes.insert(at, self.rng.u8(..)),
                _ => _ = bytes.remove(at),
            }
        }
        bytes
    }

    /// Fields come in any order, and any number of times.
    fn message(&mut self, type_: &MessageDescriptor, depth: usize) -> Vec<u8> {
        if type_.full_name() == "google.protobuf.Any" && self.rng.u8(..5) > 0 {
            let packed = self.rng.choice(self.types).unwrap();
            let url = format!("host/{}", packed.full_name());
            return [delimited(1, url.as_bytes()), delimited(2, &self.message(packed, depth + 1))]
                .concat();
        }
        let own = type_.fields().map(|it| (it.number(), it.kind(), it.is_list(), it.is_group()));
        let extensions =
            type_.extensions().map(|it| (it.number(), it.kind(), it.is_list(), it.is_group()));
        let fields = Vec::from_iter(own.chain(extensions));
        let mut out = Vec::new();
        for _ in 0..self.rng.usize(..=7_usize.saturating_sub(depth + depth / 2)) {
            match self.rng.choice(&fields).filter(|_| self.rng.u8(..12) > 0) {
                Some((number, Kind::Message(nested), _, true)) => {
                    out.extend(group(*number, &self.message(nested, depth + 1)));
                }
                Some((number, Kind::Message(nested), ..)) => {
                    out.extend(delimited(*number, &self.message(nested, depth + 1)));
                }
                Some((number, kind, true, _))
                    if kind.wire_type() != WireType::LengthDelimited && self.rng.bool() =>
                {
                    let count = self.rng.usize(..4);
                    let packed = Vec::from_iter((0..count).flat_map(|_| self.scalar(kind)));
                    out.extend(delimited(*number, &packed));
                }
                Some((number, kind, ..)) => out.extend(self.field(*number, kind)),
                None => out.extend(self.unknown()),
            }
        }
        out
    }

    fn unknown(&mut self) -> Vec<u8> {
        let number = self.rng.choice([15, 100, (1 << 29) - 1]).unwrap();
        let kind = self.rng.choice([Kind::Int64, Kind::Float, Kind::Double, Kind::Bytes]).unwrap();
        if self.rng.u8(..4) == 0 {
            group(number, &self.unknown())
        } else {
            self.field(number, &kind)
        }
    }

    fn field(&mut self, number: u32, kind: &Kind) -> Vec<u8> {
        [tag(number, kind.wire_type()), self.scalar(kind)].concat()
    }

    fn scalar(&mut self, kind: &Kind) -> Vec<u8> {
        let float = self.rng.choice(FLOATS).unwrap();
        match kind.wire_type() {
            WireType::Varint => varint(self.rng.choice(NUMBERS).unwrap() as u64),
            WireType::ThirtyTwoBit => (float as f32).to_le_bytes().into(),
            WireType::SixtyFourBit => float.to_le_bytes().into(),
            _ => {
                let text = self.rng.choice(TEXTS).unwrap();
                [&varint(text.len() as u64), text.as_bytes()].concat()
            }
        }
    }
}

pub(super) fn delimited(number: u32, bytes: &[u8]) -> Vec<u8> {
    [&tag(number, WireType::LengthDelimited), &varint(bytes.len() as u64), bytes].concat()
}

fn group(number: u32, fields: &[u8]) -> Vec<u8> {
    [&tag(number, WireType::StartGroup), fields, &tag(number, WireType::EndGroup)].concat()
}

fn tag(number: u32, wire_type: WireType) -> Vec<u8> {
    let mut bytes = Vec::new();
    encode_key(number, wire_type, &mut bytes);
    bytes
}

fn varint(number: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    encode_varint(number, &mut bytes);
    bytes
}
