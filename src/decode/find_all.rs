//! Finds several fields of a key or a value in one walk.
//!
//! Each field gets the result that [`Decoder::find`] would give it. A field is found *apart*, by a
//! walk of its own, if it contains another field of the set, or if the shared walk fails. The latter
//! is needed because a record's error can depend on the field.

use std::cell::Cell;
use std::fmt;
use std::sync::Arc;

use super::decoder::{Decoder, MAX_SCRATCH_BYTES, with_position};
use super::error::Result;
use super::field::Side;
use super::field_visitor::{FieldJson, LogicalValue, Slots};
use super::json::node::Node;
use super::json::{PathTree, Span, Step};
use super::memory::MemoryTracker;
use super::pointer::{Pointer, TypedNode};
use crate::record::RecordView;

/// The fields for [`Decoder::find_all`] to find. Make it once, from any iterator of [`Pointer`]s,
/// and use it for every record.
#[derive(Clone)]
pub struct PointerSet {
    pointers: Vec<Pointer>,
    /// For each pointer, its slot in `tree`, or `None` if it is found apart.
    slots: Vec<Option<usize>>,
    is_any_apart: bool,
    tree: Arc<PathTree>,
}

/// The memory that [`Decoder::find_all`] works in. Keep it from one record to the next, to save
/// allocations.
#[derive(Clone, Default)]
pub struct FieldBuffer {
    text: Vec<u8>,
    spans: Vec<Span>,
    logical: Vec<(usize, LogicalValue)>,
    /// For each pointer, its result if it was found apart. This is empty if none was.
    apart: Vec<Option<Result<Option<OwnedField>>>>,
}

#[derive(Clone)]
struct OwnedField {
    json: String,
    logical: Option<LogicalValue>,
}

/// The fields that [`Decoder::find_all`] has found in one record.
pub struct FoundFields<'a> {
    decoder: &'a Decoder,
    record: &'a RecordView<'a>,
    set: &'a PointerSet,
    text: &'a str,
    spans: &'a [Span],
    logical: &'a [(usize, LogicalValue)],
    apart: &'a [Option<Result<Option<OwnedField>>>],
}

impl Decoder {
    /// Finds several fields in the record's key or value, and reads it only once. Each field is as
    /// [`find`](Self::find) would give it.
    ///
    /// ```
    /// use kseek::Record;
    /// use kseek::decode::{Decoder, FieldBuffer, Node, PointerSet, Side};
    ///
    /// # fn main() -> Result<(), kseek::decode::Error> {
    /// let values = Decoder::auto(Side::Value);
    /// let pointers = ["/status", "/lines/0/count", "/coupon"].map(str::parse);
    /// let pointers: PointerSet = pointers.into_iter().collect::<Result<_, _>>()?;
    /// let mut buffer = FieldBuffer::new();
    ///
    /// let order = r#"{"status":"paid","lines":[{"count":3}]}"#;
    /// let record = Record::builder("orders", 0, 0).value(order).build();
    /// let record = record.view();
    /// let found = values.find_all(&record, &pointers, &mut buffer)?;
    /// assert_eq!(found.get(0)?, Some(Node::String("paid".into())));
    /// assert_eq!(found.get(1)?, Some(Node::Number("3")));
    /// assert_eq!(found.get(2)?, None);
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # Errors
    ///
    /// If the fields together need more [memory](Self::memory), or if the registry gives no answer.
    /// If the record does not decode, [`FoundFields::get`] says so.
    #[inline(always)]
    pub fn find_all<'a>(
        &'a self,
        record: &'a RecordView<'a>,
        pointers: &'a PointerSet,
        buffer: &'a mut FieldBuffer,
    ) -> Result<FoundFields<'a>> {
        // The fields are not passed out through `with_memory_limit`, which would move them twice.
        let tracker = MemoryTracker::new(&self.memory);
        match self.locate_all(record, pointers, buffer, &tracker) {
            Ok(found) if found.count_copies(&tracker).is_ok() => Ok(found),
            Err(error) if tracker.check().is_ok() => {
                Err(with_position(self.with_setting_names(error), record))
            }
            _ => Err(with_position(self.with_setting_names(self.memory.limit_error()), record)),
        }
    }

    /// Like [`find_all`](Self::find_all), but the caller applies the memory limit.
    #[inline(always)]
    pub(super) fn locate_all<'a>(
        &'a self,
        record: &'a RecordView<'a>,
        set: &'a PointerSet,
        buffer: &'a mut FieldBuffer,
        tracker: &MemoryTracker<'_>,
    ) -> Result<FoundFields<'a>> {
        let FieldBuffer { text, spans, logical, apart } = buffer;
        spans.resize(set.tree.slots(), 0..0);
        logical.clear();
        apart.clear();
        let walked = match set.tree.slots() {
            0 => Some(""),
            _ => match self.walk(record, &set.tree, Slots { spans, logical }, text, tracker) {
                Ok(text) => Some(text),
                Err(error) if error.is_undecodable() => None,
                Err(error) => return Err(error),
            },
        };
        if walked.is_none() || set.is_any_apart {
            self.locate_each_apart(record, set, walked.is_some(), apart, tracker)?;
        }
        let text = walked.unwrap_or_default();
        Ok(FoundFields { decoder: self, record, set, text, spans, logical, apart })
    }

    /// Fills `apart` with the fields that have no slot, or with all if the shared walk has failed.
    #[inline(never)]
    fn locate_each_apart(
        &self,
        record: &RecordView<'_>,
        set: &PointerSet,
        has_walked: bool,
        apart: &mut Vec<Option<Result<Option<OwnedField>>>>,
        tracker: &MemoryTracker<'_>,
    ) -> Result<()> {
        for (pointer, slot) in set.pointers.iter().zip(&set.slots) {
            let is_apart = !has_walked || slot.is_none();
            apart.push(is_apart.then(|| self.locate_apart(record, pointer, tracker)).transpose()?);
        }
        Ok(())
    }

    /// The inner error is for a record that does not decode, and the outer for any other failure.
    fn locate_apart(
        &self,
        record: &RecordView<'_>,
        pointer: &Pointer,
        tracker: &MemoryTracker<'_>,
    ) -> Result<Result<Option<OwnedField>>> {
        // What the walk itself takes is freed at its end, so it is counted on its own.
        let mut scratch = Vec::new();
        match self.with_memory_limit(|own| self.locate_typed(record, pointer, &mut scratch, own)) {
            Ok(Some(FieldJson { json, logical })) => {
                tracker.add(json.len())?;
                Ok(Ok(Some(OwnedField { json: json.into(), logical })))
            }
            Ok(None) => Ok(Ok(None)),
            Err(error) if error.is_undecodable() => Ok(Err(error)),
            Err(error) => Err(error),
        }
    }
}

impl<'a> FoundFields<'a> {
    /// The field of the pointer at this position in the set, or `None` if there is no such field.
    ///
    /// # Errors
    ///
    /// If the record may have the field but does not decode.
    ///
    /// # Panics
    ///
    /// If the set has no pointer at `index`.
    #[inline(always)]
    pub fn get(&self, index: usize) -> Result<Option<Node<'a>>> {
        match self.json(index) {
            Ok(None) => Ok(None),
            Ok(Some(json)) if let Ok(node) = Node::of(json) => Ok(Some(node)),
            _ => self.get_undecodable(index),
        }
    }

    #[cold]
    fn get_undecodable(&self, index: usize) -> Result<Option<Node<'a>>> {
        self.typed(index).map(|typed| typed.map(|it| it.node)).or_else(|error| {
            let stored = self.decoder.find_in_stored(self.record, self.set.pointer(index), &error);
            stored.map(Some).ok_or(error)
        })
    }

    /// Like [`get`](Self::get), but also returns what a schema says about the field, and does not
    /// try the stored bytes if the record does not decode.
    #[inline(always)]
    pub(super) fn typed(&self, index: usize) -> Result<Option<TypedNode<'a>>> {
        let Some(json) = self.json(index)? else { return Ok(None) };
        let logical = match self.apart.get(index) {
            Some(Some(Ok(Some(field)))) => field.logical.as_ref(),
            _ => {
                let slot = self.set.slots[index];
                self.logical.iter().find(|it| Some(it.0) == slot).map(|(_, value)| value)
            }
        };
        self.decoder.typed_node(FieldJson { json, logical: logical.cloned() }).map(Some)
    }

    /// The JSON text of a field, in which decimals are numbers.
    #[inline(always)]
    pub(super) fn json(&self, index: usize) -> Result<Option<&'a str>> {
        match self.apart.get(index) {
            Some(Some(Ok(field))) => Ok(field.as_ref().map(|field| field.json.as_str())),
            Some(Some(Err(error))) => Err(error.clone()),
            _ => {
                let json =
                    self.set.slots[index].and_then(|it| self.text.get(self.spans[it].clone()));
                Ok(json.filter(|json| !json.is_empty()))
            }
        }
    }

    /// Counts the memory that making a [`Node`] of each field takes.
    #[inline(always)]
    pub(super) fn count_copies(&self, tracker: &MemoryTracker<'_>) -> Result<()> {
        if self.text.len() > Node::SHORT_BYTES || !self.apart.is_empty() {
            let fields = (0..self.set.pointers.len()).filter_map(|index| self.json(index).ok()?);
            tracker.add(fields.map(Node::copied_bytes).sum())?;
        }
        Ok(())
    }
}

impl PointerSet {
    #[inline]
    pub(super) fn pointer(&self, index: usize) -> &Pointer {
        &self.pointers[index]
    }
}

impl FromIterator<Pointer> for PointerSet {
    fn from_iter<I: IntoIterator<Item = Pointer>>(pointers: I) -> Self {
        let pointers = Vec::from_iter(pointers);
        let paths = pointers.iter().map(|pointer| pointer.steps.as_slice());
        let outer_paths: foldhash::HashSet<_> =
            paths.clone().flat_map(|path| (0..path.len()).map(|length| &path[..length])).collect();
        let is_shared =
            |path: &&[Step]| !outer_paths.contains(path) && !path.iter().any(Step::is_odd_index);
        let (tree, slots) = PathTree::new(&Vec::from_iter(paths.clone().filter(is_shared)));
        let mut slots = slots.into_iter();
        let slots = Vec::from_iter(paths.map(|path| is_shared(&path).then(|| slots.next())?));
        Self { is_any_apart: slots.contains(&None), slots, tree: Arc::new(tree), pointers }
    }
}

impl FieldBuffer {
    /// An empty buffer.
    pub fn new() -> Self {
        Self::default()
    }
}

/// Calls `work` with this thread's buffer for keys or for values. This is for code such as a filter,
/// which many threads share and which therefore cannot own a buffer.
#[inline]
pub(super) fn with_field_buffer<T>(side: Side, work: impl FnOnce(&mut FieldBuffer) -> T) -> T {
    thread_local! {
        static BUFFERS: [Cell<Option<Box<FieldBuffer>>>; 2] = const { [const { Cell::new(None) }; 2] };
    }
    BUFFERS.with(|buffers| {
        let kept = &buffers[usize::from(side == Side::Value)];
        let mut buffer = kept.take().unwrap_or_default();
        let result = work(&mut buffer);
        buffer.apart.clear();
        if buffer.text.capacity() <= MAX_SCRATCH_BYTES {
            kept.set(Some(buffer));
        }
        result
    })
}

impl fmt::Debug for PointerSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PointerSet").field(&self.pointers).finish()
    }
}

impl fmt::Debug for FieldBuffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FieldBuffer").finish_non_exhaustive()
    }
}

impl fmt::Debug for FoundFields<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fields = self.set.pointers.iter().enumerate();
        f.debug_map().entries(fields.map(|(index, pointer)| (pointer, self.get(index)))).finish()
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::decode::Format;
    use crate::record::Record;

    /// A random value as JSON and as MessagePack. Its objects often repeat a name.
    fn value(rng: &mut Rng, depth: u32) -> (String, Vec<u8>) {
        let count = rng.u8(..5);
        let is_object = match rng.u32(..if depth == 0 { 2 } else { 6 }) {
            0 => return (count.to_string(), vec![count]),
            1 => return (r#""é""#.into(), b"\xa2\xc3\xa9".into()),
            kind => kind > 2,
        };
        let mut packed = vec![if is_object { 0x80 } else { 0x90 } | count];
        let items = Vec::from_iter((0..count).map(|_| {
            let name = rng.choice(['a', 'b', '0']).filter(|_| is_object);
            let (json, item) = value(rng, depth - 1);
            packed.extend(name.into_iter().flat_map(|name| [0xa1, name as u8]).chain(item));
            name.map_or(String::new(), |name| format!(r#""{name}":"#)) + &json
        }));
        let items = items.join(",");
        (if is_object { format!("{{{items}}}") } else { format!("[{items}]") }, packed)
    }

    /// Asserts that `find_all` agrees with `find`, and returns what each field is.
    fn fields(decoder: &Decoder, stored: &[u8], set: &PointerSet) -> Vec<String> {
        let record = Record::builder("t", 0, 0).value(stored).build();
        let record = record.view();
        with_field_buffer(Side::Value, |buffer| {
            let found = decoder.find_all(&record, set, buffer).unwrap();
            let field = |(index, pointer)| {
                let field = found.get(index);
                assert_eq!(field, decoder.find(&record, pointer, &mut Vec::new()), "{pointer}");
                format!("{:?}", field.map_err(|error| error.kind()))
            };
            set.pointers.iter().enumerate().map(field).collect()
        })
    }

    #[test]
    fn each_field_is_as_if_it_were_found_alone() {
        let text = Decoder::auto(Side::Value);
        let binary = Decoder::new(Side::Value, Format::MessagePack);
        let mut rng = Rng::with_seed(0);
        let mut found = 0;
        for _ in 0..200 {
            let step =
                |rng: &mut Rng| rng.choice(["/a", "/a", "/b", "/0", "/0", "/1", "/00"]).unwrap();
            let pointer = |rng: &mut Rng| String::from_iter((0..rng.usize(..4)).map(|_| step(rng)));
            let set = (0..rng.usize(..7)).map(|_| pointer(&mut rng).parse().unwrap()).collect();
            for _ in 0..25 {
                let (json, packed) = value(&mut rng, 3);
                let in_text = fields(&text, json.as_bytes(), &set);
                let in_binary = fields(&binary, &packed, &set);
                assert!(in_text == in_binary || !cfg!(feature = "msgpack"), "{set:?} in {json}");
                found += in_text.iter().filter(|field| field.starts_with("Ok(Some")).count();
                // These are cut short, in the wrong format, and plain text.
                fields(&text, &json.as_bytes()[..json.len() - 1], &set);
                fields(&binary, json.as_bytes(), &set);
                fields(&text, b"<html>", &set);
            }
        }
        assert!(found > 4000, "{found}");
    }

    #[test]
    fn only_the_payload_of_an_envelope_is_read_by_its_schema() {
        let envelope = br#"{"schema":{"type":"struct","fields":[{"field":"price",
            "name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}}]},
            "payload":{"price":"BOI=","tags":[ "a" ]},"price":"BOI="}"#;
        let pointers = ["/price", "/payload/price", "/payload/tags/0", "/payload", ""];
        let set = pointers.iter().map(|it| it.parse().unwrap()).collect();
        let expected = [r#"String("BOI=")"#, r#"Number("12.50")"#, r#"String("a")"#];
        let found = fields(&Decoder::auto(Side::Value), envelope, &set);
        assert_eq!(found[..3], expected.map(|node| format!("Ok(Some({node}))")));
    }
}
