//! Prints the latest record for a key.
//!
//! `cargo run --example latest -- localhost:9092 orders order_10086`

use kseek::Client;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, broker, topic, key] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: latest BROKER TOPIC KEY".into());
    };
    let client = Client::builder([broker]).connect().await?;
    let found = client.topic(topic).await?.latest(key).await?;

    match found.record() {
        None => println!("absent from {} partitions", found.summary().partitions().len()),
        Some(record) => {
            let value = record.value().map_or("deleted".into(), String::from_utf8_lossy);
            println!("partition {}, offset {}: {value}", record.partition(), record.offset());
        }
    }
    eprintln!("{:?}", client.stats());
    Ok(())
}
