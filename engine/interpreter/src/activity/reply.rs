//! `reply`. A fault in it leaves the request open.

use baton_model::{Fault, Outgoing, StandardFault, Value, process::Reply};

use crate::{
    correlation, exchange,
    frame::FrameId,
    history::Happening,
    machine::{Done, Machine},
};

pub(super) fn start(m: &mut Machine, id: FrameId, reply: &Reply) -> Done {
    let owner = exchange::owner(m, id, reply.exchange);
    if !m.state.tree[owner].requests.contains_key(&reply.exchange) {
        let message = format!("there is no open request to {}", m.process[reply.exchange].operation);
        return Err(Fault::standard(StandardFault::MissingRequest, message));
    }
    let response = reply.response.eval(&m.env(id))?;
    if !reply.correlations.is_empty() {
        let message = Outgoing::new(response.body.clone().unwrap_or_else(Value::null));
        correlation::apply_outgoing(m, id, &reply.correlations, &message)?;
    }
    m.record(id, Happening::Replied(response.status, response.body.clone()));
    if let Some(caller) = m.state.tree[owner].requests.remove(&reply.exchange).flatten() {
        exchange::answer(m, caller, response);
    }
    m.finish(id)
}
