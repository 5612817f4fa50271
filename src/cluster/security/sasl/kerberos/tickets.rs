//! The client's own ticket.
//!
//! `libgssapi` can name neither a keytab nor a cache: it uses those of the process. So a keytab's ticket
//! reaches it as it reaches librdkafka, by way of `kinit` and the default cache.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use libgssapi::credential::{Cred, CredUsage};
use libgssapi::error::{Error as GssError, MajorFlags};
use libgssapi::name::Name;
use libgssapi::oid::{GSS_MECH_KRB5, GSS_NT_KRB5_PRINCIPAL, OidSet};
use tokio::sync::Mutex;

use crate::cluster::security::sasl::{command, login_error, off_thread};
use crate::error::Result;

/// A ticket with less than this left is replaced, if a keytab can do that.
const RENEWAL_MARGIN: Duration = Duration::from_secs(60);

/// The cache belongs to the process, so all its clients take turns to fill it.
static CACHE: Mutex<()> = Mutex::const_new(());

/// Where tickets come from.
#[derive(Debug, PartialEq)]
pub(crate) enum Tickets {
    /// The user keeps one in the cache. With no principal, anyone's will do.
    Cached { principal: Option<String> },
    /// With no path, it is the system's keytab.
    Keytab { principal: String, path: Option<PathBuf> },
}

struct Ticket {
    credential: Cred,
    owner: String,
    time_left: Duration,
}

impl Tickets {
    pub(super) async fn credential(&self) -> Result<Cred> {
        let ticket = match self {
            Self::Cached { principal } => cached(principal.as_deref()).await,
            Self::Keytab { principal, path } => from_keytab(principal, path.as_deref()).await,
        };
        Ok(ticket?.credential)
    }
}

async fn from_keytab(principal: &str, keytab: Option<&Path>) -> Result<Ticket> {
    let _turn = CACHE.lock().await;
    match cached(Some(principal)).await {
        Ok(ticket) if ticket.time_left > RENEWAL_MARGIN => return Ok(ticket),
        Err(_) if let Ok(Ticket { owner, .. }) = cached(None).await => {
            return Err(login_error(format!(
                "a Kerberos login as {principal} would displace the ticket of {owner}; \
                 set KRB5CCNAME to the path of another ticket cache, which need not exist yet"
            )));
        }
        _ => kinit(principal, keytab).await?,
    }
    cached(Some(principal)).await
}

async fn cached(principal: Option<&str>) -> Result<Ticket> {
    let principal = principal.map(str::to_owned);
    off_thread(move || {
        let cause = match acquire(principal.as_deref()) {
            Ok(ticket) if !ticket.time_left.is_zero() => return Ok(ticket),
            Ok(_) => "it has expired".to_owned(),
            Err(error) => cause(error),
        };
        let whose = principal.map(|principal| format!(" for {principal}")).unwrap_or_default();
        Err(login_error(format!(
            "found no Kerberos ticket{whose} ({cause}); run kinit, or set sasl.kerberos.keytab and \
             sasl.kerberos.principal"
        )))
    })
    .await
}

fn acquire(principal: Option<&str>) -> Result<Ticket, GssError> {
    let name = principal.map(|name| Name::new(name.as_bytes(), Some(GSS_NT_KRB5_PRINCIPAL)));
    let kerberos = OidSet::singleton(GSS_MECH_KRB5)?;
    let credential =
        Cred::acquire(name.transpose()?.as_ref(), None, CredUsage::Initiate, Some(&kerberos))?;
    let time_left = credential.lifetime()?;
    let owner = String::from_utf8_lossy(&credential.name()?.display_name()?).into_owned();
    Ok(Ticket { credential, owner, time_left })
}

async fn kinit(principal: &str, keytab: Option<&Path>) -> Result<()> {
    let failed = |cause: &str| {
        let keytab = keytab.map_or("the default keytab".into(), Path::to_string_lossy);
        login_error(format!("cannot log in to Kerberos as {principal} from {keytab}: {cause}"))
    };
    let mut kinit = Command::new("kinit");
    if let Some(path) = keytab {
        kinit.arg("-t").arg(path);
    }
    kinit.args(["-k", "--", principal]);
    kinit.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped());
    let mut child = kinit.spawn().map_err(|error| {
        failed(&format!("cannot run kinit ({error}); install krb5-user or krb5-workstation"))
    })?;
    let stderr = child.stderr.take().expect("stderr is piped");
    let (status, complaint) =
        command::finish(child, stderr).await.map_err(|error| failed(&error.to_string()))?;
    if status.success() {
        return Ok(());
    }
    Err(failed(String::from_utf8_lossy(&complaint).trim()))
}

/// The library keeps an error's details with the thread that met it, so this must run there.
pub(super) fn cause(error: GssError) -> String {
    let text = error.to_string();
    // It reads "GENERAL (PARTICULAR)", and as a rule only one of the two says anything.
    let is_vague = [MajorFlags::GSS_S_FAILURE, MajorFlags::GSS_S_NO_CRED]
        .iter()
        .any(|vague| vague.bits() == error.major.bits());
    match text.strip_suffix(')').and_then(|text| text.split_once(" (")) {
        Some((_, particular)) if is_vague => particular.to_owned(),
        Some((general, _)) => general.to_owned(),
        None => text,
    }
}
