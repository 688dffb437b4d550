//! `wait`, `pick` and alarms.

use baton_interpreter::{Event, Limits, Status::*};
use baton_model::Timestamp;

use crate::harness::*;

fn race(alarms: &str) -> Run {
    Run::of(&format!(
        r#"<pick><onMessage operation="a">{OURS}<log>"message"</log></onMessage>{alarms}</pick><wait for="1h"/>"#
    ))
}

#[test]
fn a_wait_ends_at_its_time_and_not_before() {
    let mut run = Run::of(r#"<wait until="1969-01-01T00:00:00Z"/><wait for="2s"/><log>"woke"</log>"#);
    assert_eq!(run.wake_at(), Some(2000));
    run.pass("1999ms").expect("", Running).pass("1ms").expect("woke", Completed).pass("1s").expect("", Completed);
}

#[test]
fn a_race_has_one_winner() {
    let alarm = r#"<onAlarm for="1s"><log>"alarm"</log></onAlarm>"#;
    race(alarm).post("a").pass("1s").expect("message", Running);
    let (mut run, late) = (race(alarm), request(1, "a", r#"{"id":1}"#));
    run.pass("1s").expect("alarm", Running);
    assert!(!run.accepts(&late));
    assert!(run.try_apply(Event::Message(late)).is_err());
}

#[test]
fn a_tick_fires_only_what_was_due_by_its_time() {
    let mut run = race(r#"<onAlarm for="1s"><log>"alarm"</log></onAlarm>"#);
    run.world.now = Timestamp::from_millis(5000);
    run.apply(Event::Tick { due_by: Timestamp::from_millis(999) }).post("a").expect("message", Running);
}

#[test]
fn a_tick_leaves_the_alarm_of_a_pick_that_it_has_begun_so_that_an_earlier_message_can_win() {
    let mut run = Run::of(&format!(
        r#"<wait for="1h"/>
           <pick><onMessage operation="a">{OURS}<log>"message"</log></onMessage><onAlarm for="0s"><exit/></onAlarm></pick>"#
    ));
    run.world.now = Timestamp::from_millis(3_600_000);
    run.apply(Event::Tick { due_by: run.world.now }).post("a").expect("message", Completed);
}

#[test]
fn a_loop_around_an_alarm_that_is_always_due_is_endless() {
    let polling = format!(
        r#"<while><condition>true</condition>
             <pick><onMessage operation="a">{OURS}</onMessage><onAlarm for="0s"><empty/></onAlarm></pick>
           </while>"#
    );
    let mut run = Run::limited(&polling, Limits { activities: 10, ..Limits::default() });
    run.pass("0s").drain();
    assert_eq!(run.expect("", Incident).fault_name(), "endlessLoop");
}

#[test]
fn an_overdue_alarm_of_a_scope_that_waits_for_a_message_is_left_to_a_tick() {
    let scope = format!(
        r#"<scope><eventHandlers><onAlarm until="1969-01-01"><log>"rang"</log></onAlarm></eventHandlers>
           <receive operation="a">{OURS}</receive></scope>"#
    );
    Run::of(&scope).post("a").expect("", Completed);
    Run::of(&scope).pass("0s").expect("rang", Running);
}

#[test]
fn the_earliest_alarm_of_a_pick_wins_and_then_the_first() {
    let alarm = |span, name| format!(r#"<onAlarm for="{span}"><log>"{name}"</log></onAlarm>"#);
    race(&[alarm("2s", "a"), alarm("1s", "b"), alarm("1s", "c")].concat()).pass("5s").expect("b", Running);
}

#[test]
fn alarms_fire_by_time_and_then_in_document_order() {
    Run::of(
        r#"<eventHandlers><onAlarm for="2s"><log>"b"</log></onAlarm><onAlarm for="2s"><log>"c"</log></onAlarm>
             <onAlarm for="1s"><log>"a"</log></onAlarm></eventHandlers>
           <wait for="2s"/><log>"d"</log>"#,
    )
    .pass("1m")
    .expect("a b c d", Completed);
}

#[test]
fn missed_repeats_fire_once_and_keep_the_beat() {
    let mut run = Run::of(
        r#"<eventHandlers><onAlarm repeatEvery="10s"><log>"beat"</log></onAlarm></eventHandlers><wait for="1h"/>"#,
    );
    run.pass("10s").expect("beat", Running).pass("45s").expect("beat", Running);
    assert_eq!(run.wake_at(), Some(60_000));
}

#[test]
fn an_alarm_of_the_process_can_use_the_first_message() {
    Run::of(
        r#"<eventHandlers><onAlarm for="{$input.id}s"><log>"rang"</log></onAlarm></eventHandlers><wait for="1h"/>"#,
    )
    .pass("1s")
    .expect("rang", Running);
}

#[test]
fn an_alarm_that_is_already_due_fires_before_the_scope_ends() {
    Run::of(r#"<scope><eventHandlers><onAlarm for="0s"><log>"rang"</log></onAlarm></eventHandlers><empty/></scope>"#)
        .expect("rang", Completed);
}

#[test]
fn an_alarm_that_is_already_due_lets_the_body_take_its_first_steps() {
    Run::of(
        r#"<scope><eventHandlers><onAlarm for="0s"><log>"rang"</log></onAlarm></eventHandlers>
           <log>"began"</log><wait for="1h"/></scope>"#,
    )
    .expect("began rang", Running);
}

#[test]
fn a_scope_waits_for_running_handlers_and_starts_no_more() {
    let mut run = Run::of(&format!(
        r#"<scope><eventHandlers><onEvent operation="a" variable="a">{OURS}<wait for="2s"/><log>$a.n</log></onEvent>
           </eventHandlers><wait for="1s"/></scope><log>"after"</log>"#
    ));
    run.deliver(request(1, "a", r#"{"id":1,"n":1}"#)).deliver(request(2, "a", r#"{"id":1,"n":2}"#));
    run.pass("1s").expect("", Running);
    assert!(!run.accepts(&request(3, "a", r#"{"id":1}"#)));
    run.pass("1s").expect("1 2 after", Completed);
}
