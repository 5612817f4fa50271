//! Which brokers to call, and whether they may have the login.
//!
//! A login goes only to the brokers that its file names, or to those that were typed with it.

use std::collections::BTreeSet;
use std::env;
use std::path::PathBuf;

use super::builder::SettingsBuilder;
use crate::cluster::Properties;

use crate::search::error::{Error, ErrorKind, Result};

const BROKERS: &str = "bootstrap.servers";
pub(super) const REGISTRY: &str = "schema.registry.url";
const DEFAULT_BROKER: &str = "localhost:9092";
const CLIENT_KEYS: [&str; 4] =
    ["ssl.keystore.location", "ssl.keystore.key", "ssl.key.location", "ssl.key.pem"];

/// A config file, as it was before the caller's properties.
pub(super) struct File {
    pub(super) path: PathBuf,
    pub(super) properties: Properties,
    pub(super) named_by: NamedBy,
}

#[derive(PartialEq)]
pub(super) enum NamedBy {
    ClusterProfile,
    Caller,
    Environment,
}

pub(super) struct Brokers {
    list: String,
    origin: Origin,
    file: Option<File>,
}

#[derive(PartialEq)]
enum Origin {
    Caller,
    /// the caller's properties
    Property,
    File,
    Environment,
    Default,
}

impl Brokers {
    /// `merged` is the file with the `typed` properties on top.
    pub(super) fn choose(
        given: &SettingsBuilder,
        file: Option<File>,
        typed: &Properties,
        merged: &Properties,
    ) -> Self {
        let named_by = file.as_ref().map(|file| &file.named_by);
        let variable = variable().filter(|_| named_by != Some(&NamedBy::ClusterProfile));
        let (list, origin) = match (value(merged, BROKERS), variable) {
            _ if !given.brokers.is_empty() => (given.brokers.join(","), Origin::Caller),
            (Some(list), _) if value(typed, BROKERS).is_some() => (list.into(), Origin::Property),
            (Some(list), _) if named_by != Some(&NamedBy::Environment) => {
                (list.into(), Origin::File)
            }
            (_, Some(list)) => (list, Origin::Environment),
            (Some(list), None) => (list.into(), Origin::File),
            (None, None) => (DEFAULT_BROKER.into(), Origin::Default),
        };
        Self { list, origin, file }
    }

    /// The brokers to give a client in place of the file's, unless that would send a login astray.
    pub(super) fn allowed(&self, merged: &Properties) -> Result<Option<&str>> {
        let list = &self.list;
        match (&self.origin, &self.file) {
            (Origin::File, _) => return Ok(None),
            (Origin::Default, Some(File { path, named_by: NamedBy::ClusterProfile, .. })) => {
                return Err(Error::new(format!("it has no {BROKERS}")).within(path.display()));
            }
            (Origin::Default, _) if logs_in(merged) => {
                return Err(Error::new(format!(
                    "no broker is named, and a login is not sent to the default, {DEFAULT_BROKER}"
                ))
                .with_kind(ErrorKind::LoginWithoutBrokers));
            }
            (_, Some(file)) if file.names(list) => {}
            (Origin::Environment, _) if logs_in(merged) => {
                return Err(Error::new(format!(
                    "the login is not sent to KSEEK_BROKERS ({list}), which its settings do not name"
                ))
                .with_kind(ErrorKind::LoginForEnvironmentBrokers));
            }
            (Origin::Caller | Origin::Property | Origin::Environment, Some(file))
                if file.named_by == NamedBy::Environment && file.is_bound_to_brokers(merged) =>
            {
                return Err(Error::new(format!(
                    "KSEEK_CONFIG ({}) has a login or a tunnel, and does not name these brokers",
                    file.path.display()
                ))
                .with_kind(ErrorKind::ConfigForOtherBrokers));
            }
            _ => {}
        }
        // A client that reads the property itself says what is wrong with a placeholder in it.
        Ok((self.origin != Origin::Property).then_some(list))
    }

    /// The file in `KSEEK_CONFIG`, if it names brokers and these are others.
    pub(super) fn file_of_other_cluster(&self) -> Option<&File> {
        self.file.as_ref().filter(|file| {
            file.named_by == NamedBy::Environment
                && value(&file.properties, BROKERS).is_some()
                && !file.names(&self.list)
        })
    }

    /// What to say if the environment and a file disagree on the brokers. A profile leaves no doubt.
    pub(super) fn warning(&self, merged: &Properties) -> Option<Error> {
        let file = self.file.as_ref().filter(|it| value(&it.properties, BROKERS).is_some())?;
        let variable = variable().filter(|list| !file.names(list))?;
        let path = file.path.display();
        match (&self.origin, &file.named_by) {
            (Origin::File, NamedBy::Caller) => {
                let message = format!("the brokers in {path} win over KSEEK_BROKERS ({variable})");
                Some(Error::new(message))
            }
            (Origin::Environment, _) if self.allowed(merged).is_ok() => {
                let message = format!(
                    "KSEEK_BROKERS ({variable}) wins over the brokers in {path}, and gets that \
                     file's other settings"
                );
                Some(Error::new(message).with_kind(ErrorKind::BrokersFromEnvironment))
            }
            _ => None,
        }
    }
}

impl File {
    pub(super) fn names(&self, list: &str) -> bool {
        let own = value(&self.properties, BROKERS);
        own.is_some_and(|own| addresses(list).is_subset(&addresses(own)))
    }

    /// Whether it has a part in the brokers' login.
    pub(super) fn has_login(&self, merged: &Properties) -> bool {
        let has = |key: &str| value(&self.properties, key).is_some();
        let has_credentials = logs_in(&self.properties)
            || self.properties.keys().any(|key| key.starts_with("sasl."))
            || CLIENT_KEYS.into_iter().any(has);
        has_credentials && logs_in(merged)
    }

    /// Whether it has a login, or a tunnel to brokers of its own. At a tunnel's far end, another
    /// address may mean another cluster.
    fn is_bound_to_brokers(&self, merged: &Properties) -> bool {
        let has = |key: &str| value(&self.properties, key).is_some();
        let has_tunnel = ["kseek.socks5", "kseek.map.broker"].into_iter().any(has);
        self.has_login(merged) || (has_tunnel && has(BROKERS))
    }
}

fn logs_in(properties: &Properties) -> bool {
    let protocol = value(properties, "security.protocol").unwrap_or_default().to_ascii_uppercase();
    let has_key = CLIENT_KEYS.iter().any(|key| value(properties, key).is_some());
    protocol.starts_with("SASL") || (protocol == "SSL" && has_key)
}

fn variable() -> Option<String> {
    let list = env::var_os("KSEEK_BROKERS").filter(|list| !list.is_empty())?;
    Some(list.to_string_lossy().into())
}

pub(super) fn value<'a>(properties: &'a Properties, key: &str) -> Option<&'a str> {
    properties.get(key).filter(|value| !value.is_empty())
}

/// Without what may be left out of an address: a listener's name, and the default port.
pub(super) fn addresses(list: &str) -> BTreeSet<String> {
    let mut addresses = BTreeSet::new();
    for address in list.split(',').map(str::trim).filter(|address| !address.is_empty()) {
        let address = address.split_once("://").map_or(address, |(_, rest)| rest);
        addresses.insert(address.strip_suffix(":9092").unwrap_or(address).to_ascii_lowercase());
    }
    addresses
}
