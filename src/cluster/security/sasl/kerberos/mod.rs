//! GSSAPI (RFC 4752), by the system's Kerberos library.

mod tickets;

use std::path::PathBuf;

use libgssapi::context::{ClientCtx, CtxFlags, SecurityContext};
use libgssapi::credential::Cred;
use libgssapi::error::Error as GssError;
use libgssapi::name::Name;
use libgssapi::oid::{GSS_MECH_KRB5, GSS_NT_HOSTBASED_SERVICE};

use self::tickets::cause;
use super::{Extensions, Login, Mechanism, Sasl, Step, login_error, off_thread};
use crate::cluster::security::BoxFuture;
use crate::error::{Error, Result};

pub(crate) use self::tickets::Tickets;

/// The security layer that adds nothing to later messages. Kafka has no other, and uses TLS.
const NO_LAYER: u8 = 1;

impl Sasl {
    /// Kerberos (GSSAPI), with the ticket that `kinit` left in the ticket cache. Brokers are known as
    /// `service/host`, and the service is most often `kafka`.
    ///
    /// This uses the system's library, so `krb5.conf`, `KRB5CCNAME` and `KRB5_CLIENT_KTNAME` apply.
    pub fn kerberos(service: impl Into<String>) -> Self {
        Tickets::Cached { principal: None }.into_sasl(service.into())
    }

    /// As [`kerberos`](Self::kerberos), for a principal whose key is in a keytab.
    ///
    /// Whenever the ticket cache lacks a current ticket for it, this runs `kinit`, which puts one
    /// there. If that would displace another principal's ticket, the login fails instead.
    pub fn kerberos_keytab(
        service: impl Into<String>,
        principal: impl Into<String>,
        keytab: impl Into<PathBuf>,
    ) -> Self {
        Tickets::Keytab { principal: principal.into(), path: Some(keytab.into()) }
            .into_sasl(service.into())
    }
}

impl Tickets {
    pub(crate) fn into_sasl(self, service: String) -> Sasl {
        Sasl::new("GSSAPI", None, Kerberos { service, tickets: self })
    }
}

struct Kerberos {
    service: String,
    tickets: Tickets,
}

impl Mechanism for Kerberos {
    fn begin<'a>(&'a self, host: &'a str, _: &'a Extensions) -> BoxFuture<'a, Result<Login>> {
        Box::pin(async move {
            let credential = self.tickets.credential().await?;
            let (service, host) = (self.service.clone(), host.trim_end_matches('.').to_owned());
            // Only the first step calls the KDC, so the others need no thread.
            let first = off_thread(move || {
                open(credential, &service, &host).map_err(|error| {
                    login_error(format!(
                        "cannot get a Kerberos ticket for {service}/{host} ({}); check \
                         sasl.kerberos.service.name, the broker's host name, and the KDC in krb5.conf",
                        cause(error)
                    ))
                })
            });
            Ok(Login { first: first.await?, lease: None })
        })
    }
}

fn open(credential: Cred, service: &str, host: &str) -> Result<Step, GssError> {
    let broker = Name::new(format!("{service}@{host}").as_bytes(), Some(GSS_NT_HOSTBASED_SERVICE))?;
    let flags =
        CtxFlags::GSS_C_MUTUAL_FLAG | CtxFlags::GSS_C_SEQUENCE_FLAG | CtxFlags::GSS_C_INTEG_FLAG;
    establish(ClientCtx::new(Some(credential), broker, flags, Some(GSS_MECH_KRB5)), None)
}

/// Trades tokens until each side has proved who it is.
fn establish(mut context: ClientCtx, reply: Option<&[u8]>) -> Result<Step, GssError> {
    let token = context.step(reply, None)?.map(|token| token.to_vec()).unwrap_or_default();
    Ok(Step::new(token, |reply| {
        if context.is_complete() {
            decline_layers(context, reply).map(Some)
        } else {
            establish(context, Some(reply)).map(Some).map_err(unproven)
        }
    }))
}

/// An offer and its answer each have a byte of layers, and three for the size of a layer's buffer.
fn decline_layers(mut context: ClientCtx, offer: &[u8]) -> Result<Step> {
    match *context.unwrap(offer).map_err(unproven)? {
        [layers, _, _, _] if layers & NO_LAYER != 0 => {
            Ok(Step::last(&*context.wrap(false, &[NO_LAYER, 0, 0, 0]).map_err(unproven)?))
        }
        _ => Err(login_error("the broker wants a Kerberos security layer, which kseek lacks")),
    }
}

fn unproven(error: GssError) -> Error {
    login_error(format!("the broker did not prove who it is: {}", cause(error)))
}
