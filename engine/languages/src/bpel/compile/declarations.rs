//! What scopes declare: variables, partner links, correlation sets and message exchanges, each by its element.

use std::{
    any::Any,
    collections::{BTreeSet, HashMap, HashSet},
    rc::Rc,
    sync::Arc,
};

use baton_model::process::{ExchangeId, LinkId, NodeId, VariableId};
use baton_xml::Node;

use super::{Compiler, correlation::Set};
use crate::bpel::{
    data::{endpoint::Partner, lvalue::Variable},
    document::{Construct, Kind},
};

/// The scope or `messageExchange` that declares an exchange, a partner link's declaration, and an operation.
type ExchangeKey = (Node, Node, String);

#[derive(Default)]
pub struct Declared {
    /// Whatever the dialect keeps while it compiles.
    pub dialect: Vec<Rc<dyn Any>>,
    pub variables: HashMap<Node, Variable>,
    pub partners: HashMap<Node, Arc<Partner>>,
    /// The URLs that the deployment spells out. It is worked out again once another partner link is declared.
    pub written_addresses: Option<Arc<HashSet<String>>>,
    pub conversations: HashMap<Node, Arc<super::conversation::Conversation>>,
    pub sets: HashMap<Node, Set>,
    pub links: HashMap<Node, LinkId>,
    /// The hidden variable that says whether a variable is built path by path.
    pub growth_markers: HashMap<VariableId, VariableId>,
    /// The hidden variables in which a dialect keeps what a variable carries beside its value, by a name of its choice.
    pub attached: HashMap<(VariableId, String), Variable>,
    /// Those names, once the dialect has looked for them in the process.
    pub attached_names: Option<BTreeSet<String>>,
    scopes: HashMap<Node, NodeId>,
    exchanges: HashMap<ExchangeKey, ExchangeId>,
    /// The default exchanges on which something receives.
    default_exchanges: HashSet<ExchangeKey>,
}

impl Compiler<'_> {
    pub fn declare_all(&mut self, scope: &Node, id: NodeId) -> Option<()> {
        self.declared.scopes.insert(scope.clone(), id);
        match scope.parent() {
            Some(parent) if parent.local_name() == "forEach" => _ = self.declare_variable(&parent, "counterName", id),
            Some(parent) if parent.local_name() == "onEvent" => {
                self.declare_variable(&parent, "variable", id);
                parent.listed("fromParts").for_each(|part| _ = self.declare_variable(&part, "toVariable", id));
            }
            _ => {}
        }
        for variable in scope.listed("variables") {
            self.declare_variable(&variable, "name", id)?;
        }
        for link in scope.listed("partnerLinks") {
            self.require(&link, |compiler| compiler.declare_partner_link(&link, id))?;
            self.declare_conversation(&link, id);
        }
        scope.listed("correlationSets").try_for_each(|set| self.declare_set(&set, id))
    }

    pub fn declare_variable(&mut self, declaration: &Node, attribute: &str, owner: NodeId) -> Option<Variable> {
        let name = declaration.token(attribute)?;
        let shape = self.shapes.of(name, self.source.variable_type(declaration, self.definitions)?)?;
        let variable = Variable { id: self.builder.variable(name, owner), name: name.into(), shape };
        self.declared.variables.insert(declaration.clone(), variable.clone());
        Some(variable)
    }

    pub fn variable(&self, at: &Node, name: &str) -> Option<Variable> {
        self.declared.variables.get(self.source.resolve(at, Kind::Variable, name)?).cloned()
    }

    pub fn variable_in(&self, at: &Node, attribute: &str) -> Option<Variable> {
        self.variable(at, at.token(attribute)?)
    }

    pub fn link(&self, at: &Node, name: &str) -> Option<LinkId> {
        self.declared.links.get(self.source.resolve(at, Kind::Link, name)?).copied()
    }

    pub fn plan_default_exchanges(&mut self) {
        for activity in self.source.constructs() {
            if matches!(activity.local_name(), "receive" | "onMessage" | "onEvent")
                && activity.attribute("messageExchange").is_none()
                && let Some(key) = self.default_exchanges(activity).into_iter().next()
            {
                self.declared.default_exchanges.insert(key);
            }
        }
    }

    /// The default exchanges around an activity, the nearest first. The process has one, and so has the scope of each
    /// `onEvent` and parallel `forEach`.
    fn default_exchanges(&self, activity: &Node) -> Vec<ExchangeKey> {
        let repeats =
            |it: Node| it.local_name() == "onEvent" || (it.local_name() == "forEach" && it.is_set("parallel"));
        let own = activity.activity().filter(|_| activity.local_name() == "onEvent");
        let holders = own.into_iter().chain(activity.lineage()).filter(|node| {
            node.local_name() == "process" || (node.local_name() == "scope" && node.parent().is_some_and(repeats))
        });
        holders.filter_map(|holder| self.exchange_key(holder, activity)).collect()
    }

    fn exchange_key(&self, declarer: Node, activity: &Node) -> Option<ExchangeKey> {
        let link = self.source.resolve_attribute(activity, Kind::PartnerLink, "partnerLink")?;
        Some((declarer, link.clone(), activity.token("operation")?.to_owned()))
    }

    /// A `reply` passes over a default exchange on which nothing receives, since it can only mean one further out.
    pub fn exchange(&mut self, activity: &Node, operation: &str) -> Option<ExchangeId> {
        let key = match self.source.resolve_attribute(activity, Kind::MessageExchange, "messageExchange") {
            Some(declaration) => self.exchange_key(declaration.clone(), activity)?,
            None => {
                let around = self.default_exchanges(activity);
                around.iter().find(|key| self.declared.default_exchanges.contains(key)).or(around.last())?.clone()
            }
        };
        let owner = key.0.lineage().find_map(|node| self.declared.scopes.get(&node).copied())?;
        Some(*self.declared.exchanges.entry(key).or_insert_with(|| self.builder.exchange(operation, owner)))
    }
}
