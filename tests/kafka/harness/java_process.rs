//! Runs a program in `tests/java` as a child process. Those programs wrap Apache's clients and
//! tools, and answer each line of JSON on their standard input with one line of JSON.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::Value;

use super::node::kafka_script;

/// A running Java program, with pipes to its standard input and output.
pub(crate) struct JavaProcess {
    /// The process exits when its standard input closes.
    process: Child,
    replies: BufReader<ChildStdout>,
}

impl JavaProcess {
    /// Starts `file`, a source file in `tests/java`, with `brokers` as its bootstrap address.
    pub(crate) fn start(file: &str, brokers: &str) -> Self {
        let source = format!("{}/tests/java/{file}", env!("CARGO_MANIFEST_DIR"));
        let mut process = kafka_script()
            // Use the newest clients, whatever the brokers' release.
            .env_remove("KAFKA_VERSION")
            .args(["run", &source, brokers])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("scripts/kafka runs");
        Self { replies: BufReader::new(process.stdout.take().unwrap()), process }
    }

    /// Closes the program's input and waits for the program to exit.
    pub(super) fn end(&mut self) {
        drop(self.process.stdin.take());
        self.process.wait().unwrap();
    }

    /// Sends one request, and returns the result or the error that the program replies with.
    pub(crate) fn call(&mut self, request: &Value) -> Result<Value, Box<dyn std::error::Error>> {
        self.process.stdin.as_ref().unwrap().write_all(format!("{request}\n").as_bytes())?;
        let mut line = String::new();
        self.replies.read_line(&mut line)?;
        let mut reply: Value = serde_json::from_str(&line)?;
        match reply["error"].as_str() {
            Some(error) => Err(error.into()),
            None => Ok(reply["ok"].take()),
        }
    }
}
