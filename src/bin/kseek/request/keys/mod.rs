//! The keys that `get` looks up. There may be millions, so they stay in the text that held them.

mod column;

use std::hash::BuildHasher;
use std::io;
use std::ops::Range;
use std::path::Path;

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use kseek::decode::Side;

use super::decoding::Decoding;
use crate::failure::{Failure, Result};
use crate::flags::Get;
use crate::text::file;

const MAX_LINES: usize = 5_000_000;

/// The keys on the command line and then those in the file, each once.
pub(crate) struct Keys {
    typed: Vec<u8>,
    list: List,
    /// The rows that have cells, but none in the column.
    pub(crate) blank_cells: usize,
}

#[derive(Clone, Copy)]
pub(crate) struct Key<'a> {
    pub(crate) typed: &'a [u8],
    /// What the library knows it by: the stored key, unless keys are matched decoded.
    pub(crate) name: &'a [u8],
}

/// The limit on a text file keeps spans within 32 bits.
struct List {
    /// Where each key lies in what was typed.
    spans: Vec<Range<u32>>,
    /// `None` if keys are named as they are typed.
    names: Option<(Vec<u8>, Vec<Range<u32>>)>,
    /// Indexes into `spans`, by name.
    places: HashTable<u32>,
    hasher: foldhash::fast::RandomState,
}

impl Keys {
    pub(crate) fn gather(flags: &Get, decoding: &Decoding) -> Result<Self> {
        let (file, text) = flags.keys_from.as_deref().map(read).transpose()?.unwrap_or_default();
        let line_count = lines(text.as_bytes()).take(MAX_LINES + 1).count();
        if line_count > MAX_LINES {
            return Err(Failure::new(format!("{file} has more than {MAX_LINES} lines"))
                .hint("split the list, and look up each part"));
        }
        let (text, cells) = match &flags.column {
            Some(name) => column::read(&text, name).map(|(text, cells)| (text, Some(cells))),
            None => Ok((text, None)),
        }
        .map_err(|failure| failure.within(&file))?;
        let (file_end, mut typed) = (text.len(), text.into_bytes());
        let mut arguments = Vec::new();
        for key in flags.keys.iter().chain(&flags.search.filters.key) {
            arguments.push(typed.len()..typed.len() + key.len());
            typed.extend(key.as_encoded_bytes());
        }

        let mut list = List::new(decoding, arguments.len() + line_count);
        arguments.into_iter().try_for_each(|span| list.add(&typed, span, decoding))?;
        let mut blanks = 0;
        let mut add = |(span, line): (Range<usize>, u64)| {
            if String::from_utf8_lossy(&typed[span.clone()]).trim().is_empty() {
                blanks += 1;
                return Ok(());
            }
            list.add(&typed, span, decoding).map_err(|it| it.within(format!("{file}, line {line}")))
        };
        match cells {
            Some(cells) => cells.into_iter().try_for_each(&mut add),
            None => lines(&typed[..file_end]).zip(1..).try_for_each(&mut add),
        }?;
        if list.spans.is_empty() && flags.keys_from.is_some() {
            return Err(format!("{file} holds no keys").into());
        }
        if !decoding.decoder(Side::Key).matches_decoded() {
            list.places = HashTable::new();
        }
        Ok(Self { typed, list, blank_cells: if flags.column.is_some() { blanks } else { 0 } })
    }

    pub(crate) fn len(&self) -> usize {
        self.list.spans.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.list.spans.is_empty()
    }

    pub(crate) fn get(&self, place: usize) -> Key<'_> {
        let typed = slice(&self.typed, &self.list.spans[place]);
        let name = self.list.names.as_ref().map(|(names, spans)| slice(names, &spans[place]));
        Key { typed, name: name.unwrap_or(typed) }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = Key<'_>> {
        (0..self.len()).map(|place| self.get(place))
    }

    /// Whether each has a separator of cells in it, and is no JSON object.
    pub(crate) fn may_be_rows(&self) -> bool {
        let has_cells = |text: &[u8]| text.iter().any(|byte| column::SEPARATORS.contains(byte));
        self.iter().all(|key| has_cells(key.typed) && !key.typed.starts_with(b"{"))
    }

    /// Only for keys that are matched decoded. Others come in the order asked.
    pub(crate) fn place_of(&self, name: &[u8]) -> Option<usize> {
        let is_it = |&place: &u32| self.get(place as usize).name == name;
        self.list.places.find(self.list.hasher.hash_one(name), is_it).map(|&place| place as usize)
    }
}

impl List {
    fn new(decoding: &Decoding, capacity: usize) -> Self {
        Self {
            names: (!decoding.takes_keys_verbatim()).then(Default::default),
            spans: Vec::with_capacity(capacity),
            places: HashTable::with_capacity(capacity),
            hasher: Default::default(),
        }
    }

    /// Drops a key that it has seen.
    fn add(&mut self, text: &[u8], typed: Range<usize>, decoding: &Decoding) -> Result<()> {
        let narrow = |span: Range<usize>| span.start as u32..span.end as u32;
        let (names, spans, name) = match &mut self.names {
            None => (text, &mut self.spans, typed.clone()),
            Some((names, spans)) => {
                let start = names.len();
                decoding.name_key(&text[typed.clone()], names)?;
                (&names[..], spans, start..names.len())
            }
        };
        let new = &names[name.clone()];
        let known = |&place: &u32| slice(names, &spans[place as usize]);
        let hash = |name: &[u8]| self.hasher.hash_one(name);
        let entry = self.places.entry(hash(new), |it| known(it) == new, |it| hash(known(it)));
        if let Entry::Vacant(entry) = entry {
            entry.insert(spans.len() as u32);
            spans.push(narrow(name));
            self.spans.extend(self.names.is_some().then(|| narrow(typed)));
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

/// A name for messages, and the text.
fn read(path: &Path) -> Result<(String, String), String> {
    if path == Path::new("-") {
        return Ok(("stdin".into(), file::read_from(io::stdin(), "stdin")?));
    }
    Ok((path.display().to_string(), file::read(path)?))
}
