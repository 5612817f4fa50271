//! A key's latest record from the cluster of a profile, as `kseek get CLUSTER:TOPIC KEY --json` prints it.
//!
//! `cargo run --example profile -- prod orders order_10086`

use std::io::{self, Write};

use kseek::search::json::RecordWriter;
use kseek::search::{DecodingOptions, Search, Settings};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, profile, topics, key] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: profile CLUSTER TOPICS KEY".into());
    };
    let settings = Settings::builder().profile(profile).load()?;
    let options = DecodingOptions::new().keep_compressed();
    let search = Search::builder(&settings, topics).decoding(options).open()?;

    // If the key may be there although it was not found, the last item is an error.
    let mut lines = Vec::new();
    for record in search.get([key])? {
        RecordWriter::new().write(&mut lines, &record?.view(), search.decoding(), |_, _| {})?;
    }
    if lines.is_empty() {
        return Err(format!("no record has the key {key}").into());
    }
    Ok(io::stdout().write_all(&lines)?)
}
