//! The trait for a proxy through which brokers are reached.

use std::fmt::Debug;

use tokio::net::TcpStream;

use crate::cluster::address::Address;
use crate::error::Result;
use crate::system::BoxFuture;

/// A proxy for TCP. This is a trait so that a program which sets no proxy links no SOCKS5 code.
pub(crate) trait Proxy: Debug + Send + Sync {
    /// The proxy's own address.
    fn address(&self) -> &Address;

    /// Asks the proxy, to which `socket` is connected, to forward the connection to `target`. The
    /// proxy resolves the host name, which often cannot be resolved on this machine.
    fn connect_to<'a>(
        &'a self,
        socket: &'a mut TcpStream,
        target: &'a Address,
    ) -> BoxFuture<'a, Result<()>>;
}
