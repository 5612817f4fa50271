//! Saves a search's matches as a copy, with the schemas that they name.

use std::path::Path;

use super::answer::Answer;
use super::decoding::schema_collector;
use super::error::{Error, Result};
use super::event::SearchEvent;
use super::runner::QueryRunner;
use crate::blocking::Topic;
use crate::query::Direction;
use crate::save::{Saved, Saver};
use crate::summary::Summary;

pub(super) fn save(runner: &QueryRunner, topic: &Topic, directory: &Path) -> Result<Answer<Saved>> {
    let query = runner.scan_query(Direction::Forward)?;
    let strictness = query.strictness;
    let schemas = schema_collector(runner.decoding.decoders(), topic.name());
    let saver = Saver::start(topic, directory, query, schemas)?;
    runner.observer.emit(SearchEvent::ScanStarted(&saver.monitor()));
    let saved = saver.run(|| runner.observer.emit(SearchEvent::Waiting));
    let summary = saved.as_ref().map_or_else(|_| Summary::default(), |it| it.summary().clone());
    runner.observer.emit(SearchEvent::ScanFinished(&summary));

    let uncertainty = summary.check(strictness).err().map(Error::from);
    let mut answer = Answer { value: saved?, summary, uncertainty, warning: None };
    if answer.value.bytes() == 0 {
        runner.check_empty_answer(&mut answer);
    }
    Ok(answer)
}
