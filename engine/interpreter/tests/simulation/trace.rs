//! What the world did to an instance and saw of it, in order.

use baton_interpreter::Status;
use baton_model::{CallId, MessageId};

#[derive(Clone, Debug, PartialEq)]
pub enum Fact {
    Mark(Mark),
    /// The instance took the message with this serial number.
    Took {
        serial: u64,
        operation: String,
        position: u64,
    },
    /// `echo` is the request that a successful answer quotes.
    Answered {
        serial: u64,
        echo: Option<u64>,
    },
    Sent(MessageId),
    /// A `resequence` let a message through, or turned this one away.
    Released,
    Rejected(u64),
    Called(CallId, MessageId),
    /// The call got its result, or the instance gave it up.
    CallOver(CallId),
    Did(Command),
    /// A retry took a scope back to before a fault that its handler had rethrown.
    Rewound,
    /// With whether a fault caused it.
    Became(Status, bool),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Mark {
    pub kind: String,
    pub subject: String,
    /// Tells apart the marks of one kind and subject.
    pub variant: String,
    pub token: String,
    /// What it wrote after its token.
    pub remark: String,
}

impl Mark {
    pub fn new(name: &str, text: &str) -> Self {
        let mut names = name.split('.').map(String::from);
        let [kind, subject, variant] = [(); 3].map(|()| names.next().unwrap_or_default());
        let (token, remark) = text.split_once(' ').unwrap_or((text, ""));
        Self { kind, subject, variant, token: token.into(), remark: remark.into() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Command {
    Retry,
    Skip,
    Suspend,
    Resume,
    Terminate,
    Compensate,
    FireTimer,
    SetVariables,
    Stall,
    /// To the other of the two versions.
    Migrate,
}
