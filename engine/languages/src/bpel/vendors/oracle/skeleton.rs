//! Oracle starts a variable with an empty element for everything in its schema, so a process may copy from one that it
//! never wrote. Baton creates none of them, and gives such a copy the empty text that it would have found.

use std::collections::HashSet;

use baton_xml::{
    Node,
    xpath::{SimpleStep, Value as Outcome},
};

use super::{assign, state::kept};
use crate::bpel::{
    compile::Compiler,
    data::{
        Draft,
        copy::{FromSpec, Path},
        expression::Selector,
        growth::Growth,
    },
    document::Construct,
};

/// The [paths](path) that the process fills or removes. Below one of them there is no skeleton.
struct Written(HashSet<Vec<String>>);

/// A variable's name, and then the local names of the steps below its root.
fn path(end: &Node) -> Vec<String> {
    let text = end.member("query").as_ref().unwrap_or(end).own_text();
    let mut depth = 0;
    let bare = String::from_iter(text.chars().filter(|c| {
        depth += i32::from(*c == '[') - i32::from(*c == ']');
        depth == 0 && *c != ']' && !c.is_whitespace()
    }));
    let mut steps = bare.split('/').filter(|step| *step != ".");
    let variable = end.token("variable").or_else(|| steps.next()?.strip_prefix('$')?.split('.').next());
    let below = steps.skip(if bare.starts_with('/') { 2 } else { 0 }).filter(|step| !step.is_empty());
    variable.into_iter().chain(below.filter_map(|step| step.rsplit(':').next())).map(str::to_owned).collect()
}

fn written(compiler: &mut Compiler<'_>) -> Written {
    let filled = compiler.source.constructs().iter().filter_map(|it| match it.local_name() {
        "to" => Some(path(it)),
        "receive" | "onMessage" => Some(vec![it.token("variable")?.to_owned()]),
        _ => Some(vec![it.token("outputVariable").or_else(|| it.token("toVariable"))?.to_owned()]),
    });
    Written(filled.collect())
}

/// It has one of each element, and no text.
fn is_in_skeleton(path: &Growth) -> bool {
    !path.to_text && path.steps.iter().all(|step| matches!(step.test, SimpleStep::Element(_, None | Some(1))))
}

pub fn source(compiler: &mut Compiler<'_>, from: &Node) -> Option<FromSpec> {
    let (source, steps) = (compiler.copy_source(from)?, path(from));
    let written = kept(compiler, written);
    let is_plain =
        from.parent().is_some_and(|copy| assign::name(&copy).is_none() && !copy.is_set("keepSrcElementName"));
    if !is_plain || steps.len() < 2 || (1..steps.len()).any(|length| written.0.contains(&steps[..length])) {
        return Some(source);
    }
    let (place, path) = match compiler.copy_source(from)? {
        FromSpec::Selector(Selector { place, query: Some(query) }) => (place, Path::Query(query)),
        FromSpec::Expression(expression) => {
            let name = expression.xpath.as_ref().and_then(|it| it.leading_variable());
            let Some(place) = name.and_then(|name| compiler.place(from, name)) else { return Some(source) };
            (place, Path::Expression(expression))
        }
        _ => return Some(source),
    };
    let Some(growth) = compiler.growth(&place, &path).filter(is_in_skeleton) else {
        return Some(source);
    };
    let read = move |draft: &Draft| {
        let found = assign::read(&source, draft)?;
        let is_blank = found.count() == 0 && growth.marker.is_some_and(|marker| draft.get(marker).is_some());
        Ok(if is_blank { Outcome::from(String::new()) } else { found })
    };
    Some(FromSpec::Other(path.expression().text.clone(), Box::new(read)))
}
