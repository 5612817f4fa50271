//! Replaces simple paths into the record's value by variables, for the expressions that jaq runs.
//!
//! jaq, the library that runs jq expressions, needs a tree of values to follow a path in, and that
//! takes most of the time of `.value.city | test("^P")`. So the syntax tree is rewritten: such a path
//! becomes a variable. For each record one walk of the JSON text gives all the variables their
//! values, and no tree is built for the record's value.

use jaq_core::load::Arena;
use jaq_core::load::parse::BinaryOp;
use jaq_core::ops::Cmp;

use super::simplify::scalar;
use super::syntax::{Term, children};
use super::value::{Value, parse};
use super::value_paths::{JqStep, ValuePaths};
use crate::decode::decoder::Decoder;
use crate::decode::memory::MemoryTracker;
use crate::record::RecordView;

/// The most variables for which this is faster, since jaq finds a variable by a linear search.
const MAX_VARIABLES: usize = 32;

/// The variables that have replaced paths in one expression.
pub(super) struct PathVariables {
    paths: ValuePaths,
    /// For each path, the comparison whose result its variable holds, or `None` if the variable
    /// holds the field itself.
    tests: Vec<Option<PathComparison>>,
}

struct Variable {
    /// The steps after `.value`. There is at least one.
    steps: Vec<JqStep>,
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
        let mut paths = Vec::new();
        let mut tests = Vec::new();
        let mut names = Vec::new();
        replace(term, &mut |Variable { steps, test }| {
            // No user can write a name with `!`, so these cannot clash with the expression's
            // variables.
            let name = arena.alloc(format!("$!{}", names.len())).as_str();
            paths.push(steps);
            tests.push(test);
            names.push(name);
            Term::Var(name)
        });
        let is_worthwhile = (1..=MAX_VARIABLES).contains(&names.len());
        is_worthwhile.then(|| (Self { paths: ValuePaths::new(&paths), tests }, names))
    }

    /// Computes the variables for one record. Returns `None` if the unchanged expression has to be
    /// run: the paths [cannot be read](ValuePaths::read), or a comparison would fail.
    pub(super) fn values(
        &self,
        decoder: &Decoder,
        record: &RecordView<'_>,
        tracker: &MemoryTracker<'_>,
    ) -> Option<Vec<Value>> {
        self.paths.read(decoder, record, tracker, |found| {
            let value = |(index, test): (usize, &Option<PathComparison>)| {
                let field = parse(found.json(index), tracker).ok()?;
                let Some(PathComparison { operator, literal }) = test else { return Some(field) };
                field.test(*operator, literal).ok().map(Value::from)
            };
            self.tests.iter().enumerate().map(value).collect()
        })
    }
}

/// Replaces paths by the terms that `add` returns. This descends only into terms where `.` is still
/// the record, and where a path is evaluated for its value, unlike in `path(…)` or an assignment.
fn replace<'s>(term: &mut Term<'s>, add: &mut impl FnMut(Variable) -> Term<'s>) {
    use BinaryOp::{Alt, And, Cmp, Comma, Math, Or, Pipe};
    if let Term::BinOp(left, Cmp(operator), right) = term
        && let Some(steps) = leading_steps(left)
        // The steps, with `value` before them, must be the whole path.
        && matches!(&**left, Term::Path(_, path) if path.0.len() == steps.len() + 1)
        && let Some(literal) = scalar(right)
    {
        *term =
            add(Variable { steps, test: Some(PathComparison { operator: *operator, literal }) });
        return;
    }
    if let Some(steps) = leading_steps(term)
        && let Term::Path(start, path) = term
    {
        // Remove `value` and the steps. Any steps that remain are applied to the variable.
        path.0.drain(..=steps.len());
        let variable = add(Variable { steps, test: None });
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

/// The literal steps that follow `.value` at the start of a path, if there are any.
fn leading_steps(term: &Term<'_>) -> Option<Vec<JqStep>> {
    let Term::Path(start, path) = term else { return None };
    let mut steps = path.0.iter().map_while(JqStep::of);
    let is_in_value = matches!(**start, Term::Id) && steps.next()?.step.name == "value";
    Some(Vec::from_iter(steps)).filter(|steps| is_in_value && !steps.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::decode::jq::syntax;

    #[test]
    fn only_plain_paths_from_the_record_are_replaced() {
        for (expression, expected) in [
            (".value.a > 1 and .value.b.c? == .key", "a>1 b.c"),
            (r#".value.a[0].b == 1, .value["c"]."d" != "x""#, r#"a.0.b==1 c.d!="x""#),
            (".value.a | .value.b", "a"),
            (".value == 1 or .key.value.a", ""),
            ("path(.value.a), (.value.a = 1), (.key | .value.a)", ""),
        ] {
            let mut shown = Vec::new();
            replace(&mut syntax::parse(expression).unwrap(), &mut |Variable { steps, test }| {
                let path = Vec::from_iter(steps.into_iter().map(|it| it.step.name)).join(".");
                let test = test.map(|it| format!("{}{}", it.operator.as_str(), it.literal));
                shown.push(path + &test.unwrap_or_default());
                Term::Id
            });
            assert_eq!(shown.join(" "), expected, "{expression}");
        }
    }
}
