//! `--fields`: formats chosen parts of records as columns, CSV or JSON.
//!
//! A field is anything that `--fields` can name: a record's metadata, its whole key or value, a
//! header, or what a JSON pointer finds in the key or value. `Side` is the key or the value.

use kseek::RecordView;
use kseek::decode::{Decoded, Field, FieldBuffer, FoundFields, Node, PointerSet, Side};
use kseek::search::{escape, json};

use super::decoded::OutputDecoder;
use super::label::Labels;
use super::style::{self, HeadedOutput, RowStyle};
use crate::failure::Result;
use crate::flags::SearchFlags;
use crate::text::write_number;

/// Formats the chosen fields of each record as one row or one JSON object.
#[derive(Clone)]
pub(super) struct Fields {
    fields: Vec<ChosenField>,
    /// The fields within the key, and those within the value, if there are any.
    within: [Option<Within>; 2],
    /// `None` if the output is JSON.
    style: Option<RowStyle>,
}

#[derive(Clone)]
struct ChosenField {
    field: Field,
    /// The member name for JSON output: escaped, and without quotes.
    name: Vec<u8>,
    /// For a pointer, its position in the [`PointerSet`] of its side.
    position: usize,
}

/// The pointers into the key or into the value, which are found in one walk.
#[derive(Clone)]
struct Within {
    pointers: PointerSet,
    buffer: FieldBuffer,
}

/// The value of one field in one record.
enum FieldValue<'a> {
    Integer(Option<i64>),
    Time(Option<i64>),
    /// A whole key, value or header value, or `None` if it is null or missing, and the name of its
    /// encoding, such as `hex` or `avro`. JSON output shows that name as `NAME_encoding`.
    Whole(Option<Decoded<'a>>, &'static str),
    /// A JSON value that a pointer found, or a piece of text such as the topic's name.
    Node(Node<'a>),
}

impl Fields {
    /// Returns the formatter, and the stdout writer and CSV heading that suit it. `labels` says
    /// which columns go before the fields, such as the mark on a match under `-C`.
    pub(super) fn new(flags: &SearchFlags, labels: Labels) -> (Self, HeadedOutput) {
        let chosen = &flags.output.fields;
        let names = chosen.iter().map(|it| it.name.clone()).collect();
        let columns = chosen.iter().map(|it| style::column(&it.field)).collect();
        let (headed, style) = HeadedOutput::new(flags, names, columns, labels);
        let mut pointers = [Vec::new(), Vec::new()];
        let fields = Vec::from_iter(chosen.iter().map(|it| {
            let mut quoted = Vec::new();
            escape::json_string(&mut quoted, it.name.as_bytes());
            // The quotes are removed, so that a suffix such as `_encoding` can be appended.
            let name = quoted[1..quoted.len() - 1].into();
            let mut position = 0;
            if let Field::Within(side, pointer) = &it.field {
                let pointers = &mut pointers[usize::from(*side == Side::Value)];
                position = pointers.len();
                pointers.push(pointer.clone());
            }
            ChosenField { field: it.field.clone(), name, position }
        }));
        let within = pointers.map(|pointers| {
            (!pointers.is_empty()).then(|| Within {
                pointers: pointers.into_iter().collect(),
                buffer: FieldBuffer::new(),
            })
        });
        let style = (!flags.report.json).then_some(style);
        (Self { fields, within, style }, headed)
    }

    /// Appends one line. After an error, `out` may end in a partial line.
    pub(super) fn write(
        &mut self,
        out: &mut Vec<u8>,
        record: &RecordView<'_>,
        output_decoder: &OutputDecoder,
        scratch: &mut Vec<u8>,
    ) -> Result<()> {
        let mut reader = FieldReader { record, output_decoder, found: [None, None] };
        for (index, within) in self.within.iter_mut().enumerate() {
            if let Some(Within { pointers, buffer }) = within {
                let decoder = output_decoder.decoding.decoder([Side::Key, Side::Value][index]);
                reader.found[index] = Some(decoder.find_all(record, pointers, buffer)?);
            }
        }
        let Some(RowStyle { dialect, timestamps }) = &mut self.style else {
            for (index, field) in self.fields.iter().enumerate() {
                out.push(if index == 0 { b'{' } else { b',' });
                write_json_member(out, &field.name, reader.value(index, field, scratch)?);
            }
            out.extend(b"}\n");
            return Ok(());
        };
        let mut row = dialect.row(out);
        for (index, field) in self.fields.iter().enumerate() {
            match reader.value(index, field, scratch)? {
                FieldValue::Integer(number) => row.number(number),
                FieldValue::Time(time) => row.time(time, timestamps),
                FieldValue::Whole(decoded, _) => row.bytes(decoded.as_ref().map(Decoded::bytes)),
                FieldValue::Node(Node::Composite(json)) => row.bytes(Some(&one_line(json))),
                FieldValue::Node(Node::Number(digits)) => row.cell().extend(digits.as_bytes()),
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
    record: &'a RecordView<'a>,
    output_decoder: &'a OutputDecoder,
    /// What the pointers found in the key, and in the value.
    found: [Option<FoundFields<'a>>; 2],
}

impl FieldReader<'_> {
    /// `index` is the field's position in `--fields`. A pointer that finds something is marked as
    /// found, so that the command can warn about the pointers that never do.
    #[inline]
    fn value<'a>(
        &'a self,
        index: usize,
        ChosenField { field, position, .. }: &ChosenField,
        scratch: &'a mut Vec<u8>,
    ) -> Result<FieldValue<'a>> {
        let record = self.record;
        let decoding = &self.output_decoder.decoding;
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
                FieldValue::Whole(self.output_decoder.decode_side(side, record, scratch)?, encoding)
            }
            Field::Within(side, _) => match self.found(*side, *position) {
                Some(node) => {
                    self.output_decoder.mark_found(index);
                    FieldValue::Node(node)
                }
                None => FieldValue::Node(Node::Null),
            },
            _ => return Err(format!("--fields cannot show {field}").into()),
        })
    }

    /// Returns `None` if the record lacks the field. A key or value that does not decode gives
    /// `None` too, and its error is kept for the command to report.
    #[inline]
    fn found(&self, side: Side, position: usize) -> Option<Node<'_>> {
        let found = self.found[usize::from(side == Side::Value)].as_ref()?;
        found.get(position).unwrap_or_else(|error| {
            self.output_decoder.remember_null_field(self.record, side, &error);
            None
        })
    }
}

fn write_json_member(out: &mut Vec<u8>, name: &[u8], value: FieldValue<'_>) {
    if let FieldValue::Whole(decoded, encoding) = &value {
        return json::member(out, name, decoded.as_ref(), encoding);
    }
    json::name(out, name);
    match value {
        FieldValue::Integer(Some(number)) | FieldValue::Time(Some(number)) => {
            write_number(out, number)
        }
        // The result says whether the bytes were UTF-8, which a `str` always is.
        FieldValue::Node(Node::String(text)) => _ = escape::json_string(out, text.as_bytes()),
        // Valid JSON can still hold characters that a terminal would act on.
        FieldValue::Node(Node::Composite(json)) => escape::json_document(out, &one_line(json)),
        FieldValue::Node(node) => out.extend(node.text().unwrap_or("null").as_bytes()),
        _ => out.extend(b"null"),
    }
}

/// Removes the white space that a stored JSON object or array may have.
fn one_line(json: &str) -> Vec<u8> {
    kseek::decode::Format::Json.decode(json.as_bytes(), &mut Vec::new()).bytes().into()
}
