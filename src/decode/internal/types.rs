//! The layout of every record type that Kafka 4.0 to 4.4 writes for groups and transactions.
//!
//! Fields have the names that Kafka's formatters print, except that a group's id is always `group`.
//! A change here gives records other index terms, so it calls for raising `index_name::VERSION`.

use super::layout::FieldType::{self, *};
use super::layout::{FieldLayout, Fields, MessageLayout, RecordType};

#[rustfmt::skip]
pub(super) static TYPES: &[RecordType] = &[
    // Offset commits come first, since most records are commits. A broker also takes a key of type
    // 0, from Kafka 0.8, for a commit.
    RecordType::versioned(1, "offset_commit", COMMIT_KEY, COMMIT),
    RecordType::versioned(0, "transaction_log", &[Text.named("transactionalId")], TRANSACTION),
    RecordType::versioned(0, "offset_commit", COMMIT_KEY, COMMIT),
    RecordType::versioned(2, "group_metadata", GROUP_KEY, CLASSIC_GROUP).or(REDPANDA_GROUP),

    RecordType::new(3, "consumer_group_metadata", GROUP_KEY, &[EPOCH, METADATA_HASH.tagged(0)]),
    RecordType::new(4, "consumer_group_partition_metadata", GROUP_KEY, SUBSCRIBED_TOPICS),
    RecordType::new(5, "consumer_group_member_metadata", MEMBER_KEY, CONSUMER),
    RecordType::new(6, "consumer_group_target_assignment_metadata", GROUP_KEY, TARGET_EPOCH),
    RecordType::new(7, "consumer_group_target_assignment_member", MEMBER_KEY, TARGET_PARTITIONS),
    RecordType::new(8, "consumer_group_current_member_assignment", MEMBER_KEY, CONSUMER_ASSIGNMENT),
    RecordType::new(16, "consumer_group_regular_expression", PATTERN_KEY, PATTERN_MATCHES),

    RecordType::new(9, "share_group_partition_metadata", GROUP_KEY, SUBSCRIBED_TOPICS),
    RecordType::new(10, "share_group_member_metadata", MEMBER_KEY, SHARE_CONSUMER),
    RecordType::new(11, "share_group_metadata", GROUP_KEY, &[EPOCH, METADATA_HASH])
        .in_early_access(&[EPOCH]),
    RecordType::new(12, "share_group_target_assignment_metadata", GROUP_KEY, TARGET_EPOCH),
    RecordType::new(13, "share_group_target_assignment_member", MEMBER_KEY, TARGET_PARTITIONS),
    RecordType::new(14, "share_group_current_member_assignment", MEMBER_KEY, SHARE_ASSIGNMENT),
    RecordType::new(15, "share_group_state_partition_metadata", GROUP_KEY, SHARE_STATE)
        .in_early_access(SHARE_STATE.split_at(1).1),

    RecordType::new(17, "streams_group_metadata", GROUP_KEY, STREAMS_GROUP),
    RecordType::new(19, "streams_group_member_metadata", MEMBER_KEY, STREAMS_MEMBER),
    RecordType::new(20, "streams_group_target_assignment_metadata", GROUP_KEY, TARGET_EPOCH),
    RecordType::new(21, "streams_group_target_assignment_member", MEMBER_KEY, TARGET_TASKS),
    RecordType::new(22, "streams_group_current_member_assignment", MEMBER_KEY, STREAMS_ASSIGNMENT),
    RecordType::new(23, "streams_group_topology", GROUP_KEY, TOPOLOGY),
];

// Fields that several record types share.

const GROUP: FieldLayout = Text.named("group");
const GROUP_KEY: Fields = &[GROUP];
const MEMBER_KEY: Fields = &[GROUP, Text.named("memberId")];

const INTS: FieldType = Array(&Int32);
const TEXTS: FieldType = Array(&Text);
const PAIR: FieldType = Struct(&[Text.named("key"), Text.named("value")]);

const EPOCH: FieldLayout = Int32.named("epoch");
const METADATA_HASH: FieldLayout = Int64.named("metadataHash");
const TOPIC_ID: FieldLayout = TopicId.named("topicId");
const TOPIC_NAME: FieldLayout = Text.named("topicName");
const PARTITIONS: FieldLayout = INTS.named("partitions");
const ASSIGNMENT_EPOCHS: FieldLayout = INTS.named("assignmentEpochs").tagged(0);

const TARGET_EPOCH: Fields =
    &[Int32.named("assignmentEpoch"), Int64.named("assignmentTimestamp").tagged(0)];

// Commits and transactions.

const COMMIT_KEY: Fields = &[GROUP, Text.named("topic"), Int32.named("partition")];

const COMMIT: MessageLayout = MessageLayout {
    newest: 4,
    flexible_from: 4,
    fields: &[
        Int64.named("offset"),
        Int32.named("leaderEpoch").since(3),
        Text.named("metadata"),
        Int64.named("commitTimestamp"),
        Int64.named("expireTimestamp").only_in(1),
        TOPIC_ID.tagged(0),
    ],
};

const TRANSACTION: MessageLayout = MessageLayout {
    newest: 1,
    flexible_from: 1,
    fields: &[
        Int64.named("producerId"),
        Int16.named("producerEpoch"),
        Int32.named("transactionTimeoutMs"),
        TRANSACTION_STATUS.named("transactionStatus"),
        Array(&Struct(&[Text.named("topic"), INTS.named("partitionIds")]))
            .named("transactionPartitions"),
        Int64.named("transactionLastUpdateTimestampMs"),
        Int64.named("transactionStartTimestampMs"),
        Int64.named("previousProducerId").tagged(0),
        Int64.named("nextProducerId").tagged(1),
        Int16.named("clientTransactionVersion").tagged(2),
        Int16.named("nextProducerEpoch").tagged(3),
    ],
};

const TRANSACTION_STATUS: FieldType = Enum(&[
    (0, "Empty"),
    (1, "Ongoing"),
    (2, "PrepareCommit"),
    (3, "PrepareAbort"),
    (4, "CompleteCommit"),
    (5, "CompleteAbort"),
    (6, "Dead"),
    (7, "PrepareEpochFence"),
]);

// Classic groups.

const CLASSIC_GROUP: MessageLayout = MessageLayout {
    newest: 4,
    flexible_from: 4,
    fields: &[
        ProtocolType.named("protocolType"),
        Int32.named("generation"),
        Text.named("protocol"),
        Text.named("leader"),
        Int64.named("currentStateTimestamp").since(2),
        Array(&Struct(CLASSIC_MEMBER)).named("members"),
    ],
};

/// Redpanda writes version 3, and repeats that number in front of each member.
const REDPANDA_GROUP: MessageLayout = MessageLayout {
    newest: 3,
    flexible_from: 4,
    fields: &[
        ProtocolType.named("protocolType"),
        Int32.named("generation"),
        Text.named("protocol"),
        Text.named("leader"),
        Int64.named("currentStateTimestamp").since(2),
        Array(&Versioned(CLASSIC_MEMBER)).named("members"),
    ],
};

const CLASSIC_MEMBER: Fields = &[
    Text.named("memberId"),
    Text.named("groupInstanceId").since(3),
    Text.named("clientId"),
    Text.named("clientHost"),
    Int32.named("rebalanceTimeout").since(1),
    Int32.named("sessionTimeout"),
    Opaque(SUBSCRIPTION).named("subscription"),
    Opaque(ASSIGNMENT).named("assignment"),
];

const SUBSCRIPTION: Fields = &[
    TEXTS.named("topics"),
    Bytes.named("userData"),
    PARTITIONS_BY_NAME.named("ownedPartitions").since(1),
    Int32.named("generationId").since(2),
    Text.named("rackId").since(3),
];

const ASSIGNMENT: Fields =
    &[PARTITIONS_BY_NAME.named("assignedPartitions"), Bytes.named("userData")];

const PARTITIONS_BY_NAME: FieldType = Array(&Struct(&[Text.named("topic"), PARTITIONS]));

// Consumer groups, and the share groups that were modelled on them.

const SUBSCRIBED_TOPICS: Fields = &[Array(&SUBSCRIBED_TOPIC).named("topics")];

const SUBSCRIBED_TOPIC: FieldType = Struct(&[
    TOPIC_ID,
    TOPIC_NAME,
    Int32.named("numPartitions"),
    Array(&Struct(&[Int32.named("partition"), TEXTS.named("racks")])).named("partitionMetadata"),
]);

const CONSUMER: Fields = &[
    Text.named("instanceId"),
    Text.named("rackId"),
    Text.named("clientId"),
    Text.named("clientHost"),
    TEXTS.named("subscribedTopicNames"),
    Text.named("subscribedTopicRegex"),
    Int32.named("rebalanceTimeoutMs"),
    Text.named("serverAssignor"),
    Optional(CLASSIC_CONSUMER).named("classicMemberMetadata").tagged(0),
];

const CLASSIC_CONSUMER: Fields = &[
    Int32.named("sessionTimeoutMs"),
    Array(&Struct(&[Text.named("name"), Bytes.named("metadata")])).named("supportedProtocols"),
];

const PARTITIONS_BY_ID: FieldType = Array(&Struct(&[TOPIC_ID, PARTITIONS]));
const TARGET_PARTITIONS: Fields = &[PARTITIONS_BY_ID.named("topicPartitions")];

const MEMBER_STATE: FieldType = Enum(&[
    (0, "STABLE"),
    (1, "UNREVOKED_PARTITIONS"),
    (2, "UNRELEASED_PARTITIONS"),
    (127, "UNKNOWN"),
]);

const CONSUMER_ASSIGNMENT: Fields = &[
    Int32.named("memberEpoch"),
    Int32.named("previousMemberEpoch"),
    MEMBER_STATE.named("state"),
    HELD_PARTITIONS.named("assignedPartitions"),
    HELD_PARTITIONS.named("partitionsPendingRevocation"),
];

const HELD_PARTITIONS: FieldType = Array(&Struct(&[TOPIC_ID, PARTITIONS, ASSIGNMENT_EPOCHS]));

const PATTERN_KEY: Fields = &[GROUP, Text.named("regularExpression")];
const PATTERN_MATCHES: Fields =
    &[TEXTS.named("topics"), Int64.named("version"), Int64.named("timestamp")];

const SHARE_CONSUMER: Fields = &[
    Text.named("rackId"),
    Text.named("clientId"),
    Text.named("clientHost"),
    TEXTS.named("subscribedTopicNames"),
];

const SHARE_ASSIGNMENT: Fields = &[
    Int32.named("memberEpoch"),
    Int32.named("previousMemberEpoch"),
    MEMBER_STATE.named("state"),
    PARTITIONS_BY_ID.named("assignedPartitions"),
];

const SHARE_STATE: Fields = &[
    Array(&Struct(&[TOPIC_ID, TOPIC_NAME, PARTITIONS])).named("initializingTopics"),
    Array(&Struct(&[TOPIC_ID, TOPIC_NAME, PARTITIONS])).named("initializedTopics"),
    Array(&Struct(&[TOPIC_ID, TOPIC_NAME])).named("deletingTopics"),
];

// Streams groups.

const STREAMS_GROUP: Fields = &[
    EPOCH,
    METADATA_HASH,
    Int32.named("validatedTopologyEpoch").tagged(0),
    Array(&PAIR).named("lastAssignmentConfigs").tagged(1),
    Int32.named("storedDescriptionTopologyEpoch").tagged(2),
    Int32.named("failedDescriptionTopologyEpoch").tagged(3),
];

const STREAMS_MEMBER: Fields = &[
    Text.named("instanceId"),
    Text.named("rackId"),
    Text.named("clientId"),
    Text.named("clientHost"),
    Int32.named("rebalanceTimeoutMs"),
    Int32.named("topologyEpoch"),
    Text.named("processId"),
    Optional(&[Text.named("host"), Uint16.named("port")]).named("userEndpoint"),
    Array(&PAIR).named("clientTags"),
];

const SUBTOPOLOGY_ID: FieldLayout = Text.named("subtopologyId");
const TASKS: FieldType = Array(&Struct(&[SUBTOPOLOGY_ID, PARTITIONS]));
const HELD_TASKS: FieldType = Array(&Struct(&[SUBTOPOLOGY_ID, PARTITIONS, ASSIGNMENT_EPOCHS]));

const TARGET_TASKS: Fields =
    &[TASKS.named("activeTasks"), TASKS.named("standbyTasks"), TASKS.named("warmupTasks")];

const STREAMS_STATE: FieldType =
    Enum(&[(1, "STABLE"), (2, "UNREVOKED_TASKS"), (3, "UNRELEASED_TASKS"), (127, "UNKNOWN")]);

const STREAMS_ASSIGNMENT: Fields = &[
    Int32.named("memberEpoch"),
    Int32.named("previousMemberEpoch"),
    STREAMS_STATE.named("state"),
    HELD_TASKS.named("activeTasks"),
    HELD_TASKS.named("standbyTasks"),
    HELD_TASKS.named("warmupTasks"),
    HELD_TASKS.named("activeTasksPendingRevocation"),
    HELD_TASKS.named("standbyTasksPendingRevocation"),
    HELD_TASKS.named("warmupTasksPendingRevocation"),
];

const TOPOLOGY: Fields = &[EPOCH, Array(&SUBTOPOLOGY).named("subtopologies")];

const SUBTOPOLOGY: FieldType = Struct(&[
    SUBTOPOLOGY_ID,
    TEXTS.named("sourceTopics"),
    TEXTS.named("sourceTopicRegex"),
    Array(&STREAMS_TOPIC).named("stateChangelogTopics"),
    TEXTS.named("repartitionSinkTopics"),
    Array(&STREAMS_TOPIC).named("repartitionSourceTopics"),
    Array(&COPARTITION_GROUP).named("copartitionGroups"),
]);

const STREAMS_TOPIC: FieldType = Struct(&[
    Text.named("name"),
    Int32.named("partitions"),
    Int16.named("replicationFactor"),
    Array(&PAIR).named("topicConfigs"),
]);

const COPARTITION_GROUP: FieldType = Struct(&[
    Array(&Int16).named("sourceTopics"),
    Array(&Int16).named("sourceTopicRegex"),
    Array(&Int16).named("repartitionSourceTopics"),
]);
