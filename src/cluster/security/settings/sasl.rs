//! Builds the SASL mechanism that `sasl.mechanism` names.

use super::credentials::{PASSWORD, USER, credentials};
use super::security_settings::{SASL_PREFIXES, SecuritySettings};
use super::{aws, kerberos, oauth, scram};
use crate::cluster::security::{Sasl, config_error};
use crate::error::Result;

const MECHANISMS: &str = "PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER, GSSAPI or AWS_MSK_IAM";
const AWS: &[&str] = &["sasl.aws.credentials.command", "sasl.aws.region"];
const OAUTH_PREFIXES: &[&str] = &["sasl.oauthbearer.", "enable.sasl.oauthbearer."];

/// Builds the mechanism, and fails if there is a SASL setting that it neither uses nor may ignore.
/// As in Kafka, the default mechanism is GSSAPI.
pub(super) fn read(settings: &SecuritySettings) -> Result<Sasl> {
    let mechanism = settings.get(&["sasl.mechanism"]).map(str::to_ascii_uppercase);
    let sasl = match mechanism.as_deref() {
        Some("PLAIN") => {
            credentials(settings).map(|(user, password)| Sasl::plain(user, password))?
        }
        Some(name @ ("SCRAM-SHA-256" | "SCRAM-SHA-512")) => scram::read(settings, name)?,
        Some("OAUTHBEARER") => oauth::read(settings)?,
        Some("AWS_MSK_IAM") => aws::mechanism(settings)?,
        Some("GSSAPI") | None => kerberos::read(settings)?,
        Some(_) => return Err(config_error(format!("sasl.mechanism must be {MECHANISMS}"))),
    };
    if mechanism.as_deref() != Some("OAUTHBEARER") {
        settings.ignore(OAUTH_PREFIXES);
    }
    // Files often keep the settings of a mechanism that they used before, so those are not refused.
    // This look-up only marks them as read.
    settings.get(&[USER, PASSWORD, AWS].concat());
    settings.refuse_unread(SASL_PREFIXES)?;
    Ok(sasl)
}
