//! Compares the parser, the walk and shapes with `serde_json`, at each level of vector instructions
//! that this machine has.

use std::collections::HashMap;

use fastrand::Rng;
use fearless_simd::Level;
use serde_json::value::RawValue;

use super::shape::Shape;
use super::tokens::{has_backslash, same_bytes};
use super::walk::walk;
use super::{PathTree, Span, Step, is_valid, scanner};

const NAMES: [&str; 7] = ["a", "b", "0", "1", "", "é", "a longer name"];

fn pick<'a>(rng: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[rng.usize(..choices.len())]
}

/// A random valid document, nested at most `depth` levels.
fn document(rng: &mut Rng, depth: u32) -> String {
    let several = |rng: &mut Rng, separator, item: &dyn Fn(&mut Rng) -> String| {
        Vec::from_iter((0..rng.usize(..5)).map(|_| item(rng))).join(separator)
    };
    let member = |rng: &mut Rng| {
        let name = pick(rng, &NAMES).replace('a', pick(rng, &["a", "a", r"\u0061"]));
        format!("\"{name}\"{}:{}", pick(rng, &["", "", " "]), document(rng, depth - 1))
    };
    let pieces = ["x", "1234567", " !#[]", "日本", r#"\""#, r"\\", r"\n", r"\u00E9", "\x7f"];
    let literals = "true false null 0 -0 7 -12.50 1e9 0.1E-2 2e+3 12345678901234567890";
    let value = match rng.u32(..if depth == 0 { 2 } else { 6 }) {
        0 => pick(rng, &Vec::from_iter(literals.split(' '))).into(),
        1 => format!("\"{}\"", several(rng, "", &|rng| pick(rng, &pieces).into())),
        2 => format!("[{}]", several(rng, ",", &|rng| document(rng, depth - 1))),
        3 => format!("{{{}}}", several(rng, ", ", &member)),
        _ => format!("{{{}}}", several(rng, ",", &member)),
    };
    format!("{}{value}{}", pick(rng, &["", "", " ", "\r\n\t"]), pick(rng, &["", "", " "]))
}

/// What `serde_json` finds at a path. The outer `None` means that the document is not valid.
fn by_serde<'a>(document: &'a str, names: &[&str]) -> Option<Option<&'a str>> {
    let whole: &RawValue = serde_json::from_str(document).ok()?;
    Some(names.iter().try_fold(whole.get(), |json, &name| {
        let child: &RawValue = match serde_json::from_str::<HashMap<String, _>>(json) {
            Ok(mut members) => members.remove(name)?,
            Err(_) => {
                let elements: Vec<&RawValue> = serde_json::from_str(json).ok()?;
                elements.into_iter().nth(name.parse().ok()?)?
            }
        };
        Some(child.get())
    }))
}

/// Inserts, removes or replaces up to two characters.
fn damaged(rng: &mut Rng, text: &str) -> String {
    let mut text: Vec<_> = text.chars().collect();
    for _ in 0..rng.usize(..3) {
        let position = rng.usize(..=text.len());
        let removed = position..text.len().min(position + rng.usize(..2));
        let likely = rng.choice(Vec::from_iter(r#"{}[]",:\0-+.eu"#.chars()));
        let other = [None, likely, Some(rng.char('\0'..='ÿ'))][rng.usize(..3)];
        text.splice(removed, other);
    }
    String::from_iter(text)
}

fn levels() -> Vec<Level> {
    let mut levels = vec![Level::baseline(), Level::new()];
    #[cfg(target_arch = "x86_64")]
    levels.extend(Level::new().as_avx2().map(Level::Avx2));
    levels.dedup_by_key(|level| std::mem::discriminant(level));
    levels
}

struct Paths<'a> {
    names: Vec<Vec<&'a str>>,
    tree: PathTree,
    slots: Vec<usize>,
}

/// The JSON at each path. The outer `None` means that the document is not valid.
type Found<'a> = Option<Vec<Option<&'a str>>>;

impl<'a> Paths<'a> {
    fn new(names: Vec<Vec<&'a str>>) -> Self {
        let steps = |path: &Vec<&str>| Vec::from_iter(path.iter().map(|&it| Step::new(it.into())));
        let steps = Vec::from_iter(names.iter().map(steps));
        let (tree, slots) = PathTree::new(&Vec::from_iter(steps.iter().map(Vec::as_slice)));
        Self { names, tree, slots }
    }

    /// Paths that may repeat or contain each other.
    fn random(rng: &mut Rng) -> Self {
        let path = |rng: &mut Rng| (0..rng.usize(..3)).map(|_| pick(rng, &NAMES)).collect();
        Self::new((0..rng.usize(1..6)).map(|_| path(rng)).collect())
    }

    fn by_serde<'d>(&self, document: &'d str) -> Found<'d> {
        self.names.iter().map(|path| by_serde(document, path)).collect()
    }

    fn spans(&self, level: Level, document: &str) -> Option<Vec<Span>> {
        let mut spans = vec![1..2; self.tree.slots()];
        walk(level, document.as_bytes(), &self.tree, self.tree.root(), &mut spans).ok()?;
        Some(spans)
    }

    fn by_walk<'d>(&self, level: Level, document: &'d str) -> Found<'d> {
        Some(self.values(document, &self.spans(level, document)?))
    }

    fn values<'d>(&self, document: &'d str, spans: &[Span]) -> Vec<Option<&'d str>> {
        let value =
            |&slot: &usize| Some(&document[spans[slot].clone()]).filter(|it| !it.is_empty());
        self.slots.iter().map(value).collect()
    }
}

#[test]
fn valid_and_damaged_documents_read_as_in_serde_json() {
    let mut rng = Rng::with_seed(0);
    let levels = levels();
    let mut found = 0;
    let mut refused = 0;
    for round in 0..20_000 {
        let text = document(&mut rng, 3);
        let text = damaged(&mut rng, &text);
        let paths = Paths::random(&mut rng);
        let expected = paths.by_serde(&text);
        let level = levels[round % levels.len()];
        assert_eq!(paths.by_walk(level, &text), expected, "{:?} in {text:?}", paths.names);
        assert_eq!(is_valid(text.as_bytes()), expected.is_some(), "{text:?}");
        refused += usize::from(expected.is_none());
        let fields = paths.names.iter().zip(expected.unwrap_or_default());
        found += fields.filter(|(path, value)| !path.is_empty() && value.is_some()).count();
    }
    assert!(found > 1000 && refused > 5000, "{found} found, {refused} refused");
}

#[test]
fn a_document_that_fits_a_shape_reads_as_in_serde_json() {
    let mut rng = Rng::with_seed(1);
    let levels = levels();
    let mut changed_fits = 0;
    for round in 0..4000 {
        let level = levels[round % levels.len()];
        let sample = document(&mut rng, 3);
        let paths = Paths::random(&mut rng);
        let mut spans = paths.spans(level, &sample).unwrap();
        let mut shape =
            Shape::of(level, sample.as_bytes(), &paths.tree, &spans, rng.bool()).unwrap();
        assert!(shape.find(level, sample.as_bytes(), &mut spans).is_some(), "{sample:?}");
        for _ in 0..10 {
            let scalar = pick(&mut rng, &["true", "null", "7", "-12.50", "\"\"", "[]"]);
            let text = sample.replacen(scalar, document(&mut rng, 1).trim(), 1);
            let text = damaged(&mut rng, &text);
            if shape.find(level, text.as_bytes(), &mut spans).is_some() {
                let found = Some(paths.values(&text, &spans));
                assert_eq!(found, paths.by_serde(&text), "{:?} in {text:?}", paths.names);
                changed_fits += usize::from(text != sample);
            }
        }
    }
    assert!(changed_fits > 2000, "{changed_fits}");
}

#[test]
fn items_are_those_that_serde_json_finds() {
    let mut rng = Rng::with_seed(2);
    for _ in 0..2000 {
        let text = document(&mut rng, 2);
        let mut members = HashMap::new();
        let is_object = scanner::members(text.as_bytes(), |name, value| {
            let unescaped: String = serde_json::from_slice(name.json()).unwrap();
            assert!(name.is(&unescaped));
            members.insert(unescaped, value);
        });
        let expected = serde_json::from_str::<HashMap<String, &RawValue>>(&text).ok();
        assert_eq!(is_object.ok(), Some(expected.is_some()));
        let expected = expected.into_iter().flatten().map(|(name, it)| (name, it.get().as_bytes()));
        assert_eq!(members, expected.collect());
        if let Ok(expected) = serde_json::from_str::<Vec<&RawValue>>(&text) {
            let mut expected = expected.into_iter().map(RawValue::get);
            let all = scanner::elements(&text, |it| (expected.next() == Some(it)).then_some(()));
            assert_eq!((all, expected.next()), (Some(()), None));
        }
    }
}

#[test]
fn every_character_is_checked_at_every_position_in_a_word_and_at_the_edges_of_a_window() {
    let whole = Paths::new(vec![Vec::new()]);
    for level in levels() {
        for character in '\0'..='ſ' {
            for position in (1..10).chain(60..67).chain(126..130) {
                let inside = format!("{}{character}1", "1".repeat(position));
                for text in [format!("\"{inside}\""), format!("[{inside}]      "), inside] {
                    assert_eq!(whole.by_walk(level, &text), whole.by_serde(&text), "{text:?}");
                }
            }
        }
    }
}

#[test]
fn invalid_utf8_makes_the_whole_document_invalid() {
    for depth in [1, 128] {
        for (text, expected) in [
            (&b"\xc3\xa9"[..], true),
            (b"\xc3", false),
            (b"\\n\xff", false),
            (b"\xc3\xa9\",\"\xa9", false),
            (b"\xc3\xa9\x01", false),
        ] {
            let document = [&b"[".repeat(depth), &b"\""[..], text, b"\"", &b"]".repeat(depth)];
            assert_eq!(is_valid(&document.concat()), expected);
        }
    }
}

#[test]
fn nesting_has_no_limit_and_the_last_duplicate_member_counts() {
    let find = |document: &str, path: &[&str]| {
        let found = Paths::new(vec![path.to_vec()]).by_walk(Level::new(), document);
        found.map(|found| found[0].map(String::from))
    };
    let open = "[[{\"a\":".repeat(100_000);
    let close = "}]]".repeat(100_000);
    assert_eq!(find(&format!("[{open}NaN{close},1]"), &["1"]), Some(Some("1".into())));
    assert_eq!(find(&format!("[{open}{close},1]"), &["1"]), None);
    assert_eq!(find(&format!("[{open}0{close},1}}"), &["1"]), None);
    assert_eq!(find(r#"{"a":{"b":1},"a":2}"#, &["a", "b"]), Some(None));
}

#[test]
fn the_quick_tests_of_short_texts_see_every_position() {
    for length in 0..40 {
        let plain = vec![b']'; length];
        assert!(!has_backslash(&plain) && same_bytes(&plain, &plain));
        for position in 0..length {
            let mut other = plain.clone();
            other[position] = b'\\';
            assert!(has_backslash(&other) && !same_bytes(&plain, &other), "{other:?}");
        }
    }
}
