//! What stands between a client and the broker: a port forward, a SOCKS5 proxy and an identity provider.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};

use crate::broker::BROKER;

/// A user name and a password.
type Login = [&'static str; 2];

pub(crate) struct Server {
    pub(crate) address: String,
    log: Arc<Mutex<Vec<String>>>,
}

impl Server {
    /// Logs an empty line for each connection.
    pub(crate) fn forward(target: String) -> Self {
        Self::start(move |client, log| {
            log(String::new());
            splice(client, &target)
        })
    }

    /// Logs each address that is asked for. It has a route to one of them, by way of `target`.
    pub(crate) fn socks5(known: String, target: String, login: Option<Login>) -> Self {
        Self::start(move |mut client, log| {
            if !admit(&mut client, login)? {
                return Ok(());
            }
            let host = match take(&mut client)? {
                [5, 1, 0, 1] => Ipv4Addr::from(take::<4>(&mut client)?).to_string(),
                [5, 1, 0, 4] => format!("[{}]", Ipv6Addr::from(take::<16>(&mut client)?)),
                [5, 1, 0, 3] => take_counted(&mut client)?,
                request => panic!("not a request to connect: {request:?}"),
            };
            let wanted = format!("{host}:{}", u16::from_be_bytes(take(&mut client)?));
            log(wanted.clone());
            let host_unreachable = if wanted == known { 0 } else { 4 };
            client.write_all(&[5, host_unreachable, 0, 1, 0, 0, 0, 0, 0, 0])?;
            if wanted == known { splice(client, &target) } else { Ok(()) }
        })
    }

    /// Says these bytes to whoever calls, and then no more.
    pub(crate) fn saying(bytes: &'static [u8]) -> Self {
        Self::start(move |mut client, _| {
            client.write_all(bytes)?;
            client.shutdown(Shutdown::Write)?;
            io::copy(&mut client, &mut io::sink()).map(drop)
        })
    }

    /// Shows these certificates and signs with this key. Then it answers as no broker would.
    pub(crate) fn showing(chain: &[&str], key: &str) -> Self {
        let config = tls_config(chain, key);
        Self::start(move |client, log| {
            let session = rustls::ServerConnection::new(config.clone()).unwrap();
            let mut client = rustls::StreamOwned::new(session, client);
            client.read_exact(&mut [0])?;
            log("a request came".into());
            client.write_all(b"HTTP/1.1 400 -\r\n\r\n")?;
            io::copy(&mut client, &mut io::sink()).map(drop)
        })
    }

    /// Speaks HTTPS with the broker's certificate. Logs each request's credentials and body.
    pub(crate) fn token_endpoint(status: u16, body: String) -> Self {
        let config = tls_config(&["broker"], "broker");
        Self::start(move |client, log| {
            let session = rustls::ServerConnection::new(config.clone()).unwrap();
            let mut client = BufReader::new(rustls::StreamOwned::new(session, client));
            let mut head = String::new();
            while client.read_line(&mut head)? > "\r\n".len() {}
            assert!(head.starts_with("POST /token "), "{head}");
            let header = |name: &str| {
                let mut headers = head.lines().filter_map(|line| line.split_once(": "));
                headers.find(|(found, _)| found.eq_ignore_ascii_case(name)).unwrap().1
            };
            let form =
                io::read_to_string((&mut client).take(header("content-length").parse().unwrap()))?;
            log(format!("{} {form}", header("authorization")));
            write!(
                client.get_mut(),
                "HTTP/1.1 {status} -\r\ncontent-length: {}\r\n\r\n{body}",
                body.len()
            )?;
            client.get_mut().flush()
        })
    }

    pub(crate) fn log(&self) -> Vec<String> {
        self.log.lock().unwrap().clone()
    }

    fn start(
        serve: impl Fn(TcpStream, &dyn Fn(String)) -> io::Result<()> + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind(SocketAddr::from(([127, 0, 0, 1], 0))).unwrap();
        let server =
            Self { address: listener.local_addr().unwrap().to_string(), log: Arc::default() };
        let (serve, log) = (Arc::new(serve), server.log.clone());
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (serve, log) = (serve.clone(), log.clone());
                thread::spawn(move || serve(client, &|line| log.lock().unwrap().push(line)));
            }
        });
        server
    }
}

/// Nothing checks that the key is the certificate's, or that the chain is one.
fn tls_config(chain: &[&str], key: &str) -> Arc<ServerConfig> {
    let read = |name| CertificateDer::from_pem_file(BROKER.file(&format!("{name}.crt"))).unwrap();
    let key = PrivateKeyDer::from_pem_file(BROKER.file(&format!("{key}.key"))).unwrap();
    #[allow(deprecated, reason = "it is the provider that kseek is built with")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let key = provider.key_provider.load_private_key(key).unwrap();
    let identity = SingleCertAndKey::from(CertifiedKey::new(chain.iter().map(read).collect(), key));
    let config = ServerConfig::builder_with_provider(provider);
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    Arc::new(config.with_cert_resolver(Arc::new(identity)))
}

/// The opening of SOCKS5: a choice of method, and then the login, if there is one.
fn admit(client: &mut TcpStream, login: Option<Login>) -> io::Result<bool> {
    assert_eq!(take(client)?, [5]);
    let method = if login.is_some() { 2 } else { 0 };
    let is_offered = take_counted(client)?.as_bytes().contains(&method);
    client.write_all(&[5, if is_offered { method } else { 0xff }])?;
    let Some(login) = login.filter(|_| is_offered) else { return Ok(is_offered) };

    assert_eq!(take(client)?, [1]);
    let is_right = [take_counted(client)?, take_counted(client)?] == login;
    client.write_all(&[1, u8::from(!is_right)])?;
    Ok(is_right)
}

fn take_counted(stream: &mut TcpStream) -> io::Result<String> {
    let [length] = take(stream)?;
    io::read_to_string(stream.take(length.into()))
}

fn take<const N: usize>(stream: &mut TcpStream) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    stream.read_exact(&mut bytes).map(|()| bytes)
}

fn splice(client: TcpStream, target: &str) -> io::Result<()> {
    let broker = TcpStream::connect(target)?;
    let pump = |mut from: &TcpStream, mut to: &TcpStream| {
        _ = io::copy(&mut from, &mut to);
        _ = to.shutdown(Shutdown::Write);
    };
    thread::scope(|scope| {
        scope.spawn(|| pump(&client, &broker));
        pump(&broker, &client);
    });
    Ok(())
}
