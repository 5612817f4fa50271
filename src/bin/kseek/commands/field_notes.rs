//! Says on stderr that a command names a field or a header which no recent record has, and suggests
//! the most similar name that exists.
//!
//! The recent records, or the sample, are the latest few of each topic, whatever the search's range
//! and filters. A side is the key or the value.

use std::collections::BTreeSet;

use kseek::decode::{Decoders, Field, Node, Pointer, Side};
use kseek::search::{Search, escape};
use kseek::{Record, Summary};

use crate::flags::FilterFlags;
use crate::report::Report;
use crate::text::words;

/// How many of a header's values a note lists.
const SHOWN_VALUES: usize = 3;

/// Names with a lower similarity than this, on a scale from 0 to 1, are not taken for typing
/// mistakes.
const MIN_SIMILARITY: f64 = 0.6;

/// Compares the fields that a command names with those in the topics' recent records.
pub(super) struct FieldNotes<'a> {
    pub(super) search: &'a Search,
    /// The summary of the answer that is being explained.
    pub(super) summary: &'a Summary,
    pub(super) report: &'a Report,
}

impl FieldNotes<'_> {
    fn sample(&self) -> &[Record] {
        self.search.recent_records(self.summary)
    }

    /// Says what recent records have in place of the fields and headers that the filters name.
    pub(super) fn explain_filters(&self, filters: &FilterFlags) {
        if self.report.is_quiet() {
            return;
        }
        let decoders = self.search.decoding().decoders();
        let mut fields = Vec::new();
        for (side, tests) in [(Side::Key, &filters.key_where), (Side::Value, &filters.value_where)]
        {
            for test in tests {
                let field = Field::Within(side, test.pointer().clone());
                if self.is_always_composite(side, test.pointer()) {
                    self.report.note(&format!(
                        "{field} is an object or an array in recent {side}s; name a field inside it"
                    ));
                }
                fields.push(field);
            }
        }
        fields.extend(filters.filter.iter().flat_map(|it| Decoders::jq_fields(it)));
        self.note_missing_fields(&fields);

        for test in &filters.header {
            if let Some(note) = describe_header(test, self.sample(), decoders) {
                self.report.note(&note);
            }
        }
    }

    /// Notes each of these fields of keys and values that no recent record has.
    pub(super) fn note_missing_fields(&self, fields: &[Field]) {
        for side in [Side::Key, Side::Value] {
            let mut pointers = Vec::new();
            for field in fields {
                if let Field::Within(of, pointer) = field
                    && *of == side
                    && !pointers.contains(&pointer)
                {
                    pointers.push(pointer);
                }
            }
            if !pointers.is_empty() && !self.report.is_quiet() {
                self.note_missing_pointers(side, &pointers);
            }
        }
    }

    fn note_missing_pointers(&self, side: Side, pointers: &[&Pointer]) {
        let sample = self.sample();
        let decoder = self.search.decoding().decoder(side);
        let is_in_any = |pointer: &Pointer| {
            let has_field = |it: &Record| {
                matches!(decoder.find(&it.view(), pointer, &mut Vec::new()), Ok(Some(_)))
            };
            sample.iter().any(has_field)
        };
        // The empty pointer finds the whole key or value, if that is JSON or decodes to JSON.
        if !is_in_any(&Pointer::default()) {
            // If the records do not decode, the scan's own error already says so.
            if self.report.is_certain() && !sample.is_empty() {
                self.report.note(&format!("no recent {side} is JSON, so none has fields"));
            }
            return;
        }
        let known = sample.iter().flat_map(|it| decoder.fields(&it.view()).unwrap_or_default());
        let known: BTreeSet<_> = known.map(|pointer| pointer.to_string()).collect();
        // `find` fails on a field whose text cannot be read, but `known` has it.
        let is_missing = |it: &Pointer| !known.contains(&it.to_string()) && !is_in_any(it);
        for pointer in pointers.iter().filter(|pointer| is_missing(pointer)) {
            let advice = suggest_name(&pointer.to_string(), &known);
            self.report.note(&format!("no recent {side} has a field {pointer}{advice}"));
        }
    }

    /// Whether the field is an object or an array in all the recent records that have it. `--where`
    /// cannot match those.
    fn is_always_composite(&self, side: Side, pointer: &Pointer) -> bool {
        let decoder = self.search.decoding().decoder(side);
        let is_composite = |record: &Record| {
            let mut scratch = Vec::new();
            let node = decoder.find(&record.view(), pointer, &mut scratch).ok()??;
            Some(matches!(node, Node::Composite(_)))
        };
        let found: Vec<_> = self.sample().iter().filter_map(is_composite).collect();
        !found.is_empty() && !found.contains(&false)
    }
}

/// For a `--header NAME[=VALUE]` that no record of the sample passes: the values that the header
/// does have, or the most similar name. Returns `None` if some record passes, or the sample is
/// empty.
fn describe_header(test: &str, sample: &[Record], decoders: &Decoders) -> Option<String> {
    let (name, wanted) = test.split_once('=').map_or((test, None), |(a, b)| (a, Some(b)));
    let mut names = BTreeSet::new();
    let mut values = Vec::new();
    for header in sample.iter().flat_map(Record::headers) {
        names.insert(String::from_utf8_lossy(header.key()).into_owned());
        if header.key() != name.as_bytes() {
            continue;
        }
        let format = decoders.header_format(header.key());
        let value = header.value().map(|it| format.decode(it, &mut Vec::new()).bytes().to_vec());
        if wanted.is_none_or(|wanted| value.as_deref() == Some(wanted.as_bytes())) {
            return None;
        }
        let shown = value.map_or_else(|| "null".into(), |value| escape::quoted(&value));
        if values.len() < SHOWN_VALUES && !values.contains(&shown) {
            values.push(shown);
        }
    }
    match values[..] {
        _ if sample.is_empty() => None,
        [] => Some(format!("no recent record has a header {name}{}", suggest_name(name, &names))),
        _ => Some(format!("in recent records the header {name} holds {}", words::list(values))),
    }
}

fn suggest_name(typed: &str, known: &BTreeSet<String>) -> String {
    nearest(typed, known).map(|name| format!("; the nearest is {name}")).unwrap_or_default()
}

/// The known name that is most like `typed`. The last segment of a pointer counts most, so that a
/// field is also found at another depth. Case, `_` and `-` are ignored.
fn nearest<'a>(typed: &str, known: &'a BTreeSet<String>) -> Option<&'a str> {
    let plain = |name: &str| name.to_lowercase().replace(['_', '-'], "");
    let similarity =
        |a: &str, b: &str| strsim::normalized_damerau_levenshtein(&plain(a), &plain(b));
    let last = |path: &'_ str| path.rsplit('/').next().unwrap_or_default().to_owned();
    let mut best = None;
    for name in known {
        let of_last = similarity(&last(typed), &last(name));
        let score = 2.0 * of_last + similarity(typed, name);
        if of_last >= MIN_SIMILARITY && best.is_none_or(|(_, best)| score > best) {
            best = Some((name.as_str(), score));
        }
    }
    best.map(|(name, _)| name)
}
