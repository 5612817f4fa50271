//! Filters in jq's language, which the jaq crates run.

// | Module | Its part |
// |---|---|
// | `syntax`, `simplify` | an expression's text as terms of bounded depth |
// | `mistakes` | what compiles, and cannot have been meant |
// | `demand`, `fields` | which parts of a record those look at |
// | `shortcut`, `lacking` | two other forms of the terms: one is quicker, and one allows for lacks |
// | `program`, `limits` | terms compiled and run |
// | `natives`, `regex`, `builtins.jq` | the built-ins in which jaq differs from jq |
// | `input`, `builder`, `value` | a record as the value that an expression is given |

mod builder;
mod context;
mod demand;
mod fields;
mod input;
mod lacking;
mod limits;
mod mistakes;
mod natives;
mod program;
mod regex;
mod shortcut;
mod simplify;
mod syntax;
mod value;

use jaq_core::load::Arena;

use self::demand::Demand;
use self::input::{Input, Sides};
use self::limits::Limit;
use self::program::{Answer, Program};
use self::shortcut::Shortcut;
use self::simplify::Expression;
use self::value::Value;
use super::decoder::Decoder;
use super::decoders::Decoders;
use super::error::{Error, ErrorKind, Result};
use super::field::{Field, Side};
use super::memory::Meter;
use super::pointer::Pointer;
use crate::query::{Filter, Verdict};
use crate::record::RecordView;

/// Whoever writes a bare field, as they would for jq, must not be told "not found".
const NEITHER: &str =
    "the expression gave neither true nor false; write just a test, as in `.value.id != null`";

impl Decoders {
    /// Passes a record for which a jq expression gives `true`, among whatever else it gives, or
    /// that a last `select(…)` selects.
    ///
    /// Its input is an object with `topic`, `partition`, `offset`, `timestamp`, `timestamp_type`,
    /// `key`, `value` and `headers`, as the command's `--json` prints it. A value is embedded wherever
    /// it decodes or is JSON, and decimals are numbers. `header("name")` gives the last such header as
    /// text, or null. Only the parts that the expression names are built.
    ///
    /// Unlike jq's, `<`, `<=`, `>` and `>=` are false for null, compare text that spells a number by
    /// its value, and fail on any other mix of types. A schema's times compare as times.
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
    /// If the expression does not compile, is longer than 4 MiB, nests too deep, or names a member
    /// that no record has. Also if it has `=` for `==`, or a literal regex that is not valid.
    /// [`Error::position`] says where.
    pub fn jq(&self, expression: &str) -> Result<Filter> {
        let test = syntax::with_stack_for(expression, || Test::new(self, expression))?;
        Ok(Filter::judge(move |record| Ok(test.judge(record)?)))
    }

    /// The fields of keys and values that a jq expression plainly names, such as `/total` for
    /// `.value.total > 500`. An expression that does not compile names none.
    pub fn jq_fields(expression: &str) -> Vec<Field> {
        let fields = syntax::with_stack_for(expression, || {
            Ok(fields::named(&Expression::new(expression, &Arena::default())?.term))
        });
        fields.unwrap_or_default()
    }
}

/// One expression, in each form that it is run in.
struct Test {
    input: Input,
    whole: Program,
    /// As [`lacking::rewrite`] gives it.
    for_lacking: Program,
    short: Option<Short>,
    /// For each side that the expression reads, its decoder and the fields that are read.
    sides: Vec<(Decoder, Vec<Pointer>)>,
    /// Its memory bounds all of the input.
    values: Decoder,
}

/// An expression that needs no more of the value than a [`Shortcut`] gives it.
struct Short {
    shortcut: Shortcut,
    input: Input,
    program: Program,
}

impl Test {
    fn new(decoders: &Decoders, text: &str) -> Result<Self> {
        let arena = Arena::default();
        let expression = Expression::new(text, &arena)?;
        let whole = Program::new(&expression, expression.term.clone(), &[])?;
        let demand = Demand::of(&expression.term);
        let mut sides = Vec::new();
        for side in [Side::Key, Side::Value] {
            if let Some(need) = demand.input.member(&side.to_string()) {
                sides.push((decoders.side(side).clone(), need.fields()));
            }
        }
        let input = Input::new(decoders, demand, text);
        if let Some(name) = input.unknown_member() {
            let why = format!("a record has no .{name}; a field of its value is .value.{name}");
            let at = text.find(&format!(".{name}")).unwrap_or(0);
            return Err(Error::new(ErrorKind::Syntax, why).at(at));
        }

        if let Some(name) = fields::header_taken_for_member(&expression.term) {
            let why = format!(".headers is an array; write header({})", Value::from(name));
            return Err(Error::new(ErrorKind::Syntax, why).at(text.find(".headers").unwrap_or(0)));
        }

        let mut term = expression.term.clone();
        lacking::rewrite(&mut term);
        let for_lacking = Program::new(&expression, term, &lacking::VARIABLES)?;

        let mut term = expression.term.clone();
        let mut short = None;
        if let Some((shortcut, variables)) = Shortcut::take_from(&mut term, &arena) {
            let input = Input::new(decoders, Demand::of(&term), text);
            if !input.needs_value() {
                let program = Program::new(&expression, term, &variables)?;
                short = Some(Short { shortcut, input, program });
            }
        }
        Ok(Self {
            input,
            whole,
            for_lacking,
            short,
            sides,
            values: decoders.side(Side::Value).clone(),
        })
    }

    #[inline]
    fn judge(&self, record: &RecordView<'_>) -> Result<Verdict> {
        for (decoder, fields) in &self.sides {
            if let Some(reason) = decoder.encrypted(record, fields)? {
                return Ok(decoder.unsure(&reason));
            }
        }
        match self.judge_as_written(record)? {
            Verdict::Unsure(_) => self.metered(|meter| {
                let lacks = |sides: &Sides| self.input.lacks(record, sides).map(Value::from).into();
                judge(&self.for_lacking, &self.input, lacks, record, meter)
            }),
            verdict => Ok(verdict),
        }
    }

    #[inline]
    fn metered<T: Send>(&self, work: impl Fn(&Meter<'_>) -> Result<T> + Sync) -> Result<T> {
        self.values.memory.metered_tree(work).map_err(|error| self.values.named(error))
    }

    #[inline]
    fn judge_as_written(&self, record: &RecordView<'_>) -> Result<Verdict> {
        if let Some(Short { shortcut, input, program }) = &self.short {
            let verdict = self.metered(|meter| {
                let values = input.with_json(record, meter, |json| shortcut.values(json, meter));
                values.map(|values| judge(program, input, |_| values, record, meter)).transpose()
            })?;
            if let Some(verdict) = verdict {
                return Ok(verdict);
            }
        }
        self.metered(|meter| judge(&self.whole, &self.input, |_| Vec::new(), record, meter))
    }
}

/// `variables` gives the values of the program's.
fn judge(
    program: &Program,
    input: &Input,
    variables: impl FnOnce(&Sides) -> Vec<Value>,
    record: &RecordView<'_>,
    meter: &Meter<'_>,
) -> Result<Verdict> {
    // One may be left from a record that was given up while it was being built.
    Limit::take();
    let mut sides = Sides::default();
    let object = input.object(record, &mut sides, meter)?;
    let headers = input.headers_by_name(record, meter);
    meter.check()?;
    Ok(match (program.run(object, headers, variables(&sides), meter), sides.undecoded) {
        (Answer::True, _) => Verdict::Pass,
        (Answer::Failed(_), Some(cause)) => Verdict::Unsure(cause.to_string()),
        (Answer::Failed(why), None) => Verdict::Unsure(format!("the expression failed: {why}")),
        // What it has seen of such a record is only the stored bytes.
        (_, Some(cause)) if !input.asks_for_errors() => Verdict::Unsure(cause.to_string()),
        (Answer::Neither, _) => Verdict::Unsure(NEITHER.into()),
        (Answer::False, _) => Verdict::Fail,
    })
}
