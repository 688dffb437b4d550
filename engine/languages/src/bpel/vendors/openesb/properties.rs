//! Normalized message properties: what a message variable carries beside its parts.
//!
//! Each property that a process names is a hidden variable beside each message variable. A map, such as the HTTP
//! headers, is an element with a child for each entry.

use std::collections::BTreeSet;

use baton_model::{
    soap::shape::Shape,
    wsdl::{DataType, PropertyAlias, ns},
};
use baton_xml::{Node, QName};

use super::names::property_named;
use crate::bpel::{
    compile::Compiler,
    data::{
        copy::{Destination, FromSpec, Operation, Path},
        expression::{Property, Selector},
        lvalue::Variable,
    },
};

/// What a property stands for. Most have one name for the message that comes in, and another for one that goes out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Meaning {
    MessageId,
    Group,
    EndpointName,
    OwnAddress,
    Address,
    HttpHeaders,
    SoapHeaders,
    Sender,
    User,
    Password,
    CorrelationId,
    Priority,
    Type,
    Timestamp,
    Redelivered,
    TimeToLive,
    UserProperties,
    /// The JMS type of another property that goes out.
    TypeOfProperty,
    Destination,
    /// A name of the user's own, which is a property of Baton's message.
    Own,
}

const PREFIX: &str = "org.glassfish.openesb.";
const RESERVED: [&str; 4] = [PREFIX, "com.sun.jbi.", "com.stc.", "javax.jbi."];

pub fn meaning(name: &str) -> Option<Meaning> {
    if !RESERVED.iter().any(|prefix| name.starts_with(prefix)) {
        return Some(Meaning::Own);
    }
    let name = name.strip_prefix(PREFIX)?;
    let of_jms = ["jms.inbound.", "jms.outbound.", "jms."].into_iter().find_map(|prefix| name.strip_prefix(prefix));
    Some(match (name, of_jms) {
        ("messaging.messageid" | "messaging.inbound.messageid", _) | (_, Some("messageid")) => Meaning::MessageId,
        (
            "file.inbound.filedirectory"
            | "file.inbound.filename"
            | "file.inbound.batchid"
            | "file.inbound.recordnumber"
            | "file.inbound.lastrecord"
            | "messaging.lastrecord"
            | "file.outbound.filedirectory"
            | "file.outbound.filename"
            | "ftp.msg.get.file"
            | "ftp.trans.get.file"
            | "ftp.msg.put.file"
            | "ftp.trans.put.file",
            _,
        ) => Meaning::Own,
        ("messaging.groupid", _) => Meaning::Group,
        ("exchange.endpointname", _) => Meaning::EndpointName,
        ("inbound.address.url", _) => Meaning::OwnAddress,
        ("outbound.address.url", _) => Meaning::Address,
        ("inbound.http.headers" | "outbound.http.headers", _) => Meaning::HttpHeaders,
        ("headers.soap", _) => Meaning::SoapHeaders,
        ("inbound.basicauth.username", _) => Meaning::Sender,
        ("outbound.basicauth.username", _) => Meaning::User,
        ("outbound.basicauth.password", _) => Meaning::Password,
        (_, Some("correlationid")) => Meaning::CorrelationId,
        (_, Some("priority")) => Meaning::Priority,
        (_, Some("type")) => Meaning::Type,
        (_, Some("timestamp")) => Meaning::Timestamp,
        (_, Some("redelivered")) => Meaning::Redelivered,
        (_, Some("timetolive")) => Meaning::TimeToLive,
        (_, Some("userproperties")) => Meaning::UserProperties,
        (_, Some(own)) if own.starts_with("userproperties.") => {
            if own.ends_with(".type") && own != "userproperties.type" { Meaning::TypeOfProperty } else { Meaning::Own }
        }
        ("jms.outbound.destination", _) => Meaning::Destination,
        _ => return None,
    })
}

/// What Baton's message calls a property of the user's own.
pub fn own_name(name: &str) -> &str {
    name.strip_prefix(PREFIX).and_then(|rest| rest.strip_prefix("jms.userproperties.")).unwrap_or(name)
}

impl Meaning {
    pub fn is_map(self) -> bool {
        matches!(self, Self::HttpHeaders | Self::SoapHeaders | Self::UserProperties)
    }
}

/// One property of one variable.
pub struct Carried {
    pub name: String,
    pub meaning: Meaning,
    pub holder: Variable,
}

/// Every property that the process names, for one variable.
pub fn all(compiler: &mut Compiler<'_>, variable: &Variable) -> Vec<Carried> {
    let (source, definitions) = (compiler.source, compiler.definitions);
    let names = compiler.declared.attached_names.get_or_insert_with(|| {
        let aliases = definitions.aliases.iter().map(|alias| alias.origin.node.clone());
        let mut names = BTreeSet::new();
        for node in source.root.descendants().chain(aliases) {
            names.extend(property_named(&node).map(str::to_owned));
            let calls = node.value().split("getVariableNMProperty").skip(1);
            names.extend(calls.filter_map(|call| call.split(['\'', '"']).nth(3)).map(str::to_owned));
        }
        names
    });
    let names = names.clone();
    let carry =
        |name: String| Some(Carried { meaning: meaning(&name)?, holder: holder(compiler, variable, &name)?, name });
    names.into_iter().filter_map(carry).collect()
}

fn holder(compiler: &mut Compiler<'_>, variable: &Variable, name: &str) -> Option<Variable> {
    let key = (variable.id, name.to_owned());
    if let Some(known) = compiler.declared.attached.get(&key) {
        return Some(known.clone());
    }
    let content = if meaning(name)?.is_map() { "anyType" } else { "string" };
    let shape = compiler.shapes.of("property", DataType::Type(QName::new(ns::XSD, content)))?;
    let (label, owner) = (format!("{name} of {}", variable.name), compiler.builder.process()[variable.id].owner);
    let holder = Variable { id: compiler.builder.hidden_variable(&label, owner), name: label.into(), shape };
    Some(compiler.declared.attached.entry(key).or_insert(holder).clone())
}

/// Reads a property, or what a query finds in it.
pub fn selector(
    compiler: &mut Compiler<'_>,
    variable: &Variable,
    name: &str,
    query: Option<&Node>,
) -> Option<Selector> {
    let Some(meaning) = meaning(name) else {
        let source = compiler.source;
        let at = source.constructs().iter().find(|it| property_named(it) == Some(name)).unwrap_or(&source.root);
        let message = format!(
            "the message property `{name}` is not supported; set what it chose in the binding or in baton.xml, or put \
             its value in the message"
        );
        compiler.error(at, "vendorExtension", message);
        return None;
    };
    let place = holder(compiler, variable, name)?.place(None)?;
    let Some(query) = query else { return Some(Selector { place, query: None }) };
    let text = query.own_text();
    let text = if meaning == Meaning::HttpHeaders { text.to_ascii_lowercase() } else { text };
    // The entries of a map are at the top of a path.
    let path = text.trim().strip_prefix('/').filter(|rest| !rest.starts_with('/')).unwrap_or(&text);
    Some(Selector { place, query: Some(compiler.expression_of(query, path)?) })
}

/// The alias that makes a WSDL property one of the message, for this variable's type or for every type.
fn alias<'a>(compiler: &Compiler<'a>, variable: &Variable, property: &QName) -> Option<(&'a str, &'a PropertyAlias)> {
    let is_general = |alias: &&PropertyAlias| alias.subject.is_none() && alias.property.as_ref() == Some(property);
    let alias =
        compiler.alias_in(variable, property).or_else(|| compiler.definitions.aliases.iter().find(is_general))?;
    Some((property_named(&alias.origin.node)?, alias))
}

pub fn aliased(compiler: &mut Compiler<'_>, variable: &Variable, property: &QName) -> Option<Property> {
    let (name, alias) = alias(compiler, variable, property)?;
    Some(Property { selector: selector(compiler, variable, name, alias.query.as_ref())?, base: None })
}

pub fn source(compiler: &mut Compiler<'_>, from: &Node, name: &str) -> Option<FromSpec> {
    let variable = compiler.variable_in(from, "variable")?;
    selector(compiler, &variable, name, from.member("query").as_ref()).map(FromSpec::Selector)
}

/// `None` unless the `to` is a message property.
pub fn destination(compiler: &mut Compiler<'_>, to: &Node) -> Option<Destination> {
    let variable = compiler.variable_in(to, "variable")?;
    let (name, at) = match property_named(to) {
        Some(name) => (name, to.member("query")),
        None => alias(compiler, &variable, &to.qname("property")?).map(|(name, alias)| (name, alias.query.clone()))?,
    };
    Some(match (selector(compiler, &variable, name, at.as_ref())?, at) {
        (Selector { place, query: Some(query) }, Some(at)) => {
            let path = Box::new(Path::Query(query));
            Destination::Inside { growth: compiler.creation(&at, &place, &path), place, path }
        }
        (Selector { place, .. }, _) => Destination::Whole(place),
    })
}

/// A copy of a whole message takes its properties along.
pub fn with_message(compiler: &mut Compiler<'_>, element: &Node, copy: Operation) -> Option<Operation> {
    let mut whole = |end: &str| {
        let end = element.member(end)?;
        let is_whole = end.attribute("part").or(end.attribute("property")).or(property_named(&end)).is_none();
        let variable =
            compiler.variable_in(&end, "variable").filter(|it| is_whole && matches!(it.shape, Shape::Message(_)));
        Some(all(compiler, &variable?))
    };
    let Some((from, to)) = whole("from").zip(whole("to")).filter(|(from, _)| !from.is_empty()) else {
        return Some(copy);
    };
    Some(Box::new(move |draft| {
        copy(draft)?;
        for (from, to) in from.iter().zip(&to) {
            match draft.get(from.holder.id) {
                Some(value) => draft.set(to.holder.id, value),
                None if draft.get(to.holder.id).is_some() => {
                    to.holder.place(None).map_or(Ok(()), |it| it.store_text(draft, ""))?
                }
                None => {}
            }
        }
        Ok(())
    }))
}
