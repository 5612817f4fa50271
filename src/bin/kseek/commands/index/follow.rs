//! `kseek index --follow`: keeps indexes current until a signal comes.
//!
//! A topic gets a row when it is first up to date. After that, only changes of health are noted, so
//! that the output suits a service's log.

use std::collections::HashMap;

use kseek::search::{FollowEvent, FollowSubject, IndexLocation, IndexPlanner};

use super::build;
use super::notes::TopicNotes;
use crate::commands::outcome::Outcome;
use crate::failure::{Failure, Result, warning_text};
use crate::interrupt::StopSignals;
use crate::report::Report;
use crate::{flags, source};

pub(super) fn run(
    topics: &str,
    location: &IndexLocation,
    flags: &flags::Index,
    report: &Report,
) -> Result<Outcome> {
    let settings = source::settings(&flags.source)?;
    let options = flags.decoding.options(flags.tuning.memory);
    let planner =
        IndexPlanner::new(&settings, &options, &flags.on, location)?.query(build::query(flags));
    let mut output = build::output(flags);
    let mut notes = HashMap::<String, TopicNotes>::new();
    let signals = StopSignals::catch();

    let on_event = |event: FollowEvent<'_>| -> Result<()> {
        match event {
            FollowEvent::Opened(source) => report.meter_source(source),
            FollowEvent::Warning(warning) => report.note(&warning_text(warning)),
            FollowEvent::TopicIndexed(topic) => {
                build::print(topic, &mut output, flags)?;
                notes.entry(topic.name().into()).or_default().note_build(topic, report);
            }
            FollowEvent::TopicUpdated(topic) => {
                notes.entry(topic.name().into()).or_default().note_update(topic, report);
            }
            FollowEvent::TopicRemoved(topic) => {
                notes.remove(topic);
                report.note(&format!("topic {topic} is gone"));
            }
            FollowEvent::Failed(subject, error) => {
                if let Failure::Error { message, hint } = error.clone().into() {
                    let hint = hint.map(|hint| format!(" ({hint})")).unwrap_or_default();
                    report.note(&format!("waiting for {}: {message}{hint}", name(subject)));
                }
            }
            FollowEvent::Recovered(subject) => report.note(&format!("{} is back", name(subject))),
            _ => {}
        }
        report.check_throttling();
        Ok(())
    };
    planner.follow(topics, || signals.received().is_some(), on_event)?;
    Ok(signals.received().map_or(Outcome::Done, Outcome::Interrupted))
}

fn name(subject: &FollowSubject) -> String {
    match subject {
        FollowSubject::Topic(name) => format!("topic {name}"),
        FollowSubject::Registry => "the schema registry".into(),
        _ => "Kafka".into(),
    }
}
