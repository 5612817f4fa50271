//! Records of one shape take shorter paths in both passes, which must change nothing.
//!
//! White space is part of a shape. So the same records with ever different white space at their ends
//! take only the general paths.

use fastrand::Rng;
use kseek::Query;
use kseek::decode::Side;
use kseek::search::{ArrowOptions, DecodingOptions, Description, Encoding, Search};
use serde_json::Value;

use crate::support::{Log, Rec, fields, rows};

/// `#` stands for an integer, `$` for a string, `%` for any number, `?` for any scalar and `~` for a
/// name that changes with the run of records. Any scalar may be null.
const SHAPES: [&str; 6] = [
    r#"{"id":#,"name":$,"l":[{"s":$,"n":%},{"s":$}],"any":?}"#,
    r#"{ "name" : $ , "id" : # , "l" : [ ] , "o" : { "any" : [ ? , { } ] } }"#,
    r#"{"l":null,"o":null,"map":{"~":#,"b~":#},"any":{"x":?}}"#,
    r#"{"id":#,"l":[null,{"n":%}],"twice":{"a":#,"a":$},"map":null}"#,
    r#"{"\u0069d":#,"ints":[#,#,#],"name":$}"#,
    "{}",
];

fn scalar(rng: &mut Rng, hole: char) -> String {
    match hole {
        _ if rng.u8(..12) == 0 => "null".into(),
        '#' => (rng.i64(..) >> rng.u32(..64)).to_string(),
        '%' if rng.bool() => rng.i16(..).to_string(),
        '%' => format!("{:?}", rng.f64()),
        '$' => {
            let letters = ['a', 'b', 'é', '\n', '"'];
            let choices = if rng.u8(..4) == 0 { 5 } else { 2 };
            let text = String::from_iter((0..rng.u8(..40)).map(|_| letters[rng.usize(..choices)]));
            Value::from(text).to_string()
        }
        _ => match rng.choice(['#', '%', '$', '?']).unwrap() {
            '?' => rng.bool().to_string(),
            hole => scalar(rng, hole),
        },
    }
}

/// Runs of records with one shape. The first record makes `map` a map.
fn documents(rng: &mut Rng) -> Vec<String> {
    let mut documents = vec![format!(r#"{{"map":{{"{}":1}}}}"#, "x".repeat(300))];
    for run in 0..rng.usize(3..8) {
        let shape = rng.choice(SHAPES).unwrap().replace('~', &run.to_string());
        for _ in 0..rng.usize(..30 << run.min(4)) {
            let shape = if rng.u8(..20) == 0 { rng.choice(SHAPES).unwrap() } else { &shape };
            let piece = |it| if "#$%?".contains(it) { scalar(rng, it) } else { it.into() };
            documents.push(shape.chars().map(piece).collect());
        }
    }
    documents
}

fn log(documents: impl Iterator<Item = String>) -> Log {
    let log = Log::new();
    let record = |(at, text): (i64, String)| Rec::new(at, at, &text, &text);
    log.write(0, &Vec::from_iter((0..).zip(documents).map(record)));
    log
}

fn search(log: &Log, seed: u64) -> Search {
    log.search_with(|builder| match seed % 2 {
        0 => builder.query(Query::forward()),
        _ => builder.decoding(DecodingOptions::new().encoding(Side::Value, Encoding::Json)),
    })
}

#[test]
fn records_of_one_shape_have_the_description_and_the_rows_that_they_would_have_alone() {
    for seed in 0..10 {
        let documents = documents(&mut Rng::with_seed(seed));
        let spaced = |(index, text): (usize, &String)| {
            format!("{text}{}", format!("{index:b}").replace('0', " ").replace('1', "\t"))
        };
        let logs = [log(documents.iter().cloned()), log(documents.iter().enumerate().map(spaced))];
        let searches = logs.each_ref().map(|log| search(log, seed));

        let [same, different]: [Description; 2] =
            searches.each_ref().map(|it| it.describe().unwrap().certain().unwrap());
        assert_eq!(same.to_json(), different.to_json(), "seed {seed}");
        for options in [ArrowOptions::new(), fields("/l/1/s,/id,key:/o,/any/x,/twice/a,/map,/l/0")]
        {
            let [same, different] =
                searches.each_ref().map(|it| rows(it.arrow(options.clone()).unwrap()));
            assert_eq!(same.len(), documents.len());
            assert!(same == different, "seed {seed}");
        }
    }
}
