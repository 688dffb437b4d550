//! What `aggregate` and `resequence` refuse, and JSON Schemas as files of a deployment.

use baton_model::{Value, value::JSON};

use super::*;

const JOIN: &str = r#"<correlation set="s" key=".id" initiate="join"/>"#;

#[test]
fn a_stream_that_could_not_work_is_refused() {
    let aggregate =
        |attributes: &str, content: &str| format!("<aggregate queue='q' {attributes}>{content}</aggregate>");
    let resequence = |attributes: &str| format!("<resequence position='.body' {attributes}>{JOIN}</resequence>");
    for (activity, cause) in [
        (aggregate("", JOIN), "nothing ends this <aggregate>"),
        (aggregate("count='2' into='all'", JOIN), "needs the attribute `variable`"),
        (aggregate("count='2' collect='1'", JOIN), "`collect` applies only with `into`"),
        (aggregate("timeout='1s' until='2030-01-01'", JOIN), "`until` applies only with no `timeout`"),
        (aggregate("count='2'", &JOIN.replace("join", "yes")), "use `join`"),
        (aggregate("", &format!("{JOIN}<closedBy queue='q'>{JOIN}</closedBy>")), "needs a `selector`"),
        (resequence("queue='q' rejects='r'"), "needs the attribute `gap`"),
        (resequence("queue='q' gap='1s'"), "needs the attribute `rejects`"),
        (resequence("queue='q' gap='1s' rejects='q'"), "name another queue"),
        (resequence("queue='q' gap='1s' rejects='r' buffer='10001'"), "from 1 to 10000"),
        (resequence("queue='q' gap='1s' rejects='r'").repeat(2), "a set of its own"),
        (resequence("operation='o' gap='1s' rejects='r'") + "<reply operation='o'/>", "cannot have a <reply>"),
    ] {
        let found = compile(&activity).unwrap_err();
        assert!(found.iter().any(|error| error.message.contains(cause)), "{activity}: {found:?}");
    }
}

/// The files that a process with `schema="order.json"` depends on, and the process compiled from those alone.
fn with_schemas(files: &[(&str, &[u8])]) -> Result<(Vec<String>, Process), String> {
    let process = source("").replace("variable=", "schema=\"order.json\" variable=");
    let deployed = deploy(&[files, &[("my shop/p.xml", process.as_bytes())]].concat());
    let sources = deployed.map_err(|found| found[0].message.clone())?.processes.remove(0).sources;
    Ok((sources.files().map(|(path, _)| path.to_owned()).collect(), crate::recompile(&sources, "p", &[]).unwrap()))
}

fn check(process: &Process, body: &str) -> Result<(), String> {
    process.inbounds[0].schema.as_ref().unwrap().check(&Value::from_body(JSON, body.to_owned()))
}

#[test]
fn a_json_schema_brings_the_files_that_it_refers_to_and_names_the_failing_path() {
    let order = br#"{"required": ["items"], "properties": {"items": {"items": {"$ref": "../item.json"}}}}"#;
    let item = br#"{"properties": {"n": {"minimum": 1}, "by": {"$ref": "https://shop.test/date"}}}"#;
    let date = br#"{"$id": "https://shop.test/date", "format": "date"}"#;
    let files = [("my shop/order.json", &order[..]), ("item.json", item), ("date.json", date), ("other.json", b"{}")];
    let (sources, process) = with_schemas(&files).unwrap();
    assert_eq!(sources, ["date.json", "item.json", "my shop/order.json", "my shop/p.xml"]);
    assert_eq!(check(&process, r#"{"items": [{"n": 1, "by": "2030-01-31"}]}"#), Ok(()));
    for (body, cause) in [
        ("{}", "at /: missing properties 'items'"),
        (r#"{"items": [{"n": 1}, {"n": 0}]}"#, "at /items/1/n: "),
        (r#"{"items": [{"by": "soon"}]}"#, "at /items/0/by: "),
        (r#"{"items": [{"n": 0}, {"n": 0}, {"n": 0}, {"n": 0}]}"#, "; and more"),
    ] {
        let found = check(&process, body).unwrap_err();
        assert!(found.contains(cause), "{found}");
    }
}

#[test]
fn a_json_schema_may_have_a_byte_order_mark_or_be_utf_16() {
    let text = "\u{feff}{\"type\": \"array\"}\r\n";
    for content in [text.as_bytes().to_vec(), text.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
        let (_, process) = with_schemas(&[("my shop/order.json", &content)]).unwrap();
        assert_eq!((check(&process, "[]").is_ok(), check(&process, "{}").is_ok()), (true, false));
    }
}

#[test]
fn a_recursive_schema_takes_deep_bodies_and_refuses_huge_ones() {
    let (_, process) = with_schemas(&[("my shop/order.json", br##"{"items": {"$ref": "#"}}"##)]).unwrap();
    assert_eq!(check(&process, &("[".repeat(127) + &"]".repeat(127))), Ok(()));
    assert!(check(&process, &format!("[{}0]", "0,".repeat(1_000_000))).unwrap_err().contains("too many"));
    let deep = r#"{"items":"#.repeat(120) + "{}" + &"}".repeat(120);
    assert!(with_schemas(&[("my shop/order.json", deep.as_bytes())]).is_ok());
}

#[test]
fn a_broken_json_schema_or_a_reference_out_of_the_deployment_is_a_deployment_error() {
    for (schema, cause) in [
        ("{", "order.json"),
        (r#"{"type": "thing"}"#, "is not a JSON Schema: at /type"),
        (r#"{"$ref": "gone.json"}"#, "gone.json: the deployment has no such file"),
        (r#"{"$ref": "https://shop.test/item.json"}"#, "never fetched"),
        (r#"{"$ref": "file:///item.json"}"#, "never fetched"),
    ] {
        let found = with_schemas(&[("my shop/order.json", schema.as_bytes())]).unwrap_err();
        assert!(found.contains(cause), "{found}");
    }
}

#[test]
fn any_number_of_divisors_in_one_schema_are_decimal() {
    let object = |member: &dyn Fn(u32) -> String| {
        format!("{{{}}}", Vec::from_iter((1..100).map(|n| format!(r#""p{n}": {}"#, member(n)))).join(","))
    };
    let schema = format!(r#"{{"properties": {}}}"#, object(&|n| format!(r#"{{"multipleOf": {n}e-2}}"#)));
    let (_, process) = with_schemas(&[("my shop/order.json", schema.as_bytes())]).unwrap();
    assert_eq!(check(&process, &object(&|n| format!("{}e-2", n * 1999))), Ok(()));
    for n in 2..100 {
        let error = check(&process, &format!(r#"{{"p{n}": {}e-2}}"#, n + 1)).unwrap_err();
        assert!(error.starts_with(&format!("at /p{n}: ")) && error.contains("is not multipleOf"), "{error}");
    }
}
