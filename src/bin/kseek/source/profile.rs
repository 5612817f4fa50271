//! The config folder, in which each cluster's settings are a file `NAME.properties`.

use std::env;
use std::path::PathBuf;

use clap::ValueEnum;
use kseek::Properties;

use crate::failure::{Failure, Result};
use crate::flags::{Format, values};
use crate::text::words;

const EXTENSION: &str = "properties";

/// What a profile can say beyond a Kafka client's properties.
const OWN_KEYS: [&str; 6] =
    [KEY_FORMAT, VALUE_FORMAT, MAP_BROKER, VIA_BOOTSTRAP, SOCKS5, TRUST_TIME_LOOKUP];
const KEY_FORMAT: &str = "kseek.key.format";
const VALUE_FORMAT: &str = "kseek.value.format";
const MAP_BROKER: &str = "kseek.map.broker";
const VIA_BOOTSTRAP: &str = "kseek.via.bootstrap";
const SOCKS5: &str = "kseek.socks5";
const TRUST_TIME_LOOKUP: &str = "kseek.trust.time.lookup";

#[derive(Clone)]
pub(crate) struct Profile {
    pub(crate) path: PathBuf,
    pub(crate) properties: Properties,
    pub(crate) key_format: Option<Format>,
    pub(crate) value_format: Option<Format>,
    pub(crate) map_broker: Vec<(String, String)>,
    pub(crate) via_bootstrap: bool,
    pub(crate) socks5: Option<String>,
    pub(crate) trust_time_lookup: bool,
}

impl Profile {
    pub(crate) fn load(name: &str) -> Result<Self> {
        let path = path(name).ok_or_else(|| unknown(name))?;
        let properties = Properties::load(&path)?;
        let fault = |key, why: &str| Failure::new(format!("{key}: {why}")).within(path.display());
        if let Some(key) =
            properties.keys().find(|it| it.starts_with("kseek.") && !OWN_KEYS.contains(it))
        {
            return Err(fault(key, "there is no such setting")
                .hint(format!("there are {}", OWN_KEYS.join(", "))));
        }
        let get = |key| properties.get(key).map(str::trim).filter(|value| !value.is_empty());
        let format = |key| {
            let format = get(key).map(|name| Format::from_str(name, true));
            format
                .transpose()
                .map_err(|_| fault(key, "expected a format that --value-format takes"))
        };
        let mappings = get(MAP_BROKER).into_iter().flat_map(|list| list.split(','));
        let map_broker: Result<_, _> = mappings.map(|it| values::mapping(it.trim())).collect();
        let switch = |key| {
            let is_on = get(key).map_or(Ok(false), |it| it.to_lowercase().parse());
            is_on.map_err(|_| fault(key, "expected true or false"))
        };
        Ok(Self {
            key_format: format(KEY_FORMAT)?,
            value_format: format(VALUE_FORMAT)?,
            map_broker: map_broker.map_err(|why| fault(MAP_BROKER, why))?,
            via_bootstrap: switch(VIA_BOOTSTRAP)?,
            socks5: get(SOCKS5).map(String::from),
            trust_time_lookup: switch(TRUST_TIME_LOOKUP)?,
            properties,
            path,
        })
    }
}

/// The file of this name in the folder, if there is one.
pub(crate) fn path(name: &str) -> Option<PathBuf> {
    names().iter().any(|it| it == name).then(|| expected_path(name))?
}

pub(super) fn expected_path(name: &str) -> Option<PathBuf> {
    Some(folder()?.join(name).with_added_extension(EXTENSION))
}

pub(crate) fn folder() -> Option<PathBuf> {
    let base =
        path_variable("XDG_CONFIG_HOME").or_else(|| Some(env::home_dir()?.join(".config")))?;
    Some(base.join("kseek"))
}

pub(crate) fn names() -> Vec<String> {
    let entries =
        folder().and_then(|folder| folder.read_dir().ok()).into_iter().flatten().flatten();
    let paths =
        entries.map(|entry| entry.path()).filter(|it| it.extension() == Some(EXTENSION.as_ref()));
    let mut names: Vec<_> =
        paths.filter_map(|path| Some(path.file_stem()?.to_str()?.into())).collect();
    names.sort();
    names
}

pub(crate) fn path_variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn unknown(name: &str) -> Failure {
    let hint = match (names(), expected_path(name)) {
        _ if name.parse::<u64>().is_ok() => {
            format!("-c names a cluster; for a limit, use -n {name}")
        }
        _ if name.contains('/') => "for a file elsewhere, use --config FILE".into(),
        (names, Some(path)) if names.is_empty() => {
            format!("put its client properties in {}", path.display())
        }
        (names, _) => format!("the clusters are {}", words::list(names)),
    };
    Failure::new(format!("there is no profile for a cluster '{name}'")).hint(hint)
}
