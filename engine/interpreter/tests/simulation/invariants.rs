//! What must be true of any trace. These know the script and the trace, and nothing of the interpreter.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use baton_interpreter::Status;

use crate::{
    script::{ROOT, Role, Script},
    trace::{Command, Fact, Mark},
};

type Verdict = Result<(), String>;

macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err(format!($($message)+));
        }
    };
}

struct Evidence<'a> {
    script: &'a Script,
    trace: &'a [Fact],
    /// When each kind, subject and token was first marked.
    times: BTreeMap<(&'a str, &'a str, &'a str), usize>,
}

/// Takes the trace of an instance that has ended.
pub fn check(script: &Script, trace: &[Fact]) -> Verdict {
    let mut evidence = Evidence { script, trace, times: BTreeMap::new() };
    evidence.each_request_has_one_answer()?;
    evidence.each_call_is_made_once_and_closed()?;
    // A scope that goes on after its handler has run, perhaps to run it again, leaves marks that tell no one story.
    if trace.contains(&Fact::Rewound) {
        return Ok(());
    }
    let mut seen = BTreeSet::new();
    for (time, fact) in trace.iter().enumerate() {
        if let Fact::Mark(Mark { kind, subject, variant, token, .. }) = fact {
            ensure!(seen.insert((kind, subject, variant, token)), "{kind}.{subject} ran twice as {token}");
            evidence.times.entry((kind, subject, token)).or_insert(time);
        }
    }
    evidence.a_pick_has_one_winner()?;
    evidence.only_what_completed_is_compensated()?;
    // An edit can add or remove handlers, and regroup scopes.
    if !evidence.did(Command::Migrate) {
        evidence.compensation_goes_backwards()?;
        evidence.compensation_leaves_nothing_out()?;
    }
    evidence.isolated_scopes_take_turns()?;
    evidence.an_aggregate_keeps_its_parts()?;
    evidence.a_sequence_is_ordered_and_loses_nothing()
}

impl Evidence<'_> {
    fn marks(&self, kind: &str) -> impl Iterator<Item = (usize, &Mark)> {
        self.trace.iter().enumerate().filter_map(move |(time, fact)| match fact {
            Fact::Mark(mark) if mark.kind == kind => Some((time, mark)),
            _ => None,
        })
    }

    /// When the same run of the same subject made a mark of this kind.
    fn time(&self, kind: &str, of: &Mark) -> Option<usize> {
        self.times.get(&(kind, of.subject.as_str(), of.token.as_str())).copied()
    }

    fn did(&self, command: Command) -> bool {
        self.trace.contains(&Fact::Did(command))
    }

    fn a_pick_has_one_winner(&self) -> Verdict {
        for (time, mark) in self.marks("won") {
            ensure!(self.time("won", mark) == Some(time), "a pick has a second winner: {mark:?}");
        }
        for (_, mark) in self.marks("picked") {
            ensure!(self.time("won", mark).is_some() || self.did(Command::Skip), "a pick has no winner: {mark:?}");
        }
        Ok(())
    }

    fn only_what_completed_is_compensated(&self) -> Verdict {
        for (time, undo) in self.marks("undo") {
            let has_ended = self.time("end", undo).is_some_and(|end| end < time);
            let has_failed = self.time("caught", undo).or(self.time("stopped", undo)).is_some();
            ensure!(has_ended && !has_failed, "a scope that did not complete was compensated: {undo:?}");
        }
        Ok(())
    }

    fn compensation_goes_backwards(&self) -> Verdict {
        let undone: Vec<_> = self.marks("undo").map(|(_, mark)| (mark, &self.script.scopes[&mark.subject])).collect();
        for (index, (first, facts)) in undone.iter().enumerate() {
            for (second, other) in &undone[index + 1..] {
                let group = &facts.group;
                let are_peers = *group == other.group && group.run_of(&first.token) == group.run_of(&second.token);
                // Links reorder peers, but never those of one sequence.
                let is_free =
                    self.script.targeted.contains(&group.name) || (self.script.has_links && facts.block != other.block);
                let was_earlier = self.time("left", first).is_some_and(|left| Some(left) < self.time("end", second));
                ensure!(!are_peers || is_free || !was_earlier, "compensation is out of order: {first:?}, {second:?}");
            }
        }
        Ok(())
    }

    fn compensation_leaves_nothing_out(&self) -> Verdict {
        let mut sweeps: Vec<_> =
            self.marks("undone").map(|(time, mark)| (time, &*mark.subject, &*mark.token)).collect();
        let is_cut_short = self.did(Command::Terminate)
            || self.marks("exit").next().is_some()
            || self.marks("caught").any(|(_, mark)| mark.subject == ROOT);
        if self.did(Command::Compensate)
            && !is_cut_short
            && self.trace.contains(&Fact::Became(Status::Terminated, false))
        {
            sweeps.push((self.trace.len(), ROOT, "r"));
        }
        for (swept, group, run) in sweeps {
            for (_, left) in self.marks("left") {
                let facts = &self.script.scopes[&left.subject];
                let is_due = facts.can_be_undone
                    && (&*facts.group.name, facts.group.run_of(&left.token)) == (group, run)
                    && self.time("end", left).is_some()
                    && self.time("caught", left).is_none();
                let was_undone = self.time("undo", left).is_some_and(|undo| undo < swept);
                ensure!(!is_due || was_undone, "compensation left out {left:?}");
            }
        }
        Ok(())
    }

    fn isolated_scopes_take_turns(&self) -> Verdict {
        let mut busy_until = 0;
        for (time, begin) in self.marks("begin").filter(|(_, mark)| self.script.scopes[&mark.subject].is_isolated) {
            ensure!(time >= busy_until, "an isolated scope began during another: {begin:?}");
            busy_until = self.time("end", begin).unwrap_or(time);
        }
        Ok(())
    }

    fn each_request_has_one_answer(&self) -> Verdict {
        let mut open = BTreeSet::new();
        for fact in self.trace {
            match fact {
                Fact::Took { serial, operation, .. } if self.script.operations[operation].replies => {
                    open.insert(serial);
                }
                Fact::Answered { serial, echo } => {
                    ensure!(open.remove(serial), "request {serial} was answered when it was not open");
                    ensure!(echo.is_none_or(|echo| echo == *serial), "request {serial} got the answer to {echo:?}");
                }
                Fact::Became(status, _) if status.is_ended() || *status == Status::Incident => {
                    ensure!(open.is_empty(), "the requests {open:?} are unanswered at the status {status}");
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn each_call_is_made_once_and_closed(&self) -> Verdict {
        let (mut sent, mut attempts, mut keys) = (HashSet::new(), HashSet::new(), BTreeMap::new());
        for fact in self.trace {
            match fact {
                Fact::Sent(id) => ensure!(sent.insert(id), "two messages have the id {id}"),
                // Only an operator can give a call another key.
                Fact::Did(Command::Retry | Command::Compensate) => keys.clear(),
                Fact::Called(call, key) => {
                    ensure!(attempts.insert(call), "{call:?} was made twice");
                    ensure!(*keys.entry(call.serial).or_insert(key) == key, "{call:?} has a new idempotency key");
                    ensure!(self.trace.contains(&Fact::CallOver(*call)), "{call:?} outlives its instance");
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn an_aggregate_keeps_its_parts(&self) -> Verdict {
        for (_, gathered) in self.marks("gathered") {
            let own = self.marks("part").filter(|(_, part)| part.subject == gathered.subject);
            let parts = own.map(|(_, part)| last_part(&part.token)).filter(|(run, _)| *run == gathered.token);
            let (parts, kept): (Vec<_>, Vec<_>) =
                (parts.map(|(_, serial)| serial).collect(), gathered.remark.split('/').skip(1).collect());
            let mut rest = parts.iter();
            let is_excused = self.did(Command::Skip) && kept.iter().all(|kept| rest.any(|part| part == kept));
            ensure!(kept == parts || is_excused, "an aggregate took {parts:?}, and has {gathered:?}");
        }
        Ok(())
    }

    fn a_sequence_is_ordered_and_loses_nothing(&self) -> Verdict {
        let mut positions = BTreeMap::new();
        for fact in self.trace {
            if let Fact::Took { serial, operation, position } = fact
                && self.script.operations[operation].role == Role::Sequenced
            {
                positions.insert(*serial, *position);
            }
        }
        let taken = positions.len();
        let settled = self.trace.iter().filter(|fact| matches!(fact, Fact::Released | Fact::Rejected(_))).count();
        ensure!(taken == settled, "a resequence took {taken} messages, and released or rejected {settled}");
        let mut latest = BTreeMap::new();
        for (_, mark) in self.marks("released") {
            let (run, serial) = last_part(&mark.token);
            let serial = serial.parse().unwrap();
            ensure!(!self.trace.contains(&Fact::Rejected(serial)), "message {serial} was released and rejected");
            let position = positions.get(&serial);
            ensure!(latest.insert((&mark.subject, run), position).flatten() < position, "released too late: {mark:?}");
        }
        Ok(())
    }
}

fn last_part(token: &str) -> (&str, &str) {
    token.rsplit_once('/').unwrap()
}
