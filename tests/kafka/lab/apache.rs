//! The pipe to a program in `tests/java`, which runs Apache's clients and tools.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::Value;

use super::node::script;

pub(crate) struct Apache {
    /// It ends when its input closes.
    process: Child,
    replies: BufReader<ChildStdout>,
}

impl Apache {
    pub(crate) fn start(file: &str, brokers: &str) -> Self {
        let source = format!("{}/tests/java/{file}", env!("CARGO_MANIFEST_DIR"));
        let mut process = script()
            // The newest clients, whatever the brokers' release.
            .env_remove("KAFKA_VERSION")
            .args(["run", &source, brokers])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("scripts/kafka runs");
        Self { replies: BufReader::new(process.stdout.take().unwrap()), process }
    }

    pub(super) fn end(&mut self) {
        drop(self.process.stdin.take());
        self.process.wait().unwrap();
    }

    pub(crate) fn ask(&mut self, request: &Value) -> Result<Value, Box<dyn std::error::Error>> {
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
