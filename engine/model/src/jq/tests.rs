use super::*;
use crate::{MessageId, Outgoing, value};

const NOW: i64 = 1_700_000_000_500;

/// Runs an expression that may read `$x`.
fn run_with(source: &str, x: &Value) -> Result<Value, String> {
    let program =
        Program::compile_at(source, &[("o", "urn:orders")], &mut "no files").map_err(|error| error.message)?;
    let variables = vec![x.clone(); program.variables().len()];
    program.run(&Val::Null, &variables, Timestamp::from_millis(NOW)).map_err(|error| error.to_string())
}

fn json(source: &str, x: &Value) -> String {
    run_with(source, x).unwrap().json().unwrap().to_string()
}

#[track_caller]
fn assert_fails(source: &str, cause: &str) {
    let error = run_with(source, &Value::null()).unwrap_err();
    assert!(error.contains(cause) && error.len() < 600, "{error}");
}

#[test]
fn expressions_compute_what_jq_does() {
    let x = Value::from_body(value::JSON, r#"{"items": [{"n": 2, "p": 10.10}, {"n": 1, "p": 5}], "s": "a-b"}"#);
    for (source, expected) in [
        ("$x.items[0].p", "10.10"),
        ("$x.missing.deeper", "null"),
        ("[$x.items[] | .n * .p] | add", "25.2"),
        ("[10 / 2, 10 / 4, pow(2; 3), (-3 | length)]", "[5,2.5,8,3]"),
        ("{a: {}} | del(.a.b.c) | .d |= . | .e = (null | del(.f))", r#"{"a":{},"d":null,"e":null}"#),
        ("null | .a.b = 1", r#"{"a":{"b":1}}"#),
        ("$x.items | map(.n += 1 | del(.p)) | sort_by(.n)", r#"[{"n":2},{"n":3}]"#),
        ("[1, 2, 3] | .[1:] = [9] | .[] |= (., .)", "[1,9]"),
        ("try ([1] | .[0] |= error(\"mine\")) catch .", r#""mine""#),
        ("$x.s | [test(\"^a\"), gsub(\"-\"; \"+\"), split(\"-\"), index(\"b\")]", r#"[true,"a+b",["a","b"],2]"#),
        ("$x | [has(\"s\"), has(\"t\"), contains({s: \"b\"}), (.s | IN(\"a-b\", 1))]", "[true,false,true,true]"),
        ("[1, null, \"a\\\"\"] | [join(\"-\"), @csv, @tsv]", r#"["1--a\"","1,,\"a\"\"\"","1\t\ta\""]"#),
        ("{a: null, b: false} | with_entries(.key |= ascii_upcase)", r#"{"A":null,"B":false}"#),
        ("$x.items | INDEX(.n) | keys", r#"["1","2"]"#),
        ("[[1, [2]], 3] | [flatten, [leaf_paths][0], ([recurse] | length)]", "[[1,2,3],[0,0],6]"),
        ("[(\"12\" | tonumber), ($x.s | tojson | fromjson), 00.5]", r#"[12,"a-b",0.5]"#),
        ("{def: 1} | .def as $x | $x", "1"),
        ("[now, (now | floor | todate)]", r#"[1700000000.5,"2023-11-14T22:13:20Z"]"#),
    ] {
        assert_eq!(json(source, &x), expected, "{source}");
    }
}

#[test]
fn every_library_function_compiles_or_is_refused_with_a_reason() {
    for definition in library::DEFINITIONS.iter().filter(|definition| !matches!(definition.name, "xslt" | "xquery")) {
        let (name, arity) = (definition.name, definition.args.len());
        let call = if arity == 0 { name.to_owned() } else { format!("{name}({})", vec!["\".\""; arity].join(";")) };
        let refused = Program::compile(&call).err().map(|error| error.message.contains("is not available"));
        assert_eq!(refused, library::refusal(name, arity).map(|_| true), "{call}");
    }
}

#[test]
fn only_free_variables_are_read() {
    assert_eq!(Program::compile("$b as $c | {$a, c: \"\\($c) $d\"}").unwrap().variables(), ["a", "b"]);
}

#[test]
fn a_variable_yielded_unchanged_keeps_its_bytes() {
    let body = Value::from_body("application/vnd.order+json", "{ \"a\" : 1 }");
    for source in ["$x", "if $x.a == 1 then $x else null end", "null // $x"] {
        assert_eq!(run_with(source, &body).unwrap(), body);
    }
    assert_eq!(run_with("$x + {}", &body).unwrap().body(), (value::JSON, "{\"a\":1}".into()));
}

#[test]
fn a_result_is_exactly_one_json_value() {
    assert_fails("empty", "no value");
    assert_fails("1, 2", "several values");
    assert_fails("[1 / 0]", "division by zero");
    assert_fails("{(1): 2}", "keys must be strings");
    assert_fails("\"a\" + 1", "the expression `\"a\" + 1` failed");
    assert_fails("error(\"x\" * 100000)", "xxx...");
}

#[test]
fn unbounded_and_impure_forms_are_refused_by_name() {
    for source in
        ["def f: f; f", "repeat(1)", "while(true; .)", "until(false; .)", "recurse(.)", "env", "halt", "input"]
    {
        assert!(Program::compile(source).unwrap_err().message.contains("is not available"), "{source}");
    }
    assert_fails("import \"a\" as a; 1", "not available");
    assert_fails("lenght", "did you mean `length`?");
    assert_fails("'a'", "double quotes");
    assert_eq!(Program::compile("1 + nope(2)").unwrap_err().offset, 4);
}

#[test]
fn no_expression_exhausts_memory() {
    assert_fails("\"x\" * 1000000000000", "64 MiB");
    assert_fails("try (reduce range(99) as $i (\"x\"; . + .)) catch 0", "64 MiB");
    assert_fails("reduce range(99) as $i ([0]; . + .)", "4,000,000 items");
    assert_fails("(\"x\" * 1000000) as $s | [range(100) | $s]", "larger than 64 MiB");
    assert_fails("[range(100) | \"x\" * 60000000] | length", "more work");
    assert_fails("(\"x\" * 1000000) as $s | [range(100) | $s] | tojson", "64 MiB");
    assert_fails("\"x\" * 100000 | test(\"(x{100}){100}y\")", "more work");
    assert_fails("reduce range(99) as $i (3; . * .)", "more work");
}

#[test]
fn no_expression_runs_for_ever() {
    let doubled = "reduce range(99) as $i (\"x\" * 100000; [., .])";
    for rest in ["tojson", ". == .", "[., .] | sort", "[.] - [.]", "contains(.)"] {
        assert_fails(&format!("{doubled} | {rest}"), "more work");
    }
    assert_fails(&format!("{doubled} | . + 1"), "cannot calculate");
    assert_fails(r#""a" * 60 | test("(a*)*\\1b")"#, "more work");
    assert_fails(r#""foo " * 100000 | test("(?=foo).*bar")"#, "more work");
    assert_fails("(\"x\" * 1000000) as $s | last(range(infinite) | $s | startswith(\"y\"))", "more work");
}

#[test]
fn gathering_many_items_takes_linear_work() {
    for gather in ["reduce .[] as $s ([]; . + [$s])", "INDEX(.)", "join(\",\") | split(\",\")", "map({(.): 1}) | add"] {
        assert_eq!(json(&format!("[range(30000) | tostring] | {gather} | length"), &Value::null()), "30000");
    }
}

#[test]
fn a_long_text_is_searched_in_linear_work() {
    for search in
        [r#"sub("\\s+$"; "") | length"#, r#"gsub("\\bfoo.?\\n$"; "foo") | length"#, r#"match("(?<=o) \\n").offset"#]
    {
        assert_eq!(json(&format!(r#""foo " * 50000 + "\n" | {search}"#), &Value::null()), "199999", "{search}");
    }
}

#[test]
fn finding_all_matches_pays_for_reading_past_each() {
    assert_fails(r#""<" * 100000 | gsub("<[^>]*>|<"; "")"#, "more work");
    assert_eq!(json(r#""<b>é < " * 20000 | gsub("<[^<>]*>|<"; "") | length"#, &Value::null()), "60000");
}

#[test]
fn updating_two_growing_lists_takes_linear_work() {
    assert_eq!(json("reduce range(30000) as $n ({}; (.a, .b) += [$n]) | .b | length", &Value::null()), "30000");
}

#[test]
fn an_object_that_is_made_again_with_a_longer_list_is_as_written_and_takes_linear_work() {
    let x = Value::from_body(value::JSON, r#"{"n": 1, "all": [0], "other": true}"#);
    for (source, expected) in [
        ("{all: ($x.all + [$x.n]), n: ($x.n + 1)}", r#"{"all":[0,1],"n":2}"#),
        ("$x | {n: .all, all: (.all + [.n]), other}", r#"{"n":[0],"all":[0,1],"other":true}"#),
        ("$x | {all: (.all + [1]), all: (.all + [2])}", r#"{"all":[0,2]}"#),
        ("$x | [{all: (.all + [1]), n: (1, 2)}]", r#"[{"all":[0,1],"n":1},{"all":[0,1],"n":2}]"#),
        ("{all: (.all + [{all: ($x.all + [1])}]), n: .n}", r#"{"all":[{"all":[0,1]}],"n":null}"#),
        ("reduce range(30000) as $n ({}; {all: (.all + [$n]), last: $n}) | .all | length", "30000"),
    ] {
        assert_eq!(json(source, &x), expected, "{source}");
    }
}

#[test]
fn an_object_around_a_large_variable_is_held_to_the_limit_of_nesting() {
    let deep = format!("{}{:?}{}", "[".repeat(nesting::limit()), "x".repeat(1000), "]".repeat(nesting::limit()));
    let error = run_with("{x: $x}", &Value::from_body(value::JSON, deep)).unwrap_err();
    assert!(error.contains("nests deeper"), "{error}");
}

#[test]
fn no_expression_overflows_the_stack() {
    assert_fails("reduce range(100000) as $i (0; [.])", "128 levels");
    assert_fails("reduce range(100000) as $i (0; . as $v | {} | .a = $v)", "128 levels");
    assert_fails("setpath([range(1000000) | \"a\"]; 1)", "128 levels");
    assert_fails(&("(".repeat(4000) + "1" + &")".repeat(4000)), "128 levels");
    assert_fails(&"[".repeat(100_000), "longer than");
    assert_eq!(json(&("- ".repeat(4000) + "1"), &Value::null()), "1");
    assert_eq!(json(&format!("[{}] | length", vec!["1"; 1000].join(",")), &Value::null()), "1000");
}

#[test]
fn xpath_reads_an_xml_body() {
    let order = r#"<order xmlns="urn:orders" id="7"><item sku="a">2</item><item sku="b">3</item></order>"#;
    let x = Value::from_body(value::XML, order);
    for (source, expected) in [
        (r#"xpath("/o:order/@id")"#, r#""7""#),
        (r#"xpath("sum(//o:item)")"#, "5"),
        (r#"xpath("//o:item")"#, r#"["2","3"]"#),
        (r#"xpath("//item")"#, "null"),
        (r#"xpath("//o:item[@sku = $sku]"; {sku: "b"})"#, r#""3""#),
        (r#"xpath("//o:item[\(1 + 1)]/@sku")"#, r#""b""#),
        (r#"xpath_all("//o:item") | map(xpath("/*/@sku"))"#, r#"["a","b"]"#),
    ] {
        assert_eq!(json(&format!("$x | {source}"), &x), expected, "{source}");
    }
    assert_eq!(run_with(r#"$x | xpath("/o:order")"#, &x).unwrap(), x);
    assert!(Program::compile(r#"xpath("/p:order")"#).unwrap_err().message.contains("`p`"));
    assert_fails(r#""<a>" | xpath("/a")"#, "expected XML");
}

#[test]
fn a_message_expression_sees_the_body_and_the_fields() {
    let mut outgoing = Outgoing::new(Value::from_body(value::JSON, r#"{"id": 7}"#));
    outgoing.fields.correlation_id = Some("c".into());
    let message = outgoing.stamp(MessageId(uuid::Uuid::nil()), Timestamp::from_millis(NOW));
    let compile = |source| MessageExpression::new(Program::compile(source).unwrap());
    let on_message = |source| compile(source).unwrap().on_message(&message).unwrap();
    assert_eq!(on_message(".correlationId"), Value::string("c"));
    assert_eq!(on_message("[.body.id, .correlationId, .type, .priority]").stored().1, r#"[7,"c",null,4]"#);
    assert!(compile("$order").is_err());
}
