//! Where a message goes. The first of these that applies:
//!
//! 1. to an owner of one of its keys that accepts it now;
//! 2. into the inbox of an owner that could take it later, or else nowhere yet, if it may be for a process that waits;
//! 3. to the instance that has waited longest for such a message without a key;
//! 4. nowhere, as a duplicate, if it could only start an instance and its key has an owner or is remembered;
//! 5. to a new instance, or into the line for one where there may be only one at a time;
//! 6. back to its queue or its caller, if it would start a version that is retired;
//! 7. nowhere, as late, if its key has had an owner;
//! 8. on hold, until an instance can take it or its time is up.

use std::sync::Arc;

use baton_core::{Address, Error, ErrorKind, Inbox, Rerouting, Result, Seq};
use baton_interpreter::{Delivery, Event, Listener};
use baton_model::{Channel, InstanceId, Response, ReturnAddress, Timestamp};

use super::{
    Decision,
    late::Duplicate,
    race::{self, Clearance},
};
use crate::{
    answer::Placement,
    facts::Parked,
    outbox::EXPIRED,
    route::{Route, RoutedMessage, Routing, Start},
    version::Version,
};

pub enum Verdict<'r> {
    Deliver(InstanceId, &'r Route),
    Inbox(Vec<InstanceId>),
    Start(&'r Route, Start),
    /// Until the instance that has the exclusive key ends.
    WaitToStart,
    Hold(Timestamp),
    Settled(Routed),
}

impl Verdict<'_> {
    pub fn refused(cause: Error) -> Self {
        Self::Settled(Routed::Refused(cause))
    }
}

pub enum Routed {
    Placed(Placement, Option<InstanceId>),
    Refused(Error),
    /// No process's selector wants it.
    Declined,
    /// A timer fired first, or an instance has moved on. What follows from that must be settled before the message is routed.
    NotYet,
}

/// Stands in where something has yet to be read. The decision will be made again.
const UNKNOWN: Verdict = Verdict::Settled(Routed::Placed(Placement::Held, None));

impl Decision<'_> {
    /// Routes a message that is new, or that is parked as `parked`. One that is refused or declined is unparked.
    pub(super) fn route(&mut self, incoming: &Arc<RoutedMessage>, parked: Option<Seq>) -> Result<Routed> {
        let routing = incoming.routing(&self.view.catalog);
        let verdict = self.judge(incoming, routing, parked)?;
        let leaves = matches!(
            verdict,
            Verdict::Deliver(..) | Verdict::Start(..) | Verdict::Settled(Routed::Refused(_) | Routed::Declined)
        );
        if let Some(seq) = parked.filter(|_| leaves) {
            self.keys.unpark(seq);
        }
        let (placement, instance) = match verdict {
            Verdict::Settled(routed) => return Ok(routed),
            Verdict::Deliver(id, route) => {
                self.deliver(id, route)?;
                (Placement::Delivered, Some(id))
            }
            Verdict::Start(route, start) => {
                let id = self.start(&route.version, route.delivery.clone(), start.exclusive_key, parked.is_some())?;
                self.acknowledge(id, &route.version, &route.delivery);
                (Placement::Started, Some(id))
            }
            Verdict::Inbox(owners) => {
                for owner in &owners {
                    let run = self.run(*owner);
                    run.inbox = run.inbox.max(Inbox::Settled);
                }
                self.park(incoming, routing, parked, None);
                (Placement::Delivered, owners.first().copied())
            }
            Verdict::WaitToStart => {
                self.park(incoming, routing, parked, None);
                (Placement::Held, None)
            }
            Verdict::Hold(until) => {
                self.park(incoming, routing, parked, Some(until));
                (Placement::Held, None)
            }
        };
        self.note_request(incoming, instance);
        Ok(Routed::Placed(placement, instance))
    }

    /// To an instance that accepts it.
    pub(super) fn deliver(&mut self, id: InstanceId, route: &Route) -> Result<()> {
        self.changes.outbox.observed.taken(&route.delivery.channel, &route.version);
        self.acknowledge(id, &route.version, &route.delivery);
        let delivered = self.apply(id, Event::Message(route.delivery.clone()))?;
        delivered
            .map_err(|why| ErrorKind::Internal.because(format!("{id} accepted a message and then refused it: {why}")))
    }

    /// Answers a caller who is waiting only because some other version replies to this operation.
    pub(super) fn acknowledge(&mut self, id: InstanceId, version: &Version, delivery: &Delivery) {
        if let (Some(caller), Channel::Operation(operation)) = (&delivery.message.return_to, &delivery.channel)
            && version.is_one_way(operation)
        {
            self.respond(caller, Some(id), Response::new(202, None));
        }
    }

    /// Lets a caller who waits for a reply see where the request has got to.
    pub(super) fn note_request(&mut self, incoming: &RoutedMessage, instance: Option<InstanceId>) {
        if let Some(request) = incoming.envelope.message.return_to.as_ref().and_then(ReturnAddress::request) {
            self.changes.replies.entry(request).or_default().instance = instance;
        }
    }

    fn park(
        &mut self,
        incoming: &Arc<RoutedMessage>,
        routing: &Routing,
        parked: Option<Seq>,
        held_until: Option<Timestamp>,
    ) {
        for claim in routing.routes.iter().flat_map(|route| &route.claims) {
            if let Some(owner) = self.keys.owner(claim.id).and_then(|id| self.runs.get_mut(&id)) {
                owner.inbox_keys.insert(claim.id);
            }
        }
        let mut filing = incoming.filing(&self.view.catalog, held_until);
        // It has been so long in its queue that it is older than the owner in whose inbox it is.
        if held_until.is_none() && self.keys.predates_any(incoming, routing, filing.rerouting) {
            filing.rerouting = Rerouting::AtOnce;
        }
        match parked {
            Some(seq) => self.keys.repark(seq, held_until, filing),
            None => {
                let (tag, keys) = (incoming.address.tag(), routing.keys.as_slice().into());
                self.keys.park(Parked { incoming: incoming.clone(), tag, keys, held_until, filing });
            }
        }
    }

    fn judge<'r>(
        &mut self,
        incoming: &RoutedMessage,
        routing: &'r Routing,
        parked: Option<Seq>,
    ) -> Result<Verdict<'r>> {
        let refuse = |kind: ErrorKind, cause: String| Ok(Verdict::refused(kind.because(cause)));
        if incoming.envelope.has_expired(self.view.now) {
            return refuse(ErrorKind::NotFound, EXPIRED.to_owned());
        }
        let (mut joinable, mut duplicate) = (Vec::new(), None);
        let filed_as =
            parked.and_then(|seq| self.keys.message(seq)).map_or(Rerouting::AtOnce, |it| it.filing.rerouting);
        for (route, claim) in
            routing.routes.iter().flat_map(|route| route.claims.iter().map(move |claim| (route, claim)))
        {
            let Some(owner) = self.keys.owner(claim.id) else {
                if claim.starts && route.start.is_some() {
                    let remembered = self.keys.remembered(claim.id, incoming.envelope.arrived_at());
                    duplicate = duplicate.or(remembered.map(|(instance, until)| Duplicate {
                        key: &claim.key,
                        instance,
                        until: Some(until),
                    }));
                }
                continue;
            };
            if self.keys.predates_owner(incoming, routing, route, claim.id, filed_as) {
                continue;
            }
            if !self.open(owner)? {
                return self.unread(owner);
            }
            // An instance is matched by the expressions of its own version. But a key is taken whoever has it.
            let its_version = route.version.routes_like(&self.run(owner).version);
            if its_version && let Some(verdict) = self.offer_now(owner, incoming, route, parked)? {
                return Ok(verdict);
            }
            if its_version && claim.joins && !route.contradicts(claim, &self.run(owner).keys) {
                if self.would_wait_on_a_race(owner, incoming, route) {
                    return Ok(Verdict::refused(race::undecided(owner)));
                }
                joinable.push(owner);
            } else if claim.starts && (its_version || route.start.is_some()) {
                // The owner may have its key only because it was made to yield.
                if self.let_finish(owner)? {
                    return Ok(Verdict::Settled(Routed::NotYet));
                }
                duplicate = Some(Duplicate { key: &claim.key, instance: owner, until: None });
            }
        }
        if !joinable.is_empty() {
            return Ok(Verdict::Inbox(joinable));
        }
        if self.must_wait(incoming) {
            return Ok(if parked.is_some() { Verdict::WaitToStart } else { Verdict::Settled(Routed::Declined) });
        }
        let is_unheard = self.keys.was_left_unheard(incoming, routing, filed_as, &self.released);
        for route in routing.routes.iter().filter(|_| !is_unheard) {
            if let Some(verdict) = self.find_listener(incoming, route, parked)? {
                return Ok(verdict);
            }
        }
        if let Some(duplicate) = duplicate {
            return Ok(Verdict::refused(duplicate.refusal()));
        }
        if let Some([one, other]) = routing.rival_starters() {
            let cause = format!("the selectors of both {one} and {other} choose it, and it can start only one of them");
            return refuse(ErrorKind::Conflict, cause);
        }
        if let Some((route, start)) = routing.routes.iter().find_map(|route| Some((route, route.start?))) {
            let is_taken = start.exclusive_key.is_some_and(|key| self.keys.owner(key).is_some());
            return Ok(if is_taken { Verdict::WaitToStart } else { Verdict::Start(route, start) });
        }
        match (&routing.retired, parked, &incoming.address) {
            (None, ..) => Ok(self.hold(incoming, routing, parked)),
            // It was accepted before, so it keeps its place in the line.
            (Some(_), Some(_), _) => Ok(Verdict::WaitToStart),
            (Some(_), None, Address::Queue(_)) => Ok(Verdict::Settled(Routed::Declined)),
            (Some(retired), None, _) => refuse(
                ErrorKind::Conflict,
                format!("{retired:?} is retired and starts no instances; reinstate it, or deploy a newer one"),
            ),
        }
    }

    /// For an owner that could not be opened.
    fn unread<'r>(&mut self, owner: InstanceId) -> Result<Verdict<'r>> {
        match self.facts.instances.contains_key(&owner) {
            true => Err(Error::corrupt("key", format!("its owner {owner} is not a live instance"))),
            false => Ok(UNKNOWN),
        }
    }

    /// `None` if the instance does not take the message as things stand.
    fn offer_now<'r>(
        &mut self,
        id: InstanceId,
        incoming: &RoutedMessage,
        route: &'r Route,
        parked: Option<Seq>,
    ) -> Result<Option<Verdict<'r>>> {
        let is_in_line = match self.run(id).inbox {
            Inbox::Empty | Inbox::Settled => false,
            Inbox::Behind => true,
            Inbox::Deferred => self.is_behind_deferred(id, incoming, route, parked),
        };
        if is_in_line {
            return Ok(None);
        }
        let clearance = self.clear_for(id, incoming, route, parked.is_none())?;
        let run = self.run(id);
        Ok(match clearance {
            Clearance::Moved => Some(Verdict::Settled(Routed::NotYet)),
            _ if !run.accepts(&route.delivery) => None,
            Clearance::Clear => Some(Verdict::Deliver(id, route)),
            Clearance::PutOff(inbox) => {
                run.inbox = inbox;
                None
            }
        })
    }

    /// Whether the inbox has another message that the instance must take first.
    fn is_behind_deferred(
        &mut self,
        id: InstanceId,
        incoming: &RoutedMessage,
        route: &Route,
        parked: Option<Seq>,
    ) -> bool {
        let place = race::place(self.run(id), incoming, route);
        let mut others =
            self.first_on_each_channel(id, Timestamp::MAX).into_iter().filter(|first| Some(first.seq) != parked);
        others.any(|first| first.place <= place || first.incoming.address.tag() == incoming.address.tag())
            || self.overtaken_by(id, incoming, route).is_some()
    }

    fn find_listener<'r>(
        &mut self,
        incoming: &RoutedMessage,
        route: &'r Route,
        parked: Option<Seq>,
    ) -> Result<Option<Verdict<'r>>> {
        if route.listening.is_none() {
            return Ok(None);
        }
        let (stored, unread) = self.keys.listeners(route);
        let stored = stored.into_iter().filter(|listener| listener.may_want(&route.delivery.message));
        let has_new = |id: &InstanceId| self.runs.get(id).is_some_and(|run| !run.new_listeners.is_empty());
        let newer =
            if unread.is_empty() { self.listening.iter().copied().filter(has_new).collect() } else { Vec::new() };
        let stored = stored.map(|listener| (listener.instance, Some(&listener.selector)));
        for (id, stored) in stored.chain(newer.into_iter().map(|id| (id, None))) {
            let has_ended = stored.zip(self.runs.get(&id)).is_some_and(|(selector, run)| {
                run.ended_listeners
                    .contains(&Listener { channel: route.delivery.channel.clone(), selector: selector.clone() })
            });
            // One that is already wanted is presumably for an earlier message, so a batch is read in one go.
            if has_ended || self.keys.needs.instances.contains(&id) {
                continue;
            }
            if !self.open(id)? {
                return self.unread(id).map(Some);
            }
            if route.version.routes_like(&self.run(id).version)
                && let Some(verdict) = self.offer_now(id, incoming, route, parked)?
            {
                return Ok(Some(verdict));
            }
        }
        self.keys.needs.listeners.extend(unread);
        Ok(None)
    }
}
