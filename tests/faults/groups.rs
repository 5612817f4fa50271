//! Groups that a broker leaves out, or tells only part of. While a coordinator is on the move, no
//! broker lists its groups, and none gives an error.

use std::time::Duration;

use kafka_protocol::messages::{ApiKey, MetadataResponse};
use kseek::{Error, ErrorKind, Group, GroupQuery};

use crate::fake::{AMPLE, BRIEF, Fake, GROUP, Log, Release, TOPIC, World};

const TOPIC_AUTHORIZATION_FAILED: i16 = 29;
const GROUP_AUTHORIZATION_FAILED: i16 = 30;

/// Two brokers, of which the first coordinates every partition.
fn cluster(partitions: usize) -> Fake {
    let fake = Fake::start(Release::V4_3, 2, vec![Log::of(1)]);
    fake.world(|world| world.coordinators = vec![Some(0); partitions]);
    fake
}

fn hand_over(world: &mut World, to: Option<i32>) {
    let partition = world.partition_of(GROUP);
    world.coordinators[partition] = to;
}

async fn names(fake: &Fake, timeout: Duration, query: GroupQuery) -> Result<Vec<String>, Error> {
    let groups = fake.client(timeout).connect().await?.groups(query).await?;
    Ok(groups.iter().map(|group| group.name().to_owned()).collect())
}

#[tokio::test]
async fn the_list_waits_for_the_next_coordinator() {
    for partitions in [1, 3, 31, 50, 500, 2500] {
        let fake = cluster(partitions);
        fake.world(|world| hand_over(world, None));
        fake.on_metadata(|call| {
            if call.world.count(ApiKey::ListGroups) > 0 {
                hand_over(call.world, Some(1));
            }
        });
        assert_eq!(names(&fake, AMPLE, GroupQuery::all()).await.unwrap(), [GROUP], "{partitions}");
    }
}

#[tokio::test]
async fn a_coordinator_resigns_just_before_it_lists() {
    for (query, is_listed_at_first) in
        [(GroupQuery::all(), true), (GroupQuery::named([GROUP]), false)]
    {
        let fake = cluster(3);
        if !is_listed_at_first {
            fake.on_list_groups(|call| call.reply.groups.retain(|_| call.nth >= 2));
        }
        fake.on_describe_groups(|call| {
            let has_resigned = call.world.coordinators.iter().any(|it| *it != Some(0));
            if !has_resigned && call.reply.groups.iter().any(|it| it.error_code == 0) {
                hand_over(call.world, None);
            }
        });
        fake.on_metadata(|call| {
            if call.world.coordinators.contains(&None) {
                hand_over(call.world, Some(1));
            }
        });
        assert_eq!(names(&fake, AMPLE, query).await.unwrap(), [GROUP]);
    }
}

#[tokio::test]
async fn no_broker_ever_takes_over() {
    let fake = cluster(50);
    fake.world(|world| hand_over(world, None));
    let error = names(&fake, BRIEF, GroupQuery::all()).await.unwrap_err().to_string();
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
    assert_eq!(names(&fake, AMPLE, GroupQuery::all()).await.unwrap(), [GROUP]);
    assert_eq!(fake.count(ApiKey::ListGroups), 2);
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
        fake.world(|world| hand_over(world, None));
        fake.on_metadata(|call| {
            hide_offsets_topic(&mut call.reply);
            if call.world.count(ApiKey::ListGroups) > 0 {
                hand_over(call.world, Some(1));
            }
        });
        assert_eq!(names(&fake, AMPLE, GroupQuery::all()).await.unwrap(), [GROUP], "{partitions}");
    }

    let unused = cluster(0);
    unused.on_metadata(|call| hide_offsets_topic(&mut call.reply));
    assert_eq!(names(&unused, AMPLE, GroupQuery::all()).await.unwrap(), [""; 0]);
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
    assert_eq!(names(&fake, AMPLE, GroupQuery::all()).await.unwrap(), [GROUP]);
    assert_eq!(refusals.try_iter().count(), 2);
}

#[tokio::test]
async fn a_clusters_only_group_is_awaited_by_name() {
    let fake = cluster(3);
    fake.world(|world| hand_over(world, None));
    fake.on_metadata(|call| {
        if call.world.count(ApiKey::ListGroups) > 0 {
            hand_over(call.world, Some(1));
        }
    });
    assert_eq!(names(&fake, AMPLE, GroupQuery::named([GROUP])).await.unwrap(), [GROUP]);
}

/// Two partitions of five records, in which the group has committed 2 and 4.
fn committed(group_type: &'static str) -> Fake {
    let fake = Fake::start(Release::V4_3, 2, vec![Log::of(1), Log::of(1)]);
    fake.world(|world| {
        world.coordinators = vec![Some(1)];
        world.group_type = group_type;
        world.commits = vec![2, 4];
    });
    fake
}

async fn first_group(fake: &Fake, query: GroupQuery) -> Result<Group, Error> {
    Ok(fake.client(AMPLE).connect().await?.groups(query).await?.remove(0))
}

fn unlisted() -> Fake {
    let fake = committed("classic");
    fake.on_list_groups(|call| call.reply.groups.clear());
    fake
}

#[tokio::test]
async fn a_group_that_is_not_listed_is_found_by_its_commits() {
    let fake = unlisted();
    let group = first_group(&fake, GroupQuery::named([GROUP])).await.unwrap();
    assert_eq!((group.lag(), group.is_certain()), (Some(4), true));

    let error = first_group(&fake, GroupQuery::named([GROUP, "nobody"])).await.unwrap_err();
    assert_eq!((error.kind(), error.group()), (ErrorKind::UnknownGroup, Some("nobody")));
}

#[tokio::test]
async fn commits_that_are_still_loading_are_awaited() {
    const COORDINATOR_LOADING: i16 = 14;
    let fake = unlisted();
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
    let fake = committed("share");
    for query in [GroupQuery::all(), GroupQuery::all().topics([TOPIC])] {
        let group = first_group(&fake, query).await.unwrap();
        assert_eq!((group.is_supported(), group.lag(), group.is_certain()), (false, None, true));
    }
    let error = first_group(&fake, GroupQuery::named([GROUP])).await.unwrap_err();
    assert_eq!((error.kind(), error.group()), (ErrorKind::Unsupported, Some(GROUP)));
}

/// Its members read a topic that the user may not describe.
fn with_hidden_topic() -> Fake {
    let fake = committed("consumer");
    fake.on_describe_consumers(|call| call.reply.groups[0].error_code = TOPIC_AUTHORIZATION_FAILED);
    fake
}

#[tokio::test]
async fn a_hidden_topic_matters_unless_topics_are_named() {
    let fake = with_hidden_topic();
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

    /// The exit code, stdout and stderr.
    fn kseek(fake: &Fake, line: &str) -> (i32, String, String) {
        let output = fake.command(line).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
    }

    /// The exit codes are with `--lenient`, with no flag and with `--strict`.
    #[track_caller]
    fn assert_exits(fake: &Fake, line: &str, codes: [i32; 3], row: &str, note: &str) {
        for (flag, expected) in ["--lenient", "", "--strict"].into_iter().zip(codes) {
            let (code, rows, notes) = kseek(fake, &format!("{line} {flag}"));
            assert_eq!(code, expected, "{flag}: {notes}");
            assert!(rows.contains(row) && notes.contains(note), "{flag}: {rows}{notes}");
        }
    }

    #[test]
    fn a_whole_answer_passes_under_any_flag() {
        let fake = committed("classic");
        assert_exits(&fake, "groups --exact", [0, 0, 0], "\t2\t4\t4\tok\n", "");
        let (code, _, notes) = kseek(&fake, "groups --strict --lenient");
        assert!(code == 2 && notes.contains("cannot be used with"), "{notes}");
    }

    #[test]
    fn a_number_that_may_be_wrong_is_printed_and_fails() {
        let leaderless = committed("classic");
        leaderless.world(|world| world.logs[1].leader = -1);
        assert_exits(&leaderless, "groups", [0, 2, 2], "\t3\t1 no_log\n", "it has no leader");

        let withheld = committed("classic");
        withheld.on_fetch_commits(|call| call.reply.error_code = GROUP_AUTHORIZATION_FAILED);
        assert_exits(&withheld, "groups --json", [0, 2, 2], r#""lag":null"#, "ACL on the group");

        assert_exits(&with_hidden_topic(), "groups", [0, 2, 2], "\t4\tok\n", "ACL on every topic");

        let unserved = committed("classic");
        unserved.world(|world| world.logs[0].end = 6);
        assert_exits(&unserved, "groups --exact", [0, 2, 2], "\t5\t4\tok\n", "had nothing for");
    }

    #[test]
    fn a_field_that_is_only_null_fails_if_strict() {
        let unreadable = committed("classic");
        unreadable.on_fetch(|call| call.refuse(TOPIC_AUTHORIZATION_FAILED));
        assert_exits(
            &unreadable,
            "groups billing --json",
            [0, 0, 2],
            r#""age_ms":null"#,
            "Read ACL",
        );

        let note = "members of a Streams group is not supported";
        assert_exits(&committed("streams"), "groups billing --json", [0, 0, 2], r#""lag":3"#, note);

        let note = "share groups are not supported";
        assert_exits(&committed("share"), "groups", [0, 0, 2], "\tnot_supported\n", note);
    }

    #[test]
    fn reading_starts_at_a_group_that_is_not_listed() {
        let (code, keys, notes) =
            kseek(&unlisted(), "read orders --from group:billing --format %k");
        assert_eq!((code, &*keys), (0, "k2k3k4k4"), "{notes}");
    }
}
