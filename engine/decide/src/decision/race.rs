//! A race goes to whichever came first, however late Baton is.
//!
//! Timers fire one instant at a time, and the instance is offered its inbox in between. Before a message or the result
//! of a call is delivered, the timers that were due before it arrived fire. And neither a timer nor a message goes ahead
//! while something older that could have won has yet to be routed (`put_off`).

use baton_core::{Backlog, Error, ErrorKind, Inbox, Result};
use baton_interpreter::Event;
use baton_model::{
    Channel, InstanceId, Process, Span, Timestamp,
    process::{Activity, Inbound},
};

use super::{Decision, put_off::backlogs, run::Run};
use crate::route::{Route, RoutedMessage};

/// An instance with more messages than this in its inbox, or more timers due, goes on in a later turn.
pub const MAX_EVENTS_PER_TURN: usize = 1000;

pub enum Clearance {
    Clear,
    /// A timer fired first. What follows from that must be settled before anything else is tried.
    Moved,
    /// Not in this turn. If the instance has a message in its inbox that it accepts, this is the state of that inbox.
    PutOff(Inbox),
}

/// A message's place in a race. Parts and their closing message are often sent in one transaction, so it loses a tie.
pub fn place(run: &Run, incoming: &RoutedMessage, route: &Route) -> Timestamp {
    incoming.envelope.arrived_at().plus(Span::from_millis(is_closing(run, route).into()))
}

/// For whoever must know at once whether a message has won.
pub fn undecided(id: InstanceId) -> Error {
    ErrorKind::Interrupted.because(format!("{id} has an alarm due that waits for older messages; try again shortly"))
}

/// Whether the message closes an `aggregate` that is under way, and whose parts come another way.
pub fn is_closing(run: &Run, route: &Route) -> bool {
    let (process, channel) = (&run.version.process, &route.delivery.channel);
    let is_only_taker = takers(process, channel).count() == 1;
    takers(process, channel).any(|inbound| {
        matches!(&process[inbound.node].activity, Activity::Aggregate(aggregate)
            if !process[aggregate.part].channels.contains(channel))
            && (is_only_taker || run.state.waiting_at(process).contains(&inbound.node))
    })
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

impl Decision<'_> {
    /// Goes on with an instance that seemed to have a timer due, or work left.
    pub(super) fn wake_up(&mut self, id: InstanceId) -> Result<()> {
        if !self.open(id)? {
            return Ok(());
        }
        let now = self.view.now;
        // Its row is written afresh. One that disagreed with its state would be due for ever.
        self.run(id).stepped = true;
        // Messages that it has yet to be offered may have come before its timers fell due.
        if self.run(id).inbox >= Inbox::Behind {
            self.unsettled.insert(id);
            self.settle()?;
        }
        let run = self.run(id);
        if run.inbox != Inbox::Behind && run.state.is_busy() {
            self.go_on(id)?;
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
        Ok(())
    }

    /// Lets an instance that was cut short do what it would have done in a turn of its own. Says whether there was any.
    pub(super) fn let_finish(&mut self, id: InstanceId) -> Result<bool> {
        let run = self.run(id);
        let has_yielded_early = run.state.is_busy() && !run.has_had_whole_step;
        if run.must_finish || !(has_yielded_early || run.inbox == Inbox::Behind) {
            return Ok(false);
        }
        run.must_finish = true;
        self.unsettled.insert(id);
        if has_yielded_early { self.go_on(id).map(|()| true) } else { Ok(true) }
    }

    /// A step of a busy instance, in which no timer fires.
    fn go_on(&mut self, id: InstanceId) -> Result<()> {
        self.apply(id, Event::Tick { due_by: Timestamp::MIN }).map(drop)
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
        let version = self.run(id).version.clone();
        let process = &version.process;
        let mut rivals = rivals(process, &route.delivery.channel).peekable();
        match self.fire_next(id, due_by)? {
            Clearance::Clear if rivals.peek().is_some() && self.run(id).accepts(&route.delivery) => {
                let awaited = self.run(id).state.channels(process);
                let backlogs = backlogs(process, rivals.filter(|rival| awaited.contains(rival)));
                let place = place(self.run(id), incoming, route);
                Ok(if self.put_off_for(id, backlogs, place) {
                    Clearance::PutOff(Inbox::Deferred)
                } else {
                    Clearance::Clear
                })
            }
            other => Ok(other),
        }
    }

    /// With a `hold` of zero a caller counts on hearing whether the request has won. So it is not put into the inbox
    /// behind an alarm that is put off.
    pub(super) fn would_wait_on_a_race(&mut self, id: InstanceId, incoming: &RoutedMessage, route: &Route) -> bool {
        let (now, is_request) = (self.view.now, self.is_direct_request(incoming));
        let run = self.run(id);
        is_request
            && (run.put_off_until.is_some() || run.state.is_busy())
            && run.state.wake_at().is_some_and(|due| due <= now)
            && route.holds.iter().all(|hold| *hold == Some(Span::ZERO))
    }

    /// Fires the timers that were due before that time, as far as they need not wait.
    pub(super) fn catch_up(&mut self, id: InstanceId, before: Timestamp) -> Result<()> {
        while self.run(id).inbox < Inbox::Behind
            && matches!(self.fire_next(id, before.plus(Span::from_millis(-1)))?, Clearance::Moved)
        {
            self.settle()?;
        }
        Ok(())
    }

    /// Fires the instance's earliest timers, if they are due by then.
    fn fire_next(&mut self, id: InstanceId, due_by: Timestamp) -> Result<Clearance> {
        let (is_spent, has_whole_steps) = (self.cost.is_spent(), self.cost.has_whole_steps());
        let run = self.run(id);
        let Some(due) = run.state.wake_at().filter(|due| *due <= due_by) else { return Ok(Clearance::Clear) };
        if run.ticks == MAX_EVENTS_PER_TURN || (run.ticks > 0 && is_spent) {
            return Ok(Clearance::PutOff(Inbox::Behind));
        }
        // Its step may have been cut short on the way to a message that came first.
        if run.state.is_busy() && !run.has_had_whole_step {
            return if has_whole_steps {
                self.go_on(id).map(|()| Clearance::Moved)
            } else {
                Ok(Clearance::PutOff(Inbox::Behind))
            };
        }
        let mut backlogs = backlogs(&run.version.process, &run.state.channels(&run.version.process));
        backlogs.insert(Backlog::Answers(id));
        if self.put_off_for(id, backlogs, due) {
            return Ok(Clearance::PutOff(Inbox::Deferred));
        }
        let run = self.run(id);
        (run.ticks, run.fired_at) = (run.ticks + 1, Some(due));
        self.apply(id, Event::Tick { due_by: due }).map(|_| Clearance::Moved)
    }
}
