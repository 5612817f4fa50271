//! The paths into a record's value that an expression reads, such as `.value.lines[0].sku`, and the
//! one walk of the JSON text that finds them all.

use std::borrow::Cow;
use std::cell::RefCell;

use jaq_core::path::{Opt, Part};

use super::syntax::{Term, text};
use crate::decode::connect;
use crate::decode::decoder::Decoder;
use crate::decode::json::{self, PathTree, Span, Step};
use crate::decode::memory::MemoryTracker;
use crate::decode::pointer::reads_payload;
use crate::record::RecordView;

/// A step of a jq path. Unlike a pointer's step, it applies either to an object or to an array.
#[derive(Clone)]
pub(super) struct JqStep {
    pub(super) step: Step,
    /// The first byte of the JSON that the step applies to.
    bracket: u8,
}

impl JqStep {
    /// The step for a literal name or index. A `?` after it is ignored, since a document on which
    /// the step fails is not read in this way.
    pub(super) fn of((part, _): &(Part<Term<'_>>, Opt)) -> Option<Self> {
        let (name, bracket) = match part {
            Part::Index(Term::Num(index)) => (index.parse::<u32>().ok()?.to_string(), b'['),
            Part::Index(name) => (text(name)?.into(), b'{'),
            Part::Range(..) => return None,
        };
        let step = Step::new(name);
        (!step.is_odd_index()).then_some(Self { step, bracket })
    }
}

pub(super) struct ValuePaths {
    tree: PathTree,
    /// The slot of each path.
    slots: Vec<usize>,
    /// The slot of each value that a step applies to, and the bracket that it must begin with.
    containers: Vec<(usize, u8)>,
    reads_payload: bool,
}

/// What the paths lead to in one document.
#[derive(Clone, Copy)]
pub(super) struct PathValues<'a> {
    document: &'a [u8],
    spans: &'a [Span],
    slots: &'a [usize],
}

impl ValuePaths {
    /// Each path has the steps that follow `.value`.
    pub(super) fn new(paths: &[Vec<JqStep>]) -> Self {
        let steps = |path: &Vec<JqStep>| Vec::from_iter(path.iter().map(|it| it.step.clone()));
        let steps = Vec::from_iter(paths.iter().map(steps));
        let prefixes = steps.iter().flat_map(|path| (0..path.len()).map(|length| &path[..length]));
        let all = Vec::from_iter(steps.iter().map(Vec::as_slice).chain(prefixes));
        let (tree, mut slots) = PathTree::new(&all);
        let brackets = paths.iter().flatten().map(|step| step.bracket);
        let mut containers = Vec::from_iter(slots.drain(paths.len()..).zip(brackets));
        containers.sort_unstable();
        containers.dedup();
        Self { reads_payload: reads_payload(&tree), tree, slots, containers }
    }

    /// Calls `read` with what the paths lead to. Returns `None` if the value has to be read in
    /// the general way: it is not JSON, it may be a Kafka Connect envelope (whose schema changes
    /// how `payload` is read), a step would fail, or building jq's values from it might.
    #[inline]
    pub(super) fn read<T>(
        &self,
        decoder: &Decoder,
        record: &RecordView<'_>,
        tracker: &MemoryTracker<'_>,
        read: impl FnOnce(PathValues<'_>) -> Option<T>,
    ) -> Option<T> {
        thread_local!(static SPANS: RefCell<Vec<Span>> = const { RefCell::new(Vec::new()) });
        let document = &*text_of(decoder, record, tracker)?;
        if self.reads_payload && connect::may_be_envelope(document) {
            return None;
        }
        SPANS.with_borrow_mut(|spans| {
            spans.resize(self.tree.slots(), 0..0);
            let valid = json::find(document, &self.tree, self.tree.root(), spans).ok()?;
            // Any step applies to null, and gives null.
            let applies = |&(slot, bracket): &(usize, u8)| {
                document[spans[slot].clone()].first().is_none_or(|&it| it == bracket || it == b'n')
            };
            if valid.is_unusual || !self.containers.iter().all(applies) {
                return None;
            }
            read(PathValues { document, spans, slots: &self.slots })
        })
    }
}

impl<'a> PathValues<'a> {
    /// For an expression that has no paths.
    pub(super) const NONE: Self = Self { document: &[], spans: &[], slots: &[] };

    /// The JSON at the path of this index, which is `null` if there is none.
    #[inline]
    pub(super) fn json(self, index: usize) -> &'a [u8] {
        match &self.document[self.spans[self.slots[index]].clone()] {
            [] => b"null",
            json => json,
        }
    }
}

/// The content of the record's key or value, which is `null` if that is null.
/// Returns `None` if the content is not text, or cannot be had.
#[inline]
fn text_of<'a>(
    decoder: &Decoder,
    record: &RecordView<'a>,
    tracker: &MemoryTracker<'_>,
) -> Option<Cow<'a, [u8]>> {
    Some(match decoder.side().of(record) {
        None => Cow::Borrowed(&b"null"[..]),
        Some(stored) if decoder.is_stored_text(record, stored) => stored.into(),
        // This saves decompressing what cannot be text.
        Some(_) if !decoder.reads_text() => return None,
        Some(stored) => {
            let content = decoder.content(record, stored, tracker).ok()?;
            content.content_decoder.reads_text().then_some(content.bytes)?
        }
    })
}
