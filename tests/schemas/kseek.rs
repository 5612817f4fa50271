//! Helpers that write log directories, run the command on them, and check its output.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use bytes::Bytes;
use kafka_protocol::records::{
    Compression, Record, RecordBatchEncoder, RecordEncodeOptions, TimestampType,
};
use serde_json::Value;
use tempfile::TempDir;

pub(crate) fn testdata() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("testdata/schemas")
}

pub(crate) fn encodings() -> PathBuf {
    testdata().with_file_name("encodings")
}

/// Like [`kseek`], but runs on the topics in `testdata/encodings`.
pub(crate) fn kseek_on_encodings(arguments: &str) -> CommandOutput {
    let index = TempDir::new().unwrap();
    run(&encodings().join("log"), &encodings().join("files"), index.path(), arguments)
}

/// Runs the command on the topics in `testdata/schemas`, in the folder of their schema files.
/// `arguments` is split at whitespace.
pub(crate) fn kseek(arguments: &str) -> CommandOutput {
    run(
        &testdata().join("logs"),
        &testdata().join("files"),
        TempDir::new().unwrap().path(),
        arguments,
    )
}

fn run(logs: &Path, folder: &Path, index_dir: &Path, arguments: &str) -> CommandOutput {
    let output = command(logs, folder, index_dir, arguments).output().unwrap();
    CommandOutput {
        code: output.status.code(),
        stdout: String::from_utf8_lossy(&output.stdout).into(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}

fn command(logs: &Path, folder: &Path, index_dir: &Path, arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_kseek"));
    command
        .env_clear()
        .env("KSEEK_INDEX_DIR", index_dir)
        .env("XDG_CONFIG_HOME", folder)
        .current_dir(folder)
        .args(arguments.split_whitespace())
        .arg("--log-dir")
        .arg(logs);
    command
}

/// A folder for a test's own schema files and topics.
pub(crate) struct ScratchDir(TempDir);

impl ScratchDir {
    pub(crate) fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub(crate) fn file(&self, name: &str, contents: impl AsRef<[u8]>) -> &Self {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
        self
    }

    /// Writes a partition of the topic `t`.
    pub(crate) fn partition(&self, partition: usize, values: &[impl AsRef<[u8]>]) -> &Self {
        self.topic_partition("t", partition, values)
    }

    pub(crate) fn topic_partition(
        &self,
        topic: &str,
        partition: usize,
        values: &[impl AsRef<[u8]>],
    ) -> &Self {
        self.records(topic, partition, values.iter().map(|value| (None, value.as_ref())))
    }

    /// Writes a topic of one partition, from keys and values.
    pub(crate) fn keyed(&self, topic: &str, records: &[(Vec<u8>, Vec<u8>)]) -> &Self {
        self.records(topic, 0, records.iter().map(|(key, value)| (Some(&key[..]), &value[..])))
    }

    fn records<'a>(
        &self,
        topic: &str,
        partition: usize,
        records: impl Iterator<Item = (Option<&'a [u8]>, &'a [u8])>,
    ) -> &Self {
        let mut log = Vec::new();
        let options = RecordEncodeOptions { version: 2, compression: Compression::None };
        for (offset, (key, value)) in (0..).zip(records) {
            let record = Record {
                transactional: false,
                control: false,
                delete_horizon: false,
                partition_leader_epoch: 0,
                producer_id: -1,
                producer_epoch: -1,
                timestamp_type: TimestampType::Creation,
                offset,
                sequence: -1,
                timestamp: offset,
                key: key.map(Bytes::copy_from_slice),
                value: Some(Bytes::copy_from_slice(value)),
                headers: Default::default(),
            };
            RecordBatchEncoder::encode(&mut log, [&record], &options).unwrap();
        }
        self.file(&format!("logs/{topic}-{partition}/00000000000000000000.log"), log)
    }

    /// Runs the command in this folder, on this folder's topics.
    pub(crate) fn kseek(&self, arguments: &str) -> CommandOutput {
        run(&self.0.path().join("logs"), self.0.path(), &self.0.path().join("index"), arguments)
    }

    /// The command that [`kseek`](Self::kseek) runs.
    pub(crate) fn command(&self, arguments: &str) -> Command {
        command(&self.path().join("logs"), self.path(), &self.path().join("index"), arguments)
    }

    /// Runs the command in this folder, on the topics in `testdata/encodings`.
    pub(crate) fn kseek_on_encodings(&self, arguments: &str) -> CommandOutput {
        run(&encodings().join("log"), self.path(), &self.path().join("index"), arguments)
    }

    /// Runs the command in this folder, on the topics in another.
    pub(crate) fn kseek_on(&self, logs: &Path, arguments: &str) -> CommandOutput {
        run(logs, self.path(), &self.path().join("index"), arguments)
    }

    pub(crate) fn path(&self) -> &Path {
        self.0.path()
    }

    /// Runs the command in this folder, on the topics in `testdata/schemas`.
    pub(crate) fn kseek_recorded(&self, arguments: &str) -> CommandOutput {
        run(&testdata().join("logs"), self.0.path(), &self.0.path().join("index"), arguments)
    }
}

/// The exit code and the output of one run of the command.
#[derive(Debug)]
pub(crate) struct CommandOutput {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl CommandOutput {
    /// The records that a successful run with `--json` printed.
    #[track_caller]
    pub(crate) fn records(&self) -> Vec<Value> {
        assert_eq!(self.code, Some(0), "{self:?}");
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Returns this member of each printed record.
    #[track_caller]
    pub(crate) fn field(&self, name: &str) -> Vec<Value> {
        self.records().iter().map(|record| record[name].clone()).collect()
    }

    /// Returns the printed records' values, and asserts that all of them were decoded.
    #[track_caller]
    pub(crate) fn values(&self) -> Vec<Value> {
        assert!(self.field("value_error").iter().all(Value::is_null), "{self:?}");
        self.field("value")
    }

    /// Asserts that the command succeeded, and printed one record for each of `reasons`, whose
    /// decoding error contains that text.
    #[track_caller]
    pub(crate) fn assert_reasons(&self, reasons: &[&str]) {
        let found = self.field("value_error");
        assert_eq!(found.len(), reasons.len(), "{found:?}");
        for (found, reason) in found.iter().zip(reasons) {
            assert!(
                found.as_str().is_some_and(|text| text.contains(reason)),
                "{found}: no {reason:?}"
            );
        }
    }

    #[track_caller]
    pub(crate) fn assert_fails(&self, cause: &str) -> &Self {
        assert!(self.code == Some(2) && self.stderr.contains(cause), "{self:?}: no {cause:?}");
        self
    }

    #[track_caller]
    pub(crate) fn assert_hides(&self, secret: &str) {
        assert!(!self.stdout.contains(secret) && !self.stderr.contains(secret), "{self:?}");
    }
}
