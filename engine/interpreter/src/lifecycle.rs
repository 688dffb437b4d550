//! How events act on an instance as a whole.
//!
//! ```text
//! running -> incident -> running     an engine fault or Stall; Retry, Skip, or the answer that the failed call lacked
//! running -> suspended -> running    Suspend; Resume
//! running -> completed | faulted     the process's own scope ends
//! any of the three -> terminated     exit, Terminate or Withdrawn
//! any of the three -> running -> terminated     Compensate or Withdrawn
//! ```

use std::mem;

use baton_model::{Fault, FaultName, StandardFault};

use crate::{
    Context, Delivery, Effects, Event, Rejection, State, Status, Withdrawal,
    activity::{invoke, loops, resequence},
    agenda::{Agenda, Op},
    caller, correlation, exchange,
    frame::FrameId,
    history::{self, Entry, Happening},
    inbound,
    machine::Machine,
    repair, rewind,
    state::{Raised, StopCause},
    termination, variables,
};

const BY_OPERATOR: &str = "an operator terminated the instance";

/// Creates an instance for a message, which it always consumes.
pub fn start(delivery: Delivery, context: &mut Context, effects: &mut Effects) -> State {
    let mut state = State::new();
    let mut m = Machine::new(&mut state, context, effects);
    if let Some(inbound) = inbound::start_activity(m.process, &delivery) {
        inbound::record(&mut m, FrameId::ROOT, inbound, &delivery);
        let start = &m.process[inbound];
        caller::adopt(&mut m, start, &delivery.message);
        m.state.first_message = Some(Box::new((inbound, delivery.message)));
        m.push(FrameId::ROOT, Op::Start);
        m.run(None);
    } else {
        let message = format!("expected a message that can start the process, found one on {}", delivery.channel);
        let fault = Fault::new(FaultName::plain("noStartActivity"), message);
        exchange::refuse(&mut m, delivery.message.return_to, &fault);
        end(&mut m, Status::Faulted, Some(Raised { fault, node: None }));
    }
    state
}

pub fn apply(state: &mut State, event: Event, context: &mut Context, effects: &mut Effects) -> Result<(), Rejection> {
    check_status(&event, state.status)?;
    let is_ordinary = matches!(event, Event::Message(_) | Event::Tick { .. } | Event::CallResult { .. });
    let may_have_many = correlation::has_inner_sets(context.process) && state.first_message.is_none();
    effects.key_counts = (is_ordinary && may_have_many).then(Default::default);
    take(state, event, context, effects).inspect_err(|_| effects.key_counts = None)
}

fn take(state: &mut State, event: Event, context: &mut Context, effects: &mut Effects) -> Result<(), Rejection> {
    let mut m = Machine::new(state, context, effects);
    match event {
        Event::Message(delivery) => {
            inbound::deliver(&mut m, delivery)?;
            caller::has_waited(&mut m);
            m.run(None);
        }
        Event::Redirected(delivery, keys) => {
            crate::redirect::deliver(&mut m, delivery, &keys)?;
            caller::has_waited(&mut m);
            m.run(None);
        }
        Event::Tick { due_by } => {
            if m.state.wake_at().is_some_and(|due| due <= due_by) {
                caller::has_waited(&mut m);
            }
            m.run(Some(due_by));
        }
        Event::CallResult { call, outcome } => {
            if invoke::accept_result(&mut m, call, outcome) {
                // An incident is over when the answer comes for want of which it arose.
                if m.state.failure.as_ref().is_some_and(|failure| failure.frame == Some(FrameId(call.serial))) {
                    revive(&mut m);
                }
                m.run(None);
            }
        }
        Event::AwaitAnswer if !m.state.has_answer_to_incident() => {}
        Event::AwaitAnswer => {
            invoke::await_again(&mut m);
            revive(&mut m);
            m.run(None);
        }
        Event::Retry if rewind::would_only_rethrow(&m) => return Err(Rejection::CannotRetry),
        Event::Retry | Event::Resume => {
            rewind::to_first_failure(&mut m);
            revive(&mut m);
            m.run(None);
        }
        Event::Skip => repair::skip(&mut m)?,
        Event::FireTimer(choice) => repair::fire_timer(&mut m, &choice)?,
        Event::Suspend => set_status(&mut m, Status::Suspended, None),
        Event::Terminate => terminate(&mut m, false, BY_OPERATOR),
        Event::Compensate if m.state.compensating => return Err(Rejection::AlreadyCompensating),
        Event::Compensate => terminate(&mut m, true, BY_OPERATOR),
        Event::Withdrawn(Withdrawal { key, compensate, .. }) => {
            if let Some(gone) = caller::withdraws(&mut m, key) {
                terminate(&mut m, compensate, "the instance was terminated, as its caller has stopped waiting for it");
                m.effects.replies.retain(|(to, _)| *to != gone);
            }
        }
        Event::SetVariables(values) => variables::set_by_name(&mut m, values)?,
        Event::Stall(fault) => pause(&mut m, Raised { fault, node: None }, None),
    }
    Ok(())
}

fn check_status(event: &Event, found: Status) -> Result<(), Rejection> {
    let (fits, expected) = match event {
        // These come late in the ordinary course of things, and then do nothing.
        Event::Tick { .. } | Event::CallResult { .. } | Event::AwaitAnswer | Event::Withdrawn(_) => return Ok(()),
        Event::Message(_) | Event::Redirected(..) | Event::Suspend | Event::FireTimer(_) => {
            (found == Status::Running, "a running instance")
        }
        Event::Retry | Event::Skip => (found == Status::Incident, "an instance with an incident"),
        Event::Resume => (found == Status::Suspended, "a suspended instance"),
        Event::Terminate | Event::Compensate | Event::SetVariables(_) | Event::Stall(_) => {
            (!found.is_ended(), "an instance that has not ended")
        }
    };
    if fits { Ok(()) } else { Err(Rejection::WrongStatus { expected, found }) }
}

/// `cause` is what its callers are told.
fn terminate(m: &mut Machine, compensate: bool, cause: &str) {
    exchange::refuse_all(m, &Fault::new(FaultName::plain("terminated"), cause));
    if !compensate {
        return end(m, Status::Terminated, None);
    }
    revive(m);
    termination::halt_process(m);
    m.run(None);
}

/// Lets the instance run again.
pub(crate) fn revive(m: &mut Machine) {
    loops::count_afresh(m);
    if !m.state.is_running() {
        set_status(m, Status::Running, None);
    }
}

/// Stops the whole instance as an incident.
pub(crate) fn pause(m: &mut Machine, raised: Raised, frame: Option<FrameId>) {
    exchange::report_incident(m, &raised.fault);
    set_status(m, Status::Incident, Some(StopCause { raised, frame }));
}

/// Ends the instance at once: no handler runs.
pub(crate) fn end(m: &mut Machine, status: Status, cause: Option<Raised>) {
    match &cause {
        Some(raised) => exchange::refuse_all(m, &raised.fault),
        None if m.state.first_message.is_some() => {
            let fault = Fault::standard(StandardFault::MissingReply, "the process ended before it took the message");
            exchange::refuse_all(m, &fault);
        }
        None => {}
    }
    caller::release(m);
    for id in Vec::from_iter(m.state.tree.iter().map(|(id, _)| id)) {
        invoke::abandon(m, id, false);
        resequence::abandon(m, id);
    }
    m.state.tree.clear();
    m.recount_keys();
    m.state.agenda = Agenda::default();
    m.state.first_message = None;
    m.state.isolated.clear();
    m.state.yields = 0;
    let status = if mem::take(&mut m.state.compensating) { Status::Terminated } else { status };
    set_status(m, status, cause.map(|raised| StopCause { raised, frame: None }));
}

fn set_status(m: &mut Machine, status: Status, failure: Option<StopCause>) {
    let raised = failure.as_ref().map(|failure| &failure.raised);
    let what = Happening::Status(status, raised.map(|raised| Box::new(raised.fault.clone())));
    let rounds = failure.as_ref().and_then(|failure| failure.frame).map(|id| m.rounds(id)).unwrap_or_default();
    history::record(&mut m.effects.history, Entry { node: raised.and_then(|raised| raised.node), what, rounds });
    m.state.status = status;
    m.state.failure = failure.map(Box::new);
}
