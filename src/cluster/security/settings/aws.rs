//! Reads the settings for Amazon MSK's IAM access control, which takes the same signature either in
//! its own SASL mechanism or as an OAUTHBEARER token.
//!
//! A key `jaas:NAME` stands for the option `NAME` in `sasl.jaas.config`. Keys that are looked up
//! together are alternative names, and the one that was set last wins. A security setting that is
//! never looked up is refused as unsupported, unless `ignore` covers it.

use super::security_settings::SecuritySettings;
use crate::cluster::security::sasl::aws::IamSigner;
use crate::cluster::security::{Sasl, config_error};
use crate::error::Result;

pub(super) fn mechanism(settings: &SecuritySettings) -> Result<Sasl> {
    Ok(signer(settings)?.into_mechanism())
}

pub(super) fn bearer_token(settings: &SecuritySettings) -> Result<Sasl> {
    Ok(signer(settings)?.into_bearer())
}

/// Fails if the settings name an AWS profile or role but no command that prints credentials, since
/// kseek cannot get a profile's or a role's credentials itself.
fn signer(settings: &SecuritySettings) -> Result<IamSigner> {
    const HANDLERS: &[&str] =
        &["sasl.client.callback.handler.class", "sasl.login.callback.handler.class"];
    const PROFILE_OR_ROLE: &[&str] = &["jaas:awsProfileName", "jaas:awsRoleArn"];

    let command = settings.get(&["sasl.aws.credentials.command"]);
    if let (Some(setting), None) = (settings.setting(PROFILE_OR_ROLE), command) {
        return Err(config_error(format!(
            "kseek cannot honour {}; set sasl.aws.credentials.command to a command that prints those credentials, \
             such as `aws configure export-credentials --profile NAME`",
            setting.name()
        )));
    }
    settings.ignore(&["jaas:aws"]);
    // kseek does the work of AWS's own Java handlers. Any other class is left to be refused.
    for &handler in HANDLERS {
        if settings
            .entries
            .iter()
            .any(|e| e.key == handler && e.value.starts_with("software.amazon.msk.auth.iam."))
        {
            settings.ignore(&[handler]);
        }
    }
    Ok(IamSigner::new(command, settings.get(&["sasl.aws.region"])))
}
