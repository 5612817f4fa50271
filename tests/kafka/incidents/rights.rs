//! A right that is missing is named, and what does not need it is still told.

use serde_json::json;

use super::site::{Site, large_site, pick};
use crate::lab::{Output, wait_until};

/// Once a resource has an ACL, it allows only what its ACLs do.
fn allow_only(site: &Site, resource: [&str; 2], user: &str, operation: &str) {
    let (broker, user) = (site.kafka.address(), format!("User:{user}"));
    let grant = ["--add", "--allow-principal", &user, "--operation", operation];
    site.kafka
        .tool("AclCommand", &[&["--bootstrap-server", &broker][..], &grant, &resource].concat());
}

/// An ACL takes a moment to reach the brokers.
fn once_it_says(site: &Site, line: &str, text: &str) -> Output {
    wait_until(text, || site.kseek(line).stderr.contains(text));
    site.kseek(line)
}

#[test]
#[ignore = "needs Kafka"]
fn groups_without_their_rights() {
    let (site, _turn) = large_site();
    let log = site.topic("guarded", 1);
    log.producer(&[]).write("a b c");
    site.commit(&["guarded-open", "guarded-shut"], &log, &[Some(1)]);
    let acl = "needs the Describe ACL on the group";

    allow_only(site, ["--group", "guarded-shut"], "another", "Describe");
    allow_only(site, ["--group", "guarded-unmade"], "another", "Describe");
    for line in
        ["groups guarded-shut", "read guarded --from group:guarded-shut", "groups guarded-unmade"]
    {
        assert_eq!(once_it_says(site, line, acl).exits(2), "");
    }
    let all = once_it_says(site, "groups --topic guarded --json --lenient", acl);
    assert_eq!(pick(&all, &["group", "lag"]), json!([["guarded-open", 2], ["guarded-shut", null]]));
    assert_eq!(site.kseek("groups --topic guarded --json").exits(2), all.stdout);
    // While it is shut, it might read any topic, and is in every other test's lists too.
    allow_only(site, ["--group", "guarded-shut"], "ANONYMOUS", "Describe");
    wait_until("the right has arrived", || {
        pick(&site.kseek("groups --topic guarded --json --lenient"), &["lag"]) == json!([[2], [2]])
    });

    allow_only(site, ["--topic", "guarded"], "ANONYMOUS", "Describe");
    let acl = "needs the Read ACL on the topic";
    let one = once_it_says(site, "groups guarded-open --json", acl);
    assert_eq!(pick(&one, &["lag", "age_ms"]), json!([[2, null]]));
    site.kseek("groups guarded-open --strict").exits(2);
    once_it_says(site, "groups guarded-open --exact", acl).exits(2);
}

#[test]
#[ignore = "needs Kafka"]
fn transactions_without_their_rights() {
    let (site, _turn) = large_site();
    let log = site.topic("withheld", 1);
    log.producer(&["transactional.id=secretive"]).write("a@5 b@6");
    let members = ["first_offset", "hidden_offsets", "first_timestamp", "transactional_id"];
    let line = "transactions withheld --json";
    assert_eq!(pick(&site.kseek(line), &members), json!([[0, 2, 5, "secretive"]]));

    allow_only(site, ["--transactional-id", "secretive"], "another", "Describe");
    let output = once_it_says(site, line, "needs the Describe ACL on its transactional id");
    assert_eq!(pick(&output, &members), json!([[0, 2, 5, null]]));

    allow_only(site, ["--topic", "withheld"], "ANONYMOUS", "Describe");
    once_it_says(site, line, "needs the Read ACL on the topic").exits(2);
}
