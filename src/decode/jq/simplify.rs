//! Rewrites a parsed expression into an equivalent one that is shallower and faster. jaq is the
//! library that parses and runs it, and a *term* is a node of jaq's syntax tree.
//!
//! - jaq parses a list, such as `a or b or c`, into a tree as deep as it is long. Lists are
//!   balanced.
//! - jaq builds array and object literals again for each record. They become constants.
//! - A test for one of many values, such as `IN("a", "b")`, becomes a binary search.
//! - A final `select(test)` becomes a boolean. This does change the output, but a filter needs to
//!   know only whether the record was selected.

use std::mem::{discriminant, take};

use jaq_core::load::Arena;
use jaq_core::load::lex::StrPart;
use jaq_core::load::parse::{BinaryOp, Pattern};
use jaq_core::ops::{Cmp, Math};
use jaq_core::path::{Opt, Part, Path};

use super::lints;
use super::natives::{AMONG, CONSTANT};
use super::syntax::{self, MAX_DEPTH, REMAINDER, Term, binary, call, children, text};
use super::value::{Number, Value};
use crate::decode::error::{Error, ErrorKind, Result};

/// The fewest equality tests of one field that become a binary search. Fewer are faster one by one.
const MIN_TESTS_FOR_SEARCH: usize = 4;

/// An expression that has been parsed, checked and simplified.
pub(super) struct Expression<'s> {
    pub(super) text: &'s str,
    pub(super) term: Term<'s>,
    /// The values that calls of [`CONSTANT`] and [`AMONG`] refer to by number.
    pub(super) constants: Vec<Value>,
}

impl<'s> Expression<'s> {
    /// Parses and simplifies `text`. `arena` owns the strings of the terms that are created.
    pub(super) fn new(text: &'s str, arena: &'s Arena) -> Result<Self> {
        let mut term = syntax::parse(text)?;
        lints::check(text, &mut term)?;
        let mut simplifier = Simplifier { arena, constants: Vec::new(), defined: Vec::new() };
        simplifier.simplify(&mut term, 0)?;
        check_depth(height(&mut term))?;
        if simplifier.is_builtin("select") {
            test_last_select(&mut term);
        }
        Ok(Self { text, term, constants: simplifier.constants })
    }
}

struct Simplifier<'s> {
    arena: &'s Arena,
    constants: Vec<Value>,
    /// The names that the expression has defined so far, which shadow built-ins.
    defined: Vec<&'s str>,
}

impl<'s> Simplifier<'s> {
    fn simplify(&mut self, term: &mut Term<'s>, depth: usize) -> Result<()> {
        check_depth(depth)?;
        match term {
            Term::BinOp(
                _,
                operator @ (BinaryOp::Comma | BinaryOp::Or | BinaryOp::And | BinaryOp::Alt),
                _,
            ) => {
                let operator = operator.clone();
                *term = self.list(take(term), &operator, depth)?;
                return Ok(());
            }
            Term::BinOp(left, operator @ BinaryOp::Math(Math::Mul), _) => {
                // To get jq's precedence, `a % b` was parsed as `a * REMAINDER * b`. Undo that.
                if let Term::BinOp(dividend, _, marker) = &mut **left
                    && matches!(**marker, Term::Var(REMAINDER))
                {
                    **left = take(dividend);
                    *operator = BinaryOp::Math(Math::Rem);
                }
            }
            Term::Str(_, parts) => *parts = self.join_escapes(take(parts)),
            Term::Def(definitions, _) => {
                for definition in definitions {
                    self.defined.push(definition.name);
                    self.defined.extend(definition.args.iter().map(|it| it.trim_matches('$')));
                }
            }
            Term::Var("$ENV") if self.is_builtin("env") => *term = call("env"),
            _ => {}
        }
        for child in children(term) {
            self.simplify(child, depth + 1)?;
        }
        if let Some(simpler) = self.with_constants(term) {
            *term = simpler;
        }
        Ok(())
    }

    /// Simplifies a chain of one associative operator, such as `a or b or c`, and balances it.
    fn list(
        &mut self,
        term: Term<'s>,
        operator: &BinaryOp<&'s str>,
        depth: usize,
    ) -> Result<Term<'s>> {
        let mut operands = Vec::new();
        let mut pending = vec![term];
        while let Some(term) = pending.pop() {
            match term {
                Term::BinOp(left, inner, right)
                    if discriminant(&inner) == discriminant(operator) =>
                {
                    pending.extend([*right, *left]);
                }
                operand => operands.push(operand),
            }
        }
        for operand in &mut operands {
            self.simplify(operand, depth + 1)?;
        }
        match operator {
            // `1, 2, 3` becomes `[1, 2, 3][]`, with the array as a constant.
            BinaryOp::Comma if let Some(values) = self.literals(&operands) => {
                let array = self.constant(CONSTANT, Value::array(values));
                let each = Path(vec![(Part::Range(None, None), Opt::Essential)]);
                return Ok(Term::Path(Box::new(array), each));
            }
            BinaryOp::Or => operands = self.with_binary_searches(operands, Cmp::Eq),
            BinaryOp::And => operands = self.with_binary_searches(operands, Cmp::Ne),
            _ => {}
        }
        Ok(balanced(operands.len(), &mut operands.into_iter(), operator))
    }

    /// Replaces each long run of comparisons of one field with scalars by a binary search.
    /// `operator` is `==` for the operands of `or`, and `!=` for those of `and`.
    fn with_binary_searches(&mut self, operands: Vec<Term<'s>>, operator: Cmp) -> Vec<Term<'s>> {
        // The rewrite relies on these names having their usual meanings.
        if !["true", "false", "null", "not"].iter().all(|name| self.is_builtin(name)) {
            return operands;
        }
        let is_same_field = |first: &Term<'s>, second: &Term<'s>| {
            let tests = field_test(first, operator).zip(field_test(second, operator));
            tests.is_some_and(|(first, second)| names(first.field) == names(second.field))
        };
        let mut merged = Vec::new();
        for run in operands.chunk_by(is_same_field) {
            match field_test(&run[0], operator) {
                Some(FieldTest { field, .. }) if run.len() >= MIN_TESTS_FOR_SEARCH => {
                    let scalars =
                        run.iter().filter_map(|it| Some(field_test(it, operator)?.literal));
                    let mut test = self.among(scalars.collect());
                    if operator == Cmp::Ne {
                        test = binary(test, BinaryOp::Pipe(None), call("not"));
                    }
                    merged.push(binary(field.clone(), BinaryOp::Pipe(None), test));
                }
                _ => merged.extend_from_slice(run),
            }
        }
        merged
    }

    /// An equivalent term that uses a constant, if the term's children are literals that allow one.
    fn with_constants(&mut self, term: &Term<'s>) -> Option<Term<'s>> {
        match term {
            Term::Arr(Some(inner)) => {
                let elements = self.outputs(inner)?;
                Some(self.constant(CONSTANT, Value::array(elements)))
            }
            Term::Obj(members) if !members.is_empty() => {
                let mut constants = Vec::new();
                for (name, value) in members {
                    constants.push((text(name)?, self.literal(value.as_ref()?)?));
                }
                Some(self.constant(CONSTANT, Value::from_members(constants)))
            }
            Term::Call("IN", arguments) if self.is_builtin("IN") => match &arguments[..] {
                [choices] => Some(self.among(self.scalars(choices)?)),
                [items, choices] if self.is_builtin("any") => {
                    let test = self.among(self.scalars(choices)?);
                    Some(Term::Call("any", vec![items.clone(), test]))
                }
                _ => None,
            },
            Term::BinOp(list, BinaryOp::Pipe(None), test) if self.is_builtin("any") => {
                // `[1, 2] | any(. == $id)` becomes a binary search for `$id`.
                let sought = sought_by_any(test)?;
                let choices = only_scalars(self.literal(list)?.try_elements().ok()?.to_vec())?;
                Some(binary(sought.clone(), BinaryOp::Pipe(None), self.among(choices)))
            }
            _ => None,
        }
    }

    /// Joins the adjacent text and escapes of a string literal into single pieces.
    fn join_escapes(
        &self,
        parts: Vec<StrPart<&'s str, Term<'s>>>,
    ) -> Vec<StrPart<&'s str, Term<'s>>> {
        let mut joined = Vec::new();
        let mut run = String::new();
        let end_run = |run: &mut String| {
            (!run.is_empty()).then(|| StrPart::Str(self.arena.alloc(take(run)).as_str()))
        };
        for part in parts {
            match part {
                StrPart::Str(text) => run.push_str(text),
                StrPart::Char(character) => run.push(character),
                StrPart::Term(_) => joined.extend(end_run(&mut run).into_iter().chain([part])),
            }
        }
        joined.extend(end_run(&mut run));
        joined
    }

    /// A term that tests whether its input is one of these scalars.
    fn among(&mut self, mut scalars: Vec<Value>) -> Term<'s> {
        scalars.sort();
        self.constant(AMONG, Value::array(scalars))
    }

    /// Adds a constant, and returns a call of `native`, a built-in written in Rust, with the
    /// constant's number as its argument.
    fn constant(&mut self, native: &'static str, value: Value) -> Term<'s> {
        let number = self.arena.alloc(self.constants.len().to_string());
        self.constants.push(value);
        Term::Call(native, vec![Term::Num(number)])
    }

    /// The outputs of a literal or of a list of literals, if none is an array or an object.
    fn scalars(&self, term: &Term<'s>) -> Option<Vec<Value>> {
        only_scalars(self.outputs(term)?)
    }

    /// The outputs of a term that is a literal, or a list of literals.
    fn outputs(&self, term: &Term<'s>) -> Option<Vec<Value>> {
        match term {
            Term::Path(array, path) if matches!(path.0[..], [(Part::Range(None, None), _)]) => {
                Some(self.literal(array)?.try_elements().ok()?.to_vec())
            }
            _ => Some(vec![self.literal(term)?]),
        }
    }

    fn literals(&self, terms: &[Term<'s>]) -> Option<Vec<Value>> {
        terms.iter().map(|term| self.literal(term)).collect()
    }

    fn literal(&self, term: &Term<'s>) -> Option<Value> {
        match term {
            Term::Call(CONSTANT, arguments) if let [Term::Num(number)] = arguments[..] => {
                self.constants.get(number.parse::<usize>().ok()?).cloned()
            }
            Term::Call(name, _) if !self.is_builtin(name) => None,
            _ => scalar(term),
        }
    }

    fn is_builtin(&self, name: &str) -> bool {
        !self.defined.contains(&name)
    }
}

/// The value of a scalar literal. This assumes that the expression does not redefine `true`,
/// `false` or `null`.
pub(super) fn scalar(term: &Term<'_>) -> Option<Value> {
    match term {
        Term::Num(digits) => Some(Value::Number(Number::from_json(digits))),
        Term::Neg(inner) => (-scalar(inner)?).ok(),
        Term::Call("null", none) if none.is_empty() => Some(Value::Null),
        Term::Call(word, none) if none.is_empty() => word.parse().ok().map(Value::Boolean),
        _ => text(term).map(Value::from),
    }
}

fn only_scalars(values: Vec<Value>) -> Option<Vec<Value>> {
    let is_composite = |value: &Value| matches!(value, Value::Array(_) | Value::Object(_));
    (!values.iter().any(is_composite)).then_some(values)
}

/// The variable in a term of the form `any(. == $id)`.
fn sought_by_any<'t, 's>(term: &'t Term<'s>) -> Option<&'t Term<'s>> {
    let Term::Call("any", arguments) = term else { return None };
    let [Term::BinOp(left, BinaryOp::Cmp(Cmp::Eq), right)] = &arguments[..] else { return None };
    match (&**left, &**right) {
        (Term::Id, sought @ Term::Var(_)) | (sought @ Term::Var(_), Term::Id) => Some(sought),
        _ => None,
    }
}

/// The operands of a comparison such as `.a.b == "text"`.
struct FieldTest<'t, 's> {
    field: &'t Term<'s>,
    literal: Value,
}

/// Matches a term of the form `.a.b == "scalar"`, with the operator `wanted` in place of `==`.
fn field_test<'t, 's>(term: &'t Term<'s>, wanted: Cmp) -> Option<FieldTest<'t, 's>> {
    match term {
        Term::BinOp(field, BinaryOp::Cmp(operator), literal) if *operator == wanted => {
            names(field)?;
            Some(FieldTest { field, literal: scalar(literal)? })
        }
        _ => None,
    }
}

/// The member names of a path such as `.a.b`, or `None` for any other term.
fn names<'s>(term: &Term<'s>) -> Option<Vec<&'s str>> {
    match term {
        Term::Id => Some(Vec::new()),
        Term::Path(start, path) if matches!(**start, Term::Id) => {
            let names = path.0.iter().map(|step| match step {
                (Part::Index(name), Opt::Essential) => text(name),
                _ => None,
            });
            names.collect()
        }
        _ => None,
    }
}

/// Joins the next `count` operands with the operator, in a balanced tree.
fn balanced<'s>(
    count: usize,
    operands: &mut impl Iterator<Item = Term<'s>>,
    operator: &BinaryOp<&'s str>,
) -> Term<'s> {
    if count == 1 {
        return operands.next().unwrap_or_default();
    }
    let left = balanced(count / 2, operands, operator);
    binary(left, operator.clone(), balanced(count - count / 2, operands, operator))
}

/// How many levels jaq recurses to run a term, not counting those for its children.
fn levels(term: &Term<'_>) -> usize {
    1 + match term {
        Term::Str(_, parts) => parts.len().saturating_sub(1),
        Term::Obj(members) => members.len(),
        Term::IfThenElse(branches, _) => branches.len() - 1,
        Term::Call(_, arguments) => arguments.len().saturating_sub(1),
        Term::Path(_, path) => path.0.len() - 1,
        Term::BinOp(_, BinaryOp::Pipe(Some(pattern)), _) | Term::Fold(_, _, pattern, _) => {
            pattern_size(pattern)
        }
        _ => 0,
    }
}

/// How many levels jaq recurses to run a term, including those for its children.
fn height(term: &mut Term<'_>) -> usize {
    levels(term) + children(term).into_iter().map(height).max().unwrap_or(0)
}

fn pattern_size(pattern: &Pattern<&str>) -> usize {
    match pattern {
        Pattern::Var(_) => 0,
        Pattern::Arr(elements) => elements.iter().map(|inner| 1 + pattern_size(inner)).sum(),
        Pattern::Obj(members) => members.iter().map(|(_, inner)| 1 + pattern_size(inner)).sum(),
    }
}

fn check_depth(depth: usize) -> Result<()> {
    if depth > MAX_DEPTH {
        return Err(Error::new(ErrorKind::Syntax, syntax::too_deep()).at(0));
    }
    Ok(())
}

/// Replaces each `select(test)` that gives the expression's output by `test and 1`, which is `true`
/// or `false` as `test` holds or not. Returns whether the resulting term outputs only booleans.
fn test_last_select(term: &mut Term<'_>) -> bool {
    match term {
        Term::Call("select", arguments) if arguments.len() == 1 => {
            *term = binary(arguments.remove(0), BinaryOp::And, Term::Num("1"));
            true
        }
        Term::BinOp(first, operator @ BinaryOp::Pipe(None), last) => {
            let is_test = test_last_select(last);
            // `select(a) | test` becomes `a and test`, so that the `absence` module can catch the
            // failures of each part separately.
            if let Term::Call("select", arguments) = &mut **first
                && arguments.len() == 1
                && is_test
            {
                **first = arguments.remove(0);
                *operator = BinaryOp::And;
            }
            is_test
        }
        Term::BinOp(_, BinaryOp::Cmp(_) | BinaryOp::And | BinaryOp::Or, _) => true,
        Term::BinOp(left, BinaryOp::Comma, right) => {
            // `&`, not `&&`: both operands must be rewritten.
            test_last_select(left) & test_last_select(right)
        }
        Term::BinOp(_, BinaryOp::Pipe(_), last)
        | Term::TryCatch(last, None)
        | Term::Def(_, last) => test_last_select(last),
        Term::IfThenElse(branches, otherwise) => {
            for last in branches.iter_mut().map(|(_, then)| then).chain(otherwise.as_deref_mut()) {
                test_last_select(last);
            }
            false
        }
        _ => false,
    }
}
