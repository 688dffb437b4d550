use baton_xml::xpath::{Atomic, Item};
use baton_xml::xquery::{Import, Input, Options, QueryError, Source, XQuery};
use baton_xml::{Document, QName, effort, nesting};

const ORDERS: &str = r#"<orders xmlns:x="urn:unused">
  <order id="1" to="b"><line sku="pen" n="2" price="1.50"/><line sku="ink" n="1" price="10"/></order>
  <order id="2" to="a"><line sku="pen" n="5" price="1.40"/></order>
  <order id="3" to="b"/>
</orders>"#;

const FILES: [(&str, &str); 7] = [
    (
        "tax.xq",
        "module namespace t = 'urn:tax'; import module namespace r = 'urn:rates' at 'rates.xq';
         declare variable $t:name := 'VAT';
         declare function t:gross($net as xs:decimal) as xs:decimal { $net * (1 + r:rate()) };",
    ),
    ("rates.xq", "module namespace r = 'urn:rates'; declare function r:rate() { 0.2 };"),
    ("broken.xq", "module namespace b = 'urn:broken';\ndeclare function b:f() {\n  $missing };"),
    ("there.xq", "module namespace t = 'urn:there'; import module 'urn:back' at 'back.xq';"),
    ("back.xq", "module namespace b = 'urn:back'; import module 'urn:there' at 'there.xq';"),
    (
        "shop.xsd",
        "<schema xmlns='http://www.w3.org/2001/XMLSchema' xmlns:s='urn:shop' targetNamespace='urn:shop'>
           <include schemaLocation='types.xsd'/>
           <element name='order' type='s:Order'/><element name='rush' substitutionGroup='s:order'/></schema>",
    ),
    (
        "types.xsd",
        "<x:schema xmlns:x='http://www.w3.org/2001/XMLSchema'><x:complexType name='Order'/>
           <x:simpleType name='Amount'><x:restriction base='Money'/></x:simpleType>
           <x:simpleType name='Money'><x:restriction base='x:decimal'/></x:simpleType></x:schema>",
    ),
];

pub fn compile(text: &str) -> Result<XQuery, QueryError> {
    let mut resolve = |import: &Import<'_>| {
        let found = FILES.iter().filter(|(file, _)| import.locations.iter().any(|location| location == file));
        found.map(|(file, text)| Source::new(*file, *text)).collect()
    };
    XQuery::compile(&Source::new("main.xq", text), &Options::default(), &mut resolve)
}

pub fn written(items: &[Item]) -> String {
    let write = |item: &Item| item.as_node().map_or_else(|| item.string().into_owned(), |node| node.to_xml());
    Vec::from_iter(items.iter().map(write)).join(" ")
}

fn run_with(text: &str, variables: Vec<(QName, Vec<Item>)>) -> Result<String, QueryError> {
    let context = Some(Document::parse_str(ORDERS).expect("it is XML").node().into());
    compile(text)?.evaluate(&Input { context, variables, ..Input::default() }).map(|items| written(&items))
}

fn run(text: &str) -> Result<String, QueryError> {
    run_with(text, Vec::new())
}

#[track_caller]
fn check(cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        assert_eq!(run(text).as_deref(), Ok(*expected), "{text}");
    }
}

/// Each error's text has the given words in it.
#[track_caller]
fn check_errors(cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        let error = run(text).expect_err(text).to_string();
        assert!(error.contains(expected), "{text}: {error}");
    }
}

#[test]
fn flwor_expressions_filter_sort_and_group() {
    check(&[
        ("for $o at $n in //order let $to := $o/@to where $o/line return concat($n, $to)", "1b 2a"),
        ("for $o in //order order by $o/@to descending, xs:int($o/@id) descending return data($o/@id)", "3 1 2"),
        ("for $o in //order order by $o/line[1]/@n empty greatest return data($o/@id)", "1 2 3"),
        ("for $n in (2, 0e0 div 0, -1.5, 10) order by $n return $n", "NaN -1.5 2 10"),
        ("for $l in //line group by $sku := $l/@sku return $sku || '=' || sum($l/@n)", "pen=7 ink=1"),
        ("for $n in 1 to 6 let $r := $n mod 3 group by $r where $r order by -$r return sum($n)", "7 5"),
        ("some $a in (1, 2), $b in (2, 3) satisfies $a = $b, every $l in //line satisfies $l/@n > 1", "true false"),
    ]);
}

#[test]
fn what_a_loop_reuses_follows_its_variables() {
    check(&[
        ("for $a in (2, 3) for $b in (1, 2) return sum(1 to $a)", "3 3 6 6"),
        ("for $o in //order, $n in (1, 2) return count($o/line)", "2 2 1 1 0 0"),
        ("for $a in (0e0, -0e0), $b in 1 return string-join(string($a), '')", "0 -0"),
        ("for $a in (1, 2) return if ($a < 3) then $a else sum(('x', 'y'))", "1 2"),
        ("for $n in 1 to 4, $m in 1 group by $odd := $n mod 2 return sum($n)", "4 6"),
        ("for $d in (document {<a/>}, document {()}) return $d/(for $n in (1, 2) return count(/a))", "1 1 0 0"),
        (
            "declare function local:f($n) { for $i in (1, 2) return (sum(1 to $n), (2 to $n)[1]) }; local:f(1), local:f(2)",
            "1 1 3 2 3 2",
        ),
    ]);
}

#[test]
fn constructors_make_new_nodes() {
    check(&[
        ("<a n='{1, 2}x{3}'> {1, 2}{3} <b/> &#32;{{</a>", r#"<a n="1 2x3">1 23<b/>  {</a>"#),
        ("declare boundary-space preserve; <a> (: b :) {()} </a>", "<a> (: b :)  </a>"),
        (
            "element {'a'} { attribute b {1}, text {2, 3}, comment {'c'}, <?d e?> }",
            r#"<a b="1">2 3<!--c--><?d e?></a>"#,
        ),
        ("<a>{//order[1]/@id, data(//line/@sku)}</a>", r#"<a id="1">pen ink pen</a>"#),
        ("<a n='{count(<p:b/>/self::p:b)}' xmlns:p='urn:p'/>", r#"<a xmlns:p="urn:p" n="1"/>"#),
        (
            "<a xmlns='urn:a'>{/*:orders/*[3]}</a>",
            r#"<a xmlns="urn:a"><order xmlns:x="urn:unused" xmlns="" id="3" to="b"/></a>"#,
        ),
        ("declare copy-namespaces no-preserve, inherit; <a>{//order[3]}</a>", r#"<a><order id="3" to="b"/></a>"#),
        ("let $a := <a><b/></a> return (count($a/..), root($a/b) is $a, <c>{$a}</c>/a is $a)", "0 true false"),
        ("document {<a/>, 'b'}/node() instance of node()+, count(text {()})", "true 0"),
    ]);
    check_errors(&[
        ("<a><b/>{//order[1]/@id}</a>", "XQTY0024"),
        ("<a id='0'>{//order[1]/@id}</a>", "XQDY0025"),
        ("element {'no:name'} {}", "XQDY0074"),
        ("<a/>/(/)", "XPDY0050"),
    ]);
}

#[test]
fn a_made_element_becomes_a_document() {
    let mut items = compile("<a><b/></a>").unwrap().evaluate(&Input::default()).unwrap();
    let Some(Item::Node(element)) = items.pop() else { panic!("it gives a node") };
    for document in [element.to_document(), element.into_document()].map(Result::unwrap) {
        assert_eq!(
            (document.to_xml(), document.root_element().parent()),
            ("<a><b/></a>".into(), Some(document.node()))
        );
    }
}

#[test]
fn a_branch_is_chosen_by_type_value_or_error() {
    check(&[
        (
            "for $x in (1, <a/>, 'b') return
               typeswitch ($x) case $n as xs:decimal return $n + 1 case element(a) return 'a' default $d return $d",
            "2 a b",
        ),
        (
            "for $o in //order return switch ($o/@id) case '1' case '2' return 'early' default return 'late'",
            "early early late",
        ),
        ("try { 1 div 0 } catch err:XPTY0004 { 'type' } catch * { $err:code, $err:line-number }", "err:FOAR0001 1"),
        ("try { error(xs:QName('local:e'), 'why', 5) } catch local:* { $err:description, $err:value }", "why 5"),
        ("<a>{try { <b/>, xs:int('x') } catch * { <c/> }}</a>", "<a><c/></a>"),
    ]);
    check_errors(&[("try { sum(1 to 900000000) } catch * { 0 }", "steps of work")]);
}

#[test]
fn functions_convert_their_arguments_and_may_call_each_other() {
    check(&[
        (
            "declare function local:even($n as xs:integer) as xs:boolean { $n = 0 or local:odd($n - 1) };
             declare function local:odd($n as xs:integer) { $n != 0 and local:even($n - 1) };
             local:even(//order[2]/@id), local:even(5001)",
            "true false",
        ),
        ("import module namespace t = 'urn:tax' at 'tax.xq'; $t:name, t:gross((//line)[1]/@price)", "VAT 1.8"),
    ]);
    check_errors(&[
        ("declare function local:f($n as xs:int) { $n }; local:f('1')", "XPTY0004: $n of local:f()"),
        ("declare function local:f() as element(a) { <b/> }; <c>{local:f()}</c>", "XPTY0004: the result of local:f()"),
        ("declare function local:f() as element() { <a/>, <b/> }; <c>{local:f()}</c>", "but found 2 items"),
        (
            "declare function local:f() as item()* { <a/>, 1 }; declare function local:g() as node()* { local:f() };
             <c>{local:g()}</c>",
            "the result of local:g(): expected node()* but found the xs:integer `1`",
        ),
        ("declare function local:f() { . }; local:f()", "XPDY0002"),
    ]);
}

#[test]
fn a_generated_query_runs_with_its_pragmas_and_schema_types() {
    let query = r#"xquery version "1.0" encoding "utf-8";
        (:: OracleAnnotationVersion "1.0" ::)
        (:: pragma bea:global-element-parameter parameter="$in" element="s:order" location="shop.xsd" ::)
        import schema namespace s = "urn:shop" at "shop.xsd";
        declare function local:map($in as element(*, s:Order) (:: schema-element(s:order) ::), $fee as s:Amount)
            as element(total) {
          <total>{ xs:decimal($in/s:price) + $fee }</total>
        };
        declare variable $in as schema-element(s:order) external;
        declare variable $fee as xs:decimal external;
        local:map($in, $fee)"#;
    let run = |root: &str| {
        let order = Document::parse_str(&format!("<{root} xmlns='urn:shop'><price>1.10</price></{root}>")).unwrap();
        let variables = [("in", Item::from(order.node())), ("fee", Atomic::untyped("2.20").into())];
        run_with(query, variables.map(|(name, item)| (QName::new("", name), vec![item])).into())
    };
    assert_eq!([run("order"), run("rush")].map(Result::unwrap), ["<total>3.3</total>"; 2]);
    assert!(
        run("quote")
            .unwrap_err()
            .to_string()
            .contains("$in: expected schema-element(s:order) but found the element <quote>")
    );
    assert_eq!(Vec::from_iter(compile(query).unwrap().external_variables().map(QName::to_string)), ["in", "fee"]);
    check_errors(&[(query, "XPDY0002: $in")]);
}

#[test]
fn an_error_has_its_file_line_column_and_code() {
    check_errors(&[
        ("\u{FEFF}1,\r\n 'é', $x", "main.xq, line 2, column 7: XPST0008"),
        ("<a>\n  <b></c></a>", "line 2, column 8: XQST0118: expected the end tag </b>"),
        ("for $i in 1\nreturn local:f($i)", "line 2, column 8: XPST0017: the function local:f() is not declared"),
        ("declare function local:f($a) { 1 }; local:f()", "local:f() takes 1 argument, but is given 0"),
        ("<a>\n<b>{1 div 0}</b></a>", "line 2, column 5: FOAR0001"),
        ("p:a", "XPST0081"),
        ("1 (: open", "never closed"),
        ("1 instance of schema-element(a)", "XPST0008"),
        ("import module 'urn:broken' at 'broken.xq'; 1", "broken.xq, line 3, column 3: XPST0008"),
        (
            "import module 'urn:tax' at 'lost.xq'; 1",
            "XQST0059: no module of the namespace `urn:tax` is found at lost.xq",
        ),
        ("import module 'urn:tax' at 'tax.xq'; declare namespace r = 'urn:rates'; r:rate()", "XPST0017"),
        ("import module 'urn:there' at 'there.xq'; 1", "XQST0093"),
        ("declare variable $a := local:f(); declare function local:f() { $a }; 1", "XQST0054"),
    ]);
}

#[test]
fn depth_work_and_size_are_bounded() {
    let thread = std::thread::Builder::new().stack_size(nesting::STACK_BYTES).spawn(exceed_each_limit);
    thread.expect("a thread starts").join().expect("each limit holds");
}

fn exceed_each_limit() {
    let with = |function: &str, call: &str| format!("declare function local:f($n) {{ {function} }}; {call}");
    let nested = format!("{}local:f($n){}", "(1 + ".repeat(60), ")".repeat(60));
    check_errors(&[
        (&with("1 + local:f($n)", "local:f(1)"), "10000 function calls inside each other"),
        (&with(&nested, "local:f(1)"), "function calls inside each other"),
        (&with("<a>{local:f($n)}</a>", "local:f(1)"), "128 elements inside each other"),
        (&with("local:f(concat($n, $n))", "local:f('text')"), "steps of work"),
        (&"<a>".repeat(100_000), "nests more than 128"),
        (&"<a b='{".repeat(100_000), "nests more than 128"),
        (&format!("{} return 1", "for $a in 1 ".repeat(100_000)), "nests more than 128"),
    ]);
    check(&[(&format!("{} return $a", "let $a := 1 ".repeat(5000)), "1")]);
    check(&[(&format!("count({}1{})", "<a b='{".repeat(40), "}'/>".repeat(40)), "1")]);
    for (open, close, levels) in [
        ("<a b='{", "}'/>", 1),
        ("<a>{1, ", "}</a>", 1),
        ("for $a in 1 order by ", " return 1", 2),
        ("try {", "} catch * {}", 1),
    ] {
        let times = (nesting::CEILING - 1) / levels;
        nesting::lifted(|| check(&[(&format!("count({}1{})", open.repeat(times), close.repeat(times)), "1")]));
    }
    let endless = with(
        "if ($n < 500) then local:f($n + 1) else count(for $i in 1 to 90000000 where -$i > 0 return 1)",
        "local:f(1)",
    );
    assert_eq!(effort::within(1_000_000, || run(&endless)), None);
}

#[test]
fn a_run_of_else_if_does_not_count_as_nesting() {
    let table = String::from_iter((1..=1000).map(|n| format!("if ($code[. = {n}]) then 'c{n}' else ")));
    check(&[(&format!("for $code in (1, 2, 1000, 1001) return {table} 'none'"), "c1 c2 c1000 none")]);
}

#[test]
fn the_draft_of_2004_has_the_prefix_xdt() {
    check(&[("xquery version '2004-draft'; xdt:dayTimeDuration('PT60M')", "PT1H")]);
    check_errors(&[("xdt:dayTimeDuration('PT60M')", "write `xs`")]);
}
