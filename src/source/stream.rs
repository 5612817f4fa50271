//! `Stream` for everything that has a `try_next`.

use std::pin::Pin;
use std::task::{Context, Poll};

use futures_core::Stream;

use super::around::{Around, Neighbour};
use super::scan::{Batches, Fold, Scan};
use crate::engine::sink::StoredBatch;
use crate::error::Result;
use crate::record::Record;

impl Stream for Scan {
    type Item = Result<Record>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.get_mut().poll_record(context).map(Result::transpose)
    }
}

impl Stream for Batches {
    type Item = Result<StoredBatch>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.get_mut().0.poll_next(context).map(Result::transpose)
    }
}

impl<A: 'static> Stream for Fold<A> {
    type Item = Result<A>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.get_mut().poll_accumulator(context).map(Result::transpose)
    }
}

impl Stream for Around {
    type Item = Result<Neighbour>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.get_mut().poll_neighbour(context).map(Result::transpose)
    }
}

#[cfg(feature = "aggregate")]
impl Stream for super::diff::Diff {
    type Item = Result<crate::aggregate::Difference>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.get_mut().poll_difference(context).map(Result::transpose)
    }
}
