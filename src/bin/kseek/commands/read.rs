//! `kseek read`: records by partition, offset or time.

use kseek::search::SearchBuilder;
use kseek::search::input::OffsetBound;
use kseek::{CheckpointFile, Position, Query};

use super::group_notes::note_missing_commits;
use super::outcome::Outcome;
use super::presenter::Presenter;
use super::{columnar, export};
use crate::failure::Result;
use crate::flags::{ContextSize, Read};
use crate::interrupt;
use crate::print::History;
use crate::report::Report;
use crate::request::Request;
use crate::text::words;

/// The neighbours that `--around` shows without `-A`, `-B` or `-C`.
const DEFAULT_CONTEXT: ContextSize = ContextSize { before: 5, after: 5 };

pub(super) fn run(flags: &Read, report: &mut Report) -> Result<Outcome> {
    let request = Request::new(&flags.topic, &flags.search, &flags.count_by.fields)?;
    let direction = if flags.reverse { Query::backward() } else { Query::forward() };
    let builder = request.builder(direction, flags.limit)?;
    if flags.columnar.is_chosen() {
        return columnar::run(
            &request,
            builder,
            &flags.columnar,
            flags.checkpoint.as_deref(),
            report,
        );
    }
    if let Some(path) = &flags.checkpoint {
        let file = CheckpointFile::open(path)?;
        let mut presenter = Presenter::open(&request, builder, None, report)?;
        return export::run(&mut presenter, file, flags.follow);
    }
    interrupt::exit_on_closed_pipe();
    print(flags, &request, builder, report).map(|()| Outcome::Done)
}

fn print(
    flags: &Read,
    request: &Request<'_>,
    builder: SearchBuilder<'_>,
    report: &mut Report,
) -> Result<()> {
    let context = flags.context.size();
    if let Some(centres) = &flags.around {
        let context = context.unwrap_or(DEFAULT_CONTEXT);
        let mut presenter = Presenter::open(request, builder, Some(context), report)?;
        return print_around(&mut presenter, centres, context);
    }

    let mut presenter = Presenter::open(request, builder, context, report)?;
    presenter.mark_changes_of_key(if flags.reverse {
        History::NewestFirst
    } else {
        History::OldestFirst
    });
    if flags.follow {
        // Following may never end, so the notes on its range come first.
        let (matches, summary) = presenter.report.defer_answer(presenter.search.follow()?);
        presenter.conclude(&summary)?;
        return presenter.follow(matches);
    }
    presenter.print_matches(&flags.count_by, context, flags.limit)?;
    Ok(())
}

/// Prints the records at the offsets that `--around` names, with their neighbours.
fn print_around(
    presenter: &mut Presenter<'_>,
    centres: &OffsetBound,
    ContextSize { before, after }: ContextSize,
) -> Result<()> {
    let search = &presenter.search;
    let offset = |position: &Position| match position {
        Position::Offset(offset) => *offset,
        _ => unreachable!("the parser of --around accepts only numbers"),
    };
    let mut neighbours = match centres {
        OffsetBound::Everywhere(position) => {
            search.around_offset(offset(position), before, after)?
        }
        OffsetBound::ByPartition(positions) => {
            let offsets = positions.iter().map(|(&partition, it)| (partition, offset(it)));
            search.around(&Vec::from_iter(offsets), before, after)?
        }
        OffsetBound::Group(name) => {
            let group = search.source().group(name, search.topics())?;
            let partitions = &presenter.request.flags.range.partitions;
            note_missing_commits(&group, partitions, presenter.report);
            search.around_group(&group, before, after)?
        }
        _ => unreachable!("the parser of --around accepts no list"),
    };
    presenter.print_neighbours(&mut neighbours)?;
    presenter.printer.finish()?;

    let places = words::list_as(neighbours.missing_centres(), |(topic, partition, offset)| {
        format!("{topic}-{partition} at offset {offset}")
    });
    // A group that has caught up is committed at the log's end, where there is no record.
    if !places.is_empty() && !matches!(centres, OffsetBound::Group(_)) {
        presenter.report.note(&format!(
            "there is no such record ({places}); the next record, if any, is shown in its place"
        ));
    }
    Ok(())
}
