//! Restores the invariant after instances have moved: each is offered what is parked for it, and messages whose key
//! has lost its owner are routed again, oldest first.

use std::sync::Arc;

use baton_model::InstanceId;

use super::{Decision, routing::Routed};
use crate::{
    Address, Result,
    key::{ChannelTag, KeyId},
    route::{Letter, Way},
    store::{instances::Inbox, parked::Seq},
};

/// An instance with more than this in its inbox goes on in a later turn.
const MAX_TAKEN_PER_TURN: usize = 1000;

impl Decision<'_> {
    pub(super) fn settle(&mut self) -> Result<()> {
        loop {
            if let Some(id) = self.unsettled.pop_first() {
                self.offer_next(id)?;
            } else if let Some(seq) = self.oldest_orphan() {
                // Marked first, so that a key which this releases afresh starts again from its oldest message.
                self.released.values_mut().for_each(|last| *last = seq.max(*last));
                if !self.route_again(seq)? {
                    self.released.values_mut().filter(|last| **last == seq).for_each(|last| *last -= 1);
                }
            } else {
                return Ok(());
            }
        }
    }

    /// Gives the instance the oldest parked message that it accepts. If there is one, it becomes unsettled again.
    fn offer_next(&mut self, id: InstanceId) -> Result<()> {
        let run = self.run(id);
        let owned: Vec<KeyId> = run.keys.values().copied().filter(|_| run.inbox != Inbox::Empty).collect();
        let watched: Vec<KeyId> = owned.iter().copied().chain(run.listening_keys()).collect();
        let Some((seq, letter, way)) = self.oldest_acceptable(id, &watched) else {
            let any_left = owned.into_iter().any(|key| self.keys.may_have_parked(key));
            self.run(id).inbox = if any_left { Inbox::Settled } else { Inbox::Empty };
            return Ok(());
        };
        let run = self.run(id);
        if run.taken_from_inbox == MAX_TAKEN_PER_TURN {
            run.inbox = Inbox::Behind;
        } else if !self.catch_up(id, letter.envelope.message.timestamp)? {
            self.run(id).taken_from_inbox += 1;
            self.keys.unpark(seq);
            self.deliver(id, &letter.route(&self.view.catalog).ways[way])?;
            self.note_request(&letter, Some(id));
        }
        Ok(())
    }

    /// With the index of the way by which the instance takes it.
    fn oldest_acceptable(&mut self, id: InstanceId, keys: &[KeyId]) -> Option<(Seq, Arc<Letter>, usize)> {
        let run = self.runs.get(&id).filter(|_| !keys.is_empty())?;
        let channels: Vec<ChannelTag> = run.state.channels(&run.version.process).iter().map(ChannelTag::of).collect();
        let takes = |way: &Way| Arc::ptr_eq(&way.version, &run.version) && run.accepts(&way.delivery);
        let mut oldest: Option<(Seq, Arc<Letter>, usize)> = None;
        for (key, channel) in keys.iter().flat_map(|key| channels.iter().map(move |channel| (*key, *channel))) {
            let mut after = 0;
            while let Some(seq) = self.keys.next_parked(key, Some(channel), after)
                && oldest.as_ref().is_none_or(|(best, ..)| seq < *best)
            {
                after = seq;
                if let Some(letter) = self.keys.message(seq).map(|parked| &parked.letter)
                    && !letter.envelope.has_expired(self.view.now)
                    && let Some(way) = letter.route(&self.view.catalog).ways.iter().position(takes)
                {
                    oldest = Some((seq, letter.clone(), way));
                }
            }
        }
        oldest
    }

    /// The oldest message not yet routed again under any released key. A key that has a new owner is done with: what is
    /// left under it is that owner's inbox.
    fn oldest_orphan(&mut self) -> Option<Seq> {
        let mut oldest = None;
        self.released.retain(|key, last| {
            let next = self.keys.owner(*key).is_none().then(|| self.keys.next_parked(*key, None, *last)).flatten();
            oldest = oldest.into_iter().chain(next).min();
            next.is_some()
        });
        oldest
    }

    /// False if it must be tried again once what happened meanwhile is settled.
    pub(super) fn route_again(&mut self, seq: Seq) -> Result<bool> {
        let Some(letter) = self.keys.message(seq).map(|parked| parked.letter.clone()) else { return Ok(true) };
        match self.route(&letter, Some(seq))? {
            Routed::NotYet => return Ok(false),
            Routed::Placed(..) => {}
            Routed::Refused(cause) => self.turn_away(&letter, &cause),
            Routed::Declined if matches!(letter.address, Address::Queue(_)) => {
                self.changes.outbox.hand_to(letter.address.clone(), letter.envelope.clone(), None);
            }
            Routed::Declined => {
                let cause = crate::ErrorKind::NotFound.because("the process no longer takes such messages");
                self.turn_away(&letter, &cause);
            }
        }
        Ok(true)
    }
}
