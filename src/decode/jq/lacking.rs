//! Tests of what a record plainly lacks, which are false where jq would fail.
//!
//! A failure ends the whole expression, although another test in it might have passed the record.
//! So the expression is rewritten with a `try` round each test, and run again on such a record.

use jaq_core::load::lex::{Tok, Token};
use jaq_core::load::parse::{BinaryOp, Term};
use jaq_core::load::{self, Lexer, span};
use jaq_json::Val;

use super::demand::{Demand, Need};

/// The variables of a rewritten expression, which hold the key's and the value's [`Lack`].
pub(super) const VARIABLES: [&str; 2] = ["$__key_lacks", "$__value_lacks"];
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

impl From<Lack> for Val {
    fn from(lack: Lack) -> Self {
        Self::from(lack as isize)
    }
}

/// The expression, in which a test that fails for a lack is false. What is not understood is kept
/// as it is, and so still fails.
pub(super) fn rewrite(expression: &str) -> String {
    rewritten(expression).unwrap_or_else(|| expression.into())
}

fn rewritten(expression: &str) -> Option<String> {
    let tokens = Lexer::new(expression).lex().ok()?;
    if let [Token(text, Tok::Block(_))] = tokens[..]
        && let Some(inner) = text.strip_prefix('(').and_then(|it| it.strip_suffix(')'))
    {
        return Some(rewrite(inner));
    }
    let term = parse(expression)?;
    let operator = match term {
        Term::BinOp(_, BinaryOp::Comma, _) => ",",
        Term::BinOp(_, BinaryOp::Or, _) => "or",
        Term::BinOp(_, BinaryOp::And, _) => "and",
        _ => return guarded(expression, &term),
    };
    // A line break ends any comment.
    let operands = operands(expression, &tokens, operator)?.into_iter();
    Some(Vec::from_iter(operands.map(|it| format!("({}\n)", rewrite(it)))).join(operator))
}

/// The text between the occurrences of an expression's outermost operator.
fn operands<'s>(
    expression: &'s str,
    tokens: &[Token<&'s str>],
    operator: &str,
) -> Option<Vec<&'s str>> {
    let mut operands = Vec::new();
    let mut start = 0;
    for Token(text, _) in tokens {
        // What these define reaches past an operator.
        if matches!(*text, "as" | "def" | "label") {
            return None;
        }
        let place = span(expression, text);
        // Inside `if … end`, what comes before an operator does not parse.
        if *text == operator && parse(&expression[start..place.start]).is_some() {
            operands.push(&expression[start..place.start]);
            start = place.end;
        }
    }
    operands.push(&expression[start..]);
    (operands.len() > 1).then_some(operands)
}

fn guarded(test: &str, term: &Term<&str>) -> Option<String> {
    let mut conditions = Vec::new();
    for (side, variable) in SIDES.into_iter().zip(VARIABLES) {
        if let Some(lack) = least_lack(term, side) {
            conditions.push(format!("{variable} >= {}", lack as u8));
        }
    }
    let is_lacking = (!conditions.is_empty()).then(|| conditions.join(" or "))?;
    Some(format!("try ({test}\n) catch (if {is_lacking} then false else error end)"))
}

/// The least that a side must lack, for a failure of this term to be put down to that.
fn least_lack(term: &Term<&str>, side: &str) -> Option<Lack> {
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

fn parse(expression: &str) -> Option<Term<&str>> {
    load::parse(expression, |parser| parser.term())
}
