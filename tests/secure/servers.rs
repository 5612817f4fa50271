//! Small servers for the tests: a port forward, a SOCKS5 proxy, an identity provider and fake
//! brokers.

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
type ProxyCredentials = [&'static str; 2];

/// A server on the loopback interface, which logs lines for a test to inspect.
pub(crate) struct TestServer {
    pub(crate) address: String,
    log: Arc<Mutex<Vec<String>>>,
}

impl TestServer {
    /// Starts a port forward to `target`, which logs an empty line for each connection.
    pub(crate) fn forward(target: String) -> Self {
        Self::start(move |client, log| {
            log(String::new());
            splice(client, &target)
        })
    }

    /// Starts a SOCKS5 proxy that logs each requested address. It connects a request for `known` to
    /// `target`, and reports any other address as unreachable.
    pub(crate) fn socks5(known: String, target: String, login: Option<ProxyCredentials>) -> Self {
        Self::start(move |mut client, log| {
            if !negotiate(&mut client, login)? {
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

    /// Starts a server that sends these bytes on each connection, and then closes its side.
    pub(crate) fn sending(bytes: &'static [u8]) -> Self {
        Self::start(move |mut client, _| {
            client.write_all(bytes)?;
            client.shutdown(Shutdown::Write)?;
            io::copy(&mut client, &mut io::sink()).map(drop)
        })
    }

    /// Starts a TLS server that presents this chain and signs with this key. If a request arrives,
    /// it logs that and sends a reply that is not Kafka's.
    pub(crate) fn presenting(chain: &[&str], key: &str) -> Self {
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

    /// Starts an HTTPS token endpoint with the broker's certificate, which gives this reply. It
    /// logs each request's credentials and body.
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
        let serve = Arc::new(serve);
        let log = server.log.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let serve = serve.clone();
                let log = log.clone();
                thread::spawn(move || serve(client, &|line| log.lock().unwrap().push(line)));
            }
        });
        server
    }
}

/// Makes a server's TLS settings from named files. The key need not match the certificate, and the
/// chain need not be valid.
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

/// Performs the SOCKS5 method negotiation and any password check, and returns whether they
/// succeeded.
fn negotiate(client: &mut TcpStream, login: Option<ProxyCredentials>) -> io::Result<bool> {
    assert_eq!(take(client)?, [5]);
    let method = if login.is_some() { 2 } else { 0 };
    let is_offered = take_counted(client)?.as_bytes().contains(&method);
    client.write_all(&[5, if is_offered { method } else { 0xff }])?;
    if !is_offered {
        return Ok(false);
    }
    let Some(login) = login else { return Ok(true) };

    assert_eq!(take(client)?, [1]);
    let is_right = [take_counted(client)?, take_counted(client)?] == login;
    client.write_all(&[1, u8::from(!is_right)])?;
    Ok(is_right)
}

/// Reads a string that follows its one-byte length.
fn take_counted(stream: &mut TcpStream) -> io::Result<String> {
    let [length] = take(stream)?;
    io::read_to_string(stream.take(length.into()))
}

fn take<const N: usize>(stream: &mut TcpStream) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    stream.read_exact(&mut bytes).map(|()| bytes)
}

/// Connects to `target`, and copies bytes both ways until both sides have closed.
fn splice(client: TcpStream, target: &str) -> io::Result<()> {
    let broker = TcpStream::connect(target)?;
    let copy = |mut from: &TcpStream, mut to: &TcpStream| {
        _ = io::copy(&mut from, &mut to);
        _ = to.shutdown(Shutdown::Write);
    };
    thread::scope(|scope| {
        scope.spawn(|| copy(&client, &broker));
        copy(&broker, &client);
    });
    Ok(())
}
