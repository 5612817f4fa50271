//! What reading a record needs to know about a schema's types, worked out once from the descriptors.
//!
//! Types refer to each other by index. Unlike a descriptor, a plan is used without counting
//! references, which would make threads contend.

use foldhash::HashMap;
use prost_reflect::{
    DescriptorPool, EnumDescriptor, ExtensionDescriptor, FieldDescriptor, MessageDescriptor,
};

use super::scalar::{Scalar, ScalarType};
use super::simplify::declared_name;
use super::well_known::WellKnown;

/// Every message and enum type of a schema and its imports.
pub(super) struct Plan {
    pub(super) messages: Vec<MessageType>,
    pub(super) enums: Vec<EnumType>,
    /// For each file, the indexes of its top-level messages.
    pub(super) files: Vec<Vec<usize>>,
    /// The index of each message, by its full name.
    by_name: HashMap<String, usize>,
}

pub(super) struct MessageType {
    pub(super) full_name: String,
    /// The name without the package and the enclosing types.
    pub(super) name: String,
    /// The index of the file that defines it.
    pub(super) file: usize,
    /// The indexes of the types that are declared inside it.
    pub(super) nested: Vec<usize>,
    pub(super) is_map_entry: bool,
    pub(super) well_known: Option<WellKnown>,
    /// In the order in which they are shown: its own by number, and then extensions by number.
    pub(super) fields: Vec<Field>,
    /// The number and the index of each field, ordered by number.
    by_number: Vec<(u32, usize)>,
    /// How many oneofs its fields' [`Field::oneof`] tell apart.
    pub(super) oneofs: usize,
}

pub(super) struct Field {
    pub(super) name: String,
    pub(super) number: u32,
    pub(super) kind: Kind,
    pub(super) cardinality: Cardinality,
    pub(super) is_extension: bool,
    /// Whether a stored default value differs from no value.
    pub(super) has_presence: bool,
    /// The index of its oneof, if that has other fields.
    pub(super) oneof: Option<usize>,
    default: prost_reflect::Value,
}

/// A field's type. The numbers are indexes in the [`Plan`].
#[derive(Clone, Copy)]
pub(super) enum Kind {
    Scalar(ScalarType),
    Message(usize),
    /// A message that has a tag at each end, in place of a length.
    Group(usize),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cardinality {
    Single,
    List,
    Map,
}

/// How a message holds a decimal.
pub(super) enum DecimalForm {
    /// As text in its first field.
    Text,
    /// In the fields with these numbers.
    Scaled { unscaled: u32, scale: u32 },
}

/// An enum's numbers, in order, with their symbols.
pub(super) struct EnumType(Vec<(i32, String)>);

impl Plan {
    pub(super) fn new(pool: &DescriptorPool) -> Self {
        let indexes = Indexes {
            messages: pool.all_messages().map(|it| it.full_name().into()).zip(0..).collect(),
            enums: pool.all_enums().map(|it| it.full_name().into()).zip(0..).collect(),
            files: pool.files().map(|it| it.name().into()).zip(0..).collect(),
        };
        Self {
            messages: pool.all_messages().map(|it| indexes.message_type(&it)).collect(),
            enums: pool.all_enums().map(|it| EnumType::new(&it)).collect(),
            files: pool.files().map(|file| indexes.of_messages(file.messages())).collect(),
            by_name: indexes.messages,
        }
    }

    /// Returns the index of the message with this full name, which may begin with a dot.
    pub(super) fn index_of(&self, name: &str) -> Option<usize> {
        self.by_name.get(name.strip_prefix('.').unwrap_or(name)).copied()
    }
}

impl MessageType {
    /// Recognises Google's, Confluent's and Debezium's decimal messages.
    #[inline]
    pub(super) fn decimal_form(&self) -> Option<DecimalForm> {
        match &*self.full_name {
            "google.type.Decimal" => Some(DecimalForm::Text),
            "confluent.type.Decimal" => Some(DecimalForm::Scaled { unscaled: 1, scale: 3 }),
            // Connect's converter nests this type in the row's message, so its full name varies.
            _ => (self.name == "VariableScaleDecimal")
                .then_some(DecimalForm::Scaled { unscaled: 2, scale: 1 }),
        }
    }

    /// Returns the index in [`fields`](Self::fields) of the field with this number.
    #[inline]
    pub(super) fn index_of(&self, number: u32) -> Option<usize> {
        // Most types number their fields from 1, with no gaps.
        let guess = (number as usize).wrapping_sub(1);
        if self.fields.get(guess).is_some_and(|field| field.number == number) {
            return Some(guess);
        }
        let found = self.by_number.binary_search_by_key(&number, |&(number, _)| number).ok()?;
        Some(self.by_number[found].1)
    }
}

impl Field {
    /// The value that a single scalar has when it is not stored.
    #[inline]
    pub(super) fn default(&self) -> Option<Scalar<'_>> {
        Scalar::borrow(&self.default)
    }
}

impl Cardinality {
    fn new(is_list: bool, is_map: bool) -> Self {
        match (is_list, is_map) {
            (true, _) => Self::List,
            (_, true) => Self::Map,
            _ => Self::Single,
        }
    }
}

impl EnumType {
    fn new(descriptor: &EnumDescriptor) -> Self {
        // Where symbols share a number, `get_value` chooses among them.
        let values = descriptor.values().filter_map(|it| descriptor.get_value(it.number()));
        let mut symbols: Vec<_> =
            values.map(|it| (it.number(), declared_name(it.name()).to_owned())).collect();
        symbols.retain(|(_, symbol)| !symbol.is_empty());
        symbols.sort_unstable();
        Self(symbols)
    }

    /// Returns the symbol that the schema declares for a number.
    #[inline]
    pub(super) fn symbol(&self, number: i32) -> Option<&str> {
        let found = self.0.binary_search_by_key(&number, |&(number, _)| number).ok()?;
        Some(&self.0[found].1)
    }
}

/// The index that each type and file has in the plan that is being made, by name.
struct Indexes {
    messages: HashMap<String, usize>,
    enums: HashMap<String, usize>,
    files: HashMap<String, usize>,
}

impl Indexes {
    fn of_messages(&self, messages: impl Iterator<Item = MessageDescriptor>) -> Vec<usize> {
        messages.map(|it| self.messages[it.full_name()]).collect()
    }

    fn message_type(&self, message: &MessageDescriptor) -> MessageType {
        let mut extensions: Vec<_> = message.extensions().collect();
        extensions.retain(|it| message.get_field(it.number()).is_none());
        extensions.sort_by_key(ExtensionDescriptor::number);
        extensions.dedup_by_key(|it| it.number());

        let mut fields: Vec<_> = message.fields().map(|it| self.field(&it)).collect();
        fields.extend(extensions.iter().map(|it| self.extension(it)));
        let mut by_number: Vec<_> = fields.iter().map(|field| field.number).zip(0..).collect();
        by_number.sort_unstable();
        MessageType {
            full_name: message.full_name().into(),
            name: message.name().into(),
            file: self.files[message.parent_file().name()],
            nested: self.of_messages(message.child_messages()),
            is_map_entry: message.is_map_entry(),
            well_known: WellKnown::named(message.full_name()),
            oneofs: fields.iter().filter_map(|field| field.oneof).max().map_or(0, |last| last + 1),
            fields,
            by_number,
        }
    }

    fn field(&self, field: &FieldDescriptor) -> Field {
        let has_others = field.containing_oneof().is_some_and(|oneof| oneof.fields().len() > 1);
        Field {
            name: declared_name(field.name()).into(),
            number: field.number(),
            kind: self.kind(&field.kind(), field.is_group()),
            cardinality: Cardinality::new(field.is_list(), field.is_map()),
            is_extension: false,
            has_presence: field.supports_presence(),
            oneof: has_others.then(|| field.field_descriptor_proto().oneof_index() as usize),
            default: field.default_value(),
        }
    }

    fn extension(&self, field: &ExtensionDescriptor) -> Field {
        Field {
            name: field.json_name().into(),
            number: field.number(),
            kind: self.kind(&field.kind(), field.is_group()),
            cardinality: Cardinality::new(field.is_list(), field.is_map()),
            is_extension: true,
            has_presence: field.supports_presence(),
            oneof: None,
            default: field.default_value(),
        }
    }

    fn kind(&self, kind: &prost_reflect::Kind, is_group: bool) -> Kind {
        use prost_reflect::Kind as Declared;
        Kind::Scalar(match kind {
            Declared::Message(it) if is_group => return Kind::Group(self.messages[it.full_name()]),
            Declared::Message(it) => return Kind::Message(self.messages[it.full_name()]),
            Declared::Enum(it) => ScalarType::Enum(self.enums[it.full_name()]),
            Declared::Bool => ScalarType::Bool,
            Declared::Int32 => ScalarType::Int32,
            Declared::Int64 => ScalarType::Int64,
            Declared::Uint32 => ScalarType::Uint32,
            Declared::Uint64 => ScalarType::Uint64,
            Declared::Sint32 => ScalarType::Sint32,
            Declared::Sint64 => ScalarType::Sint64,
            Declared::Fixed32 => ScalarType::Fixed32,
            Declared::Fixed64 => ScalarType::Fixed64,
            Declared::Sfixed32 => ScalarType::Sfixed32,
            Declared::Sfixed64 => ScalarType::Sfixed64,
            Declared::Float => ScalarType::Float,
            Declared::Double => ScalarType::Double,
            Declared::String => ScalarType::String,
            Declared::Bytes => ScalarType::Bytes,
        })
    }
}
