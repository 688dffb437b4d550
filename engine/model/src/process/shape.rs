//! The shape of a process: all that stored instances, history and parked messages refer to by number.
//!
//! Each version is stored with the digest of this description, and does not run if its source compiles to another. So
//! **the text for an existing source must never change.** It leaves out expressions and attributes, which no stored
//! number refers to. A new kind of activity or table adds text only for the processes that use it.

use std::fmt::Display;

use sha2::{Digest, Sha256};

use super::{Activity, InboundId, NodeId, Process};
use crate::Channel;

impl Process {
    pub fn shape_digest(&self) -> [u8; 32] {
        Sha256::digest(self.shape().join("\n")).into()
    }

    /// A line for each row of each table, in the order of their ids.
    fn shape(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for node in &self.nodes {
            let (parent, name) = (nodes(node.parent), text(node.name.as_deref().unwrap_or_default()));
            lines.push(format!("node {} {name} in {parent}: {}", node.element, parts(&node.activity)));
        }
        // It tells apart siblings that look alike. Lines and columns would too, but there are many ways to count those.
        let mut written = Vec::from_iter(self.nodes.iter().zip(0..).filter(|(node, _)| !node.element.is_empty()));
        written.sort_by_key(|(node, id)| (node.position.line, node.position.column, *id));
        lines.push(format!("written {}", list(written.iter().map(|(_, id)| id))));

        lines.extend(self.variables.iter().map(|one| format!("variable {} of {}", text(&one.name), one.owner.0)));
        lines.extend(self.sets.iter().map(|one| format!("set {} of {}", text(&one.name), one.owner.0)));
        lines.extend(self.exchanges.iter().map(|one| format!("exchange {} of {}", text(&one.operation), one.owner.0)));
        for link in &self.links {
            lines.push(format!("link {} of {}", text(&link.name), nodes([link.owner, link.source, link.target])));
        }
        for inbound in &self.inbounds {
            let channels = list(inbound.channels.iter().map(channel));
            let sets = list(inbound.correlations.iter().map(|used| used.set.0));
            lines.push(format!("inbound at {} on {channels} with {sets}", inbound.node.0));
        }
        lines
    }
}

/// The kind, which decides what a frame holds, and the parts, which a frame may refer to by their place.
fn parts(activity: &Activity) -> String {
    let branch = |inbound: InboundId, body: Option<NodeId>| format!("{}>{}", inbound.0, nodes(body));
    match activity {
        Activity::Empty => "empty".to_owned(),
        Activity::Assign(..) => "assign".to_owned(),
        Activity::Log { .. } => "log".to_owned(),
        Activity::Wait(..) => "wait".to_owned(),
        Activity::Throw(..) => "throw".to_owned(),
        Activity::Rethrow => "rethrow".to_owned(),
        Activity::Exit => "exit".to_owned(),
        Activity::Compensate { target } => format!("compensate {}", nodes(*target)),
        Activity::Pick(pick) => {
            let messages = list(pick.messages.iter().map(|(inbound, body)| branch(*inbound, *body)));
            format!("pick {messages} {}", nodes(pick.alarms.iter().map(|(_, body)| *body)))
        }
        Activity::Aggregate(aggregate) => {
            let closer = list(aggregate.closer.map(|closer| closer.0));
            format!("aggregate {} {closer}", branch(aggregate.part, Some(aggregate.body)))
        }
        Activity::Resequence(ordered) => {
            format!("resequence {} {}", branch(ordered.inbound, Some(ordered.body)), ordered.set.0)
        }
        Activity::Reply(reply) => format!("reply {}", reply.exchange.0),
        Activity::Send(..) => "send".to_owned(),
        Activity::Invoke(..) => "invoke".to_owned(),
        Activity::Sequence(children) => format!("sequence {}", nodes(children.iter().copied())),
        Activity::Flow(children) => format!("flow {}", nodes(children.iter().copied())),
        Activity::If { branches, otherwise } => {
            format!("if {} {}", nodes(branches.iter().map(|(_, body)| *body)), nodes(*otherwise))
        }
        Activity::While { body, .. } => format!("while {}", body.0),
        Activity::RepeatUntil { body, .. } => format!("repeatUntil {}", body.0),
        Activity::ForEach(for_each) => format!("forEach {}", for_each.body.0),
        Activity::Scope(scope) => {
            let (catches, alarms) =
                (nodes(scope.catches.iter().copied()), nodes(scope.alarms.iter().map(|it| it.body)));
            let events = list(scope.events.iter().map(|(inbound, body)| branch(*inbound, Some(*body))));
            let (compensation, termination) = (nodes(scope.compensation), nodes(scope.termination));
            format!("scope {} {catches} {events} {alarms} {compensation} {termination}", scope.body.0)
        }
        Activity::Catch(catch) => format!("catch {}", catch.body.0),
    }
}

fn channel(channel: &Channel) -> String {
    match channel {
        Channel::Operation(name) => format!("operation {}", text(name)),
        Channel::Queue(name) => format!("queue {}", text(name)),
        Channel::Topic(name) => format!("topic {}", text(name)),
    }
}

/// With its length, so that no name can pass for more of the description.
fn text(name: &str) -> String {
    format!("{}:{name}", name.len())
}

fn nodes(ids: impl IntoIterator<Item = NodeId>) -> String {
    list(ids.into_iter().map(|id| id.0))
}

fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    format!("[{}]", Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(","))
}
