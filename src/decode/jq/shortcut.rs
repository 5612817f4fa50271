//! Plain paths into the value, as variables.
//!
//! jaq takes longer over `.value.total > 500` than kseek does over the rest of the record. So such a
//! path, or its comparison with a literal, is replaced by a variable that one walk of the document fills.

use jaq_core::load::Arena;
use jaq_core::load::parse::BinaryOp;
use jaq_core::ops::Cmp;
use jaq_core::path::Part;

use super::simplify::scalar;
use super::syntax::{Term, children, text};
use super::value::{Value, parse};
use crate::decode::connect;
use crate::decode::json::walk;
use crate::decode::memory::Meter;
use crate::decode::pointer::PAYLOAD;

/// Each of a document's names is compared with every path, and jaq seeks a variable in a list.
const MAX_VARIABLES: usize = 32;

const NULL: &[u8] = b"null";

pub(super) struct Shortcut(Vec<Variable>);

struct Variable {
    /// The names along the path, after `.value`.
    names: Vec<String>,
    /// What the field is compared with, if the variable holds the result of that.
    test: Option<(Cmp, Value)>,
}

impl Shortcut {
    /// Puts variables in a term, and gives their names too.
    pub(super) fn take_from<'s>(
        term: &mut Term<'s>,
        arena: &'s Arena,
    ) -> Option<(Self, Vec<&'s str>)> {
        let (mut variables, mut names) = (Vec::new(), Vec::new());
        replace(term, &mut |variable| {
            let name = arena.alloc(format!("$!{}", names.len())).as_str();
            variables.push(variable);
            names.push(name);
            Term::Var(name)
        });
        (1..=MAX_VARIABLES).contains(&names.len()).then_some((Self(variables), names))
    }

    /// The variables' values, unless working one out would fail or needs a schema.
    pub(super) fn values(&self, document: &[u8], meter: &Meter<'_>) -> Option<Vec<Value>> {
        let reads_payload = self.0.iter().any(|variable| variable.names[0] == PAYLOAD);
        if reads_payload && connect::may_be_envelope(document) {
            return None;
        }
        let mut firsts = [NULL; MAX_VARIABLES];
        let is_object = walk::members(document, |name, value| {
            for (variable, first) in self.0.iter().zip(&mut firsts) {
                if name.is(&variable.names[0]) {
                    *first = value;
                }
            }
        });
        is_object.ok()?.then_some(())?;
        self.0.iter().zip(firsts).map(|(variable, first)| variable.value(first, meter)).collect()
    }
}

impl Variable {
    /// `json` is where the first name leads.
    #[inline]
    fn value(&self, mut json: &[u8], meter: &Meter<'_>) -> Option<Value> {
        for name in &self.names[1..] {
            json = member(json, name)?;
        }
        let field = parse(json, meter).ok()?;
        match &self.test {
            Some((operator, literal)) => field.test(*operator, literal).ok().map(Value::from),
            None => Some(field),
        }
    }
}

fn member<'a>(json: &'a [u8], wanted: &str) -> Option<&'a [u8]> {
    let mut found = NULL;
    let is_object = walk::members(json, |name, value| {
        found = if name.is(wanted) { value } else { found };
    });
    (is_object.ok()? || json == NULL).then_some(found)
}

/// Goes only where `.` is still the record, and where a path stands for its value.
fn replace<'s>(term: &mut Term<'s>, add: &mut impl FnMut(Variable) -> Term<'s>) {
    use BinaryOp::{Alt, And, Cmp, Comma, Math, Or, Pipe};
    if let Term::BinOp(left, Cmp(operator), right) = term
        && let Some(names) = leading_names(left)
        && matches!(&**left, Term::Path(_, path) if path.0.len() == names.len() + 1)
        && let Some(literal) = scalar(right)
    {
        *term = add(Variable { names, test: Some((*operator, literal)) });
        return;
    }
    if let Some(names) = leading_names(term)
        && let Term::Path(start, path) = term
    {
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
            let taken = Shortcut::take_from(&mut syntax::parse(expression).unwrap(), &arena);
            let variables = taken.map_or_else(Vec::new, |(shortcut, _)| shortcut.0);
            let shown = variables.iter().map(|Variable { names, test }| match test {
                Some((operator, value)) => {
                    format!("{}{}{value}", names.join("."), operator.as_str())
                }
                None => names.join("."),
            });
            assert_eq!(Vec::from_iter(shown).join(" "), expected, "{expression}");
        }
    }
}
