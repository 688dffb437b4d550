//! The stored forms of state and history.

use std::collections::HashMap;

use baton_interpreter::{
    DecodeError, State, Status,
    history::{self, Happening, MAX_ENTRIES},
};
use baton_model::bundle::Bundle;

use crate::harness::*;

#[test]
fn a_waiting_order_is_small() {
    let mut bundle = Bundle::default();
    bundle.insert("order.xml", &include_bytes!("../../../../process-defs/order.xml")[..]).unwrap();
    let process = baton_languages::recompile(&bundle, "order", &[]).unwrap();
    let mut run = World::new(process).start(request(0, "place", r#"{"orderId":"A-1000"}"#));
    let size = run.state.encode().blob.len();
    assert!(size < 200, "{size} bytes");
    run.deliver(request(1, "pay", r#"{"orderId":"A-1000"}"#)).expect("", Status::Completed);
    assert_eq!(run.variable("outcome"), r#""paid""#);
}

#[test]
fn a_large_value_is_stored_once_beside_the_blob() {
    let body = format!(r#"{{"id":1,"text":"{}"}}"#, "x".repeat(5000));
    let rest = r#"<assign variable="copy">$input</assign><invoke url="http://a.test/"><body>$input</body></invoke>"#;
    let run = World::new(compile(rest)).start(request(0, "start", &body));
    let (state, entries) = (run.state.encode(), history::encode(&run.effects.history));
    for encoded in [&state, &entries] {
        assert!(encoded.blob.len() < 1000);
        assert_eq!(encoded.large, [json(&body)]);
    }
    assert_eq!(run.variable("copy"), body);
    assert_eq!(history::decode(&entries.blob, &by_digest(&entries)).unwrap(), run.effects.history);
    assert!(matches!(State::decode(&state.blob, &HashMap::new()), Err(DecodeError::MissingValue(_))));
}

#[test]
fn a_damaged_or_newer_blob_is_an_error() {
    let mut blob = Run::of(&receive("a")).state.encode().blob;
    for length in 0..blob.len() {
        assert!(matches!(State::decode(&blob[..length], &HashMap::new()), Err(DecodeError::Damaged(_))));
    }
    blob[0] = 99;
    assert!(matches!(State::decode(&blob, &HashMap::new()), Err(DecodeError::Format(99))));
}

#[test]
fn history_has_only_what_a_growing_value_gained() {
    let values = ["[1]", "$x + [2, 3]", "[2, 3, 4, 5]", r#""é""#, r#"$x + "ü""#];
    let run = Run::of(&values.map(|value| format!(r#"<assign variable="x">{value}</assign>"#)).concat());
    let changes = run.effects.history.iter().filter_map(|entry| match &entry.what {
        Happening::Assigned(_, value) => Some(text(value)),
        Happening::Appended(_, value) => Some(format!("+{}", text(value))),
        _ => None,
    });
    assert_eq!(changes.skip(1).collect::<Vec<_>>(), ["[1]", "+[2,3]", "[2,3,4,5]", r#""é""#, r#"+"ü""#]);
}

#[test]
fn a_long_turn_says_how_much_history_it_left_out() {
    let run = Run::of(r#"<forEach in="[range(1000)]" variable="i"><empty/></forEach>"#);
    let rest: Vec<_> = run.effects.history[MAX_ENTRIES..].iter().map(|entry| &entry.what).collect();
    assert!(matches!(rest[..], [Happening::Omitted(2000..), Happening::Status(Status::Completed, None)]), "{rest:?}");
}
