//! `invoke`.
//!
//! ```text
//! in flight -> ended -> (completes)   a good answer
//! ended -> resting -> in flight       a failure that is worth another attempt, while delays remain
//! ended -> failed -> in flight        any other failure; an operator's retry
//! in flight -> overdue -> in flight   another process stays silent or has an incident; an operator's retry
//! resting | failed | overdue -> ended a late answer
//! failed -> resting, overdue -> in flight     a late answer that must wait for an earlier timer
//! ```
//!
//! A call has one outcome. Every attempt has the same key until the request is corrected, an answer to any of them
//! counts, and what is left of the request is withdrawn as soon as there is an outcome or the activity ends.
//!
//! A request to another process arrives exactly once, so silence never sends it again: the activity only waits longer.
//! Nor does `retry` apply once an instance has taken the request and failed, as that could start a second one.

use std::mem;

use baton_model::{
    Call, CallId, Destination, Fault, FaultData, HttpRequest, MessageId, Outgoing, Reach, Response, Span, Target,
    Timestamp, Value,
    connector::Decline,
    process::{Correlation, Initiate, Invoke},
};
use serde::{Deserialize, Serialize};

use super::{for_each, send};
use crate::{
    Awaited, CallStart, Outcome, Withdrawal,
    agenda::{Op, Step},
    caller,
    codec::{HoldsValues, Visitor, is_default},
    correlation, exchange,
    frame::{Frame, FrameId, Kind},
    history::Happening,
    machine::{Done, Machine},
};

/// Ends the message of a fault that a called instance's incident caused.
const AWAITS_REPAIR: &str = "has an incident, and this call goes on when that is repaired";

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
    /// When the request was evaluated.
    #[serde(rename = "m", default, skip_serializing_if = "Option::is_none")]
    made_at: Option<Timestamp>,
    /// Once the request has been replaced: the new one's key.
    #[serde(rename = "k", default, skip_serializing_if = "Option::is_none")]
    key: Option<MessageId>,
    /// How many attempts were for requests that have been replaced. Their answers do not count.
    #[serde(rename = "r", default, skip_serializing_if = "is_default")]
    replaced: u32,
    /// Nothing is left of the request: it has been used up, or withdrawn.
    #[serde(rename = "w", default, skip_serializing_if = "is_default")]
    withdrawn: bool,
    /// The partner may have acted on an attempt that failed.
    #[serde(rename = "u", default, skip_serializing_if = "is_default")]
    in_doubt: bool,
    /// The partner turned the last attempt down.
    #[serde(rename = "n", default, skip_serializing_if = "is_default")]
    turned_down: bool,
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

fn key(m: &mut Machine, id: FrameId) -> MessageId {
    let replaced = calling(m, id).key;
    replaced.unwrap_or_else(|| m.message_id(id))
}

pub(super) fn start(m: &mut Machine, id: FrameId, invoke: &Invoke) -> Done {
    let call = invoke.call.eval(&m.env(id))?;
    let (timeout, delays) = timeout_and_delays(m, id, invoke)?;
    caller::check_depth(m, &call.target)?;
    correlation::apply_outgoing(m, id, &invoke.request_correlations, &call.message)?;
    if let Target::OneWay(to) = call.target {
        return send::emit(m, id, to, call.message);
    }
    m.state.tree[id].kind = Kind::Invoke(Box::new(Calling {
        call,
        attempt: 0,
        timeout,
        delays,
        stage: Stage::Resting,
        made_at: Some(m.context.now),
        key: None,
        replaced: 0,
        withdrawn: false,
        in_doubt: false,
        turned_down: false,
    }));
    send_attempt(m, id);
    Ok(())
}

fn timeout_and_delays(m: &Machine, id: FrameId, invoke: &Invoke) -> Result<(Span, Vec<Span>), Fault> {
    let env = m.env(id);
    let mut delays = invoke.retry.eval(&env)?;
    delays.reverse();
    Ok((invoke.timeout.eval(&env)?, delays))
}

fn send_attempt(m: &mut Machine, id: FrameId) {
    let (key, depth) = (key(m, id), m.state.depth + 1);
    let calling = calling(m, id);
    calling.attempt += 1;
    (calling.stage, calling.withdrawn, calling.turned_down) = (Stage::InFlight, false, false);
    let start = CallStart { id: calling.id(id), key, depth, call: calling.call.clone(), timeout: calling.timeout };
    // A connector's timeout counts from when the call is made, which only its dispatcher knows.
    if start.call.target.is_external() {
        for_each::note_call(m, id, true);
    } else {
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

/// If the frame is a call, gives up its attempt and withdraws what is left of its request. An instance that the request
/// has started is terminated, and told whether to `compensate`.
pub(crate) fn abandon(m: &mut Machine, id: FrameId, compensate: bool) {
    let Frame { kind: Kind::Invoke(calling), halted: false, .. } = &mut m.state.tree[id] else { return };
    m.effects.abandoned_calls.extend(calling.is_in_flight().then(|| calling.id(id)));
    if !mem::replace(&mut calling.withdrawn, true) && !calling.call.target.is_external() {
        let key = key(m, id);
        m.effects.withdrawals.push(Withdrawal::new(key, compensate));
    }
    for_each::note_call(m, id, false);
}

pub(super) fn is_under_way(frame: &Frame) -> bool {
    matches!(&frame.kind, Kind::Invoke(calling) if calling.is_in_flight() && !frame.halted)
}

/// Keeps the result for the next step, if it counts.
pub(crate) fn accept_result(m: &mut Machine, call: CallId, outcome: Outcome) -> bool {
    let id = FrameId(call.serial);
    if !m.state.awaits(call) || !counts(&m.state.tree[id], call, &outcome) {
        return false;
    }
    let calling = calling(m, id);
    let is_latest = calling.is_latest(call);
    // A call that has failed already has a step: that of its incident. So has one with an unread result.
    let has_step = matches!(calling.stage, Stage::Ended(_) | Stage::Failed | Stage::Overdue);
    let leaves_nothing = is_latest && !calling.may_have_copies();
    if is_latest {
        calling.stage = Stage::Resting;
    }
    if !matches!(&outcome, Outcome::Answered(response) if exchange::is_incident(response)) {
        calling.withdrawn |= leaves_nothing;
        abandon(m, id, true);
    }
    m.state.tree.disarm(id);
    if !has_step {
        m.defer(id, Op::Continue);
    }
    end_attempt(m, call, outcome);
    true
}

/// The failure of an earlier attempt says nothing of the latest, unless a worker has replied with it.
pub(crate) fn counts(frame: &Frame, call: CallId, outcome: &Outcome) -> bool {
    let Kind::Invoke(calling) = &frame.kind else { return false };
    calling.is_latest(call)
        || match (outcome, &calling.call.target) {
            (Outcome::Answered(_), Target::Destination(_)) => true,
            (Outcome::Answered(response), _) => (200..300).contains(&response.status),
            _ => false,
        }
}

/// Takes back the step of the call's incident. No timer is set, as the answer is there.
pub(crate) fn await_again(m: &mut Machine) {
    let Some(Step(id, _)) = m.state.agenda.urgent.pop() else { return };
    let calling = calling(m, id);
    calling.stage = if calling.is_in_flight() { Stage::InFlight } else { Stage::Resting };
}

fn end_attempt(m: &mut Machine, call: CallId, outcome: Outcome) {
    let id = FrameId(call.serial);
    let what = match &outcome {
        Outcome::Answered(response) => Happening::Answered(call, response.status, response.body.clone()),
        Outcome::Unreachable(reason)
        | Outcome::Interrupted(reason)
        | Outcome::Unreadable(reason)
        | Outcome::Refused(reason) => Happening::Unanswered(call, reason.clone()),
        Outcome::Declined(decline) => Happening::Declined(call, decline.code.clone()),
        Outcome::TimedOut => Happening::Unanswered(call, "it timed out".into()),
    };
    m.record(id, what);
    for_each::note_call(m, id, false);
    calling(m, id).stage = Stage::Ended(outcome);
}

/// Goes on after a result, a timer or an operator's retry.
pub(super) fn advance(m: &mut Machine, id: FrameId, invoke: &Invoke) -> Done {
    m.state.tree.disarm(id);
    let calling = calling(m, id);
    let outcome = match calling.stage.clone() {
        Stage::Ended(Outcome::Answered(response)) => return read(m, id, invoke, &response),
        Stage::Ended(outcome) => outcome,
        Stage::InFlight => return time_out(m, id),
        Stage::Failed | Stage::Overdue => return retry(m, id, invoke),
        Stage::Resting => {
            send_attempt(m, id);
            return Ok(());
        }
    };
    let (target, silence) = (target(&calling.call), calling.timeout_fault());
    match outcome {
        Outcome::Unreachable(reason) => {
            rest_or_fail(m, id, Fault::call_failed(format!("could not reach {target}: {reason}")))
        }
        Outcome::Interrupted(reason) => {
            repeat_in_doubt(m, id, Fault::call_failed(format!("got no whole answer from {target}: {reason}")))
        }
        Outcome::Unreadable(reason) => {
            fail(m, id, Fault::call_failed(format!("{target} took the request and answered, but {reason}")))
        }
        Outcome::Refused(reason) => fail(m, id, Fault::call_failed(format!("did not call {target}: {reason}"))),
        Outcome::Declined(decline) => {
            calling.turned_down = true;
            let Decline { code, message, body } = *decline;
            let fault = Fault::call_failed(format!("{target} declined the call with {code}: {message}"));
            let data = body.map(|value| FaultData { value, declared_type: None });
            fail(m, id, Fault { code: Some(code), data, ..fault })
        }
        Outcome::TimedOut | Outcome::Answered(_) => repeat_in_doubt(m, id, silence),
    }
}

/// Evaluates the request anew, since the operator may have repaired what it is made from.
fn retry(m: &mut Machine, id: FrameId, invoke: &Invoke) -> Done {
    let call = invoke.call.eval(&m.env(id))?;
    let (timeout, delays) = timeout_and_delays(m, id, invoke)?;
    let (is_corrected, now) = (is_corrected(m, id, invoke, &call), m.context.now);
    let earlier = calling(m, id);
    (earlier.timeout, earlier.delays) = (timeout, delays);
    if matches!(earlier.stage, Stage::Overdue) && !is_corrected {
        earlier.stage = Stage::InFlight;
        set_timer(m, id, &[timeout]);
        return Ok(());
    }
    let (call, made_at) = if is_corrected { (call, Some(now)) } else { (earlier.call.renewed(call), earlier.made_at) };
    let joining = |used: &Correlation| Correlation { initiate: Initiate::Join, ..used.clone() };
    let correlations: Vec<_> = invoke.request_correlations.iter().map(joining).collect();
    correlation::apply_outgoing(m, id, &correlations, &call.message)?;
    // A new request to a process must not be mistaken for the one that is being withdrawn.
    if is_corrected || matches!(call.target, Target::Process { .. }) {
        abandon(m, id, true);
        let key = MessageId::derived(m.context.instance, m.state.tree.new_serial());
        let calling = calling(m, id);
        (calling.replaced, calling.in_doubt) = (calling.attempt, false);
        calling.key = Some(key);
    }
    if let Target::OneWay(to) = call.target {
        return send::emit(m, id, to, call.message);
    }
    let calling = calling(m, id);
    (calling.call, calling.made_at) = (call, made_at);
    send_attempt(m, id);
    Ok(())
}

/// A request that differs only because time has passed is still the same one, unless it is known to have had no effect.
fn is_corrected(m: &mut Machine, id: FrameId, invoke: &Invoke, call: &Call) -> bool {
    let earlier = calling(m, id);
    if earlier.call.asks_the_same(call) {
        return false;
    }
    let Some(made_at) = earlier.made_at.filter(|_| earlier.in_doubt || !earlier.turned_down) else { return true };
    let now = mem::replace(&mut m.context.now, made_at);
    let as_then = invoke.call.eval(&m.env(id));
    m.context.now = now;
    !as_then.is_ok_and(|as_then| calling(m, id).call.asks_the_same(&as_then))
}

fn time_out(m: &mut Machine, id: FrameId) -> Done {
    let calling = calling(m, id);
    let (call, timeout, fault) = (calling.id(id), calling.timeout, calling.timeout_fault());
    if !matches!(calling.call.target, Target::Process { .. }) {
        let is_last = calling.delays.is_empty();
        m.effects.abandoned_calls.push(call);
        end_attempt(m, call, Outcome::TimedOut);
        return if is_last { stop_asking(m, id, fault) } else { rest_or_fail(m, id, fault) };
    }
    let Some(delay) = calling.delays.pop() else { return wait_in_incident(m, id, fault) };
    set_timer(m, id, &[delay, timeout]);
    Ok(())
}

fn read(m: &mut Machine, id: FrameId, invoke: &Invoke, response: &Response) -> Done {
    let mut fault = match invoke.read.apply(&m.env(id), response) {
        Ok(body) => return complete(m, id, invoke, response, &body),
        Err(fault) if !fault.from_engine => return fail(m, id, fault),
        Err(fault) => fault,
    };
    match (exchange::failed_instance(response), fault.status) {
        (Some(callee), _) if exchange::is_incident(response) => {
            fault.message = match response.fault.as_deref().filter(|cause| cause.message.ends_with(AWAITS_REPAIR)) {
                // The instance to repair is further down.
                Some(cause) => cause.message.clone(),
                None => format!("{}; the instance {callee} {AWAITS_REPAIR}", fault.message),
            };
            wait_in_incident(m, id, fault)
        }
        (Some(callee), _) => {
            fault.message += &format!(
                "; the instance {callee} took the request and may have acted on it, so look there first: \
                 a retry sends a new request, which can start another instance"
            );
            fail(m, id, fault)
        }
        (None, Some(_)) if response.asks_to_come_back() => {
            put_off(m, id, response);
            rest_or_fail(m, id, fault)
        }
        (None, Some(500..)) => {
            put_off(m, id, response);
            repeat_in_doubt(m, id, fault)
        }
        (None, status) => {
            // A 409 may mean that an earlier attempt is still being worked on.
            calling(m, id).turned_down = matches!(status, Some(400..=408 | 410..));
            fail(m, id, fault)
        }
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
fn complete(m: &mut Machine, id: FrameId, invoke: &Invoke, response: &Response, body: &Value) -> Done {
    let answer = Response { body: Some(body.clone()), unread: response.body.clone(), ..response.clone() };
    let changes = invoke.bind.apply(&m.env(id), &answer)?;
    correlation::apply_outgoing(m, id, &invoke.response_correlations, &Outgoing::new(body.clone()))?;
    m.assign(id, changes);
    m.finish(id)
}

/// After an attempt that the partner may have acted on.
fn repeat_in_doubt(m: &mut Machine, id: FrameId, mut fault: Fault) -> Done {
    calling(m, id).in_doubt = true;
    if !calling(m, id).call.target.is_once() {
        return rest_or_fail(m, id, fault);
    }
    fault.message += "; the partner may have acted on the request, so it was not repeated: ask the partner before \
                      you retry";
    if matches!(calling(m, id).call.target, Target::Http(_)) {
        fault.message += ", or give this call a `retry` (for WS-BPEL, in baton.xml) if a repeat does no harm";
    }
    fail(m, id, fault)
}

fn rest_or_fail(m: &mut Machine, id: FrameId, fault: Fault) -> Done {
    let calling = calling(m, id);
    let Some(delay) = calling.delays.pop() else { return fail(m, id, fault) };
    calling.stage = Stage::Resting;
    set_timer(m, id, &[delay]);
    Ok(())
}

fn fail(m: &mut Machine, id: FrameId, fault: Fault) -> Done {
    abandon(m, id, true);
    raise(calling(m, id), Stage::Failed, fault)
}

/// Withdraws what nobody has taken. An instance that has taken the request keeps it until the activity ends.
fn stop_asking(m: &mut Machine, id: FrameId, fault: Fault) -> Done {
    let key = key(m, id);
    m.effects.withdrawals.push(Withdrawal { spares_callee: true, ..Withdrawal::new(key, true) });
    raise(calling(m, id), Stage::Failed, fault)
}

/// The request stays with the instance that has it.
fn wait_in_incident(m: &mut Machine, id: FrameId, fault: Fault) -> Done {
    raise(calling(m, id), Stage::Overdue, fault)
}

fn raise(calling: &mut Calling, stage: Stage, fault: Fault) -> Done {
    calling.stage = stage;
    // A fault from another process names an activity there; here it comes from this one.
    Err(Fault { attempts: Some(calling.attempt), activity: None, ..fault })
}

/// Whether the frame is a call that has no outcome yet, and has made this attempt with its present request.
pub(crate) fn awaits(frame: &Frame, attempt: u32) -> bool {
    let Frame { kind: Kind::Invoke(calling), halted: false, .. } = frame else { return false };
    let is_open = match &calling.stage {
        Stage::Ended(Outcome::Answered(response)) => exchange::is_incident(response),
        Stage::Ended(_) => false,
        _ => true,
    };
    is_open && (calling.replaced + 1..=calling.attempt).contains(&attempt)
}

/// Leaves out the user information and query of a URL, which may hold secrets.
fn target(call: &Call) -> String {
    match &call.target {
        Target::Http(HttpRequest { method, url, reach: Reach::Endpoint(name), .. }) => {
            format!("{method} endpoint {name}{}", url.split(['?', '#']).next().unwrap_or_default())
        }
        Target::Http(request) => format!("{} {}", request.method, baton_model::call::shown_url(&request.url)),
        Target::Process { process, operation } => format!("operation {operation} of process {process}"),
        Target::Destination(to) | Target::OneWay(to) => to.to_string(),
        Target::Connector(request) => request.label.clone(),
    }
}

impl Calling {
    fn id(&self, frame: FrameId) -> CallId {
        CallId { serial: frame.0, attempt: self.attempt }
    }

    /// Whether the attempt is the one under way. Word of the called instance's incident may be unread yet, if this
    /// instance is suspended.
    fn is_latest(&self, call: CallId) -> bool {
        call.attempt == self.attempt && (self.is_in_flight() || matches!(self.stage, Stage::Ended(_)))
    }

    fn is_in_flight(&self) -> bool {
        matches!(self.stage, Stage::InFlight | Stage::Overdue)
    }

    /// Whether the request may still wait somewhere when its latest attempt has been answered.
    fn may_have_copies(&self) -> bool {
        match &self.call.target {
            Target::Destination(Destination::Queue(_)) => self.attempt > self.replaced + 1,
            Target::Destination(_) => true,
            _ => false,
        }
    }

    fn timeout_fault(&self) -> Fault {
        Fault::timeout(format!("no answer from {} within {}", target(&self.call), self.timeout))
    }

    /// For the copy of a failed call that is kept while the call itself is terminated.
    pub fn note_abandoned(&mut self) {
        if matches!(self.stage, Stage::Overdue) {
            self.stage = Stage::Failed;
        }
        self.withdrawn = true;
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
