//! Plays a scenario's events in other orders, and lets each timer fire before any of them.
//!
//! An order is a list of choices, in which 0 is the next event as written. Orders with fewer other choices are tried
//! first, so a race is reported in its simplest form, and a bound cuts off only the far-fetched ones.

use std::collections::{BTreeSet, VecDeque};

use baton_core::Error;
use baton_model::Span;

use crate::{
    element::Element,
    play::{Player, Stage, Stop},
    script::{Action, Scenario, Step},
};

/// How often in one order a timer may come before the next event, since an alarm may repeat for ever.
const MOST_TIMERS: usize = 8;
const MOST_RACES: usize = 5;

pub enum Exploration {
    /// As written, it leaves this loose end, so other orders would show nothing new.
    Unsettled(String),
    Done {
        orders: usize,
        is_complete: bool,
        races: Vec<Race>,
    },
}

pub struct Race {
    pub loose_ends: Vec<String>,
    /// A `<scenario>` that fails until the race is fixed.
    pub replay: String,
}

pub fn explore(scenario: &Scenario, stage: &Stage, most_orders: usize) -> Result<Exploration, Error> {
    let mut written = Player::new(scenario, stage)?;
    let played = scenario.steps.iter().try_for_each(|step| written.perform(&step.action));
    let loose_ends = played.and_then(|()| written.loose_ends()).unwrap_or_else(|Stop(cause)| vec![cause]);
    if let Some(first) = loose_ends.into_iter().next() {
        return Ok(Exploration::Unsettled(first));
    }

    let (mut pending, mut orders, mut is_complete) = (VecDeque::from([Vec::new()]), 0, true);
    let (mut races, mut known) = (Vec::new(), BTreeSet::new());
    while let Some(choices) = pending.pop_front() {
        orders += 1;
        let mut walk = Walk { player: Player::new(scenario, stage)?, steps: Vec::new(), breadths: Vec::new() };
        let loose_ends = walk.follow(scenario, &choices).unwrap_or_else(|Stop(cause)| vec![cause]);
        if races.len() < MOST_RACES && loose_ends.iter().any(|end| !known.contains(end)) {
            known.extend(loose_ends.clone());
            races.push(Race { replay: replay(scenario, races.len() + 1, walk.steps), loose_ends });
        }
        for (place, breadth) in walk.breadths.into_iter().enumerate().skip(choices.len()) {
            for other in 1..breadth {
                if orders + pending.len() >= most_orders {
                    is_complete = false;
                    break;
                }
                let mut branch = choices.clone();
                branch.resize(place, 0);
                branch.push(other);
                pending.push_back(branch);
            }
        }
    }
    Ok(Exploration::Done { orders, is_complete, races })
}

struct Walk<'a> {
    player: Player<'a>,
    /// What has been done, as steps that do it again.
    steps: Vec<Element>,
    /// How many choices there were each time.
    breadths: Vec<usize>,
}

impl<'a> Walk<'a> {
    /// Gives the loose ends.
    fn follow(&mut self, scenario: &'a Scenario, choices: &[usize]) -> Result<Vec<String>, Stop> {
        let is_event =
            |step: &&Step| !matches!(step.action, Action::Expect(_) | Action::AdvanceBy(_) | Action::AdvanceTo(_));
        let mut events = VecDeque::from_iter(scenario.steps.iter().filter(is_event));
        // Stubs and settings ahead of the first message set the scene.
        while let Some(step) = events.pop_front_if(|step| !matches!(step.action, Action::Send(_))) {
            self.perform(step)?;
        }
        let mut timers = 0;
        while !events.is_empty() {
            let timer = self.player.next_timer().filter(|_| timers < MOST_TIMERS);
            let choice = choices.get(self.breadths.len()).copied().unwrap_or(0);
            self.breadths.push(events.len() + usize::from(timer.is_some()));
            if let Some(step) = events.remove(choice) {
                self.perform(step)?;
            } else if let Some(due) = timer {
                timers += 1;
                let wait = Span::from_millis(due.millis() - self.player.sandbox.now().millis());
                self.steps.push(Element::new("advance").with("by", wait));
                self.player.advance(due)?;
            }
        }
        self.player.loose_ends()
    }

    fn perform(&mut self, step: &'a Step) -> Result<(), Stop> {
        let source = step.source.clone();
        match &step.action {
            Action::Send(sending) => {
                let sent = self.player.send(sending, false);
                let refused = sent.as_ref().ok().and_then(|refusal| Some(refusal.as_ref()?.kind.http_status()));
                self.steps.push(source.with_some("outcome", None::<&str>).with_some("refused", refused));
                sent.map(drop)
            }
            // An operator would not give a command that does not apply.
            Action::Operate(..) | Action::Deliver(..) => {
                self.steps.extend(self.player.perform(&step.action).ok().map(|()| source));
                Ok(())
            }
            action => {
                self.steps.push(source);
                self.player.perform(action)
            }
        }
    }
}

fn replay(scenario: &Scenario, number: usize, steps: Vec<Element>) -> String {
    let element = Element::new("scenario").with("name", format!("{}, race {number}", scenario.name));
    let element = element.with_some("start", scenario.start).with_some("clock", scenario.jumps.then_some("jumps"));
    let element = element.with_some("alone", scenario.is_alone.then_some("yes"));
    element.with_children(steps.into_iter().chain([Element::new("expectSettled")])).to_string()
}
