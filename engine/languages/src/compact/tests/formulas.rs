//! What the compiled activities compute.

use std::sync::LazyLock;

use baton_model::{
    Call, Fault, FaultName, InstanceId, MessageId, Outgoing, Property, Response, Span, StandardFault, Target,
    Timestamp, Value,
    process::{Activity, Env, Exclusive, Invoke, Key, LinkId, NodeId, Selection, VariableId},
    setting::SettingValues,
    value::JSON,
};

use super::*;

/// Every variable has this value.
pub struct All(pub Value);

impl Env for All {
    fn variable(&self, _: VariableId) -> Option<Value> {
        Some(self.0.clone())
    }

    fn link(&self, id: LinkId) -> bool {
        id == LinkId(0)
    }

    fn now(&self) -> Timestamp {
        Timestamp::from_millis(0)
    }

    fn instance(&self) -> InstanceId {
        InstanceId(uuid::Uuid::nil())
    }

    fn secret_id(&self) -> baton_model::MessageId {
        self.execution()
    }

    fn execution(&self) -> baton_model::MessageId {
        baton_model::MessageId::derived(self.instance(), 1)
    }

    fn version(&self) -> u32 {
        3
    }

    fn settings(&self) -> &SettingValues {
        static NONE: LazyLock<SettingValues> = LazyLock::new(SettingValues::default);
        &NONE
    }

    fn note_setting(&self, _: String) {}
}

fn all(json: &str) -> All {
    All(Value::from_body(JSON, json.to_owned()))
}

fn last_activity(activities: &str) -> Activity {
    compile(activities).unwrap().nodes.pop().unwrap().activity
}

fn invoke(element: &str) -> Box<Invoke> {
    let Activity::Invoke(invoke) = last_activity(element) else { panic!("not an invoke") };
    invoke
}

fn sent(element: &str, env: &All) -> Result<Outgoing, Fault> {
    let Activity::Send(send) = last_activity(element) else { panic!("not a send") };
    send.message.eval(env).map(|(_, message)| message)
}

/// The line of the owner of each variable of this name.
fn owners(process: &Process, name: &str) -> Vec<u32> {
    let named = process.variables.iter().filter(|variable| &*variable.name == name);
    named.map(|variable| process[variable.owner].position.line).collect()
}

#[test]
fn a_variable_belongs_to_the_rounds_that_alone_use_it() {
    let process = compile(
        r#"<forEach in="$x" collect="$own" into="results"><assign variable="own">1</assign><assign variable="shared">1</assign></forEach>
        <forEach in="$x"><assign variable="own">$shared</assign><assign variable="after">1</assign></forEach>
        <scope><variable name="x">$after</variable></scope>"#,
    )
    .unwrap();
    assert_eq!(owners(&process, "own"), [2, 3]);
    assert_eq!(owners(&process, "x"), [1, 4]);
    for name in ["shared", "after", "results"] {
        assert_eq!(owners(&process, name), [1]);
    }
}

#[test]
fn each_event_has_its_own_request_to_answer() {
    let process = compile(
        r#"<send queue="a"><correlation set="s" key=".body" initiate="yes"/></send>
        <eventHandlers><onEvent operation="status" method="GET">
          <correlation set="s" key=".body.id"/><reply operation="status"/>
        </onEvent></eventHandlers>"#,
    )
    .unwrap();
    let kinds: Vec<_> = process.operations.iter().map(|op| (&*op.name, op.request_reply, op.allows_get)).collect();
    assert_eq!(kinds, [("go", false, false), ("status", true, true)]);
    assert_eq!(process[process[process.inbounds[1].exchange.unwrap()].owner].element, "onEvent");
    assert_eq!(process.inbounds[1].node, NodeId::ROOT);
}

#[test]
fn a_queue_can_start_one_instance_at_a_time() {
    let text = source("").replace(r#"operation="go""#, r#"queue="a" oneAtATime="group" hold="0s""#);
    let inbound = deploy(&[("p.xml", text.as_bytes())]).unwrap().processes.remove(0).process.inbounds.remove(0);
    assert_eq!((inbound.exclusive, inbound.hold), (Some(Exclusive::Group), Some(Span::ZERO)));
}

#[test]
fn keys_compare_as_text_and_a_null_one_names_its_expression() {
    let element = r#"<send queue="a"><correlation set="s" key=".body.k" initiate="yes"/></send>"#;
    let Activity::Send(send) = last_activity(element) else { panic!("not a send") };
    let message = |json| Outgoing::new(all(json).0).stamp(MessageId(uuid::Uuid::nil()), Timestamp::MIN);
    let key = |json| send.correlations[0].key.of(&message(json));
    assert_eq!(key(r#"{"k": 42}"#), key(r#"{"k": "42"}"#));
    assert_eq!(key(r#"{"k": ["eu", 7]}"#), Ok(Key::new(vec!["eu".into(), "7".into()])));
    for json in ["{}", r#"{"k": [1, null]}"#, r#"{"k": {}}"#, r#"{"k": []}"#, "5"] {
        assert!(key(json).unwrap_err().message.contains("`.body.k`"), "{json}");
    }
}

#[test]
fn a_value_in_a_url_stays_one_part_of_it() {
    let url = |template: &str, x| match invoke(&format!("<invoke url='{template}'/>")).call.eval(&all(x))? {
        Call { target: Target::Http(request), .. } => Ok::<_, Fault>(format!("{} {}", request.method, request.url)),
        other => panic!("{other:?}"),
    };
    let filled = url("http://localhost/{$x}?v={$instance.version}", r#""a/b&c é""#);
    assert_eq!(filled.unwrap(), "GET http://localhost/a%2Fb%26c%20%C3%A9?v=3");
    assert_eq!(url("{$x}", r#""http://localhost/a?b=c""#).unwrap(), "GET http://localhost/a?b=c");
    for x in ["\"..\"", "null"] {
        assert_eq!(url("http://localhost/a/{$x}", x).unwrap_err().name, FaultName::plain("expressionFailed"));
    }
}

#[test]
fn a_request_that_changes_something_has_no_blank_value_in_its_query() {
    for target in ["url='http://localhost/c?a=1&amp;id={$x}'", "endpoint='e' path='/c?id={$x}'"] {
        let call = |method: &str, x| invoke(&format!("<invoke {target} method='{method}'/>")).call.eval(&all(x));
        for (method, blank) in [("DELETE", r#""""#), ("PUT", r#"" ""#), (r#"{"post"}"#, r#""""#)] {
            assert!(call(method, blank).unwrap_err().message.contains("query is empty"), "{method}");
            assert!(call(method, "7").is_ok() && call("GET", blank).is_ok());
        }
    }
}

#[test]
fn a_computed_destination_is_one_that_a_url_can_hold() {
    for to in ["queue='{$x}'", "topic='{$x}'", "to='/topic/{$x}'", "queue='q' replyTo='{$x}'"] {
        for name in [r#"".""#, r#""..""#] {
            assert!(
                sent(&format!("<send {to}/>"), &all(name)).unwrap_err().message.contains("no URL can hold"),
                "{to}"
            );
        }
        assert!(sent(&format!("<send {to}/>"), &all(r#""a..b""#)).is_ok());
    }
    assert!(invoke("<invoke queue='{$x}'/>").call.eval(&all(r#""..""#)).is_err());
}

#[test]
fn a_value_in_a_selector_or_a_header_stays_text() {
    let process = compile(r#"<receive queue="a" selector="a = '{$x.s}' AND b = {$x.s} AND c > {$x.n}"/>"#).unwrap();
    let Some(Selection::Computed(selector)) = &process.inbounds[1].selector else { panic!("not computed") };
    assert_eq!(selector.eval(&all(r#"{"s": "O'Neil", "n": 2}"#)).unwrap(), "a = 'O''Neil' AND b = 'O''Neil' AND c > 2");
    let call = invoke(r#"<invoke url="http://localhost/"><header name="X-A">$x</header></invoke>"#).call;
    assert!(call.eval(&all(r#""a\r\nX-B: c""#)).unwrap_err().message.contains("line breaks"));
}

#[test]
fn attributes_are_filled_in_and_override_copied_headers() {
    let env = all(r#"{"correlationId": "c", "type": "old", "priority": 7, "replyTo": "/topic/t",
            "properties": {"days": "10", "gone": 1}, "untypedProperties": ["days"]}"#);
    let element = r#"<send queue="a" headers="x" type='{{{ {a: "}\(1)"}.a }}}' group="{$x.none}" ttl="PT{3 / 2}S">
        <property name="gone">null</property><property name="n">1.5</property></send>"#;
    let Outgoing { fields, ttl, .. } = sent(element, &env).unwrap();
    assert_eq!((fields.correlation_id.as_deref(), fields.kind.as_deref()), (Some("c"), Some("{}1}")));
    assert_eq!((fields.group, fields.priority, ttl), (None, Some(7), Some(Span::from_millis(1500))));
    let properties = [("days".into(), Property::Untyped("10".into())), ("n".into(), Property::Float(1.5))];
    assert_eq!(fields.properties, properties.into());
}

#[test]
fn a_content_type_says_how_the_body_is_written() {
    let body = |content_type: &str, x| {
        let element = format!(r#"<send queue="a" contentType="{content_type}"><body>$x</body></send>"#);
        sent(&element, &all(x)).map(|message| message.body.body().1)
    };
    assert_eq!(body("application/xml", r#""<a/>""#).unwrap(), "<a/>");
    assert_eq!(body("application/json", r#""a""#).unwrap(), "\"a\"");
    assert_eq!(body("text/csv; charset=iso-8859-1", r#""é""#).unwrap(), &b"\xE9"[..]);
    assert_eq!(body("application/x-www-form-urlencoded", r#"{"a": "b&c", "n": 1}"#).unwrap(), "a=b%26c&n=1");
    assert!(body("application/xml", r#""<a>""#).unwrap_err().message.contains("expected XML"));
}

#[test]
fn a_replied_fault_is_ordinary_and_any_other_failure_is_the_engines() {
    let (invoke, env) = (invoke(r#"<invoke process="q" operation="go"/>"#), all("1"));
    assert_eq!((invoke.timeout.eval(&env), invoke.retry.eval(&env)), (Ok(Span::from_secs(30)), Ok(Vec::new())));
    let read = |response| invoke.read.apply(&env, &response).map_err(|f| (f.name.to_string(), f.from_engine, f.status));
    let Activity::Reply(reply) = last_activity(r#"<reply operation="go" faultName="sold"/>"#) else { panic!() };
    assert_eq!(read(reply.response.eval(&env).unwrap()), Err(("sold".into(), false, Some(422))));
    let crashed = Response::failure(500, Fault::new(FaultName::plain("sold"), ""));
    assert_eq!(read(crashed), Err(("callFailed".into(), true, Some(500))));
    assert_eq!(read(Response::new(404, None)), Err(("callFailed".into(), true, Some(404))));
    assert_eq!(read(Response::new(204, None)), Ok(Value::null()));
}

#[test]
fn a_handler_inside_an_invoke_sees_the_fault() {
    let process = compile(r#"<invoke queue="a"><catch faultName="joinFailure"><exit/></catch></invoke>"#).unwrap();
    let node = process.nodes.iter().find(|node| node.element == "catch").unwrap();
    let Activity::Catch(catch) = &node.activity else { panic!("not a catch") };
    assert!(matches!(process[node.parent.unwrap()].activity, Activity::Scope(_)));
    assert_eq!(catch.name, Some(StandardFault::JoinFailure.name()));
    let changes = catch.bind.as_ref().unwrap().apply(&all("1"), &Fault::timeout("late")).unwrap();
    let expected = r#"{"name":"timeout","message":"late","activity":null,"status":null,"body":null,"attempts":null}"#;
    assert_eq!(changes[0].1.stored().1, expected);
}

#[test]
fn a_join_condition_reads_its_links() {
    let mut process = compile(
        r#"<flow suppressJoinFailure="yes"><links><link name="a"/><link name="b"/></links>
          <empty><sources><source linkName="a"/><source linkName="b"/></sources></empty>
          <exit><targets><joinCondition>$a and ($b | not)</joinCondition>
            <target linkName="a"/><target linkName="b"/></targets></exit>
        </flow>"#,
    )
    .unwrap();
    let join = process.nodes.pop().unwrap().join.unwrap();
    assert!(join.suppress_failure);
    assert_eq!(join.condition.unwrap().eval(&all("1")), Ok(true));
}
