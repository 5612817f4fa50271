//! Requests to the registry, and what to tell the user when they fail.

use std::thread;
use std::time::Duration;

use serde_json::Value;
use ureq::Agent;

use super::settings::{Server, Settings};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
/// The pauses before asking a busy or restarting registry again.
const BACKOFF: [Duration; 3] =
    [Duration::from_millis(100), Duration::from_millis(400), Duration::from_millis(1600)];
const MAX_REPLY_BYTES: u64 = 16 << 20;

pub(super) struct Http {
    agent: Agent,
    servers: Vec<Server>,
}

impl Http {
    pub(super) fn new(Settings { servers, tls }: Settings) -> Self {
        let config = Agent::config_builder()
            .http_status_as_error(false)
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .timeout_global(Some(REQUEST_TIMEOUT))
            // A redirect is most often to a login page, which is better named than followed.
            .max_redirects(0)
            .user_agent(concat!("kseek/", env!("CARGO_PKG_VERSION")))
            .accept("application/vnd.schemaregistry.v1+json, application/json")
            .tls_config(tls)
            .build();
        Self { agent: config.into(), servers }
    }

    /// Asks each server in turn until one answers. `None` is its word that there is no such thing.
    pub(super) fn get<T>(
        &self,
        path: &str,
        read: fn(&Value) -> Option<T>,
    ) -> Result<Option<T>, String> {
        let mut failures = Vec::new();
        for server in &self.servers {
            let reply = self.request_patiently(server, path);
            match reply.and_then(|reply| reply.interpret(server, path, read)) {
                Ok(found) => return Ok(found),
                Err(why) => failures.push(format!("the schema registry at {} {why}", server.url)),
            }
        }
        Err(failures.join("; "))
    }

    fn request_patiently(&self, server: &Server, path: &str) -> Result<Reply, String> {
        let mut pauses = BACKOFF.into_iter();
        loop {
            let reply = self.request(server, path);
            let passing = match &reply {
                Ok(reply) => matches!(reply.status, 408 | 429 | 500 | 502..=504),
                // A kept connection may have been closed since its last use.
                Err(ureq::Error::Io(error)) => is_hang_up(error),
                Err(_) => false,
            };
            match pauses.next() {
                Some(pause) if passing => thread::sleep(pause),
                _ => return reply.map_err(|error| describe(&error)),
            }
        }
    }

    fn request(&self, server: &Server, path: &str) -> Result<Reply, ureq::Error> {
        let mut request = self.agent.get(format!("{}/{path}", server.url));
        for (name, value) in &server.headers {
            request = request.header(*name, value);
        }
        let mut response = request.call()?;
        let body = response.body_mut().with_config().limit(MAX_REPLY_BYTES).read_to_vec()?;
        let json = serde_json::from_slice(&body).unwrap_or_default();
        Ok(Reply { status: response.status().as_u16(), json })
    }
}

struct Reply {
    status: u16,
    /// Null if the body is not JSON.
    json: Value,
}

impl Reply {
    /// The body is never quoted, since gateways echo the request, credentials and all.
    fn interpret<T>(
        self,
        server: &Server,
        path: &str,
        read: fn(&Value) -> Option<T>,
    ) -> Result<Option<T>, String> {
        const CHECK_URL: &str = "check the URL and its path";
        // An unknown schema has a five-digit code. A plain 404 is an unknown path, which for a
        // GUID only means a registry from before they were introduced.
        let has_no_such = self.json["error_code"].as_u64().is_some_and(|code| code / 100 == 404)
            || path.starts_with("schemas/guids/");
        match self.status {
            200 => read(&self.json)
                .map(Some)
                .ok_or_else(|| format!("answered /{path} with no schema; {CHECK_URL}")),
            404 if has_no_such => Ok(None),
            401 if !server.has_credentials() => Err("wants credentials (HTTP 401); give \
                 --schema-registry-user or --schema-registry-token"
                .to_owned()),
            401 => Err("refused the credentials (HTTP 401)".to_owned()),
            403 => Err(format!("does not permit reading /{path} (HTTP 403)")),
            status @ (300..=399 | 404) => {
                Err(format!("answered /{path} with HTTP {status}; {CHECK_URL}"))
            }
            status => Err(format!("answered /{path} with HTTP {status}")),
        }
    }
}

fn is_hang_up(error: &std::io::Error) -> bool {
    use std::io::ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
    matches!(error.kind(), BrokenPipe | ConnectionReset | UnexpectedEof)
}

fn describe(error: &ureq::Error) -> String {
    use rustls::{AlertDescription, CertificateError, Error as Tls};
    let tls = match error {
        ureq::Error::Rustls(error) => Some(error),
        ureq::Error::Io(error) => error.get_ref().and_then(|inner| inner.downcast_ref()),
        _ => None,
    };
    match (tls, error) {
        (Some(Tls::InvalidCertificate(CertificateError::UnknownIssuer)), _) => {
            "has a certificate that is not trusted; give its CA with --schema-registry-ca".into()
        }
        (Some(Tls::AlertReceived(AlertDescription::CertificateRequired)), _) => {
            "wants a client certificate; give it with --schema-registry-cert".into()
        }
        (Some(Tls::InvalidMessage(_)), _) => "does not speak TLS; try http://".into(),
        (Some(tls), _) => format!("failed the TLS handshake: {tls}"),
        (None, ureq::Error::Protocol(_)) => "did not answer in HTTP; it may want https://".into(),
        (None, ureq::Error::Timeout(_)) => "did not answer in time".into(),
        (None, ureq::Error::Io(error)) => format!("cannot be reached: {error}"),
        (None, error) => format!("cannot be reached: {error}"),
    }
}
