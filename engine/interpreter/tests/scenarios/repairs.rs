//! Skipping, firing timers, and terminating with compensation.

use baton_interpreter::{Event, Rejection, Status::*, TimerChoice};
use baton_model::{Fault, Timestamp};

use crate::harness::*;

const BROKEN: &str = r#"("x" | tonumber)"#;

fn fire(activity: Option<&str>) -> Event {
    Event::FireTimer(TimerChoice { activity: activity.map(String::from), due: None })
}

fn undoable(name: &str) -> String {
    format!(r#"<scope><compensationHandler><log>"undo-{name}"</log></compensationHandler><empty/></scope>"#)
}

#[test]
fn a_skipped_activity_counts_as_done_and_links_from_inside_it_are_false() {
    Run::of(&format!(
        r#"<flow suppressJoinFailure="yes"><links><link name="own"/><link name="inner"/></links>
             <if><sources><source linkName="own"/></sources><condition>{BROKEN}</condition>
               <empty><sources><source linkName="inner"/></sources></empty></if>
             <log><targets><target linkName="own"/></targets>"own"</log>
             <log><targets><target linkName="inner"/></targets>"inner"</log></flow>"#
    ))
    .expect("", Incident)
    .apply(Event::Skip)
    .expect("own", Completed);
}

#[test]
fn a_skip_leaves_out_only_the_expression_that_an_activity_can_do_without() {
    let mut run = Run::of(&format!(
        r#"<scope><variable name="a">{BROKEN}</variable><variable name="b">2</variable><log>[$a, $b]</log></scope>
           <forEach in='["1", "x", "3"]' variable="n" collect="$n | tonumber" into="all"><empty/></forEach>
           <flow><links><link name="bad"/><link name="good"/></links>
             <empty><sources><source linkName="bad"><transitionCondition>{BROKEN}</transitionCondition></source>
               <source linkName="good"/></sources></empty>
             <log><targets><joinCondition>$good and ($bad | not)</joinCondition>
               <target linkName="bad"/><target linkName="good"/></targets>$all</log></flow>"#
    ));
    run.apply(Event::Skip).expect("[null,2]", Incident).apply(Event::Skip).expect("", Incident);
    run.apply(Event::Skip).expect("[1,3]", Completed);
}

#[test]
fn a_skipped_reply_is_not_missed() {
    let mut run = Run::of(&format!(r#"<reply operation="start"><body>{BROKEN}</body></reply>"#));
    assert_eq!(run.apply(Event::Skip).expect("", Completed).replies(), ["0: 500 expressionFailed"]);
}

#[test]
fn a_skipped_call_is_abandoned() {
    let mut run = Run::of(r#"<invoke process="p" operation="o" timeout="1s"/><wait for="1h"/>"#);
    run.pass("1s").expect("", Incident).apply(Event::Skip).answer(0, 200, "1").expect("", Running);
    assert_eq!(run.effects.abandoned_calls, [run.effects.calls[0].id]);
}

#[test]
fn an_incident_without_an_activity_cannot_be_skipped() {
    let mut run = Run::of(&receive("a"));
    run.apply(Event::Stall(Fault::timeout("")));
    assert!(matches!(run.try_apply(Event::Skip), Err(Rejection::CannotSkip(_))));
}

#[test]
fn the_earliest_timer_fires_unless_one_is_chosen() {
    let branch = |name, span| format!(r#"<sequence><wait name="{name}" for="{span}"/><log>"{name}"</log></sequence>"#);
    let mut run = Run::of(&format!("<flow>{}{}{}</flow>", branch("c", "3h"), branch("a", "1h"), branch("b", "2h")));
    let missing = run.try_apply(fire(Some("d"))).unwrap_err().to_string();
    assert!(missing.contains("the instance has a at 1970-01-01T01:00:00"), "{missing}");
    run.apply(fire(Some("b"))).expect("b", Running).apply(fire(None)).expect("a", Running);
    let due = Some(Timestamp::from_millis(3 * 3_600_000));
    run.apply(Event::FireTimer(TimerChoice { activity: None, due })).expect("c", Completed);
}

#[test]
fn a_pending_retry_can_be_fired_but_not_the_timeout_of_a_call() {
    let mut run = Run::of(r#"<invoke queue="work" timeout="1m" retry="1h"/>"#);
    assert!(matches!(run.try_apply(fire(None)), Err(Rejection::NoTimer(_))));
    assert_eq!(run.pass("1m").apply(fire(None)).effects.calls.len(), 2);
}

#[test]
fn termination_handlers_run_before_what_completed_is_compensated() {
    let mut run = Run::of(&format!(
        r#"<faultHandlers><catchAll><log>"never"</log></catchAll></faultHandlers>{}{}
           <scope><terminationHandler><log>"stop"</log><wait for="1s"/></terminationHandler><log>{BROKEN}</log></scope>
           <reply operation="start"><body>1</body></reply>"#,
        undoable("a"),
        undoable("b")
    ));
    run.expect("", Incident).apply(Event::Compensate).expect("stop", Running);
    assert_eq!(run.try_apply(Event::Compensate), Err(Rejection::AlreadyCompensating));
    run.pass("1s").expect("undo-b undo-a", Terminated);
    assert_eq!(run.replies().len(), 1);
}

#[test]
fn a_charge_in_flight_completes_and_is_compensated() {
    Run::of(
        r#"<scope interruptible="no"><compensationHandler><log>"refund"</log></compensationHandler>
             <invoke url="http://a.test/"/></scope><log>"never"</log>"#,
    )
    .apply(Event::Compensate)
    .expect("", Running)
    .answer(0, 200, "1")
    .expect("refund", Terminated);
}

#[test]
fn a_fault_handler_of_the_process_finishes_before_the_rest_is_compensated() {
    let handler = r#"<faultHandlers><catchAll><wait for="1s"/><log>"handled"</log></catchAll></faultHandlers>"#;
    let mut run = Run::of(&format!(r#"{handler}{}<throw faultName="a"/>"#, undoable("a")));
    run.apply(Event::Compensate).expect("", Running).pass("1s").expect("handled undo-a", Terminated);
}

#[test]
fn a_fault_in_a_compensation_handler_still_ends_the_instance_as_terminated() {
    let scope = r#"<scope><compensationHandler><throw faultName="a"/></compensationHandler><empty/></scope>"#;
    let mut run = Run::of(&format!("{scope}{}", receive("a")));
    assert_eq!(run.apply(Event::Compensate).expect("", Terminated).fault_name(), "a");
}
