//! Where an OAUTHBEARER token comes from, in the words of Java, librdkafka, Strimzi and kseek.

use super::values::Settings;
use super::{aws, oidc};
use crate::cluster::security::sasl::unsecured::Claims;
use crate::cluster::security::{Sasl, config_error};
use crate::error::Result;

const TOKEN: &[&str] = &["sasl.oauthbearer.token", "jaas:oauth.access.token"];
const COMMAND: &str = "sasl.oauthbearer.token.command";
const ENDPOINT: &[&str] = &["sasl.oauthbearer.token.endpoint.url", "jaas:oauth.token.endpoint.uri"];
const HANDLER: &str = "sasl.login.callback.handler.class";

/// The Java classes whose work kseek does itself.
const KNOWN_CLASSES: &[&str] = &[
    "OAuthBearerLoginCallbackHandler",
    "OAuthBearerUnsecuredLoginCallbackHandler",
    "JaasClientOauthLoginCallbackHandler",
    "DefaultJwtRetriever",
    "ClientCredentialsJwtRetriever",
    "FileJwtRetriever",
];

pub(super) fn read(settings: &Settings) -> Result<Sasl> {
    let extensions = extensions(settings)?;
    Ok(extensions
        .into_iter()
        .fold(source(settings)?, |sasl, (name, value)| sasl.extension(name, value)))
}

fn source(settings: &Settings) -> Result<Sasl> {
    if let Some(given) = settings.entry(&[TOKEN, &[COMMAND]].concat()) {
        // A token in hand stands in for any other way to get one, so a file for another client needs no edit.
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
    if let Some(url) = settings.get(ENDPOINT) {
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
            TOKEN[0], ENDPOINT[0]
        )));
    }
    Ok(claims.into_sasl())
}

fn check_grant(settings: &Settings) -> Result<()> {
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

/// A Java class's name, without its package.
fn class<'a>(settings: &'a Settings, key: &str) -> Option<&'a str> {
    settings.get(&[key])?.rsplit('.').next()
}

fn extensions(settings: &Settings) -> Result<Vec<(&str, &str)>> {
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

fn java_claims(settings: &Settings) -> Result<Claims> {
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
        // The first character is the separator.
        claims.list(name, value.split(value.chars().next().unwrap_or(',')).skip(1));
    }
    Ok(claims)
}

fn librdkafka_claims(settings: &Settings) -> Result<Claims> {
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

fn lifetime(seconds: Option<&str>) -> Result<u32> {
    seconds
        .map_or(Ok(3600), str::parse)
        .map_err(|_| config_error("a token's lifetime must be a number of seconds"))
}

fn pairs<'a>(
    settings: &'a Settings,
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
