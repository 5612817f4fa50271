//! The client's side of SOCKS5 (RFC 1928), with no login.

use std::io::{Error, Result};
use std::net::IpAddr;

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::Io;
use crate::cluster::address::Address;

const VERSION: u8 = 5;
const NO_LOGIN: u8 = 0;
const CONNECT: u8 = 1;
const IPV4: u8 = 1;
const NAME: u8 = 3;
const IPV6: u8 = 4;

/// Leaves `proxy` connected to `target`. The proxy resolves the name, which often means nothing here.
pub(super) async fn connect(proxy: &mut impl Io, target: &Address) -> Result<()> {
    let not_socks = || Error::other("it does not speak SOCKS5");
    let request = request(target)?;

    proxy.write_all(&[VERSION, 1, NO_LOGIN]).await?;
    match proxy.read_u16().await.map_err(|_| not_socks())?.to_be_bytes() {
        [VERSION, NO_LOGIN] => {}
        [VERSION, _] => return Err(Error::other("it wants a login, which kseek does not support")),
        _ => return Err(not_socks()),
    }

    proxy.write_all(&request).await?;
    // OpenSSH hangs up where it cannot connect.
    let reply = proxy.read_u32().await.map_err(|_| Error::other("it cannot reach this address"))?;
    let host_bytes = match reply.to_be_bytes() {
        [VERSION, 0, _, IPV4] => 4,
        [VERSION, 0, _, IPV6] => 16,
        [VERSION, 0, _, NAME] => proxy.read_u8().await?.into(),
        [VERSION, code @ 1..=u8::MAX, ..] => return Err(Error::other(refusal(code))),
        _ => return Err(not_socks()),
    };
    let mut bound_address = vec![0; host_bytes + size_of::<u16>()];
    proxy.read_exact(&mut bound_address).await?;
    Ok(())
}

fn request(target: &Address) -> Result<Vec<u8>> {
    let host = match target.host.parse() {
        Ok(IpAddr::V4(ip)) => [&[IPV4][..], &ip.octets()].concat(),
        Ok(IpAddr::V6(ip)) => [&[IPV6][..], &ip.octets()].concat(),
        Err(_) => {
            let length = u8::try_from(target.host.len())
                .map_err(|_| Error::other("the host name is too long"))?;
            [&[NAME, length], target.host.as_bytes()].concat()
        }
    };
    Ok([&[VERSION, CONNECT, 0], &host[..], &target.port.to_be_bytes()].concat())
}

fn refusal(code: u8) -> &'static str {
    match code {
        2 => "its rules do not allow this address",
        3 => "network unreachable",
        4 => "host unreachable",
        5 => "connection refused",
        6 => "timed out",
        8 => "it does not support this kind of address",
        _ => "it cannot reach this address",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What is left for Kafka after a proxy has said `replies`.
    async fn rest(replies: &'static [u8]) -> Result<Vec<u8>> {
        let mut proxy = tokio::io::join(replies, tokio::io::sink());
        connect(&mut proxy, &Address::new("kafka", 9092)).await?;
        Ok(proxy.reader().to_vec())
    }

    #[tokio::test]
    async fn the_whole_reply_is_read_and_no_more() {
        assert_eq!(rest(b"\x05\0\x05\0\0\x01addrPPrest").await.unwrap(), b"rest");
        assert_eq!(rest(b"\x05\0\x05\0\0\x03\x02abPPrest").await.unwrap(), b"rest");
        assert_eq!(rest(b"\x05\0\x05\0\0\x04sixteen  bytes..PPrest").await.unwrap(), b"rest");
    }

    #[tokio::test]
    async fn a_refusal_says_why() {
        for (replies, cause) in [
            (&b"HTTP/1.1 400"[..], "does not speak SOCKS5"),
            (b"\x05\xff", "wants a login"),
            (b"\x05\0", "cannot reach"),
            (b"\x05\0\x05\x05\0\x01", "connection refused"),
        ] {
            assert!(rest(replies).await.unwrap_err().to_string().contains(cause), "{cause}");
        }
    }
}
