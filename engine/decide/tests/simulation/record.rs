//! What can be seen of a run from outside: the messages that were sent, and what came of them.
//!
//! A message is known by its number, and an instance by the number of the message that started it.

use std::fmt;

#[derive(Default)]
pub struct Record {
    /// By number. Their turns committed, though a request may have been refused.
    pub messages: Vec<Message>,
    /// Each with the time of its turn. No two turns have the same.
    pub events: Vec<(i64, Event)>,
}

#[derive(Clone, Debug)]
pub struct Message {
    pub number: usize,
    pub to: To,
    pub key: usize,
    pub accepted: i64,
    /// After its delay, if it has one.
    pub arrives: i64,
    pub expires: Option<i64>,
    pub priority: Option<u8>,
    pub group: Option<u8>,
    /// The deadline that it names for an instance that it starts.
    pub due: i64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum To {
    Channel(usize),
    Call { instance: usize, step: usize },
}

#[derive(Debug)]
pub enum Event {
    Report(usize, Report),
    /// Its caller was told why.
    Refused(usize, String),
    DeadLetter(usize, String),
    Dequeued {
        message: usize,
        is_paused: bool,
    },
    /// Only for whoever reads the story.
    Note(String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Report {
    /// The next step.
    Began,
    Took(usize),
    Alarm,
    Deadline,
    Completed,
    Terminated,
}

/// Each is a part of the reason for a refusal.
pub const REASONS: [&str; 6] = [DUPLICATE, LATE, EXPIRED, HOLD_ENDED, NO_HOLD, UNDECIDED];
pub const DUPLICATE: &str = "it is a duplicate";
pub const LATE: &str = "it is late";
pub const EXPIRED: &str = "its time to live ran out";
pub const HOLD_ENDED: &str = "it expired while it was held";
pub const NO_HOLD: &str = "its hold is 0s";
pub const UNDECIDED: &str = "has an alarm due";

impl Message {
    pub fn is_delayed(&self) -> bool {
        self.arrives > self.accepted
    }

    /// Whether it must keep its place ahead of another that takes the same way.
    pub fn is_ahead_of(&self, other: &Self) -> bool {
        (self.to, self.priority) == (other.to, other.priority)
            && self.number < other.number
            && !(self.is_delayed() || other.is_delayed())
    }
}

impl Event {
    pub fn situation(&self) -> Option<&'static str> {
        match self {
            Self::Refused(_, reason) | Self::DeadLetter(_, reason) => {
                REASONS.into_iter().find(|known| reason.contains(known))
            }
            Self::Dequeued { is_paused: true, .. } => Some("past a pause"),
            Self::Report(_, Report::Deadline) => Some("deadline"),
            _ => None,
        }
    }
}

impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sent = self.messages.iter().map(|message| (message.accepted, format!("{message:?}")));
        let tell = |event: &Event| if let Event::Note(text) = event { text.clone() } else { format!("{event:?}") };
        let mut lines = Vec::from_iter(sent.chain(self.events.iter().map(|(at, event)| (*at, tell(event)))));
        lines.sort_by_key(|(at, _)| *at);
        lines.iter().try_for_each(|(at, line)| writeln!(f, "{at:6} {line}"))
    }
}
