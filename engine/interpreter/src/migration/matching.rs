//! Pairs the activities of two versions. Each pass takes only what the surer ones before it have left:
//!
//! 1. the operator's mapping;
//! 2. a name that occurs once in each version, and then likewise content;
//! 3. an activity that holds the same activities as another;
//! 4. within a pair, activities with the same content, and then those of one kind with the same neighbour.
//!
//! Sequences come and go as activities are added, so the passes look through them, and they are paired last.

use std::hash::Hash;

use baton_model::{
    Process,
    diagnostic::nearest,
    process::{Activity, NodeId},
};

use super::{
    MatchedBy, Plan,
    shape::{self, Role, content, group, is_sequence, kind, nodes, pair},
};
use crate::outline::is_within;

pub struct Matching<'p> {
    old: Side<'p>,
    new: Side<'p>,
}

struct Side<'p> {
    process: &'p Process,
    children: Vec<Vec<NodeId>>,
    counterparts: Vec<Option<(NodeId, MatchedBy)>>,
}

#[derive(Clone, Copy)]
enum Neighbour {
    Any,
    Before,
    After,
}

impl<'p> Side<'p> {
    fn new(process: &'p Process) -> Self {
        let mut children = vec![Vec::new(); process.nodes.len()];
        for (id, parent) in nodes(process).filter_map(|id| Some((id, process[id].parent?))) {
            children[parent.0 as usize].push(id);
        }
        Self { process, children, counterparts: vec![None; process.nodes.len()] }
    }

    fn counterpart(&self, node: NodeId) -> Option<NodeId> {
        self.counterparts[node.0 as usize].map(|(other, _)| other)
    }

    fn children(&self, node: NodeId) -> &[NodeId] {
        &self.children[node.0 as usize]
    }

    /// The node itself or, for a sequence, the activities that it runs.
    fn in_sequence(&self, node: NodeId) -> Vec<NodeId> {
        if is_sequence(self.process, node) { self.members(node) } else { vec![node] }
    }

    fn members(&self, node: NodeId) -> Vec<NodeId> {
        self.children(node).iter().flat_map(|child| self.in_sequence(*child)).collect()
    }

    fn unmatched<K>(&self, key: impl Fn(&'p Process, NodeId) -> Option<K>) -> Vec<(K, NodeId)> {
        let free = nodes(self.process).filter(|node| self.counterpart(*node).is_none());
        free.filter_map(|node| Some((key(self.process, node)?, node))).collect()
    }

    /// The unmatched members of `parent`, each with its role and its nearest neighbour that `anchor` knows.
    fn places(&self, parent: NodeId, side: Neighbour, anchor: impl Fn(NodeId) -> Option<NodeId>) -> Vec<Sibling<'p>> {
        let mut places = Vec::new();
        for child in self.children(parent) {
            let (role, mut in_sequence, mut neighbour) =
                (shape::role(self.process, *child), self.in_sequence(*child), None);
            if matches!(side, Neighbour::After) {
                in_sequence.reverse();
            }
            for node in in_sequence {
                match self.counterpart(node) {
                    None => places.push(Sibling { node, role, neighbour }),
                    Some(_) if matches!(side, Neighbour::Any) => {}
                    Some(_) => neighbour = anchor(node),
                }
            }
        }
        places
    }

    /// Those that the label means. An `invoke` with handlers is two nodes.
    fn labelled(&self, label: &str, version: &str) -> Result<Vec<NodeId>, String> {
        let written = nodes(self.process).filter(|node| !self.process[*node].element.is_empty());
        let labels: Vec<_> = written.map(|node| (node, self.process[node].label())).collect();
        let found: Vec<_> = labels.iter().filter(|(_, own)| own == label).map(|(node, _)| *node).collect();
        if found.is_empty() {
            let near = nearest(label, labels.iter().map(|(_, own)| own.as_str()));
            let hint = near.map(|near| format!("; did you mean {near:?}?")).unwrap_or_default();
            return Err(format!("the mapping names \"{label:.100}\", which the {version} version does not have{hint}"));
        }
        Ok(found)
    }
}

struct Sibling<'p> {
    node: NodeId,
    role: Role<'p>,
    /// By its id in the new version.
    neighbour: Option<NodeId>,
}

impl<'p> Matching<'p> {
    pub fn new(from: &'p Process, to: &'p Process, mapping: &[(String, String)], plan: &mut Plan) -> Self {
        let mut matching = Self { old: Side::new(from), new: Side::new(to) };
        matching.join(NodeId::ROOT, NodeId::ROOT, MatchedBy::Name);
        for (old, new) in mapping {
            matching.map(old, new).unwrap_or_else(|problem| plan.obstruct(problem));
        }
        matching.join_unique(MatchedBy::Name, |process, node| Some((process[node].name.clone()?, kind(process, node))));
        matching.join_unique(MatchedBy::Structure, |process, node| {
            Some((content(process, node), kind(process, node))).filter(|(content, _)| !content.is_empty())
        });
        let (sequences, others): (Vec<_>, Vec<_>) = nodes(from).partition(|node| is_sequence(from, *node));
        others.iter().rev().for_each(|node| matching.join_holder(*node));
        others.iter().for_each(|node| matching.join_members(*node));
        sequences.iter().rev().for_each(|node| matching.join_sequence(*node));
        matching
    }

    pub fn forward(&self, old: NodeId) -> Option<(NodeId, MatchedBy)> {
        self.old.counterparts[old.0 as usize]
    }

    pub fn backward(&self, new: NodeId) -> Option<NodeId> {
        self.new.counterpart(new)
    }

    fn join(&mut self, old: NodeId, new: NodeId, by: MatchedBy) {
        if by != MatchedBy::Structure || self.are_alike(old, new) {
            self.old.counterparts[old.0 as usize] = Some((new, by));
            self.new.counterparts[new.0 as usize] = Some((old, by));
        }
    }

    /// Whether, standing in the same place, they may be taken for the same activity.
    fn are_alike(&self, old: NodeId, new: NodeId) -> bool {
        let (from, to) = (self.old.process, self.new.process);
        let is_renamed = from[old].name.as_ref().zip(to[new].name.as_ref()).is_some_and(|(old, new)| old != new);
        !is_renamed
            && match (&from[old].activity, &to[new].activity) {
                // A receive that is given an alarm becomes a pick.
                (Activity::Pick(_), Activity::Pick(_)) => shape::inbounds(from, old).any(|(_, old)| {
                    shape::inbounds(to, new).any(|(_, new)| old.channels.first() == new.channels.first())
                }),
                (Activity::Catch(old), Activity::Catch(new)) => old.name == new.name,
                (Activity::Sequence(_), Activity::Sequence(_)) => true,
                _ => kind(from, old) == kind(to, new) && from[old].element == to[new].element,
            }
    }

    fn map(&mut self, old_label: &str, new_label: &str) -> Result<(), String> {
        let keyed = |side: &Side, nodes: Vec<NodeId>| {
            let free = nodes.into_iter().filter(|node| side.counterpart(*node).is_none());
            free.map(|node| (kind(side.process, node), node)).collect::<Vec<_>>()
        };
        let old = keyed(&self.old, self.old.labelled(old_label, "instance's")?);
        let pairs = pair(old, keyed(&self.new, self.new.labelled(new_label, "target")?));
        if pairs.is_empty() {
            return Err(format!(
                "{old_label} cannot be mapped to {new_label}: they must be activities of one kind, each mapped once"
            ));
        }
        pairs.into_iter().for_each(|(old, new)| self.join(old, new, MatchedBy::Mapping));
        Ok(())
    }

    fn join_unique<K: Eq + Hash>(&mut self, by: MatchedBy, key: impl Fn(&'p Process, NodeId) -> Option<K>) {
        for (old, new) in group(self.old.unmatched(&key), self.new.unmatched(&key)) {
            if let ([old], [new]) = (&old[..], &new[..]) {
                self.join(*old, *new, by);
            }
        }
    }

    fn join_holder(&mut self, old: NodeId) {
        let (from, to) = (self.old.process, self.new.process);
        let images: Vec<_> = self.old.members(old).into_iter().filter_map(|node| self.old.counterpart(node)).collect();
        let (None, Some(first)) = (self.old.counterpart(old), images.first()) else { return };
        let around = to.lineage(*first).skip(1).filter(|node| !is_sequence(to, *node));
        let holder = around
            .take_while(|node| self.backward(*node).is_none())
            .find(|node| self.are_alike(old, *node) && images.iter().all(|image| is_within(to, *image, *node)));
        let holds_no_others = |new: &NodeId| {
            let mut origins = self.new.members(*new).into_iter().filter_map(|node| self.backward(node));
            origins.all(|origin| is_within(from, origin, old))
        };
        if let Some(new) = holder.filter(holds_no_others) {
            self.join(old, new, MatchedBy::Structure);
        }
    }

    fn join_members(&mut self, old: NodeId) {
        use Neighbour::{After, Any, Before};
        let Some(new) = self.old.counterpart(old) else { return };
        for (by_content, side) in [(true, Any), (true, Before), (true, After), (false, Before), (false, After)] {
            let keyed = |process: &'p Process, places: Vec<Sibling<'p>>| {
                places.into_iter().map(move |Sibling { node, role, neighbour }| {
                    let content = by_content.then(|| (process[node].name.clone(), content(process, node)));
                    ((role, neighbour, kind(process, node), content), node)
                })
            };
            let olds = keyed(self.old.process, self.old.places(old, side, |node| self.old.counterpart(node)));
            for (old, new) in pair(olds, keyed(self.new.process, self.new.places(new, side, Some))) {
                self.join(old, new, MatchedBy::Structure);
            }
        }
    }

    /// A sequence that has yet to begin, or has just ended, does so as a whole. So its counterpart must hold the same
    /// activities, or the instance would repeat some, or miss them.
    fn join_sequence(&mut self, old: NodeId) {
        let (from, to) = (self.old.process, self.new.process);
        let images: Vec<_> = self.old.members(old).into_iter().filter_map(|node| self.old.counterpart(node)).collect();
        let holds_the_same = |new: NodeId| {
            let mut origins = self.new.members(new).into_iter().filter_map(|node| self.backward(node));
            images.iter().all(|image| is_within(to, *image, new)) && origins.all(|origin| is_within(from, origin, old))
        };
        let children = self.old.children(old).iter().filter_map(|child| self.old.counterpart(*child));
        let mut holders = children.flat_map(|new| to.lineage(new).skip(1).take_while(|node| is_sequence(to, *node)));
        let found = holders.find(|new| self.backward(*new).is_none() && holds_the_same(*new));
        if let (None, Some(new)) = (self.old.counterpart(old), found) {
            self.join(old, new, MatchedBy::Structure);
        }
    }
}
