//! Compares the reader with one that is built on prost-reflect's `DynamicMessage`.

mod random;
mod reference;

use std::fmt::Display;

use base64::prelude::{BASE64_STANDARD, Engine};
use prost_reflect::prost::Message;
use prost_reflect::prost_types::FileDescriptorProto;

use self::random::{Generator, delimited};
use super::{ProtobufSchema, reader};
use crate::decode::error::Error;
use crate::decode::memory::{MemoryLimit, MemoryTracker};
use crate::decode::visit::{Composite, Leaf, Skip, Visitor};

const PROTO3: &str = "syntax = 'proto3';
    import 'google/protobuf/any.proto'; import 'google/protobuf/duration.proto';
    import 'google/protobuf/empty.proto'; import 'google/protobuf/field_mask.proto';
    import 'google/protobuf/struct.proto'; import 'google/protobuf/timestamp.proto';
    import 'google/protobuf/wrappers.proto'; import 'google/type/decimal.proto';
    import 'confluent/type/decimal.proto';
    enum E { ZERO = 0; ONE = 1; MINUS = -1; }
    message M {
        M m = 1; map<string, M> by_name = 2; google.protobuf.Any any = 3; repeated M list = 4;
        Scalars scalars = 5; Lists lists = 6; Maps maps = 7; Known known = 8; Choice choice = 300;
    }
    message Scalars {
        bool a = 1; int32 b = 2; int64 c = 3; uint32 d = 4; uint64 e = 5; sint32 f = 6;
        sint64 g = 7; fixed32 h = 8; fixed64 i = 9; sfixed32 j = 10; sfixed64 k = 11;
        float l = 12; double m = 13; bytes o = 16; string n = 14; E p = 17; optional int32 q = 18;
    }
    message Lists {
        repeated sint32 a = 1; repeated fixed64 b = 2; repeated float c = 3; repeated string d = 4;
        repeated bytes e = 5; repeated E f = 6; repeated bool g = 7;
    }
    message Maps {
        map<bool, E> a = 1; map<sint32, string> b = 2; map<uint64, double> c = 3;
        map<sfixed64, Choice> d = 4; map<string, google.protobuf.Timestamp> e = 5;
    }
    message Choice {
        oneof first { Choice a = 1; int32 b = 2; Lists e = 5; }
        oneof second { string c = 3; Choice d = 4; }
    }
    message Known {
        message VariableScaleDecimal { int32 scale = 1; bytes value = 2; }
        google.protobuf.Timestamp a = 1; google.protobuf.Duration b = 2;
        google.protobuf.FieldMask c = 3; google.protobuf.Struct d = 4; google.protobuf.Value e = 5;
        google.protobuf.Empty f = 6; google.protobuf.NullValue g = 7; google.type.Decimal h = 8;
        confluent.type.Decimal i = 9; VariableScaleDecimal j = 10;
    }";

const PROTO2: &str = "syntax = 'proto2';
    enum E { option allow_alias = true; FIVE = 5; ONE = 1; UNO = 1; }
    message M {
        optional group G = 1 { optional M m = 1; repeated group H = 2 { optional int32 a = 1; } }
        required int32 a = 2 [default = 7]; optional string b = 3 [default = 'x'];
        map<int32, E> c = 4; repeated E d = 20 [packed = true];
        oneof choice { group O = 21 { optional int32 a = 1; } bool e = 22; }
        extensions 5 to 19;
    }
    extend M { repeated sint64 y = 9; optional M x = 6; optional E z = 7; }";

/// Lists a visitor's events. It declines some members and elements, always the same ones.
#[derive(Default, PartialEq, Debug)]
struct Events(Vec<String>);

impl Events {
    fn ask(&mut self, event: String) -> bool {
        self.0.push(event);
        !self.0.len().is_multiple_of(23)
    }
}

impl Visitor for Events {
    fn leaf(&mut self, leaf: Leaf<'_>) {
        self.0.push(match leaf {
            Leaf::Boolean(value) => format!("{value}"),
            Leaf::Integer(value) => format!("integer {value}"),
            Leaf::Unsigned(value) => format!("unsigned {value}"),
            Leaf::Float(value) => format!("float {value:?}"),
            Leaf::Double(value) => format!("double {value:?}"),
            Leaf::String(value) => format!("{value:?}"),
            Leaf::Bytes(value) => format!("{value:?}"),
            Leaf::Time(time, text) => format!("time {time} {text}"),
            _ => panic!("Protobuf has no other leaf"),
        });
    }

    fn begin(&mut self, composite: Composite) {
        self.0.push(format!("begin {}", composite as u8));
    }

    fn end(&mut self, composite: Composite) {
        self.0.push(format!("end {}", composite as u8));
    }

    fn member(&mut self, name: &str) -> bool {
        self.ask(format!("member {name}"))
    }

    fn default_member(&mut self, name: &str) -> bool {
        self.ask(format!("default {name}"))
    }

    fn element(&mut self, index: usize) -> bool {
        self.ask(format!("element {index}"))
    }

    fn decimal_object(&mut self, digits: &dyn Display) -> bool {
        self.ask(format!("decimal {digits}"))
    }

    fn json(&mut self, text: &[u8]) -> Result<(), String> {
        self.0.push(format!("json {}", str::from_utf8(text).unwrap()));
        Ok(())
    }
}

/// Asserts that both readers give the same events or the same error, and returns that.
#[track_caller]
fn read(schema: &ProtobufSchema, name: &str, bytes: &[u8]) -> Result<Events, String> {
    let memory = MemoryLimit::new(usize::MAX);
    let (plan, mut ours, mut theirs) = (&*schema.plan, Events::default(), Events::default());
    let type_ = &plan.messages[plan.index_of(name).unwrap()];
    let read = reader::read(plan, type_, bytes, &MemoryTracker::new(&memory), &mut ours);
    let descriptor = schema.files[0].parent_pool().get_message_by_name(name).unwrap();
    let expected = reference::read(descriptor, bytes, &mut theirs);
    let [ours, theirs] = [read.map(|()| ours), expected.map(|()| theirs)]
        .map(|result| result.map_err(|why| Error::undecodable(why).to_string()));
    assert_eq!(ours, theirs, "{name}: {}", hex::encode(bytes));
    ours
}

fn schema(text: &str) -> ProtobufSchema {
    ProtobufSchema::parse(text, []).unwrap()
}

#[test]
fn random_messages_read_as_dynamic_ones_do() {
    // Unlike text, a descriptor keeps its default values and the order of its symbols.
    let descriptor = protox::file::File::from_source("a.proto", PROTO2).unwrap();
    let descriptor = BASE64_STANDARD.encode(FileDescriptorProto::from(descriptor).encode_to_vec());
    for schema in [PROTO3, PROTO2, &descriptor].map(schema) {
        let types = Vec::from_iter(schema.files[0].parent_pool().all_messages());
        let mut generator = Generator::new(27, &types);
        let (cases, mut errors) = (200 * types.len(), 0);
        for type_ in types.iter().cycle().take(cases) {
            errors +=
                usize::from(read(&schema, type_.full_name(), &generator.record(type_)).is_err());
        }
        assert!((cases / 10..cases / 2).contains(&errors), "{errors} of {cases}");
    }
}

#[test]
fn deep_messages_read_as_dynamic_ones_do() {
    type Wrap = fn(&[u8]) -> Vec<u8>;
    let (proto3, proto2) = (schema(PROTO3), schema(PROTO2));
    let cases: [(_, _, Wrap); 8] = [
        (&proto3, "M", |inner| delimited(1, inner)),
        (&proto3, "M", |inner| delimited(4, inner)),
        (&proto3, "M", |inner| delimited(2, &delimited(2, inner))),
        (&proto3, "M", |inner| delimited(3, &[delimited(1, b"/M"), delimited(2, inner)].concat())),
        (&proto3, "M", |inner| [b"\x7b", inner, b"\x7c"].concat()),
        (&proto2, "M", |inner| [b"\x0b", &delimited(1, inner)[..], b"\x0c"].concat()),
        (&proto3, "google.protobuf.Value", |inner| delimited(6, &delimited(1, inner))),
        (&proto3, "google.protobuf.Struct", |inner| {
            delimited(1, &delimited(2, &delimited(5, inner)))
        }),
    ];
    for (schema, name, wrap) in cases {
        let innermost: &[&[u8]] = match name {
            // Nothing, an unknown number and group, and those two in a map's entry.
            "M" => {
                &[b"", b"\x78\x01", b"\x7b\x7c", b"\x12\x02\x78\x01", b"\x12\x04\x7b\x78\x01\x7c"]
            }
            "google.protobuf.Value" => &[b"", b"\x20\x01", b"\x2a\x02\x0a\x00"],
            _ => &[b"", b"\x0a\x00", b"\x0a\x04\x12\x02\x20\x01"],
        };
        for innermost in innermost {
            let mut bytes = innermost.to_vec();
            for _ in 0..102 {
                _ = read(schema, name, &bytes);
                bytes = wrap(&bytes);
            }
            assert!(read(schema, name, &bytes).is_err());
        }
    }
}

#[test]
fn default_values_count_towards_the_decoded_size() {
    let schema =
        schema("syntax = 'proto3'; enum E { A = 0; } message M { repeated M m = 1; E e = 2; }");
    let memory = MemoryLimit::new(usize::MAX);
    let fits = |count| {
        let (bytes, tracker) = (b"\x0a\x00".repeat(count), MemoryTracker::new(&memory));
        let type_ = &schema.plan.messages[0];
        reader::read(&schema.plan, type_, &bytes, &tracker, &mut Skip).is_ok()
    };
    // An element counts six values of 72 bytes and three letters, and the whole message five.
    let most = ((128 << 20) - (5 * 72 + 3)) / (6 * 72 + 3);
    assert!(fits(most) && !fits(most + 1));
}

#[test]
fn a_wrapped_float_has_a_floats_digits() {
    let bytes = [&[0x0d][..], &0.1_f32.to_le_bytes()].concat();
    let events = read(&schema(PROTO3), "google.protobuf.FloatValue", &bytes).unwrap();
    assert_eq!(events.0, ["json 0.1"]);
}

#[test]
fn a_wrapped_number_that_is_not_finite_is_not_null() {
    let bytes = [&[0x09][..], &f64::NEG_INFINITY.to_le_bytes()].concat();
    let events = read(&schema(PROTO3), "google.protobuf.DoubleValue", &bytes).unwrap();
    assert_eq!(events.0, [r#"json "-Infinity""#]);
}
