//! Tests of which proxy a registry is reached through, and of which registries are sent the
//! credentials in a properties file.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::thread;

use kseek::decode::{Decoder, Registry, Side};
use kseek::logdir::LogDir;
use kseek::{Properties, Query};
use serde_json::json;

use crate::fake_registry::{FakeRegistry, error};
use crate::kseek::{CommandOutput, ScratchDir};

/// The `Authorization` header for `me:hunter2`.
const AUTHORIZATION: &str = "Basic bWU6aHVudGVyMg==";

/// Starts a registry whose only schema decodes the test's record as `name`. The output therefore
/// shows which registry was asked.
fn registry(name: &str) -> FakeRegistry {
    let schema = json!({ "type": "enum", "name": "E", "symbols": [name] }).to_string();
    FakeRegistry::new(move |_| (200, json!({ "schema": schema })))
}

fn scratch() -> ScratchDir {
    let scratch = ScratchDir::new();
    scratch.partition(0, &[[0, 0, 0, 0, 1, 0]]);
    scratch
}

fn read(scratch: &ScratchDir, flags: &str, environment: &[(&str, &str)]) -> CommandOutput {
    let output = Command::new(env!("CARGO_BIN_EXE_kseek"))
        .env_clear()
        .envs(environment.iter().copied())
        .env("XDG_CONFIG_HOME", scratch.path())
        .current_dir(scratch.path())
        .args("read t --json --no-index --log-dir logs --value-format registry".split(' '))
        .args(flags.split_whitespace())
        .output()
        .unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    CommandOutput { code: output.status.code(), stdout, stderr }
}

/// Returns the first value of this header among the requests that the registry received.
fn received_header(registry: &FakeRegistry, header: &str) -> Option<String> {
    registry.requests().iter().find_map(|request| request.header(header).map(String::from))
}

/// A proxy that connects every client to one registry, whatever address the client asks for.
/// `asked` records those requests.
struct Proxy {
    address: String,
    asked: Arc<Mutex<Vec<String>>>,
}

impl Proxy {
    fn new(far: &FakeRegistry, handshake: fn(&mut TcpStream) -> io::Result<String>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let asked = Arc::default();
        let proxy = Self { address, asked: Arc::clone(&asked) };
        let far = far.url.clone();
        thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                asked.lock().unwrap().push(handshake(&mut client).unwrap());
                let server = TcpStream::connect(far.trim_start_matches("http://")).unwrap();
                for (from, to) in [(&client, &server), (&server, &client)] {
                    let mut from = from.try_clone().unwrap();
                    let mut to = to.try_clone().unwrap();
                    thread::spawn(move || io::copy(&mut from, &mut to));
                }
            }
        });
        proxy
    }
}

/// Performs a SOCKS5 proxy's side of a handshake that requires a password. Returns
/// `USER:PASSWORD@HOST`.
fn socks5(client: &mut TcpStream) -> io::Result<String> {
    fn bytes(client: &mut TcpStream, count: u8) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; count.into()];
        client.read_exact(&mut bytes).map(|()| bytes)
    }
    fn text(client: &mut TcpStream) -> io::Result<String> {
        let length = bytes(client, 1)?[0];
        Ok(String::from_utf8_lossy(&bytes(client, length)?).into())
    }
    bytes(client, 1)?;
    text(client)?;
    client.write_all(&[5, 2])?;
    bytes(client, 1)?;
    let user = text(client)?;
    let password = text(client)?;
    client.write_all(&[1, 0])?;
    let host = match bytes(client, 4)?[3] {
        3 => text(client)?,
        _ => format!("{:?}", bytes(client, 4)?),
    };
    bytes(client, 2)?;
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])?;
    Ok(format!("{user}:{password}@{host}"))
}

/// Performs an HTTP proxy's side of a `CONNECT` handshake, and returns the request line.
fn connect(client: &mut TcpStream) -> io::Result<String> {
    let lines = BufReader::new(&*client).lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    Ok(head[0].clone())
}

#[test]
fn the_registry_is_at_the_far_end_of_the_tunnel() {
    let scratch = scratch();
    let near = registry("near");
    let far = registry("far");
    let tunnel = Proxy::new(&far, socks5);
    let url = near.url.replace("127.0.0.1", "localhost");
    let proxy = format!("u:p@ss@{}", tunnel.address);
    scratch.file(
        "kseek/prod.properties",
        format!("schema.registry.url={url}\nbasic.auth.user.info=me:hunter2\nkseek.socks5={proxy}"),
    );
    for flags in ["-c prod", "--config prod", &format!("--schema-registry {url} --socks5 {proxy}")]
    {
        assert_eq!(read(&scratch, flags, &[("no_proxy", "*")]).values(), ["far"], "{flags}");
    }
    assert_eq!(*tunnel.asked.lock().unwrap(), ["u:p@ss@localhost"; 3]);
    assert!(near.requests().is_empty());

    assert_eq!(read(&scratch, "-c prod -X kseek.registry.direct=true", &[]).values(), ["near"]);
    read(&scratch, "-c prod -X proxy.host=127.0.0.1 -X proxy.port=1", &[])
        .assert_fails("kseek.registry.direct");
}

#[test]
fn an_http_proxy_comes_from_the_properties_or_its_schemes_variable() {
    let scratch = scratch();
    let near = registry("near");
    let far = registry("far");
    let proxy = Proxy::new(&far, connect);
    let address = &*proxy.address;
    let url = format!("--schema-registry {}", near.url);
    for (environment, expected) in [
        (&[("HTTPS_PROXY", address), ("HTTP_PROXY", address)][..], "near"),
        (&[("http_proxy", address), ("NO_PROXY", "127.0.0.0/8")], "near"),
        (&[("http_proxy", address)], "far"),
    ] {
        assert_eq!(read(&scratch, &url, environment).values(), [expected], "{environment:?}");
    }
    let properties = format!("-X proxy.host={}", address.replace(':', " -X proxy.port="));
    assert_eq!(read(&scratch, &format!("{url} {properties}"), &[]).values(), ["far"]);
    let asked = format!("CONNECT {} HTTP/1.1", near.url.trim_start_matches("http://"));
    assert_eq!(*proxy.asked.lock().unwrap(), [&*asked; 2]);
}

#[test]
fn a_files_login_goes_only_to_the_registry_that_it_names() {
    let scratch = scratch();
    let own = registry("own");
    let other = registry("other");
    let login = "basic.auth.user.info=me:hunter2\nrequest.header.X-Api-Key=hunter2";
    scratch.file("login", login).file("prod", format!("{login}\nschema.registry.url={}", own.url));
    let to_other = format!("--schema-registry {}", other.url);
    for (flags, config) in [
        (format!("--config prod {to_other}"), ""),
        (format!("--config prod -X schema.registry.url={}", other.url), ""),
        (format!("--config prod {to_other},{}", own.url), ""),
        (to_other.clone(), "prod"),
        (to_other.clone(), "login"),
    ] {
        assert_eq!(read(&scratch, &flags, &[("KSEEK_CONFIG", config)]).values(), ["other"]);
        assert_eq!(
            [received_header(&other, "authorization"), received_header(&other, "x-api-key")],
            [None, None],
            "{flags}"
        );
    }

    let in_context = format!("--config prod --schema-registry {}/contexts/.eu", own.url);
    assert_eq!(read(&scratch, &in_context, &[]).values(), ["own"]);
    assert_eq!(received_header(&own, "authorization").unwrap(), AUTHORIZATION);
    assert_eq!(received_header(&own, "x-api-key").unwrap(), "hunter2");
    for typed in ["--config login", "--config prod -X basic.auth.user.info=me:hunter2"] {
        let named = registry("named");
        read(&scratch, &format!("{typed} --schema-registry {}", named.url), &[]).values();
        assert_eq!(received_header(&named, "authorization").unwrap(), AUTHORIZATION, "{typed}");
    }
    let guarded = FakeRegistry::new(|_| error(401, ""));
    read(&scratch, &format!("--config prod --schema-registry {}", guarded.url), &[])
        .assert_fails("go only to the registry that it names");
}

#[test]
fn the_library_keeps_a_files_login_from_another_registry_too() {
    let scratch = scratch();
    let own = registry("own");
    let other = registry("other");
    scratch.file("c", format!("schema.registry.url={}\nbasic.auth.user.info=me:hunter2", own.url));
    let properties = Properties::load(scratch.path().join("c")).unwrap();
    let topic = LogDir::open([scratch.path().join("logs")]).unwrap().topic("t").unwrap();
    let record = topic.scan(Query::forward()).next().unwrap().unwrap();
    for (registry, login) in [(&own, Some(AUTHORIZATION)), (&other, None)] {
        let client =
            Registry::builder().properties(&properties).url(&registry.url).build().unwrap();
        Decoder::registry(Side::Value, &client).decode(&record.view(), &mut Vec::new()).unwrap();
        assert!(!registry.requests().is_empty());
        assert_eq!(received_header(registry, "authorization").as_deref(), login);
    }
}

#[test]
fn an_index_and_a_second_source_get_no_login_that_is_not_theirs() {
    let scratch = scratch();
    let a = registry("a");
    let b = registry("b");
    scratch.kseek(&format!("index t --on /x --json --schema-registry {}", a.url)).records();
    scratch.partition(0, &[[0, 0, 0, 0, 1, 0]; 2]).file("login", "basic.auth.user.info=me:hunter2");
    let before = a.requests().len();
    scratch.kseek("index t --json --config login").records();
    assert!(a.requests().len() > before);

    scratch.file("kseek/b.properties", format!("schema.registry.url={}", b.url));
    scratch
        .kseek(&format!(
            "diff t b:t --value-format registry -X schema.registry.url={} \
             --schema-registry-user me:hunter2",
            a.url
        ))
        .assert_fails("two schema registries");
    assert_eq!(
        [received_header(&a, "authorization"), received_header(&b, "authorization")],
        [None, None]
    );
}

#[test]
fn a_placeholder_is_filled_in_or_refused_and_never_sent() {
    let scratch = scratch();
    let registry = registry("ok");
    scratch.file(
        "app.properties",
        "spring.kafka.properties.schema.registry.url=${REGISTRY}\n\
         spring.kafka.consumer.properties.basic.auth.user.info=${USER:me}:${env:PASSWORD}",
    );
    let environment = [("REGISTRY", &*registry.url), ("PASSWORD", "hunter2")];
    let run = |environment| read(&scratch, "--config app.properties", environment);
    run(&environment[..1]).assert_fails("variable PASSWORD is not set");
    run(&environment[1..]).assert_fails("${REGISTRY} is not set");
    assert!(registry.requests().is_empty());
    assert_eq!(run(&environment).values(), ["ok"]);
    assert_eq!(received_header(&registry, "authorization").unwrap(), AUTHORIZATION);
}

#[test]
fn an_unsupported_property_that_affects_decoding_or_the_connection_is_refused() {
    let scratch = scratch();
    let registry = registry("ok");
    for key in [
        "context.name.strategy",
        "value.subject.name.strategy",
        "value.schema.id.deserializer",
        "proxy.host",
        "schema.registry.ssl.crl.location",
        "kseek.registry.direct",
    ] {
        let flags = format!("--schema-registry {} -X {key}=com.example.Own", registry.url);
        read(&scratch, &flags, &[]).assert_fails(key);
    }
    assert!(registry.requests().is_empty());
}

#[test]
fn a_login_in_the_files_url_serves_all_of_that_registry() {
    let scratch = scratch();
    let own = registry("own");
    let other = registry("other");
    scratch.file("c", format!("schema.registry.url={}", own.url.replace("//", "//me:hunter2@")));
    let last_login = |registry: &FakeRegistry, flags: &str| {
        let url = format!("{}/contexts/.eu", registry.url);
        read(&scratch, &format!("--config ./c {}", flags.replace("URL", &url)), &[]).values();
        registry.requests().last().unwrap().header("authorization").map(String::from)
    };
    for flags in ["--schema-registry URL", "-X schema.registry.url=URL"] {
        assert_eq!(last_login(&own, flags).unwrap(), AUTHORIZATION);
        assert_eq!(last_login(&other, flags), None);
    }
    let typed = last_login(&own, "--schema-registry URL -X bearer.auth.token=t0ken");
    assert_eq!(typed.unwrap(), "Bearer t0ken");
}

#[test]
fn an_empty_placeholder_does_not_free_the_login_for_another_registry() {
    let scratch = scratch();
    let other = registry("other");
    scratch.file("c", "schema.registry.url=${env:URL}\nbasic.auth.user.info=me:hunter2");
    read(&scratch, "--config ./c", &[("URL", "")]).assert_fails("${env:URL} is empty");
    let flags = format!("--config ./c --schema-registry {}", other.url);
    assert_eq!(read(&scratch, &flags, &[("URL", "")]).values(), ["other"]);
    assert_eq!(received_header(&other, "authorization"), None);
}

#[test]
fn credentials_from_the_environment_do_not_go_through_a_proxy_from_a_flag() {
    let scratch = scratch();
    let near = registry("near");
    let far = registry("far");
    let tunnel = Proxy::new(&far, socks5);
    let proxy = Proxy::new(&far, connect);
    let url = format!("schema.registry.url={}", near.url);
    scratch.file("open", &url).file("login", format!("{url}\nbasic.auth.user.info=me:hunter2"));
    let by_tunnel = format!("--socks5 u:p@{}", tunnel.address);
    let run = |flags: &str, config| read(&scratch, flags, &[("KSEEK_CONFIG", config)]);
    for flags in [&by_tunnel, &format!("-X proxy=http://{}", proxy.address)] {
        run(flags, "login").assert_fails("does not name the host in");
        assert_eq!(run(flags, "open").values(), ["far"]);
    }
    let direct = format!("{by_tunnel} -X kseek.registry.direct=true");
    assert_eq!(run(&direct, "login").values(), ["near"]);
    assert_eq!(received_header(&far, "authorization"), None);
}

#[test]
fn an_update_says_which_registry_the_index_remembers() {
    let scratch = scratch();
    let new = registry("new");
    let schema = json!({ "type": "enum", "name": "E", "symbols": ["old"] }).to_string();
    let old = FakeRegistry::new(move |request| match request.header("authorization") {
        Some(AUTHORIZATION) => (200, json!({ "schema": schema })),
        _ => error(401, ""),
    });
    let index = |flags: &str, registry: &FakeRegistry| {
        scratch.kseek(&format!(
            "index t --json --schema-registry {} --schema-registry-user me:hunter2 {flags}",
            registry.url
        ))
    };
    index("--on /x", &old).records();
    scratch.partition(0, &[[0, 0, 0, 0, 1, 0]; 2]);
    let refused = index("", &new);
    refused.assert_fails(&format!("give --schema-registry {} with its login", old.url));
    refused.assert_fails(&format!("remembers the schema registry {}, and asks that", old.url));
    assert!(new.requests().is_empty());

    let updated = index("", &old);
    updated.records();
    assert!(!updated.stderr.contains("remembers"), "{}", updated.stderr);
}
