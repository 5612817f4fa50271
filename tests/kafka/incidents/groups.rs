//! Tests of `kseek groups`, which reports committed offsets and lag, and of reading from a group's
//! committed offsets.

use kseek::{ErrorKind, GroupQuery};
use serde_json::{Value, json};

use super::site::{group_cluster, select_fields};
use crate::harness::{
    TestCluster, TestTopic, parse_records, run_java, run_kseek, shared_cluster, wait_until,
};

#[test]
#[ignore = "needs Kafka"]
fn a_classic_group_is_as_apache_describes_it() {
    assert_group_matches_apache("classic");
}

#[test]
#[ignore = "needs Kafka"]
fn a_kip_848_group_is_as_apache_describes_it() {
    assert_group_matches_apache("consumer");
}

/// Starts two consumers with this group protocol, and compares `kseek groups` with what Apache's
/// admin client reports.
fn assert_group_matches_apache(protocol: &str) {
    let cluster = group_cluster();
    let name = format!("{protocol}-readers");
    let topic = cluster.topic(&name, 3);
    let records = [parse_records(0, "a={}@1 b={}@2 c=poison@3 d={}@4"), parse_records(1, "e={}@5")];
    topic.producer(&[]).send(&records.concat());
    for _ in 0..2 {
        cluster.consume(&name, protocol, &topic);
    }
    let apache = cluster.await_settled(&name, 2, &[Some(2), Some(1), None]);

    let output = cluster.kseek(&format!("groups {name} --exact --json"));
    let position_fields =
        |it: &Value| json!([it["topic"], it["partition"], it["committed"], it["member"]]);
    let expected: Value =
        apache["positions"].as_array().unwrap().iter().map(position_fields).collect();
    assert_eq!(select_fields(&output, &["topic", "partition", "committed", "member"]), expected);
    assert_eq!(
        select_fields(&output, &["end", "lag", "records", "status", "oldest_unread_timestamp"]),
        json!([[4, 2, 2, "ok", 3], [1, 0, 0, "ok", null], [0, null, 0, "no_commit", null]])
    );
    for row in output.json_lines() {
        // kfake appends the port to the host.
        assert_eq!(row["host"].as_str().unwrap().split(':').next(), Some("127.0.0.1"));
    }
    let totals = cluster.kseek(&format!("groups --topic {name} --json"));
    assert_eq!(
        select_fields(&totals, &["group", "state", "protocol", "members", "lag", "no_commit"]),
        json!([[name, "Stable", protocol, 2, 2, 1]])
    );
    assert_eq!(
        cluster.await_settled(&name, 2, &[Some(2), Some(1), None]),
        apache,
        "kseek changed it"
    );
}

#[test]
#[ignore = "needs Kafka"]
fn markers_and_aborted_records_are_lag_and_no_records() {
    let cluster = group_cluster();
    let topic = cluster.topic("parked", 1);
    let producer = topic.transactional_producer(&[]);
    producer.write("a={} b={}").commit();
    cluster.consume("parked", "classic", &topic);
    cluster.await_settled("parked", 1, &[Some(2)]);
    let lag = |flags| {
        let output = cluster.kseek(&format!("groups parked --exact --json {flags}"));
        (select_fields(&output, &["lag", "records", "oldest_unread_offset"]), output.stderr)
    };
    assert_eq!(lag(""), (json!([[1, 0, null]]), String::new()));

    producer.write("c={} d={}").abort().write("e={}");
    let (rows, notes) = lag("");
    assert_eq!(rows, json!([[5, 0, null]]));
    assert!(notes.contains("`kseek transactions parked`"), "{notes}");
    assert_eq!(lag("--isolation-level read_uncommitted").0, json!([[5, 3, 3]]));
    cluster.kseek("groups parked --exact --strict").expect_exit(2);
}

#[test]
#[ignore = "needs Kafka"]
fn a_commit_outside_the_log_has_no_lag() {
    let cluster = group_cluster();
    let topic = cluster.topic("astray", 4);
    topic
        .producer(&[])
        .send(&Vec::from_iter((0..4).flat_map(|it| parse_records(it, "a@1 b@2 c@3 d@4"))));
    cluster.commit(&["astray"], &topic, &[Some(1), Some(9), None, Some(3)]);
    topic.delete_records(0, 2);

    let output = cluster.kseek("groups astray --exact --json");
    assert_eq!(
        select_fields(&output, &["committed", "lag", "records", "status", "oldest_unread_offset"]),
        json!([
            [1, null, 2, "below_start", 2],
            [9, null, null, "past_end", null],
            [null, null, 4, "no_commit", 0],
            [3, 1, 1, "no_members", 3],
        ])
    );
    for note in ["no members", "below the log's start", "past the log's end", "no commit"] {
        assert!(output.stderr.contains(note), "{note}: {}", output.stderr);
    }
    assert_eq!(
        cluster.kseek("groups --topic astray").expect_exit(0),
        "astray\tEmpty\tclassic\t0\t4\t1\t1 no_commit, 1 below_start, 1 past_end, 1 no_members\n"
    );
    assert!(output.stderr.contains("no members, and its oldest unread record is"));

    cluster.commit(&["astray-done"], &topic, &[Some(4); 4]);
    let totals = cluster.kseek("groups --topic astray --json");
    assert_eq!(select_fields(&totals, &["status", "no_members"])[1], json!(["ok", 0]));

    for (line, endings) in
        [("groups astr", ".ay\n.ay-done\n"), ("read t --to group:astray-", ".done\n")]
    {
        let line = format!("kseek -b {} {line}", cluster.kafka.address());
        // Completion gives up on a broker that is slow to answer.
        wait_until("the groups are completed", || {
            run_kseek(["__complete", &line, ""]).stdout == endings
        });
    }
}

#[test]
#[ignore = "needs Kafka"]
fn a_group_stands_for_an_offset_in_each_topic() {
    let cluster = group_cluster();
    let [one, two] = ["stand-1", "stand-2"].map(|name| cluster.topic(name, 2));
    one.producer(&[])
        .send(&[parse_records(0, "a@1 b@2 c@3"), parse_records(1, "d@4 e@5")].concat());
    two.producer(&[]).send(&[parse_records(0, "f@6 g@7 h@8"), parse_records(1, "i@9")].concat());
    cluster.commit(&["stand"], &one, &[Some(1), None]);
    cluster.commit(&["stand"], &two, &[Some(2), Some(1)]);
    cluster.commit(&["stand-ahead"], &one, &[Some(2), Some(1)]);

    for (line, keys) in [
        ("read stand-* --from group:stand", "bcdeh"),
        ("read stand-* --from group:stand -n 1 --per-partition", "bdh"),
        ("tail stand-* --to group:stand", "afgi"),
        ("read stand-1 --from group:stand --to group:stand-ahead", "bd"),
        ("read stand-1 --from group:stand-ahead --to group:stand", ""),
        ("read stand-* --around group:stand -B 1 -A 0", "abdghi"),
        ("table stand-2 --to group:stand", "fgi"),
    ] {
        let output = cluster.kseek(&format!("{line} --format %k"));
        assert_eq!(output.expect_exit(0), keys, "{line}");
        let has_note = output.stderr.contains("group stand has no commit in stand-1-1");
        assert_eq!(has_note, !line.contains("stand-2"), "{line}: {}", output.stderr);
    }
    assert_eq!(cluster.kseek("get stand-1 a --from group:stand").code, 1);
    assert_eq!(
        cluster.kseek("batches stand-2 --from group:stand").expect_exit(0).lines().count(),
        1
    );

    let output = cluster.kseek("read stand-1 --from group:stnad");
    assert!(output.code == 2 && output.stdout.is_empty());
    assert!(
        output.stderr.contains("group stnad: there is no such group\nhint: did you mean stand")
    );
    let files = run_kseek("read orders --from group:stand --log-dir testdata/demo".split(' '));
    assert!(files.code == 2 && files.stderr.contains("only a cluster can say"));
}

#[test]
#[ignore = "needs Kafka"]
fn asking_makes_no_group_and_no_offsets_topic() {
    let broker = shared_cluster().address();
    assert_eq!(run_kseek(["groups", "-b", &broker]).expect_exit(0), "");
    run_kseek(["tail", "__consumer_offsets", "-b", &broker]).expect_exit(2);
    let client = kseek::Client::builder([broker]).connect_blocking().unwrap();
    let error = client.groups(GroupQuery::named(["nobody"])).unwrap_err();
    assert_eq!((error.kind(), error.group()), (ErrorKind::UnknownGroup, Some("nobody")));
    shared_cluster().assert_no_consumer_groups();
}

#[test]
#[ignore = "needs Kafka"]
fn a_groups_history_is_in_the_offsets_topic() {
    let cluster = group_cluster();
    let topic = cluster.topic("history", 1);
    for offset in [5, 7] {
        cluster.commit(&["history"], &topic, &[Some(offset)]);
    }
    let line = "read __consumer_offsets --value-format internal --key-where /group=history \
                --key-where /topic=history --fields /offset";
    assert_eq!(cluster.kseek(line).expect_exit(0), "5\n7\n");
    let raw = cluster.kseek("tail __consumer_offsets -n 1");
    assert!(raw.stderr.contains("--value-format internal decodes"), "{}", raw.stderr);
}

#[test]
#[ignore = "needs Kafka"]
fn a_share_group_is_not_supported() {
    let properties = [
        "group.share.heartbeat.interval.ms=100",
        "group.share.min.heartbeat.interval.ms=100",
        "share.coordinator.state.topic.num.partitions=1",
        "share.coordinator.state.topic.replication.factor=1",
        "share.coordinator.state.topic.min.isr=1",
    ];
    let kafka: &TestCluster = Box::leak(TestCluster::start(1, &properties).into());
    let address = kafka.address();
    let topic = TestTopic::on(kafka, 2, &[]).name;
    run_java("Internal.java", &["traffic", &address, &topic, "share"]);
    let kseek = |line: &str| run_kseek(line.split_whitespace().chain(["-b", &address]));

    for line in ["groups queue", &format!("read {topic} --from group:queue")] {
        let output = kseek(line);
        assert_eq!(output.expect_exit(2), "");
        assert!(
            output.stderr.ends_with("group queue: share groups are not supported\n"),
            "{output:?}"
        );
    }
    let list = kseek("groups --json");
    assert_eq!(
        select_fields(&list, &["group", "protocol", "partitions", "lag", "status"])[1],
        json!(["queue", "share", null, null, "not_supported"])
    );
    assert!(!list.stderr.contains("ACL"), "{}", list.stderr);
    kafka.end();
}
