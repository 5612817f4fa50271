//! Tests on small topics of the kinds that Kafka tools are known to get wrong, each with its right
//! answer spelled out.

mod bytes;
mod checkpoints;
mod decoding;
mod end_of_log;
mod follow;
mod index;
mod index_savings;
mod internal;
mod keys;
mod promises;
mod save;
mod table;
mod time;
mod warm;
