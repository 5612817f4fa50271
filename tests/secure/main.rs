//! TLS, SASL, ACLs and tunnels, against Apache Kafka. `scripts/test --test secure` runs them.

#![cfg(feature = "cli")]

mod broker;
mod command;
mod kdc;
#[cfg(feature = "kerberos")]
mod kerberos;
mod oauth;
mod sasl;
mod servers;
mod tls;
mod tunnels;
mod version_1;

use std::process::Command;

use broker::{BROKER, SECRET_MARK};
use kseek::{Client, ClientBuilder, Error, ErrorKind, Properties};
use tempfile::NamedTempFile;

/// Returns a builder for a client of one listener, configured by the text of a properties file.
fn configure(listener: &str, text: &str) -> kseek::Result<ClientBuilder> {
    let properties = Properties::load(properties_file(listener, text).path())?;
    let builder = Client::builder(None::<&str>).properties(&properties)?;
    let shown = format!("{properties:?} {builder:?}");
    assert!(!shown.contains(SECRET_MARK), "{shown}");
    Ok(builder)
}

/// Writes a properties file for a listener. In `text`, `$FILES` stands for the folder of
/// certificates.
fn properties_file(listener: &str, text: &str) -> NamedTempFile {
    let text = text.replace("$FILES/", BROKER.file("").to_str().unwrap());
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("bootstrap.servers={}\n{text}", BROKER.address(listener)))
        .unwrap();
    file
}

/// Connects, and returns the latest value of the key `order_1` in `topic`.
async fn look_up(builder: kseek::Result<ClientBuilder>, topic: &str) -> kseek::Result<String> {
    let client = builder?.connect().await?;
    assert!(!format!("{client:?}").contains(SECRET_MARK));
    let found = client.topic(topic).await?.latest("order_1").await?;
    Ok(String::from_utf8(found.record().unwrap().value().unwrap().to_vec()).unwrap())
}

async fn assert_reads(listener: &str, text: &str) {
    match look_up(configure(listener, text), "orders").await {
        Ok(value) => assert_eq!(value, "paid"),
        Err(error) => panic!("{error:?}\n{text}"),
    }
}

async fn assert_fails(listener: &str, text: &str, kind: ErrorKind, phrases: &[&str]) {
    assert_error(
        &look_up(configure(listener, text), "orders").await.expect_err(text),
        kind,
        phrases,
    );
}

fn run(command: &mut Command) -> String {
    let output = command
        .output()
        .unwrap_or_else(|error| panic!("cannot run {:?}: {error}", command.get_program()));
    assert!(
        output.status.success(),
        "{:?}: {}{}",
        command.get_program(),
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
fn assert_error(error: &Error, kind: ErrorKind, phrases: &[&str]) {
    let shown = format!("{error:?}");
    println!("{shown}");
    assert_eq!(error.kind(), kind, "{shown}");
    assert!(phrases.iter().all(|phrase| shown.contains(phrase)), "{phrases:?} in {shown}");
    assert!(!shown.contains(SECRET_MARK), "{shown}");
}
