//! The checks that apply to every decoder of keys and values. Chiefly, looking up a field in the
//! encoded record must agree with the JSON that the whole record decodes to.

use std::collections::BTreeMap;

use kseek::Record;
use kseek::decode::{
    Decoder, ErrorKind, FieldBuffer, Form, Framing, Node, Pointer, PointerSet, Side,
};
use serde_json::value::RawValue;

/// The memory limit for decoding one record. It keeps each run short.
const MEMORY_BYTES: usize = 4 << 20;

/// The most fields that are looked up in one record.
pub(crate) const MAX_FIELDS: usize = 24;

/// A parsed fuzz input for an encoding that has schemas.
pub(crate) struct Case<'a> {
    pub(crate) side: Side,
    framing: Option<Framing>,
    /// The schema from the input, or `None` to use the fuzz target's fixed schema.
    pub(crate) schema: Option<&'a [u8]>,
    /// An option bit whose meaning each fuzz target defines.
    pub(crate) is_variant: bool,
    /// The encoded key or value.
    stored: &'a [u8],
}

impl<'a> Case<'a> {
    /// Parses an input, or returns `None` if it is malformed. The low three bits of the first byte
    /// select the framing. The next three are the side (key or value), the variant bit, and whether
    /// a schema follows. A schema ends at the byte 0xff.
    pub(crate) fn new(input: &'a [u8]) -> Option<Self> {
        use Framing::*;
        let (&options, mut stored) = input.split_first()?;
        let mut schema = None;
        if options & 32 != 0 {
            schema = stored.split_off(..stored.iter().position(|&byte| byte == 0xff)?);
            stored = &stored[1..];
        }
        let framings = [Bare, Registry, Apicurio, Glue, Delimited];
        Some(Self {
            side: if options & 8 != 0 { Side::Key } else { Side::Value },
            framing: framings.get(usize::from(options & 7)).copied(),
            schema,
            is_variant: options & 16 != 0,
            stored,
        })
    }

    pub(crate) fn check(&self, decoder: Decoder) {
        let record = |stored: &[u8]| Record::builder("t", 0, 0).key(stored).value(stored).build();
        let Some(framing) = self.framing else {
            check(&decoder, &record(self.stored));
            return;
        };
        let shown = check(&decoder.clone().framing(framing), &record(self.stored));
        // Only keys are compared, because a value may be compressed, which a length prefix would
        // hide.
        if let (Framing::Bare, Side::Key, Ok(length @ ..0x80)) =
            (framing, self.side, u8::try_from(self.stored.len()))
        {
            let delimited = record(&[&[length], self.stored].concat());
            assert_eq!(check(&decoder.framing(Framing::Delimited), &delimited), shown);
        }
    }
}

/// Runs the checks on one record. Returns the JSON that its key or value decodes to, or `None` if
/// it does not decode.
pub(crate) fn check(decoder: &Decoder, record: &Record) -> Option<String> {
    let decoder = decoder.clone().memory(MEMORY_BYTES);
    let (view, mut scratch) = (record.view(), Vec::new());
    let decoded = match decoder.decode(&view, &mut scratch) {
        Ok(decoded) => decoded.unwrap(),
        Err(error) => {
            assert_eq!(error.kind(), ErrorKind::Memory);
            return None;
        }
    };
    if decoded.error().is_some() {
        // A record that does not decode can have fields only if its raw bytes are JSON.
        let is_json = crate::json::strict(decoded.bytes()).is_some();
        for pointer in ["", "/a/0"] {
            let found = decoder.find(&view, &pointer.parse().unwrap(), &mut Vec::new()).is_ok();
            assert!(is_json || !found, "{pointer:?} is found in what does not decode");
        }
        return None;
    }

    assert_eq!(decoded.form(), Form::Json);
    let shown = str::from_utf8(decoded.bytes()).unwrap();
    assert!(!shown.contains('\n'));
    check_fields(&decoder, record, serde_json::from_str(shown).unwrap());
    if decoder.side() == Side::Key {
        check_key(&decoder, record, shown);
    }
    Some(shown.into())
}

/// Looks up some of the fields of `document` in the record, and under each a field that does not
/// exist.
pub(crate) fn check_fields(decoder: &Decoder, record: &Record, document: &RawValue) {
    let mut pending = vec![(String::new(), document)];
    let mut scratch = Vec::new();
    let mut pointers = Vec::new();
    for _ in 0..MAX_FIELDS {
        let Some((path, value)) = pending.pop() else { break };
        // Half a surrogate pair is valid JSON, but spells no text.
        let Some(parts) = parts(value) else { continue };
        let pointer: Pointer = path.parse().unwrap();
        match decoder.find(&record.view(), &pointer, &mut scratch) {
            Ok(found) => {
                assert!(
                    found.as_ref().is_some_and(|it| agrees_with(it, value)),
                    "{path}: {found:?}"
                )
            }
            Err(error) => return assert_eq!(error.kind(), ErrorKind::Memory, "{path}: {error}"),
        }
        pointers.push(pointer);
        if !parts.contains_key("none") {
            let lacking = format!("{path}/none").parse().unwrap();
            let found = decoder.find(&record.view(), &lacking, &mut scratch);
            assert!(!matches!(found, Ok(Some(_))), "{lacking}: {found:?}");
        }
        for (name, part) in parts {
            pending.push((format!("{path}/{}", name.replace('~', "~0").replace('/', "~1")), part));
        }
    }
    check_one_walk(decoder, record, &pointers);
}

/// Asserts that finding the fields together gives what finding each alone does.
fn check_one_walk(decoder: &Decoder, record: &Record, pointers: &[Pointer]) {
    let set = PointerSet::from_iter(pointers.iter().cloned());
    let (view, mut buffer) = (record.view(), FieldBuffer::new());
    let found = match decoder.find_all(&view, &set, &mut buffer) {
        Ok(found) => found,
        Err(error) => return assert_eq!(error.kind(), ErrorKind::Memory),
    };
    for (index, pointer) in pointers.iter().enumerate() {
        assert_eq!(found.get(index), decoder.find(&view, pointer, &mut Vec::new()), "{pointer}");
    }
}

/// Returns an object's members by name (the last of any duplicates), an array's elements by index,
/// or nothing for a scalar. Returns `None` if a name or a string is not valid Unicode.
fn parts(value: &RawValue) -> Option<BTreeMap<String, &RawValue>> {
    let json = value.get();
    match json.as_bytes()[0] {
        b'{' => serde_json::from_str(json).ok(),
        b'[' => {
            let elements: Vec<&RawValue> = serde_json::from_str(json).unwrap();
            Some((0..).map(|index: usize| index.to_string()).zip(elements).collect())
        }
        b'"' => serde_json::from_str::<String>(json).ok().map(|_| BTreeMap::new()),
        _ => Some(BTreeMap::new()),
    }
}

/// Whether a field that was looked up agrees with the same field in the decoded JSON.
fn agrees_with(found: &Node<'_>, shown: &RawValue) -> bool {
    let json = shown.get();
    match (found, json.as_bytes()[0]) {
        (Node::Composite(found), first @ (b'{' | b'[')) => found.as_bytes()[0] == first,
        // A decimal is found as a number, and shown as a string or as its parts.
        (Node::Number(_), b'{') => true,
        (Node::String(_), b'{') => json.contains(r#""value":"#),
        (Node::Number(_) | Node::String(_), b'"') => {
            found.text() == Some(&serde_json::from_str::<String>(json).unwrap())
        }
        (Node::String(_), _) => false,
        _ => found.text() == Some(json),
    }
}

/// Asserts that a user who types a key as kseek displays it would find the record.
fn check_key(decoder: &Decoder, record: &Record, shown: &str) {
    let mut names = Vec::new();
    if decoder.key_names(&record.view(), |name| names.push(name.to_vec())).is_err() {
        return;
    }
    let mut typed = Vec::new();
    match decoder.name_key(shown.as_bytes(), &mut typed) {
        // JSON that has no canonical form, as with half a surrogate pair, is identified by its
        // bytes.
        Ok(())
            if names.iter().any(|name| Some(&name[..]) == record.key())
                && typed == shown.as_bytes() => {}
        Ok(()) => assert!(names.contains(&typed), "{shown} does not find itself"),
        Err(error) => assert_eq!(error.kind(), ErrorKind::Memory, "{shown}: {error}"),
    }
}
