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
    #[inline]
    pub fn find_all<'a>(
        &'a self,
        record: &'a RecordView<'a>,
        pointers: &'a PointerSet,
        buffer: &'a mut FieldBuffer,
    ) -> Result<FoundFields<'a>> {
        self.with_memory_limit(|tracker| {
            let found = self.locate_all(record, pointers, buffer, tracker)?;
            found.count_copies(tracker).map(|()| found)
        })
        .map_err(|error| with_position(error, record))
    }

    /// Like [`find_all`](Self::find_all), but the caller applies the memory limit.
    #[inline]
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
            for (pointer, slot) in set.pointers.iter().zip(&set.slots) {
                let is_apart = walked.is_none() || slot.is_none();
                apart.push(
                    is_apart.then(|| self.locate_apart(record, pointer, tracker)).transpose()?,
                );
            }
        }
        let text = walked.unwrap_or_default();
        Ok(FoundFields { decoder: self, record, set, text, spans, logical, apart })
    }

    /// The inner error is for a record that does not decode, and the outer for any other failure.
    #[inline(never)]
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
    #[inline]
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
    #[inline]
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
    #[inline]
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
    #[inline]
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
