//! The jq built-ins that are written in Rust, which jaq, the library that runs expressions, calls
//! natives.
//!
//! A native gets a `Cv`, a pair of context and value: `cv.0` has the arguments, which are popped
//! last first, and `cv.1` is the input. jaq's `bome` turns one result into a stream of outputs.

use std::iter::successors;
use std::ops::Add;

use base64::Engine;
use base64::engine::DecodePaddingMode;
use base64::engine::general_purpose::{GeneralPurpose, GeneralPurposeConfig};
use jaq_core::box_iter::{box_once, then};
use jaq_core::native::{Filter, Fun, bome, run, v as values};
use jaq_core::ops::Cmp;
use jaq_core::{Bind, Cv, RunPtr, ValT, ValXs};

use super::context::JaqTypes;
use super::regex;
use super::value::{self, JqError, JqResult, Number, Value};
use crate::decode::json;
use crate::decode::memory::MemoryTracker;

/// `!constant(n)` outputs the expression's constant number `n`. Only rewritten terms call the
/// natives whose names begin with `!`, since no user can write such a name.
pub(super) const CONSTANT: &str = "!constant";
/// `!among(n)` tests whether its input is in the sorted array that is constant number `n`.
pub(super) const AMONG: &str = "!among";
/// Fails if the expression has recursed too deeply.
pub(super) const CHECK_STACK: &str = "!check_stack";

/// jaq's natives that `builtins.jq` wraps, and the names that it calls them by.
const WRAPPED: [(&str, &str); 6] = [
    ("ltrimstr", "_ltrimstr"),
    ("rtrimstr", "_rtrimstr"),
    ("gmtime", "_gmtime"),
    ("localtime", "_localtime"),
    ("strftime", "_strftime"),
    ("strflocaltime", "_strflocaltime"),
];

/// jq takes base64 with or without its padding.
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_padding_mode(DecodePaddingMode::Indifferent)
        .with_decode_allow_trailing_bits(true),
);

type Outputs<'a> = ValXs<'a, Value>;

/// The name of the native that evaluates an ordering operator. `==` and `!=` have none, since jaq's
/// own are used.
pub(super) fn for_operator(operator: Cmp) -> Option<&'static str> {
    (!matches!(operator, Cmp::Eq | Cmp::Ne)).then(|| operator.as_str())
}

/// jaq's own natives, with those in [`WRAPPED`] renamed.
pub(super) fn of_jaq() -> impl Iterator<Item = Fun<JaqTypes>> {
    jaq_core::funs().chain(jaq_std::funs()).map(|(name, arguments, native)| {
        let wrapped = WRAPPED.iter().find(|(known, _)| *known == name);
        (wrapped.map_or(name, |(_, inner)| inner), arguments, native)
    })
}

/// kseek's natives, which replace any built-in of jaq that has the same name and arity.
pub(super) fn own() -> Vec<Fun<JaqTypes>> {
    // `values(n)` declares `n` arguments that are passed as values. `filters(n)` declares arguments
    // that are passed unevaluated, for the native to run.
    let filters = |count| vec![Bind::Fun(()); count].into();
    let all: Vec<Filter<RunPtr<JaqTypes>>> = vec![
        (CONSTANT, values(1), |mut cv| box_once(Ok(constant(&mut cv).clone()))),
        (AMONG, values(1), |mut cv| {
            bome(constant(&mut cv).try_elements().map(|sorted| cv.1.is_in_sorted(sorted).into()))
        }),
        (CHECK_STACK, values(0), check_stack),
        // The same native, under a name that `builtins.jq` can write.
        ("_check_stack", values(0), check_stack),
        ("<", values(2), |cv| order(cv, Cmp::Lt)),
        ("<=", values(2), |cv| order(cv, Cmp::Le)),
        (">", values(2), |cv| order(cv, Cmp::Gt)),
        (">=", values(2), |cv| order(cv, Cmp::Ge)),
        ("_headers", values(0), |cv| one_output(cv.0.data().headers.clone())),
        ("null", values(0), |_| one_output(Value::Null)),
        ("true", values(0), |_| one_output(true)),
        ("false", values(0), |_| one_output(false)),
        ("nan", values(0), |_| one_output(f64::NAN)),
        ("infinite", values(0), |_| one_output(f64::INFINITY)),
        ("not", values(0), |cv| one_output(!cv.1.is_true())),
        ("type", values(0), |cv| one_output(cv.1.type_name())),
        ("isboolean", values(0), |cv| one_output(matches!(cv.1, Value::Boolean(_)))),
        ("isnumber", values(0), |cv| one_output(matches!(cv.1, Value::Number(_)))),
        ("isstring", values(0), |cv| one_output(cv.1.as_str().is_some())),
        ("isarray", values(0), |cv| one_output(matches!(cv.1, Value::Array(_)))),
        ("isobject", values(0), |cv| one_output(matches!(cv.1, Value::Object(_)))),
        ("isnan", values(0), |cv| one_output(matches!(cv.1, Value::Number(it) if it.is_nan()))),
        ("length", values(0), |cv| bome(length(&cv.1))),
        ("reverse", values(0), |cv| bome(reverse(&cv.1))),
        ("tonumber", values(0), |cv| bome(to_number(&cv.1))),
        ("toboolean", values(0), |cv| bome(to_boolean(&cv.1))),
        ("tojson", values(0), |cv| one_output(cv.1.to_string())),
        ("@json", values(0), |cv| one_output(cv.1.to_string())),
        ("fromjson", values(0), |cv| bome(from_json(&cv.1, cv.0.data().tracker))),
        ("_decode_base64", values(0), |cv| bome(decode_base64(&cv.1))),
        ("has", values(1), |cv| with_argument(cv, has)),
        ("in", values(1), |cv| with_argument(cv, |key, whole| has(whole, key))),
        ("contains", values(1), |cv| with_argument(cv, contains)),
        ("inside", values(1), |cv| with_argument(cv, |part, whole| contains(whole, part))),
        ("indices", values(1), |cv| with_argument(cv, indices)),
        ("bsearch", values(1), |cv| with_argument(cv, binary_search)),
        ("join", values(1), |cv| with_argument(cv, join)),
        ("_flatten", values(1), |cv| with_argument(cv, flatten)),
        ("delpaths", values(1), |cv| with_argument(cv, delete_paths)),
        ("range", values(3), range),
        ("any", filters(2), |cv| any_is(true, cv)),
        ("all", filters(2), |cv| any_is(false, cv)),
        ("_test", values(2), |cv| with_pattern(cv, regex::test)),
        ("_matches", values(2), |cv| with_pattern(cv, regex::matches)),
        ("_split", values(2), |cv| with_pattern(cv, regex::split)),
        ("_substitute", [Bind::Var(()), Bind::Var(()), Bind::Fun(())].into(), substitute),
    ];
    all.into_iter().map(run::<JaqTypes>).collect()
}

fn one_output<'a>(value: impl Into<Value>) -> Outputs<'a> {
    box_once(Ok(value.into()))
}

/// Outputs `apply(input, argument)`.
fn with_argument(mut cv: Cv<'_, JaqTypes>, apply: fn(&Value, &Value) -> JqResult) -> Outputs<'_> {
    bome(apply(&cv.1, &cv.0.pop_var()))
}

/// Outputs `apply(input, pattern, flags)`.
fn with_pattern(
    mut cv: Cv<'_, JaqTypes>,
    apply: fn(&Value, &Value, &Value) -> JqResult,
) -> Outputs<'_> {
    let flags = cv.0.pop_var();
    bome(apply(&cv.1, &cv.0.pop_var(), &flags))
}

/// Pops the argument, and returns the constant that has that number.
fn constant<'a>(cv: &mut Cv<'a, JaqTypes>) -> &'a Value {
    let Value::Number(Number::Integer(number)) = cv.0.pop_var() else {
        unreachable!("only a rewritten term asks for a constant");
    };
    &cv.0.data().constants[number as usize]
}

fn check_stack(cv: Cv<'_, JaqTypes>) -> Outputs<'_> {
    bome(cv.0.data().stack.check().map(|()| Value::Null).map_err(JqError::from))
}

fn order(mut cv: Cv<'_, JaqTypes>, operator: Cmp) -> Outputs<'_> {
    let right = cv.0.pop_var();
    bome(cv.0.pop_var().test(operator, &right).map(Value::from))
}

/// `range(start; end; step)`. jaq's version accepts any values, and never ends if its bound is a
/// string.
fn range(mut cv: Cv<'_, JaqTypes>) -> Outputs<'_> {
    let step = cv.0.pop_var();
    let end = cv.0.pop_var();
    let start = cv.0.pop_var();
    if let Some(other) = [&start, &end, &step].iter().find(|it| !matches!(it, Value::Number(_))) {
        return bome(Err(JqError::typ((*other).clone(), "number")));
    }
    // Go on while `end` is still ahead, in the direction of the step. A step of zero gives nothing.
    let direction = step.cmp(&Value::from(0_i64));
    let numbers = successors(Some(start), move |last| last.clone().add(step.clone()).ok());
    Box::new(numbers.take_while(move |it| direction.is_ne() && end.cmp(it) == direction).map(Ok))
}

/// `any(items; test)` if `sought` is true, and `all(items; test)` if it is false.
fn any_is(sought: bool, mut cv: Cv<'_, JaqTypes>) -> Outputs<'_> {
    let (test, test_context) = cv.0.pop_fun();
    let (items, items_context) = cv.0.pop_fun();
    for item in items.run((items_context, cv.1)) {
        let item = match item {
            Ok(item) => item,
            failure => return box_once(failure),
        };
        for output in test.run((test_context.clone(), item)) {
            match output {
                Ok(output) if output.is_true() == sought => return one_output(sought),
                Ok(_) => {}
                failure => return box_once(failure),
            }
        }
    }
    one_output(!sought)
}

fn substitute(mut cv: Cv<'_, JaqTypes>) -> Outputs<'_> {
    let (replacement, context) = cv.0.pop_fun();
    let flags = cv.0.pop_var();
    let pattern = cv.0.pop_var();
    let replace = |groups| replacement.run((context.clone(), groups)).collect();
    let results = regex::substitute(&cv.1, &pattern, &flags, replace);
    then(results, |results| Box::new(results.into_iter().map(Ok)))
}

fn length(value: &Value) -> JqResult {
    Ok(match value {
        Value::Null => 0_usize.into(),
        // In jq, a number's length is its absolute value.
        Value::Number(number) if number.as_float() < 0.0 => Value::Number(number.negated()),
        Value::Number(_) => value.clone(),
        Value::Array(array) => array.items.len().into(),
        Value::Object(object) => object.items.len().into(),
        Value::Boolean(_) => return Err(JqError::str(format_args!("{value} has no length"))),
        Value::String(_) | Value::Time(_) => value.try_str()?.chars().count().into(),
    })
}

fn reverse(value: &Value) -> JqResult {
    match value {
        Value::Null => Ok(Value::array(Vec::new())),
        _ if let Some(text) = value.as_str() => Ok(String::from_iter(text.chars().rev()).into()),
        _ => Ok(value.try_elements()?.iter().rev().cloned().collect()),
    }
}

fn to_number(value: &Value) -> JqResult {
    let number = value.as_number().or_else(|| match value.as_str()?.trim_ascii() {
        word @ ("NaN" | "Infinity" | "-Infinity") => Some(Number::from_json(word)),
        text => Number::parse(text),
    });
    number.map(Value::Number).ok_or_else(|| JqError::typ(value.clone(), "number"))
}

fn to_boolean(value: &Value) -> JqResult {
    match value {
        Value::Boolean(_) => Ok(value.clone()),
        _ if let Some(Ok(boolean)) = value.as_str().map(str::parse) => Ok(Value::Boolean(boolean)),
        _ => Err(JqError::typ(value.clone(), "boolean")),
    }
}

fn from_json(value: &Value, tracker: &MemoryTracker<'_>) -> JqResult {
    let text = value.try_str()?.trim_start_matches('\u{feff}').as_bytes();
    json::check(text).map_err(JqError::str)?;
    value::parse(text, tracker).map_err(JqError::str)
}

fn decode_base64(value: &Value) -> JqResult {
    let bytes =
        BASE64.decode(value.try_str()?).map_err(|_| JqError::typ(value.clone(), "base64"))?;
    Ok(String::from_utf8_lossy(&bytes).into_owned().into())
}

fn delete_paths(value: &Value, paths: &Value) -> JqResult {
    let paths =
        paths.try_elements()?.iter().map(Value::try_elements).collect::<JqResult<Vec<_>>>()?;
    value.clone().without(&paths)
}

fn has(whole: &Value, key: &Value) -> JqResult {
    Ok(Value::Boolean(match (whole, key) {
        (Value::Null, _) => false,
        (Value::Object(object), _) => object.items.contains_key(key.try_str()?),
        (Value::Array(array), Value::Number(index)) => {
            (0.0..array.items.len() as f64).contains(&index.as_float())
        }
        _ => return Err(JqError::index(whole.clone(), key.clone())),
    }))
}

fn contains(whole: &Value, part: &Value) -> JqResult {
    if whole.type_name() != part.type_name() {
        return Err(JqError::typ(whole.clone(), part.type_name()));
    }
    Ok(contains_recursively(whole, part).into())
}

fn contains_recursively(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (Value::Array(whole), Value::Array(part)) => part
            .items
            .iter()
            .all(|part| whole.items.iter().any(|whole| contains_recursively(whole, part))),
        (Value::Object(whole), Value::Object(part)) => part.items.iter().all(|(name, part)| {
            whole.items.get(name).is_some_and(|whole| contains_recursively(whole, part))
        }),
        _ => match whole.as_str().zip(part.as_str()) {
            Some((whole, part)) => whole.contains(part),
            None => whole == part,
        },
    }
}

fn indices(whole: &Value, part: &Value) -> JqResult {
    match (whole, whole.as_str().zip(part.as_str())) {
        (_, Some((_, ""))) => Ok(Value::array(Vec::new())),
        (_, Some((text, part))) => {
            let starts = text.char_indices().enumerate();
            let found = starts.filter(|(_, (byte, _))| text[*byte..].starts_with(part));
            Ok(found.map(|(at, _)| at.into()).collect())
        }
        (Value::Array(array), _) if !matches!(part, Value::Array(_)) => {
            let found = array.items.iter().enumerate().filter(|(_, element)| *element == part);
            Ok(found.map(|(at, _)| at.into()).collect())
        }
        _ => whole.clone().index(part),
    }
}

fn binary_search(sorted: &Value, sought: &Value) -> JqResult {
    Ok(match sorted.try_elements()?.binary_search(sought) {
        Ok(at) => at.into(),
        // As in jq, a value that is missing gives -1 minus the index at which it would be inserted.
        Err(at) => (-1 - at as i64).into(),
    })
}

fn join(items: &Value, separator: &Value) -> JqResult {
    let mut joined = Value::from("");
    for (index, item) in items.clone().values().enumerate() {
        if index > 0 {
            joined = joined.add(separator.clone())?;
        }
        joined = joined.add(match item? {
            item @ (Value::Boolean(_) | Value::Number(_)) => item.into_string(),
            item => item,
        })?;
    }
    Ok(joined)
}

fn flatten(items: &Value, depth: &Value) -> JqResult {
    fn append(item: &Value, depth: f64, flat: &mut Vec<Value>) {
        match item {
            Value::Array(array) if depth != 0.0 => {
                for element in &array.items {
                    append(element, depth - 1.0, flat);
                }
            }
            _ => flat.push(item.clone()),
        }
    }
    let depth = depth.as_number().ok_or_else(|| JqError::typ(depth.clone(), "number"))?;
    let mut flat = Vec::new();
    for item in items.clone().values() {
        append(&item?, depth.as_float(), &mut flat);
    }
    Ok(Value::array(flat))
}
