//! Reads the `ssl.*` settings, under the keys of the Java client or of librdkafka.

use std::path::Path;
use std::sync::Arc;

use super::security_settings::{SecuritySetting, SecuritySettings, TLS_PREFIXES};
use crate::cluster::security::{Encryption, Tls, TlsStore, config_error};
use crate::error::Result;

/// The keys that give the trusted CAs. In each of these lists, the key that was set last wins.
const TRUST: &[&str] =
    &["ssl.truststore.location", "ssl.truststore.certificates", "ssl.ca.location", "ssl.ca.pem"];
/// The keys that give the client's private key, with or without its certificate.
const KEY: &[&str] =
    &["ssl.keystore.location", "ssl.keystore.key", "ssl.key.location", "ssl.key.pem"];
/// The keys that give the client's certificate chain apart from its private key.
const CHAIN: &[&str] =
    &["ssl.keystore.certificate.chain", "ssl.certificate.location", "ssl.certificate.pem"];

/// Reads all the TLS settings, and fails if there is one that kseek cannot honour.
pub(super) fn read(settings: &SecuritySettings) -> Result<Tls> {
    let mut tls = stores(settings)?;
    // Java turns the host name check off with an empty value, librdkafka with `none`.
    if let Some(setting) = settings.setting_or_empty(&["ssl.endpoint.identification.algorithm"]) {
        match setting.value.to_ascii_lowercase().as_str() {
            "https" => {}
            "" | "none" | "\"\"" => tls = tls.danger_skip_host_name_check(),
            _ => {
                return Err(config_error(format!(
                    "{} must be https, none or empty",
                    setting.name()
                )));
            }
        }
    }
    if settings.flag("enable.ssl.certificate.verification")? == Some(false) {
        tls = tls.danger_skip_verification();
    }
    // In Java, `ssl.protocol` is the newest version to offer. `SSL`, `TLS` and `TLSv1.3` therefore
    // restrict nothing.
    if let Some(setting) = settings
        .setting(&["ssl.protocol"])
        .filter(|setting| !matches!(&*setting.value, "SSL" | "TLS" | "TLSv1.3"))
    {
        tls = tls.only_versions(&[&setting.value]).ok_or_else(|| no_version(setting))?;
    }
    if let Some(setting) = settings.setting(&["ssl.enabled.protocols"]) {
        tls = tls.only_versions(&list(setting)).ok_or_else(|| no_version(setting))?;
    }
    if let Some(setting) = settings.setting(&["ssl.cipher.suites"]) {
        tls = tls.only_suites(&list(setting)).ok_or_else(|| {
            config_error(
                "ssl.cipher.suites names no suite that kseek has; use IANA names of AES-GCM or ChaCha20 suites, \
                 such as TLS_AES_256_GCM_SHA384, or remove it",
            )
        })?;
    }
    settings.refuse_unread(TLS_PREFIXES)?;
    Ok(tls)
}

/// Reads only the trusted CAs and the client certificate.
pub(super) fn stores(settings: &SecuritySettings) -> Result<Tls> {
    identity(settings, trust(settings, TRUST, &["ssl.truststore.password"])?)
}

/// Returns TLS settings that trust the store or folder given by one of `keys`, or else the system's
/// CAs.
pub(super) fn trust(
    settings: &SecuritySettings,
    keys: &[&str],
    password_keys: &[&str],
) -> Result<Tls> {
    let password = settings.get(password_keys);
    // `probe` is librdkafka's word for the system's roots.
    match settings.setting(keys).filter(|setting| setting.value != "probe") {
        None => Ok(Tls::new()),
        Some(setting) if is_path(setting) && Path::new(&setting.value).is_dir() => {
            Tls::new().trust_folder(setting.value.as_ref())
        }
        Some(setting) => Tls::new().trust(&store(setting, password)?),
    }
}

/// Adds the client certificate to `tls`, if the settings give one.
fn identity(settings: &SecuritySettings, tls: Tls) -> Result<Tls> {
    let password = settings.get(&["ssl.keystore.password"]);
    let key_password = settings.get(&["ssl.key.password"]);
    let key = |setting| {
        let store = store(setting, password)?;
        Ok(match key_password {
            Some(key_password) => store.key_password(key_password),
            None => store,
        })
    };
    match (settings.setting(KEY), settings.setting(CHAIN)) {
        (None, None) => Ok(tls),
        (Some(setting), None) => tls.identity(&key(setting)?),
        (Some(setting), Some(chain)) => {
            tls.identity_from_parts(&store(chain, None)?, &key(setting)?)
        }
        (None, Some(chain)) => Err(config_error(format!(
            "{} needs its key, in ssl.key.location or ssl.keystore.key",
            chain.name()
        ))),
    }
}

/// Returns the store that a setting gives, as a path or as inline PEM text.
fn store(setting: &SecuritySetting, password: Option<&str>) -> Result<TlsStore> {
    let store = if !is_path(setting) {
        TlsStore::bytes(setting.value.as_bytes())
    } else if setting.value.contains("-----BEGIN") {
        // If this were opened as a path, the error would quote the private key.
        return Err(config_error(format!(
            "{} takes a path, not the PEM text itself",
            setting.name()
        )));
    } else {
        TlsStore::file(&setting.value)
    };
    let store = store.named(setting.name());
    Ok(match password {
        Some(password) => store.password(password),
        None => store,
    })
}

fn is_path(setting: &SecuritySetting) -> bool {
    setting.key.ends_with(".location")
}

fn list(setting: &SecuritySetting) -> Vec<&str> {
    setting.value.split([',', ':']).map(str::trim).collect()
}

fn no_version(setting: &SecuritySetting) -> crate::error::Error {
    config_error(format!(
        "{} leaves no version of TLS that kseek has: TLSv1.2 and TLSv1.3",
        setting.name()
    ))
}

pub(super) fn encryption(settings: &SecuritySettings) -> Result<Arc<dyn Encryption>> {
    Ok(read(settings)?.into_encryption())
}
