//! The types that occur at one path within keys or values, and below it.
//!
//! Objects may be used as maps, with a new name in every record. So once a path has had too many
//! names, or too many fields below it, its members are merged into one. A merged path has every name
//! that its parts had, and no [weight](FieldTypes::weight) ever falls. So the same paths end up as
//! maps whatever the order of the records, and however late the weights are checked.

use std::cmp::Reverse;
use std::hint::cold_path;
use std::mem;

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::tally::{Example, Tally};
use crate::decode::json::Step;
use crate::decode::tape::{Kind, Value};
use crate::record::RecordView;

/// Objects with more names than this, or with a longer name, are taken to be maps.
const MAX_MEMBERS: usize = 1000;
const MAX_NAME_BYTES: usize = 255;

/// So are objects whose members weigh more than this together.
const MAX_WEIGHT_OF_MEMBERS: usize = 10_000;

/// The most that one field weighs, so that a few large members do not make their parent a map.
const MAX_WEIGHT: usize = 500;

/// While values are added, members are weighed each time that they have grown by this much.
const WEIGHING_STEP_BYTES: usize = 1000 * FIELD_BYTES;

/// An estimate of the memory of one field, with its name and an example.
const FIELD_BYTES: usize = 600;

#[derive(Clone, Debug, Default)]
pub(in crate::search) struct FieldTypes {
    pub(super) kinds: Vec<(Kind, Tally)>,
    /// The most digits that a decimal has had before its point, and after it.
    pub(in crate::search) whole_digits: u32,
    pub(in crate::search) scale: u32,
    /// Whether some object has had two members of one name.
    pub(in crate::search) has_repeated_names: bool,
    /// The members of objects, by their names in UTF-8. It is empty if `map_values` is set.
    pub(in crate::search) members: IndexMap<Box<[u8]>, FieldTypes, RandomState>,
    /// All the members of objects, if those are taken to be maps.
    pub(in crate::search) map_values: Option<Box<FieldTypes>>,
    /// The elements of arrays, if there have been arrays.
    pub(in crate::search) elements: Option<Box<FieldTypes>>,
    /// The number of the last object that had this member.
    last_object: u64,
    /// How much the members have grown since they were weighed.
    unweighed_bytes: usize,
}

/// What is carried from one value to the next while records are added to a tree.
#[derive(Clone, Debug)]
pub(super) struct Progress {
    objects: u64,
    /// At least as much as the memory of the tree.
    pub(super) memory_size: usize,
    max_memory: usize,
    /// Whether the tree has exceeded `max_memory`. It takes no more members then, so it is not whole.
    pub(super) has_overflowed: bool,
}

impl Progress {
    pub(super) fn new(max_memory: usize) -> Self {
        Self { objects: 0, memory_size: 0, max_memory, has_overflowed: false }
    }
}

impl FieldTypes {
    /// Counts a value of `record`, and all the values inside it.
    #[inline(always)]
    pub(super) fn add(
        &mut self,
        value: Value<'_>,
        record: &RecordView<'_>,
        progress: &mut Progress,
    ) {
        let kind = value.kind();
        match self.kinds.iter_mut().find(|(known, _)| *known == kind) {
            Some((_, tally)) => tally.count += 1,
            None => self.add_kind(value, record, progress),
        }
        if matches!(kind, Kind::Array | Kind::Object | Kind::Map | Kind::Decimal) {
            self.add_parts(value, record, progress);
        }
    }

    #[cold]
    fn add_kind(&mut self, value: Value<'_>, record: &RecordView<'_>, progress: &mut Progress) {
        // What is inside an object or an array has examples of its own.
        let has_items = value.kind() == Kind::Array || value.kind().is_object();
        let example = if has_items { &[] } else { value.json() };
        let tally = Tally { count: 1, ..Tally::starting_with(record, value.index(), example) };
        self.kinds.reserve_exact(1);
        self.kinds.push((value.kind(), tally));
        progress.memory_size += FIELD_BYTES;
        progress.has_overflowed |= progress.memory_size > progress.max_memory;
    }

    fn add_parts(&mut self, value: Value<'_>, record: &RecordView<'_>, progress: &mut Progress) {
        match value.kind() {
            Kind::Object if self.map_values.is_none() => self.add_members(value, record, progress),
            Kind::Object | Kind::Map => {
                self.has_repeated_names = self.has_repeated_names || value.has_repeated_names();
                let values = self.make_map();
                value.items().for_each(|member| values.add(member, record, progress));
            }
            Kind::Array => {
                let elements = self.elements.get_or_insert_default();
                value.items().for_each(|element| elements.add(element, record, progress));
            }
            _ => {
                let Some(decimal) = value.decimal() else { return };
                self.whole_digits = self.whole_digits.max(decimal.whole_digits());
                self.scale = self.scale.max(decimal.scale());
            }
        }
    }

    #[inline(always)]
    fn add_members(&mut self, object: Value<'_>, record: &RecordView<'_>, progress: &mut Progress) {
        if progress.has_overflowed {
            return;
        }
        progress.objects += 1;
        let number = progress.objects;
        // Most objects have their members in the same order as the first.
        let mut index = 0;
        for member in object.items() {
            if self.members.get_index(index).is_none_or(|(known, _)| !member.has_name(known)) {
                let Some(found) = self.find_or_insert(&member.name()) else {
                    return self.add_rest_as_map(object, member.index(), record, progress);
                };
                index = found;
            }
            let field = &mut self.members[index];
            self.has_repeated_names |= mem::replace(&mut field.last_object, number) == number;
            let memory_size = progress.memory_size;
            field.add(member, record, progress);
            if progress.memory_size > memory_size {
                cold_path();
                if progress.has_overflowed {
                    return;
                }
                if self.has_grown_too_heavy(progress.memory_size - memory_size) {
                    return self.add_rest_as_map(object, member.index() + 1, record, progress);
                }
            }
            index += 1;
        }
    }

    /// Raises the counts of kinds that have been [added](Self::add) before, at the places of `value`
    /// and of the values inside it. `count` is given a value's index and a kind.
    pub(super) fn add_counts(&mut self, value: Value<'_>, count: &impl Fn(usize, Kind) -> u64) {
        for (kind, tally) in &mut self.kinds {
            tally.count += count(value.index(), *kind);
        }
        for item in value.items() {
            let field = match (value.kind(), &mut self.map_values) {
                (Kind::Array, _) => self.elements.as_deref_mut(),
                (_, Some(values)) => Some(&mut **values),
                (_, None) => self.members.get_mut(&*item.name()),
            };
            // Only a tree that has overflowed lacks the field.
            if let Some(field) = field {
                field.add_counts(item, count);
            }
        }
    }

    /// Notes that the members have grown by so many bytes, and weighs them if that is due.
    fn has_grown_too_heavy(&mut self, bytes: usize) -> bool {
        self.unweighed_bytes += bytes;
        if self.unweighed_bytes < WEIGHING_STEP_BYTES {
            return false;
        }
        self.unweighed_bytes = 0;
        self.is_too_heavy()
    }

    fn is_too_heavy(&self) -> bool {
        self.members.values().map(Self::weight).sum::<usize>() > MAX_WEIGHT_OF_MEMBERS
    }

    /// The number of fields from this one down, up to [`MAX_WEIGHT`]. Objects that are used as maps
    /// have that weight, since they may have had it before their members were merged.
    fn weight(&self) -> usize {
        if self.map_values.is_some() && self.kinds().any(|kind| kind == Kind::Object) {
            return MAX_WEIGHT;
        }
        let add = |sum, field: &Self| Some(sum + field.weight()).filter(|&sum| sum < MAX_WEIGHT);
        self.children().try_fold(1, add).unwrap_or(MAX_WEIGHT)
    }

    /// Makes maps of all the objects that are too heavy. Adding and merging may leave some.
    pub(super) fn make_heavy_objects_maps(&mut self) {
        self.for_each_field(&|field| {
            if field.is_too_heavy() {
                field.make_map();
            }
        });
    }

    /// The index of the member with this name. Returns `None` if the name makes the objects maps.
    fn find_or_insert(&mut self, name: &[u8]) -> Option<usize> {
        self.members.get_index_of(name).or_else(|| {
            let has_room = self.members.len() < MAX_MEMBERS && name.len() <= MAX_NAME_BYTES;
            has_room.then(|| self.members.insert_full(name.into(), Self::default()).0)
        })
    }

    /// Counts an object's members from the one with the index `first` on, as those of a map.
    #[cold]
    fn add_rest_as_map(
        &mut self,
        object: Value<'_>,
        first: usize,
        record: &RecordView<'_>,
        progress: &mut Progress,
    ) {
        self.has_repeated_names |= object.has_repeated_names();
        progress.memory_size -= self.memory_size();
        self.make_map();
        progress.memory_size += self.memory_size();
        let values = self.make_map();
        for member in object.items().filter(|member| member.index() >= first) {
            values.add(member, record, progress);
        }
    }

    /// Merges all the members into one, and returns that.
    fn make_map(&mut self) -> &mut Self {
        let values = self.map_values.get_or_insert_default();
        if !self.members.is_empty() {
            mem::take(&mut self.members).into_values().for_each(|member| values.merge(member));
        }
        values
    }

    pub(super) fn merge(&mut self, other: Self) {
        for (kind, tally) in other.kinds {
            match self.kinds.iter_mut().find(|(known, _)| *known == kind) {
                Some((_, known)) => known.merge(tally),
                None => self.kinds.push((kind, tally)),
            }
        }
        self.whole_digits = self.whole_digits.max(other.whole_digits);
        self.scale = self.scale.max(other.scale);
        self.has_repeated_names |= other.has_repeated_names;
        if let Some(elements) = other.elements {
            self.elements.get_or_insert_default().merge(*elements);
        }
        if let Some(values) = other.map_values {
            self.make_map().merge(*values);
        }
        for (name, member) in other.members {
            match self.map_values.is_none().then(|| self.find_or_insert(&name)).flatten() {
                Some(index) => self.members[index].merge(member),
                None => self.make_map().merge(member),
            }
        }
    }

    /// The types in an array of [made-up values](crate::decode::tape::Tape::read_declared), each
    /// with a count of 0.
    pub(super) fn declared(array: Value<'_>, record: &RecordView<'_>) -> Self {
        let (mut types, mut progress) = (Self::default(), Progress::new(usize::MAX));
        array.items().for_each(|value| types.add(value, record, &mut progress));
        types.kinds.retain(|(kind, _)| *kind != Kind::Null);
        types.for_each_field(&|field| {
            field.has_repeated_names = false;
            for (_, tally) in &mut field.kinds {
                tally.count = 0;
                tally.example.text.clear();
            }
        });
        types
    }

    /// Puts the members in the order in which they first occur.
    pub(super) fn sort_members(&mut self) {
        self.for_each_field(&|field| {
            field.members.sort_by(|_, a, _, b| a.first_example().cmp(&b.first_example()));
        });
    }

    /// Puts the commonest kind first. A null that has only been declared is left out, unless
    /// nothing else is known.
    pub(super) fn sort_kinds(&mut self) {
        self.for_each_field(&|field| {
            if field.kinds.len() > 1 {
                field.kinds.retain(|(kind, tally)| *kind != Kind::Null || tally.count > 0);
            }
            field.kinds.sort_by_key(|(kind, tally)| (Reverse(tally.count), *kind));
        });
    }

    fn for_each_field(&mut self, change: &impl Fn(&mut Self)) {
        change(self);
        let others = [&mut self.map_values, &mut self.elements].into_iter().flatten();
        for field in self.members.values_mut().chain(others.map(|it| &mut **it)) {
            field.for_each_field(change);
        }
    }

    fn first_example(&self) -> Option<&Example> {
        self.kinds.iter().map(|(_, tally)| &*tally.example).min()
    }

    fn children(&self) -> impl Iterator<Item = &Self> {
        let others = [&self.map_values, &self.elements].into_iter().flatten().map(|it| &**it);
        self.members.values().chain(others)
    }

    pub(super) fn memory_size(&self) -> usize {
        FIELD_BYTES * self.kinds.len() + self.children().map(Self::memory_size).sum::<usize>()
    }

    /// The number of values.
    pub(in crate::search) fn count(&self) -> u64 {
        self.kinds.iter().fold(0, |sum, (_, tally)| sum.saturating_add(tally.count))
    }

    pub(in crate::search) fn kinds(&self) -> impl Iterator<Item = Kind> + Clone {
        self.kinds.iter().map(|(kind, _)| *kind)
    }

    /// Types that include those of every value that these steps lead to.
    pub(in crate::search) fn at(&self, steps: &[Step]) -> Self {
        let Some((step, rest)) = steps.split_first() else { return self.clone() };
        let member = self.members.get(step.name.as_bytes()).or(self.map_values.as_deref());
        let mut found = Self::default();
        for item in member.into_iter().chain(step.index.and(self.elements.as_deref())) {
            found.merge(item.at(rest));
        }
        // JSON that is not taken apart may have any field.
        let json = self.kinds.iter().filter(|(kind, _)| *kind == Kind::Json);
        found.merge(Self { kinds: json.cloned().collect(), ..Self::default() });
        found
    }
}
