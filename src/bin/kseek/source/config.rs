//! Client settings. Flags beat `-X`, which beats the environment, which beats the file.

use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use kseek::{Client, ClientBuilder, Isolation, Properties};

use crate::failure::{Failure, Result};
use crate::flags::{IsolationLevel, SourceFlags};
use crate::text::words;

const BROKERS: &str = "bootstrap.servers";
const DEFAULT_BROKER: &str = "localhost:9092";

/// Every layer below the flags, merged.
pub(crate) struct Config {
    pub(crate) properties: Properties,
    /// A note, if the environment takes a file's settings to other brokers than it names.
    pub(crate) diversion: Option<String>,
}

impl Config {
    pub(crate) fn load(flags: &SourceFlags) -> Result<Self> {
        let file = flags.config.clone().or_else(|| path_variable("KSEEK_CONFIG"));
        let file = file.map(locate).transpose()?;
        let mut properties = file.as_ref().map(Properties::load).transpose()?.unwrap_or_default();
        let mut diversion = None;
        if let Some(brokers) = env::var_os("KSEEK_BROKERS").filter(|brokers| !brokers.is_empty()) {
            let brokers = brokers.to_string_lossy();
            let own = properties.get(BROKERS).map(addresses).unwrap_or_default();
            let is_other = !own.is_empty() && !addresses(&brokers).is_subset(&own);
            diversion = file.filter(|_| is_other).map(|file| {
                format!(
                    "KSEEK_BROKERS ({brokers}) wins over the brokers in {}, and gets that file's \
                     other settings; unset it, or choose with -b",
                    file.display()
                )
            });
            properties.set(BROKERS, brokers);
        }
        let mut names_source = !(flags.brokers.is_empty() && flags.log_dir.is_empty());
        for setting in &flags.properties {
            let (key, value) = split(setting)?;
            names_source |= Properties::new().set(key, value).get(BROKERS).is_some();
            properties.set(key, value);
        }
        Ok(Self { properties, diversion: diversion.filter(|_| !names_source) })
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

pub(super) fn client(flags: &SourceFlags, properties: &Properties) -> Result<ClientBuilder> {
    let needs_default = flags.brokers.is_empty() && properties.get(BROKERS).is_none();
    let brokers =
        flags.brokers.iter().map(String::as_str).chain(needs_default.then_some(DEFAULT_BROKER));
    let mut builder = Client::builder(brokers).properties(properties)?;
    for (from, to) in &flags.map_broker {
        builder = builder.map_broker(from, to);
    }
    if flags.via_bootstrap {
        builder = builder.via_bootstrap();
    }
    if let Some(proxy) = &flags.socks5 {
        builder = builder.socks5(proxy);
    }
    if let Some(timeout) = flags.timeout {
        builder = builder.timeout(timeout);
    }
    if let Some(bytes) = flags.max_reply_size {
        builder = builder.max_reply_size(bytes);
    }
    Ok(builder)
}

/// A bare name means a file in the config folder, if there is one there.
fn locate(name: PathBuf) -> Result<PathBuf> {
    let is_bare = name.parent() == Some(Path::new(""));
    let Some(folder) = folder().filter(|_| is_bare) else { return Ok(name) };
    let named = folder.join(&name).with_added_extension("properties");
    if named.exists() {
        return Ok(named);
    }
    if name.exists() {
        return Ok(name);
    }
    let failure =
        Failure::new(format!("there is no config file {} or {}", name.display(), named.display()));
    Err(match names_in(&folder) {
        names if names.is_empty() => failure,
        names => failure.hint(format!("the named configs are {}", words::list(names))),
    })
}

fn folder() -> Option<PathBuf> {
    let base =
        path_variable("XDG_CONFIG_HOME").or_else(|| Some(env::home_dir()?.join(".config")))?;
    Some(base.join("kseek"))
}

fn names_in(folder: &Path) -> Vec<String> {
    let files = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name());
    let mut names: Vec<_> =
        files.filter_map(|file| Some(file.to_str()?.strip_suffix(".properties")?.into())).collect();
    names.sort();
    names
}

pub(crate) fn path_variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}
