//! Holds a run to the guarantees. It knows only the process's outline and the record, and uses nothing of Baton's.
//!
//! It asks of each outcome whether the rules allow it, so it need not know when the lanes ran. Where two things happen
//! in the same millisecond, either may come first.

use std::collections::HashMap;

use crate::{
    process::{Activity, Alarm, Channel, HOLD, Kind, Process, START, Step},
    record::{self, Event, Message, Record, Report, To},
    workload::KEYS,
};

type Verdict = Result<(), String>;

macro_rules! require {
    ($condition:expr, $($violation:tt)*) => {
        if !$condition {
            return Err(format!($($violation)*));
        }
    };
}

struct Oracle<'a> {
    process: &'a Process,
    record: &'a Record,
    /// In the order in which they started.
    instances: Vec<Instance<'a>>,
    /// For each message, the place in the record at which it was taken or became a dead letter. It is 0 if refused.
    used_at: HashMap<usize, usize>,
}

struct Instance<'a> {
    starter: &'a Message,
    started: i64,
    /// `i64::MAX` until then.
    ended: i64,
    /// Each with its place in the record, and its time.
    reports: Vec<(usize, i64, Report)>,
}

pub fn check(process: &Process, record: &Record) -> Verdict {
    let mut oracle = Oracle { process, record, instances: Vec::new(), used_at: HashMap::new() };
    oracle.check_messages_are_used_once()?;
    oracle.instances.iter().try_for_each(|instance| oracle.check_races(instance))?;
    let mut dequeued = Vec::new();
    record.events.iter().try_for_each(|(at, event)| match event {
        Event::Refused(number, _) | Event::DeadLetter(number, _) => {
            oracle.check_refusal(&record.messages[*number], *at, event)
        }
        Event::Dequeued { message, is_paused } => {
            dequeued.push(*message);
            oracle.check_dequeuing(&record.messages[*message], *is_paused, &dequeued)
        }
        Event::Report(..) | Event::Note(_) => Ok(()),
    })
}

impl<'a> Oracle<'a> {
    /// Gathers the instances as it goes.
    fn check_messages_are_used_once(&mut self) -> Verdict {
        for (place, (at, event)) in (1..).zip(&self.record.events) {
            let used = match *event {
                Event::Refused(number, _) => Some((number, 0)),
                Event::DeadLetter(number, _) => Some((number, place)),
                Event::Report(instance, report) => {
                    self.follow(instance, place, *at, report)?.map(|number| (number, place))
                }
                Event::Dequeued { .. } | Event::Note(_) => None,
            };
            if let Some((number, place)) = used {
                require!(self.used_at.insert(number, place).is_none(), "message {number} takes effect twice");
            }
        }
        for Message { number, to, .. } in &self.record.messages {
            require!(matches!(to, To::Call { .. }) || self.used_at.contains_key(number), "message {number} is lost");
        }
        Ok(())
    }

    /// Gives the message that the instance has taken, if that is what it reports.
    fn follow(&mut self, number: usize, place: usize, at: i64, report: Report) -> Result<Option<usize>, String> {
        let Some(instance) = self.instances.iter_mut().find(|instance| instance.starter.number == number) else {
            let starter = &self.record.messages[number];
            self.check_start(starter, at)?;
            self.instances.push(Instance { starter, started: at, ended: i64::MAX, reports: vec![(place, at, report)] });
            return Ok(Some(number));
        };
        require!(instance.ended == i64::MAX, "instance {number} goes on after its end, or starts twice");
        instance.reports.push((place, at, report));
        if matches!(report, Report::Deadline | Report::Completed | Report::Terminated) {
            instance.ended = at;
        }
        Ok(if let Report::Took(message) = report { Some(message) } else { None })
    }

    /// One key, one live instance.
    fn check_start(&self, starter: &Message, at: i64) -> Verdict {
        let number = starter.number;
        require!(starter.arrives <= at, "instance {number} starts before its message arrives");
        for other in &self.instances {
            let (shares_key, earlier) = (other.starter.key == starter.key, other.starter.number);
            let excludes = shares_key || self.process.one_at_a_time;
            require!(!excludes || other.ended <= at, "instance {number} starts while {earlier} is live");
            let is_remembered =
                self.process.remember.is_some_and(|span| starter.arrives < other.ended.saturating_add(span));
            require!(
                !(shares_key && is_remembered),
                "instance {number} starts while the key of {earlier} is remembered"
            );
        }
        Ok(())
    }

    /// A race goes to whichever came first.
    fn check_races(&self, instance: &Instance) -> Verdict {
        let due = |alarm: Option<Alarm>, from: i64| {
            alarm
                .map_or(i64::MAX, |alarm| if let Alarm::For(span) = alarm { from + span } else { instance.starter.due })
        };
        let (number, deadline) = (instance.starter.number, due(self.process.deadline, instance.started));
        let (mut index, mut began) = (0, instance.started);
        for &(place, at, report) in &instance.reports[1..] {
            if report == Report::Began {
                (index, began) = (index + 1, at);
            }
            let step = &self.process.steps[index];
            let (alarm, call) = (due(step.alarm, began), To::Call { instance: number, step: index });
            let awaits = |message: &Message| match message.to {
                To::Channel(channel) => step.channels.contains(&channel) && message.key == instance.starter.key,
                answer => answer == call,
            };
            let (came, winner) = match report {
                Report::Took(message) => (self.record.messages[message].arrives, Some(&self.record.messages[message])),
                Report::Alarm => (alarm, None),
                Report::Deadline => (deadline, None),
                _ => continue,
            };
            let outcome = || format!("in step {index} of instance {number}, {report:?} at {at}");
            require!(came <= at, "{} is before its time", outcome());
            require!(
                came <= alarm.min(deadline),
                "{} beats the alarm that was due at {}",
                outcome(),
                alarm.min(deadline)
            );
            if let Some(winner) = winner {
                require!(awaits(winner) && !is_expired(winner, at), "{} is not for it", outcome());
                require!(!self.is_late_for(winner, instance), "{} was meant for an earlier instance", outcome());
            }
            for rival in self.record.messages.iter().filter(|rival| awaits(rival)) {
                let is_there =
                    self.used_at.get(&rival.number).is_none_or(|used| *used > place) && !is_expired(rival, at);
                let is_first = winner.map_or(rival.arrives < came, |winner| self.must_precede(rival, winner, step));
                require!(
                    !(is_there && is_first) || self.is_late_for(rival, instance),
                    "{} beats message {}, which came first",
                    outcome(),
                    rival.number
                );
            }
        }
        Ok(())
    }

    /// Of two messages that one step waits for.
    fn must_precede(&self, message: &Message, other: &Message, step: &Step) -> bool {
        if message.to == other.to {
            return message.is_ahead_of(other);
        }
        if step.activity == Activity::Aggregate && message.to == To::Channel(step.channels[0]) {
            return (message.arrives, message.number) < (other.arrives, other.number);
        }
        // A priority or a delay may put another in front of it, which takes its turn instead.
        let is_topic = |one: &Message| self.channel(one).is_some_and(|channel| channel.kind == Kind::Topic);
        let shares_way = |one: &Message| one.to == message.to || (is_topic(one) && is_topic(message));
        let mut alike = self.record.messages.iter().filter(|one| one.key == message.key && shares_way(one));
        message.arrives < other.arrives && alike.all(|one| one.priority.is_none() && !one.is_delayed())
    }

    fn channel(&self, message: &Message) -> Option<&'a Channel> {
        if let To::Channel(index) = message.to { Some(&self.process.channels[index]) } else { None }
    }

    fn with_key_of(&self, message: &Message) -> impl Iterator<Item = &Instance<'a>> {
        let key = message.key;
        self.instances.iter().filter(move |instance| instance.starter.key == key)
    }

    /// Whether it came too soon after the instance's end to be meant for another.
    fn is_late_after(&self, message: &Message, instance: &Instance) -> bool {
        self.channel(message).is_some_and(|channel| channel.is_keyed && channel.hold.is_none())
            && message.arrives < instance.ended + HOLD.max(self.process.remember.unwrap_or(0))
    }

    fn is_late_for(&self, message: &Message, instance: &Instance) -> bool {
        let mut earlier = self.with_key_of(message).take_while(|other| other.starter.number != instance.starter.number);
        message.arrives < instance.starter.accepted && earlier.any(|other| self.is_late_after(message, other))
    }

    /// The reason that is given must be true, and no instance may have a claim to the message.
    fn check_refusal(&self, message: &Message, at: i64, refusal: &Event) -> Verdict {
        let (channel, number) = (self.channel(message).unwrap(), message.number);
        let (is_request, hold) = (matches!(refusal, Event::Refused(..)), channel.hold.unwrap_or(HOLD));
        // By an instance that is live, or whose own message had come by that time and is yet to be routed.
        let is_claimed = |by: i64| {
            self.with_key_of(message).any(|instance| match instance.started > at {
                true => instance.starter.arrives < by && !is_request && !self.process.one_at_a_time,
                false => {
                    channel.is_keyed
                        && instance.started < at
                        && at < instance.ended
                        && !self.is_late_for(message, instance)
                }
            })
        };
        let mut started = self.with_key_of(message).filter(|instance| instance.started <= at);
        let is_right = match refusal.situation() {
            Some(record::DUPLICATE) => {
                let is_taken = |other: &Instance| message.arrives <= other.ended + self.process.remember.unwrap_or(0);
                message.to == To::Channel(START) && started.any(is_taken)
            }
            Some(record::LATE) => {
                started.any(|other| other.ended <= at && self.is_late_after(message, other))
                    && !is_claimed(message.arrives)
            }
            Some(record::EXPIRED) => is_expired(message, at),
            Some(record::HOLD_ENDED | record::NO_HOLD) => {
                message.arrives + hold <= at && !is_claimed(message.arrives + hold)
            }
            Some(record::UNDECIDED) => is_request && hold == 0,
            _ => false,
        };
        require!(is_right, "message {number} is wrongly turned away at {at}: {refusal:?}");
        Ok(())
    }

    /// A queue keeps its order, and a paused one lets through only what something is waiting for.
    fn check_dequeuing(&self, message: &Message, is_paused: bool, dequeued: &[usize]) -> Verdict {
        let (queue, number) =
            (self.channel(message).filter(|channel| channel.kind == Kind::Queue).unwrap(), message.number);
        let is_bystander = message.key >= KEYS && message.group.is_none() && !queue.is_serial;
        require!(
            !(is_paused && is_bystander),
            "message {number}, for which nothing waits, is taken from a paused queue"
        );
        for older in self.record.messages.iter().filter(|older| older.is_ahead_of(message)) {
            let shares_group = older.group.is_some() && older.group == message.group;
            let is_bound = queue.is_serial || shares_group || (queue.is_keyed && older.key == message.key);
            require!(!is_bound || dequeued.contains(&older.number), "message {number} overtakes {}", older.number);
        }
        Ok(())
    }
}

fn is_expired(message: &Message, at: i64) -> bool {
    message.expires.is_some_and(|expiry| expiry <= at)
}
