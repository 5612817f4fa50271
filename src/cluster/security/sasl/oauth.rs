//! OAUTHBEARER (RFC 7628).

use std::path::PathBuf;
use std::sync::Arc;

use super::cache::{Cache, Lease};
use super::{Extensions, Login, Mechanism, Sasl, Step, command, login_error, off_thread};
use crate::cluster::security::{BoxFuture, read_file};
use crate::error::Result;

impl Sasl {
    /// OAUTHBEARER with one token. Logins fail once it has expired.
    pub fn oauth_token(token: impl Into<String>) -> Self {
        let token = token.into();
        Self::bearer(move |_| std::future::ready(Ok(token.clone())))
    }

    /// OAUTHBEARER with the token that a shell command prints. The command is run whenever
    /// [`oauth_callback`](Self::oauth_callback) would be called; its standard error is the caller's.
    pub fn oauth_command(command: impl Into<String>) -> Self {
        let line: Arc<str> = command.into().into();
        Self::bearer(move |_| {
            let line = line.clone();
            async move { Ok(text(&command::output("token", &line).await?)) }
        })
    }

    /// OAUTHBEARER with tokens from the caller.
    ///
    /// Connections share a token for up to a minute. The callback is called for the first of them, and
    /// sooner again if the broker says that the session ends, or refuses a token that has worked.
    /// An error from it fails the operation with [`ErrorKind::Authentication`](crate::ErrorKind::Authentication).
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
                callback()
                    .await
                    .map_err(|error| login_error(format!("the token callback failed: {error}")))
            }
        })
    }

    /// Reads the file anew for each token, since whoever mounts one also rotates it.
    pub(crate) fn oauth_file(path: PathBuf) -> Self {
        Self::bearer(move |_| {
            let path = path.clone();
            off_thread(move || Ok(text(&read_file(&path)?)))
        })
    }

    /// `source` is given the broker's host.
    pub(super) fn bearer<F>(source: impl Fn(&str) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<String>> + Send + 'static,
    {
        let source = Box::new(move |host: &str| Box::pin(source(host)) as BoxFuture<'static, _>);
        Self::new("OAUTHBEARER", None, Bearer { source, tokens: Cache::new() })
    }
}

type Source = Box<dyn Fn(&str) -> BoxFuture<'static, Result<String>> + Send + Sync>;

struct Bearer {
    source: Source,
    tokens: Cache<String>,
}

impl Bearer {
    async fn token_for(&self, host: &str) -> Result<(String, Lease)> {
        self.tokens.get(async { checked(&(self.source)(host).await?) }).await
    }
}

impl Mechanism for Bearer {
    fn begin<'a>(
        &'a self,
        host: &'a str,
        extensions: &'a Extensions,
    ) -> BoxFuture<'a, Result<Login>> {
        Box::pin(async move {
            let (token, lease) = self.token_for(host).await?;
            Ok(Login { first: first_step(&token, extensions), lease: Some(lease) })
        })
    }

    fn token(&self) -> Option<BoxFuture<'_, Result<(String, Lease)>>> {
        Some(Box::pin(self.token_for("")))
    }
}

fn checked(token: &str) -> Result<String> {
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

fn first_step(token: &str, extensions: &Extensions) -> Step {
    let extensions: String =
        extensions.iter().flat_map(|(name, value)| [name, "=", value, "\x01"]).collect();
    Step::new(format!("n,,\x01auth=Bearer {token}\x01{extensions}\x01"), |challenge| {
        // A challenge is a refusal; the broker states it as an error once it has been acknowledged.
        let acknowledge = || Step::new([1], |_| Err(login_error("the token is not valid")));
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
    async fn the_token_and_extensions_are_framed() {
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
    fn what_cannot_be_a_token_is_refused_unquoted() {
        for token in [" \n", "Bearer s3cret", "{\"access_token\":\"s3cret\"}", "s3cret\x01x=y"] {
            assert!(!checked(token).unwrap_err().to_string().contains("s3cret"));
        }
    }
}
