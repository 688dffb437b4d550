//! `send`. The message leaves with the turn's commit.

use baton_model::{Destination, Outgoing, process::SendMessage};

use crate::{
    Sent, caller, correlation,
    frame::FrameId,
    history::{self, Happening},
    machine::{Done, Machine},
};

pub(super) fn start(m: &mut Machine, id: FrameId, send: &SendMessage) -> Done {
    let (to, message) = send.message.eval(&m.env(id))?;
    correlation::apply_outgoing(m, id, &send.correlations, &message)?;
    emit(m, id, to, message)
}

/// Sends the message, which completes the activity.
pub(super) fn emit(m: &mut Machine, id: FrameId, to: Destination, message: Outgoing) -> Done {
    let sent = Sent { id: m.message_id(id), to, message };
    post(m, id, sent);
    m.finish(id)
}

/// Adds the message to the effects and to history.
pub(super) fn post(m: &mut Machine, id: FrameId, sent: Sent) {
    let fields = history::fields(&sent.message.fields, false);
    m.record(id, Happening::Sent(sent.to.clone(), sent.id, sent.message.body.clone(), fields));
    caller::has_sent(m, &sent.to);
    m.effects.sends.push(sent);
}
