//! The config folder, in which each cluster's settings are a file `NAME.properties`.

use std::env;
use std::path::{Path, PathBuf};

use crate::cluster::{Client, Properties};
use crate::decode::Side;
use crate::search::encoding::Encoding;
use crate::search::error::{Error, ErrorKind, Result};

const EXTENSION: &str = "properties";

/// One cluster's settings: the file `NAME.properties` in the [config folder](Self::folder).
#[derive(Clone, Debug)]
pub struct ClusterProfile {
    path: PathBuf,
    properties: Properties,
    encodings: Encodings,
}

/// The values of the properties `kseek.key.format` and `kseek.value.format`.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Encodings {
    pub(crate) key: Option<Encoding>,
    pub(crate) value: Option<Encoding>,
}

impl ClusterProfile {
    /// The config folder: `kseek` in `XDG_CONFIG_HOME`, or else in `~/.config`.
    pub fn folder() -> Option<PathBuf> {
        let base =
            path_variable("XDG_CONFIG_HOME").or_else(|| Some(env::home_dir()?.join(".config")))?;
        Some(base.join("kseek"))
    }

    /// The names of the profiles in the folder, sorted.
    pub fn names() -> Vec<String> {
        let entries = Self::folder().and_then(|folder| folder.read_dir().ok());
        let paths = entries.into_iter().flatten().flatten().map(|entry| entry.path());
        let mut names: Vec<String> = paths
            .filter(|path| path.extension() == Some(EXTENSION.as_ref()))
            .filter_map(|path| Some(path.file_stem()?.to_str()?.into()))
            .collect();
        names.sort();
        names
    }

    /// Reads the profile of this name.
    ///
    /// # Errors
    ///
    /// If there is none, or its file is malformed.
    pub fn load(name: &str) -> Result<Self> {
        let path = find(name)?;
        let properties = load(&path)?;
        Ok(Self { encodings: check(&properties)?, path, properties })
    }

    /// The path of the profile's file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The profile's client properties, which may hold secrets.
    pub fn properties(&self) -> &Properties {
        &self.properties
    }

    /// The encoding that the profile sets for keys or for values.
    pub fn encoding(&self, side: Side) -> Option<Encoding> {
        if side == Side::Key { self.encodings.key } else { self.encodings.value }
    }
}

/// Checks the properties' names and the values of `kseek.*`, so that mistakes show even if no
/// client is made. Returns the encodings that they set.
pub(super) fn check(properties: &Properties) -> Result<Encodings> {
    // Security settings, and `kseek.*` values with a `${...}` placeholder, are not checked here.
    // They are errors only once they are used.
    let mut checked = properties.clone();
    checked.set("security.protocol", "").set("security.providers", "");
    for key in properties.keys().filter(|key| key.starts_with("kseek.")) {
        if properties.get(key).is_some_and(|value| value.contains("${")) {
            checked.set(key, "");
        }
    }
    // The builder checks the properties. It connects to nothing.
    _ = Client::builder(["unused"]).properties(&checked)?;

    let encoding = |key: &'static str| {
        let Some(name) = properties.get(key).filter(|name| !name.is_empty()) else {
            return Ok(None);
        };
        Encoding::from_name(name).map(Some).ok_or_else(|| {
            Error::new(format!("{key}: expected a format, such as json or avro"))
                .with_kind(ErrorKind::UnknownEncoding(key))
        })
    };
    Ok(Encodings { key: encoding("kseek.key.format")?, value: encoding("kseek.value.format")? })
}

/// Reads and checks a config file, in the folder or anywhere else.
pub(super) fn load(path: &Path) -> Result<Properties> {
    let properties = Properties::load(path)?;
    check(&properties).map_err(|error| error.within(path.display()))?;
    Ok(properties)
}

/// Returns the path of the profile with this name, or an error if there is no such profile.
pub(super) fn find(name: &str) -> Result<PathBuf> {
    let names = ClusterProfile::names();
    let path = expected_path(name);
    let hint = match path {
        Some(path) if names.iter().any(|known| known == name) => return Ok(path),
        Some(path) => format!("put its client properties in {}", path.display()),
        None => "set XDG_CONFIG_HOME, since this user has no home folder".into(),
    };
    Err(Error::new(format!("there is no profile for a cluster '{name}'"))
        .with_kind(ErrorKind::UnknownProfile(name.into()))
        .with_candidates(names)
        .with_hint(hint))
}

pub(super) fn expected_path(name: &str) -> Option<PathBuf> {
    Some(ClusterProfile::folder()?.join(name).with_added_extension(EXTENSION))
}

/// The path in an environment variable, or `None` if it is unset or empty.
pub(crate) fn path_variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}
