//! Moving an instance to an edited version of its process.

use baton_interpreter::{Event, Status::*};

use crate::harness::*;

const HOUR: i64 = 3_600_000;

impl Run {
    #[track_caller]
    pub fn migrate(&mut self, rest: &str) -> &mut Self {
        let plan = self.try_migrate(compile(rest), &[]);
        assert!(plan.obstacles.is_empty(), "{plan:#?}");
        self
    }

    #[track_caller]
    fn expect_obstacle(&mut self, rest: &str, part: &str) -> &mut Self {
        let plan = self.try_migrate(compile(rest), &[]);
        assert!(plan.obstacles.iter().any(|obstacle| obstacle.contains(part)), "{plan:#?}");
        self
    }
}

#[test]
fn edits_around_an_unnamed_activity_do_not_matter() {
    let a = receive("a");
    Run::of(&format!(r#"<assign variable="x">7</assign><if><condition>true</condition>{a}</if>"#))
        .migrate(&format!(
            r#"<assign variable="y">1</assign>{}<assign variable="x">8</assign>
               <if><condition>1 == 1</condition><log>"before"</log>{a}<log>$x</log></if><log>$y</log>"#,
            receive("b")
        ))
        .post("a")
        .expect("7 null", Completed);
}

#[test]
fn like_activities_are_told_apart_by_their_neighbours() {
    let wait = r#"<wait for="1h"/>"#;
    let mut run = Run::of(&format!(r#"{wait}<log>"one"</log>{wait}<log>"two"</log>"#));
    run.pass("1h").expect("one", Running);
    run.migrate(&format!(r#"{wait}<log>"zero"</log>{wait}<log>"one"</log>{wait}<log>"two"</log>"#));
    run.pass("1h").expect("two", Completed);
}

#[test]
fn a_timer_keeps_its_time_and_a_call_its_identity() {
    let process = |span, path| {
        format!(r#"<flow><wait for="{span}"/><invoke url="http://a.test/{path}" retry="1s" variable="r"/></flow>"#)
    };
    let mut run = Run::of(&process("1h", "old"));
    run.pass("1m").migrate(&format!("<empty/>{}<log>$r</log>", process("5h", "new")));
    assert_eq!(run.wake_at(), Some(HOUR));
    run.answer(0, 503, "0").pass("1s").answer(1, 200, "7").pass("59m").expect("7", Completed);
    assert_eq!(run.effects.calls[0].key, run.effects.calls[1].key);
}

#[test]
fn a_fixed_expression_is_retried_in_the_new_version() {
    let mut run = Run::of(r#"<log>"x" | tonumber</log>"#);
    run.migrate(r#"<log>"1" | tonumber</log>"#).expect("", Incident).apply(Event::Retry).expect("1", Completed);
}

#[test]
fn a_receive_that_becomes_a_pick_gains_its_branches() {
    let pick = format!(
        r#"<pick><onMessage operation="b">{OURS}<log>"b"</log></onMessage>
             <onMessage operation="a">{OURS}<log>"a"</log></onMessage><onAlarm for="1h"><log>"late"</log></onAlarm></pick>"#
    );
    let migrated = || {
        let mut run = Run::of(&receive("a"));
        run.pass("1h").migrate(&pick);
        run
    };
    migrated().post("a").expect("a", Completed);
    migrated().post("b").expect("b", Completed);
    migrated().pass("59m").expect("", Running).pass("1m").expect("late", Completed);
}

#[test]
fn a_new_scope_is_entered_with_its_handlers_and_variables() {
    let mut run = Run::of(r#"<invoke url="http://a.test/"/>"#);
    run.migrate(&format!(
        r#"<scope><variable name="word">"hi"</variable>
             <faultHandlers><catch faultName="callFailed"><log>"caught"</log></catch></faultHandlers>
             <eventHandlers><onEvent operation="b">{OURS}<log>$word</log></onEvent>
               <onAlarm repeatEvery="1h"><log>"tick"</log></onAlarm></eventHandlers>
             <invoke url="http://a.test/"/></scope>"#
    ));
    run.post("b").pass("1h").answer(0, 404, "0").expect("hi tick caught", Completed);
}

#[test]
fn an_alarm_that_has_fired_does_not_fire_again_and_a_removed_one_never() {
    let process = |alarms: &str| format!("<eventHandlers>{alarms}</eventHandlers>{}", receive("a"));
    let alarm = |span| format!(r#"<onAlarm for="{span}"><log>"{span}"</log></onAlarm>"#);
    let mut run = Run::of(&process(&[alarm("1s"), alarm("1h"), alarm("2h")].concat()));
    run.pass("1s").expect("1s", Running).migrate(&process(&[alarm("2h"), alarm("1s")].concat()));
    assert_eq!(run.wake_at(), Some(2 * HOUR));
    run.pass("2h").expect("2h", Running);
}

#[test]
fn a_timeout_that_is_added_counts_from_the_migration_and_a_removed_one_never_fires() {
    let rounds = |alarm: &str| format!(r#"<forEach in="[1]" variable="i" {alarm}>{}</forEach>"#, receive("a"));
    let parts = |alarm: &str| format!(r#"<aggregate operation="a" count="2" {alarm}>{OURS}</aggregate>"#);
    let (timeout, idle) = (r#"timeout="1h""#, r#"idle="5h""#);
    for (before, after, due) in [
        (rounds(""), rounds(timeout), Some(3 * HOUR / 2)),
        (rounds(timeout), rounds(""), None),
        (parts(""), parts(timeout), Some(3 * HOUR / 2)),
        (parts(timeout), parts(""), None),
        (parts(idle), parts(&format!("{idle} {timeout}")), Some(3 * HOUR / 2)),
        (parts(timeout), parts(&format!("{idle} {timeout}")), Some(HOUR)),
        (parts(timeout), parts(idle), Some(11 * HOUR / 2)),
    ] {
        let mut run = Run::of(&before);
        assert_eq!(run.pass("30m").migrate(&after).wake_at(), due, "{after}");
        run.pass("5h").expect("", if due.is_some() { Completed } else { Running });
    }
}

#[test]
fn snapshots_rounds_and_open_requests_are_kept() {
    let process = |first: &str, undo| {
        format!(
            r#"{first}<faultHandlers><catchAll><compensate/><reply operation="start"><body>1</body></reply></catchAll>
               </faultHandlers>
               <forEach in="[1, 2]" variable="i"><scope><compensationHandler><log>{undo}</log></compensationHandler>
                 <wait for="1s"/></scope></forEach><throw faultName="a"/>"#
        )
    };
    let mut run = Run::of(&process("", "$i"));
    run.pass("1s").migrate(&process(r#"<scope><assign variable="z">0</assign></scope>"#, "$i * 10"));
    assert_eq!(run.pass("1s").expect("20 10", Completed).replies(), ["0: 200 1"]);
}

#[test]
fn a_renamed_activity_needs_a_mapping() {
    let mut run = Run::of(r#"<wait name="old" for="1h"/>"#);
    let target = r#"<wait name="new" for="2h"/><log name="end">"end"</log>"#;
    run.expect_obstacle(target, "old is running and has no counterpart");
    for (wrong, complaint) in [("neww", r#"did you mean "new""#), ("end", "of one kind")] {
        let plan = run.try_migrate(compile(target), &[("old", wrong)]);
        assert!(plan.obstacles.iter().any(|obstacle| obstacle.contains(complaint)), "{plan:?}");
    }
    assert!(run.try_migrate(compile(target), &[("old", "new")]).obstacles.is_empty());
    run.pass("1h").expect("end", Completed);
}

#[test]
fn what_the_instance_would_lose_is_an_obstacle() {
    let (a, reply) = (receive("a"), r#"<reply operation="start"><body>1</body></reply>"#);
    let undoable = "<scope><compensationHandler><empty/></compensationHandler><empty/></scope>";
    Run::of(&format!("{undoable}{a}{reply}"))
        .expect_obstacle(&format!("{a}{reply}"), "can be compensated and has no counterpart")
        .expect_obstacle(&format!("{undoable}{a}"), "a caller waits for the reply to start")
        .expect_obstacle(&format!("{undoable}{reply}{a}"), "past the reply")
        .expect_obstacle(&format!("{undoable}<while><condition>true</condition>{a}</while>{reply}"), "has not begun")
        .post("a")
        .expect("", Completed);
}

#[test]
fn what_the_instance_is_past_providing_is_an_obstacle() {
    let a = receive("a");
    let (send, other) =
        (r#"<correlation set="other" key="1" initiate="yes"/>"#, r#"<correlation set="other" key="1"/>"#);
    Run::of(&format!(r#"<flow><log>"early"</log><sequence>{a}<log>"late"</log></sequence></flow>"#))
        .expect_obstacle(
            &format!(
                r#"<flow><links><link name="l"/></links><log><sources><source linkName="l"/></sources>"early"</log>
                   <sequence>{a}<log><targets><target linkName="l"/></targets>"late"</log></sequence></flow>"#
            ),
            "the link l would never get a status",
        )
        .expect_obstacle(
            &format!(r#"<send queue="q">{send}</send><flow>{a}</flow><receive operation="b">{other}</receive>"#),
            "needs the correlation set other",
        )
        .expect_obstacle(&format!(r#"<flow>{a}</flow><reply operation="start"/>"#), "without an open request");
}

#[test]
fn an_activity_goes_on_when_the_link_that_it_waits_for_is_removed() {
    let mut run = Run::of(
        r#"<flow><links><link name="l"/></links><wait for="1h"><sources><source linkName="l"/></sources></wait>
             <log><targets><target linkName="l"/></targets>"free"</log></flow>"#,
    );
    run.migrate(r#"<flow><wait for="1h"/><log>"free"</log></flow>"#).pass("0s").expect("free", Running);
}

#[test]
fn a_sequence_that_waits_to_begin_is_not_taken_for_the_one_around_it() {
    let version = |links: &str, sources: &str, later: &str| {
        format!(r#"<flow>{links}<wait for="1h">{sources}</wait><sequence><log>"charge"</log>{later}</sequence></flow>"#)
    };
    let mut run = Run::of(&version(
        r#"<links><link name="l"/></links>"#,
        r#"<sources><source linkName="l"/></sources>"#,
        r#"<sequence><targets><target linkName="l"/></targets><log>"ship"</log></sequence>"#,
    ));
    run.expect("charge", Running);

    let plan = run.try_migrate(compile(&version("", "", r#"<log>"ship"</log>"#)), &[]);

    assert!(plan.obstacles.iter().any(|obstacle| obstacle.contains("has no counterpart")), "{plan:?}");
    run.pass("1h").expect("ship", Completed);
}

#[test]
fn an_activity_that_would_be_repeated_or_missed_is_an_obstacle() {
    let (a, charge) = (receive("a"), r#"<assign name="charge" variable="n">1</assign>"#);
    Run::of(&format!("{charge}{a}")).expect_obstacle(&format!("{a}{charge}"), "charge would run again");
    Run::of(&format!("{a}{charge}")).expect_obstacle(&format!("{charge}{a}"), "charge would be missed");
    // By what it says, the first wait is taken for the second.
    Run::of(&format!(r#"<wait for="1h"/>{charge}<wait for="2h"/>"#))
        .expect_obstacle(&format!(r#"<wait for="3h"/>{charge}<wait for="1h"/>"#), "charge would be missed");
}

#[test]
fn the_plan_names_an_activity_that_is_added_behind_the_instance() {
    let a = receive("a");
    let plan = Run::of(&a).try_migrate(compile(&format!(r#"<assign name="check" variable="n">1</assign>{a}"#)), &[]);
    assert!(plan.obstacles.is_empty(), "{plan:?}");
    assert!(plan.notes.iter().any(|note| note.starts_with("check does not run")), "{plan:?}");
}
