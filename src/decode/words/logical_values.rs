//! Gives terms to the decimals and times of a record. A filter on such a field also matches a
//! number that is not shown: the decimal's value, or the number that the time is stored as.

use std::fmt::Display;

use super::term::{Term, each_term, each_term_of_number};
use crate::decode::json;
use crate::decode::time::Time;
use crate::decode::visit::{Composite, Leaf, Visitor};

/// A visitor that calls its function with each of those terms.
pub(super) struct LogicalValues<'a, F>(pub(super) &'a mut F);

impl<F: FnMut(Term)> LogicalValues<'_, F> {
    fn add(&mut self, value: &dyn Display) {
        let text = value.to_string();
        each_term(text.as_bytes(), self.0);
        each_term_of_number(text.as_bytes(), self.0);
    }

    fn add_time(&mut self, time: &Time, shown: &dyn Display) {
        each_term(time.stored().as_bytes(), self.0);
        // In a Kafka Connect envelope, this text is not what the record shows.
        each_term(shown.to_string().as_bytes(), self.0);
    }
}

impl<F: FnMut(Term)> Visitor for LogicalValues<'_, F> {
    fn leaf(&mut self, leaf: Leaf<'_>) {
        match leaf {
            Leaf::Decimal(digits) => self.add(digits),
            Leaf::Base64Decimal { digits, .. } => self.add(&digits),
            Leaf::Time(time, shown) => self.add_time(time, shown),
            Leaf::TimeText(text) if let Some(time) = Time::parse(text) => self.add_time(&time, &""),
            _ => {}
        }
    }

    fn begin(&mut self, _: Composite) {}

    fn end(&mut self, _: Composite) {}

    fn member(&mut self, _: &str) -> bool {
        true
    }

    fn element(&mut self, _: usize) -> bool {
        true
    }

    fn decimal_object(&mut self, digits: &dyn Display) -> bool {
        self.add(digits);
        true
    }

    fn json(&mut self, text: &[u8]) -> Result<(), String> {
        json::check(text)
    }
}
