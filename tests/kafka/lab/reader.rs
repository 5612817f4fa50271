//! The library's two drivers behind one blocking face, so that each test runs on both.

use std::fmt;
use std::sync::LazyLock;

use kseek::index::{Index, Indexer};
use kseek::logdir::LogDir;
use kseek::{Client, ClientBuilder, Error, Query, Result, Stats, Summary};
use tokio::runtime::Runtime;

use super::{Kafka, Log, PATIENCE, Row, is_kfake};

pub(crate) enum Reader {
    Cluster(Client),
    Files(LogDir),
}

impl Reader {
    /// kfake has no files, so it gets two clients.
    pub(crate) fn both(kafka: &Kafka) -> [Self; 2] {
        [Self::cluster(kafka), if is_kfake() { Self::cluster(kafka) } else { Self::files(kafka) }]
    }

    pub(crate) fn cluster(kafka: &Kafka) -> Self {
        Self::connect(Client::builder([kafka.address()]).timeout(PATIENCE))
    }

    pub(crate) fn connect(builder: ClientBuilder) -> Self {
        Self::Cluster(block_on(builder.connect()).unwrap())
    }

    pub(crate) fn files(kafka: &Kafka) -> Self {
        Self::Files(LogDir::open([kafka.log_dir()]).unwrap())
    }

    #[track_caller]
    pub(crate) fn read(&self, log: &Log, query: Query) -> Vec<Row> {
        self.scan(log, query).collect::<Result<_>>().unwrap()
    }

    #[track_caller]
    pub(crate) fn scan(&self, log: &Log, query: Query) -> Scan {
        self.scan_topics(&[&log.name], query).unwrap()
    }

    pub(crate) fn scan_topics(&self, names: &[&str], query: Query) -> Result<Scan> {
        Ok(match self {
            Self::Cluster(client) => Scan::Cluster(block_on(async {
                client.topics(names).await.map(|topics| client.scan(&topics, query).into())
            })?),
            Self::Files(files) => Scan::Files(files.scan(&files.topics(names)?, query).into()),
        })
    }

    /// Builds these indexes, or brings them up to date. Says how many offsets that read.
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

impl fmt::Display for Reader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Cluster(_) => "from the cluster",
            Self::Files(_) => "from the log directory",
        })
    }
}

pub(crate) enum Scan {
    Cluster(Box<kseek::Scan>),
    Files(Box<kseek::blocking::Scan>),
}

impl Scan {
    /// Adds the remaining records to `rows`, and gives the error that ended them, if one did.
    pub(crate) fn finish(&mut self, rows: &mut Vec<Row>) -> Option<Error> {
        let error = self.try_for_each(|row| row.map(|row| rows.push(row))).err();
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

impl Iterator for Scan {
    type Item = Result<Row>;

    fn next(&mut self) -> Option<Self::Item> {
        let record = match self {
            Self::Cluster(scan) => block_on(scan.try_next()).transpose(),
            Self::Files(scan) => scan.next(),
        };
        record.map(|record| record.map(Row::from))
    }
}

fn block_on<T>(future: impl Future<Output = T>) -> T {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
    RUNTIME.block_on(async { tokio::time::timeout(2 * PATIENCE, future).await }).expect("no hang")
}
