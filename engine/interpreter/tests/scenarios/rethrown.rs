//! Retrying an engine fault that a handler has rethrown.

use baton_interpreter::{Event, Rejection, Status::*};

use crate::harness::*;

const CALL: &str = r#"<invoke url="http://a.test/" variable="r"/>"#;

fn rethrowing(fault: &str, handler: &str, body: &str) -> String {
    format!(
        r#"<scope><faultHandlers><catch faultName="{fault}">{handler}<rethrow/></catch></faultHandlers>{body}</scope>"#
    )
}

#[test]
fn the_call_is_made_again_and_what_came_before_it_is_not() {
    let body = format!(r#"<log>"before"</log>{CALL}<log>$r</log>"#);
    let mut run = Run::of(&(rethrowing("callFailed", r#"<log>"alert"</log>"#, &body) + r#"<log>"after"</log>"#));
    run.answer(0, 500, "0").expect("before alert", Incident).apply(Event::Retry).expect("", Running);
    run.answer(1, 500, "0").expect("alert", Incident).apply(Event::Retry);
    run.answer(2, 200, "7").expect("7 after", Completed);
    assert!(run.effects.calls.iter().all(|call| call.key == run.effects.calls[0].key));
}

#[test]
fn a_fault_that_was_rethrown_twice_goes_back_to_where_it_began() {
    let inner = rethrowing("callFailed", r#"<log>"inner"</log>"#, &format!("{CALL}<log>$r</log>"));
    let mut run = Run::of(&rethrowing("callFailed", r#"<log>"outer"</log>"#, &format!(r#"{inner}<log>"after"</log>"#)));
    run.answer(0, 500, "0").expect("inner outer", Incident).apply(Event::Retry);
    run.answer(1, 200, "7").expect("7 after", Completed);
}

#[test]
fn a_loop_goes_on_with_its_round_and_its_results() {
    let rounds = format!(r#"<forEach in="[1, 2, 3]" variable="n" collect="$n * $r" into="all">{CALL}</forEach>"#);
    let mut run = Run::of(&(rethrowing("callFailed", "", &rounds) + "<log>$all</log>"));
    run.answer(0, 200, "1").answer(1, 500, "0").expect("", Incident).apply(Event::Retry);
    run.answer(2, 200, "10").answer(3, 200, "100").expect("[1,20,300]", Completed);
}

#[test]
fn an_expression_is_evaluated_again_with_the_repaired_variables() {
    let mut run = Run::of(&rethrowing("expressionFailed", "", "<log>$input.id.n</log>"));
    run.expect("", Incident).set("input", r#"{"id":{"n":5}}"#).apply(Event::Retry).expect("5", Completed);
}

#[test]
fn nothing_goes_on_from_work_that_was_undone_or_cut_short() {
    let booking = r#"<scope><compensationHandler><log>"undone"</log></compensationHandler><empty/></scope>"#;
    for (handler, body, logged) in [
        ("<compensate/>", format!("{booking}{CALL}"), "undone"),
        ("", format!("<scope>{booking}{CALL}</scope>"), "undone"),
        ("", format!(r#"<flow>{CALL}<wait for="1h"/></flow>"#), ""),
    ] {
        let mut run = Run::of(&(rethrowing("callFailed", handler, &body) + r#"<log>"after"</log>"#));
        run.answer(0, 500, "0").expect(logged, Incident);
        assert_eq!(run.try_apply(Event::Retry).err(), Some(Rejection::CannotRetry));
        assert_eq!((run.effects.calls.len(), run.fault().unwrap().message.matches("skip the rethrow").count()), (1, 1));
        run.apply(Event::Skip).expect("after", Completed);
    }
}

#[test]
fn after_a_migration_a_retry_is_refused_unless_an_outer_catch_now_takes_the_fault() {
    let inner = rethrowing("callFailed", "", CALL);
    let within = |name: &str| {
        format!(
            r#"<scope><faultHandlers><catch faultName="{name}"><log>"caught"</log></catch></faultHandlers>{inner}</scope>"#
        )
    };
    let mut run = Run::of(&within("other"));
    run.answer(0, 500, "0").expect("", Incident).migrate(&within("another"));
    assert_eq!(run.try_apply(Event::Retry).err(), Some(Rejection::CannotRetry));
    run.migrate(&within("callFailed")).apply(Event::Retry).expect("caught", Completed);
}
