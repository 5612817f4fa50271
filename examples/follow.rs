//! Prints the last few records of a topic and then each new one, with none skipped or repeated.
//!
//! `cargo run --example follow -- localhost:9092 orders`

use kseek::{Client, Query};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, broker, topic] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: follow BROKER TOPIC".into());
    };
    let topic = Client::builder([broker]).connect().await?.topic(topic).await?;

    let mut last = topic.scan(Query::backward().limit(3));
    last.try_collect().await?.iter().rev().for_each(|record| println!("{record:?}"));

    let mut news = topic.scan(Query::forward().resume(&last.summary().checkpoint()?).follow());
    while let Some(record) = news.try_next().await? {
        println!("{record:?}");
    }
    Ok(())
}
