//! From the flags to a cluster or a log directory, and to its topics.

mod brokers;
mod cluster_id;
pub(crate) mod config;
pub(crate) mod profile;
mod routes;
mod topics;

use std::ops::Deref;

pub(crate) use kseek::blocking::Topic;
use kseek::blocking::{self, Client};
use kseek::logdir::LogDir;

use self::cluster_id::ClusterId;
use self::config::Config;
pub(crate) use self::topics::{TopicNames, names_several};
use crate::failure::{Failure, Result};

pub(crate) struct Source {
    kind: Kind,
    cluster_id: ClusterId,
}

enum Kind {
    Cluster(Client),
    Files(LogDir),
}

impl Source {
    pub(crate) fn open(config: &Config) -> Result<Self> {
        let kind = match &config.flags.log_dir[..] {
            [] => Kind::Cluster(config.client()?.connect_blocking()?),
            paths => Kind::Files(LogDir::open(paths)?),
        };
        Ok(Self { kind, cluster_id: config.cluster_id.clone() })
    }

    pub(crate) fn is_log_dir(&self) -> bool {
        matches!(self.kind, Kind::Files(_))
    }

    /// For a question about groups.
    pub(crate) fn client(&self) -> Result<&Client> {
        let Kind::Cluster(client) = &self.kind else {
            return Err(Failure::new("only a cluster can say where a group stands").hint(
                "its commits may be in these files: kseek table __consumer_offsets --value-format \
                 internal --key-where /group=NAME",
            ));
        };
        Ok(client)
    }
}

impl Deref for Source {
    type Target = blocking::Source;

    fn deref(&self) -> &blocking::Source {
        match &self.kind {
            Kind::Cluster(client) => client,
            Kind::Files(dir) => dir,
        }
    }
}
