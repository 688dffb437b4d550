//! Copying into a large document.

use baton_interpreter::{Limits, history};

use super::*;
use crate::changes::{size, values_in_history};

fn order(items: &[String]) -> String {
    format!(r#"<order xmlns="urn:shop"><id>1</id>{}<note/></order>"#, items.concat())
}

/// Runs the copies once for each item, with its position in `$n`.
fn looping(before: &str, copies: &[(&str, &str)], item: &str, count: usize) -> Run {
    let copies = copies.iter().chain(&[("$n + 1", "$n")]);
    let copies = String::from_iter(copies.map(|(from, to)| format!("<copy><from>{from}</from><to>{to}</to></copy>")));
    let activities = format!(
        "{START}{before}{}<while><condition>{count} >= $n</condition><assign>{copies}</assign></while>{}{REPLY}",
        assign("1", "$n"),
        say("'done'")
    );
    let limits = Limits { activities: 1_000_000, ..Limits::default() };
    let world = World { limits, ..World::new(deploy(&activities, &[])) };
    world.start(delivery("in/place", xml(&order(&vec![item.to_owned(); count]))))
}

const PRICE: &str = "$order.body/s:item[$n]/s:price";

/// The copies, and an item before and after them, with `#` for its position.
type Case = (&'static [(&'static str, &'static str)], &'static str, &'static str);

const CASES: &[Case] = &[
    (&[("$n", PRICE)], "<item><price>0</price></item>", "<item><price>#</price></item>"),
    (&[("$n", PRICE)], "<item><price/></item>", "<item><price>#</price></item>"),
    (&[("''", PRICE)], "<item><price>1<b>2</b></price></item>", "<item><price/></item>"),
    (
        &[("$n", PRICE), (PRICE, "$order.body/s:item[$n]/@id")],
        r#"<item id=""><price/></item>"#,
        r##"<item id="#"><price>#</price></item>"##,
    ),
    (
        &[("$order.body/s:item[$n]/s:a", PRICE), ("$n", "$order.body/s:item[$n]/s:price/s:b")],
        r#"<item><price/><a xmlns:q="urn:q" q:x="1"><b/><c xmlns=""/></a></item>"#,
        concat!(
            r#"<item><price xmlns:q="urn:q" q:x="1"><b>#</b><c xmlns=""/></price>"#,
            r#"<a xmlns:q="urn:q" q:x="1"><b/><c xmlns=""/></a></item>"#
        ),
    ),
    (&[("$order.body/s:item[$n]/s:a", "$order.body/s:item[$n]")], "<item><a><b/>c</a></item>", "<item><b/>c</item>"),
];

#[test]
fn history_has_the_document_as_it_was_after_each_assign() {
    for (copies, before, after) in CASES {
        let run = looping("", copies, before, 100);
        let item = |n: usize, done| if n <= done { after.replace('#', &n.to_string()) } else { before.to_string() };
        let expected = Vec::from_iter((0..=100).map(|done| order(&Vec::from_iter((1..=100).map(|n| item(n, done))))));
        assert_eq!(Vec::from_iter(values_in_history(&run, "order", 0).iter().map(string)), expected);
        assert_eq!(run.stored("order").as_ref(), expected.last());
        assert!(size(&history::encode(&run.effects.history)) < 100 * 400, "{after}");
    }
}

#[test]
fn an_assign_that_faults_leaves_the_document_as_it_was() {
    let failing = [("$n", PRICE), ("$order.body/s:item[$n + 10]", "$token")];
    let run = looping("", &failing, "<item><price/></item>", 30);
    assert_eq!(run.outcome(), "!selectionFailure");
    let price = |n| if n <= 20 { format!("<price>{n}</price>") } else { "<price/>".to_owned() };
    assert_eq!(
        run.stored("order").unwrap(),
        order(&Vec::from_iter((1..=30).map(|n| format!("<item>{}</item>", price(n)))))
    );
}
