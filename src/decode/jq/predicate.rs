//! Evaluates the usual expressions on a record's borrowed bytes, with no allocation.
//!
//! jaq, the library that runs jq expressions, takes longer for `.value.total > 500` than kseek takes
//! for all its other work on the record. A *predicate* is an expression that has only paths,
//! literals, `header(…)`, comparisons, `IN`, `and`, `or`, `not` and `//`. It gives the answer that
//! jaq would give, or none, and jaq then decides. It gives none wherever the expression could fail.

use jaq_core::load::parse::BinaryOp;
use jaq_core::ops::Cmp;

use super::natives::AMONG;
use super::scalar::{Literal, Scalar};
use super::simplify::{Expression, scalar};
use super::syntax::{Term, text};
use super::value::Value;
use super::value_paths::{JqStep, PathValues, ValuePaths};
use crate::decode::decoder::Decoder;
use crate::decode::decoders::Decoders;
use crate::decode::field::{Side, last_header};
use crate::decode::format::Format;
use crate::decode::memory::MemoryTracker;
use crate::decode::record_json::Member;
use crate::record::RecordView;

pub(super) struct Predicate {
    root: Node,
    /// The paths into the value, if the expression has any.
    paths: Option<ValuePaths>,
    /// The decoder for keys, if the expression reads the key.
    key_decoder: Option<Decoder>,
    value_decoder: Decoder,
}

/// A part of an expression that has exactly one output.
enum Node {
    Literal(Literal),
    /// The path into the value that has this index.
    Field(usize),
    Topic,
    Partition,
    Offset,
    Timestamp,
    Key,
    Header(String),
    /// The operator `//`.
    Alternative(Box<[Node; 2]>),
    Test(Box<Test>),
}

/// A part of an expression whose output is a boolean.
enum Test {
    Compare(Cmp, [Node; 2]),
    And([Node; 2]),
    Or([Node; 2]),
    Not(Node),
    /// Whether the value is one of these sorted literals.
    Among(Node, Vec<Literal>),
}

impl Predicate {
    /// Returns `None` if the expression is not a predicate.
    pub(super) fn new(expression: &Expression<'_>, decoders: &Decoders) -> Option<Self> {
        let constants = &expression.constants;
        let mut compiler = Compiler { constants, decoders, paths: Vec::new(), reads_key: false };
        let root = compiler.node(&expression.term, &[])?;
        Some(Self {
            root,
            paths: (!compiler.paths.is_empty()).then(|| ValuePaths::new(&compiler.paths)),
            key_decoder: compiler.reads_key.then(|| decoders.side(Side::Key).clone()),
            value_decoder: decoders.side(Side::Value).clone(),
        })
    }

    /// Whether the expression is true of the record, or `None` if jaq has to decide.
    #[inline]
    pub(super) fn test(&self, record: &RecordView<'_>) -> Option<bool> {
        // A key that does not decode makes the filter unsure, even if no test comes to read it.
        if let Some(decoder) = &self.key_decoder
            && record.key().is_some_and(|key| !decoder.is_stored_text(record, key))
        {
            return None;
        }
        let answer = |values: PathValues<'_>| match self.root.evaluate(record, &values)? {
            Scalar::True => Some(true),
            Scalar::False | Scalar::Null => Some(false),
            _ => None,
        };
        match &self.paths {
            Some(paths) => {
                let decoder = &self.value_decoder;
                paths.read(decoder, record, &MemoryTracker::new(&decoder.memory), answer)
            }
            None => answer(PathValues::NONE),
        }
    }
}

impl Node {
    /// The node's output. This is inlined, so that a scalar is seldom passed through memory.
    #[inline(always)]
    fn evaluate<'a>(
        &'a self,
        record: &RecordView<'a>,
        values: &PathValues<'a>,
    ) -> Option<Scalar<'a>> {
        match self {
            Self::Literal(literal) => Some(literal.scalar()),
            Self::Field(index) => Scalar::of_json(values.json(*index)),
            Self::Topic => Some(Scalar::Text(record.topic().as_bytes())),
            Self::Partition => Some(Scalar::Integer(record.partition().into())),
            Self::Offset => Some(Scalar::Integer(record.offset())),
            Self::Timestamp => Some(record.timestamp().map_or(Scalar::Null, Scalar::Integer)),
            Self::Key => Scalar::of_text(record.key()),
            Self::Header(name) => Scalar::of_text(last_header(record, name)),
            Self::Alternative(both) => Self::first_true(both, record, values),
            Self::Test(test) => test.holds(record, values).map(Scalar::from),
        }
    }

    fn first_true<'a>(
        [first, second]: &'a [Self; 2],
        record: &RecordView<'a>,
        values: &PathValues<'a>,
    ) -> Option<Scalar<'a>> {
        match first.evaluate(record, values)? {
            first if first.is_true() => Some(first),
            _ => second.evaluate(record, values),
        }
    }
}

impl Test {
    fn holds(&self, record: &RecordView<'_>, values: &PathValues<'_>) -> Option<bool> {
        let is_true = |node: &Node| match node {
            Node::Test(test) => test.holds(record, values),
            _ => node.evaluate(record, values).map(Scalar::is_true),
        };
        match self {
            Self::Compare(operator, [left, right]) => {
                left.evaluate(record, values)?.test(*operator, right.evaluate(record, values)?)
            }
            Self::And([left, right]) => Some(is_true(left)? && is_true(right)?),
            Self::Or([left, right]) => Some(is_true(left)? || is_true(right)?),
            Self::Not(node) => Some(!is_true(node)?),
            Self::Among(node, sorted) => node.evaluate(record, values)?.is_in_sorted(sorted),
        }
    }
}

impl From<Test> for Node {
    fn from(test: Test) -> Self {
        Self::Test(Box::new(test))
    }
}

/// Turns terms (the nodes of jaq's syntax tree) into nodes. Each method takes the path from the
/// record to the term's input, and returns `None` for a term that a predicate cannot have. That
/// includes `def`, so no built-in is shadowed.
struct Compiler<'a> {
    constants: &'a [Value],
    decoders: &'a Decoders,
    paths: Vec<Vec<JqStep>>,
    reads_key: bool,
}

impl Compiler<'_> {
    fn node(&mut self, term: &Term<'_>, input: &[JqStep]) -> Option<Node> {
        if let Some(value) = scalar(term) {
            return Literal::of(&value).map(Node::Literal);
        }
        if let Some(path) = path(term, input) {
            return self.read(&path);
        }
        match term {
            Term::BinOp(first, BinaryOp::Pipe(None), rest) => match path(first, input) {
                Some(between) => {
                    // The path can fail, even if the rest does not look at its input.
                    self.read(&between)?;
                    self.node(rest, &between)
                }
                None => {
                    let first = self.node(first, input)?;
                    self.apply(rest, first)
                }
            },
            Term::BinOp(left, operator, right) => {
                let both = [self.node(left, input)?, self.node(right, input)?];
                match operator {
                    BinaryOp::Cmp(operator) => Some(Test::Compare(*operator, both).into()),
                    BinaryOp::And => Some(Test::And(both).into()),
                    BinaryOp::Or => Some(Test::Or(both).into()),
                    BinaryOp::Alt => Some(Node::Alternative(both.into())),
                    _ => None,
                }
            }
            Term::TryCatch(inner, None) => self.node(inner, input),
            Term::Call("header", arguments) if let [name] = &arguments[..] => {
                let name = text(name)?;
                let is_text = self.decoders.header_format(name.as_bytes()) == Format::String;
                is_text.then(|| Node::Header(name.into()))
            }
            // This is what `IN(item; choices)` has become.
            Term::Call("any", arguments)
                if let [item, test @ Term::Call(AMONG, _)] = &arguments[..] =>
            {
                let item = self.node(item, input)?;
                self.apply(test, item)
            }
            _ => {
                let input = self.read(input)?;
                self.apply(term, input)
            }
        }
    }

    /// The node for `input | term`.
    fn apply(&mut self, term: &Term<'_>, input: Node) -> Option<Node> {
        match term {
            Term::Call("not", none) if none.is_empty() => Some(Test::Not(input).into()),
            Term::Call(AMONG, arguments) if let [Term::Num(number)] = arguments[..] => {
                let sorted =
                    self.constants.get(number.parse::<usize>().ok()?)?.try_elements().ok()?;
                let literals = sorted.iter().map(Literal::of).collect::<Option<_>>()?;
                Some(Test::Among(input, literals).into())
            }
            Term::BinOp(first, BinaryOp::Pipe(None), rest) => {
                let between = self.apply(first, input)?;
                self.apply(rest, between)
            }
            _ => None,
        }
    }

    /// The node for a path from the record.
    fn read(&mut self, path: &[JqStep]) -> Option<Node> {
        let (first, rest) = path.split_first()?;
        Some(match (Member::from_name(&first.step.name)?, rest) {
            (Member::Value, _) => {
                self.paths.push(rest.to_vec());
                Node::Field(self.paths.len() - 1)
            }
            (Member::Key, []) => {
                self.reads_key = true;
                Node::Key
            }
            (Member::Topic, []) => Node::Topic,
            (Member::Partition, []) => Node::Partition,
            (Member::Offset, []) => Node::Offset,
            (Member::Timestamp, []) => Node::Timestamp,
            _ => return None,
        })
    }
}

/// The path from the record to the term's output, if the term has only literal steps.
fn path(term: &Term<'_>, input: &[JqStep]) -> Option<Vec<JqStep>> {
    match term {
        Term::Id => Some(input.to_vec()),
        Term::Path(start, steps) => {
            let start = path(start, input)?.into_iter().map(Some);
            start.chain(steps.0.iter().map(JqStep::of)).collect()
        }
        Term::BinOp(first, BinaryOp::Pipe(None), rest) => path(rest, &path(first, input)?),
        _ => None,
    }
}
