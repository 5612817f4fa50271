//! A description, and what one record adds to it.

use std::collections::BTreeMap;
use std::{mem, ptr};

use super::field::{FieldTypes, Progress};
use super::shape_counts::ShapeCounts;
use super::tally::{Tallies, Tally, printable};
use crate::decode::tape::{Finding, Held, Reading, Tape};
use crate::decode::{self, Decoder, Decoders, Pointer, RegisteredSchema, SchemaId, Side};
use crate::record::{Record, RecordView};

/// A header's name is cut after this many bytes.
const MAX_HEADER_NAME_BYTES: usize = 255;

/// What some records hold: the formats and schemas of their keys and values, every field with its
/// types, and the headers. It comes from [`Search::describe`](crate::search::Search::describe).
///
/// `Display` writes it for people, and [`to_json`](Self::to_json) for programs and for saving.
///
/// ```
/// use kseek::search::{Description, Search, Settings};
///
/// # fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let settings = Settings::builder().log_dir("testdata/demo").load()?;
/// let description = Search::builder(&settings, "orders").open()?.describe()?.certain()?;
/// assert_eq!(description.records(), 368);
/// assert_eq!(Description::from_json(&description.to_json())?, description);
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug, Default)]
pub struct Description {
    pub(super) records: u64,
    pub(super) key: SideDescription,
    pub(super) value: SideDescription,
    pub(super) headers: Tallies<HeaderForm>,
    /// Whether some header's value is not text, even if `headers` has no room for that header.
    pub(in crate::search) has_binary_headers: bool,
}

/// The keys or the values.
#[derive(Clone, Debug, Default)]
pub(in crate::search) struct SideDescription {
    /// How many are null, are text that is not JSON, are binary data, and do not decode.
    pub(in crate::search) nulls: u64,
    pub(in crate::search) texts: u64,
    pub(in crate::search) binaries: u64,
    pub(in crate::search) undecodable: u64,
    /// The types of all the others.
    pub(in crate::search) types: FieldTypes,
    pub(super) formats: Tallies<StoredForm>,
    /// What a registry says about the ids in `formats`.
    pub(super) schemas: BTreeMap<SchemaId, RegisteredSchema>,
}

/// How a key or value is stored.
#[derive(Clone, Copy, Debug, Eq, PartialOrd, Ord)]
pub(super) struct StoredForm {
    pub(super) schema_id: Option<SchemaId>,
    pub(super) format: &'static str,
}

impl PartialEq for StoredForm {
    /// Equal names mostly have one address, and comparing that saves a call for each record.
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        self.schema_id == other.schema_id
            && (ptr::eq(self.format, other.format) || self.format == other.format)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct HeaderForm {
    pub(super) name: String,
    /// The name of its format, or else `text`, `binary` or `null`.
    pub(super) format: &'static str,
}

/// Adds records to a description. They must be of one partition, in the order of their offsets.
pub(super) struct Describer {
    description: Description,
    pub(super) progress: Progress,
    /// For the key and for the value.
    tapes: [Tape; 2],
    shape_counts: [ShapeCounts; 2],
    header: Vec<u8>,
}

impl Description {
    /// The number of records that were described.
    pub fn records(&self) -> u64 {
        self.records
    }

    /// Whether some key or value may have this field, as far as the description shows.
    pub fn has_field(&self, side: Side, pointer: &Pointer) -> bool {
        self.side(side).types.at(&pointer.steps).kinds().next().is_some()
    }

    pub(in crate::search) fn side(&self, side: Side) -> &SideDescription {
        if side == Side::Key { &self.key } else { &self.value }
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.records += other.records;
        self.key.merge(other.key);
        self.value.merge(other.value);
        self.headers.merge(other.headers);
        self.has_binary_headers |= other.has_binary_headers;
    }

    /// Makes the maps that are due, and returns the memory that the fields take then.
    pub(super) fn shrink(&mut self) -> usize {
        let shrink = |types: &mut FieldTypes| {
            types.make_heavy_objects_maps();
            types.memory_size()
        };
        shrink(&mut self.key.types) + shrink(&mut self.value.types)
    }
}

impl SideDescription {
    #[inline(always)]
    fn add(
        &mut self,
        reading: Option<Reading<'_>>,
        shape_counts: &mut ShapeCounts,
        record: &RecordView<'_>,
        progress: &mut Progress,
    ) {
        let Some(reading) = reading else { return self.nulls += 1 };
        let &Finding { ref held, format, schema_id } = reading.finding();
        match held {
            Held::Json | Held::Decoded => {}
            Held::Text => self.texts += 1,
            Held::Binary => self.binaries += 1,
            Held::Undecodable(_) => self.undecodable += 1,
        }
        match (reading.value(), reading.shape()) {
            (Some(value), Some(shape)) => {
                shape_counts.add(&mut self.types, (value, shape), record, progress);
            }
            (Some(value), None) => self.types.add(value, record, progress),
            (None, _) => {}
        }
        self.formats.add(StoredForm { schema_id, format }, || match held {
            Held::Json => Tally::starting_with(record, 0, &[]),
            Held::Decoded => {
                let copy = Record::copy_of(&record.topic().into(), record.partition(), record);
                Tally { record: Some(copy.into()), ..Tally::starting_with(record, 0, &[]) }
            }
            Held::Text | Held::Binary => Tally::starting_with(record, 0, reading.content),
            Held::Undecodable(error) => {
                let mut tally = Tally::starting_with(record, 0, &[]);
                tally.example.text = printable(error.to_string().as_bytes());
                tally
            }
        });
    }

    fn merge(&mut self, other: Self) {
        self.nulls += other.nulls;
        self.texts += other.texts;
        self.binaries += other.binaries;
        self.undecodable += other.undecodable;
        self.types.merge(other.types);
        self.formats.merge(other.formats);
    }

    /// Adds the fields and types that the records' schemas declare, and puts all in order: first
    /// the schemas' fields, and then the others as they occur.
    pub(super) fn finish(&mut self, decoder: &Decoder, asks_registry: bool) {
        self.types.make_heavy_objects_maps();
        self.types.sort_members();
        let observed = mem::take(&mut self.types);
        let mut tape = Tape::default();
        for (form, tally) in &mut self.formats.entries {
            let Some(record) = tally.record.take() else { continue };
            if let Some(values) = tape.read_declared(decoder, &record.view()) {
                self.types.merge(FieldTypes::declared(values, &record.view()));
            }
            if let Some(id) = form.schema_id.filter(|_| asks_registry) {
                self.schemas.extend(decoder.registered_schema(&record.view()).map(|it| (id, it)));
            }
        }
        self.types.merge(observed);
        self.types.make_heavy_objects_maps();
        self.types.sort_kinds();
    }

    /// Whether some may have been decoded by a schema, or by a format other than JSON.
    #[cfg(feature = "arrow")]
    pub(in crate::search) fn has_encoded(&self) -> bool {
        let is_encoded = |format| !matches!(format, "text" | "binary" | "json" | "undecodable");
        self.formats.others > 0 || self.formats.entries.iter().any(|(it, _)| is_encoded(it.format))
    }
}

impl Describer {
    pub(super) fn new(max_memory: usize) -> Self {
        let (description, tapes, shape_counts, header) = Default::default();
        Self { description, progress: Progress::new(max_memory), tapes, shape_counts, header }
    }

    pub(super) fn into_description(self) -> Description {
        let Self { mut description, shape_counts: [mut keys, mut values], .. } = self;
        keys.flush(&mut description.key.types);
        values.flush(&mut description.value.types);
        description
    }

    #[inline]
    pub(super) fn add(
        &mut self,
        record: &RecordView<'_>,
        decoders: &Decoders,
    ) -> decode::Result<()> {
        let Self { description, progress, tapes, shape_counts, .. } = self;
        description.records += 1;
        let key = tapes[0].read(decoders.side(Side::Key), record)?;
        description.key.add(key, &mut shape_counts[0], record, progress);
        let value = tapes[1].read(decoders.side(Side::Value), record)?;
        description.value.add(value, &mut shape_counts[1], record, progress);
        tapes.iter_mut().for_each(Tape::shrink);
        if record.headers().len() > 0 {
            self.add_headers(record, decoders);
        }
        Ok(())
    }

    fn add_headers(&mut self, record: &RecordView<'_>, decoders: &Decoders) {
        for (index, header) in record.headers().enumerate() {
            let format = decoders.header_format(header.key());
            let value = header.value().map(|value| format.decode(value, &mut self.header));
            let shown = value.as_ref().map_or(&[][..], |value| value.bytes());
            let format = match &value {
                None => "null",
                Some(value) if let Some(format) = value.encoding() => format,
                Some(_) if str::from_utf8(shown).is_ok() => "text",
                Some(_) => "binary",
            };
            self.description.has_binary_headers |= format == "binary";
            let name = printable(&header.key()[..header.key().len().min(MAX_HEADER_NAME_BYTES)]);
            let start = || Tally::starting_with(record, index, shown);
            self.description.headers.add(HeaderForm { name, format }, start);
        }
    }
}
