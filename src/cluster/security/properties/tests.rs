//! Files as people have them.

use std::{env, fs};

use super::*;

fn entries(bytes: impl AsRef<[u8]>) -> Vec<String> {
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
        assert_eq!(entries(&variant), ["a=pässword", "b=one two"], "{}", variant.escape_ascii());
    }
}

#[test]
fn kcat_credentials_keep_their_backslashes() {
    let file =
        "sasl.username=CORP\\user\nsasl.password=a\\\\b\\u00e4\\\r\nssl.key.password=a\\\\b\n";
    assert_eq!(
        entries(file),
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
fn the_last_spelling_wins() {
    assert_eq!(entries("sasl.mechanism=PLAIN\nsasl.mechanisms=GSSAPI"), ["sasl.mechanism=GSSAPI"]);
}

fn parse(text: &str) -> Properties {
    Properties::parse(text.as_bytes()).unwrap()
}

fn fault(properties: &Properties, key: &str) -> String {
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
    assert!(fault(&properties, "f").contains("has no key absent"));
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
        let fault = fault(&properties, key);
        assert!(fault.contains(cause) && !fault.contains("s3cret"), "{fault}");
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
        let fault = fault(&parse(text), key);
        assert!(fault.contains(cause), "{fault}");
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
