//! Turns what an instance asks for into messages, calls and replies.

use std::{mem::take, sync::Arc};

use baton_core::{Address, Envelope, InternalMessage, KeyId, PendingCall, ReplyAddress, TraceContext, addressed_reply};
use baton_interpreter::{Advance, CallStart, Outcome};
use baton_model::{
    CallMark, Destination, InstanceId, Message, MessageId, Outgoing, Property, Response, ReturnAddress, Target,
};

use super::Decision;
use crate::{outbox::LogLine, task::not_before};

impl Decision<'_> {
    pub(super) fn pass_on_effects(&mut self, instance: InstanceId) {
        let run = self.run(instance);
        let process = run.version.process.name.clone();
        let trace_id = run.effects.logs.first().and_then(|_| TraceContext::id_in(&run.state));
        let effects = &mut run.effects;
        let (sends, calls, abandoned) =
            (take(&mut effects.sends), take(&mut effects.calls), take(&mut effects.abandoned_calls));
        let (withdrawals, ownership) = (take(&mut effects.withdrawals), take(&mut effects.ownership));
        let (replies, logs) = (take(&mut effects.replies), take(&mut effects.logs));
        let (advances, unread) = (take(&mut effects.advances), take(&mut effects.unread));
        self.changes.outbox.observed.emitted(&process, &sends, &calls, &replies);
        let unread = unread.into_iter().map(|buffer| (instance, buffer));
        self.keys.needs.patterns.buffers.extend(unread.filter(|buffer| !self.facts.patterns.has_read(buffer)));
        for Advance { key, position, keep_for } in advances {
            let kept = (position, self.view.now.plus(keep_for));
            self.changes.patterns.positions.insert(KeyId::correlation(&process, &key), kept);
        }
        let bodies = sends.iter().map(|sent| &sent.message.body).chain(calls.iter().map(|one| &one.call.message.body));
        let bodies = bodies.chain(replies.iter().filter_map(|(_, response)| response.body.as_ref()));
        self.cost.count_bytes(bodies.map(|body| body.stored().1.len()).sum());
        for sent in sends {
            self.send(&sent.to, sent.id, &sent.message);
        }
        for call in calls {
            self.start_call(&process, instance, call);
        }
        if !abandoned.is_empty() {
            self.changes.calls.retain(|call| call.instance != instance || !abandoned.contains(&call.id));
            self.changes.ended_calls.extend(abandoned.into_iter().map(|call| (instance, call)));
        }
        self.withdraw(instance, &withdrawals);
        for change in ownership {
            self.changes.requests.follow(instance, change);
        }
        for (to, response) in replies {
            self.respond(&to, Some(instance), response);
        }
        let line = |(level, text)| LogLine {
            level,
            process: Arc::clone(&process),
            instance,
            text,
            trace_id: trace_id.clone(),
        };
        self.changes.outbox.logs.extend(logs.into_iter().map(line));
    }

    fn send(&mut self, to: &Destination, id: MessageId, message: &Outgoing) {
        let now = self.view.now;
        self.changes.outbox.send(to, message.stamp(id, now), not_before(message, now));
    }

    fn start_call(&mut self, process: &Arc<str>, instance: InstanceId, start: CallStart) {
        let CallStart { id, key, depth, call, timeout } = start;
        let (mut message, now, mark) = (call.message, self.view.now, Some(CallMark { key, depth }));
        match call.target {
            target @ (Target::Http(_) | Target::Connector(_)) => {
                let is_http = matches!(target, Target::Http(_));
                // A `write` has none, as giving up on one could not take it back.
                let timeout = Some(timeout).filter(|span| is_http || span.is_positive());
                let (body, process) = ((!is_http).then_some(message.body), Some(process.clone()));
                let call =
                    PendingCall { instance, id, idempotency_key: key, target, body, timeout, process, reply: None };
                self.changes.calls.push(call);
            }
            Target::Process { process, operation } => {
                let return_to = Some(ReturnAddress::Call { instance, call: id });
                let message = Message { return_to, call: mark, ..message.stamp(MessageId(self.new_id()), now) };
                self.changes.outbox.hand_to(Address::Operation { process, operation }, Envelope::new(message), None);
            }
            Target::Destination(to) => {
                message.fields.reply_to = Some(ReplyAddress { instance, call: id }.destination(&self.view.signer));
                // The same on every attempt, so a worker can tell a repeat.
                message.fields.correlation_id.get_or_insert_with(|| key.to_string());
                self.changes.requests.repeated.extend((id.attempt > 1).then_some(key));
                let request = Message { call: mark, ..message.stamp(MessageId(self.new_id()), now) };
                self.changes.outbox.send(&to, request, not_before(&message, now));
            }

            Target::OneWay(to) => self.send(&to, key, &message),
        }
    }

    pub(super) fn respond(&mut self, to: &ReturnAddress, from: Option<InstanceId>, response: Response) {
        let (instance, call) = match to {
            ReturnAddress::Caller(request) => {
                let reply = self.changes.replies.entry(*request).or_default();
                (reply.instance, reply.response) = (from, Some(response));
                return;
            }
            ReturnAddress::Addressed(addressee) => {
                let id = MessageId(self.new_id());
                let versions = self.view.catalog.versions(&addressee.process).unwrap_or_default();
                let services = versions.iter().flat_map(|version| &version.process.services);
                if let Some((url, mut message)) = addressee.message(services, &response, id) {
                    message.fields.properties.insert(addressed_reply::URL.to_owned(), Property::String(url));
                    let envelope = Envelope::new(message.stamp(id, self.view.now));
                    self.changes.outbox.hand_to(addressed_reply::address(addressee.process.clone()), envelope, None);
                }
                return self.respond(&ReturnAddress::Caller(addressee.request), from, response);
            }
            ReturnAddress::Call { instance, call } => (*instance, *call),
            ReturnAddress::Destination { to, correlation_id } => match ReplyAddress::of(to) {
                Some(ReplyAddress { instance, call }) => (instance, call),
                None => {
                    let mut message = ReplyAddress::outgoing(response);
                    message.fields.correlation_id = Some(correlation_id.clone());
                    let id = MessageId(self.new_id());
                    return self.send(to, id, &message);
                }
            },
        };
        self.changes
            .outbox
            .send_internal(InternalMessage::Answer { instance, call, outcome: Outcome::Answered(response) }, None);
    }
}
