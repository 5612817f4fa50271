//! Fetches OAUTHBEARER tokens from an identity provider, by the client credentials grant (RFC 6749,
//! section 4.4).

use std::sync::Arc;
use std::time::Duration;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;
use ureq::http::Uri;

use super::{Sasl, login_error, on_login_thread, percent_encode};
use crate::cluster::security::{Tls, config_error, https, proxy};
use crate::error::{Error, ErrorKind, Result};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_REPLY_BYTES: u64 = 1 << 20;

impl Sasl {
    /// OAUTHBEARER with tokens from an OpenID Connect provider's token endpoint, by the client credentials
    /// grant. An HTTPS endpoint is checked against the system's roots.
    pub fn oidc(
        token_url: impl Into<String>,
        client_id: impl Into<String>,
        client_secret: impl Into<String>,
        scope: Option<&str>,
    ) -> Self {
        Self::oidc_trusting(Tls::new(), token_url, client_id, client_secret, scope)
    }

    /// Like [`oidc`](Self::oidc), but connects to the token endpoint with these TLS settings.
    pub(crate) fn oidc_trusting(
        tls: Tls,
        token_url: impl Into<String>,
        client_id: impl Into<String>,
        client_secret: impl Into<String>,
        scope: Option<&str>,
    ) -> Self {
        let endpoint = TokenEndpoint {
            url: token_url.into(),
            client_id: client_id.into(),
            client_secret: client_secret.into(),
            scope: scope.map(str::to_owned),
            audience: None,
            encodes_credentials: false,
            tls,
        };
        endpoint.into_sasl()
    }
}

/// An identity provider's token endpoint, and the client's credentials for it.
pub(crate) struct TokenEndpoint {
    pub(crate) url: String,
    pub(crate) client_id: String,
    pub(crate) client_secret: String,
    pub(crate) scope: Option<String>,
    pub(crate) audience: Option<String>,
    /// Whether the client's id and secret are percent-encoded for basic authentication. The RFC
    /// asks for this, but Java and librdkafka do not do it by default.
    pub(crate) encodes_credentials: bool,
    pub(crate) tls: Tls,
}

impl TokenEndpoint {
    pub(crate) fn into_sasl(self) -> Sasl {
        let endpoint = Arc::new(self);
        Sasl::bearer(move |_| {
            let endpoint = endpoint.clone();
            on_login_thread(move || endpoint.fetch())
        })
    }

    /// Requests a token, and blocks until the provider answers. HTTP 429 and 5xx give an I/O error,
    /// which is retried.
    fn fetch(&self) -> Result<String> {
        // Errors name the host alone: the rest of a URL can hold a secret.
        let uri = self
            .url
            .parse::<Uri>()
            .ok()
            .filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")));
        let uri =
            uri.ok_or_else(|| config_error("the token endpoint must be an http or https URL"))?;
        let port = uri.port().map(|port| format!(":{port}")).unwrap_or_default();
        let name = format!("the token endpoint at {}{port}", uri.host().unwrap_or_default());

        let proxy = proxy::from_environment(&uri)?;
        let agent = https::agent(&uri, proxy, || Ok(self.tls.clone()), REQUEST_TIMEOUT)?;
        let (status, body) =
            self.post(&agent, &uri).map_err(|error| transport_error(&name, &error))?;
        let reply: Value = serde_json::from_slice(&body).unwrap_or_default();
        if let (200..300, Some(token)) = (status, reply["access_token"].as_str()) {
            return Ok(token.to_owned());
        }
        let reasons =
            ["error", "error_description"].into_iter().filter_map(|field| reply[field].as_str());
        let reasons: String =
            reasons.map(|reason| format!(": {}", self.redact(reason).escape_debug())).collect();
        let message = format!(
            "{name} answered HTTP {status} with no access token for client {}{reasons}",
            self.client_id
        );
        Err(if status == 429 || status >= 500 {
            Error::new(ErrorKind::Io, message)
        } else {
            login_error(message)
        })
    }

    /// Sends the request, and returns the reply's status and body.
    fn post(&self, agent: &ureq::Agent, uri: &Uri) -> Result<(u16, Vec<u8>), ureq::Error> {
        let form = [
            ("grant_type", Some("client_credentials")),
            ("scope", self.scope.as_deref()),
            ("audience", self.audience.as_deref()),
        ];
        let mut reply = agent
            .post(uri)
            .header("Accept", "application/json")
            .header("Authorization", format!("Basic {}", self.basic_credentials()))
            .send_form(form.into_iter().filter_map(|(name, value)| Some((name, value?))))?;
        Ok((
            reply.status().as_u16(),
            reply.body_mut().with_config().limit(MAX_REPLY_BYTES).read_to_vec()?,
        ))
    }

    fn basic_credentials(&self) -> String {
        let encode = if self.encodes_credentials { percent_encode } else { str::to_owned };
        STANDARD.encode(format!("{}:{}", encode(&self.client_id), encode(&self.client_secret)))
    }

    /// Removes the client secret from a provider's error text, since some providers quote the
    /// secret that they refuse.
    fn redact(&self, text: &str) -> String {
        let forms = [
            self.basic_credentials(),
            percent_encode(&self.client_secret),
            self.client_secret.clone(),
        ];
        forms
            .iter()
            .filter(|form| !form.is_empty())
            .fold(text.to_owned(), |text, form| text.replace(form, "[secret]"))
    }
}

fn transport_error(name: &str, error: &ureq::Error) -> Error {
    match https::tls_error(error) {
        Some(cause) => Error::new(
            ErrorKind::Tls,
            format!(
                "TLS with {name} failed: {cause}; if its CA is not one of the system's, set https.ca.location"
            ),
        ),
        None => Error::new(ErrorKind::Io, format!("cannot reach {name}: {error}")),
    }
}
