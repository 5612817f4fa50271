//! Parses a jq expression into jaq's syntax tree, whose nodes are called terms.
//!
//! jaq's lexer, parser and compiler are recursive, so the size and the nesting of an expression are
//! checked first, to keep it from overflowing the stack.

use jaq_core::load::lex::{StrPart, Tok, Token};
use jaq_core::load::parse::{BinaryOp, Pattern};
use jaq_core::load::{self, Lexer, Parser};
use jaq_core::path::Part;

use crate::decode::error::{Error, ErrorKind, Result};
use crate::limits::MIB;

pub(super) type Term<'s> = load::parse::Term<&'s str>;

const MAX_BYTES: usize = 4 * MIB;

/// The deepest nesting of brackets, and of terms after the `simplify` module has balanced lists.
pub(super) const MAX_DEPTH: usize = 128;

/// The most tokens, such as `|` and `if`, that may make the parser recurse on the way to one term.
const MAX_NESTED_TOKENS: usize = 1000;

/// A marker for `%`. In jq, `%` has the same precedence as `*` and `/`, but jaq gives it a higher
/// one. To get jq's, the tokens `a % b` are replaced by `a * REMAINDER * b` before parsing, and the
/// `simplify` module turns the result back into a remainder.
pub(super) const REMAINDER: &str = "!remainder";

/// Runs `work` on a thread whose stack is large enough for any syntax tree that `text` can give.
///
/// Until it is balanced, a list such as `1, 2, 3` is a tree as deep as it is long, and dropping a
/// tree is recursive.
pub(super) fn with_stack_for<T: Send>(
    text: &str,
    work: impl FnOnce() -> Result<T> + Send,
) -> Result<T> {
    const BASE_STACK_BYTES: usize = 32 * MIB;
    const STACK_BYTES_PER_BYTE: usize = 128;
    if text.len() > MAX_BYTES {
        let why = format!("the expression is longer than {} MiB", MAX_BYTES / MIB);
        return Err(Error::new(ErrorKind::Syntax, why).at(0));
    }
    std::thread::scope(|scope| {
        let stack_bytes = BASE_STACK_BYTES + STACK_BYTES_PER_BYTE * text.len();
        let builder = std::thread::Builder::new().name("kseek-jq".into()).stack_size(stack_bytes);
        let thread = builder.spawn_scoped(scope, work).map_err(|error| {
            let reason = format!("cannot start a thread to compile the expression: {error}");
            Error::new(ErrorKind::Memory, reason).caused_by(error)
        })?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

pub(super) fn parse(text: &str) -> Result<Term<'_>> {
    let expected = |what: &str, part: &str| error_at(text, part, format!("expected {what}"));
    check_brackets(text)?;
    let mut tokens =
        Lexer::new(text).lex().map_err(|errors| expected(errors[0].0.as_str(), errors[0].1))?;
    if let Some(Token(word @ ("import" | "include"), _)) = tokens.first() {
        return Err(error_at(text, word, "there are no modules to import".into()));
    }
    check_nesting(text, &mut tokens, 0)?;
    let parse = |tokens: &[_]| {
        Parser::new(tokens)
            .parse(Parser::term)
            .map_err(|errors| expected(errors[0].0.as_str(), Token::opt_as_str(errors[0].1, text)))
    };
    // The tokens are parsed as written first, so that a syntax error refers to the user's text.
    let term = parse(&tokens)?;
    if !text.contains('%') {
        return Ok(term);
    }
    mark_remainders(&mut tokens);
    parse(&tokens)
}

/// A syntax error at the position of `part`, which is found from its address. The position is 0 if
/// `part` is not a slice of `text`.
pub(super) fn error_at(text: &str, part: &str, why: String) -> Error {
    let offset = part.as_ptr().addr().wrapping_sub(text.as_ptr().addr());
    Error::new(ErrorKind::Syntax, why).at(if offset <= text.len() { offset } else { 0 })
}

pub(super) fn too_deep() -> String {
    format!("the expression nests deeper than {MAX_DEPTH} levels")
}

/// Fails if brackets and string interpolations nest too deeply. This runs before the lexer, which
/// recurses into them.
fn check_brackets(text: &str) -> Result<()> {
    // Brackets and quotes that are open.
    let mut open = Vec::new();
    let mut is_comment = false;
    let mut bytes = text.bytes().enumerate().filter(|&(_, byte)| byte != b'\r');
    while let Some((at, byte)) = bytes.next() {
        let is_string = open.last() == Some(&b'"');
        match byte {
            b'\\' => {
                let escaped = bytes.next().map(|(_, escaped)| escaped);
                if is_string && escaped == Some(b'(') {
                    open.push(b'(');
                }
            }
            _ if is_comment => is_comment = byte != b'\n',
            b'"' if is_string => _ = open.pop(),
            _ if is_string => {}
            b'#' => is_comment = true,
            b'"' | b'(' | b'[' | b'{' => open.push(byte),
            b')' | b']' | b'}' => _ = open.pop(),
            _ => {}
        }
        if open.len() > MAX_DEPTH {
            return Err(Error::new(ErrorKind::Syntax, too_deep()).at(at));
        }
    }
    Ok(())
}

/// Fails if too many tokens would make the parser recurse. `nested` is the number of such tokens
/// before the enclosing brackets.
fn check_nesting(text: &str, tokens: &mut [Token<&str>], mut nested: usize) -> Result<()> {
    let mut previous = "";
    for token in tokens {
        let is_nesting = match token.0 {
            "|" | "if" | "try" | "def" | "reduce" | "foreach" => true,
            "=" | "|=" | "+=" | "-=" | "*=" | "/=" | "%=" | "//=" => true,
            // Repeated negation, as in `- - 1`.
            word => word == "-" && previous == "-",
        };
        if is_nesting {
            nested += 1;
        }
        if nested > MAX_NESTED_TOKENS {
            return Err(error_at(text, token.0, too_deep()));
        }
        previous = token.0;
        for inner in blocks(token) {
            check_nesting(text, inner, nested)?;
        }
    }
    Ok(())
}

/// Replaces each `%` by `*`, [`REMAINDER`] and `*`.
fn mark_remainders(tokens: &mut Vec<Token<&str>>) {
    for mut token in std::mem::take(tokens) {
        for inner in blocks(&mut token) {
            mark_remainders(inner);
        }
        if token.0 == "%" {
            tokens.extend([Token("*", Tok::Sym), Token(REMAINDER, Tok::Var), Token("*", Tok::Sym)]);
        } else {
            tokens.push(token);
        }
    }
}

/// The tokens in a token's brackets, or in each of its interpolations.
fn blocks<'t, 's>(token: &'t mut Token<&'s str>) -> Vec<&'t mut Vec<Token<&'s str>>> {
    match &mut token.1 {
        Tok::Block(tokens) => vec![tokens],
        Tok::Str(parts) => interpolations(parts).flat_map(blocks).collect(),
        _ => Vec::new(),
    }
}

fn interpolations<'t, T>(parts: &'t mut [StrPart<&str, T>]) -> impl Iterator<Item = &'t mut T> {
    parts.iter_mut().filter_map(|part| match part {
        StrPart::Term(term) => Some(term),
        _ => None,
    })
}

/// The direct children of a term.
pub(super) fn children<'t, 's>(term: &'t mut Term<'s>) -> Vec<&'t mut Term<'s>> {
    let mut all: Vec<&mut Term<'s>> = Vec::new();
    match term {
        Term::Id | Term::Recurse | Term::Num(_) | Term::Break(_) | Term::Var(_) => {}
        Term::Str(_, parts) => all.extend(interpolations(parts)),
        Term::Arr(inner) => all.extend(inner.as_deref_mut()),
        Term::Obj(members) => {
            for (name, value) in members {
                all.push(name);
                all.extend(value);
            }
        }
        Term::Neg(inner) | Term::Label(_, inner) => all.push(inner),
        Term::BinOp(left, operator, right) => {
            all.extend([&mut **left, right]);
            if let BinaryOp::Pipe(Some(pattern)) = operator {
                add_names(pattern, &mut all);
            }
        }
        Term::Fold(_, items, pattern, arguments) => {
            all.push(items);
            add_names(pattern, &mut all);
            all.extend(arguments);
        }
        Term::TryCatch(inner, handler) => {
            all.push(inner);
            all.extend(handler.as_deref_mut());
        }
        Term::IfThenElse(branches, otherwise) => {
            all.extend(branches.iter_mut().flat_map(|(test, then)| [test, then]));
            all.extend(otherwise.as_deref_mut());
        }
        Term::Def(definitions, rest) => {
            all.extend(definitions.iter_mut().map(|definition| &mut definition.body));
            all.push(rest);
        }
        Term::Call(_, arguments) => all.extend(arguments),
        Term::Path(start, path) => {
            all.push(start);
            for (part, _) in &mut path.0 {
                match part {
                    Part::Index(index) => all.push(index),
                    Part::Range(from, to) => all.extend(from.iter_mut().chain(to)),
                }
            }
        }
    }
    all
}

/// Adds the terms that compute member names in a destructuring pattern.
fn add_names<'t, 's>(pattern: &'t mut Pattern<&'s str>, all: &mut Vec<&'t mut Term<'s>>) {
    match pattern {
        Pattern::Var(_) => {}
        Pattern::Arr(elements) => {
            for inner in elements {
                add_names(inner, all);
            }
        }
        Pattern::Obj(members) => {
            for (name, inner) in members {
                all.push(name);
                add_names(inner, all);
            }
        }
    }
}

pub(super) fn binary<'s>(left: Term<'s>, operator: BinaryOp<&'s str>, right: Term<'s>) -> Term<'s> {
    Term::BinOp(Box::new(left), operator, Box::new(right))
}

/// A call with no arguments.
pub(super) fn call(name: &str) -> Term<'_> {
    Term::Call(name, Vec::new())
}

/// The text of a string literal that is in one piece, with no interpolation.
pub(super) fn text<'s>(term: &Term<'s>) -> Option<&'s str> {
    match term {
        Term::Str(None, parts) if parts.is_empty() => Some(""),
        Term::Str(None, parts) if let [StrPart::Str(text)] = parts[..] => Some(text),
        _ => None,
    }
}
