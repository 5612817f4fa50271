//! Client settings. Flags beat `-X`, which beats the environment, which beats a file. A profile
//! takes the place of those last two.

use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use kseek::{Client, ClientBuilder, Isolation, Properties};

use super::profile::{self, Profile, path_variable};
use crate::failure::{Failure, Result};
use crate::flags::{IsolationLevel, SourceFlags};
use crate::text::words;

const BROKERS: &str = "bootstrap.servers";
const DEFAULT_BROKER: &str = "localhost:9092";

pub(crate) struct Config {
    pub(crate) flags: SourceFlags,
    pub(crate) profile: Option<Profile>,
    /// Every layer below the flags, merged.
    pub(crate) properties: Properties,
    /// A note, if the environment takes a file's settings to other brokers than it names.
    pub(crate) diversion: Option<String>,
}

impl Config {
    pub(crate) fn load(flags: &SourceFlags) -> Result<Self> {
        let profile = flags.cluster.as_deref().map(Profile::load).transpose()?;
        let (mut properties, diversion) = match &profile {
            Some(profile) => (profile.properties.clone(), None),
            None => file_and_environment(flags)?,
        };
        let mut names_source = !(flags.brokers.is_empty() && flags.log_dir.is_empty());
        for setting in &flags.properties {
            let (key, value) = split(setting)?;
            names_source |= Properties::new().set(key, value).get(BROKERS).is_some();
            properties.set(key, value);
        }
        let diversion = diversion.filter(|_| !names_source);
        Ok(Self { flags: flags.clone(), profile, properties, diversion })
    }

    pub(super) fn client(&self) -> Result<ClientBuilder> {
        let Self { flags, profile, properties, .. } = self;
        let needs_default = flags.brokers.is_empty() && properties.get(BROKERS).is_none();
        if let Some(profile) = profile.as_ref().filter(|_| needs_default) {
            return Err(Failure::new(format!("it has no {BROKERS}")).within(profile.path.display()));
        }
        let brokers =
            flags.brokers.iter().map(String::as_str).chain(needs_default.then_some(DEFAULT_BROKER));
        let mut builder = Client::builder(brokers).properties(properties)?;
        for (from, to) in
            flags.map_broker.iter().chain(profile.iter().flat_map(|it| &it.map_broker))
        {
            builder = builder.map_broker(from, to);
        }
        if flags.via_bootstrap || profile.as_ref().is_some_and(|it| it.via_bootstrap) {
            builder = builder.via_bootstrap();
        }
        if flags.trust_time_lookup || profile.as_ref().is_some_and(|it| it.trust_time_lookup) {
            builder = builder.trust_time_lookup();
        }
        let proxy = flags.socks5.as_ref().or_else(|| profile.as_ref()?.socks5.as_ref());
        builder = proxy.into_iter().fold(builder, ClientBuilder::socks5);
        builder = flags.timeout.into_iter().fold(builder, ClientBuilder::timeout);
        Ok(flags.max_reply_size.into_iter().fold(builder, ClientBuilder::max_reply_size))
    }

    pub(crate) fn isolation(&self, flag: Option<IsolationLevel>) -> Result<Isolation> {
        let level = match (flag, self.properties.get("isolation.level")) {
            (Some(level), _) => level,
            (None, None | Some("")) => IsolationLevel::ReadCommitted,
            (None, Some(name)) => IsolationLevel::from_str(name, true).map_err(|_| {
                Failure::new("isolation.level must be read_committed or read_uncommitted")
            })?,
        };
        Ok(match level {
            IsolationLevel::ReadCommitted => Isolation::ReadCommitted,
            IsolationLevel::ReadUncommitted => Isolation::ReadUncommitted,
        })
    }
}

fn split(setting: &str) -> Result<(&str, &str)> {
    setting.split_once('=').filter(|(key, _)| !key.trim().is_empty()).ok_or_else(|| {
        Failure::new("-X takes KEY=VALUE").hint("write, for example, -X security.protocol=SASL_SSL")
    })
}

fn addresses(list: &str) -> BTreeSet<&str> {
    list.split(',').map(str::trim).filter(|address| !address.is_empty()).collect()
}

fn file_and_environment(flags: &SourceFlags) -> Result<(Properties, Option<String>)> {
    let file = flags.config.clone().or_else(|| path_variable("KSEEK_CONFIG"));
    let file = file.map(locate).transpose()?;
    let mut properties = file.as_ref().map(Properties::load).transpose()?.unwrap_or_default();
    let Some(brokers) = env::var_os("KSEEK_BROKERS").filter(|brokers| !brokers.is_empty()) else {
        return Ok((properties, None));
    };
    let brokers = brokers.to_string_lossy();
    let own = properties.get(BROKERS).map(addresses).unwrap_or_default();
    let is_other = !own.is_empty() && !addresses(&brokers).is_subset(&own);
    let diversion = file.filter(|_| is_other).map(|file| {
        format!(
            "KSEEK_BROKERS ({brokers}) wins over the brokers in {}, and gets that file's other \
             settings; unset it, or choose with -b",
            file.display()
        )
    });
    properties.set(BROKERS, brokers);
    Ok((properties, diversion))
}

/// A bare name means a file in the config folder, if there is one there.
fn locate(name: PathBuf) -> Result<PathBuf> {
    let bare = name.to_str().filter(|_| name.parent() == Some(Path::new("")));
    let Some(named) = bare.and_then(profile::expected_path) else { return Ok(name) };
    if let Some(found) = [&named, &name].into_iter().find(|path| path.exists()) {
        return Ok(found.clone());
    }
    let failure =
        Failure::new(format!("there is no config file {} or {}", name.display(), named.display()));
    Err(match profile::names() {
        names if names.is_empty() => failure,
        names => failure.hint(format!("the named configs are {}", words::list(names))),
    })
}
