//! AWS MSK IAM, from the settings. MSK takes the same signature in two ways.

use super::values::Settings;
use crate::cluster::security::sasl::aws::Signer;
use crate::cluster::security::{Sasl, config_error};
use crate::error::Result;

pub(super) fn mechanism(settings: &Settings) -> Result<Sasl> {
    Ok(signer(settings)?.into_mechanism())
}

pub(super) fn bearer_token(settings: &Settings) -> Result<Sasl> {
    Ok(signer(settings)?.into_bearer())
}

fn signer(settings: &Settings) -> Result<Signer> {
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
    Ok(Signer::new(command, settings.get(&["sasl.aws.region"])))
}
