//! `resequence`.

use std::mem;

use baton_interpreter::{Delivery, Event, Status};

use crate::harness::*;

/// Logs the `n` of each message that it releases.
pub fn resequence(attributes: &str, content: &str) -> String {
    format!(
        r#"<resequence operation="next" variable="next" createInstance="yes" position=".body.n" gap="5s" rejects="bad"
           {attributes}><correlation set="id" key=".body.id" initiate="join"/>{content}<log>$next.n</log></resequence>"#
    )
}

fn message(n: impl std::fmt::Display) -> Delivery {
    request(1, "next", &format!(r#"{{"id":1,"n":{n}}}"#))
}

pub fn begin(source: &str, first: u64) -> Run {
    World::new(compile_whole(source)).start(message(first))
}

pub fn send<'r>(run: &'r mut Run, numbers: &[u64]) -> &'r mut Run {
    numbers.iter().fold(run, |run, n| run.deliver(message(n)))
}

/// Each as `n: reason`.
fn rejected(run: &mut Run) -> Vec<String> {
    let sends = mem::take(&mut run.effects.sends).into_iter().map(|sent| {
        let n = text(&sent.message.body).replace(r#"{"id":1,"n":"#, "").replace('}', "");
        assert_eq!(sent.to.to_string(), "/queue/bad");
        format!("{n}: {}", sent.message.fields.properties["rejectReason"])
    });
    sends.collect()
}

fn jump(to: u64, from: u64, cause: &str) -> String {
    format!("the sequence \"1\" goes on at {to} instead of {from}: {cause}")
}

#[test]
fn early_messages_wait_for_those_before_them() {
    let mut run = begin(&resequence("", ""), 3);
    send(&mut run, &[5, 2]).expect("", Status::Running);
    let waiting = run.state.describe(&run.world.process).waiting_for;
    assert_eq!(waiting[0].progress.as_deref(), Some("expects position 1, and holds back 3"));
    send(&mut run, &[1]).expect("1 2 3", Status::Running);
    send(&mut run, &[4]).expect("4 5", Status::Running);
}

#[test]
fn a_long_buffer_is_released_in_order_and_stays_out_of_the_state() {
    let in_order = Vec::from_iter((1..=600).map(|n: u64| n.to_string())).join(" ");
    let orders: [fn(u64) -> u64; 3] = [|n| 601 - n, |n| n % 600 + 1, |n| n * 7 % 599 + 2];
    for order in orders {
        let mut run = begin(&resequence("", ""), order(1));
        let mut sizes = Vec::new();
        for n in 2..600 {
            sizes.push(send(&mut run, &[order(n)]).state.encode().blob.len());
        }
        assert!(sizes.iter().all(|size| *size < sizes[120] * 3 / 2));
        send(&mut run, &[500]).expect("", Status::Running);
        assert_eq!(rejected(&mut run), ["500: duplicate"]);
        let mut ended = Run { state: run.state.clone(), ..begin(&resequence("", ""), 2) };
        assert_eq!(rejected(ended.apply(Event::Terminate)).len(), 599);
        send(&mut run, &[1]).expect(&in_order, Status::Running);
    }
}

#[test]
fn the_start_is_chosen_or_is_the_first_message() {
    send(&mut begin(&resequence(r#"start="0""#, ""), 1), &[0]).expect("0 1", Status::Running);
    let mut run = begin(&resequence(r#"start="first""#, ""), 40);
    send(&mut run, &[39, 41]).expect("40 41", Status::Running);
    assert_eq!(rejected(&mut run), ["39: late"]);
}

#[test]
fn no_message_waits_longer_than_the_gap_timeout() {
    let mut run = begin(&resequence("", ""), 5);
    send(run.pass("4s"), &[3, 9]).expect("", Status::Running);
    let cause = "the gap timeout has passed";
    run.pass("1s").expect(&format!("{} 3 {} 5", jump(3, 1, cause), jump(5, 4, cause)), Status::Running);
    assert_eq!(run.wake_at(), Some(9000));
}

#[test]
fn a_full_buffer_gives_up_on_the_gap() {
    let mut run = begin(&resequence(r#"buffer="2""#, ""), 3);
    send(&mut run, &[6]).expect("", Status::Running);
    send(&mut run, &[4]).expect(&format!("{} 3 4", jump(3, 1, "the buffer is full")), Status::Running);
}

#[test]
fn duplicates_latecomers_and_messages_without_a_position_are_told_apart() {
    let mut run = begin(&resequence("", ""), 1);
    send(send(&mut run, &[3, 3, 1]).pass("5s"), &[2, 3]).deliver(message("1.5")).deliver(message("null"));
    let ids = std::collections::BTreeSet::from_iter(run.effects.sends.iter().map(|sent| sent.id));
    let expected = ["3: duplicate", "1: duplicate", "2: late", "3: duplicate", "1.5: invalid", "null: invalid"];
    assert_eq!((rejected(&mut run), ids.len()), (expected.map(String::from).to_vec(), 6));
}

#[test]
fn a_latecomer_is_never_called_a_duplicate_however_many_gaps_there_were() {
    let mut run = begin(&resequence(r#"buffer="1""#, ""), 2);
    send(send(&mut run, &Vec::from_iter((2..100).map(|n| n * 2))), &[1, 3, 101, 190]);
    assert_eq!(rejected(&mut run), ["1: late", "3: late", "101: late", "190: duplicate"]);
}

#[test]
fn an_idle_instance_ends_and_the_next_goes_on_from_its_position() {
    let mut run = begin(&resequence("", ""), 1);
    send(&mut run, &[2]).pass("1m").expect("1 2", Status::Completed);
    run.world.positions.extend(run.effects.advances.into_iter().map(|advance| (advance.key, advance.position)));
    let mut next = run.world.start(message(2));
    send(&mut next, &[3]).expect("3", Status::Running);
    assert_eq!(rejected(&mut next), ["2: duplicate"]);
}

#[test]
fn messages_that_are_held_back_are_rejected_when_the_activity_is_cut_short() {
    let mut run = begin(&resequence("", ""), 3);
    run.apply(Event::Terminate);
    assert_eq!(rejected(&mut run), ["3: abandoned"]);

    let failing = resequence("", r#"<throw faultName="oops"/>"#);
    let caught = format!("<scope>{failing}<faultHandlers><catchAll/></faultHandlers></scope><wait for='1h'/>");
    for (source, status) in [(failing, Status::Faulted), (caught, Status::Running)] {
        let mut run = begin(&source, 2);
        send(&mut run, &[1]).expect("", status);
        assert_eq!(rejected(&mut run), ["2: abandoned"]);
    }
}

#[test]
fn a_message_that_a_failure_keeps_from_the_buffer_is_rejected_when_the_activity_ends() {
    let failing = resequence(r#"start="{1 | error}""#, "");
    for ending in [Event::Terminate, Event::Compensate] {
        assert_eq!(rejected(begin(&failing, 1).expect("", Status::Incident).apply(ending)), ["1: abandoned"]);
    }
    let caught = format!(r#"<faultHandlers><catch faultName="expressionFailed"/></faultHandlers>{failing}"#);
    assert_eq!(rejected(&mut begin(&caught, 1)), ["1: abandoned"]);
}
