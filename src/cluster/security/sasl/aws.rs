//! IAM access control for Amazon MSK.
//!
//! The client logs in by sending a request for the action `kafka-cluster:Connect`, presigned with
//! AWS Signature Version 4. MSK takes that as JSON in its own mechanism `AWS_MSK_IAM`, or as a URL
//! in an OAUTHBEARER token.

use std::sync::Arc;

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jiff::Timestamp;
use ring::{digest, hmac};
use serde_json::{Map, Value};

use super::cache::CredentialCache;
use super::{
    Extensions, LoginAttempt, Mechanism, Sasl, SaslStep, command, login_error, percent_encode,
};
use crate::cluster::security::{BoxFuture, config_error};
use crate::error::Result;

const ALGORITHM: &str = "AWS4-HMAC-SHA256";
const SERVICE: &str = "kafka-cluster";
const USER_AGENT: &str = concat!("kseek/", env!("CARGO_PKG_VERSION"));

impl Sasl {
    /// `AWS_MSK_IAM`, with the credentials in `AWS_ACCESS_KEY_ID`, `AWS_SECRET_ACCESS_KEY` and
    /// `AWS_SESSION_TOKEN`. The instance metadata service is never contacted.
    ///
    /// The region is the one in the broker's host name, or else `AWS_REGION`. [`Properties`](crate::Properties)
    /// can name a region, or a command that prints credentials.
    pub fn aws_msk_iam() -> Self {
        IamSigner::new(None, None).into_mechanism()
    }
}

/// Signs MSK logins with AWS credentials.
pub(crate) struct IamSigner {
    /// A shell command that prints credentials, or `None` to take them from the environment.
    command: Option<String>,
    /// The configured region, which overrides the host name's and the environment's.
    region: Option<String>,
    credentials: CredentialCache<AwsCredentials>,
}

#[derive(Clone)]
struct AwsCredentials {
    key_id: String,
    secret: String,
    session_token: Option<String>,
}

impl IamSigner {
    pub(crate) fn new(command: Option<&str>, region: Option<&str>) -> Self {
        Self {
            command: command.map(str::to_owned),
            region: region.map(str::to_owned),
            credentials: CredentialCache::new(),
        }
    }

    /// Logs in with the mechanism `AWS_MSK_IAM`.
    pub(crate) fn into_mechanism(self) -> Sasl {
        Sasl::new("AWS_MSK_IAM", None, self)
    }

    /// Logs in with OAUTHBEARER, whose token is the presigned URL.
    pub(crate) fn into_bearer(self) -> Sasl {
        let signer = Arc::new(self);
        Sasl::bearer(move |host| {
            let signer = signer.clone();
            let region = signer.region(host);
            async move {
                Ok(bearer_token(&region?, &signer.fetch_credentials().await?, Timestamp::now()))
            }
        })
    }

    fn region(&self, host: &str) -> Result<String> {
        (self.region.clone())
            .or_else(|| region_of(host).map(str::to_owned))
            .or_else(|| env_var("AWS_REGION").or_else(|| env_var("AWS_DEFAULT_REGION")))
            .ok_or_else(|| {
                config_error(format!(
                    "{host} names no AWS region; set sasl.aws.region or AWS_REGION"
                ))
            })
    }

    async fn fetch_credentials(&self) -> Result<AwsCredentials> {
        let Some(line) = &self.command else {
            let names = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];
            return AwsCredentials::new(names.map(env_var)).ok_or_else(|| {
                login_error(
                    "found no AWS credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or set \
                     sasl.aws.credentials.command to `aws configure export-credentials`",
                )
            });
        };
        let output: Value =
            serde_json::from_slice(&command::output("AWS credentials", line).await?)
                .unwrap_or_default();
        // A credential process prints the fields at the top level, and `aws sts assume-role` prints
        // them under `Credentials`.
        let fields = output.get("Credentials").unwrap_or(&output);
        let names = ["AccessKeyId", "SecretAccessKey", "SessionToken"];
        AwsCredentials::new(names.map(|name| fields[name].as_str().map(str::to_owned))).ok_or_else(|| {
            login_error("the AWS credentials command must print JSON with AccessKeyId and SecretAccessKey")
        })
    }
}

impl Mechanism for IamSigner {
    fn begin<'a>(
        &'a self,
        host: &'a str,
        _: &'a Extensions,
    ) -> BoxFuture<'a, Result<LoginAttempt>> {
        Box::pin(async move {
            let region = self.region(host)?;
            let (credentials, status) = self.credentials.get(self.fetch_credentials()).await?;
            Ok(LoginAttempt {
                first: SaslStep::last(message(host, &region, &credentials, Timestamp::now())),
                status: Some(status),
            })
        })
    }
}

impl AwsCredentials {
    /// Returns `None` if the key id or the secret is missing.
    fn new([key_id, secret, session_token]: [Option<String>; 3]) -> Option<Self> {
        Some(Self { key_id: key_id?, secret: secret?, session_token })
    }
}

/// Returns an environment variable, unless it is empty.
fn env_var(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Returns the region in an AWS host name, which is the label before `amazonaws.com`.
fn region_of(host: &str) -> Option<&str> {
    let host = host.trim_end_matches('.');
    [".amazonaws.com", ".amazonaws.com.cn"]
        .iter()
        .find_map(|domain| host.strip_suffix(domain))?
        .rsplit('.')
        .next()
}

/// Returns the JSON message of an `AWS_MSK_IAM` login.
fn message(host: &str, region: &str, credentials: &AwsCredentials, now: Timestamp) -> String {
    let fixed = [("version", "2020_10_22"), ("host", host), ("user-agent", USER_AGENT)];
    let mut fields: Map<_, _> =
        fixed.into_iter().map(|(name, value)| (name.to_owned(), value.into())).collect();
    let signed = presign(host, region, credentials, now);
    fields
        .extend(signed.into_iter().map(|(name, value)| (name.to_ascii_lowercase(), value.into())));
    Value::Object(fields).to_string()
}

/// Returns the OAUTHBEARER token: a presigned URL in base64.
fn bearer_token(region: &str, credentials: &AwsCredentials, now: Timestamp) -> String {
    let host = format!("kafka.{region}.amazonaws.com");
    let mut parameters = presign(&host, region, credentials, now);
    parameters.push(("User-Agent", USER_AGENT.to_owned()));
    URL_SAFE_NO_PAD.encode(format!("https://{host}/?{}", query(&parameters)))
}

/// Returns the query parameters of a presigned `GET /`, with the signature last.
fn presign(
    host: &str,
    region: &str,
    credentials: &AwsCredentials,
    now: Timestamp,
) -> Vec<(&'static str, String)> {
    let time = now.strftime("%Y%m%dT%H%M%SZ").to_string();
    // The first 8 characters of the time are the date.
    let scope = [&time[..8], region, SERVICE, "aws4_request"];
    let mut parameters = vec![
        ("Action", "kafka-cluster:Connect".to_owned()),
        ("X-Amz-Algorithm", ALGORITHM.to_owned()),
        ("X-Amz-Credential", format!("{}/{}", credentials.key_id, scope.join("/"))),
        ("X-Amz-Date", time.clone()),
        ("X-Amz-Expires", "900".to_owned()),
        ("X-Amz-SignedHeaders", "host".to_owned()),
    ];
    parameters
        .extend(credentials.session_token.clone().map(|token| ("X-Amz-Security-Token", token)));
    parameters.sort();

    let sha256 = |text: &str| hex::encode(digest::digest(&digest::SHA256, text.as_bytes()));
    let sign = |key: Vec<u8>, text: &str| {
        hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), text.as_bytes()).as_ref().to_vec()
    };
    // Signature Version 4's canonical request, signing key and signature.
    let request = format!("GET\n/\n{}\nhost:{host}\n\nhost\n{}", query(&parameters), sha256(""));
    let key = scope.into_iter().fold(format!("AWS4{}", credentials.secret).into_bytes(), sign);
    let signature =
        sign(key, &format!("{ALGORITHM}\n{time}\n{}\n{}", scope.join("/"), sha256(&request)));
    parameters.push(("X-Amz-Signature", hex::encode(signature)));
    parameters
}

fn query(parameters: &[(&str, String)]) -> String {
    parameters
        .iter()
        .map(|(name, value)| format!("{name}={}", percent_encode(value)))
        .collect::<Vec<_>>()
        .join("&")
}

#[cfg(test)]
mod tests {
    //! The signatures are those that aws-msk-iam-sasl-signer-python 1.0.2 (tokens) and botocore's
    //! `SigV4QueryAuth` (messages) give for the same credentials and time.

    use serde_json::json;

    use super::*;

    const HOST: &str = "b-1.demo.abc123.c2.kafka.eu-west-1.amazonaws.com";
    const SESSION: &str = "to+ken/with=odd chars~";

    fn credentials(session_token: Option<&str>) -> AwsCredentials {
        AwsCredentials::new(
            [Some("AKIDEXAMPLE"), Some("se/cret+key"), session_token].map(|v| v.map(str::to_owned)),
        )
        .unwrap()
    }

    fn now() -> Timestamp {
        "2026-03-01T14:05:07Z".parse().unwrap()
    }

    #[test]
    fn tokens_match_the_python_signer() {
        for (session_token, parameter, signature) in [
            (None, "", "92ac34d97c9e416ea9ff289736618328fb427ab6a897056403e1a6add3d71206"),
            (
                Some(SESSION),
                "&X-Amz-Security-Token=to%2Bken%2Fwith%3Dodd%20chars~",
                "7f73fd9a39f835a8d5d9210aef052f29f0c441b1e9169f49f1aa05dbe55ee2fa",
            ),
        ] {
            let url = URL_SAFE_NO_PAD
                .decode(bearer_token("eu-west-1", &credentials(session_token), now()))
                .unwrap();
            let expected = format!(
                "https://kafka.eu-west-1.amazonaws.com/?Action=kafka-cluster%3AConnect\
                 &X-Amz-Algorithm=AWS4-HMAC-SHA256\
                 &X-Amz-Credential=AKIDEXAMPLE%2F20260301%2Feu-west-1%2Fkafka-cluster%2Faws4_request\
                 &X-Amz-Date=20260301T140507Z&X-Amz-Expires=900{parameter}&X-Amz-SignedHeaders=host\
                 &X-Amz-Signature={signature}&User-Agent=kseek%2F{}",
                env!("CARGO_PKG_VERSION")
            );
            assert_eq!(String::from_utf8(url).unwrap(), expected);
        }
    }

    #[test]
    fn messages_match_botocore() {
        let sent = |session_token| {
            message(HOST, "eu-west-1", &credentials(session_token), now()).parse::<Value>()
        };
        let mut expected = json!({
            "version": "2020_10_22",
            "host": HOST,
            "user-agent": USER_AGENT,
            "action": "kafka-cluster:Connect",
            "x-amz-algorithm": "AWS4-HMAC-SHA256",
            "x-amz-credential": "AKIDEXAMPLE/20260301/eu-west-1/kafka-cluster/aws4_request",
            "x-amz-date": "20260301T140507Z",
            "x-amz-expires": "900",
            "x-amz-signedheaders": "host",
            "x-amz-signature": "c0eff88198cbf7eb02783adcf11e68aa40db9d3749dddd221ed0de035817fe1f",
        });
        assert_eq!(sent(None).unwrap(), expected);
        expected["x-amz-security-token"] = SESSION.into();
        expected["x-amz-signature"] =
            "4fe9f23cd21d1a894faa69ac235a8e0d2bb1048dea67ecf422dff381c7977876".into();
        assert_eq!(sent(Some(SESSION)).unwrap(), expected);
    }

    #[test]
    fn the_region_is_in_the_host_name() {
        assert_eq!(region_of(HOST), Some("eu-west-1"));
        assert_eq!(
            region_of("boot-x.c1.kafka-serverless.us-east-2.amazonaws.com."),
            Some("us-east-2")
        );
        assert_eq!(region_of("b-1.x.y.c2.kafka.cn-north-1.amazonaws.com.cn"), Some("cn-north-1"));
        assert_eq!(region_of("kafka.example.com"), None);
    }
}
