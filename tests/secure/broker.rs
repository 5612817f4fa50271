//! One Apache Kafka broker with a listener for each kind of security, shared by all the tests.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{LazyLock, Mutex};

use tokio::net::TcpSocket;

use crate::kdc::{Kdc, REALM};
use crate::run;

/// Every secret in these tests holds this text, so that one search finds any leak.
pub(crate) const SECRET_MARK: &str = "s3cret";
pub(crate) const PASSWORD: &str = "r3ad-s3cret";

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const MODULES: &str = "org.apache.kafka.common.security";

/// Each listener's name, its security protocol, and the name of the certificate that it presents.
const LISTENERS: &[(&str, &str, &str)] = &[
    ("open", "PLAINTEXT", ""),
    ("walled", "PLAINTEXT", ""),
    ("tls", "SSL", "broker"),
    ("mtls", "SSL", "broker"),
    ("misnamed", "SSL", "elsewhere"),
    ("dotted", "SSL", "elsewhere"),
    ("six", "SSL", "elsewhere"),
    ("nameless", "SSL", "nameless"),
    ("expired", "SSL", "expired"),
    ("sha", "SSL", "sha1"),
    ("versionone", "SSL", "old"),
    ("selfsigned", "SSL", "self-signed"),
    ("sasl", "SASL_PLAINTEXT", ""),
    ("sasltls", "SASL_SSL", "broker"),
    ("brief", "SASL_PLAINTEXT", ""),
    ("kerberos", "SASL_PLAINTEXT", ""),
    ("kerberostls", "SASL_SSL", "broker"),
];

pub(crate) static BROKER: LazyLock<Broker> = LazyLock::new(Broker::start);

pub(crate) struct Broker {
    files: PathBuf,
    ports: HashMap<&'static str, u16>,
    /// A socket that is bound but not listening, so connections to it are refused. The listener
    /// `walled` advertises its address.
    closed_socket: TcpSocket,
    /// `Setup.java`, which produces a record for each line of its input.
    writer: Mutex<Child>,
    #[cfg_attr(not(feature = "kerberos"), expect(dead_code, reason = "only its tests ask"))]
    pub(crate) kdc: Kdc,
    /// The id and the HMAC of a delegation token.
    pub(crate) delegation_token: (String, String),
}

impl Broker {
    pub(crate) fn address(&self, listener: &str) -> String {
        format!("127.0.0.1:{}", self.ports[listener])
    }

    pub(crate) fn advertised(&self, listener: &str) -> String {
        advertised(listener, self.ports[listener], &self.closed_socket)
    }

    pub(crate) fn file(&self, name: &str) -> PathBuf {
        self.files.join(name)
    }

    pub(crate) fn write(&self, topic: &str, key: &str, value: &str) {
        let mut writer = self.writer.lock().unwrap();
        writeln!(writer.stdin.as_mut().unwrap(), "{topic} {key} {value}").unwrap();
        assert_eq!(read_line(&mut writer), "written");
    }

    fn start() -> Self {
        // The files are in the node's folder, so they are deleted with the node once this process
        // has ended.
        let node = format!("secure-{}", std::process::id());
        let files = Path::new(run(kafka().args(["dir", &node])).trim()).with_file_name("files");
        std::fs::create_dir_all(&files).unwrap();
        run(Command::new(format!("{ROOT}/tests/secure/certificates.sh")).current_dir(&files));
        run(Command::new("javac")
            .args(["-Xlint:all", "-Werror", "-d"])
            .arg(&files)
            .arg("tests/secure/IamLogin.java"));

        let kdc = Kdc::start(&files);
        let closed_socket = TcpSocket::new_v4().unwrap();
        closed_socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let (open, ports) = free_ports();
        let flags = format!(
            "-Xmx1g -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -Xbootclasspath/a:{} \
             -Djava.security.krb5.conf={}",
            files.display(),
            kdc.config().display()
        );
        run(kafka()
            .args(["start", &node, &open.to_string()])
            .args(listeners(&ports, &closed_socket))
            .args(security(&files))
            .env("KAFKA_OWNER", std::process::id().to_string())
            .env("KAFKA_JVM_FLAGS", flags));

        let mut setup = kafka();
        setup.args(["run", "tests/secure/Setup.java"]);
        setup
            .args(["open", "sasl"].map(|listener| format!("127.0.0.1:{}", ports[listener])))
            .arg(PASSWORD);
        let mut writer = setup.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let token = read_line(&mut writer);
        let (id, hmac) = token.split_once(' ').expect("a delegation token");

        let broker = Self {
            files,
            ports,
            closed_socket,
            kdc,
            writer: Mutex::new(writer),
            delegation_token: (id.into(), hmac.into()),
        };
        for (topic, value) in
            [("orders", "placed"), ("orders", "paid"), ("listed", "private"), ("hidden", "private")]
        {
            broker.write(topic, "order_1", value);
        }
        broker
    }
}

fn listeners(ports: &HashMap<&str, u16>, closed_socket: &TcpSocket) -> [String; 3] {
    let list = |item: &dyn Fn(&str, &str) -> String| {
        LISTENERS
            .iter()
            .map(|(name, protocol, _)| item(name, protocol))
            .collect::<Vec<_>>()
            .join(",")
    };
    let bound = list(&|name, _| format!("{name}://127.0.0.1:{}", ports[name]));
    [
        format!("listeners={bound},CONTROLLER://127.0.0.1:{}", ports["open"] + 1),
        format!(
            "advertised.listeners={}",
            list(&|name, _| format!("{name}://{}", advertised(name, ports[name], closed_socket)))
        ),
        format!(
            "listener.security.protocol.map=CONTROLLER:PLAINTEXT,{}",
            list(&|name, kind| format!("{name}:{kind}"))
        ),
    ]
}

/// Returns the address that a listener advertises. Names other than the loopback interface's are
/// only ever reached through a tunnel.
fn advertised(listener: &str, port: u16, closed_socket: &TcpSocket) -> String {
    match listener {
        "walled" => closed_socket.local_addr().unwrap().to_string(),
        "dotted" => format!("kafka.test.:{port}"),
        "versionone" | "kerberos" | "kerberostls" => format!("localhost:{port}"),
        "six" => format!("[::1]:{port}"),
        _ => format!("127.0.0.1:{port}"),
    }
}

/// Returns the broker's settings for TLS, SASL and ACLs.
fn security(files: &Path) -> Vec<String> {
    let files = files.display();
    let mut settings = Vec::from(
        [
            "inter.broker.listener.name=open",
            "num.network.threads=1",
            "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users=User:ANONYMOUS",
            "delegation.token.secret.key=delegation",
            "connection.failed.authentication.delay.ms=0",
            "ssl.keystore.type=PEM",
            "ssl.truststore.type=PEM",
            &format!("ssl.truststore.location={files}/ca.crt"),
            "listener.name.mtls.ssl.client.auth=required",
            "sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER,AWS_MSK_IAM",
            "listener.name.brief.sasl.enabled.mechanisms=SCRAM-SHA-256,OAUTHBEARER",
            "listener.name.brief.scram-sha-256.connections.max.reauth.ms=1500",
            "listener.name.brief.oauthbearer.connections.max.reauth.ms=3600000",
            "listener.name.kerberos.sasl.enabled.mechanisms=GSSAPI",
            "listener.name.kerberostls.sasl.enabled.mechanisms=GSSAPI",
            "sasl.kerberos.service.name=kafka",
        ]
        .map(String::from),
    );
    let logins = [
        ("plain", format!("{MODULES}.plain.PlainLoginModule required user_reader=\"{PASSWORD}\"")),
        ("scram-sha-256", format!("{MODULES}.scram.ScramLoginModule required")),
        ("scram-sha-512", format!("{MODULES}.scram.ScramLoginModule required")),
        (
            "oauthbearer",
            format!(
                "{MODULES}.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub=k"
            ),
        ),
        (
            "gssapi",
            format!(
                "com.sun.security.auth.module.Krb5LoginModule required isInitiator=false storeKey=true \
                 useKeyTab=true keyTab=\"{files}/broker.keytab\" principal=\"kafka/localhost@{REALM}\""
            ),
        ),
        ("aws_msk_iam", "IamLogin required".to_owned()),
    ];
    for (name, protocol, certificate) in LISTENERS {
        if protocol.ends_with("SSL") {
            settings.push(format!(
                "listener.name.{name}.ssl.keystore.location={files}/{certificate}.pem"
            ));
        }
        if protocol.starts_with("SASL") {
            let line = |(mechanism, login): &(_, _)| {
                format!("listener.name.{name}.{mechanism}.sasl.jaas.config={login};")
            };
            settings.extend(logins.iter().map(line));
        }
    }
    settings
}

/// Returns the first port of a free block, and each listener's port. The controller takes the port
/// after the first. The block lies below the range that outgoing connections draw from.
fn free_ports() -> (u16, HashMap<&'static str, u16>) {
    let count = LISTENERS.len() as u16 + 1;
    let is_free = |first: &u16| {
        (*first..first + count).all(|port| TcpListener::bind(("127.0.0.1", port)).is_ok())
    };
    let first = std::iter::repeat_with(|| fastrand::u16(20_000..32_000))
        .take(100)
        .find(is_free)
        .expect("free ports");
    (
        first,
        LISTENERS
            .iter()
            .map(|(name, ..)| *name)
            .zip([first].into_iter().chain(first + 2..))
            .collect(),
    )
}

fn kafka() -> Command {
    Command::new(format!("{ROOT}/scripts/kafka"))
}

/// The child prints one line and then waits, so the buffer never reads ahead.
fn read_line(child: &mut Child) -> String {
    BufReader::new(child.stdout.as_mut().unwrap())
        .lines()
        .next()
        .expect("Setup.java ended early")
        .unwrap()
}
