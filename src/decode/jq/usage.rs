//! Works out which parts of its input a jq expression can read, so that only those are built.
//!
//! For `.value.a > 5 and .key == "k"`, the result is the member `a` of `value`, and all of `key`.
//! The analysis is conservative: a term (a node of the syntax tree) that it does not understand is
//! taken to read everything.

use std::collections::BTreeMap;

use jaq_core::load::lex::StrPart;
use jaq_core::load::parse::{BinaryOp, Term};
use jaq_core::path::Part;

use super::natives::{AMONG, CONSTANT};
use super::syntax::text;
use crate::decode::pointer::Pointer;

/// The parts of a JSON value that an expression reads.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Projection {
    /// The whole value.
    All,
    /// Of an object, only the named members, each reduced to its own projection. A value that is
    /// not an object is read whole.
    Members(BTreeMap<String, Projection>),
}

/// The parts of a record that an expression reads.
pub(super) struct InputUsage {
    /// What is read of the record's JSON object.
    pub(super) input: Projection,
    /// The headers that the built-in `header(name)` is asked for, as if they were an object's
    /// members. This is `All` if a name is computed.
    pub(super) headers: Projection,
}

impl InputUsage {
    fn everything() -> Self {
        Self { input: Projection::All, headers: Projection::All }
    }

    pub(super) fn of(term: &Term<&str>) -> Self {
        let mut analysis = Analysis { headers: Projection::nothing(), has_unknown_term: false };
        let input = analysis.input_projection(term, Projection::All);
        if analysis.has_unknown_term {
            Self::everything()
        } else {
            Self { input, headers: analysis.headers }
        }
    }
}

impl Projection {
    pub(super) fn nothing() -> Self {
        Self::Members(BTreeMap::new())
    }

    /// What is read of an object's member, or `None` if the member is not read.
    pub(super) fn member(&self, name: &str) -> Option<&Self> {
        match self {
            Self::All => Some(self),
            Self::Members(members) => members.get(name),
        }
    }

    /// Whether this selects some members by name, and not the whole value or nothing.
    pub(super) fn names_fields(&self) -> bool {
        matches!(self, Self::Members(members) if !members.is_empty())
    }

    /// Pointers to the fields that are read whole.
    pub(super) fn fields(&self) -> Vec<Pointer> {
        let mut fields = Vec::new();
        let mut unvisited = vec![(Vec::new(), self)];
        while let Some((steps, projection)) = unvisited.pop() {
            let Self::Members(members) = projection else {
                fields.push(Pointer::from_steps(&steps));
                continue;
            };
            for (name, projection) in members {
                unvisited.push(([&steps[..], &[name.as_str()]].concat(), projection));
            }
        }
        fields
    }

    /// Nests this projection one level down, so that `.b` inside the member `a` becomes `.a.b`.
    fn inside_member(self, name: &str) -> Self {
        Self::Members([(name.into(), self)].into())
    }

    /// Widens this projection to its union with `other`.
    fn add(&mut self, other: Self) {
        match (self, other) {
            (Self::Members(own), Self::Members(others)) => {
                for (name, projection) in others {
                    own.entry(name).or_insert_with(Self::nothing).add(projection);
                }
            }
            (projection, _) => *projection = Self::All,
        }
    }
}

/// The state of the analysis of one expression.
struct Analysis {
    headers: Projection,
    /// Whether the expression has a term, such as a definition, that the analysis does not look
    /// into.
    has_unknown_term: bool,
}

impl Analysis {
    /// What a term reads of its input, if `wanted` is what is read of its outputs.
    fn input_projection(&mut self, term: &Term<&str>, wanted: Projection) -> Projection {
        match term {
            Term::Id => wanted,
            Term::Num(_) | Term::Var(_) | Term::Arr(None) | Term::Call(CONSTANT, _) => {
                Projection::nothing()
            }
            Term::Neg(inner) | Term::Arr(Some(inner)) => self.all_of([&**inner]),
            Term::Str(_, parts) => self.all_of(parts.iter().filter_map(|part| match part {
                StrPart::Term(term) => Some(term),
                _ => None,
            })),
            Term::BinOp(left, BinaryOp::Pipe(None), right) => {
                let between = self.input_projection(right, wanted);
                self.input_projection(left, between)
            }
            Term::BinOp(
                left,
                BinaryOp::Comma
                | BinaryOp::Alt
                | BinaryOp::Or
                | BinaryOp::And
                | BinaryOp::Math(_)
                | BinaryOp::Cmp(_),
                right,
            ) => self.all_of([&**left, right]),
            Term::IfThenElse(branches, Some(otherwise)) => {
                let branches = branches.iter().flat_map(|(test, then)| [test, then]);
                self.all_of(branches.chain([&**otherwise]))
            }
            Term::TryCatch(inner, None) => self.input_projection(inner, wanted),
            Term::Path(start, path) => {
                // Work back from the end of the path. A literal name narrows what is read. Any
                // other step reads its whole input, and `indexes` collects what the step's own
                // expressions read.
                let mut indexes = Projection::nothing();
                let of_start = path.0.iter().rfold(wanted, |wanted, (part, _)| {
                    let terms = match part {
                        Part::Index(index) if let Some(name) = text(index) => {
                            return wanted.inside_member(name);
                        }
                        Part::Index(index) => [Some(index), None],
                        Part::Range(from, to) => [from.as_ref(), to.as_ref()],
                    };
                    indexes.add(self.all_of(terms.into_iter().flatten()));
                    Projection::All
                });
                indexes.add(self.input_projection(start, of_start));
                indexes
            }
            Term::Call("header", arguments) => {
                let name = arguments.first().and_then(text);
                self.headers
                    .add(name.map_or(Projection::All, |name| Projection::All.inside_member(name)));
                self.all_of(arguments)
            }
            // This is what `IN(items; choices)` has become, if the choices are literals.
            Term::Call("any", arguments) if let [items, Term::Call(AMONG, _)] = &arguments[..] => {
                self.all_of([items])
            }
            Term::Call("select", test) => {
                let mut projection = self.all_of(test);
                projection.add(wanted);
                projection
            }
            Term::Call("true" | "false" | "null" | "now" | "empty", none) if none.is_empty() => {
                Projection::nothing()
            }
            Term::Call(_, arguments) => {
                // Any other function may read all its input. The arguments are analysed only to
                // record their calls of `header`, and any unknown terms.
                self.all_of(arguments);
                Projection::All
            }
            _ => {
                self.has_unknown_term = true;
                Projection::All
            }
        }
    }

    /// What the terms together read of their input, if their outputs are read whole.
    fn all_of<'t, 's: 't>(
        &mut self,
        terms: impl IntoIterator<Item = &'t Term<&'s str>>,
    ) -> Projection {
        let mut projection = Projection::nothing();
        for term in terms {
            projection.add(self.input_projection(term, Projection::All));
        }
        projection
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paths(projection: &Projection, path: &str) -> Vec<String> {
        let Projection::Members(members) = projection else { return vec![format!("{path}.")] };
        members.iter().flat_map(|(name, it)| paths(it, &format!("{path}.{name}"))).collect()
    }

    #[test]
    fn only_named_members_are_selected() {
        for (expression, input, headers) in [
            (r#".value.a > 5 and .value.b.c != "x""#, ".value.a. .value.b.c.", ""),
            (r#".value | .a == null or header("h") == "1""#, ".value.a.", ".h."),
            (r#".value.items[0].sku == .key"#, ".key. .value.items.", ""),
            (r#".value.tags | any(. == header("t"))"#, ".value.tags.", ".t."),
            (r#".value[.key] == header(.topic)"#, ".key. .topic. .value.", "."),
            (r#"select(.value.a > 1) | .key == "x""#, ".key. .value.a.", ""),
            (r#"has("value_error")"#, ".", ""),
            (r#"def null: .; null.offset == 1"#, ".", "."),
        ] {
            let usage = InputUsage::of(&jaq_core::load::parse(expression, |it| it.term()).unwrap());
            let found =
                [usage.input, usage.headers].map(|projection| paths(&projection, "").join(" "));
            assert_eq!(found, [input, headers], "{expression}");
        }
    }
}
