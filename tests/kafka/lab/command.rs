//! The built `kseek` command.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;

use serde_json::Value;

use super::{Kafka, Log, PATIENCE, Row, is_kfake};

impl Kafka {
    /// The flags that name the cluster, and those that name its files. kfake has none, and is named twice.
    pub(crate) fn sources(&self) -> [String; 2] {
        let (cluster, files) = (self.address(), self.log_dir().display());
        let cluster = format!("--brokers={cluster}");
        [cluster.clone(), if is_kfake() { cluster } else { format!("--log-dir={files}") }]
    }
}

impl Log {
    /// Runs a line such as `tail -n 3` on this topic, from the cluster and from its files. The two
    /// must print the same and exit alike.
    #[track_caller]
    pub(crate) fn kseek(&self, line: &str) -> Output {
        self.kseek_with(line, &[])
    }

    /// The same, with more arguments that may be empty or hold spaces.
    #[track_caller]
    pub(crate) fn kseek_with(&self, line: &str, more: &[&str]) -> Output {
        let [cluster, files] = self
            .kafka
            .sources()
            .map(|source| run(self.arguments(line, &source).chain(more.to_vec())));
        assert_eq!((&files.stdout, files.code), (&cluster.stdout, cluster.code), "{files:?}");
        cluster
    }

    pub(crate) fn arguments<'a>(
        &'a self,
        line: &'a str,
        source: &'a str,
    ) -> impl Iterator<Item = &'a str> {
        let mut words = line.split_whitespace();
        [words.next().expect("a command"), &self.name, source].into_iter().chain(words)
    }
}

#[derive(Debug)]
pub(crate) struct Output {
    pub(crate) code: i32,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Output {
    /// Standard output, after a check of the exit code.
    #[track_caller]
    pub(crate) fn exits(&self, code: i32) -> &str {
        assert_eq!(self.code, code, "{}", self.stderr);
        &self.stdout
    }

    /// The lines that `--json` printed.
    pub(crate) fn objects(&self) -> impl Iterator<Item = Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap())
    }

    pub(crate) fn rows(&self) -> Vec<Row> {
        self.objects().map(|object| Row::from_output(&object)).collect()
    }
}

pub(crate) fn run<'a>(args: impl IntoIterator<Item = &'a str>) -> Output {
    let output = kseek(args).output().unwrap();
    Output {
        code: output.status.code().expect("an exit, not a signal"),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}

/// A command whose output is read as it comes. Dropping it ends the process.
pub(crate) struct Running {
    process: Child,
    lines: Receiver<String>,
}

impl Running {
    pub(crate) fn start<'a>(args: impl IntoIterator<Item = &'a str>) -> Self {
        let mut process = kseek(args).stdout(Stdio::piped()).spawn().unwrap();
        let output = BufReader::new(process.stdout.take().unwrap());
        let (sender, lines) = mpsc::sync_channel(0);
        thread::spawn(move || output.lines().try_for_each(|line| sender.send(line.ok()?).ok()));
        Self { process, lines }
    }

    pub(crate) fn exit_code(mut self) -> Option<i32> {
        assert_eq!(self.next(), None);
        self.process.wait().unwrap().code()
    }
}

impl Iterator for Running {
    type Item = String;

    fn next(&mut self) -> Option<String> {
        let line = self.lines.recv_timeout(PATIENCE);
        assert_ne!(line, Err(RecvTimeoutError::Timeout), "kseek neither prints nor exits");
        line.ok()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn kseek<'a>(args: impl IntoIterator<Item = &'a str>) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_kseek"));
    command.args(args).env_remove("KSEEK_BROKERS").env_remove("KSEEK_CONFIG").stdin(Stdio::null());
    command.env("KSEEK_INDEX_DIR", concat!(env!("CARGO_TARGET_TMPDIR"), "/no-index"));
    command
}
