//! One broker process, run by `scripts/kafka`.

use std::io::Read;
use std::net::{Ipv4Addr, TcpListener, TcpStream, UdpSocket};
use std::ops::Range;
use std::path::PathBuf;
use std::process::{self, Command};
use std::sync::LazyLock;

/// Below the ports that systems give to outgoing connections.
const PORTS: Range<u16> = 19210..19290;

static VERSION: LazyLock<String> = LazyLock::new(|| output(script().arg("version")));

/// The node is removed when the test process ends.
pub(crate) struct Node {
    name: String,
    port: Port,
    properties: Vec<String>,
}

impl Node {
    /// In a property, `{node}` stands for the node's own directory.
    pub(super) fn new(port: Port, properties: Vec<String>) -> Self {
        Self { name: format!("test-{}-{}", process::id(), port.number), port, properties }
    }

    pub(crate) fn start(&self) {
        self.start_with(&[]);
    }

    /// Deletes its data, and starts it as the one node of another cluster.
    pub(super) fn start_afresh(&self) {
        output(script().args(["remove", &self.name]));
        self.start_with(&["--", "--cluster-id", "YW5vdGhlci1jbHVzdGVyIQ"]);
    }

    fn start_with(&self, more: &[&str]) {
        let port = self.port.number.to_string();
        let home = self.log_dir().parent().unwrap().display().to_string();
        let properties = self.properties.iter().map(|property| property.replace("{node}", &home));
        output(script().args(["start", &self.name, &port]).args(properties).args(more));
    }

    pub(crate) fn stop(&self) {
        output(script().args(["stop", &self.name]));
    }

    pub(crate) fn kill(&self) {
        output(script().args(["kill", &self.name]));
    }

    /// Has kfake compact its topics, and returns when it has.
    pub(super) fn run_kfakes_cleaner(&self) {
        let mut cleaner = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port.number + 1)).unwrap();
        cleaner.read_to_end(&mut Vec::new()).unwrap();
    }

    pub(super) fn address(&self) -> String {
        self.port.address()
    }

    pub(super) fn log_dir(&self) -> PathBuf {
        output(script().args(["dir", &self.name])).into()
    }
}

/// A free port and the one after it, which no other test, in this process or another, will take.
pub(crate) struct Port {
    pub(super) number: u16,
    /// The UDP port of the same number serves as the lock.
    _lease: UdpSocket,
}

impl Port {
    pub(crate) fn lease() -> Self {
        let is_free = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok();
        let lease = |number| {
            let _lease = UdpSocket::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
            (is_free(number) && is_free(number + 1)).then_some(Self { number, _lease })
        };
        PORTS.step_by(2).find_map(lease).expect("a free port")
    }

    pub(crate) fn address(&self) -> String {
        format!("127.0.0.1:{}", self.number)
    }
}

/// Whether the brokers are franz-go's and not Apache's. They then have no files to read.
pub(crate) fn is_kfake() -> bool {
    *VERSION == "kfake"
}

/// The brokers' release, as major and minor. `KAFKA_VERSION` chooses it.
pub(crate) fn version() -> (u32, u32) {
    // It has all of this release's requests that the tests depend on.
    if is_kfake() {
        return (4, 0);
    }
    let mut parts = VERSION.split('.').map(|part| part.parse().expect("a version"));
    parts.next().zip(parts.next()).expect("a major and a minor version")
}

/// The directory that holds one more of Kafka's jars, of the brokers' release.
pub(crate) fn kafka_jar(artifact: &str, classifier: Option<&str>) -> String {
    let version = &*VERSION;
    let classifier = classifier.map(|it| format!(":jar:{it}")).unwrap_or_default();
    output(script().args(["jar", &format!("org.apache.kafka:{artifact}:{version}{classifier}")]))
}

/// The jars of the brokers' release, or of the default one if they are older than Kafka 4.
pub(crate) fn release_classpath() -> String {
    match version() {
        (..4, _) => output(script().env_remove("KAFKA_VERSION").arg("classpath")),
        _ => output(script().arg("classpath")),
    }
}

/// What a program in `tests/java` prints. It has the default release's jars.
pub(crate) fn java(file: &str, args: &[&str]) -> String {
    let source = format!("{}/tests/java/{file}", env!("CARGO_MANIFEST_DIR"));
    output(script().env_remove("KAFKA_VERSION").args(["run", &source]).args(args))
}

pub(crate) fn script() -> Command {
    let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/kafka"));
    command.env("KAFKA_OWNER", process::id().to_string());
    command
}

fn output(command: &mut Command) -> String {
    let output = command.output().expect("scripts/kafka runs");
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim_end().to_owned()
}
