//! A simulated Kafka with no sockets, and a reference implementation against which the engine's
//! answers are checked. The engine's tests and the fuzzer use it.
//!
//! | Module | Purpose |
//! |---|---|
//! | `log` | a partition, both as bytes and as the records that were written |
//! | `broker` | runs the engine on such logs, answering in every way that a real broker may |
//! | `oracle` | computes a query's answer in the simplest way |
//! | `choices`, `generate` | draw random logs and queries |
//! | `case` | the properties that must hold for any query on logs that do not change |
//! | `activity`, `live` | a producer, the log cleaner and retention that act during a scan |
//! | `indexed` | the same properties with an index that has gone out of date |

mod activity;
mod broker;
mod case;
mod choices;
#[path = "../../../tests/support/encode.rs"]
pub(super) mod encode;
mod generate;
#[cfg(feature = "index")]
mod indexed;
mod live;
mod log;
mod oracle;

pub(super) use broker::{ModelBroker, ScanOutcome};
use case::TestCase;
use choices::Choices;
pub(super) use log::ModelLog;
pub(super) use oracle::{RecordId, oracle};

/// Draws random logs and queries and panics if the engine gets one wrong. The random choices come
/// from `fuzz_bytes`, and from `seed` once those run out.
pub(crate) fn check(fuzz_bytes: &[u8], seed: u64) {
    let mut choices = Choices::new(fuzz_bytes, seed);
    let logs = generate::logs(&mut choices);
    for round in 0..6 {
        let query = generate::query(&mut choices, &logs);
        let case = TestCase { logs: &logs, query, choices: &mut choices, seed };
        match round {
            0 | 1 => case.answer(),
            2 => case.fold(),
            3 => case.resume(),
            4 => case.unreadable_records(),

            5 if cfg!(feature = "aggregate") => case.table(),
            _ => {}
        }
    }
    #[cfg(feature = "index")]
    if choices.one_in(3) {
        indexed::check(logs, &mut choices, seed);
    }
    if choices.one_in(4) {
        live::check(&mut choices, seed);
    }
}

/// Checks only the cases in which the logs change during a scan. Those cases are much quicker than
/// the others.
pub(crate) fn check_live(seed: u64) {
    live::check(&mut Choices::new(&[], seed), seed);
}
