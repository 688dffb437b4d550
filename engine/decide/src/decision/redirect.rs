//! An operator's delivery of a held message or a dead letter. It joins no inbox: the instance takes it now, or it stays
//! where it is.

use std::sync::Arc;

use baton_core::{ErrorKind, Kind, MessageState, Result, instance::no_such_instance};
use baton_interpreter::{
    Delivery, Event, Rejection,
    history::{Action, Entry, Happening},
};

use super::{Decision, race};
use crate::{
    answer::Answer,
    input::{Redirection, UnmatchedRef},
    route::{self, RoutedMessage},
};

impl Decision<'_> {
    pub(super) fn redirect(&mut self, message: &UnmatchedRef, order: &Redirection) -> Result<Result<Answer>> {
        let (id, now) = (order.instance, self.view.now);
        let refuse = |cause: String| Ok(Err(ErrorKind::Conflict.because(cause)));
        let Some(stored) = self.stored(id).filter(|one| order.names.has(Kind::Process, &one.summary.process)) else {
            return Ok(Err(no_such_instance(id)));
        };
        if let Err(waits) = self.view.catalog.check_running(&stored.summary.process) {
            return Ok(Err(waits));
        }
        if !self.open(id)? {
            let found = stored.summary.status;
            return refuse(Rejection::WrongStatus { expected: "a running instance", found }.to_string());
        }
        // It comes now, so an alarm that is due has won.
        self.catch_up(id, now)?;
        if self.run(id).state.wake_at().is_some_and(|due| due < now) {
            return Ok(Err(race::undecided(id)));
        }
        let incoming = match self.unmatched(message) {
            Ok(incoming) => incoming,
            Err(refusal) => return Ok(Err(refusal)),
        };
        if incoming.envelope.has_expired(now) {
            return refuse("the message has expired or is damaged; deliver it once it is a dead letter".to_owned());
        }
        let (view, version) = (self.view, self.run(id).version.clone());
        let mut cause = format!("{} takes no messages from {}", version.process.name, incoming.address);
        // A topic may fit several of the process's patterns.
        let receivers = view.catalog.receivers(&incoming.address).into_iter();
        for receiver in receivers.filter(|receiver| receiver.version.routes_like(&version)) {
            let delivery = match route::admit(&version.process, receiver, &incoming.envelope.message) {
                Ok(message) => Delivery { channel: receiver.channel.clone(), message },
                Err(problem) => return refuse(problem),
            };
            let place = self.run(id).effects.history.len();
            if let Err(rejection) = self.apply(id, Event::Redirected(delivery.clone(), order.keys.clone()))? {
                cause = rejection.to_string();
                continue;
            }
            let what = Happening::Operated(Action::Deliver, Box::new(order.by.clone()));
            self.run(id).effects.history.insert(place, Entry::new(None, what));
            self.changes.outbox.observed.taken(&delivery.channel, &version);
            self.acknowledge(id, &version, &delivery);
            match message {
                UnmatchedRef::Held { seq, .. } => {
                    self.keys.unpark(*seq);
                    self.note_request(&incoming, Some(id));
                }
                UnmatchedRef::Dead(dead) => self.take_from(&dead.queue, dead.seq, MessageState::Removed),
            }
            return self.settle().map(|()| Ok(Answer::Done));
        }
        refuse(cause)
    }

    fn unmatched(&mut self, message: &UnmatchedRef) -> Result<Arc<RoutedMessage>> {
        match message {
            UnmatchedRef::Held { seq, .. } => self.held(*seq),
            UnmatchedRef::Dead(dead) => {
                let mut envelope = dead.envelope.clone();
                let cause = "the message was put into its queue by a client, so it is not known what it was meant for";
                let origin = envelope.revive().ok_or_else(|| ErrorKind::Conflict.because(cause))?;
                Ok(RoutedMessage::new(origin, envelope))
            }
        }
    }
}
