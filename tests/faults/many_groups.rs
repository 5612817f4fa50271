//! The unread records of many groups in many topics. The scans are shared, and yet each group must
//! get what it gets when it is asked about alone, one topic at a time.

use std::time::Duration;

use kafka_protocol::messages::ApiKey;
use kseek::{Client, CommitState, DoubtKind, Filter, Group, GroupQuery, Limit, Query, Verdict};

use crate::encode::{Rec, V2};
use crate::fake::{FakeCluster, GROUP, LONG_TIMEOUT, Log, T0, TOPIC};

/// One broker with this many topics, each of which has `logs`. The group `billing` has committed 0
/// in all of them, and there is one more group for each list in `commits`.
fn cluster(
    topics: usize,
    logs: Vec<Log>,
    commits: impl IntoIterator<Item = Vec<i64>>,
) -> FakeCluster {
    let fake = FakeCluster::new(logs);
    fake.state(|state| {
        state.coordinators = vec![Some(0)];
        state.other_topics = (1..topics).map(|number| format!("t{number:02}")).collect();
        state.commits = vec![0; state.logs.len()];
        state.other_groups = (0..).map(|number| format!("g{number:02}")).zip(commits).collect();
    });
    fake
}

async fn connect(fake: &FakeCluster) -> Client {
    fake.client(LONG_TIMEOUT).connect().await.unwrap()
}

/// How many requests for offsets and records the broker has received.
fn request_count(fake: &FakeCluster) -> usize {
    fake.request_count(ApiKey::ListOffsets) + fake.request_count(ApiKey::Fetch)
}

/// The positions, the doubts and the faults of these groups, as text.
fn results(groups: &[Group]) -> [Vec<String>; 3] {
    [
        groups.iter().flat_map(Group::positions).map(|it| format!("{it:?}")).collect(),
        groups.iter().flat_map(Group::doubts).map(|it| format!("{it:?}")).collect(),
        groups.iter().flat_map(Group::faults).map(|it| format!("{it:?}")).collect(),
    ]
}

/// Describes all groups with the details that `ask` adds, and asserts that each group gets the same
/// as from a call of its own for each topic.
async fn describe_and_compare(
    fake: &FakeCluster,
    ask: impl Fn(GroupQuery) -> GroupQuery,
) -> Vec<Group> {
    let client = connect(fake).await;
    let groups = client.groups(ask(GroupQuery::all())).await.unwrap();
    let mut alone = Vec::new();
    for group in &groups {
        for of_topic in group.positions().chunk_by(|a, b| a.topic() == b.topic()) {
            let query = GroupQuery::named([group.name()]).topics([of_topic[0].topic()]);
            alone.extend(client.groups(ask(query)).await.unwrap());
        }
    }
    assert_eq!(results(&groups), results(&alone));
    groups
}

/// The first offset of each group's doubt of this kind, if it has one.
fn doubt_starts(groups: &[Group], kind: DoubtKind) -> Vec<Option<i64>> {
    let start =
        |group: &Group| Some(group.doubts().iter().find(|it| it.kind() == kind)?.offsets().start);
    groups.iter().map(start).collect()
}

#[tokio::test]
async fn the_oldest_unread_records_of_all_topics_share_their_requests() {
    for has_unreadable_topics in [false, true] {
        let mut requests = Vec::new();
        for topics in [4, 40] {
            let fake = cluster(topics, vec![Log::with_batches(2); 2], [vec![3, 7]]);
            let unreadable = if has_unreadable_topics { topics / 2 } else { 0 };
            fake.state(|state| state.unreadable_topics = state.other_topics[..unreadable].to_vec());
            let query = GroupQuery::named(["g00"]).find_unread(Query::forward());
            let group = connect(&fake).await.groups(query).await.unwrap().remove(0);
            requests.push(request_count(&fake));

            let oldest = group.positions().iter().filter_map(|it| it.oldest_unread_offset());
            assert_eq!(Vec::from_iter(oldest), [3, 7].repeat(topics - unreadable));
            assert_eq!(group.faults().len(), unreadable);
            describe_and_compare(&fake, |it| it.find_unread(Query::forward())).await;
        }
        assert_eq!(requests[0], requests[1]);
    }
}

#[tokio::test]
async fn one_read_of_each_topic_counts_for_all_groups() {
    let log = Log::with_batches(10);
    let mut requests = Vec::new();
    for (topics, groups) in [(4, 5), (4, 50), (40, 5)] {
        let commits = (0..groups).map(|number| vec![number, 50 - number]);
        let fake = cluster(topics, vec![log.clone(); 2], commits);
        let query = GroupQuery::all().count_unread(Query::forward());
        let described = connect(&fake).await.groups(query).await.unwrap();
        assert_eq!(described.len() as i64, groups + 1);
        for position in described.iter().flat_map(Group::positions) {
            assert_eq!(position.unread_records(), position.lag());
        }
        assert_eq!(fake.state(|state| state.record_bytes_served), topics * 2 * log.bytes().len());
        requests.push(request_count(&fake));
    }
    assert_eq!(requests, [requests[0]; 3]);
}

#[tokio::test]
async fn each_group_has_its_own_count_and_doubts() {
    let logs = vec![
        Log { start: 5, ..Log::with_batches(4) },
        Log { open_transaction: Some(10), ..Log::with_batches(4) },
    ];
    let commits = [-1, 3, 8, 8, 10, 13, 20, 25].map(|commit: i64| vec![commit, commit.max(0)]);
    let fake = cluster(2, logs, commits);
    let unsure_of_6_and_12 = Filter::judge(|record| {
        Ok(match record.offset() {
            6 | 12 => Verdict::Unsure("it is odd".into()),
            offset => (offset % 3 != 0).into(),
        })
    });
    let ask = |query: Query| {
        move |it: GroupQuery| it.find_unread(query.clone()).count_unread(query.clone())
    };

    let groups = describe_and_compare(&fake, ask(Query::forward())).await;
    let hidden = [10, 10, 10, 10, 10, 10, 13].map(Some);
    assert_eq!(
        doubt_starts(&groups, DoubtKind::OpenTransaction),
        [&hidden[..], &[None; 2]].concat()
    );

    let groups =
        describe_and_compare(&fake, ask(Query::forward().filter(unsure_of_6_and_12))).await;
    let unjudged = [6, 6, 6, 12, 12, 12].map(Some);
    assert_eq!(doubt_starts(&groups, DoubtKind::Unjudged), [&unjudged[..], &[None; 3]].concat());

    describe_and_compare(&fake, ask(Query::forward().since(T0 + 9))).await;
    #[cfg(feature = "aggregate")]
    describe_and_compare(&fake, ask(Query::forward().latest_per_key())).await;
}

#[tokio::test]
async fn offsets_that_are_not_served_are_in_doubt_from_each_commit() {
    let fake = cluster(1, vec![Log { end: 8, ..Log::with_batches(1) }], [vec![6], vec![8]]);
    let groups = describe_and_compare(&fake, |it| it.count_unread(Query::forward())).await;
    assert_eq!(doubt_starts(&groups, DoubtKind::Unserved), [Some(5), Some(6), None]);
}

#[tokio::test]
async fn a_lateness_cuts_the_range_of_each_group() {
    let records = (0..1500).map(|offset| Rec::new(offset, T0 + offset, "k", "v"));
    let fake =
        cluster(1, vec![Log::from_batches([V2::new(records.collect())])], [vec![5], vec![40]]);
    let query = Query::forward().until(T0 + 10).lateness(Duration::ZERO);
    let groups = describe_and_compare(&fake, |it| it.count_unread(query.clone())).await;
    assert_eq!(doubt_starts(&groups, DoubtKind::UntilCut), [Some(10), Some(10), Some(40)]);
}

#[tokio::test]
async fn retention_during_the_count_moves_the_start_for_all_groups() {
    let fake = cluster(1, vec![Log::with_batches(4)], [vec![5], vec![15]]);
    // The first three requests fetch the groups' bounds, and the next three the fold's.
    fake.on_list_offsets(|call| {
        if call.nth == 5 {
            call.state.logs[0].start = 10;
        }
    });
    let query = GroupQuery::all().count_unread(Query::forward());
    let groups = connect(&fake).await.groups(query).await.unwrap();
    let positions = groups.iter().flat_map(Group::positions);
    let rows = positions
        .map(|it| (it.bounds().unwrap().start(), it.state(), it.unread_records().unwrap()));
    let below = (10, CommitState::BelowStart, 10);
    assert_eq!(Vec::from_iter(rows), [below, below, (10, CommitState::InLog, 5)]);
    assert!(groups.iter().all(|group| group.doubts().is_empty()));
}

#[tokio::test]
async fn max_bytes_applies_to_each_group_and_topic() {
    let log = Log::with_batches(10);
    let enough = Query::forward().max_bytes(2 * log.bytes().len() as u64);
    let fake = cluster(20, vec![log], [vec![20]]);
    describe_and_compare(&fake, |it| it.find_unread(enough.clone()).count_unread(enough.clone()))
        .await;

    let query = GroupQuery::named([GROUP]).topics([TOPIC]).count_unread(enough.max_bytes(200));
    let error = connect(&fake).await.groups(query).await.unwrap_err();
    assert_eq!(error.limit(), Some(Limit::MaxBytes));
}
