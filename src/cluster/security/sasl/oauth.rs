//! The SASL mechanism OAUTHBEARER (RFC 7628), with tokens from a string, a file, a command or a
//! callback.

use std::path::PathBuf;
use std::sync::Arc;

use super::cache::{CredentialCache, CredentialStatus};
use super::{
    Extensions, LoginAttempt, Mechanism, Sasl, SaslStep, command, login_error, on_login_thread,
};
use crate::cluster::security::{BoxFuture, read_file};
use crate::error::Result;

impl Sasl {
    /// OAUTHBEARER with one token. Logins fail once it has expired.
    pub fn oauth_token(token: impl Into<String>) -> Self {
        let token = token.into();
        Self::bearer(move |_| std::future::ready(Ok(token.clone())))
    }

    /// OAUTHBEARER with the token that a shell command prints. The command is run whenever
    /// [`oauth_callback`](Self::oauth_callback) would be called; it inherits this process's
    /// standard error.
    pub fn oauth_command(command: impl Into<String>) -> Self {
        let line: Arc<str> = command.into().into();
        Self::bearer(move |_| {
            let line = line.clone();
            async move { Ok(text(&command::output("token", &line).await?)) }
        })
    }

    /// OAUTHBEARER with tokens from the caller.
    ///
    /// Connections share a token for up to a minute. The callback is called for the first
    /// connection, and again after that minute. It is called sooner if the broker's session is
    /// about to expire, or if the broker refuses a token that has worked. An error from the
    /// callback fails the operation with
    /// [`ErrorKind::Authentication`](crate::ErrorKind::Authentication).
    ///
    /// ```
    /// let sasl = kseek::Sasl::oauth_callback(|| async { Ok(std::fs::read_to_string("/run/secrets/token")?) });
    /// ```
    pub fn oauth_callback<F>(callback: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<String, Box<dyn std::error::Error + Send + Sync>>>
            + Send
            + 'static,
    {
        let callback = Arc::new(callback);
        Self::bearer(move |_| {
            let callback = callback.clone();
            async move {
                callback().await.map_err(|error| {
                    login_error(format!("the token callback failed: {error}")).caused_by(error)
                })
            }
        })
    }

    /// OAUTHBEARER with the token in a file. The file is read again for each new token, since the
    /// system that mounts such a file also rotates it.
    pub(crate) fn oauth_file(path: PathBuf) -> Self {
        Self::bearer(move |_| {
            let path = path.clone();
            on_login_thread(move || Ok(text(&read_file(&path)?)))
        })
    }

    /// OAUTHBEARER with tokens from `fetch`, which is given the broker's host name.
    pub(super) fn bearer<F>(fetch: impl Fn(&str) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<String>> + Send + 'static,
    {
        let fetch = Box::new(move |host: &str| Box::pin(fetch(host)) as BoxFuture<'static, _>);
        Self::new("OAUTHBEARER", None, OAuthBearer { fetch, tokens: CredentialCache::new() })
    }
}

/// Fetches a new token for the broker with the given host name.
type FetchToken = Box<dyn Fn(&str) -> BoxFuture<'static, Result<String>> + Send + Sync>;

struct OAuthBearer {
    fetch: FetchToken,
    tokens: CredentialCache<String>,
}

impl OAuthBearer {
    async fn token_for(&self, host: &str) -> Result<(String, CredentialStatus)> {
        self.tokens.get(async { validate_token(&(self.fetch)(host).await?) }).await
    }
}

impl Mechanism for OAuthBearer {
    fn begin<'a>(
        &'a self,
        host: &'a str,
        extensions: &'a Extensions,
    ) -> BoxFuture<'a, Result<LoginAttempt>> {
        Box::pin(async move {
            let (token, status) = self.token_for(host).await?;
            Ok(LoginAttempt { first: first_step(&token, extensions), status: Some(status) })
        })
    }

    fn token(&self) -> Option<BoxFuture<'_, Result<(String, CredentialStatus)>>> {
        // This token is for an HTTP server, so there is no broker's host name.
        Some(Box::pin(self.token_for("")))
    }
}

/// Trims a token, and fails if what remains cannot be a token. The error never quotes the text.
fn validate_token(token: &str) -> Result<String> {
    match token.trim_start_matches('\u{feff}').trim() {
        "" => Err(login_error("the OAUTHBEARER token is empty")),
        token if token.starts_with('{') || !token.bytes().all(|byte| byte.is_ascii_graphic()) => {
            Err(login_error(
                "the OAUTHBEARER token must stand alone: one word of ASCII, with no `Bearer` or JSON",
            ))
        }
        token => Ok(token.to_owned()),
    }
}

fn first_step(token: &str, extensions: &Extensions) -> SaslStep {
    let extensions: String =
        extensions.iter().flat_map(|(name, value)| [name, "=", value, "\x01"]).collect();
    SaslStep::new(format!("n,,\x01auth=Bearer {token}\x01{extensions}\x01"), |challenge| {
        // A non-empty reply means that the token was refused. The client must acknowledge that with
        // the byte 1, and the broker then sends the error.
        let acknowledge = || SaslStep::new([1], |_| Err(login_error("the token is not valid")));
        Ok((!challenge.is_empty()).then(acknowledge))
    })
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_first_message_holds_the_token_and_extensions() {
        let sasl = Sasl::oauth_token("abc.def\r\n").extension("logicalCluster", "lkc-1");
        let step = sasl.begin("broker").await.unwrap().first;
        assert_eq!(step.message, b"n,,\x01auth=Bearer abc.def\x01logicalCluster=lkc-1\x01\x01");
        assert!((step.on_reply)(b"").unwrap().is_none());
    }

    #[test]
    fn a_challenge_never_ends_in_success() {
        let step =
            (first_step("t", &[]).on_reply)(br#"{"status":"invalid_token"}"#).unwrap().unwrap();
        assert_eq!(step.message, [1]);
        assert!((step.on_reply)(b"").is_err());
    }

    #[test]
    fn a_malformed_token_is_refused_without_being_quoted() {
        for token in [" \n", "Bearer s3cret", "{\"access_token\":\"s3cret\"}", "s3cret\x01x=y"] {
            assert!(!validate_token(token).unwrap_err().to_string().contains("s3cret"));
        }
    }
}
