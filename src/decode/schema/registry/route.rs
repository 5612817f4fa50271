//! The proxy through which a registry is reached.

use ureq::Proxy;
use ureq::http::Uri;

use super::properties::Settings;
use crate::cluster::proxy;

const DIRECT: &str = "kseek.registry.direct";

/// The brokers' tunnel comes first, since the registry's address then means a host at its far end.
pub(super) fn choose(
    url: &Uri,
    socks5: Option<&str>,
    settings: &Settings,
) -> Result<Option<Proxy>, String> {
    let is_direct = settings.get(DIRECT).unwrap_or("false").to_ascii_lowercase().parse();
    let is_direct: bool = is_direct.map_err(|_| format!("{DIRECT}: expected true or false"))?;
    let tunnel = socks5.or(settings.get("kseek.socks5").filter(|_| !is_direct));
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

/// Java's client has `proxy.host` and `proxy.port`, and Python's a URL in `proxy`.
fn configured(settings: &Settings) -> Result<Option<Proxy>, String> {
    let url = match (settings.get("proxy.host"), settings.get("proxy.port"), settings.get("proxy"))
    {
        (Some(host), Some(port), _) if port.parse::<u16>().is_ok() => format!("{host}:{port}"),
        (Some(_), ..) => return Err("proxy.host needs a port's number in proxy.port".into()),
        (None, _, Some(url)) => url.to_owned(),
        (None, _, None) => return Ok(None),
    };
    Proxy::new(&url).map(Some).map_err(|_| "the schema registry's proxy is malformed".into())
}
