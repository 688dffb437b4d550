//! `copy`: whole messages in expressions, headers, and what the first write to a message does.

use baton_model::{
    Fault, StandardFault,
    soap::shape::{Content, Shape},
};
use baton_xml::Node;

use super::headers;
use crate::bpel::{
    compile::Compiler,
    data::{
        Draft,
        copy::{Destination, FromSpec, Operation, put},
        datum::Datum,
        expression::Selector,
        fail,
        lvalue::{Lvalue, Variable},
        unusable,
    },
    document::Construct,
    vendors::parts::{completing, variable_of},
};

/// The message variable, if an end of a copy is all of one.
fn whole_message(compiler: &Compiler<'_>, end: &Node) -> Option<Variable> {
    let variable = variable_of(compiler, end).filter(|it| matches!(it.shape, Shape::Message(_)))?;
    let is_whole = match end.attribute("variable") {
        Some(_) => ["part", "property", "header"].iter().all(|name| end.attribute(name).is_none()),
        None => end.own_text().trim().strip_prefix('$') == Some(&variable.name),
    };
    is_whole.then_some(variable)
}

fn is_between_messages(compiler: &Compiler<'_>, end: &Node) -> bool {
    let is_whole = |name| end.parent().and_then(|it| whole_message(compiler, &it.member(name)?)).is_some();
    is_whole("from") && is_whole("to")
}

/// The engine did not look at the type of a part, so even one of a simple type can hold elements.
fn is_simple_part(place: &Lvalue) -> bool {
    !place.is_plain() && matches!(place.item().content, Content::Simple(_))
}

pub fn source(compiler: &mut Compiler<'_>, from: &Node) -> Option<FromSpec> {
    match from.token("header") {
        Some(name) => headers::source(compiler, from, name),
        None if is_between_messages(compiler, from) => whole_message(compiler, from).map(FromSpec::Message),
        None => Some(match compiler.copy_source(from)? {
            FromSpec::Selector(Selector { place, query: None }) if is_simple_part(&place) => FromSpec::Other(
                place.label.to_string(),
                Box::new(move |draft| {
                    let part = place.element(draft)?;
                    Ok(if part.elements().next().is_some() { part.into() } else { part.text().into() })
                }),
            ),
            other => other,
        }),
    }
}

pub fn destination(compiler: &mut Compiler<'_>, to: &Node, written: &mut Vec<Variable>) -> Option<Destination> {
    match (to.token("header"), whole_message(compiler, to)) {
        (Some(name), _) => headers::destination(compiler, to, name),
        (None, Some(variable)) if is_between_messages(compiler, to) => Some(Destination::Message(variable)),
        (None, Some(variable)) if to.attribute("variable").is_none() => {
            Some(Destination::Other(Box::new(move |datum, draft| put_parts(&variable, datum, draft))))
        }
        _ => Some(match compiler.copy_destination(to, written)? {
            Destination::Whole(place) if is_simple_part(&place) => {
                Destination::Other(Box::new(move |datum, draft| match datum {
                    Datum::Element(element) if element.elements().next().is_some() => {
                        place.store(draft, place.item().adopt(&element).map_err(unusable)?)
                    }
                    Datum::Element(element) => place.store_text(draft, &element.text()),
                    Datum::Text(text) => place.store_text(draft, &text),
                }))
            }
            other => other,
        }),
    }
}

/// Takes each part from the child that has its name.
fn put_parts(variable: &Variable, datum: Datum, draft: &mut Draft) -> Result<(), Fault> {
    let Datum::Element(message) = datum else {
        let text = format!("`{}` holds a whole message, and the source is text; name a part", variable.name);
        return fail(StandardFault::MismatchedAssignmentFailure, text);
    };
    for holder in message.elements() {
        let Some(place) = variable.place(Some(holder.local_name())) else { continue };
        let inner = holder.elements().next().filter(|_| place.item().is_element());
        put(&place, Datum::Element(inner.unwrap_or(holder)), false, draft)?;
    }
    Ok(())
}

pub fn copy(compiler: &mut Compiler<'_>, element: &Node, written: &mut Vec<Variable>) -> Option<Operation> {
    let (from, to) = (element.member("from")?, element.member("to")?);
    let mut copy = compiler.copy(element, written)?;
    if let (Some(from), Some(to)) = (whole_message(compiler, &from), whole_message(compiler, &to)) {
        copy = headers::with_message(compiler, &from, &to, copy);
    } else if let Some(variable) = variable_of(compiler, &to) {
        copy = completing(variable, to.attribute("header").is_some(), headers::prepared(compiler, &to, copy));
    }
    if !element.is_set("ignoreUninitializedFromVariable") {
        return Some(copy);
    }
    let uninitialised = StandardFault::UninitializedVariable.name();
    Some(Box::new(move |draft| {
        copy(draft).or_else(|fault| if fault.name == uninitialised { Ok(()) } else { Err(fault) })
    }))
}
