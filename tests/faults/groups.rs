//! A coordinator on the move. For a moment no broker lists its groups, and none gives an error.

use std::time::Duration;

use kafka_protocol::messages::ApiKey;
use kseek::{Error, GroupQuery};

use crate::fake::{AMPLE, BRIEF, Fake, GROUP, Log, Release, World};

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
