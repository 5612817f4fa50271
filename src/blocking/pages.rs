//! Running a query whose records are formatted on the threads that decode them.

use std::iter::FusedIterator;
use std::task::Poll;
use std::time::Duration;

use super::scan::{Scan, without_limit};
use crate::engine::sink::Formatter;
use crate::error::Result;
use crate::record::{Page, RecordView};
use crate::stats::Monitor;
use crate::summary::Summary;

/// The records of a [`Scan`], a [`Page`] at a time. Errors and dropping work as for a `Scan`.
#[derive(Debug)]
#[must_use = "a scan reads nothing until it is iterated"]
pub struct Pages {
    scan: Scan,
    formatter: Formatter,
}

impl Scan {
    /// Has the threads that decode the records format them too, which is the fastest way to write
    /// out a long answer in order.
    ///
    /// `format` appends one record's text to the buffer, and returns true. It also sees records
    /// that are only read ahead, so it should change nothing else. If it has anything to report,
    /// such as an error, it returns false. The page then has the record itself, as it does for the
    /// first records of an answer and in a query for keys, and the caller formats that. Each read of
    /// a partition gets a clone of `format`.
    ///
    /// ```
    /// use std::io::Write;
    ///
    /// use kseek::{Query, RecordView, logdir::LogDir};
    ///
    /// fn line(record: &RecordView<'_>, out: &mut Vec<u8>) -> bool {
    ///     writeln!(out, "{}@{}", record.partition(), record.offset()).is_ok()
    /// }
    ///
    /// # fn main() -> kseek::Result<()> {
    /// let orders = LogDir::open(["testdata/demo"])?.topic("orders")?;
    /// let mut out = Vec::new();
    /// for page in orders.scan(Query::forward()).into_pages(line) {
    ///     for part in page?.iter() {
    ///         match part {
    ///             Ok(text) => out.extend_from_slice(text),
    ///             Err(record) => _ = line(&record.view(), &mut out),
    ///         }
    ///     }
    /// }
    /// assert_eq!(out.iter().filter(|&&byte| byte == b'\n').count(), 368);
    /// # Ok(())
    /// # }
    /// ```
    pub fn into_pages(
        self,
        format: impl FnMut(&RecordView<'_>, &mut Vec<u8>) -> bool + Clone + Send + Sync + 'static,
    ) -> Pages {
        Pages { scan: self, formatter: Formatter::new(format) }
    }
}

impl Pages {
    /// See [`Scan::next_within`].
    pub fn next_within(&mut self, limit: Duration) -> Poll<Option<Result<Page>>> {
        self.scan.next_page(Some(limit), &self.formatter)
    }

    /// See [`Scan::is_ready`].
    pub fn is_ready(&self) -> bool {
        self.scan.is_ready()
    }

    /// The offsets that the pages so far cover, and any doubts about the answer.
    pub fn summary(&self) -> Summary {
        self.scan.summary()
    }

    /// A handle through which any thread can watch the scan's cost and progress.
    pub fn monitor(&self) -> Monitor {
        self.scan.monitor()
    }
}

impl Iterator for Pages {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Result<Page>> {
        without_limit(self.scan.next_page(None, &self.formatter))
    }
}

impl FusedIterator for Pages {}
