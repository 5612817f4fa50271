//! `--fields`: formats chosen parts of records as columns, CSV or JSON.
//!
//! A field is anything that `--fields` can name: a record's metadata, its whole key or value, a
//! header, or what a JSON pointer finds in the key or value. `Side` is the key or the value.

use kseek::RecordView;
use kseek::decode::{Decoded, Field, FieldBuffer, FoundFields, Node, PointerSet, Side};
use kseek::search::{escape, json};

use super::decoded::OutputDecoder;
use super::label::Labels;
use super::row::Row;
use super::style::{self, HeadedOutput, RowStyle};
use crate::failure::Result;
use crate::flags::SearchFlags;
use crate::text::{TimestampWriter, write_number};

/// Formats the chosen fields of each record as one row or one JSON object.
#[derive(Clone)]
pub(super) struct Fields {
    fields: Vec<ChosenField>,
    /// The fields within the key, and those within the value, if there are any.
    within: Box<[Option<Within>; 2]>,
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

/// Writes the value of one field, in a row or in a JSON object.
trait ValueWriter {
    fn integer(self, integer: Option<i64>);

    fn time(self, time_ms: Option<i64>);

    /// Writes a whole key, value or header value, which is `None` if it is null or missing.
    /// `encoding` is a name such as `hex` or `avro`, which JSON output shows as `NAME_encoding`.
    fn whole(self, decoded: Option<&Decoded<'_>>, encoding: &str);

    /// Writes a JSON value that a pointer found, or a piece of text such as the topic's name.
    fn node(self, node: &Node<'_>);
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
        (Self { fields, within: within.into(), style }, headed)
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
                reader.read(index, field, scratch, JsonMember { out, name: &field.name })?;
            }
            out.extend(b"}\n");
            return Ok(());
        };
        let mut row = dialect.row(out);
        for (index, field) in self.fields.iter().enumerate() {
            reader.read(index, field, scratch, RowCell { row: &mut row, timestamps })?;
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
    #[inline(always)]
    fn read(
        &self,
        index: usize,
        ChosenField { field, position, .. }: &ChosenField,
        scratch: &mut Vec<u8>,
        writer: impl ValueWriter,
    ) -> Result<()> {
        let record = self.record;
        let decoding = &self.output_decoder.decoding;
        let window = || decoding.decoder(Side::Key).window(record);
        match field {
            Field::Topic => writer.node(&Node::String(record.topic().into())),
            Field::Partition => writer.integer(Some(record.partition().into())),
            Field::Offset => writer.integer(Some(record.offset())),
            Field::Time => writer.time(record.timestamp()),
            Field::TimeBucket(length) => {
                writer.time(
                    record.timestamp().map(|it| decoding.decoders().bucket_start(*length, it)),
                );
            }
            Field::Transaction => {
                writer.node(
                    &record.transaction().map_or(Node::Null, |it| Node::String(it.name().into())),
                );
            }
            Field::ProducerId => writer.integer(record.producer_id()),
            Field::WindowStart => writer.time(window().map(|it| it.start())),
            Field::WindowEnd => writer.time(window().and_then(|it| it.end())),
            Field::Header(name) => {
                let format = decoding.decoders().header_format(name.as_bytes());
                let last = record.headers().filter(|it| it.key() == name.as_bytes()).last();
                let value = last.and_then(|header| header.value());
                writer.whole(value.map(|it| format.decode(it, scratch)).as_ref(), format.name());
            }
            &Field::Whole(side) => {
                self.output_decoder.with_side(side, record, scratch, |decoded| {
                    writer.whole(decoded, decoding.encoding_name(side));
                })?
            }
            &Field::Within(side, _)
                if let Some(found) = &self.found[usize::from(side == Side::Value)] =>
            {
                let found = found.get(*position);
                writer.node(match &found {
                    Ok(Some(node)) => {
                        self.output_decoder.mark_found(index);
                        node
                    }
                    Ok(None) => &Node::Null,
                    // The key or value does not decode. Its error is kept for the command to report.
                    Err(error) => {
                        self.output_decoder.remember_null_field(record, side, error);
                        &Node::Null
                    }
                });
            }
            _ => return Err(format!("--fields cannot show {field}").into()),
        }
        Ok(())
    }
}

struct RowCell<'a, 'r> {
    row: &'a mut Row<'r>,
    timestamps: &'a mut TimestampWriter,
}

impl ValueWriter for RowCell<'_, '_> {
    fn integer(self, integer: Option<i64>) {
        self.row.number(integer);
    }

    fn time(self, time_ms: Option<i64>) {
        self.row.time(time_ms, self.timestamps);
    }

    fn whole(self, decoded: Option<&Decoded<'_>>, _: &str) {
        self.row.bytes(decoded.map(Decoded::bytes));
    }

    #[inline(always)]
    fn node(self, node: &Node<'_>) {
        match node {
            Node::Composite(json) => self.row.bytes(Some(&one_line(json))),
            Node::Number(digits) => self.row.cell().extend_from_slice(digits.as_bytes()),
            Node::Null => self.row.bytes(None),
            _ => self.row.bytes(node.text().map(str::as_bytes)),
        }
    }
}

struct JsonMember<'a> {
    out: &'a mut Vec<u8>,
    name: &'a [u8],
}

impl ValueWriter for JsonMember<'_> {
    fn integer(self, integer: Option<i64>) {
        json::name(self.out, self.name);
        match integer {
            Some(integer) => write_number(self.out, integer),
            None => self.out.extend(b"null"),
        }
    }

    fn time(self, time_ms: Option<i64>) {
        self.integer(time_ms);
    }

    fn whole(self, decoded: Option<&Decoded<'_>>, encoding: &str) {
        json::member(self.out, self.name, decoded, encoding);
    }

    fn node(self, node: &Node<'_>) {
        json::name(self.out, self.name);
        match node {
            // The result says whether the bytes were UTF-8, which a `str` always is.
            Node::String(text) => _ = escape::json_string(self.out, text.as_bytes()),
            // Valid JSON can still hold characters that a terminal would act on.
            Node::Composite(json) => escape::json_document(self.out, &one_line(json)),
            _ => self.out.extend(node.text().unwrap_or("null").as_bytes()),
        }
    }
}

/// Removes the white space that a stored JSON object or array may have.
fn one_line(json: &str) -> Vec<u8> {
    kseek::decode::Format::Json.decode(json.as_bytes(), &mut Vec::new()).bytes().into()
}
