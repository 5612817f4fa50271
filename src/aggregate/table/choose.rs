//! A table's second pass: only the records at the chosen offsets reach the sink.

use std::sync::Arc;

use roaring::RoaringTreemap;

use crate::batch::{Batch, DecodeError, Decoder};
use crate::engine::sink::{Collector, Found, Sifter};

/// What one job made of the chosen records, and how many of those it came across.
#[derive(Default)]
pub(super) struct Chosen {
    pub(super) found: Option<Found>,
    pub(super) seen: u64,
}

pub(super) struct Choosing {
    inner: Box<dyn Collector>,
    chosen: Arc<RoaringTreemap>,
    /// Every chosen offset below this has been looked for.
    next: u64,
    seen: u64,
}

impl Choosing {
    pub(super) fn new(inner: Box<dyn Collector>, chosen: Arc<RoaringTreemap>) -> Self {
        Self { inner, chosen, next: 0, seen: 0 }
    }
}

impl Collector for Choosing {
    fn collect(
        &mut self,
        batch: Batch<'_>,
        is_visible: bool,
        sifter: &mut Sifter,
        decoder: &mut Decoder,
    ) -> Result<(), DecodeError> {
        // A legacy batch does not say where it starts.
        let first = batch.base_offset().unwrap_or(sifter.first_offset()).cast_unsigned();
        let last = batch.last_offset().cast_unsigned();
        let mut chosen = self.chosen.iter();
        chosen.advance_to(first.max(self.next));
        self.next = last + 1;

        let wanted = sifter.only(chosen.take_while(|&it| it <= last).map(u64::cast_signed));
        if wanted == 0 {
            return sifter.skip();
        }
        self.inner.collect(batch, is_visible, sifter, decoder)?;
        self.seen += (wanted - sifter.unseen()) as u64;
        Ok(())
    }

    fn weight(&self) -> usize {
        self.inner.weight()
    }

    fn take(&mut self) -> Option<Found> {
        self.next = 0;
        Some(Box::new(Chosen { found: self.inner.take(), seen: std::mem::take(&mut self.seen) }))
    }
}
