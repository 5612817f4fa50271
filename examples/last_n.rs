//! Prints the last N records of a topic, newest first.
//!
//! `cargo run --example last_n -- localhost:9092 orders 20`

use kseek::{Client, Query};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, broker, topic, count] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: last_n BROKER TOPIC N".into());
    };
    let client = Client::builder([broker]).connect().await?;
    let mut scan = client.topic(topic).await?.scan(Query::backward().limit(count.parse()?));
    while let Some(record) = scan.try_next().await? {
        println!("{record:?}");
    }
    Ok(())
}
