//! `forEach`.

use baton_interpreter::Status::*;
use baton_model::process::{Activity, Completion, Expr, Rounds};

use crate::harness::*;

/// Rounds from 1 to `last`, of which the even ones handle a fault, with the standard's counter and condition.
fn counted(parallel: &str, last: u32, branches: u32, successful_only: bool) -> Run {
    let mut process = compile(&format!(
        r#"<forEach in="[]" variable="unused" index="i" parallel="{parallel}">
             <scope><faultHandlers><catchAll><empty/></catchAll></faultHandlers>
               <terminationHandler><log>"cut\($i)"</log></terminationHandler>
               <wait for="{{$i}}s"/><log>$i</log><if><condition>$i % 2 == 0</condition><throw faultName="even"/></if>
             </scope></forEach>"#
    ));
    let place = |element| process.nodes.iter().position(|node| node.element == element).unwrap();
    let (outer, inner) = (place("forEach"), place("scope"));
    let Activity::ForEach(for_each) = &mut process.nodes[outer].activity else { panic!("not a forEach") };
    let number = |number: u32| Expr::new("number", move |_| Ok(number));
    for_each.rounds = Rounds::Counter { first: number(1), last: number(last) };
    for_each.completion = Some(Completion { branches: number(branches), successful_only });
    // As in the standard, the written scope is the round itself.
    let round = for_each.body.0 as usize;
    let Activity::Scope(written) = std::mem::replace(&mut process.nodes[inner].activity, Activity::Empty) else {
        panic!("not a scope")
    };
    process.nodes[round].activity = Activity::Scope(written);
    World::new(process).start(first_request())
}

#[test]
fn serial_rounds_run_in_order_and_none_for_no_items() {
    let mut run = Run::of(
        r#"<forEach in='["a", "b"]' variable="x" index="i"><log>"\($i)\($x)"</log></forEach>
           <forEach in="[]" variable="y" collect="$y" into="none"><log>$y</log></forEach>"#,
    );
    run.expect("0a 1b", Completed);
    assert_eq!(run.variable("none"), "[]");
}

#[test]
fn results_are_collected_in_input_order_within_max_parallel() {
    let mut run = Run::of(
        r#"<forEach in="[1, 2, 3]" variable="i" parallel="yes" maxParallel="2" collect="$answer" into="all">
             <invoke url="http://a.test/{$i}" variable="answer"/></forEach>"#,
    );
    assert_eq!(run.effects.calls.len(), 2);
    run.answer(1, 200, "20").answer(2, 200, "30").answer(0, 200, "10").expect("", Completed);
    assert_eq!(run.variable("all"), "[10,20,30]");
}

#[test]
fn a_timeout_keeps_the_results_so_far_and_abandons_the_rest() {
    let mut run = Run::of(
        r#"<forEach in="[1, 2]" variable="i" parallel="yes" timeout="1s" collect="$answer" into="all">
             <invoke url="http://a.test/{$i}" variable="answer"/></forEach><log>$all</log><wait for="1h"/>"#,
    );
    run.answer(1, 200, "20").pass("1s").expect("[20]", Running).answer(0, 200, "10").expect("", Running);
    assert_eq!(run.effects.abandoned_calls, [run.effects.calls[0].id]);
}

#[test]
fn a_fault_in_one_round_terminates_the_others() {
    Run::of(
        r#"<forEach in="[2, 1]" variable="i" parallel="yes">
             <scope><terminationHandler><log>"cut\($i)"</log></terminationHandler>
               <wait for="{$i}s"/><throw faultName="a"/></scope></forEach>"#,
    )
    .pass("1s")
    .expect("cut2", Faulted);
}

#[test]
fn a_completion_condition_terminates_the_remaining_rounds() {
    counted("yes", 3, 2, false).pass("1m").expect("1 2 cut3", Completed);
    counted("yes", 4, 2, true).pass("1m").expect("1 2 3 cut4", Completed);
    counted("no", 3, 1, false).pass("1m").expect("1", Completed);
}

#[test]
fn a_completion_condition_that_cannot_hold_faults() {
    assert_eq!(counted("no", 2, 3, false).fault_name(), "invalidBranchCondition");
    assert_eq!(counted("yes", 2, 2, true).pass("1m").fault_name(), "completionConditionFailure");
}
