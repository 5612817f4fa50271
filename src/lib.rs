//! Find records in Kafka.
