//! Makes many concurrent look-ups on one client, as a service does. They share the client's
//! connections, threads and memory. The benchmark runs this example.
//!
//! `cargo run --example service -- localhost:9092 orders 50 [INDEX_DIR] < keys.txt`

use std::io;
use std::time::Instant;

use kseek::index::Index;
use kseek::{Client, Query, Record, Topic};
use tokio::task::JoinSet;

const MEMORY_BYTES: usize = 64 << 20;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, broker, topic, at_once, index @ ..] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: service BROKER TOPIC AT_ONCE [INDEX_DIR] < KEYS".into());
    };
    let (at_once, index) = (at_once.parse()?, index.first().map(Index::new));
    let client = Client::builder([broker]).memory(MEMORY_BYTES).connect().await?;
    let topic = client.topic(topic).await?;

    let (mut keys, mut running) = (io::stdin().lines(), JoinSet::new());
    loop {
        while running.len() < at_once
            && let Some(key) = keys.next()
        {
            running.spawn(look_up(topic.clone(), key?, index.clone()));
        }
        let Some(line) = running.join_next().await else { return Ok(()) };
        println!("{}", line??);
    }
}

/// Returns a line with the key, its latest offset (-1 if absent), and the microseconds that the
/// look-up took.
async fn look_up(topic: Topic, key: String, index: Option<Index>) -> kseek::Result<String> {
    let began = Instant::now();
    let query = index.iter().fold(Query::backward().key(&key).limit(1), Query::index);
    let offset = topic.scan(query).try_next().await?.as_ref().map(Record::offset);
    Ok(format!("{key}\t{}\t{}", offset.unwrap_or(-1), began.elapsed().as_micros()))
}
