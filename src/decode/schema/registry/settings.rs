//! Where the registry is and how to log in to it, from a caller and from client properties.

use std::fmt;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use ureq::http::{HeaderValue, Uri};

use super::Registry;
use super::http::{Http, Login, Server};
use crate::cluster::{Properties, Sasl, Tls, https, lent};
use crate::decode::error::{Error, ErrorKind, Reason, Result, Setting};

const PREFIX: &str = "schema.registry.";
const TIMEOUT: Duration = Duration::from_secs(30);

/// Confluent Cloud wants these beside a token: a header, its property, and its SASL extension.
const CLOUD_HEADERS: [[&str; 3]; 2] = [
    ["target-sr-cluster", "bearer.auth.logical.cluster", "logicalCluster"],
    ["confluent-identity-pool-id", "bearer.auth.identity.pool.id", "identityPoolId"],
];

/// Settings for a [`Registry`]. What is set directly beats the properties. `Debug` shows nothing.
///
/// ```
/// use kseek::decode::Registry;
///
/// let registry = Registry::builder().url("http://localhost:8081").basic_auth("app", "secret").build()?;
/// # Ok::<_, kseek::decode::Error>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct RegistryBuilder {
    urls: Option<String>,
    login: Option<Login>,
    tls: Option<Tls>,
    timeout: Option<Duration>,
    properties: Properties,
}

impl RegistryBuilder {
    /// Its URL, which may hold a path and `USER:PASSWORD@`. Several, separated by commas, are tried
    /// in order.
    pub fn url(self, urls: impl Into<String>) -> Self {
        Self { urls: Some(urls.into()), ..self }
    }

    /// Logs in with a password.
    pub fn basic_auth(self, user: &str, password: &str) -> Self {
        Self { login: Some(Login::Basic(format!("{user}:{password}"))), ..self }
    }

    /// Logs in with the tokens of an OAUTHBEARER login, such as [`Sasl::oauth_token`] or [`Sasl::oidc`].
    pub fn bearer_auth(self, tokens: Sasl) -> Self {
        Self { login: Some(Login::Bearer(tokens)), ..self }
    }

    /// Whom to trust, and which certificate to show: the first, if there are several. The host's
    /// name is always checked.
    pub fn tls(self, tls: Tls) -> Self {
        Self { tls: Some(tls), ..self }
    }

    /// How long one request may take. The default is 30 seconds.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Takes `schema.registry.*`, `basic.auth.*`, `bearer.auth.*` and the subject name strategies, as
    /// Confluent's clients spell them, and the brokers' login where those say to inherit it.
    pub fn properties(self, properties: &Properties) -> Self {
        Self { properties: properties.clone(), ..self }
    }

    /// Opens the TLS stores. Nothing is sent until a record needs a schema.
    ///
    /// # Errors
    ///
    /// If there is no URL, or a setting cannot be used.
    pub fn build(self) -> Result<Registry> {
        let http = self.http().map_err(|reason| Error::new(ErrorKind::Config, reason))?;
        let has_topic_subjects = ["key", "value"].map(|side| {
            let strategy = self.properties.get(&format!("{side}.subject.name.strategy"));
            !strategy.is_some_and(|class| class.ends_with("RecordNameStrategy"))
        });
        Ok(Registry::new(http, has_topic_subjects))
    }

    fn http(&self) -> Result<Http, Reason> {
        let urls = self.urls.as_deref().or(self.prefixed("url"));
        let servers = split_urls(urls.ok_or("no schema registry is named")?).map(|url| {
            let (url, user) = split_user(url)?;
            let given = self.login.clone().map(Ok).or(user.as_deref().map(basic));
            Ok(Server { url, login: given.map_or_else(|| self.login(), |it| it.map(Some))? })
        });
        let servers = servers.collect::<Result<Vec<_>, Reason>>()?;
        // Loading the system's roots takes longer than a whole look-up.
        let tls = servers.iter().any(|it| it.url.starts_with("https:")).then(|| match &self.tls {
            Some(tls) => Ok(tls.clone()),
            None => lent::tls(&self.properties, PREFIX),
        });
        let agent =
            tls.transpose().and_then(|tls| https::agent(tls, self.timeout.unwrap_or(TIMEOUT)));
        let agent = agent.map_err(|why| format!("TLS for the schema registry: {why}"))?;

        let login = servers[0].login.as_ref();
        let headers = CLOUD_HEADERS.into_iter().filter_map(|[name, property, extension]| {
            let value = self.get(property).or_else(|| match login? {
                Login::Bearer(sasl) => sasl.extension_value(extension),
                Login::Basic(_) => None,
            })?;
            let odd = |_| format!("the schema registry's {name} holds a control character");
            Some(HeaderValue::try_from(value).map(|value| (name, value)).map_err(odd))
        });
        Ok(Http { headers: headers.collect::<Result<_, _>>()?, agent, servers })
    }

    /// The login that the properties give.
    fn login(&self) -> Result<Option<Login>, Reason> {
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
            (Some(user), None) => basic(&user).map(Some),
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
        let tls = lent::tls(&self.properties, PREFIX).map_err(|why| why.to_string())?;
        Ok(Sasl::oidc_trusting(tls, url?, id?, secret?, self.get("bearer.auth.scope")))
    }

    /// For names that cannot be mistaken for the brokers' settings, and so may lack the prefix.
    fn get(&self, name: &str) -> Option<&str> {
        self.prefixed(name).or_else(|| self.properties.get(name).filter(|it| !it.is_empty()))
    }

    fn prefixed(&self, name: &str) -> Option<&str> {
        self.properties.get(&format!("{PREFIX}{name}")).filter(|value| !value.is_empty())
    }
}

impl fmt::Debug for RegistryBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RegistryBuilder").finish_non_exhaustive()
    }
}

/// Splits only at a comma that a scheme follows, since a password may hold commas too.
fn split_urls(list: &str) -> impl Iterator<Item = &str> {
    let separates = move |&at: &usize| {
        let next = list[at + 1..].trim_start();
        next.starts_with("http://") || next.starts_with("https://")
    };
    let commas = list.match_indices(',').map(|(at, _)| at).filter(separates);
    let mut start = 0;
    commas.chain([list.len()]).map(move |end| {
        let url = &list[start..end];
        start = end + 1;
        url.trim()
    })
}

/// Takes `user:password@` out of a URL. It ends at the last `@`, so that no part of a password
/// that was not escaped is left to be shown.
fn split_user(url: &str) -> Result<(String, Option<String>), String> {
    const INVALID: &str =
        "the schema registry's URL is not of the form http[s]://HOST[:PORT][/PATH]";
    let (scheme, rest) = url.split_once("://").ok_or(INVALID)?;
    let (user, place) = rest.rsplit_once('@').map_or((None, rest), |(user, at)| (Some(user), at));
    let url = format!("{}://{}", scheme.to_ascii_lowercase(), place.trim_end_matches('/'));
    let valid = url.parse::<Uri>().is_ok_and(|uri| {
        let host_alone = uri.authority().map(|authority| authority.as_str()) == uri.host();
        matches!(uri.scheme_str(), Some("http" | "https")) && (host_alone || uri.port().is_some())
    });
    if !valid || url.contains(['?', '#']) {
        return Err(INVALID.to_owned());
    }
    Ok((url, user.map(|user| percent_decode_str(user).decode_utf8_lossy().into_owned())))
}

fn basic(user: &str) -> Result<Login, Reason> {
    let login = user.contains(':').then(|| Login::Basic(user.into()));
    login.ok_or_else(|| "the schema registry's user is not of the form USER:PASSWORD".into())
}
