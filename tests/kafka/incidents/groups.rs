//! Where groups stand, and reading from there.

use kseek::{ErrorKind, GroupQuery};
use serde_json::{Value, json};

use super::site::{pick, site};
use crate::lab::{Kafka, Log, drafts, java, kafka, run};

#[test]
#[ignore = "needs Kafka"]
fn a_classic_group_is_as_apache_describes_it() {
    is_as_apache_describes_it("classic");
}

#[test]
#[ignore = "needs Kafka"]
fn a_kip_848_group_is_as_apache_describes_it() {
    is_as_apache_describes_it("consumer");
}

fn is_as_apache_describes_it(protocol: &str) {
    let (site, name) = (site(), format!("{protocol}-readers"));
    let log = site.topic(&name, 3);
    let records = [drafts(0, "a={}@1 b={}@2 c=poison@3 d={}@4"), drafts(1, "e={}@5")];
    log.producer(&[]).send(&records.concat());
    (0..2).for_each(|_| site.consume(&name, protocol, &log));
    let apache = site.settled(&name, 2, &[Some(2), Some(1), None]);

    let output = site.kseek(&format!("groups {name} --exact --json"));
    let told = |it: &Value| json!([it["topic"], it["partition"], it["committed"], it["member"]]);
    let expected: Value = apache["positions"].as_array().unwrap().iter().map(told).collect();
    assert_eq!(pick(&output, &["topic", "partition", "committed", "member"]), expected);
    assert_eq!(
        pick(&output, &["end", "lag", "records", "status", "oldest_unread_timestamp"]),
        json!([[4, 2, 2, "ok", 3], [1, 0, 0, "ok", null], [0, null, 0, "no_commit", null]])
    );
    for row in output.objects() {
        // kfake adds the port.
        assert_eq!(row["host"].as_str().unwrap().split(':').next(), Some("127.0.0.1"));
    }
    let totals = site.kseek(&format!("groups --topic {name} --json"));
    assert_eq!(
        pick(&totals, &["group", "state", "protocol", "members", "lag", "no_commit"]),
        json!([[name, "Stable", protocol, 2, 2, 1]])
    );
    assert_eq!(site.settled(&name, 2, &[Some(2), Some(1), None]), apache, "kseek changed it");
}

#[test]
#[ignore = "needs Kafka"]
fn markers_and_aborted_records_are_lag_and_no_records() {
    let (site, log) = (site(), site().topic("parked", 1));
    let producer = log.transactional_producer(&[]);
    producer.write("a={} b={}").commit();
    site.consume("parked", "classic", &log);
    site.settled("parked", 1, &[Some(2)]);
    let lag = |flags| {
        let output = site.kseek(&format!("groups parked --exact --json {flags}"));
        (pick(&output, &["lag", "records", "oldest_unread_offset"]), output.stderr)
    };
    assert_eq!(lag(""), (json!([[1, 0, null]]), String::new()));

    producer.write("c={} d={}").abort().write("e={}");
    let (rows, notes) = lag("");
    assert_eq!(rows, json!([[5, 0, null]]));
    assert!(notes.contains("`kseek transactions parked`"), "{notes}");
    assert_eq!(lag("--isolation-level read_uncommitted").0, json!([[5, 3, 3]]));
    site.kseek("groups parked --exact --strict").exits(2);
}

#[test]
#[ignore = "needs Kafka"]
fn a_commit_outside_the_log_has_no_lag() {
    let (site, log) = (site(), site().topic("astray", 4));
    log.producer(&[]).send(&Vec::from_iter((0..4).flat_map(|it| drafts(it, "a@1 b@2 c@3 d@4"))));
    site.commit(&["astray"], &log, &[Some(1), Some(9), None, Some(3)]);
    log.trim(0, 2);

    let output = site.kseek("groups astray --exact --json");
    assert_eq!(
        pick(&output, &["committed", "lag", "records", "status", "oldest_unread_offset"]),
        json!([
            [1, null, 2, "below_start", 2],
            [9, null, null, "past_end", null],
            [null, null, 4, "no_commit", 0],
            [3, 1, 1, "ok", 3],
        ])
    );
    for note in ["no members", "below the log's start", "past the log's end", "no commit"] {
        assert!(output.stderr.contains(note), "{note}: {}", output.stderr);
    }
    assert_eq!(
        site.kseek("groups --topic astray").exits(0),
        "astray\tEmpty\tclassic\t0\t4\t1\t1 no_commit, 1 below_start, 1 past_end\n"
    );
}

#[test]
#[ignore = "needs Kafka"]
fn a_group_stands_for_an_offset_in_each_topic() {
    let site = site();
    let [one, two] = ["stand-1", "stand-2"].map(|name| site.topic(name, 2));
    one.producer(&[]).send(&[drafts(0, "a@1 b@2 c@3"), drafts(1, "d@4 e@5")].concat());
    two.producer(&[]).send(&[drafts(0, "f@6 g@7 h@8"), drafts(1, "i@9")].concat());
    site.commit(&["stand"], &one, &[Some(1), None]);
    site.commit(&["stand"], &two, &[Some(2), Some(1)]);
    site.commit(&["stand-ahead"], &one, &[Some(2), Some(1)]);

    for (line, keys) in [
        ("read stand-* --from group:stand", "bcdeh"),
        ("read stand-* --from group:stand -n 1 --per-partition", "bdh"),
        ("tail stand-* --to group:stand", "afgi"),
        ("read stand-1 --from group:stand --to group:stand-ahead", "bd"),
        ("read stand-1 --from group:stand-ahead --to group:stand", ""),
        ("read stand-* --around group:stand -B 1 -A 0", "abdghi"),
        ("table stand-2 --to group:stand", "fgi"),
    ] {
        let output = site.kseek(&format!("{line} --format %k"));
        assert_eq!(output.exits(0), keys, "{line}");
        let has_note = output.stderr.contains("group stand has no commit in stand-1-1");
        assert_eq!(has_note, !line.contains("stand-2"), "{line}: {}", output.stderr);
    }
    assert_eq!(site.kseek("get stand-1 a --from group:stand").code, 1);
    assert_eq!(site.kseek("batches stand-2 --from group:stand").exits(0).lines().count(), 1);

    let output = site.kseek("read stand-1 --from group:stnad");
    assert!(output.code == 2 && output.stdout.is_empty());
    assert!(
        output.stderr.contains("group stnad: there is no such group\nhint: did you mean stand")
    );
    let files = run("read orders --from group:stand --log-dir testdata/demo".split(' '));
    assert!(files.code == 2 && files.stderr.contains("only a cluster can say"));
}

#[test]
#[ignore = "needs Kafka"]
fn asking_makes_no_group_and_no_offsets_topic() {
    let broker = kafka().address();
    assert_eq!(run(["groups", "-b", &broker]).exits(0), "");
    run(["tail", "__consumer_offsets", "-b", &broker]).exits(2);
    let client = kseek::Client::builder([broker]).connect_blocking().unwrap();
    let error = client.groups(GroupQuery::named(["nobody"])).unwrap_err();
    assert_eq!((error.kind(), error.group()), (ErrorKind::UnknownGroup, Some("nobody")));
    kafka().assert_no_consumer_groups();
}

#[test]
#[ignore = "needs Kafka"]
fn a_groups_history_is_in_the_offsets_topic() {
    let (site, log) = (site(), site().topic("history", 1));
    [5, 7].into_iter().for_each(|offset| site.commit(&["history"], &log, &[Some(offset)]));
    let line = "read __consumer_offsets --value-format internal --key-where /group=history \
                --key-where /topic=history --fields /offset";
    assert_eq!(site.kseek(line).exits(0), "5\n7\n");
    let raw = site.kseek("tail __consumer_offsets -n 1");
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
    let kafka: &Kafka = Box::leak(Kafka::start(1, &properties).into());
    let address = kafka.address();
    let topic = Log::on(kafka, 2, &[]).name;
    java("Internal.java", &["traffic", &address, &topic, "share"]);
    let kseek = |line: &str| run(line.split_whitespace().chain(["-b", &address]));

    for line in ["groups queue", &format!("read {topic} --from group:queue")] {
        let output = kseek(line);
        assert_eq!(output.exits(2), "");
        assert!(
            output.stderr.ends_with("group queue: share groups are not supported\n"),
            "{output:?}"
        );
    }
    let list = kseek("groups --json");
    assert_eq!(
        pick(&list, &["group", "protocol", "partitions", "lag", "status"])[1],
        json!(["queue", "share", null, null, "not_supported"])
    );
    assert!(!list.stderr.contains("ACL"), "{}", list.stderr);
    kafka.end();
}
