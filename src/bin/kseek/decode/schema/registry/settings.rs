//! Where the registry is and how to log in to it, from flags and client properties.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use ureq::http::{HeaderValue, Uri};
use ureq::tls::{Certificate, ClientCert, PrivateKey, RootCerts, TlsConfig};

use crate::text;

// The values are plain strings, checked later, because clap quotes a value that it rejects.
#[derive(clap::Args, Clone)]
#[group(id = "registry")]
pub(crate) struct Flags {
    /// A Confluent-compatible Schema Registry [property: schema.registry.url]
    #[arg(long, value_name = "URL")]
    schema_registry: Option<String>,

    /// Basic authentication for the registry [property: basic.auth.user.info]
    #[arg(
        long,
        value_name = "USER:PASSWORD",
        conflicts_with = "schema_registry_token",
        hide_short_help = true
    )]
    schema_registry_user: Option<String>,

    /// A bearer token for the registry [property: bearer.auth.token]
    #[arg(long, value_name = "TOKEN", allow_hyphen_values = true, hide_short_help = true)]
    schema_registry_token: Option<String>,

    /// PEM certificates to trust for the registry, in place of the system's
    #[arg(long, value_name = "FILE", hide_short_help = true)]
    schema_registry_ca: Option<PathBuf>,

    /// A PEM client certificate for the registry
    #[arg(long, value_name = "FILE", hide_short_help = true)]
    schema_registry_cert: Option<PathBuf>,

    /// That certificate's PEM key, if it is not in the same file
    #[arg(long, value_name = "FILE", hide_short_help = true)]
    schema_registry_key: Option<PathBuf>,
}

pub(super) struct Settings {
    /// Instances of one registry, to be tried in order.
    pub(super) servers: Vec<Server>,
    pub(super) tls: TlsConfig,
}

pub(super) struct Server {
    /// Holds no credentials, so it may be shown.
    pub(super) url: String,
    pub(super) headers: Vec<(&'static str, HeaderValue)>,
}

impl Server {
    pub(super) fn has_credentials(&self) -> bool {
        self.headers.iter().any(|&(name, _)| name == AUTHORIZATION)
    }
}

const AUTHORIZATION: &str = "authorization";

impl Flags {
    pub(crate) fn has_url(&self) -> bool {
        self.schema_registry.is_some()
    }

    /// The registry's URLs, with no credentials in them.
    pub(crate) fn urls(&self, config: &kseek::Properties) -> Result<Option<String>, String> {
        let (_, Some(typed)) = self.split_off_url(config) else { return Ok(None) };
        let urls = split_urls(&typed).map(|url| Ok(split_user(url)?.0));
        Ok(Some(urls.collect::<Result<Vec<_>, String>>()?.join(",")))
    }

    /// The other flags, and the URLs as they were typed, here or in the properties.
    pub(crate) fn split_off_url(&self, config: &kseek::Properties) -> (Self, Option<String>) {
        let mut rest = self.clone();
        let typed = rest.schema_registry.take().or_else(|| Properties(config).prefixed("url"));
        (rest, typed)
    }

    pub(super) fn resolve(&self, config: &kseek::Properties) -> Result<Option<Settings>, String> {
        let properties = Properties(config);
        let urls = self.schema_registry.clone().or_else(|| properties.prefixed("url"));
        let Some(urls) = urls else { return Ok(None) };
        let servers = split_urls(&urls).map(|url| self.server(url, &properties));
        let servers = servers.collect::<Result<Vec<_>, _>>()?;
        let mut tls = TlsConfig::builder().unversioned_rustls_crypto_provider(Arc::new(provider()));
        // Loading the system's roots takes longer than a whole look-up.
        tls = if servers.iter().any(|server| server.url.starts_with("https:")) {
            tls.root_certs(self.roots(&properties)?).client_cert(self.identity(&properties)?)
        } else {
            tls.root_certs(RootCerts::new_with_certs(&[]))
        };
        Ok(Some(Settings { servers, tls: tls.build() }))
    }

    fn server(&self, url: &str, properties: &Properties<'_>) -> Result<Server, String> {
        let (url, user_in_url) = split_user(url)?;
        let user = self.schema_registry_user.clone().or(user_in_url);
        let authorization = match (&self.schema_registry_token, user) {
            (Some(token), _) => Some(bearer(token)),
            (None, Some(user)) => Some(basic(&user)?),
            (None, None) => properties.authorization()?,
        };
        let headers = [
            (AUTHORIZATION, authorization),
            // Confluent Cloud wants these beside a token.
            ("target-sr-cluster", properties.get("bearer.auth.logical.cluster")),
            ("confluent-identity-pool-id", properties.get("bearer.auth.identity.pool.id")),
        ];
        let headers = headers.into_iter().filter_map(|(name, value)| {
            let value = HeaderValue::try_from(value?)
                .map_err(|_| format!("the schema registry's {name} holds a control character"));
            Some(value.map(|value| (name, value)))
        });
        Ok(Server { url, headers: headers.collect::<Result<_, _>>()? })
    }

    fn roots(&self, properties: &Properties<'_>) -> Result<RootCerts, String> {
        let names = ["ssl.ca.location", "ssl.truststore.location"];
        let roots = match self.schema_registry_ca.clone().or_else(|| properties.path(&names)) {
            Some(path) => certificates(&path)?,
            None => rustls_native_certs::load_native_certs().certs,
        };
        Ok(RootCerts::new_with_certs(&to_ureq(&roots)))
    }

    fn identity(&self, properties: &Properties<'_>) -> Result<Option<ClientCert>, String> {
        let names = ["ssl.certificate.location", "ssl.keystore.location"];
        let chain = self.schema_registry_cert.clone().or_else(|| properties.path(&names));
        let key =
            self.schema_registry_key.clone().or_else(|| properties.path(&["ssl.key.location"]));
        match (chain, key) {
            (Some(chain), key) => {
                client_certificate(&chain, key.as_ref().unwrap_or(&chain)).map(Some)
            }
            (None, Some(_)) => {
                Err("a key for the schema registry needs --schema-registry-cert".into())
            }
            (None, None) => Ok(None),
        }
    }
}

/// A client's properties, in which an empty value is no value.
struct Properties<'a>(&'a kseek::Properties);

impl Properties<'_> {
    fn authorization(&self) -> Result<Option<String>, String> {
        self.allow_only("basic.auth.credentials.source", &["USER_INFO", "URL"])?;
        self.allow_only("bearer.auth.credentials.source", &["STATIC_TOKEN"])?;
        match (self.get("basic.auth.user.info"), self.get("bearer.auth.token")) {
            (Some(_), Some(_)) => {
                Err("give either basic.auth.user.info or bearer.auth.token, not both".to_owned())
            }
            (Some(user), None) => basic(&user).map(Some),
            (None, token) => Ok(token.as_deref().map(bearer)),
        }
    }

    fn allow_only(&self, name: &str, known: &[&str]) -> Result<(), String> {
        match self.get(name) {
            Some(source) if !known.iter().any(|known| known.eq_ignore_ascii_case(&source)) => {
                Err(format!(
                    "{name}={source} is not supported; give --schema-registry-user or \
                     --schema-registry-token"
                ))
            }
            _ => Ok(()),
        }
    }

    fn path(&self, names: &[&str]) -> Option<PathBuf> {
        names.iter().find_map(|name| self.prefixed(name)).map(PathBuf::from)
    }

    /// For names that cannot be mistaken for the brokers' settings, and so may lack the prefix.
    fn get(&self, name: &str) -> Option<String> {
        self.prefixed(name).or_else(|| self.exact(name))
    }

    fn prefixed(&self, name: &str) -> Option<String> {
        self.exact(&format!("schema.registry.{name}"))
    }

    fn exact(&self, name: &str) -> Option<String> {
        self.0.get(name).filter(|value| !value.is_empty()).map(String::from)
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

fn basic(user: &str) -> Result<String, String> {
    if !user.contains(':') {
        return Err("the schema registry's user is not of the form USER:PASSWORD".to_owned());
    }
    Ok(format!("Basic {}", BASE64_STANDARD.encode(user)))
}

fn bearer(token: &str) -> String {
    format!("Bearer {}", token.trim())
}

fn client_certificate(chain_path: &Path, key_path: &Path) -> Result<ClientCert, String> {
    let chain = certificates(chain_path)?;
    let pem = read_pem(key_path)?;
    let keys = PrivateKeyDer::from_pem_slice(pem.as_bytes()).ok();
    let (checked, key) = keys
        .zip(PrivateKey::from_pem(pem.as_bytes()).ok())
        .ok_or_else(|| format!("{} holds no unencrypted PEM key", key_path.display()))?;
    // ureq would panic on a pair that rustls refuses.
    CertifiedKey::from_der(chain.clone(), checked, &provider()).map_err(|error| {
        format!("the key in {} is not for {}: {error}", key_path.display(), chain_path.display())
    })?;
    Ok(ClientCert::new_with_certs(&to_ureq(&chain), key))
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    // The parser's error is left out, since it can quote a line of a key.
    match CertificateDer::pem_slice_iter(read_pem(path)?.as_bytes()).collect::<Result<Vec<_>, _>>()
    {
        Ok(certificates) if !certificates.is_empty() => Ok(certificates),
        _ => Err(format!("{} holds no valid PEM certificate", path.display())),
    }
}

fn read_pem(path: &Path) -> Result<String, String> {
    text::read(path).map_err(|why| format!("{why}; the schema registry's TLS files must be PEM"))
}

fn to_ureq(certificates: &[CertificateDer<'_>]) -> Vec<Certificate<'static>> {
    certificates.iter().map(|der| Certificate::from_der(der).to_owned()).collect()
}

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but keeps the build small")]
fn provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}
