//! `invoke`: attempts, timeouts and late results.

use baton_interpreter::{Awaited, Event, Outcome, Status::*, Withdrawal};
use baton_model::{
    Call, CallId, Destination, Outgoing, ReturnAddress, Target, Timestamp,
    process::{Activity, Expr},
};

use crate::harness::*;

#[test]
fn attempts_share_a_key_and_an_earlier_failure_is_ignored() {
    let mut run =
        Run::of(r#"<invoke url="http://me:secret@a.test/x?token=1" retry="1s 2s 3s" variable="r"/><log>$r</log>"#);
    assert_eq!(run.wake_at(), None);
    run.answer(0, 503, "0");
    let waiting = run.state.describe(&run.world.process).waiting_for;
    let Awaited::Call { target, retry_at, .. } = &waiting[0].what else { panic!("{waiting:?}") };
    assert!(target.ends_with(" http://a.test/x"), "{target}");
    assert_eq!(*retry_at, Some(Timestamp::from_millis(1000)));
    run.pass("1s").end_call(1, Outcome::Unreachable("refused".into())).pass("2s").end_call(2, Outcome::TimedOut);
    run.pass("3s").answer(0, 404, "0").expect("", Running).answer(3, 200, "7").expect("7", Completed);
    let calls = &run.effects.calls;
    assert_eq!(calls.iter().map(|call| call.id.attempt).collect::<Vec<_>>(), [1, 2, 3, 4]);
    assert!(calls.iter().all(|call| call.key == calls[0].key));
}

#[test]
fn a_client_error_is_not_tried_again() {
    Run::of(
        r#"<faultHandlers><catch faultName="callFailed"><log>[$fault.status, $fault.attempts]</log></catch>
           </faultHandlers>
           <invoke url="http://a.test/" retry="1s"/>"#,
    )
    .answer(0, 404, "0")
    .expect("[404,1]", Completed);
}

#[test]
fn an_operators_retry_calls_again_with_the_repaired_variables() {
    let mut run = Run::of(r#"<invoke url="http://a.test/{$input.id}"/>"#);
    run.answer(0, 404, "0").expect("", Incident).set("input", r#"{"id":2}"#).apply(Event::Retry);
    let [first, second] = &run.effects.calls[..] else { panic!("{:?}", run.effects.calls) };
    assert_eq!((second.key == first.key, second.id.attempt), (false, 2));
    assert!(matches!(&second.call.target, Target::Http(request) if request.url == "http://a.test/2"));
    run.answer(0, 200, "0").expect("", Running).answer(1, 200, "0").expect("", Completed);
}

#[test]
fn a_request_that_differs_only_by_the_clock_is_the_same_unless_it_has_had_no_effect() {
    let mut run = Run::of(r#"<invoke url="http://a.test/"><body>{at: now}</body></invoke>"#);
    run.answer(0, 422, "0").pass("1m").apply(Event::Retry);
    run.end_call(1, Outcome::TimedOut).pass("1m").apply(Event::Retry);
    run.answer(2, 401, "0").pass("1m").apply(Event::Retry);
    let [first, second, later @ ..] = &run.effects.calls[..] else { panic!("{:?}", run.effects.calls) };
    assert!(second.key != first.key && second.call != first.call);
    assert!(later.len() == 2 && later.iter().all(|again| (again.key, &again.call) == (second.key, &second.call)));
}

#[test]
fn another_credential_does_not_make_another_request() {
    let mut run = Run::of(r#"<invoke url="http://a.test/"><header name="X-Api-Key">$input.id</header></invoke>"#);
    run.end_call(0, Outcome::TimedOut).set("input", r#"{"id":2}"#).apply(Event::Retry);
    let [first, second] = &run.effects.calls[..] else { panic!("{:?}", run.effects.calls) };
    assert_eq!(second.key, first.key);
    assert!(matches!(&second.call.target, Target::Http(request) if request.headers[0].1 == "2"));
}

#[test]
fn a_workers_answer_to_any_attempt_counts_and_the_rest_is_withdrawn() {
    for (delays, status) in [(&["2s"][..], Running), (&["2s", "1s"], Running), (&["2s", "1s", "2s"], Incident)] {
        let mut run = Run::of(r#"<invoke queue="work" timeout="2s" retry="1s" variable="r"/><log>$r</log>"#);
        delays.iter().for_each(|delay| _ = run.pass(delay));
        run.expect("", status).answer(0, 200, "7").expect("7", Completed);
        let key = run.effects.calls[0].key;
        let at_timeout =
            (status == Incident).then_some(Withdrawal { spares_callee: true, ..Withdrawal::new(key, true) });
        assert_eq!(run.effects.withdrawals, Vec::from_iter(at_timeout.into_iter().chain([Withdrawal::new(key, true)])));
    }
}

#[test]
fn a_request_that_was_answered_at_once_needs_no_withdrawal() {
    let mut run = Run::of(r#"<invoke queue="work"/><invoke process="p" operation="o"/>"#);
    assert_eq!(run.answer(0, 200, "0").answer(1, 200, "0").expect("", Completed).effects.withdrawals, []);
}

#[test]
fn a_silent_queue_is_asked_again_and_then_times_out() {
    let mut run = Run::of(r#"<invoke queue="work" timeout="2s" retry="1s"/>"#);
    run.pass("2s").pass("1s").expect("", Running).pass("2s").expect("", Incident);
    assert_eq!(run.fault_name(), "timeout");
    assert_eq!(run.effects.abandoned_calls, [run.effects.calls[0].id, run.effects.calls[1].id]);
}

#[test]
fn a_silent_process_is_never_asked_twice_and_its_late_answer_counts() {
    let mut run = Run::of(r#"<invoke process="p" operation="o" timeout="2s" retry="1s" variable="r"/><log>$r</log>"#);
    run.pass("2s").expect("", Running).pass("3s").expect("", Incident);
    run.apply(Event::Retry).expect("", Running).pass("2s").pass("3s").expect("", Incident);
    run.answer(0, 200, "7").expect("7", Completed);
    assert_eq!(run.effects.calls.len(), 1);
}

#[test]
fn a_process_that_took_the_request_and_failed_is_not_asked_again_unknowingly() {
    let mut request = first_request();
    request.message.return_to =
        Some(ReturnAddress::Call { instance: OTHER_INSTANCE, call: CallId { serial: 1, attempt: 1 } });
    let callee = compile(
        r#"<if><condition>true</condition><throw faultName="broken"/></if><reply operation="start"><body>1</body></reply>"#,
    );
    let (_, failure) = World::new(callee).start(request).effects.replies.remove(0);

    let mut run = Run::of(r#"<invoke process="p" operation="o" retry="1s 1s"/>"#);
    run.answer(0, 503, "0").pass("1s").end_call(1, Outcome::Answered(failure)).pass("1m").expect("", Incident);
    let message = run.fault().unwrap().message;
    assert!(message.contains(&format!("{INSTANCE} took the request")) && message.contains("another instance"));
    assert_eq!(run.effects.calls.len(), 2);
    assert_eq!(run.apply(Event::Retry).effects.calls.len(), 3);
}

#[test]
fn a_caught_timeout_abandons_the_call_to_a_process() {
    let mut run = Run::of(
        r#"<faultHandlers><catch faultName="timeout"><wait for="1h"/></catch></faultHandlers>
           <invoke process="p" operation="o" timeout="2s"/><log>"never"</log>"#,
    );
    run.pass("2s").answer(0, 200, "7").expect("", Running);
    assert_eq!(run.effects.abandoned_calls, [run.effects.calls[0].id]);
}

#[test]
fn a_result_that_comes_during_a_suspension_is_kept() {
    let mut run = Run::of(r#"<invoke queue="work" timeout="2s" variable="r"/><log>$r</log>"#);
    run.apply(Event::Suspend).answer(0, 200, "7").answer(0, 200, "8").pass("1m").expect("", Suspended);
    run.apply(Event::Resume).expect("7", Completed);
}

#[test]
fn a_one_way_call_is_a_send() {
    let mut process = compile(r#"<invoke queue="work"/>"#);
    let node = process.nodes.iter_mut().find(|node| node.element == "invoke").unwrap();
    let Activity::Invoke(invoke) = &mut node.activity else { panic!("not an invoke") };
    let target = Target::OneWay(Destination::queue("work").unwrap());
    invoke.call = Expr::new("call", move |_| Ok(Call { target: target.clone(), message: Outgoing::new(json("7")) }));
    let mut run = World::new(process).start(first_request());
    run.expect("", Completed);
    assert_eq!((text(&run.effects.sends[0].message.body).as_str(), run.effects.calls.len()), ("7", 0));
}
