//! Tests of kseek against real Apache Kafka. Apache's Java producer writes each topic, and its Java
//! consumer provides the expected records.
//!
//! The tests start their own brokers with `scripts/kafka`. Run them with `scripts/test`.

#![cfg(feature = "cli")]

#[path = "../support/doubts.rs"]
mod doubts;
#[path = "../support/service.rs"]
mod service;

mod cases;
mod exact;
mod faults;
mod harness;
mod incidents;
