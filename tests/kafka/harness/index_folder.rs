//! Runs the command with a folder of indexes, and checks its answers against `--no-index`.

use serde_json::Value;
use tempfile::TempDir;

use super::command::kseek;
use super::{CommandOutput, ConsumedRecord, assert_same_records, run_kseek};
use crate::service::Service;

/// A folder for the indexes of one source.
pub(crate) struct IndexFolder {
    folder: TempDir,
    /// The flag that names the source.
    source: String,
}

/// What a search found, and what the index saved it.
#[derive(Debug)]
pub(crate) struct SearchCost {
    pub(crate) records: Vec<ConsumedRecord>,
    /// The bytes that it read, as a fraction of those that it reads with no index.
    pub(crate) share_of_bytes: f64,
    pub(crate) records_examined: u64,
    /// Whether a note said that part of the index was not used.
    pub(crate) has_fault: bool,
}

impl IndexFolder {
    pub(crate) fn new(source: &str) -> Self {
        Self { folder: TempDir::new().unwrap(), source: source.into() }
    }

    /// Runs `index` with these arguments on one topic, and returns how many records it read.
    #[track_caller]
    pub(crate) fn build(&self, arguments: &str) -> u64 {
        let output = self.run(&format!("index {arguments} --json --stats"));
        output.expect_exit(0);
        statistic(&output, "records_examined")
    }

    pub(crate) fn follow(&self, arguments: &str) -> Service {
        Service::start(&mut kseek(self.arguments(&format!("index --follow {arguments}"))))
    }

    /// How many offsets each index covers and how many it is behind, as `--list` says.
    pub(crate) fn listed(&self) -> Vec<(u64, Option<u64>)> {
        let output = self.run("index --list --json --timeout 60s");
        let figures =
            |row: Value| (row["offsets"].as_u64().unwrap(), row["offsets_behind"].as_u64());
        output.json_lines().map(figures).collect()
    }

    /// Runs a search with the index and without, and asserts that the answers are certain and equal.
    #[track_caller]
    pub(crate) fn search(&self, line: &str) -> SearchCost {
        let [with, without] =
            ["", "--no-index"].map(|flag| self.run(&format!("{line} --json --stats {flag}")));
        assert!(with.code == without.code && with.code < 2, "{line}: {with:?}");
        let records = with.records();
        assert_same_records(&records, &without.records(), line);
        SearchCost {
            records,
            share_of_bytes: statistic(&with, "bytes_read") as f64
                / statistic(&without, "bytes_read") as f64,
            records_examined: statistic(&with, "records_examined"),
            has_fault: with.stderr.contains("part of the index was not used"),
        }
    }

    fn run(&self, line: &str) -> CommandOutput {
        run_kseek(self.arguments(line))
    }

    fn arguments<'a>(&'a self, line: &'a str) -> impl Iterator<Item = &'a str> {
        let folder = self.folder.path().to_str().unwrap();
        line.split_whitespace().chain([&self.source, "--index-dir", folder])
    }
}

/// One member of what `--json --stats` printed.
fn statistic(output: &CommandOutput, name: &str) -> u64 {
    let stats: Value = serde_json::from_str(output.stderr.lines().last().unwrap()).unwrap();
    stats[name].as_u64().unwrap()
}
