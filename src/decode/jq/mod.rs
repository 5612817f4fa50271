//! Filters in jq's language, which the jaq crates run.

mod demand;
mod fields;
mod input;
mod lacking;
mod shortcut;
mod size;

use jaq_core::data::JustLut;
use jaq_core::load::{self, Arena, File, Loader};
use jaq_core::{Compiler, Ctx, Native, Vars, compile};
use jaq_json::Val;

use self::demand::Demand;
use self::input::{Input, Sides};
use self::shortcut::Paths;
use super::decoder::Decoder;
use super::decoders::Decoders;
use super::error::{Error, ErrorKind, Result};
use super::field::{Field, Side};
use super::memory::Meter;
use crate::query::{Filter, Verdict};
use crate::record::RecordView;

type Code = compile::Filter<Native<JustLut<Val>>>;

/// `header` reads a variable, so that it works wherever `.` has got to. jaq lacks jq's `IN`.
const OWN: &str = "
    def header($name): $__headers[$name];
    def IN(choices): . as $it | any(choices; . == $it);
    def IN(items; choices): any(items | IN(choices); .);";
const HEADERS: &str = "$__headers";

/// Whoever writes `select(…)` or a bare field, as they would for jq, must not be told "not found".
const NEITHER: &str =
    "the expression gave neither true nor false; write just a test, as in `.value.id != null`";

/// An error of jq's can quote a whole value.
const MAX_REASON_CHARS: usize = 200;

impl Decoders {
    /// Passes a record for which a jq expression gives `true`, among whatever else it gives.
    ///
    /// Its input is an object with `topic`, `partition`, `offset`, `timestamp`, `timestamp_type`,
    /// `key`, `value` and `headers`, as the command's `--json` prints it. A value is embedded wherever
    /// it decodes or is JSON, and decimals are numbers. `header("name")` gives the last such header as
    /// text, or null. Only the parts that the expression names are built.
    ///
    /// The filter is [unsure](Verdict::Unsure) of a record on which the expression fails, or gives
    /// no `true` but something that is neither `false` nor null. But a test is just false if it fails
    /// on a null key or value, or on a field of plain text or of JSON that is no object.
    ///
    /// ```
    /// let filter = kseek::decode::Decoders::new().jq(r#".value.total > 500 and header("source") != "test""#)?;
    /// # Ok::<_, kseek::decode::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the expression does not compile, or names a member that no record has.
    /// [`Error::position`] says where.
    pub fn jq(&self, expression: &str) -> Result<Filter> {
        let whole = Program::new(self, expression, &[])?;
        if let Some(name) = whole.input.unknown_member() {
            let why = format!("a record has no .{name}; a field of its value is .value.{name}");
            let at = expression.find(&format!(".{name}")).unwrap_or(0);
            return Err(Error::new(ErrorKind::Syntax, why).at(at));
        }
        let variables = lacking::VARIABLES.map(String::from);
        let test = Test {
            whole,
            short: self.shortened(expression),
            for_lacking: compile(&lacking::rewrite(expression), &variables).ok(),
            values: self.side(Side::Value).clone(),
        };
        Ok(Filter::judge(move |record| Ok(test.judge(record)?)))
    }

    /// The fields of keys and values that a jq expression plainly names, such as `/total` for
    /// `.value.total > 500`. An expression that does not compile names none.
    pub fn jq_fields(expression: &str) -> Vec<Field> {
        let term = load::parse(expression, |parser| parser.term());
        term.map_or_else(Vec::new, |term| fields::named(&term))
    }

    /// The expression with variables for its paths, if it then has no more need of the value.
    fn shortened(&self, expression: &str) -> Option<(Paths, Program)> {
        let term = load::parse(expression, |parser| parser.term())?;
        let (paths, rewritten) = Paths::take_from(expression, &term)?;
        let program = Program::new(self, &rewritten, &Vec::from_iter(paths.variables())).ok()?;
        (!program.input.needs_value()).then_some((paths, program))
    }
}

/// One expression, in each form that it is run in.
struct Test {
    whole: Program,
    short: Option<(Paths, Program)>,
    /// The whole program, as [`lacking::rewrite`] gives it.
    for_lacking: Option<Code>,
    /// Its memory bounds all of the input.
    values: Decoder,
}

impl Test {
    #[inline]
    fn judge(&self, record: &RecordView<'_>) -> Result<Verdict> {
        match (self.judge_as_written(record)?, &self.for_lacking) {
            (Verdict::Unsure(_), Some(code)) => self.metered(|meter| {
                let input = &self.whole.input;
                let lacks = |sides: &Sides| input.lacks(record, sides).map(Val::from).into();
                judge(code, input, lacks, record, meter)
            }),
            (verdict, _) => Ok(verdict),
        }
    }

    #[inline]
    fn metered<T: Send>(&self, work: impl Fn(&Meter<'_>) -> Result<T> + Sync) -> Result<T> {
        self.values.memory.metered_tree(work).map_err(|error| self.values.named(error))
    }

    #[inline]
    fn judge_as_written(&self, record: &RecordView<'_>) -> Result<Verdict> {
        if let Some((paths, Program { code, input })) = &self.short {
            let verdict = self.metered(|meter| {
                let values = input.with_value(record, meter, |json| paths.values(json, meter));
                values.map(|values| judge(code, input, |_| values, record, meter)).transpose()
            })?;
            if let Some(verdict) = verdict {
                return Ok(verdict);
            }
        }
        let Program { code, input } = &self.whole;
        self.metered(|meter| judge(code, input, |_| Vec::new(), record, meter))
    }
}

struct Program {
    code: Code,
    input: Input,
}

impl Program {
    fn new(decoders: &Decoders, expression: &str, variables: &[String]) -> Result<Self> {
        let term = load::parse(expression, |parser| parser.term());
        let demand = term.map_or_else(Demand::everything, |term| Demand::of(&term));
        Ok(Self {
            code: compile(expression, variables)?,
            input: Input::new(decoders, demand, expression),
        })
    }
}

/// `values` gives those of the code's own variables.
fn judge(
    code: &Code,
    input: &Input,
    values: impl FnOnce(&Sides) -> Vec<Val>,
    record: &RecordView<'_>,
    meter: &Meter<'_>,
) -> Result<Verdict> {
    let mut sides = Sides::default();
    let object = input.object(record, &mut sides, meter)?;
    let headers = input.headers_by_name(record, meter);
    meter.check()?;
    let variables = Vars::new([headers].into_iter().chain(values(&sides)));
    let undecoded = sides.undecoded;
    let context = Ctx::<JustLut<Val>>::new(&code.lut, variables);
    let mut is_odd = false;
    for output in code.id.run((context, object)) {
        let reason = match output.map_err(|exception| exception.get_err().ok()) {
            Ok(Val::Bool(true)) => return Ok(Verdict::Pass),
            Ok(other) => {
                is_odd |= !matches!(other, Val::Bool(false) | Val::Null);
                continue;
            }
            Err(_) if let Some(cause) = undecoded => return Ok(Verdict::Unsure(cause.to_string())),
            Err(None) => "it halted".into(),
            Err(Some(error)) => match error.into_val() {
                Val::TStr(text) => String::from_utf8_lossy(&text).into_owned(),
                other => other.to_string(),
            },
        };
        let reason: String = reason.chars().take(MAX_REASON_CHARS).collect();
        return Ok(Verdict::Unsure(format!("the expression failed: {reason}")));
    }
    // What it has seen of such a record is only the stored bytes.
    Ok(match undecoded.filter(|_| !input.asks_for_errors()) {
        Some(cause) => Verdict::Unsure(cause.to_string()),
        None if is_odd => Verdict::Unsure(NEITHER.into()),
        None => Verdict::Fail,
    })
}

fn compile(code: &str, variables: &[String]) -> Result<Code> {
    let error = |part: &str, why: String| {
        Error::new(ErrorKind::Syntax, why).at(load::span(code, part).start.min(code.len()))
    };
    let expected = |what: &str, part: &str| error(part, format!("expected {what}"));
    let own = load::parse(OWN, |parser| parser.defs()).expect("it is valid");
    let definitions = jaq_core::defs().chain(jaq_std::defs()).chain(jaq_json::defs()).chain(own);
    let arena = Arena::default();
    let modules = Loader::new(definitions).load(&arena, File { code, path: () });
    let modules = modules.map_err(|errors| match &errors[0].1 {
        load::Error::Io(all) => error(all[0].0, "there are no modules to import".into()),
        load::Error::Lex(all) => expected(all[0].0.as_str(), all[0].1),
        load::Error::Parse(all) => expected(all[0].0.as_str(), all[0].1),
    })?;
    let functions = jaq_core::funs().chain(jaq_std::funs()).chain(jaq_json::funs());
    let variables = [HEADERS].into_iter().chain(variables.iter().map(String::as_str));
    let compiler = Compiler::default().with_funs(functions).with_global_vars(variables);
    compiler.compile(modules).map_err(|errors| {
        let (name, kind) = &errors[0].1[0];
        error(name, format!("there is no such {}: {name}", kind.as_str()))
    })
}
