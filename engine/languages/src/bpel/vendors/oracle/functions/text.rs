//! Strings and numbers. Positions count from 0, as Java's do.

use base64::{Engine, engine::general_purpose::STANDARD};
use baton_model::{Fault, excerpt};
use baton_xml::{is_space, trim, xpath::Value as Outcome};

use super::{
    Answer,
    Body::{Plain, XPath},
    MANY, Row, selected, unfit,
};
use crate::bpel::data::function::Invocation;

pub const ROWS: &[Row] = &[
    ("upper-case", 1, 1, Plain(|call| Ok(call.text(0).to_uppercase().into()))),
    ("lower-case", 1, 1, Plain(|call| Ok(call.text(0).to_lowercase().into()))),
    ("ends-with", 2, 2, Plain(|call| Ok(call.text(0).ends_with(&call.text(1)).into()))),
    ("matches", 2, 3, XPath("matches($a, $b, $c)")),
    ("replace", 3, 3, XPath("replace($a, $b, $c)")),
    ("left-trim", 1, 1, Plain(|call| Ok(call.text(0).trim_start_matches(is_space).into()))),
    ("right-trim", 1, 1, Plain(|call| Ok(call.text(0).trim_end_matches(is_space).into()))),
    ("compare", 2, 2, Plain(|call| Ok(compare(&call.text(0), &call.text(1))))),
    (
        "compare-ignore-case",
        2,
        2,
        Plain(|call| Ok(compare(&call.text(0).to_lowercase(), &call.text(1).to_lowercase()))),
    ),
    ("index-within-string", 2, 2, Plain(|call| Ok(index(call, |text, sought| text.find(sought))))),
    ("last-index-within-string", 2, 2, Plain(|call| Ok(index(call, |text, sought| text.rfind(sought))))),
    ("create-delimited-string", 2, 2, Plain(|call| Ok(strings(call).join(&call.text(1)).into()))),
    ("format-string", 1, MANY, Plain(format)),
    ("format", 1, MANY, Plain(format)),
    ("addQuotes", 1, 1, Plain(|call| Ok(format!("'{}'", call.text(0)).into()))),
    ("encodeBase64", 1, 1, Plain(|call| Ok(STANDARD.encode(call.text(0)).into()))),
    ("decodeBase64", 1, 1, Plain(|call| Ok(String::from_utf8_lossy(&decoded(call)?).into()))),
    ("abs", 1, 1, Plain(|call| Ok(number(call).abs().into()))),
    ("square-root", 1, 1, Plain(|call| Ok(number(call).sqrt().into()))),
    ("integer", 1, 1, Plain(|call| Ok(number(call).trunc().into()))),
    ("max-value-among-nodeset", 1, 1, Plain(|call| Ok(extreme(call, f64::max)))),
    ("min-value-among-nodeset", 1, 1, Plain(|call| Ok(extreme(call, f64::min)))),
    ("tryToCastToBoolean", 1, 1, Plain(|call| Ok(boolean(call)))),
];

fn compare(one: &str, other: &str) -> Outcome {
    f64::from(one.cmp(other) as i8).into()
}

fn index(call: &Invocation<'_>, find: fn(&str, &str) -> Option<usize>) -> Outcome {
    let text = call.text(0);
    find(&text, &call.text(1)).map_or(-1.0, |at| text[..at].chars().count() as f64).into()
}

fn strings(call: &Invocation<'_>) -> Vec<String> {
    call.arguments.iter().take(1).cloned().flat_map(Outcome::into_items).map(|it| it.string().into_owned()).collect()
}

fn number(call: &Invocation<'_>) -> f64 {
    call.arguments.first().map_or(f64::NAN, Outcome::number)
}

fn extreme(call: &Invocation<'_>, choose: fn(f64, f64) -> f64) -> Outcome {
    selected(call, 0).iter().map(|node| Outcome::from(node.clone()).number()).fold(f64::NAN, choose).into()
}

fn boolean(call: &Invocation<'_>) -> Outcome {
    match trim(&call.text(0)) {
        "true" | "1" => true.into(),
        "false" | "0" => false.into(),
        other => other.into(),
    }
}

pub fn decoded(call: &Invocation<'_>) -> Result<Vec<u8>, Fault> {
    let text = call.text(0).replace(is_space, "");
    STANDARD.decode(&text).or_else(|_| unfit(format!("expected Base64, found `{}`", excerpt(&text))))
}

/// Java's `MessageFormat`: `{0}` is the first argument after the pattern, and apostrophes quote.
fn format(call: &Invocation<'_>) -> Answer {
    let (pattern, mut out, mut is_quoted) = (call.text(0), String::new(), false);
    let mut rest = pattern.chars().peekable();
    while let Some(c) = rest.next() {
        match c {
            '\'' if rest.next_if_eq(&'\'').is_some() => out.push('\''),
            '\'' => is_quoted = !is_quoted,
            '{' if !is_quoted => {
                let inside: String = rest.by_ref().take_while(|c| *c != '}').collect();
                match inside.trim().parse::<u16>().map(usize::from) {
                    Ok(index) if index + 1 < call.arguments.len() => out += &call.text(index + 1),
                    Ok(index) => out += &format!("{{{index}}}"),
                    Err(_) => {
                        return unfit(format!(
                            "expected a number in `{{{}}}`; use format-number() for a style",
                            excerpt(&inside)
                        ));
                    }
                }
            }
            c => out.push(c),
        }
    }
    Ok(out.into())
}
