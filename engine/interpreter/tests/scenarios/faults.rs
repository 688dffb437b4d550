//! Fault handlers, termination and `exit`.

use baton_interpreter::Status::*;
use baton_model::{
    Fault, StandardFault,
    process::{Activity, Expr, Formula},
};

use crate::harness::*;

const REPLY: &str = r#"<reply operation="start"><body>"done"</body></reply>"#;

/// Runs `branch` beside one that throws after a second.
fn interrupted(branch: &str) -> Run {
    Run::of(&format!(
        r#"<scope><faultHandlers><catchAll><log>$fault.name</log><compensate/></catchAll></faultHandlers>
             <flow>{branch}<sequence><wait for="1s"/><throw faultName="stop"/></sequence></flow></scope>"#
    ))
}

#[test]
fn a_named_handler_beats_catch_all_and_the_process_goes_on() {
    Run::of(
        r#"<scope><faultHandlers><catch faultName="other"><log>"other"</log></catch>
             <catch faultName="a"><log>"\($fault.body)@\($fault.activity)"</log></catch>
             <catchAll><log>"all"</log></catchAll></faultHandlers>
             <throw name="here" faultName="a"><body>7</body></throw><log>"never"</log></scope>
           <log>"after"</log>"#,
    )
    .expect("7@here after", Completed);
}

#[test]
fn the_best_fit_of_type_wins_among_handlers_with_the_name() {
    let mut process = compile(
        r#"<faultHandlers><catch faultName="a"><log>0</log></catch><catch faultName="b"><log>1</log></catch>
             <catch faultName="c"><log>2</log></catch><catch faultName="d"><log>3</log></catch>
             <catchAll><log>4</log></catchAll></faultHandlers><throw faultName="a"/>"#,
    );
    let catches = process.nodes.iter_mut().filter_map(|node| match &mut node.activity {
        Activity::Catch(catch) => Some(catch),
        _ => None,
    });
    for (catch, fit) in catches.zip([None, Some(None), Some(Some(2)), Some(Some(1)), Some(Some(0))]) {
        catch.name = catch.name.as_ref().map(|_| baton_model::FaultName::plain("a"));
        catch.fit = fit.map(|fit| Formula::with_input("type", move |_, _| Ok(fit)));
    }
    World::new(process).start(first_request()).expect("3", Completed);
}

#[test]
fn an_uncaught_fault_answers_the_caller_with_its_data() {
    let mut run = Run::of(&format!(
        r#"<scope><faultHandlers><catchAll faultVariable="data"><assign variable="data">0</assign><rethrow/></catchAll>
           </faultHandlers><throw faultName="a"><body>7</body></throw></scope>{REPLY}"#
    ));
    run.expect("", Faulted);
    assert_eq!(run.replies(), ["0: 500 a"]);
    let fault = run.effects.replies[0].1.fault.clone().unwrap();
    assert_eq!(text(&fault.data.unwrap().value), "7");
}

#[test]
fn a_fault_in_a_handler_terminates_the_handler_and_goes_outwards() {
    Run::of(
        r#"<faultHandlers><catchAll><log>$fault.name</log></catchAll></faultHandlers>
           <scope><faultHandlers><catchAll><flow>
               <scope><terminationHandler><log>"ended"</log></terminationHandler><wait for="1h"/></scope>
               <throw faultName="second"/></flow></catchAll></faultHandlers>
             <throw faultName="first"/></scope>"#,
    )
    .expect("ended second", Completed);
}

#[test]
fn termination_handlers_run_inside_out_before_the_fault_handler() {
    let mut run = interrupted(&format!(
        r#"<scope><terminationHandler><log>"outer"</log><throw faultName="dropped"/></terminationHandler>
             <scope><terminationHandler><wait for="1s"/><log>"inner"</log></terminationHandler>{}</scope></scope>"#,
        receive("a")
    ));
    run.pass("1s").expect("", Running);
    assert!(run.state.channels(&run.world.process).is_empty());
    run.pass("1s").expect("inner outer stop", Completed);
}

#[test]
fn an_uninterruptible_scope_completes_and_is_compensated() {
    let mut run = interrupted(
        r#"<sequence><scope interruptible="no"><compensationHandler><log>"refund"</log></compensationHandler>
             <invoke url="http://bank.test/charge"/><log>"charged"</log></scope><log>"never"</log></sequence>"#,
    );
    run.pass("1s").expect("", Running);
    assert!(run.effects.abandoned_calls.is_empty());
    run.answer(0, 200, "{}").expect("charged stop refund", Completed);
}

#[test]
fn a_running_fault_handler_is_left_to_finish() {
    interrupted(
        r#"<scope><faultHandlers><catchAll><wait for="2s"/><log>"handled"</log><rethrow/></catchAll></faultHandlers>
             <throw faultName="first"/></scope>"#,
    )
    .pass("1s")
    .expect("", Running)
    .pass("1s")
    .expect("handled stop", Completed);
}

#[test]
fn exit_runs_no_handler_and_answers_the_caller() {
    let mut run = Run::of(&format!(
        r#"<flow><scope><terminationHandler><log>"never"</log></terminationHandler>
             <invoke url="http://a.test/"/></scope>
           <exit/></flow>{REPLY}"#
    ));
    run.expect("", Terminated);
    assert_eq!(run.replies(), ["0: 500 exit"]);
    assert_eq!(run.effects.abandoned_calls, [run.effects.calls[0].id]);
}

#[test]
fn exit_on_standard_fault_spares_join_failure_and_custom_faults() {
    for (name, logged, status) in
        [("selectionFailure", "", Terminated), ("joinFailure", "caught", Completed), ("own", "caught", Completed)]
    {
        Run::of(&format!(
            r#"<scope exitOnStandardFault="yes"><faultHandlers><catchAll><log>"caught"</log></catchAll></faultHandlers>
               <throw faultName="{name}"/></scope>"#
        ))
        .expect(logged, status);
    }
}

#[test]
fn a_failed_initialiser_faults_the_scope_around() {
    let mut process = compile(
        r#"<faultHandlers><catchAll><log>$fault.name</log></catchAll></faultHandlers>
           <scope><faultHandlers><catchAll><log>"own"</log></catchAll></faultHandlers><empty/></scope>"#,
    );
    let node = process.nodes.iter_mut().find(|node| node.element == "scope").unwrap();
    let Activity::Scope(scope) = &mut node.activity else { panic!("not a scope") };
    scope.initialisers.push(Expr::new("bad", |_| Err(Fault::standard(StandardFault::SelectionFailure, "no node"))));
    World::new(process).start(first_request()).expect("scopeInitializationFailure", Completed);
}
