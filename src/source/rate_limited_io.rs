//! Holds back a scan's reads, so that they keep to a [`RateLimit`].
//!
//! A read waits here, before any request is made for it. So the wait takes no connection and no
//! thread of the pool, and cannot run into a time-out.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::task::{Context, Poll};

use super::backend::{Event, Needs, ScanIo};
use crate::engine::{Need, Read, Receipt, TopicLayout};
use crate::error::Result;
use crate::mutex::lock;
use crate::system::{Booking, BoxFuture, RateLimit, sleep};

pub(super) struct RateLimitedIo {
    io: Box<dyn ScanIo>,
    limit: RateLimit,
    held_reads: VecDeque<Read>,
    /// The booking of the first held read. The others have none yet, so that scans take turns.
    booking: Option<Booking>,
    /// Ends when the first held read may start. It is in a mutex only so that a scan is `Sync`.
    pause: Mutex<Option<BoxFuture<'static, ()>>>,
}

impl RateLimitedIo {
    pub(super) fn new(io: Box<dyn ScanIo>, limit: RateLimit) -> Self {
        Self { io, limit, held_reads: VecDeque::new(), booking: None, pause: Mutex::new(None) }
    }

    /// Moves the reads that may start to `needs`. Returns whether a pause has begun for the rest.
    fn release_reads(&mut self, needs: &mut Vec<Need>) -> bool {
        let mut pause = lock(&self.pause);
        while let Some(read) = self.held_reads.front() {
            let booking = *self.booking.get_or_insert_with(|| self.limit.book(read.expected_bytes));
            if let Some(wait) = self.limit.wait(booking) {
                let is_new = pause.is_none();
                pause.get_or_insert_with(|| Box::pin(sleep(wait)));
                return is_new;
            }
            needs.extend(self.held_reads.pop_front().map(Need::Read));
            self.booking = None;
            *pause = None;
        }
        false
    }
}

impl ScanIo for RateLimitedIo {
    fn layouts(&self) -> Vec<TopicLayout> {
        self.io.layouts()
    }

    fn submit(&mut self, mut needs: Needs<'_>) -> bool {
        for need in std::mem::take(&mut needs.needs) {
            match need {
                Need::Read(read) => self.held_reads.push_back(read),
                _ => needs.needs.push(need),
            }
        }
        let has_begun_pause = self.release_reads(&mut needs.needs);
        self.io.submit(needs) || has_begun_pause
    }

    fn poll_event(&mut self, context: &mut Context<'_>) -> Poll<Result<Event>> {
        if lock(&self.pause).take_if(|pause| pause.as_mut().poll(context).is_ready()).is_some() {
            return Poll::Ready(Ok(Event::RequestEnded));
        }
        self.io.poll_event(context)
    }

    fn handle_receipt(&mut self, receipt: &Receipt) {
        self.limit.correct(receipt.expected_bytes(), receipt.bytes());
    }

    fn in_flight_bytes(&mut self, for_workers: usize) -> usize {
        self.io.in_flight_bytes(for_workers).min(self.limit.in_flight_bytes())
    }

    fn wants_few_rounds(&self) -> bool {
        self.io.wants_few_rounds()
    }
}
