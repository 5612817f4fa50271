//! Chooses the bootstrap brokers, and checks that they may be sent the login.
//!
//! Brokers can come from the caller, a config file or `KSEEK_BROKERS`, and a login from the caller
//! or a file. A forgotten environment variable must not send one cluster's password to another. So
//! a login goes only to the brokers that its file names, or that the caller gave together with it.
//!
//! A profile is a config file that is chosen by a cluster's name. `given` is what the caller set on
//! the builder, and `merged` is the file's properties with the caller's on top.

use std::collections::BTreeSet;
use std::env;
use std::path::PathBuf;

use super::builder::SettingsBuilder;
use crate::cluster::Properties;

use crate::search::error::{Error, ErrorKind, Result};

const BROKERS: &str = "bootstrap.servers";
pub(super) const REGISTRY: &str = "schema.registry.url";
const DEFAULT_BROKER: &str = "localhost:9092";
/// The properties that give a TLS client key, which is a login too.
const CLIENT_KEYS: [&str; 4] =
    ["ssl.keystore.location", "ssl.keystore.key", "ssl.key.location", "ssl.key.pem"];

/// A config file's own properties, without the caller's.
pub(super) struct ConfigFile {
    pub(super) path: PathBuf,
    pub(super) properties: Properties,
    pub(super) named_by: NamedBy,
}

/// What chose the config file: a profile's name, the caller's path, or `KSEEK_CONFIG`.
#[derive(PartialEq)]
pub(super) enum NamedBy {
    Profile,
    Caller,
    Environment,
}

/// The chosen list of brokers, and where it came from.
pub(super) struct BrokerChoice {
    list: String,
    origin: BrokerOrigin,
    file: Option<ConfigFile>,
}

#[derive(PartialEq)]
enum BrokerOrigin {
    /// `SettingsBuilder::broker`.
    Caller,
    /// `bootstrap.servers` among the caller's properties.
    Property,
    File,
    Environment,
    Default,
}

impl BrokerChoice {
    /// `from_caller` are the caller's properties, and `merged` the file's with the caller's on top.
    pub(super) fn choose(
        given: &SettingsBuilder,
        file: Option<ConfigFile>,
        from_caller: &Properties,
        merged: &Properties,
    ) -> Self {
        let named_by = file.as_ref().map(|file| &file.named_by);
        let variable =
            if named_by == Some(&NamedBy::Profile) { None } else { environment_brokers() };
        // The order is: the caller's brokers, the caller's property, a file that the caller chose,
        // `KSEEK_BROKERS`, the file in `KSEEK_CONFIG`, and the default.
        let (list, origin) = match (value(merged, BROKERS), variable) {
            _ if !given.brokers.is_empty() => (given.brokers.join(","), BrokerOrigin::Caller),
            (Some(list), _) if value(from_caller, BROKERS).is_some() => {
                (list.into(), BrokerOrigin::Property)
            }
            (Some(list), _) if named_by != Some(&NamedBy::Environment) => {
                (list.into(), BrokerOrigin::File)
            }
            (_, Some(list)) => (list, BrokerOrigin::Environment),
            (Some(list), None) => (list.into(), BrokerOrigin::File),
            (None, None) => (DEFAULT_BROKER.into(), BrokerOrigin::Default),
        };
        Self { list, origin, file }
    }

    /// Returns the list to give to the client, or `None` if the client is to read
    /// `bootstrap.servers` itself. Fails if the login would go to brokers that were not named with
    /// it.
    pub(super) fn allowed(&self, merged: &Properties) -> Result<Option<&str>> {
        let list = &self.list;
        match (&self.origin, &self.file) {
            (BrokerOrigin::File, _) => return Ok(None),
            (BrokerOrigin::Default, Some(ConfigFile { path, named_by: NamedBy::Profile, .. })) => {
                return Err(Error::new(format!("it has no {BROKERS}")).within(path.display()));
            }
            (BrokerOrigin::Default, _) if logs_in(merged) => {
                return Err(Error::new(format!(
                    "no broker is named, and a login is not sent to the default, {DEFAULT_BROKER}"
                ))
                .with_kind(ErrorKind::LoginWithoutBrokers));
            }
            // Brokers that the file itself names may always get its login.
            (_, Some(file)) if file.names(list) => {}
            (BrokerOrigin::Environment, _) if logs_in(merged) => {
                return Err(Error::new(format!(
                    "the login is not sent to KSEEK_BROKERS ({list}), which its settings do not name"
                ))
                .with_kind(ErrorKind::LoginForEnvironmentBrokers));
            }
            (
                BrokerOrigin::Caller | BrokerOrigin::Property | BrokerOrigin::Environment,
                Some(file),
            ) if file.named_by == NamedBy::Environment && file.is_bound_to_brokers(merged) => {
                return Err(Error::new(format!(
                    "KSEEK_CONFIG ({}) has a login or a tunnel, and does not name these brokers",
                    file.path.display()
                ))
                .with_kind(ErrorKind::ConfigForOtherBrokers));
            }
            _ => {}
        }
        // The client reads the property itself, so that it can report an unset placeholder in it.
        Ok((self.origin != BrokerOrigin::Property).then_some(list))
    }

    /// The file in `KSEEK_CONFIG`, if it names brokers and the chosen brokers are not among them.
    pub(super) fn file_of_other_cluster(&self) -> Option<&ConfigFile> {
        self.file.as_ref().filter(|file| {
            file.named_by == NamedBy::Environment
                && value(&file.properties, BROKERS).is_some()
                && !file.names(&self.list)
        })
    }

    /// A warning if `KSEEK_BROKERS` and the file name different brokers. There is none for a
    /// profile, which ignores the environment.
    pub(super) fn warning(&self, merged: &Properties) -> Option<Error> {
        let file = self.file.as_ref().filter(|it| value(&it.properties, BROKERS).is_some())?;
        let variable = environment_brokers().filter(|list| !file.names(list))?;
        let path = file.path.display();
        match (&self.origin, &file.named_by) {
            (BrokerOrigin::File, NamedBy::Caller) => {
                let message = format!("the brokers in {path} win over KSEEK_BROKERS ({variable})");
                Some(Error::new(message))
            }
            (BrokerOrigin::Environment, _) if self.allowed(merged).is_ok() => {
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

impl ConfigFile {
    /// Whether all the brokers in `list` are among the file's.
    pub(super) fn names(&self, list: &str) -> bool {
        let own = value(&self.properties, BROKERS);
        own.is_some_and(|own| addresses(list).is_subset(&addresses(own)))
    }

    /// Whether the merged settings log in to the brokers, with some credentials from this file.
    pub(super) fn has_login(&self, merged: &Properties) -> bool {
        let has = |key: &str| value(&self.properties, key).is_some();
        let has_credentials = logs_in(&self.properties)
            || self.properties.keys().any(|key| key.starts_with("sasl."))
            || CLIENT_KEYS.into_iter().any(has);
        has_credentials && logs_in(merged)
    }

    /// Whether the file has a login, or a tunnel to its own brokers. Through a tunnel, another
    /// address may lead to another cluster.
    fn is_bound_to_brokers(&self, merged: &Properties) -> bool {
        let has = |key: &str| value(&self.properties, key).is_some();
        let has_tunnel = ["kseek.socks5", "kseek.map.broker"].into_iter().any(has);
        self.has_login(merged) || (has_tunnel && has(BROKERS))
    }
}

/// Whether these properties authenticate to the brokers, by SASL or by a TLS client key.
fn logs_in(properties: &Properties) -> bool {
    let protocol = value(properties, "security.protocol").unwrap_or_default().to_ascii_uppercase();
    let has_key = CLIENT_KEYS.iter().any(|key| value(properties, key).is_some());
    protocol.starts_with("SASL") || (protocol == "SSL" && has_key)
}

fn environment_brokers() -> Option<String> {
    let list = env::var_os("KSEEK_BROKERS").filter(|list| !list.is_empty())?;
    Some(list.to_string_lossy().into())
}

/// A property's value, or `None` if it is missing or empty.
pub(super) fn value<'a>(properties: &'a Properties, key: &str) -> Option<&'a str> {
    properties.get(key).filter(|value| !value.is_empty())
}

/// Splits a list of brokers, and normalises each: lower case, with no listener name and no default
/// port.
pub(super) fn addresses(list: &str) -> BTreeSet<String> {
    let mut addresses = BTreeSet::new();
    for address in list.split(',').map(str::trim).filter(|address| !address.is_empty()) {
        let address = address.split_once("://").map_or(address, |(_, rest)| rest);
        addresses.insert(address.strip_suffix(":9092").unwrap_or(address).to_ascii_lowercase());
    }
    addresses
}
