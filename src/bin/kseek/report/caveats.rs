//! What an answer leaves out, one line for each kind of reason.

use kseek::{PartitionSummary, Summary};

use super::{Report, words};

pub(crate) fn note_all(report: &Report, summary: &Summary) {
    // Calls `sentence` with a list of the partitions for which `detail` has something to say.
    let note = |detail: fn(&PartitionSummary) -> Option<String>,
                sentence: &dyn Fn(String) -> String| {
        let place = |part: &PartitionSummary| {
            Some(format!("{}-{} {}", part.topic(), part.partition(), detail(part)?))
        };
        let places = words::list(summary.partitions().iter().filter_map(place));
        if !places.is_empty() {
            report.note(&sentence(places));
        }
    };
    note(
        |part| (part.hidden_offsets() > 0).then(|| format!("from offset {}", part.range().end)),
        &|places| {
            let hidden =
                words::count(summary.hidden_offsets(), "newer offset is", "newer offsets are");
            format!(
                "{hidden} hidden by an open transaction ({places}); see --isolation-level \
                 read_uncommitted"
            )
        },
    );
    note(|part| part.until_cut().map(|offset| format!("at offset {offset}")), &|places| {
        format!(
            "--until cut the scan short after 1,000 later records in a row ({places}); \
             --lateness any reads on"
        )
    });
    note(|part| part.is_clamped().then(|| format!("to {:?}", part.range())), &|places| {
        format!("offsets outside the log were clamped ({places})")
    });
    note(
        |part| part.is_overtaken().then(|| format!("below offset {}", part.range().start)),
        &|places| format!("retention removed records before the scan reached them ({places})"),
    );
    note(|part| part.unserved().map(|offsets| format!("at {offsets:?}")), &|places| {
        format!("the broker had nothing for the last offsets, as after compaction ({places})")
    });
}
