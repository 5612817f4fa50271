//! Tests of the features for diagnosing incidents (consumer groups, open transactions, neighbouring
//! records and `diff`), checked against real consumers and Apache's tools.

mod context;
mod groups;
mod guide;
mod live;
mod mirror;
mod moves;
mod rights;
mod site;
mod transactions;
