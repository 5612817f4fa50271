//! Groups, open transactions, context and mirrors, beside real consumers and Apache's tools.

mod context;
mod groups;
mod guide;
mod live;
mod mirror;
mod moves;
mod rights;
mod site;
mod transactions;
