//! An input made ready for one attempt at a turn: its messages stamped, its operation looked up, its keys computed.

use std::{collections::BTreeMap, sync::Arc, time::Instant};

use baton_core::{
    Address, Backlog, Envelope, Error, ErrorKind, Holder, InternalMessage, KeyId, MessageKey, QueueName, Result, Seq,
    Settlement, Verdict,
};
use baton_interpreter::{Outcome, Withdrawal};
use baton_model::{
    CallId, Destination, InstanceId, Message, MessageId, Outgoing, ReturnAddress, Span, Timestamp, soap,
};

use crate::{
    facts::Needs,
    input::{Input, OperationRequest, Post, Redirection, UnmatchedRef},
    order::CommandOrder,
    route::RoutedMessage,
    view::View,
};

pub enum Task<'a> {
    Request { request: Result<Request>, idempotency: Option<MessageKey> },
    Post { post: Posting<'a>, idempotency: Option<MessageKey> },
    Command { instance: InstanceId, order: &'a CommandOrder },
    CallResult { instance: InstanceId, call: CallId, outcome: &'a Outcome, arrived_at: Timestamp, from_outbox: bool },
    Queued { queue: &'a QueueName, seq: i64, incoming: Arc<RoutedMessage> },
    Internal(Arc<RoutedMessage>),
    Withdrawal { withdrawal: Withdrawal, holder: &'a Holder },
    Reroute { key: KeyId, after: Seq },
    Wake { instance: InstanceId, busy: bool },
    Parked { seq: Seq, keys: &'a [KeyId] },
    Discard { seq: Seq, keys: &'a [KeyId] },
    Redirect { message: &'a UnmatchedRef, order: &'a Redirection },
    SetAside { task: Box<Task<'a>>, cause: &'a Error },
}

pub struct Request {
    pub incoming: Arc<RoutedMessage>,
    pub(crate) not_before: Option<Timestamp>,
}

pub struct Posting<'a> {
    pub sends: Vec<(&'a Destination, Message, Option<Timestamp>)>,
    pub settlements: &'a [Settlement],
    pub sequences: &'a [(KeyId, i64)],
    /// How many messages it adds under each depth limit that applies: a queue's, or else the server's.
    pub(crate) growth: BTreeMap<Option<QueueName>, u64>,
}

impl<'a> Task<'a> {
    /// `new_id` names the messages that it brings. `clock` is the machine's at the view's time, if there is a machine.
    pub fn new(input: &'a Input, view: &View, clock: Option<Instant>, new_id: &mut dyn FnMut() -> MessageId) -> Self {
        match input {
            Input::Operation(request) => {
                let sender = request.message.fields.sender.as_deref();
                let place = ["operation", &request.process, &request.operation].into_iter().chain(sender);
                let idempotency =
                    request.idempotency_key.as_ref().map(|key| MessageKey::new(key, place, [&request.message]));
                Self::Request { request: Request::new(request, new_id(), view), idempotency }
            }
            Input::Post(post) => {
                let place = post.sends.first().map(|(to, _)| to.to_string());
                let sender = post.sends.first().and_then(|(_, message)| message.fields.sender.as_deref());
                let place = place.as_deref().into_iter().chain(sender);
                let messages = post.sends.iter().map(|(_, message)| message);
                let idempotency = post.idempotency_key.as_ref().map(|key| MessageKey::new(key, place, messages));
                Self::Post { post: Posting::new(post, view, new_id), idempotency }
            }
            Input::Command { instance, order } => Self::Command { instance: *instance, order },
            Input::CallResult { instance, call, outcome, ended } => {
                let age = |(ended, now): (Instant, Instant)| Span::from_millis(-((now - ended).as_millis() as i64));
                let arrived_at = ended.zip(clock).map_or(Timestamp::MIN, |times| view.now.plus(age(times)));
                Self::CallResult { instance: *instance, call: *call, outcome, arrived_at, from_outbox: true }
            }
            Input::Internal { internal: InternalMessage::Answer { instance, call, outcome }, arrived_at, .. } => {
                Self::CallResult {
                    instance: *instance,
                    call: *call,
                    outcome,
                    arrived_at: *arrived_at,
                    from_outbox: false,
                }
            }
            Input::Internal { internal: InternalMessage::Message { address, envelope }, .. } => {
                Self::Internal(RoutedMessage::new(resolve(address, view), (**envelope).clone()))
            }
            Input::Internal { internal: InternalMessage::Withdrawal { withdrawal, holder }, .. } => {
                Self::Withdrawal { withdrawal: *withdrawal, holder }
            }
            Input::Internal { internal: InternalMessage::Reroute { key, after }, .. } => {
                Self::Reroute { key: KeyId(*key), after: *after }
            }
            Input::Queued(queued) => {
                let incoming = RoutedMessage::from_queue(&queued.queue, queued.envelope.clone());
                Self::Queued { queue: &queued.queue, seq: queued.seq, incoming }
            }
            Input::Wake { instance, busy } => Self::Wake { instance: *instance, busy: *busy },
            Input::Parked { seq, keys } => Self::Parked { seq: *seq, keys },
            Input::Discard { seq, keys } => Self::Discard { seq: *seq, keys },
            Input::Redirect { message, order } => Self::Redirect { message, order },
            Input::SetAside { input, cause } => {
                Self::SetAside { task: Box::new(Self::new(input, view, clock, new_id)), cause }
            }
        }
    }

    /// If it has been taken from that backlog, when it arrived there.
    pub(crate) fn arrival_in(&self, backlog: &Backlog) -> Option<Timestamp> {
        match self {
            Self::Queued { incoming, .. } | Self::Internal(incoming) if Backlog::at(&incoming.address) == *backlog => {
                Some(incoming.envelope.arrived_at())
            }
            Self::CallResult { instance, arrived_at, .. } if Backlog::Answers(*instance) == *backlog => {
                Some(*arrived_at)
            }
            _ => None,
        }
    }

    /// Adds what the task is sure to need.
    pub fn name_needs(&self, view: &View, needs: &mut Needs) {
        match self {
            Self::Request { request, idempotency } => {
                needs.results.extend(idempotency.iter().flat_map(|key| key.ids()));
                if let Ok(Request { incoming, not_before: None }) = request {
                    needs.keys.extend(&incoming.routing(&view.catalog).keys);
                }
            }
            Self::Post { post, idempotency } => {
                needs.results.extend(idempotency.iter().flat_map(|key| key.ids()));
                needs.depths.extend(post.growth.keys().cloned());
            }
            Self::Queued { incoming, .. } | Self::Internal(incoming) => {
                needs.keys.extend(&incoming.routing(&view.catalog).keys)
            }
            Self::Command { instance, .. } | Self::CallResult { instance, .. } | Self::Wake { instance, .. } => {
                needs.instances.insert(*instance);
            }
            Self::Parked { seq, keys } | Self::Discard { seq, keys } => {
                needs.keys.extend(*keys);
                needs.parked.push(*seq);
            }
            Self::Redirect { message, order } => {
                needs.instances.insert(order.instance);
                if let UnmatchedRef::Held { seq, keys } = message {
                    needs.keys.extend(keys);
                    needs.parked.push(*seq);
                }
            }
            Self::Withdrawal { holder: Holder::Instance(instance), .. } => _ = needs.instances.insert(*instance),
            Self::Withdrawal { holder: Holder::Parked { seq, keys }, .. } => {
                needs.keys.extend(keys.iter().copied().map(KeyId));
                needs.parked.push(*seq);
            }
            Self::Withdrawal { holder: Holder::Unknown, .. } => {}
            Self::Reroute { key, .. } => _ = needs.keys.insert(*key),
            // Computing its keys may be the very thing that fails.
            Self::SetAside { task, .. } if matches!(**task, Self::Queued { .. } | Self::Internal(_)) => {}
            Self::SetAside { task, .. } => task.name_needs(view, needs),
        }
    }
}

/// An `invoke` may call an operation by its alias.
fn resolve(address: &Address, view: &View) -> Address {
    if let Address::Operation { process, operation } = address
        && let Ok((_, found)) = view.catalog.operation(process, operation)
    {
        return Address::Operation { process: process.clone(), operation: found.name.clone() };
    }
    address.clone()
}

fn accept(message: &Outgoing, id: MessageId, now: Timestamp) -> (Message, Option<Timestamp>) {
    (message.stamp(id, now), not_before(message, now))
}

pub fn not_before(message: &Outgoing, now: Timestamp) -> Option<Timestamp> {
    message.delay.map(|delay| now.plus(delay)).filter(|at| *at > now)
}

impl Request {
    pub fn new(request: &OperationRequest, id: MessageId, view: &View) -> Result<Self> {
        let (version, operation) = view.catalog.operation(&request.process, &request.operation)?;
        if request.by_get && !operation.allows_get {
            let name = &operation.name;
            let cause = format!("expected POST, found GET; the operation {name:?} has no receive with method=\"GET\"");
            return Err(ErrorKind::WrongMethod.because(cause));
        }
        let (mut message, not_before) = accept(&request.message, id, view.now);
        let may_reply = view.catalog.may_reply(&request.process, &operation.name);
        message.return_to = may_reply.then(|| match message.fields.soap.as_deref() {
            Some(context) if context.reply_urls().next().is_some() => {
                ReturnAddress::Addressed(Box::new(soap::Addressee {
                    request: id,
                    process: version.process.name.clone(),
                    operation: operation.name.clone(),
                    context: soap::Context { others: Vec::new(), ..context.clone() },
                }))
            }
            _ => ReturnAddress::Caller(id),
        });
        let address = Address::Operation { process: version.process.name.clone(), operation: operation.name.clone() };
        Ok(Self { incoming: RoutedMessage::new(address, Envelope::new(message)), not_before })
    }
}

impl<'a> Posting<'a> {
    fn new(post: &'a Post, view: &View, new_id: &mut dyn FnMut() -> MessageId) -> Self {
        let Post { settlements, sequences, .. } = post;
        let mut posting = Self { sends: Vec::new(), settlements, sequences, growth: BTreeMap::new() };
        for (to, message) in &post.sends {
            let (mut message, not_before) = accept(message, new_id(), view.now);
            message.call = post.call;
            for limit in view.depth_limits(to, &message) {
                *posting.growth.entry(limit).or_default() += 1;
            }
            posting.sends.push((to, message, not_before));
        }
        // What it consumes makes room for what it sends, or a full server could never be worked off.
        for Settlement { queue, .. } in post.settlements.iter().filter(|one| one.verdict == Verdict::Ack) {
            for limit in view.depth_limits_of(queue.clone()) {
                posting.growth.entry(limit).and_modify(|added| *added = added.saturating_sub(1));
            }
        }
        posting.growth.retain(|_, added| *added > 0);
        posting
    }
}
