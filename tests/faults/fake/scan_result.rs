//! Running a scan to its end, and asserting on what it returned.

use kseek::{ClientBuilder, Error, ErrorKind, Query, Scan, Summary};

use super::{LONG_TIMEOUT, TOPIC};

/// The records that a scan returned, and how it ended.
#[derive(Debug)]
pub(crate) struct ScanResult {
    /// The (partition, offset) of each record, in the order of the scan.
    pub(crate) positions: Vec<(i32, i64)>,
    pub(crate) error: Option<Error>,
    pub(crate) summary: Summary,
}

impl ScanResult {
    /// Connects and scans the topic. A failure to connect or to find the topic becomes `error`.
    pub(crate) async fn connect_and_scan(client: ClientBuilder, query: Query) -> Self {
        match async { client.connect().await?.topic(TOPIC).await }.await {
            Ok(topic) => Self::collect(topic.scan(query)).await,
            Err(error) => {
                Self { positions: Vec::new(), error: Some(error), summary: Summary::default() }
            }
        }
    }

    /// Runs the scan to its end or its first error.
    pub(crate) async fn collect(mut scan: Scan) -> Self {
        let mut positions = Vec::new();
        let drain = async {
            while let Some(record) = scan.try_next().await? {
                positions.push((record.partition(), record.offset()));
            }
            Ok(())
        };
        let end: Result<(), Error> =
            tokio::time::timeout(LONG_TIMEOUT / 2, drain).await.expect("the scan hangs");
        assert!(scan.try_next().await.unwrap().is_none(), "nothing follows the end or an error");
        Self { positions, error: end.err(), summary: scan.summary() }
    }

    /// Asserts that the scan succeeded, and returns its records' positions.
    #[track_caller]
    pub(crate) fn expect_positions(&self) -> &[(i32, i64)] {
        assert!(self.error.is_none(), "{:?}", self.error);
        &self.positions
    }

    /// Asserts that the scan succeeded, and returns its records' offsets.
    #[track_caller]
    pub(crate) fn offsets(&self) -> Vec<i64> {
        self.expect_positions().iter().map(|&(_, offset)| offset).collect()
    }

    /// Asserts that the scan failed with an error of this kind whose message contains `text`.
    #[track_caller]
    pub(crate) fn expect_error(&self, kind: ErrorKind, text: &str) -> &Error {
        let error = self.error.as_ref().unwrap_or_else(|| panic!("no error: {self:?}"));
        assert!(error.kind() == kind && error.to_string().contains(text), "{error:?}");
        error
    }
}
