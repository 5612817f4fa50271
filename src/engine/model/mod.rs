//! A model of Kafka with no sockets, and an oracle to hold the engine against.

#![cfg_attr(not(test), allow(dead_code))]

mod broker;
#[path = "../../../tests/support/encode.rs"]
pub(super) mod encode;
mod generate;
mod log;
mod oracle;

pub(super) use broker::{Broker, Run};
use generate::Dice;
pub(super) use log::Log;
pub(super) use oracle::{Found, oracle};

use crate::error::ErrorKind;

/// Draws a case from `choices`, then from `seed` once they run out, and checks it.
pub(crate) fn check(choices: &[u8], seed: u64) {
    let mut dice = Dice::new(choices, seed);
    let logs = generate::logs(&mut dice);
    for _ in 0..4 {
        let query = generate::query(&mut dice, &logs);
        let mut broker = Broker::new(logs.clone()).with_whims(dice.below(1 << 16) as u64);
        let is_damaged = dice.one_in(4) && broker.damage(&mut dice);
        broker.flips_left = if dice.one_in(4) { dice.below(4) } else { 0 };
        let may_fail = is_damaged || broker.flips_left > 0;

        let expected = oracle(&logs, &query);
        let Run { found, error, .. } = broker.run(query.clone());
        let case = format!("seed {seed}, {error:?}, {query:?}");
        match error.map(|error| error.kind()) {
            None => assert_eq!(found, expected, "{case}"),
            Some(kind) => {
                assert!(expected.starts_with(&found), "not a prefix: {case}");
                let is_spent = kind == ErrorKind::Limit && query.max_bytes.is_some();
                assert!(is_spent || (kind == ErrorKind::Corrupt && may_fail), "{case}");
            }
        }
    }
}
