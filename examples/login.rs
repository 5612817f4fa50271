//! Logs in over TLS and lists the topics. The settings come from code, or from the properties file
//! that Java clients and kcat use.
//!
//! `KAFKA_PASSWORD=… cargo run --example login -- kafka-1:9093 ca.pem alice`
//!
//! `cargo run --example login -- kafka-1:9093 client.properties`

use std::env;

use kseek::{Client, Properties, Sasl, Tls, TlsStore};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let builder = match &env::args().collect::<Vec<_>>()[1..] {
        [broker, file] => Client::builder([broker]).properties(&Properties::load(file)?)?,
        [broker, authority, user] => Client::builder([broker])
            .tls(Tls::new().trust(&TlsStore::file(authority))?)
            .sasl(Sasl::scram_sha_512(user, env::var("KAFKA_PASSWORD")?)),
        _ => return Err("usage: login BROKER PROPERTIES, or login BROKER CA USER".into()),
    };
    for topic in builder.connect_blocking()?.list_topics()? {
        println!("{}", topic.name());
    }
    Ok(())
}
