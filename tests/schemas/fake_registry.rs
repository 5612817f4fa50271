//! A fake Schema Registry on the loopback interface. A function supplies its replies, and it
//! records the requests.

use std::fs;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::thread;

use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

use crate::kseek::{encodings, testdata};

#[derive(Clone, Debug)]
pub(crate) struct Request {
    /// The URL's path, without the query.
    pub(crate) path: String,
    pub(crate) query: String,
    headers: Vec<(String, String)>,
}

impl Request {
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(found, _)| found == name).map(|(_, value)| value.as_str())
    }
}

/// If a reply's JSON has a member of this name, that member's text is sent as the whole body.
const RAW: &str = "$raw";

/// An HTTP status and a JSON body.
pub(crate) type Reply = (u16, Value);

pub(crate) struct FakeRegistry {
    pub(crate) url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl FakeRegistry {
    pub(crate) fn new(answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        Self::start(None, answer)
    }

    pub(crate) fn with_tls(config: ServerConfig) -> Self {
        Self::start(Some(Arc::new(config)), recorded_schemas)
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
                let tls = tls.clone();
                let answer = Arc::clone(&answer);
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

/// Replies with the schemas that the serializers registered for the topics in `testdata/schemas`.
pub(crate) fn recorded_schemas(request: &Request) -> Reply {
    confluent(&testdata(), request)
}

/// Replies with the schemas that were registered for the topics in `testdata/encodings`.
pub(crate) fn encodings_schemas(request: &Request) -> Reply {
    confluent(&encodings(), request)
}

/// Replies as a real Apicurio Registry did when the test data was made.
pub(crate) fn apicurio(request: &Request) -> Reply {
    let replies = read(&encodings().join("apicurio.json"));
    let Some(reply) = replies.get(&request.path) else { return error(404, "Not Found") };
    (reply["status"].as_u64().unwrap() as u16, json!({ RAW: reply["body"] }))
}

fn read(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

fn confluent(folder: &Path, request: &Request) -> Reply {
    match read(&folder.join("registry.json")).get(&request.path) {
        Some(reply) => (200, reply.clone()),
        None if request.path.starts_with("/schemas/") => error(40403, "Schema not found"),
        None if request.path.starts_with("/subjects/") => error(40401, "Subject not found"),
        None => error(404, "HTTP 404 Not Found"),
    }
}

/// Makes a reply with one of Confluent's error codes, whose first three digits are the HTTP status.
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
        let target = first.split(' ').nth(1).unwrap();
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let headers = headers.iter().map(|line| line.split_once(": ").unwrap());
        let headers =
            headers.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
        let request = Request { path: path.into(), query: query.into(), headers };
        let length = request.header("content-length").map_or(0, |it| it.parse().unwrap());
        stream.read_exact(&mut vec![0; length])?;
        let (status, body) = answer(request);
        let body = body[RAW].as_str().map_or_else(|| body.to_string(), String::from);
        let reply = format!(
            "HTTP/1.1 {status} -\r\ncontent-type: application/vnd.schemaregistry.v1+json\r\n\
             content-length: {}\r\n\r\n{body}",
            body.len()
        );
        stream.get_mut().write_all(reply.as_bytes())?;
        stream.get_mut().flush()?;
    }
}
