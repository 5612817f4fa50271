//! The flags of `groups`, `transactions`, `diff` and `clusters`.

use std::time::Duration;

use clap::Args;

use super::shared::{
    IsolationLevel, PartitionFlags, ReportFlags, SearchFlags, SourceFlags, TOPIC, TuningFlags,
};
use super::values::split_cluster;
use crate::failure::{Failure, Result};

#[derive(Args)]
pub(crate) struct Groups {
    /// Show each partition of this group, in place of every group's total
    pub(crate) group: Option<String>,
    /// Only these topics: a name, a list or a glob
    #[arg(long)]
    pub(crate) topic: Option<String>,
    /// Also count the unread records exactly, by reading them
    #[arg(long)]
    pub(crate) exact: bool,
    /// Which records count as unread [property: isolation.level] [default: read_committed]
    #[arg(long, value_name = "LEVEL", hide_short_help = true)]
    pub(crate) isolation_level: Option<IsolationLevel>,
    /// Fail also if a field is left out, or an open transaction hides unread records
    #[arg(long, hide_short_help = true)]
    pub(crate) strict: bool,
    /// Give a note, and do not fail, if a number may be wrong or rows may be missing
    #[arg(long, conflicts_with = "strict", hide_short_help = true)]
    pub(crate) lenient: bool,
    #[command(flatten)]
    pub(crate) source: SourceFlags,
    #[command(flatten)]
    pub(crate) report: ReportFlags,
    #[command(flatten)]
    pub(crate) tuning: TuningFlags,
}

#[derive(Args)]
pub(crate) struct Transactions {
    #[arg(help = TOPIC)]
    pub(crate) topic: String,
    #[command(flatten)]
    pub(crate) partitions: PartitionFlags,
    #[command(flatten)]
    pub(crate) source: SourceFlags,
    #[command(flatten)]
    pub(crate) report: ReportFlags,
}

#[derive(Args)]
#[command(mut_arg("per_partition", |flag| flag.hide(true).conflicts_with("a")))]
pub(crate) struct Diff {
    /// A topic, or CLUSTER:TOPIC
    pub(crate) a: String,
    /// The topic to compare it with. A CLUSTER:TOPIC ignores -b, -X and the other source flags
    pub(crate) b: String,
    /// Compare each key's latest record, as `table` gives them
    #[arg(long)]
    pub(crate) latest: bool,
    /// Leave this header out of the comparison, such as one that a mirror adds; repeatable
    #[arg(long, value_name = "NAME")]
    pub(crate) ignore_header: Vec<String>,
    /// Stop after this many differences
    #[arg(short = 'n', long, value_name = "N", value_parser = super::values::positive)]
    pub(crate) limit: Option<u64>,
    /// If the topics differ, how long to wait for a side that is not catching up [default: 10s]
    #[arg(long, value_name = "DURATION", value_parser = super::time::longest_wait)]
    pub(crate) max_lag: Option<Duration>,
    #[command(flatten)]
    pub(crate) search: SearchFlags,
}

impl Diff {
    /// The source flags and the topic of A and of B. A topic that names its cluster gets none of
    /// the other source flags, so that one cluster's secrets are not sent to the other.
    pub(crate) fn sides(&self) -> Result<[(SourceFlags, &str); 2]> {
        let given = &self.search.source;
        let sides = [&self.a, &self.b].map(|it| split_cluster(it));
        // The comparison is true if some flag says where to read or as whom.
        if sides.iter().all(|(cluster, _)| cluster.is_some()) && *given != given.only_limits() {
            return Err(Failure::new("both topics name their cluster, so no other source is used")
                .hint("leave out -b, -c, -X and the like, or put their settings in the profiles"));
        }
        Ok(sides.map(|(cluster, topic)| match cluster {
            Some(name) => {
                (SourceFlags { cluster: Some(name.into()), ..given.only_limits() }, topic)
            }
            None => (given.clone(), topic),
        }))
    }
}

#[derive(Args)]
pub(crate) struct Clusters {
    #[command(flatten)]
    pub(crate) report: ReportFlags,
}
