//! Merges the settings from the caller, a config file and the environment.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::builder::SettingsBuilder;
use crate::cluster::{Client, ClientBuilder, Properties};
use crate::logdir::saved_copy;
use crate::query::Isolation;
use crate::system::RateLimit;

use super::brokers::{BrokerChoice, ConfigFile, NamedBy, REGISTRY, value};
use super::cluster_id::ClusterId;
use super::profile::{self, ClusterProfile, Encodings, path_variable};
use super::routes;
use crate::search::error::{Error, ErrorKind, Result};

/// Where to read and as whom, from a [`SettingsBuilder`], a profile or config file, `KSEEK_CONFIG`
/// and `KSEEK_BROKERS`. A login goes only to the hosts that were named together with it.
///
/// Make one for each cluster. `Debug` shows nothing.
pub struct Settings {
    given: SettingsBuilder,
    /// The file's properties, with the caller's on top.
    pub(crate) properties: Properties,
    pub(crate) encodings: Encodings,
    pub(crate) cluster_id: ClusterId,
    pub(crate) rate_limit: Option<RateLimit>,
    /// The files of schemas of the saved copies among the log directories.
    pub(crate) saved_schemas: Vec<PathBuf>,
    warnings: Vec<Error>,
    brokers: BrokerChoice,
}

impl SettingsBuilder {
    /// Reads the file and the environment. Nothing is sent.
    ///
    /// # Errors
    ///
    /// If the file is missing or malformed, or a setting would take its login to another host.
    pub fn load(self) -> Result<Settings> {
        Settings::load(&self)
    }
}

impl Settings {
    /// Starts with no setting, which leaves them all to the environment.
    pub fn builder() -> SettingsBuilder {
        SettingsBuilder::default()
    }

    fn load(given: &SettingsBuilder) -> Result<Self> {
        let file = file(given)?;
        let mut properties = file.as_ref().map(|it| it.properties.clone()).unwrap_or_default();
        let mut from_caller = Properties::new();
        for (key, value) in &given.properties {
            from_caller.set(key, value);
            properties.set(key, value);
        }
        // The proxy is set as a property, so that the registry client uses it too.
        if let Some(proxy) = &given.socks5 {
            properties.set("kseek.socks5", proxy);
        }
        let encodings = profile::check(&properties)?;
        if let Some(file) = file.as_ref().filter(|file| file.named_by == NamedBy::Environment) {
            routes::check(file, given, &properties)?;
        }
        let brokers = BrokerChoice::choose(given, file, &from_caller, &properties);
        let mut warnings = Vec::new();
        if given.log_dirs.is_empty() {
            warnings.extend(brokers.warning(&properties));
            // `drop_registry` changes `properties` even if no warning follows. There is none if the
            // brokers are refused, since connecting then fails with its own error.
            if let Some(file) = brokers.file_of_other_cluster()
                && let Some(message) = drop_registry(file, &from_caller, &mut properties)
                && brokers.allowed(&properties).is_ok()
            {
                warnings.push(Error::new(message));
            }
        }
        let rate_limit = match &given.rate_limit {
            Some(limit) => Some(limit.clone()),
            None => ClientBuilder::rate_limit_in(&properties)?,
        };
        Ok(Self {
            given: given.clone(),
            rate_limit,
            cluster_id: ClusterId::default(),
            saved_schemas: saved_copy::schema_files(&given.log_dirs),
            encodings,
            warnings,
            properties,
            brokers,
        })
    }

    /// Warnings about a config file and an environment that name different brokers. Show them
    /// before connecting.
    pub fn warnings(&self) -> &[Error] {
        &self.warnings
    }

    /// Whether connecting may run a command from the settings, to get a token or AWS credentials.
    /// Such a command may prompt the user.
    pub fn runs_login_command(&self) -> bool {
        let commands = ["sasl.oauthbearer.token.command", "sasl.aws.credentials.command"];
        self.log_dirs().is_empty()
            && commands.iter().any(|key| value(&self.properties, key).is_some())
    }

    /// Makes two settings keep to one limit together, which is the lower of their
    /// [rates](SettingsBuilder::max_rate). Call it before opening the two sides of a comparison.
    pub fn share_max_rate(&mut self, other: &mut Self) {
        let limits = self.rate_limit.iter().chain(&other.rate_limit);
        self.rate_limit = limits.min_by_key(|limit| limit.bytes_per_second()).cloned();
        other.rate_limit.clone_from(&self.rate_limit);
    }

    pub(crate) fn log_dirs(&self) -> &[PathBuf] {
        &self.given.log_dirs
    }

    pub(crate) fn timeout(&self) -> Option<Duration> {
        self.given.timeout
    }

    /// A builder with these settings, for a caller that wants an async [`Client`].
    ///
    /// # Errors
    ///
    /// If a property cannot be used, or a login would go to brokers that were not named with it.
    pub fn client(&self) -> Result<ClientBuilder> {
        let Self { given, properties, brokers, .. } = self;
        let mut builder = Client::builder(brokers.allowed(properties)?).properties(properties)?;
        for (from, to) in &given.broker_mappings {
            builder = builder.map_broker(from, to);
        }
        if given.via_bootstrap {
            builder = builder.via_bootstrap();
        }
        if given.trust_time_lookup {
            builder = builder.trust_time_lookup();
        }
        if let Some(timeout) = given.timeout {
            builder = builder.timeout(timeout);
        }
        if let Some(bytes) = given.max_reply_size {
            builder = builder.max_reply_size(bytes);
        }
        if let Some(limit) = &self.rate_limit {
            builder = builder.max_rate(limit.clone());
        }
        Ok(builder)
    }

    /// The level that the property `isolation.level` gives, or else read committed.
    ///
    /// # Errors
    ///
    /// If the property names no level.
    pub fn isolation(&self) -> Result<Isolation> {
        let name = self.properties.get("isolation.level").unwrap_or_default();
        match name.to_ascii_lowercase().as_str() {
            "" | "read_committed" => Ok(Isolation::ReadCommitted),
            "read_uncommitted" => Ok(Isolation::ReadUncommitted),
            _ => Err(Error::new("isolation.level must be read_committed or read_uncommitted")),
        }
    }
}

impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Settings").finish_non_exhaustive()
    }
}

/// Removes the file's Schema Registry from `merged`, for a file that belongs to another cluster.
/// Each registry numbers its schemas itself, so the file's registry would decode this cluster's
/// records wrongly. Returns a warning if there was a registry to remove.
fn drop_registry(
    file: &ConfigFile,
    from_caller: &Properties,
    merged: &mut Properties,
) -> Option<String> {
    let had_registry = value(merged, REGISTRY).is_some() && from_caller.get(REGISTRY).is_none();
    for key in [REGISTRY, "subject.name.strategy.kafka.cluster.id"] {
        if from_caller.get(key).is_none() {
            merged.set(key, "");
        }
    }
    let path = file.path.display();
    had_registry.then(|| {
        format!("KSEEK_CONFIG ({path}) names other brokers, so its {REGISTRY} is not used")
    })
}

/// Reads the profile, or else the caller's config file, or else the file in `KSEEK_CONFIG`.
fn file(given: &SettingsBuilder) -> Result<Option<ConfigFile>> {
    let (path, named_by) = match (&given.profile, &given.config, path_variable("KSEEK_CONFIG")) {
        (Some(name), ..) => (profile::find(name)?, NamedBy::Profile),
        (None, Some(name), _) => (locate(name.clone())?, NamedBy::Caller),
        (None, None, Some(name)) => (locate(name)?, NamedBy::Environment),
        (None, None, None) => return Ok(None),
    };
    let mut properties = profile::load(&path)?;
    if named_by == NamedBy::Environment {
        properties.confine_registry_login();
    }
    Ok(Some(ConfigFile { path, properties, named_by }))
}

/// Resolves a config's name. A name with no folder in it means the profile of that name, if there
/// is one.
fn locate(name: PathBuf) -> Result<PathBuf> {
    let bare = name.to_str().filter(|_| name.parent() == Some(Path::new("")));
    let Some(named) = bare.and_then(profile::expected_path) else { return Ok(name) };
    if let Some(found) = [&named, &name].into_iter().find(|path| path.exists()) {
        return Ok(found.clone());
    }
    let message = format!("there is no config file {} or {}", name.display(), named.display());
    Err(Error::new(message)
        .with_kind(ErrorKind::UnknownConfig)
        .with_candidates(ClusterProfile::names()))
}
