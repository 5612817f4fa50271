//! A job for cron: each run prints the records that are new since the last run. It keeps its
//! position in a checkpoint file, and needs no consumer group and no async runtime.
//!
//! `cargo run --example resume -- localhost:9092 orders orders.checkpoint`

use std::error::Error;
use std::io::{self, Write};
use std::path::Path;

use kseek::{Checkpoint, Client, Query};

fn main() -> Result<(), Box<dyn Error>> {
    let [_, broker, topic, file] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: resume BROKER TOPIC CHECKPOINT".into());
    };
    let checkpoint =
        if Path::new(file).try_exists()? { Checkpoint::load(file)? } else { Checkpoint::default() };
    let topic = Client::builder([broker]).connect_blocking()?.topic(topic)?;

    let mut scan = topic.scan(Query::forward().resume(&checkpoint));
    let mut unwritten = None;
    let outcome = scan.try_for_each(|record| {
        let record = record?;
        writeln!(io::stdout(), "{record:?}").inspect_err(|_| unwritten = Some(record))?;
        Ok::<_, Box<dyn Error>>(())
    });

    // Even after an error, the checkpoint covers exactly the records that the scan has returned.
    let saved = scan.summary().checkpoint().and_then(|mut checkpoint| {
        if let Some(record) = &unwritten {
            checkpoint.rewind_to(record);
        }
        checkpoint.save(file)
    });
    outcome?;
    Ok(saved?)
}
