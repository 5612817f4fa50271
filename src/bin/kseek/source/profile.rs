//! What a cluster's settings say to the command, and the config folder, in which each cluster's are
//! a file `NAME.properties`.

use std::env;
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use kseek::{Client, Properties};

use super::cluster_id::ClusterId;
use crate::failure::{Failure, Result};
use crate::flags::Format;
use crate::text::words;

const EXTENSION: &str = "properties";

/// What decoding needs to know of a cluster, beyond its client's properties.
#[derive(Clone)]
pub(crate) struct Profile {
    pub(crate) key_format: Option<Format>,
    pub(crate) value_format: Option<Format>,
    pub(crate) cluster_id: ClusterId,
}

impl Profile {
    /// Checks the keys' spelling and all of `kseek.*`, so that a fault shows even where nothing
    /// connects.
    pub(crate) fn new(properties: &Properties) -> Result<Self> {
        // Security settings, and placeholders that were not filled in, are errors only once needed.
        let mut checked = properties.clone();
        checked.set("security.protocol", "").set("security.providers", "");
        for key in properties.keys().filter(|key| key.starts_with("kseek.")) {
            if properties.get(key).is_some_and(|value| value.contains("${")) {
                checked.set(key, "");
            }
        }
        _ = Client::builder(["unused"]).properties(&checked)?;

        let format = |key| {
            let name = properties.get(key).filter(|name| !name.is_empty());
            name.map(|name| Format::from_str(name, true))
                .transpose()
                .map_err(|_| format!("{key}: expected a format that --value-format takes"))
        };
        Ok(Self {
            key_format: format("kseek.key.format")?,
            value_format: format("kseek.value.format")?,
            cluster_id: ClusterId::default(),
        })
    }

    pub(crate) fn without_formats(&self) -> Self {
        Self { key_format: None, value_format: None, ..self.clone() }
    }
}

/// Reads and checks a config file, in the folder or anywhere else.
pub(crate) fn load(path: &Path) -> Result<Properties> {
    let properties = Properties::load(path)?;
    Profile::new(&properties).map_err(|failure| failure.within(path.display()))?;
    Ok(properties)
}

/// The file of the profile that `-c` names.
pub(crate) fn find(name: &str) -> Result<PathBuf> {
    path(name).ok_or_else(|| unknown(name))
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
