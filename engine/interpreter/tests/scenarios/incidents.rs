//! Engine faults, and what an operator can do.

use baton_interpreter::{Event, Status::*};
use baton_model::Fault;

use crate::harness::*;

/// Fails until `$input.word` is a number.
const TYPO: &str = r#"<log name="typo">$input.word | tonumber</log>"#;
const REPAIRED: &str = r#"{"word":"5"}"#;

#[test]
fn catch_all_does_not_take_an_engine_fault_and_nothing_is_undone() {
    let mut run = Run::of(&format!(
        r#"<faultHandlers><catchAll><compensate/></catchAll></faultHandlers>
           <scope><compensationHandler><log>"refund"</log></compensationHandler><log>"charge"</log></scope>
           <flow><wait for="1s"/>{TYPO}<log>"sibling"</log></flow>"#
    ));
    run.expect("charge", Incident);
    assert_eq!((run.fault().unwrap().activity.as_deref(), run.wake_at()), (Some("typo"), None));
    run.pass("1m").apply(Event::Retry).expect("", Incident);
    run.set("input", REPAIRED).apply(Event::Retry).expect("5 sibling", Running).pass("0s").expect("", Completed);
    assert_eq!(run.fault(), None);
}

#[test]
fn a_catch_that_names_an_engine_fault_takes_it_past_a_catch_all() {
    Run::of(&format!(
        r#"<faultHandlers><catch faultName="expressionFailed"><log>"named"</log></catch></faultHandlers>
           <scope><faultHandlers><catchAll><log>"all"</log></catchAll></faultHandlers>{TYPO}</scope>"#
    ))
    .expect("named", Completed);
}

#[test]
fn an_engine_fault_in_a_termination_handler_is_not_dropped() {
    let mut run = Run::of(&format!(
        r#"<faultHandlers><catch faultName="expressionFailed"><empty/></catch></faultHandlers>
           <flow><scope><terminationHandler>{TYPO}</terminationHandler><wait for="1h"/></scope>
             <throw faultName="a"/></flow>"#
    ));
    run.expect("", Incident).set("input", REPAIRED).apply(Event::Retry).expect("5", Faulted);
}

#[test]
fn an_incident_answers_the_caller_and_the_later_reply_goes_nowhere() {
    let mut run = Run::of(&format!(r#"{TYPO}<reply operation="start"><body>1</body></reply>"#));
    run.apply(Event::Retry).set("input", REPAIRED).apply(Event::Retry).expect("5", Completed);
    assert_eq!(run.replies(), ["0: 500 expressionFailed"]);
}

#[test]
fn the_first_message_survives_an_incident_before_its_receive() {
    let process = compile_whole(&format!(
        r#"<variable name="word"/><variable name="n">$word | tonumber</variable>
           {START}<log>$input.id + $n</log><reply operation="start"><body>1</body></reply>
           <assign variable="word">null</assign>"#
    ));
    let mut run = World::new(process).start(first_request());
    run.expect("", Incident);
    assert_eq!(run.state.keys(&run.world.process).len(), 1);
    run.set("word", r#""5""#).apply(Event::Retry).expect("6", Completed);
    assert_eq!(run.replies(), ["0: 500 expressionFailed"]);
}

#[test]
fn retrying_a_transition_condition_does_not_repeat_the_activity() {
    let mut run = Run::of(
        r#"<flow><links><link name="l"/></links>
             <log><sources><source linkName="l"><transitionCondition>($input.word | tonumber) == 5</transitionCondition>
               </source></sources>"once"</log>
             <log><targets><target linkName="l"/></targets>"then"</log></flow>"#,
    );
    run.expect("once", Incident).set("input", REPAIRED).apply(Event::Retry).expect("then", Completed);
}

#[test]
fn a_repair_reaches_the_round_with_the_incident() {
    let mut run = Run::of(
        r#"<forEach in='["1", "x"]' variable="word" parallel="yes">
             <log>$word | tonumber</log><wait for="1s"/></forEach>"#,
    );
    assert_eq!(run.expect("1", Incident).variable("word"), r#""x""#);
    run.set("word", r#""2""#).apply(Event::Retry).expect("2", Running);
}

#[test]
fn a_stall_runs_nothing_and_a_retry_goes_on() {
    let mut run = Run::of(&receive("a"));
    run.apply(Event::Stall(Fault::expression_failed("a panic"))).expect("", Incident);
    assert!(run.state.channels(&run.world.process).is_empty());
    run.apply(Event::Retry).post("a").expect("", Completed);
}

#[test]
fn terminate_works_in_any_live_status() {
    for before in
        [Event::Tick { due_by: baton_model::Timestamp::MIN }, Event::Suspend, Event::Stall(Fault::timeout(""))]
    {
        let mut run = Run::of(r#"<invoke url="http://a.test/"/><reply operation="start"><body>1</body></reply>"#);
        run.apply(before).apply(Event::Terminate).expect("", Terminated);
        assert_eq!((run.replies().len(), run.effects.abandoned_calls.len()), (1, 1));
        assert!(run.try_apply(Event::Terminate).is_err());
    }
}

#[test]
fn a_rejection_says_why_and_changes_nothing() {
    let mut run = Run::of(&receive("a"));
    let before = (run.state.encode(), run.effects.clone());
    let conflict = run.try_apply(Event::Retry).unwrap_err();
    assert_eq!(conflict.to_string(), "expected an instance with an incident, found one whose status is running");
    let patch = vec![("input".into(), json("1")), ("inptu".into(), json("2"))];
    let invalid = run.try_apply(Event::SetVariables(patch)).unwrap_err();
    assert!(invalid.is_invalid_input() && !conflict.is_invalid_input());
    assert_eq!(invalid.to_string(), r#"expected the name of a variable in a running scope (a, input), found "inptu""#);
    assert_eq!((run.state.encode(), run.effects), before);
}
