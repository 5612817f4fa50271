//! Runs MIT's Kerberos key distribution centre (KDC) on the loopback interface, for a test realm.

use std::net::{TcpListener, TcpStream, UdpSocket};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use crate::run;

pub(crate) const REALM: &str = "KSEEK.TEST";

/// The `kadmin` commands that make the principals and keytabs. `stale.keytab` is left with a key
/// that the KDC has since replaced.
const PRINCIPALS: &[&str] = &[
    "addprinc -randkey kafka/localhost",
    "ktadd -k broker.keytab kafka/localhost",
    "addprinc -randkey other/localhost",
    "addprinc -randkey +requires_preauth reader",
    "ktadd -k stale.keytab reader",
    "ktadd -k reader.keytab reader",
    "addprinc -randkey stranger",
    "ktadd -k stranger.keytab stranger",
];

pub(crate) struct Kdc {
    files: PathBuf,
    /// A shell that ends the KDC once its input closes, which it does however this process ends.
    _supervisor: Child,
}

impl Kdc {
    pub(crate) fn start(files: &Path) -> Self {
        let port = free_port();
        let folder = files.display();
        let own = format!(
            "[kdcdefaults]\nkdc_listen = 127.0.0.1:{port}\nkdc_tcp_listen = 127.0.0.1:{port}\n\
             [logging]\ndefault = FILE:{folder}/kdc.log\n\
             [realms]\n{REALM} = {{\ndatabase_name = {folder}/realm\nkey_stash_file = {folder}/stash\n}}\n"
        );
        std::fs::write(files.join("kdc.conf"), own).unwrap();
        std::fs::write(files.join("krb5.conf"), client_config(port)).unwrap();

        let tool = |name| {
            let mut command = Command::new(name);
            command.env("KRB5_CONFIG", files.join("krb5.conf")).current_dir(files);
            command.env("KRB5_KDC_PROFILE", files.join("kdc.conf"));
            command
        };
        run(tool("kdb5_util").args(["create", "-s", "-P", "master"]));
        for request in PRINCIPALS {
            run(tool("kadmin.local").args(request.split(' ')));
        }
        let mut supervisor = tool("sh");
        supervisor.args(["-c", "krb5kdc -n & read -r _; kill $!"]).stdin(Stdio::piped());
        let supervisor = supervisor.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();

        let deadline = Instant::now() + Duration::from_secs(30);
        while TcpStream::connect(("127.0.0.1", port)).is_err() {
            assert!(Instant::now() < deadline, "the KDC did not start; see {folder}/kdc.log");
            std::thread::sleep(Duration::from_millis(10));
        }
        Self { files: files.to_owned(), _supervisor: supervisor }
    }

    pub(crate) fn config(&self) -> PathBuf {
        self.files.join("krb5.conf")
    }
}

/// A `krb5.conf` that knows of one KDC, asks DNS nothing, and reaches no keytab of the system's.
pub(crate) fn client_config(port: u16) -> String {
    format!(
        "[libdefaults]\ndefault_realm = {REALM}\nudp_preference_limit = 1\n\
         dns_lookup_kdc = false\ndns_lookup_realm = false\ndns_uri_lookup = false\n\
         dns_canonicalize_hostname = false\nqualify_shortname = \"\"\nrdns = false\n\
         default_keytab_name = MEMORY:none\ndefault_client_keytab_name = MEMORY:none\n\
         [realms]\n{REALM} = {{\nkdc = 127.0.0.1:{port}\n}}\n\
         [domain_realm]\nlocalhost = {REALM}\n"
    )
}

/// Returns a free port below the broker's ports and below those that outgoing connections draw
/// from.
fn free_port() -> u16 {
    let is_free = |port: &u16| {
        let address = ("127.0.0.1", *port);
        TcpListener::bind(address).is_ok() && UdpSocket::bind(address).is_ok()
    };
    let ports = std::iter::repeat_with(|| fastrand::u16(12_000..18_000));
    ports.take(100).find(is_free).expect("a free port")
}
