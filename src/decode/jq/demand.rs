//! Which parts of its input an expression can look at.
//!
//! It errs only towards more: what it does not know may look at everything.

use std::collections::BTreeMap;

use jaq_core::load::lex::StrPart;
use jaq_core::load::parse::{BinaryOp, Term};
use jaq_core::path::Part;

use super::natives::CONSTANT;
use super::syntax::text;
use crate::decode::pointer::Pointer;

/// What is needed of a value.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Need {
    All,
    /// Of an object, only these. Of anything else, all.
    Members(BTreeMap<String, Need>),
}

pub(super) struct Demand {
    pub(super) input: Need,
    /// What `header` is asked for.
    pub(super) headers: Need,
}

impl Demand {
    fn everything() -> Self {
        Self { input: Need::All, headers: Need::All }
    }

    pub(super) fn of(term: &Term<&str>) -> Self {
        let mut walk = Walk { headers: Need::nothing(), is_lost: false };
        let input = walk.need(term, Need::All);
        if walk.is_lost { Self::everything() } else { Self { input, headers: walk.headers } }
    }
}

impl Need {
    pub(super) fn nothing() -> Self {
        Self::Members(BTreeMap::new())
    }

    pub(super) fn member(&self, name: &str) -> Option<&Self> {
        match self {
            Self::All => Some(self),
            Self::Members(members) => members.get(name),
        }
    }

    /// Whether it is some members by name, and not the whole.
    pub(super) fn names_fields(&self) -> bool {
        matches!(self, Self::Members(members) if !members.is_empty())
    }

    /// The fields that are needed whole.
    pub(super) fn fields(&self) -> Vec<Pointer> {
        let mut fields = Vec::new();
        let mut unvisited = vec![(Vec::new(), self)];
        while let Some((steps, need)) = unvisited.pop() {
            let Self::Members(members) = need else {
                fields.push(Pointer::from_steps(&steps));
                continue;
            };
            for (name, need) in members {
                unvisited.push(([&steps[..], &[name.as_str()]].concat(), need));
            }
        }
        fields
    }

    fn within(self, name: &str) -> Self {
        Self::Members([(name.into(), self)].into())
    }

    fn add(&mut self, other: Self) {
        match (self, other) {
            (Self::Members(own), Self::Members(others)) => {
                for (name, need) in others {
                    own.entry(name).or_insert_with(Self::nothing).add(need);
                }
            }
            (need, _) => *need = Self::All,
        }
    }
}

struct Walk {
    headers: Need,
    /// Whether it has met something whose insides it does not follow.
    is_lost: bool,
}

impl Walk {
    /// What a term needs of its input, if `wanted` is needed of its outputs.
    fn need(&mut self, term: &Term<&str>, wanted: Need) -> Need {
        match term {
            Term::Id => wanted,
            Term::Num(_) | Term::Var(_) | Term::Arr(None) | Term::Call(CONSTANT, _) => {
                Need::nothing()
            }
            Term::Neg(inner) | Term::Arr(Some(inner)) => self.all_of([&**inner]),
            Term::Str(_, parts) => self.all_of(parts.iter().filter_map(|part| match part {
                StrPart::Term(term) => Some(term),
                _ => None,
            })),
            Term::BinOp(left, BinaryOp::Pipe(None), right) => {
                let between = self.need(right, wanted);
                self.need(left, between)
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
            Term::TryCatch(inner, None) => self.need(inner, wanted),
            Term::Path(start, path) => {
                let mut indexes = Need::nothing();
                let of_start = path.0.iter().rfold(wanted, |wanted, (part, _)| {
                    let terms = match part {
                        Part::Index(index) if let Some(name) = text(index) => {
                            return wanted.within(name);
                        }
                        Part::Index(index) => [Some(index), None],
                        Part::Range(from, to) => [from.as_ref(), to.as_ref()],
                    };
                    indexes.add(self.all_of(terms.into_iter().flatten()));
                    Need::All
                });
                indexes.add(self.need(start, of_start));
                indexes
            }
            Term::Call("header", arguments) => {
                let name = arguments.first().and_then(text);
                self.headers.add(name.map_or(Need::All, |name| Need::All.within(name)));
                self.all_of(arguments)
            }
            Term::Call("select", test) => {
                let mut need = self.all_of(test);
                need.add(wanted);
                need
            }
            Term::Call("true" | "false" | "null" | "now" | "empty", none) if none.is_empty() => {
                Need::nothing()
            }
            Term::Call(_, arguments) => {
                // They may ask for headers.
                self.all_of(arguments);
                Need::All
            }
            _ => {
                self.is_lost = true;
                Need::All
            }
        }
    }

    fn all_of<'t, 's: 't>(&mut self, terms: impl IntoIterator<Item = &'t Term<&'s str>>) -> Need {
        let mut need = Need::nothing();
        terms.into_iter().for_each(|term| need.add(self.need(term, Need::All)));
        need
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paths(need: &Need, path: &str) -> Vec<String> {
        let Need::Members(members) = need else { return vec![format!("{path}.")] };
        members.iter().flat_map(|(name, it)| paths(it, &format!("{path}.{name}"))).collect()
    }

    #[test]
    fn only_what_is_named_is_needed() {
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
            let demand = Demand::of(&jaq_core::load::parse(expression, |it| it.term()).unwrap());
            let found = [demand.input, demand.headers].map(|need| paths(&need, "").join(" "));
            assert_eq!(found, [input, headers], "{expression}");
        }
    }
}
