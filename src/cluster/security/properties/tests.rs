//! Tests of loading properties files in the forms that users have them.

use std::{env, fs};

use super::placeholders::CONNECTION_KEYS;
use super::*;
use crate::cluster::security::settings::Security;

/// Parses a file, and returns its properties as `key=value`.
fn lines(bytes: impl AsRef<[u8]>) -> Vec<String> {
    Properties::parse(bytes.as_ref())
        .unwrap()
        .iter()
        .map(|(key, value)| format!("{key}={value}"))
        .collect()
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let clean = "a=pässword\nb=one \\\n  two\n";
    let utf16 = |order: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{clean}").encode_utf16().flat_map(order).collect()
    };
    let variants: [Vec<u8>; 9] = [
        clean.into(),
        format!("\u{feff}{clean}").into(),
        clean.replace('\n', "\r\n").into(),
        clean.replace('\n', "\r").into(),
        clean.replace('ä', "\\u00e4").into(),
        "# C:\\users\\me\\\n\n  a : pässword  \n! no\nb one \\\n\ttwo".into(),
        "a=pässword\nb=one \\\n two\\".into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ];
    for variant in variants {
        assert_eq!(lines(&variant), ["a=pässword", "b=one two"], "{}", variant.escape_ascii());
    }
}

#[test]
fn kcat_credentials_keep_their_backslashes() {
    let file =
        "sasl.username=CORP\\user\nsasl.password=a\\\\b\\u00e4\\\r\nssl.key.password=a\\\\b\n";
    assert_eq!(
        lines(file),
        [r"sasl.username=CORP\user", r"sasl.password=a\\bä\", r"ssl.key.password=a\b"]
    );
}

#[test]
fn bad_text_is_refused_by_line() {
    let error = |bytes: &[u8]| Properties::parse(bytes).unwrap_err();
    assert_eq!(error(b"a=1\nb=p\xe4ss\n"), "line 2 is not UTF-8 text; save the file as UTF-8");
    assert_eq!(error(b"a\0=\x001\0"), "line 1 is not UTF-8 text; save the file as UTF-8");
    assert!(error(b"a=1\n\nb=C:\\users\n").starts_with("line 3 has a bad \\uXXXX escape"));
}

#[test]
fn the_alias_that_was_set_last_wins() {
    assert_eq!(lines("sasl.mechanism=PLAIN\nsasl.mechanisms=GSSAPI"), ["sasl.mechanism=GSSAPI"]);
}

fn parse(text: &str) -> Properties {
    Properties::parse(text.as_bytes()).unwrap()
}

/// Returns the error that is reported when the properties that begin with `key` are needed.
fn check_error(properties: &Properties, key: &str) -> String {
    properties.check(&[key]).unwrap_err().to_string()
}

#[test]
fn placeholders_are_filled_in_from_the_environment_and_from_files() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("secrets"), "user=me\npassword=${env:PATH}\n").unwrap();
    fs::write(folder.path().join("token"), "t0ken\n").unwrap();
    let at = folder.path().display().to_string().replace('\\', "/");
    let mut properties = parse(&format!(
        "a=<${{env:PATH}}>\nb=${{file:{at}/secrets:user}}:${{own:{at}/secrets:password}}\n\
         c=${{directory:{at}:token}}\nd=${{later:PATH}}\ne=${{x:-y}} ${{x}} ${{a b:c}} ${{env:PATH\n\
         config.providers=own\n\
         config.providers.own.class=org.apache.kafka.common.config.provider.FileConfigProvider"
    ));
    properties.set("config.providers.later.class", "io.strimzi.kafka.EnvVarConfigProvider");
    properties.check(&[""]).unwrap();
    let path = env::var("PATH").unwrap();
    assert_eq!(
        ["a", "b", "c", "d", "e"].map(|key| properties.get(key).unwrap()),
        [
            &*format!("<{path}>"),
            "me:${env:PATH}",
            "t0ken",
            &path,
            "${x:-y} ${x} ${a b:c} ${env:PATH"
        ]
    );
    properties.set("f", format!("${{file:{at}/secrets:absent}}"));
    assert!(check_error(&properties, "f").contains("has no key absent"));
}

#[test]
fn a_placeholder_that_cannot_be_filled_in_matters_only_where_it_is_needed() {
    let mut properties = parse(
        "config.providers.env.class=com.example.Decrypting\nfine=1\n\
         a=s3cret${env:PATH}\nb=${vault:s3cret:password}\nc=${file:/absent:key}\nd=${file:key}",
    );
    assert!(properties.check(&["fine"]).is_ok());
    for (key, cause) in [
        ("a", "config.providers.env.class"),
        ("b", "no config provider vault"),
        ("c", "cannot read /absent"),
        ("d", "${file:PATH:KEY}"),
    ] {
        let error = check_error(&properties, key);
        assert!(error.contains(cause) && !error.contains("s3cret"), "{error}");
    }
    assert!(properties.set("b", "given").check(&["b"]).is_ok());
}

#[test]
fn spring_keys_are_read_as_its_consumer_reads_them() {
    let properties = parse(
        "spring.kafka.consumer.properties[client.id]=most\nspring.kafka.consumer.client-id=less\n\
         spring.kafka.bootstrapServers[1]=b:2\nspring.kafka.bootstrapServers[0]=${app.host}:1\n\
         spring.kafka.producer.bootstrap-servers=other:1\napp.host=${KSEEK_UNSET:${app.default}}\n\
         app.default=a\nspring.kafka.consumer.security.protocol=SSL\n\
         spring.kafka.properties.security.protocol=PLAINTEXT\n\
         spring.kafka.ssl.trust-store-location=file:///etc/trust.jks\n\
         spring.kafka.consumer.isolation-level=read-uncommitted\n\
         spring.kafka.properties.sasl.password=${path}\nspring.kafka.properties.x=${env:PATH}\n\
         spring.datasource.password=${KSEEK_UNSET}",
    );
    let path = env::var("PATH").unwrap();
    for (key, value) in [
        ("client.id", "most"),
        ("bootstrap.servers", "a:1,b:2"),
        ("security.protocol", "SSL"),
        ("ssl.truststore.location", "/etc/trust.jks"),
        ("isolation.level", "read_uncommitted"),
        ("sasl.password", &path),
        ("x", &path),
    ] {
        assert_eq!(properties.get(key), Some(value), "{key}");
    }
    properties.check(&[""]).unwrap();
    assert_eq!(Properties::new().set("spring.kafka.client-id", "a").get("client.id"), Some("a"));
}

#[test]
fn what_spring_would_do_and_kseek_cannot_is_named() {
    let doubling = String::from_iter((0..40).map(|n| format!("k{n}=${{k{0}}}${{k{0}}}\n", n + 1)));
    for (text, key, cause) in [
        ("spring.kafka.bootstrap-servers=${KSEEK_UNSET}", BROKERS, "${KSEEK_UNSET} is not set"),
        ("spring.kafka.bootstrap-servers=${a}\na=${a}", BROKERS, "placeholders"),
        (&format!("spring.kafka.client-id=${{k0}}\n{doubling}k40="), "client.id", "placeholders"),
        ("spring.kafka.ssl.key-store-location=classpath:a.jks", "ssl.", "classpath"),
        ("spring.kafka.ssl.bundle=mine", "ssl.", "spring.kafka.ssl.bundle"),
        ("spring.kafka.jaas.enabled=true", "sasl.", "spring.kafka.jaas"),
        ("spring.kafka.producer.bootstrap-servers=a:1", BROKERS, "spring.kafka.producer."),
        ("spring.cloud.stream.kafka.binder.brokers=a:1", BROKERS, "binder.brokers"),
        ("KAFKA_BOOTSTRAP_SERVERS=a:1", BROKERS, "KAFKA_BOOTSTRAP_SERVERS"),
    ] {
        let error = check_error(&parse(text), key);
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn files_that_only_parse_as_properties_are_refused() {
    for (text, cause) in [
        ("# app\nspring:\n  kafka:\n    bootstrap-servers: a:1\n", "YAML"),
        ("{\n\"bootstrap.servers\": \"a:1\"\n}", "JSON"),
        ("spring.kafka.client-id=a\n#---\nspring.config.activate.on-profile=prod", "profiles"),
    ] {
        assert!(Properties::parse(text.as_bytes()).unwrap_err().contains(cause), "{text}");
    }
    assert_eq!(parse("client.id:\nbootstrap.servers: a:1").get(BROKERS), Some("a:1"));
}

/// Returns the error for a file that must not load.
fn load_error(text: &str) -> String {
    Properties::parse(text.as_bytes()).expect_err(text)
}

#[test]
fn only_a_comment_may_hold_latin_1() {
    assert_eq!(lines(b"# f\xfcr M\xfcller\na=1\n ! \xe4"), ["a=1"]);
    for bytes in [&b"# \xfc\na=\xe4"[..], b"# \xfc\r\xe4=1", b"a=1\\\n# \xfc"] {
        assert!(Properties::parse(bytes).unwrap_err().contains("not UTF-8"));
    }
}

#[test]
fn a_placeholder_cannot_unset_a_connection_key() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("empty"), "\n").unwrap();
    let empty = format!("${{dir:{}:empty}}", folder.path().display()).replace('\\', "/");
    for key in CONNECTION_KEYS {
        let properties = parse(&format!("{key}={empty}, {empty}"));
        assert!(check_error(&properties, key).ends_with(&format!("{key}: {empty} is empty")));
        let properties = parse(&format!("spring.kafka.properties.{key}=${{a:s3cret}}\na="));
        assert!(check_error(&properties, key).ends_with(&format!("{key}: ${{a}} is empty")));
    }
    let others = format!("{REGISTRY}=\nssl.key.password={empty}\n{BROKERS}=a:1,{empty}");
    parse(&others).check(&[""]).unwrap();
}

#[test]
fn a_value_that_runs_into_another_setting_is_refused_and_hidden() {
    for (key, value) in [
        (BROKERS, "a:1 \\\n  sasl.password=s3cret"),
        (BROKERS, "a:1\\\nsasl.password: s3cret"),
        (BROKERS, "${env:KSEEK_UNSET} db.pass=s3cret"),
        ("kafka.bootstrap.servers", "a:1 sasl.password s3cret"),
        ("spring.kafka.bootstrap-servers", "a:1 spring.kafka.ssl.key-password=s3cret"),
        ("sasl.mechanism", "PLAIN sasl.username=app sasl.password=s3cret"),
        ("sasl.username", "app sasl.password = s3cret"),
        ("ssl.ca.location", "/ca.pem DB_PASSWORD=s3cret"),
        (REGISTRY, "http://r basic.auth.user.info=me:a@s3cret"),
        (REGISTRY, "http://r request.header.X-Key=s3cret"),
        ("kseek.map.broker", "a=b kseek.socks5=me:s3cret@proxy"),
        ("group.id", "app security.protocol=SSL"),
    ] {
        let load_error = load_error(&format!("{key}={value}"));
        assert!(
            load_error.contains("runs into another") && !load_error.contains("s3cret"),
            "{load_error}"
        );
    }
    let mut typed = Properties::new();
    typed.set("ssl.ca.location", "/ca.pem ssl.key.password=s3cret");
    assert!(check_error(&typed, "other").contains("ssl.ca.location: its value runs into"));
    assert!(!typed.get("ssl.ca.location").unwrap().contains("s3cret"));

    parse(
        "sasl.jaas.config=M required ssl.truststore.password=\"a\";\nsasl.password=a.token=b\n\
         sasl.oauthbearer.token.command=login --client-secret x\nsasl.username=YWI=\n\
         kseek.map.broker=a.prod=b, c=d\nschema.registry.url=http://token:password=@r\n\
         ssl.ca.location=${file:/absent/kafka.secret:ca}\napp.options=-Dssl.key.password=a",
    );
}

#[test]
fn a_misspelling_of_a_key_that_changes_the_connection_or_the_answer_is_refused() {
    for (key, meant) in [
        ("securty.protocl", "security.protocol"),
        ("security_protocol", "security.protocol"),
        ("SECURITY-PROTOCOL", "security.protocol"),
        ("isolation.levl", "isolation.level"),
        ("bootstrap.server", BROKERS),
        ("schema.registry.uri", REGISTRY),
        ("ksek.socks5", "kseek.socks5"),
        ("spring.kafka.security.protocl", "spring.kafka.security.protocol"),
        ("spring.kafka.consumr.isolation-level", "spring.kafka.consumer.isolation.level"),
        ("spring.kafka.properties.security-protocol", "security.protocol"),
    ] {
        let advice = format!("did you mean {meant}?");
        assert!(load_error(&format!("{key}=a")).ends_with(&advice), "{key}");
        let mut typed = Properties::new();
        assert!(check_error(typed.set(key, "a"), "other").ends_with(&advice), "{key}");
        typed.set(key, "").check(&[""]).unwrap();
    }
    for text in [
        "security.providers=a\nssl.protocol=a\ngroup.protocol=a\nschema.registry.ssl=a",
        "listener.security.protocol.map=a\nsecurity.inter.broker.protocol=a\nlogging.level=a",
        "spring.kafka.admin.security.protocol=a\nspring.kafka.consumer.isolationLevel=a",
        "security.protocol=SSL\nSECURITY_PROTOCOL=SSL",
        "spring.kafka.bootstrap-servers=${bootstrap-server}\nbootstrap-server=${KSEEK_UNSET:a}",
    ] {
        parse(text).check(&[BROKERS]).unwrap();
    }
}

#[test]
fn an_applications_own_keys_are_not_taken_for_kafkas() {
    let read = |text: &str| Security::from_properties(&parse(text)).map(drop);
    let spring = "spring.kafka.security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\n\
                  sasl.username=me\nsasl.password=pw\nsasl.enabled=true\n";
    read(&format!("{spring}security.jwt.secret=${{JWT:none}}\nsecurity.user.name=a")).unwrap();
    read("security.jwt.secret=a").unwrap();
    for text in [&format!("{spring}spring.kafka.properties.sasl.own=a"), "security.providers=a"] {
        assert!(read(text).unwrap_err().to_string().contains("cannot honour"), "{text}");
    }
}
