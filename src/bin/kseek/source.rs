//! Turns the flags that say where to read into the library's `Settings`.

use kseek::search::Settings;
use kseek::{Isolation, RateLimit};

use crate::failure::{Failure, Result};
use crate::flags::{IsolationLevel, SourceFlags};

pub(crate) fn settings(flags: &SourceFlags) -> Result<Settings> {
    let mut builder = Settings::builder();
    if let Some(name) = &flags.cluster {
        builder = builder.profile(name);
    }
    if let Some(path) = &flags.config {
        builder = builder.config(path);
    }
    for address in &flags.brokers {
        builder = builder.broker(address);
    }
    for path in &flags.log_dir {
        builder = builder.log_dir(path);
    }
    for setting in &flags.properties {
        let (key, value) = split(setting)?;
        builder = builder.property(key, value);
    }
    for (from, to) in &flags.map_broker {
        builder = builder.map_broker(from, to);
    }
    if flags.via_bootstrap {
        builder = builder.via_bootstrap();
    }
    if let Some(proxy) = &flags.socks5 {
        builder = builder.socks5(proxy);
    }
    if flags.trust_time_lookup {
        builder = builder.trust_time_lookup();
    }
    if let Some(timeout) = flags.timeout {
        builder = builder.timeout(timeout);
    }
    if let Some(bytes) = flags.max_rate {
        builder = builder.max_rate(RateLimit::new(bytes));
    }
    if let Some(bytes) = flags.max_reply_size {
        builder = builder.max_reply_size(bytes);
    }
    Ok(builder.load()?)
}

/// The level that `--isolation-level` gives, or else the level in the settings.
pub(crate) fn isolation(flag: Option<IsolationLevel>, settings: &Settings) -> Result<Isolation> {
    match flag {
        Some(level) => Ok(level.into()),
        None => Ok(settings.isolation()?),
    }
}

/// Splits the value of `-X`. The error does not repeat the value, which may be a secret.
fn split(setting: &str) -> Result<(&str, &str)> {
    setting.split_once('=').filter(|(key, _)| !key.trim().is_empty()).ok_or_else(|| {
        Failure::new("-X takes KEY=VALUE").hint("write, for example, -X security.protocol=SASL_SSL")
    })
}
