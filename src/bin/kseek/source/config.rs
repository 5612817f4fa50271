//! Client settings. Flags beat `-X`, which beats the environment, which beats the file.

use std::env;
use std::path::{Path, PathBuf};

use kseek::{Client, ClientBuilder, Properties};

use crate::failure::{Failure, Result};
use crate::flags::SourceFlags;
use crate::report::words;

const BROKERS: &str = "bootstrap.servers";
const DEFAULT_BROKER: &str = "localhost:9092";

/// Every layer below the flags, merged.
pub(crate) fn load(flags: &SourceFlags) -> Result<Properties> {
    let mut properties = match flags.config.clone().or_else(|| path_variable("KSEEK_CONFIG")) {
        Some(name) => Properties::load(locate(name)?)?,
        None => Properties::new(),
    };
    if let Some(brokers) = env::var_os("KSEEK_BROKERS").filter(|brokers| !brokers.is_empty()) {
        properties.set(BROKERS, brokers.to_string_lossy());
    }
    for setting in &flags.properties {
        let (key, value) =
            setting.split_once('=').filter(|(key, _)| !key.trim().is_empty()).ok_or_else(|| {
                Failure::new("-X takes KEY=VALUE")
                    .hint("write, for example, -X security.protocol=SASL_SSL")
            })?;
        properties.set(key, value);
    }
    Ok(properties)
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

fn path_variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}
