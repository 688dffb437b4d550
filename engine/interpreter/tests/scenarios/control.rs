//! Sequences, flows, conditions, loops and isolation.

use baton_interpreter::Status::*;

use crate::harness::*;

#[test]
fn variables_outlast_a_completed_instance_and_keys_do_not() {
    let mut run = Run::of(r#"<assign variable="next">$input.id + 1</assign><empty/><log>$next</log>"#);
    run.expect("2", Completed);
    assert_eq!(run.variable("next"), "2");
    assert!(run.state.keys(&run.world.process).is_empty());
    assert_eq!(run.state.describe(&run.world.process).correlations.len(), 1);
}

#[test]
fn if_takes_the_first_true_branch_or_none() {
    Run::of(
        r#"<if><condition>false</condition><log>"a"</log>
             <elseif><condition>true</condition><log>"b"</log></elseif>
             <elseif><condition>true</condition><log>"c"</log></elseif></if>
           <if><condition>false</condition><log>"d"</log><else><log>"e"</log></else></if>
           <if><condition>false</condition><log>"f"</log></if>"#,
    )
    .expect("b e", Completed);
}

#[test]
fn while_tests_first_and_repeat_until_last() {
    Run::of(
        r#"<assign variable="n">0</assign>
           <while><condition>$n != 2</condition><assign variable="n">$n + 1</assign><log>$n</log></while>
           <while><condition>false</condition><log>"never"</log></while>
           <repeatUntil><log>"once"</log><condition>true</condition></repeatUntil>"#,
    )
    .expect("1 2 once", Completed);
}

#[test]
fn a_flow_completes_when_all_its_branches_have() {
    let (a, b) = (receive("a"), receive("b"));
    let mut run = Run::of(&format!(r#"<flow>{a}<log>"x"</log>{b}<log>"y"</log></flow><log>"after"</log>"#));
    run.expect("x y", Running).post("b").expect("", Running).post("a").expect("after", Completed);
}

#[test]
fn a_loop_lets_its_neighbour_end_it() {
    Run::of(
        r#"<flow><while><condition>$done != true</condition><empty/></while>
                 <assign variable="done">true</assign></flow>"#,
    )
    .expect("", Completed);
}

#[test]
fn a_scope_has_fresh_variables_that_hide_those_outside() {
    Run::of(
        r#"<assign variable="x">"outer"</assign>
           <forEach in="[1, 2]" variable="i">
             <scope><variable name="x"/><log>$x</log><assign variable="x">$i</assign></scope>
           </forEach>
           <log>$x</log>"#,
    )
    .expect("null null outer", Completed);
}

#[test]
fn isolated_scopes_do_not_interleave() {
    let increment = r#"<scope isolated="yes"><variable name="seen"/>
        <assign variable="seen">$n</assign><wait for="1s"/><assign variable="n">$seen + 1</assign></scope>"#;
    let mut run = Run::of(&format!(r#"<assign variable="n">0</assign><flow>{}</flow>"#, increment.repeat(3)));
    run.pass("1s").pass("1s").expect("", Running).pass("1s").expect("", Completed);
    assert_eq!(run.variable("n"), "3");
}

#[test]
fn terminated_isolated_scopes_pass_their_turn_on() {
    Run::of(
        r#"<flow>
             <scope><faultHandlers><catchAll><empty/></catchAll></faultHandlers>
               <flow>
                 <scope isolated="yes"><wait for="1h"/></scope>
                 <scope isolated="yes"><log>"never"</log></scope>
                 <sequence><wait for="1s"/><throw faultName="stop"/></sequence>
               </flow>
             </scope>
             <scope isolated="yes"><log>"last"</log></scope>
           </flow>"#,
    )
    .expect("", Running)
    .pass("1s")
    .expect("last", Completed);
}
