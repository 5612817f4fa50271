//! Reads a schema registry's credentials, headers and TLS settings from Kafka client properties.
//!
//! A properties file that names a registry holds credentials for that registry alone. If the user
//! gives another URL, the file's credentials are dropped before anything is read.

use ureq::http::{HeaderName, HeaderValue};

use super::http::HttpCredentials;
use super::url;
use crate::cluster::{Properties, Sasl, Tls, registry_settings};
use crate::decode::error::{Reason, Setting};

pub(super) const URL: &str = "schema.registry.url";
const PREFIX: &str = "schema.registry.";
const HEADER: &str = "request.header.";

/// The prefixes of the properties that are read for a registry.
const USED_PREFIXES: [&str; 11] = [
    PREFIX,
    HEADER,
    "basic.auth.",
    "bearer.auth.",
    "proxy",
    "kseek.socks5",
    "kseek.registry.",
    "context.name.",
    "subject.name.",
    "key.subject.name.",
    "value.subject.name.",
];

/// The prefixes, after any `schema.registry.`, of the properties that may hold credentials. Headers
/// are among them, since a gateway's API key is often in one.
const CREDENTIAL_PREFIXES: [&str; 10] = [
    HEADER,
    "basic.auth.",
    "bearer.auth.",
    "sasl.",
    "ssl.certificate.",
    "ssl.key.location",
    "ssl.key.pem",
    "ssl.keystore.certificate.chain",
    "ssl.keystore.key",
    "ssl.keystore.location",
];

/// The headers that Confluent Cloud wants beside a token. Each row has the header's name, the
/// property that sets it, and the SASL extension that is used if the property is not set.
const CLOUD_HEADERS: [[&str; 3]; 2] = [
    ["target-sr-cluster", "bearer.auth.logical.cluster", "logicalCluster"],
    ["confluent-identity-pool-id", "bearer.auth.identity.pool.id", "identityPoolId"],
];

/// The client properties that may be used for one registry.
pub(super) struct RegistryProperties {
    pub(super) properties: Properties,
    /// Whether the file names another registry, so that its credentials have been dropped.
    pub(super) withholds_credentials: bool,
}

impl RegistryProperties {
    /// Checks the properties for a registry at `urls`. If the properties come from a file that
    /// names its registries, and any of `urls` is not one of those, the file's credentials are
    /// dropped.
    pub(super) fn new(mut properties: Properties, urls: &[String]) -> Result<Self, String> {
        let withholds_credentials = properties.allowed_registries().is_some_and(|own| {
            !urls.iter().all(|url| url::split_list(own).any(|own| url::is_same_registry(own, url)))
        });
        if withholds_credentials {
            properties.remove_from_file(|key| {
                let name = key.strip_prefix(PREFIX).unwrap_or(key);
                name == "url" || CREDENTIAL_PREFIXES.iter().any(|start| name.starts_with(start))
            });
        }
        properties.check(&USED_PREFIXES).map_err(|error| error.to_string())?;
        let settings = Self { properties, withholds_credentials };
        settings.refuse_unsupported()?;
        Ok(settings)
    }

    /// Returns the non-empty value of `name` or of `schema.registry.NAME`, whichever was set last.
    /// Do not use this for a name that the brokers' settings also have, such as `ssl.*`.
    pub(super) fn get(&self, name: &str) -> Option<&str> {
        let (_, value) = self.unprefixed().filter(|(key, _)| *key == name).last()?;
        Some(value).filter(|value| !value.is_empty())
    }

    /// Opens the trust store and key store that `schema.registry.ssl.*` names.
    pub(super) fn tls(&self) -> crate::error::Result<Tls> {
        registry_settings::tls(&self.properties, PREFIX)
    }

    /// Returns the extra headers for every request: Confluent Cloud's, and `request.header.*`.
    pub(super) fn headers(
        &self,
        credentials: Option<&HttpCredentials>,
    ) -> Result<Vec<(HeaderName, HeaderValue)>, String> {
        let mut texts = Vec::new();
        for [name, property, extension] in CLOUD_HEADERS {
            let inherited = match credentials {
                Some(HttpCredentials::Bearer(sasl)) => sasl.extension_value(extension),
                _ => None,
            };
            texts.extend(self.get(property).or(inherited).map(|value| (name, value)));
        }
        for (key, value) in self.unprefixed().filter(|(_, value)| !value.is_empty()) {
            texts.extend(key.strip_prefix(HEADER).map(|name| (name, value)));
        }
        let mut headers = Vec::new();
        for (name, value) in texts {
            let name = HeaderName::try_from(name).map_err(|_| {
                format!("the NAME in a property {HEADER}NAME is not a valid header name")
            })?;
            let value = HeaderValue::try_from(value)
                .map_err(|_| format!("the schema registry's {name} holds a control character"))?;
            headers.push((name, value));
        }
        Ok(headers)
    }

    /// Returns the `USER:PASSWORD` in the URL that the properties give for the same registry as
    /// `url`. Returns `None` if a password or token was set after the properties file was read,
    /// since such a setting overrides the URL's user.
    pub(super) fn user_in_url(&self, url: &str) -> Option<String> {
        let mut set_after_file = self.properties.clone();
        set_after_file.remove_from_file(|_| true);
        let is_credential =
            |name: &str| matches!(name, "basic.auth.user.info" | "bearer.auth.token");
        if set_after_file.keys().any(|key| is_credential(key.strip_prefix(PREFIX).unwrap_or(key))) {
            return None;
        }
        let lists = [self.properties.get(URL), self.properties.allowed_registries()];
        let urls = lists.into_iter().flatten().flat_map(url::split_list);
        urls.filter(|own| url::is_same_registry(own, url))
            .find_map(|own| url::split_user(own).ok()?.user)
    }

    /// Returns the credentials that `basic.auth.*` or `bearer.auth.*` give, if any.
    pub(super) fn credentials(&self) -> Result<Option<HttpCredentials>, Reason> {
        const SOURCES: [&str; 2] =
            ["basic.auth.credentials.source", "bearer.auth.credentials.source"];
        let [user_source, token_source] =
            SOURCES.map(|it| self.get(it).map(str::to_ascii_uppercase));
        let unsupported = |name: &str, source: &str| {
            Reason::from(format!("{name}={source} is not supported; give "))
                .then(Setting::Credentials)
        };
        let inherited = |why| format!("the schema registry is to use the brokers' login: {why}");

        let user = match user_source.as_deref() {
            None | Some("USER_INFO" | "URL") => self.get("basic.auth.user.info").map(String::from),
            Some("SASL_INHERIT") => {
                Some(registry_settings::user(&self.properties).map_err(inherited)?)
            }
            Some(other) => return Err(unsupported(SOURCES[0], other)),
        };
        let tokens = match token_source.as_deref() {
            None | Some("STATIC_TOKEN") => self.get("bearer.auth.token").map(Sasl::oauth_token),
            Some("OAUTHBEARER") => Some(self.identity_provider()?),
            Some("SASL_OAUTHBEARER_INHERIT") => {
                Some(registry_settings::tokens(&self.properties).map_err(inherited)?)
            }
            Some(other) => return Err(unsupported(SOURCES[1], other)),
        };
        match (user, tokens) {
            (Some(_), Some(_)) => Err("give either basic.auth.* or bearer.auth.*, not both".into()),
            (Some(user), None) => HttpCredentials::basic(&user).map(Some),
            (None, tokens) => Ok(tokens.map(HttpCredentials::Bearer)),
        }
    }

    /// Returns a supplier of tokens from the OAuth token endpoint that `bearer.auth.*` describes.
    fn identity_provider(&self) -> Result<Sasl, Reason> {
        let needed = ["issuer.endpoint.url", "client.id", "client.secret"].map(|name| {
            let name = format!("bearer.auth.{name}");
            self.get(&name)
                .ok_or_else(|| format!("OAUTHBEARER for the schema registry needs {name}"))
        });
        let [url, id, secret] = needed;
        // As in Confluent's client, the registry's TLS settings also apply to the token endpoint.
        let tls = self.tls().map_err(|why| why.to_string())?;
        Ok(Sasl::oidc_trusting(tls, url?, id?, secret?, self.get("bearer.auth.scope")))
    }

    /// Fails if a property that kseek cannot honour would change decoding or security.
    fn refuse_unsupported(&self) -> Result<(), String> {
        /// Confluent's classes that find the schema id in a header or a prefix, as kseek does.
        const ID_DESERIALIZERS: [&str; 2] =
            [".DualSchemaIdDeserializer", ".PrefixSchemaIdDeserializer"];
        for key in ["key.schema.id.deserializer", "value.schema.id.deserializer"] {
            if self
                .get(key)
                .is_some_and(|class| !ID_DESERIALIZERS.iter().any(|it| class.ends_with(it)))
            {
                return Err(format!("kseek cannot run the Java class in {key}"));
            }
        }
        for name in ["ssl.crl.location", "ssl.engine.factory.class"] {
            let key = format!("{PREFIX}{name}");
            if self.properties.get(&key).is_some_and(|value| !value.is_empty()) {
                return Err(format!("{key} is a security setting that kseek cannot honour"));
            }
        }
        Ok(())
    }

    /// Returns all properties, oldest first, with any `schema.registry.` removed from their keys.
    fn unprefixed(&self) -> impl Iterator<Item = (&str, &str)> {
        self.properties.iter().map(|(key, value)| (key.strip_prefix(PREFIX).unwrap_or(key), value))
    }
}
