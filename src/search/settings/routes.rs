//! Stops the caller's settings from sending the login in `KSEEK_CONFIG` to a host that the file
//! does not name.
//!
//! The user may have forgotten that the variable is set, and a proxy, a broker mapping or a token
//! endpoint can each redirect a login.

use super::builder::SettingsBuilder;
use crate::cluster::Properties;

use super::brokers::{ConfigFile, REGISTRY, addresses, value};
use crate::search::error::{Error, ErrorKind, Result};

const MAP_BROKER: &str = "kseek.map.broker";

/// The properties that name a host which receives or relays the brokers' login.
const BROKER_HOSTS: [&str; 2] = ["kseek.socks5", "sasl.oauthbearer.token.endpoint.url"];

/// The properties that name a host which receives or relays the registry's login. Each may also be
/// written after [`REGISTRY_PREFIX`].
const REGISTRY_HOSTS: [&str; 3] = ["proxy", "proxy.host", "bearer.auth.issuer.endpoint.url"];
/// The prefixes of the properties that hold a login for the registry.
const REGISTRY_LOGIN: [&str; 5] =
    ["basic.auth.", "bearer.auth.", "request.header.", "ssl.key", "ssl.certificate."];
const REGISTRY_PREFIX: &str = "schema.registry.";

/// Fails if the caller redirects the file's login. `merged` is the file with the caller's
/// properties on top.
pub(super) fn check(file: &ConfigFile, given: &SettingsBuilder, merged: &Properties) -> Result<()> {
    let is_changed = |key: &&str| {
        value(merged, key).is_some_and(|typed| Some(typed) != value(&file.properties, key))
    };
    // The property that would redirect a login, if there is one.
    let mut setting = None;
    if given.log_dirs.is_empty() && file.has_login(merged) {
        setting = BROKER_HOSTS.into_iter().find(is_changed);
        if maps_to_other_host(file, given, merged) {
            setting = Some(MAP_BROKER);
        }
    }
    if setting.is_none() && has_registry_login(&file.properties) {
        let is_direct = value(merged, "kseek.registry.direct")
            .is_some_and(|direct| direct.eq_ignore_ascii_case("true"));
        let names_host = |key: &&str| {
            REGISTRY_HOSTS.contains(&unprefixed(key)) || (*key == "kseek.socks5" && !is_direct)
        };
        setting = merged.keys().filter(names_host).find(is_changed);
    }
    let Some(setting) = setting else { return Ok(()) };
    Err(Error::new(format!(
        "KSEEK_CONFIG ({}) has a login, and does not name the host in {setting}",
        file.path.display()
    ))
    .with_kind(ErrorKind::ConfigForOtherHost(file.path.clone(), setting.into())))
}

/// Whether a broker mapping leads to an address that the file has neither as a broker nor as the
/// target of its own mappings.
fn maps_to_other_host(file: &ConfigFile, given: &SettingsBuilder, merged: &Properties) -> bool {
    let own = addresses(&Vec::from_iter(targets(&file.properties)).join(","));
    let typed = given.broker_mappings.iter().map(|(_, to)| to.as_str());
    typed.chain(targets(merged)).any(|to| !file.names(to) && !addresses(to).is_subset(&own))
}

/// The `TO` address of each `FROM=TO` in `kseek.map.broker`.
fn targets(properties: &Properties) -> impl Iterator<Item = &str> {
    let mappings = value(properties, MAP_BROKER).unwrap_or_default().split(',');
    mappings.filter_map(|mapping| Some(mapping.split_once('=')?.1))
}

/// Whether the file has a registry's URL and a login for it. Without a URL, the login is never
/// sent.
fn has_registry_login(properties: &Properties) -> bool {
    let Some(urls) = value(properties, REGISTRY) else { return false };
    let is_login = |key: &str| {
        // Without the prefix, `ssl.*` is for the brokers.
        !key.starts_with("ssl.") && REGISTRY_LOGIN.iter().any(|it| unprefixed(key).starts_with(it))
    };
    urls.contains('@') || properties.keys().any(is_login)
}

fn unprefixed(key: &str) -> &str {
    key.strip_prefix(REGISTRY_PREFIX).unwrap_or(key)
}
