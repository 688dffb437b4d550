//! What each kind of task does, and what becomes of a message that cannot be placed, by where it came from.

use std::sync::Arc;

use baton_core::{
    Address, Error, ErrorKind, MessageKey, MessageState, Party, QueueName, Result, Seq, addressed_reply,
    correlation::not_held,
};
use baton_interpreter::{ArrivedResult, Outcome};
use baton_model::{CallId, Fault, InstanceId, Response, ReturnAddress, Timestamp};

use super::{Decision, routing::Routed, run::stall};
use crate::{
    answer::{Accepted, Answer, Placement, Posted},
    route::RoutedMessage,
    task::{Posting, Request, Task},
};

impl Decision<'_> {
    /// The inner error refuses this task alone, and has changed nothing. The outer one fails the turn.
    pub(super) fn handle(&mut self, task: &Task) -> Result<Result<Answer>> {
        match task {
            Task::Request { request, idempotency } => return self.once(*idempotency, |turn| turn.request(request)),
            Task::Post { post, idempotency } => return self.once(*idempotency, |turn| Ok(turn.post(post))),
            Task::Command { instance, order } => return self.command(*instance, order),
            Task::CallResult { instance, call, outcome, arrived_at, from_outbox } => {
                self.result(*instance, *call, outcome, *arrived_at, *from_outbox)?
            }
            Task::Queued { queue, seq, incoming } => self.queued(queue, *seq, incoming)?,
            Task::Internal(incoming) => self.internal(incoming)?,
            Task::Withdrawal { withdrawal, holder } => self.withdraw_from(holder, *withdrawal)?,
            Task::Reroute { key, after } => self.reroute(*key, *after)?,
            Task::Wake { instance, .. } => self.wake_up(*instance)?,
            Task::Parked { seq, .. } => {
                while !self.route_again(*seq)? {
                    self.settle()?;
                }
            }
            Task::Discard { seq, .. } => return Ok(self.discard(*seq)),
            Task::Redirect { message, order } => return self.redirect(message, order),
            Task::SetAside { task, cause } => self.set_aside(task, cause)?,
        }
        self.settle().map(|()| Ok(Answer::Done))
    }

    /// A refusal is not remembered, so a corrected request can reuse its key.
    fn once(
        &mut self,
        key: Option<MessageKey>,
        act: impl FnOnce(&mut Self) -> Result<Result<Answer>>,
    ) -> Result<Result<Answer>> {
        let Some(key) = key else { return act(self) };
        match key.ids().find_map(|id| self.changes.results.get(&id).or_else(|| self.facts.results.get(&id))) {
            Some(Answer::To(request, earlier)) => return Ok(key.check(*request).map(|()| (**earlier).clone())),
            Some(earlier) => return Ok(Ok(earlier.clone())),
            None => {}
        }
        let answer = act(self)?;
        self.changes.results.extend(answer.clone().map(|answer| (key.id, Answer::To(key.fingerprint, answer.into()))));
        Ok(answer)
    }

    fn route_new(&mut self, incoming: &Arc<RoutedMessage>) -> Result<Routed> {
        loop {
            let routed = self.route(incoming, None)?;
            if !matches!(routed, Routed::NotYet) {
                self.mark_routed();
                return self.settle().map(|()| routed);
            }
            self.settle()?;
        }
    }

    /// Whether the message is the request in hand, whose caller hears of a refusal from this very turn.
    pub(super) fn is_direct_request(&self, incoming: &RoutedMessage) -> bool {
        matches!(self.unrouted.first(), Some(Task::Request { request: Ok(request), .. })
            if std::ptr::eq(&*request.incoming, incoming))
    }

    /// Nothing need wait any longer for the input of the task in hand.
    fn mark_routed(&mut self) {
        self.unrouted = self.unrouted.get(1..).unwrap_or_default();
    }

    fn request(&mut self, request: &Result<Request>) -> Result<Result<Answer>> {
        let Request { incoming, not_before } = match request {
            Ok(request) => request,
            Err(refusal) => return Ok(Err(refusal.clone())),
        };
        let routing = incoming.routing(&self.view.catalog);
        let (placement, instance) = if not_before.is_some() && !routing.routes.is_empty() {
            self.changes.outbox.hand_to(incoming.address.clone(), incoming.envelope.clone(), *not_before);
            self.note_request(incoming, None);
            (Placement::Held, None)
        } else {
            match self.route_new(incoming)? {
                Routed::Placed(placement, instance) => (placement, instance),
                Routed::Refused(refusal) => return Ok(Err(refusal)),
                Routed::Declined | Routed::NotYet => unreachable!("an operation's message is placed or refused"),
            }
        };
        self.changes.outbox.observed.route(Some(Party::Clients), Some(Party::at(&incoming.address)), 1);
        let (message, mut request_reply) =
            (incoming.envelope.message.id, incoming.envelope.message.return_to.is_some());
        if let (Some(id), Address::Operation { operation, .. }) =
            (instance.filter(|_| request_reply), &incoming.address)
            && self.run(id).version.is_one_way(operation)
        {
            request_reply = false;
            self.changes.replies.remove(&message);
        }
        if let Some(sender) = &incoming.envelope.message.fields.sender
            && let Some(reply) = self.changes.replies.get_mut(&message)
        {
            reply.sender = Some(sender.clone());
        }
        Ok(Ok(Answer::Accepted(Accepted { message, placement, instance, request_reply, response: None })))
    }

    fn post(&mut self, post: &Posting) -> Result<Answer> {
        for (queue, added) in &post.growth {
            let depth = self.facts.depths.get(queue).unwrap_or(&0) + self.growth.get(queue).unwrap_or(&0);
            self.view.check_depth(queue, depth, *added)?;
        }
        for (queue, added) in &post.growth {
            *self.growth.entry(queue.clone()).or_default() += added;
        }
        let mut unrouted = 0;
        for (to, message, not_before) in &post.sends {
            self.changes.outbox.observed.route(Some(Party::Clients), Party::of(to), 1);
            unrouted += usize::from(self.changes.outbox.send(to, message.clone(), *not_before));
        }
        self.changes.settling.push(self.changes.answers.len());
        let ids = post.sends.iter().map(|(_, message, _)| message.id).collect();
        Ok(Answer::Posted(Posted { ids, unrouted, stale: Vec::new() }))
    }

    fn result(
        &mut self,
        id: InstanceId,
        call: CallId,
        outcome: &Outcome,
        at: Timestamp,
        from_outbox: bool,
    ) -> Result<()> {
        if self.open(id)? {
            self.catch_up(id, at)?;
        }
        self.changes.ended_calls.extend(from_outbox.then_some((id, call)));
        self.mark_routed();
        let result = ArrivedResult { call, outcome: outcome.clone(), arrived_at: at, from_outbox };
        if self.open(id)? && self.run(id).state.keep_result(result) {
            self.run(id).stepped = true;
            self.unsettled.insert(id);
        } else if !from_outbox {
            self.changes.outbox.deltas.discarded(1);
        }
        Ok(())
    }

    fn queued(&mut self, queue: &QueueName, seq: i64, incoming: &Arc<RoutedMessage>) -> Result<()> {
        if incoming.envelope.has_expired(self.view.now) {
            self.changes.taken.entry(queue.clone()).or_default().push(seq);
            self.changes.outbox.expire(queue, incoming.envelope.clone());
            return Ok(());
        }
        match self.route_new(incoming)? {
            Routed::Placed(..) => {
                self.changes.outbox.journal(queue, &incoming.envelope, false);
                self.take_from(queue, seq, MessageState::Consumed);
            }
            Routed::Refused(cause) => {
                self.turn_away(incoming, &cause);
                self.take_from(queue, seq, MessageState::DeadLettered);
            }
            Routed::Declined | Routed::NotYet => self.changes.declined.entry(queue.clone()).or_default().push(seq),
        }
        Ok(())
    }

    pub(super) fn take_from(&mut self, queue: &QueueName, seq: i64, to: MessageState) {
        self.changes.taken.entry(queue.clone()).or_default().push(seq);
        self.changes.outbox.deltas.moved(queue, MessageState::Waiting, to, 1);
    }

    /// An `invoke` of another process is like a request over HTTP: a refusal goes back to the caller, and a one-way
    /// operation answers as soon as it has the message.
    fn internal(&mut self, incoming: &Arc<RoutedMessage>) -> Result<()> {
        if let Some(call) = addressed_reply::call(&incoming.address, &incoming.envelope.message) {
            self.changes.calls.push(call);
            self.mark_routed();
            return Ok(());
        }
        let (Address::Operation { process, operation }, Some(caller @ ReturnAddress::Call { instance: parent, .. })) =
            (&incoming.address, &incoming.envelope.message.return_to)
        else {
            if let Routed::Refused(cause) = self.route_new(incoming)? {
                self.turn_away(incoming, &cause);
            }
            return Ok(());
        };
        let one_way = !self.view.catalog.may_reply(process, operation);
        let mut envelope = incoming.envelope.clone();
        envelope.message.return_to.take_if(|_| one_way);
        let incoming = if one_way { &RoutedMessage::new(incoming.address.clone(), envelope) } else { incoming };
        let routed = self.route_new(incoming)?;
        if let Routed::Placed(Placement::Started, Some(child)) = routed {
            self.run(child).parent = Some(*parent);
        }
        match routed {
            Routed::Refused(cause) => self.respond(caller, None, failure(&cause)),
            _ if one_way => self.respond(caller, None, Response::new(202, None)),
            _ => {}
        }
        Ok(())
    }

    /// Makes a dead letter of a message that was accepted earlier, and tells whoever waits for its reply.
    pub(super) fn turn_away(&mut self, incoming: &RoutedMessage, cause: &Error) {
        if let Some(caller) = &incoming.envelope.message.return_to {
            self.respond(caller, None, failure(cause));
        }
        self.changes.outbox.dead_letter(incoming.address.clone(), incoming.envelope.clone(), &cause.detail);
    }

    /// Unless it has been taken, or is in an inbox by now.
    pub(super) fn held(&mut self, seq: Seq) -> Result<Arc<RoutedMessage>> {
        let held = self.keys.message(seq).filter(|parked| parked.held_until.is_some()).cloned();
        let held = held.filter(|parked| parked.keys.iter().all(|key| self.keys.owner(*key).is_none()));
        Ok(held.ok_or_else(|| not_held(seq))?.incoming)
    }

    fn discard(&mut self, seq: Seq) -> Result<Answer> {
        let incoming = self.held(seq)?;
        self.keys.unpark(seq);
        if let Some(caller) = &incoming.envelope.message.return_to {
            let cause = ErrorKind::NotFound.because("an operator discarded the message while it was held");
            self.respond(caller, None, failure(&cause));
        }
        Ok(Answer::Done)
    }

    fn set_aside(&mut self, task: &Task, cause: &Error) -> Result<()> {
        match task {
            Task::Queued { queue, seq, incoming } => {
                self.turn_away(incoming, cause);
                self.take_from(queue, *seq, MessageState::DeadLettered);
            }
            Task::Internal(incoming) => self.turn_away(incoming, cause),
            Task::Parked { seq, .. } => {
                if let Some(incoming) = self.keys.message(*seq).map(|parked| parked.incoming.clone()) {
                    self.keys.unpark(*seq);
                    self.turn_away(&incoming, cause);
                }
            }
            Task::Wake { instance, .. } | Task::CallResult { instance, .. } if self.is_corrupt(*instance) => {
                self.changes.steps.unreadable.push(*instance);
            }
            Task::Wake { instance, .. } | Task::CallResult { instance, .. } => match self.open(*instance) {
                Ok(true) => drop(self.apply(*instance, stall(cause))?),
                Ok(false) => {}
                Err(_) => self.changes.steps.unreadable.push(*instance),
            },
            // A damaged instance or key is left to an operator.
            Task::Withdrawal { .. } | Task::Reroute { .. } => {}
            // Their callers are told instead.
            Task::Request { .. }
            | Task::Post { .. }
            | Task::Command { .. }
            | Task::Discard { .. }
            | Task::Redirect { .. }
            | Task::SetAside { .. } => {}
        }
        Ok(())
    }
}

fn failure(cause: &Error) -> Response {
    Response::failure(cause.kind.http_status(), Fault::call_failed(&cause.detail))
}
