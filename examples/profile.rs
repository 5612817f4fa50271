//! A key's latest record from the cluster of a profile, as `kseek get CLUSTER:TOPIC KEY --json` prints it.
//!
//! `cargo run --example profile -- prod orders order_10086`

use std::io::{self, Write};

use kseek::Query;
use kseek::search::json::RecordWriter;
use kseek::search::{DecodingOptions, IndexFolder, KeyLookup, Keys, Request, Sampler, Settings};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, profile, topics, key] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: profile CLUSTER TOPICS KEY".into());
    };
    let settings = Settings::builder().profile(profile).load()?;
    let range = Query::backward().isolation(settings.isolation()?);
    let mut builder = Request::builder(&settings, topics)
        .decoding(DecodingOptions::new().keep_compressed())
        .sample_range(range.clone());
    if let Some(index) = IndexFolder::new(None).for_search() {
        builder = builder.index(index);
    }
    let request = builder.build()?;
    let keys = Keys::new(&[key], None, request.decoding())?;

    let source = settings.open()?;
    let topics = source.topics(topics)?;
    let mut lookup = KeyLookup::new(&request, &keys, range.clone());
    let mut summaries = Vec::new();
    while let Some(query) = lookup.next_query()? {
        let mut scan = source.scan(&topics, query);
        for record in &mut scan {
            lookup.push(record?)?;
        }
        summaries.push(scan.summary());
    }
    let (records, _) = lookup.finish();

    if records.is_empty() {
        let sampler = Sampler::new(&source, &topics, range);
        if sampler.may_miss_key(key.as_bytes(), request.decoding(), &summaries[0]) {
            return Err("some keys are not text, so it may be there in another form".into());
        }
        eprintln!("not found");
    }
    let (mut writer, mut lines) = (RecordWriter::new(), Vec::new());
    for record in &records {
        writer.write(&mut lines, record, request.decoding(), |side, why| {
            eprintln!("{side}: {why}")
        })?;
    }
    Ok(io::stdout().write_all(&lines)?)
}
