//! Chooses the proxy, if any, through which a schema registry is reached.

use ureq::Proxy;
use ureq::http::Uri;

use super::properties::RegistryProperties;
use crate::cluster::proxy;

/// The property that keeps the registry's requests out of the brokers' SOCKS5 proxy.
const DIRECT: &str = "kseek.registry.direct";

/// Returns the proxy for `url`, or `None` to connect directly.
///
/// `socks5` is the proxy that was given for the registry itself. If that is `None` and the brokers
/// are reached through a SOCKS5 proxy, their proxy is used, since the registry's address then means
/// a host behind it. The environment's proxy counts only if no other is set.
pub(super) fn choose(
    url: &Uri,
    socks5: Option<&str>,
    settings: &RegistryProperties,
) -> Result<Option<Proxy>, String> {
    let is_direct = settings.get(DIRECT).unwrap_or("false").to_ascii_lowercase().parse();
    let is_direct: bool = is_direct.map_err(|_| format!("{DIRECT}: expected true or false"))?;
    let brokers_proxy = if is_direct { None } else { settings.get("kseek.socks5") };
    let tunnel = socks5.or(brokers_proxy);
    let chosen = match (tunnel, configured(settings)?) {
        (Some(_), Some(_)) => {
            return Err(format!(
                "the schema registry cannot be reached through both proxy.host and a SOCKS5 \
                 proxy; unset the first, or set {DIRECT}=true"
            ));
        }
        (Some(tunnel), None) => proxy::socks5(tunnel).map(Some),
        (None, Some(proxy)) => Ok(Some(proxy)),
        (None, None) => proxy::from_environment(url),
    };
    chosen.map_err(|error| error.to_string())
}

/// Returns the HTTP proxy that the properties name. Java's client has `proxy.host` and
/// `proxy.port`, and Python's has a URL in `proxy`.
fn configured(settings: &RegistryProperties) -> Result<Option<Proxy>, String> {
    let url = match (settings.get("proxy.host"), settings.get("proxy.port"), settings.get("proxy"))
    {
        (Some(host), Some(port), _) if port.parse::<u16>().is_ok() => format!("{host}:{port}"),
        (Some(_), ..) => return Err("proxy.host needs a port's number in proxy.port".into()),
        (None, _, Some(url)) => url.to_owned(),
        (None, _, None) => return Ok(None),
    };
    Proxy::new(&url).map(Some).map_err(|_| "the schema registry's proxy is malformed".into())
}
