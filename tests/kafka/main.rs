//! kseek against real Apache Kafka. Apache's Java producer writes each log, and its Java consumer
//! says what is in it.
//!
//! The tests start their own brokers with `scripts/kafka`. Run them with `scripts/test`.

#![cfg(feature = "cli")]

#[path = "../support/doubts.rs"]
mod doubts;

mod cases;
mod exact;
mod faults;
mod incidents;
mod lab;
