//! The client properties that concern a registry, and the login that they give.

use ureq::http::{HeaderName, HeaderValue};

use super::http::Login;
use super::url;
use crate::cluster::{Properties, Sasl, Tls, lent};
use crate::decode::error::{Reason, Setting};

pub(super) const URL: &str = "schema.registry.url";
const PREFIX: &str = "schema.registry.";
const HEADER: &str = "request.header.";

/// How the properties that are read begin, with or without the prefix.
const USED: [&str; 11] = [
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

/// How those begin that say who is asking. A gateway's key is often in a header.
const LOGIN: [&str; 10] = [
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

/// Confluent Cloud wants these beside a token: a header, its property, and its SASL extension.
const CLOUD_HEADERS: [[&str; 3]; 2] = [
    ["target-sr-cluster", "bearer.auth.logical.cluster", "logicalCluster"],
    ["confluent-identity-pool-id", "bearer.auth.identity.pool.id", "identityPoolId"],
];

pub(super) struct Settings {
    pub(super) properties: Properties,
    /// Whether the file is for another registry, so that its login has been left out.
    pub(super) is_for_other: bool,
}

impl Settings {
    /// Leaves out the file's login, unless the file names each of these URLs.
    pub(super) fn new(mut properties: Properties, urls: &[String]) -> Result<Self, String> {
        let is_for_other = properties.own_registry().is_some_and(|own| {
            !urls.iter().all(|url| url::split_list(own).any(|own| url::is_same_registry(own, url)))
        });
        if is_for_other {
            properties.remove_from_file(|key| {
                let name = key.strip_prefix(PREFIX).unwrap_or(key);
                name == "url" || LOGIN.iter().any(|start| name.starts_with(start))
            });
        }
        properties.check(&USED).map_err(|error| error.to_string())?;
        let settings = Self { properties, is_for_other };
        settings.refuse_unsupported()?;
        Ok(settings)
    }

    /// For names that cannot be mistaken for the brokers' settings, and so may lack the prefix. The
    /// spelling that was set last wins.
    pub(super) fn get(&self, name: &str) -> Option<&str> {
        let (_, value) = self.unprefixed().filter(|(key, _)| *key == name).last()?;
        Some(value).filter(|value| !value.is_empty())
    }

    pub(super) fn tls(&self) -> crate::error::Result<Tls> {
        lent::tls(&self.properties, PREFIX)
    }

    pub(super) fn headers(
        &self,
        login: Option<&Login>,
    ) -> Result<Vec<(HeaderName, HeaderValue)>, String> {
        let mut texts = Vec::new();
        for [name, property, extension] in CLOUD_HEADERS {
            let inherited = match login {
                Some(Login::Bearer(sasl)) => sasl.extension_value(extension),
                _ => None,
            };
            texts.extend(self.get(property).or(inherited).map(|value| (name, value)));
        }
        for (key, value) in self.unprefixed().filter(|(_, value)| !value.is_empty()) {
            texts.extend(key.strip_prefix(HEADER).map(|name| (name, value)));
        }
        let mut headers = Vec::new();
        for (name, value) in texts {
            let name = HeaderName::try_from(name)
                .map_err(|_| format!("a property {HEADER}NAME has no header's name"))?;
            let value = HeaderValue::try_from(value)
                .map_err(|_| format!("the schema registry's {name} holds a control character"))?;
            headers.push((name, value));
        }
        Ok(headers)
    }

    /// The `USER:PASSWORD` that the properties' own URL for this registry holds, unless a login was
    /// set after the file was read.
    pub(super) fn user_in_url(&self, url: &str) -> Option<String> {
        let mut later = self.properties.clone();
        later.remove_from_file(|_| true);
        let is_login = |name: &str| matches!(name, "basic.auth.user.info" | "bearer.auth.token");
        if later.keys().any(|key| is_login(key.strip_prefix(PREFIX).unwrap_or(key))) {
            return None;
        }
        let lists = [self.properties.get(URL), self.properties.own_registry()];
        let urls = lists.into_iter().flatten().flat_map(url::split_list);
        urls.filter(|own| url::is_same_registry(own, url))
            .find_map(|own| url::split_user(own).ok()?.1)
    }

    pub(super) fn login(&self) -> Result<Option<Login>, Reason> {
        const SOURCES: [&str; 2] =
            ["basic.auth.credentials.source", "bearer.auth.credentials.source"];
        let [user_source, token_source] =
            SOURCES.map(|it| self.get(it).map(str::to_ascii_uppercase));
        let unknown = |name: &str, source: &str| {
            Reason::from(format!("{name}={source} is not supported; give "))
                .then(Setting::Credentials)
        };
        let inherited = |why| format!("the schema registry is to use the brokers' login: {why}");

        let user = match user_source.as_deref() {
            None | Some("USER_INFO" | "URL") => self.get("basic.auth.user.info").map(String::from),
            Some("SASL_INHERIT") => Some(lent::user(&self.properties).map_err(inherited)?),
            Some(other) => return Err(unknown(SOURCES[0], other)),
        };
        let tokens = match token_source.as_deref() {
            None | Some("STATIC_TOKEN") => self.get("bearer.auth.token").map(Sasl::oauth_token),
            Some("OAUTHBEARER") => Some(self.identity_provider()?),
            Some("SASL_OAUTHBEARER_INHERIT") => {
                Some(lent::tokens(&self.properties).map_err(inherited)?)
            }
            Some(other) => return Err(unknown(SOURCES[1], other)),
        };
        match (user, tokens) {
            (Some(_), Some(_)) => Err("give either basic.auth.* or bearer.auth.*, not both".into()),
            (Some(user), None) => Login::basic(&user).map(Some),
            (None, tokens) => Ok(tokens.map(Login::Bearer)),
        }
    }

    fn identity_provider(&self) -> Result<Sasl, Reason> {
        let needed = ["issuer.endpoint.url", "client.id", "client.secret"].map(|name| {
            let name = format!("bearer.auth.{name}");
            self.get(&name)
                .ok_or_else(|| format!("OAUTHBEARER for the schema registry needs {name}"))
        });
        let [url, id, secret] = needed;
        // As in Confluent's client, the provider is trusted as the registry is.
        let tls = self.tls().map_err(|why| why.to_string())?;
        Ok(Sasl::oidc_trusting(tls, url?, id?, secret?, self.get("bearer.auth.scope")))
    }

    fn refuse_unsupported(&self) -> Result<(), String> {
        const ID_READERS: [&str; 2] = [".DualSchemaIdDeserializer", ".PrefixSchemaIdDeserializer"];
        for key in ["key.schema.id.deserializer", "value.schema.id.deserializer"] {
            if self.get(key).is_some_and(|class| !ID_READERS.iter().any(|it| class.ends_with(it))) {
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

    fn unprefixed(&self) -> impl Iterator<Item = (&str, &str)> {
        self.properties.iter().map(|(key, value)| (key.strip_prefix(PREFIX).unwrap_or(key), value))
    }
}
