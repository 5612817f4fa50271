//! Starts and stops one broker process through `scripts/kafka`, and asks that script about the
//! Kafka release under test.

use std::io::Read;
use std::net::{Ipv4Addr, TcpListener, TcpStream, UdpSocket};
use std::ops::Range;
use std::path::PathBuf;
use std::process::{self, Command};
use std::sync::LazyLock;

/// The ports for test brokers. They are below those that systems give to outgoing connections.
const PORTS: Range<u16> = 19210..19290;

static VERSION: LazyLock<String> = LazyLock::new(|| stdout_of(kafka_script().arg("version")));

/// One broker. It is stopped and its data are removed when the test process ends.
pub(crate) struct Node {
    name: String,
    port: PortLease,
    properties: Vec<String>,
}

impl Node {
    /// Describes a broker without starting it. In a property, `{node}` stands for the node's own
    /// directory, and `{port}` for its port.
    pub(super) fn new(port: PortLease, properties: Vec<String>) -> Self {
        Self { name: format!("test-{}-{}", process::id(), port.number), port, properties }
    }

    pub(crate) fn start(&self) {
        self.start_with(&[]);
    }

    /// Deletes the node's data, and starts it as the only node of a cluster with another id.
    pub(super) fn start_as_new_cluster(&self) {
        stdout_of(kafka_script().args(["remove", &self.name]));
        self.start_with(&["--", "--cluster-id", "YW5vdGhlci1jbHVzdGVyIQ"]);
    }

    fn start_with(&self, more: &[&str]) {
        let port = self.port.number.to_string();
        let home = self.log_dir().parent().unwrap().display().to_string();
        let properties = self
            .properties
            .iter()
            .map(|property| property.replace("{node}", &home).replace("{port}", &port));
        stdout_of(kafka_script().args(["start", &self.name, &port]).args(properties).args(more));
    }

    /// Shuts the broker down cleanly.
    pub(crate) fn stop(&self) {
        stdout_of(kafka_script().args(["stop", &self.name]));
    }

    pub(crate) fn kill(&self) {
        stdout_of(kafka_script().args(["kill", &self.name]));
    }

    /// Makes kfake compact its topics, and waits until it has finished. A connection to the port
    /// after the broker's is the signal.
    pub(super) fn run_kfakes_cleaner(&self) {
        let mut cleaner = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port.number + 1)).unwrap();
        cleaner.read_to_end(&mut Vec::new()).unwrap();
    }

    pub(crate) fn address(&self) -> String {
        self.port.address()
    }

    pub(super) fn log_dir(&self) -> PathBuf {
        stdout_of(kafka_script().args(["dir", &self.name])).into()
    }
}

/// A reservation of a free TCP port and the one after it. No other test, in this process or
/// another, takes them while this value lives.
pub(crate) struct PortLease {
    pub(super) number: u16,
    /// The UDP port of the same number serves as the lock.
    _lease: UdpSocket,
}

impl PortLease {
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

/// Whether the brokers are kfake, the fake broker from franz-go, which has no log directory.
pub(crate) fn is_kfake() -> bool {
    *VERSION == "kfake"
}

/// Returns the brokers' major and minor version, which `KAFKA_VERSION` chooses.
pub(crate) fn kafka_version() -> (u32, u32) {
    // kfake supports all the requests of Kafka 4.0 that the tests depend on.
    if is_kfake() {
        return (4, 0);
    }
    let mut parts = VERSION.split('.').map(|part| part.parse().expect("a version"));
    parts.next().zip(parts.next()).expect("a major and a minor version")
}

/// Returns a directory that holds the given Maven artifact of the brokers' release.
pub(crate) fn kafka_jar(artifact: &str, classifier: Option<&str>) -> String {
    let version = &*VERSION;
    let classifier = classifier.map(|it| format!(":jar:{it}")).unwrap_or_default();
    stdout_of(
        kafka_script().args(["jar", &format!("org.apache.kafka:{artifact}:{version}{classifier}")]),
    )
}

/// Returns the classpath of the brokers' release, or of the default release if the brokers are
/// older than Kafka 4.
pub(crate) fn release_classpath() -> String {
    match kafka_version() {
        (..4, _) => stdout_of(kafka_script().env_remove("KAFKA_VERSION").arg("classpath")),
        _ => stdout_of(kafka_script().arg("classpath")),
    }
}

/// Runs a program in `tests/java` with the default release's jars, and returns what it prints.
pub(crate) fn run_java(file: &str, args: &[&str]) -> String {
    let source = format!("{}/tests/java/{file}", env!("CARGO_MANIFEST_DIR"));
    stdout_of(kafka_script().env_remove("KAFKA_VERSION").args(["run", &source]).args(args))
}

/// Prepares a call of `scripts/kafka`, with this process as the owner of any broker that it starts.
pub(crate) fn kafka_script() -> Command {
    let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/kafka"));
    command.env("KAFKA_OWNER", process::id().to_string());
    command
}

/// Runs the command, asserts that it succeeds, and returns its standard output.
fn stdout_of(command: &mut Command) -> String {
    let output = command.output().expect("scripts/kafka runs");
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim_end().to_owned()
}
