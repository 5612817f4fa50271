//! Client settings. Flags beat `-X`, which beats the environment, which beats the file.

use std::env;
use std::path::{Path, PathBuf};

use kseek::{Client, ClientBuilder};

use crate::failure::{Failure, Result};
use crate::flags::SourceFlags;
use crate::report::words;

pub(crate) type Properties = std::collections::BTreeMap<String, String>;

const BROKERS: &str = "bootstrap.servers";
const DEFAULT_BROKER: &str = "localhost:9092";

/// Every layer below the flags, merged.
pub(crate) fn load(flags: &SourceFlags) -> Result<Properties> {
    let mut properties = match flags.config.clone().or_else(|| path_variable("KSEEK_CONFIG")) {
        Some(name) => {
            return Err(
                format!("{}: config files are not supported yet", locate(name)?.display()).into()
            );
        }
        None => Properties::new(),
    };
    if let Some(brokers) = env::var_os("KSEEK_BROKERS").filter(|brokers| !brokers.is_empty()) {
        properties.insert(BROKERS.into(), brokers.to_string_lossy().into());
    }
    for setting in &flags.properties {
        let (key, value) =
            setting.split_once('=').filter(|(key, _)| !key.trim().is_empty()).ok_or_else(|| {
                Failure::new("-X takes KEY=VALUE")
                    .hint("write, for example, -X security.protocol=SASL_SSL")
            })?;
        properties.insert(key.trim().into(), value.into());
    }
    Ok(properties)
}

pub(super) fn client(flags: &SourceFlags, properties: &Properties) -> Result<ClientBuilder> {
    let mut brokers: Vec<&str> = flags.brokers.iter().map(|broker| broker.trim()).collect();
    if brokers.is_empty() {
        brokers.push(properties.get(BROKERS).map_or(DEFAULT_BROKER, String::as_str));
    }
    let tunnels = flags.via_bootstrap || flags.socks5.is_some() || !flags.map_broker.is_empty();
    if tunnels || properties.keys().any(|key| key != BROKERS) {
        return Err(Failure::new("client properties and tunnels are not supported yet"));
    }
    let mut builder = Client::builder(brokers);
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

fn path_variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}
