//! `kseek topics`: topics and their partition counts.

use serde_json::json;

use crate::failure::Result;
use crate::flags::Topics;
use crate::print::{Column, ColumnKind, Listing};
use crate::report::Report;
use crate::source;

pub(super) fn run(flags: &Topics, report: &mut Report) -> Result<()> {
    let source = report.open_source(&source::settings(&flags.source)?)?;
    let topics = match &flags.topic {
        Some(argument) => source.topics(argument)?,
        None => source.list_topics()?,
    };
    if topics.is_empty() {
        report.note("there are no topics, or none that this user may see");
    }
    let columns = [
        ("topic", Column("TOPIC", ColumnKind::Topic)),
        ("partitions", Column("PARTITIONS", ColumnKind::Number)),
    ];
    let mut listing = Listing::new(flags.report.json, columns);
    for topic in topics {
        listing.print(&json!({
            "topic": topic.name(),
            "partitions": topic.partitions().len(),
            "internal": topic.is_internal(),
        }))?;
    }
    listing.finish()
}
