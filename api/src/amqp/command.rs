//! What a client asks for, once its frames have been put together, and how each request is answered.

use baton_amqp_codec::{
    Control, Outcome, Result, TransactionId,
    frame::{Attach, Begin, Disposition, Flow},
    reply::Settled,
};
use bytes::Bytes;

/// A client uses a channel or a handle again, perhaps before what it sent there has been answered. So each session and
/// link has a number that no other on the connection ever has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SessionId(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LinkId(pub u64);

pub enum Command {
    Begin { session: SessionId, channel: u16, begin: Begin },
    Attach { session: SessionId, link: LinkId, attach: Box<Attach> },
    Flow { session: SessionId, link: Option<LinkId>, flow: Flow },
    Transfer(Delivery, Content),
    Disposition(SessionId, Disposition),
    Detach { link: LinkId, closed: bool },
    End(SessionId),
    Close,
}

/// One that the client has sent.
#[derive(Clone, Copy)]
pub struct Delivery {
    pub session: SessionId,
    pub link: LinkId,
    pub id: u32,
    /// The client wants no answer.
    pub is_settled: bool,
    pub transaction: Option<TransactionId>,
    /// The session's, after the delivery's last frame.
    pub next_incoming_id: u32,
}

pub enum Content {
    Message(Bytes),
    Declare(TransactionId),
    Discharge { transaction: TransactionId, commits: bool },
    Aborted,
    Unreadable(baton_amqp_codec::Error),
}

impl Content {
    /// Of a delivery to the coordinator. `next` is the id for a new transaction.
    pub fn control(control: Result<Control>, next: TransactionId) -> Self {
        match control {
            Ok(Control::Declare) => Self::Declare(next),
            Ok(Control::Discharge { transaction, commits }) => Self::Discharge { transaction, commits },
            Err(error) => Self::Unreadable(error),
        }
    }
}

/// What is to be done once a command has taken effect.
pub enum Receipt {
    Transfer {
        delivery: Delivery,
        answer: Settled,
        discharged: Option<TransactionId>,
    },
    Disposition {
        session: SessionId,
        first: u32,
        last: u32,
        /// The outcome that the client has given them, if it waits for Baton to settle them.
        awaited: Option<Outcome>,
        may_release: bool,
    },
}

/// Whether its messages may go back to their queue.
pub fn may_release(said: &Disposition) -> bool {
    said.is_receiver && said.state.outcome != Some(Outcome::Accepted)
}

impl Command {
    pub fn receipt(&self) -> Option<Receipt> {
        match *self {
            Self::Transfer(delivery, ref content) => {
                let (answer, discharged) = match *content {
                    Content::Declare(transaction) => (Settled::Declared(transaction), None),
                    Content::Discharge { transaction, .. } => (Settled::Accepted(None), Some(transaction)),
                    _ => (Settled::Accepted(delivery.transaction), None),
                };
                Some(Receipt::Transfer { delivery, answer, discharged })
            }
            Self::Disposition(session, ref said @ Disposition { first, last, settled, state, .. }) => {
                let awaited = state.outcome.filter(|_| !settled && state.transaction.is_none());
                Some(Receipt::Disposition { session, first, last, awaited, may_release: may_release(said) })
            }
            _ => None,
        }
    }

    /// A full queue holds back a session's later sends, and never what its consumers say.
    pub fn lane(&self) -> Option<u64> {
        match self {
            Self::Transfer(delivery, _) => Some(2 * delivery.session.0),
            Self::Flow { session, .. } | Self::Disposition(session, _) => Some(2 * session.0 + 1),
            _ => None,
        }
    }
}
