//! SOAP headers that no binding declares: each is a variable, named by `bpelx:headerVariable`, `inputHeaderVariable`
//! or `outputHeaderVariable`.

use baton_model::process::{Changes, Expr, Formula};
use baton_model::soap::shape::Shape;
use baton_xml::{Document, Node};

use super::names::BPELX;
use crate::bpel::{
    compile::Compiler,
    data::{Draft, lvalue::Lvalue, unusable},
};

/// The parts of the variables that the attributes name, with spaces or commas between.
fn places(compiler: &mut Compiler<'_>, activity: &Node, attributes: &[&str]) -> Vec<Lvalue> {
    let lists = attributes.iter().filter_map(|attribute| activity.attribute_ns(BPELX, attribute));
    let mut places = Vec::new();
    for name in lists.flat_map(|list| list.split([' ', ',', ';'])).filter(|name| !name.is_empty()) {
        match compiler.variable(activity, name) {
            Some(variable) => match &variable.shape {
                Shape::Message(message) => {
                    places.extend(message.parts.iter().filter_map(|it| variable.place(Some(&it.name))))
                }
                Shape::Item(_) => places.extend(variable.place(None)),
            },
            None => compiler.error(
                activity,
                "undeclaredVariable",
                format!("the header variable `{name}` is not declared here; declare it"),
            ),
        }
    }
    places
}

/// A variable without a value sends nothing.
pub fn sent(compiler: &mut Compiler<'_>, activity: &Node) -> Option<Expr<Vec<String>>> {
    let places = places(compiler, activity, &["inputHeaderVariable", "headerVariable"]);
    (!places.is_empty()).then(|| {
        Expr::new("", move |env| {
            let found = places.iter().filter_map(|place| place.find(&Draft::new(env)).transpose());
            found.map(|element| Ok(element?.to_xml())).collect()
        })
    })
}

/// A binding that also stores the headers. A variable whose header is absent keeps its value.
pub fn taking<I: 'static>(
    compiler: &mut Compiler<'_>,
    activity: &Node,
    bind: Formula<I, Changes>,
    headers: fn(&I) -> Vec<String>,
) -> Formula<I, Changes> {
    let attribute = if activity.local_name() == "invoke" { "outputHeaderVariable" } else { "headerVariable" };
    let (places, text) = (places(compiler, activity, &[attribute]), bind.text().to_owned());
    if places.is_empty() {
        return bind;
    }
    Formula::with_input(&text, move |env, input| {
        let mut draft = Draft::new(env);
        bind.apply(env, input)?.into_iter().for_each(|(id, value)| draft.set(id, value));
        for header in headers(input) {
            let header = Document::parse_str(&header).map_err(unusable)?.root_element();
            for place in places.iter().filter(|place| place.item().recognises(&header)) {
                place.store(&mut draft, place.item().adopt(&header).map_err(unusable)?)?;
            }
        }
        Ok(draft.into_changes())
    })
}
