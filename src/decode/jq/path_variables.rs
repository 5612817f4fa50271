//! A fast path that replaces simple paths into the record's value by variables.
//!
//! jaq, the library that runs jq expressions, takes longer to evaluate `.value.total > 500` than
//! kseek takes for all its other work on the record. So the syntax tree is rewritten: such a path,
//! or its comparison with a literal, becomes a variable. For each record one scan of the JSON text
//! gives all the variables their values, and no tree is built for the record's value.

use jaq_core::load::Arena;
use jaq_core::load::parse::BinaryOp;
use jaq_core::ops::Cmp;
use jaq_core::path::Part;

use super::simplify::scalar;
use super::syntax::{Term, children, text};
use super::value::{Value, parse};
use crate::decode::connect;
use crate::decode::json::scanner;
use crate::decode::memory::MemoryTracker;
use crate::decode::pointer::PAYLOAD;

/// The most variables for which the fast path is faster. Each member of a document is compared with
/// every path, and jaq finds a variable by a linear search.
const MAX_VARIABLES: usize = 32;

const NULL: &[u8] = b"null";

/// The variables that have replaced paths in one expression.
pub(super) struct PathVariables(Vec<Variable>);

struct Variable {
    /// The member names along the path, after `.value`. There is at least one.
    names: Vec<String>,
    /// The comparison whose result the variable holds, or `None` if it holds the field itself.
    test: Option<PathComparison>,
}

/// The operator and the right operand of a test such as `.value.total > 500`.
struct PathComparison {
    operator: Cmp,
    literal: Value,
}

impl PathVariables {
    /// Replaces paths in a term by variables, and returns the variables with their names. Returns
    /// `None` if there are none or too many, and the term must then be discarded.
    pub(super) fn extract_from<'s>(
        term: &mut Term<'s>,
        arena: &'s Arena,
    ) -> Option<(Self, Vec<&'s str>)> {
        let mut variables = Vec::new();
        let mut names = Vec::new();
        replace(term, &mut |variable| {
            // No user can write a name with `!`, so these cannot clash with the expression's
            // variables.
            let name = arena.alloc(format!("$!{}", names.len())).as_str();
            variables.push(variable);
            names.push(name);
            Term::Var(name)
        });
        (1..=MAX_VARIABLES).contains(&names.len()).then_some((Self(variables), names))
    }

    /// Computes the variables for one JSON document. Returns `None` if the unchanged expression has
    /// to be run: the document is not an object or may be a Kafka Connect envelope (whose schema
    /// changes how `payload` is read), or a path or a comparison would fail.
    pub(super) fn values(
        &self,
        document: &[u8],
        tracker: &MemoryTracker<'_>,
    ) -> Option<Vec<Value>> {
        let reads_payload = self.0.iter().any(|variable| variable.names[0] == PAYLOAD);
        if reads_payload && connect::may_be_envelope(document) {
            return None;
        }
        let mut top_level_values = [NULL; MAX_VARIABLES];
        let is_object = scanner::members(document, |name, value| {
            for (variable, first) in self.0.iter().zip(&mut top_level_values) {
                if name.is(&variable.names[0]) {
                    *first = value;
                }
            }
        });
        if !is_object.ok()? {
            return None;
        }
        self.0
            .iter()
            .zip(top_level_values)
            .map(|(variable, first)| variable.value(first, tracker))
            .collect()
    }
}

impl Variable {
    /// Computes the variable from `json`, the member that the path's first name leads to. Returns
    /// `None` if the path or the comparison would fail.
    #[inline]
    fn value(&self, mut json: &[u8], tracker: &MemoryTracker<'_>) -> Option<Value> {
        for name in &self.names[1..] {
            json = member(json, name)?;
        }
        let field = parse(json, tracker).ok()?;
        match &self.test {
            Some(PathComparison { operator, literal }) => {
                field.test(*operator, literal).ok().map(Value::from)
            }
            None => Some(field),
        }
    }
}

/// The JSON of an object's member, which is `null` if the member is missing or `json` is null.
/// Returns `None` for any other type, on which jq would fail.
fn member<'a>(json: &'a [u8], wanted: &str) -> Option<&'a [u8]> {
    let mut found = NULL;
    let is_object = scanner::members(json, |name, value| {
        if name.is(wanted) {
            found = value;
        }
    });
    (is_object.ok()? || json == NULL).then_some(found)
}

/// Replaces paths by the terms that `add` returns. This descends only into terms where `.` is still
/// the record, and where a path is evaluated for its value, unlike in `path(…)` or an assignment.
fn replace<'s>(term: &mut Term<'s>, add: &mut impl FnMut(Variable) -> Term<'s>) {
    use BinaryOp::{Alt, And, Cmp, Comma, Math, Or, Pipe};
    if let Term::BinOp(left, Cmp(operator), right) = term
        && let Some(names) = leading_names(left)
        // The names, with `value` before them, must be the whole path.
        && matches!(&**left, Term::Path(_, path) if path.0.len() == names.len() + 1)
        && let Some(literal) = scalar(right)
    {
        *term =
            add(Variable { names, test: Some(PathComparison { operator: *operator, literal }) });
        return;
    }
    if let Some(names) = leading_names(term)
        && let Term::Path(start, path) = term
    {
        // Remove `value` and the names. Any steps that remain are applied to the variable.
        path.0.drain(..=names.len());
        let variable = add(Variable { names, test: None });
        if path.0.is_empty() {
            *term = variable;
        } else {
            **start = variable;
        }
        return;
    }
    match term {
        Term::BinOp(_, Comma | Alt | Or | And | Math(_) | Cmp(_), _)
        | Term::Neg(_)
        | Term::Arr(_)
        | Term::TryCatch(_, None)
        | Term::IfThenElse(..) => {
            for child in children(term) {
                replace(child, add);
            }
        }
        Term::BinOp(first, Pipe(None), _) | Term::Path(first, _) => replace(first, add),
        _ => {}
    }
}

/// The names that follow `.value` at the start of a path, if there are any.
fn leading_names(term: &Term<'_>) -> Option<Vec<String>> {
    let Term::Path(start, path) = term else { return None };
    let mut names = path.0.iter().map_while(|(part, _)| match part {
        Part::Index(index) => text(index),
        Part::Range(..) => None,
    });
    let is_in_value = matches!(**start, Term::Id) && names.next() == Some("value");
    Some(Vec::from_iter(names.map(String::from))).filter(|names| is_in_value && !names.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::decode::jq::syntax;

    #[test]
    fn only_plain_paths_from_the_record_are_replaced() {
        for (expression, expected) in [
            (".value.a > 1 and .value.b.c? == .key", "a>1 b.c"),
            (r#".value.a[0].b == 1, .value["c"]."d" != "x""#, r#"a c.d!="x""#),
            (".value.a | .value.b", "a"),
            (".value == 1 or .key.value.a", ""),
            ("path(.value.a), (.value.a = 1), (.key | .value.a)", ""),
        ] {
            let arena = Arena::default();
            let extracted =
                PathVariables::extract_from(&mut syntax::parse(expression).unwrap(), &arena);
            let variables = extracted.map_or_else(Vec::new, |(variables, _)| variables.0);
            let shown = variables.iter().map(|Variable { names, test }| match test {
                Some(PathComparison { operator, literal }) => {
                    format!("{}{}{literal}", names.join("."), operator.as_str())
                }
                None => names.join("."),
            });
            assert_eq!(Vec::from_iter(shown).join(" "), expected, "{expression}");
        }
    }
}
