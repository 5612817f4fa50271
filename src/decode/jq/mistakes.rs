//! Mistakes that jq would compile, and that no record could make right.

use jaq_core::load::lex::StrPart;
use jaq_core::load::parse::BinaryOp;
use jaq_core::path::Part;

use super::regex;
use super::syntax::{Term, children, error_at, text};
use crate::decode::error::Result;

/// A term that has yet to be checked.
struct Pending<'t, 's> {
    term: &'t mut Term<'s>,
    /// Whether its output is taken for true or false.
    is_test: bool,
}

/// Refuses `=` in place of `==`, and a literal regex that is not valid.
///
/// It does not recurse, since a list that has just been parsed is as deep as it is long.
pub(super) fn check(expression: &str, term: &mut Term<'_>) -> Result<()> {
    let mut defined = Vec::new();
    let mut pending = vec![Pending { term, is_test: true }];
    while let Some(Pending { term, is_test }) = pending.pop() {
        match &*term {
            Term::BinOp(target, BinaryOp::Assign, _)
                if is_test && !matches!(**target, Term::Id) =>
            {
                let why = "`=` assigns; to compare, write `==`".into();
                return Err(error_at(expression, last_name(target).unwrap_or(expression), why));
            }
            Term::Def(definitions, _) => defined.extend(definitions.iter().map(|it| it.name)),
            Term::Call(name, arguments) if !defined.contains(name) => {
                if let Some(why) = regex_fault(name, arguments) {
                    return Err(error_at(expression, name, why));
                }
            }
            _ => {}
        }
        let tests = tests_among_children(term, is_test, &defined);
        for (index, term) in children(term).into_iter().enumerate().rev() {
            pending.push(Pending { term, is_test: tests.get(index) == Some(&true) });
        }
    }
    Ok(())
}

/// For each of a term's first [`children`], whether its output is taken for true or false.
fn tests_among_children(term: &Term<'_>, is_test: bool, defined: &[&str]) -> Vec<bool> {
    match term {
        Term::BinOp(_, BinaryOp::And | BinaryOp::Or, _) => vec![true, true],
        Term::BinOp(_, BinaryOp::Comma | BinaryOp::Alt, _) => vec![is_test, is_test],
        Term::BinOp(_, BinaryOp::Pipe(_), last) => {
            vec![matches!(**last, Term::Call("not", _)), is_test]
        }
        Term::TryCatch(..) => vec![is_test],
        Term::IfThenElse(branches, _) => {
            branches.iter().flat_map(|_| [true, is_test]).chain([is_test]).collect()
        }
        Term::Def(definitions, _) => definitions.iter().map(|_| false).chain([is_test]).collect(),
        Term::Call(name @ ("select" | "any" | "all"), arguments) if !defined.contains(name) => {
            (1..=arguments.len()).map(|number| number == arguments.len()).collect()
        }
        _ => Vec::new(),
    }
}

/// The name that a term ends in, as a part of the expression's text.
fn last_name<'s>(mut term: &Term<'s>) -> Option<&'s str> {
    while let Term::BinOp(_, _, right) = term {
        term = right;
    }
    match term {
        Term::Path(_, path) if let Some((Part::Index(name), _)) = path.0.last() => text(name),
        _ => None,
    }
}

/// What is wrong with the regex of a call, if that and its flags are literals.
fn regex_fault(name: &str, arguments: &[Term<'_>]) -> Option<String> {
    let (pattern, flags) = match (name, arguments) {
        ("test" | "match" | "capture", [Term::Arr(Some(inner))]) => match &**inner {
            Term::BinOp(pattern, BinaryOp::Comma, flags) => (&**pattern, Some(&**flags)),
            pattern => (pattern, None),
        },
        ("test" | "match" | "capture" | "scan" | "splits", [pattern])
        | ("sub" | "gsub", [pattern, _]) => (pattern, None),
        ("test" | "match" | "capture" | "scan" | "splits" | "split", [pattern, flags])
        | ("sub" | "gsub", [pattern, _, flags]) => (pattern, Some(flags)),
        _ => return None,
    };
    let flags = match flags {
        None | Some(Term::Call("null", _)) => String::new(),
        Some(flags) => unescaped(flags)?,
    };
    regex::compile(&unescaped(pattern)?, &flags, false).err()
}

/// The text of a string that has no interpolation.
fn unescaped(term: &Term<'_>) -> Option<String> {
    let Term::Str(None, parts) = term else { return None };
    let mut joined = String::new();
    for part in parts {
        match part {
            StrPart::Str(text) => joined.push_str(text),
            StrPart::Char(character) => joined.push(*character),
            StrPart::Term(_) => return None,
        }
    }
    Some(joined)
}
