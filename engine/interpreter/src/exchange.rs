//! Open requests. Each caller gets exactly one answer: a `reply`, or else the fault that stands in its way.
//!
//! An instance that has called this one can wait for a repair. So it is told of an incident, and answered later.

use std::mem;

use baton_model::{
    Fault, Message, Response, ReturnAddress, StandardFault,
    process::{ExchangeId, Inbound},
};

use crate::{
    Ownership,
    frame::FrameId,
    machine::{Done, Machine},
};

const INSTANCE_HEADER: &str = "baton-instance-id";
const INCIDENT_HEADER: &str = "baton-incident";

/// Who waits for the reply to a message that `inbound` takes.
pub(crate) fn caller(inbound: &Inbound, message: &Message) -> Option<ReturnAddress> {
    inbound.exchange.and_then(|_| return_address(message))
}

pub(crate) fn return_address(message: &Message) -> Option<ReturnAddress> {
    message.return_to.clone().or_else(|| {
        let to = message.fields.reply_to.clone()?;
        Some(ReturnAddress::Destination { to, correlation_id: message.reply_correlation_id() })
    })
}

pub(crate) fn owner(m: &Machine, id: FrameId, exchange: ExchangeId) -> FrameId {
    m.state.tree.enclosing(id, m.process[exchange].owner).expect("an exchange is used inside its owner").0
}

pub(crate) fn open(m: &mut Machine, id: FrameId, inbound: &Inbound, message: &Message) -> Done {
    let Some(exchange) = inbound.exchange else { return Ok(()) };
    let (owner, caller) = (owner(m, id, exchange), caller(inbound, message));
    if m.state.tree[owner].requests.contains_key(&exchange) {
        let message = format!("an earlier request to {} has not had its reply", m.process[exchange].operation);
        let fault = Fault::standard(StandardFault::ConflictingRequest, message);
        refuse(m, caller, &fault);
        return Err(fault);
    }
    m.state.tree[owner].requests.insert(exchange, caller);
    Ok(())
}

/// Faults if the scope still has an open request.
pub(crate) fn check_replied(m: &Machine, id: FrameId) -> Done {
    let Some(exchange) = m.state.tree[id].requests.keys().next() else { return Ok(()) };
    let message = format!("{} ended without a reply to {}", m.node(id).label(), m.process[*exchange].operation);
    Err(Fault::standard(StandardFault::MissingReply, message))
}

pub(crate) fn answer(m: &mut Machine, caller: ReturnAddress, response: Response) {
    if let Some(owner) = m.state.caller.take_if(|owner| owner.address == caller) {
        m.effects.ownership.push(Ownership::Ended(owner.key));
    }
    m.effects.replies.push((caller, response));
}

pub(crate) fn refuse(m: &mut Machine, caller: Option<ReturnAddress>, fault: &Fault) {
    let Some(caller) = caller else { return };
    let response = failure(m, &caller, fault);
    answer(m, caller, response);
}

fn failure(m: &Machine, caller: &ReturnAddress, fault: &Fault) -> Response {
    let mut response = Response::failure(500, fault.clone());
    // A caller over HTTP is told by the server.
    if caller.request().is_none() {
        response.headers.push((INSTANCE_HEADER.to_owned(), m.context.instance.to_string()));
    }
    response
}

/// Whether it only tells of an incident, after which the real answer is still to come.
pub(crate) fn is_incident(response: &Response) -> bool {
    response.fault.is_some() && response.header(INCIDENT_HEADER).is_some()
}

/// The instance that took a request and then failed to reply, if this is the answer given in its place.
pub(crate) fn failed_instance(response: &Response) -> Option<&str> {
    response.fault.as_ref()?;
    response.headers.iter().find(|(name, _)| name == INSTANCE_HEADER).map(|(_, id)| id.as_str())
}

/// Answers the requests of a scope that ends with a fault.
pub(crate) fn refuse_own(m: &mut Machine, id: FrameId, fault: &Fault) {
    for caller in mem::take(&mut m.state.tree[id].requests).into_values() {
        refuse(m, caller, fault);
    }
}

/// Answers the requests of a scope that was terminated.
pub(crate) fn refuse_orphans(m: &mut Machine, id: FrameId) {
    if let Err(fault) = check_replied(m, id) {
        refuse_own(m, id, &fault);
    }
}

/// Answers every caller.
pub(crate) fn refuse_all(m: &mut Machine, fault: &Fault) {
    for caller in take_callers(m, |_| false) {
        refuse(m, Some(caller), fault);
    }
}

/// Tells every caller of an incident. For all but instances, that is their answer.
pub(crate) fn report_incident(m: &mut Machine, fault: &Fault) {
    for caller in take_callers(m, ReturnAddress::is_instance) {
        let mut response = failure(m, &caller, fault);
        response.headers.extend(caller.is_instance().then(|| (INCIDENT_HEADER.to_owned(), "yes".to_owned())));
        m.effects.replies.push((caller, response));
    }
}

/// Gives all callers, and forgets those that do not `stay`. Their requests remain open, so that a `reply` after a retry
/// goes nowhere instead of faulting.
fn take_callers(m: &mut Machine, stays: fn(&ReturnAddress) -> bool) -> Vec<ReturnAddress> {
    let take = |caller: &mut Option<ReturnAddress>| caller.take_if(|caller| !stays(caller)).or_else(|| caller.clone());
    let mut callers = Vec::new();
    for id in m.state.tree.find_all(|frame| !frame.requests.is_empty()) {
        callers.extend(m.state.tree[id].requests.values_mut().filter_map(take));
    }
    if let Some((inbound, message)) = m.state.first_message.as_deref_mut()
        && let Some(caller) = caller(&m.process[*inbound], message)
    {
        if !stays(&caller) {
            (message.return_to, message.fields.reply_to) = (None, None);
        }
        callers.push(caller);
    }
    callers
}
