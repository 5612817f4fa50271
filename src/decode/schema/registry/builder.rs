//! Builds a [`Registry`] from a caller's settings and from Kafka client properties.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use ureq::http::Uri;

use super::http::{HttpCredentials, Instance, RegistryHttp};
use super::properties::{RegistryProperties, URL};
use super::saved::SavedSchemas;
use super::subjects::SubjectResolver;
use super::{Registry, proxy_choice, url};
use crate::cluster::{Properties, Sasl, Tls, https};
use crate::decode::error::{Error, ErrorKind, Reason, Result};

const TIMEOUT: Duration = Duration::from_secs(30);
/// How long to keep trying to connect to a registry that has never answered. It is short, since the
/// URL is then most likely wrong.
const FIRST_CONTACT_TIMEOUT: Duration = Duration::from_secs(5);

/// Settings for a [`Registry`]. A setting that is given by a method overrides the properties.
/// `Debug` shows none of the settings.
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
    credentials: Option<HttpCredentials>,
    tls: Option<Tls>,
    socks5: Option<String>,
    timeout: Option<Duration>,
    properties: Properties,
    saved_files: Vec<PathBuf>,
}

impl Registry {
    /// Returns a builder, which takes the registry's URL and credentials.
    pub fn builder() -> RegistryBuilder {
        RegistryBuilder::default()
    }
}

impl RegistryBuilder {
    /// Sets the registry's URL, which may hold a path and `USER:PASSWORD@`. Several URLs, separated
    /// by commas, are tried in order.
    pub fn url(self, urls: impl Into<String>) -> Self {
        Self { urls: Some(urls.into()), ..self }
    }

    /// Logs in with a password.
    pub fn basic_auth(self, user: &str, password: &str) -> Self {
        Self { credentials: Some(HttpCredentials::Basic(format!("{user}:{password}"))), ..self }
    }

    /// Logs in with the tokens of an OAUTHBEARER login, such as [`Sasl::oauth_token`] or [`Sasl::oidc`].
    pub fn bearer_auth(self, tokens: Sasl) -> Self {
        Self { credentials: Some(HttpCredentials::Bearer(tokens)), ..self }
    }

    /// Sets the trusted CAs and the client certificate. Of several client certificates, the first
    /// is used. The host name is always verified.
    pub fn tls(self, tls: Tls) -> Self {
        Self { tls: Some(tls), ..self }
    }

    /// Reaches the registry through a SOCKS5 proxy, written as for
    /// [`ClientBuilder::socks5`](crate::ClientBuilder::socks5). With no proxy from here or from the
    /// properties, `http_proxy`, `https_proxy`, `all_proxy` and `no_proxy` count as they do for curl.
    pub fn socks5(self, proxy: impl Into<String>) -> Self {
        Self { socks5: Some(proxy.into()), ..self }
    }

    /// Sets how long one request may take, and for how long requests to a busy or restarting
    /// registry are retried. The default is 30 seconds, or 5 for connecting to a registry that has
    /// never answered.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Takes `schema.registry.*`, `basic.auth.*`, `bearer.auth.*`, `request.header.*`, `proxy.*`
    /// and the subject name strategies, as Confluent's clients spell them. The brokers' SASL login
    /// is used if a `credentials.source` property says to inherit it. The proxy in `kseek.socks5`
    /// is used too, unless `kseek.registry.direct` is `true`.
    ///
    /// If the properties come from a file that names another registry, the file's credentials are
    /// not used.
    pub fn properties(self, properties: &Properties) -> Self {
        Self { properties: properties.clone(), ..self }
    }

    /// Adds the file `TOPIC.schemas` of a saved copy. Its schemas are used for that topic before
    /// the registry is asked, and with such a file the registry needs no URL.
    pub fn saved_schemas(mut self, path: impl Into<PathBuf>) -> Self {
        self.saved_files.push(path.into());
        self
    }

    /// Checks the settings, opens the TLS stores and returns the registry. Nothing is sent until a
    /// record needs a schema.
    ///
    /// # Errors
    ///
    /// If there is no URL, or a setting cannot be used.
    pub fn build(self) -> Result<Registry> {
        self.registry().map_err(|reason| Error::new(ErrorKind::Config, reason))
    }

    fn registry(&self) -> Result<Registry, Reason> {
        let mut saved = SavedSchemas::default();
        for path in &self.saved_files {
            saved.load(path)?;
        }
        let has_url =
            self.urls.is_some() || self.properties.get(URL).is_some_and(|it| !it.is_empty());
        if !has_url && !saved.is_empty() {
            let http = RegistryHttp::new(Vec::new(), TIMEOUT, TIMEOUT);
            return Ok(Registry::new(http, SubjectResolver::new(&Properties::new(), true)?, saved));
        }
        let mut urls = Vec::new();
        let mut users = Vec::new();
        for url in url::split_list(self.urls()?) {
            let url::SplitUrl { url, user } = url::split_user(url)?;
            urls.push(url);
            users.push(user);
        }
        let settings = RegistryProperties::new(self.properties.clone(), &urls)?;
        let has_context = urls.iter().all(|url| url::has_context(url));
        let subjects = SubjectResolver::new(&settings.properties, has_context)?;
        let mut instances = Vec::new();
        for (url, user) in urls.into_iter().zip(users) {
            let user = user.or_else(|| settings.user_in_url(&url));
            instances.push(self.instance(url, user.as_deref(), &settings)?);
        }
        let timeout = self.timeout.unwrap_or(TIMEOUT);
        let first_contact_timeout = self.timeout.unwrap_or(FIRST_CONTACT_TIMEOUT);
        Ok(Registry::new(
            RegistryHttp::new(instances, timeout, first_contact_timeout),
            subjects,
            saved,
        ))
    }

    /// Returns the comma-separated URLs, from [`url`](Self::url) or else from the properties.
    fn urls(&self) -> Result<&str, Reason> {
        if let Some(urls) = &self.urls {
            return Ok(urls);
        }
        self.properties.check(&[URL]).map_err(|error| error.to_string())?;
        let urls = self.properties.get(URL).filter(|urls| !urls.is_empty());
        Ok(urls.ok_or("no schema registry is named")?)
    }

    /// Sets up the client for one of the registry's URLs. Its credentials are those from
    /// `basic_auth` or `bearer_auth`, or else `user` (the `USER:PASSWORD` from its URL), or else
    /// those in the properties.
    fn instance(
        &self,
        url: String,
        user: Option<&str>,
        settings: &RegistryProperties,
    ) -> Result<Instance, Reason> {
        let credentials = match (&self.credentials, user) {
            (Some(credentials), _) => Some(credentials.clone()),
            (None, Some(user)) => Some(HttpCredentials::basic(user)?),
            (None, None) => settings.credentials()?,
        };
        let uri: Uri = url.parse().expect("it has been parsed before");
        let proxy = proxy_choice::choose(&uri, self.socks5.as_deref(), settings)?;
        let name = match &proxy {
            Some(proxy) => format!("{url}, through the proxy {}:{},", proxy.host(), proxy.port()),
            None => url.clone(),
        };
        let tls = || self.tls.clone().map_or_else(|| settings.tls(), Ok);
        let agent = https::agent(&uri, proxy, tls, self.timeout.unwrap_or(TIMEOUT))
            .map_err(|why| format!("TLS for the schema registry: {why}"))?;
        let headers = settings.headers(credentials.as_ref())?;
        Ok(Instance {
            url,
            name,
            agent,
            credentials,
            headers,
            withholds_credentials: settings.withholds_credentials,
        })
    }
}

impl fmt::Debug for RegistryBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RegistryBuilder").finish_non_exhaustive()
    }
}
