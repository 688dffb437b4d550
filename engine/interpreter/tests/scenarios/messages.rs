//! Correlation, selectors, requests and replies.

use baton_interpreter::{Event, Listener, SetKey, Status::*};
use baton_model::{
    Channel, Destination, Process, ReturnAddress,
    process::{Behaviours, Key},
};

use crate::harness::*;

const CLAIM: &str =
    r#"<send queue="out"><correlation set="ticket" key=".body" initiate="yes"/><body>$ticket</body></send>"#;
const REPLY_TO_A: &str = r#"<reply operation="a"><body>$a.n</body></reply>"#;

fn world(rest: &str, behaviours: Behaviours) -> World {
    World::new(Process { behaviours, ..compile(rest) })
}

fn key(set: &str, value: &str) -> SetKey {
    SetKey { set: set.into(), key: Key::new(vec![value.into()]) }
}

#[test]
fn only_a_message_with_the_key_and_channel_is_accepted() {
    let run = Run::of(&receive("a"));
    assert_eq!(run.state.keys(&run.world.process), [key("id", "1")].into());
    assert_eq!(run.state.channels(&run.world.process), [Channel::Operation("a".into())].into());
    assert!(run.state.listeners(&run.world.process).is_empty());
    assert!(run.accepts(&request(1, "a", r#"{"id":"1"}"#)));
    for (operation, body) in [("a", r#"{"id":2}"#), ("a", "{}"), ("start", r#"{"id":1}"#)] {
        assert!(!run.accepts(&request(1, operation, body)));
    }
}

#[test]
fn each_round_has_its_own_key_until_it_ends() {
    let mut run = Run::of(&format!(
        r#"<forEach in="[7, 8]" variable="ticket" parallel="yes"><scope><correlationSet name="ticket"/>{CLAIM}
             <receive operation="a"><correlation set="ticket" key=".body"/></receive>
             <log>$ticket</log></scope></forEach>"#
    ));
    assert_ne!(run.effects.sends[0].id, run.effects.sends[1].id);
    run.deliver(request(1, "a", "8")).expect("8", Running);
    assert_eq!(run.state.keys(&run.world.process), [key("id", "1"), key("ticket", "7")].into());
}

#[test]
fn either_start_activity_starts_and_the_other_joins() {
    let start = |name| {
        format!(
            r#"<sequence><receive operation="{name}" createInstance="yes">
               <correlation set="id" key=".body.id" initiate="join"/></receive><log>"{name}"</log></sequence>"#
        )
    };
    for (first, second) in [("a", "b"), ("b", "a")] {
        let process = compile_whole(&format!("<flow>{}{}</flow>", start("a"), start("b")));
        let mut run = World::new(process).start(request(0, first, r#"{"id":1}"#));
        assert!(!run.accepts(&request(1, second, r#"{"id":2}"#)));
        run.expect(first, Running).post(second).expect(second, Completed);
    }
}

#[test]
fn another_instances_key_is_an_incident_or_in_the_standard_a_fault() {
    let rest = format!(
        r#"<faultHandlers><catchAll><log>$fault.name</log></catchAll></faultHandlers>
           <assign variable="ticket">7</assign>{CLAIM}"#
    );
    let start =
        |behaviours| World { taken: vec![key("ticket", "7")], ..world(&rest, behaviours) }.start(first_request());
    start(Behaviours::default()).expect("correlationViolation", Completed);
    let mut run = start(compile("").behaviours);
    assert!(run.expect("", Incident).effects.sends.is_empty());
    assert_eq!(run.set("ticket", "8").apply(Event::Retry).expect("", Completed).effects.sends.len(), 1);
}

#[test]
fn breaking_a_correlation_set_is_a_violation() {
    let ticket = r#"<assign variable="ticket">7</assign>"#;
    let wait = r#"<receive operation="a"><correlation set="ticket" key=".body"/></receive>"#;
    for rest in [
        format!("{ticket}{CLAIM}{CLAIM}"),
        format!(r#"<send queue="out">{OURS}<body>{{id: 2}}</body></send>"#),
        format!("{ticket}<if><condition>false</condition>{CLAIM}</if>{wait}"),
    ] {
        assert_eq!(Run::of(&rest).expect("", Faulted).fault_name(), "correlationViolation");
    }
    let mut run = Run::of(&format!("{ticket}<flow>{wait}{CLAIM}</flow>"));
    run.deliver(request(1, "a", "7")).expect("", Completed);
}

#[test]
fn of_two_waits_the_oldest_is_served_unless_the_standard_objects() {
    let other_set = r#"<receive operation="a"><correlation set="ticket" key=".body.id"/></receive>"#;
    for (rival, fault) in [(receive("a"), "conflictingReceive"), (other_set.into(), "ambiguousReceive")] {
        let rest = format!(
            r#"<assign variable="ticket">1</assign>{CLAIM}
               <flow><sequence>{}<log>"oldest"</log>{REPLY_TO_A}</sequence>{rival}</flow>"#,
            receive("a")
        );
        Run::of(&rest).post("a").expect("oldest", Running);
        let mut run = world(&rest, Behaviours::default()).start(first_request());
        assert_eq!(run.post("a").expect("", Faulted).replies(), [format!("9: 500 {fault}")]);
    }
}

#[test]
fn waits_of_one_activity_never_conflict() {
    let rest = format!(r#"<forEach in="[1, 2]" variable="i" parallel="yes">{}<log>$i</log></forEach>"#, receive("a"));
    world(&rest, Behaviours::default()).start(first_request()).post("a").post("a").expect("1 2", Completed);
}

#[test]
fn a_computed_selector_makes_a_listener_that_outlasts_a_suspension() {
    let mut run = Run::of(r#"<receive queue="work" selector="JMSCorrelationID = 'c{$input.id}'"/>"#);
    let channel = Channel::Queue("work".into());
    let mut delivery = request(1, "unused", "{}");
    delivery.channel = channel.clone();
    assert!(!run.accepts(&delivery));
    delivery.message.fields.correlation_id = Some("c1".into());
    run.apply(Event::Suspend);
    assert!(!run.accepts(&delivery));
    let selector = Some("JMSCorrelationID = 'c1'".into());
    assert_eq!(run.state.listeners(&run.world.process), [Listener { channel, selector }]);
    run.apply(Event::Resume).deliver(delivery).expect("", Completed);
}

#[test]
fn concurrent_event_handlers_each_answer_their_own_caller() {
    let mut run = Run::of(&format!(
        r#"<eventHandlers><onEvent operation="a" variable="a">{OURS}<wait for="{{$a.n}}s"/>{REPLY_TO_A}</onEvent>
           </eventHandlers><wait for="1h"/>"#
    ));
    run.deliver(request(1, "a", r#"{"id":1,"n":5}"#)).deliver(request(2, "a", r#"{"id":1,"n":3}"#)).pass("5s");
    assert_eq!(run.replies(), ["2: 200 3", "1: 200 5"]);
}

#[test]
fn requests_and_replies_must_pair_up() {
    let a = receive("a");
    let mut run = Run::of(&format!("{a}<if><condition>false</condition>{REPLY_TO_A}</if>"));
    assert_eq!(run.post("a").expect("", Faulted).replies(), ["9: 500 missingReply"]);
    let mut run = Run::of(&format!("{a}{REPLY_TO_A}{REPLY_TO_A}"));
    assert_eq!(run.post("a").fault_name(), "missingRequest");
    let mut run = Run::of(&format!("{a}{a}{REPLY_TO_A}"));
    run.deliver(request(1, "a", r#"{"id":1}"#)).post("a");
    assert_eq!(run.replies(), ["9: 500 conflictingRequest", "1: 500 conflictingRequest"]);
}

#[test]
fn a_queued_request_is_answered_at_its_reply_to() {
    let replied_to = |reply_to: Option<Destination>, correlation_id: Option<&str>| {
        let mut delivery = first_request();
        delivery.message.return_to = None;
        delivery.message.fields.reply_to = reply_to;
        delivery.message.fields.correlation_id = correlation_id.map(String::from);
        let mut run = World::new(compile(r#"<reply operation="start"><body>1</body></reply>"#)).start(delivery);
        run.expect("", Completed).effects.replies.pop().map(|(to, _)| to)
    };
    let queue = Destination::queue("answers").unwrap();
    let address = |id: &str| Some(ReturnAddress::Destination { to: queue.clone(), correlation_id: id.into() });
    assert_eq!(replied_to(Some(queue.clone()), Some("c")), address("c"));
    assert_eq!(replied_to(Some(queue.clone()), None), address(&message_id(0).to_string()));
    assert_eq!(replied_to(None, None), None);
}

#[test]
fn a_message_whose_key_is_taken_is_kept_for_the_retry() {
    let mut run = Run::of(&format!(
        r#"<receive operation="a" variable="a">{OURS}<correlation set="ticket" key=".body.n" initiate="yes"/></receive>
           <log>$a.n</log>"#
    ));
    run.world.taken.push(key("ticket", "7"));
    run.deliver(request(1, "a", r#"{"id":1,"n":7}"#)).expect("", Incident);
    run.world.taken.clear();
    run.apply(Event::Retry).expect("7", Completed);
}
