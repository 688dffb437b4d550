//! The functions on qualified names and namespaces.

use std::sync::Arc;

use super::{Arguments, Function, function};
use crate::atomic::{Atomic, PrefixedName, Type};
use crate::xpath::EvalError;
use crate::xpath::eval::Outcome;
use crate::{Node, QName, excerpt, name};

pub(super) static FUNCTIONS: &[Function] = &[
    function("QName", 2, 2, |a| {
        let (namespace, text) = (a.string(0)?, a.required_string(1)?);
        match name::split(&text).map_err(|cause| EvalError::new("FOCA0002", cause.to_string()))? {
            (prefix, _) if !prefix.is_empty() && namespace.is_empty() => {
                Err(EvalError::new("FOCA0002", format!("`{}` has a prefix, so it needs a namespace", excerpt(&text))))
            }
            (prefix, local) => Ok(Atomic::qname(prefix, QName::new(namespace, local)).into()),
        }
    }),
    function("resolve-QName", 2, 2, |a| {
        let element = element(a, 1)?;
        let resolve = |text: &str| Atomic::parse_qname(text, &|prefix| element.lookup_namespace(prefix).map(Arc::from));
        match a.optional_string(0)?.as_deref().map(resolve).transpose() {
            Err(error) if error.code == "FORG0001" => Err(EvalError::new("FOCA0002", error.message)),
            name => Ok(name?.into()),
        }
    }),
    function("prefix-from-QName", 1, 1, |a| {
        Ok(qname(a)?.filter(|name| !name.prefix.is_empty()).map(|name| ncname(&name.prefix)).into())
    }),
    function("local-name-from-QName", 1, 1, |a| Ok(qname(a)?.map(|name| ncname(&name.name.local)).into())),
    function("namespace-uri-from-QName", 1, 1, |a| {
        Ok(qname(a)?.map(|name| Atomic::AnyUri(name.name.namespace.clone())).into())
    }),
    function("namespace-uri-for-prefix", 2, 2, |a| {
        Ok(element(a, 1)?.lookup_namespace(&a.string(0)?).filter(|uri| !uri.is_empty()).map(Atomic::any_uri).into())
    }),
    function("in-scope-prefixes", 1, 1, |a| {
        let element = element(a, 0)?;
        let namespaces = element.namespaces();
        a.fuel.burn(namespaces.iter().map(|(prefix, _)| 4 + prefix.len() / 16).sum())?;
        Ok(namespaces.into_iter().map(|(prefix, _)| prefix).chain(["xml"]).collect())
    }),
];

fn qname(arguments: &Arguments<'_>) -> Outcome<Option<Arc<PrefixedName>>> {
    Ok(if let Some(Atomic::QName(name)) = arguments.optional(0, Type::QName)? { Some(name) } else { None })
}

fn ncname(text: &Arc<str>) -> Atomic {
    Atomic::String(text.clone(), Type::NcName)
}

fn element(arguments: &Arguments<'_>, index: usize) -> Outcome<Node> {
    let element = arguments.node(index)?.filter(Node::is_element);
    element.ok_or_else(|| EvalError::new("XPTY0004", format!("argument {} must be an element", index + 1)))
}
