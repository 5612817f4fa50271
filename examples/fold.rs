//! Sums the sizes of the values in each partition, on the threads that decode them. The same
//! function works on a cluster and on a broker's log directory.
//!
//! `cargo run --example fold -- testdata/demo orders`, or with `localhost:9092`

use std::collections::BTreeMap;
use std::path::Path;

use kseek::blocking::Source;
use kseek::logdir::LogDir;
use kseek::{Client, Query, Reducer};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, place, topic] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: fold BROKER|DIRECTORY TOPIC".into());
    };
    let source: Source = match Path::new(place).is_dir() {
        true => LogDir::open([place])?.into(),
        false => Client::builder([place]).connect_blocking()?.into(),
    };
    println!("{:?}", value_bytes(&source, topic)?);
    Ok(())
}

fn value_bytes(source: &Source, topic: &str) -> kseek::Result<BTreeMap<i32, usize>> {
    // Each accumulator covers consecutive records of one partition.
    let reducer = Reducer::new(
        || (0, 0),
        |(partition, bytes), record| {
            *partition = record.partition();
            *bytes += record.value().map_or(0, <[u8]>::len);
        },
    );
    let mut totals = BTreeMap::new();
    for stretch in source.topic(topic)?.fold(Query::forward(), reducer) {
        let (partition, bytes) = stretch?;
        *totals.entry(partition).or_default() += bytes;
    }
    Ok(totals)
}
