//! The regular expression functions that 2.0 adds.

use std::borrow::Cow;

use regex::{Captures, Regex};

use super::{Arguments, Function, function};
use crate::pattern;
use crate::xpath::ast::Expr;
use crate::xpath::eval::Outcome;
use crate::xpath::{EvalError, Value};

/// What compiling a pattern during evaluation costs.
const COMPILE_FUEL: usize = 10_000;

/// In each of these the pattern is the second argument, and the flags are the last and optional one.
pub(super) static FUNCTIONS: &[Function] = &[
    function("matches", 2, 3, |a| Ok(regex(a, 2)?.is_match(&subject(a)?).into())),
    function("replace", 3, 4, replace),
    function("tokenize", 2, 3, |a| {
        let (regex, text) = (separator(a, 2)?, subject(a)?);
        let tokens = regex.split(&text).filter(|_| !text.is_empty());
        tokens.map(|token| a.fuel.burn(8).map(|()| Value::from(token))).collect()
    }),
];

/// The pattern of a call, if the function takes one and it is written as a literal.
pub(super) fn precompile(function: &Function, arguments: &[Expr]) -> Outcome<Option<Regex>> {
    if FUNCTIONS.iter().all(|candidate| candidate.name != function.name) {
        return Ok(None);
    }
    let flags = arguments.get(function.max - 1).map_or(Some(""), Expr::as_string);
    arguments[1].as_string().zip(flags).map(|(pattern, flags)| compile(pattern, flags)).transpose()
}

fn subject<'a>(arguments: &Arguments<'a>) -> Outcome<Cow<'a, str>> {
    let text = arguments.string(0)?;
    arguments.fuel.burn(text.len() / 2).map(|()| text)
}

fn regex<'a>(arguments: &Arguments<'a>, flags: usize) -> Outcome<Cow<'a, Regex>> {
    if let Some(regex) = arguments.regex {
        return Ok(Cow::Borrowed(regex));
    }
    arguments.fuel.burn(COMPILE_FUEL)?;
    compile(&arguments.string(1)?, &arguments.string(flags)?).map(Cow::Owned)
}

fn separator<'a>(arguments: &Arguments<'a>, flags: usize) -> Outcome<Cow<'a, Regex>> {
    let regex = regex(arguments, flags)?;
    if regex.is_match("") {
        Err(EvalError::Invalid("the pattern matches the empty string".to_owned()))
    } else {
        Ok(regex)
    }
}

fn compile(pattern: &str, flags: &str) -> Outcome<Regex> {
    pattern::for_search(pattern, flags).map_err(EvalError::Invalid)
}

fn replace(arguments: &Arguments<'_>) -> Outcome {
    let (regex, text, replacement) = (separator(arguments, 3)?, subject(arguments)?, arguments.string(2)?);
    let (mut out, mut copied) = (String::new(), 0);
    for captures in regex.captures_iter(&text) {
        let found = captures.get_match();
        let groups = replacement.matches('$').count();
        arguments.fuel.burn(4 + replacement.len() / 4 + groups.saturating_mul(found.len()) / 16)?;
        out.push_str(&text[copied..found.start()]);
        expand(&replacement, &captures, &mut out)?;
        copied = found.end();
    }
    Ok((out + &text[copied..]).into())
}

fn expand(replacement: &str, captures: &Captures<'_>, out: &mut String) -> Outcome<()> {
    let invalid = || {
        EvalError::Invalid(r"in a replacement, write a group as $1, a dollar as \$ and a backslash as \\".to_owned())
    };
    let mut chars = replacement.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '\\' => out.push(chars.next().filter(|c| matches!(c, '\\' | '$')).ok_or_else(invalid)?),
            '$' => {
                let mut group = chars.next().and_then(|c| c.to_digit(10)).ok_or_else(invalid)? as usize;
                while let Some(digit) = chars.peek().and_then(|c| c.to_digit(10))
                    && group * 10 + (digit as usize) < captures.len()
                {
                    group = group * 10 + digit as usize;
                    chars.next();
                }
                out.push_str(captures.get(group).map_or("", |group| group.as_str()));
            }
            _ => out.push(c),
        }
    }
    Ok(())
}
