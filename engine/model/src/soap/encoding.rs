//! SOAP encoding (`use="encoded"`). A process has the same tree as with a literal binding: references are replaced by
//! their values on the way in, and types and array sizes are added on the way out.

use std::collections::{HashMap, HashSet};

use baton_xml::{Builder, Node, QName, XSI_NAMESPACE, trim};

use super::{
    SoapVersion,
    allowance::Allowance,
    envelope::Envelope,
    types::{ANY, TypeId, Types},
};
use crate::{
    excerpt,
    value::BodyError,
    wsdl::ns::{ENCODING, XSD},
};

/// What a node takes besides its text.
const NODE_BYTES: usize = 32;

fn reference(element: &Node) -> Option<&str> {
    let in_12 = || element.attribute_ns(ENCODING[1], "ref").map(|id| trim(id).trim_start_matches('#'));
    element.token("href").and_then(|url| url.strip_prefix('#')).or_else(in_12)
}

fn id(element: &Node) -> Option<&str> {
    element.attribute_ns(ENCODING[1], "id").map(trim).or(element.token("id"))
}

fn weight(node: &Node) -> usize {
    let own = |it: &Node| NODE_BYTES + it.local_name().len() + if it.is_element() { 0 } else { it.value().len() };
    own(node) + node.attributes().map(|attribute| own(&attribute)).sum::<usize>()
}

struct Resolver {
    builder: Builder,
    /// The values that are referred to, by their ids.
    values: HashMap<String, Node>,
    /// Those that are being copied.
    open: HashSet<Node>,
    allowance: Allowance,
}

impl Envelope {
    /// With each reference replaced by its value, and without the values that stood beside the call.
    pub(super) fn resolved(self) -> Result<Self, BodyError> {
        let Some(root) = self.body.as_ref().and_then(Node::parent) else { return Ok(self) };
        let elements = || root.descendants().filter(Node::is_element);
        let wanted: HashSet<_> = elements().filter_map(|it| reference(&it).map(str::to_owned)).collect();
        let mut values = HashMap::new();
        for element in elements() {
            if let Some(id) = id(&element).filter(|id| wanted.contains(*id))
                && values.insert(id.to_owned(), element.clone()).is_some()
            {
                return Err(BodyError(format!("expected one value with the id `{}`, found several", excerpt(id))));
            }
        }
        let allowance = Allowance::new(root.descendants().map(|node| weight(&node)).sum());
        let mut resolver = Resolver { builder: Builder::new(), values, open: HashSet::new(), allowance };
        resolver.builder.start_element(root.name());
        // A header that has been taken out stays out.
        let (payload, headers) = (self.payload(), HashSet::<_>::from_iter(&self.headers));
        for section in root.elements() {
            resolver.builder.start_element(section.name());
            let is_body = Some(&section) == self.body.as_ref();
            for child in section.elements() {
                let is_data = Some(&child) == payload.as_ref() || !resolver.is_value(&child);
                if (is_body && is_data) || headers.contains(&child) {
                    resolver.copy(&child)?;
                }
            }
            resolver.builder.end_element();
        }
        let document = resolver.builder.finish().map_err(|error| BodyError(error.to_string()))?;
        let Some(Self { headers, body, .. }) = Self::read(&document) else { return Ok(self) };
        Ok(Self { headers, body, ..self })
    }
}

impl Resolver {
    fn is_value(&self, element: &Node) -> bool {
        id(element).is_some_and(|id| self.values.contains_key(id))
    }

    /// Recursion ends at the depth limit, where the builder fails.
    fn copy(&mut self, accessor: &Node) -> Result<(), BodyError> {
        let (mut value, mut followed) = (accessor.clone(), Vec::new());
        self.allowance.spend(weight(accessor))?;
        while let Some(id) = reference(&value).map(str::to_owned) {
            let unknown = || BodyError(format!("expected a value with the id `{}`, found none", excerpt(&id)));
            value = self.values.get(&id).ok_or_else(unknown)?.clone();
            self.allowance.spend(weight(&value))?;
            if !self.open.insert(value.clone()) {
                return Err(BodyError(format!("the value `{}` contains itself, which XML cannot show", excerpt(&id))));
            }
            followed.push(value.clone());
        }
        self.pay_for_namespace(accessor.namespace())?;
        self.builder.start_prefixed(accessor.prefix(), accessor.name());
        let is_value = self.is_value(&value);
        // A header says on its accessor whether it must be understood.
        let own = accessor.attributes().filter(|it| !followed.is_empty() && !it.namespace().is_empty());
        for attribute in own.chain(value.attributes()) {
            let is_markup = match attribute.local_name() {
                "encodingStyle" => !attribute.namespace().is_empty(),
                "root" | "ref" | "id" if ENCODING.contains(&attribute.namespace()) => true,
                _ => is_value && attribute.is("", "id"),
            };
            if !is_markup {
                self.pay_for_namespace(attribute.namespace())?;
                self.keep_prefix(&value, attribute.value())?;
                self.builder.copy(&attribute);
            }
        }
        if value.elements().next().is_none() {
            self.keep_prefix(&value, &value.string_value())?;
        }
        for child in value.children() {
            match self.builder.error() {
                Some(error) => return Err(BodyError(error.to_string())),
                None if child.is_element() => self.copy(&child)?,
                None => {
                    self.allowance.spend(weight(&child))?;
                    self.builder.copy(&child);
                }
            }
        }
        self.builder.end_element();
        followed.iter().for_each(|value| _ = self.open.remove(value));
        Ok(())
    }

    /// Each copy may have to declare it anew. One of a usual length is paid for with its node.
    fn pay_for_namespace(&mut self, namespace: &str) -> Result<(), BodyError> {
        self.allowance.spend(namespace.len().saturating_sub(4 * NODE_BYTES))
    }

    /// Text may be a qualified name, as a type is.
    fn keep_prefix(&mut self, element: &Node, text: &str) -> Result<(), BodyError> {
        let prefix = trim(text).split_once(':').map(|(prefix, _)| prefix).filter(|it| !["", "xml"].contains(it));
        if let Some((prefix, namespace)) = prefix.and_then(|it| Some((it, element.lookup_namespace(it)?))) {
            self.pay_for_namespace(namespace)?;
            self.builder.namespace(prefix, namespace);
        }
        Ok(())
    }
}

/// Declares a prefix for the name on the copy of `element` that has just been started.
fn qualified(builder: &mut Builder, element: &Node, name: &QName, wanted: &str) -> String {
    let is_free = |prefix: &String| element.lookup_namespace(prefix).is_none_or(|it| it == &*name.namespace);
    let wanted = if &*name.namespace == XSD { "xsd" } else { wanted };
    let mut prefixes = [wanted.to_owned()].into_iter().chain((1..).map(|number: u64| format!("{wanted}{number}")));
    match prefixes.find(is_free).filter(|_| !name.namespace.is_empty()) {
        Some(prefix) => {
            builder.namespace(&prefix, &name.namespace);
            format!("{prefix}:{}", name.local)
        }
        None => name.local.to_string(),
    }
}

impl Types {
    /// Copies a value, and says of everything in it what type the schema gives it.
    pub(super) fn encode(
        &self,
        into: &mut Builder,
        element: &Node,
        (name, declared): (Option<&QName>, TypeId),
        version: SoapVersion,
    ) {
        let written = element.attribute_ns(XSI_NAMESPACE, "type");
        let own = self.get(self.actual(element, declared).map_or(declared, |(_, id)| id));
        into.reopen(element);
        element.attributes().for_each(|attribute| _ = into.copy(&attribute));
        if let Some(name) = name.filter(|name| written.is_none() && !name.is(XSD, "anyType")) {
            let name = qualified(into, element, name, "type");
            into.attribute_prefixed("xsi", &QName::new(XSI_NAMESPACE, "type"), &name);
        }
        let encoding = version.encoding();
        let stated =
            element.attribute_ns(encoding, if version == SoapVersion::V11 { "arrayType" } else { "arraySize" });
        if let Some(items) = own.items.as_ref().filter(|_| is_plain_array(element)) {
            let count = element.elements().count();
            let item = qualified(into, element, &items.type_name, "item");
            let mut set =
                |name: &str, value: &str| _ = into.attribute_prefixed("soapenc", &QName::new(encoding, name), value);
            match (version, stated.and_then(|stated| stated.rsplit_once('['))) {
                (SoapVersion::V11, Some((item, _))) => set("arrayType", &format!("{item}[{count}]")),
                (SoapVersion::V11, None) => set("arrayType", &format!("{item}{}[{count}]", items.ranks)),
                (SoapVersion::V12, _) => {
                    set("itemType", &item);
                    set("arraySize", &count.to_string());
                }
            }
        }
        for child in element.children() {
            let declared = match (&own.items, own.field(child.local_name())) {
                _ if !child.is_element() => {
                    into.copy(&child);
                    continue;
                }
                (Some(items), _) => (items.ranks.is_empty().then_some(&items.type_name), items.type_id),
                (None, Some(field)) => (field.type_name.as_ref(), field.type_id),
                (None, None) => (None, ANY),
            };
            self.encode(into, &child, declared, version);
        }
        into.end_element();
    }
}

/// Whether an array has one dimension, and all its items in order.
pub(super) fn is_plain_array(array: &Node) -> bool {
    let of_11 = |element: &Node, name| element.attribute_ns(ENCODING[0], name).map(|it| trim(it).to_owned());
    let is_in_place =
        |(index, item): (usize, Node)| of_11(&item, "position").is_none_or(|it| it == format!("[{index}]"));
    of_11(array, "arrayType").is_none_or(|it| !it.rsplit('[').next().unwrap_or_default().contains(','))
        && of_11(array, "offset").is_none_or(|offset| offset == "[0]")
        && array.attribute_ns(ENCODING[1], "arraySize").is_none_or(|size| !trim(size).contains(' '))
        && array.elements().enumerate().all(is_in_place)
}
