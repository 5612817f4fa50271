//! Makes a test false, where jq would fail, if the record certainly does not have what the test
//! reads.
//!
//! In jq, `.value.total > 500` fails if the value is plain text, and the failure ends the whole
//! expression. Yet such a record certainly has no total, and another test, as in `.value.total >
//! 500 or .key == "a"`, might pass it. So a record on which the expression fails is run through a
//! second form of the expression, in which each test is guarded:
//!
//! `try TEST catch (if $value_absence >= N then false else error end)`
//!
//! The variable holds the [`Absence`] of the record's value, as a number, and the key has a
//! variable too. `N` is the least absence that explains a failure of that test. Any other failure
//! still makes the filter *unsure*: it reports that it cannot tell whether the record matches.

use std::mem::take;

use jaq_core::load::parse::BinaryOp;
use jaq_core::ops::Cmp;

use super::syntax::{Term, binary, call};
use super::usage::{InputUsage, Projection};
use super::value::Value;

/// The variables of a guarded expression, which hold the [`Absence`] of the key and of the value.
/// No user can write these names.
pub(super) const VARIABLES: [&str; 2] = ["$!key_absence", "$!value_absence"];
/// The members of the input that [`VARIABLES`] describe, in the same order.
const SIDES: [&str; 2] = ["key", "value"];

/// How much of a key or a value is certainly absent, from least to most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Absence {
    /// Nothing is certainly absent: the key or value is an object, or did not decode and so may be
    /// one.
    None,
    /// The key or value has no fields, because it is plain text or JSON other than an object.
    Fields,
    /// The key or value is null.
    Everything,
}

impl Absence {
    /// The absence in a key or a value that was parsed as `value`.
    pub(super) fn of(value: &Value) -> Self {
        match value {
            Value::Null => Self::Everything,
            Value::Object(_) => Self::None,
            _ => Self::Fields,
        }
    }

    fn as_term(self) -> Term<'static> {
        Term::Num(["0", "1", "2"][self as usize])
    }
}

impl From<Absence> for Value {
    fn from(absence: Absence) -> Self {
        Self::from(absence as usize)
    }
}

/// Guards each test of an expression, where tests are joined by `and`, `or`, `,` and `select(…) |`.
/// A term (a node of the syntax tree) whose failure no absence explains is left as it is.
pub(super) fn rewrite(term: &mut Term<'_>) {
    if let Term::BinOp(left, BinaryOp::Comma | BinaryOp::Or | BinaryOp::And, right) = term {
        rewrite(left);
        rewrite(right);
        return;
    }
    if let Term::BinOp(first, BinaryOp::Pipe(None), rest) = term
        && let Term::Call("select", test) = &mut **first
    {
        for argument in test {
            rewrite(argument);
        }
        rewrite(rest);
        return;
    }
    let conditions = SIDES.into_iter().zip(VARIABLES).filter_map(|(side, variable)| {
        let absence = least_absence(term, side)?;
        Some(binary(Term::Var(variable), BinaryOp::Cmp(Cmp::Ge), absence.as_term()))
    });
    if let Some(is_absent) = conditions.reduce(|key, value| binary(key, BinaryOp::Or, value)) {
        let handler =
            Term::IfThenElse(vec![(is_absent, call("false"))], Some(Box::new(call("error"))));
        *term = Term::TryCatch(Box::new(take(term)), Some(Box::new(handler)));
    }
}

/// The least absence in `side`, which is `key` or `value`, that explains a failure of this term.
/// Returns `None` if no absence does.
fn least_absence(term: &Term<'_>, side: &str) -> Option<Absence> {
    let InputUsage { input, headers } = InputUsage::of(term);
    // If the term reads just one member of the record and no header, a failure must come from that
    // member.
    if let Projection::Members(members) = &input
        && members.len() == 1
        && headers == Projection::nothing()
    {
        let projection = members.get(side)?;
        return Some(if projection.names_fields() { Absence::Fields } else { Absence::Everything });
    }
    // The term reads several things, so look at its operands, or at the start of its pipe.
    match term {
        Term::BinOp(left, BinaryOp::Cmp(_) | BinaryOp::Math(_), right) => {
            least_absence(left, side).into_iter().chain(least_absence(right, side)).min()
        }
        Term::BinOp(left, BinaryOp::Pipe(None), _) => least_absence(left, side),
        _ => None,
    }
}
