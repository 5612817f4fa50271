//! `kseek topics`: topics and their partition counts.

use serde_json::json;

use crate::failure::Result;
use crate::flags::Topics;
use crate::print::{Column, Kind, Output, Row, json};
use crate::report::Report;
use crate::source::config::Config;

pub(super) fn run(flags: &Topics, report: &mut Report) -> Result<()> {
    let source = super::open(&flags.source, &Config::load(&flags.source)?, report)?;
    let topics = match &flags.topic {
        Some(argument) => source.topics(argument)?,
        None => source.all_topics()?,
    };
    if topics.is_empty() {
        report.note("there are no topics, or none that this user may see");
    }
    let columns = vec![Column("TOPIC", Kind::Topic), Column("PARTITIONS", Kind::Number)];
    let mut output = Output::json_or_columns(flags.report.json, columns);
    for topic in topics {
        let (name, partitions) = (topic.name(), topic.partitions().len());
        output.record(|out| {
            if flags.report.json {
                let internal = topic.is_internal();
                let object =
                    json!({ "topic": name, "partitions": partitions, "internal": internal });
                return json::line(out, &object);
            }
            let mut row = Row::new(out);
            row.text(name);
            row.number(Some(partitions));
            row.end();
        })?;
    }
    output.flush()
}
