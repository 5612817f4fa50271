//! Makes unsigned JSON Web Tokens, which a broker's default OAUTHBEARER validator accepts. They are
//! meant for development.

use std::time::{SystemTime, UNIX_EPOCH};

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

use super::Sasl;

/// The claims of an unsigned token, apart from its times.
pub(crate) struct Claims {
    /// The claims as members of a JSON object, each followed by a comma.
    members: String,
    lifetime_seconds: u32,
}

impl Claims {
    pub(crate) fn new(lifetime_seconds: u32) -> Self {
        Self { members: String::new(), lifetime_seconds }
    }

    /// Adds a claim whose value is a string.
    pub(crate) fn text(&mut self, name: &str, value: &str) {
        self.members += &format!("{}:{},", quote(name), quote(value));
    }

    /// Adds a claim whose value is a number.
    pub(crate) fn number(&mut self, name: &str, value: f64) {
        self.members += &format!("{}:{value},", quote(name));
    }

    /// Adds a claim whose value is an array of strings.
    pub(crate) fn list<'a>(&mut self, name: &str, values: impl Iterator<Item = &'a str>) {
        self.members +=
            &format!("{}:[{}],", quote(name), values.map(quote).collect::<Vec<_>>().join(","));
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    pub(crate) fn into_sasl(self) -> Sasl {
        Sasl::bearer(move |_| std::future::ready(Ok(self.token(SystemTime::now()))))
    }

    fn token(&self, now: SystemTime) -> String {
        // In seconds, rounded down to a millisecond, since a broker refuses a token whose time of
        // issue is ahead of its own clock.
        let issued = now.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as f64 / 1e3;
        let expires = issued + f64::from(self.lifetime_seconds);
        let claims = format!(r#"{{{}"iat":{issued:.3},"exp":{expires:.3}}}"#, self.members);
        format!(
            "{}.{}.",
            URL_SAFE_NO_PAD.encode(r#"{"alg":"none"}"#),
            URL_SAFE_NO_PAD.encode(claims)
        )
    }
}

/// Returns the text as a JSON string. `serde_json` is an optional dependency, and this module is in
/// every build that has a client.
fn quote(text: &str) -> String {
    let escape = |c: char| match c {
        '"' | '\\' | '\0'..='\x1f' => format!("\\u{:04x}", u32::from(c)),
        _ => c.to_string(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn claims_are_json() {
        let mut claims = Claims::new(60);
        claims.text("sub", "a\"b\\\nü");
        claims.number("level", 1.5);
        claims.list("scope", ["read", "write"].into_iter());
        let token = claims.token(UNIX_EPOCH + Duration::from_millis(1500));
        let parts = token.strip_suffix('.').unwrap().split('.');
        let parts: Vec<Value> = parts
            .map(|part| serde_json::from_slice(&URL_SAFE_NO_PAD.decode(part).unwrap()).unwrap())
            .collect();
        let payload = json!({"sub": "a\"b\\\nü", "level": 1.5, "scope": ["read", "write"], "iat": 1.5, "exp": 61.5});
        assert_eq!(parts, [json!({"alg": "none"}), payload]);
    }
}
