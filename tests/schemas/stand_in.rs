//! A Schema Registry on loopback that answers as Confluent's API is documented to.

use std::fs;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::thread;

use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

use crate::kseek::testdata;

#[derive(Clone, Debug)]
pub(crate) struct Request {
    /// Without the query.
    pub(crate) path: String,
    pub(crate) query: String,
    headers: Vec<(String, String)>,
}

impl Request {
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(found, _)| found == name).map(|(_, value)| value.as_str())
    }
}

pub(crate) type Reply = (u16, Value);

pub(crate) struct StandIn {
    pub(crate) url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl StandIn {
    pub(crate) fn new(answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        Self::start(None, answer)
    }

    pub(crate) fn with_tls(config: ServerConfig) -> Self {
        Self::start(Some(Arc::new(config)), recorded)
    }

    fn start(
        tls: Option<Arc<ServerConfig>>,
        answer: impl Fn(&Request) -> Reply + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let scheme = if tls.is_some() { "https" } else { "http" };
        let url = format!("{scheme}://{}", listener.local_addr().unwrap());
        let requests = Arc::<Mutex<Vec<Request>>>::default();
        let log = Arc::clone(&requests);
        let answer = Arc::new(move |request: Request| {
            log.lock().unwrap().push(request.clone());
            answer(&request)
        });
        thread::spawn(move || {
            for socket in listener.incoming().map(Result::unwrap) {
                let (tls, answer) = (tls.clone(), Arc::clone(&answer));
                thread::spawn(move || {
                    let mut rest = socket.try_clone()?;
                    let served = match tls.map(|tls| ServerConnection::new(tls).unwrap()) {
                        Some(tls) => serve(StreamOwned::new(tls, socket), &*answer),
                        None => serve(socket, &*answer),
                    };
                    // Closing with bytes unread would reset the connection, and lose a TLS alert.
                    io::copy(&mut rest, &mut io::sink()).and(served)
                });
            }
        });
        Self { url, requests }
    }

    pub(crate) fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

/// The schemas that the serializers registered for the recorded topics.
pub(crate) fn recorded(request: &Request) -> Reply {
    let replies = fs::read(testdata().join("registry.json")).unwrap();
    match serde_json::from_slice::<Value>(&replies).unwrap().get(&request.path) {
        Some(reply) => (200, reply.clone()),
        None if request.path.starts_with("/schemas/") => error(40403, "Schema not found"),
        None if request.path.starts_with("/subjects/") => error(40401, "Subject not found"),
        None => error(404, "HTTP 404 Not Found"),
    }
}

/// The first three digits of a code are its HTTP status.
pub(crate) fn error(code: u16, message: &str) -> Reply {
    (if code > 999 { code / 100 } else { code }, json!({ "error_code": code, "message": message }))
}

fn serve(stream: impl Read + Write, answer: &dyn Fn(Request) -> Reply) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    loop {
        let lines =
            stream.by_ref().lines().take_while(|line| !line.as_ref().is_ok_and(String::is_empty));
        let lines = lines.collect::<io::Result<Vec<_>>>()?;
        let Some((first, headers)) = lines.split_first() else { return Ok(()) };
        let target = first.strip_prefix("GET ").unwrap().split(' ').next().unwrap();
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let headers = headers.iter().map(|line| line.split_once(": ").unwrap());
        let headers =
            headers.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
        let (status, body) = answer(Request { path: path.into(), query: query.into(), headers });
        let body = body.to_string();
        let reply = format!(
            "HTTP/1.1 {status} -\r\ncontent-type: application/vnd.schemaregistry.v1+json\r\n\
             content-length: {}\r\n\r\n{body}",
            body.len()
        );
        stream.get_mut().write_all(reply.as_bytes())?;
        stream.get_mut().flush()?;
    }
}
