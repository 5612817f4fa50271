//! The columns of a search's batches, and where each gets its values.
//!
//! A *side* is the key or the value. A side is *set apart* in a record if the column for that side
//! cannot hold it, as when it does not decode. Its bytes and the reason then go to two columns of
//! their own, which exist only if the description has such a record.

use std::sync::Arc;

use arrow_schema::{Schema, SchemaRef};

use super::column_type::{ColumnType, StructType};
use super::names;
use super::options::ArrowOptions;
use crate::decode::tape::Kind;
use crate::decode::{Field, Side};
use crate::search::decoding::Decoding;
use crate::search::describe::{Description, SideDescription};
use crate::search::encoding::Encoding;
use crate::search::error::{Error, Result};
use crate::search::escape;

pub(super) const SIDES: [Side; 2] = [Side::Key, Side::Value];

#[derive(Debug)]
pub(super) struct Layout {
    pub(super) columns: Vec<Column>,
    /// For the key and for the value.
    pub(super) sides: [SideLayout; 2],
    pub(super) is_raw: bool,
    /// Whether a tombstone would look like a record that lacks all the fields.
    pub(super) hides_tombstones: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Column {
    pub(super) name: String,
    pub(super) source: Source,
    pub(super) column_type: ColumnType,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Source {
    Field(Field),
    Headers,
    /// The stored bytes of a side that is set apart, and why it is.
    Bytes(Side),
    Error(Side),
    Tombstone,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct SideLayout {
    /// Whether some column needs the side, and whether it needs it decoded.
    pub(super) is_read: bool,
    pub(super) is_decoded: bool,
    pub(super) keeps: Keeps,
    /// Whether the description allows the side to be set apart.
    pub(super) may_be_set_apart: bool,
}

/// Which keys or values are not set apart.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Keeps {
    /// Those that decode, with their types. A null in the side's column stands for a null in Kafka,
    /// so JSON's null is set apart.
    #[default]
    Typed,
    /// Those that are stored as text or decode to text. The side's own column has that text.
    Text,
    /// The same without text that may have fields which cannot be read, such as damaged JSON. A null
    /// in a field's column would hide that.
    Readable,
    /// The same as `Text`, and binary data.
    Bytes,
    /// None, since the description has none to take a type from.
    Nothing,
}

impl Layout {
    /// `description` is `None` for raw batches.
    pub(super) fn new(
        options: &ArrowOptions,
        description: Option<&Description>,
        decoding: &Decoding,
        shows_transactions: bool,
    ) -> Result<Self> {
        let mut sources = Vec::from_iter(options.fields.iter().cloned().map(Source::Field));
        if sources.is_empty() {
            sources = default_sources(decoding, shows_transactions);
        }
        let mut layout = Self {
            columns: Vec::new(),
            sides: Default::default(),
            is_raw: description.is_none(),
            hides_tombstones: false,
        };
        if let Some(description) = description {
            layout.add_implied(&mut sources, description, decoding);
        }
        for source in sources {
            let column_type = layout.type_of(&source, description)?;
            layout.columns.push(Column { name: source.name(), source, column_type });
        }
        // Readers look for the added columns by name, so a field gives way to them.
        let mut columns = Vec::from_iter(&mut layout.columns);
        columns.sort_by_key(|column| matches!(column.source, Source::Field(_)));
        names::make_distinct(columns.into_iter().map(|column| &mut column.name));
        layout.project(options)?;
        for side in SIDES {
            let is_read = layout.columns.iter().any(|column| column.source.side() == Some(side));
            layout.sides[side as usize].is_read = is_read;
            layout.sides[side as usize].is_decoded = is_read && !layout.is_raw;
        }
        layout.hides_tombstones &= layout.sides[Side::Value as usize].is_decoded;
        Ok(layout)
    }

    /// Adds the columns without which something in the described records would be lost.
    fn add_implied(
        &mut self,
        sources: &mut Vec<Source>,
        description: &Description,
        decoding: &Decoding,
    ) {
        for side in SIDES {
            if !sources.iter().any(|source| source.side() == Some(side)) {
                continue;
            }
            let described = description.side(side);
            let has_column = sources.contains(&Source::Field(Field::Whole(side)));
            let has_fields = sources
                .iter()
                .any(|it| matches!(it, Source::Field(Field::Within(of, _)) if *of == side));
            let records = description.records();
            let keeps = if records == 0 || (side == Side::Value && described.nulls == records) {
                Keeps::Nothing
            } else if !has_column || !is_mostly_plain(described, decoding.encoding(side)) {
                Keeps::Typed
            } else if has_fields {
                Keeps::Readable
            } else if described.binaries == 0 {
                Keeps::Text
            } else {
                Keeps::Bytes
            };
            let may_be_set_apart = keeps.sets_any_apart(described);
            self.sides[side as usize] =
                SideLayout { keeps, may_be_set_apart, ..Default::default() };
            if may_be_set_apart {
                sources.extend([Source::Bytes(side), Source::Error(side)]);
            }
            match (side, has_column, described.nulls) {
                (Side::Value, false, 0) => self.hides_tombstones = true,
                (Side::Value, false, _) => sources.push(Source::Tombstone),
                _ => {}
            }
        }
    }

    fn type_of(&self, source: &Source, description: Option<&Description>) -> Result<ColumnType> {
        let text_unless = |is_binary| if is_binary { ColumnType::Binary } else { ColumnType::Text };
        let header_value = || text_unless(description.is_none_or(|it| it.has_binary_headers));
        let field = match source {
            Source::Field(field) => field,
            Source::Bytes(_) => return Ok(ColumnType::Binary),
            Source::Error(_) => return Ok(ColumnType::Text),
            Source::Tombstone => return Ok(ColumnType::Boolean),
            Source::Headers => {
                let header = [(&b"key"[..], ColumnType::Text), (b"value", header_value())];
                let header = ColumnType::Struct(StructType::new(header).into());
                return Ok(ColumnType::List(header.into()));
            }
        };
        Ok(match (field, description) {
            (Field::Topic | Field::Transaction, _) => ColumnType::Text,
            (Field::Partition, _) => ColumnType::Int32,
            (Field::Offset | Field::ProducerId, _) => ColumnType::Int64,
            (Field::Time | Field::TimeBucket(_) | Field::WindowStart | Field::WindowEnd, _) => {
                ColumnType::RecordTime
            }
            (Field::Header(_), _) => header_value(),
            (Field::Whole(_), None) => ColumnType::Binary,
            (&Field::Whole(side), Some(description)) => match self.sides[side as usize].keeps {
                Keeps::Typed => ColumnType::of(&description.side(side).types),
                keeps => text_unless(keeps == Keeps::Bytes),
            },
            (Field::Within(side, pointer), Some(description)) => {
                ColumnType::of(&description.side(*side).types.at(&pointer.steps))
            }
            (Field::Within(side, _), None) => {
                return Err(Error::new(format!(
                    "a raw {side} is only bytes, and has no field {field}"
                )));
            }
        })
    }

    /// Keeps only the columns, and the fields of the value, that the options name. A side that
    /// is set apart would look like a null, so its reason stays unless its bytes do.
    fn project(&mut self, options: &ArrowOptions) -> Result<()> {
        if let Some(wanted) = &options.value_fields {
            let value = Source::Field(Field::Whole(Side::Value));
            let column = self.columns.iter_mut().find(|column| column.source == value);
            let Some(Column { column_type: ColumnType::Struct(struct_type), .. }) = column else {
                return Err(Error::new("there is no column `value` that is a struct"));
            };
            let names = Vec::from_iter(struct_type.fields.iter().map(|field| &*field.name));
            let indexes = indexes_of(wanted, &names, "field of the value")?;
            Arc::make_mut(struct_type).keep(&indexes);
        }
        if let Some(wanted) = &options.columns {
            let names = Vec::from_iter(self.columns.iter().map(|column| &*column.name));
            let mut indexes = indexes_of(wanted, &names, "column")?;
            for side in SIDES {
                let error = Source::Error(side);
                let chosen = || indexes.iter().map(|&index| &self.columns[index].source);
                if chosen().any(|it| it.side() == Some(side))
                    && !chosen().any(|it| *it == error || *it == Source::Bytes(side))
                {
                    indexes.extend(self.columns.iter().position(|it| it.source == error));
                }
            }
            self.columns = indexes.into_iter().map(|index| self.columns[index].clone()).collect();
        }
        Ok(())
    }

    pub(super) fn schema(&self) -> SchemaRef {
        let field = |Column { name, source, column_type }: &Column| {
            let is_always_set = matches!(
                source,
                Source::Field(Field::Topic | Field::Partition | Field::Offset)
                    | Source::Headers
                    | Source::Tombstone
            );
            column_type.field(name).with_nullable(!is_always_set)
        };
        Arc::new(Schema::new(Vec::from_iter(self.columns.iter().map(field))))
    }
}

impl Keeps {
    fn sets_any_apart(self, described: &SideDescription) -> bool {
        let SideDescription { texts, binaries, undecodable, ref types, .. } = *described;
        let decodes_to_other_than_text =
            described.has_encoded() && !types.kinds().all(Kind::is_text);
        undecodable > 0
            || match self {
                Self::Typed => {
                    texts > 0 || binaries > 0 || types.kinds().any(|it| it == Kind::Null)
                }
                Self::Text => binaries > 0 || decodes_to_other_than_text,
                Self::Readable => texts > 0 || binaries > 0 || decodes_to_other_than_text,
                Self::Bytes => decodes_to_other_than_text,
                Self::Nothing => false,
            }
    }
}

impl Source {
    /// The side that the column comes from.
    fn side(&self) -> Option<Side> {
        match *self {
            Self::Field(Field::Whole(side) | Field::Within(side, _))
            | Self::Bytes(side)
            | Self::Error(side) => Some(side),
            _ => None,
        }
    }

    fn name(&self) -> String {
        match self {
            Self::Field(field) => names::of_field(field),
            Self::Headers => "headers".into(),
            Self::Bytes(side) => format!("{side}_bytes"),
            Self::Error(side) => format!("{side}_error"),
            Self::Tombstone => "tombstone".into(),
        }
    }
}

fn default_sources(decoding: &Decoding, shows_transactions: bool) -> Vec<Source> {
    let place = [Field::Topic, Field::Partition, Field::Offset, Field::Time];
    let mut sources =
        Vec::from_iter(place.into_iter().chain(SIDES.map(Field::Whole)).map(Source::Field));
    sources.push(Source::Headers);
    if decoding.windowing().is_some() {
        sources.extend([Field::WindowStart, Field::WindowEnd].map(Source::Field));
    }
    if shows_transactions {
        sources.extend([Field::Transaction, Field::ProducerId].map(Source::Field));
    }
    sources
}

/// Whether a side's column is text or binary. One damaged record must not cost a topic its struct,
/// and one line of JSON must not set all of a log's other lines apart, so the majority decides.
fn is_mostly_plain(described: &SideDescription, encoding: Option<Encoding>) -> bool {
    match encoding {
        Some(encoding) => encoding == Encoding::String,
        None => {
            let decoded = described.types.count();
            decoded == 0 || described.texts.saturating_add(described.binaries) > decoded
        }
    }
}

/// The index in `names` of each name that is wanted. `what` says in an error what they name.
fn indexes_of(wanted: &[String], names: &[&str], what: &str) -> Result<Vec<usize>> {
    let mut indexes = Vec::new();
    for name in wanted {
        let quoted = escape::quoted(name.as_bytes());
        let Some(index) = names.iter().position(|known| known == name) else {
            let error = Error::new(format!("there is no {what} named {quoted}"));
            return Err(error.with_candidates(names.iter().map(|&name| name.into())));
        };
        if indexes.contains(&index) {
            return Err(Error::new(format!("the {what} {quoted} is named twice")));
        }
        indexes.push(index);
    }
    Ok(indexes)
}
