//! Where the registry is and how to log in to it, from a caller and from client properties.

use std::fmt;
use std::time::Duration;

use ureq::http::Uri;

use super::http::{Http, Login, Server};
use super::properties::{Settings, URL};
use super::subjects::Subjects;
use super::{Registry, route, url};
use crate::cluster::{Properties, Sasl, Tls, https};
use crate::decode::error::{Error, ErrorKind, Reason, Result};

const TIMEOUT: Duration = Duration::from_secs(30);
/// For a registry that has never answered, whose URL is more likely wrong than not.
const FIRST_CONTACT_TIMEOUT: Duration = Duration::from_secs(5);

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
    socks5: Option<String>,
    timeout: Option<Duration>,
    properties: Properties,
}

impl Registry {
    /// Starts to say where a registry is, and how to log in to it.
    pub fn builder() -> RegistryBuilder {
        RegistryBuilder::default()
    }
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

    /// Reaches the registry through a SOCKS5 proxy, written as for
    /// [`ClientBuilder::socks5`](crate::ClientBuilder::socks5). With no proxy from here or from the
    /// properties, `http_proxy`, `https_proxy`, `all_proxy` and `no_proxy` count as they do for curl.
    pub fn socks5(self, proxy: impl Into<String>) -> Self {
        Self { socks5: Some(proxy.into()), ..self }
    }

    /// How long one request may take, and how long a busy or restarting registry is asked again. The
    /// default is 30 seconds, or 5 for connecting to a registry that has never answered.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Takes `schema.registry.*`, `basic.auth.*`, `bearer.auth.*`, `request.header.*`, `proxy.*` and
    /// the subject name strategies, as Confluent's clients spell them, and the brokers' login where
    /// those say to inherit it. `kseek.socks5` counts too, unless `kseek.registry.direct` is `true`.
    ///
    /// If they come from a file that names another registry, the file's login is left out.
    pub fn properties(self, properties: &Properties) -> Self {
        Self { properties: properties.clone(), ..self }
    }

    /// Opens the TLS stores. Nothing is sent until a record needs a schema.
    ///
    /// # Errors
    ///
    /// If there is no URL, or a setting cannot be used.
    pub fn build(self) -> Result<Registry> {
        self.registry().map_err(|reason| Error::new(ErrorKind::Config, reason))
    }

    fn registry(&self) -> Result<Registry, Reason> {
        let (mut urls, mut users) = (Vec::new(), Vec::new());
        for url in url::split_list(self.urls()?) {
            let (url, user) = url::split_user(url)?;
            urls.push(url);
            users.push(user);
        }
        let settings = Settings::new(self.properties.clone(), &urls)?;
        let has_context = urls.iter().all(|url| url::has_context(url));
        let subjects = Subjects::new(&settings.properties, has_context)?;
        let mut servers = Vec::new();
        for (url, user) in urls.into_iter().zip(users) {
            let user = user.or_else(|| settings.user_in_url(&url));
            servers.push(self.server(url, user.as_deref(), &settings)?);
        }
        let (timeout, first_contact) =
            (self.timeout.unwrap_or(TIMEOUT), self.timeout.unwrap_or(FIRST_CONTACT_TIMEOUT));
        Ok(Registry::new(Http::new(servers, timeout, first_contact), subjects))
    }

    fn urls(&self) -> Result<&str, Reason> {
        if let Some(urls) = &self.urls {
            return Ok(urls);
        }
        self.properties.check(&[URL]).map_err(|error| error.to_string())?;
        let urls = self.properties.get(URL).filter(|urls| !urls.is_empty());
        Ok(urls.ok_or("no schema registry is named")?)
    }

    fn server(
        &self,
        url: String,
        user: Option<&str>,
        settings: &Settings,
    ) -> Result<Server, Reason> {
        let login = match (&self.login, user) {
            (Some(login), _) => Some(login.clone()),
            (None, Some(user)) => Some(Login::basic(user)?),
            (None, None) => settings.login()?,
        };
        let uri: Uri = url.parse().expect("it has been parsed before");
        let proxy = route::choose(&uri, self.socks5.as_deref(), settings)?;
        let name = match &proxy {
            Some(proxy) => format!("{url}, through the proxy {}:{},", proxy.host(), proxy.port()),
            None => url.clone(),
        };
        let tls = || self.tls.clone().map_or_else(|| settings.tls(), Ok);
        let agent = https::agent(&uri, proxy, tls, self.timeout.unwrap_or(TIMEOUT))
            .map_err(|why| format!("TLS for the schema registry: {why}"))?;
        let headers = settings.headers(login.as_ref())?;
        Ok(Server { url, name, agent, login, headers, is_foreign: settings.is_for_other })
    }
}

impl fmt::Debug for RegistryBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RegistryBuilder").finish_non_exhaustive()
    }
}
