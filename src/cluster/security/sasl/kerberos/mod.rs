//! The SASL mechanism GSSAPI (RFC 4752), through the system's Kerberos library.
//!
//! The client and the broker exchange tokens until each has proved its identity. The broker then
//! offers security layers, which would sign or encrypt later messages, and the client declines
//! them.

mod tickets;

use std::path::PathBuf;

use libgssapi::context::{ClientCtx, CtxFlags, SecurityContext};
use libgssapi::credential::Cred;
use libgssapi::error::Error as GssError;
use libgssapi::name::Name;
use libgssapi::oid::{GSS_MECH_KRB5, GSS_NT_HOSTBASED_SERVICE};

use self::tickets::describe;
use super::{Extensions, LoginAttempt, Mechanism, Sasl, SaslStep, login_error, on_login_thread};
use crate::cluster::security::BoxFuture;
use crate::error::{Error, Result};

pub(crate) use self::tickets::TicketOrigin;

/// The bit for "no security layer". Kafka supports no other choice, and relies on TLS.
const NO_LAYER: u8 = 1;

impl Sasl {
    /// Kerberos (GSSAPI), with the ticket that `kinit` left in the ticket cache. Brokers are known as
    /// `service/host`, and the service is most often `kafka`.
    ///
    /// This uses the system's library, so `krb5.conf`, `KRB5CCNAME` and `KRB5_CLIENT_KTNAME` apply.
    pub fn kerberos(service: impl Into<String>) -> Self {
        TicketOrigin::Cached { principal: None }.into_sasl(service.into())
    }

    /// As [`kerberos`](Self::kerberos), for a principal whose key is in a keytab.
    ///
    /// Whenever the ticket cache lacks a current ticket for the principal, this runs `kinit` to put
    /// one there. If that would displace another principal's ticket, the login fails instead.
    pub fn kerberos_keytab(
        service: impl Into<String>,
        principal: impl Into<String>,
        keytab: impl Into<PathBuf>,
    ) -> Self {
        TicketOrigin::Keytab { principal: principal.into(), path: Some(keytab.into()) }
            .into_sasl(service.into())
    }
}

impl TicketOrigin {
    pub(crate) fn into_sasl(self, service: String) -> Sasl {
        Sasl::new("GSSAPI", None, Kerberos { service, tickets: self })
    }
}

struct Kerberos {
    service: String,
    tickets: TicketOrigin,
}

impl Mechanism for Kerberos {
    fn begin<'a>(
        &'a self,
        host: &'a str,
        _: &'a Extensions,
    ) -> BoxFuture<'a, Result<LoginAttempt>> {
        Box::pin(async move {
            let credential = self.tickets.credential().await?;
            let service = self.service.clone();
            let host = host.trim_end_matches('.').to_owned();
            // The first step blocks on the KDC, so it runs on a thread. The later steps do not
            // block.
            let first = on_login_thread(move || {
                first_step(credential, &service, &host).map_err(|error| {
                    login_error(format!(
                        "cannot get a Kerberos ticket for {service}/{host} ({}); check \
                         sasl.kerberos.service.name, the broker's host name, and the KDC in krb5.conf",
                        describe(error)
                    ))
                })
            });
            Ok(LoginAttempt { first: first.await?, status: None })
        })
    }
}

/// Gets a ticket for `service/host`, and returns the first step of the login. This blocks on the
/// KDC.
fn first_step(credential: Cred, service: &str, host: &str) -> Result<SaslStep, GssError> {
    let broker = Name::new(format!("{service}@{host}").as_bytes(), Some(GSS_NT_HOSTBASED_SERVICE))?;
    let flags =
        CtxFlags::GSS_C_MUTUAL_FLAG | CtxFlags::GSS_C_SEQUENCE_FLAG | CtxFlags::GSS_C_INTEG_FLAG;
    establish(ClientCtx::new(Some(credential), broker, flags, Some(GSS_MECH_KRB5)), None)
}

/// Passes the broker's reply, if any, to the library, and returns the step that sends the next
/// token.
fn establish(mut context: ClientCtx, reply: Option<&[u8]>) -> Result<SaslStep, GssError> {
    let token = context.step(reply, None)?.map(|token| token.to_vec()).unwrap_or_default();
    Ok(SaslStep::new(token, |reply| {
        if context.is_complete() {
            decline_layers(context, reply).map(Some)
        } else {
            establish(context, Some(reply)).map(Some).map_err(unverified_broker_error)
        }
    }))
}

/// Answers the broker's offer of security layers. The offer and the answer each have one byte of
/// layer bits, and three bytes for a buffer size.
fn decline_layers(mut context: ClientCtx, offer: &[u8]) -> Result<SaslStep> {
    // `unwrap` and `wrap` are GSSAPI's calls that verify and sign a message.
    match *context.unwrap(offer).map_err(unverified_broker_error)? {
        [layers, _, _, _] if layers & NO_LAYER != 0 => Ok(SaslStep::last(
            &*context.wrap(false, &[NO_LAYER, 0, 0, 0]).map_err(unverified_broker_error)?,
        )),
        _ => Err(login_error("the broker wants a Kerberos security layer, which kseek lacks")),
    }
}

fn unverified_broker_error(error: GssError) -> Error {
    login_error(format!("the broker did not prove who it is: {}", describe(error)))
}
