//! Correlation sets, and the rule that reads each one's key from a message.
//!
//! A descriptor can make a message's `correlationId` the key. The alias then applies only to messages without one.

use std::sync::Arc;

use baton_model::{
    process::{Correlation, Initiate, Key, KeyRule, NodeId, SetId, VariableId},
    soap::shape::MessageShape,
    wsdl::DataType,
};
use baton_xml::{Node, QName};

use super::Compiler;
use crate::bpel::{
    data::{
        header::HeaderName,
        key::{Alias, Holder, canonical},
    },
    descriptor::report,
    document::{Construct, Kind},
};

#[derive(Clone)]
pub struct Set {
    id: SetId,
    properties: Vec<QName>,
    /// For a set whose key is the `correlationId`: a hidden variable that keeps it for the messages that go out.
    carried: Option<VariableId>,
}

/// The correlations of one message of an activity.
#[derive(Default)]
pub struct Correlations {
    pub all: Vec<Correlation>,
    /// Those whose key is the `correlationId`, each with the variable that keeps it.
    pub carried: Vec<(VariableId, Correlation)>,
}

impl Correlations {
    /// Those that can be checked on a response, which has no `correlationId` of its own.
    pub fn for_response(mut self) -> Vec<Correlation> {
        let is_carried = |used: &Correlation| self.carried.iter().any(|(_, carried)| carried.set == used.set);
        self.all.retain(|used| used.initiate == Initiate::Yes || !is_carried(used));
        self.all
    }
}

impl Compiler<'_> {
    pub fn declare_set(&mut self, declaration: &Node, owner: NodeId) -> Option<()> {
        let (name, properties) = (declaration.token("name")?, declaration.qnames("properties"));
        let mut settings = self.settings.sets.iter().filter(|set| set.name == name);
        let remember = settings.clone().find_map(|set| set.remember);
        let setting = settings.find(|set| set.is_in_header).map(|set| &set.origin);
        if let Some(origin) = setting.filter(|_| properties.len() != 1) {
            let message = format!("a correlationId is one value, and `{name}` has {} properties", properties.len());
            report(origin, message + "; use a set with one", self.diagnostics);
        }
        let carried = setting.map(|_| self.builder.hidden_variable(name, owner));
        let set = Set { id: self.builder.set(name, owner), properties, carried };
        self.builder.set_mut(set.id).remember = remember;
        self.declared.sets.insert(declaration.clone(), set);
        Some(())
    }

    pub fn correlations(
        &mut self,
        elements: impl Iterator<Item = Node>,
        message: &Arc<MessageShape>,
    ) -> Option<Correlations> {
        let mut found = Correlations::default();
        for element in elements {
            let declaration = self.source.resolve_attribute(&element, Kind::CorrelationSet, "set")?;
            let set = self.declared.sets.get(declaration)?.clone();
            let correlation =
                Correlation { set: set.id, initiate: element.initiate(), key: self.key_rule(&set, message)? };
            found.carried.extend(set.carried.map(|variable| (variable, correlation.clone())));
            found.all.push(correlation);
        }
        Some(found)
    }

    fn key_rule(&mut self, set: &Set, message: &Arc<MessageShape>) -> Option<KeyRule> {
        let aliases = set.properties.iter().map(|name| self.alias(name, message)).collect::<Option<Vec<_>>>()?;
        let names: Vec<_> = set.properties.iter().map(QName::to_string).collect();
        let is_carried = set.carried.is_some();
        let field = if is_carried { "correlationId, or else " } else { "" };
        Some(KeyRule::new(&format!("{field}{} of {}", names.join(", "), message.name), move |message| {
            let parts = aliases.iter().map(|alias| match &message.fields.correlation_id {
                Some(id) if is_carried => Ok(canonical(id, alias.base)),
                _ => alias.read(message),
            });
            parts.collect::<Result<_, _>>().map(Key::new)
        }))
    }

    fn alias(&mut self, property: &QName, message: &Arc<MessageShape>) -> Option<Alias> {
        let alias = self.definitions.alias(property, &DataType::Message(message.name.clone()))?;
        let data = self.definitions.properties.get(property)?.content.as_ref()?;
        let header = alias.origin.node.token("header");
        let (holder, query) = match alias.part.as_deref().or(header).and_then(|part| message.index(part)) {
            Some(part) => {
                (Holder::Part(Arc::clone(message), part), self.query_in(&message.parts[part], alias.query.as_ref())?)
            }
            None => {
                (Holder::Header(HeaderName::new(header?, self.definitions)), self.optional_query(alias.query.as_ref())?)
            }
        };
        Some(Alias { holder, query, base: self.shapes.base(data).unwrap_or("string") })
    }
}
