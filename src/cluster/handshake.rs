//! Opening a connection, up to where it can serve requests.

use super::address::Address;
use super::builder::Config;
use super::connection::{Connection, Terms};
use super::dial::dial;
use super::wire::{ApiVersions, Code};
use crate::error::{Error, ErrorKind, Result};

pub(super) async fn open(
    config: &Config,
    address: &Address,
    terms: Terms<'_>,
) -> Result<Connection> {
    let silent = |_| {
        Error::new(
            ErrorKind::Unreachable,
            format!("cannot connect: no answer in {:?}", terms.stall),
        )
    };
    let (stream, endpoint) =
        tokio::time::timeout(terms.stall, dial(config, address)).await.map_err(silent)??;
    let mut connection = Connection::new(stream, endpoint, config);
    match connection.call(ApiVersions, terms).await? {
        (Code::NONE, versions) => connection.versions = versions,
        (code, _) => return Err(code.error()),
    }
    Ok(connection)
}
