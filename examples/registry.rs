//! Prints the newest values that pass a jq expression. They are decoded as Avro, Protobuf or JSON
//! Schema with the schemas in a schema registry.
//!
//! `cargo run --example registry -- localhost:9092 http://localhost:8081 orders '.value.total > 500'`

use kseek::decode::{Decoder, Decoders, Registry, Side};
use kseek::{Client, Query};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, broker, url, topic, expression] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: registry BROKER REGISTRY_URL TOPIC EXPRESSION".into());
    };
    let values = Decoder::registry(Side::Value, &Registry::builder().url(url).build()?);
    let filter = Decoders::new().with(values.clone()).jq(expression)?;

    let topic = Client::builder([broker]).connect().await?.topic(topic).await?;
    let (mut scan, mut scratch) =
        (topic.scan(Query::backward().filter(filter).limit(10)), Vec::new());
    while let Some(record) = scan.try_next().await? {
        let value = values.decode(&record.view(), &mut scratch)?;
        let text = value.map_or("deleted".into(), |value| String::from_utf8_lossy(value.bytes()));
        println!("partition {}, offset {}: {text}", record.partition(), record.offset());
    }
    scan.summary().doubts().for_each(|doubt| eprintln!("{doubt}"));
    Ok(())
}
