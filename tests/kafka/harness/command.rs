//! Runs the built `kseek` command and captures its output.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;

use serde_json::Value;

use super::{ConsumedRecord, HANG_TIMEOUT, TestCluster, TestTopic, is_kfake};

impl TestCluster {
    /// Returns the flag that makes kseek read the cluster, and the flag that makes it read the log
    /// directory. kfake has no log directory, so for kfake both flags name the cluster.
    pub(crate) fn source_flags(&self) -> [String; 2] {
        let cluster = self.address();
        let files = self.log_dir().display();
        let cluster = format!("--brokers={cluster}");
        [cluster.clone(), if is_kfake() { cluster } else { format!("--log-dir={files}") }]
    }
}

impl TestTopic {
    /// Runs a command line such as `tail -n 3` on this topic, once on the cluster and once on the
    /// log directory. Asserts that both runs have the same standard output and exit code, and
    /// returns the output of the run on the cluster.
    #[track_caller]
    pub(crate) fn kseek(&self, line: &str) -> CommandOutput {
        self.kseek_with(line, &[])
    }

    /// Like [`Self::kseek`], with `more` arguments, which may be empty or contain spaces.
    #[track_caller]
    pub(crate) fn kseek_with(&self, line: &str, more: &[&str]) -> CommandOutput {
        let [cluster, files] = self
            .kafka
            .source_flags()
            .map(|source| run_kseek(self.arguments(line, &source).chain(more.to_vec())));
        assert_eq!((&files.stdout, files.code), (&cluster.stdout, cluster.code), "{files:?}");
        cluster
    }

    /// Splits `line` into arguments, and inserts this topic's name and the flag `source` after the
    /// subcommand.
    pub(crate) fn arguments<'a>(
        &'a self,
        line: &'a str,
        source: &'a str,
    ) -> impl Iterator<Item = &'a str> {
        let mut words = line.split_whitespace();
        [words.next().expect("a command"), &self.name, source].into_iter().chain(words)
    }
}

/// The exit code and the output of a finished command.
#[derive(Debug)]
pub(crate) struct CommandOutput {
    pub(crate) code: i32,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl CommandOutput {
    /// Asserts that the command exited with `code`, and returns its standard output.
    #[track_caller]
    pub(crate) fn expect_exit(&self, code: i32) -> &str {
        assert_eq!(self.code, code, "{}", self.stderr);
        &self.stdout
    }

    /// Parses each line that `--json` printed.
    pub(crate) fn json_lines(&self) -> impl Iterator<Item = Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap())
    }

    /// Parses the records that `--json` printed.
    pub(crate) fn records(&self) -> Vec<ConsumedRecord> {
        self.json_lines().map(|object| ConsumedRecord::from_output(&object)).collect()
    }
}

/// Runs kseek with these arguments and waits for it to exit.
pub(crate) fn run_kseek<'a>(args: impl IntoIterator<Item = &'a str>) -> CommandOutput {
    let output = kseek(args).output().unwrap();
    CommandOutput {
        code: output.status.code().expect("an exit, not a signal"),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}

/// A running kseek process, as an iterator over the lines that it prints. Dropping this value kills
/// the process.
pub(crate) struct RunningCommand {
    process: Child,
    lines: Receiver<String>,
}

impl RunningCommand {
    pub(crate) fn start<'a>(args: impl IntoIterator<Item = &'a str>) -> Self {
        let mut process = kseek(args).stdout(Stdio::piped()).spawn().unwrap();
        let output = BufReader::new(process.stdout.take().unwrap());
        let (sender, lines) = mpsc::sync_channel(0);
        thread::spawn(move || {
            for line in output.lines().map_while(Result::ok) {
                if sender.send(line).is_err() {
                    break;
                }
            }
        });
        Self { process, lines }
    }

    /// Asserts that the process prints nothing more, and returns its exit code, or `None` if a
    /// signal ended it.
    pub(crate) fn exit_code(mut self) -> Option<i32> {
        assert_eq!(self.next(), None);
        self.process.wait().unwrap().code()
    }
}

impl Iterator for RunningCommand {
    type Item = String;

    fn next(&mut self) -> Option<String> {
        let line = self.lines.recv_timeout(HANG_TIMEOUT);
        assert_ne!(line, Err(RecvTimeoutError::Timeout), "kseek neither prints nor exits");
        line.ok()
    }
}

impl Drop for RunningCommand {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// Prepares a kseek command that ignores the user's own brokers, config file and indexes.
pub(super) fn kseek<'a>(args: impl IntoIterator<Item = &'a str>) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_kseek"));
    command.args(args).env_remove("KSEEK_BROKERS").env_remove("KSEEK_CONFIG").stdin(Stdio::null());
    command.env("KSEEK_INDEX_DIR", concat!(env!("CARGO_TARGET_TMPDIR"), "/no-index"));
    command
}
