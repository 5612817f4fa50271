//! `kseek tail`: the last records, oldest first.

use kseek::search::last_records;
use kseek::{Query, Record, Summary};

use super::session::Session;
use crate::failure::{Failure, Result};
use crate::flags::Tail;
use crate::interrupt;
use crate::report::Report;
use crate::request::Search;
use crate::text::words;

const DEFAULT_MEMORY_BYTES: usize = 1 << 30;

pub(super) fn run(flags: &Tail, report: &mut Report) -> Result<()> {
    let search = Search::resolve(&flags.topic, &flags.search)?;
    let query = search.scan(Query::backward(), Some(flags.limit))?;
    if flags.follow {
        interrupt::exit_on_closed_pipe();
    }
    let mut session = Session::open(&flags.topic, &search, report)?;
    let summary = if flags.search.output.count {
        session.print(query)?
    } else {
        print_reversed(&mut session, query, flags.limit)?
    };
    if flags.follow {
        session.conclude(&summary)?;
        return session.follow(search.follow(None)?.resume(&summary.checkpoint()?));
    }
    if flags.limit == 0 { session.conclude(&summary) } else { session.answer(&summary) }
}

/// Nothing is printed unless the scan succeeds, since the oldest record is the last to be found.
fn print_reversed(session: &mut Session<'_>, query: Query, limit: u64) -> Result<Summary> {
    let (records, summary) = last_records(limit, || find(session, query.clone()))?;
    for record in records {
        session.printer.print(record)?;
    }
    Ok(summary)
}

fn find(session: &mut Session<'_>, query: Query) -> Result<(Vec<Record>, Summary)> {
    let memory = session.search.flags.tuning.memory.unwrap_or(DEFAULT_MEMORY_BYTES);
    let (mut records, mut held) = (Vec::new(), 0);
    let summary = session.scan(query, |_, record| {
        held += record.memory();
        if held > memory {
            return Err(outgrown(memory, records.len()));
        }
        records.push(record);
        Ok(())
    })?;
    Ok((records, summary))
}

fn outgrown(memory: usize, records: usize) -> Failure {
    let memory = words::size(memory as u64);
    let records = words::count(records as u64, "record", "records");
    Failure::new(format!("the tail outgrows --memory ({memory}) after {records}")).hint(
        "raise --memory, or use kseek read -r -n N, which prints newest first and holds nothing",
    )
}
