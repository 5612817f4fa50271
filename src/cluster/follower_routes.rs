//! Which broker a scan reads each partition from, if its client has a rack.
//!
//! Every choice here is forgotten after a while. So a long scan returns to a follower that has
//! recovered, and leaves one that the leader has stopped recommending.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::address::Address;
use super::wire::PartitionTarget;

/// How long a leader's recommendation holds. It is the default of Java's `metadata.max.age.ms`.
const FOLLOWER_LIFETIME: Duration = Duration::from_secs(5 * 60);

/// How long a broker that has failed, or a replica with unusable records, is avoided.
const AVOIDANCE: Duration = Duration::from_secs(60);

/// Once a replica has given no records for this long, the leader is asked whether there are any.
const MAX_SILENCE: Duration = Duration::from_secs(5);

/// Where a partition's next read goes.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) enum Route {
    /// To the leader, which either serves the read or recommends a follower.
    #[default]
    AskLeader,
    Follower(Address),
    /// To the leader, as if the client had no rack.
    LeaderOnly,
}

#[derive(Default)]
pub(super) struct FollowerRoutes {
    partitions: HashMap<(Arc<str>, i32), PartitionRoute>,
    /// When each broker last failed to answer.
    failures: HashMap<Address, Instant>,
}

struct PartitionRoute {
    route: Route,
    chosen_at: Instant,
    /// Since when the partition's replies have had no records.
    silent_since: Option<Instant>,
}

impl FollowerRoutes {
    pub(super) fn get(&self, target: &PartitionTarget, leader: &Address, now: Instant) -> Route {
        let known = self.partitions.get(&key(target));
        let route = match known.map(|it| (&it.route, now - it.chosen_at)) {
            Some((Route::LeaderOnly, age)) if age < AVOIDANCE => return Route::LeaderOnly,
            Some((follower @ Route::Follower(_), age)) if age < FOLLOWER_LIFETIME => follower,
            _ => &Route::AskLeader,
        };
        let broker = if let Route::Follower(follower) = route { follower } else { leader };
        let is_avoided = self.failures.get(broker).is_some_and(|&failed| now - failed < AVOIDANCE);
        if is_avoided { Route::LeaderOnly } else { route.clone() }
    }

    pub(super) fn set(&mut self, target: &PartitionTarget, route: Route, now: Instant) {
        let route = PartitionRoute { route, chosen_at: now, silent_since: None };
        self.partitions.insert(key(target), route);
    }

    pub(super) fn record_failure(&mut self, broker: &Address, now: Instant) {
        self.failures.insert(broker.clone(), now);
    }

    pub(super) fn record_records(&mut self, target: &PartitionTarget) {
        if let Some(partition) = self.partitions.get_mut(&key(target)) {
            partition.silent_since = None;
        }
    }

    /// Records a reply with no records. Returns false if it is time to ask the leader, since a
    /// follower that has stopped replicating looks like an idle partition.
    pub(super) fn accepts_silence(&mut self, target: &PartitionTarget, now: Instant) -> bool {
        let new = || PartitionRoute { route: Route::AskLeader, chosen_at: now, silent_since: None };
        let silent_since = &mut self.partitions.entry(key(target)).or_insert_with(new).silent_since;
        silent_since.get_or_insert(now);
        silent_since.take_if(|since| now - *since >= MAX_SILENCE).is_none()
    }
}

fn key(target: &PartitionTarget) -> (Arc<str>, i32) {
    (target.topic.clone(), target.partition)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_choice_is_forgotten() {
        let target = PartitionTarget {
            topic: "t".into(),
            topic_id: None,
            partition: 0,
            leader: None,
            leader_epoch: 0,
        };
        let [leader, follower] = ["a", "b"].map(|host| Address::new(host, 9092));
        let began = Instant::now();
        let mut routes = FollowerRoutes::default();
        routes.set(&target, Route::Follower(follower.clone()), began);
        routes.record_failure(&follower, began);
        let after = |routes: &FollowerRoutes, time| routes.get(&target, &leader, began + time);
        assert_eq!(after(&routes, Duration::ZERO), Route::LeaderOnly);
        assert_eq!(after(&routes, AVOIDANCE), Route::Follower(follower));
        assert_eq!(after(&routes, FOLLOWER_LIFETIME), Route::AskLeader);

        routes.set(&target, Route::LeaderOnly, began);
        assert_eq!(after(&routes, Duration::ZERO), Route::LeaderOnly);
        assert_eq!(after(&routes, AVOIDANCE), Route::AskLeader);
    }
}
