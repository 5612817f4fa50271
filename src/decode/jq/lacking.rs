//! Tests of what a record plainly lacks, which are false where jq would fail.
//!
//! A failure ends the whole expression, although another test in it might have passed the record.
//! So the expression is rewritten with a `try` round each test, and run again on such a record.

use std::mem::take;

use jaq_core::load::parse::BinaryOp;
use jaq_core::ops::Cmp;

use super::demand::{Demand, Need};
use super::syntax::{Term, binary, call};
use super::value::Value;

/// The variables of a rewritten expression, which hold the key's and the value's [`Lack`].
pub(super) const VARIABLES: [&str; 2] = ["$!key_lacks", "$!value_lacks"];
const SIDES: [&str; 2] = ["key", "value"];

/// How much a key or a value plainly lacks.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Lack {
    Nothing,
    /// It is plain text, or JSON that is no object.
    Fields,
    /// It is null.
    Everything,
}

impl Lack {
    fn as_term(self) -> Term<'static> {
        Term::Num(["0", "1", "2"][self as usize])
    }
}

impl From<Lack> for Value {
    fn from(lack: Lack) -> Self {
        Self::from(lack as usize)
    }
}

/// Makes each test false where it fails for a lack. What is not understood is kept as it is, and so
/// still fails.
pub(super) fn rewrite(term: &mut Term<'_>) {
    if let Term::BinOp(left, BinaryOp::Comma | BinaryOp::Or | BinaryOp::And, right) = term {
        rewrite(left);
        rewrite(right);
        return;
    }
    if let Term::BinOp(first, BinaryOp::Pipe(None), rest) = term
        && let Term::Call("select", test) = &mut **first
    {
        test.iter_mut().for_each(rewrite);
        rewrite(rest);
        return;
    }
    let conditions = SIDES.into_iter().zip(VARIABLES).filter_map(|(side, variable)| {
        let lack = least_lack(term, side)?;
        Some(binary(Term::Var(variable), BinaryOp::Cmp(Cmp::Ge), lack.as_term()))
    });
    if let Some(is_lacking) = conditions.reduce(|key, value| binary(key, BinaryOp::Or, value)) {
        let handler =
            Term::IfThenElse(vec![(is_lacking, call("false"))], Some(Box::new(call("error"))));
        *term = Term::TryCatch(Box::new(take(term)), Some(Box::new(handler)));
    }
}

/// The least that a side must lack, for a failure of this term to be put down to that.
fn least_lack(term: &Term<'_>, side: &str) -> Option<Lack> {
    let Demand { input, headers } = Demand::of(term);
    if let Need::Members(members) = &input
        && members.len() == 1
        && headers == Need::nothing()
    {
        let need = members.get(side)?;
        return Some(if need.names_fields() { Lack::Fields } else { Lack::Everything });
    }
    match term {
        Term::BinOp(left, BinaryOp::Cmp(_) | BinaryOp::Math(_), right) => {
            least_lack(left, side).into_iter().chain(least_lack(right, side)).min()
        }
        Term::BinOp(left, BinaryOp::Pipe(None), _) => least_lack(left, side),
        _ => None,
    }
}
