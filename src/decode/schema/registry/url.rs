//! Parses and compares the URLs of schema registries.

use percent_encoding::percent_decode_str;
use ureq::http::Uri;

/// A URL, and the credentials that were taken out of it.
pub(super) struct SplitUrl {
    pub(super) url: String,
    /// `USER:PASSWORD`, with percent-encoding undone.
    pub(super) user: Option<String>,
}

/// Splits a list of URLs. A comma is a separator only before `http://` or `https://`, since a
/// password may hold commas.
pub(super) fn split_list(list: &str) -> impl Iterator<Item = &str> {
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

/// Validates a URL, and takes any `USER:PASSWORD@` out of it. The credentials end at the last `@`,
/// so that no part of an unescaped password stays in the URL, which may be shown.
pub(super) fn split_user(url: &str) -> Result<SplitUrl, String> {
    const INVALID: &str =
        "the schema registry's URL is not of the form http[s]://HOST[:PORT][/PATH]";
    let (scheme, rest) = url.split_once("://").ok_or(INVALID)?;
    let (user, location) =
        rest.rsplit_once('@').map_or((None, rest), |(user, at)| (Some(user), at));
    let url = format!("{}://{}", scheme.to_ascii_lowercase(), location.trim_end_matches('/'));
    let valid = url.parse::<Uri>().is_ok_and(|uri| {
        // Anything after the host must be a valid port.
        let host_alone = uri.authority().map(|authority| authority.as_str()) == uri.host();
        matches!(uri.scheme_str(), Some("http" | "https")) && (host_alone || uri.port().is_some())
    });
    if !valid || url.contains(['?', '#']) {
        return Err(INVALID.to_owned());
    }
    let user = user.map(|user| percent_decode_str(user).decode_utf8_lossy().into_owned());
    Ok(SplitUrl { url, user })
}

/// Whether the URL selects one of a Confluent registry's contexts (namespaces of schema ids).
pub(super) fn has_context(url: &str) -> bool {
    url.contains("/contexts/")
}

/// Whether two URLs lead to the same registry. They may differ in the context, or in which of
/// Apicurio's APIs they use. Any other difference in the path counts, since a gateway may send that
/// path to another registry.
pub(super) fn is_same_registry(a: &str, b: &str) -> bool {
    root(a).is_some_and(|a| Some(a) == root(b))
}

/// Normalizes a URL to its scheme, host, port and the path before any context or API. Returns
/// `None` if the URL is malformed.
fn root(url: &str) -> Option<String> {
    let uri: Uri = split_user(url).ok()?.url.parse().ok()?;
    let scheme = uri.scheme_str()?;
    let host = uri.host()?.to_ascii_lowercase();
    let port = uri.port_u16().unwrap_or(if scheme == "https" { 443 } else { 80 });
    let path = uri.path().split("/contexts/").next()?.split("/apis/").next()?;
    Some(format!("{scheme}://{host}:{port}{}", path.trim_end_matches('/')))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_registry_is_known_by_scheme_host_port_and_path() {
        for same in ["HTTPS://me:pw@R:443/", "https://r/contexts/.eu", "https://r/apis/ccompat/v7"]
        {
            assert!(is_same_registry("https://r", same), "{same}");
        }
        for other in ["http://r", "https://r:8081", "https://r.test", "https://r/test", ""] {
            assert!(!is_same_registry("https://r", other), "{other}");
        }
    }
}
