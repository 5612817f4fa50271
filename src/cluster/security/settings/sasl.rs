//! The SASL mechanism that the settings name, and its credentials.

#[cfg(feature = "kerberos")]
use super::kerberos::read as kerberos;
use super::{SASL_PREFIXES, Settings, oauth};
use crate::cluster::security::{Sasl, config_error};
use crate::error::Result;

const MECHANISMS: &str = "PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER, GSSAPI or AWS_MSK_IAM";
const USER: &[&str] = &["sasl.username", "jaas:username"];
const PASSWORD: &[&str] = &["sasl.password", "jaas:password"];
const AWS: &[&str] = &["sasl.aws.credentials.command", "sasl.aws.region"];
const OAUTH_PREFIXES: &[&str] = &["sasl.oauthbearer.", "enable.sasl.oauthbearer."];

pub(super) fn read(settings: &Settings) -> Result<Sasl> {
    let mechanism = settings.get(&["sasl.mechanism"]).map(str::to_ascii_uppercase);
    let sasl = match mechanism.as_deref() {
        Some("PLAIN") => {
            credentials(settings).map(|(user, password)| Sasl::plain(user, password))?
        }
        Some(name @ ("SCRAM-SHA-256" | "SCRAM-SHA-512")) => scram(settings, name)?,
        Some("OAUTHBEARER") => oauth::read(settings)?,
        Some("AWS_MSK_IAM") => aws(settings, AwsForm::Mechanism)?,
        Some("GSSAPI") | None => kerberos(settings)?,
        Some(_) => return Err(config_error(format!("sasl.mechanism must be {MECHANISMS}"))),
    };
    if mechanism.as_deref() != Some("OAUTHBEARER") {
        settings.ignore(OAUTH_PREFIXES);
    }
    // Files often keep the settings of a mechanism that they used before.
    settings.get(&[USER, PASSWORD, AWS].concat());
    settings.refuse_unread(SASL_PREFIXES)?;
    Ok(sasl)
}

pub(super) fn credentials(settings: &Settings) -> Result<(&str, &str)> {
    settings.get(USER).zip(settings.get(PASSWORD)).ok_or_else(|| {
        config_error(
            "SASL needs a user name and a password: set sasl.username and sasl.password, or give both in \
             sasl.jaas.config (where a line that continues must end in a backslash)",
        )
    })
}

#[cfg(feature = "scram")]
fn scram(settings: &Settings, name: &str) -> Result<Sasl> {
    let (user, password) = credentials(settings)?;
    let sasl = match name {
        "SCRAM-SHA-256" => Sasl::scram_sha_256(user, password),
        _ => Sasl::scram_sha_512(user, password),
    };
    let is_delegation_token = settings.flag("jaas:tokenauth")? == Some(true);
    Ok(if is_delegation_token { sasl.extension("tokenauth", "true") } else { sasl })
}

#[cfg(not(feature = "scram"))]
fn scram(_: &Settings, name: &str) -> Result<Sasl> {
    Err(super::missing_feature(name, "scram"))
}

#[cfg(not(feature = "kerberos"))]
fn kerberos(settings: &Settings) -> Result<Sasl> {
    let what = match settings.get(&["sasl.mechanism"]) {
        Some(_) => "Kerberos (GSSAPI)",
        None => "sasl.mechanism is not set, and its default, Kerberos (GSSAPI),",
    };
    let error = super::missing_feature(what, "kerberos");
    let message = format!(
        "{}; add `--features kerberos` to `cargo install`, with clang, pkg-config and Kerberos's headers \
         installed, or choose another sasl.mechanism",
        error.message()
    );
    Err(error.reworded(crate::error::ErrorKind::Unsupported, message))
}

/// MSK takes the same signature in two ways.
pub(super) enum AwsForm {
    Mechanism,
    BearerToken,
}

#[cfg(feature = "aws")]
pub(super) fn aws(settings: &Settings, form: AwsForm) -> Result<Sasl> {
    use crate::cluster::security::sasl::aws::Signer;

    const HANDLERS: &[&str] =
        &["sasl.client.callback.handler.class", "sasl.login.callback.handler.class"];
    const ELSEWHERE: &[&str] = &["jaas:awsProfileName", "jaas:awsRoleArn"];

    let command = settings.get(&["sasl.aws.credentials.command"]);
    if let (Some(entry), None) = (settings.entry(ELSEWHERE), command) {
        return Err(config_error(format!(
            "kseek cannot honour {}; set sasl.aws.credentials.command to a command that prints those credentials, \
             such as `aws configure export-credentials --profile NAME`",
            entry.name()
        )));
    }
    settings.ignore(&["jaas:aws"]);
    for &handler in HANDLERS {
        if settings
            .entries
            .iter()
            .any(|e| e.key == handler && e.value.starts_with("software.amazon.msk.auth.iam."))
        {
            settings.ignore(&[handler]);
        }
    }
    let signer = Signer::new(command, settings.get(&["sasl.aws.region"]));
    Ok(match form {
        AwsForm::Mechanism => signer.into_mechanism(),
        AwsForm::BearerToken => signer.into_bearer(),
    })
}

#[cfg(not(feature = "aws"))]
pub(super) fn aws(_: &Settings, _: AwsForm) -> Result<Sasl> {
    Err(super::missing_feature("AWS MSK IAM", "aws"))
}
