//! Obtains the client's Kerberos ticket-granting ticket, from the ticket cache or from a keytab.
//!
//! `libgssapi` cannot be told which keytab or cache to use: it takes the process's defaults. So, as
//! librdkafka does, kseek runs `kinit` to put a keytab's ticket into the default cache.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use libgssapi::credential::{Cred, CredUsage};
use libgssapi::error::{Error as GssError, MajorFlags};
use libgssapi::name::Name;
use libgssapi::oid::{GSS_MECH_KRB5, GSS_NT_KRB5_PRINCIPAL, OidSet};
use tokio::sync::Mutex;

use crate::cluster::security::sasl::{command, login_error, on_login_thread};
use crate::error::Result;

/// A ticket with less time than this left is replaced, if there is a keytab.
const RENEWAL_MARGIN: Duration = Duration::from_secs(60);

/// Held while the ticket cache is checked and filled, since all clients in the process share it.
static TICKET_CACHE_LOCK: Mutex<()> = Mutex::const_new(());

/// Where the client's ticket comes from.
#[derive(Debug, PartialEq)]
pub(crate) enum TicketOrigin {
    /// The user keeps a ticket in the cache. If `principal` is `None`, any principal's ticket is
    /// used.
    Cached { principal: Option<String> },
    /// kseek gets tickets with a keytab. If `path` is `None`, the system's default keytab is used.
    Keytab { principal: String, path: Option<PathBuf> },
}

struct Ticket {
    credential: Cred,
    /// The name of the ticket's principal.
    owner: String,
    time_left: Duration,
}

impl TicketOrigin {
    pub(super) async fn credential(&self) -> Result<Cred> {
        let ticket = match self {
            Self::Cached { principal } => cached(principal.as_deref()).await,
            Self::Keytab { principal, path } => from_keytab(principal, path.as_deref()).await,
        };
        Ok(ticket?.credential)
    }
}

/// Returns the principal's cached ticket, after running `kinit` if it is missing or about to
/// expire. Fails if `kinit` would replace another principal's ticket.
async fn from_keytab(principal: &str, keytab: Option<&Path>) -> Result<Ticket> {
    let _guard = TICKET_CACHE_LOCK.lock().await;
    match cached(Some(principal)).await {
        Ok(ticket) if ticket.time_left > RENEWAL_MARGIN => return Ok(ticket),
        // The principal has no ticket, but the cache holds another principal's.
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

/// Returns an unexpired ticket from the cache: the given principal's, or anyone's for `None`.
async fn cached(principal: Option<&str>) -> Result<Ticket> {
    let principal = principal.map(str::to_owned);
    on_login_thread(move || {
        let cause = match acquire(principal.as_deref()) {
            Ok(ticket) if !ticket.time_left.is_zero() => return Ok(ticket),
            Ok(_) => "it has expired".to_owned(),
            Err(error) => describe(error),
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
    let (status, error_text) =
        command::finish(child, stderr).await.map_err(|error| failed(&error.to_string()))?;
    if status.success() {
        return Ok(());
    }
    Err(failed(String::from_utf8_lossy(&error_text).trim()))
}

/// Returns the informative part of a GSSAPI error's text. This must run on the thread that got the
/// error, since the library keeps the details in thread-local storage.
pub(super) fn describe(error: GssError) -> String {
    let text = error.to_string();
    // The text has the form "GENERAL (PARTICULAR)", and as a rule only one part says anything.
    let is_vague = [MajorFlags::GSS_S_FAILURE, MajorFlags::GSS_S_NO_CRED]
        .iter()
        .any(|vague| vague.bits() == error.major.bits());
    match text.strip_suffix(')').and_then(|text| text.split_once(" (")) {
        Some((_, particular)) if is_vague => particular.to_owned(),
        Some((general, _)) => general.to_owned(),
        None => text,
    }
}
