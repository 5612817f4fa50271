//! Chooses the proxy for an HTTP request from the environment, by curl's conventions, or converts
//! the brokers' SOCKS5 proxy for use with HTTP.
//!
//! Left to itself, ureq uses any of the proxy variables for any URL scheme, which would send plain
//! HTTP credentials to the proxy that was meant for HTTPS.

use std::env;
use std::net::IpAddr;

use ureq::http::Uri;
use ureq::{Proxy, ProxyProtocol};

use super::config_error;
use crate::cluster::tunnels::Socks5;
use crate::error::Result;

/// curl's default port for every kind of proxy but HTTPS.
const DEFAULT_PORT: u16 = 1080;

/// Returns the proxy that the environment names for `url`, or `None` to connect directly.
pub(crate) fn from_environment(url: &Uri) -> Result<Option<Proxy>> {
    choose(url, |name| env::var(name).ok())
}

/// Parses a SOCKS5 proxy as it is written for brokers. Host names are resolved by the proxy.
pub(crate) fn socks5(text: &str) -> Result<Proxy> {
    let Socks5 { address, login } = Socks5::new(text)?;
    let host = address.to_string();
    let host = host.rsplit_once(':').map_or(&*host, |(host, _)| host);
    let mut proxy = Proxy::builder(ProxyProtocol::Socks5h).host(host).port(address.port);
    if let Some(login) = &login {
        proxy = proxy.username(&login.user).password(&login.password);
    }
    proxy.build().map_err(|_| config_error("the SOCKS5 proxy's host is not valid in a URL"))
}

/// Like [`from_environment`], but reads the environment through `variable`.
fn choose(url: &Uri, variable: impl Fn(&str) -> Option<String>) -> Result<Option<Proxy>> {
    let first = |names: &[&'static str]| {
        names.iter().find_map(|&name| Some((name, variable(name).filter(|it| !it.is_empty())?)))
    };
    if let Some((_, list)) = first(&["no_proxy", "NO_PROXY"])
        && is_listed(url.host().unwrap_or_default(), &list)
    {
        return Ok(None);
    }
    // `HTTP_PROXY` does not count, since CGI sets it from a request's header.
    let names: &[_] = match url.scheme_str() {
        Some("https") => &["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"],
        _ => &["http_proxy", "all_proxy", "ALL_PROXY"],
    };
    let Some((name, text)) = first(names) else { return Ok(None) };
    // The error does not quote the text, which may hold a password.
    parse(&text).map(Some).map_err(|_| config_error(format!("{name} is not a proxy's URL")))
}

/// Parses a proxy's URL, and adds curl's default port if the URL has none.
fn parse(text: &str) -> Result<Proxy, ureq::Error> {
    let proxy = Proxy::new(text)?;
    if proxy.uri().port().is_some() || proxy.protocol() == ProxyProtocol::Https {
        return Ok(proxy);
    }
    Proxy::new(&format!("{}:{DEFAULT_PORT}", text.trim_end_matches('/')))
}

/// Whether a `no_proxy` list covers `host`. A name covers its subdomains too, and an address may
/// have a prefix length.
fn is_listed(host: &str, list: &str) -> bool {
    let host = host.trim_matches(['[', ']', '.']).to_ascii_lowercase();
    let mut items = list.split([',', ' ', '\t']).filter(|item| !item.is_empty());
    list == "*"
        || items.any(|item| match host.parse() {
            Ok(address) => is_in_network(address, item).unwrap_or(false),
            Err(_) => {
                let domain = item.trim_matches('.').to_ascii_lowercase();
                host == domain || host.ends_with(&format!(".{domain}"))
            }
        })
}

/// Whether `address` is in `network`, which is an address or a CIDR block. Returns `None` if
/// `network` is malformed or of the other IP version.
fn is_in_network(address: IpAddr, network: &str) -> Option<bool> {
    let (base, length) = match network.split_once('/') {
        Some((base, length)) => (base, length.parse().ok()?),
        None => (network, if address.is_ipv4() { 32 } else { 128 }),
    };
    let shared_bits = match (address, base.parse().ok()?) {
        (IpAddr::V4(a), IpAddr::V4(b)) => (a.to_bits() ^ b.to_bits()).leading_zeros(),
        (IpAddr::V6(a), IpAddr::V6(b)) => (a.to_bits() ^ b.to_bits()).leading_zeros(),
        _ => return None,
    };
    Some(shared_bits >= length)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(url: &str, environment: &str) -> Result<Option<String>> {
        let variable = |name: &str| {
            let mut settings = environment.split(';').filter_map(|it| it.split_once('='));
            settings.find(|(known, _)| *known == name).map(|(_, value)| value.to_owned())
        };
        let proxy = choose(&url.parse().unwrap(), variable)?;
        Ok(proxy.map(|proxy| format!("{}:{}", proxy.host(), proxy.port())))
    }

    #[test]
    fn a_variable_serves_its_own_scheme() {
        for (url, environment, expected) in [
            ("http://r", "HTTPS_PROXY=a:1;HTTP_PROXY=b:2", None),
            ("http://r", "ALL_PROXY=a:1;http_proxy=http://u:p@b:2/", Some("b:2")),
            ("http://r", "http_proxy=;ALL_PROXY=socks5h://a", Some("a:1080")),
            ("https://r", "http_proxy=a:1", None),
            ("https://r", "HTTPS_PROXY=a:1;https_proxy=b;all_proxy=c:3", Some("b:1080")),
        ] {
            assert_eq!(chosen(url, environment).unwrap().as_deref(), expected, "{environment}");
        }
        let error = chosen("http://r", "http_proxy=ftp://me:s3cret@a").unwrap_err().to_string();
        assert_eq!(error, "http_proxy is not a proxy's URL");
    }

    #[test]
    fn no_proxy_lists_domains_and_networks() {
        for (host, list, is_direct) in [
            ("r.corp", "*", true),
            ("R.corp", "other, corp", true),
            ("corp", ".corp", true),
            ("notcorp", "corp", false),
            ("10.1.2.3", "10.0.0.0/8", true),
            ("10.1.2.3", "10.0.0.0/16,2.3", false),
            ("[::1]", "127.0.0.1,::1", true),
        ] {
            let proxy =
                chosen(&format!("http://{host}:1"), &format!("all_proxy=a;NO_PROXY={list}"));
            assert_eq!(proxy.unwrap().is_none(), is_direct, "{host} in {list}");
        }
    }
}
