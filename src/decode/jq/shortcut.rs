//! Plain paths into the value, as variables.
//!
//! jaq takes longer over `.value.total` than kseek does over the rest of the record. So such a path
//! is replaced in the expression's text by a variable, which one walk of the document fills.

use std::ops::Range;

use jaq_core::load::parse::{BinaryOp, Term};
use jaq_core::load::span;
use jaq_core::path::Part;
use jaq_json::Val;

use super::demand::text;
use super::input::parse;
use crate::decode::json::walk;
use crate::decode::memory::Meter;

/// The names along each path, after `.value`.
pub(super) struct Paths(Vec<Vec<String>>);

impl Paths {
    /// With the expression that has variables in their place.
    pub(super) fn take_from(expression: &str, term: &Term<&str>) -> Option<(Self, String)> {
        let mut found = Vec::new();
        find(expression, term, &mut found);
        found.sort_by_key(|(place, _)| place.start);
        let mut rewritten = expression.to_owned();
        for (number, (place, _)) in found.iter().enumerate().rev() {
            rewritten.replace_range(place.clone(), &variable(number));
        }
        let paths = Vec::from_iter(found.into_iter().map(|(_, names)| names));
        (!paths.is_empty()).then_some((Self(paths), rewritten))
    }

    pub(super) fn variables(&self) -> impl Iterator<Item = String> {
        (0..self.0.len()).map(variable)
    }

    /// Their values, unless following one of them would be an error.
    pub(super) fn values(&self, document: &[u8], meter: &Meter<'_>) -> Option<Vec<Val>> {
        let mut firsts = vec![NULL; self.0.len()];
        let is_object = walk::members(document, |name, value| {
            for (path, first) in self.0.iter().zip(&mut firsts) {
                if name.is(&path[0]) {
                    *first = value;
                }
            }
        });
        is_object.ok()?.then_some(())?;
        let follow = |(first, path): (_, &Vec<String>)| {
            parse(path[1..].iter().try_fold(first, |json, name| member(json, name))?, meter).ok()
        };
        firsts.into_iter().zip(&self.0).map(follow).collect()
    }
}

const NULL: &[u8] = b"null";

fn variable(number: usize) -> String {
    format!("$__path{number}")
}

fn member<'a>(json: &'a [u8], wanted: &str) -> Option<&'a [u8]> {
    let mut found = NULL;
    let is_object = walk::members(json, |name, value| {
        found = if name.is(wanted) { value } else { found };
    });
    (is_object.ok()? || json == NULL).then_some(found)
}

/// Goes only where `.` is still the record, and where a path stands for its value.
fn find(expression: &str, term: &Term<&str>, found: &mut Vec<(Range<usize>, Vec<String>)>) {
    use BinaryOp::{Alt, And, Cmp, Comma, Math, Or, Pipe};
    let within = match term {
        Term::BinOp(left, Comma | Alt | Or | And | Math(_) | Cmp(_), right) => vec![&**left, right],
        Term::BinOp(inner, Pipe(None), _)
        | Term::Neg(inner)
        | Term::Arr(Some(inner))
        | Term::TryCatch(inner, None) => vec![&**inner],
        Term::IfThenElse(branches, otherwise) => branches
            .iter()
            .flat_map(|(test, then)| [test, then])
            .chain(otherwise.as_deref())
            .collect(),
        Term::Path(start, path) if matches!(**start, Term::Id) => {
            let names = path.0.iter().map_while(|(part, _)| match part {
                Part::Index(index) => text(index),
                Part::Range(..) => None,
            });
            return found.extend(plain_start(expression, names));
        }
        Term::Path(start, _) => vec![&**start],
        _ => Vec::new(),
    };
    within.into_iter().for_each(|term| find(expression, term, found));
}

/// As much of a path as is spelt `.value.a.b`, with no quotes, brackets or spaces.
fn plain_start<'s>(
    expression: &str,
    mut names: impl Iterator<Item = &'s str>,
) -> Option<(Range<usize>, Vec<String>)> {
    let is_after_dot = |place: &Range<usize>| expression[..place.start].ends_with('.');
    let root = names.next().filter(|&name| name == "value")?;
    let root = Some(span(expression, root)).filter(is_after_dot)?;
    let (mut end, mut path) = (root.end, Vec::new());
    for name in names {
        let place = span(expression, name);
        if place.start != end + 1 || !is_after_dot(&place) {
            break;
        }
        end = place.end;
        path.push(name.to_owned());
    }
    (!path.is_empty()).then_some((root.start - 1..end, path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_paths_from_the_record_are_replaced() {
        for (expression, expected) in [
            (".value.a > 1 and .value.b.c? == .key", Some("$__path0 > 1 and $__path1? == .key")),
            (r#".value.a[0].b, .value.c."d""#, Some(r#"$__path0[0].b, $__path1."d""#)),
            (".value.a | .value.b", Some("$__path0 | .value.b")),
            (r#".value == .value["a"] or ."value".a or .key.value.a"#, None),
            ("path(.value.a), (.value.a = 1), (.key | .value.a)", None),
        ] {
            let term = jaq_core::load::parse(expression, |it| it.term()).unwrap();
            let rewritten = Paths::take_from(expression, &term).map(|(_, it)| it);
            assert_eq!(rewritten.as_deref(), expected, "{expression}");
        }
    }
}
