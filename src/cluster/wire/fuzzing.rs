//! The entry point of the fuzz target that decodes replies.

use std::time::Duration;

use bytes::Bytes;

use super::{
    ApiVersions, DescribeClassicGroups, DescribeCleanupPolicies, DescribeConsumerGroups,
    DescribeProducers, DescribeTransactions, Fetch, FetchPart, LATEST, ListGroups, ListOffsets,
    ListTransactions, Metadata, OffsetFetch, OffsetForLeaderEpoch, PartitionTarget, ReplicaChoice,
    Request, SaslAuthenticate, SaslHandshake, decode,
};
use crate::error::ErrorKind;
use crate::query::Isolation;

/// Decodes a broker's reply. The first byte chooses the request, and the second its version.
pub fn reply(input: &[u8]) {
    let [request, version, frame @ ..] = input else { return };
    let target = PartitionTarget {
        leader: None,
        topic: "t".into(),
        topic_id: Some([1; 16]),
        partition: 0,
        leader_epoch: 0,
    };
    let isolation = Isolation::ReadCommitted;
    match request % 15 {
        0 => check(&ApiVersions, *version, frame),
        1 => check(&SaslHandshake("PLAIN"), *version, frame),
        2 => check(&SaslAuthenticate(&[]), *version, frame),
        3 => check(&Metadata(None), *version, frame),
        4 => check(&ListOffsets { isolation, parts: vec![(&target, LATEST)] }, *version, frame),
        6 => check(&OffsetForLeaderEpoch(vec![(&target, 0)]), *version, frame),
        7 => check(&ListGroups, *version, frame),
        8 => check(&DescribeClassicGroups(&["g"]), *version, frame),
        9 => check(&DescribeConsumerGroups(&["g"]), *version, frame),
        10 => check(&OffsetFetch(&["g"]), *version, frame),
        11 => check(&DescribeProducers(vec![&target]), *version, frame),
        12 => check(&ListTransactions(&[]), *version, frame),
        13 => check(&DescribeTransactions(&[]), *version, frame),
        14 => check(&DescribeCleanupPolicies(&[]), *version, frame),
        _ => {
            let parts = vec![FetchPart { target: &target, offset: 0, max_bytes: 1 }];
            let fetch = Fetch {
                isolation,
                max_bytes: 1,
                max_wait: Duration::ZERO,
                is_live: false,
                replicas: ReplicaChoice::Leader,
                parts,
            };
            check(&fetch, *version, frame);
        }
    }
}

/// Decodes `frame` in the version that `choice` selects, which may fail only as a protocol error.
/// `decode` itself asserts that the validator and the decoder end at the same byte.
fn check(request: &impl Request, choice: u8, frame: &[u8]) {
    let versions: Vec<_> = request.versions().iter().cloned().flatten().collect();
    let version = versions[usize::from(choice) % versions.len()];
    if let Err(error) = decode(request, version, Bytes::copy_from_slice(frame)) {
        assert_eq!(error.kind(), ErrorKind::Protocol);
    }
}
