//! `--fields`: chosen parts of records, as columns, CSV or JSON.

use kseek::decode::{Decoded, ErrorKind, Field, Node, Pointer, Side};
use kseek::search::{escape, json};
use kseek::{Record, RecordView};

use super::label::Labels;
use super::shown::Reader;
use super::style::{self, Sheet, Style};
use crate::failure::Result;
use crate::flags::SearchFlags;
use crate::text::write_number;

#[derive(Clone)]
pub(super) struct Fields {
    /// Each with its name as it stands in a JSON string.
    fields: Vec<(Field, Vec<u8>)>,
    /// `None` for JSON.
    style: Option<Style>,
}

enum Value<'a> {
    Integer(Option<i64>),
    Time(Option<i64>),
    /// With the name of its format.
    Whole(Option<Decoded<'a>>, &'static str),
    Node(Node<'a>),
}

impl Fields {
    pub(super) fn new(flags: &SearchFlags, labels: Labels) -> (Self, Sheet) {
        let chosen = &flags.output.fields;
        let names = chosen.iter().map(|it| it.name.clone()).collect();
        let columns = chosen.iter().map(|it| style::column(&it.field)).collect();
        let (sheet, style) = Sheet::new(flags, names, columns, labels);
        let fields = chosen.iter().map(|it| {
            let mut name = Vec::new();
            escape::json_string(&mut name, it.name.as_bytes());
            (it.field.clone(), name[1..name.len() - 1].into())
        });
        let style = (!flags.report.json).then_some(style);
        (Self { fields: fields.collect(), style }, sheet)
    }

    pub(super) fn write(
        &mut self,
        out: &mut Vec<u8>,
        record: &Record,
        reader: &Reader,
        scratch: &mut Vec<u8>,
    ) -> Result<()> {
        let source = Source { record: record.view(), reader };
        let Some(Style { dialect, calendar }) = &mut self.style else {
            for (index, (field, name)) in self.fields.iter().enumerate() {
                out.push(if index == 0 { b'{' } else { b',' });
                as_json(out, name, source.value(index, field, scratch)?);
            }
            out.extend(b"}\n");
            return Ok(());
        };
        let mut row = dialect.row(out);
        for (index, (field, _)) in self.fields.iter().enumerate() {
            match source.value(index, field, scratch)? {
                Value::Integer(number) => row.number(number),
                Value::Time(time) => row.time(time, calendar),
                Value::Whole(decoded, _) => row.bytes(decoded.as_ref().map(Decoded::bytes)),
                Value::Node(Node::Composite(json)) => row.bytes(Some(&one_line(json))),
                Value::Node(Node::Null) => row.bytes(None),
                Value::Node(node) => row.bytes(node.text().map(str::as_bytes)),
            }
        }
        row.end();
        Ok(())
    }
}

struct Source<'a> {
    record: RecordView<'a>,
    reader: &'a Reader,
}

impl Source<'_> {
    /// `index` is the field's place among those that were asked for.
    fn value<'a>(
        &'a self,
        index: usize,
        field: &Field,
        scratch: &'a mut Vec<u8>,
    ) -> Result<Value<'a>> {
        let (record, decoding) = (&self.record, &self.reader.decoding);
        let window = || decoding.decoder(Side::Key).window(record);
        Ok(match field {
            Field::Topic => Value::Node(Node::String(record.topic().into())),
            Field::Partition => Value::Integer(Some(record.partition().into())),
            Field::Offset => Value::Integer(Some(record.offset())),
            Field::Time => Value::Time(record.timestamp()),
            Field::TimeBucket(length) => Value::Time(
                record.timestamp().map(|it| decoding.decoders().bucket_start(*length, it)),
            ),
            Field::Transaction => Value::Node(
                record.transaction().map_or(Node::Null, |it| Node::String(it.name().into())),
            ),
            Field::ProducerId => Value::Integer(record.producer_id()),
            Field::WindowStart => Value::Time(window().map(|it| it.start())),
            Field::WindowEnd => Value::Time(window().and_then(|it| it.end())),
            Field::Header(name) => {
                let format = decoding.decoders().header_format(name.as_bytes());
                let last = record.headers().filter(|it| it.key() == name.as_bytes()).last();
                let value = last.and_then(|header| header.value());
                Value::Whole(value.map(|value| format.decode(value, scratch)), format.name())
            }
            &Field::Whole(side) => {
                let encoding = decoding.encoding_name(side);
                Value::Whole(self.reader.side(side, record, scratch)?, encoding)
            }
            Field::Within(side, pointer) => match self.find(*side, pointer, scratch)? {
                Some(node) => {
                    self.reader.note_found(index);
                    Value::Node(node)
                }
                None => Value::Node(Node::Null),
            },
            _ => return Err(format!("--fields cannot show {field}").into()),
        })
    }

    fn find<'a>(
        &'a self,
        side: Side,
        pointer: &Pointer,
        scratch: &'a mut Vec<u8>,
    ) -> Result<Option<Node<'a>>> {
        let record = &self.record;
        match self.reader.decoding.decoder(side).find(record, pointer, scratch) {
            Ok(node) => Ok(node),
            Err(error) if error.kind() != ErrorKind::Undecodable => Err(error.into()),
            Err(error) => {
                self.reader.note_null_field(record, side, &error);
                Ok(None)
            }
        }
    }
}

fn as_json(out: &mut Vec<u8>, name: &[u8], value: Value<'_>) {
    if let Value::Whole(decoded, format) = &value {
        return json::member(out, name, decoded.as_ref(), format);
    }
    json::name(out, name);
    match value {
        Value::Integer(Some(number)) | Value::Time(Some(number)) => write_number(out, number),
        Value::Node(Node::String(text)) => _ = escape::json_string(out, text.as_bytes()),
        Value::Node(Node::Composite(json)) => escape::json_document(out, &one_line(json)),
        Value::Node(node) => out.extend(node.text().unwrap_or("null").as_bytes()),
        _ => out.extend(b"null"),
    }
}

/// A part of stored JSON has the white space that it was stored with.
fn one_line(json: &str) -> Vec<u8> {
    kseek::decode::Format::Json.decode(json.as_bytes(), &mut Vec::new()).bytes().into()
}
