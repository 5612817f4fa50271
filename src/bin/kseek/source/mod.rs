//! From the flags to a cluster or a log directory, and to its topics.

pub(crate) mod config;
pub(crate) mod profile;
mod topics;

use std::ops::Deref;

pub(crate) use kseek::blocking::Topic;
use kseek::blocking::{self, Client};
use kseek::logdir::LogDir;

use self::config::Config;
pub(crate) use self::topics::{TopicNames, names_several};
use crate::failure::{Failure, Result};

pub(crate) enum Source {
    Cluster(Client),
    Files(LogDir),
}

impl Source {
    pub(crate) fn open(config: &Config) -> Result<Self> {
        Ok(match &config.flags.log_dir[..] {
            [] => Self::Cluster(config.client()?.connect_blocking()?),
            paths => Self::Files(LogDir::open(paths)?),
        })
    }

    pub(crate) fn is_log_dir(&self) -> bool {
        matches!(self, Self::Files(_))
    }

    /// For a question about groups.
    pub(crate) fn client(&self) -> Result<&Client> {
        let Self::Cluster(client) = self else {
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
        match self {
            Self::Cluster(client) => client,
            Self::Files(dir) => dir,
        }
    }
}
