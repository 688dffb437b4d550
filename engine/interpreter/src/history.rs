//! What happened to an instance in one turn. The row that stores it has the time.

use std::collections::HashMap;

use baton_model::{
    CallId, Channel, Destination, Fault, Fields, MessageId, Property, Value,
    credential::{self, HIDDEN},
    process::{Key, LogLevel, NodeId, SetId, VariableId},
    setting::SettingValues,
};
use serde::{Deserialize, Serialize};

pub use crate::changes::{Change, made_whole};
use crate::{
    DecodeError, Encoded, Status, changes,
    codec::{self, HoldsValues, Visitor},
};

/// How many entries a turn keeps. Changes of status are kept beyond it.
pub const MAX_ENTRIES: usize = 1000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// Absent for what an operator did, and for what concerns the whole instance.
    #[serde(rename = "n", default, skip_serializing_if = "Option::is_none")]
    pub node: Option<NodeId>,
    #[serde(rename = "w")]
    pub what: Happening,
    /// Those that it happened in, innermost first. History of format 1 has none.
    #[serde(rename = "r", default, skip_serializing_if = "Vec::is_empty")]
    pub rounds: Vec<Round>,
}

impl Entry {
    /// One that is in no round.
    pub fn new(node: Option<NodeId>, what: Happening) -> Self {
        Self { node, what, rounds: Vec::new() }
    }
}

/// One run of the body of a `forEach` or of an event handler. It has variables of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Round {
    /// No other round of the instance has it.
    #[serde(rename = "s")]
    pub serial: u64,
    #[serde(rename = "b")]
    pub body: NodeId,
    /// Its place in its `forEach`, from 0. Absent while it is compensated.
    #[serde(rename = "i", default, skip_serializing_if = "Option::is_none")]
    pub index: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Happening {
    #[serde(rename = "E")]
    Entered,
    #[serde(rename = "C")]
    Completed,
    /// Its join condition was false, or an operator skipped it.
    Skipped,
    Terminated,
    /// The activity raised the fault.
    Faulted(Box<Fault>),
    /// The scope ended by passing a fault on.
    Failed,
    /// The scope's compensation began.
    Compensating,
    Compensated,
    /// With the message's fields, if it has any. Its HTTP headers count only where a key is made from them.
    #[serde(rename = "R")]
    Received(Channel, MessageId, Value, #[serde(default, skip_serializing_if = "Option::is_none")] Option<Box<Fields>>),
    Sent(Destination, MessageId, Value, #[serde(default, skip_serializing_if = "Option::is_none")] Option<Box<Fields>>),
    /// With the status and body.
    Replied(u16, Option<Value>),
    /// With the target and the request's body.
    Called(CallId, String, Value),
    /// With the status and body.
    Answered(CallId, u16, Option<Value>),
    /// With the reason.
    Unanswered(CallId, String),
    /// With the peer's code. The fault that follows has the rest.
    Declined(CallId, String),
    TimerFired,
    #[serde(rename = "K")]
    Correlated(SetId, Key),
    #[serde(rename = "V")]
    Assigned(VariableId, Value),
    /// An array or string only grew, by this much.
    Appended(VariableId, Value),
    /// One of those two, kept as a difference. [`made_whole`] turns it back.
    #[serde(rename = "D")]
    Changed(Box<Change>),
    /// A scope that is being compensated has the variable again, as it was when the scope completed.
    Restored(VariableId, Value),
    /// An expression read the setting of this name. It is null if it was not set.
    SettingRead(String, Value),
    Logged(LogLevel, String),
    /// With the fault that caused it.
    #[serde(rename = "S")]
    Status(Status, Option<Box<Fault>>),
    /// What follows in the turn is its effect.
    Operated(Action, Box<Attribution>),
    /// The ids in the entries before this one are those of the version `from`.
    Migrated {
        from: u32,
        to: u32,
    },
    /// This many entries were left out of the turn.
    Omitted(u64),
    /// After entries were left out: the activities that are under way as the turn ends. Each variable follows.
    Active(Vec<NodeId>),
}

/// What an operator did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[strum(serialize_all = "camelCase")]
pub enum Action {
    Retry,
    Skip,
    Suspend,
    Resume,
    Terminate,
    FireTimer,
    SetVariables,
    Migrate,
    /// Gave it a message whose key was not its own.
    Deliver,
}

/// Who did it, and why.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attribution {
    pub operator: Option<String>,
    pub reason: Option<String>,
    /// The id of the bulk job that it was part of.
    pub job: Option<String>,
}

pub fn encode(entries: &[Entry]) -> Encoded {
    codec::encode(entries)
}

pub fn decode(blob: &[u8], large: &HashMap<[u8; 32], Value>) -> Result<Vec<Entry>, DecodeError> {
    codec::decode(blob, large)
}

/// The version whose ids each of a turn's entries has, given the one that the instance ran as the turn ended.
pub fn versions(entries: &[Entry], mut last: u32) -> Vec<u32> {
    let mut versions = vec![last; entries.len()];
    for (version, entry) in versions.iter_mut().zip(entries).rev() {
        *version = last;
        if let Happening::Migrated { from, .. } = entry.what {
            last = from;
        }
    }
    versions
}

pub(crate) fn record(history: &mut Vec<Entry>, entry: Entry) {
    if history.len() < MAX_ENTRIES || matches!(entry.what, Happening::Status(..)) {
        history.push(entry);
    } else if let Some(Entry { what: Happening::Omitted(count), .. }) = history.last_mut() {
        *count += 1;
    } else {
        history.push(Entry::new(None, Happening::Omitted(1)));
    }
}

/// What is kept of a message's fields. Most messages have none but HTTP headers, and so cost nothing.
pub(crate) fn fields(fields: &Fields, with_http: bool) -> Option<Box<Fields>> {
    let Fields { correlation_id, reply_to, kind, priority, group, sender, http, .. } = fields;
    let mut kept = Fields {
        correlation_id: correlation_id.clone(),
        reply_to: reply_to.clone(),
        kind: kind.clone(),
        priority: *priority,
        group: group.clone(),
        properties: fields.all_properties().iter().map(without_credential).collect(),
        sender: sender.clone(),
        http: if with_http { http.clone() } else { Default::default() },
        ..Fields::default()
    };
    if let Some(id) = fields.producer_id() {
        kept.set_producer_id(id.to_owned());
    }
    (kept != Fields::default()).then(|| Box::new(kept))
}

fn without_credential((name, value): (&String, &Property)) -> (String, Property) {
    let is_credential = match value {
        Property::String(text) | Property::Untyped(text) => credential::is_name(name) || credential::is_value(text),
        Property::Other(_) => credential::is_name(name),
        _ => false,
    };
    (name.clone(), if is_credential { Property::String(HIDDEN.to_owned()) } else { value.clone() })
}

/// Settings stand still during a turn, so once for each activity says it all.
pub(crate) fn record_setting(
    history: &mut Vec<Entry>,
    node: NodeId,
    rounds: Vec<Round>,
    name: String,
    settings: &SettingValues,
) {
    let is_same = |entry: &Entry| {
        entry.node == Some(node) && matches!(&entry.what, Happening::SettingRead(known, _) if *known == name)
    };
    if !history.iter().any(is_same) {
        let value = settings.get(&name);
        record(history, Entry { node: Some(node), what: Happening::SettingRead(name, value), rounds });
    }
}

pub(crate) fn record_change(
    history: &mut Vec<Entry>,
    node: Option<NodeId>,
    rounds: Vec<Round>,
    variable: VariableId,
    old: Option<&Value>,
    new: Value,
) {
    let what = changes::describe(history, variable, old.filter(|_| history.len() < MAX_ENTRIES), new);
    record(history, Entry { node, what, rounds });
}

impl Happening {
    /// The body or the value that it carries.
    pub fn value_mut(&mut self) -> Option<&mut Value> {
        match self {
            Self::Received(_, _, value, _)
            | Self::Sent(_, _, value, _)
            | Self::Called(.., value)
            | Self::Replied(_, Some(value))
            | Self::Answered(.., Some(value))
            | Self::Assigned(_, value)
            | Self::Restored(_, value)
            | Self::SettingRead(_, value)
            | Self::Appended(_, value) => Some(value),
            Self::Faulted(fault) | Self::Status(_, Some(fault)) => fault.data.as_mut().map(|data| &mut data.value),
            _ => None,
        }
    }
}

impl HoldsValues for Vec<Entry> {
    fn visit(&mut self, visitor: &mut Visitor) {
        for entry in self {
            match &mut entry.what {
                Happening::Changed(change) => change.difference.visit(visitor),
                other => other.value_mut().into_iter().for_each(&mut *visitor),
            }
        }
    }
}
