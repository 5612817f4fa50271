//! A model of Kafka with no sockets, and an oracle to hold the engine against.

mod broker;
mod case;
#[path = "../../../tests/support/encode.rs"]
pub(super) mod encode;
mod generate;
#[cfg(feature = "index")]
mod history;
mod live;
mod log;
mod oracle;

pub(super) use broker::{Broker, Run};
use case::Case;
use generate::Dice;
pub(super) use log::Log;
pub(super) use oracle::{Found, oracle};

/// Draws cases from `choices`, then from `seed` once they run out, and checks them.
pub(crate) fn check(choices: &[u8], seed: u64) {
    let mut dice = Dice::new(choices, seed);
    let logs = generate::logs(&mut dice);
    for round in 0..6 {
        let query = generate::query(&mut dice, &logs);
        let case = Case { logs: &logs, query, dice: &mut dice, seed };
        match round {
            0 | 1 => case.answer(),
            2 => case.fold(),
            3 => case.resume(),
            4 => case.trouble(),
            #[cfg(feature = "aggregate")]
            5 => case.table(),
            _ => {}
        }
    }
    #[cfg(feature = "index")]
    if dice.one_in(3) {
        history::check(logs, &mut dice, seed);
    }
    if dice.one_in(4) {
        live::check(&mut dice, seed);
    }
}

/// Only the cases in which the logs change, which are much the quicker.
pub(crate) fn check_live(seed: u64) {
    live::check(&mut Dice::new(&[], seed), seed);
}
