use std::cell::Cell;
use std::time::{Duration, Instant};

use super::FollowEvent;
use super::event::Notifier;
use super::follower::Follower;
use crate::search::topic_pattern::TopicList;
use crate::search::{DecodingOptions, Error, IndexField, IndexLocation, IndexPlanner, Settings};

#[test]
fn a_check_repairs_the_index_of_an_idle_topic() {
    let folder = tempfile::tempdir().unwrap();
    let settings = Settings::builder().log_dir("testdata/demo").load().unwrap();
    let location = IndexLocation::new(Some(folder.path().into()));
    let options = DecodingOptions::new();
    let planner = IndexPlanner::new(&settings, &options, &[IndexField::Key], &location).unwrap();

    let is_repaired = Cell::new(false);
    let mut on_event = |event: FollowEvent<'_>| -> Result<(), Error> {
        match event {
            FollowEvent::TopicIndexed(_) => planner.index.remove(&planner.index.list()?[0])?,
            FollowEvent::TopicUpdated(topic) => {
                is_repaired.set(topic.partitions().iter().all(|it| it.read() == it.offsets()));
            }
            _ => {}
        }
        Ok(())
    };
    let began = Instant::now();
    let should_stop = || is_repaired.get() || began.elapsed() > Duration::from_secs(120);
    let list = TopicList::new("orders").unwrap();
    let follower = Follower::open(&planner, list, &should_stop, Notifier::new(&mut on_event));
    let mut follower = follower.unwrap().unwrap();
    follower.check_interval = Duration::ZERO;
    follower.run().unwrap();
    assert!(is_repaired.get());
    assert_eq!(planner.index.list().unwrap().len(), 1);
}
