//! One blocking interface to the library's async cluster client and its log directory reader, so
//! that each test can run on both.

use std::fmt;
use std::sync::LazyLock;

use kseek::index::{Index, Indexer};
use kseek::logdir::LogDir;
use kseek::{Client, ClientBuilder, Error, Query, Result, Stats, Summary};
use tokio::runtime::Runtime;

use super::{ConsumedRecord, HANG_TIMEOUT, TestCluster, TestTopic, is_kfake};

/// Reads topics through kseek's library, from a cluster or from a log directory.
pub(crate) enum LibraryReader {
    Cluster(Client),
    Files(LogDir),
}

impl LibraryReader {
    /// Returns a reader of the cluster and a reader of its log directory. kfake has no log
    /// directory, so for kfake both read the cluster.
    pub(crate) fn both(kafka: &TestCluster) -> [Self; 2] {
        [Self::cluster(kafka), if is_kfake() { Self::cluster(kafka) } else { Self::files(kafka) }]
    }

    pub(crate) fn cluster(kafka: &TestCluster) -> Self {
        Self::connect(Client::builder([kafka.address()]).timeout(HANG_TIMEOUT))
    }

    pub(crate) fn connect(builder: ClientBuilder) -> Self {
        Self::Cluster(block_on(builder.connect()).unwrap())
    }

    pub(crate) fn files(kafka: &TestCluster) -> Self {
        Self::Files(LogDir::open([kafka.log_dir()]).unwrap())
    }

    /// Returns all the records that answer `query`, and panics on an error.
    #[track_caller]
    pub(crate) fn read(&self, topic: &TestTopic, query: Query) -> Vec<ConsumedRecord> {
        self.scan(topic, query).collect::<Result<_>>().unwrap()
    }

    #[track_caller]
    pub(crate) fn scan(&self, topic: &TestTopic, query: Query) -> LibraryScan {
        self.scan_topics(&[&topic.name], query).unwrap()
    }

    pub(crate) fn scan_topics(&self, names: &[&str], query: Query) -> Result<LibraryScan> {
        Ok(match self {
            Self::Cluster(client) => LibraryScan::Cluster(block_on(async {
                client.topics(names).await.map(|topics| client.scan(&topics, query).into())
            })?),
            Self::Files(files) => {
                LibraryScan::Files(files.scan(&files.topics(names)?, query).into())
            }
        })
    }

    /// Builds or updates the index of the topic `name`, and returns how many offsets that read.
    #[track_caller]
    pub(crate) fn index(&self, name: &str, index: &Index, on: &[Indexer], query: Query) -> i64 {
        let partitions = match self {
            Self::Cluster(client) => block_on(async {
                let mut build = client.topic(name).await?.index(index, on, query);
                let mut partitions = Vec::new();
                while let Some(partition) = build.try_next().await? {
                    partitions.push(partition);
                }
                Ok(partitions)
            }),
            Self::Files(files) => files.topic(name).unwrap().index(index, on, query).collect(),
        };
        partitions.unwrap().iter().map(|it| it.read().end - it.read().start).sum()
    }
}

impl fmt::Display for LibraryReader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Cluster(_) => "from the cluster",
            Self::Files(_) => "from the log directory",
        })
    }
}

/// A scan of either source, as a blocking iterator over records.
pub(crate) enum LibraryScan {
    Cluster(Box<kseek::Scan>),
    Files(Box<kseek::blocking::Scan>),
}

impl LibraryScan {
    /// Appends the remaining records to `records`. Returns the error that ended the scan, or `None`
    /// if the scan succeeded.
    pub(crate) fn finish(&mut self, records: &mut Vec<ConsumedRecord>) -> Option<Error> {
        let mut error = None;
        for result in self.by_ref() {
            match result {
                Ok(record) => records.push(record),
                Err(failure) => {
                    error = Some(failure);
                    break;
                }
            }
        }
        assert!(!matches!(self.next(), Some(Ok(_))), "a record came after the end");
        error
    }

    pub(crate) fn summary(&self) -> Summary {
        match self {
            Self::Cluster(scan) => scan.summary(),
            Self::Files(scan) => scan.summary(),
        }
    }

    pub(crate) fn stats(&self) -> Stats {
        match self {
            Self::Cluster(scan) => scan.monitor().stats(),
            Self::Files(scan) => scan.monitor().stats(),
        }
    }
}

impl Iterator for LibraryScan {
    type Item = Result<ConsumedRecord>;

    fn next(&mut self) -> Option<Self::Item> {
        let record = match self {
            Self::Cluster(scan) => block_on(scan.try_next()).transpose(),
            Self::Files(scan) => scan.next(),
        };
        record.map(|record| record.map(ConsumedRecord::from))
    }
}

/// Runs a future on a shared runtime, and panics if it hangs.
fn block_on<T>(future: impl Future<Output = T>) -> T {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
    RUNTIME
        .block_on(async { tokio::time::timeout(2 * HANG_TIMEOUT, future).await })
        .expect("no hang")
}
