//! The keys that `get` looks up. There may be millions, so they stay in the text that held them.

use std::hash::BuildHasher;
use std::io;
use std::ops::Range;
use std::path::Path;

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use crate::decode::Decoder;
use crate::failure::{Failure, Result};
use crate::flags::Get;
use crate::text;

const MAX_LINES: usize = 5_000_000;

/// The keys on the command line and then those in the file, each once.
pub(crate) struct Keys {
    typed: Vec<u8>,
    /// `None` if keys are stored as they are typed.
    encoded: Option<Vec<u8>>,
    spans: Vec<Spans>,
}

#[derive(Clone, Copy)]
pub(crate) struct Key<'a> {
    pub(crate) typed: &'a [u8],
    pub(crate) stored: &'a [u8],
}

/// The limit on a text file keeps these within 32 bits.
struct Spans {
    typed: Range<u32>,
    stored: Range<u32>,
}

impl Keys {
    pub(crate) fn gather(flags: &Get, decoder: &Decoder) -> Result<Self> {
        let (name, list) = flags.keys_from.as_deref().map(read).transpose()?.unwrap_or_default();
        let line_count = count_lines(&list);
        if line_count > MAX_LINES {
            return Err(Failure::new(format!("{name} has more than {MAX_LINES} lines"))
                .hint("split the list, and look up each part"));
        }
        let list_end = list.len();
        let mut typed = list.into_bytes();
        let mut arguments = Vec::new();
        for key in flags.keys.iter().chain(&flags.search.filters.key) {
            arguments.push(typed.len()..typed.len() + key.len());
            typed.extend(key.as_encoded_bytes());
        }

        let mut index = Index::new(&typed, decoder, arguments.len() + line_count);
        arguments.into_iter().try_for_each(|span| index.add(span))?;
        for (span, number) in lines(&typed[..list_end]).zip(1..) {
            if !String::from_utf8_lossy(&typed[span.clone()]).trim().is_empty() {
                index.add(span).map_err(|reason| format!("{name}, line {number}: {reason}"))?;
            }
        }
        let Index { encoded, spans, .. } = index;
        if spans.is_empty() && flags.keys_from.is_some() {
            return Err(format!("{name} holds no keys").into());
        }
        Ok(Self { typed, encoded, spans })
    }

    pub(crate) fn len(&self) -> usize {
        self.spans.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    pub(crate) fn get(&self, index: usize) -> Key<'_> {
        let Spans { typed, stored } = &self.spans[index];
        Key {
            typed: slice(&self.typed, typed),
            stored: slice(self.encoded.as_ref().unwrap_or(&self.typed), stored),
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = Key<'_>> {
        (0..self.len()).map(|index| self.get(index))
    }
}

/// Encodes keys, and drops those that it has seen.
struct Index<'a> {
    typed: &'a [u8],
    decoder: &'a Decoder,
    encoded: Option<Vec<u8>>,
    spans: Vec<Spans>,
    /// Indexes into `spans`.
    seen: HashTable<u32>,
    hasher: foldhash::fast::RandomState,
}

impl<'a> Index<'a> {
    fn new(typed: &'a [u8], decoder: &'a Decoder, capacity: usize) -> Self {
        Self {
            typed,
            decoder,
            encoded: (!decoder.is_verbatim()).then(Vec::new),
            spans: Vec::with_capacity(capacity),
            seen: HashTable::with_capacity(capacity),
            hasher: Default::default(),
        }
    }

    fn add(&mut self, typed: Range<usize>) -> Result<(), String> {
        let (buffer, stored) = match &mut self.encoded {
            None => (self.typed, typed.clone()),
            Some(encoded) => {
                let start = encoded.len();
                self.decoder.encode_onto(&self.typed[typed.clone()], encoded)?;
                (&encoded[..], start..encoded.len())
            }
        };
        let key = &buffer[stored.clone()];
        let known = |&index: &u32| slice(buffer, &self.spans[index as usize].stored);
        let hash = |key: &[u8]| self.hasher.hash_one(key);
        let entry = self.seen.entry(hash(key), |it| known(it) == key, |it| hash(known(it)));
        if let Entry::Vacant(entry) = entry {
            entry.insert(self.spans.len() as u32);
            let [typed, stored] = [typed, stored].map(|span| span.start as u32..span.end as u32);
            self.spans.push(Spans { typed, stored });
        }
        Ok(())
    }
}

fn slice<'a>(buffer: &'a [u8], span: &Range<u32>) -> &'a [u8] {
    &buffer[span.start as usize..span.end as usize]
}

/// Lines end with LF, CR LF or, from some spreadsheets, CR alone.
fn lines(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let rest = text.get(next..).filter(|rest| !rest.is_empty())?;
        let line = next..next + memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len());
        next = line.end + if text[line.end..].starts_with(b"\r\n") { 2 } else { 1 };
        Some(line)
    })
}

fn count_lines(text: &str) -> usize {
    lines(text.as_bytes()).take(MAX_LINES + 1).count()
}

/// A name for messages, and the text.
fn read(path: &Path) -> Result<(String, String), String> {
    if path == Path::new("-") {
        return Ok(("stdin".into(), text::read_from(io::stdin(), "stdin")?));
    }
    Ok((path.display().to_string(), text::read(path)?))
}
