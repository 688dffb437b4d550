//! Links, joins and dead-path elimination.

use baton_interpreter::{Awaited, Status::*};

use crate::harness::*;

const SOURCE: &str = r#"<sources><source linkName="l"/></sources>"#;
const TARGET: &str = r#"<targets><target linkName="l"/></targets>"#;

/// A flow whose first branch logs the status of the link `l`.
fn observed(branches: &str) -> Run {
    Run::of(&format!(
        r#"<flow><links><link name="l"/></links>
             <scope><faultHandlers><catch faultName="joinFailure"><log>false</log></catch></faultHandlers>
               <log>{TARGET}true</log></scope>
             {branches}
           </flow>"#
    ))
}

#[test]
fn a_target_waits_for_its_source() {
    let mut run = observed(&format!(r#"<wait for="1s">{SOURCE}</wait>"#));
    let waiting = run.state.describe(&run.world.process).waiting_for;
    assert!(waiting.iter().any(|waiting| waiting.what == Awaited::Link { name: "l".into() }));
    run.expect("", Running).pass("1s").expect("true", Completed);
}

#[test]
fn a_false_link_skips_all_that_depends_on_it() {
    observed(&format!(
        r#"<flow suppressJoinFailure="yes"><links><link name="m"/></links>
             <sequence><targets><target linkName="m"/></targets><log>{SOURCE}"never"</log></sequence>
             <empty><sources><source linkName="m"><transitionCondition>false</transitionCondition></source></sources>
             </empty>
           </flow>"#
    ))
    .expect("false", Completed);
}

#[test]
fn a_join_condition_waits_for_every_link() {
    let mut run = Run::of(&format!(
        r#"<flow><links><link name="l"/><link name="m"/></links>
             <empty>{SOURCE}</empty>
             <wait for="1s"><sources><source linkName="m"/></sources></wait>
             <empty><targets><joinCondition>$l and ($m | not)</joinCondition>
               <target linkName="l"/><target linkName="m"/></targets></empty>
           </flow>"#
    ));
    run.expect("", Running).pass("1s").expect("", Faulted);
    assert_eq!(run.fault_name(), "joinFailure");
}

#[test]
fn a_path_is_eliminated_as_soon_as_it_is_dead() {
    let (dead, long) = (format!("<empty>{SOURCE}</empty>"), r#"<wait for="1h"/>"#);
    let handled = format!("<faultHandlers><catchAll>{long}</catchAll></faultHandlers>");
    let throw = r#"<throw faultName="a"/>"#;
    for branch in [
        format!("<if><condition>true</condition>{long}<else>{dead}</else></if>"),
        format!(r#"<pick><onMessage operation="a">{OURS}{dead}</onMessage><onAlarm for="0s">{long}</onAlarm></pick>"#),
        format!("<scope>{handled}{throw}{dead}</scope>"),
        format!(r#"<scope>{handled}<flow><wait for="1h">{SOURCE}</wait>{throw}</flow></scope>"#),
        format!("<scope><faultHandlers><catchAll>{dead}</catchAll></faultHandlers><empty/></scope>{long}"),
        format!("<scope><terminationHandler>{dead}</terminationHandler><empty/></scope>{long}"),
        format!(
            r#"<scope><faultHandlers><catch faultName="b">{dead}</catch><catchAll>{long}</catchAll></faultHandlers>
               {throw}</scope>"#
        ),
    ] {
        observed(&branch).pass("0s").expect("false", Running);
    }
}

#[test]
fn a_scope_that_handled_its_fault_is_still_a_source() {
    let throw = r#"<throw faultName="a"/>"#;
    observed(&format!("<scope>{SOURCE}<faultHandlers><catchAll><empty/></catchAll></faultHandlers>{throw}</scope>"))
        .expect("true", Completed);
    observed(&format!(
        "<scope><faultHandlers><catchAll><empty>{SOURCE}</empty></catchAll></faultHandlers>{throw}</scope>"
    ))
    .expect("true", Completed);
}

#[test]
fn links_start_afresh_in_each_pass_of_a_loop() {
    Run::of(&format!(
        r#"<forEach in="[1, 2]" variable="i"><flow><links><link name="l"/></links>
             <log>{TARGET}"then"</log><log>{SOURCE}$i</log></flow></forEach>"#
    ))
    .expect("1 then 2 then", Completed);
}

#[test]
fn a_link_leaves_an_isolated_scope_only_with_it() {
    observed(&format!(r#"<scope isolated="yes"><empty>{SOURCE}</empty><wait for="1s"/></scope>"#))
        .expect("", Running)
        .pass("1s")
        .expect("true", Completed);
}

#[test]
fn a_link_between_isolated_scopes_orders_them() {
    Run::of(&format!(
        r#"<flow><links><link name="l"/></links>
             <scope isolated="yes"><log>"b"</log><log>{TARGET}"c"</log></scope>
             <scope isolated="yes"><log>{SOURCE}"a"</log></scope></flow>"#
    ))
    .expect("a b c", Completed);
}

#[test]
fn an_isolated_scope_does_not_take_the_turn_that_the_source_of_its_link_stands_behind() {
    Run::of(&format!(
        r#"<flow><links><link name="l"/></links>
             <scope isolated="yes"><log>"c"</log><log>{TARGET}"d"</log></scope>
             <sequence><scope isolated="yes"><log>"a"</log></scope><log>{SOURCE}"b"</log></sequence></flow>"#
    ))
    .expect("a b c d", Completed);
}
