//! Opening a source, with the notes that go with that.

use kseek::blocking::Topic;
use kseek::search::{Settings, Source};

use crate::failure::{Result, warning_text};
use crate::flags::RangeFlags;
use crate::report::Report;
use crate::request::groups::GroupRange;
use crate::request::range;

pub(super) fn source(settings: &Settings, report: &mut Report) -> Result<Source> {
    for warning in settings.warnings() {
        report.note(&warning_text(warning));
    }
    let source = settings.open()?;
    report.meter(&source);
    Ok(source)
}

/// Asks where the groups stand that the range names.
pub(super) fn group_range(
    flags: &RangeFlags,
    source: &Source,
    topics: &[Topic],
    report: &Report,
) -> Result<GroupRange> {
    let groups = GroupRange::ask(flags, source, topics)?;
    groups.notes(range::is_selected(&flags.partitions)).iter().for_each(|note| report.note(note));
    Ok(groups)
}
