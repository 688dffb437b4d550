//! The functions with regular expressions. A pattern that is written as a literal is compiled with the expression.

use std::{borrow::Cow, sync::Arc};

use super::{Arguments, Function, Prepared, function};
use crate::pattern::Regex;
use crate::xpath::eval::{Fuel, Outcome};
use crate::xpath::{EvalError, Item};

/// In each of these the pattern is the second argument, and the flags are the last and optional one.
pub(super) static FUNCTIONS: &[Function] = &[
    function("matches", 2, 3, |a| Ok(pattern(a, 2)?.is_match(&a.string(0)?, &|units| a.fuel.burn(units))?.into()))
        .prepared_by(prepare),
    function("replace", 3, 4, replace).prepared_by(prepare),
    function("tokenize", 2, 3, tokenize).prepared_by(prepare),
];

fn prepare(function: &Function, literals: &[Option<&str>]) -> Outcome<Option<Prepared>> {
    let flags = literals.get(function.max - 1).copied().unwrap_or(Some(""));
    let Some((pattern, flags)) = literals[1].zip(flags) else { return Ok(None) };
    Ok(Some(Prepared::Regex(Arc::new(Regex::new(pattern, flags)?))))
}

/// Compiles a pattern that was computed, once for each evaluation.
pub(crate) fn regex(pattern: &str, flags: &str, fuel: &Fuel) -> Outcome<Arc<Regex>> {
    fuel.patterns.get(pattern, flags, &|units| fuel.burn(units))
}

fn pattern<'a>(arguments: &Arguments<'a>, flags: usize) -> Outcome<Cow<'a, Arc<Regex>>> {
    if let Some(Prepared::Regex(regex)) = arguments.prepared {
        return Ok(Cow::Borrowed(regex));
    }
    let flags = if arguments.has(flags) { arguments.required_string(flags)? } else { "".into() };
    regex(&arguments.required_string(1)?, &flags, arguments.fuel).map(Cow::Owned)
}

fn separator<'a>(arguments: &Arguments<'a>, flags: usize) -> Outcome<Cow<'a, Arc<Regex>>> {
    let regex = pattern(arguments, flags)?;
    if regex.matches_empty() {
        Err(EvalError::new("FORX0003", "the pattern matches the empty string"))
    } else {
        Ok(regex)
    }
}

fn tokenize(arguments: &Arguments<'_>) -> Outcome {
    let (regex, text) = (separator(arguments, 2)?, arguments.string(0)?);
    let (mut search, mut tokens, mut start) = (regex.search(&text, false), Vec::<Item>::new(), 0);
    while let Some(found) = search.next(&|units| arguments.fuel.burn(units))? {
        arguments.fuel.burn(6)?;
        tokens.push(text[start..found.start].into());
        start = found.end;
    }
    tokens.extend((!text.is_empty()).then(|| text[start..].into()));
    Ok(tokens.into())
}

fn replace(arguments: &Arguments<'_>) -> Outcome {
    let (regex, text, replacement) = (separator(arguments, 3)?, arguments.string(0)?, arguments.required_string(2)?);
    let pieces = pieces(&replacement, regex.groups())?;
    let mut search = regex.search(&text, pieces.iter().any(|piece| matches!(piece, Piece::Group(_))));
    let (mut out, mut copied) = (String::with_capacity(text.len()), 0);
    arguments.fuel.burn(2 * pieces.len())?;
    while let Some(found) = search.next(&|units| arguments.fuel.burn(units))? {
        out.push_str(&text[copied..found.start]);
        for piece in &pieces {
            let piece = match *piece {
                Piece::Text(text) => text,
                Piece::Group(number) => search.group(number),
            };
            arguments.fuel.burn_text(piece.len())?;
            out.push_str(piece);
        }
        copied = found.end;
    }
    Ok((out + &text[copied..]).into())
}

enum Piece<'a> {
    Text(&'a str),
    Group(usize),
}

/// The number after a `$` has as many digits as name a group.
fn pieces(mut rest: &str, groups: usize) -> Outcome<Vec<Piece<'_>>> {
    let mut pieces = Vec::new();
    while !rest.is_empty() {
        let (piece, length) = match rest.as_bytes() {
            [b'\\', b'\\' | b'$', ..] => (Piece::Text(&rest[1..2]), 2),
            [b'$', first @ b'0'..=b'9', more @ ..] => {
                let (mut group, mut length) = (usize::from(first - b'0'), 2);
                for digit in more.iter().take_while(|b| b.is_ascii_digit()).map(|b| usize::from(b - b'0')) {
                    if group * 10 + digit > groups.max(9) {
                        break;
                    }
                    (group, length) = (group * 10 + digit, length + 1);
                }
                (Piece::Group(group), length)
            }
            [b'\\' | b'$', ..] => {
                let message = r"in a replacement, write a group as $1, a dollar as \$ and a backslash as \\";
                return Err(EvalError::new("FORX0004", message));
            }
            _ => {
                let length = rest.find(['\\', '$']).unwrap_or(rest.len());
                (Piece::Text(&rest[..length]), length)
            }
        };
        pieces.push(piece);
        rest = &rest[length..];
    }
    Ok(pieces)
}
