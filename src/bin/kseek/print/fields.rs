//! `--fields`: formats chosen parts of records as columns, CSV or JSON.

use kseek::decode::{Decoded, ErrorKind, Field, Node, Pointer, Side};
use kseek::search::{escape, json};
use kseek::{Record, RecordView};

use super::decoded::OutputDecoder;
use super::label::Labels;
use super::style::{self, HeadedOutput, RowStyle};
use crate::failure::Result;
use crate::flags::SearchFlags;
use crate::text::write_number;

#[derive(Clone)]
pub(super) struct Fields {
    /// Each field, with its name escaped for a JSON string.
    fields: Vec<(Field, Vec<u8>)>,
    /// `None` if the output is JSON.
    style: Option<RowStyle>,
}

/// The value of one field in one record.
enum FieldValue<'a> {
    Integer(Option<i64>),
    Time(Option<i64>),
    /// A whole key, value or header value, and the name of its format.
    Whole(Option<Decoded<'a>>, &'static str),
    Node(Node<'a>),
}

impl Fields {
    pub(super) fn new(flags: &SearchFlags, labels: Labels) -> (Self, HeadedOutput) {
        let chosen = &flags.output.fields;
        let names = chosen.iter().map(|it| it.name.clone()).collect();
        let columns = chosen.iter().map(|it| style::column(&it.field)).collect();
        let (headed, style) = HeadedOutput::new(flags, names, columns, labels);
        let fields = chosen.iter().map(|it| {
            let mut name = Vec::new();
            escape::json_string(&mut name, it.name.as_bytes());
            (it.field.clone(), name[1..name.len() - 1].into())
        });
        let style = (!flags.report.json).then_some(style);
        (Self { fields: fields.collect(), style }, headed)
    }

    pub(super) fn write(
        &mut self,
        out: &mut Vec<u8>,
        record: &Record,
        decoder: &OutputDecoder,
        scratch: &mut Vec<u8>,
    ) -> Result<()> {
        let reader = FieldReader { record: record.view(), decoder };
        let Some(RowStyle { dialect, timestamps }) = &mut self.style else {
            for (index, (field, name)) in self.fields.iter().enumerate() {
                out.push(if index == 0 { b'{' } else { b',' });
                as_json(out, name, reader.value(index, field, scratch)?);
            }
            out.extend(b"}\n");
            return Ok(());
        };
        let mut row = dialect.row(out);
        for (index, (field, _)) in self.fields.iter().enumerate() {
            match reader.value(index, field, scratch)? {
                FieldValue::Integer(number) => row.number(number),
                FieldValue::Time(time) => row.time(time, timestamps),
                FieldValue::Whole(decoded, _) => row.bytes(decoded.as_ref().map(Decoded::bytes)),
                FieldValue::Node(Node::Composite(json)) => row.bytes(Some(&one_line(json))),
                FieldValue::Node(Node::Null) => row.bytes(None),
                FieldValue::Node(node) => row.bytes(node.text().map(str::as_bytes)),
            }
        }
        row.end();
        Ok(())
    }
}

/// Reads the fields of one record.
struct FieldReader<'a> {
    record: RecordView<'a>,
    decoder: &'a OutputDecoder,
}

impl FieldReader<'_> {
    /// `index` is the field's position in `--fields`.
    fn value<'a>(
        &'a self,
        index: usize,
        field: &Field,
        scratch: &'a mut Vec<u8>,
    ) -> Result<FieldValue<'a>> {
        let record = &self.record;
        let decoding = &self.decoder.decoding;
        let window = || decoding.decoder(Side::Key).window(record);
        Ok(match field {
            Field::Topic => FieldValue::Node(Node::String(record.topic().into())),
            Field::Partition => FieldValue::Integer(Some(record.partition().into())),
            Field::Offset => FieldValue::Integer(Some(record.offset())),
            Field::Time => FieldValue::Time(record.timestamp()),
            Field::TimeBucket(length) => FieldValue::Time(
                record.timestamp().map(|it| decoding.decoders().bucket_start(*length, it)),
            ),
            Field::Transaction => FieldValue::Node(
                record.transaction().map_or(Node::Null, |it| Node::String(it.name().into())),
            ),
            Field::ProducerId => FieldValue::Integer(record.producer_id()),
            Field::WindowStart => FieldValue::Time(window().map(|it| it.start())),
            Field::WindowEnd => FieldValue::Time(window().and_then(|it| it.end())),
            Field::Header(name) => {
                let format = decoding.decoders().header_format(name.as_bytes());
                let last = record.headers().filter(|it| it.key() == name.as_bytes()).last();
                let value = last.and_then(|header| header.value());
                FieldValue::Whole(value.map(|value| format.decode(value, scratch)), format.name())
            }
            &Field::Whole(side) => {
                let encoding = decoding.encoding_name(side);
                FieldValue::Whole(self.decoder.side(side, record, scratch)?, encoding)
            }
            Field::Within(side, pointer) => match self.find(*side, pointer, scratch)? {
                Some(node) => {
                    self.decoder.note_found(index);
                    FieldValue::Node(node)
                }
                None => FieldValue::Node(Node::Null),
            },
            _ => return Err(format!("--fields cannot show {field}").into()),
        })
    }

    /// Returns `None` if the record lacks the field, or does not decode. The latter is noted.
    fn find<'a>(
        &'a self,
        side: Side,
        pointer: &Pointer,
        scratch: &'a mut Vec<u8>,
    ) -> Result<Option<Node<'a>>> {
        let record = &self.record;
        match self.decoder.decoding.decoder(side).find(record, pointer, scratch) {
            Ok(node) => Ok(node),
            Err(error) if error.kind() != ErrorKind::Undecodable => Err(error.into()),
            Err(error) => {
                self.decoder.note_null_field(record, side, &error);
                Ok(None)
            }
        }
    }
}

fn as_json(out: &mut Vec<u8>, name: &[u8], value: FieldValue<'_>) {
    if let FieldValue::Whole(decoded, format) = &value {
        return json::member(out, name, decoded.as_ref(), format);
    }
    json::name(out, name);
    match value {
        FieldValue::Integer(Some(number)) | FieldValue::Time(Some(number)) => {
            write_number(out, number)
        }
        FieldValue::Node(Node::String(text)) => _ = escape::json_string(out, text.as_bytes()),
        FieldValue::Node(Node::Composite(json)) => escape::json_document(out, &one_line(json)),
        FieldValue::Node(node) => out.extend(node.text().unwrap_or("null").as_bytes()),
        _ => out.extend(b"null"),
    }
}

/// Removes the white space that a stored JSON object or array may have.
fn one_line(json: &str) -> Vec<u8> {
    kseek::decode::Format::Json.decode(json.as_bytes(), &mut Vec::new()).bytes().into()
}
