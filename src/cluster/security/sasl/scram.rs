//! SCRAM (RFC 5802) as Kafka implements it: without channel binding, and without SASLprep, so a
//! password is used as its UTF-8 bytes.
//!
//! The client sends its name and a nonce. The broker's challenge has a longer nonce, a salt and an
//! iteration count. The client then proves that it knows the password, and the broker's last
//! message proves that the broker knows it too.

use std::num::NonZeroU32;
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex};

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use ring::rand::{SecureRandom, SystemRandom};
use ring::{digest, hmac, pbkdf2};

use super::{Extensions, LoginAttempt, Mechanism, Sasl, SaslStep, login_error};
use crate::cluster::security::BoxFuture;
use crate::error::Result;
use crate::mutex::lock;

/// The iteration counts that a broker may ask for. Fewer would make the proof cheap to crack, and
/// many more would stall the async runtime. Kafka allows at most 16,384.
const ITERATIONS: RangeInclusive<u32> = 4096..=100_000;

impl Sasl {
    /// SCRAM-SHA-256.
    pub fn scram_sha_256(user: impl Into<String>, password: impl Into<String>) -> Self {
        Scram::new(hmac::HMAC_SHA256, pbkdf2::PBKDF2_HMAC_SHA256, user.into(), password.into())
            .into_sasl("SCRAM-SHA-256")
    }

    /// SCRAM-SHA-512.
    pub fn scram_sha_512(user: impl Into<String>, password: impl Into<String>) -> Self {
        Scram::new(hmac::HMAC_SHA512, pbkdf2::PBKDF2_HMAC_SHA512, user.into(), password.into())
            .into_sasl("SCRAM-SHA-512")
    }
}

struct Scram {
    hmac: hmac::Algorithm,
    pbkdf2: pbkdf2::Algorithm,
    user: String,
    password: String,
    /// The last salt, and the salted password for it. Salting takes milliseconds by design, and
    /// every broker of a cluster sends the same salt.
    salted: Mutex<Option<(Salt, hmac::Key)>>,
}

#[derive(PartialEq)]
struct Salt {
    bytes: Vec<u8>,
    iterations: NonZeroU32,
}

impl Mechanism for Arc<Scram> {
    fn begin<'a>(
        &'a self,
        _: &'a str,
        extensions: &'a Extensions,
    ) -> BoxFuture<'a, Result<LoginAttempt>> {
        Box::pin(async move {
            let mut nonce = [0; 24];
            SystemRandom::new()
                .fill(&mut nonce)
                .map_err(|_| login_error("the system gives no random numbers"))?;
            Ok(LoginAttempt {
                first: self.clone().client_first_step(STANDARD.encode(nonce), extensions),
                status: None,
            })
        })
    }
}

impl Scram {
    fn new(
        hmac: hmac::Algorithm,
        pbkdf2: pbkdf2::Algorithm,
        user: String,
        password: String,
    ) -> Arc<Self> {
        Arc::new(Self { hmac, pbkdf2, user, password, salted: Mutex::new(None) })
    }

    fn into_sasl(self: Arc<Self>, name: &'static str) -> Sasl {
        Sasl::new(name, Some(self.user.clone()), self)
    }

    /// Returns the step that sends the RFC's client-first message.
    fn client_first_step(self: Arc<Self>, nonce: String, extensions: &Extensions) -> SaslStep {
        let user = self.user.replace('=', "=3D").replace(',', "=2C");
        let extensions: String =
            extensions.iter().flat_map(|(name, value)| [",", name, "=", value]).collect();
        let client_first = format!("n={user},r={nonce}{extensions}");
        // `n,,` is the header that declines channel binding.
        SaslStep::new(format!("n,,{client_first}"), move |challenge| {
            self.client_final_step(&client_first, &nonce, challenge).map(Some)
        })
    }

    /// Checks the broker's challenge, and returns the step that sends the client's proof and
    /// verifies the broker's signature.
    fn client_final_step(
        &self,
        client_first: &str,
        own_nonce: &str,
        challenge: &[u8],
    ) -> Result<SaslStep> {
        let malformed = || login_error("the broker's SCRAM challenge is malformed");
        let challenge = str::from_utf8(challenge).map_err(|_| malformed())?;
        let (nonce, salt) = parse_challenge(challenge).ok_or_else(malformed)?;
        if !nonce.starts_with(own_nonce) {
            return Err(login_error("the broker's SCRAM challenge does not answer this login"));
        }
        if !ITERATIONS.contains(&salt.iterations.get()) {
            let asked = salt.iterations;
            let least = ITERATIONS.start();
            let most = ITERATIONS.end();
            return Err(login_error(format!(
                "the broker asks for {asked} SCRAM iterations, outside {least} to {most}"
            )));
        }

        let salted = self.salted_password(salt);
        // `biws` is the header `n,,` in base64.
        let client_final = format!("c=biws,r={nonce}");
        let auth_message = format!("{client_first},{challenge},{client_final}");
        let client_key = hmac::sign(&salted, b"Client Key");
        let stored_key = digest::digest(self.hmac.digest_algorithm(), client_key.as_ref());
        let signature =
            hmac::sign(&hmac::Key::new(self.hmac, stored_key.as_ref()), auth_message.as_bytes());
        let proof: Vec<u8> =
            client_key.as_ref().iter().zip(signature.as_ref()).map(|(a, b)| a ^ b).collect();
        let server_key = hmac::Key::new(self.hmac, hmac::sign(&salted, b"Server Key").as_ref());

        Ok(SaslStep::new(
            format!("{client_final},p={}", STANDARD.encode(proof)),
            move |server_final| {
                let signature = server_final
                    .split(|&byte| byte == b',')
                    .next()
                    .and_then(|first| first.strip_prefix(b"v="));
                match signature.and_then(|signature| STANDARD.decode(signature).ok()) {
                    Some(signature)
                        if hmac::verify(&server_key, auth_message.as_bytes(), &signature)
                            .is_ok() =>
                    {
                        Ok(None)
                    }
                    _ if server_final.starts_with(b"e=") => Err(login_error("invalid credentials")),
                    _ => Err(login_error("the broker did not prove that it knows the password")),
                }
            },
        ))
    }

    fn salted_password(&self, salt: Salt) -> hmac::Key {
        let mut last = lock(&self.salted);
        // A key that was cached for another salt is discarded.
        last.take_if(|(known, _)| *known != salt);
        let (_, key) = last.get_or_insert_with(|| {
            let mut salted = vec![0; self.hmac.digest_algorithm().output_len()];
            pbkdf2::derive(
                self.pbkdf2,
                salt.iterations,
                &salt.bytes,
                self.password.as_bytes(),
                &mut salted,
            );
            (salt, hmac::Key::new(self.hmac, &salted))
        });
        key.clone()
    }
}

/// Returns the nonce and the salt in the RFC's server-first message, or `None` if it is malformed.
fn parse_challenge(challenge: &str) -> Option<(&str, Salt)> {
    let mut fields = challenge.split(',');
    let mut field = |name| fields.next()?.strip_prefix(name);
    let nonce = field("r=")?;
    Some((
        nonce,
        Salt { bytes: STANDARD.decode(field("s=")?).ok()?, iterations: field("i=")?.parse().ok()? },
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    // The exchange in RFC 7677, section 3.
    const NONCE: &str = "rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0";
    const SALT: &str = "W22ZaJ0SNY7soEsUEjb6gQ==";

    fn first_step(user: &str) -> SaslStep {
        Scram::new(hmac::HMAC_SHA256, pbkdf2::PBKDF2_HMAC_SHA256, user.into(), "pencil".into())
            .client_first_step(NONCE[..20].into(), &[])
    }

    fn second_step() -> SaslStep {
        (first_step("user").on_reply)(format!("r={NONCE},s={SALT},i=4096").as_bytes())
            .unwrap()
            .unwrap()
    }

    #[test]
    fn matches_the_rfc() {
        assert_eq!(first_step("user").message, b"n,,n=user,r=rOprNGfwEbeRWgbNEkqO");
        let step = second_step();
        assert_eq!(
            step.message,
            format!("c=biws,r={NONCE},p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ=").as_bytes()
        );
        assert!(
            (step.on_reply)(b"v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=").unwrap().is_none()
        );
    }

    #[test]
    fn a_user_name_is_escaped() {
        assert!(first_step("a=b,c").message.starts_with(b"n,,n=a=3Db=2Cc,r="));
    }

    #[test]
    fn a_broker_must_know_the_password() {
        for server_final in
            ["", "v=", "v=7rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=", "e=invalid-proof"]
        {
            assert!((second_step().on_reply)(server_final.as_bytes()).is_err(), "{server_final}");
        }
    }

    #[test]
    fn a_bad_challenge_gets_no_proof() {
        for (challenge, cause) in [
            (String::new(), "malformed"),
            (format!("m=ext,r={NONCE},s={SALT},i=4096"), "malformed"),
            (format!("r={NONCE},s={SALT},i=0"), "malformed"),
            (format!("r=other,s={SALT},i=4096"), "does not answer"),
            (format!("r={NONCE},s={SALT},i=1"), "1 SCRAM iterations"),
            (format!("r={NONCE},s={SALT},i=4000000000"), "4000000000 SCRAM iterations"),
        ] {
            let error = (first_step("user").on_reply)(challenge.as_bytes()).err().unwrap();
            assert!(error.to_string().contains(cause), "{challenge}: {error}");
        }
    }
}
