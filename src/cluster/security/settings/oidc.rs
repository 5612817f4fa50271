//! Reads the client credentials and the trusted CAs for an OpenID Connect token endpoint.
//!
//! A key `jaas:NAME` stands for the option `NAME` in `sasl.jaas.config`. Keys that are looked up
//! together are alternative names, and the one that was set last wins. A security setting that is
//! never looked up is refused as unsupported, unless `ignore` covers it.

use super::security_settings::SecuritySettings;
use crate::cluster::security::sasl::oidc::TokenEndpoint;
use crate::cluster::security::{Sasl, config_error};
use crate::error::Result;

pub(super) fn read(settings: &SecuritySettings, url: &str) -> Result<Sasl> {
    const ID: &[&str] = &[
        "sasl.oauthbearer.client.id",
        "sasl.oauthbearer.client.credentials.client.id",
        "jaas:clientId",
        "jaas:oauth.client.id",
    ];
    const SECRET: &[&str] = &[
        "sasl.oauthbearer.client.secret",
        "sasl.oauthbearer.client.credentials.client.secret",
        "jaas:clientSecret",
        "jaas:oauth.client.secret",
    ];
    const TRUST: &[&str] = &[
        "https.ca.location",
        "https.ca.pem",
        "jaas:ssl.truststore.location",
        "jaas:oauth.ssl.truststore.location",
    ];
    const TRUST_PASSWORD: &[&str] =
        &["jaas:ssl.truststore.password", "jaas:oauth.ssl.truststore.password"];

    let Some((id, secret)) = settings.get(ID).zip(settings.get(SECRET)) else {
        return Err(config_error(format!(
            "sasl.oauthbearer.token.endpoint.url needs {} and {}, \
             or clientId and clientSecret in sasl.jaas.config",
            ID[0], SECRET[0]
        )));
    };
    settings.ignore(&["jaas:ssl.truststore.type", "jaas:oauth.ssl.truststore.type"]);
    let endpoint = TokenEndpoint {
        url: url.to_owned(),
        client_id: id.to_owned(),
        client_secret: secret.to_owned(),
        scope: settings
            .get(&["sasl.oauthbearer.scope", "jaas:scope", "jaas:oauth.scope"])
            .map(str::to_owned),
        audience: settings.get(&["jaas:oauth.audience"]).map(str::to_owned),
        encodes_credentials: settings.flag("sasl.oauthbearer.header.urlencode")? == Some(true),
        tls: super::tls::trust(settings, TRUST, TRUST_PASSWORD)?,
    };
    Ok(endpoint.into_sasl())
}
