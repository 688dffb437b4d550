//! `invoke`.
//!
//! ```text
//! in flight -> ended -> (completes)   a good answer
//! ended -> resting -> in flight       a failure that is worth another attempt, while delays remain
//! ended -> failed -> in flight        any other failure; an operator's retry
//! in flight -> overdue -> in flight   another process stays silent; an operator's retry
//! ```
//!
//! Every attempt has the same key. A request to another process arrives exactly once, so silence never sends it again:
//! the activity only waits longer, and an answer that comes during the incident is kept. Nor does `retry` apply
//! once an instance has taken the request and failed, as sending it again could start a second one.

use baton_model::{
    Call, CallId, Fault, HttpRequest, Outgoing, Reach, Response, Span, Target, Value,
    process::{Correlation, Initiate, Invoke},
};
use serde::{Deserialize, Serialize};

use super::send;
use crate::{
    Awaited, CallStart, Outcome,
    agenda::Op,
    codec::{HoldsValues, Visitor},
    correlation, exchange,
    frame::{Frame, FrameId, Kind},
    history::Happening,
    machine::{Done, Machine},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Calling {
    #[serde(rename = "c")]
    call: Call,
    #[serde(rename = "a")]
    attempt: u32,
    #[serde(rename = "t")]
    timeout: Span,
    /// Those not yet used, the next one last.
    #[serde(rename = "d", default, skip_serializing_if = "Vec::is_empty")]
    delays: Vec<Span>,
    #[serde(rename = "s")]
    stage: Stage,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Stage {
    InFlight,
    Ended(Outcome),
    Resting,
    Failed,
    Overdue,
}

fn calling<'m>(m: &'m mut Machine, id: FrameId) -> &'m mut Calling {
    match &mut m.state.tree[id].kind {
        Kind::Invoke(calling) => calling,
        _ => unreachable!("only an invoke that has started has a call"),
    }
}

pub(super) fn start(m: &mut Machine, id: FrameId, invoke: &Invoke) -> Done {
    begin(m, id, invoke, &invoke.request_correlations, 0)
}

fn begin(m: &mut Machine, id: FrameId, invoke: &Invoke, correlations: &[Correlation], attempt: u32) -> Done {
    let call = invoke.call.eval(&m.env(id))?;
    let (timeout, delays) = patience(m, id, invoke)?;
    correlation::apply_outgoing(m, id, correlations, &call.message)?;
    if let Target::OneWay(to) = call.target {
        return send::emit(m, id, to, call.message);
    }
    m.state.tree[id].kind = Kind::Invoke(Box::new(Calling { call, attempt, timeout, delays, stage: Stage::Resting }));
    send_attempt(m, id);
    Ok(())
}

fn patience(m: &Machine, id: FrameId, invoke: &Invoke) -> Result<(Span, Vec<Span>), Fault> {
    let env = m.env(id);
    let mut delays = invoke.retry.eval(&env)?;
    delays.reverse();
    Ok((invoke.timeout.eval(&env)?, delays))
}

fn send_attempt(m: &mut Machine, id: FrameId) {
    let key = m.message_id(id);
    let calling = calling(m, id);
    calling.attempt += 1;
    calling.stage = Stage::InFlight;
    let start = CallStart { id: calling.id(id), key, call: calling.call.clone(), timeout: calling.timeout };
    // The timeout of an HTTP request counts from when it is made, which only the caller knows. A write has none,
    // as giving up on one could not take it back.
    if !matches!(start.call.target, Target::Http(_) | Target::File { .. }) {
        set_timer(m, id, &[start.timeout]);
    }
    m.record(id, Happening::Called(start.id, target(&start.call), start.call.message.body.clone()));
    m.effects.calls.push(start);
}

fn set_timer(m: &mut Machine, id: FrameId, spans: &[Span]) {
    let due = spans.iter().fold(m.context.now, |time, span| time.plus(*span));
    let deadline = m.deadline(m.state.tree[id].node, due);
    m.state.tree.set_timer(id, deadline);
}

/// Keeps the result for the next step, unless it is late.
pub(crate) fn accept_result(m: &mut Machine, call: CallId, outcome: Outcome) -> bool {
    if !m.state.awaits(call) {
        return false;
    }
    let id = FrameId(call.serial);
    m.state.tree.disarm(id);
    // An overdue call already has a step: the one that the operator will retry.
    if !matches!(calling(m, id).stage, Stage::Overdue) {
        m.defer(id, Op::Continue);
    }
    end_attempt(m, id, outcome);
    true
}

fn end_attempt(m: &mut Machine, id: FrameId, outcome: Outcome) {
    let call = calling(m, id).id(id);
    let what = match &outcome {
        Outcome::Answered(response) => Happening::Answered(call, response.status, response.body.clone()),
        Outcome::Unreachable(reason) | Outcome::Refused(reason) => Happening::Unanswered(call, reason.clone()),
        Outcome::TimedOut => Happening::Unanswered(call, "it timed out".into()),
    };
    m.record(id, what);
    calling(m, id).stage = Stage::Ended(outcome);
}

/// Goes on after a result, a timer or an operator's retry.
pub(super) fn advance(m: &mut Machine, id: FrameId, invoke: &Invoke) -> Done {
    m.state.tree.disarm(id);
    match calling(m, id).stage.clone() {
        Stage::InFlight => return time_out(m, id),
        Stage::Ended(Outcome::Answered(response)) => return read(m, id, invoke, &response),
        Stage::Ended(Outcome::Unreachable(reason)) => {
            let fault = Fault::call_failed(format!("could not reach {}: {reason}", target(&calling(m, id).call)));
            return rest_or_fail(m, id, fault);
        }
        Stage::Ended(Outcome::Refused(reason)) => {
            let fault = Fault::call_failed(format!("did not call {}: {reason}", target(&calling(m, id).call)));
            return fail(m, id, fault);
        }
        Stage::Ended(Outcome::TimedOut) => {
            let fault = calling(m, id).silence();
            return rest_or_fail(m, id, fault);
        }
        Stage::Failed => return begin_again(m, id, invoke),
        Stage::Resting => send_attempt(m, id),
        Stage::Overdue => {
            let (timeout, delays) = patience(m, id, invoke)?;
            let calling = calling(m, id);
            (calling.timeout, calling.delays, calling.stage) = (timeout, delays, Stage::InFlight);
            set_timer(m, id, &[timeout]);
        }
    }
    Ok(())
}

/// Evaluates the request anew, since the operator may have repaired what it is made from.
fn begin_again(m: &mut Machine, id: FrameId, invoke: &Invoke) -> Done {
    let joining = |used: &Correlation| Correlation { initiate: Initiate::Join, ..used.clone() };
    let correlations: Vec<_> = invoke.request_correlations.iter().map(joining).collect();
    let attempt = calling(m, id).attempt;
    begin(m, id, invoke, &correlations, attempt)
}

fn time_out(m: &mut Machine, id: FrameId) -> Done {
    let calling = calling(m, id);
    let (call, timeout, fault) = (calling.id(id), calling.timeout, calling.silence());
    if !matches!(calling.call.target, Target::Process { .. }) {
        m.effects.abandoned_calls.push(call);
        end_attempt(m, id, Outcome::TimedOut);
        return rest_or_fail(m, id, fault);
    }
    let Some(delay) = calling.delays.pop() else {
        calling.stage = Stage::Overdue;
        return Err(Fault { attempts: Some(call.attempt), ..fault });
    };
    set_timer(m, id, &[delay, timeout]);
    Ok(())
}

fn read(m: &mut Machine, id: FrameId, invoke: &Invoke, response: &Response) -> Done {
    let result = invoke.read.apply(&m.env(id), response);
    match (result, exchange::failed_instance(response)) {
        (Ok(body), _) => complete(m, id, invoke, &body),
        (Err(mut fault), Some(callee)) if fault.from_engine => {
            fault.message += &format!(
                "; the instance {callee} took the request and may have acted on it, so look there first: \
                 a retry sends a new request, which can start another instance"
            );
            fail(m, id, fault)
        }
        (Err(fault), _) if fault.from_engine && matches!(fault.status, Some(408 | 429 | 500..)) => {
            put_off(m, id, response);
            rest_or_fail(m, id, fault)
        }
        (Err(fault), _) => fail(m, id, fault),
    }
}

/// `Retry-After` can lengthen the next delay. It neither shortens it nor adds an attempt.
fn put_off(m: &mut Machine, id: FrameId, response: &Response) {
    let now = m.context.now;
    if let Some((delay, asked)) = calling(m, id).delays.last_mut().zip(response.retry_after(now))
        && now.plus(asked) > now.plus(*delay)
    {
        *delay = asked;
    }
}

/// A fault here leaves the answer in place, so a retry doesn't repeat a call that worked.
fn complete(m: &mut Machine, id: FrameId, invoke: &Invoke, body: &Value) -> Done {
    let changes = invoke.bind.apply(&m.env(id), body)?;
    correlation::apply_outgoing(m, id, &invoke.response_correlations, &Outgoing::new(body.clone()))?;
    m.assign(id, changes);
    m.finish(id)
}

fn rest_or_fail(m: &mut Machine, id: FrameId, fault: Fault) -> Done {
    let calling = calling(m, id);
    let Some(delay) = calling.delays.pop() else { return fail(m, id, fault) };
    calling.stage = Stage::Resting;
    set_timer(m, id, &[delay]);
    Ok(())
}

fn fail(m: &mut Machine, id: FrameId, fault: Fault) -> Done {
    let calling = calling(m, id);
    calling.stage = Stage::Failed;
    // A fault from another process names an activity there; here it comes from this one.
    Err(Fault { attempts: Some(calling.attempt), activity: None, ..fault })
}

/// The attempt whose result the frame is waiting for.
pub(crate) fn in_flight(id: FrameId, frame: &Frame) -> Option<CallId> {
    let Kind::Invoke(calling) = &frame.kind else { return None };
    (!frame.halted && matches!(calling.stage, Stage::InFlight | Stage::Overdue)).then(|| calling.id(id))
}

/// Leaves out the user information and query of a URL, which may hold secrets.
fn target(call: &Call) -> String {
    match &call.target {
        Target::Http(HttpRequest { method, url, reach: Reach::Endpoint(name), .. }) => {
            format!("{method} endpoint {name}{}", url.split(['?', '#']).next().unwrap_or_default())
        }
        Target::Http(request) => {
            let address = request.url.split(['?', '#']).next().unwrap_or_default();
            let (scheme, rest) = address.split_at(address.find("://").map_or(0, |at| at + 3));
            let user = rest.split('/').next().and_then(|authority| authority.rfind('@')).map_or(0, |at| at + 1);
            format!("{} {scheme}{}", request.method, &rest[user..])
        }
        Target::Process { process, operation } => format!("operation {operation} of process {process}"),
        Target::Destination(to) | Target::OneWay(to) => to.to_string(),
        Target::File { path, .. } => format!("the file {path}"),
    }
}

impl Calling {
    fn id(&self, frame: FrameId) -> CallId {
        CallId { serial: frame.0, attempt: self.attempt }
    }

    fn silence(&self) -> Fault {
        Fault::timeout(format!("no answer from {} within {}", target(&self.call), self.timeout))
    }

    pub fn describe(&self, id: FrameId, frame: &Frame) -> Option<Awaited> {
        let retry_at = match self.stage {
            Stage::InFlight | Stage::Overdue => None,
            Stage::Resting => frame.timers.first().map(|timer| timer.due),
            Stage::Ended(_) | Stage::Failed => return None,
        };
        Some(Awaited::Call { id: self.id(id), target: target(&self.call), retry_at })
    }
}

impl HoldsValues for Calling {
    fn visit(&mut self, visitor: &mut Visitor) {
        self.call.visit(visitor);
        if let Stage::Ended(Outcome::Answered(response)) = &mut self.stage {
            response.visit(visitor);
        }
    }
}
