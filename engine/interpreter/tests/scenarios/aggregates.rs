//! `aggregate`, and the chunks that it shares with `forEach`.

use baton_interpreter::{Chunk, Event, State, Status, history};

use crate::harness::*;

const REPORT: &str = r#"<log>"\($why) \($parts)"</log>"#;

/// An aggregate of the operation `part`, whose results are the parts' `n`.
pub fn aggregate(attributes: &str, content: &str) -> String {
    format!(
        r#"<aggregate operation="part" variable="part" collect="$part.n" into="parts" endedBy="why" {attributes}>
           {OURS}{content}</aggregate>{REPORT}"#
    )
}

pub fn parts<'r>(run: &'r mut Run, numbers: &[u32]) -> &'r mut Run {
    numbers.iter().fold(run, |run, n| run.deliver(request(1, "part", &format!(r#"{{"id":1,"n":{n},"of":3}}"#))))
}

#[test]
fn it_ends_at_a_count_that_a_part_gives() {
    let mut run = Run::of(&aggregate(r#"count="{$part.of}""#, ""));
    parts(&mut run, &[7, 5]).expect("", Status::Running);
    let waiting = run.state.describe(&run.world.process).waiting_for;
    assert_eq!(waiting[0].progress.as_deref(), Some("2 parts so far"));
    parts(&mut run, &[6]).expect("count [7,5,6]", Status::Completed);
}

#[test]
fn a_count_of_zero_ends_it_at_once_unless_it_is_read_from_a_part() {
    Run::of(&aggregate(r#"count="{$input.sent | length}""#, "")).expect("count []", Status::Completed);
    Run::of(&aggregate(r#"count="{$part.all | length}""#, "")).expect("", Status::Running);
}

#[test]
fn a_condition_sees_the_counter_and_what_the_body_has_folded() {
    let content = r#"<assign variable="sum">$sum + $part.n</assign><condition>$sum >= 10 and $seen > 2</condition>"#;
    let mut run = Run::of(&aggregate(r#"counter="seen""#, content));
    parts(&mut run, &[4, 6]).expect("", Status::Running);
    parts(&mut run, &[0]).expect("condition [4,6,0]", Status::Completed);
}

#[test]
fn the_first_part_that_is_good_enough_is_the_only_result() {
    let mut run = Run::of(&aggregate(r#"count="3""#, "<goodEnough>$part.n > 8</goodEnough>"));
    parts(&mut run, &[1, 2, 9]).expect("goodEnough [9]", Status::Completed);
}

#[test]
fn parts_put_off_the_idle_time_but_not_the_timeout() {
    let source = aggregate(r#"timeout="10s" idle="4s""#, "");
    let mut run = Run::of(&source);
    for n in 1..=3 {
        parts(run.pass("3s"), &[n]);
    }
    run.pass("1s").expect("timeout [1,2,3]", Status::Completed);
    parts(Run::of(&source).pass("3s"), &[1]).pass("4s").expect("idle [1]", Status::Completed);
    Run::of(&aggregate(r#"until="1970-01-01T00:01:00Z""#, "")).pass("1m").expect("timeout []", Status::Completed);
}

#[test]
fn a_deadline_that_passes_while_the_body_runs_lets_that_part_finish() {
    let mut run = Run::of(&aggregate(r#"timeout="1s""#, r#"<wait for="5s"/>"#));
    assert!(!parts(&mut run, &[1]).accepts(&request(2, "part", r#"{"id":1}"#)));
    run.pass("5s").expect("timeout [1]", Status::Completed);
}

#[test]
fn a_closing_message_among_the_parts_is_not_a_part() {
    let closer = format!(r#"<closedBy operation="part" selector="JQ '.n == 0'" variable="last">{OURS}</closedBy>"#);
    let mut run = Run::of(&aggregate("", &closer));
    parts(&mut run, &[1, 2, 0]).expect("closedBy [1,2]", Status::Completed);
    assert_eq!(run.variable("last"), r#"{"id":1,"n":0,"of":3}"#);
}

#[test]
fn the_first_part_starts_the_instance() {
    let source =
        aggregate(r#"createInstance="yes" count="2""#, "").replace(".body.id\"", ".body.id\" initiate=\"join\"");
    let mut run = World::new(compile_whole(&source)).start(request(0, "part", r#"{"id":1,"n":4}"#));
    assert!(!run.accepts(&request(1, "part", r#"{"id":2,"n":5}"#)));
    parts(&mut run, &[5]).expect("count [4,5]", Status::Completed);
}

#[test]
fn a_part_is_collected_once_after_its_incident_is_repaired() {
    let mut run = Run::of(&aggregate(r#"count="{$part.of + $input.extra}""#, ""));
    parts(run.set("input", r#"{"extra":"x"}"#), &[1]).expect("", Status::Incident);
    run.set("input", r#"{"extra":-1}"#).apply(Event::Retry);
    parts(&mut run, &[2]).expect("count [1,2]", Status::Completed);
}

/// Stores an instance as the runtime does, and counts the bytes.
#[derive(Default)]
struct Store {
    chunks: Vec<Chunk>,
    total: usize,
    largest_state: usize,
}

impl Store {
    fn turn(&mut self, run: &mut Run, act: impl Fn(&mut Run)) {
        let before = run.state.clone();
        act(run);
        if let Some(buffer) = run.effects.unread.pop() {
            let blobs = Vec::from_iter(self.chunks.drain(..).map(|chunk| chunk.blob));
            self.total += blobs.iter().map(Vec::len).sum::<usize>();
            (run.state, run.effects.history) = (before, Vec::new());
            run.state.restore(buffer, &blobs).unwrap();
            act(run);
        }
        let chunks = run.state.spill();
        let (state, entries) = (run.state.encode(), history::encode(&std::mem::take(&mut run.effects.history)));
        let large = state.large.iter().chain(&entries.large).map(|value| value.stored().1.len());
        let spilled = chunks.iter().map(|chunk| chunk.blob.len());
        self.total += 2 * state.blob.len() + entries.blob.len() + large.chain(spilled).sum::<usize>();
        self.largest_state = self.largest_state.max(state.blob.len());
        self.chunks.extend(chunks);
        run.state = State::decode(&state.blob, &by_digest(&state)).unwrap();
    }
}

fn cost(count: u32, per_turn: usize) -> Store {
    let mut run = Run::of(&aggregate(&format!(r#"count="{count}""#), ""));
    run.world.reloads = false;
    let (numbers, mut store) = (Vec::from_iter(100_000..100_000 + count), Store::default());
    for batch in numbers.chunks(per_turn) {
        store.turn(&mut run, |run| _ = parts(run, batch));
    }
    assert_eq!(run.variable("parts"), format!("{numbers:?}").replace(' ', ""));
    store
}

#[test]
fn ten_times_the_parts_read_and_write_ten_times_the_bytes() {
    for per_turn in [1, 100] {
        let (few, many) = (cost(1000, per_turn), cost(10_000, per_turn));
        println!("{per_turn} per turn: {} and {} bytes", few.total, many.total);
        assert!(many.total < few.total * 21 / 2, "{} against {} bytes", many.total, few.total);
        assert!(many.largest_state < 1500, "{} bytes", many.largest_state);
    }
}

#[test]
fn a_for_each_keeps_its_results_out_of_the_state_and_in_order() {
    let mut run = Run::of(
        r#"<forEach in="[range(100)]" variable="i" parallel="yes" collect='"\($i) " * 20' into="all">
           <wait for="{100 - $i}s"/></forEach><log>$all == [range(100) | "\(.) " * 20]</log>"#,
    );
    let mut store = Store::default();
    for second in 1..=100 {
        assert!(second < 100 || store.chunks.len() > 5);
        run.world.now = run.world.now.plus("1s".parse().unwrap());
        store.turn(&mut run, |run| _ = run.pass("0s"));
    }
    run.expect("true", Status::Completed);
}

#[test]
fn chunks_that_are_missing_are_an_incident_and_not_a_short_result() {
    let mut run = Run::of(&aggregate(r#"count="201""#, ""));
    let buffer = parts(&mut run, &[1000; 200]).state.spill()[0].buffer;
    run.state.restore(buffer, &[]).unwrap();
    parts(&mut run, &[1]).expect("", Status::Incident);
    assert_eq!(run.effects.unread, [buffer]);
}
