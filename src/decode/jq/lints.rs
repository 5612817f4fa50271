//! Rejects expressions that jq would compile, but that are mistakes whatever the record.

use jaq_core::load::lex::StrPart;
use jaq_core::load::parse::BinaryOp;
use jaq_core::path::Part;

use super::regex;
use super::syntax::{Term, children, error_at, text};
use crate::decode::error::Result;

/// A node of the syntax tree that has yet to be checked.
struct UncheckedTerm<'t, 's> {
    term: &'t mut Term<'s>,
    /// Whether the term's output is used as a condition.
    is_test: bool,
}

/// Rejects `=` in a condition, where `==` was meant, and a literal regex that is not valid.
///
/// This uses a stack and not recursion, since a list that has just been parsed is a tree as deep as
/// it is long.
pub(super) fn check(expression: &str, term: &mut Term<'_>) -> Result<()> {
    let mut defined = Vec::new();
    let mut pending = vec![UncheckedTerm { term, is_test: true }];
    while let Some(UncheckedTerm { term, is_test }) = pending.pop() {
        match &*term {
            Term::BinOp(target, BinaryOp::Assign, _)
                if is_test && !matches!(**target, Term::Id) =>
            {
                let why = "`=` assigns; to compare, write `==`".into();
                return Err(error_at(expression, last_name(target).unwrap_or(expression), why));
            }
            Term::Def(definitions, _) => defined.extend(definitions.iter().map(|it| it.name)),
            Term::Call(name, arguments) if !defined.contains(name) => {
                if let Some(why) = regex_error(name, arguments) {
                    return Err(error_at(expression, name, why));
                }
            }
            _ => {}
        }
        let tests = tests_among_children(term, is_test, &defined);
        // Pushed in reverse, so that the terms are checked from left to right.
        for (index, term) in children(term).into_iter().enumerate().rev() {
            pending.push(UncheckedTerm { term, is_test: tests.get(index) == Some(&true) });
        }
    }
    Ok(())
}

/// For each of a term's [`children`], whether its output is used as a condition. Children past the
/// end of the result are not conditions. `defined` has the names that the expression defines, which
/// shadow built-ins.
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
            // The condition is the last argument.
            (1..=arguments.len()).map(|number| number == arguments.len()).collect()
        }
        _ => Vec::new(),
    }
}

/// The last member name of the path that a term ends in, as a slice of the expression's text.
fn last_name<'s>(mut term: &Term<'s>) -> Option<&'s str> {
    while let Term::BinOp(_, _, right) = term {
        term = right;
    }
    match term {
        Term::Path(_, path) if let Some((Part::Index(name), _)) = path.0.last() => text(name),
        _ => None,
    }
}

/// What is wrong with the regex in a call of a built-in, if the regex and its flags are literals.
fn regex_error(name: &str, arguments: &[Term<'_>]) -> Option<String> {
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

/// The text of a string literal that has no interpolation, with its escapes replaced.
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
