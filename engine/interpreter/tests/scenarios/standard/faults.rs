//! Handlers, links and message exchanges, as the standard's syntax sets them up.

use baton_interpreter::Status;

use super::*;

#[test]
fn the_handler_is_chosen_by_name_and_then_by_the_type_of_the_data() {
    // The best fit comes first here, and last in the process.
    let handlers = [
        r#"faultName="s:no" faultVariable="f" faultMessageType="s:Order""#,
        r#"faultName="s:no" faultVariable="f" faultElement="s:rush""#,
        r#"faultName="s:no" faultVariable="f" faultElement="s:order""#,
        r#"faultName="s:no""#,
        r#"faultVariable="f" faultMessageType="s:Order""#,
        r#"faultVariable="f" faultElement="s:order""#,
    ];
    let rush = r#"<assign><copy keepSrcElementName="yes">
        <from><literal><s:rush/></literal></from><to>$order.body</to></copy></assign>"#;
    for best in 0..=handlers.len() {
        let catches = handlers.iter().enumerate().skip(best).rev();
        let catches: String = catches.map(|(n, it)| format!("<catch {it}>{}</catch>", say(&n.to_string()))).collect();
        let scope = format!(
            r#"{rush}<scope><faultHandlers>{catches}
                 <catch faultName="s:no" faultVariable="f" faultMessageType="s:Answer"><exit/></catch>
                 <catchAll>{}</catchAll></faultHandlers><throw faultName="s:no" faultVariable="order"/></scope>"#,
            say("6")
        );
        assert_eq!(run(&scope, &[]).outcome(), best.to_string());
    }
}

#[test]
fn flags_are_inherited_and_conditions_read_links() {
    let flow = |suppress: &str, join: &str| {
        let flow = format!(
            r#"{}<flow suppressJoinFailure="{suppress}"><links><link name="big"/></links>
                 <empty><sources><source linkName="big"><transitionCondition>$m > 100</transitionCondition></source></sources></empty>
                 <sequence><targets><joinCondition>{join}</joinCondition><target linkName="big"/></targets>{}</sequence></flow>"#,
            say("'skipped'"),
            say("'ran'")
        );
        run(&flow, &[]).outcome()
    };
    assert_eq!([flow("yes", "$big"), flow("no", "$big"), flow("no", "not($big)")], ["skipped", "!joinFailure", "ran"]);
    let exits = format!(r#"<scope exitOnStandardFault="yes"><scope>{}</scope></scope>"#, say("$n"));
    assert_eq!(run(&exits, &[]).state.status(), Status::Terminated);
}

#[test]
fn an_invoke_with_a_handler_is_a_scope_that_can_be_compensated() {
    let scope = format!(
        r#"<scope><faultHandlers><catchAll><compensateScope target="charge"/></catchAll></faultHandlers><sequence>
             <invoke name="charge" partnerLink="out" operation="amend" inputVariable="order">
               <compensationHandler>{}</compensationHandler></invoke><throw faultName="s:no"/></sequence></scope>"#,
        say("'refunded'")
    );
    assert_eq!(run(&scope, &[PORTS]).answer_last(202, "").outcome(), "refunded");
}

#[test]
fn a_reply_in_a_parallel_round_answers_the_request_outside_it() {
    let rounds = format!(
        r#"{START}<forEach counterName="i" parallel="yes"><startCounterValue>5</startCounterValue>
           <finalCounterValue>5</finalCounterValue><scope><sequence>{}{REPLY}</sequence></scope></forEach>"#,
        say("$i")
    );
    let run = World::new(deploy(&rounds, &[])).start(delivery("in/place", xml(ORDER)));
    assert_eq!((run.outcome().as_str(), run.state.status()), ("5", Status::Completed));
}
