//! Reads where OAUTHBEARER tokens come from, under the keys of Java, librdkafka, Strimzi and kseek.
//!
//! A key `jaas:NAME` stands for the option `NAME` in `sasl.jaas.config`. Keys that are looked up
//! together are alternative names, and the one that was set last wins. A security setting that is
//! never looked up is refused as unsupported, unless `ignore` covers it.

use super::security_settings::SecuritySettings;
use super::{aws, oidc};
use crate::cluster::security::sasl::unsecured::Claims;
use crate::cluster::security::{Sasl, config_error};
use crate::error::Result;

const TOKEN: &[&str] = &["sasl.oauthbearer.token", "jaas:oauth.access.token"];
const COMMAND: &str = "sasl.oauthbearer.token.command";
const TOKEN_URL: &[&str] =
    &["sasl.oauthbearer.token.endpoint.url", "jaas:oauth.token.endpoint.uri"];
const HANDLER: &str = "sasl.login.callback.handler.class";

/// The Java callback handlers and token retrievers whose work kseek does itself.
const KNOWN_CLASSES: &[&str] = &[
    "OAuthBearerLoginCallbackHandler",
    "OAuthBearerUnsecuredLoginCallbackHandler",
    "JaasClientOauthLoginCallbackHandler",
    "DefaultJwtRetriever",
    "ClientCredentialsJwtRetriever",
    "FileJwtRetriever",
];

pub(super) fn read(settings: &SecuritySettings) -> Result<Sasl> {
    let extensions = extensions(settings)?;
    let mut sasl = token_supplier(settings)?;
    for (name, value) in extensions {
        sasl = sasl.extension(name, value);
    }
    Ok(sasl)
}

/// Chooses the supplier of tokens. In order of precedence, it is a given token or command, MSK's
/// IAM handler, a token endpoint or file, or the claims of an unsecured token.
fn token_supplier(settings: &SecuritySettings) -> Result<Sasl> {
    if let Some(given) = settings.setting(&[TOKEN, &[COMMAND]].concat()) {
        // A token or a command overrides every other way to get a token, so a file that was written
        // for another client needs no editing.
        settings.ignore(&[
            "sasl.oauthbearer.",
            "sasl.login.",
            "sasl.client.",
            "enable.sasl.",
            "jaas:",
        ]);
        let sasl = if given.key == COMMAND { Sasl::oauth_command } else { Sasl::oauth_token };
        return Ok(sasl(&given.value));
    }
    match class(settings, HANDLER) {
        Some("IAMOAuthBearerLoginCallbackHandler") => return aws::bearer_token(settings),
        Some(class) if !KNOWN_CLASSES.contains(&class) => {
            return Err(config_error(format!(
                "kseek cannot run the Java class in {HANDLER}; set {COMMAND} to a command that prints a token"
            )));
        }
        _ => {}
    }
    let is_unsecured = settings.flag("enable.sasl.oauthbearer.unsecure.jwt")? == Some(true);
    settings.ignore(&["sasl.oauthbearer.method"]);
    if let Some(url) = settings.get(TOKEN_URL) {
        check_grant(settings)?;
        return match url.strip_prefix("file:") {
            Some(path) => Ok(Sasl::oauth_file(path.strip_prefix("//").unwrap_or(path).into())),
            None => oidc::read(settings, url),
        };
    }
    let claims = if is_unsecured { librdkafka_claims(settings)? } else { java_claims(settings)? };
    if claims.is_empty() {
        return Err(config_error(format!(
            "OAUTHBEARER needs a token: set {}, {COMMAND} or {}, or the claims of an unsecured token",
            TOKEN[0], TOKEN_URL[0]
        )));
    }
    Ok(claims.into_sasl())
}

/// Fails if the settings ask for an OAuth grant other than client credentials.
fn check_grant(settings: &SecuritySettings) -> Result<()> {
    let grant = settings.get(&["sasl.oauthbearer.grant.type"]);
    let retriever = class(settings, "sasl.oauthbearer.jwt.retriever.class");
    if grant.is_some_and(|grant| grant != "client_credentials")
        || retriever.is_some_and(|class| !KNOWN_CLASSES.contains(&class))
    {
        return Err(config_error(format!(
            "of the OAuth grants kseek has only client credentials; set {COMMAND} to a command that prints a token"
        )));
    }
    Ok(())
}

/// Returns the Java class that `key` names, without its package.
fn class<'a>(settings: &'a SecuritySettings, key: &str) -> Option<&'a str> {
    settings.get(&[key])?.rsplit('.').next()
}

/// Returns the SASL extensions, as pairs of a name and a value.
fn extensions(settings: &SecuritySettings) -> Result<Vec<(&str, &str)>> {
    let java = ["jaas:extension_", "jaas:unsecuredLoginExtension_", "jaas:oauth.sasl.extension."];
    let mut extensions: Vec<_> =
        java.into_iter().flat_map(|prefix| settings.under(prefix)).collect();
    extensions.extend(pairs(settings, "sasl.oauthbearer.extensions", ',')?);
    if settings.flag("enable.sasl.oauthbearer.unsecure.jwt")? == Some(true) {
        let config = pairs(settings, "sasl.oauthbearer.config", ' ')?;
        extensions.extend(
            config
                .iter()
                .filter_map(|&(name, value)| Some((name.strip_prefix("extension_")?, value))),
        );
    }
    Ok(extensions)
}

/// Reads an unsecured token's claims from the options in `sasl.jaas.config`.
fn java_claims(settings: &SecuritySettings) -> Result<Claims> {
    let mut claims = Claims::new(lifetime(settings.get(&["jaas:unsecuredLoginLifetimeSeconds"]))?);
    for (name, value) in settings.under("jaas:unsecuredLoginStringClaim_") {
        claims.text(name, value);
    }
    for (name, value) in settings.under("jaas:unsecuredLoginNumberClaim_") {
        let number = value.parse().ok().filter(|number: &f64| number.is_finite());
        claims.number(
            name,
            number.ok_or_else(|| config_error("an unsecuredLoginNumberClaim is not a number"))?,
        );
    }
    for (name, value) in settings.under("jaas:unsecuredLoginListClaim_") {
        // The value's first character is its separator, as in `,read,write`.
        claims.list(name, value.split(value.chars().next().unwrap_or(',')).skip(1));
    }
    Ok(claims)
}

/// Reads an unsecured token's claims from `sasl.oauthbearer.config`.
fn librdkafka_claims(settings: &SecuritySettings) -> Result<Claims> {
    const NAMES: [&str; 5] =
        ["principal", "principalClaimName", "scope", "scopeClaimName", "lifeSeconds"];

    let config = pairs(settings, "sasl.oauthbearer.config", ' ')?;
    if config.iter().any(|(name, _)| !NAMES.contains(name) && !name.starts_with("extension_")) {
        return Err(config_error(format!(
            "sasl.oauthbearer.config takes {} and extension_NAME",
            NAMES.join(", ")
        )));
    }
    let [principal, principal_claim, scope, scope_claim, seconds] = NAMES
        .map(|wanted| config.iter().find(|(name, _)| *name == wanted).map(|&(_, value)| value));
    let mut claims = Claims::new(lifetime(seconds)?);
    let principal =
        principal.ok_or_else(|| config_error("sasl.oauthbearer.config needs principal=NAME"))?;
    claims.text(principal_claim.unwrap_or("sub"), principal);
    if let Some(scope) = scope {
        claims.list(scope_claim.unwrap_or("scope"), scope.split(','));
    }
    Ok(claims)
}

/// Parses a token's lifetime in seconds. The default is an hour.
fn lifetime(seconds: Option<&str>) -> Result<u32> {
    seconds
        .map_or(Ok(3600), str::parse)
        .map_err(|_| config_error("a token's lifetime must be a number of seconds"))
}

/// Parses the value of `key` as `NAME=VALUE` items with `separator` between them.
fn pairs<'a>(
    settings: &'a SecuritySettings,
    key: &str,
    separator: char,
) -> Result<Vec<(&'a str, &'a str)>> {
    let items = settings.get(&[key]).unwrap_or_default().split(separator).map(str::trim);
    let pairs = items
        .filter(|item| !item.is_empty())
        .map(|item| item.split_once('='))
        .collect::<Option<_>>();
    pairs.ok_or_else(|| config_error(format!("{key} must be a list of NAME=VALUE")))
}
