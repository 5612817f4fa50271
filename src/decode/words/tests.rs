use std::collections::BTreeSet;
use std::io::Write;

use fastrand::Rng;
use flate2::write::GzEncoder;

use super::phrase::{Phrase, spellings};
use super::properties::{self, Outcome};
use super::required::RequiredTerms;
use super::term::{Term, each_term};
use super::tokenizer::{Kind, fold, kind, words};
use crate::decode::json::readings::any_reading;
use crate::decode::{Decoder, Decoders, ErrorKind, Format, Side};
use crate::query::Verdict;
use crate::record::Record;

/// The parts of random texts, between bars.
const PIECES: &str = "10086|10086|1|0|ask|ASK|a\u{17f}\u{212a}|s|ß|n|İ|ı|é|e\u{301}|\u{301}|²|Σ|ς|中|文|中文|ー|\
                      ❤\u{fe0f}| | | |_|,|:|.|-|\n|\"|\\|\\n|\\u0030|{\"|Order1234567";

fn pick<'a>(rng: &mut Rng, choices: &'a str) -> &'a str {
    rng.choice(Vec::from_iter(choices.split('|'))).unwrap()
}

fn text(rng: &mut Rng, most_pieces: usize) -> String {
    (0..rng.usize(1..=most_pieces)).map(|_| pick(rng, PIECES)).collect()
}

/// One in eight texts is cut short or given a byte that is not UTF-8.
fn damaged(rng: &mut Rng, bytes: impl Into<Vec<u8>>) -> Vec<u8> {
    let mut bytes = bytes.into();
    match rng.u8(..16) {
        0 => bytes.truncate(rng.usize(..=bytes.len())),
        1 => bytes.insert(rng.usize(..=bytes.len()), rng.choice([0, 0xc3, 0xff]).unwrap()),
        _ => {}
    }
    bytes
}

fn judge(decoders: &Decoders, typed: &str, value: impl AsRef<[u8]>) -> Verdict {
    let record = Record::builder("t", 0, 0).value(value).build();
    decoders.word(typed).unwrap().test(&record.view()).unwrap()
}

#[test]
fn whole_words_are_found_in_any_case() {
    const EMBEDDED: &str = r#"{"dir":"C:\\temp","p":"{\"a\":\"x\\n10086\"}"}"#;
    const EMBEDDED_LOG_LINE: &str = r#"{"line":"got {\"a\":\"x\\n10086\"} in C:\\temp"}"#;
    let hits = [
        ("10086", "order_10086"),
        ("Order-10086", r#"{"order":10086}"#),
        ("10086", "订单10086号"),
        ("10086", "❤\u{fe0f}10086"),
        ("STRASSE", "Straße"),
        ("straße", "STRASSE"),
        ("istanbul ırmak", "İSTANBUL IRMAK"),
        ("οδός", "ΟΔΌΣ"),
        ("हिन्दी", "(हिन्दी)"),
        ("文字", "中文字典"),
        ("文", "中文字典"),
        ("ラー", "カラーテレビ"),
        ("서울 특별시", "서울특별시"),
        ("10086", r#"["a\n10086"]"#),
        ("中文", r#"{"a":"\u4e2d\u6587"}"#),
        ("𠮷田", r#""\ud842\udfb7\u7530""#),
        ("CAFÉ", r#"{"row":"{\"a\":\"caf\\u00e9\"}"}"#),
        ("10086", r#"got {"a":"\t10086"} in C:\new"#),
        ("new", r#"got {"a":"\t10086"} in C:\new"#),
        ("temp", EMBEDDED),
        ("a x 10086", EMBEDDED),
        ("10086", EMBEDDED_LOG_LINE),
        ("temp", EMBEDDED_LOG_LINE),
        ("10086", r#"a 5" disk {"a":"\t10086"#),
        ("new", r#"{"p":"{\"dir\":\"C:\\new\\data\"}"}"#),
    ];
    let misses = [
        ("emp", EMBEDDED),
        ("n10086", EMBEDDED),
        ("emp", EMBEDDED_LOG_LINE),
        ("ew", r#"got {"a":"\t10086"} in C:\new"#),
        ("emp", r#"["{\"dir\":\"C:\\\\temp\",\"p\":\"[\\\"a\\\"]\"}"]"#),
        ("10086", "110086 100861 a10086 é10086 10086é"),
        ("10086", r#"["10086\u0030"]"#),
        ("n10086", r#"["a\n10086"]"#),
        ("cafe", "cafe\u{301}"),
        ("caf", r#""caf\u00e9""#),
        ("हिन", "हिन्दी"),
        ("中文", "中,文"),
        ("a c", "a b c"),
        ("b a", "a b"),
        ("10086", r"C:\n10086"),
    ];
    let decoders = Decoders::new();
    for (cases, verdict) in [(&hits[..], Verdict::Pass), (&misses[..], Verdict::Fail)] {
        for (typed, value) in cases {
            assert_eq!(judge(&decoders, typed, value), verdict, "{typed} in {value}");
        }
    }
}

#[test]
fn words_are_those_of_the_decoded_record() {
    let in_format = |format| Decoders::new().with(Decoder::new(Side::Value, format));
    assert_eq!(judge(&in_format(Format::Int32), "10086", 10086_i32.to_be_bytes()), Verdict::Pass);
    assert_eq!(judge(&in_format(Format::Int32), "abcd", "abcd"), Verdict::Fail);
    assert_eq!(judge(&in_format(Format::String), "n1", r#""\n1""#), Verdict::Pass);
    assert!(matches!(judge(&in_format(Format::Int32), "x", "abc"), Verdict::Unsure(_)));

    let decoders = Decoders::new().with_header("n", Format::Int32);
    let record = Record::builder("t", 0, 0).key("k 1").value("v").header("n", [0, 0, 0, 7]);
    let record = record.null_header("trace-id").build();
    for (typed, is_found) in [("k 1", true), ("7", true), ("trace id", true), ("1 v", false)] {
        assert_eq!(decoders.word(typed).unwrap().test(&record.view()).unwrap(), is_found.into());
    }
}

#[test]
fn a_text_with_no_word_is_an_error() {
    for typed in ["", " -_", "😀", "\u{301}"] {
        assert_eq!(Decoders::new().word(typed).unwrap_err().kind(), ErrorKind::Syntax);
    }
}

/// A search finds a word by the spellings of its folded characters.
#[test]
fn every_letter_is_a_spelling_of_what_it_folds_to() {
    for letter in ('\0'..='\u{1ffff}').filter(|it| !"ßẞ".contains(*it)) {
        let [folded] = Vec::from_iter(fold(letter))[..] else { panic!("{letter}") };
        if folded != letter {
            assert_eq!([kind(letter), kind(folded)], [Kind::Letter; 2], "{letter}");
            assert!(spellings(folded).contains(letter), "{letter}");
            assert!(fold(folded).eq([folded]), "{letter}");
        }
    }
}

#[test]
fn terms_are_as_stored_indexes_have_them() {
    let terms = |text: &str| {
        let mut terms = Vec::new();
        each_term(text.as_bytes(), &mut |term| terms.push(hex::encode(term)));
        terms.join(" ")
    };
    assert_eq!(terms("Id:12345678"), "6964000000000000 3132333435363738");
    assert_eq!(terms("Café"), "6361660000000000 636166c3a9000000");
    assert_eq!(terms("中文字"), "e4b8ade696870000 e69687e5ad970000");
    // XXH3 gives 0x72dcb18b67a17dff for these nine digits.
    assert_eq!(terms("123456789"), "ff7da1678bb1dc72");
    assert_eq!(terms(&"A".repeat(65)), terms(&"a".repeat(64)));
    assert_ne!(terms(&"a".repeat(63)), terms(&"a".repeat(64)));
    let others = [Term::HAS_LOOKALIKE, Term::unknown_fields(Side::Key)];
    assert_eq!(others.map(|it| it.0), [*b"\0alike\0\0", *b"\0key\0\0\0\0"]);
    assert_eq!(Term::unknown_fields(Side::Value).0, *b"\0value\0\0");
}

#[test]
fn each_way_of_decoding_has_its_own_index() {
    let mut all = Vec::from_iter(properties::decodings().into_iter().map(|(_, it)| it));
    all.push(Decoders::new().with(Decoder::new(Side::Key, Format::Hex)));
    all.push(Decoders::new().with(Decoder::new(Side::Value, Format::Hex)));
    all.push(Decoders::new().with_header("h", Format::Hex));
    all.push(Decoders::new().with_header("i", Format::Hex));
    let settings = all.iter().map(|it| it.word_indexer().settings().to_owned());
    assert_eq!(BTreeSet::from_iter(settings).len(), all.len());
}

#[test]
fn the_tokenizer_equals_a_simple_one() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..1500 {
        let untidy = text(&mut rng, 80);
        properties::check_tokenizer(&damaged(&mut rng, untidy));
        // Runs of every length start and end at every place in a window.
        let rarity = rng.choice([2, 9, 90]).unwrap();
        let ascii = (0..rng.usize(..260)).map(|_| match rng.u8(..rarity) {
            0 => rng.u8(..0x80),
            _ => rng.alphanumeric() as u8,
        });
        properties::check_tokenizer(&Vec::from_iter(ascii));
    }
}

#[test]
fn a_phrase_is_found_as_by_a_simple_search() {
    let mut rng = Rng::with_seed(2);
    let mut found = 0;
    for _ in 0..150 {
        let typed = text(&mut rng, 3);
        let Ok(phrase) = Phrase::new(&typed) else { continue };
        for _ in 0..30 {
            let middle = [typed.to_uppercase(), typed.to_lowercase(), text(&mut rng, 3)];
            let all = text(&mut rng, 2) + &middle[rng.usize(..3)] + &text(&mut rng, 2);
            found +=
                usize::from(properties::check_phrase(&phrase, &typed, &damaged(&mut rng, all)));
        }
    }
    assert!(found > 500, "{found}");
}

#[test]
fn only_whole_words_are_required() {
    let show = |required: RequiredTerms| {
        let name = |term: &Term| String::from_utf8_lossy(&term.0).trim_matches('\0').to_owned();
        let groups = required.groups().map(|it| Vec::from_iter(it.iter().map(name)).join("|"));
        Vec::from_iter(groups).join(" ")
    };
    for (regex, expected) in [
        ("10086", ""),
        (r#""customer":10086,"#, "10086 customer"),
        (r#""id":\s*42\b"#, "42 id"),
        (r"\b(?:a1|b22)\b", "a1|b22"),
        (r"\ba1\b|b22", ""),
        (r"^ab-\d+-cd$", "cd ab"),
        (r" ab(c)? ", "ab|abc"),
        (r" a.*b c+ \Bd ", ""),
        (r"(?i)\bPaid\b", "paid"),
        (r"(?i)\bask\b", "alike|ask"),
        (r"\bé\b", ""),
        (r"a中文.字", "中文"),
    ] {
        assert_eq!(show(RequiredTerms::of_regex(regex, false)), expected, "{regex}");
    }
    let nested = format!("{} a {}", "(".repeat(80), ")+".repeat(80));
    let branching = format!("{} a ", "(bc|de)".repeat(80));
    for regex in [nested, branching] {
        assert_eq!(show(RequiredTerms::of_regex(&regex, false)), "a");
    }
    let decoder = Decoder::new(Side::Value, Format::MessagePack);
    for (text, expected) in
        [("-10086", "10086|value"), ("12.50", "12|value"), ("1e4", ""), ("2026-03-01", "")]
    {
        let required = RequiredTerms::of_field(&decoder, &"/a".parse().unwrap(), text);
        assert_eq!(show(required), expected, "{text}");
    }
}

/// A JSON string, with escapes for some of the characters that need none.
fn json_string(rng: &mut Rng, text: &str) -> String {
    let rarity = rng.choice([2, 1000]).unwrap();
    let escape = |character: char| match character {
        _ if rng.u32(..rarity) == 0 => format!("\\u{:04x}", u32::from(character)),
        '"' | '\\' | '\n' => character.escape_default().to_string(),
        _ => character.into(),
    };
    format!("\"{}\"", String::from_iter(text.chars().map(escape)))
}

fn json(rng: &mut Rng, text: &str) -> String {
    const SCALARS: &str = r#"10086|10086.0|1.0086e4|100860E-1|-10086|110086|1008.60|NaN|"\ud800""#;
    const SCHEMAS: &str =
        r#"Date"|Decimal","parameters":{"scale":"0"}|Decimal","parameters":{"scale":"1"}"#;
    let scalar = if rng.bool() { pick(rng, SCALARS).into() } else { json_string(rng, text) };
    match rng.u8(..8) {
        0 => scalar,
        1 => format!("{text} {{\"a\":{scalar}}}"),
        2 => {
            let inner = json(rng, text);
            format!(r#"{{"c":{scalar},"b":{}}}"#, json_string(rng, &inner))
        }
        3 => {
            let schema = pick(rng, SCHEMAS);
            let payload = pick(rng, r#""J2Y="|10086|1.0086e4|"!""#);
            format!(
                r#"{{"schema":{{"name":"org.apache.kafka.connect.data.{schema}}},"payload":{payload}}}"#
            )
        }
        _ => format!(r#"{{"a": {scalar}}}"#),
    }
}

/// A key or value that mostly suits the decoding of this name.
fn stored(rng: &mut Rng, decoding: &str, text: &str) -> Vec<u8> {
    const ZIGZAG_10086: [u8; 3] = [0xcc, 0x9d, 0x01];
    let length = text.len() as u8;
    let double = rng.choice([10086.0, 1e17, 1008.6_f64]).unwrap();
    let bytes = match (decoding, rng.u8(..6)) {
        ("avro", choice @ (0 | 4)) => [&[2 * choice][..], &ZIGZAG_10086].concat(),
        ("avro", choice @ (1 | 3)) => [&[2 * choice, 2 * length], text.as_bytes()].concat(),
        ("avro", 2) => [&[4][..], &double.to_le_bytes()].concat(),
        ("avro", _) => vec![10, 0x01, 0x89, 0xfc],
        ("protobuf", 0) => [&[0x10][..], &ZIGZAG_10086].concat(),
        ("protobuf", 1) => vec![0x1a, 3, 0x08, 0xe6, 0x4e],
        ("protobuf", 2) => [&[0x22, length], text.as_bytes()].concat(),
        ("protobuf", _) => [&[0x0a, length], text.as_bytes()].concat(),
        ("msgpack", 0) => b"\x81\xa1a\xcd\x27\x66".into(),
        ("msgpack", 1) => b"\x81\xa1a\xd6\xff\0\0\x27\x66".into(),
        ("msgpack", 2) => [&b"\x81\xa1a\xcb"[..], &double.to_be_bytes()].concat(),
        ("msgpack", 3) => [b"\x81\xa1a\xc4", &[length][..], text.as_bytes()].concat(),
        ("msgpack", _) => [b"\x81\xa1a\xd9", &[length][..], text.as_bytes()].concat(),
        ("double", _) => double.to_be_bytes().into(),
        ("hex", 0) => vec![0x10, 0x08, 0x60],
        ("gbk", _) => encoding_rs::GBK.encode(&json(rng, text)).0.into(),
        (_, 0 | 1) => text.into(),
        _ => json(rng, text).into(),
    };
    let bytes = damaged(rng, bytes);
    if rng.u8(..40) > 0 {
        return bytes;
    }
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::none());
    encoder.write_all(&bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn the_index_hides_no_record_from_any_filter() {
    const SOUGHT: &str = "10086|-10086|10086.00|1008.6|100000000000000000|010086|100860|J2Y=|NaN|\
                          1997-08-13|1970-01-01T03:48:06+01:00|:10086}|\"10086\"|\\n10086 ";
    const AROUND: &str =
        r"||\b|\b|(?-u:\b)|(?-u:\b{start-half})|\b{end-half}|^|$| |\s*|[ ,]+|.|\B|s?";
    let mut rng = Rng::with_seed(3);
    for (name, decoders) in properties::decodings() {
        let mut texts = Vec::from_iter((0..10).map(|_| text(&mut rng, 4)));
        texts.extend(["ask", "10086", "a\u{17f}\u{212a}"].map(String::from));
        let mut claims = Vec::new();
        for sought in texts.iter().map(String::as_str).chain(SOUGHT.split('|')) {
            claims.extend(properties::text_claims(&decoders, sought.as_bytes()));
        }
        for text in texts.iter().cycle().take(40) {
            let [before, after] = [(); 2].map(|()| pick(&mut rng, AROUND));
            let other = rng.choice(["", "", "|10086"]).unwrap();
            let pattern = format!("{before}(?:{}{other}){after}", regex::escape(text));
            claims.extend(properties::regex_claim(&decoders, &pattern, rng.bool()));
        }
        claims.extend(properties::regex_claim(&decoders, r"(?-u:\b{start-half})ask$", true));

        let mut outcomes = Vec::new();
        for _ in 0..400 {
            let mut around = || if rng.bool() { text(&mut rng, 2) } else { String::new() };
            let [before, after] = [around(), around()];
            let text = before + rng.choice(&texts).unwrap() + &after;
            let stored = stored(&mut rng, name, &text);
            let record = Record::builder("t", 0, 0);
            let record = match rng.u8(..6) {
                0 => record.key(stored),
                1 => record.header("h", stored),
                2 => record.null_header(text),
                _ => record.value(stored),
            };
            outcomes.extend(properties::check_claims(&decoders, &record.build(), &claims));
        }
        let count = |wanted| outcomes.iter().filter(|&&it| it == wanted).count();
        let counts = [Outcome::Found, Outcome::RuledOut].map(count);
        assert!(counts[0] > 100 && counts[1] > 5000, "{name}: {counts:?}");
    }
}

#[test]
fn the_index_has_every_word_of_a_reading() {
    let mut rng = Rng::with_seed(4);
    let decoders = Decoders::new();
    for _ in 0..2000 {
        let mut value = text(&mut rng, 4);
        for _ in 0..rng.usize(1..4) {
            let other = text(&mut rng, 3);
            let [other, inner] = [&other, &value].map(|it| json_string(&mut rng, it));
            let around = if rng.u8(..4) == 0 { text(&mut rng, 2) } else { String::new() };
            value = format!("{around}[{other},{inner}]{around}");
        }
        let value = damaged(&mut rng, value);
        let record = Record::builder("t", 0, 0).header("h", &value).build();
        let mut indexed = BTreeSet::new();
        decoders.add_terms(&record.view(), &mut |term| _ = indexed.insert(term)).unwrap();
        let lacks_a_word = |reading: &[u8]| {
            words(reading).filter_map(|it| Term::of_word(&it)).any(|it| !indexed.contains(&it))
        };
        let decoder = decoders.side(Side::Value);
        let found = decoder.with_memory_limit(|it| Ok(any_reading(&value, it, lacks_a_word)));
        assert!(!found.unwrap(), "{}", value.escape_ascii());
    }
}

#[test]
fn a_word_keeps_its_place_after_invalid_bytes() {
    assert_eq!(Vec::from_iter(words(b"a\xff\xfe bc").map(|it| it.range())), [0..1, 4..6]);
}
