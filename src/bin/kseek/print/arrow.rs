//! Writes record batches to stdout, as an Arrow IPC stream.

use std::io::{self, BufWriter};

use arrow_ipc::writer::StreamWriter;
use arrow_schema::ArrowError;
use kseek::search::RecordBatches;

use super::output::unbuffered_stdout;
use crate::failure::{Failure, Result};
use crate::report::Report;

/// Returns the number of rows. The stream gets its end marker unless a failure cuts it short.
pub(crate) fn stream(batches: &mut RecordBatches, report: &mut Report) -> Result<u64> {
    let stdout = BufWriter::new(unbuffered_stdout()?);
    let mut writer = StreamWriter::try_new(stdout, &batches.schema()).map_err(explain)?;
    let mut rows = 0;
    for item in batches {
        if let Some(batch) = report.defer_incomplete(item)? {
            rows += batch.num_rows() as u64;
            writer.write(&batch).and_then(|()| writer.flush()).map_err(explain)?;
        }
    }
    writer.finish().and_then(|()| writer.flush()).map_err(explain)?;
    Ok(rows)
}

fn explain(error: ArrowError) -> Failure {
    match error {
        ArrowError::IoError(_, cause) => Failure::from_stdout(cause),
        other => Failure::from_stdout(io::Error::other(other)),
    }
}
