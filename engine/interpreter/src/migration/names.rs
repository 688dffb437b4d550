//! The counterpart of everything that a state refers to by id: the one of the same name in the matching activity.

use std::{collections::BTreeMap, hash::Hash};

use baton_model::{
    Process,
    process::{ExchangeId, InboundId, LinkId, NodeId, SetId, VariableId},
};

use super::{
    Plan,
    matching::Matching,
    shape::{self, pair},
};

pub struct Names<'p> {
    pub from: &'p Process,
    pub to: &'p Process,
    pub nodes: Matching<'p>,
    pub variables: Pairs<VariableId>,
    pub sets: Pairs<SetId>,
    pub links: Pairs<LinkId>,
    pub exchanges: Pairs<ExchangeId>,
    pub inbounds: Pairs<InboundId>,
}

pub struct Pairs<Id> {
    forward: BTreeMap<Id, Id>,
    backward: BTreeMap<Id, Id>,
}

impl<Id: Copy + Ord> Pairs<Id> {
    fn new() -> Self {
        Self { forward: BTreeMap::new(), backward: BTreeMap::new() }
    }

    pub fn forward(&self, old: Id) -> Option<Id> {
        self.forward.get(&old).copied()
    }

    pub fn backward(&self, new: Id) -> Option<Id> {
        self.backward.get(&new).copied()
    }

    /// Also pairs, by their keys, those that have no counterpart yet.
    fn and<K: Eq + Hash>(mut self, old: impl Iterator<Item = (K, Id)>, new: impl Iterator<Item = (K, Id)>) -> Self {
        let old = old.filter(|(_, id)| self.forward(*id).is_none());
        for (old, new) in pair(old, new.filter(|(_, id)| self.backward(*id).is_none())) {
            self.forward.insert(old, new);
            self.backward.insert(new, old);
        }
        self
    }

    /// The same for the rows of a table in each version. `key` gives a row's owner, and its name there.
    fn and_rows<'p, Row, K: Eq + Hash>(
        self,
        nodes: &Matching,
        (old, new): (&'p [Row], &'p [Row]),
        id: fn(u32) -> Id,
        key: impl Fn(&'p Row) -> (NodeId, K),
    ) -> Self {
        let old = old.iter().map(&key).map(|(owner, name)| (nodes.forward(owner).map(|(new, _)| new), name));
        let new = new.iter().map(&key).map(|(owner, name)| (Some(owner), name));
        self.and(old.zip((0..).map(id)), new.zip((0..).map(id)))
    }
}

impl<'p> Names<'p> {
    pub fn new(from: &'p Process, to: &'p Process, mapping: &[(String, String)], plan: &mut Plan) -> Self {
        let nodes = Matching::new(from, to, mapping, plan);
        let (variables, inbounds) = ((&from.variables[..], &to.variables[..]), (&from.inbounds[..], &to.inbounds[..]));
        let exchanges = (&from.exchanges[..], &to.exchanges[..]);
        Self {
            from,
            to,
            variables: Pairs::new().and_rows(&nodes, variables, VariableId, |it| (it.owner, (&it.name, it.hidden))),
            sets: Pairs::new().and_rows(&nodes, (&from.sets, &to.sets), SetId, |it| (it.owner, &it.name)),
            links: Pairs::new().and_rows(&nodes, (&from.links, &to.links), LinkId, |it| (it.owner, &it.name)),
            exchanges: Pairs::new().and_rows(&nodes, exchanges, ExchangeId, |it| (it.owner, &it.operation)),
            inbounds: Pairs::new()
                .and_rows(&nodes, inbounds, InboundId, |it| (it.node, (it.channels.first(), shape::selector(it))))
                .and_rows(&nodes, inbounds, InboundId, |it| (it.node, it.channels.first())),
            nodes,
        }
    }

    pub fn node(&self, old: NodeId) -> Option<NodeId> {
        self.nodes.forward(old).map(|(new, _)| new)
    }

    /// The indexes of the alarms of a pick or scope: paired by their times, then by what they run, then in order.
    pub fn alarms(&self, old: NodeId, new: NodeId) -> Pairs<u32> {
        let (old, new) = (shape::alarms(self.from, old), shape::alarms(self.to, new));
        Pairs::new()
            .and(old.iter().map(|it| it.0).zip(0..), new.iter().map(|it| it.0).zip(0..))
            .and(old.iter().map(|it| self.node(it.1)).zip(0..), new.iter().map(|it| Some(it.1)).zip(0..))
            .and(old.iter().map(|_| ()).zip(0..), new.iter().map(|_| ()).zip(0..))
    }
}
