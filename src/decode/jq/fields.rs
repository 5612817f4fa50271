//! Lists the fields of keys and values that a jq expression names directly, so that a program can
//! check them for misspellings.

use jaq_core::load::lex::StrPart;
use jaq_core::load::parse::{BinaryOp, Term};
use jaq_core::path::Part;

use super::syntax::text;
use crate::decode::field::{Field, Side};
use crate::decode::number::Number;
use crate::decode::pointer::Pointer;

/// The names and indexes that lead from the record to a value.
type Steps<'s> = Vec<&'s str>;

/// The fields that a term (a node of the syntax tree) names, each once, in the order in which they
/// first appear. A field that is a prefix of another is left out.
pub(super) fn named(term: &Term<&str>) -> Vec<Field> {
    let mut paths = Vec::new();
    visit(term, &[], &mut paths);
    // Every proper prefix of a path is marked as seen in advance, which leaves it out below.
    let mut seen = foldhash::HashSet::default();
    for path in &paths {
        seen.extend((1..path.len()).map(|length| &path[..length]));
    }
    let mut fields = Vec::new();
    for path in &paths {
        let (side, steps) = match &path[..] {
            ["key", steps @ ..] => (Side::Key, steps),
            ["value", steps @ ..] => (Side::Value, steps),
            _ => continue,
        };
        if !steps.is_empty() && seen.insert(path) {
            fields.push(Field::Within(side, Pointer::from_steps(steps)));
        }
    }
    fields
}

/// The name in a path such as `.headers.name`, if the term has one. Such a path fails on every
/// record, since `headers` is an array.
pub(super) fn header_taken_for_member<'s>(term: &Term<&'s str>) -> Option<&'s str> {
    let mut paths = Vec::new();
    visit(term, &[], &mut paths);
    paths.into_iter().find_map(|path| match path[..] {
        ["headers", name, ..] if Number::parse(name).is_none() => Some(name),
        _ => None,
    })
}

/// Adds the paths that a term reads to `paths`. `input` is the path from the record to the term's
/// input. Returns the path to the term's output, if that is known.
fn visit<'s>(
    term: &Term<&'s str>,
    input: &[&'s str],
    paths: &mut Vec<Steps<'s>>,
) -> Option<Steps<'s>> {
    let mut operands = Vec::new();
    match term {
        Term::Id => return Some(input.to_vec()),
        Term::Path(start, path) => {
            let mut steps = visit(start, input, paths)?;
            let length = steps.len() + path.0.len();
            steps.extend(path.0.iter().map_while(|(part, _)| match part {
                Part::Index(Term::Num(index)) => Some(*index),
                Part::Index(name) => text(name),
                Part::Range(..) => None,
            }));
            paths.push(steps.clone());
            // The output's path is known only if every step was a literal name or index.
            return (steps.len() == length).then_some(steps);
        }
        Term::BinOp(left, BinaryOp::Pipe(None), right) => {
            let between = visit(left, input, paths)?;
            return visit(right, &between, paths);
        }
        Term::TryCatch(inner, None) => return visit(inner, input, paths),
        Term::Call("select", arguments) if let [test] = &arguments[..] => {
            visit(test, input, paths);
            return Some(input.to_vec());
        }
        // These run their first argument on their own input.
        Term::Call("IN" | "any" | "all", arguments) if let [source, _] = &arguments[..] => {
            operands.push(source);
        }
        Term::BinOp(
            left,
            BinaryOp::Pipe(Some(_))
            | BinaryOp::Comma
            | BinaryOp::Alt
            | BinaryOp::Or
            | BinaryOp::And
            | BinaryOp::Math(_)
            | BinaryOp::Cmp(_),
            right,
        ) => operands.extend([&**left, right]),
        Term::Neg(inner) | Term::Arr(Some(inner)) | Term::TryCatch(inner, Some(_)) => {
            operands.push(inner);
        }
        Term::IfThenElse(branches, otherwise) => {
            operands.extend(branches.iter().flat_map(|(test, then)| [test, then]));
            operands.extend(otherwise.as_deref());
        }
        Term::Str(_, parts) => {
            for part in parts {
                if let StrPart::Term(inner) = part {
                    operands.push(inner);
                }
            }
        }
        _ => {}
    }
    for operand in operands {
        visit(operand, input, paths);
    }
    None
}

#[cfg(test)]
mod tests {
    use crate::decode::Decoders;

    #[test]
    fn fields_are_listed_where_the_input_is_known() {
        for (expression, expected) in [
            (r#".value.a > 5 and .key.b.c != .value.a"#, "/a key:/b/c"),
            (r#".value | .items[0]."a/b" == 1 or (.tags[] | .name == "x")"#, "/items/0/a~1b /tags"),
            (r#"select(.value.a? > 1) | .value.b | .c | IN(1, 2)"#, "/a /b/c"),
            (r#".value.a as $a | any(.value.b[]; .c == $a)"#, "/a /b"),
            (r#".value | fromjson | .a"#, ""),
            (r#".value == "x" and .headers[0].key == "y""#, ""),
            (r#".value.a >"#, ""),
        ] {
            let fields = Decoders::jq_fields(expression);
            let shown = Vec::from_iter(fields.iter().map(ToString::to_string));
            assert_eq!(shown.join(" "), expected, "{expression}");
        }
    }
}
