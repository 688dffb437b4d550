//! What the parts of a definition are recognised by, in another version.

use std::{
    collections::HashMap,
    hash::Hash,
    mem::{Discriminant, discriminant},
};

use baton_model::{
    Channel, Process,
    process::{Activity, Inbound, InboundId, NodeId, Rounds, Selection, Timer},
};

/// What a node is to its parent.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Role<'p> {
    /// Of a scope, or the place of any child that has no special one.
    Body,
    Else,
    Message(Option<&'p Channel>),
    Alarm,
    Catch,
    Compensation,
    Termination,
}

pub fn role(process: &Process, node: NodeId) -> Role<'_> {
    let on_message = |inbound: InboundId| Role::Message(process[inbound].channels.first());
    match process[node].parent.map(|parent| &process[parent].activity) {
        Some(Activity::If { otherwise, .. }) if *otherwise == Some(node) => Role::Else,
        Some(Activity::Pick(pick)) => {
            pick.messages.iter().find(|(_, body)| *body == Some(node)).map_or(Role::Alarm, |it| on_message(it.0))
        }
        Some(Activity::Scope(scope)) if scope.compensation == Some(node) => Role::Compensation,
        Some(Activity::Scope(scope)) if scope.termination == Some(node) => Role::Termination,
        Some(Activity::Scope(scope)) if scope.catches.contains(&node) => Role::Catch,
        Some(Activity::Scope(scope)) if scope.body != node => {
            scope.events.iter().find(|(_, body)| *body == node).map_or(Role::Alarm, |it| on_message(it.0))
        }
        _ => Role::Body,
    }
}

pub fn nodes(process: &Process) -> impl DoubleEndedIterator<Item = NodeId> + use<> {
    (0..process.nodes.len() as u32).map(NodeId)
}

pub fn kind(process: &Process, node: NodeId) -> Discriminant<Activity> {
    discriminant(&process[node].activity)
}

pub fn is_sequence(process: &Process, node: NodeId) -> bool {
    matches!(process[node].activity, Activity::Sequence(_))
}

/// The label of the node, or of the nearest one around it that the author wrote.
pub fn label(process: &Process, node: NodeId) -> String {
    let written = process.lineage(node).find(|node| !process[*node].element.is_empty());
    process[written.unwrap_or(node)].label()
}

pub fn inbounds(process: &Process, node: NodeId) -> impl Iterator<Item = (InboundId, &Inbound)> {
    (0..).map(InboundId).zip(&process.inbounds).filter(move |(_, inbound)| inbound.node == node)
}

pub fn source(inbound: &Inbound) -> String {
    inbound.channels.first().map(Channel::to_string).unwrap_or_default()
}

pub fn selector(inbound: &Inbound) -> Option<(bool, &str)> {
    inbound.selector.as_ref().map(|selection| match selection {
        Selection::Fixed(text) => (false, text.as_str()),
        Selection::Computed(expression) => (true, expression.text()),
    })
}

/// The alarms of a pick or scope, each as the text of its times and its activity.
pub fn alarms(process: &Process, node: NodeId) -> Vec<([&str; 2], NodeId)> {
    match &process[node].activity {
        Activity::Pick(pick) => pick.alarms.iter().map(|(timer, body)| ([timer_text(timer), ""], *body)).collect(),
        Activity::Scope(scope) => Vec::from_iter(scope.alarms.iter().map(|alarm| {
            let every = alarm.repeat_every.as_ref().map_or("", |every| every.text());
            ([alarm.first.as_ref().map_or("", timer_text), every], alarm.body)
        })),
        _ => Vec::new(),
    }
}

fn timer_text(timer: &Timer) -> &str {
    match timer {
        Timer::For(span) => span.text(),
        Timer::Until(deadline) => deadline.text(),
    }
}

/// What the activity itself says, leaving out those inside it. Empty if that is nothing much.
pub fn content(process: &Process, node: NodeId) -> String {
    match &process[node].activity {
        Activity::Assign(changes) => changes.text().into(),
        Activity::Log { text, .. } => text.text().into(),
        Activity::Wait(timer) => timer_text(timer).into(),
        Activity::Throw(fault) => fault.text().into(),
        Activity::Reply(reply) => format!("{} {}", process[reply.exchange].operation, reply.response.text()),
        Activity::Send(send) => send.message.text().into(),
        Activity::Invoke(invoke) => invoke.call.text().into(),
        Activity::If { branches, .. } => branches.iter().map(|(condition, _)| condition.text()).collect(),
        Activity::While { condition, .. } | Activity::RepeatUntil { condition, .. } => condition.text().into(),
        Activity::ForEach(for_each) => match &for_each.rounds {
            Rounds::Counter { last, .. } => last.text().into(),
            Rounds::Items(items) => items.text().into(),
        },
        Activity::Catch(catch) => catch.name.as_ref().map(ToString::to_string).unwrap_or_default(),
        Activity::Scope(_) | Activity::Sequence(_) => String::new(),
        _ => inbounds(process, node).map(|(_, inbound)| source(inbound)).collect(),
    }
}

/// The old and new items that share each key, in their order.
pub fn group<K: Eq + Hash, T>(
    old: impl IntoIterator<Item = (K, T)>,
    new: impl IntoIterator<Item = (K, T)>,
) -> impl Iterator<Item = (Vec<T>, Vec<T>)> {
    let mut groups = HashMap::<K, (Vec<T>, Vec<T>)>::new();
    old.into_iter().for_each(|(key, item)| groups.entry(key).or_default().0.push(item));
    new.into_iter().for_each(|(key, item)| groups.entry(key).or_default().1.push(item));
    groups.into_values()
}

/// Pairs the items that share a key, in order. Where one version has more of them, any pairing would be a guess.
pub fn pair<K: Eq + Hash, T>(
    old: impl IntoIterator<Item = (K, T)>,
    new: impl IntoIterator<Item = (K, T)>,
) -> Vec<(T, T)> {
    let even = group(old, new).filter(|(old, new)| old.len() == new.len());
    even.flat_map(|(old, new)| old.into_iter().zip(new)).collect()
}
