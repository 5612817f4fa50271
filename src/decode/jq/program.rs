//! Terms compiled by jaq, and run.

use std::mem::take;

use jaq_core::load::parse::{BinaryOp, Def, Pattern};
use jaq_core::load::{self, Arena, File, Loader};
use jaq_core::path::{Opt, Part, Path};
use jaq_core::{Compiler, Ctx, Filter, Vars};

use super::context::{Context, Data};
use super::limits::{Limit, StackMark};
use super::natives::{self, CHECK_STACK};
use super::simplify::Expression;
use super::syntax::{Term, binary, call, children, error_at};
use super::value::Value;
use crate::decode::error::Result;
use crate::decode::memory::Meter;

/// jaq takes its main program only as text, and definitions as terms. So the text calls this.
const MAIN: &str = "__main";

/// An error of jq's can quote a whole value.
const MAX_REASON_CHARS: usize = 200;

pub(super) struct Program {
    filter: Filter<Data>,
    constants: Vec<Value>,
}

/// What became of a run.
pub(super) enum Answer {
    /// One of its outputs was `true`.
    True,
    /// Its outputs, if any, were `false` or null.
    False,
    /// It gave something else.
    Neither,
    Failed(String),
}

impl Program {
    /// Compiles one form of an expression, which may use these variables.
    pub(super) fn new<'s>(
        expression: &Expression<'s>,
        mut term: Term<'s>,
        variables: &[&'s str],
    ) -> Result<Self> {
        lower(&mut term);
        let own = natives::own();
        let is_kept = |definition: &Def<&str>| {
            let signature = (definition.name, definition.args.len());
            !own.iter().any(|(name, arguments, _)| (*name, arguments.len()) == signature)
        };
        let mut definitions: Vec<Def<&str>> =
            jaq_core::defs().chain(jaq_std::defs()).filter(is_kept).collect();
        let builtins = load::parse(include_str!("builtins.jq"), |parser| parser.defs());
        definitions.extend(builtins.expect("the built-ins are valid"));
        // Inside it the name means something else, so that it cannot call itself.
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

    #[inline]
    pub(super) fn run(
        &self,
        input: Value,
        headers: Value,
        variables: impl IntoIterator<Item = Value>,
        meter: &Meter<'_>,
    ) -> Answer {
        let (lut, constants) = (&self.filter.lut, &self.constants);
        let context = Context { lut, constants, headers, meter, stack: StackMark::here() };
        let mut answer = Answer::False;
        for output in self.filter.id.run((Ctx::<Data>::new(&context, Vars::new(variables)), input))
        {
            match output {
                Ok(Value::Boolean(false) | Value::Null) => {}
                Ok(Value::Boolean(true)) => {
                    answer = Answer::True;
                    break;
                }
                Ok(_) => answer = Answer::Neither,
                Err(exception) => {
                    let failure = exception.get_err().map(|failure| failure.into_val());
                    answer = Answer::Failed(failure.map_or("it halted".into(), |it| reason(&it)));
                    break;
                }
            }
        }
        Limit::take().map_or(answer, |limit| Answer::Failed(limit.to_string()))
    }
}

fn reason(failure: &Value) -> String {
    let shorten = |text: &str| text.chars().take(MAX_REASON_CHARS).collect();
    failure.as_str().map_or_else(|| shorten(&failure.to_string()), shorten)
}

/// Has natives do the orderings, `reduce` work as jq's does, and each function check the stack.
fn lower(term: &mut Term<'_>) {
    children(term).into_iter().for_each(lower);
    match term {
        Term::BinOp(left, BinaryOp::Cmp(operator), right) => {
            if let Some(native) = natives::for_operator(*operator) {
                *term = Term::Call(native, vec![take(left), take(right)]);
            }
        }
        // jq goes on with the update's last output, or null. jaq would go on with each.
        Term::Fold("reduce", _, _, arguments) => {
            if let [_, update] = &mut arguments[..] {
                let last = Part::Index(Term::Num("-1"));
                let outputs = Term::Arr(Some(Box::new(take(update))));
                *update = Term::Path(Box::new(outputs), Path(vec![(last, Opt::Essential)]));
            }
        }
        Term::Def(definitions, _) => {
            for Def { body, .. } in definitions {
                // With `| .` after it no call is a tail call, so every endless recursion meets the check.
                let rest = binary(take(body), BinaryOp::Pipe(None), Term::Id);
                *body = binary(call(CHECK_STACK), BinaryOp::Pipe(Some(Pattern::Var("$!"))), rest);
            }
        }
        _ => {}
    }
}
