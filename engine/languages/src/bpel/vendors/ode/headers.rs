//! `header` on `from`, `to` and an alias: a part of the message, or else a header that travels beside its parts.
//!
//! Each such header that a process names is a hidden variable beside each message variable. It holds the header's
//! element, or null.

use std::sync::Arc;

use baton_model::{
    Fault, Value,
    process::{Changes, Expr, Formula},
    soap::shape::Shape,
    wsdl::{DataType, ns},
};
use baton_xml::{Builder, Node, QName, xpath::Value as Outcome};

use crate::bpel::{
    compile::Compiler,
    data::{
        Draft,
        copy::{Destination, FromSpec, Operation, Path},
        datum::Datum,
        expression::{Property, Selector},
        header::HeaderName,
        lvalue::{Lvalue, Variable},
        unusable,
    },
};

#[derive(Clone)]
pub struct Header {
    pub name: HeaderName,
    place: Lvalue,
}

impl Header {
    fn element(&self, draft: &Draft) -> Option<Node> {
        Some(draft.get(self.place.variable)?.xml().ok()?.root_element())
    }
}

fn holding(name: &QName, text: &str) -> Result<Value, Fault> {
    let mut builder = Builder::new();
    builder.start_element(name).text(text);
    builder.finish().map(Value::from_xml).map_err(unusable)
}

/// `None` if the message has a part of that name, or the variable is no message.
fn header(compiler: &mut Compiler<'_>, variable: &Variable, name: &str) -> Option<Header> {
    if !matches!(&variable.shape, Shape::Message(message) if message.index(name).is_none()) {
        return None;
    }
    let key = (variable.id, name.to_owned());
    if !compiler.declared.attached.contains_key(&key) {
        let shape = compiler.shapes.of("header", DataType::Type(QName::new(ns::XSD, "anyType")))?;
        let (label, owner) = (format!("{name} of {}", variable.name), compiler.builder.process()[variable.id].owner);
        let holder = Variable { id: compiler.builder.hidden_variable(&label, owner), name: label.into(), shape };
        compiler.declared.attached.insert(key.clone(), holder);
    }
    Some(Header {
        name: HeaderName::new(name, compiler.definitions),
        place: compiler.declared.attached.get(&key)?.place(None)?,
    })
}

/// Every header that the process names, for one variable.
fn all(compiler: &mut Compiler<'_>, variable: &Variable) -> Vec<Header> {
    let (source, definitions) = (compiler.source, compiler.definitions);
    let names = compiler.declared.attached_names.get_or_insert_with(|| {
        let naming = source.constructs().iter().chain(definitions.aliases.iter().map(|alias| &alias.origin.node));
        naming.filter_map(|node| node.token("header").map(str::to_owned)).collect()
    });
    names.clone().iter().filter_map(|name| header(compiler, variable, name)).collect()
}

pub fn of(compiler: &mut Compiler<'_>, activity: &Node, attribute: &str) -> Vec<Header> {
    compiler.variable_in(activity, attribute).map(|variable| all(compiler, &variable)).unwrap_or_default()
}

fn selector(compiler: &mut Compiler<'_>, variable: &Variable, name: &str, query: Option<&Node>) -> Option<Selector> {
    let place = header(compiler, variable, name).map(|it| it.place).or_else(|| variable.place(Some(name)))?;
    Some(Selector { query: compiler.query_in(place.item(), query)?, place })
}

pub fn property(compiler: &mut Compiler<'_>, variable: &Variable, name: &QName) -> Option<Property> {
    let alias = compiler.alias_in(variable, name)?;
    Some(Property {
        selector: selector(compiler, variable, alias.origin.node.token("header")?, alias.query.as_ref())?,
        base: None,
    })
}

/// A header that the message lacks selects nothing.
pub fn source(compiler: &mut Compiler<'_>, from: &Node, name: &str) -> Option<FromSpec> {
    let variable = compiler.variable_in(from, "variable")?;
    let selector = selector(compiler, &variable, name, from.member("query").as_ref())?;
    let label = format!("the header {name} of {}", variable.name);
    Some(FromSpec::Other(
        label,
        Box::new(move |draft| match selector.place.find(draft) {
            Ok(Some(_)) => selector.select(draft),
            _ => Ok(Outcome::EMPTY),
        }),
    ))
}

/// An element becomes the header, under its own name.
pub fn destination(compiler: &mut Compiler<'_>, to: &Node, name: &str) -> Option<Destination> {
    let (variable, at) = (compiler.variable_in(to, "variable")?, to.member("query"));
    let Selector { place, query } = selector(compiler, &variable, name, at.as_ref())?;
    if let Some((query, at)) = query.zip(at) {
        let path = Box::new(Path::Query(query));
        return Some(Destination::Inside { growth: compiler.creation(&at, &place, &path), place, path });
    }
    let Some(header) = header(compiler, &variable, name) else { return Some(Destination::Whole(place)) };
    Some(Destination::Other(Box::new(move |datum, draft| {
        let value = match (datum, header.element(draft)) {
            (Datum::Element(element), _) => Value::from_xml(element.to_document().map_err(unusable)?),
            (Datum::Text(text), old) => holding(old.as_ref().map_or(&header.name.element, Node::name), &text)?,
        };
        draft.set(header.place.variable, value);
        Ok(())
    })))
}

/// A copy into a header first makes that, if the message has none.
pub fn prepared(compiler: &mut Compiler<'_>, to: &Node, copy: Operation) -> Operation {
    let named = to.token("header").filter(|_| to.member("query").is_some()).zip(compiler.variable_in(to, "variable"));
    let Some(header) = named.and_then(|(name, variable)| header(compiler, &variable, name)) else { return copy };
    Box::new(move |draft| {
        if header.element(draft).is_none() {
            draft.set(header.place.variable, holding(&header.name.element, "")?);
        }
        copy(draft)
    })
}

/// A copy of a whole message takes its headers along.
pub fn with_message(compiler: &mut Compiler<'_>, from: &Variable, to: &Variable, copy: Operation) -> Operation {
    let (from, to) = (all(compiler, from), all(compiler, to));
    Box::new(move |draft| {
        copy(draft)?;
        for (from, to) in from.iter().zip(&to) {
            draft.set(to.place.variable, draft.get(from.place.variable).unwrap_or_else(Value::null));
        }
        Ok(())
    })
}

pub fn sent(compiler: &mut Compiler<'_>, activity: &Node, attribute: &str) -> Option<Expr<Vec<String>>> {
    let headers = Some(of(compiler, activity, attribute)).filter(|all| !all.is_empty())?;
    Some(Expr::new("", move |env| {
        Ok(headers.iter().filter_map(|header| Some(header.element(&Draft::new(env))?.to_xml())).collect())
    }))
}

/// What came beside a message: the XML of its SOAP headers, and the HTTP headers of one that had no envelope.
pub type Arrived = (Vec<String>, Vec<(String, String)>);

/// A binding that also sets the headers.
pub fn received<I: 'static>(
    bind: Formula<I, Changes>,
    headers: Vec<Header>,
    read: impl Fn(&I) -> Arrived + Send + Sync + 'static,
) -> Formula<I, Changes> {
    if headers.is_empty() {
        return bind;
    }
    let text = Arc::<str>::from(bind.text());
    Formula::with_input(&text, move |env, input| {
        let (mut changes, (soap, http)) = (bind.apply(env, input)?, read(input));
        for Header { name, place } in &headers {
            let plain = http.iter().find(|(known, _)| known.eq_ignore_ascii_case(&name.element.local));
            let value = match (name.find(&soap), plain) {
                (Some(document), _) => Value::from_xml(document),
                (None, Some((_, text))) => holding(&name.element, text)?,
                (None, None) => Value::null(),
            };
            changes.push((place.variable, value));
        }
        Ok(changes)
    })
}
