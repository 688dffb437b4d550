//! The functions that make URLs.

use std::collections::HashMap;

use baton_model::{Fault, excerpt};
use baton_xml::{trim, xpath::Value as Outcome};
use url::Url;

use super::evaluation::unfit;
use crate::bpel::{data::function::Invocation, http_binding::escaped};

pub fn combine(call: &Invocation<'_>) -> Result<Outcome, Fault> {
    let (base, relative) = (call.text(0), call.text(1));
    match Url::parse(trim(&base)).and_then(|base| base.join(trim(&relative))) {
        Ok(url) => Ok(String::from(url).into()),
        Err(error) => unfit(format!("`{}` cannot be combined with `{}`: {error}", excerpt(&base), excerpt(&relative))),
    }
}

/// Fills each `{name}` or `{name=default}` of a template. Names and values come in turn, or as the children of one
/// element. With `keeps_unknown`, a name without a value stays for a later call to fill.
pub fn expand(call: &Invocation<'_>, keeps_unknown: bool) -> Result<Outcome, Fault> {
    let values: HashMap<_, _> = match &call.arguments[1..] {
        [Outcome::Nodes(pairs)] => {
            pairs.iter().flat_map(|it| it.elements()).map(|pair| (pair.local_name().to_owned(), pair.text())).collect()
        }
        rest if let (pairs, []) = rest.as_chunks() => {
            pairs.iter().map(|[name, value]| (trim(&name.string()).to_owned(), value.string().into_owned())).collect()
        }
        _ => return unfit("expected a value for each name after the template, or one element that holds them"),
    };
    let template = call.text(0);
    let (mut url, mut rest) = (String::new(), trim(&template));
    while let Some((before, (inside, after))) =
        rest.split_once('{').and_then(|(it, open)| Some((it, open.split_once('}')?)))
    {
        if inside.contains('|') {
            return unfit(format!("expected a name in the template, found the operator `{}`", excerpt(&inside)));
        }
        let (name, default) = inside.split_once('=').map_or((inside, None), |(name, default)| (name, Some(default)));
        url.push_str(before);
        match (values.get(name), default) {
            (Some(value), _) => url.push_str(&escaped(value)),
            (None, None) if keeps_unknown => url.extend(["{", inside, "}"]),
            (None, default) => url.push_str(default.unwrap_or_default()),
        }
        rest = after;
    }
    Ok((url + rest).into())
}
