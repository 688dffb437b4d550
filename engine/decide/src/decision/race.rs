//! A race goes to whichever came first, however late Baton is.
//!
//! Timers fire one instant at a time, and the instance is offered its inbox in between. Before a message is delivered,
//! the timers that were due before it arrived fire. And neither happens while something older that could have won is
//! still in a queue or on its way inside Baton: the instance is then put off, and looked at again shortly.

use std::{collections::BTreeSet, sync::Arc};

use baton_core::{Result, envelope::Backlog, instance::Inbox, key::KeyId, policy::Order, queue::QueueName};
use baton_interpreter::Event;
use baton_model::{
    Channel, InstanceId, Process, Span, Timestamp,
    process::{Activity, Inbound},
};

use super::{Decision, inbox::MAX_EVENTS_PER_TURN};
use crate::{
    route::{Route, RoutedMessage, Routing},
    task::Task,
};

/// Whatever is put off is looked at again after half the time by which it is overdue, within these bounds.
const SHORTEST_PAUSE: i64 = 10;
const LONGEST_PAUSE: i64 = 1000;
/// What waits for a message of its own is moved on by that message, so there is little need to look.
const LONGEST_PAUSE_FOR_OWN: i64 = 10_000;
/// A queue that is this far behind is surveyed.
const SLOW: i64 = 250;

pub enum Clearance {
    Clear,
    /// A timer fired first. What follows from that must be settled before anything else is tried.
    Moved,
    /// Not in this turn. If the instance has a message in its inbox that it accepts, this is the state of that inbox.
    PutOff(Inbox),
}

/// A message's place in a race. Parts and their closing message are often sent in one transaction, so it loses a tie.
pub fn place(incoming: &RoutedMessage, route: &Route) -> Timestamp {
    let process = &route.version.process;
    let closes = |inbound: &Inbound| {
        matches!(&process[inbound.node].activity, Activity::Aggregate(aggregate)
            if !process[aggregate.part].channels.contains(&route.delivery.channel))
    };
    let is_closing = takers(process, &route.delivery.channel).any(closes);
    incoming.envelope.arrived_at().plus(Span::from_millis(is_closing.into()))
}

fn takers<'p>(process: &'p Process, channel: &'p Channel) -> impl Iterator<Item = &'p Inbound> {
    process.inbounds.iter().filter(move |inbound| inbound.channels.contains(channel))
}

/// The other channels of each `pick` and `aggregate` that has this one.
fn rivals<'p>(process: &'p Process, channel: &'p Channel) -> impl Iterator<Item = &'p Channel> {
    let siblings = takers(process, channel).flat_map(|inbound| {
        let (branches, ends) = match &process[inbound.node].activity {
            Activity::Pick(pick) => (&pick.messages[..], [None; 2]),
            Activity::Aggregate(aggregate) => (&[][..], [Some(aggregate.part), aggregate.closer]),
            _ => (&[][..], [None; 2]),
        };
        branches.iter().map(|(id, _)| *id).chain(ends.into_iter().flatten())
    });
    siblings.flat_map(|id| &process[id].channels).filter(move |other| *other != channel)
}

fn backlogs<'c>(process: &Process, channels: impl IntoIterator<Item = &'c Channel>) -> BTreeSet<Backlog> {
    let mut backlogs = BTreeSet::new();
    for channel in channels {
        match channel {
            Channel::Queue(name) => _ = backlogs.insert(Backlog::Queue(name.clone())),
            Channel::Topic(_) => _ = backlogs.insert(Backlog::Topics(process.name.clone())),
            Channel::Operation(name) => {
                let alias = process.operations.iter().find(|one| one.name == *name).and_then(|one| one.alias.as_ref());
                let of =
                    |name: &Arc<str>| Backlog::Operation { process: process.name.clone(), operation: name.clone() };
                backlogs.extend([name].into_iter().chain(alias).map(of));
            }
        }
    }
    backlogs
}

impl Decision<'_> {
    /// Goes on with an instance that seemed to have a timer due, or work left.
    pub(super) fn wake_up(&mut self, id: InstanceId) -> Result<()> {
        let now = self.view.now;
        // Its row is written afresh. One that disagreed with its state would be due for ever.
        self.run(id).stepped = true;
        // Messages that it has yet to be offered may have come before its timers fell due.
        if self.run(id).inbox >= Inbox::Behind {
            self.unsettled.insert(id);
            self.settle()?;
        }
        let mut has_moved = false;
        while self.run(id).inbox < Inbox::Behind
            && !(has_moved && self.run(id).state.is_busy())
            && matches!(self.fire_next(id, now)?, Clearance::Moved)
        {
            has_moved = true;
            self.settle()?;
        }
        let run = self.run(id);
        if !has_moved && run.inbox != Inbox::Behind && run.state.is_busy() {
            self.apply(id, Event::Tick { due_by: Timestamp::MIN })?.ok();
        }
        Ok(())
    }

    /// Whether the message is the next thing to happen to the instance. An alarm wins a tie with a new message, but
    /// not with one that was there before it fired or was set.
    pub(super) fn clear_for(
        &mut self,
        id: InstanceId,
        incoming: &RoutedMessage,
        route: &Route,
        is_new: bool,
    ) -> Result<Clearance> {
        let arrived_at = incoming.envelope.arrived_at();
        let wins_tie = !is_new || self.run(id).fired_at == Some(arrived_at);
        let due_by = arrived_at.plus(Span::from_millis(-i64::from(wins_tie)));
        let process = &route.version.process;
        let mut rivals = rivals(process, &route.delivery.channel).peekable();
        match self.fire_next(id, due_by)? {
            Clearance::Clear if rivals.peek().is_some() && self.run(id).accepts(&route.delivery) => {
                let awaited = self.run(id).state.channels(process);
                let backlogs = backlogs(process, rivals.filter(|rival| awaited.contains(rival)));
                Ok(self.put_off_for(id, backlogs, place(incoming, route)))
            }
            other => Ok(other),
        }
    }

    /// With a `hold` of zero a caller counts on hearing whether the request has won. So it is not put into the inbox
    /// behind an alarm that is put off.
    pub(super) fn would_wait_on_a_race(&mut self, id: InstanceId, route: &Route) -> bool {
        let (now, is_request) = (
            self.view.now,
            matches!(self.unrouted.first(), Some(Task::Request { request: Ok(request), .. })
            if request.incoming.envelope.message.id == route.delivery.message.id),
        );
        let run = self.run(id);
        is_request
            && run.put_off_until.is_some()
            && run.state.wake_at().is_some_and(|due| due <= now)
            && route.holds.iter().all(|hold| *hold == Some(Span::ZERO))
    }

    /// Fires the timers that were due before an answer arrived. An answer cannot be parked, so it is not put off.
    pub(super) fn catch_up(&mut self, id: InstanceId, arrived_at: Timestamp) -> Result<()> {
        while self.run(id).inbox < Inbox::Behind
            && matches!(self.fire_next(id, arrived_at.plus(Span::from_millis(-1)))?, Clearance::Moved)
        {
            self.settle()?;
        }
        Ok(())
    }

    /// Fires the instance's earliest timers, if they are due by then.
    fn fire_next(&mut self, id: InstanceId, due_by: Timestamp) -> Result<Clearance> {
        let run = self.run(id);
        let Some(due) = run.state.wake_at().filter(|due| *due <= due_by) else { return Ok(Clearance::Clear) };
        if run.ticks == MAX_EVENTS_PER_TURN {
            return Ok(Clearance::PutOff(Inbox::Behind));
        }
        let mut backlogs = backlogs(&run.version.process, &run.state.channels(&run.version.process));
        backlogs.insert(Backlog::Answers(id));
        if let put_off @ Clearance::PutOff(_) = self.put_off_for(id, backlogs, due) {
            return Ok(put_off);
        }
        let run = self.run(id);
        (run.ticks, run.fired_at) = (run.ticks + 1, Some(due));
        self.apply(id, Event::Tick { due_by: due }).map(|_| Clearance::Moved)
    }

    fn put_off_for(&mut self, id: InstanceId, backlogs: BTreeSet<Backlog>, before: Timestamp) -> Clearance {
        let keys = |turn: &mut Self| {
            let run = turn.run(id);
            run.keys.values().copied().chain(run.listening_keys()).collect()
        };
        let until = self.pause_for(backlogs, before, keys);
        self.run(id).put_off_until = until;
        until.map_or(Clearance::Clear, |_| Clearance::PutOff(Inbox::Deferred))
    }

    /// For a message whose hold ended at that time: how much longer to hold it, if what might have made an instance
    /// ready for it arrived sooner and has not been routed.
    pub(super) fn extend_hold(&mut self, routing: &Routing, ended_at: Timestamp) -> Option<Timestamp> {
        let processes = routing.routes.iter().map(|route| &route.version.process);
        let backlogs = processes
            .flat_map(|process| backlogs(process, process.inbounds.iter().flat_map(|inbound| &inbound.channels)));
        self.pause_for(backlogs.collect(), ended_at, |_| routing.keys.clone())
    }

    /// When to look again, if one of the backlogs may have input for the keys that arrived before that time.
    fn pause_for(
        &mut self,
        backlogs: BTreeSet<Backlog>,
        before: Timestamp,
        keys: impl Fn(&mut Self) -> Vec<KeyId>,
    ) -> Option<Timestamp> {
        let overdue = self.view.now.millis() - before.millis();
        let longest = backlogs.into_iter().filter_map(|backlog| self.longest_pause(backlog, before, &keys)).min()?;
        Some(self.view.now.plus(Span::from_millis((overdue / 2).clamp(SHORTEST_PAUSE, longest))))
    }

    /// `None` if the backlog has no such input, as far as is known. If it has not been read, that is noted.
    fn longest_pause(
        &mut self,
        backlog: Backlog,
        before: Timestamp,
        keys: &impl Fn(&mut Self) -> Vec<KeyId>,
    ) -> Option<i64> {
        if self.unrouted.iter().any(|task| task.arrival_in(&backlog).is_some_and(|at| at < before)) {
            return Some(LONGEST_PAUSE);
        }
        let known = &self.facts.backlogs;
        let Some(oldest) = known.oldest.get(&backlog) else {
            let assumed = self.keys.needs.backlogs.entry(backlog).or_insert(before);
            *assumed = before.max(*assumed);
            return None;
        };
        oldest.filter(|oldest| *oldest < before)?;
        let Backlog::Queue(queue) = backlog else { return Some(LONGEST_PAUSE) };
        let Some(survey) = known.surveys.get(&queue).filter(|survey| survey.covers(before, &self.view.catalog)) else {
            if self.view.now.millis() - before.millis() >= SLOW {
                self.changes.slow_queues.0.entry(queue).or_default();
            }
            return Some(LONGEST_PAUSE);
        };
        let own = Vec::from_iter(keys(self).into_iter().filter(|key| survey.messages(*key, before).next().is_some()));
        if own.is_empty() {
            return None;
        }
        let may_overtake = self.view.topology.policy(&QueueName::from_stored(&queue)).order != Order::Serial;
        let awaited = self.changes.slow_queues.0.entry(queue).or_default();
        for key in own.into_iter().filter(|_| may_overtake) {
            awaited.entry(key).and_modify(|known| *known = before.max(*known)).or_insert(before);
        }
        Some(LONGEST_PAUSE_FOR_OWN)
    }
}
