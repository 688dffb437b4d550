//! Writes an instance's history as a scenario: what came to it as steps, and what it did as expectations.
//!
//! Its clock jumps to the time of each turn, so timers fire when they did and not when they were due.

use std::collections::{BTreeMap, HashMap, HashSet};

use baton_decide::{HistoryEvent, Instance};
use baton_interpreter::{
    Status,
    history::{Action, Entry, Happening, Round},
};
use baton_model::{
    CallId, Channel, Destination, Fields, MessageId, Process, Property, Value,
    connector::ConnectorCall,
    jms::{self, BodyKind},
    json,
    process::{Activity, Initiate, Key, Language},
};
use jaq_json::Val;

use crate::{content, element::Element};

/// The error says why the history is not enough.
pub fn export(instance: &Instance, history: &[HistoryEvent]) -> Result<String, String> {
    let first = history.first().filter(|first| first.step == 1);
    let first = first.ok_or("the start of its history has been deleted, as the retention policy says")?;
    if history.iter().any(|event| matches!(event.entry.what, Happening::Omitted(_))) {
        return Err("one of its steps had more events than history keeps".to_owned());
    }
    let mut writer = Writer { instance: Some(instance), ..Writer::default() };
    let mut now = first.at;
    for turn in history.chunk_by(|one, other| one.step == other.step) {
        let mut steps = writer.settings(turn);
        if turn[0].at > now {
            now = turn[0].at;
            steps.push(Element::new("advance").with("to", now));
        }
        writer.turns.push(steps);
        for (index, event) in turn.iter().enumerate() {
            writer.event(event, &turn[index + 1..]);
        }
    }
    // Those that had no result must not get one.
    for call in writer.calls.values().filter(|call| call.succeeds_at_once()) {
        writer.turns[call.turn].insert(0, call.choose(Element::new("stub")).with("times", 1).with("after", "P100Y"));
    }
    let closing = (!writer.has_unseen_replies).then(|| Element::new("expectNothingElse"));
    let ending = closing.into_iter().chain([writer.ending(instance)]);
    let scenario = Element::new("scenario").with("name", format!("instance {}", instance.summary.id));
    let scenario = scenario.with("start", first.at).with("clock", "jumps").with("alone", "yes");
    let scenario = scenario.with_children(writer.turns.into_iter().flatten().chain(ending));
    Ok(Element::new("scenarios").with("process", &instance.summary.process).with_children([scenario]).to_string())
}

#[derive(Default)]
struct Writer<'a> {
    /// Until the message that started it has been written.
    instance: Option<&'a Instance>,
    turns: Vec<Vec<Element>>,
    settings: HashMap<&'a str, &'a Value>,
    /// The calls that have no result yet.
    calls: BTreeMap<CallId, Call<'a>>,
    /// The operations to which it has been sent a message.
    operations: HashSet<&'a str>,
    messages: Vec<MessageId>,
    /// It may have answered a queued request with a `reply`, and history does not say where that went.
    has_unseen_replies: bool,
    temporary: Vec<Destination>,
    /// Each key that it has taken, with its set and the rounds that it belongs to.
    keys: Vec<(&'a str, &'a Key, &'a [Round])>,
    /// An operator has delivered the message that comes next.
    is_delivery: bool,
}

struct Call<'a> {
    target: &'a str,
    body: &'a Value,
    turn: usize,
    connector: Option<&'a ConnectorCall>,
}

impl Call<'_> {
    /// It does so unless its stub is there before it.
    fn succeeds_at_once(&self) -> bool {
        self.connector.is_some_and(|call| !call.has_timeout)
    }

    fn choose(&self, step: Element) -> Element {
        let Some(call) = self.connector else { return callee(step, self.target) };
        (call.callee)(self.target).into_iter().fold(step, |step, (name, value)| step.with(name, value))
    }
}

impl<'a> Writer<'a> {
    fn push(&mut self, step: Element) {
        self.turns.last_mut().into_iter().for_each(|turn| turn.push(step.clone()));
    }

    fn settings(&mut self, turn: &'a [HistoryEvent]) -> Vec<Element> {
        let changed = turn.iter().filter_map(|event| match &event.entry.what {
            Happening::SettingRead(name, value) if self.settings.insert(name, value) != Some(value) => {
                Some(content::write(Element::new("setting").with("name", name), value))
            }
            _ => None,
        });
        changed.collect()
    }

    /// `later` has the rest of its turn.
    fn event(&mut self, event: &'a HistoryEvent, later: &[HistoryEvent]) {
        let (process, node) = (&event.version.process, event.entry.node);
        match &event.entry.what {
            Happening::Received(channel, id, body, fields) => {
                let mut fields = fields.as_deref().cloned().unwrap_or_default();
                fields.http.extend(later.iter().find_map(|event| headers_of(*id, &event.entry)).into_iter().flatten());
                let is_delivery = std::mem::take(&mut self.is_delivery);
                let keys = is_delivery.then(|| self.keys_of_wait(event, channel, later));
                self.received(process, channel, *id, body, &fields, keys);
            }
            Happening::Correlated(set, key) => self.keys.push((&process[*set].name, key, &event.entry.rounds)),
            Happening::Operated(Action::Deliver, _) => self.is_delivery = true,
            Happening::Sent(to, _, body, fields) => {
                let mut fields = fields.as_deref().cloned().unwrap_or_default();
                // The engine sets these after history has the message.
                fields.properties.retain(|name, _| !matches!(name.as_str(), "traceparent" | "tracestate"));
                let step = addressed(Element::new("expectMessage"), &self.lasting(to));
                let step = self.with_message(step, &fields, body, Vec::new());
                self.push(step);
            }
            Happening::Replied(status, body) => {
                if let Some(Activity::Reply(reply)) = node.map(|node| &process[node].activity)
                    && let Some(operation) = self.operations.get(&*process[reply.exchange].operation)
                {
                    let expectation = Element::new("expectReply").with("operation", operation).with("status", status);
                    self.push(with_body(expectation, Vec::new(), body.as_ref()));
                }
            }
            Happening::Called(id, target, body) => {
                let connector = process.connector_calls.iter().find(|(at, _)| Some(*at) == node).map(|(_, call)| call);
                let call = Call { target, body, turn: self.turns.len() - 1, connector };
                self.push(with_body(call.choose(Element::new("expectCall")), Vec::new(), Some(body)));
                self.calls.retain(|other, _| other.serial != id.serial);
                self.calls.insert(*id, call);
            }
            Happening::Answered(id, status, body) => {
                let raised = later.first().and_then(|next| match &next.entry.what {
                    Happening::Faulted(fault) if !fault.from_engine && process.language == Language::Compact => {
                        Some(&fault.name.local).filter(|_| next.entry.node == node)
                    }
                    _ => None,
                });
                let stub = Element::new("stub").with("status", status).with_some("faultName", raised);
                self.result(*id, stub, body.as_ref(), true);
            }
            Happening::Declined(id, code) => {
                let body = later.iter().find_map(|next| match &next.entry.what {
                    Happening::Faulted(fault) if next.entry.node == node => Some(fault.data.as_ref()),
                    _ => None,
                });
                self.result(
                    *id,
                    Element::new("stub").with("status", code),
                    body.flatten().map(|data| &data.value),
                    true,
                );
            }
            Happening::Unanswered(id, reason) => {
                let was_refused = later.iter().any(|event| {
                    matches!(&event.entry.what, Happening::Faulted(fault) if fault.message.starts_with("did not call"))
                });
                let how = match reason.as_str() {
                    "it timed out" => "timeout",
                    _ if was_refused => "refused",
                    _ => "unreachable",
                };
                // An instance times its own requests on queues and topics.
                if self.calls.get(id).is_some_and(|call| !call.target.starts_with('/')) {
                    self.result(*id, Element::new("stub").with("fail", how), None, false);
                }
            }
            Happening::Operated(action, _) => {
                operated(process, *action, later).into_iter().for_each(|it| self.push(it))
            }
            _ => {}
        }
    }

    /// What tells the wait that took a message from others on its channel, as in the other rounds of a `forEach`.
    fn keys_of_wait(&self, event: &HistoryEvent, channel: &Channel, later: &[HistoryEvent]) -> Vec<Element> {
        let (process, Entry { node, rounds, .. }) = (&event.version.process, &event.entry);
        let fitting = process.inbounds.iter().filter(|one| Some(one.node) == *node && one.channels.contains(channel));
        let [inbound] = Vec::from_iter(fitting)[..] else { return Vec::new() };
        let is_joined =
            |set| later.iter().any(|it| matches!(it.entry.what, Happening::Correlated(taken, _) if taken == set));
        let compared = inbound.correlations.iter().filter(|used| used.initiate == Initiate::No || !is_joined(used.set));
        let is_around = |own: &[Round]| own.iter().all(|round| rounds.iter().any(|it| it.serial == round.serial));
        let keys = compared.filter_map(|used| {
            self.keys.iter().rfind(|(set, _, own)| **set == *process[used.set].name && is_around(own))
        });
        keys.flat_map(|(set, key, _)| {
            key.0.iter().map(|part| content::write(named("correlation", set), &Value::string(part)))
        })
        .collect()
    }

    /// With `keys`, an operator delivered it.
    fn received(
        &mut self,
        process: &Process,
        channel: &'a Channel,
        id: MessageId,
        body: &Value,
        fields: &Fields,
        keys: Option<Vec<Element>>,
    ) {
        let (kind, name) = match channel {
            Channel::Operation(name) => match process.schedules.iter().find(|one| one.operation == *name) {
                Some(schedule) => ("schedule", schedule.name.to_string()),
                None => {
                    self.operations.insert(name);
                    ("operation", name.to_string())
                }
            },
            Channel::Queue(name) => match process.connector_sources.iter().find(|one| one.queue == *name) {
                Some(source) => (source.attribute, source.address.clone()),
                None => ("queue", name.to_string()),
            },
            // History has the pattern, and a process cannot tell which of its topics a message came by.
            Channel::Topic(pattern) => ("topic", pattern.replace(['*', '>'], "any")),
        };
        self.has_unseen_replies |= process.language == Language::Bpel && fields.reply_to.is_some();
        self.messages.push(id);
        let step = Element::new(if keys.is_some() { "deliver" } else { "send" }).with(kind, name);
        let source =
            process.connector_sources.iter().find(|one| matches!(channel, Channel::Queue(it) if *it == one.queue));
        let endpoint = source.and_then(|source| Some(&source.endpoint.as_ref()?.name));
        let step = step.with_some("endpoint", endpoint).with("messageId", id);
        let step = step.with_some("instanceId", self.instance.take().map(|instance| instance.summary.id));
        let step = self.with_message(step, fields, body, keys.unwrap_or_default());
        self.push(step);
    }

    /// A temporary destination has gone with its client, so a queue stands in for it.
    fn lasting(&mut self, to: &Destination) -> Destination {
        if matches!(to, Destination::Queue(_) | Destination::Topic(_)) {
            return to.clone();
        }
        let number = self.temporary.iter().position(|known| known == to).unwrap_or(self.temporary.len());
        if number == self.temporary.len() {
            self.temporary.push(to.clone());
        }
        Destination::Queue(format!("temporary.{}", number + 1).into())
    }

    fn with_message(&mut self, step: Element, fields: &Fields, body: &Value, keys: Vec<Element>) -> Element {
        let step = step
            .with_some("correlationId", fields.correlation_id.as_ref())
            .with_some("producerId", fields.producer_id())
            .with_some("replyTo", fields.reply_to.as_ref().map(|to| self.lasting(to)))
            .with_some("type", fields.kind.as_ref())
            .with_some("priority", fields.priority)
            .with_some("group", fields.group.as_ref())
            .with_some("sender", fields.sender.as_ref());
        let properties = fields.properties.iter().map(|(name, value)| {
            let untyped = matches!(value, Property::Untyped(_)).then_some("yes");
            let element = named("property", name).with_some("type", jms::Entry::from(value).hidden_type());
            content::write(element.with_some("untyped", untyped), &content::of_property(value))
        });
        let headers =
            fields.http.iter().map(|(name, text)| content::write(named("header", name), &Value::string(text)));
        with_body(step, properties.chain(headers).chain(keys).collect(), Some(body))
    }

    fn result(&mut self, id: CallId, stub: Element, body: Option<&Value>, is_answer: bool) {
        let Some(call) = self.calls.remove(&id) else { return };
        let has_rivals = self.calls.values().any(|other| other.target == call.target);
        let request = has_rivals.then(|| content::write(Element::new("request").with("match", "whole"), call.body));
        let stub = with_body(call.choose(stub).with("times", 1), Vec::from_iter(request), body);
        match call.succeeds_at_once() {
            true if is_answer => {}
            true => self.turns[call.turn].insert(0, stub),
            false => self.push(stub),
        }
    }

    fn ending(&self, instance: &Instance) -> Element {
        let description = &instance.description;
        // A message's fields include when it was accepted, which may be before the turn that took it.
        let is_fields = |value: &Value| self.messages.iter().any(|id| fields_of(*id, value).is_some());
        let variables = description.variables.iter().filter(|(_, value)| !is_fields(value));
        Element::new("expectInstance")
            .with("status", description.status)
            .with_some("faultName", description.fault.as_ref().map(|problem| &problem.fault.name.local))
            .with_children(variables.map(|(name, value)| content::write(named("variable", name), value)))
    }
}

fn named(kind: &str, name: &str) -> Element {
    Element::new(kind).with("name", name)
}

fn with_body(step: Element, mut children: Vec<Element>, body: Option<&Value>) -> Element {
    match body
        .filter(|body| BodyKind::marked(body).is_none())
        .and_then(content::as_json)
        .filter(|_| children.is_empty())
    {
        Some(json) => step.with_markup(json),
        None => {
            children.extend(body.map(|body| content::write(Element::new("body"), body)));
            step.with_children(children)
        }
    }
}

fn addressed(step: Element, to: &Destination) -> Element {
    match to {
        Destination::Queue(name) | Destination::TemporaryQueue(name) => step.with("queue", name),
        Destination::Topic(name) | Destination::TemporaryTopic(name) => step.with("topic", name),
    }
}

/// From a target as history words it.
fn callee(step: Element, target: &str) -> Element {
    if let Some((operation, process)) = target.strip_prefix("operation ").and_then(|it| it.rsplit_once(" of process "))
    {
        return step.with("process", process).with("operation", operation);
    }
    match target.split_once(' ').filter(|_| !target.starts_with('/')) {
        Some((method, address)) => match address.strip_prefix("endpoint ") {
            Some(address) => {
                let (name, path) = address.split_at(address.find('/').unwrap_or(address.len()));
                step.with("endpoint", name).with_some("path", Some(path).filter(|path| !path.is_empty()))
            }
            None => step.with("url", address),
        }
        .with("method", method),
        None => target.parse().ok().map(|to| addressed(step.clone(), &to)).unwrap_or(step),
    }
}

fn operated(process: &Process, action: Action, later: &[HistoryEvent]) -> Option<Element> {
    let step = Element::new("operate").with("action", <&str>::from(action));
    let mut entries =
        later.iter().map(|event| &event.entry).take_while(|it| !matches!(it.what, Happening::Operated(..)));
    Some(match action {
        Action::Migrate | Action::Deliver => return None,
        Action::Terminate => {
            let ends_at_once = entries.all(|entry| entry.node.is_none() || entry.what == Happening::Terminated);
            let has_ended = later.iter().any(|it| matches!(it.entry.what, Happening::Status(Status::Terminated, _)));
            if ends_at_once && has_ended { step } else { step.with("action", "compensate") }
        }
        Action::FireTimer => {
            let fired = entries.find(|entry| matches!(entry.what, Happening::TimerFired | Happening::Called(..)));
            step.with_some("activity", fired.and_then(|entry| entry.node).map(|node| process[node].label()))
        }
        Action::SetVariables => step.with_children(entries.filter_map(|entry| match &entry.what {
            Happening::Assigned(variable, value) if entry.node.is_none() => {
                Some(content::write(named("variable", &process[*variable].name), value))
            }
            _ => None,
        })),
        Action::Retry | Action::Skip | Action::Suspend | Action::Resume => step,
    })
}

/// The value, if it is what a `headers` variable got from the message.
fn fields_of(message: MessageId, value: &Value) -> Option<&Val> {
    let json = value.json().ok()?;
    (field(json, "id")? == &Val::from(message.to_string()) && field(json, "deliveryCount").is_some()).then_some(json)
}

/// History has a request's HTTP headers only where the process read them.
fn headers_of(message: MessageId, entry: &Entry) -> Option<Vec<(String, String)>> {
    let Happening::Assigned(_, value) = &entry.what else { return None };
    let Val::Obj(headers) = field(fields_of(message, value)?, "http")? else { return None };
    Some(headers.iter().map(|(name, value)| (json::text(name), json::text(value))).collect())
}

fn field<'v>(object: &'v Val, name: &str) -> Option<&'v Val> {
    let Val::Obj(fields) = object else { return None };
    fields.get(&Val::from(name.to_owned()))
}
