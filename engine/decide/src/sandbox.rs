//! The engine with no database, clock or network, for testing processes.
//!
//! Messages are routed, held and raced by the same code as on a server. Time stands still until it is set, and whatever
//! would leave the engine is an [`Output`]. The same input always gives the same result, ids included.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use baton_core::{
    Address, Command, Envelope, ErrorKind, Holder, InternalMessage, KeyId, NewMessage, QueueName, QueuedMessage,
    ReplyAddress, ReplySigner, Result, Topology,
};
use baton_interpreter::{Outcome, history};
use baton_model::{
    CallId, Destination, InstanceId, Message, MessageId, Outgoing, Response, ReturnAddress, Span, Target, Timestamp,
    Value, process::Schedule, setting::SettingValues,
};

use crate::{
    answer::{Accepted, Answer},
    catalog::Catalog,
    changes::Changes,
    input::{Input, OperationRequest, Redirection, UnmatchedRef},
    instance::Instance,
    memory::Memory,
    order::CommandOrder,
    outbox::Outbox,
    requests::CallRequests,
    task::not_before,
    view::{SettingsSnapshot, View},
};

pub enum Output {
    /// A process sent it, or it became a dead letter.
    Message {
        to: Destination,
        message: Message,
        not_before: Option<Timestamp>,
        /// It is the request of a call, which is an output too.
        is_call: bool,
    },
    Call(OpenCall),
    /// Without an instance, the request was turned away after it had been held.
    Reply {
        request: MessageId,
        instance: Option<InstanceId>,
        response: Response,
    },
}

/// One attempt of an `invoke` or a `write`.
#[derive(Clone)]
pub struct OpenCall {
    pub instance: InstanceId,
    pub id: CallId,
    pub target: Target,
    pub body: Option<Value>,
    /// Of a connector's call. The instance itself times the others.
    pub timeout: Option<Span>,
    /// Of a call to a process.
    internal: Option<InternalMessage>,
}

pub struct Sandbox {
    view: View,
    memory: Memory,
    /// Messages and answers on their way, by when they arrive and then in the order sent.
    underway: BTreeMap<(Timestamp, u64), Input>,
    sent: u64,
    outputs: Vec<Output>,
    /// The instances that belong to a call.
    callees: BTreeSet<(MessageId, InstanceId)>,
    /// What processes send and call reaches no process, not even their own.
    pub is_alone: bool,
}

impl Sandbox {
    pub fn new(catalog: Arc<Catalog>, now: Timestamp) -> Result<Self> {
        let (topology, settings) = (Arc::new(Topology::tapped(tap())?), Arc::default());
        let view = View {
            now,
            micros: now.millis() * 1000,
            catalog,
            topology,
            settings,
            signer: ReplySigner::new(&[]),
            config: Arc::default(),
        };
        Ok(Self {
            view,
            memory: Memory::default(),
            underway: BTreeMap::new(),
            sent: 0,
            outputs: Vec::new(),
            callees: BTreeSet::new(),
            is_alone: false,
        })
    }

    pub fn catalog(&self) -> &Arc<Catalog> {
        &self.view.catalog
    }

    pub fn now(&self) -> Timestamp {
        self.view.now
    }

    /// It never goes back. What has fallen due is done by [`Self::step`].
    pub fn set_time(&mut self, now: Timestamp) {
        self.view.now = self.view.now.max(now);
        self.view.micros = self.view.now.millis() * 1000;
    }

    pub fn set_settings(&mut self, values: SettingValues) {
        self.view.settings = Arc::new(SettingsSnapshot { generation: None, values });
    }

    /// If the message starts an instance, that gets this id.
    pub fn give_id(&mut self, message: MessageId, instance: InstanceId) -> Result<()> {
        if self.memory.given_ids.values().any(|given| *given == instance) {
            return Err(ErrorKind::Conflict.because(format!("the id {instance} has been given before")));
        }
        self.memory.given_ids.insert(message, instance);
        Ok(())
    }

    /// Its response is an [`Output`], even if it comes at once.
    pub fn call(&mut self, request: &OperationRequest, id: MessageId) -> Result<Accepted> {
        let changes = self.memory.call(&self.view, request, id)?;
        match self.absorb(changes)? {
            Answer::Accepted(mut accepted) => {
                let reply = |response| Output::Reply { request: id, instance: accepted.instance, response };
                self.outputs.extend(accepted.response.take().map(reply));
                Ok(accepted)
            }
            other => Err(other.unexpected()),
        }
    }

    pub fn send(&mut self, to: &Destination, message: &Outgoing, id: MessageId) {
        let (mut outbox, now) = (Outbox::new(self.view.clone()), self.view.now);
        outbox.send(to, message.stamp(id, now), not_before(message, now));
        let own = self.outputs.len();
        self.dispatch(outbox, true);
        self.outputs.truncate(own);
    }

    /// A tick of a schedule that the process declares. It is left out if the schedule skips it.
    pub fn tick(&mut self, process: &Arc<str>, schedule: &Schedule, body: Value, id: MessageId) {
        let skips = schedule.plan.overlap == baton_model::schedule::Overlap::Skip;
        let exclusive_key = skips.then(|| KeyId::schedule(&schedule.name));
        if exclusive_key.is_some_and(|exclusive_key| self.memory.is_owned(exclusive_key)) {
            return;
        }
        let message = Outgoing::new(body).stamp(id, self.view.now);
        let envelope = Box::new(Envelope {
            exclusive_key: exclusive_key.map(|exclusive_key| exclusive_key.0),
            ..Envelope::new(message)
        });
        let address = Address::Operation { process: process.clone(), operation: schedule.operation.clone() };
        self.send_internal(InternalMessage::Message { address, envelope }, None);
    }

    pub fn command(&mut self, instance: InstanceId, command: Command) -> Result<()> {
        let order = Arc::new(CommandOrder::new(command, Default::default(), None));
        self.play(&Input::Command { instance, order })
    }

    /// As an operator delivers a dead letter that was sent to `address`. Says whether a reply is to follow.
    pub fn deliver(&mut self, address: Address, mut message: Message, order: Redirection) -> Result<bool> {
        let has_reply = matches!(&address, Address::Operation { process, operation }
            if self.view.catalog.may_reply(process, operation));
        message.return_to = has_reply.then_some(ReturnAddress::Caller(message.id));
        let queue = QueueName::dead_letters_of(&address);
        let envelope = Envelope { origin: Some(address), ..Envelope::new(message) };
        let message =
            UnmatchedRef::Dead(Box::new(QueuedMessage { queue, seq: 0, envelope, leased: false, hidden_until: None }));
        self.play(&Input::Redirect { message, order: Box::new(order) }).map(|()| has_reply)
    }

    pub fn answer(&mut self, call: &OpenCall, outcome: Outcome) {
        self.post(Input::CallResult { instance: call.instance, call: call.id, outcome, ended: None }, None);
    }

    /// Gives a call to the process that it is for. False if that is not deployed, or it is for something else.
    pub fn hand_over(&mut self, call: &OpenCall) -> bool {
        let is_deployed = matches!(&call.target, Target::Process { process, .. } if self.view.catalog.has(process));
        let internal = call.internal.clone().filter(|_| is_deployed && !self.is_alone);
        internal.map(|internal| self.send_internal(internal, None)).is_some()
    }

    /// Whether an answer to it would still be taken.
    pub fn awaits(&self, call: &OpenCall) -> bool {
        let state = self.memory.instance(call.instance).and_then(|kept| self.memory.state(kept).ok());
        state.is_some_and(|state| state.awaits(call.id))
    }

    /// When the next timer is due, or the next delayed message arrives.
    pub fn next_timer(&self) -> Option<Timestamp> {
        let arrival = self.underway.first_key_value().map(|((at, _), _)| *at);
        arrival.into_iter().chain(self.memory.next_wake().map(|(at, _)| at)).min()
    }

    /// When the time of the next held message is up.
    pub fn next_expiry(&self) -> Option<Timestamp> {
        self.memory.next_review().map(|(at, _)| at)
    }

    /// Does one piece of the work that is due. False if there is none.
    pub fn step(&mut self) -> Result<bool> {
        let now = self.view.now;
        let if_due = |next: Option<(Timestamp, Input)>| next.filter(|(at, _)| *at <= now).map(|(_, input)| input);
        let arrived = self.underway.first_entry().filter(|first| first.key().0 <= now).map(|first| first.remove());
        match arrived.or_else(|| if_due(self.memory.next_wake())).or_else(|| if_due(self.memory.next_review())) {
            Some(input) => self.play(&input).map(|()| true),
            None => Ok(false),
        }
    }

    pub fn take_outputs(&mut self) -> Vec<Output> {
        std::mem::take(&mut self.outputs)
    }

    /// In the order in which they started.
    pub fn instances(&self) -> Result<Vec<Instance>> {
        let described = self.memory.instances.iter().map(|kept| {
            let version = self.view.catalog.versions(&kept.row.process)?[0].clone();
            let description = self.memory.state(kept)?.describe(&version.process);
            Ok(Instance { summary: kept.summary(), version, description })
        });
        described.collect()
    }

    pub fn history(&self, instance: InstanceId) -> &[(Timestamp, history::Entry)] {
        self.memory.instance(instance).map_or(&[], |kept| &kept.history)
    }

    fn play(&mut self, input: &Input) -> Result<()> {
        let changes = self.memory.play(&self.view, input)?;
        self.absorb(changes).map(drop)
    }

    fn send_internal(&mut self, internal: InternalMessage, not_before: Option<Timestamp>) {
        self.post(Input::Internal { seq: 0, arrived_at: not_before.unwrap_or(self.view.now), internal }, not_before);
    }

    fn post(&mut self, input: Input, not_before: Option<Timestamp>) {
        self.sent += 1;
        self.underway.insert((not_before.unwrap_or(self.view.now), self.sent), input);
    }

    fn absorb(&mut self, mut changes: Changes) -> Result<Answer> {
        for call in changes.calls {
            let (body, timeout) = (call.body().cloned(), call.timeout);
            let call = OpenCall::new(call.instance, call.id, call.target, body);
            self.outputs.push(Output::Call(OpenCall { timeout, ..call }));
        }

        for (request, reply) in BTreeMap::from_iter(changes.replies) {
            let instance = reply.instance;
            self.outputs.extend(reply.response.map(|response| Output::Reply { request, instance, response }));
        }
        self.withdraw(changes.requests, &mut changes.outbox);
        self.dispatch(changes.outbox, !self.is_alone);
        changes.answers.swap_remove(0)
    }

    fn withdraw(&mut self, requests: CallRequests, sent: &mut Outbox) {
        self.callees.extend(requests.new_callees);
        self.callees.retain(|callee| !requests.former_callees.contains(callee));
        for (key, withdrawal) in requests.withdrawn {
            self.underway.retain(|_, input| match input {
                Input::Queued(queued) => queued.envelope.message.call_key() != Some(key),
                Input::Internal { internal, .. } => internal.call_key() != Some(key),
                _ => true,
            });
            let is_reached = |holder: &Holder| !(withdrawal.spares_callee && matches!(holder, Holder::Instance(_)));
            for holder in Vec::from_iter(self.holders(key).filter(is_reached)) {
                self.send_internal(InternalMessage::Withdrawal { withdrawal, holder }, None);
            }
        }
        sent.drop_requests(|call, _, _| requests.repeated.contains(&call) && self.holders(call).next().is_some());
    }

    /// The instances that work on a call's request, and the places where it is parked.
    fn holders(&self, key: MessageId) -> impl Iterator<Item = Holder> {
        let callees = self.callees.iter().filter(move |(call, _)| *call == key).map(|(_, id)| Holder::Instance(*id));
        callees.chain(self.memory.parked_for(key))
    }

    fn dispatch(&mut self, outbox: Outbox, delivers: bool) {
        let Outbox { messages, internal, .. } = outbox;
        messages.into_iter().for_each(|message| self.enqueue(message, delivers));
        for (internal, not_before) in internal {
            match &internal {
                InternalMessage::Message { address: Address::Operation { process, operation }, envelope }
                    if let Some(ReturnAddress::Call { instance, call }) = envelope.message.return_to =>
                {
                    let target = Target::Process { process: process.clone(), operation: operation.clone() };
                    let call = OpenCall::new(instance, call, target, Some(envelope.message.body.clone()));
                    self.outputs.push(Output::Call(OpenCall { internal: Some(internal), ..call }));
                }
                InternalMessage::Reroute { .. } => self.send_internal(internal, None),
                _ if delivers => self.send_internal(internal, not_before),
                _ => {}
            }
        }
    }

    fn enqueue(&mut self, NewMessage { queue, envelope, hidden_until }: NewMessage, delivers: bool) {
        let published = envelope.topic.clone().filter(|_| queue == tap());
        let (to, message) = (published.map_or_else(|| queue.destination(), Destination::Topic), &envelope.message);
        let asker = message.fields.reply_to.as_ref().and_then(ReplyAddress::of);
        let asker = asker.filter(|asker| self.memory.instance(asker.instance).is_some());
        let is_call = asker.is_some();
        self.outputs.extend(asker.map(|ReplyAddress { instance, call }| {
            Output::Call(OpenCall::new(instance, call, Target::Destination(to.clone()), Some(message.body.clone())))
        }));
        self.outputs.push(Output::Message { to, message: message.clone(), not_before: hidden_until, is_call });
        if delivers && self.view.catalog.listens_to(queue.as_str()) {
            let mut queued = QueuedMessage { queue, seq: 0, envelope, leased: false, hidden_until: None };
            queued.envelope.message.delivery_count = 0;
            self.post(Input::Queued(Box::new(queued)), hidden_until);
        }
    }
}

impl OpenCall {
    fn new(instance: InstanceId, id: CallId, target: Target, body: Option<Value>) -> Self {
        Self { instance, id, target, body, timeout: None, internal: None }
    }
}

/// The queue that gets a copy of all that is published.
fn tap() -> QueueName {
    QueueName::temporary("published")
}
