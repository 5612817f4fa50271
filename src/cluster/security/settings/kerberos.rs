//! Reads the Kerberos settings, from librdkafka's keys or the options of Java's `Krb5LoginModule`.
//!
//! A key `jaas:NAME` stands for the option `NAME` in `sasl.jaas.config`. Keys that are looked up
//! together are alternative names, and the one that was set last wins. A security setting that is
//! never looked up is refused as unsupported, unless `ignore` covers it.

use super::security_settings::SecuritySettings;
use crate::cluster::security::sasl::kerberos::TicketOrigin;
use crate::cluster::security::{Sasl, config_error};
use crate::error::Result;

const SERVICE: &[&str] = &["sasl.kerberos.service.name", "jaas:serviceName"];
const PRINCIPAL: &[&str] = &["sasl.kerberos.principal", "jaas:principal"];
const KEYTAB: &[&str] = &["sasl.kerberos.keytab", "jaas:keyTab"];

/// Options that concern a JVM's own state, or prompts that kseek never makes.
const IGNORED: &[&str] = &[
    "jaas:clearPass",
    "jaas:client",
    "jaas:doNotPrompt",
    "jaas:isInitiator",
    "jaas:refreshKrb5Config",
    "jaas:renewTGT",
    "jaas:renewTicket",
    "jaas:storeKey",
    "jaas:storePass",
    "jaas:tryFirstPass",
    "jaas:useFirstPass",
];

pub(super) fn read(settings: &SecuritySettings) -> Result<Sasl> {
    settings.ignore(IGNORED);
    let service = settings.get(SERVICE).unwrap_or("kafka");
    let default_cache = std::env::var("KRB5CCNAME").ok();
    Ok(tickets(settings, default_cache.as_deref())?.into_sasl(service.to_owned()))
}

/// Chooses between a keytab and the ticket cache. `default_cache` is the value of `KRB5CCNAME`,
/// which names the only cache that kseek can use.
fn tickets(settings: &SecuritySettings, default_cache: Option<&str>) -> Result<TicketOrigin> {
    let principal = settings.get(PRINCIPAL).map(str::to_owned);
    let keytab = settings.setting(KEYTAB);
    let wants_keytab = settings.flag("jaas:useKeyTab")?;
    let wants_cache = settings.flag("jaas:useTicketCache")? == Some(true);
    let cache = settings.get(&["jaas:ticketCache"]);

    // librdkafka's key always selects the keytab. Java's `keyTab` does unless `useKeyTab=false`,
    // and `useKeyTab=true` alone selects the default keytab.
    let uses_keytab = match keytab {
        Some(setting) if setting.key == "sasl.kerberos.keytab" => true,
        Some(_) => wants_keytab != Some(false),
        None => wants_keytab == Some(true),
    };
    let file = |name| str::strip_prefix(name, "FILE:").unwrap_or(name);
    match (principal, cache) {
        (Some(principal), _) if uses_keytab => Ok(TicketOrigin::Keytab {
            principal,
            path: keytab.map(|setting| (&setting.value).into()),
        }),
        (None, _) if uses_keytab && !wants_cache => Err(config_error(
            "a keytab needs its principal: set sasl.kerberos.principal, or principal in sasl.jaas.config",
        )),
        (_, Some(cache)) if default_cache.map(file) != Some(file(cache)) => {
            Err(config_error(format!(
                "kseek can use the ticketCache of sasl.jaas.config only as its default cache; \
                 run it with KRB5CCNAME={cache}"
            )))
        }
        (principal, _) => Ok(TicketOrigin::Cached { principal }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::security::Properties;

    fn from_jaas(options: &str, later: &[(&str, &str)]) -> Result<TicketOrigin> {
        let mut properties = Properties::new();
        properties.set("sasl.jaas.config", format!("Krb5LoginModule required {options};"));
        for (key, value) in later {
            properties.set(*key, *value);
        }
        let mut settings = SecuritySettings::new(&properties);
        settings.expand_jaas()?;
        tickets(&settings, Some("FILE:/default"))
    }

    #[test]
    fn the_options_choose_between_a_keytab_and_the_cache() {
        let keytab = |path: Option<&str>| TicketOrigin::Keytab {
            principal: "me".into(),
            path: path.map(Into::into),
        };
        let cached = |name: Option<&str>| TicketOrigin::Cached { principal: name.map(Into::into) };
        for (options, expected) in [
            ("", cached(None)),
            ("useTicketCache=true ticketCache=/default principal=me", cached(Some("me"))),
            ("useKeyTab=false keyTab=k principal=me", cached(Some("me"))),
            ("useKeyTab=true useTicketCache=true keyTab=k", cached(None)),
            ("useKeyTab=true keyTab=k principal=me ticketCache=/other", keytab(Some("k"))),
            ("useKeyTab=true principal=me", keytab(None)),
        ] {
            assert_eq!(from_jaas(options, &[]).unwrap(), expected, "{options}");
        }
        let later = [("sasl.kerberos.keytab", "new"), ("sasl.kerberos.principal", "me")];
        assert_eq!(
            from_jaas("useKeyTab=false principal=old", &later).unwrap(),
            keytab(Some("new"))
        );
    }

    #[test]
    fn what_cannot_be_honoured_says_what_to_set() {
        for (options, cause) in [
            ("useKeyTab=true keyTab=k", "sasl.kerberos.principal"),
            ("useKeyTab=yes", "true or false"),
            ("useTicketCache=true ticketCache=/other", "KRB5CCNAME=/other"),
        ] {
            assert!(from_jaas(options, &[]).unwrap_err().to_string().contains(cause), "{options}");
        }
    }
}
