//! `kseek clusters`: lists the profiles in the config folder. It shows no secret, and connects to
//! nothing.
//!
//! A profile is a file of client properties for one cluster, which `-c NAME` selects.

use kseek::Properties;
use kseek::decode::Side;
use kseek::search::{ClusterProfile, Encoding};
use serde_json::{Value, json};

use crate::failure::{Failure, Result};
use crate::flags::Clusters;
use crate::print::{Column, ColumnKind, Listing};
use crate::report::Report;

const COLUMNS: [(&str, Column); 8] = [
    ("name", Column("NAME", ColumnKind::Key)),
    ("brokers", Column("BROKERS", ColumnKind::Word)),
    ("protocol", Column("PROTOCOL", ColumnKind::Word)),
    ("mechanism", Column("MECHANISM", ColumnKind::Word)),
    ("tunnel", Column("TUNNEL", ColumnKind::Word)),
    ("registry", Column("REGISTRY", ColumnKind::Word)),
    ("key_format", Column("KEYS", ColumnKind::Word)),
    ("value_format", Column("VALUES", ColumnKind::Word)),
];

pub(super) fn run(flags: &Clusters, report: &Report) -> Result<()> {
    let mut listing = Listing::new(flags.report.json, COLUMNS);
    let mut failure: Option<Failure> = None;
    let names = ClusterProfile::names();
    for name in &names {
        match describe(name) {
            Ok(row) => listing.print(&row)?,
            // One broken file must not hide the others.
            Err(error) => _ = failure.get_or_insert(error),
        }
    }
    listing.finish()?;
    if names.is_empty()
        && let Some(folder) = ClusterProfile::folder()
    {
        report.note(&format!(
            "there is no profile; each is a file NAME.properties in {}",
            folder.display()
        ));
    }
    failure.map_or(Ok(()), Err)
}

/// One profile's row, as a JSON object.
fn describe(name: &str) -> Result<Value> {
    let profile = ClusterProfile::load(name)?;
    let properties = profile.properties();
    let get = |key| properties.get(key).filter(|value| !value.is_empty());
    let protocol = get("security.protocol").unwrap_or("PLAINTEXT").to_uppercase();
    Ok(json!({
        "name": name,
        "brokers": get("bootstrap.servers").map(without_login),
        "mechanism": get("sasl.mechanism").filter(|_| protocol.starts_with("SASL")),
        "protocol": protocol,
        "tunnel": Some(tunnels(properties)).filter(|tunnel| !tunnel.is_empty()),
        "registry": get("schema.registry.url").map(without_login),
        "key_format": profile.encoding(Side::Key).map(Encoding::name),
        "value_format": profile.encoding(Side::Value).map(Encoding::name),
        "path": profile.path().to_string_lossy(),
    }))
}

/// Lists the settings that change the route to the brokers: a proxy, the bootstrap address for
/// everything, and address mappings.
fn tunnels(properties: &Properties) -> String {
    let get = |key| properties.get(key).filter(|value| !value.is_empty());
    let mut tunnels = Vec::new();
    if let Some(proxy) = get("kseek.socks5") {
        tunnels.push(format!("socks5 {}", without_login(proxy)));
    }
    if get("kseek.via.bootstrap").is_some_and(|it| it.eq_ignore_ascii_case("true")) {
        tunnels.push("via bootstrap".into());
    }
    tunnels.extend(get("kseek.map.broker").map(|mappings| mappings.replace(' ', "")));
    tunnels.join(",")
}

/// Removes anything that may be a secret from an address. A password can hold any character, so
/// everything up to the last `@` is removed. So is everything from a `?` or an `=` on, which is a
/// URL's query or another setting that has run into the address.
fn without_login(address: &str) -> String {
    let is_scheme = |(scheme, _): &(&str, _)| scheme.chars().all(char::is_alphanumeric);
    let (scheme, rest) = address.split_once("://").filter(is_scheme).unwrap_or(("", address));
    let place =
        rest.rsplit('@').next().and_then(|rest| rest.split(['?', '=']).next()).unwrap_or_default();
    if scheme.is_empty() { place.into() } else { format!("{scheme}://{place}") }
}
