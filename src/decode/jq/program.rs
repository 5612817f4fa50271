//! Compiles a syntax tree with jaq, together with the built-ins, and runs it on a record's input.
//!
//! jaq is the library that implements jq's language. It calls a node of the tree a *term*, and a
//! built-in that is written in Rust a *native*.

use std::mem::take;

use jaq_core::load::parse::{BinaryOp, Def, Pattern};
use jaq_core::load::{self, Arena, File, Loader};
use jaq_core::path::{Opt, Part, Path};
use jaq_core::{Compiler, Ctx, Filter, Vars};

use super::context::{JaqTypes, RunContext};
use super::limits::{Limit, StackPosition};
use super::natives::{self, CHECK_STACK};
use super::simplify::Expression;
use super::syntax::{Term, binary, call, children, error_at};
use super::value::Value;
use crate::decode::error::Result;
use crate::decode::memory::MemoryTracker;

/// The name under which the expression is defined. jaq accepts its main program only as text, but
/// accepts definitions as syntax trees. So the main program is just a call of this name.
const MAIN: &str = "__main";

/// The length to which an error message is truncated, since a jq error can quote a whole value.
const MAX_REASON_CHARS: usize = 200;

/// A compiled expression, as written or as rewritten by another module.
pub(super) struct Program {
    filter: Filter<JaqTypes>,
    constants: Vec<Value>,
}

/// The result of running an expression on one record.
pub(super) enum RunResult {
    /// One of the outputs was `true`.
    True,
    /// Every output, if there were any, was `false` or null.
    False,
    /// No output was `true`, and some output was neither `false` nor null.
    NotBoolean,
    /// The expression failed with this message, or exceeded a limit.
    Failed(String),
}

impl Program {
    /// Compiles `term`, which is the tree of `expression` or a rewritten copy, and may use the
    /// named variables.
    pub(super) fn new<'s>(
        expression: &Expression<'s>,
        mut term: Term<'s>,
        variables: &[&'s str],
    ) -> Result<Self> {
        lower(&mut term);
        let own = natives::own();
        let is_not_overridden = |definition: &Def<&str>| {
            let signature = (definition.name, definition.args.len());
            !own.iter().any(|(name, arguments, _)| (*name, arguments.len()) == signature)
        };
        let mut definitions: Vec<Def<&str>> =
            jaq_core::defs().chain(jaq_std::defs()).filter(is_not_overridden).collect();
        let builtins = load::parse(include_str!("builtins.jq"), |parser| parser.defs());
        definitions.extend(builtins.expect("the built-ins are valid"));
        // Shadow the name inside the expression, so that the expression cannot call itself.
        let hidden = Def { name: MAIN, args: Vec::new(), body: call("error") };
        let body = Term::Def(vec![hidden], Box::new(term));
        definitions.push(Def { name: MAIN, args: Vec::new(), body });

        let arena = Arena::default();
        let modules = Loader::new(definitions).load(&arena, File { code: MAIN, path: () });
        let compiler = Compiler::default()
            .with_funs(own.into_iter().chain(natives::of_jaq()))
            .with_global_vars(variables.iter().copied());
        let filter = compiler.compile(modules.expect("a call is valid")).map_err(|errors| {
            let (name, kind) = &errors[0].1[0];
            error_at(expression.text, name, format!("there is no such {}: {name}", kind.as_str()))
        })?;
        Ok(Self { filter, constants: expression.constants.clone() })
    }

    /// Runs the program until an output is `true`. `variables` must be in the order of their names
    /// in [`new`](Self::new).
    #[inline]
    pub(super) fn run(
        &self,
        input: Value,
        headers: Value,
        variables: impl IntoIterator<Item = Value>,
        tracker: &MemoryTracker<'_>,
    ) -> RunResult {
        let lut = &self.filter.lut;
        let constants = &self.constants;
        let context = RunContext { lut, constants, headers, tracker, stack: StackPosition::here() };
        let mut answer = RunResult::False;
        for output in
            self.filter.id.run((Ctx::<JaqTypes>::new(&context, Vars::new(variables)), input))
        {
            match output {
                Ok(Value::Boolean(false) | Value::Null) => {}
                Ok(Value::Boolean(true)) => {
                    answer = RunResult::True;
                    break;
                }
                Ok(_) => answer = RunResult::NotBoolean,
                Err(exception) => {
                    let failure = exception.get_err().map(|failure| failure.into_val());
                    answer =
                        RunResult::Failed(failure.map_or("it halted".into(), |it| reason(&it)));
                    break;
                }
            }
        }
        // An exceeded limit may have turned a value into null, so it overrides any answer.
        Limit::take().map_or(answer, |limit| RunResult::Failed(limit.to_string()))
    }
}

fn reason(failure: &Value) -> String {
    let shorten = |text: &str| text.chars().take(MAX_REASON_CHARS).collect();
    failure.as_str().map_or_else(|| shorten(&failure.to_string()), shorten)
}

/// Prepares a term for jaq. `<`, `<=`, `>` and `>=` become calls of natives, which have kseek's
/// stricter rules; `reduce` is made to work as in jq; and each function that the expression defines
/// checks the stack first.
fn lower(term: &mut Term<'_>) {
    for child in children(term) {
        lower(child);
    }
    match term {
        Term::BinOp(left, BinaryOp::Cmp(operator), right) => {
            if let Some(native) = natives::for_operator(*operator) {
                *term = Term::Call(native, vec![take(left), take(right)]);
            }
        }
        // jq continues with the update's last output, or with null if it has none. jaq would
        // continue with every output. So the update becomes `[update][-1]`.
        Term::Fold("reduce", _, _, arguments) => {
            if let [_, update] = &mut arguments[..] {
                let last = Part::Index(Term::Num("-1"));
                let outputs = Term::Arr(Some(Box::new(take(update))));
                *update = Term::Path(Box::new(outputs), Path(vec![(last, Opt::Essential)]));
            }
        }
        Term::Def(definitions, _) => {
            for Def { body, .. } in definitions {
                // The body becomes `CHECK_STACK as $! | body | .`. With the final `| .` no call is
                // a tail call, so every endless recursion grows the stack and fails the check.
                let rest = binary(take(body), BinaryOp::Pipe(None), Term::Id);
                *body = binary(call(CHECK_STACK), BinaryOp::Pipe(Some(Pattern::Var("$!"))), rest);
            }
        }
        _ => {}
    }
}
