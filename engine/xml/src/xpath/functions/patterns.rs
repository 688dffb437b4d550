//! The regular expression functions that 2.0 adds. Patterns are translated for the `regex` crate, which never
//! backtracks and so has no back-references.

use std::borrow::Cow;

use regex::{Captures, Regex, RegexBuilder};

use super::{Arguments, Function, function};
use crate::is_space;
use crate::name::excerpt;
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
    if let Some(flag) = flags.chars().find(|&flag| !"smix".contains(flag)) {
        return Err(EvalError::Invalid(format!("`{flag}` is not a flag of regular expressions; use s, m, i or x")));
    }
    RegexBuilder::new(&translate(pattern, flags.contains('x')))
        .dot_matches_new_line(flags.contains('s'))
        .multi_line(flags.contains('m'))
        .case_insensitive(flags.contains('i'))
        .build()
        .map_err(|error| {
            let error = error.to_string();
            let reason = error.rsplit("error: ").next().unwrap_or_default();
            EvalError::Invalid(format!("the regular expression `{}` is refused: {reason}", excerpt(pattern)))
        })
}

/// Rewrites the escapes and the class subtraction that mean something else to `regex`.
fn translate(pattern: &str, ignores_space: bool) -> String {
    let (mut out, mut classes) = (String::new(), 0_usize);
    let mut chars = pattern.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '\\' => match chars.next() {
                Some('s') => out.push_str(r"[ \t\n\r]"),
                Some('S') => out.push_str(r"[^ \t\n\r]"),
                Some('w') => out.push_str(r"[^\p{P}\p{Z}\p{C}]"),
                Some('W') => out.push_str(r"[\p{P}\p{Z}\p{C}]"),
                Some('i') => out.push_str(r"[\p{L}_:]"),
                Some('I') => out.push_str(r"[^\p{L}_:]"),
                Some('c') => out.push_str(r"[\p{L}\p{M}\d_:.\-]"),
                Some('C') => out.push_str(r"[^\p{L}\p{M}\d_:.\-]"),
                escaped => out.extend(Some(c).into_iter().chain(escaped)),
            },
            '-' if classes > 0 && chars.peek() == Some(&'[') => out.push_str("--"),
            '&' | '~' => out.extend(['\\', c]),
            _ if ignores_space && classes == 0 && is_space(c) => {}
            _ => {
                classes = (classes + usize::from(c == '[')).saturating_sub(usize::from(c == ']'));
                out.push(c);
            }
        }
    }
    out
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
