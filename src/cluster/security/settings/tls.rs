//! The `ssl.*` settings, in Java's words and librdkafka's.

use std::path::Path;
use std::sync::Arc;

use super::values::{Entry, Settings, TLS_PREFIXES};
use crate::cluster::security::{Encryption, Tls, TlsStore, config_error};
use crate::error::Result;

const TRUST: &[&str] =
    &["ssl.truststore.location", "ssl.truststore.certificates", "ssl.ca.location", "ssl.ca.pem"];
const KEY: &[&str] =
    &["ssl.keystore.location", "ssl.keystore.key", "ssl.key.location", "ssl.key.pem"];
const CHAIN: &[&str] =
    &["ssl.keystore.certificate.chain", "ssl.certificate.location", "ssl.certificate.pem"];

pub(super) fn read(settings: &Settings) -> Result<Tls> {
    let mut tls = stores(settings)?;
    // Java turns the check off with an empty value, librdkafka with `none`.
    if let Some(entry) = settings.entry_or_empty(&["ssl.endpoint.identification.algorithm"]) {
        match entry.value.to_ascii_lowercase().as_str() {
            "https" => {}
            "" | "none" | "\"\"" => tls = tls.danger_skip_host_name_check(),
            _ => {
                return Err(config_error(format!("{} must be https, none or empty", entry.name())));
            }
        }
    }
    if settings.flag("enable.ssl.certificate.verification")? == Some(false) {
        tls = tls.danger_skip_verification();
    }
    // In Java, `ssl.protocol` is the newest version to offer.
    if let Some(entry) = settings
        .entry(&["ssl.protocol"])
        .filter(|entry| !matches!(&*entry.value, "SSL" | "TLS" | "TLSv1.3"))
    {
        tls = tls.only_versions(&[&entry.value]).ok_or_else(|| no_version(entry))?;
    }
    if let Some(entry) = settings.entry(&["ssl.enabled.protocols"]) {
        tls = tls.only_versions(&list(entry)).ok_or_else(|| no_version(entry))?;
    }
    if let Some(entry) = settings.entry(&["ssl.cipher.suites"]) {
        tls = tls.only_suites(&list(entry)).ok_or_else(|| {
            config_error(
                "ssl.cipher.suites names no suite that kseek has; use IANA names of AES-GCM or ChaCha20 suites, \
                 such as TLS_AES_256_GCM_SHA384, or remove it",
            )
        })?;
    }
    settings.refuse_unread(TLS_PREFIXES)?;
    Ok(tls)
}

pub(super) fn stores(settings: &Settings) -> Result<Tls> {
    identity(settings, trust(settings, TRUST, &["ssl.truststore.password"])?)
}

pub(super) fn trust(settings: &Settings, keys: &[&str], password_keys: &[&str]) -> Result<Tls> {
    let password = settings.get(password_keys);
    // `probe` is librdkafka's word for the system's roots.
    match settings.entry(keys).filter(|entry| entry.value != "probe") {
        None => Ok(Tls::new()),
        Some(entry) if is_path(entry) && Path::new(&entry.value).is_dir() => {
            Tls::new().trust_folder(entry.value.as_ref())
        }
        Some(entry) => Tls::new().trust(&store(entry, password)?),
    }
}

fn identity(settings: &Settings, tls: Tls) -> Result<Tls> {
    let password = settings.get(&["ssl.keystore.password"]);
    let key_password = settings.get(&["ssl.key.password"]);
    let key = |entry| {
        let store = store(entry, password)?;
        Ok(match key_password {
            Some(key_password) => store.key_password(key_password),
            None => store,
        })
    };
    match (settings.entry(KEY), settings.entry(CHAIN)) {
        (None, None) => Ok(tls),
        (Some(entry), None) => tls.identity(&key(entry)?),
        (Some(entry), Some(chain)) => tls.identity_from_parts(&store(chain, None)?, &key(entry)?),
        (None, Some(chain)) => Err(config_error(format!(
            "{} needs its key, in ssl.key.location or ssl.keystore.key",
            chain.name()
        ))),
    }
}

fn store(entry: &Entry, password: Option<&str>) -> Result<TlsStore> {
    let store = if !is_path(entry) {
        TlsStore::bytes(entry.value.as_bytes())
    } else if entry.value.contains("-----BEGIN") {
        // Left to fail as a path, the key would be quoted in the error.
        return Err(config_error(format!(
            "{} takes a path, not the PEM text itself",
            entry.name()
        )));
    } else {
        TlsStore::file(&entry.value)
    };
    let store = store.named(entry.name());
    Ok(match password {
        Some(password) => store.password(password),
        None => store,
    })
}

fn is_path(entry: &Entry) -> bool {
    entry.key.ends_with(".location")
}

fn list(entry: &Entry) -> Vec<&str> {
    entry.value.split([',', ':']).map(str::trim).collect()
}

fn no_version(entry: &Entry) -> crate::error::Error {
    config_error(format!(
        "{} leaves no version of TLS that kseek has: TLSv1.2 and TLSv1.3",
        entry.name()
    ))
}

pub(super) fn encryption(settings: &Settings) -> Result<Arc<dyn Encryption>> {
    Ok(read(settings)?.into_encryption())
}
