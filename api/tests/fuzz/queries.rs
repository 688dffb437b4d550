//! XQuery.

use baton_xml::{
    Document, Serializer,
    xquery::{Input, Options, Source, XQuery},
};
use chrono::DateTime;

use crate::{Target, documents::ORDER, samples};

const MODULE: &str = "module namespace m = 'urn:m'; declare function m:twice($it) { $it, $it };";

pub fn evaluate(input: &[u8]) -> bool {
    let main = Source::new("main.xq", String::from_utf8_lossy(input));
    let Ok(query) = XQuery::compile(&main, &Options::default(), &mut |_| vec![Source::new("m.xq", MODULE)]) else {
        return false;
    };
    _ = (query.calls(), query.uses_context());
    let input = Input {
        context: Some(Document::parse_str(ORDER).unwrap().node().into()),
        now: DateTime::from_timestamp(1_900_000_000, 0),
        seed: Some(1),
        ..Input::default()
    };
    query.evaluate(&input).is_ok_and(|items| Serializer::default().write(&items).is_ok())
}

#[test]
fn xquery() {
    let samples = samples(include_str!("samples/xquery.txt").lines());
    let words = "< > </ /> <a> </a> { } {{ }} ( ) () [ ] , ; := $i $n . / // @* * ' \" & &#0; (: :) (# #) <!-- ]]> <? \
        xmlns xmlns:p xml: for let where return at as in if else to div idiv eq is declare function variable external \
        element attribute document text processing-instruction item()* xs:QName xs:float xs:date é 1e0 -1 NaN";
    Target { name: "xquery", samples, words, short_run: 1500, read: evaluate }.fuzz();
}
