//! Filters that are written in jq's language, and run by the jaq crates.
//!
//! An expression is compiled in up to four forms, and each record gets the first that can handle it.
//! A `predicate` needs no jaq and no allocation. The *fast path* (`path_variables`) has jaq run on
//! fields that are read straight from the JSON text. Then comes the expression as written. If jaq
//! leaves the filter *unsure* whether the record matches, the *guarded* form (`absence`) decides. In
//! that form a test is false, and does not fail, if the record certainly lacks what the test reads.

// | Module | Purpose |
// |---|---|
// | `syntax`, `simplify` | parses an expression into a syntax tree of limited depth |
// | `lints` | rejects expressions that compile but are certainly mistakes |
// | `usage`, `fields` | finds the parts of a record that an expression reads |
// | `predicate`, `scalar` | evaluates the usual expressions without jaq |
// | `value_paths` | finds all of an expression's paths in one walk of JSON text |
// | `path_variables`, `absence` | rewrites the tree into the fast path and the guarded form |
// | `program`, `context`, `limits` | compiles a tree and runs it |
// | `natives`, `regex`, `builtins.jq` | the built-ins in which jaq differs from jq |
// | `input`, `key_or_value`, `builder`, `value` | converts a record to the expression's input |

mod absence;
mod builder;
mod context;
mod fields;
mod input;
mod key_or_value;
mod limits;
mod lints;
mod natives;
mod path_variables;
mod predicate;
mod program;
mod regex;
mod scalar;
mod simplify;
mod syntax;
#[cfg(test)]
mod tests;
mod usage;
mod value;
mod value_paths;

use jaq_core::load::Arena;

use self::input::{DecodeReport, InputBuilder};
use self::limits::Limit;
use self::path_variables::PathVariables;
use self::predicate::Predicate;
use self::program::{Program, RunResult};
use self::simplify::Expression;
use self::usage::InputUsage;
use self::value::Value;
use super::decoder::Decoder;
use super::decoders::Decoders;
use super::error::{Error, ErrorKind, Result};
use super::field::{Field, Side};
use super::memory::MemoryTracker;
use super::pointer::Pointer;
use super::record_json::Member;
use crate::query::{Filter, Verdict};
use crate::record::RecordView;

/// Why the filter is unsure of an expression such as `.value.id`. Rejecting the record would tell
/// the user "not found" for what is a mistake in the expression.
const NOT_A_BOOLEAN: &str =
    "the expression gave neither true nor false; write just a test, as in `.value.id != null`";

impl Decoders {
    /// A filter that passes a record if any output of a jq expression is `true`, or if a final
    /// `select(…)` selects the record.
    ///
    /// The input is an object with `topic`, `partition`, `offset`, `timestamp`, `timestamp_type`,
    /// `key`, `value` and `headers`, as the command's `--json` prints it. A value that decodes or
    /// is JSON is embedded as JSON, and decimals are numbers. `header("name")` gives the last
    /// header of that name as text, or null. Only the parts that the expression names are built.
    ///
    /// Unlike in jq, `<`, `<=`, `>` and `>=` are false for null, compare a string that is a number
    /// by its value, and fail on any other mix of types. A field that its schema declares as a date
    /// or a time compares as a time.
    ///
    /// The filter is [unsure](Verdict::Unsure) of a record if the expression fails on it, or if no
    /// output is `true` and some output is neither `false` nor null. There is one exception: a test
    /// that fails is false if the key or value that it reads is null, or if it asks for a field of
    /// something that has none: plain text, or JSON that is not an object.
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
        let filter = syntax::with_stack_for(expression, || JqFilter::new(self, expression))?;
        Ok(Filter::judge(move |record| Ok(filter.judge(record)?)))
    }

    /// The fields of keys and values that a jq expression names directly, such as `/total` for
    /// `.value.total > 500`. An expression that does not compile names none.
    pub fn jq_fields(expression: &str) -> Vec<Field> {
        let fields = syntax::with_stack_for(expression, || {
            Ok(fields::named(&Expression::new(expression, &Arena::default())?.term))
        });
        fields.unwrap_or_default()
    }
}

/// One expression, compiled in each form that it is run in.
struct JqFilter {
    predicate: Option<Predicate>,
    input: InputBuilder,
    /// The expression as it is written.
    program: Program,
    /// The expression with its tests guarded by [`absence::rewrite`].
    guarded_program: Program,
    fast_path: Option<FastPath>,
    /// The fields that are read, for detecting those that are encrypted.
    fields_read: Vec<FieldsRead>,
    /// The decoder whose memory limit applies to the whole input.
    value_decoder: Decoder,
}

/// The decoder for keys or for values, and the fields that the expression reads through it.
struct FieldsRead {
    decoder: Decoder,
    fields: Vec<Pointer>,
}

/// A form of the expression that reads the record's value only through [`PathVariables`].
struct FastPath {
    path_variables: PathVariables,
    input: InputBuilder,
    program: Program,
}

impl JqFilter {
    fn new(decoders: &Decoders, text: &str) -> Result<Self> {
        let arena = Arena::default();
        let expression = Expression::new(text, &arena)?;
        let program = Program::new(&expression, expression.term.clone(), &[])?;
        let usage = InputUsage::of(&expression.term);
        let mut fields_read = Vec::new();
        for side in [Side::Key, Side::Value] {
            if let Some(projection) = usage.input.member(&side.to_string()) {
                let decoder = decoders.side(side).clone();
                fields_read.push(FieldsRead { decoder, fields: projection.fields() });
            }
        }
        let input = InputBuilder::new(decoders, usage, text);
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
        absence::rewrite(&mut term);
        let guarded_program = Program::new(&expression, term, &absence::VARIABLES)?;

        let mut term = expression.term.clone();
        let mut fast_path = None;
        if let Some((path_variables, variables)) = PathVariables::extract_from(&mut term, &arena) {
            let input = InputBuilder::new(decoders, InputUsage::of(&term), text);
            // If the rewritten term still reads the value, its tree must be built anyway.
            if !input.wants(Member::Value) {
                let program = Program::new(&expression, term, &variables)?;
                fast_path = Some(FastPath { path_variables, input, program });
            }
        }
        Ok(Self {
            predicate: Predicate::new(&expression, decoders),
            input,
            program,
            guarded_program,
            fast_path,
            fields_read,
            value_decoder: decoders.side(Side::Value).clone(),
        })
    }

    #[inline]
    fn judge(&self, record: &RecordView<'_>) -> Result<Verdict> {
        // A predicate reads only text, in which no field is encrypted.
        match self.predicate.as_ref().and_then(|predicate| predicate.test(record)) {
            Some(passes) => Ok(passes.into()),
            None => self.judge_with_jaq(record),
        }
    }

    #[inline(never)]
    fn judge_with_jaq(&self, record: &RecordView<'_>) -> Result<Verdict> {
        for FieldsRead { decoder, fields } in &self.fields_read {
            if let Some(reason) = decoder.encrypted_field_error(record, fields)? {
                return Ok(decoder.unsure(&reason));
            }
        }
        match self.judge_unguarded(record)? {
            Verdict::Unsure(_) => self.with_memory_limit(|tracker| {
                // The guarded form's variables: how much of the key, and of the value, is absent.
                let absences = |report: &DecodeReport| {
                    self.input.absences(record, report).map(Value::from).into()
                };
                evaluate(&self.guarded_program, &self.input, absences, record, tracker)
            }),
            verdict => Ok(verdict),
        }
    }

    #[inline]
    fn with_memory_limit<T: Send>(
        &self,
        work: impl Fn(&MemoryTracker<'_>) -> Result<T> + Sync,
    ) -> Result<T> {
        self.value_decoder
            .memory
            .with_memory_limit_for_tree(work)
            .map_err(|error| self.value_decoder.with_setting_names(error))
    }

    /// Runs the fast path if it can handle the record, and otherwise the expression as it is
    /// written.
    #[inline]
    fn judge_unguarded(&self, record: &RecordView<'_>) -> Result<Verdict> {
        if let Some(FastPath { path_variables, input, program }) = &self.fast_path {
            let verdict = self.with_memory_limit(|tracker| {
                let values = path_variables.values(&self.value_decoder, record, tracker);
                values
                    .map(|values| evaluate(program, input, |_| values, record, tracker))
                    .transpose()
            })?;
            if let Some(verdict) = verdict {
                return Ok(verdict);
            }
        }
        self.with_memory_limit(|tracker| {
            evaluate(&self.program, &self.input, |_| Vec::new(), record, tracker)
        })
    }
}

/// Builds the record's input, runs one form of the expression on it, and turns the result into a
/// verdict. `variables` returns the values of that form's variables.
fn evaluate(
    program: &Program,
    input: &InputBuilder,
    variables: impl FnOnce(&DecodeReport) -> Vec<Value>,
    record: &RecordView<'_>,
    tracker: &MemoryTracker<'_>,
) -> Result<Verdict> {
    // An exceeded limit is recorded for the thread. Clear any that is left from a previous record,
    // whose input was abandoned before the expression ran.
    Limit::take();
    let mut report = DecodeReport::default();
    let object = input.build(record, &mut report, tracker)?;
    let headers = input.headers_by_name(record, tracker);
    tracker.check()?;
    Ok(match (program.run(object, headers, variables(&report), tracker), report.error) {
        (RunResult::True, _) => Verdict::Pass,
        (RunResult::Failed(_), Some(cause)) => Verdict::Unsure(cause.to_string()),
        (RunResult::Failed(why), None) => Verdict::Unsure(format!("the expression failed: {why}")),
        // The key or value did not decode, so the expression saw only a string of its bytes. That
        // proves nothing, unless the expression itself looks at `key_error` or `value_error`.
        (_, Some(cause)) if !input.reads_errors() => Verdict::Unsure(cause.to_string()),
        (RunResult::NotBoolean, _) => Verdict::Unsure(NOT_A_BOOLEAN.into()),
        (RunResult::False, _) => Verdict::Fail,
    })
}
