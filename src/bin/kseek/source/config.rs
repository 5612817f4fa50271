//! Client settings. Flags beat `-X`, which beats a file that is typed, which beats the environment.

use std::path::{Path, PathBuf};

use clap::ValueEnum;
use kseek::{Client, ClientBuilder, Isolation, Properties};

use super::brokers::{Brokers, File, NamedBy, REGISTRY, value};
use super::cluster_id::ClusterId;
use super::profile::{self, Profile, path_variable};
use super::routes;
use crate::failure::{Failure, Result};
use crate::flags::{IsolationLevel, SourceFlags};
use crate::text::words;

pub(crate) struct Config {
    pub(crate) flags: SourceFlags,
    /// Made of `properties`, so there is one whatever they came from.
    pub(crate) profile: Profile,
    /// The file's, with `-X` and `--socks5` on top.
    pub(crate) properties: Properties,
    /// Notes on what follows if the brokers are not those that the file names.
    pub(crate) diversion: Vec<String>,
    pub(super) cluster_id: ClusterId,
    brokers: Brokers,
}

impl Config {
    pub(crate) fn load(flags: &SourceFlags) -> Result<Self> {
        let file = file(flags)?;
        let mut properties = file.as_ref().map(|it| it.properties.clone()).unwrap_or_default();
        let mut typed = Properties::new();
        for setting in &flags.properties {
            let (key, value) = split(setting)?;
            typed.set(key, value);
            properties.set(key, value);
        }
        // The registry finds the tunnel there too.
        if let Some(proxy) = &flags.socks5 {
            properties.set("kseek.socks5", proxy);
        }
        let profile = Profile::new(&properties)?;
        if let Some(file) = file.as_ref().filter(|file| file.named_by == NamedBy::Environment) {
            routes::check(file, flags, &properties)?;
        }
        let brokers = Brokers::choose(flags, file, &typed, &properties);
        let mut diversion = Vec::new();
        if flags.log_dir.is_empty() {
            diversion.extend(brokers.note(&properties));
            if let Some(file) = brokers.file_of_other_cluster() {
                let note = drop_registry(file, &typed, &mut properties);
                diversion.extend(note.filter(|_| brokers.allowed(&properties).is_ok()));
            }
        }
        Ok(Self {
            flags: flags.clone(),
            cluster_id: profile.cluster_id.clone(),
            profile,
            diversion,
            properties,
            brokers,
        })
    }

    pub(super) fn client(&self) -> Result<ClientBuilder> {
        let Self { flags, properties, brokers, .. } = self;
        let mut builder = Client::builder(brokers.allowed(properties)?).properties(properties)?;
        for (from, to) in &flags.map_broker {
            builder = builder.map_broker(from, to);
        }
        if flags.via_bootstrap {
            builder = builder.via_bootstrap();
        }
        if flags.trust_time_lookup {
            builder = builder.trust_time_lookup();
        }
        if let Some(timeout) = flags.timeout {
            builder = builder.timeout(timeout);
        }
        if let Some(bytes) = flags.max_reply_size {
            builder = builder.max_reply_size(bytes);
        }
        Ok(builder)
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

/// Schema ids count per registry, so another cluster's would decode these records wrongly. Gives a
/// note if the file had one.
fn drop_registry(file: &File, typed: &Properties, merged: &mut Properties) -> Option<String> {
    let had_registry = value(merged, REGISTRY).is_some() && typed.get(REGISTRY).is_none();
    for key in [REGISTRY, "subject.name.strategy.kafka.cluster.id"] {
        if typed.get(key).is_none() {
            merged.set(key, "");
        }
    }
    let path = file.path.display();
    had_registry.then(|| {
        format!("KSEEK_CONFIG ({path}) names other brokers, so its {REGISTRY} is not used")
    })
}

fn split(setting: &str) -> Result<(&str, &str)> {
    setting.split_once('=').filter(|(key, _)| !key.trim().is_empty()).ok_or_else(|| {
        Failure::new("-X takes KEY=VALUE").hint("write, for example, -X security.protocol=SASL_SSL")
    })
}

fn file(flags: &SourceFlags) -> Result<Option<File>> {
    let (path, named_by) = match (&flags.cluster, &flags.config, path_variable("KSEEK_CONFIG")) {
        (Some(name), ..) => (profile::find(name)?, NamedBy::Cluster),
        (None, Some(name), _) => (locate(name.clone())?, NamedBy::ConfigFlag),
        (None, None, Some(name)) => (locate(name)?, NamedBy::Environment),
        (None, None, None) => return Ok(None),
    };
    let mut properties = profile::load(&path)?;
    if named_by == NamedBy::Environment {
        properties.confine_registry_login();
    }
    Ok(Some(File { path, properties, named_by }))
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
