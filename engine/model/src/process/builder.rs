//! Fills the tables of a [`Process`]. Both compilers use it.
//!
//! Ids are handed out in the order asked for, so a compiler that walks its source in one order gives stable ids.

use std::sync::Arc;

use baton_xml::Position;

use super::{
    Activity, Behaviours, CorrelationSet, Exchange, ExchangeId, Inbound, InboundId, Language, Link, LinkId, Node,
    NodeId, Operation, Process, Recipient, SetId, Variable, VariableId,
};

pub struct Builder(Process);

/// Appends a row and gives its index. The size of a deployment keeps that far below `u32::MAX`.
fn push<T>(table: &mut Vec<T>, row: T) -> u32 {
    table.push(row);
    (table.len() - 1) as u32
}

impl Builder {
    pub fn new(name: &str, language: Language, file: &str) -> Self {
        Self(Process { name: name.into(), language, file: file.to_owned(), ..Process::default() })
    }

    pub fn with_behaviours(self, behaviours: Behaviours) -> Self {
        Self(Process { behaviours, ..self.0 })
    }

    /// A node that is `empty` until [`Self::fill`]. The first one is the process's own scope.
    pub fn reserve(
        &mut self,
        parent: Option<NodeId>,
        element: &'static str,
        name: Option<&str>,
        position: Position,
    ) -> NodeId {
        let name = name.map(Arc::from);
        let node = Node { parent, element, name, position, join: None, sources: Vec::new(), activity: Activity::Empty };
        NodeId(push(&mut self.0.nodes, node))
    }

    pub fn fill(&mut self, id: NodeId, activity: Activity) {
        self.node_mut(id).activity = activity;
    }

    pub fn node_mut(&mut self, id: NodeId) -> &mut Node {
        &mut self.0.nodes[id.0 as usize]
    }

    pub fn variable(&mut self, name: &str, owner: NodeId) -> VariableId {
        VariableId(push(&mut self.0.variables, Variable { name: name.into(), owner, hidden: false }))
    }

    pub fn hidden_variable(&mut self, name: &str, owner: NodeId) -> VariableId {
        VariableId(push(&mut self.0.variables, Variable { name: name.into(), owner, hidden: true }))
    }

    pub fn set(&mut self, name: &str, owner: NodeId) -> SetId {
        SetId(push(&mut self.0.sets, CorrelationSet { name: name.into(), owner, remember: None }))
    }

    pub fn set_mut(&mut self, id: SetId) -> &mut CorrelationSet {
        &mut self.0.sets[id.0 as usize]
    }

    /// A link whose ends are its flow until [`Self::link_mut`] sets them.
    pub fn link(&mut self, name: &str, flow: NodeId) -> LinkId {
        let link = Link { name: name.into(), owner: flow, source: flow, target: flow, transition: None };
        LinkId(push(&mut self.0.links, link))
    }

    pub fn link_mut(&mut self, id: LinkId) -> &mut Link {
        &mut self.0.links[id.0 as usize]
    }

    pub fn exchange(&mut self, operation: &str, owner: NodeId) -> ExchangeId {
        ExchangeId(push(&mut self.0.exchanges, Exchange { operation: operation.into(), owner }))
    }

    pub fn inbound(&mut self, inbound: Inbound) -> InboundId {
        InboundId(push(&mut self.0.inbounds, inbound))
    }

    /// The operation of this name, which starts out one-way.
    pub fn operation(&mut self, name: &str) -> &mut Operation {
        let operations = &mut self.0.operations;
        let index = operations.iter().position(|operation| &*operation.name == name).unwrap_or_else(|| {
            let name = name.into();
            push(
                operations,
                Operation { name, alias: None, request_reply: false, allows_get: false, admit: None, input: None },
            ) as usize
        });
        &mut operations[index]
    }

    pub fn schedule(&mut self, schedule: super::Schedule) {
        self.0.schedules.push(schedule);
    }

    pub fn recipient(&mut self, recipient: Recipient) {
        self.0.recipients.push(recipient);
    }

    pub fn callee(&mut self, callee: super::Callee, position: Position) {
        self.0.callees.push((callee, position));
    }

    pub fn connector_source(&mut self, source: super::ConnectorSource) {
        self.0.connector_sources.push(source);
    }

    pub fn connector_call(&mut self, node: NodeId, call: super::ConnectorCall) {
        self.0.connector_calls.push((node, call));
    }

    pub fn service(&mut self, service: crate::soap::Service) {
        self.0.services.push(service);
    }

    /// What has been built so far.
    pub fn process(&self) -> &Process {
        &self.0
    }

    pub fn finish(self) -> Process {
        self.0
    }
}
