//! Tests with ACLs. kseek must name the permission that it lacks, and still report whatever does
//! not need that permission.

use serde_json::json;

use super::site::{GroupCluster, large_group_cluster, select_fields};
use crate::harness::{CommandOutput, wait_until};

/// Adds an ACL that allows `user` one operation on `resource`, which is a flag of Kafka's ACL tool
/// and its value. Once a resource has an ACL, everything that its ACLs do not allow is denied.
fn allow_only(cluster: &GroupCluster, resource: [&str; 2], user: &str, operation: &str) {
    let broker = cluster.kafka.address();
    let user = format!("User:{user}");
    let grant = ["--add", "--allow-principal", &user, "--operation", operation];
    cluster
        .kafka
        .tool("AclCommand", &[&["--bootstrap-server", &broker][..], &grant, &resource].concat());
}

/// Repeats a kseek command until its standard error contains `text`, and then returns the output of
/// one more run. An ACL takes a moment to reach the brokers.
fn run_until_stderr_has(cluster: &GroupCluster, line: &str, text: &str) -> CommandOutput {
    wait_until(text, || cluster.kseek(line).stderr.contains(text));
    cluster.kseek(line)
}

#[test]
#[ignore = "needs Kafka"]
fn groups_without_their_rights() {
    let (cluster, _lock) = large_group_cluster();
    let topic = cluster.topic("guarded", 1);
    topic.producer(&[]).write("a b c");
    cluster.commit(&["guarded-open", "guarded-shut"], &topic, &[Some(1)]);
    let acl = "needs the Describe ACL on the group";

    allow_only(cluster, ["--group", "guarded-shut"], "another", "Describe");
    allow_only(cluster, ["--group", "guarded-unmade"], "another", "Describe");
    for line in
        ["groups guarded-shut", "read guarded --from group:guarded-shut", "groups guarded-unmade"]
    {
        assert_eq!(run_until_stderr_has(cluster, line, acl).expect_exit(2), "");
    }
    let all = run_until_stderr_has(cluster, "groups --topic guarded --json --lenient", acl);
    assert_eq!(
        select_fields(&all, &["group", "lag"]),
        json!([["guarded-open", 2], ["guarded-shut", null]])
    );
    assert_eq!(cluster.kseek("groups --topic guarded --json").expect_exit(2), all.stdout);
    // kseek cannot tell which topics a denied group reads, so the group would appear in every other
    // test's listings. Allow it again.
    allow_only(cluster, ["--group", "guarded-shut"], "ANONYMOUS", "Describe");
    wait_until("the right has arrived", || {
        select_fields(&cluster.kseek("groups --topic guarded --json --lenient"), &["lag"])
            == json!([[2], [2]])
    });

    allow_only(cluster, ["--topic", "guarded"], "ANONYMOUS", "Describe");
    let acl = "needs the Read ACL on the topic";
    let one = run_until_stderr_has(cluster, "groups guarded-open --json", acl);
    assert_eq!(select_fields(&one, &["lag", "age_ms"]), json!([[2, null]]));
    cluster.kseek("groups guarded-open --strict").expect_exit(2);
    run_until_stderr_has(cluster, "groups guarded-open --exact", acl).expect_exit(2);
}

#[test]
#[ignore = "needs Kafka"]
fn transactions_without_their_rights() {
    let (cluster, _lock) = large_group_cluster();
    let topic = cluster.topic("withheld", 1);
    topic.producer(&["transactional.id=secretive"]).write("a@5 b@6");
    let members = ["first_offset", "hidden_offsets", "first_timestamp", "transactional_id"];
    let line = "transactions withheld --json";
    assert_eq!(select_fields(&cluster.kseek(line), &members), json!([[0, 2, 5, "secretive"]]));

    allow_only(cluster, ["--transactional-id", "secretive"], "another", "Describe");
    let output =
        run_until_stderr_has(cluster, line, "needs the Describe ACL on its transactional id");
    assert_eq!(select_fields(&output, &members), json!([[0, 2, 5, null]]));

    allow_only(cluster, ["--topic", "withheld"], "ANONYMOUS", "Describe");
    run_until_stderr_has(cluster, line, "needs the Read ACL on the topic").expect_exit(2);
}
