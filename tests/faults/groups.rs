//! Groups that a broker leaves out, or describes only in part. While a coordinator moves, no broker
//! lists its groups, and none gives an error.

use std::time::Duration;

use kafka_protocol::messages::{ApiKey, MetadataResponse};
use kseek::{Error, ErrorKind, Group, GroupQuery};

use crate::fake::{
    ClusterState, FakeCluster, GROUP, KafkaRelease, LONG_TIMEOUT, Log, SHORT_TIMEOUT, TOPIC,
};

const TOPIC_AUTHORIZATION_FAILED: i16 = 29;
const GROUP_AUTHORIZATION_FAILED: i16 = 30;

/// Two brokers, of which the first coordinates all `partitions` of `__consumer_offsets`.
fn cluster(partitions: usize) -> FakeCluster {
    let fake = FakeCluster::start(KafkaRelease::V4_3, 2, vec![Log::with_batches(1)]);
    fake.state(|state| state.coordinators = vec![Some(0); partitions]);
    fake
}

/// Moves the group's partition of `__consumer_offsets` to a broker, or with `None`, to no broker.
fn set_coordinator(state: &mut ClusterState, to: Option<i32>) {
    let partition = state.partition_of(GROUP);
    state.coordinators[partition] = to;
}

async fn group_names(
    fake: &FakeCluster,
    timeout: Duration,
    query: GroupQuery,
) -> Result<Vec<String>, Error> {
    let groups = fake.client(timeout).connect().await?.groups(query).await?;
    Ok(groups.iter().map(|group| group.name().to_owned()).collect())
}

#[tokio::test]
async fn the_list_waits_for_the_next_coordinator() {
    for partitions in [1, 3, 31, 50, 500, 2500] {
        let fake = cluster(partitions);
        fake.state(|state| set_coordinator(state, None));
        fake.on_metadata(|call| {
            if call.state.request_count(ApiKey::ListGroups) > 0 {
                set_coordinator(call.state, Some(1));
            }
        });
        assert_eq!(
            group_names(&fake, LONG_TIMEOUT, GroupQuery::all()).await.unwrap(),
            [GROUP],
            "{partitions}"
        );
    }
}

#[tokio::test]
async fn a_group_is_found_if_its_coordinator_resigns_just_before_listing() {
    for (query, is_listed_at_first) in
        [(GroupQuery::all(), true), (GroupQuery::named([GROUP]), false)]
    {
        let fake = cluster(3);
        if !is_listed_at_first {
            fake.on_list_groups(|call| call.reply.groups.retain(|_| call.nth >= 2));
        }
        fake.on_describe_groups(|call| {
            let has_resigned = call.state.coordinators.iter().any(|it| *it != Some(0));
            if !has_resigned && call.reply.groups.iter().any(|it| it.error_code == 0) {
                set_coordinator(call.state, None);
            }
        });
        fake.on_metadata(|call| {
            if call.state.coordinators.contains(&None) {
                set_coordinator(call.state, Some(1));
            }
        });
        assert_eq!(group_names(&fake, LONG_TIMEOUT, query).await.unwrap(), [GROUP]);
    }
}

#[tokio::test]
async fn listing_fails_if_no_broker_becomes_the_coordinator() {
    let fake = cluster(50);
    fake.state(|state| set_coordinator(state, None));
    let error = group_names(&fake, SHORT_TIMEOUT, GroupQuery::all()).await.unwrap_err().to_string();
    assert!(error.contains("has no coordinator, so its groups cannot be listed"), "{error}");
}

#[tokio::test]
async fn a_user_who_may_describe_only_some_groups_gets_those() {
    let fake = cluster(50);
    fake.on_describe_groups(|call| {
        for group in call.reply.groups.iter_mut().filter(|it| it.group_id.as_str() != GROUP) {
            group.error_code = GROUP_AUTHORIZATION_FAILED;
        }
    });
    assert_eq!(group_names(&fake, LONG_TIMEOUT, GroupQuery::all()).await.unwrap(), [GROUP]);
    assert_eq!(fake.request_count(ApiKey::ListGroups), 2);
}

fn hide_offsets_topic(reply: &mut MetadataResponse) {
    for topic in &mut reply.topics {
        if topic.name.as_ref().is_some_and(|name| name.as_str() == "__consumer_offsets") {
            topic.error_code = TOPIC_AUTHORIZATION_FAILED;
            topic.partitions.clear();
        }
    }
}

#[tokio::test]
async fn the_list_is_checked_without_the_right_to_describe_the_offsets_topic() {
    for partitions in [3, 50, 200] {
        let fake = cluster(partitions);
        fake.state(|state| set_coordinator(state, None));
        fake.on_metadata(|call| {
            hide_offsets_topic(&mut call.reply);
            if call.state.request_count(ApiKey::ListGroups) > 0 {
                set_coordinator(call.state, Some(1));
            }
        });
        assert_eq!(
            group_names(&fake, LONG_TIMEOUT, GroupQuery::all()).await.unwrap(),
            [GROUP],
            "{partitions}"
        );
    }

    let unused = cluster(0);
    unused.on_metadata(|call| hide_offsets_topic(&mut call.reply));
    assert_eq!(group_names(&unused, LONG_TIMEOUT, GroupQuery::all()).await.unwrap(), [""; 0]);
}

#[tokio::test]
async fn a_user_with_neither_right_is_refused_one_probe_by_each_broker() {
    let fake = cluster(50);
    fake.on_metadata(|call| hide_offsets_topic(&mut call.reply));
    let (sender, refusals) = std::sync::mpsc::channel();
    fake.on_describe_groups(move |call| {
        for group in call.reply.groups.iter_mut().filter(|it| it.group_id.as_str() != GROUP) {
            group.error_code = GROUP_AUTHORIZATION_FAILED;
            sender.send(()).unwrap();
        }
    });
    assert_eq!(group_names(&fake, LONG_TIMEOUT, GroupQuery::all()).await.unwrap(), [GROUP]);
    assert_eq!(refusals.try_iter().count(), 2);
}

#[tokio::test]
async fn a_clusters_only_group_is_awaited_by_name() {
    let fake = cluster(3);
    fake.state(|state| set_coordinator(state, None));
    fake.on_metadata(|call| {
        if call.state.request_count(ApiKey::ListGroups) > 0 {
            set_coordinator(call.state, Some(1));
        }
    });
    assert_eq!(
        group_names(&fake, LONG_TIMEOUT, GroupQuery::named([GROUP])).await.unwrap(),
        [GROUP]
    );
}

/// Two partitions of five records, in which the group has committed 2 and 4.
fn cluster_with_commits(group_type: &'static str) -> FakeCluster {
    let fake =
        FakeCluster::start(KafkaRelease::V4_3, 2, vec![Log::with_batches(1), Log::with_batches(1)]);
    fake.state(|state| {
        state.coordinators = vec![Some(1)];
        state.group_type = group_type;
        state.commits = vec![2, 4];
    });
    fake
}

async fn first_group(fake: &FakeCluster, query: GroupQuery) -> Result<Group, Error> {
    Ok(fake.client(LONG_TIMEOUT).connect().await?.groups(query).await?.remove(0))
}

/// The group has commits, but ListGroups leaves it out.
fn cluster_with_unlisted_group() -> FakeCluster {
    let fake = cluster_with_commits("classic");
    fake.on_list_groups(|call| call.reply.groups.clear());
    fake
}

#[tokio::test]
async fn a_group_that_is_not_listed_is_found_by_its_commits() {
    let fake = cluster_with_unlisted_group();
    let group = first_group(&fake, GroupQuery::named([GROUP])).await.unwrap();
    assert_eq!((group.lag(), group.is_certain()), (Some(4), true));

    let error = first_group(&fake, GroupQuery::named([GROUP, "nobody"])).await.unwrap_err();
    assert_eq!((error.kind(), error.group()), (ErrorKind::UnknownGroup, Some("nobody")));
}

#[tokio::test]
async fn commits_that_are_still_loading_are_awaited() {
    const COORDINATOR_LOADING: i16 = 14;
    let fake = cluster_with_unlisted_group();
    fake.on_fetch_commits(|call| {
        if call.nth == 0 {
            call.reply.topics.clear();
            call.reply.error_code = COORDINATOR_LOADING;
        }
    });
    assert_eq!(first_group(&fake, GroupQuery::named([GROUP])).await.unwrap().lag(), Some(4));
}

#[tokio::test]
async fn a_share_group_is_listed_and_cannot_be_named() {
    let fake = cluster_with_commits("share");
    for query in [GroupQuery::all(), GroupQuery::all().topics([TOPIC])] {
        let group = first_group(&fake, query).await.unwrap();
        assert_eq!((group.is_supported(), group.lag(), group.is_certain()), (false, None, true));
    }
    let error = first_group(&fake, GroupQuery::named([GROUP])).await.unwrap_err();
    assert_eq!((error.kind(), error.group()), (ErrorKind::Unsupported, Some(GROUP)));
}

/// The group's members read a topic that the user may not describe.
fn cluster_with_hidden_topic() -> FakeCluster {
    let fake = cluster_with_commits("consumer");
    fake.on_describe_consumers(|call| call.reply.groups[0].error_code = TOPIC_AUTHORIZATION_FAILED);
    fake
}

#[tokio::test]
async fn a_hidden_topic_matters_unless_topics_are_named() {
    let fake = cluster_with_hidden_topic();
    for (query, is_certain) in
        [(GroupQuery::all(), false), (GroupQuery::all().topics([TOPIC]), true)]
    {
        let group = first_group(&fake, query).await.unwrap();
        assert_eq!((group.lag(), group.members(), group.is_certain()), (Some(4), None, is_certain));
    }
}

#[cfg(feature = "cli")]
mod command {
    use super::*;

    /// Runs the command, and returns its exit code, stdout and stderr.
    fn kseek(fake: &FakeCluster, line: &str) -> (i32, String, String) {
        let output = fake.command(line).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
    }

    /// Runs the command with `--lenient`, with no flag and with `--strict`, and expects `codes` in
    /// that order. Each time, stdout must contain `row` and stderr must contain `note`.
    #[track_caller]
    fn assert_exits(fake: &FakeCluster, line: &str, codes: [i32; 3], row: &str, note: &str) {
        for (flag, expected) in ["--lenient", "", "--strict"].into_iter().zip(codes) {
            let (code, rows, notes) = kseek(fake, &format!("{line} {flag}"));
            assert_eq!(code, expected, "{flag}: {notes}");
            assert!(rows.contains(row) && notes.contains(note), "{flag}: {rows}{notes}");
        }
    }

    #[test]
    fn a_complete_answer_exits_0_with_any_flag() {
        let fake = cluster_with_commits("classic");
        assert_exits(&fake, "groups --exact", [0, 0, 0], "\t2\t4\t4\t2 no_members\n", "");
        let (code, _, notes) = kseek(&fake, "groups --strict --lenient");
        assert!(code == 2 && notes.contains("cannot be used with"), "{notes}");
    }

    #[test]
    fn a_number_that_may_be_wrong_is_printed_and_fails() {
        let leaderless = cluster_with_commits("classic");
        leaderless.state(|state| state.logs[1].leader = -1);
        assert_exits(
            &leaderless,
            "groups",
            [0, 2, 2],
            "\t3\t1 no_log, 1 no_members\n",
            "it has no leader",
        );

        let withheld = cluster_with_commits("classic");
        withheld.on_fetch_commits(|call| call.reply.error_code = GROUP_AUTHORIZATION_FAILED);
        assert_exits(&withheld, "groups --json", [0, 2, 2], r#""lag":null"#, "ACL on the group");

        assert_exits(
            &cluster_with_hidden_topic(),
            "groups",
            [0, 2, 2],
            "\t4\tok\n",
            "ACL on every topic",
        );

        let unserved = cluster_with_commits("classic");
        unserved.state(|state| state.logs[0].end = 6);
        assert_exits(
            &unserved,
            "groups --exact",
            [0, 2, 2],
            "\t5\t4\t2 no_members\n",
            "had nothing for",
        );
    }

    #[test]
    fn a_field_that_is_only_null_fails_if_strict() {
        let unreadable = cluster_with_commits("classic");
        unreadable.on_fetch(|call| call.fail_with(TOPIC_AUTHORIZATION_FAILED));
        assert_exits(
            &unreadable,
            "groups billing --json",
            [0, 0, 2],
            r#""age_ms":null"#,
            "Read ACL",
        );

        let note = "members of a Streams group is not supported";
        assert_exits(
            &cluster_with_commits("streams"),
            "groups billing --json",
            [0, 0, 2],
            r#""lag":3"#,
            note,
        );

        let note = "share groups are not supported";
        assert_exits(
            &cluster_with_commits("share"),
            "groups",
            [0, 0, 2],
            "\tnot_supported\n",
            note,
        );
    }

    #[test]
    fn reading_starts_at_a_group_that_is_not_listed() {
        let (code, keys, notes) =
            kseek(&cluster_with_unlisted_group(), "read orders --from group:billing --format %k");
        assert_eq!((code, &*keys), (0, "k2k3k4k4"), "{notes}");
    }
}
