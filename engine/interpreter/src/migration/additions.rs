//! Begins what the target adds to running activities: first values of variables, waits for messages, and alarms.
//!
//! An addition begins only where its like is still open, and its time counts from the migration.

use baton_model::{
    Fault,
    process::{Activity, Aggregate, NodeId, Pick, Scope, VariableId},
};

use super::{
    Plan,
    names::Names,
    shape::{self, label},
};
use crate::{
    State,
    activity::{aggregate, events, for_each, scope::Phase, wait},
    agenda::{Op, Step},
    frame::{Deadline, Frame, FrameId, Kind},
    inbound::Wait,
    machine::{Done, Machine},
    outline,
};

struct Addition<'a> {
    id: FrameId,
    /// Absent for a scope that the migration enters.
    old: Option<&'a Frame>,
    names: &'a Names<'a>,
    plan: &'a mut Plan,
}

pub fn begin(m: &mut Machine, before: &State, names: &Names, plan: &mut Plan) {
    // Outermost first, as a first value may read those further out.
    let mut pending = vec![FrameId::ROOT];
    while let Some(id) = pending.pop() {
        pending.extend(m.state.tree.children(id));
        if let Err(Fault { message, .. }) = (Addition { id, old: before.tree.get(id), names, plan }).begin(m) {
            let name = label(m.process, m.state.tree[id].node);
            plan.obstruct(format!("what the target adds to {name} cannot begin: {message}"));
        }
    }
}

impl Addition<'_> {
    fn begin(&mut self, m: &mut Machine) -> Done {
        match (&m.state.tree[self.id].kind, &m.node(self.id).activity) {
            (Kind::Scope(_), Activity::Scope(scope)) => {
                self.initialise(m, scope)?;
                if self.has_events_enabled(m) {
                    self.open_waits(m)?;
                    self.arm_events(m, scope)?;
                }
            }
            (_, Activity::Aggregate(aggregate)) if self.old.is_some_and(|old| !old.waits.is_empty()) => {
                self.listen(m, aggregate)?;
                self.arm_aggregate(m, aggregate)?;
            }
            (Kind::ForEach(progress), Activity::ForEach(rounds)) if !progress.is_ending() => {
                let had_none = matches!(self.old_activity(), Some(Activity::ForEach(old)) if old.timeout.is_none());
                if had_none && !m.state.tree[self.id].halted {
                    let timer = for_each::timer(m, self.id, rounds)?;
                    self.arm_if_earlier(m, timer);
                }
            }
            (_, activity) if self.old.is_some_and(|old| !old.waits.is_empty()) => {
                self.open_waits(m)?;
                if let Activity::Pick(pick) = activity {
                    self.arm_pick(m, pick)?;
                }
            }
            (Kind::Running, Activity::Flow(branches)) => {
                let added = branches.iter().filter(|branch| !self.has_origin(**branch));
                for branch in added.copied().collect::<Vec<_>>() {
                    self.plan.note(format!("{} does not run, as its flow has already begun", label(m.process, branch)));
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn old_activity(&self) -> Option<&Activity> {
        self.old.map(|old| &self.names.from[old.node].activity)
    }

    /// Whether the old version has the node, or anything inside it.
    fn has_origin(&self, node: NodeId) -> bool {
        let to = self.names.to;
        shape::nodes(to).any(|found| self.names.nodes.backward(found).is_some() && outline::is_within(to, found, node))
    }

    fn initialise(&mut self, m: &mut Machine, scope: &Scope) -> Done {
        let is_new = |variable: VariableId| self.names.variables.backward(variable).is_none();
        let old = self.old.and_then(|old| outline::scope(self.names.from, old.node));
        for initialiser in &scope.initialisers {
            let mut changes = match initialiser.eval(&m.env(self.id)) {
                Ok(changes) => changes,
                // It has done its work before, and what it read has changed since.
                Err(_) if old.is_some_and(|old| old.initialisers.iter().any(|it| it.text() == initialiser.text())) => {
                    continue;
                }
                Err(fault) => return Err(fault),
            };
            changes.retain(|(variable, _)| is_new(*variable));
            for declared in changes.iter().map(|(id, _)| &m.process[*id]).filter(|declared| !declared.hidden) {
                self.plan.note(format!("the variable {} gets its first value", declared.name));
            }
            m.assign(self.id, changes);
        }
        Ok(())
    }

    fn has_events_enabled(&self, m: &Machine) -> bool {
        let (state, frame) = (&*m.state, &m.state.tree[self.id]);
        matches!(frame.kind, Kind::Scope(Phase::Active))
            && !frame.halted
            && state.first_message.is_none()
            && !state.agenda.urgent.iter().any(|Step(id, op)| *id == self.id && matches!(op, Op::EnableEvents))
    }

    fn open_waits(&mut self, m: &mut Machine) -> Done {
        let (process, node) = (m.process, m.state.tree[self.id].node);
        let awaits = |frame: &Frame, inbound| frame.waits.iter().any(|wait| wait.inbound == inbound);
        for (inbound, declared) in shape::inbounds(process, node) {
            match self.old.zip(self.names.inbounds.backward(inbound)) {
                Some((old, origin)) if !awaits(old, origin) || awaits(&m.state.tree[self.id], inbound) => continue,
                Some(_) => {}
                None => self.plan.note(format!("{} now waits for {}", label(process, node), shape::source(declared))),
            }
            let wait = Wait::new(m, self.id, inbound)?;
            m.state.tree.open_wait(self.id, wait);
        }
        Ok(())
    }

    /// The wait for the closing message must be the older, so if either begins anew, both do.
    fn listen(&self, m: &mut Machine, aggregate: &Aggregate) -> Done {
        let (frame, inbounds) = (&m.state.tree[self.id], aggregate.closer.into_iter().chain([aggregate.part]));
        if frame.waits.iter().map(|wait| wait.inbound).eq(inbounds.clone()) {
            return Ok(());
        }
        let timers = frame.timers.clone();
        m.state.tree.disarm(self.id);
        timers.into_iter().for_each(|timer| m.state.tree.set_timer(self.id, timer));
        for inbound in inbounds {
            let wait = Wait::new(m, self.id, inbound)?;
            m.state.tree.open_wait(self.id, wait);
        }
        Ok(())
    }

    /// The index that the alarm had in the old version.
    fn origin(&self, m: &Machine, alarm: u32) -> Option<u32> {
        self.names.alarms(self.old?.node, m.state.tree[self.id].node).backward(alarm)
    }

    fn arm(&mut self, m: &mut Machine, timer: Deadline) {
        self.plan.note(format!("{} has a new timer", label(m.process, m.state.tree[self.id].node)));
        m.state.tree.set_timer(self.id, timer);
    }

    fn arm_events(&mut self, m: &mut Machine, scope: &Scope) -> Done {
        let old = self.old.map(|old| shape::alarms(self.names.from, old.node)).unwrap_or_default();
        for (index, alarm) in (0..).zip(&scope.alarms) {
            let Some(([_, every], _)) = self.origin(m, index).and_then(|origin| old.get(origin as usize)) else {
                self.arm(m, events::first_deadline(m, self.id, alarm, index)?);
                continue;
            };
            if *every != alarm.repeat_every.as_ref().map_or("", |every| every.text())
                && let Some(timer) = m.state.tree.take_timer(self.id, index)
            {
                let every = events::interval(m, self.id, alarm)?;
                m.state.tree.set_timer(self.id, Deadline { every, ..timer });
            }
        }
        Ok(())
    }

    /// Only the earliest alarm is armed, so a new one competes with that. If that is gone, all compete again.
    fn arm_pick(&mut self, m: &mut Machine, pick: &Pick) -> Done {
        let kept = m.state.tree[self.id].timers.first().copied();
        let mut rivals = Vec::new();
        for (index, (timer, body)) in (0..).zip(&pick.alarms) {
            if kept.is_none() || self.origin(m, index).is_none() {
                rivals.push(Deadline { index, ..m.deadline(*body, wait::due(m, self.id, timer)?) });
            }
        }
        self.arm_if_earlier(m, rivals.into_iter().min_by_key(|timer| timer.due));
        Ok(())
    }

    fn arm_aggregate(&mut self, m: &mut Machine, target: &Aggregate) -> Done {
        let alarms = |of: &Aggregate| (of.deadline.is_some(), of.idle.is_some());
        if matches!(self.old_activity(), Some(Activity::Aggregate(old)) if alarms(old) != alarms(target)) {
            let timer = aggregate::next_timer(m, self.id, target)?;
            self.arm_if_earlier(m, timer);
        }
        Ok(())
    }

    /// For an activity that has one timer at a time.
    fn arm_if_earlier(&mut self, m: &mut Machine, timer: Option<Deadline>) {
        let kept = m.state.tree[self.id].timers.first().copied();
        if let Some(timer) = timer.filter(|timer| kept.is_none_or(|kept| timer.due < kept.due)) {
            kept.inspect(|kept| _ = m.state.tree.take_timer(self.id, kept.index));
            self.arm(m, timer);
        }
    }
}
