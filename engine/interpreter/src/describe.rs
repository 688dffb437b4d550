//! An instance as an operator sees it.

use std::sync::Arc;

use baton_model::{
    CallId, Channel, Fault, Process, Timestamp, Value,
    process::{Activity, NodeId},
};

use crate::{
    SetKey, State, Status, correlation,
    frame::{Frame, FrameId, Kind, LinkState},
    variables,
};

#[derive(Clone, Debug, PartialEq)]
pub struct Description {
    pub status: Status,
    /// Those that are set, by name. The process's own outlast it.
    pub variables: Vec<(Arc<str>, Value)>,
    pub waiting_for: Vec<Waiting>,
    /// The process's own outlast it.
    pub correlations: Vec<SetKey>,
    /// The cause of the incident, or the fault that ended the instance.
    pub fault: Option<Problem>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    /// Its `activity` is the label of `node`.
    pub fault: Fault,
    pub node: Option<NodeId>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Waiting {
    pub node: NodeId,
    pub label: String,
    pub what: Awaited,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Awaited {
    Message {
        channel: Channel,
        keys: Vec<SetKey>,
        selector: Option<String>,
    },
    Timer {
        due: Timestamp,
    },
    Call {
        id: CallId,
        target: String,
        /// Set between two attempts.
        retry_at: Option<Timestamp>,
    },
    Link {
        name: Arc<str>,
    },
    /// Its turn among the isolated scopes.
    Isolation,
}

impl State {
    pub fn describe(&self, process: &Process) -> Description {
        let variables = variables::by_name(self, process)
            .into_iter()
            .filter_map(|(name, (id, variable))| {
                Some((name.clone(), self.tree[id].locals.variables.get(&variable)?.clone()))
            })
            .collect();
        let fault = self.failure.as_ref().map(|failure| &failure.raised);
        Description {
            status: self.status,
            variables,
            waiting_for: self.waiting_for(process),
            correlations: self.known_keys(process).into_iter().collect(),
            fault: fault.map(|raised| Problem { fault: raised.fault.clone(), node: raised.node }),
        }
    }

    fn waiting_for(&self, process: &Process) -> Vec<Waiting> {
        let mut found: Vec<_> = self.isolated.iter().skip(1).map(|step| (step.0, Awaited::Isolation)).collect();
        for (id, frame) in self.tree.iter() {
            found.extend(self.messages(process, id, frame).into_iter().map(|what| (id, what)));
            match &frame.kind {
                Kind::Invoke(calling) => found.extend(calling.describe(id, frame).map(|what| (id, what))),
                _ => found.extend(frame.timers.iter().map(|timer| (id, Awaited::Timer { due: timer.due }))),
            }
            if let Activity::Flow(_) = process[frame.node].activity {
                found.extend(frame.links.iter().filter_map(|(link, state)| match state {
                    LinkState::Awaited(target) => Some((*target, Awaited::Link { name: process[*link].name.clone() })),
                    LinkState::Known(_) => None,
                }));
            }
        }
        found.sort_by_key(|(id, _)| *id);
        let live = found.into_iter().filter_map(|(id, what)| Some((self.tree.get(id).filter(|f| !f.halted)?, what)));
        live.map(|(frame, what)| Waiting { node: frame.node, label: process[frame.node].label(), what }).collect()
    }

    fn messages(&self, process: &Process, id: FrameId, frame: &Frame) -> Vec<Awaited> {
        let mut messages = Vec::new();
        for wait in &frame.waits {
            let inbound = &process[wait.inbound];
            let keys = inbound.correlations.iter().filter_map(|used| {
                correlation::key(&self.tree, process, id, used.set)
                    .map(|key| correlation::named(process, used.set, key))
            });
            messages.extend(inbound.channels.iter().map(|channel| Awaited::Message {
                channel: channel.clone(),
                keys: keys.clone().collect(),
                selector: wait.selector(process).map(String::from),
            }));
        }
        messages
    }
}
