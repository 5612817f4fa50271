//! Seeded random records, against the JSON output and against arrow-json's own conversion.

use std::sync::Arc;

use arrow_json::ReaderBuilder;
use arrow_schema::{DataType, Field, Schema};
use fastrand::Rng;
use kseek::Query;
use kseek::decode::Side;
use kseek::search::json::RecordWriter;
use kseek::search::{ArrowOptions, DecodingOptions, Description, Encoding, Search};
use serde_json::{Map, Value, json};

use crate::support::{Log, Rec, fields, rows};

/// A value whose type mostly follows from `path`, so that many fields have only one type. One in
/// `odd` has any type.
fn value(rng: &mut Rng, path: u64, depth: u32, odd: u32) -> Value {
    let kinds = if depth < 4 { 9 } else { 6 };
    let kind = if rng.u32(..odd) == 0 { rng.u8(..kinds) } else { Rng::with_seed(path).u8(..kinds) };
    let inner =
        |rng: &mut Rng, step| value(rng, path.wrapping_mul(31).wrapping_add(step), depth + 1, odd);
    match if depth == 0 { 8 } else { kind } {
        _ if depth > 0 && rng.u8(..10) == 0 => Value::Null,
        0 => rng.bool().into(),
        1 => (rng.i64(..) >> rng.u32(..64)).into(),
        2 => {
            if rng.bool() {
                json!(rng.i32(..))
            } else {
                json!(rng.f64() * 1e6)
            }
        }
        3 | 4 => String::from_iter(
            (0..rng.u8(..9)).map(|_| rng.choice(['a', '"', '\\', '\n', 'é', '😀']).unwrap()),
        )
        .into(),
        5 => json!(rng.u16(..)),
        6 => (0..rng.u8(..3)).map(|_| inner(rng, 0)).collect(),
        7 if depth == 1 => (0..4).map(|_| (format!("id{}", rng.u32(..)), inner(rng, 0))).collect(),
        _ => {
            let mut steps = Vec::from_iter(1..6);
            rng.shuffle(&mut steps);
            steps.truncate(rng.usize(1..6));
            steps.into_iter().map(|step| (format!("f\"{step}"), inner(rng, step))).collect()
        }
    }
}

fn log(seed: u64, odd: u32) -> Log {
    let (log, mut rng) = (Log::new(), Rng::with_seed(seed));
    for partition in 0..3 {
        let record = |offset| {
            let value = value(&mut rng, seed, 0, odd);
            let text = if rng.bool() { format!("{value}") } else { format!("{value:#}") };
            Rec::new(offset, 10 * offset + rng.i64(..30), format!("k{}", rng.u8(..)), text)
        };
        log.write(partition, &Vec::from_iter((0..200).map(record)));
    }
    log
}

/// A cell as the JSON that it stands for, without the members that are null.
fn meaning(cell: &Value, field: Option<&Field>) -> Value {
    let inner = |name: &str| match field?.data_type() {
        DataType::Struct(fields) => Some(&**fields.find(name)?.1),
        DataType::List(element) => Some(&**element),
        DataType::Map(entry, _) if let DataType::Struct(fields) = entry.data_type() => {
            Some(&*fields[1])
        }
        _ => None,
    };
    match cell {
        Value::String(json) if field.and_then(Field::extension_type_name) == Some("arrow.json") => {
            meaning(&serde_json::from_str(json).unwrap(), None)
        }
        Value::Object(members) => {
            let members = members.iter().filter(|(_, member)| !member.is_null());
            Map::from_iter(members.map(|(name, it)| (name.clone(), meaning(it, inner(name)))))
                .into()
        }
        Value::Array(elements) => elements.iter().map(|it| meaning(it, inner(""))).collect(),
        Value::Number(number) if number.is_f64() && number.as_f64().unwrap().fract() == 0.0 => {
            json!(number.as_f64().unwrap() as i64)
        }
        other => other.clone(),
    }
}

fn json_output(search: &Search) -> Vec<Value> {
    let line = |record: kseek::search::Result<kseek::Record>| {
        let mut line = Vec::new();
        RecordWriter::new()
            .write(&mut line, &record.unwrap().view(), search.decoding(), |_, _| {})
            .unwrap();
        serde_json::from_slice(&line).unwrap()
    };
    search.read().unwrap().map(line).collect()
}

#[test]
fn rows_have_what_the_json_output_has_in_its_order() {
    for seed in 0..12 {
        let log = log(seed, 300);
        let search = log.search_with(|builder| {
            let builder =
                builder.decoding(DecodingOptions::new().encoding(Side::Value, Encoding::Json));
            let query = if seed % 2 == 0 { Query::forward() } else { Query::backward() };
            match seed % 6 / 2 {
                0 => builder.query(query.fetch_size(2000).threads(2)),
                1 => builder.query(query.limit(400)).contains("a"),
                _ => builder.table(),
            }
        });
        let batches = search.arrow(ArrowOptions::new()).unwrap();
        let schema = batches.schema();
        let (rows, lines) = (rows(batches), json_output(&search));
        assert!(rows.len() == lines.len() && !rows.is_empty(), "seed {seed}");
        for (row, line) in rows.iter().zip(&lines) {
            for name in ["topic", "partition", "offset", "key", "value"] {
                let field = schema.field_with_name(name).ok();
                assert_eq!(meaning(&row[name], field), meaning(&line[name], None), "seed {seed}");
            }
        }
    }
}

#[test]
fn arrow_json_reads_the_same_arrays_from_the_same_text() {
    let mut compared = 0;
    for seed in 0..8 {
        let log = log(seed, u32::MAX);
        let ours = log.arrow(fields("value")).next().unwrap().unwrap();
        let DataType::Struct(fields) = ours.column(0).data_type() else { panic!("seed {seed}") };
        let records = log.search().read().unwrap().take(ours.num_rows());
        let text = Vec::from_iter(records.flat_map(|it| it.unwrap().value().unwrap().to_vec()));
        let reader =
            ReaderBuilder::new(Arc::new(Schema::new(fields.clone()))).with_strict_mode(true);
        let theirs =
            reader.with_batch_size(1000).build(&text[..]).unwrap().next().unwrap().unwrap();
        assert_eq!(
            ours.column(0).to_data(),
            arrow_array::StructArray::from(theirs).into(),
            "seed {seed}"
        );
        compared += fields.len();
    }
    assert_eq!(compared, 40);
}

#[test]
fn a_description_depends_on_the_records_alone() {
    for seed in 0..6 {
        let log = log(seed, 20);
        let describe =
            |query| log.search_with(|it| it.query(query)).describe().unwrap().certain().unwrap();
        let whole = describe(Query::forward().threads(0));
        assert_eq!(whole.records(), 600);
        assert_eq!(describe(Query::forward().threads(3).fetch_size(1500)), whole, "seed {seed}");
        assert_eq!(describe(Query::backward().limit(600)), whole, "seed {seed}");

        let saved = Description::from_json(&whole.to_json()).unwrap();
        assert_eq!((saved.to_json(), saved.to_string()), (whole.to_json(), whole.to_string()));
        let batches = log.arrow(ArrowOptions::new().description(saved));
        assert_eq!(rows(batches), rows(log.arrow(ArrowOptions::new())), "seed {seed}");
    }
}
